"""Baselines that compare means."""

from dataclasses import replace

import numpy as np

from trialtest.inference.baselines.figures import (
    Figures,
    NotAvailable,
    outcomes_by_arm,
    upper_tail,
    wald,
)
from trialtest.inference.baselines.regression import arm_and_terms
from trialtest.inference.comparison import Comparison
from trialtest.inference.models.fit import Fit
from trialtest.inference.models.linear import fit_welch
from trialtest.statistics.regression import orthonormal
from trialtest.trial import Floats


def _get_varying_outcomes(comparison: Comparison) -> list[Floats]:
    """The outcomes by arm, unless their variance within the arms is rounding error alone."""
    arms = outcomes_by_arm(comparison, 2)
    if all(np.ptp(values) <= 1e-14 * np.abs(values[0]) for values in arms):
        raise NotAvailable("The outcomes do not vary within the arms.")
    return arms


def t_test(comparison: Comparison) -> Figures:
    """In closed form, since a simulation calls it for every trial."""
    return wald(comparison, "difference", fit_welch(*_get_varying_outcomes(comparison)))


def mmrm(comparison: Comparison) -> Figures:
    model = comparison.mixed_model
    if model is None or not model.converged:
        raise NotAvailable("The mixed model has no estimate for these outcomes.")
    fit = replace(comparison.conventional_model, freedom=model.degrees_of_freedom())
    return wald(comparison, "difference", fit)


def rubin(comparison: Comparison) -> Figures:
    return wald(comparison, comparison.effect, comparison.conventional_model)


def ols(comparison: Comparison) -> Figures:
    return _least_squares(comparison, "HC3")


def ancova(comparison: Comparison) -> Figures:
    return _least_squares(comparison, "nonrobust")


def _least_squares(comparison: Comparison, errors: str) -> Figures:
    from statsmodels.regression.linear_model import OLS

    _get_varying_outcomes(comparison)
    sample, design = arm_and_terms(comparison)
    if errors == "HC3" and np.sum(orthonormal(design) ** 2, axis=1).max() > 1 - 1e-9:
        raise NotAvailable("A patient is alone in a stratum or level, so HC3 errors do not exist.")
    fit = OLS(sample.centred, design).fit(cov_type=errors)
    if fit.bse[0] <= 1e-10 * np.ptp(sample.values):
        raise NotAvailable("The arm, strata and covariates determine the outcomes.")
    arm = Fit(estimate=float(fit.params[0]), error=float(fit.bse[0]), freedom=fit.df_resid)
    return wald(comparison, "difference", arm)


def anova(comparison: Comparison) -> Figures:
    from statsmodels.stats.oneway import anova_oneway

    result = anova_oneway(_get_varying_outcomes(comparison), use_var="equal")
    return Figures(result.statistic, upper_tail(result.pvalue))
