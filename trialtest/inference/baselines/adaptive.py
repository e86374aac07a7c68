"""Baselines that hold under response adaptation."""

import math

import numpy as np

from trialtest.inference.baselines.figures import Figures, NotAvailable, outcomes_by_arm
from trialtest.inference.comparison import Comparison
from trialtest.inference.reference import Tails, normal_tails
from trialtest.statistics.base import quotient


def aipw(comparison: Comparison) -> Figures:
    """Hadad et al. (2021), with the constant-allocation weights √e and each arm's running mean."""
    from scipy.special import ndtri

    outcomes_by_arm(comparison, 2)
    course = comparison.course
    if course.plan.outcomes is not None and not course.protocol.design.adapts_at_random:
        raise NotAvailable("The design's rule is deterministic, so there are no weights.")
    known = comparison.outcome.known
    outcomes, assigned = comparison.outcome.values[known], comparison.assigned[known]
    # The trial's first outcome is the origin, and so each arm's model before its own first.
    outcomes = outcomes - outcomes[0]
    means, deviations = [], []
    for arm in comparison.arms:
        chance, own = course.probabilities[known, arm], assigned == arm
        earlier = np.cumsum(own) - own
        model = (np.cumsum(own * outcomes) - own * outcomes) / np.maximum(earlier, 1)
        scores = model + quotient(own * (outcomes - model), chance)
        weights = np.sqrt(chance) / np.sqrt(chance).sum()
        means.append(float(np.sum(weights * scores)))
        deviations.append(weights * (scores - means[-1]))
    estimate = means[0] - means[1]
    error = np.sqrt(np.sum(np.square(deviations)))
    z = (estimate - comparison.null_shift) / error
    return Figures(
        z,
        normal_tails(z),
        "difference",
        estimate,
        error,
        lambda alpha: (estimate + ndtri(alpha / 2) * error, estimate - ndtri(alpha / 2) * error),
    )


def hoeffding(comparison: Comparison) -> Figures:
    """Hoeffding's bound on each arm's mean, joined over the T sizes that the arm could have had."""
    treated, control = outcomes_by_arm(comparison, 1)
    if min(treated.min(), control.min()) < 0 or max(treated.max(), control.max()) > 1:
        raise NotAvailable("The bound needs outcomes between 0 and 1.")
    patients, estimate = comparison.course.trial.patients, float(treated.mean() - control.mean())
    unit = 1 / math.sqrt(2 * len(treated)) + 1 / math.sqrt(2 * len(control))
    statistic = (estimate - comparison.null_shift) / unit
    # The least α at which the bound rejects. One side is held to the same bound as two.
    p_value = min(1.0, 4 * patients * math.exp(-(statistic**2)))
    two_sided = comparison.analysis.alternative == "two-sided"
    tail = p_value / 2 if two_sided else p_value

    def interval(alpha: float) -> tuple[float, float]:
        width = math.sqrt(math.log(4 * patients / alpha)) * unit
        return max(-1.0, estimate - width), min(1.0, estimate + width)

    tails = Tails(tail, 1.0, p_value) if statistic > 0 else Tails(1.0, tail, p_value)
    return Figures(statistic, tails, "difference", estimate, interval=interval)
