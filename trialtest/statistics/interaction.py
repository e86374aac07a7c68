"""The F ratio of a linear regression for each arm against one for all (Chow's test)."""

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.errors import DataError
from trialtest.statistics.adjusted import FITTED_TIES, NO_EVIDENCE
from trialtest.statistics.base import Sample, Scorer, divide_squares, quotient
from trialtest.statistics.regression import check_terms, unexplained
from trialtest.statistics.sums import ArmSums
from trialtest.trial import Floats

MAX_TERMS = 30
# The terms are orthonormal over all arms. An arm with less of one than this cannot estimate it.
_LEAST_PIVOT = 1e-9
_SUMS_AT_ONCE = 2**21


def _explained(products: Floats, size: int) -> tuple[Floats, Floats]:
    """The sum of squares that the terms explain, and their rank, by Gaussian elimination.

    `products` [entry, arm, replay] holds the rows of the upper triangle of (X′X, X′y) in turn.
    """
    rows = np.split(products, np.cumsum(np.arange(size + 1, 2, -1)))
    squares, rank = np.zeros((2, *products.shape[1:]))
    for i, row in enumerate(rows):
        usable = row[0] > _LEAST_PIVOT
        ratios = row * quotient(1.0 * usable, row[0])
        squares += ratios[-1] * row[-1]
        rank += usable
        for j in range(i + 1, size):
            rows[j] -= ratios[j - i] * row[j - i :]
    return squares.sum(axis=0), rank.sum(axis=0)


def separate_regressions(sample: Sample) -> Scorer:
    design = sample.terms.design
    patients, size = design.shape
    if size > MAX_TERMS + 1:
        raise DataError(
            f"The test of interaction has {size - 1} terms, and the limit is {MAX_TERMS}. Each "
            "stratum, and each level of a factor, is a term: use fewer, or `form: refit`."
        )
    residuals = unexplained(sample.centred, design)
    total = float(np.sum(residuals**2))
    if patients <= size + 1 or total <= patients * sample.rounding**2:
        return NO_EVIDENCE
    columns = [*design.T, residuals]
    pairs = [(i, j) for i in range(size) for j in range(i, size + 1)]
    check_terms(patients * len(pairs), 1)
    sums = ArmSums(sample, [columns[i] * columns[j] for i, j in pairs])
    most = max(_SUMS_AT_ONCE // (len(pairs) * len(sample.arms)), 64)

    def part(replays: Replays) -> Floats:
        explained, rank = _explained(sums(replays).swapaxes(0, 1), size)
        between = quotient(np.where(explained > 1e-11 * total, explained, 0), rank - size)
        left = np.where(total - explained > 1e-9 * total, total - explained, 0)
        ratio = divide_squares(between, quotient(left, patients - rank))
        return np.where(patients > rank, ratio, 0.0)

    def score(replays: Replays) -> Floats:
        blocks = np.split(replays.by_record, range(most, replays.count, most), axis=1)
        return np.concatenate([part(Replays(np.ascontiguousarray(arms))) for arms in blocks])

    return Scorer(score, FITTED_TIES)
