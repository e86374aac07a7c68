"""Runs a rule that is written in Python: it takes turns with the compiled loop."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from trialtest.compiled.batch import Batch, Constraints
from trialtest.compiled.drawing import shuffle
from trialtest.compiled.stream import uniforms
from trialtest.designs.base import Moment
from trialtest.engine.plan import Phase
from trialtest.trial import Codes, Floats


def take_turns(
    phase: Phase,
    rewards: Floats,
    limits: Constraints,
    batch: Batch,
    span: range,
    draw: bool,
    advance: Callable[[Constraints, int, int], float],
) -> float:
    """The host fills in the probabilities. `advance` then limits them, draws and weighs."""
    rule, schedule, count = phase.rule, phase.schedule, len(batch.weights)
    assert rule.host is not None
    records = batch.records
    if not len(records):
        records = np.arange(len(batch.arms), dtype=np.int32)[:, None]
        records = np.broadcast_to(records, batch.arms.shape)
    cells = np.zeros(records.max() + 1, np.int32) if rule.cells is None else rule.cells[:, 0]

    def revealed(positions: Codes) -> Floats:
        given = rewards[records[positions], batch.arms[positions]]
        if len(batch.successes):
            return np.where(np.isnan(given), np.nan, batch.successes[positions])
        return given

    # The host must meet the patient before the loop does, so the shuffling is done here.
    shuffles, settled = draw and len(limits.pool) > 0, limits._replace(pool_to=limits.pool_from)
    turns = [t for t in span if shuffles or t == span.start or schedule.refresh[t - phase.start]]
    draws, log_mass = np.empty(count), 0.0
    for t, stop in pairwise([*turns, span.stop]):
        if shuffles and limits.pool_to[t] > limits.pool_from[t]:
            uniforms(batch.generators, draws)
            shuffle(t, limits, batch.records, draws)
        if schedule.refresh[i := t - phase.start]:
            assigned = schedule.assign_order[: schedule.assign_until[i + 1]]
            learned = schedule.learn_order[: schedule.learn_until[i + 1]]
            moment = Moment(
                position=t,
                state=batch.state,
                cells=cells,
                records=records,
                arms=batch.arms,
                rewards=revealed,
                alive=batch.weights > 0,
                assigned=assigned,
                newly_assigned=assigned[schedule.assign_until[i] :],
                learned=learned,
                newly_learned=learned[schedule.learn_until[i] :],
            )
            batch.probabilities[:] = rule.host(moment)
        log_mass += advance(settled, t, stop)
    return log_mass
