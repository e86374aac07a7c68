"""Tail probabilities of a sum of independent discrete terms, by the saddlepoint approximation.

Unlike the normal approximation, it allows for the skewness of a sum with few events or with
allocation probabilities far from one half. Results are normal deviates z: the upper tail is Φ(−z).
"""

import math
from statistics import NormalDist

import numpy as np

from trialtest.compiled.jit import allocating
from trialtest.trial import Flags, Floats

# Below this signed likelihood root, r* loses its digits and is replaced by its limit.
_CENTRAL_ROOT = 1e-3


@allocating
def _solve_saddlepoint(
    values: Floats, probabilities: Floats, threshold: float, tilted: Floats
) -> tuple[float, float, float]:
    """The tilt s ≥ 0 at which K′(s) is `threshold`, with K(s) − s·threshold and K″(s).

    Newton's method, safeguarded by bisection. `tilted` receives the tilted probabilities.
    """
    tilt, low, high = 0.0, 0.0, np.inf
    exponent = curvature = 0.0
    for _ in range(200):
        exponent, excess, curvature = -tilt * threshold, -threshold, 0.0
        for t in range(len(values)):
            largest = -np.inf
            for k in range(values.shape[1]):
                if probabilities[t, k] > 0:
                    largest = max(largest, values[t, k])
            total = first = second = 0.0
            for k in range(values.shape[1]):
                gap = min(values[t, k] - largest, 0.0)
                tilted[t, k] = probabilities[t, k] * math.exp(tilt * gap)
                total += tilted[t, k]
                first += tilted[t, k] * gap
                second += tilted[t, k] * gap * gap
            for k in range(values.shape[1]):
                tilted[t, k] /= total
            exponent += math.log(total) + tilt * largest
            excess += largest + first / total
            curvature += second / total - (first / total) ** 2
        if abs(excess) <= 1e-11 * (1 + abs(threshold)) or curvature < 1e-14:
            break
        low, high = (tilt, high) if excess < 0 else (low, tilt)
        proposal = min(tilt - excess / curvature, 2 * tilt + 2)
        tilt = proposal if low < proposal < high else (low + high) / 2
    return tilt, exponent, curvature


def _compute_deviate(
    values: Floats, probabilities: Floats, observed: float
) -> tuple[float, Floats]:
    """The deviate, and the probabilities under which the sum's mean is `observed`."""
    means = np.sum(values * probabilities, axis=1)
    centred, departure = values - means[:, None], observed - float(means.sum())
    weighted_squares = probabilities * centred**2
    if not (sd := math.sqrt(weighted_squares.sum())):
        return 0.0, probabilities
    z = departure / sd
    if abs(z) < _CENTRAL_ROOT:
        skewness = float(np.sum(weighted_squares * centred)) / sd**3
        return z + max(-1.0, min(1.0, skewness / 6)), probabilities
    sign, tilted = math.copysign(1, z), np.empty_like(probabilities)
    tilt, exponent, curvature = _solve_saddlepoint(
        centred * (sign / sd), probabilities, abs(z), tilted
    )
    root = math.sqrt(max(-2 * exponent, 1e-300))
    # Barndorff-Nielsen's r* diverges at the edge of the support, where Chernoff's bound is exact.
    r_star = root + math.log(max(tilt * math.sqrt(max(curvature, 0)) / root, 1e-300)) / root
    chernoff = -NormalDist().inv_cdf(min(max(math.exp(min(exponent, 0)), 1e-300), 1 - 1e-15))
    return sign * min(max(r_star, chernoff, -1.0), root + 1), tilted


def compute_sum_deviate(values: Floats, probabilities: Floats, observed: float) -> float:
    """The normal deviate of `observed` in the distribution of a sum of independent terms.

    Args:
        values: [term, point]: the values that each term can take.
        probabilities: [term, point]: their probabilities.
        observed: The observed sum.
    """
    return _compute_deviate(values, np.ascontiguousarray(probabilities), observed)[0]


def compute_studentized_deviate(values: Floats, probabilities: Floats, observed: Floats) -> float:
    """The same for Z = Σx / √Σx², where `observed` [term] holds the observed terms x.

    Since √V is the minimum over b of (V/b + b)/2, the event Z ≥ z is the union over b of
    Σ(x − z·x²/2b) ≥ z·b/2. Each of those is a tail of a plain sum, and the largest is taken.
    """
    if not (norm := math.sqrt(np.sum(observed**2))):
        return 0.0
    z = float(observed.sum()) / norm
    sign, probabilities = math.copysign(1, z), np.ascontiguousarray(probabilities)
    values, squares = sign * values / norm, (values / norm) ** 2
    scale, deviates = 1.0, []
    for _ in range(3):
        linearized = values - abs(z) * squares / (2 * scale)
        deviate, tilted = _compute_deviate(linearized, probabilities, abs(z) * scale / 2)
        deviates.append(deviate)
        scale = math.sqrt(np.sum(tilted * squares))
    return sign * min(deviates)


def compute_mean_difference_deviate(values: Floats, treated: Flags) -> float:
    """The same for a studentized difference in means, with arms drawn in the observed shares."""
    share, residuals = float(treated.mean()), values - values.mean()
    terms = residuals[:, None] * np.array([1 - share, -share])
    probabilities = np.tile([share, 1 - share], (len(values), 1))
    return compute_studentized_deviate(terms, probabilities, np.where(treated, *terms.T))
