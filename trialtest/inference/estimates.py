"""The estimate of a pair's effect. Where the allocation ratio varied, it allows for the design."""

import math
from dataclasses import dataclass

import numpy as np

from trialtest.inference.calibrated import uses_propensities
from trialtest.inference.comparison import Comparison
from trialtest.inference.effect_search import (
    build_search,
    build_search_sampler,
    get_links,
    is_adjusted,
    select_inverted_method,
)
from trialtest.inference.inversion import Search, halvings_for
from trialtest.inference.methods import method_of
from trialtest.inference.nulls import null_scheme
from trialtest.inference.pairwise_differences import PairwiseDifferences
from trialtest.inference.rates import CONTRASTS
from trialtest.inference.reference import normal_tails
from trialtest.inference.selection import estimate_means_given_selection
from trialtest.inference.weighted_terms import collect_weighted_terms
from trialtest.results import Interval

# For each value tested without an interval. The Monte Carlo error is 3% of a standard error.
ESTIMATE_RESAMPLES = 2000

_ARMS_HELD = (
    " The test holds some assignments fixed that followed from outcomes, so the estimate is "
    "noisier than the raw difference, and can lie far from it."
)
_NO_OUTCOME = "There is no estimate, because a compared arm has no outcome{}."
_UNDETERMINED = (
    "There is no estimate, because the data do not determine one: there are no events, the "
    "outcomes do not vary, or no patients with the same chance of either arm can be compared."
)


@dataclass(frozen=True)
class Estimate:
    value: float | None = None
    method: str | None = None
    interval: Interval | None = None
    note: str | None = None
    """Why the value, or an interval that was requested, is absent."""


def _build_estimate(value: float | None, method: str) -> Estimate:
    if value is None or math.isnan(value):
        return Estimate(note=_UNDETERMINED)
    return Estimate(float(value), f"The estimate {method}.")


def _contrast_means(effect: str, treated: float, control: float) -> float:
    first, second = np.float64(treated), np.float64(control)
    with np.errstate(divide="ignore", invalid="ignore"):
        if effect == "odds-ratio":
            return float(first * (1 - second) / (second * (1 - first)))
        return float(first - second if effect == "difference" else first / second)


def compute_raw_effect(comparison: Comparison) -> float:
    """The contrast of the arms' observed means. NaN if there is none."""
    treated, control = map(comparison.values_on, comparison.arms)
    if not (len(treated) and len(control)):
        return math.nan
    return _contrast_means(comparison.effect, treated.mean(), control.mean())


def estimate_by_model(comparison: Comparison) -> Estimate:
    fit = comparison.model
    return _build_estimate(get_links(comparison)[1](fit.estimate), f"comes from {fit.name}")


def list_differences(comparison: Comparison) -> PairwiseDifferences | None:
    """The shifts at which the test's p-value jumps, if it is a rank test of a shift."""
    if comparison.binary or not comparison.statistic.uses_ranks:
        return None
    return PairwiseDifferences(sample := comparison.sample(), comparison.treated(sample))


def find_balance(comparison: Comparison, search: Search, guess: float) -> float | None:
    """The value at which the two tails are equal, never interpolated across a jump."""
    balance, differences = search.balance(guess), list_differences(comparison)
    if balance is None or differences is None:
        return balance
    jumps = [differences.find_nearest(balance, direction) for direction in (-1, 1)]
    nearest = min(jumps, key=lambda jump: abs(jump - balance))
    bracket_width = search.step / 2 ** max(search.halvings - 3, 0)
    return nearest if abs(nearest - balance) <= bracket_width else balance


