"""What a baseline computes, and how that becomes its record."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from trialtest.inference.comparison import Comparison
from trialtest.inference.models.fit import LOG_RATIO_LIMIT, SEPARATED, Fit
from trialtest.inference.reference import Tails, at_most, normal_tails
from trialtest.protocol.effects import Effect
from trialtest.results import Baseline, Interval
from trialtest.trial import Floats


class NotAvailable(Exception):
    """The data do not allow this baseline. The message is its note."""


@dataclass(frozen=True)
class Figures:
    statistic: float
    tails: Tails
    effect: Effect | None = None
    estimate: float | None = None
    standard_error: float | None = None
    interval: Callable[[float], tuple[float, float]] | None = None
    """The ends of the two-sided interval that misses with this probability."""

    def fill(self, record: Baseline, comparison: Comparison) -> Baseline:
        p_value = _finite(self.tails.p_value(comparison.tail) if self.tails.upper >= 0 else None)
        return record.updated(
            statistic=_finite(self.statistic),
            p_value=p_value,
            reject=None if p_value is None else at_most(p_value, comparison.analysis.alpha),
            effect=self.effect,
            estimate=_finite(self.estimate),
            standard_error=_finite(self.standard_error),
            confidence_interval=self._interval(record, comparison),
            note="The outcomes vary too little for this test." if p_value is None else None,
        )

    def _interval(self, record: Baseline, comparison: Comparison) -> Interval | None:
        if self.interval is None:
            return None
        request = comparison.analysis.confidence_interval
        level, sides = (request.level, request.sides) if request else (0.95, "two-sided")
        lower, upper = self.interval((1 - level) * (1 if sides == "two-sided" else 2))
        if math.isnan(lower) or math.isnan(upper):
            return None
        return Interval(
            lower=None if sides == "upper" else _finite(lower),
            upper=None if sides == "lower" else _finite(upper),
            level=level,
            exact=False,
            method=f"{record.title}.",
        )


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def wald(comparison: Comparison, effect: Effect, fit: Fit) -> Figures:
    """Wald's test and interval. The baseline's `effect` need not be on the analysis's scale."""
    ratio = effect != "difference"
    show, hide = (math.exp, math.log) if ratio else (float, float)
    if ratio and not (abs(fit.estimate) < LOG_RATIO_LIMIT and 0 < fit.error < SEPARATED):
        raise NotAvailable("The model has no finite estimate for these outcomes.")
    if not fit.estimated:
        return Figures(math.nan, normal_tails(math.nan), effect, fit.estimate)

    def interval(alpha: float) -> tuple[float, float]:
        lower, upper = (fit.bound(side, alpha / 2) for side in (-1, 1))
        return -math.inf if lower is None else show(lower), math.inf if upper is None else show(
            upper
        )

    z = comparison.sign * fit.z(hide(comparison.null_value) if effect == comparison.effect else 0.0)
    error = None if ratio else fit.error
    return Figures(z, fit.tails(z), effect, show(fit.estimate), error, interval)


def symmetric_tails(statistic: float, two_sided_p: float) -> Tails:
    half = float(two_sided_p) / 2
    return Tails(half, 1 - half, 2 * half) if statistic > 0 else Tails(1 - half, half, 2 * half)


def upper_tail(p_value: float) -> Tails:
    return Tails(float(p_value), 1.0, float(p_value))


def outcomes_by_arm(comparison: Comparison, at_least: int) -> list[Floats]:
    arms = [comparison.values_on(arm) for arm in comparison.arms]
    if min(map(len, arms)) < at_least:
        need = "an outcome" if at_least == 1 else f"{at_least} outcomes"
        raise NotAvailable(f"This needs {need} on each compared arm.")
    return arms
