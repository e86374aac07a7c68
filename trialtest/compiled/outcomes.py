"""The outcome that each replay sees at a position."""

import numpy as np

from trialtest.compiled.batch import Batch, Index
from trialtest.compiled.jit import inlined, kernel
from trialtest.compiled.packs import where
from trialtest.compiled.rows import fill
from trialtest.trial import Arms, Floats


@inlined
def reveal(position: Index, table: Floats, batch: Batch, known: Arms, rewards: Floats) -> bool:
    """Each replay's reward at a position, and its arm or −1. False if no replay has one."""
    arms = batch.arms[position]
    if len(batch.records):
        records = batch.records[position]
        for b in range(len(arms)):
            reward = table[np.uint32(records[b]), np.uint8(arms[b])]
            known[b] = -1 if np.isnan(reward) else arms[b]
            rewards[b] = 0.0 if np.isnan(reward) else reward
        return True
    if np.isnan(table[position, 0]):
        return False
    for b in range(len(arms)):
        known[b] = arms[b]
    if len(batch.successes):
        successes = batch.successes[position]
        for b in range(len(arms)):
            rewards[b] = successes[b]
    else:
        by_arm(table[position], arms, rewards)
    return True


@kernel
def by_arm(values: Floats, arms: Arms, out: Floats) -> None:
    first, second = values[0], values[1]
    if first == second:
        fill(out, first)
    else:
        for b in range(len(out)):
            out[b] = where(arms[b] == 1, second, first)
    for k in range(2, len(values)):
        value = values[k]
        if value != values[0]:
            for b in range(len(out)):
                out[b] = where(arms[b] == np.int8(k), value, out[b])
