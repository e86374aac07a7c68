"""Intervals and adjusted p-values against plain enumeration and their formulas."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from trialtest.inference import analyze_trial
from trialtest.results import StudyResults
from trialtest.selftest import plain
from trialtest.selftest.cases import CASES, Case, history_of, trial_of
from trialtest.selftest.catalogue import adaptive
from trialtest.selftest.checks import Check, Reading, Requirement, near, same
from trialtest.selftest.plain import Chances, History, Record
from trialtest.selftest.replays import PAIR


def _shift_p_value(case: Case, history: History, shift: float) -> float:
    """The upper tail when arm B adds `shift`: the design sees the outcome of the arm it picks."""

    def moved(path: History, by: float) -> History:
        return [({**r, "y": r["y"] + by * (arm == 1)}, arm) for r, arm in path]

    def rule(past: History, record: Record) -> Chances:
        return case.rule(moved(past, shift), record)

    removed = moved(history, -shift)
    permitted = [(0, 1) if arm < 2 else (arm,) for _, arm in history]
    law = plain.sequences(rule, [record for record, _ in removed], permitted)
    return plain.upper_tail(law, partial(plain.pair_statistic, "studentized", pair=(1, 0)), removed)


def _shift(case: Case) -> Iterator[Reading]:
    history = case.history(9 + case.arms // 3 * 2, seed=7, missing=0)
    analyze = partial(case.analyze, history, statistic="studentized", resamples="exact", **PAIR)
    expected = partial(_shift_p_value, case, history)
    for margin in (-1.03, 0.57):
        yield near(f"p at the margin {margin}", analyze(margin=margin).p_value, expected(margin))
    interval = analyze(confidence_interval={"level": 0.8, "sides": "lower"}).confidence_interval
    assert interval and interval.lower is not None and interval.upper is None
    sides = [
        "rejected" if expected(interval.lower + step) <= 0.2 else "accepted"
        for step in (-1e-5, 1e-5)
    ]
    yield same("just outside and inside the bound", ", ".join(sides), "rejected, accepted")


def _as_usual() -> Iterator[Reading]:
    case = Case({"algorithm": "simple"})
    history = case.history(400, seed=1, missing=0, effects=[0, 0.4])
    control, treated = (np.array(plain.outcomes_on(history, arm)) for arm in (0, 1))
    result = case.analyze(
        history,
        resamples=50_000,
        confidence_interval={"level": 0.95},
        prediction_interval={"level": 0.9},
    )
    interval, usual = result.confidence_interval, stats.ttest_ind(treated, control)
    assert interval
    yield near("lower end, as Student's", interval.lower, usual.confidence_interval().low, 0.006)
    yield near("upper end, as Student's", interval.upper, usual.confidence_interval().high, 0.006)
    yield near("estimate", result.estimate, treated.mean() - control.mean(), 0.003)
    predicted = result.prediction_intervals["B"]
    assert predicted.lower is not None and predicted.upper is not None
    inside = float(np.mean((treated > predicted.lower) & (treated < predicted.upper)))
    yield near("share inside the 90% prediction interval", inside, 0.9, 0.015)


def _prediction() -> Iterator[Reading]:
    case = Case(adaptive("epsilon-greedy", epsilon=0.5))
    arms = [0, 1, 1, 0, 1, 1, 0, 1]
    history = history_of(arms, [0.2, 0.9, -1.1, 0.1, 1.4, 0.3, 0.6, -0.4])

    def expected(candidate: float) -> float:
        records = [*(record for record, _ in history), {"y": candidate}]
        mean = np.mean([*plain.outcomes_on(history, 1), candidate])
        total = extreme = 0.0
        for order in plain.orders(records, [arm or None for arm in [*arms, 1]]):
            for _, chance in plain.sequences(case.rule, order[:-1], [(arm,) for arm in arms]):
                total += chance
                extreme += chance * (abs(order[-1]["y"] - mean) >= abs(candidate - mean) - 1e-9)
        return extreme / total

    request = {"level": 0.6, "resamples": 50_000}
    curve = case.analyze(history, prediction_interval=request).prediction_intervals["B"].curve
    assert curve
    for value, p_value in list(zip(curve.values, curve.p_values, strict=True))[::4]:
        yield near(f"p for the next outcome {value:.4f}", p_value, expected(value), 0.015)


def _family(
    procedure: str, case: Case, history: History, *pairs: str, **analysis: Any
) -> StudyResults:
    analyses = [{"compare": list(pair), **analysis} for pair in pairs]
    family = {"id": "f", "procedure": procedure, "analyses": [f"a{i}" for i in range(len(pairs))]}
    return analyze_trial(case.protocol(*analyses, multiplicity=[family]), trial_of(history))


def _stepwise(procedure: str) -> Iterator[Reading]:
    from statsmodels.stats.multitest import multipletests

    case = Case({"algorithm": "simple"}, 4)
    history = case.history(200, seed=1, effects=[0, 0.45, 0.1, 0.9])
    results = _family(procedure, case, history, "BA", "CA", "DA").analyses.values()
    raw = [each.p_value for each in results]
    holm = procedure == "holm"
    expected = multipletests(raw, 0.05, "holm")[1] if holm else np.maximum.accumulate(raw)
    for each, adjusted in zip(results, expected, strict=True):
        yield near(f"adjusted p of {each.compare[0]}", each.adjusted_p_value, adjusted)
    yield same("rejections", [each.reject for each in results], (expected <= 0.05).tolist())


def _closed() -> Iterator[Reading]:
    case = Case(adaptive("epsilon-greedy", epsilon=0.6), 4)
    history = history_of([0, 1, 2, 3, 1, 3, 0, 2], [0.1, 1.2, -0.5, 0.8, 0.9, 1.5, 0.4, 0.2])
    results = _family("closed", case, history, "BA", "DC", resamples="exact")
    permitted = [(0, 1) if arm < 2 else (2, 3) for _, arm in history]
    law = plain.sequences(case.rule, [record for record, _ in history], permitted)

    def largest(path: History) -> float:
        return max(plain.pair_statistic("mean-difference", path, pair) for pair in [(1, 0), (3, 2)])

    (both,) = results.families["f"].intersections
    expected = plain.upper_tail(law, largest, history)
    yield same("the intersection", both.groups, [["A", "B"], ["C", "D"]])
    yield near("its p", both.p_value, expected)
    for each in results.analyses.values():
        adjusted = max(each.p_value, expected)
        yield near(f"adjusted p of {each.compare[0]}", each.adjusted_p_value, adjusted)


INTERVALS = Requirement(
    "Intervals and multiplicity",
    "An interval holds the values that its test accepts. Adjusted p-values follow their procedure.",
    "The plain version lists every sequence of a small simulated trial, at each value tested. "
    "Under simple randomization, 400 normal outcomes must give nearly the usual intervals.",
    [
        *(
            Check(f"{name}, shift", partial(_shift, CASES[name]))
            for name in ("biased-coin", "epsilon-greedy", "epsilon-greedy-3")
        ),
        Check("simple, 400 patients", _as_usual),
        Check("epsilon-greedy, prediction", _prediction),
        *(Check(name, partial(_stepwise, name)) for name in ("holm", "fixed-sequence")),
        Check("closed testing", _closed),
    ],
)
