"""The score test of the arm in a logistic or proportional-odds regression."""

import numpy as np

from trialtest.statistics.adjusted import FITTED_TIES, NO_EVIDENCE, rao_score
from trialtest.statistics.ancova import adjusted_t
from trialtest.statistics.base import Sample, Scorer, Statistic
from trialtest.statistics.proportional_odds import ProportionalOdds


def _prepare(sample: Sample) -> Scorer:
    if sample.binary:
        return rao_score(sample, "logit")
    if len(np.unique(sample.values)) < 2:
        return NO_EVIDENCE
    residuals = ProportionalOdds(sample.values, sample.terms.basis).residuals
    if np.abs(residuals).max() < 1e-6:
        return NO_EVIDENCE
    return Scorer(adjusted_t(sample.with_values(residuals)).score, FITTED_TIES)


LOGISTIC_SCORE = Statistic(
    "logistic-score",
    "Rao's score statistic for adding the first compared arm to a logistic regression on the "
    "covariates and strata. For an ordinal outcome, the arm's t statistic in a regression of the "
    "patients' scores from a proportional-odds model. The model is fitted once, without the arms.",
    _prepare,
    outcome_types=("binary", "ordinal"),
    takes_covariates=True,
    takes_strata=True,
)
