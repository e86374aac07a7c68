"""Operations on rows of replays that several designs need."""

import math

import numpy as np

from trialtest.compiled.jit import kernel, on_packs
from trialtest.compiled.maths import exp, log
from trialtest.compiled.packs import WIDTH, Pack, get, larger, load, put, repeated, store, where
from trialtest.compiled.step import Step
from trialtest.trial import Flags, Floats


@kernel
def fill(row: Floats, value: float) -> None:
    for b in range(len(row)):
        row[b] = value


@kernel
def copy(source: Floats, target: Floats) -> None:
    # A slice assignment would cost seconds to compile, and check for overlap each time.
    for b in range(len(target)):
        target[b] = source[b]


@kernel
def all_above(row: Floats, least: float) -> bool:
    """Looking costs a fraction of mending a row that needs none. NaN is not above."""
    below = 0
    for b in range(len(row)):
        below += int(not row[b] > least)
    return below == 0


@on_packs
def normalize(weights: Floats) -> None:
    """Rescale each replay's weights to sum to 1."""
    for b in range(0, weights.shape[1], WIDTH):
        total = load(weights[0], b)
        for k in range(1, len(weights)):
            total += load(weights[k], b)
        for k in range(len(weights)):
            store(weights[k], b, load(weights[k], b) * (1.0 / total))


@on_packs
def shares_of_total(step: Step) -> None:
    """With K arms, slot k over slot K: a draw from an urn, or from the places left in a block."""
    state, (arms, replays) = step.state[step.cells[0]], step.probabilities.shape
    for b in range(0, replays, WIDTH):
        total = load(state[arms], b)
        if arms == 2:
            first = load(state[0], b) / total
            store(step.probabilities[0], b, first)
            store(step.probabilities[1], b, 1.0 - first)
        else:
            for k in range(arms):
                store(step.probabilities[k], b, load(state[k], b) * (1.0 / total))


@kernel
def exclude(values: Floats, closed: Flags, replacement: float) -> None:
    for k in range(len(closed)):
        row, shut = values[k], closed[k]
        for b in range(len(row)):
            row[b] = where(shut[b], replacement, row[b])


@on_packs
def favour_in_table(step: Step, b: int, base: Pack, bonus: Pack, tied: Pack) -> None:
    """For the pack from replay b on, with the arms' scores in `step.table`: give each arm `base`,
    and share `bonus` among the best. Scores within `tied` of each other differ by rounding alone.
    """
    table, arms = step.table, len(step.probabilities)
    if arms == 2:
        lead = get(table, 0) - get(table, 1)
        share = where(lead > tied, bonus, where(lead < 0.0 - tied, 0.0, 0.5 * bonus))
        store(step.probabilities[0], b, base + share)
        store(step.probabilities[1], b, base + (bonus - share))
        return
    bar, count = get(table, 0), repeated(0.0)
    for k in range(1, arms):
        bar = larger(get(table, k), bar)
    bar -= tied
    for k in range(arms):
        count += where(get(table, k) >= bar, 1.0, 0.0)
    top = base + bonus / count
    for k in range(arms):
        store(step.probabilities[k], b, where(get(table, k) >= bar, top, base))


@on_packs
def favour_best(step: Step, base: float, bonus: float, tied: float) -> None:
    """The same for all replays, with the scores in `step.probabilities`."""
    scores = step.probabilities
    exclude(scores, step.closed, -np.inf)
    for b in range(0, scores.shape[1], WIDTH):
        for k in range(len(scores)):
            put(step.table, k, load(scores[k], b))
        favour_in_table(step, b, repeated(base), repeated(bonus), repeated(tied))


@kernel
def count_assignment(step: Step) -> None:
    """Slot k of each of the patient's cells counts the patients on arm k."""
    arms = step.arms
    for cell in step.cells:
        for k in range(len(step.probabilities)):
            count = step.state[cell, k]
            for b in range(len(arms)):
                count[b] += 1.0 if arms[b] == np.int8(k) else 0.0


@on_packs
def add_outcome(step: Step) -> None:
    """With K arms, slot k counts arm k's outcomes, and slot K + k sums them."""
    state, (arms, replays) = step.state[step.cells[0]], step.probabilities.shape
    for b in range(0, replays, WIDTH):
        arm, reward = load(step.arms, b), load(step.rewards, b)
        for k in range(arms):
            count, total, here = state[k], state[arms + k], arm == float(k)
            store(count, b, load(count, b) + where(here, 1.0, 0.0))
            store(total, b, load(total, b) + where(here, reward, 0.0))


@kernel
def score_by_mean(step: Step) -> None:
    """Score the arms by the means that `add_outcome` keeps; all alike while one has none."""
    state, scores = step.state[step.cells[0]], step.probabilities
    arms, replays = scores.shape
    unseen = False
    for k in range(arms):
        count, total, mean = state[k], state[arms + k], scores[k]
        for b in range(replays):
            mean[b] = total[b] / count[b]
            unseen |= count[b] == 0.0
    if unseen:
        equal_where_unknown(step, 0.0)


@kernel
def equal_where_unknown(step: Step, value: float) -> None:
    """Give all arms `value` in the replays where an open arm's score is NaN."""
    scores, total = step.probabilities, step.work[0]
    exclude(scores, step.closed, 0.0)
    fill(total, 0.0)
    for k in range(len(scores)):
        score = scores[k]
        for b in range(len(total)):
            total[b] += score[b]
    for k in range(len(scores)):
        score = scores[k]
        for b in range(len(total)):
            score[b] = where(np.isnan(total[b]), value, score[b])


@kernel
def raise_to(row: Floats, power: float) -> None:
    """For numbers above 0."""
    if power == 0.5:
        for b in range(len(row)):
            row[b] = math.sqrt(row[b])
    elif power == 2.0:
        for b in range(len(row)):
            row[b] *= row[b]
    elif power != 1.0:
        for b in range(0, len(row), WIDTH):
            store(row, b, exp(power * log(load(row, b))))
