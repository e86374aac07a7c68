"""Baselines for counts."""

import math

import numpy as np

from trialtest.inference.baselines.figures import Figures, NotAvailable, outcomes_by_arm, wald
from trialtest.inference.baselines.regression import arm_and_terms, arm_of_glm
from trialtest.inference.comparison import Comparison
from trialtest.inference.models.fit import Fit
from trialtest.statistics.base import Sample
from trialtest.statistics.regression import Derivatives, maximize, orthonormal, unexplained
from trialtest.trial import Floats

# The range of the log dispersion. Below it the model is taken for Poisson's.
_LEAST, _MOST = -7.0, 5.0


def _with_events(comparison: Comparison) -> tuple[Sample, Floats]:
    if not all(values.any() for values in outcomes_by_arm(comparison, 2)):
        raise NotAvailable("An arm has no event, so the rate ratio has no estimate.")
    return arm_and_terms(comparison)


def poisson(comparison: Comparison) -> Figures:
    from statsmodels.genmod.families import Poisson
    from statsmodels.genmod.generalized_linear_model import GLM

    sample, design = _with_events(comparison)
    model = GLM(sample.values, design, Poisson(), offset=sample.log_exposure)
    return wald(comparison, "rate-ratio", arm_of_glm(model, "HC0"))


class _NegativeBinomial:
    """Fits at one dispersion after another, each by Newton's method from the last.

    statsmodels would reweight least squares, which at a large dispersion may never settle.
    """

    def __init__(self, sample: Sample, design: Floats) -> None:
        self.counts, self.offset, self.design = sample.values, sample.log_exposure, design
        self.distinct, self.repeats = np.unique(self.counts, return_counts=True)
        self.coefficients = np.zeros(design.shape[1])
        self.coefficients[1] = math.log(self.counts.sum() / np.exp(self.offset).sum())

    def means(self, dispersion: float) -> Floats:
        counts, design = self.counts, self.design

        def derivatives(coefficients: Floats) -> Derivatives:
            linear = design @ coefficients + self.offset
            mean = np.exp(linear)
            inflation, spread = 1 + dispersion * mean, 1 + dispersion * counts
            cumulant = spread * np.log1p(dispersion * mean) / dispersion if dispersion else mean
            return (
                float(np.sum(counts * linear - cumulant)),
                design.T @ ((counts - mean) / inflation),
                (design.T * (mean * spread / inflation**2)) @ design,
            )

        self.coefficients = maximize(derivatives, self.coefficients)
        return np.exp(design @ self.coefficients + self.offset)

    def slope(self, log_dispersion: float) -> float:
        """Of the profile likelihood."""
        from scipy.special import digamma

        size = math.exp(-log_dispersion)
        mean = self.means(1 / size)
        own = self.repeats @ (digamma(self.distinct + size) - digamma(size))
        rest = np.sum((mean - self.counts) / (mean + size) - np.log1p(mean / size))
        return float(-size * (own + rest))

    def arm(self, dispersion: float) -> Fit:
        """With the standard error from the expected information."""
        mean = self.means(dispersion)
        weighted = np.sqrt(mean / (1 + dispersion * mean))[:, None] * self.design
        own = unexplained(weighted[:, 0], orthonormal(weighted[:, 1:]))
        return Fit(estimate=float(self.coefficients[0]), error=float((own @ own) ** -0.5))


def negative_binomial(comparison: Comparison) -> Figures:
    from scipy.optimize import brentq

    model, dispersion = _NegativeBinomial(*_with_events(comparison)), 0.0
    # Profiling also serves where the likeliest dispersion is 0, at which joint fits fail.
    if model.slope(_LEAST) > 0:
        if not model.slope(_MOST) < 0:
            raise NotAvailable("The dispersion has no finite estimate for these outcomes.")
        dispersion = math.exp(brentq(model.slope, _LEAST, _MOST, xtol=1e-12))
    return wald(comparison, "rate-ratio", model.arm(dispersion))
