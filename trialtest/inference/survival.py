"""Kaplan-Meier curves, with numbers at risk."""

import math

import numpy as np

from trialtest.results import Survival
from trialtest.trial import Flags, Floats

_STEPS = 400
_Z_975 = 1.959963984540054


def time_marks(times: Floats) -> Floats:
    """At most nine round times, from 0 to the end of follow-up."""
    last = float(times.max())
    if last <= 0:
        return np.zeros(1)
    unit = 10.0 ** math.floor(math.log10(last / 8.5))
    step = next(unit * k for k in (1, 2, 3, 5, 6, 10) if last < 8.5 * unit * k * (1 + 1e-9))
    return np.round(step * np.arange(math.floor(last / step + 1e-9) + 1.0) / unit) * unit


def kaplan_meier(times: Floats, events: Flags, marks: Floats) -> Survival:
    ordered = np.sort(times)
    steps, deaths = np.unique(times[events], return_counts=True)
    at_risk = (len(times) - np.searchsorted(ordered, steps)).astype(float)
    curve = np.cumprod(1 - deaths / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Greenwood's variance, on the scale of log(−log S), as in SAS.
        spread = np.sqrt(np.cumsum(deaths / (at_risk * (at_risk - deaths)))) / -np.log(curve)
        lower, upper = (curve ** np.exp(side * _Z_975 * spread) for side in (1, -1))
    shown = _thinned(len(steps))
    censored = np.unique(times[~events])
    censored = censored[_thinned(len(censored))]
    return Survival(
        times=steps[shown].tolist(),
        survival=curve[shown].tolist(),
        censored_times=censored.tolist(),
        censored_survival=np.r_[1.0, curve][np.searchsorted(steps, censored, "right")].tolist(),
        follow_up=float(ordered[-1]),
        risk_times=marks.tolist(),
        at_risk=(len(times) - np.searchsorted(ordered, marks * (1 - 1e-12))).tolist(),
        median=_median(steps, curve),
        median_lower=_median(steps, lower),
        median_upper=_median(steps, upper),
    )


def withhold_censoring(curve: Survival) -> Survival:
    """Remove the censored times. At a data cut-off, each gives a date of randomization."""
    marks = (time for time, count in zip(curve.risk_times, curve.at_risk, strict=True) if count)
    follow_up = max([*curve.times, *marks], default=0.0)
    return curve.updated(censored_times=[], censored_survival=[], follow_up=follow_up)


def _thinned(count: int) -> list[int]:
    """Indices of all the points, or of as many as a figure can show. The last is kept."""
    return [(i + 1) * count // min(count, _STEPS) - 1 for i in range(min(count, _STEPS))]


def _median(steps: Floats, curve: Floats) -> float | None:
    """Where the curve rests at one half, the middle of that stretch; None if it stays there."""
    reached, passed = (np.flatnonzero(curve < 0.5 + slack) for slack in (1e-10, -1e-10))
    return float(steps[reached[0]] + steps[passed[0]]) / 2 if len(passed) else None
