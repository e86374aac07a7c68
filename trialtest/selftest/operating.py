"""The full form: type I error and coverage, measured by `simulate`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from scipy import stats

from trialtest.api import simulate
from trialtest.selftest import catalogue
from trialtest.selftest.catalogue import FACTORS, MINIMIZATION, NORMAL, NUMBERS, Keys, adaptive
from trialtest.selftest.checks import Check, Reading, Requirement
from trialtest.selftest.conduct_cases import ENDPOINTS, START, Conducted, features, with_looks
from trialtest.simulation_results import ScenarioResult

ALPHA, PATIENTS, RESAMPLES = 0.05, 60, 199
FALSE_ALARM = 0.01
"""The chance that a sound installation fails any of these checks, were the seed drawn anew."""
TRIALS_PER_INTERVAL = 4
"""An interval costs dozens of tests, so coverage takes one trial for this many."""

_PAIR = {"compare": ["B", "A"], "statistic": "studentized"}
_COVARIATES: Keys = {
    **{
        name: {"levels": dict.fromkeys("abcde"[:levels], 1 / levels)}
        for name, levels in FACTORS.items()
    },
    **{name: {"mean": 0, "sd": 1} for name in NUMBERS},
    **{name: {"levels": {"u": 0.5, "v": 0.5}} for name in "fgh"},
    "forced": {"chance": 0.15},
    "no_b": {"chance": 0.25},
}
_PROGNOSTIC = {"effects": {"x1": 0.7, "stage": {"c": 1}}, "dropout": 0.05}
_DRIFTING: dict[str, Keys] = {
    "binary": {"means": 0.15, "drift": 0.6},
    "continuous": {"means": 0, "sd": 1, "drift": 3},
    "ordinal": {"means": 0, "shares": [0.4, 0.3, 0.2, 0.1], "drift": 2},
    "count": {"means": 1, "dispersion": 0.5, "drift": 2},
    "time-to-event": {"means": 1, "follow_up": 4, "drift": 2},
    "repeated": {"means": 0, "sd": 1, "visit_correlation": 0.6, "drift": 3},
}


@dataclass(frozen=True)
class Experiment:
    protocol: Keys
    scenario: Keys
    patients: int = PATIENTS

    def run(self, trials: int) -> ScenarioResult:
        simulation = {
            "patients": self.patients,
            "trials": trials,
            "resamples": RESAMPLES,
            "equal_randomization": False,
            "covariates": _COVARIATES,
            "accrual": {"per_day": 1, "starts": START},
            "scenarios": [{"id": "s", "known_after": [1, 8], **self.scenario}],
        }
        return simulate({**self.protocol, "simulation": simulation}, 1).scenarios["s"]

    @property
    def readings(self) -> int:
        arms, analyses = len(self.protocol["arms"]), self.protocol["analyses"]
        return sum(arms if "prediction_interval" in each else 1 for each in analyses)


def _study(
    design: Keys, arms: int, endpoint: str, scenario: Keys, *analyses: Keys, **sizes: int
) -> Experiment:
    bare = ({"baselines": [], **each} for each in analyses)
    return Experiment(catalogue.protocol(design, arms, endpoint, *bare), scenario, **sizes)


def _third_is_better(endpoint: str) -> Keys:
    base = _DRIFTING[endpoint]["means"]
    return {**_DRIFTING[endpoint], "means": {"A": base, "B": base, "C": base + 0.2}}


def _conducted(case: Conducted) -> Experiment:
    outcome = _DRIFTING["binary" if case.binary else "continuous"]
    others = {name: {**outcome, "correlation": 0.7} for name in ENDPOINTS[1:]}
    analysis = case.analysis if case.analysis.get("statistic") == "max-t" else _PAIR
    protocol = case.mapping({**analysis, **case.analysis})
    return Experiment(protocol, {**outcome, "dropout": 0.05, "endpoints": others})


def _nulls() -> dict[str, Experiment]:
    studies = {}
    for name, (design, endpoint) in catalogue.designs(2).items():
        studies[name] = _study(design, 2, endpoint, {**_DRIFTING[endpoint], **_PROGNOSTIC}, _PAIR)
    for name, (design, endpoint) in catalogue.designs(3).items():
        scenario = {**_third_is_better(endpoint), **_PROGNOSTIC}
        batched = {"update_every": 6} if "adapts_on" in design and "commit" not in name else {}
        studies[f"{name}, a pair of three"] = _study(
            {**design, **batched}, 3, endpoint, scenario, _PAIR
        )
    for name, (keys, endpoint) in catalogue.STATISTICS.items():
        # The test for drift has a null of its own.
        scenario = {
            **_DRIFTING[endpoint],
            **_PROGNOSTIC,
            **({"drift": 0} if name == "trend" else {}),
        }
        arms, analysis = 3 if name in ("f", "max-t") else 2, {"statistic": name, **keys}
        studies[f"minimization, {name}"] = _study(MINIMIZATION, arms, endpoint, scenario, analysis)
    steady = {"means": 0, "sd": 1}
    shuffled = {**_PAIR, "shuffle": True}
    studies["ucb, shuffled, no trend"] = _study(adaptive("ucb"), 2, "continuous", steady, shuffled)
    studies |= {f"conduct, {name}": _conducted(case) for name, case in features(PATIENTS).items()}
    looks = with_looks(PATIENTS, 2.6)
    return studies | {f"looks, {name}": _conducted(case) for name, case in looks.items()}


def _intervals() -> dict[str, Experiment]:
    level = {"level": 1 - ALPHA}
    interval = {**_PAIR, "alternative": "two-sided", "confidence_interval": level}
    weighted = {**interval, "statistic": "propensity-weighted", "method": "asymptotic"}
    prediction = {**_PAIR, "prediction_interval": level}
    binary = adaptive("thompson", min_probability=0.1)
    normal, greedy = {**binary, **NORMAL}, adaptive("epsilon-greedy", epsilon=0.3)
    steady = {"means": {"A": 0, "B": 0.5}, "sd": 1}
    shift, rates = {**steady, "drift": 2, **_PROGNOSTIC}, {"means": {"A": 0.3, "B": 0.45}}
    three = {**shift, "means": {"A": 0, "B": 0.5, "C": 0.7}}
    study = partial(_study, patients=100)
    studies = {
        "shift, minimization": study(MINIMIZATION, 2, "continuous", shift, interval),
        "shift, thompson": study(normal, 2, "continuous", shift, interval),
        "shift, a pair of three": study(greedy, 3, "continuous", three, interval),
        "asymptotic, thompson": study(normal, 2, "continuous", shift, weighted, patients=300),
        "risk difference, minimization": study(MINIMIZATION, 2, "binary", rates, interval),
        "risk difference, thompson": study(binary, 2, "binary", {**rates, "drift": 0.3}, interval),
        "risk ratio, thompson": study(
            binary, 2, "binary", rates, {**interval, "effect": "risk-ratio"}
        ),
        "odds ratio, thompson": study(
            binary, 2, "binary", rates, {**interval, "effect": "odds-ratio"}
        ),
        "prediction, thompson": study(normal, 2, "continuous", steady, prediction),
        "prediction, minimization": study(MINIMIZATION, 2, "continuous", steady, prediction),
    }
    for name in (
        "ancova",
        "mmrm-score",
        "cmh",
        "logistic-score",
        "wilcoxon",
        "poisson-score",
        "log-rank",
    ):
        keys, endpoint = catalogue.STATISTICS[name]
        base = _DRIFTING[endpoint]["means"] + 0.2
        scenario = {**_DRIFTING[endpoint], "drift": 0, "means": {"A": base, "B": base + 0.2}}
        analysis = {**interval, "statistic": name, **keys}
        studies[f"{name}, minimization"] = study(
            MINIMIZATION, 2, endpoint, scenario, analysis, patients=200
        )
    return studies


@dataclass(frozen=True)
class _Judge:
    trials: int
    readings: int

    def most(self, trials: int) -> float:
        """The share of errors that chance explains, by Bonferroni over all the readings."""
        return float(stats.binom.isf(FALSE_ALARM / self.readings, trials, ALPHA)) / trials

    def level(self, study: Experiment) -> Iterator[Reading]:
        found, most = study.run(self.trials).analyses["a0"], self.most(self.trials)
        # A refused trial rejects nothing, and would flatter the rate.
        assert found.refused <= 0.01, f"{found.refused:.1%} of the trials were refused"
        rate = found.rejection_rate
        assert rate is not None
        yield Reading("type I error", f"at most {most:.4f}", f"{rate:.4f}", rate <= most)

    def control(self) -> Iterator[Reading]:
        """A test that is known to fail must fail here."""
        design, drifting = adaptive("thompson", min_probability=0.1), {"means": 0.2, "drift": 0.5}
        analysis = {"alternative": "two-sided", "baselines": ["z-test"]}
        study = _study(design, 2, "binary", drifting, analysis, patients=150)
        found, most = study.run(self.trials).analyses["a0"], self.most(self.trials)
        rate = found.baselines["z-test"].rejection_rate or 0
        yield Reading("the z test’s type I error", f"above {most:.4f}", f"{rate:.4f}", rate > most)

    def coverage(self, study: Experiment) -> Iterator[Reading]:
        trials = self.trials // TRIALS_PER_INTERVAL
        found, least = study.run(trials).analyses["a0"], 1 - self.most(trials)
        figures: dict[str, Any] = {f" on {arm}": f for arm, f in found.prediction_intervals.items()}
        for where, each in (figures or {"": found}).items():
            passed = each.coverage >= least - 1e-9
            yield Reading(
                f"coverage{where}", f"at least {least:.4f}", f"{each.coverage:.4f}", passed
            )


def requirements(trials: int) -> list[Requirement]:
    nulls, intervals = _nulls(), _intervals()
    judge = _Judge(trials, sum(s.readings for s in (*nulls.values(), *intervals.values())))
    allowance = (
        f"The bound is a binomial quantile, such that chance alone fails any of the "
        f"{judge.readings} readings of error and coverage with probability under {FALSE_ALARM:g}."
    )
    level = Requirement(
        "Type I error",
        f"No test rejects a true null more often than α = {ALPHA:g}.",
        f"Each case simulates {trials:,} trials of {PATIENTS} patients, with a strong trend in "
        f"time unless the null excludes one. Each test draws {RESAMPLES} replays. {allowance} As a "
        "control, the usual z test must exceed the bound under Thompson sampling.",
        [
            Check("control", judge.control),
            *(Check(name, partial(judge.level, study)) for name, study in nulls.items()),
        ],
        long=True,
    )
    coverage = Requirement(
        "Coverage",
        f"Intervals hold the true value at least as often as their level, {1 - ALPHA:.0%}.",
        f"Each case simulates {trials // TRIALS_PER_INTERVAL:,} trials of 100 to 300 patients, in "
        f"which the treatment has an effect. {allowance}",
        [Check(name, partial(judge.coverage, study)) for name, study in intervals.items()],
        long=True,
    )
    return [level, coverage]
