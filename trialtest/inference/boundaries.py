"""Each look's efficacy boundary and share of α, as stated or by Lan and DeMets's spending."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from trialtest.protocol import Protocol
from trialtest.protocol.interim import Interim
from trialtest.protocol.stopping import monitor_of
from trialtest.trial import Floats

# Paths of the score are followed this many standard deviations out, on Simpson's grid.
_REACH = 12.0
_POINTS_PER_SD = 16
_SHORT_STEP = 0.1
_GRID_CHUNK = 256


def _upper_tail(z: Floats | float) -> Floats:
    from scipy.special import ndtr

    tail: Floats = ndtr(-z)
    return tail


def spent(spending: str, alpha: float, fraction: float) -> float:
    """The part of a one-sided α that is used up at this fraction of the information."""
    if spending == "pocock":
        return alpha * math.log1p((math.e - 1) * fraction)
    return math.erfc(-NormalDist().inv_cdf(alpha / 2) / math.sqrt(2 * fraction))


def _propagate_density(scores: Floats, masses: Floats, grid: Floats, step: float) -> Floats:
    """The density on `grid` after a normal increment with the standard deviation `step`."""
    densities = []
    for points in np.split(grid, range(_GRID_CHUNK, len(grid), _GRID_CHUNK)):
        near = slice(*np.searchsorted(scores, [points[0] - 40 * step, points[-1] + 40 * step]))
        kernel = np.exp(-0.5 * ((points[:, None] - scores[near]) / step) ** 2)
        densities.append((kernel * masses[near]).sum(axis=1))
    return np.concatenate(densities) / (step * math.sqrt(2 * math.pi))


@lru_cache(maxsize=16)
def spending_boundaries(
    spending: str, alpha: float, fractions: tuple[float, ...], both_sides: bool
) -> tuple[float, ...]:
    """For each look, the z that a null trial first crosses with the look's part of α.

    The score is a Brownian motion in the information. Its density among the trials that go on is
    carried from look to look (Armitage, McPherson and Rowe). With both sides, each gets α/2.
    """
    from scipy.optimize import brentq

    steps = np.sqrt(np.diff([0, *fractions]))
    parts = np.diff([0, *(spent(spending, alpha / (1 + both_sides), t) for t in fractions)])
    scores, masses, boundaries = np.zeros(1), np.ones(1), []

    def excess(z: float, sd: float, step: float, part: float) -> float:
        return float((masses * _upper_tail((z * sd - scores) / step)).sum()) - part

    for index, (fraction, step, part) in enumerate(zip(fractions, steps, parts, strict=True)):
        sd = math.sqrt(fraction)
        # No earlier look can have taken anything from a tail that is beyond reach.
        if part < _upper_tail(_REACH - 4):
            boundary = -NormalDist().inv_cdf(max(part, 1e-300))
        else:
            boundary = brentq(excess, -_REACH, _REACH, (sd, step, part), 1e-12)
        # Six decimals are the same on every platform.
        boundaries.append(round(boundary, 6))
        if index + 1 == len(fractions):
            break
        top = min(boundary, _REACH) * sd
        bottom = -top if both_sides else -_REACH * sd
        # Only the looks next to a very short step need a grid that resolves it.
        resolution = min(max(steps.min(), _SHORT_STEP), step, steps[index + 1])
        panels = 2 * math.ceil((top - bottom) * _POINTS_PER_SD / (2 * resolution))
        grid, width = np.linspace(bottom, top, panels + 1, retstep=True)
        simpson = np.r_[1, np.tile([4, 2], panels // 2)[:-1], 1] * width / 3
        scores, masses = grid, simpson * _propagate_density(scores, masses, grid, step)
    return tuple(boundaries)


def efficacy_boundaries(protocol: Protocol, interim: Interim) -> list[float | None]:
    if interim.spending is None:
        return [look.efficacy for look in interim.looks]
    monitor = monitor_of(protocol)
    fractions = zip(interim.looks, interim.fractions(), strict=True)
    spenders = tuple(t for look, t in fractions if not look.futility_only)
    both = monitor.alternative == "two-sided"
    found = iter(
        spending_boundaries(interim.spending, interim.alpha or monitor.alpha, spenders, both)
    )
    return [None if look.futility_only else next(found) for look in interim.looks]


def alpha_shares(protocol: Protocol, interim: Interim) -> list[float]:
    """For tests that ignore the stopping rule. By Bonferroni, any that sum to 1 hold the level."""
    if interim.looks[0].alpha_share is not None:
        return [look.alpha_share or 0.0 for look in interim.looks]
    spends = np.array([*map(interim.tests_efficacy, interim.looks[:-1]), True])
    if interim.spending is None:
        return list(map(float, spends / spends.sum()))
    monitor = monitor_of(protocol)
    alpha = (interim.alpha or monitor.alpha) / (1 + (monitor.alternative == "two-sided"))
    used = np.array([spent(interim.spending, alpha, t or 0.0) for t in interim.fractions()])
    return list(map(float, np.diff(np.maximum.accumulate(used * spends), prepend=0) / used[-1]))
