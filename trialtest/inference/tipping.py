"""The tipping-point table: the analysis's own test, under suppositions about missing outcomes."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from trialtest.inference.after_looks import estimate_of, rejects
from trialtest.inference.comparison import Comparison
from trialtest.inference.effect_search import compute_initial_guess
from trialtest.inference.methods import method_of
from trialtest.inference.nulls import null_scheme
from trialtest.protocol.analysis import TippingPoint, raise_resamples_for_level
from trialtest.results import TippingCell, TippingTable
from trialtest.trial import Codes, Flags, Floats

_RATES = (0.0, 0.25, 0.5, 0.75, 1.0)
_BINARY = (
    "Each cell gives the event to that share of each arm's patients without an outcome, rounded "
    "to whole patients who are evenly spaced in the order of enrolment, and repeats the test."
)
_CONTINUOUS = (
    "Each cell supposes that the missing outcomes differ by that shift from what the analysis "
    "takes them to be. The effect then moves by each arm's shift times its share of missing "
    "outcomes, and the test is repeated with that allowance and with the sampling variance of "
    "those shares. The p-values are approximate."
)
_LOOKS = " No look saw these suppositions, so each p-value is divided by this look's share of α."


def tipping_table(as_run: Comparison, request: TippingPoint) -> TippingTable:
    # In the stagewise order a stop for efficacy would stay extreme whatever is supposed.
    comparison = replace(as_run, supposed=True)
    analysis, binary = comparison.analysis, comparison.binary
    recorded = comparison.recorded
    pair = [comparison.on([arm]) & comparison.counted for arm in comparison.arms]
    lacking = [np.flatnonzero(own & ~recorded.known).astype(np.int32) for own in pair]
    default = _RATES if binary else (0.0,)
    exact = analysis.resamples == "exact" and request.resamples is None
    resamples = None if exact else analysis.interval_resamples(request.resamples)
    if resamples and not request.resamples:
        tail_count = 2 if comparison.tail == "equal-tails" else 1
        level = analysis.alpha * comparison.alpha_share / tail_count
        resamples = raise_resamples_for_level(resamples, level)
    sampler = comparison.sampler(resamples, "tipping point")
    if analysis.method == "replay":
        sampler = sampler.keeping(null_scheme(comparison))
    method = method_of(comparison, analysis.method, analysis.alpha, sampler, inverted=True)
    observed = None if binary else estimate_of(comparison, None).value

    cells = []
    for first, second in product(request.treated or default, request.control or default):
        if binary:
            values = recorded.values.copy()
            for rows, rate in zip(lacking, (first, second), strict=True):
                values[rows] = _spread(rows, rate)
            filled = replace(comparison, completed=replace(recorded, values=values))
            own = method_of(filled, analysis.method, analysis.alpha, sampler)
            verdict, estimate = own.test(comparison.null_value), estimate_of(filled, None).value
        else:
            moved, variance = _compute_shift_moments(np.array([first, second]), lacking, pair)
            tested = comparison.null_value - moved
            if observed is not None and variance:
                # A larger standard error is the same as a tested value nearer to the estimate.
                standard_error = compute_initial_guess(comparison)[1]
                tested = observed + (tested - observed) / math.sqrt(
                    1 + variance / standard_error**2
                )
            verdict = method.test(tested)
            estimate = None if observed is None else observed + moved
        p_value = verdict.tails.p_value(comparison.tail)
        cells.append(
            TippingCell(
                treated=first,
                control=second,
                estimate=estimate,
                p_value=p_value,
                reject=rejects(as_run, p_value),
            )
        )
    drawn = analysis.method != "asymptotic" and sampler.resamples != "exact"
    return TippingTable(
        varies="event-rate" if binary else "shift",
        method=(_BINARY if binary else _CONTINUOUS) + _LOOKS * bool(comparison.course.look),
        missing=dict(zip(comparison.names, map(len, lacking), strict=True)),
        resamples=int(sampler.resamples) if drawn else None,
        cells=cells,
    )


def _compute_shift_moments(
    shifts: Floats, missing_rows: list[Codes], members: list[Flags]
) -> tuple[float, float]:
    """How far the arms' `shifts` move the effect, and the variance that their random shares of
    missing outcomes add to it."""
    sizes = np.array([max(int(member.sum()), 1) for member in members])
    shares = np.array([len(rows) for rows in missing_rows]) / sizes
    variances = shifts**2 * shares * (1 - shares) / sizes
    return float(shifts[0] * shares[0] - shifts[1] * shares[1]), float(variances.sum())


def _spread(rows: Codes, rate: float) -> Codes:
    """1 or 0 for each of `rows`, the ones evenly spaced."""
    size = max(len(rows), 1)
    events = math.floor(rate * len(rows) + 0.5 + 1e-9)
    return np.diff((2 * events * np.arange(len(rows) + 1, dtype=np.int64) + size) // (2 * size))
