"""Intervals, margins and calibrated tests against enumeration and statsmodels."""

import itertools
import math

import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.stats.proportion import score_test_proportions_2indep

from trialtest.errors import ProtocolError
from trialtest.inference.binomial import Binomials
from trialtest.inference.inversion import Search
from trialtest.inference.rates import CONTRASTS, Table
from trialtest.inference.reference import Tails, normal_tails
from trialtest.selftest import plain
from trialtest.selftest.cases import Case, history_of
from trialtest.selftest.catalogue import adaptive

SIMPLE = Case({"algorithm": "simple"})


def test_too_few_patients_leave_the_intervals_unbounded():
    result = SIMPLE.analyze(
        history_of([0, 1, 0, 1], [1, 5, 2, 7]),
        resamples="exact",
        confidence_interval={"level": 0.95},
        prediction_interval={"level": 0.9},
    )
    for interval in (result.confidence_interval, *result.prediction_intervals.values()):
        assert (interval.lower, interval.upper) == (None, None)


def test_the_walk_steps_over_one_rejection_and_the_range_finds_far_pieces():
    def test(value):
        accepted = abs(value) < 1.3 or 1.8 < value < 2.2 or 7.9 < value < 9.1
        return Tails(0.5 if accepted else 0.01, 1, 1)

    search = Search(test, 0.5, 20)
    assert search.end(0, 1, "upper", 0.05) == pytest.approx(2.2, abs=1e-5)
    assert search.hull(-20, 20, "upper", 0.05) == pytest.approx((-1.3, 9.1), abs=1e-5)
    assert search.hull(-1, 1, "upper", 0.05) == (-1, 1)
    with pytest.raises(ProtocolError, match="empty"):
        search.hull(3, 7, "upper", 0.05)


def test_the_search_finds_a_smooth_crossing_in_few_tests_and_a_jump_in_few_more():
    smooth = Search(normal_tails, 0.5, 24)
    assert 0 <= smooth.end(0, 1, "equal-tails", 0.05) - stats.norm.isf(0.025) <= 0.5 / 2**24
    assert len(smooth.tested) < 12
    jump = Search(lambda x: Tails(0.0501 if x < 1.3 else 1e-9 * (9 - x), 1, 1), 0.5, 24)
    assert 0 <= jump.end(0, 1, "upper", 0.05) - 1.3 <= 0.5 / 2**24
    assert len(jump.tested) <= 4 + 24 + 6


@pytest.mark.parametrize("rate", [0, 1e-4, 0.3, 0.999, 1])
def test_binomial_events_are_scipys_quantiles(rate):
    rng = np.random.default_rng(0)
    sizes, uniforms = rng.choice([0, 1, 2, 17, 400, 30_000], 3000), rng.random(3000)
    expected = stats.binom.ppf(uniforms, sizes, rate) if rate else np.zeros(3000)
    assert np.array_equal(Binomials(sizes, uniforms).events(rate), expected)


@pytest.mark.parametrize("higher", [True, False])
def test_a_calibrated_test_of_totals_agrees_with_enumeration(higher):
    case = Case({"algorithm": "simple", "ratio": {"A": 1, "B": 2, "C": 1}}, 3, True, higher)
    history = history_of([1, 0, 1, 1, 0, 2, 1, 0], [1, 0, 1, 0, 0, 1, None, 0])
    contrast = CONTRASTS["difference"](-0.2)
    tables = [
        (x1, x0, n1, n0)
        for n1, n0 in itertools.product(range(8), repeat=2)
        for x1, x0 in itertools.product(range(n1 + 1), range(n0 + 1))
        if n1 + n0 <= 7
    ]
    x1, x0, n1, n0 = cells = np.array(tables, float).T
    scores = contrast.score(Table(cells[:2], cells[2:]))
    extreme = scores >= scores[tables.index((2, 0, 3, 3))] - 1e-9
    sizes = stats.multinomial.pmf(np.c_[n1, n0, 7 - n1 - n0], 7, [0.5, 0.25, 0.25]) * extreme
    rates = np.linspace(0.2, 1, 400)[:, None]
    tails = (sizes * stats.binom.pmf(x1, n1, rates - 0.2) * stats.binom.pmf(x0, n0, rates)).sum(1)
    likelihood = (rates - 0.2) ** 2 * (1.2 - rates) * (1 - rates) ** 3
    expected = tails[likelihood[:, 0] >= 0.001 / 48].max() + 0.001
    analysis = {"method": "calibrated", "statistic": "studentized", "margin": -0.2}
    result = case.analyze(history, resamples=100_000, compare=["B", "A"], **analysis)
    assert result.p_value == pytest.approx(expected, abs=0.002)


