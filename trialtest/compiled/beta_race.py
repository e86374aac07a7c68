"""P(best) among Beta posteriors, kept exact from one outcome to the next.

With densities f and distribution functions F, let, for a set S of arms,

    G(S) = ∫ (x(1 − x))^(|S|−1) · Π_{k in S} f_k(x) · Π_{k not in S} F_k(x) dx,

so that G({k}) is the probability that arm k is best. An outcome on arm j adds 1 to one of its
parameters, m; let M be the sum of that parameter over S, n and N the sums of both parameters,
and ± be + for a success. Since F_j then changes by ∓x(1 − x)f_j/m, and by parts,

    j not in S:  G(S) ← G(S) ∓ G(S + j)/m
    j in S:      G(S) ← (M·G(S) ± Σ_{k not in S} G(S + k)) · n/(m·N)

With K arms, the slots are the K first parameters, the K second ones, then G(S) for the sets S
numbered by their bits, from 1. With no such slots, P(best) comes from quadrature.
"""

from functools import cache

import numpy as np

from trialtest.compiled.jit import kernel, on_packs
from trialtest.compiled.packs import WIDTH, Pack, get, load, put, repeated, store, where
from trialtest.compiled.quadrature import best_by_quadrature
from trialtest.compiled.rows import all_above, copy, fill
from trialtest.compiled.step import Step
from trialtest.trial import Floats

# The recurrence costs 2^K for each outcome.
MAX_ARMS = 8
# Once the posteriors overlap less than this, G would soon underflow and could not recover.
# Such a replay is marked with NaN, and goes on by quadrature.
_APART = 1e-200


@cache
def start(arms: int, successes: float, failures: float, recur: bool) -> tuple[float, ...]:
    """The slots when every arm has the prior Beta(successes, failures)."""
    slots = (successes,) * arms + (failures,) * arms
    if not recur:
        return slots
    from scipy import special

    by_size = [1 / arms]
    for size in range(2, arms + 1):
        a, b = size * successes, size * failures
        scale = np.exp(special.betaln(a, b) - size * special.betaln(successes, failures))
        ahead = _ahead(a, b, successes, failures, arms - size) if size < arms else 1.0
        by_size.append(float(scale * ahead))
    return slots + tuple(by_size[bits.bit_count() - 1] for bits in range(1, 2**arms))


def _ahead(a: float, b: float, successes: float, failures: float, others: int) -> float:
    """P(Beta(a, b) exceeds `others` draws of the prior), by the tanh-sinh rule on its quantiles."""
    from scipy import special

    t = np.linspace(-4, 4, 513)
    u = special.expit(np.pi * np.sinh(t))
    weights = np.cosh(t) * u * u[::-1]
    low, high = special.betaincinv(a, b, u), special.betaincinv(b, a, u[::-1])
    # Near 1 the distance from 1 keeps the digits.
    below = np.where(
        low < 0.5,
        special.betainc(successes, failures, low),
        1 - special.betainc(failures, successes, high),
    )
    return float(np.average(below**others, weights=weights))


@on_packs
def _count(state: Floats, arms: int, k: int, b: int, arm: Pack, won: Pack) -> tuple[Pack, Pack]:
    """Adds the outcome, where it is arm k's. Gives that arm's m and n before it."""
    wins, losses = load(state[k], b), load(state[arms + k], b)
    store(state[k], b, wins + where(arm == float(k), won, 0.0))
    store(state[arms + k], b, losses + where(arm == float(k), 1.0 - won, 0.0))
    return where(won == 1.0, wins, losses), wins + losses


@on_packs
def _advance_two(state: Floats, b: int, arm: Pack, won: Pack) -> None:
    """For two arms the recurrence takes one division."""
    (m0, n0), (m1, n1) = _count(state, 2, 0, b, arm, won), _count(state, 2, 1, b, arm, won)
    overlap = load(state[6], b)
    part = overlap / (where(arm == 0.0, m0, m1) * (n0 + n1))
    moved = where(arm >= 0.0, part * ((m0 + m1) * where(arm == 0.0, n0, n1)), overlap)
    store(state[6], b, where(moved > _APART, moved, np.nan))
    # Up for a success on the first arm or a failure on the second, and 0 where it is missing.
    change = part * where(arm >= 0.0, where(arm == won, 0.0 - (n0 + n1), n0 + n1), 0.0)
    store(state[4], b, load(state[4], b) + change)
    store(state[5], b, load(state[5], b) - change)


@on_packs
def _advance(state: Floats, arms: int, b: int, arm: Pack, won: Pack, table: Floats) -> None:
    sets, base = 1 << arms, 2 * arms - 1
    # By set: M, N, 1 where it holds the patient's arm, and G before this outcome.
    sums_m, sums_n, holds, old = table, table[sets:], table[2 * sets :], table[3 * sets :]
    for part in (sums_m, sums_n, holds):
        put(part, 0, repeated(0.0))
    # A missing outcome is on no arm, and changes nothing.
    own_m, own_n = repeated(1.0), repeated(0.0)
    for k in range(arms):
        (m, n), own, bit = _count(state, arms, k, b, arm, won), arm == float(k), 1 << k
        own_m, own_n = where(own, m, own_m), where(own, n, own_n)
        for without in range(bit):
            put(sums_m, bit + without, get(sums_m, without) + m)
            put(sums_n, bit + without, get(sums_n, without) + n)
            put(holds, bit + without, where(own, 1.0, get(holds, without)))
    sign, per_m = 2.0 * won - 1.0, 1.0 / own_m
    n_per_m, sign_per_m = own_n * per_m, sign * per_m
    for bits in range(sets - 1, 0, -1):
        above = with_own = repeated(0.0)
        others = sets - 1 - bits
        while others:
            bit = others & -others
            others -= bit
            joined = get(old, bits + bit)
            above += joined
            with_own += joined * get(holds, bit)
        g = load(state[base + bits], b)
        put(old, bits, g)
        moved = (get(sums_m, bits) * g + sign * above) * n_per_m / get(sums_n, bits)
        moved = where(get(holds, bits) > 0.0, moved, g - sign_per_m * with_own)
        if bits == sets - 1:
            moved = where(moved > _APART, moved, np.nan)
        store(state[base + bits], b, moved)


@on_packs
def learn_beta(step: Step) -> None:
    state, (arms, replays) = step.state[step.cells[0]], step.probabilities.shape
    for b in range(0, replays, WIDTH):
        arm, won = load(step.arms, b), load(step.rewards, b)
        if len(state) == 2 * arms:
            for k in range(arms):
                _count(state, arms, k, b, arm, won)
        elif arms == 2:
            _advance_two(state, b, arm, won)
        else:
            _advance(state, arms, b, arm, won, step.table)


@kernel
def best_of_betas(step: Step) -> None:
    state, out = step.state[step.cells[0]], step.probabilities
    arms, replays = out.shape
    first = out[0]
    if len(state) == 2 * arms:
        fill(first, np.nan)
    else:
        for k in range(arms):
            copy(state[2 * arms - 1 + (1 << k)], out[k])
        overlap = state[len(state) - 1]
        if not len(step.closed) and all_above(overlap, 0.0):
            return
        for b in range(replays):
            first[b] = where(overlap[b] > 0.0, first[b], np.nan)
        for k in range(len(step.closed)):
            for b in range(replays):
                first[b] = where(step.closed[k, b], np.nan, first[b])
    if not all_above(first, -np.inf):
        best_by_quadrature(True, state[:arms], state[arms : 2 * arms], step.closed, out)
