"""The kernels of minimization and its variants.

With K arms and F factors, the parameters are p, the threshold (−1 for none), the tie rule, each
arm's share (K), what one patient adds to each arm's count (K), and each factor's weight or limit.
A cell's slots count each arm's patients, except under `count_leads`.
"""

import numpy as np

from trialtest.compiled.jit import inlined, kernel, on_packs
from trialtest.compiled.limits import openness
from trialtest.compiled.packs import (
    WIDTH,
    Pack,
    get,
    larger,
    load,
    put,
    repeated,
    smaller,
    store,
    where,
)
from trialtest.compiled.rows import exclude, favour_in_table, fill
from trialtest.compiled.step import Step
from trialtest.trial import Floats

TIE_RULES = ("draw-one", "share-p", "randomize", "first-listed")
_DRAW_ONE, _SHARE_P, _RANDOMIZE, _FIRST_LISTED = range(4)
WORK_ROWS = 5
_TIED = 1e-9


@inlined
def _parts(step: Step) -> tuple[Floats, Floats, Floats]:
    arms, given = len(step.probabilities), step.parameters
    return given[3 : 3 + arms], given[3 + arms : 3 + 2 * arms], given[3 + 2 * arms :]


@inlined
def _is_plain(step: Step) -> bool:
    plain = step.parameters[1] < 0.0 and step.parameters[2] == _DRAW_ONE
    for k in range(len(step.probabilities)):
        plain &= step.parameters[3 + k] == step.parameters[3]
    return bool(plain)


@kernel
def _choose(step: Step) -> None:
    """Turn the scores in `step.probabilities`, higher for less imbalance, into probabilities."""
    scores, (shares, _, _) = step.probabilities, _parts(step)
    arms, replays = scores.shape
    p, threshold, ties = step.parameters[0], step.parameters[1], step.parameters[2]
    if _is_plain(step):
        for b in range(0, replays, WIDTH):
            for k in range(arms):
                put(step.table, k, load(scores[k], b))
            _settle(step, b, True, (1.0 - p) / (arms - 1), p)
        return
    best, worst, tied, whole, rest = (
        step.work[0],
        step.work[1],
        step.work[2],
        step.work[3],
        step.work[4],
    )
    exclude(scores, step.closed, np.nan)
    for row in range(WORK_ROWS):
        fill(step.work[row], -np.inf if row == 0 else np.inf if row == 1 else 0.0)
    for k in range(arms):
        score, share = scores[k], shares[k]
        for b in range(replays):
            best[b], worst[b] = larger(score[b], best[b]), smaller(score[b], worst[b])
            whole[b] += where(score[b] == score[b], share, 0.0)
    # From here a score is 1 for a preferred arm, and `rest` serves the arms that are not chosen.
    for k in range(arms):
        score, share = scores[k], shares[k]
        for b in range(replays):
            top = (score[b] >= best[b] - _TIED) & ((ties != _FIRST_LISTED) | (tied[b] == 0.0))
            score[b] = 1.0 if top else 0.0
            tied[b] += score[b]
            rest[b] += where(top, where(ties == _SHARE_P, share, 1.0 / (whole[b] - share)), 0.0)
    for b in range(replays):
        drawn = (best[b] - worst[b] <= threshold + _TIED) | ((ties == _RANDOMIZE) & (tied[b] > 1.0))
        drawn |= (rest[b] > 1e12) | ((ties == _SHARE_P) & (rest[b] > whole[b] - _TIED))
        best[b], tied[b] = 1.0 if drawn else 0.0, 1.0 / tied[b]
    for k in range(arms):
        score, share = scores[k], shares[k]
        if ties == _SHARE_P:
            for b in range(replays):
                top = score[b] > 0.0
                score[b] = where(top, p, 1.0 - p) * share / where(top, rest[b], whole[b] - rest[b])
        else:
            for b in range(replays):
                others = rest[b] - score[b] / (whole[b] - share)
                score[b] = tied[b] * (score[b] * p + (1.0 - p) * share * others)
        for b in range(replays):
            score[b] = where(best[b] > 0.0, share, score[b])
    # Shares sum to 1 over all arms. The engine rescales where some are closed.


@on_packs
def count_leads(step: Step) -> None:
    """Slot k holds arm k's lead over the first arm, which is all that equal ratios need."""
    arms, replays = step.probabilities.shape
    for b in range(0, replays, WIDTH):
        arm = load(step.arms, b)
        for k in range(1, arms):
            change = where(arm == float(k), 1.0, 0.0) - where(arm == 0.0, 1.0, 0.0)
            for f in range(len(step.cells)):
                lead = step.state[np.uint32(step.cells[f]), k]
                store(lead, b, load(lead, b) + change)


@on_packs
def _lead(step: Step, factor: int, arm: int, b: int) -> Pack:
    return load(step.state[np.uint32(step.cells[factor]), arm], b)


@on_packs
def _settle(step: Step, b: int, plain: bool, other: float, p: float) -> None:
    """Deal with a pack's scores, which are in the table: at once, or later by `_choose`.

    `other` is the probability of an arm that is not preferred, while all are open.
    """
    if plain and len(step.closed):
        rivals = repeated(-1.0)
        for k in range(len(step.probabilities)):
            is_open = openness(step.closed, k, b)
            put(step.table, k, where(is_open > 0.0, get(step.table, k), -np.inf))
            rivals += is_open
        each = where(rivals > 0.0, (1.0 - p) / rivals, 0.0)
        favour_in_table(step, b, each, p - each, repeated(_TIED))
    elif plain:
        favour_in_table(step, b, repeated(other), repeated(p - other), repeated(_TIED))
    else:
        for k in range(len(step.probabilities)):
            store(step.probabilities[k], b, get(step.table, k))


