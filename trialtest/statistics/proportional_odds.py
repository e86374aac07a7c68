"""The proportional-odds model: logit P(outcome ≤ k) = threshold k − terms."""

import numpy as np

from trialtest.statistics.regression import Derivatives, maximize
from trialtest.trial import Floats


class ProportionalOdds:
    """Fitted on creation. The parameters are the terms' coefficients, then the thresholds."""

    def __init__(self, values: Floats, design: Floats) -> None:
        _, self._level, sizes = np.unique(values, return_inverse=True, return_counts=True)
        self._design, self._cuts = design, len(sizes) - 1
        below = np.cumsum(sizes)[:-1] / len(values)
        start = np.r_[np.zeros(design.shape[1]), np.log(below / (1 - below))]
        self.parameters = maximize(self._derivatives, start)
        self.information = self._derivatives(self.parameters)[2]

    @property
    def residuals(self) -> Floats:
        """Each patient's score for a shift: P(a lower outcome) − P(a higher one)."""
        lower, upper = self._cumulative(self.parameters)
        return lower + upper - 1

    def _cumulative(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The chance of an outcome below each patient's own, and of one not above it."""
        coefficients, thresholds = np.split(parameters, [self._design.shape[1]])
        linear = self._design @ coefficients
        edges = np.r_[-np.inf, thresholds, np.inf]
        with np.errstate(over="ignore"):
            lower, upper = (1 / (1 + np.exp(linear - edges[self._level + k])) for k in (0, 1))
        return lower, upper

    def _derivatives(self, parameters: Floats) -> Derivatives:
        design, level, cuts = self._design, self._level, self._cuts
        lower, upper = self._cumulative(parameters)
        chance = upper - lower
        low_density, high_density = lower * (1 - lower), upper * (1 - upper)
        low, high = low_density / chance, high_density / chance

        def by_threshold(as_lower: Floats, as_upper: Floats) -> Floats:
            sums = np.bincount(level, as_lower, cuts + 1), np.bincount(level, as_upper, cuts + 1)
            return np.asarray(sums[0][1:] + sums[1][:-1], float)

        between = -np.bincount(level, low * high, cuts + 1)[1:-1]
        thresholds = np.diag(by_threshold(low_density + low * high, high_density + low * high))
        thresholds[np.arange(cuts - 1), np.arange(1, cuts)] = between
        thresholds[np.arange(1, cuts), np.arange(cuts - 1)] = between
        by_term = [by_threshold(term * low_density, term * high_density) for term in design.T]
        mixed = -np.reshape(by_term, (-1, cuts)).T
        own = (design.T * (low_density + high_density)) @ design
        return (
            float(np.sum(np.log(chance))),
            np.r_[design.T @ (lower + upper - 1), by_threshold(-low, high)],
            np.block([[own, mixed.T], [mixed, thresholds]]),
        )
