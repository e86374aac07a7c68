"""The number of patients at which a design reaches a wanted power."""

import math
from collections.abc import Callable
from statistics import NormalDist

from trialtest.protocol.simulation import SampleSize
from trialtest.simulation_results import PowerAt, SampleSizeResult


def search(
    request: SampleSize, alpha: float, power_at: Callable[[int], PowerAt]
) -> SampleSizeResult:
    """Bisects to within 1%, taking power to rise with the number of patients."""
    low, high = request.between
    tried = {high: power_at(high)}
    if tried[high].power < request.power:
        return SampleSizeResult(patients=None, tried=[tried[high]])
    tried[low] = power_at(low)
    if tried[low].power >= request.power:
        high = low
    while high - low > max(1, high // 100):
        middle = min(max(round(math.sqrt(low * high)), low + 1), high - 1)
        tried[middle] = power_at(middle)
        low, high = (low, middle) if tried[middle].power >= request.power else (middle, high)
    return SampleSizeResult(
        patients=high,
        mc_error=_in_patients(tried[high], alpha, request.power),
        tried=[tried[patients] for patients in sorted(tried)],
    )


def _in_patients(found: PowerAt, alpha: float, power: float) -> float | None:
    """By the slope of a z test's power, Φ(c√n − z), whose argument grows as the root of n."""
    normal = NormalDist()
    z = normal.inv_cdf(power)
    slope = normal.pdf(z) * (z + normal.inv_cdf(1 - alpha)) / (2 * found.patients)
    return found.mc_error / slope if found.mc_error is not None and slope > 0 else None
