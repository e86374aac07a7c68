"""P(best) among any number of Beta or normal posteriors, by quadrature, to about 1e-7.

Gauss-Legendre panels march down from the top, carrying each arm's distribution function, until the
maximum cannot lie lower. A Beta is taken on the logit scale, where it too is log-concave.
Eight replays go at once, each with panels of its own, so no replay's result depends on another.
"""

import math

import numpy as np
from numpy.polynomial import legendre

from trialtest.compiled.jit import allocating, on_packs
from trialtest.compiled.maths import exp, log, log_gamma, rough_two_to, softplus
from trialtest.compiled.packs import (
    WIDTH,
    Pack,
    any_of,
    get,
    larger,
    load,
    put,
    repeated,
    root,
    smaller,
    store,
    where,
)
from trialtest.trial import Flags, Floats

_ORDER = 8
_HALF = _ORDER // 2
_roots, _weights = legendre.leggauss(_ORDER)
_NODES, _WEIGHTS = (_roots + 1) / 2, _weights / 2
# [j, i]: the j-th Lagrange polynomial's integral from the top to node i, less half of its whole.
_lagrange = np.linalg.inv(legendre.legvander(_roots, _ORDER - 1))
_partial = legendre.legval(_roots, legendre.legint(_lagrange, lbnd=-1)) / 2 - _WEIGHTS[:, None] / 2
# The nodes are symmetric, so the densities' even and odd parts need half the products.
_EVEN = (_partial + _partial[::-1])[:_HALF, :_HALF] / 2
_ODD = (_partial - _partial[::-1])[:_HALF, :_HALF] / 2

# A density has died out where it is below exp(−_DROP) of its peak. A normal's tail is thinner.
_DROP, _NORMAL_DROP = 19.0, 16.0
_LEFT_OUT = 5e-8
# A panel spans this many standard deviations, or else this rise of a log density at its slope.
_DEVIATIONS, _RISE = 3.3, 28.0
_LOG2_E = 1 / math.log(2)

# An arm's rows of the table. In powers of 2, its density is LEVEL + SLOPE·z − BEND·softplus(z) for
# a Beta, and LEVEL − BEND·(z − MODE)² for a normal. Then come its hazards at the nodes.
_LEVEL, _SLOPE, _BEND, _MODE, _TOP, _FADED, _BELOW, _WINS, _HAZARDS = range(9)
_ARM_ROWS = _HAZARDS + _ORDER
# The panel's rows, each at the nodes.
_POINTS, _SOFTPLUS, _DENSITIES, _PRODUCTS, _PANEL_ROWS = range(0, 5 * _ORDER, _ORDER)


@on_packs
def _describe_normal(arm: Floats, mean: Pack, variance: Pack) -> None:
    level = log(2 * math.pi * variance) * (-0.5 * _LOG2_E)
    put(arm, _LEVEL, level)
    put(arm, _BEND, 0.5 * _LOG2_E / variance)
    put(arm, _MODE, mean)
    put(arm, _TOP, mean + root(2 * _NORMAL_DROP * variance))
    put(arm, _FADED, level - _NORMAL_DROP * _LOG2_E)


@on_packs
def _describe_beta(arm: Floats, a: Pack, b: Pack) -> None:
    size, mode = a + b, log(a / b)
    lowest = a * mode + size * log(b / size) - _DROP
    top = mode + root(2 * _DROP * size / (a * b))
    # Newton's steps on a concave function stay outside the root.
    for _ in range(2):
        bend = softplus(top)
        top -= (a * top - size * bend - lowest) / (size * exp(0.0 - bend) - b)
    level = log_gamma(size) - log_gamma(a) - log_gamma(b)
    put(arm, _LEVEL, level * _LOG2_E)
    put(arm, _SLOPE, a * _LOG2_E)
    put(arm, _BEND, size * _LOG2_E)
    put(arm, _MODE, mode)
    put(arm, _TOP, top)
    put(arm, _FADED, (level + lowest) * _LOG2_E)


@on_packs
def _panel_width(beta: bool, z: Pack, arms: Floats) -> Pack:
    """The widest panel below z on which the densities, and their products, are smooth enough."""
    widest, rate, bend = repeated(np.inf), repeated(0.0), repeated(2.0)
    if beta:
        # The logistic function has poles at ±iπ, and bends most where z is nearest 0.
        widest = larger(0.5 * larger(z, 0.0 - z), 2.0)
        rate = 1.0 / (1.0 + exp(smaller(0.0 - z, 600.0)))
        nearest = smaller(larger(z - widest, 0.0), z)
        odds = exp(smaller(nearest, 0.0 - nearest))
        bend = odds / ((1.0 + odds) * (1.0 + odds))
    crowding = repeated(0.0)
    for k in range(len(arms)):
        arm = arms[k]
        # One over the square of the width that this arm alone allows.
        need = get(arm, _BEND) * bend * (1 / (_LOG2_E * _DEVIATIONS**2))
        # An upper tail holds little, so a panel that ends above the mode may be wider.
        above, gap = larger(z - get(arm, _MODE), 0.0), larger(z - get(arm, _TOP), 0.0)
        need = smaller(larger(1.6 / (above * above), 0.5 * need), need)
        if beta:
            slope = (get(arm, _SLOPE) - get(arm, _BEND) * rate) * (1 / (_LOG2_E * _RISE))
            need = larger(slope * slope, need)
        need = smaller(1.0 / (gap * gap), need)
        crowding += need * need
    # The largest of K alike varies about K^(−1/4) times as much as one of them.
    return smaller(widest, 1.0 / root(root(crowding)))


