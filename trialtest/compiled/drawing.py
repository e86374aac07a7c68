"""From each replay's random number to its patient, or to its arm."""

import numpy as np

from trialtest.compiled.batch import Batch, Constraints
from trialtest.compiled.jit import kernel
from trialtest.compiled.packs import WIDTH, load, put, repeated, store, where
from trialtest.compiled.stream import Generators, tick, uniform, uniforms
from trialtest.trial import Arms, Codes, Floats


@kernel
def shuffle(position: int, limits: Constraints, records: Codes, draws: Floats) -> None:
    """One step of Fisher and Yates's shuffle, within the position's pool."""
    start = limits.pool_from[position]
    choices = limits.pool[start : limits.pool_to[position]]
    for offset in range(limits.spans[position] if len(limits.spans) else 1):
        here, there = records[position + offset], records[offset:]
        for b in range(1 if len(limits.observed) else 0, len(draws)):
            other = np.uint32(choices[np.uint32(draws[b] * len(choices))])
            here[b], there[other, b] = there[other, b], here[b]


@kernel
def draw_arms(probabilities: Floats, states: Generators, draws: Floats, arms: Arms) -> None:
    """The first arm at which the cumulative probability exceeds the draw."""
    first, second = probabilities[0], probabilities[1]
    if len(probabilities) == 2:
        counter = tick(states)
        for b in range(len(arms)):
            arms[b] = uniform(states, b, counter) >= first[b]
    elif len(probabilities) == 3:
        counter = tick(states)
        for b in range(len(arms)):
            rest = uniform(states, b, counter) - first[b]
            arms[b] = np.int32(where(rest >= 0.0, 1.0, 0.0) + where(rest >= second[b], 1.0, 0.0))
    else:
        uniforms(states, draws)
        for b in range(0, len(arms), WIDTH):
            left, arm = load(draws, b), repeated(0.0)
            for k in range(len(probabilities) - 1):
                left -= load(probabilities[k], b)
                arm += where(left >= 0.0, 1.0, 0.0)
            store(arms, b, arm)


@kernel
def draw_permitted(
    permitted: Codes, batch: Batch, draws: Floats, arms: Arms, scale: float, table: Floats
) -> tuple[float, float]:
    """Draw among these arms, and multiply each replay's weight by their joint probability and by
    `scale`. Gives the sum of the weights, and of their squares."""
    chances, sums, squares = batch.probabilities, repeated(0.0), repeated(0.0)
    for b in range(0, len(arms), WIDTH):
        total = load(chances[np.uint32(permitted[0])], b)
        for j in range(1, len(permitted)):
            total += load(chances[np.uint32(permitted[j])], b)
        left, arm = load(draws, b) * total, repeated(float(permitted[0]))
        for j in range(1, len(permitted)):
            left -= load(chances[np.uint32(permitted[j - 1])], b)
            arm = where(left >= 0.0, float(permitted[j]), arm)
        store(arms, b, arm)
        # A replay of weight 0 goes on in a state that the design cannot reach: ignore its NaN.
        weight = load(batch.weights, b) * scale * total
        weight = where(weight > 1e-150, weight, 0.0)
        store(batch.weights, b, weight)
        sums, squares = sums + weight, squares + weight * weight
    put(table, 0, sums)
    put(table, 1, squares)
    first = second = 0.0
    for lane in range(WIDTH):
        first, second = first + table[0, lane], second + table[1, lane]
    return first, second
