"""Ties between values that differ by rounding alone, as 0.1 + 0.2 and 0.3 do."""

import numpy as np

from trialtest.trial import Floats

_EPSILON = float(np.finfo(float).eps)


def compute_rank_tolerance(values: Floats) -> float:
    """The largest gap between two outcomes that share a rank.

    A change from baseline carries the rounding error of its larger operands, so the tolerance
    follows the spread of the values as well as their magnitude. Quantiles keep an outlier from
    widening it.
    """
    if not len(values):
        return 0.0
    distinct = np.unique(values)
    positions = np.array([0.1, 0.9]) * (len(distinct) - 1)
    low, high = np.interp(positions, np.arange(len(distinct)), distinct)
    return float(1e-10 * (high - low) + 4 * _EPSILON * np.median(np.abs(values)))


def merge_tied_times(times: Floats) -> Floats:
    """Give each run of nearly equal times its smallest value. NaN stays NaN.

    The tolerance is the relative one of R's survival package: √ε times the mean distinct time.
    """
    distinct = np.unique(times[~np.isnan(times)])
    if not len(distinct):
        return times
    is_first = np.diff(distinct, prepend=-np.inf) > np.sqrt(_EPSILON) * np.abs(distinct).mean()
    if is_first.all():
        return times
    firsts = distinct[is_first]
    return np.where(np.isnan(times), np.nan, firsts[np.searchsorted(firsts, times, "right") - 1])
