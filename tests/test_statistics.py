"""Statistics against SciPy and their plain versions."""

import math

import numpy as np
import pytest
from scipy import stats

from trialtest.compiled.replays import Replays
from trialtest.selftest import plain
from trialtest.selftest.cases import CASES, Case, history_of
from trialtest.statistics import STATISTICS
from trialtest.statistics.base import Sample
from trialtest.trial import Outcome

PAIRWISE = ["mean-difference", "studentized", "treated-sum", "correlation", "wilcoxon"]
SIMPLE = Case({"algorithm": "simple"})


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("patients", [3, 6, 21])
@pytest.mark.parametrize("name", PAIRWISE)
def test_every_replay_has_its_plain_value(name, patients, binary):
    # Few patients and few values, so that empty arms and zero variances are common.
    rng = np.random.default_rng(patients)
    values = rng.choice([0.0, 1.0] if binary else [0.1, 0.3, 0.7], patients)
    values[1] = np.nan
    arms = rng.integers(0, 2, (patients, 200)).astype(np.int8)
    scorer = STATISTICS[name].prepare(Sample(Outcome(values), (1, 0), binary, "greater"))
    outcomes = [None if np.isnan(value) else value for value in values]
    expected = [plain.pair_statistic(name, history_of(a, outcomes), (1, 0), binary) for a in arms.T]
    np.testing.assert_allclose(scorer.score(Replays(arms)), expected, atol=1e-9)


def test_observed_values_match_scipy():
    case = Case({"algorithm": "simple"}, 3)
    history = case.history(90, seed=1)
    a, b, c = (plain.outcomes_on(history, arm) for arm in range(3))

    def value(statistic, alternative="two-sided", **analysis):
        return case.analyze(
            history, statistic=statistic, alternative=alternative, **analysis
        ).statistic

    against = np.array([stats.ttest_ind(arm, a, equal_var=False).statistic for arm in (b, c)])
    assert value("studentized", compare=["C", "A"]) == pytest.approx(against[1])
    assert value("f") == pytest.approx(stats.f_oneway(a, b, c).statistic)
    assert value("max-t") == pytest.approx(abs(against).max())
    assert value("max-t", "greater") == pytest.approx(against.max())
    assert value("max-t", "less") == pytest.approx((-against).max())
    p_value = stats.mannwhitneyu(c, a, False, "greater", method="asymptotic").pvalue
    assert value("wilcoxon", compare=["C", "A"]) == pytest.approx(stats.norm.isf(p_value))


@pytest.mark.parametrize("name", ["thompson-batched", "epsilon-greedy-3", "blocks"])
def test_the_propensity_weighted_statistic(name):
    case = CASES[name]
    history, terms, earlier = case.history(60, seed=2), [], []
    for t, (record, arm) in enumerate(history):
        if arm < 2 and record["y"] is not None:
            control, treated = case.rule(history[:t], record)[:2]
            q = treated / (treated + control)
            if earlier and 0 < q < 1:
                terms.append((arm - q) / math.sqrt(q * (1 - q)) * (record["y"] - np.mean(earlier)))
            earlier.append(record["y"])
    z = sum(terms) / np.linalg.norm(terms)
    analysis = {"statistic": "propensity-weighted", "compare": ["B", "A"]}
    assert case.analyze(history, **analysis).statistic == pytest.approx(z)
    result = case.analyze(history, method="asymptotic", **analysis)
    # Its tails also allow for skewness and dropout: see tests/validation.
    assert (result.p_value, result.exact) == (pytest.approx(stats.norm.sf(z), abs=0.04), False)


@pytest.mark.parametrize(
    "statistic", [*PAIRWISE[:2], *PAIRWISE[3:], "f", "max-t", "propensity-weighted", "trend"]
)
@pytest.mark.parametrize("patients", [9, 80])
def test_scale_and_origin_change_no_p_value(statistic, patients):
    # Outcomes have one decimal, so many replays tie with the observed trial.
    case = CASES["biased-coin"]
    history = case.history(patients, seed=6, missing=0)

    def p_value(change):
        moved = [({"y": change(record["y"])}, arm) for record, arm in history]
        analysis = {"statistic": statistic, "alternative": "two-sided", "resamples": 20_000}
        return case.analyze(moved, **analysis).p_value

    changes = [float, lambda y: y * 1e6, lambda y: y + 1e6, lambda y: y * 1e-9]
    assert len({p_value(change) for change in changes}) == 1


def test_an_infinite_statistic_stays_strict_json():
    result = SIMPLE.analyze(history_of([0, 0, 1, 1], [1, 1, 2, 2]), statistic="studentized")
    assert result.model_dump(mode="json")["statistic"] == "Infinity"
    assert result.p_value == pytest.approx(1 / 16, abs=0.03)
