"""Means and their Monte Carlo errors, gathered a batch at a time in constant memory."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialtest.trial import Flags, Floats

Name = tuple[str, ...]


@dataclass
class Tally:
    sums: dict[Name, Floats] = field(default_factory=dict)
    """For each quantity: its count, its total, and its sum of squares about the mean."""

    def record(self, name: Name, by_trial: ArrayLike) -> None:
        """A value, or a row of them, for each trial. NaN is a trial that gave none."""
        values = np.asarray(by_trial, float)
        given = np.isfinite(values)
        count, total = given.sum(axis=0), np.where(given, values, 0.0).sum(axis=0)
        departures = np.where(given, values - total / np.maximum(count, 1), 0.0)
        self._add(name, np.array([count, total, (departures**2).sum(axis=0)]))

    def merge(self, other: Tally) -> None:
        for name, sums in other.sums.items():
            self._add(name, sums)

    def _add(self, name: Name, new: Floats) -> None:
        if (old := self.sums.get(name)) is not None:
            gap = new[1] / np.maximum(new[0], 1) - old[1] / np.maximum(old[0], 1)
            between = gap**2 * old[0] * new[0] / np.maximum(old[0] + new[0], 1)
            new = old + new
            new[2] += between
        self.sums[name] = new

    def mean(self, name: Name) -> Any:
        """None where no trial gave a value."""
        if name not in self.sums:
            return None
        count, total, _ = self.sums[name]
        return _known(total / np.maximum(count, 1), count > 0)

    def error(self, name: Name) -> Any:
        count, total, squares = self.sums[name]
        error = np.sqrt(squares / np.maximum(count * (count - 1), 1))
        # Equal values differ from their mean by rounding alone.
        error = np.where(error > 1e-13 * np.abs(total) / np.maximum(count, 1), error, 0.0)
        return _known(error, count > 1)

    def figures(self, *prefix: str) -> dict[str, Any]:
        """The quantities directly under a name, with their errors under `mc_error`."""
        names = sorted(n for n in self.sums if n[:-1] == prefix and self.mean(n) is not None)
        errors = {name[-1]: self.error(name) for name in names}
        return {name[-1]: self.mean(name) for name in names} | {"mc_error": errors}

    def to_plain(self) -> list[Any]:
        return [[name, sums.tolist()] for name, sums in self.sums.items()]

    @classmethod
    def from_plain(cls, plain: list[Any]) -> Tally:
        return cls({tuple(name): np.array(sums, float) for name, sums in plain})


def _known(values: Floats, known: Flags) -> Any:
    """As plain numbers, with None for the rest."""
    return np.where(known, values, np.array(None)).tolist()
