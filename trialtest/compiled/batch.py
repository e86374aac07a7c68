"""The arrays on which the lockstep loop works. An array with no rows is a feature not in use.

A position is a place in the order of enrolment. A record is one patient's covariates and
outcomes. Record t stands at position t unless `Batch.records` says otherwise.
"""

from typing import NamedTuple

import numpy as np

from trialtest.compiled.stream import Generators
from trialtest.trial import Arms, Codes, Flags, Floats

# Kernels pass positions as np.int64: Numba compiles a kernel again for each literal or type.
Index = int | np.int64


class Schedule(NamedTuple):
    """What the design knows at each position of a phase, indexed from the phase's first."""

    first: int
    assign_order: Codes
    assign_until: Codes
    """Before step i the design takes note of the arms of `assign_order[until[i]:until[i + 1]]`."""
    learn_order: Codes
    learn_until: Codes
    """Likewise for outcomes."""
    refresh: Flags
    """Whether the probabilities are computed anew, or held."""
    pending: Codes
    """The earliest position whose arm or outcome the design has yet to read."""
    unavailable: Flags
    """[step, arm]"""
    forced: Arms
    """The arm given without drawing, or −1."""
    floor: float
    control_share: float
    """The first arm's fixed probability, or 0."""


class Tables(NamedTuple):
    """The rule's constants, and each record."""

    parameters: Floats
    cells: Codes
    """[record, cell]"""
    cells_move: bool
    """Whether replays may have different cells at the same position."""
    covariates: Floats
    """[record, covariate]"""
    rewards: Floats
    """[record, arm]: what the design is fed, NaN where missing; or chances of success."""
    work_rows: int
    table_rows: int
    recalls_probabilities: bool


class Constraints(NamedTuple):
    """What the null hypothesis holds fixed."""

    permitted: Flags
    """[position, arm]. The draws carry weights unless all arms are permitted."""
    observed: Arms
    """The arms that replay 0 must follow."""
    pool: Codes
    pool_from: Codes
    pool_to: Codes
    """Position t takes the record now at one of the positions `pool[pool_from[t]:pool_to[t]]`."""
    spans: Codes
    """How many records move together from each position, where that is not always one."""
    resample_below: float
    """The effective share of particles under which they are resampled."""


class Batch(NamedTuple):
    """Replays in progress, along the last axis."""

    state: Floats
    probabilities: Floats
    dropped_at: Codes
    """[arm, replay]: the first position at which the arm is closed by rule."""
    arms: Arms
    """[position, replay]"""
    records: Codes
    """[position, replay]"""
    successes: Arms
    """[position, replay], where outcomes are drawn from the chances in `Tables.rewards`."""
    history: Floats
    """[position, arm, replay]: the probabilities that were used."""
    weights: Floats
    generators: Generators
