"""Each arm's posterior probability of being the best, by formula or quadrature."""

import math

import numpy as np
from numpy.polynomial import legendre

from trialtest.compiled.jit import kernel, on_packs
from trialtest.compiled.maths import normal_cdf, normal_tail, rough_two_to
from trialtest.compiled.packs import (
    WIDTH,
    Pack,
    get,
    larger,
    load,
    put,
    repeated,
    root,
    store,
    where,
)
from trialtest.compiled.quadrature import best_by_quadrature
from trialtest.compiled.rows import all_above, exclude, fill, normalize, raise_to
from trialtest.compiled.step import Step
from trialtest.trial import Floats

_roots, _weights = legendre.leggauss(7)
_NODES, _WEIGHTS = (_roots + 1) / 2, _weights / 2
# Rounding can take P(best) to 0 or below, yet Thompson sampling rules no arm out.
_LEAST = 1e-16


@kernel
def _best_of_two_normals(means: Floats, variances: Floats, out: Floats) -> None:
    for b in range(out.shape[1]):
        out[0, b] = (means[0, b] - means[1, b]) / math.sqrt(variances[0, b] + variances[1, b])
    first, second = out[0], out[1]
    for b in range(len(first)):
        z = first[b]
        tail = normal_tail(z)
        first[b] = tail if z < 0.0 else 1.0 - tail
        second[b] = 1.0 - tail if z < 0.0 else tail


@on_packs
def _orthant(h: Pack, k: Pack, rho: Pack) -> Pack:
    """P(X < h, Y < k) for standard normals with correlation up to 0.71.

    This is Plackett's integral over the correlation r, written in s where r = 2s/(1 + s²).
    """
    end, total = rho / (1.0 + root(1.0 - rho * rho)), repeated(0.0)
    product, squares = h * k * (2 / math.log(2)), (h * h + k * k) * (0.5 / math.log(2))
    for i in range(len(_NODES)):
        s = _NODES[i] * end
        plus, minus = 1.0 + s * s, 1.0 - s * s
        inverse = 1.0 / (plus * minus)
        power = (s * product - plus * squares) * plus * ((plus * inverse) * (plus * inverse))
        total += rough_two_to(power) * (minus * inverse * (_WEIGHTS[i] / math.pi))
    return normal_cdf(h) * normal_cdf(k) + total * end


@on_packs
def _picked(rows: Floats, b: int, arm: Pack) -> Pack:
    later = where(arm == 1.0, load(rows[1], b), load(rows[2], b))
    return where(arm == 0.0, load(rows[0], b), later)


@kernel
def _best_of_three_normals(means: Floats, variances: Floats, out: Floats, table: Floats) -> None:
    """The least certain arm gets what the other two leave."""
    for b in range(0, out.shape[1], WIDTH):
        v0, v1, v2 = load(variances[0], b), load(variances[1], b), load(variances[2], b)
        wide = where(v2 > larger(v0, v1), 2.0, where(v1 > v0, 1.0, 0.0))
        first, second = where(wide == 0.0, 1.0, 0.0), where(wide == 2.0, 1.0, 2.0)
        apart = 1.0 / root(_picked(variances, b, first) + _picked(variances, b, second))
        lead = (_picked(means, b, first) - _picked(means, b, second)) * apart
        for turn in range(2):
            own = second if turn else first
            variance = _picked(variances, b, own)
            to_wide = 1.0 / root(variance + _picked(variances, b, wide))
            h = (_picked(means, b, own) - _picked(means, b, wide)) * to_wide
            put(table, turn, _orthant(h, 0.0 - lead if turn else lead, variance * to_wide * apart))
        rest = 1.0 - get(table, 0) - get(table, 1)
        for k in range(3):
            own = where(first == float(k), get(table, 0), get(table, 1))
            store(out[k], b, where(wide == float(k), rest, own))


@kernel
def best_of_normals(step: Step) -> None:
    """P(best) from the sums of `add_outcome`, in units of the outcomes' standard deviation.

    The last three parameters are the prior's mean, its worth in outcomes, and that deviation.
    """
    state, work = step.state[step.cells[0]], step.work
    arms, replays = step.probabilities.shape
    prior_mean, prior_size, per_sd = step.parameters[-3], step.parameters[-2], step.parameters[-1]
    per_sd = 1.0 / per_sd
    means, variances = work[:arms], work[arms : 2 * arms]
    for k in range(arms):
        count, total, mean, variance = state[k], state[arms + k], means[k], variances[k]
        for b in range(replays):
            variance[b] = 1.0 / (prior_size + count[b])
            mean[b] = (total[b] - prior_mean * count[b]) * variance[b] * per_sd
    best_of_moments(step)


@kernel
def best_of_moments(step: Step) -> None:
    """P(best) among K normals. `work` holds K means, then K variances."""
    out, work, arms = step.probabilities, step.work, len(step.probabilities)
    means, variances = work[:arms], work[arms : 2 * arms]
    if arms > 3:
        fill(out[0], np.nan)
        best_by_quadrature(False, means, variances, step.closed, out)
        return
    # A closed arm is one that is far behind.
    exclude(means, step.closed, -1e100)
    if arms == 2:
        _best_of_two_normals(means, variances, out)
    else:
        _best_of_three_normals(means, variances, out, step.table)


@kernel
def temper(step: Step) -> None:
    """Raise P(best) to the power of the first parameter, and rescale."""
    exponent = step.parameters[0]
    for k in range(len(step.probabilities)):
        row = step.probabilities[k]
        if not all_above(row, _LEAST):
            for b in range(len(row)):
                row[b] = larger(row[b], _LEAST)
        raise_to(row, exponent)
    if exponent != 1.0:
        normalize(step.probabilities)
