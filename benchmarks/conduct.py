"""Type I error of each feature of conduct: `python -m benchmarks.conduct [TRIALS] [NAME …]`.

The trials come from the plain generator of the tests, under a strong time trend.
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np

from trialtest.engine.executor import Runner
from trialtest.errors import DataError
from trialtest.inference.after_looks import rejects
from trialtest.inference.analysis import run_test
from trialtest.inference.comparison import Comparison
from trialtest.inference.looks import checked_course
from trialtest.selftest import plain, plain_conduct
from trialtest.selftest.cases import MINIMIZATION
from trialtest.selftest.catalogue import adaptive
from trialtest.selftest.conduct_cases import Conducted, features, trial, with_looks

PATIENTS, DRIFT = 30, 3.0
ANALYSIS = {"statistic": "studentized", "compare": ["B", "A"], "resamples": 99}
VIRTUAL = {"ratio": {"A": 1, "B": 2}, "ratio_method": "virtual-arms", "virtual_arm": "copy"}
LOGGED = {"algorithm": "logged", "probabilities": {"A": "A", "B": "B"}}
ASYMPTOTIC = {"method": "asymptotic", "statistic": "propensity-weighted", "resamples": None}


def null_history(case, rng, patients=PATIENTS):
    """Where there is a third arm that is not tested, it is better than the pair."""
    records = case.records(patients, rng, missing=0.05, drift=DRIFT)
    differs = case.arms > 2 and not case.binary
    return plain.run_trial(case.rule, records, rng, [0, 0, 0.7] if differs else None)


def virtual(rng):
    copies = plain.run_trial(
        (case := Conducted(MINIMIZATION, 3)).rule, case.records(PATIENTS, rng, drift=DRIFT), rng
    )
    return [({**record, "copy": max(arm, 1)}, min(arm, 1)) for record, arm in copies]


def logged(rng):
    case = Conducted(adaptive("epsilon-greedy", epsilon=0.4, update_every=20))
    rule, history = case.rule, []
    for t, record in enumerate(case.records(200, rng, drift=DRIFT)):
        chances = rule(history, record) if t % 20 == 0 else chances  # noqa: F821
        history.append(
            ({**record, "A": chances[0], "B": chances[1]}, int(rng.random() < chances[1]))
        )
    return history


def type_one_error(case, trials, generate):
    rng, rejected, refused = np.random.default_rng(6), 0, 0
    analysis = {**ANALYSIS, **case.analysis}
    if analysis["statistic"] == "max-t":
        del analysis["compare"]
    protocol_at = cache(lambda look: (case.reaching(look) if look else case).protocol(analysis))
    for seed in range(trials):
        history, look = generate(rng), None
        if case.interim:
            two_sided = analysis.get("alternative") == "two-sided"
            look, _ = plain_conduct.stop(history, case.interim, case.measure, two_sided)
        protocol = protocol_at(look).model_copy(update={"seed": seed})
        try:
            course, _ = checked_course(protocol, trial(history))
        except DataError:
            refused += 1
            continue
        comparison = Comparison(course, protocol.analyses[0], Runner())
        rejected += rejects(comparison, run_test(comparison)[1].tails.p_value(comparison.tail))
    return rejected / trials, refused


def main(trials="10000", *names):
    cases = {
        **features(PATIENTS),
        **{f"looks-{k}": v for k, v in with_looks(PATIENTS, 2.6).items()},
    }
    cases["virtual-arms"] = Conducted({**MINIMIZATION, **VIRTUAL})
    cases["logged"] = replace(Conducted(LOGGED), analysis=ASYMPTOTIC)
    print(f"α = 0.05, standard error {np.sqrt(0.05 * 0.95 / int(trials)):.4f}\n")
    print("| feature | type I error | refused |\n| --- | --- | --- |")
    for name in names or cases:
        case = cases[name]
        generate = {"virtual-arms": virtual, "logged": logged}.get(
            name, lambda rng, case=case: null_history(case, rng)
        )
        rate, refused = type_one_error(case, int(trials), generate)
        print(f"| {name} | {rate:.4f} | {refused} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
