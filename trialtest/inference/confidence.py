"""The effect's confidence interval, with its estimate."""

import math
from collections.abc import Iterator
from dataclasses import replace

from trialtest.inference.comparison import Comparison
from trialtest.inference.effect_search import (
    build_search,
    build_search_sampler,
    get_links,
    select_inverted_method,
)
from trialtest.inference.estimates import (
    Estimate,
    compute_raw_effect,
    estimate_effect,
    find_balance,
    list_differences,
)
from trialtest.inference.inversion import FAR_PIECES, Search, halvings_for
from trialtest.inference.methods import MethodName, method_of, modelled
from trialtest.inference.models.fit import LOG_RATIO_LIMIT
from trialtest.inference.pairwise_differences import PairwiseDifferences
from trialtest.inference.reference import Tail
from trialtest.inference.wording import SHIFT, membership, pooled_arms, varying_effect
from trialtest.protocol.analysis import ConfidenceInterval, raise_resamples_for_level
from trialtest.results import Interval

_NO_SHIFT_FITS = (
    "There is no confidence interval, because the rank test rejects every constant shift. That "
    "happens when many outcomes are tied, as at a floor or a ceiling. For such a score, "
    "prespecify `type: ordinal` for an odds ratio, or `studentized` for a difference in means."
)


def _from_model(comparison: Comparison, request: ConfidenceInterval) -> Estimate:
    fit, both = comparison.model, request.sides == "two-sided"
    method, null = modelled(comparison, fit), get_links(comparison)[0](comparison.null_value)

    def end(direction: int, wanted: bool) -> float | None:
        value = fit.bound(direction, (1 - request.level) / (1 + both), null) if wanted else None
        if comparison.effect != "difference":
            return None if value is None or abs(value) > LOG_RATIO_LIMIT else math.exp(value)
        if not (comparison.binary and wanted):
            return value
        return direction if value is None else max(-1.0, min(1.0, value))

    interval = Interval(
        lower=end(-1, request.sides != "upper"),
        upper=end(1, request.sides != "lower"),
        level=request.level,
        exact=False,
        method=f"The interval is model-based: {fit.name}.",
        assumptions=[*method.assumptions, *membership(comparison), *pooled_arms(comparison)],
    )
    return replace(estimate_effect(comparison), interval=interval)


def _assumptions(
    comparison: Comparison, request: ConfidenceInterval, name: MethodName
) -> Iterator[str]:
    """Those of inverting the test, beyond the test's own."""
    redraws = name != "asymptotic"
    if redraws and not comparison.binary:
        yield SHIFT
    yield from membership(comparison) + pooled_arms(comparison)
    if name != "replay":
        yield from varying_effect(comparison)
    if redraws and comparison.course.protocol.design.has_steps:
        yield "An action changes its own step's outcome alone, and no later state."
    if request.range:
        yield "The effect lies between {:g} and {:g}.".format(*request.range)
    elif redraws:
        yield FAR_PIECES


def _choose_resamples(comparison: Comparison, request: ConfidenceInterval) -> int | None:
    """The number for each value tested. None where every sequence is enumerated."""
    analysis = comparison.analysis
    if request.resamples:
        return request.resamples
    own = analysis.resamples
    if select_inverted_method(comparison) != "replay":
        own = analysis.interval_resamples(None)
    if not isinstance(own, int):
        return None
    tail_count = 2 if request.sides == "two-sided" else 1
    return raise_resamples_for_level(own, (1 - request.level) / tail_count)


def _move_to_jump(
    search: Search,
    differences: PairwiseDifferences,
    end: float,
    side: int,
    tail: Tail,
    alpha: float,
) -> float:
    """Move a rejected end inward to the pairwise difference at which the p-value jumps."""
    jump = differences.find_nearest(end, -side)
    if math.isinf(jump) or not search.rejects(end, tail, alpha):
        return end
    beyond = jump + 4 * side * differences.tolerance
    search.tails(beyond)
    outside = [value for value in search.tested if side * beyond <= side * value <= side * end]
    return jump if all(search.rejects(value, tail, alpha) for value in outside) else end


