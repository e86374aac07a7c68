"""The arm's t statistic in an analysis of covariance."""

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.statistics.adjusted import NO_EVIDENCE, ArmScore
from trialtest.statistics.base import Sample, Scorer, Statistic, quotient, standardize
from trialtest.statistics.regression import unexplained
from trialtest.statistics.robust_variance import RobustVariance
from trialtest.trial import Floats


def adjusted_t(sample: Sample) -> Scorer:
    design = sample.terms.design
    size, freedom = len(design), len(design) - design.shape[1] - 1
    residuals = unexplained(sample.centred, design)
    squares = float(np.sum(residuals**2))
    if freedom < 1 or squares <= size * sample.rounding**2:
        return NO_EVIDENCE
    arm_score = ArmScore(sample, residuals, np.ones(size), design)
    robust_variance = RobustVariance(sample, residuals) if sample.robust_variance else None
    rounding = size * sample.rounding / np.sqrt(squares)

    def score(replays: Replays) -> Floats:
        arm = arm_score(replays)
        if robust_variance is None:
            left = squares - quotient(arm.score**2, arm.information)
            variance = arm.information * np.where(left > 1e-11 * squares, left, 0) / freedom
            return standardize(arm.score, variance)
        # With tied outcomes the score and its variance can both be rounding error alone.
        variance, scale = robust_variance(replays, arm), arm.information * squares / size
        total = np.where(arm.score**2 > (1e-11 + rounding) ** 2 * scale, arm.score, 0.0)
        return standardize(total, np.where(variance > 1e-11 * scale, variance, 0.0))

    return Scorer(score, 1e-9 + rounding)


ANCOVA = Statistic(
    "ancova",
    "The t statistic of the first compared arm in a least-squares regression of the outcome on "
    "the arm, the covariates and the strata, or 0 where those determine the arm.",
    adjusted_t,
    outcome_types=("continuous",),
    takes_covariates=True,
    takes_strata=True,
)
