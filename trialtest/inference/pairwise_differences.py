"""The differences between treated and control outcomes, at which a rank test's p-value jumps."""

import math

import numpy as np

from trialtest.statistics.base import Sample
from trialtest.statistics.ties import compute_rank_tolerance
from trialtest.trial import Flags, Floats


class PairwiseDifferences:
    """All differences within strata. They are searched, never listed: there can be billions."""

    def __init__(self, sample: Sample, treated: Flags) -> None:
        # Complex numbers sort by their real part first, so one search serves all strata.
        keys = sample.stratum + 1j * sample.values
        self._control = np.sort(keys[~treated])
        has_control = np.isin(sample.stratum, sample.stratum[~treated])
        self._treated = np.sort(keys[treated & has_control])
        strata = self._treated.real
        self._starts = np.searchsorted(self._control.real, strata)
        self._stops = np.searchsorted(self._control.real, strata, "right")
        # Van Elteren's weights.
        self._weights: Floats = 1 / (np.bincount(sample.stratum)[strata.astype(int)] + 1.0)
        self.tolerance = 2 * compute_rank_tolerance(sample.values) or 1e-300

    def _split(self, value: float) -> tuple[float, float, float]:
        """The weight of the differences up to `value`, the largest of them, and the next above."""
        positions = np.searchsorted(self._control, self._treated - 1j * value)
        treated, control = self._treated.imag, self._control.imag
        below = (treated - control.take(positions, mode="clip"))[positions < self._stops]
        above = (treated - control.take(positions - 1, mode="clip"))[positions > self._starts]
        weight = float(np.sum(self._weights * (self._stops - positions)))
        return weight, float(below.max(initial=-math.inf)), float(above.min(initial=math.inf))

    def find_nearest(self, value: float, direction: int) -> float:
        """The first difference from `value` on, in `direction`. Infinite if there is none."""
        if not len(self._treated):
            return direction * math.inf
        _, below, above = self._split(value - direction * self.tolerance)
        return self._round_zero(above if direction > 0 else below)

    def compute_median(self) -> float | None:
        """Hodges and Lehmann's estimate. None if no stratum has both arms."""
        if not len(self._treated):
            return None
        half = float(np.sum(self._weights * (self._stops - self._starts))) / 2
        lower = self._find_quantile(half * (1 - 1e-12))
        weight, _, above = self._split(lower + self.tolerance)
        return self._round_zero(lower if weight > half * (1 + 1e-12) else (lower + above) / 2)

    def _find_quantile(self, target_weight: float) -> float:
        treated, control = self._treated.imag, self._control.imag
        low = float(np.min(treated - control[self._stops - 1]))
        high = float(np.max(treated - control[self._starts]))
        # An end that cannot move has reached the resolution of the floating-point numbers.
        previous = None
        while high - low > self.tolerance and (low, high) != previous:
            previous = low, high
            weight, below, above = self._split((low + high) / 2)
            low, high = (low, below) if weight >= target_weight else (above, high)
        return high

    def _round_zero(self, value: float) -> float:
        return 0.0 if abs(value) <= self.tolerance else value
