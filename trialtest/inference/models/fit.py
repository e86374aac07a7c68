"""A model's estimate, and the tests and bounds that follow from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trialtest.inference.reference import Tails, normal_tails
from trialtest.statistics.base import Sample

# A log ratio beyond this is taken for infinite.
LOG_RATIO_LIMIT = 14.0
# Where the arms' outcomes do not overlap, a log ratio's standard error runs off to beyond this.
SEPARATED = 100.0
# A score that only tends to its target, as it does where no estimate exists, stays within this.
_CLEARLY = 1e-3


def has_sparse_strata(sample: Sample) -> bool:
    """Whether a parameter for each stratum would bias a maximum-likelihood fit.

    With k strata and n patients the bias is of the order k/n, and a standard error 1/√n.
    """
    return int(np.count_nonzero(np.bincount(sample.stratum))) ** 2 > len(sample.rows)


def has_few_outcomes(sample: Sample) -> bool:
    """Whether the strata are small, or there are under 15 outcomes for each parameter."""
    parameter_count = np.count_nonzero(np.bincount(sample.stratum)) + 1
    parameter_count += 0 if sample.covariates is None else sample.covariates.shape[1]
    return has_sparse_strata(sample) or bool(len(sample.rows) < 15 * parameter_count)


@dataclass(frozen=True)
class Fit:
    """Effects are on the model's scale: a difference, or the log of a ratio."""

    name: str = ""
    """Completes "The estimate comes from …"."""
    assumes: str = ""
    estimate: float = math.nan
    """Infinite for a ratio of 0 or ∞, and NaN if the data do not determine it."""
    error: float = math.nan
    freedom: float = math.inf
    score: Callable[[float], float] | None = None
    """A z that falls as the effect tested rises. Without one, Wald's is taken."""
    limit: float = LOG_RATIO_LIMIT

    @property
    def estimated(self) -> bool:
        return math.isfinite(self.estimate) and 0 < self.error < math.inf

    def z(self, effect: float) -> float:
        if self.score:
            return self.score(effect)
        return (self.estimate - effect) / self.error if self.estimated else 0.0

    def tails(self, z: float) -> Tails:
        if self.freedom == math.inf:
            return normal_tails(z)
        from scipy.special import stdtr

        upper, lower = float(stdtr(self.freedom, -z)), float(stdtr(self.freedom, z))
        return Tails(upper, lower, 2 * min(upper, lower))

    def bound(self, direction: int, alpha: float, null: float | None = None) -> float | None:
        """The end that misses with probability α; None if unbounded.

        It excludes the effect `null` if the score rejects that, even where it is not monotone.
        """
        from scipy.optimize import brentq
        from scipy.special import ndtri, stdtrit

        cut = -float(ndtri(alpha) if self.freedom == math.inf else stdtrit(self.freedom, alpha))
        if self.score is None:
            return self.estimate + direction * cut * self.error if self.estimated else None
        start = self.estimate if math.isfinite(self.estimate) else 0.0
        target = -direction * cut
        if not math.isfinite(self.estimate) and direction * self.score(start) > cut:
            # The effect lies at infinity on this side.
            return None
        end = _crossing(self.score, target, start, self.limit)
        if (
            end is None
            or null is None
            or not direction * start < direction * null < direction * end
        ):
            return end
        score = self.score
        if direction * score(null) < -cut < direction * score(start):
            return float(brentq(lambda effect: score(effect) - target, start, null, xtol=1e-13))
        return end


def from_score(
    name: str, assumes: str, score: Callable[[float], float], limit: float = LOG_RATIO_LIMIT
) -> Fit:
    """The estimate is the score's root, and its standard error follows from the slope there."""
    root = _crossing(score, 0.0, 0.0, limit)
    if root is not None:
        low, high = max(root - 1e-3, -limit), min(root + 1e-3, limit)
        if (fall := score(low) - score(high)) > 1e-6:
            return Fit(name, assumes, root, (high - low) / fall, score=score, limit=limit)
    estimate = math.nan
    if abs(at_zero := score(0.0)) > _CLEARLY:
        # The score keeps its sign, so the estimate lies on the boundary.
        estimate = math.copysign(math.inf if limit == LOG_RATIO_LIMIT else limit, at_zero)
    return Fit(name, assumes, estimate, score=score, limit=limit)


def _crossing(
    score: Callable[[float], float], target: float, start: float, limit: float
) -> float | None:
    """The nearest effect at which a falling score is `target`."""
    from scipy.optimize import brentq

    def excess(effect: float) -> float:
        return max(-1e6, min(1e6, score(effect))) - target

    if abs(first := excess(start)) < 1e-12:
        return start
    direction, step = math.copysign(1, first), limit / 56
    while True:
        far = max(-limit, min(limit, start + direction * step))
        if direction * excess(far) < -_CLEARLY:
            return float(brentq(excess, start, far, xtol=1e-13))
        if abs(far) == limit:
            return None
        step *= 1.5
