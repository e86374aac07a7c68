"""A statistic's distribution under the null, and the p-values that follow from it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from trialtest.results import CriticalValues, Particles
from trialtest.trial import Flags, Floats

Tail = Literal["upper", "lower", "equal-tails", "absolute"]


def at_most(p_value: float, alpha: float) -> bool:
    """p ≤ α, where 50/1000 must count as 0.05 however it was rounded."""
    return p_value <= alpha * (1 + 1e-11)


def adjusted_to_share(p_value: float, share: float) -> float:
    return p_value / share if p_value < share else 1.0


@dataclass(frozen=True)
class Tails:
    """The probabilities of a statistic as large, as small, and as far from 0 as the observed."""

    upper: float
    lower: float
    absolute: float
    allowance: float = 0.0
    """Added to every p-value, for what a search over nuisance values left out."""
    alpha_share: float = 1.0
    """The part of α that the test may use. Dividing by it gives a p-value to set beside α."""

    def p_value(self, tail: Tail) -> float:
        return adjusted_to_share(self.nominal(tail), self.alpha_share)

    def nominal(self, tail: Tail) -> float:
        equal = 2 * min(self.upper, self.lower)
        by_tail = {"upper": self.upper, "lower": self.lower, "absolute": self.absolute}
        return min(1.0, by_tail.get(tail, equal) + self.allowance)


def normal_tails(z: float) -> Tails:
    upper, lower = math.erfc(z / math.sqrt(2)) / 2, math.erfc(-z / math.sqrt(2)) / 2
    return Tails(upper, lower, 2 * min(upper, lower))


@dataclass(frozen=True)
class Reference:
    observed: float
    values: Floats
    """The replays' statistics. Unless enumerated, the observed trial's is the first."""
    tolerance: float
    weights: Floats | None = None
    """They sum to 1. None when all are equal."""
    islands: int = 0
    enumerated: bool = False

    @property
    def resamples(self) -> int:
        return len(self.values) - (not self.enumerated)

    @cached_property
    def _slack(self) -> float:
        size = abs(self.observed)
        return self.tolerance + (1e-12 * size if np.isfinite(size) else 0.0)

    def _extreme(self, tail: Tail) -> Flags:
        if tail == "absolute":
            return np.abs(self.values) >= abs(self.observed) - self._slack
        if tail == "upper":
            return self.values >= self.observed - self._slack
        return self.values <= self.observed + self._slack

    def _share(self, chosen: Flags) -> float:
        if self.weights is None:
            return int(np.count_nonzero(chosen)) / len(chosen)
        return min(1.0, float(self.weights[chosen].sum()))

    @cached_property
    def tails(self) -> Tails:
        return Tails(
            self._share(self._extreme("upper")),
            self._share(self._extreme("lower")),
            self._share(self._extreme("absolute")),
        )

    def mc_error(self, tail: Tail) -> float:
        if self.enumerated:
            return 0.0
        if tail == "equal-tails":
            return 2 * self.mc_error("upper" if self.tails.upper < self.tails.lower else "lower")
        share = self.tails.p_value(tail)
        binomial = float(np.sqrt(share * (1 - share) / self.resamples))
        if not self.islands:
            return binomial
        # Few islands estimate their own spread poorly, and weights never beat independent draws.
        return max(binomial, float(np.sqrt(self._jackknife(self._extreme(tail).astype(float)))))

    def _jackknife(self, quantity: Floats) -> float:
        """The variance of a weighted mean, by leaving out each island in turn.

        When one island holds most of the weight, the plain spread would flatter. This does not.
        """
        assert self.weights is not None
        masses = self.weights.reshape(self.islands, -1).sum(axis=1)
        totals = (self.weights * quantity).reshape(self.islands, -1).sum(axis=1)
        rest = masses.sum() - masses
        if rest.min() < 1e-9:
            return 0.25
        means = (totals.sum() - totals) / rest
        return min(0.25, float((self.islands - 1) * means.var()))

    def particles(self) -> Particles | None:
        if not self.islands or self.weights is None:
            return None
        # As many independent draws would give a quantile's tail share as precisely. Kish's count
        # caps it, and alone would flatter: copies made by resampling are not independent.
        order = np.argsort(self.values, kind="stable")
        cuts = np.searchsorted(np.cumsum(self.weights[order]), np.linspace(0.1, 0.9, 9))
        below = [self.values <= cut for cut in self.values[order[cuts]]]
        spread = sum(share * (1 - share) for share in map(self._share, below))
        noise = sum(self._jackknife(part.astype(float)) for part in below)
        kish = 1 / float(np.sum(self.weights**2))
        size = len(self.values) // self.islands
        return Particles(
            islands=self.islands,
            island_size=size,
            effective_draws=round(max(1.0, min(kish, spread / noise if spread * noise else kish))),
            observed_island_share=float(self.weights[:size].sum()),
        )

    def critical_values(self, tail: Tail, alpha: float) -> CriticalValues:
        if tail == "absolute":
            bound = replace(self, values=np.abs(self.values))._last_accepted(alpha)
            return CriticalValues(lower=None if bound is None else -bound, upper=bound)
        level = alpha / 2 if tail == "equal-tails" else alpha
        lower = (
            None if tail == "upper" else replace(self, values=-self.values)._last_accepted(level)
        )
        return CriticalValues(
            lower=None if lower is None else -lower,
            upper=None if tail == "lower" else self._last_accepted(level),
        )

    def _last_accepted(self, level: float) -> float | None:
        """The largest value whose upper tail is above `level`; None if no value exceeds it."""
        level *= 1 + 1e-11
        if self.weights is None:
            place = len(self.values) - 1 - int(level * len(self.values))
            value = float(np.partition(self.values, place)[place])
        else:
            order = np.argsort(-self.values, kind="stable")
            place = int(np.searchsorted(np.cumsum(self.weights[order]), level, side="right"))
            value = float(self.values[order[place]])
        if math.isinf(value) or not self._share(self.values > value + self.tolerance):
            return None
        return 0.0 if abs(value) <= self.tolerance else value


def error_at_share(reference: Reference, tail: Tail, share: float) -> float:
    """The Monte Carlo error of a p-value that was divided by its share of α, and capped at 1."""
    error = reference.mc_error(tail)
    surely_capped = share < 1 and reference.tails.p_value(tail) - 3 * error >= share
    return 0.0 if surely_capped or not share else min(error / share, 0.5)
