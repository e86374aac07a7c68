"""What a design's kernels see: one patient, in many replays at once."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from trialtest.compiled.jit import Kernel, compile_callback, import_numba
from trialtest.compiled.packs import WIDTH, assume
from trialtest.trial import Arms, Codes, Flags, Floats


class Step(NamedTuple):
    """Replays lie along the last axis, so that each loop over them is vectorized."""

    state: Floats
    """[cell, slot, replay]: all that the design remembers."""
    cells: Codes
    """The patient's cells of `state`: their stratum, or their level of each factor."""
    parameters: Floats
    covariates: Floats
    """[covariate, replay]"""
    closed: Flags
    """[arm, replay]: arms that the patient cannot get. No rows when all are open."""
    arms: Arms
    """The patient's arm. When learning, −1 where the outcome is missing."""
    rewards: Floats
    """When learning, the outcome, turned so that higher is better."""
    probabilities: Floats
    """[arm, replay]: `forecast` fills it. When learning, see `Rule.recalls_probabilities`."""
    work: Floats
    """[row, replay]: scratch space."""
    table: Floats
    """Scratch space for kernels that take one pack of replays at a time."""


Operation = Callable[[Step], None]


class Shape(NamedTuple):
    """The sizes of a `Step`, for any number of replays that makes whole packs."""

    arms: int
    slots: int
    cells: int
    covariates: int


def takes_packs(operation: Operation) -> bool:
    return isinstance(operation, Kernel) and operation.on_packs


def _for_shape(operation: Kernel[[Step], None], shape: Shape) -> Operation:
    """Knowing the sizes, the compiler unrolls the short loops. The arithmetic stays the same."""
    arms, slots, cells, covariates = shape

    def shaped(step: Step) -> None:
        replays = step.probabilities.shape[1]
        assume(replays % WIDTH == 0)
        assume(len(step.probabilities) == arms)
        assume(step.state.shape[1] == slots)
        assume(len(step.cells) == cells)
        assume(len(step.covariates) == covariates)
        assume(step.state.shape[2] == replays)
        assume(step.covariates.shape[1] == replays)
        assume(step.work.shape[1] == replays)
        assume(len(step.arms) == replays)
        assume(len(step.rewards) == replays)
        operation(step)

    # The disk cache goes by this name, and would not notice a change to the operation's file.
    source = Path(inspect.getfile(operation.function)).read_bytes()
    parts = operation.__qualname__, *shape, hashlib.sha256(source).hexdigest()[:16]
    shaped.__qualname__ = "_".join(map(str, parts))
    return shaped


@cache
def pointer(operation: Kernel[[Step], None], shape: Shape | None) -> Any:
    """The kernel as a function pointer, so that the engine is compiled once for all designs."""
    with import_numba() as numba:
        f8 = numba.float64
        fields = (
            f8[:, :, ::1],
            numba.int32[::1],
            f8[::1],
            f8[:, ::1],
            numba.boolean[:, ::1],
            numba.int8[::1],
            f8[::1],
            f8[:, ::1],
            f8[:, ::1],
            f8[:, ::1],
        )
        signature = numba.void(numba.types.NamedTuple(fields, Step))
        source = _for_shape(operation, shape) if shape else operation.function
        function = compile_callback(source, signature)
        # Numba would otherwise work out this type in Python at every call of the engine.
        function._numba_type_ = numba.typeof(function)
        return function
