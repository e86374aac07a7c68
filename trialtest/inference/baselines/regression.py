"""What the regression baselines share."""

import math
from typing import Any

import numpy as np

from trialtest.inference.baselines.figures import NotAvailable
from trialtest.inference.comparison import Comparison
from trialtest.inference.models.fit import Fit
from trialtest.statistics.base import Sample
from trialtest.statistics.regression import unexplained
from trialtest.trial import Floats

MAX_ITERATIONS = 28
NOT_CONVERGED = "The fit does not converge for these outcomes."


def arm_and_terms(comparison: Comparison) -> tuple[Sample, Floats]:
    """The columns are the arm, the intercept, and the analysis's strata and covariates."""
    sample = comparison.sample()
    arm, others = comparison.treated(sample).astype(float), sample.terms.design
    if np.sum(unexplained(arm, others) ** 2) <= 1e-8 * len(arm):
        raise NotAvailable("An arm has no outcome, or the strata and covariates determine the arm.")
    if len(arm) <= others.shape[1] + 1:
        raise NotAvailable("The model has as many terms as there are outcomes.")
    return sample, np.c_[arm, others * math.sqrt(len(arm))]


def require_few_terms(comparison: Comparison) -> None:
    patient_count, term_count = comparison.sample().terms.design.shape
    if term_count**2 > patient_count > 0:
        raise NotAvailable(
            f"With {term_count:,} terms for {patient_count:,} outcomes, maximum likelihood would "
            "inflate the odds ratio."
        )


def arm_of_glm(model: Any, errors: str = "nonrobust") -> Fit:
    """The first coefficient of a statsmodels GLM."""
    # By default a fit stops while its seventh digit still moves, and may differ between machines.
    fit = model.fit(cov_type=errors, tol=1e-11, tol_criterion="params", maxiter=MAX_ITERATIONS)
    # The arm's alone must settle: that of a stratum without events never does.
    before, last = (float(each[0]) for each in fit.fit_history["params"][-2:])
    if not abs(last - before) < 1e-7:
        raise NotAvailable(NOT_CONVERGED)
    return Fit(estimate=last, error=float(fit.bse[0]))
