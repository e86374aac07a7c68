"""Saddlepoint and skewness corrections, against enumeration and exact distributions."""

import itertools

import numpy as np
import pytest
from scipy import stats

from tests.validation.factories import (
    ASYMPTOTIC,
    BINARY,
    CONTINUOUS,
    INTERVAL,
    analyze,
    build_protocol,
    build_table,
)
from trialtest.inference.saddlepoint import compute_studentized_deviate, compute_sum_deviate
from trialtest.inference.skewness import correct_skewness

LOGGED = {"algorithm": "logged", "probabilities": {"C": "p0", "T": "p1"}}


@pytest.fixture(scope="module")
def enumeration():
    """The terms of 16 patients, and every assignment's terms and probability."""
    rng = np.random.default_rng(0)
    q, residuals = rng.uniform(0.6, 0.85, 16), rng.exponential(size=16) - 1
    values = np.c_[np.sqrt((1 - q) / q), -np.sqrt(q / (1 - q))] * residuals[:, None]
    probabilities = np.c_[q, 1 - q]
    chosen = np.arange(16), np.array(list(itertools.product((0, 1), repeat=16)))
    return values, probabilities, values[chosen], probabilities[chosen].prod(axis=1)


@pytest.mark.parametrize("is_studentized", [False, True])
@pytest.mark.parametrize("quantile", [0.025, 0.1, 0.9, 0.975])
def test_deviate_matches_enumeration(enumeration, quantile, is_studentized):
    values, probabilities, terms, weights = enumeration
    statistics = terms.sum(axis=1) / (np.linalg.norm(terms, axis=1) if is_studentized else 1)
    order = np.argsort(statistics)
    observed = terms[order[np.searchsorted(weights[order].cumsum(), quantile)]]
    if is_studentized:
        deviate = compute_studentized_deviate(values, probabilities, observed)
    else:
        deviate = compute_sum_deviate(values, probabilities, observed.sum())
    assert deviate == pytest.approx(stats.norm.ppf(quantile), abs=0.15)


def test_deviate_at_the_edge_of_the_support_is_the_exact_probability():
    values, probabilities = np.tile([1.0, 0.0], (5, 1)), np.tile([0.2, 0.8], (5, 1))
    deviate = compute_sum_deviate(values, probabilities, 5.0)
    assert stats.norm.sf(deviate) == pytest.approx(0.2**5, rel=1e-6)


@pytest.mark.parametrize("quantile", [0.025, 0.975])
def test_skewness_correction_matches_the_gamma_distribution(quantile):
    z = (stats.gamma.ppf(quantile, 16) - 16) / 4
    assert correct_skewness(z, 0.5) == pytest.approx(stats.norm.ppf(quantile), abs=0.005)


def test_no_event_on_the_small_arm_is_weak_evidence():
    """All 8 events fall on the large arm with probability 0.85⁸ = 0.27."""
    treated = np.arange(200) % 20 >= 3
    table = build_table(treated, (np.arange(200) % 25 == 9) & treated, p0=0.15, p1=0.85)
    table["y"] = table["y"].astype(int)
    for endpoint in (BINARY, CONTINUOUS):
        protocol = build_protocol(LOGGED, endpoint, statistic="propensity-weighted", **ASYMPTOTIC)
        assert 0.05 < analyze(protocol, table).p_value < 0.4


def test_equal_arms_get_the_p_value_of_welch():
    y, treated = np.random.default_rng(0).normal(size=14), np.arange(14) % 2 == 0
    expected = stats.ttest_ind(y[treated], y[~treated], equal_var=False, alternative="greater")
    result = analyze(build_protocol(**ASYMPTOTIC), build_table(treated, y))
    assert result.p_value == pytest.approx(expected.pvalue)


def test_rare_events_on_the_small_arm_have_the_mid_p_value():
    treated = np.arange(400) % 5 == 0
    events = np.where(treated, np.arange(400) < 25, np.isin(np.arange(400), [1, 2, 3, 4, 6]))
    null = stats.hypergeom(400, 10, 80)
    result = analyze(
        build_protocol(endpoint=BINARY, **ASYMPTOTIC), build_table(treated, 1 * events)
    )
    assert stats.norm.sf(result.statistic) < 0.01
    assert result.p_value == pytest.approx(null.sf(5) + null.pmf(5) / 2, abs=0.004)


@pytest.mark.parametrize("seed", range(10))
def test_bound_without_events_is_near_the_exact_one_in_any_order(seed):
    treated = np.random.default_rng(seed).permutation(100) % 2 if seed else np.arange(100) % 2
    protocol = build_protocol(
        LOGGED, BINARY, statistic="propensity-weighted", **ASYMPTOTIC, **INTERVAL
    )
    result = analyze(protocol, build_table(treated, 0, p0=0.5, p1=0.5))
    assert result.confidence_interval.upper == pytest.approx(1 - 0.025 ** (1 / 50), rel=0.3)
    first_event = build_table(treated, 1 * (np.arange(100) == treated.argmin()), p0=0.5, p1=0.5)
    assert analyze(protocol, first_event).estimate <= 0


@pytest.mark.parametrize("endpoint", [BINARY, CONTINUOUS])
def test_arm_without_outcomes_gives_no_evidence(endpoint):
    treated = np.arange(200) % 2
    y = np.where(treated, np.nan, np.arange(200) > 80)
    protocol = build_protocol(
        LOGGED, endpoint, statistic="propensity-weighted", **ASYMPTOTIC, **INTERVAL
    )
    result = analyze(protocol, build_table(treated, y, p0=0.5, p1=0.5))
    assert (result.p_value, result.estimate) == (1, None)
    assert result.confidence_interval.lower in (None, -1) and result.confidence_interval.upper in (
        None,
        1,
    )


def test_infinite_ratio_has_an_unbounded_end():
    treated = np.arange(24) % 2
    options = {"statistic": "propensity-weighted", "effect": "risk-ratio", **ASYMPTOTIC, **INTERVAL}
    result = analyze(
        build_protocol(LOGGED, BINARY, **options), build_table(treated, treated, p0=0.5, p1=0.5)
    )
    assert result.estimate == np.inf and result.confidence_interval.upper is None
    assert result.confidence_interval.lower > 2