@on_packs
def by_variance(step: Step) -> None:
    """For equal ratios. One more patient on arm k adds 2n/K and a constant to the variance."""
    (arms, replays), weights, plain = step.probabilities.shape, _parts(step)[2], _is_plain(step)
    p = step.parameters[0]
    other = (1.0 - p) / (arms - 1)
    for b in range(0, replays, WIDTH):
        put(step.table, 0, repeated(0.0))
        for k in range(1, arms):
            more = weights[0] * _lead(step, 0, k, b)
            for f in range(1, len(step.cells)):
                more += weights[f] * _lead(step, f, k, b)
            put(step.table, k, more * (-2.0 / arms))
        _settle(step, b, plain, other, p)
    if not plain:
        _choose(step)


@on_packs
def by_range_of_leads(step: Step) -> None:
    """For equal ratios. The range grows by 1 on an arm with the most patients, and shrinks by 1
    on an arm that alone has the fewest."""
    (arms, replays), weights, plain = step.probabilities.shape, _parts(step)[2], _is_plain(step)
    p = step.parameters[0]
    other = (1.0 - p) / (arms - 1)
    for b in range(0, replays, WIDTH):
        for k in range(arms):
            put(step.table, k, repeated(0.0))
        for f in range(len(step.cells)):
            lead = _lead(step, f, 1, b)
            if arms == 2:
                put(
                    step.table,
                    1,
                    get(step.table, 1) - 2.0 * weights[f] * larger(smaller(lead, 1.0), -1.0),
                )
                continue
            most = next_least = larger(lead, 0.0)
            least = smaller(lead, 0.0)
            for k in range(2, arms):
                lead = _lead(step, f, k, b)
                most, next_least = larger(lead, most), smaller(larger(lead, least), next_least)
                least = smaller(lead, least)
            for k in range(arms):
                lead = _lead(step, f, k, b) if k else repeated(0.0)
                gain = where(lead < next_least, weights[f], 0.0)
                put(
                    step.table,
                    k,
                    get(step.table, k) + (gain - where(lead == most, weights[f], 0.0)),
                )
        _settle(step, b, plain, other, p)
    if not plain:
        _choose(step)


@kernel
def by_variance_of_divided_counts(step: Step) -> None:
    arms, replays = step.probabilities.shape
    _, units, weights = _parts(step)
    mean = step.work[0]
    fill(mean, 0.0)
    for k in range(arms):
        level, unit = step.probabilities[k], units[k]
        for f in range(len(step.cells)):
            count, weight = step.state[step.cells[f], k], weights[f] * unit
            for b in range(replays):
                level[b] = (level[b] if f else 0.0) + weight * count[b]
        for b in range(replays):
            mean[b] += level[b] * (1.0 / arms)
    weight = 0.0
    for each in weights:
        weight += each
    for k in range(arms):
        score, unit = step.probabilities[k], units[k]
        own = weight * unit * (1.0 - 1.0 / arms)
        for b in range(replays):
            score[b] = -unit / arms * (2.0 * (score[b] - mean[b]) + own)
    _choose(step)


@kernel
def _extremes(step: Step, factor: int) -> None:
    """The most, the least and the next to least of the divided counts, in three rows of `work`."""
    counts, units = step.state[step.cells[factor]], _parts(step)[1]
    most, least, next_least = step.work[0], step.work[1], step.work[2]
    for b in range(len(most)):
        first, second = counts[0, b] * units[0], counts[1, b] * units[1]
        most[b] = next_least[b] = larger(first, second)
        least[b] = smaller(first, second)
    for k in range(2, len(counts)):
        count, unit = counts[k], units[k]
        for b in range(len(count)):
            own, high, low, next_low = count[b] * unit, most[b], least[b], next_least[b]
            most[b], least[b] = larger(own, high), smaller(own, low)
            next_least[b] = smaller(larger(own, low), next_low)


@kernel
def by_range(step: Step) -> None:
    arms, replays = step.probabilities.shape
    _, units, weights = _parts(step)
    most, least, next_least = step.work[0], step.work[1], step.work[2]
    for f in range(len(step.cells)):
        _extremes(step, f)
        for k in range(arms):
            score, count = step.probabilities[k], step.state[step.cells[f], k]
            unit, weight = units[k], weights[f]
            for b in range(replays):
                own, low, before = count[b] * unit, least[b], score[b]
                low = where(own == low, next_least[b], low)
                spread = larger(own + unit, most[b]) - smaller(own + unit, low)
                score[b] = where(f > 0, before, 0.0) - weight * spread
    _choose(step)


@kernel
def by_hierarchy(step: Step) -> None:
    arms, replays = step.probabilities.shape
    _, units, limits = _parts(step)
    most, least = step.work[0], step.work[1]
    for k in range(arms):
        fill(step.probabilities[k], 0.0)
    # From the last factor to the first, so that the first one at its limit has the last word.
    for f in range(len(step.cells) - 1, -1, -1):
        _extremes(step, f)
        for k in range(arms):
            score, count = step.probabilities[k], step.state[step.cells[f], k]
            unit, limit = units[k], limits[f] - _TIED
            for b in range(replays):
                score[b] = where(most[b] - least[b] >= limit, -count[b] * unit, score[b])
    _choose(step)
