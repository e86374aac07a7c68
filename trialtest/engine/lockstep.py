"""The compiled loop: every replay of a batch takes one patient, then the next."""

import math

import numpy as np

from trialtest.compiled.batch import Batch, Constraints, Index, Schedule, Tables
from trialtest.compiled.drawing import draw_arms, draw_permitted, shuffle
from trialtest.compiled.jit import allocating, inlined, kernel
from trialtest.compiled.limits import limit
from trialtest.compiled.outcomes import by_arm, reveal
from trialtest.compiled.packs import WIDTH
from trialtest.compiled.particles import choose_ancestors, resample, trace
from trialtest.compiled.rows import copy, fill
from trialtest.compiled.step import Operation, Step
from trialtest.compiled.stream import uniforms
from trialtest.trial import Arms, Codes, Flags, Floats


@kernel
def _swap_cells(state: Floats, own: Floats, cells: Codes, records: Codes, back: bool) -> None:
    """Copy each replay's cells for its record out of the whole state, or back into it."""
    for f in range(len(own)):
        for slot in range(own.shape[1]):
            lent = own[f, slot]
            for b in range(len(records)):
                cell = np.uint32(cells[np.uint32(records[b]), f])
                if back:
                    state[cell, slot, b] = lent[b]
                else:
                    lent[b] = state[cell, slot, b]


@inlined
def _visit(
    operation: Operation,
    position: Index,
    tables: Tables,
    batch: Batch,
    scratch: Step,
    arms: Arms,
    probabilities: Floats,
    closed: Flags,
) -> None:
    """Call one of the design's kernels on the patient at a position."""
    in_order = not len(batch.records)
    for d in range(len(scratch.covariates)):
        values = scratch.covariates[d]
        if in_order:
            fill(values, tables.covariates[position, d])
        else:
            for b in range(len(values)):
                values[b] = tables.covariates[np.uint32(batch.records[position, b]), d]
    state, cells = batch.state, scratch.cells
    # Shuffled replays meet different patients, so each lends the kernel its own patient's cells.
    if tables.cells_move:
        state = scratch.state
        _swap_cells(batch.state, state, tables.cells, batch.records[position], False)
    elif len(tables.cells):
        cells = tables.cells[position]
    operation(
        Step(
            state,
            cells,
            tables.parameters,
            scratch.covariates,
            closed,
            arms,
            scratch.rewards,
            probabilities,
            scratch.work,
            scratch.table,
        )
    )
    if tables.cells_move:
        _swap_cells(batch.state, state, tables.cells, batch.records[position], True)


@kernel
def _mark_closed(t: int, schedule: Schedule, dropped_at: Codes, closed: Flags) -> bool:
    """False if no arm can be closed to this patient, which lets the kernels take short cuts."""
    some = len(dropped_at) > 0
    for k in range(len(closed)):
        shut = closed[k]
        away = len(schedule.unavailable) > 0 and schedule.unavailable[t - schedule.first, k]
        some |= away
        if away or not len(dropped_at):
            for b in range(len(shut)):
                shut[b] = away
        else:
            since, now = dropped_at[k], np.int32(t)
            for b in range(len(shut)):
                shut[b] = since[b] <= now
    return bool(some)


@allocating
def _scratch(schedule: Schedule, tables: Tables, batch: Batch) -> Step:
    arms, replays = batch.probabilities.shape
    cells = np.empty(max(tables.cells.shape[1], 1), np.int32)
    for f in range(len(cells)):
        cells[f] = f
    restricted = len(batch.dropped_at) > 0 or len(schedule.unavailable) > 0
    return Step(
        np.empty((tables.cells.shape[1], batch.state.shape[1], replays)),
        cells,
        tables.parameters,
        np.empty((tables.covariates.shape[1], replays)),
        np.empty((arms if restricted else 0, replays), np.bool_),
        np.empty(replays, np.int8),
        np.empty(replays),
        batch.probabilities,
        np.empty((tables.work_rows, replays)),
        np.empty((max(tables.table_rows, 2 * arms), WIDTH)),
    )


