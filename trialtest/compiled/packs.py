"""Eight numbers in one vector, for kernels whose loops are too nested to vectorize by themselves.

Each operation rounds as it would on single numbers, so results are the same on any processor.
The functions without a body exist only inside kernels: `pack_lowering` gives them machine code.
"""

import math
from typing import Any, Protocol, overload

import numpy as np
from numpy.typing import NDArray

WIDTH = 8
_LINE = 64


class Mask(Protocol):
    """What a comparison of packs gives."""

    def __and__(self, other: Mask, /) -> Mask: ...


class Pack(Protocol):
    def __add__(self, other: Pack | float, /) -> Pack: ...
    def __radd__(self, other: float, /) -> Pack: ...
    def __sub__(self, other: Pack | float, /) -> Pack: ...
    def __rsub__(self, other: float, /) -> Pack: ...
    def __mul__(self, other: Pack | float, /) -> Pack: ...
    def __rmul__(self, other: float, /) -> Pack: ...
    def __truediv__(self, other: Pack | float, /) -> Pack: ...
    def __rtruediv__(self, other: float, /) -> Pack: ...
    def __lt__(self, other: Pack | float, /) -> Mask: ...
    def __gt__(self, other: Pack | float, /) -> Mask: ...
    def __ge__(self, other: Pack | float, /) -> Mask: ...
    def __eq__(self, other: Pack | float, /) -> Mask: ...  # type: ignore[override]
    def __ne__(self, other: Pack | float, /) -> Mask: ...  # type: ignore[override]


def load(row: NDArray[Any], column: int) -> Pack:
    """From a row of numbers, arms or flags, from a column on. Past the row's end come zeros."""
    raise NotImplementedError


def store(row: NDArray[Any], column: int, values: Pack) -> None:
    """Likewise. Nothing is written past the row's end."""
    raise NotImplementedError


def get(table: NDArray[np.float64], row: int) -> Pack:
    """A row of a table that is exactly one pack wide."""
    raise NotImplementedError


def put(table: NDArray[np.float64], row: int, values: Pack) -> None:
    raise NotImplementedError


def repeated(value: float) -> Pack:
    raise NotImplementedError


@overload
def where(condition: bool, yes: float, no: float) -> float: ...
@overload
def where(condition: Mask, yes: Pack | float, no: Pack | float) -> Pack: ...
def where(condition: object, yes: object, no: object) -> object:
    """Reads both values first. A conditional read or write of an array is slow when vectorized."""
    raise NotImplementedError


def larger[Numbers: (float, Pack)](first: Numbers, second: Numbers | float) -> Numbers:
    """`second` if `first` is NaN. Unlike `max`, this is one instruction."""
    raise NotImplementedError


def smaller[Numbers: (float, Pack)](first: Numbers, second: Numbers | float) -> Numbers:
    raise NotImplementedError


def any_of(mask: Mask) -> bool:
    raise NotImplementedError


def root(values: Pack) -> Pack:
    raise NotImplementedError


def two_to[Numbers: (float, Pack)](powers: Numbers) -> Numbers:
    """2ⁿ, for whole numbers n that were added to 1.5 × 2⁵²."""
    raise NotImplementedError


def exponent_of[Numbers: (float, Pack)](values: Numbers) -> Numbers:
    """log₂ of positive numbers, rounded down."""
    raise NotImplementedError


def assume(fact: bool) -> None:
    """Lets the compiler rely on it."""
    raise NotImplementedError


def aligned(shape: tuple[int, ...], dtype: type[np.float64 | np.uint64] = np.float64) -> Any:
    """An empty array that starts on a cache line. A vector across two costs twice as much."""
    size = math.prod(shape)
    spare = np.empty(size + _LINE // 8, dtype)
    start = -spare.ctypes.data % _LINE // 8
    return spare[start : start + size].reshape(shape)


def whole_packs(count: int) -> int:
    """Rounded up, so that every row of an aligned array is aligned too."""
    return -(-count // WIDTH) * WIDTH
