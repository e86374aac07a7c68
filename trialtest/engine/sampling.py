"""Drawing one batch of replays."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from trialtest.compiled.batch import Batch, Constraints, Tables
from trialtest.compiled.packs import WIDTH, aligned
from trialtest.compiled.replays import Replays
from trialtest.compiled.step import Shape, pointer, takes_packs
from trialtest.compiled.stream import generators
from trialtest.engine.hosted import take_turns
from trialtest.engine.lockstep import advance
from trialtest.engine.plan import Phase, Plan
from trialtest.engine.review import review
from trialtest.engine.scheme import Scheme
from trialtest.trial import Arms, Codes, Floats

# A batch whose rows stay in the processor's second cache, and whose memory stays modest.
_CACHE_BYTES, _ENGINE_ROWS, _SMALLEST = 400_000, 6, 200
_BATCH_BYTES = 2**27
LARGE_BATCH = 100_000
"""In patients × replays."""


def draw_replays(
    plan: Plan,
    scheme: Scheme,
    key: str,
    first: int,
    count: int,
    observed: Arms | None = None,
    records: Codes | None = None,
) -> Replays:
    """Replays `first`, `first + 1`, … of the stream `key`.

    With `observed`, the first of them follows those arms. `records` [position, replay] gives
    each replay patients of its own.
    """
    batch = empty_batch(plan, scheme, count)._replace(generators=generators(key, first, count))
    if records is not None:
        batch = batch._replace(records=records)
    if plan.virtual and observed is not None:
        observed = plan.virtual[1]
    scheme = among_copies(plan, scheme)
    limits = scheme.constraints(observed)
    log_mass = 0.0
    for phase in plan.phases:
        batch = begin(phase, batch)
        pauses = [position for position in plan.reviews if phase.start < position < phase.stop]
        for start, stop in pairwise([phase.start, *pauses, phase.stop]):
            log_mass += take(plan, phase, scheme, limits, batch, start, stop)
    return finished(plan, batch, scheme.weighted, log_mass)


def among_copies(plan: Plan, scheme: Scheme) -> Scheme:
    """The scheme for a rule that draws among virtual copies of the arms."""
    if plan.virtual is None:
        return scheme
    arm_of = plan.virtual[0]
    permitted = None if scheme.permitted is None else scheme.permitted.take(arm_of, axis=1)
    return replace(scheme, rewards=scheme.rewards.take(arm_of, axis=1), permitted=permitted)


def follow(plan: Plan, assigned: Arms, rewards: Floats) -> Replays:
    """The observed trial as a replay, with the probabilities that the design gave in it."""
    return draw_replays(plan, Scheme(rewards, keeps_history=True), "", 0, 1, assigned)


def bytes_per_replay(plan: Plan, scheme: Scheme) -> int:
    per_patient = 2 + 4 * scheme.weighted + 4 * (scheme.pools is not None)
    per_patient += 8 * plan.arms * _keeps_history(plan, scheme)
    state = max(phase.initial_state.size + phase.rule.work_rows for phase in plan.phases)
    return plan.patients * per_patient + 8 * (state + plan.arms + 8)


def most_in_memory(plan: Plan, scheme: Scheme) -> int:
    return max(_BATCH_BYTES // bytes_per_replay(plan, scheme), 16)


def batch_size(plan: Plan, scheme: Scheme) -> int:
    """For unweighted replays, whose results do not depend on it."""
    rows = max(phase.slots_in_use for phase in plan.phases) + plan.arms + _ENGINE_ROWS
    rows *= 1 + _keeps_history(plan, scheme)
    return min(max(_CACHE_BYTES // (8 * rows), _SMALLEST), most_in_memory(plan, scheme))


def _keeps_history(plan: Plan, scheme: Scheme) -> bool:
    return scheme.keeps_history or any(phase.rule.recalls_probabilities for phase in plan.phases)


def empty_batch(plan: Plan, scheme: Scheme, count: int) -> Batch:
    patients, arms = plan.patients, len(plan.virtual[0]) if plan.virtual else plan.arms
    records = np.arange(0 if scheme.pools is None else len(scheme.pools), dtype=np.int32)
    return Batch(
        state=np.empty((0, 0, count)),
        probabilities=aligned((arms, count)),
        dropped_at=np.full((arms * bool(plan.reviews), count), patients, np.int32),
        arms=np.empty((patients, count), np.int8),
        records=np.broadcast_to(records[:, None], (len(records), count)).copy(),
        successes=np.empty((patients * scheme.draws_successes, count), np.int8),
        history=aligned((patients * _keeps_history(plan, scheme), arms, count)),
        weights=np.ones(count),
        generators=np.empty((0, count), np.uint64),
    )


def begin(phase: Phase, batch: Batch) -> Batch:
    state = aligned((*phase.initial_state.shape, len(batch.weights)))
    state[:] = phase.initial_state[..., None]
    return batch._replace(state=state)


def take(
    plan: Plan,
    phase: Phase,
    scheme: Scheme,
    limits: Constraints,
    batch: Batch,
    start: int,
    stop: int,
    draw: bool = True,
) -> float:
    if start in plan.reviews:
        review(plan, phase, scheme.rewards, batch, start)
    elif plan.reviews and stop <= min(plan.reviews):
        batch = batch._replace(dropped_at=batch.dropped_at[:0])
    rule = phase.rule
    cells = None if rule.host else rule.cells
    tables = Tables(
        np.asarray(rule.parameters, float),
        np.empty((0, 0), np.int32) if cells is None else np.ascontiguousarray(cells),
        cells is not None and len(batch.records) > 0 and not scheme.keeps_in_place(cells),
        np.empty((0, 0)) if rule.covariates is None else np.ascontiguousarray(rule.covariates),
        scheme.rewards,
        rule.work_rows,
        rule.table_rows,
        rule.recalls_probabilities,
    )
    shape = _shape(tables, batch)
    # An operation that the rule lacks is never scheduled.
    forecast, assign, learn = (
        pointer(operation, shape if takes_packs(operation) else None)
        for operation in (rule.forecast, rule.assign or rule.forecast, rule.learn or rule.forecast)
    )

    def run(limits: Constraints, start: int, stop: int) -> float:
        return advance(
            forecast, assign, learn, phase.schedule, tables, limits, batch, start, stop, draw
        )

    if rule.host:
        return take_turns(phase, scheme.rewards, limits, batch, range(start, stop), draw, run)
    return run(limits, start, stop)


def _shape(tables: Tables, batch: Batch) -> Shape | None:
    """Only a large batch is worth kernels that are compiled for its shape."""
    arms, count = batch.probabilities.shape
    if count % WIDTH or batch.arms.size < LARGE_BATCH:
        return None
    return Shape(
        arms, batch.state.shape[1], max(tables.cells.shape[1], 1), tables.covariates.shape[1]
    )


def finished(plan: Plan, batch: Batch, weighted: bool, log_mass: float = 0.0) -> Replays:
    arms, history = batch.arms, batch.history
    if plan.virtual:
        arm_of = plan.virtual[0]
        arms = np.zeros_like(arms)
        firsts = np.searchsorted(arm_of, np.arange(plan.arms))
        for first in firsts[1:].tolist():
            arms += batch.arms >= first
        history = np.add.reduceat(history, firsts, axis=1)
    return Replays(
        arms=arms,
        records=batch.records if len(batch.records) else None,
        successes=batch.successes if len(batch.successes) else None,
        history=history if len(history) else None,
        dropped_at=batch.dropped_at if len(batch.dropped_at) else None,
        copies=batch.arms if plan.virtual else None,
        weights=batch.weights if weighted else None,
        log_mass=log_mass,
    )