def test_prediction_at_given_covariates_and_for_a_binary_outcome():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    history = [({"y": 3 * v + rng.normal(), "x": v}, int(rng.integers(2))) for v in x]
    request = {"level": 0.9, "at": {"x": 1}}
    interval = SIMPLE.analyze(history, prediction_interval=request).prediction_intervals["A"]
    assert (interval.lower, interval.upper) == pytest.approx((3 - 1.645, 3 + 1.645), abs=0.12)

    history = history_of([0, 1] * 50, [0, 1] + [0, 0, 0, 1] * 24 + [1, 0])
    binary = Case({"algorithm": "simple"}, binary=True)
    sets = binary.analyze(history, prediction_interval={"level": 0.9}).prediction_intervals
    assert (sets["A"].outcomes, sets["B"].outcomes) == ([0], [0, 1])


@pytest.mark.parametrize(
    ("effect", "scale", "value"),
    [("difference", "diff", -0.3), ("risk-ratio", "ratio", 1.7), ("odds-ratio", "odds-ratio", 0.4)],
)
def test_the_constrained_fit_and_the_score(effect, scale, value):
    contrast = CONTRASTS[effect](value)
    for events in itertools.product([0, 4, 13], [0, 9, 20]):
        table = Table(np.array(events, float)[:, None], np.array([[13.0], [20.0]]))

        def deviance(rate, events=events):
            return -stats.binom.logpmf(events, [13, 20], [contrast.treated_rate(rate), rate]).sum()

        best = optimize.minimize_scalar(deviance, bounds=contrast.control_range).x
        assert contrast.fit(table)[0] == pytest.approx(best, abs=1e-4)
    if effect == "difference":
        return
    table = Table(np.array([[4.0], [9.0]]), np.array([[13.0], [20.0]]))
    peer = score_test_proportions_2indep(4, 13, 9, 20, value, scale, correction=False)
    assert contrast.score(table)[0] == pytest.approx(peer.statistic)


@pytest.mark.parametrize("higher", [True, False])
def test_a_calibrated_rate_test_agrees_with_enumeration(higher):
    case = Case(adaptive("play-the-winner"), binary=True, higher=higher)
    history, margin = history_of([1, 0, 1, 1, 0], [1, 0, 1, 0, 0]), -0.2

    def z(path):
        terms = []
        for t, (record, arm) in enumerate(path[1:], 1):
            q, earlier = case.rule(path[:t], record)[1], [r["y"] - margin * a for r, a in path[:t]]
            residual = record["y"] - margin * arm - np.mean(earlier)
            terms.append((arm - q) / math.sqrt(q * (1 - q)) * residual)
        return sum(terms) / (np.linalg.norm(terms) if np.linalg.norm(terms) > 1e-9 else math.inf)

    extreme = [
        (path, chance)
        for outcomes in itertools.product([0.0, 1.0], repeat=5)
        for path, chance in plain.sequences(case.rule, [{"y": y} for y in outcomes])
        if z(path) >= z(history) - 1e-9
    ]

    def tail(control):
        rates = control, control + margin
        return sum(
            chance * math.prod(rates[arm] if r["y"] else 1 - rates[arm] for r, arm in path)
            for path, chance in extreme
        )

    analysis = {"method": "calibrated", "statistic": "propensity-weighted", "margin": margin}
    result = case.analyze(history, resamples=100_000, **analysis)
    assert result.statistic == pytest.approx(z(history))
    # Two events of three on B and none of two on A, against the mean likelihood 1/12 · 1/3.
    rates = np.linspace(0.2, 1, 400)
    likelihood = (rates + margin) ** 2 * (1 - rates - margin) * (1 - rates) ** 2
    plausible = rates[likelihood >= 0.001 / 36]
    expected = max(map(tail, np.linspace(plausible[0], plausible[-1], 20))) + 0.001
    assert (result.p_value, result.exact) == (pytest.approx(expected, abs=0.004), False)


@pytest.mark.parametrize("effect", ["difference", "risk-ratio", "odds-ratio"])
def test_a_large_trial_s_calibrated_interval_is_near_the_usual_one(effect):
    case = Case({"algorithm": "simple"}, binary=True)
    result = case.analyze(
        case.history(600, seed=3),
        effect=effect,
        resamples=4000,
        confidence_interval={"level": 0.9},
        baselines=["z-test"],
    )
    ours, usual = result.confidence_interval, result.baselines["z-test"].confidence_interval
    slack = 0.06 * (usual.upper - usual.lower)
    assert (ours.lower, ours.upper) == pytest.approx((usual.lower, usual.upper), abs=slack)
    assert result.estimate == pytest.approx(result.baselines["z-test"].estimate, rel=1e-5)
