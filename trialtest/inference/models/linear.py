"""Differences in means, adjusted."""

import math

import numpy as np

from trialtest.inference.models.fit import Fit
from trialtest.statistics.base import Sample
from trialtest.statistics.mixed_model import MixedModel
from trialtest.statistics.regression import unexplained
from trialtest.trial import Flags, Floats


def fit_welch(treated: Floats, control: Floats) -> Fit:
    """The difference of two samples' means, with Welch's standard error and degrees of freedom."""
    sizes = np.array([len(treated), len(control)])
    if sizes.min() < 2:
        return Fit()
    estimate = float(treated.mean() - control.mean())
    variances = np.array([treated.var(ddof=1), control.var(ddof=1)]) / sizes
    if not (variance := float(variances.sum())):
        return Fit(estimate=estimate)
    freedom = 1 / float(np.sum((variances / variance) ** 2 / (sizes - 1)))
    return Fit(estimate=estimate, error=math.sqrt(variance), freedom=freedom)


def least_squares(sample: Sample, treated: Flags, robust_variance: bool = True) -> Fit:
    name = "a least-squares regression, with HC2 errors"
    assumes = "Patients are independent, and the arms large."
    if not robust_variance:
        name = "a least-squares regression, with the pooled variance"
        assumes = "Patients are independent, and the residuals have one variance."
    design = sample.terms.design
    arm, freedom = unexplained(treated.astype(float), design), len(design) - design.shape[1] - 1
    if (information := float(arm @ arm)) <= 1e-8 * len(arm):
        return Fit(name, assumes)
    estimate = float(arm @ sample.centred) / information
    residuals = unexplained(sample.centred, design) - estimate * arm
    spare = 1 - np.sum(design**2, axis=1) - arm**2 / information
    variance = np.sum((arm * residuals) ** 2 / np.maximum(spare, 1e-9)) / information**2
    if not robust_variance:
        variance = np.sum(residuals**2) / max(freedom, 1) / information
    error = math.sqrt(variance) if freedom > 0 else math.nan
    return Fit(name, assumes, estimate, error, max(freedom, 1))


def mixed(model: MixedModel | None) -> Fit:
    name = "a mixed model for repeated measures, at the target visit"
    assumes = "Outcomes are missing at random, and the covariance is the same on both arms."
    if model is None:
        return Fit(name, assumes)
    if not model.converged:
        name = "a regression that takes the visits as independent: the mixed model found no maximum"
        assumes = "Outcomes are missing completely at random."
    estimates, covariance = model.arm_effects
    at = model.target
    return Fit(name, assumes, float(estimates[at]), math.sqrt(covariance[at, at]))
