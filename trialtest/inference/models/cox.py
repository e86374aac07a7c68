"""The hazard ratio of a Cox model, stratified or not, with Efron's handling of ties."""

import math
from dataclasses import replace

import numpy as np

from trialtest.inference.models.fit import Fit, from_score
from trialtest.statistics.base import Sample, quotient
from trialtest.statistics.log_rank import RiskSets
from trialtest.trial import Flags, Floats


def _at_risk(sample: Sample, treated: Flags) -> tuple[Floats, int]:
    """[treated or control, event]: the number at risk. And the treated arm's events."""
    sets = RiskSets(sample)
    own = treated[np.searchsorted(sample.rows, sets.rows)]
    arms = np.array([own, ~own], float)
    running = arms.cumsum(axis=1)
    starts = np.flatnonzero(sets.opens)[sets.opens.cumsum() - 1]
    at_risk = (running - (running - arms)[:, starts])[:, sets.closes]
    events = np.diff((arms * sets.events).cumsum(axis=1)[:, sets.closes], prepend=0)
    tied = events.sum(axis=0).astype(int)
    time = np.repeat(np.arange(len(tied)), tied)
    # Efron: each of the tied events leaves the risk set by equal parts.
    gone = (np.arange(len(time)) - (tied.cumsum() - tied)[time]) / tied[time]
    return at_risk[:, time] - gone * events[:, time], int(events[0].sum())


def cox(sample: Sample, treated: Flags) -> Fit:
    (first, second), events = _at_risk(sample, treated)

    def derivatives(log_ratio: float) -> tuple[float, float]:
        weighted = first * math.exp(log_ratio)
        share = quotient(weighted, weighted + second)
        return events - float(share.sum()), float(np.sum(share * (1 - share)))

    def score(log_ratio: float) -> float:
        excess, information = derivatives(log_ratio)
        return excess / math.sqrt(information) if information > 1e-12 else 0.0

    name = f"a {'stratified ' * (sample.strata is not None)}Cox model, with Efron's ties and"
    assumes = "Hazards are proportional, censoring is independent, and there are many events."
    fit = from_score(
        f"{name} the score test, as the hazard ratio has no finite estimate", assumes, score
    )
    if not fit.estimated:
        return fit
    error = derivatives(fit.estimate)[1] ** -0.5
    return replace(fit, name=f"{name} Wald's test", error=error, score=None)
