"""Intervals and estimates by inverting a test."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import NormalDist

import numpy as np

from trialtest.errors import ProtocolError
from trialtest.inference.reference import Tail, Tails, at_most
from trialtest.results import PValueCurve

# An end that is still open after these is unbounded: it lies past 50,000 standard errors.
_EVEN_STEPS, _DOUBLINGS = 24, 12
MAX_RANGE_STEPS = 2000
# Where interpolation fails, as on a p-value with few steps, it wastes at most so many tests.
_SPARE_TESTS = 6

type Ends = tuple[float | None, float | None]
"""An interval's lower and upper end. None is unbounded."""

FAR_PIECES = (
    "The ends are found by walking outward until two values in a row are rejected. Accepted "
    "values further out, if any, are left out; a prespecified range would include them."
)


def halvings_for(resamples: int | str | None) -> int:
    """Enough to make the search's error half of the Monte Carlo error."""
    return max(3, math.ceil(math.log2(resamples) / 2 - 1.5)) if isinstance(resamples, int) else 24


def _narrow(
    excess: Callable[[float], float], near: float, far: float, halvings: int
) -> tuple[float, float]:
    """Neighbours, on the grid that halving would reach, between which `excess` stops being above 0.

    The secant method picks the points. On a grid, rounding errors do not move them.
    """
    low, high = 0, (cells := 1 << halvings)

    def at(point: int) -> float:
        return far if point == cells else near + (far - near) * point / cells

    before, last = low, high
    for left in reversed(range(halvings + _SPARE_TESTS)):
        if high - low == 1:
            break
        rise = excess(at(last)) - excess(at(before))
        point = round(last - excess(at(last)) * (last - before) / rise) if rise else -1
        point = point if low <= point <= high else (low + high) // 2
        # Halving must still be able to finish with the tests that are left.
        point = min(max(point, low + 1, high - 2**left), high - 1, low + 2**left)
        low, high = (point, high) if excess(at(point)) > 0 else (low, point)
        before, last = last, point
    return at(low), at(high)


@dataclass
class Search:
    test: Callable[[float], Tails]
    step: float
    """Half a standard error."""
    halvings: int
    limits: tuple[float, float] = (-math.inf, math.inf)
    tested: dict[float, Tails] = field(default_factory=dict)

    def tails(self, value: float) -> Tails:
        if value not in self.tested:
            self.tested[value] = self.test(value)
        return self.tested[value]

    def _outward(self, start: float, direction: int) -> Iterator[float]:
        limit = self.limits[direction > 0]
        doubled = (_EVEN_STEPS * 2**n for n in range(1, _DOUBLINGS + 1))
        for steps in chain(range(1, _EVEN_STEPS + 1), doubled):
            value = start + direction * steps * self.step
            if direction * value >= direction * limit:
                yield limit
                return
            yield value

    def balance(self, guess: float) -> float | None:
        """The value at which the two tails are equal. The upper tail rises with the value."""

        def excess(value: float) -> float:
            tails = self.tails(value)
            return tails.upper - tails.lower

        if excess(guess) == 0:
            return guess
        near = guess
        for far in self._outward(guess, -1 if excess(guess) > 0 else 1):
            if excess(far) * excess(guess) <= 0:
                break
            near = far
        else:
            return None
        # The tails are nearly straight here, so the last halvings give way to interpolation.
        side = math.copysign(1, excess(guess))
        near, far = _narrow(lambda value: side * excess(value), near, far, self.halvings - 3)
        return near + (far - near) * excess(near) / (excess(near) - excess(far))

    def _crossing(self, inside: float, outside: float, tail: Tail, alpha: float) -> float:
        """The rejected side of the crossing, so that the search never shortens an interval."""

        def excess(value: float) -> float:
            # On the normal scale a p-value is nearly straight in the effect.
            p_value = max(self.tails(value).p_value(tail), 1e-300)
            gap = abs(NormalDist().inv_cdf(p_value / 2) - NormalDist().inv_cdf(alpha / 2))
            return -gap if self.rejects(value, tail, alpha) else gap

        return _narrow(excess, inside, outside, self.halvings)[1]

    def rejects(self, value: float, tail: Tail, alpha: float) -> bool:
        return at_most(self.tails(value).p_value(tail), alpha)

    def end(self, start: float, direction: int, tail: Tail, alpha: float) -> float | None:
        """Walk until two steps in a row are rejected: p is not monotone, and in a weighted test
        it rises again at absurd values, where the observed trial alone keeps any weight."""
        inside = start
        rejected: list[float] = []
        for value in self._outward(start, direction):
            if not self.rejects(value, tail, alpha):
                inside, rejected = value, []
                continue
            rejected.append(value)
            if len(rejected) == 2 or value in self.limits:
                return self._crossing(inside, rejected[0], tail, alpha)
        return None

    def find_accepted(self, start: float, direction: int, tail: Tail, alpha: float) -> float:
        """The first accepted value from `start` on, or else `start`."""
        values = chain([start], self._outward(start, direction))
        return next((value for value in values if not self.rejects(value, tail, alpha)), start)

    def list_accepted(self, tail: Tail, alpha: float) -> list[float]:
        return [value for value in self.tested if not self.rejects(value, tail, alpha)]

    def reconcile(self, ends: Ends, null: float, tail: Tail, alpha: float) -> Ends:
        """Make the ends agree with the test of `null`, which the search may have stepped over."""
        lower, upper = ends
        if not self.rejects(null, tail, alpha):
            return (
                None if lower is None else min(lower, null),
                None if upper is None else max(upper, null),
            )
        if accepted := self.list_accepted(tail, alpha):
            if lower is not None and lower < null < min(accepted):
                lower = self._crossing(min(accepted), null, tail, alpha)
            elif upper is not None and max(accepted) < null < upper:
                upper = self._crossing(max(accepted), null, tail, alpha)
        return lower, upper

    def hull(
        self, low: float, high: float, tail: Tail, alpha: float, candidates: Sequence[float] = ()
    ) -> tuple[float, float]:
        """The least and the greatest accepted value in a range, on a grid and `candidates`."""
        steps = math.ceil((high - low) / self.step)
        if steps > MAX_RANGE_STEPS:
            raise ProtocolError(
                f"`range` spans {steps // 2:,} standard errors, and at most "
                f"{MAX_RANGE_STEPS // 2:,} are searched. Narrow it, or remove it."
            )
        grid = np.linspace(low, high, max(steps, 1) + 1).tolist()
        grid = sorted([*grid, *(value for value in candidates if low < value < high)])
        ends = []
        for values in (grid, grid[::-1]):
            accepted = (i for i, v in enumerate(values) if not self.rejects(v, tail, alpha))
            if (first := next(accepted, None)) is None:
                raise ProtocolError(
                    "The data reject every value within `range`, so the interval is empty. "
                    "Widen the range, or remove it."
                )
            outer = values[max(first - 1, 0)]
            ends.append(self._crossing(values[first], outer, tail, alpha) if first else outer)
        return ends[0], ends[1]

    def curve(self, tail: Tail, alpha: float, show: Callable[[float], float]) -> PValueCurve:
        values = sorted(self.tested)
        return PValueCurve(
            values=[show(value) for value in values],
            p_values=[self.tested[value].p_value(tail) for value in values],
            threshold=alpha,
        )