def estimate_effect(
    comparison: Comparison,
    interval_search: tuple[Search, float] | None = None,
    resamples: int = ESTIMATE_RESAMPLES,
) -> Estimate:
    """Estimate the effect, on its own scale.

    Args:
        comparison: A pair, without looks.
        interval_search: The search and initial value of an interval that inverts a test.
        resamples: The most to draw for each value, where replays are needed and no interval is.
    """
    analysis, design = comparison.analysis, comparison.course.protocol.design
    if analysis.missing == "worst-rank" and not comparison.needs_model:
        return Estimate()
    if comparison.lacks_outcomes:
        has_visits = comparison.statistic.reads_visits
        return Estimate(note=_NO_OUTCOME.format(" at the target visit" if has_visits else ""))
    if comparison.needs_model:
        return _remove_selection_bias(comparison, estimate_by_model(comparison), resamples)
    if comparison.statistic.uses_ranks and not (comparison.binary or comparison.steered):
        sample = comparison.model_sample
        median = PairwiseDifferences(sample, comparison.treated(sample)).compute_median()
        within = " within strata" * (sample.strata is not None)
        return _build_estimate(
            median, f"is Hodges and Lehmann's: the median difference between two patients{within}"
        )
    if interval_search is None and not comparison.has_varying_ratio:
        if is_adjusted(comparison):
            return estimate_by_model(comparison)
        return _build_estimate(compute_raw_effect(comparison), "compares the arms' observed means")
    if analysis.method == "asymptotic" or (
        comparison.binary and (uses_propensities(comparison) or not comparison.steered)
    ):
        return _remove_selection_bias(comparison, _estimate_by_score(comparison), resamples)
    if interval_search is not None:
        return _estimate_by_tails(comparison, *interval_search)
    # Another effect can be replayed only on the endpoint that the design reads.
    can_replay = design.steered_by == analysis.endpoint and not (
        comparison.binary and (design.ever_personalizes or comparison.levels)
    )
    if not can_replay:
        return estimate_by_model(comparison)
    count = None if analysis.resamples == "exact" and not comparison.binary else resamples
    if isinstance(analysis.resamples, int):
        count = min(analysis.resamples, resamples)
    sampler = build_search_sampler(comparison, count, "estimate")
    method = method_of(
        comparison, select_inverted_method(comparison), analysis.alpha, sampler, inverted=True
    )
    search = build_search(
        comparison, lambda x: method.test(x).tails, halvings_for(count or resamples)
    )
    return _estimate_by_tails(comparison, *search)


def _estimate_by_tails(comparison: Comparison, search: Search, guess: float) -> Estimate:
    if comparison.binary and (estimate := _estimate_on_boundary(comparison)):
        return estimate
    balance, initial = find_balance(comparison, search, guess), search.tails(guess)
    # If every replay ties with the trial, the test says nothing about the effect.
    if balance is None or initial.upper == initial.lower == 1:
        return estimate_by_model(comparison)
    is_held = (
        select_inverted_method(comparison) == "replay"
        and comparison.steered
        and null_scheme(comparison).weighted
    )
    kind = "effect" if comparison.binary else "shift"
    method = f"The estimate is the {kind} at which the test's two tails are equal."
    return Estimate(get_links(comparison)[1](balance), method + _ARMS_HELD * is_held)


def _estimate_on_boundary(comparison: Comparison) -> Estimate | None:
    """A ratio of 0 or ∞, or one without events, which no weighting of the patients changes."""
    raw = compute_raw_effect(comparison)
    if comparison.effect == "difference" or 0 < raw < math.inf:
        return None
    return _build_estimate(raw, "compares the arms' observed means")


def _estimate_by_score(comparison: Comparison) -> Estimate:
    """The root of the propensity-weighted Z, or of the unweighted score."""
    if estimate := _estimate_on_boundary(comparison):
        return estimate
    if not uses_propensities(comparison):
        return _build_estimate(compute_raw_effect(comparison), "compares the arms' observed means")
    link, inverse_link = get_links(comparison)
    terms = collect_weighted_terms(comparison)
    if comparison.effect == "difference":
        root = terms.estimate_difference()
    else:
        search, guess = build_search(
            comparison,
            lambda value: normal_tails(terms.sum_rate_terms(CONTRASTS[comparison.effect](value))),
            halvings_for(None),
        )
        root = search.balance(guess)
    # An event among the first patients enters every later residual, and can reverse the sign.
    if root is None or (
        comparison.binary
        and not all(np.ptp(comparison.values_on(arm)) for arm in comparison.arms)
        and root * link(compute_raw_effect(comparison)) < 0
    ):
        return estimate_by_model(comparison)
    value = _clip_risk_difference(comparison, inverse_link(root))
    return _build_estimate(value, "is the effect at which the propensity-weighted Z is 0")


def _clip_risk_difference(comparison: Comparison, value: float) -> float:
    is_bounded = comparison.binary and comparison.effect == "difference"
    return max(-1.0, min(1.0, value)) if is_bounded else value


def _remove_selection_bias(comparison: Comparison, estimate: Estimate, resamples: int) -> Estimate:
    """Move `estimate` as far as the selection of the arm has moved the raw effect."""
    if (
        estimate.value is None
        or (means := estimate_means_given_selection(comparison, resamples)) is None
    ):
        return estimate
    raw, corrected = compute_raw_effect(comparison), _contrast_means(comparison.effect, *means)
    if comparison.effect == "difference":
        value = _clip_risk_difference(comparison, estimate.value + corrected - raw)
    elif 0 < raw < math.inf and 0 < corrected < math.inf:
        value = estimate.value * corrected / raw
    else:
        return estimate
    return Estimate(value, f"{estimate.method} It is corrected for the selection of the arm.")
