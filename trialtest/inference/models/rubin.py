"""Rubin's rules for multiply imputed tables."""

import math
from collections.abc import Sequence

import numpy as np

from trialtest.inference.models.fit import Fit, from_score


def pooled(fits: Sequence[Fit]) -> Fit:
    """With Barnard and Rubin's degrees of freedom."""
    count, first = len(fits), fits[0]
    name = f"{first.name}, pooled over {count} imputations by Rubin's rules"
    assumes = f"{first.assumes} The imputation model is right."
    if not all(fit.estimated for fit in fits):
        # An imputation without events on an arm has a score, but no finite estimate to pool.
        def compute_score(effect: float) -> float:
            scores = np.clip([fit.z(effect) for fit in fits], -1e6, 1e6)
            return float(scores.mean() / math.sqrt(1 + (1 + 1 / count) * scores.var(ddof=1)))

        name = f"{first.name}, with the scores of {count} imputations pooled by Rubin's rules"
        return from_score(name, assumes, compute_score, first.limit)
    estimates = np.array([fit.estimate for fit in fits])
    between = (1 + 1 / count) * float(estimates.var(ddof=1))
    total = between + float(np.mean([fit.error**2 for fit in fits]))
    lost, complete = between / total, first.freedom
    inverse = lost**2 / (count - 1)
    if complete < math.inf:
        inverse += (complete + 3) / ((complete + 1) * complete * (1 - lost))
    freedom = 1 / inverse if inverse > 1e-12 else math.inf
    return Fit(name, assumes, float(estimates.mean()), math.sqrt(total), freedom)