@on_packs
def _integrate(beta: bool, arm: Floats, panel: Floats, width: Pack) -> None:
    """Carries one arm's distribution function through the panel."""
    level, slope, bend, mode = get(arm, _LEVEL), get(arm, _SLOPE), get(arm, _BEND), get(arm, _MODE)
    power = level
    for i in range(_ORDER):
        point = get(panel, _POINTS + i)
        if beta:
            power = level + (slope * point - bend * get(panel, _SOFTPLUS + i))
        else:
            power = level - bend * ((point - mode) * (point - mode))
        put(arm, _HAZARDS + i, power)
    for i in range(_ORDER):
        put(arm, _HAZARDS + i, width * rough_two_to(get(arm, _HAZARDS + i)))
    half = repeated(0.0)
    for j in range(_HALF):
        upper, lower = get(arm, _HAZARDS + j), get(arm, _HAZARDS + _ORDER - 1 - j)
        put(panel, _DENSITIES + j, upper + lower)
        put(panel, _DENSITIES + _HALF + j, upper - lower)
        half += (0.5 * _WEIGHTS[j]) * (upper + lower)
    middle = get(arm, _BELOW) - half
    for i in range(_HALF):
        even = _EVEN[0, i] * get(panel, _DENSITIES)
        odd = middle - _ODD[0, i] * get(panel, _DENSITIES + _HALF)
        for j in range(1, _HALF):
            even += _EVEN[j, i] * get(panel, _DENSITIES + j)
            odd -= _ODD[j, i] * get(panel, _DENSITIES + _HALF + j)
        _take_node(arm, panel, i, odd - even)
        _take_node(arm, panel, _ORDER - 1 - i, odd + even)
    # Rounding may leave a trace of probability below a density that has died out.
    faded = (power < get(arm, _FADED)) & (get(panel, _POINTS + _ORDER - 1) < mode)
    put(arm, _BELOW, where(faded, 0.0, get(arm, _BELOW) - 2.0 * half))


@on_packs
def _take_node(arm: Floats, panel: Floats, i: int, below: Pack) -> None:
    below = larger(below, 1e-30)
    put(arm, _HAZARDS + i, get(arm, _HAZARDS + i) / below)
    put(panel, _PRODUCTS + i, get(panel, _PRODUCTS + i) * below)


@on_packs
def _march(beta: bool, z: Pack, arms: Floats, panel: Floats) -> None:
    # A replay with no open arm, or with NaN, has nowhere to go.
    going = z > -np.inf
    while any_of(going):
        # A replay that is done takes panels of width 0.
        width = where(going, _panel_width(beta, z, arms), 0.0)
        for i in range(_ORDER):
            put(panel, _POINTS + i, z - width * _NODES[i])
            put(panel, _PRODUCTS + i, repeated(_WEIGHTS[i]))
            if beta:
                put(panel, _SOFTPLUS + i, softplus(get(panel, _POINTS + i)))
        left = where(going, 1.0, 0.0)
        for k in range(len(arms)):
            _integrate(beta, arms[k], panel, width)
            left *= larger(get(arms[k], _BELOW), 0.0)
        for k in range(len(arms)):
            wins = repeated(0.0)
            for i in range(_ORDER):
                wins += get(arms[k], _HAZARDS + i) * get(panel, _PRODUCTS + i)
            put(arms[k], _WINS, get(arms[k], _WINS) + wins)
        # Where the width is lost in rounding, still move on.
        z -= larger(4e-16 * larger(z, 0.0 - z), width)
        going = (left > _LEFT_OUT) & (z > -np.inf) & (width > 0.0)


@allocating
def best_by_quadrature(
    beta: bool, firsts: Floats, seconds: Floats, closed: Flags, out: Floats
) -> None:
    """Fill the replays of `out` whose first row is NaN, among the arms that are open.

    The posteriors are Beta(first, second), or else normal with mean `first` and variance `second`.
    """
    count, replays = out.shape
    arms, panel = np.zeros((count, _ARM_ROWS, WIDTH)), np.zeros((_PANEL_ROWS, WIDTH))
    for b in range(0, replays, WIDTH):
        wanted = load(out[0], b)
        if not any_of(wanted != wanted):
            continue
        z, total = repeated(-np.inf), repeated(0.0)
        for k in range(count):
            arm, first, second = arms[k], load(firsts[k], b), load(seconds[k], b)
            # Other replays, and lanes past the last one, get a posterior that is quickly done.
            first, second = (
                where(wanted != wanted, first, 99.0),
                where(wanted != wanted, second, 99.0),
            )
            if beta:
                _describe_beta(arm, first, second)
            else:
                _describe_normal(arm, first, second)
            if len(closed):
                for row in (_LEVEL, _TOP, _FADED):
                    put(arm, row, where(load(closed[k], b) > 0.0, -np.inf, get(arm, row)))
            put(arm, _BELOW, repeated(1.0))
            put(arm, _WINS, repeated(0.0))
            z = larger(get(arm, _TOP), z)
        _march(beta, z, arms, panel)
        for k in range(count):
            total += get(arms[k], _WINS)
        for k in range(count):
            store(out[k], b, where(wanted != wanted, get(arms[k], _WINS) / total, load(out[k], b)))
