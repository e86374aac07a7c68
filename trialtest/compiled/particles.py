"""Conditional resampling of weighted replays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialtest.compiled.batch import Batch, Index
from trialtest.compiled.jit import allocating, kernel
from trialtest.trial import Codes, Floats


@kernel
def choose_ancestors(weights: Floats, draw: float, pinned: bool, ancestors: Codes) -> None:
    """Systematic resampling: evenly spaced points, on a circle with an arc for each weight.

    Given that a `pinned` particle 0 is its own ancestor, the first point is uniform on its arc.
    Nothing else is special about it, since a circle has no start. The weights are then reset.
    """
    size, total = len(weights), 0.0
    for b in range(size):
        total += weights[b]
        weights[b], ancestors[b] = total, 0
    start, per_weight = draw * (weights[0] if pinned else total / size), size / total
    # First mark the point at which each arc begins. Of several, the last has a weight above 0.
    for b in range(size):
        first = int(np.ceil((weights[b] - start) * per_weight))
        weights[b] = 1.0
        if first < size:
            ancestors[max(first, 0)] = b + 1
    ancestor = ancestors[0]
    for b in range(size):
        ancestor = max(ancestor, ancestors[b])
        # Past the last arc comes the first again.
        ancestors[b] = ancestor if ancestor < size else 0
    if pinned:
        ancestors[0] = 0


@allocating
def _inherit(rows: NDArray[Any], start: Index, stop: Index, ancestors: Codes) -> None:
    old = np.empty(len(ancestors), rows.dtype)
    for r in range(start, min(stop, len(rows))):
        row = rows[r]
        for b in range(len(old)):
            old[b] = row[b]
        for b in range(len(old)):
            row[b] = old[np.uint32(ancestors[b])]


@kernel
def _inherit_past(batch: Batch, start: Index, stop: Index, ancestors: Codes) -> None:
    positions, arms, size = batch.history.shape
    _inherit(batch.arms, start, stop, ancestors)
    _inherit(batch.records, start, stop, ancestors)
    _inherit(batch.history.reshape(positions * arms, size), start * arms, stop * arms, ancestors)


@kernel
def resample(batch: Batch, pending: Index, done: int, to_come: Codes, ancestors: Codes) -> None:
    """Give each particle all of its ancestor that the design will still read.

    Positions before `pending` wait for `trace`, so that a long trial is not copied each time.
    `to_come` lists the positions whose records are shuffled.
    """
    cells, slots, size = batch.state.shape
    _inherit(batch.state.reshape(cells * slots, size), np.int64(0), cells * slots, ancestors)
    _inherit(batch.probabilities, np.int64(0), len(batch.probabilities), ancestors)
    _inherit(batch.dropped_at, np.int64(0), len(batch.dropped_at), ancestors)
    _inherit_past(batch, pending, done, ancestors)
    for position in to_come:
        if position >= done:
            _inherit(batch.records, np.int64(position), np.int64(position + 1), ancestors)


@allocating
def trace(batch: Batch, ancestry: Codes, pendings: Codes) -> None:
    """Follow each particle back through the resamplings, and give it its ancestors' past."""
    lineage = np.empty(ancestry.shape[1], np.int32)
    for b in range(len(lineage)):
        lineage[b] = b
    for turn in range(len(pendings) - 1, -1, -1):
        for b in range(len(lineage)):
            lineage[b] = ancestry[turn, lineage[b]]
        start = pendings[turn - 1] if turn else 0
        _inherit_past(batch, np.int64(start), np.int64(pendings[turn]), lineage)