@allocating
def advance(
    forecast: Operation,
    assign: Operation,
    learn: Operation,
    schedule: Schedule,
    tables: Tables,
    limits: Constraints,
    batch: Batch,
    start: int,
    stop: int,
    draw: bool,
) -> float:
    """Take positions `start` to `stop` of one phase. Gives the log of the factor that was taken
    out of the weights. Without `draw`, only the probabilities are computed."""
    scratch = _scratch(schedule, tables, batch)
    probabilities, closed, work = batch.probabilities, scratch.closed, scratch.work
    replays = len(batch.weights)
    draws = np.empty(replays)
    weighted, pinned = len(limits.permitted) > 0, len(limits.observed) > 0
    ancestry = np.empty((stop - start if weighted else 0, replays), np.int32)
    pendings = np.empty(len(ancestry), np.int32)
    permitted = np.empty(len(probabilities), np.int32)
    turns, log_mass, scale = 0, 0.0, 1.0

    for t in range(start, stop):
        i = t - schedule.first
        arms = batch.arms[t]
        if draw and len(limits.pool) and limits.pool_to[t] > limits.pool_from[t]:
            uniforms(batch.generators, draws)
            shuffle(t, limits, batch.records, draws)

        for j in range(schedule.assign_until[i], schedule.assign_until[i + 1]):
            past = np.int64(schedule.assign_order[j])
            _visit(assign, past, tables, batch, scratch, batch.arms[past], probabilities, closed)
        for j in range(schedule.learn_until[i], schedule.learn_until[i + 1]):
            past = np.int64(schedule.learn_order[j])
            if reveal(past, tables.rewards, batch, scratch.arms, scratch.rewards):
                then = batch.history[past] if tables.recalls_probabilities else probabilities
                _visit(learn, past, tables, batch, scratch, scratch.arms, then, closed)

        if schedule.forced[i] >= 0:
            for k in range(len(probabilities)):
                fill(probabilities[k], 1.0 if k == schedule.forced[i] else 0.0)
        elif schedule.refresh[i]:
            shut = closed
            if len(closed) and not _mark_closed(t, schedule, batch.dropped_at, closed):
                shut = closed[:0]
            _visit(forecast, t, tables, batch, scratch, scratch.arms, probabilities, shut)
            limit(probabilities, shut, schedule.control_share, schedule.floor, scratch.table)
        if len(batch.history):
            for k in range(len(probabilities)):
                copy(probabilities[k], batch.history[t, k])
        if not draw:
            continue

        total = squares = 0.0
        if weighted:
            uniforms(batch.generators, draws)
            count = 0
            for k in range(len(permitted)):
                permitted[count] = k
                count += limits.permitted[t, k]
            total, squares = draw_permitted(
                permitted[:count], batch, draws, arms, scale, scratch.table
            )
        else:
            draw_arms(probabilities, batch.generators, draws, arms)
        if pinned:
            arms[0] = limits.observed[t]
        if len(batch.successes):
            uniforms(batch.generators, draws)
            chances, successes = work[0], batch.successes[t]
            by_arm(tables.rewards[t], arms, chances)
            for b in range(replays):
                successes[b] = draws[b] < chances[b]

        if weighted:
            # The next patient's pass brings the weights back to a mean of 1.
            scale = replays / total if total else 1.0
            log_mass += math.log(total / replays) if total else -np.inf
            # The decision treats all particles alike, as exactness requires.
            if total * total < limits.resample_below * replays * squares and t + 1 < len(
                batch.arms
            ):
                uniforms(batch.generators, draws)
                ancestors = ancestry[turns]
                choose_ancestors(batch.weights, draws[0], pinned, ancestors)
                pendings[turns] = schedule.pending[i]
                resample(batch, np.int64(pendings[turns]), t + 1, limits.pool, ancestors)
                turns, scale = turns + 1, 1.0
    for b in range(replays):
        batch.weights[b] *= scale
    trace(batch, ancestry, pendings[:turns])
    return log_mass
