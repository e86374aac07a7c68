"""The skewness of a score under unequal allocation, which makes one tail of a z test liberal."""

import math

import numpy as np

from trialtest.trial import Flags, Floats

# A score with this skewness rejects 0.028 of the time at a nominal 0.025.
MAX_NEGLIGIBLE_SKEWNESS = 0.1


def compute_null_skewness(residuals: Floats, treated: Flags) -> float:
    """Of a difference in means, if `residuals` were allocated at random in the observed shares."""
    if treated.all() or not treated.any() or not (sd := float(residuals.std())):
        return 0.0
    share, standardized = float(treated.mean()), (residuals - residuals.mean()) / sd
    allocation = (1 - 2 * share) / math.sqrt(len(treated) * share * (1 - share))
    return float(np.mean(standardized**3)) * allocation


def is_skewed(values: Floats, treated: Flags) -> bool:
    """Whether a score test of these outcomes needs `correct_skewness`."""
    return abs(compute_null_skewness(values, treated)) > MAX_NEGLIGIBLE_SKEWNESS


def correct_skewness(z: float, skewness: float) -> float:
    """The normal deviate of a standardized score, by Wilson and Hilferty's cube root.

    Beyond a skewness of 1 the sum has too few terms for the approximation to improve.
    """
    skewness = max(-1.0, min(1.0, skewness))
    if abs(skewness) < 1e-6 or math.isinf(z):
        return z
    return 6 / skewness * (math.cbrt(1 + skewness * z / 2) - 1) + skewness / 6
