"""Wilcoxon's rank sum, standardized."""

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.statistics.base import Sample, Scorer, Statistic, quotient
from trialtest.statistics.stratified import stratified_z
from trialtest.statistics.sums import ArmSums, difference_of_means
from trialtest.statistics.ties import compute_rank_tolerance
from trialtest.trial import Floats


def midranks(values: Floats, tolerance: float) -> Floats:
    """Ranks from 1. Values that differ by rounding alone share their mean rank."""
    order = np.argsort(values, kind="stable")
    tie = np.cumsum(np.diff(values[order], prepend=-np.inf) > tolerance) - 1
    sizes = np.bincount(tie)
    ranks = np.empty(len(values))
    ranks[order] = (np.cumsum(sizes) - (sizes - 1) / 2)[tie]
    return ranks


def _van_elteren(sample: Sample, tolerance: float) -> Floats:
    """Centred ranks within each stratum, over its size plus 1."""
    sizes = np.bincount(sample.stratum)
    apart = midranks(sample.values, tolerance) + sample.stratum * (len(sample.rows) + 1.0)
    ranks = midranks(apart, 0.0) - (np.cumsum(sizes) - sizes)[sample.stratum]
    return np.asarray(ranks / (sizes[sample.stratum] + 1) - 0.5)


def _prepare(sample: Sample) -> Scorer:
    size = len(sample.rows)
    rounding = compute_rank_tolerance(sample.values)
    if sample.strata is not None:
        return stratified_z(sample, _van_elteren(sample, rounding))
    ranks = midranks(sample.values, rounding) - (size + 1) / 2
    variance = float(np.sum(ranks**2)) / max(size - 1, 1)
    sums = ArmSums(sample, [np.ones(size), ranks])

    def score(replays: Replays) -> Floats:
        counts, totals = sums(replays).swapaxes(0, 1)
        spread = variance * quotient(counts.sum(axis=0), counts.prod(axis=0))
        return quotient(difference_of_means(counts, totals), np.sqrt(spread))

    return Scorer(score, 1e-10)


WILCOXON = Statistic(
    "wilcoxon",
    "The rank sum of the first compared arm, less its mean and over its standard deviation under "
    "permutation at the same arm sizes. Ties share their mean rank. With strata it is van "
    "Elteren's: ranks within each stratum, over its size plus 1.",
    _prepare,
    outcome_types=("binary", "continuous", "ordinal"),
    takes_strata=True,
    uses_ranks=True,
)
