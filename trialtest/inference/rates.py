"""The scales on which two event rates are compared."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from trialtest.statistics.base import quotient, standardize
from trialtest.trial import Floats


@dataclass(frozen=True)
class Table:
    """Events and patients, each [treated or control, replay]."""

    events: Floats
    counts: Floats

    @property
    def rates(self) -> Floats:
        return quotient(self.events, self.counts)


@dataclass(frozen=True)
class Contrast(ABC):
    """The hypothesis that the treated rate stands to the control rate as `value` says."""

    value: float

    @abstractmethod
    def treated_rate(self, control: Floats) -> Floats: ...

    @abstractmethod
    def _root(self, table: Table) -> Floats:
        """Solves the likelihood equation for the control rate."""

    @abstractmethod
    def to_control_scale(self, control: Floats) -> tuple[Floats | float, Floats | float]:
        """Shift and scale that give a treated outcome the control's mean, as the score does."""

    @property
    def control_range(self) -> tuple[float, float]:
        return 0.0, 1.0

    def rates(self, control: float) -> tuple[float, float]:
        """The treated rate, and the control's."""
        return float(self.treated_rate(np.array(control))), control

    def fit(self, table: Table) -> Floats:
        """The most likely control rate under the hypothesis."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.clip(np.nan_to_num(self._root(table)), *self.control_range)

    def score(self, table: Table) -> Floats:
        """Miettinen and Nurminen's score, without their factor N/(N − 1)."""
        return standardize(*self.parts(table))

    def parts(self, table: Table) -> tuple[Floats, Floats]:
        """The rates' departure from the hypothesis, and its variance under it."""
        control = self.fit(table)
        shift, scale = self.to_control_scale(control)
        fitted = np.array([self.treated_rate(control), control])
        variances = quotient(fitted * (1 - fitted), table.counts)
        difference = (table.rates[0] - shift) * scale - table.rates[1]
        difference[(np.abs(difference) < 1e-12) | ~table.counts.all(axis=0)] = 0
        return difference, np.maximum(variances[0] * scale**2 + variances[1], 0)

    def compute_skewness(self, table: Table, weights: Floats | float = 1.0) -> float:
        """Of the weighted sum of the departures of `table`'s columns, under the hypothesis."""
        control = self.fit(table)
        rates = np.array([self.treated_rate(control), control])
        scale = self.to_control_scale(control)[1] * np.ones_like(control)
        factors = quotient(np.array([scale, -np.ones_like(control)]) * weights, table.counts)
        variances = table.counts * rates * (1 - rates) * factors**2
        third_cumulant = np.sum(variances * (1 - 2 * rates) * factors)
        return float(quotient(third_cumulant, variances.sum() ** 1.5))


class Difference(Contrast):
    @property
    def control_range(self) -> tuple[float, float]:
        return max(0.0, -self.value), min(1.0, 1.0 - self.value)

    def treated_rate(self, control: Floats) -> Floats:
        return np.clip(control + self.value, 0, 1)

    def to_control_scale(self, control: Floats) -> tuple[float, float]:
        return self.value, 1.0

    def _root(self, table: Table) -> Floats:
        # The middle root of the cubic p³ + bp² + cp + d.
        delta, size, events = self.value, table.counts.sum(axis=0), table.events.sum(axis=0)
        n0, x0 = table.counts[1], table.events[1]
        b = ((size + n0) * delta - size - events) / size
        c = ((n0 * delta - size - 2 * x0) * delta + events) / size
        d = x0 * delta * (1 - delta) / size
        radius = np.sqrt(square := np.maximum(b**2 / 9 - c / 3, 0))
        cosine = np.clip(quotient(b * (b**2 / 27 - c / 6) + d / 2, radius * square), -1, 1)
        root: Floats = 2 * radius * np.cos((math.pi + np.arccos(cosine)) / 3) - b / 3
        return root


class RiskRatio(Contrast):
    @property
    def control_range(self) -> tuple[float, float]:
        return 0.0, min(1.0, 1 / self.value)

    def treated_rate(self, control: Floats) -> Floats:
        return np.minimum(control * self.value, 1)

    def to_control_scale(self, control: Floats) -> tuple[float, float]:
        return 0.0, 1 / self.value

    def _root(self, table: Table) -> Floats:
        (n1, n0), (x1, x0) = table.counts, table.events
        return _small_root((n1 + n0) * self.value, (n1 + x0) * self.value + x1 + n0, x1 + x0)


class OddsRatio(Contrast):
    def treated_rate(self, control: Floats) -> Floats:
        return np.minimum(control * self.value / (1 + control * (self.value - 1)), 1)

    def to_control_scale(self, control: Floats) -> tuple[Floats, Floats]:
        scale = (1 + control * (self.value - 1)) ** 2 / self.value
        return self.treated_rate(control) - control / scale, scale

    def _root(self, table: Table) -> Floats:
        (n1, n0), events, excess = table.counts, table.events.sum(axis=0), self.value - 1
        return _small_root(-n0 * excess, n1 * self.value + n0 - events * excess, events)


def _small_root(a: Floats, b: Floats, c: Floats) -> Floats:
    """A root of ax² − bx + c, in the form that holds as a goes to 0."""
    return quotient(2 * c, b + np.sqrt(np.maximum(b**2 - 4 * a * c, 0)))


CONTRASTS: dict[str, type[Contrast]] = {
    "difference": Difference,
    "risk-ratio": RiskRatio,
    "odds-ratio": OddsRatio,
}
