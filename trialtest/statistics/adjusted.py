"""The score for adding the arm to a regression that was fitted without it."""

from dataclasses import dataclass

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.statistics.base import Sample, Scorer, quotient
from trialtest.statistics.regression import Link, generalized, orthonormal
from trialtest.statistics.sums import ArmSums
from trialtest.trial import Floats

NO_EVIDENCE = Scorer(lambda replays: np.zeros(replays.count), 0.0)
"""For a sample whose outcomes leave nothing for the arm to explain."""
FITTED_TIES = 1e-6
"""Patients whom a term predicts perfectly keep a trace of a residual, which must not part ties."""


@dataclass(frozen=True)
class ArmProjection:
    """The arm's indicator regressed on the terms. Each array ends in [replay]."""

    score: Floats
    information: Floats
    treated_share: Floats
    coefficients: Floats
    """[term, replay]"""


class ArmScore:
    """Gives the score and its information for each replay; both 0 if the terms fix the arm.

    The arm enters centred within the pair, and as 0 for a patient on another arm. `basis` is
    orthonormal, and spans the terms times the roots of the weights.
    """

    def __init__(self, sample: Sample, residuals: Floats, weights: Floats, basis: Floats) -> None:
        self._sums = ArmSums(sample, [residuals, weights, *(np.sqrt(weights) * basis.T)])
        self._least = 1e-8 * len(residuals)

    def __call__(self, replays: Replays) -> ArmProjection:
        first, second = self._sums(replays)
        share = quotient(first[1], first[1] + second[1])
        contrast = (1 - share) * first - share * second
        information = share * second[1] - np.sum(contrast[2:] ** 2, axis=0)
        informative = information > self._least
        return ArmProjection(
            np.where(informative, contrast[0], 0.0),
            np.where(informative, information, 0.0),
            share,
            contrast[2:],
        )


def rao_score(sample: Sample, link: Link) -> Scorer:
    """Of a logistic regression, or of a Poisson regression with Pearson's dispersion."""
    design = sample.terms.design
    freedom = len(design) - design.shape[1]
    if freedom < 1:
        return NO_EVIDENCE
    fit = generalized(sample.values, design, link, sample.log_exposure)
    residuals = sample.values - fit.means
    if np.abs(residuals).max() < 1e-6:
        return NO_EVIDENCE
    pearson = float(np.sum(quotient(residuals**2, fit.variances)))
    dispersion = pearson / freedom if link == "log" else 1.0
    basis = orthonormal(np.sqrt(fit.variances)[:, None] * design)
    arm_score = ArmScore(sample, residuals, fit.variances, basis)

    def score(replays: Replays) -> Floats:
        arm = arm_score(replays)
        return quotient(arm.score, np.sqrt(dispersion * arm.information))

    return Scorer(score, FITTED_TIES)