def _find_ends(
    comparison: Comparison, request: ConfidenceInterval, search: Search, start: float, tail: Tail
) -> tuple[float | None, float | None]:
    """The ends on the link scale. None for one that is unbounded."""
    alpha, link = 1 - request.level, get_links(comparison)[0]
    differences = list_differences(comparison)
    ends: dict[int, float | None] = {}
    if request.range:
        # A rank test may accept one isolated value, which the grid would miss.
        candidates = [start] if differences else []
        low, high = map(link, request.range)
        ends[-1], ends[1] = search.hull(low, high, tail, alpha, candidates)
    else:
        search.tails(start)
        for side, is_open in ((-1, request.sides == "upper"), (1, request.sides == "lower")):
            ends[side] = None if is_open else search.end(start, side, tail, alpha)
    for side, end in ends.items():
        if differences and end is not None:
            ends[side] = _move_to_jump(search, differences, end, side, tail, alpha)
    return ends[-1], ends[1]


def _list_open_sides(comparison: Comparison, estimate: Estimate) -> list[int]:
    """The sides on which the data cannot bound a ratio: −1 below, and 1 above."""
    if comparison.effect == "difference":
        return []
    if estimate.value is None:
        return [-1, 1] if math.isnan(compute_raw_effect(comparison)) else []
    return [-1] if estimate.value == 0 else [1] if estimate.value == math.inf else []


def confidence(comparison: Comparison, request: ConfidenceInterval) -> Estimate:
    if comparison.needs_model:
        return _from_model(comparison, request)
    alpha, name = 1 - request.level, select_inverted_method(comparison)
    resamples = _choose_resamples(comparison, request)
    sampler = build_search_sampler(comparison, resamples, "confidence interval")
    method = method_of(comparison, name, alpha, sampler, inverted=True)
    link, inverse_link = get_links(comparison)
    search, guess = build_search(
        comparison,
        lambda value: method.test(value).tails,
        halvings_for(None if name == "asymptotic" else sampler.resamples),
    )
    estimate = estimate_effect(comparison, (search, guess))
    sides: dict[str, Tail] = {"lower": "upper", "upper": "lower"}
    tail = sides.get(request.sides, comparison.analysis.two_sided)
    start, open_sides = guess, _list_open_sides(comparison, estimate)
    if list_differences(comparison):
        balance = find_balance(comparison, search, guess)
        start = guess if balance is None else balance
    elif len(open_sides) == 1:
        start = search.find_accepted(guess, open_sides[0], tail, alpha)
    elif estimate.value is not None:
        start = link(estimate.value)
    ends = _find_ends(comparison, request, search, start, tail)
    if not request.range:
        ends = None if -1 in open_sides else ends[0], None if 1 in open_sides else ends[1]
    curve = search.curve(tail, alpha, inverse_link)
    null = comparison.null_value
    if not request.range or request.range[0] <= null <= request.range[1]:
        revised = search.reconcile(ends, link(null), tail, alpha)
        if revised != ends:
            ends, curve = revised, search.curve(tail, alpha, inverse_link)
    if list_differences(comparison) and not search.list_accepted(tail, alpha):
        return replace(estimate, note=_NO_SHIFT_FITS)

    lower, upper = (None if end is None else inverse_link(end) for end in ends)
    # A risk difference cannot be unbounded.
    if comparison.binary and comparison.effect == "difference" and request.sides == "two-sided":
        lower, upper = -1.0 if lower is None else lower, 1.0 if upper is None else upper
    if estimate.value is not None and math.isfinite(estimate.value) and not request.range:
        # A median difference, or an estimate corrected for selection, is not the test's centre.
        lower = None if lower is None else min(lower, estimate.value)
        upper = None if upper is None else max(upper, estimate.value)
    interval = Interval(
        lower=lower,
        upper=upper,
        level=request.level,
        exact=method.exact,
        method=f"The interval holds the effects that a test does not reject. {method.description}",
        assumptions=[*method.assumptions, *_assumptions(comparison, request, name)],
        curve=curve,
    )
    return replace(estimate, interval=interval)
