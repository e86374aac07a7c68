"""Rank tests and their intervals with tied outcomes."""

import numpy as np
import pytest

from tests.validation.factories import (
    BLOCKS,
    CONTINUOUS,
    INTERVAL,
    SIMPLE,
    TIME,
    analyze,
    build_protocol,
    build_table,
    draw_blocks,
)
from trialtest.statistics.ties import merge_tied_times

WILCOXON = {"statistic": "wilcoxon", "alternative": "two-sided", "alpha": 0.05}


@pytest.mark.parametrize(("endpoint", "statistic"), [(CONTINUOUS, "wilcoxon"), (TIME, "log-rank")])
def test_rounding_errors_do_not_break_ties(endpoint, statistic):
    rng = np.random.default_rng(0)
    treated, baseline, change = (
        draw_blocks(rng, 60),
        rng.uniform(50, 900, 60),
        rng.integers(1, 5, 60) / 10,
    )
    computed = (baseline + change) - baseline
    assert len(set(computed)) > 4
    protocol = build_protocol(BLOCKS, endpoint, statistic=statistic)
    noisy, exact = (analyze(protocol, build_table(treated, y, event=1)) for y in (computed, change))
    assert (noisy.statistic, noisy.estimate) == pytest.approx((exact.statistic, exact.estimate))
    assert noisy.p_value == exact.p_value


def test_times_are_merged_only_within_the_tolerance():
    times = np.array([2 + 2e-8, 1, np.nan, 2, 2 + 1e-6])
    np.testing.assert_array_equal(merge_tied_times(times), [2, 1, np.nan, 2, 2 + 1e-6])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("stratum_count", [1, 3])
def test_estimate_is_the_weighted_median_of_pairwise_differences(seed, stratum_count):
    rng = np.random.default_rng(seed)
    treated, site = rng.random(25) < 0.5, rng.integers(0, stratum_count, 25)
    y = (rng.exponential(size=25) + treated).round(seed % 3)
    pairs = treated[:, None] & ~treated & (site[:, None] == site)
    differences = (y[:, None] - y)[pairs]
    weights = np.broadcast_to(1 / (np.bincount(site)[site] + 1), pairs.shape)[pairs]
    losses = (weights * np.abs(differences[:, None] - differences)).sum(axis=1)
    minimizers = differences[losses <= losses.min() + 1e-9]
    protocol = build_protocol(SIMPLE, strata="site", **WILCOXON)
    estimate = analyze(protocol, build_table(treated, y, site=site)).estimate
    assert estimate == pytest.approx((minimizers.min() + minimizers.max()) / 2)


@pytest.mark.parametrize("seed", range(8))
def test_interval_is_the_closure_of_the_accepted_shifts(seed):
    rng = np.random.default_rng(seed)
    patient_count = 40 if seed % 2 else 400
    treated = draw_blocks(rng, patient_count)
    table = build_table(treated, rng.binomial(10, 0.5, patient_count) + seed // 4 * treated)
    shifts = np.arange(-3, 4.1, 0.5)
    accepted = [
        shift
        for shift in shifts
        if not analyze(build_protocol(BLOCKS, margin=shift, **WILCOXON), table).reject
    ]
    interval = analyze(build_protocol(BLOCKS, **WILCOXON, **INTERVAL), table).confidence_interval
    assert (interval.lower, interval.upper) == (np.floor(min(accepted)), np.ceil(max(accepted)))


def test_benefit_above_a_floor_has_no_negative_estimate():
    rng = np.random.default_rng(0)
    treated = draw_blocks(rng, 600)
    days = np.where(rng.random(600) < 0.65 - 0.2 * treated, 0, rng.integers(1, 28, 600))
    result = analyze(build_protocol(BLOCKS, **WILCOXON, **INTERVAL), build_table(treated, days))
    assert result.reject and result.statistic > 0 and result.estimate == 0
    assert result.confidence_interval is None and "every constant shift" in result.note
