"""A ridge regression for each arm, kept up to date by Gentleman's rotations (1973).

X′X + ridge·I is held as R′DR, with D diagonal and R unit upper triangular. Updating the inverse
instead would lose its digits when covariates are far from 0.

With d terms, an arm's slots are d rows. Row i holds D[i], R[i, i + 1:] and (Rθ)[i].
"""

import numpy as np

from trialtest.compiled.jit import on_packs
from trialtest.compiled.packs import WIDTH, Pack, get, load, put, repeated, store, where
from trialtest.compiled.step import Step
from trialtest.trial import Floats


def start(arms: int, terms: int, ridge: float) -> list[float]:
    return [slot for i in range(terms) for slot in (ridge, *[0.0] * (terms - i))] * arms


@on_packs
def _own(state: Floats, arms: int, slot: int, arm: Pack, b: int) -> Pack:
    """A slot of each replay's own arm."""
    value = load(state[np.uint64(slot)], b)
    for k in range(1, arms):
        value = where(
            arm == float(k), load(state[np.uint64(k * (len(state) // arms) + slot)], b), value
        )
    return value


@on_packs
def _set_own(state: Floats, arms: int, slot: int, arm: Pack, b: int, value: Pack) -> None:
    for k in range(arms):
        row = state[np.uint64(k * (len(state) // arms) + slot)]
        store(row, b, where(arm == float(k), value, load(row, b)))


@on_packs
def learn_ridge(step: Step) -> None:
    """Takes a row of `step.table` for each term, and one more."""
    state, row, terms = step.state[step.cells[0]], step.table, len(step.covariates)
    arms, replays = step.probabilities.shape
    for b in range(0, replays, WIDTH):
        arm, weight, slot = load(step.arms, b), repeated(1.0), 0
        for i in range(terms):
            put(row, i, load(step.covariates[i], b))
        put(row, terms, load(step.rewards, b))
        for i in range(terms):
            old, pivot = _own(state, arms, slot, arm, b), get(row, i)
            weighted = weight * pivot
            new = old + weighted * pivot
            _set_own(state, arms, slot, arm, b, new)
            keep, take = old / new, weighted / new
            weight *= keep
            for j in range(i + 1, terms + 1):
                held, value = _own(state, arms, slot + j - i, arm, b), get(row, j)
                put(row, j, value - pivot * held)
                _set_own(state, arms, slot + j - i, arm, b, keep * held + take * value)
            slot += terms - i + 1


@on_packs
def predict(step: Step) -> None:
    """With K arms, row k of `work` gets arm k's x′θ, and row K + k its x′A⁻¹x."""
    state, row, terms = step.state[step.cells[0]], step.table, len(step.covariates)
    arms, replays = step.probabilities.shape
    for k in range(arms):
        for b in range(0, replays, WIDTH):
            mean, variance, slot = repeated(0.0), repeated(0.0), k * (len(state) // arms)
            for i in range(terms):
                solved = load(step.covariates[i], b)
                entry = k * (len(state) // arms) + i
                for j in range(i):
                    solved -= get(row, j) * load(state[entry], b)
                    entry += terms - j
                put(row, i, solved)
                mean += solved * load(state[slot + terms - i], b)
                variance += solved * solved / load(state[slot], b)
                slot += terms - i + 1
            store(step.work[k], b, mean)
            store(step.work[arms + k], b, variance)
