"""The further designs, a trial's conduct and its looks, against their plain versions."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from trialtest.designs.gittins import gittins_indices
from trialtest.inference.boundaries import spending_boundaries
from trialtest.selftest import plain, plain_conduct
from trialtest.selftest.checks import Check, Reading, Requirement, at_most, near, same
from trialtest.selftest.conduct_cases import NORMAL_POSTERIORS, Conducted, features, with_looks
from trialtest.selftest.replays import PAIR, informative, largest_gap, listed_and_sampled

_REPLAYS = 20_000
_BOUNDARIES = {
    "obrien-fleming": [4.8769, 3.3569, 2.6803, 2.2898, 2.0310],
    "pocock": [2.4380, 2.4268, 2.4101, 2.3966, 2.3859],
}


def _published() -> Iterator[Reading]:
    indices = gittins_indices(1, 1, 0.9, 5)
    for half, expected in enumerate([0.7029, 0.6346, 0.6010]):
        found = indices[half * (2 * half + 1) + half]
        yield near(f"Gittins index after {half}-{half}", found, expected, 5e-5)
    for name, published in _BOUNDARIES.items():
        spending: Any = name
        bounds = spending_boundaries(spending, 0.05, (0.2, 0.4, 0.6, 0.8, 1.0), True)
        for look, expected in enumerate(published):
            yield near(f"{name}, look {look + 1} of 5", bounds[look], expected, 2e-4)


def follows_in_trials(case: Conducted, patients: int, trials: int) -> Iterator[Reading]:
    gaps = [largest_gap(case, patients, seed) for seed in range(trials)]
    yield at_most("largest gap", float(np.max(gaps)), 1e-6)


def _feature(name: str) -> Iterator[Reading]:
    yield from follows_in_trials(features(30)[name], 30, 1 if name == "gittins" else 6)
    case = features(8)[name]
    statistic = partial(case.measure, "mean-difference", rule=case.rule)
    history, expected = informative(case, 8, False, statistic)
    yield from listed_and_sampled(case, history, expected, _REPLAYS, **PAIR)


def _stagewise(case: Conducted) -> Iterator[Reading]:
    """trialtest sees a trial up to its stop. The enumeration runs every trial to its end."""
    assert case.interim
    interim, two_sided = case.interim, case.analysis.get("alternative") == "two-sided"
    statistic = case.analysis.get("statistic", "mean-difference")
    law = plain.sequences(case.rule, case.records(9, np.random.default_rng(3), missing=0))
    places, endings = [], defaultdict(list)
    for whole, chance in law:
        number, why = plain_conduct.stop(whole, interim, case.measure, two_sided, binding_only=True)
        look, early, seen = interim["looks"][number - 1], len(interim["looks"]) - number, whole
        if why != "final":
            cleaned = {key: value for key, value in look.items() if key != "as_it_stood"}
            seen = plain_conduct.at_look(whole, cleaned, interim.get("delay", {}).get("y", {}), "y")
        stage = {"efficacy": early, "final": 0, "futility": -early, "harm": -early - 0.5}[why]
        places.append((place := (stage, round(case.measure(statistic, seen), 9)), chance))
        endings[number, why].append((whole, place))
    assert len(endings) >= len(interim["looks"])
    for (number, why), ended in sorted(endings.items()):
        history, own = ended[len(ended) // 2]
        upper = sum(chance for place, chance in places if place >= own)
        lower = sum(chance for place, chance in places if place <= own)
        stopped = case.reaching(number)
        record = stopped.results(history).interim
        yield same(f"look {number}", record and record.decision, why)
        yield from listed_and_sampled(
            stopped, history, min(1, 2 * min(upper, lower)) if two_sided else upper, _REPLAYS
        )


CONDUCT = Requirement(
    "Conduct and further designs",
    "Delays, closed arms, amendments, variants of minimization and looks are replayed as stated.",
    "For each feature, a plain version gives the probabilities in simulated trials of up to 30 "
    "patients, and lists every sequence of a trial of 8 or 9. The published values are Gittins "
    "indices for a uniform prior and discount 0.9, and Lan-DeMets boundaries at two-sided "
    "α = 0.05.",
    [
        Check("published values", _published),
        *(Check(name, partial(_feature, name)) for name in features(8)),
        *(
            Check(name, partial(follows_in_trials, case, 12, 1))
            for name, case in NORMAL_POSTERIORS.items()
        ),
        *(
            Check(f"looks, {name}", partial(_stagewise, case))
            for name, case in with_looks(9, 1.2).items()
            if case.arms == 2
        ),
    ],
)
