"""The rate ratio of a Poisson regression, with a score test whose variance is empirical."""

import math

import numpy as np

from trialtest.inference.models.fit import Fit, from_score, has_few_outcomes
from trialtest.inference.skewness import is_skewed
from trialtest.statistics.base import Sample, quotient
from trialtest.statistics.regression import Derivatives, maximize, orthonormal, unexplained
from trialtest.trial import Flags, Floats


class _ProfileLikelihood:
    """Each stratum's rate has a closed form, so the cost does not grow with their number."""

    def __init__(self, sample: Sample) -> None:
        self.counts = sample.values
        self.strata = np.unique(sample.stratum, return_inverse=True)[1]
        self.totals = np.bincount(self.strata, self.counts)
        centred = self.centre(sample.terms.of_covariates.basis, np.ones(len(self.counts)))
        # A covariate that is constant within strata leaves only rounding errors.
        vectors, singular_values, _ = np.linalg.svd(centred, False)
        self.covariates: Floats = vectors[:, singular_values > 1e-9]

    def centre(self, columns: Floats, weights: Floats) -> Floats:
        """[patient, column], less its weighted means within strata."""
        sizes = np.bincount(self.strata, weights)
        means = [quotient(np.bincount(self.strata, weights * x), sizes) for x in columns.T]
        return columns - np.reshape(means, (len(means), len(sizes))).T[self.strata]

    def _compute_shares(self, linear: Floats) -> Floats:
        """Each patient's share of the stratum's expected events."""
        relative = np.exp(np.maximum(linear - linear.max(), -700))
        return np.asarray(relative / np.bincount(self.strata, relative)[self.strata])

    def fit_shares(self, offset: Floats) -> Floats:
        def compute_derivatives(coefficients: Floats) -> Derivatives:
            shares = self._compute_shares(self.covariates @ coefficients + offset)
            means, centred = shares * self.totals[self.strata], self.centre(self.covariates, shares)
            return (
                float(self.counts @ np.log(shares)),
                centred.T @ (self.counts - means),
                (centred.T * means) @ centred,
            )

        if not self.covariates.size:
            return self._compute_shares(offset)
        coefficients = maximize(compute_derivatives, np.zeros(self.covariates.shape[1]))
        return self._compute_shares(self.covariates @ coefficients + offset)


def fit_poisson(sample: Sample, treated: Flags) -> Fit:
    name = "a Poisson regression, with a score test whose variance is empirical"
    assumes = "Counts grow in proportion to exposure, and the arms are large."
    if treated.all() or not treated.any():
        return Fit(name, assumes)
    model, is_sparse = _ProfileLikelihood(sample), has_few_outcomes(sample)
    columns, log_exposure = np.c_[treated, model.covariates], sample.log_exposure
    needs_pooling = is_sparse or is_skewed(sample.values, treated)
    is_informative = model.totals > 0
    parameter_count = int(is_informative.sum()) + model.covariates.shape[1]
    freedom = max(int(is_informative[model.strata].sum()) - parameter_count, 1)

    def compute_score(log_ratio: float) -> float:
        shares = model.fit_shares(log_exposure + log_ratio * treated)
        means = shares * model.totals[model.strata]
        roots, residuals = np.sqrt(means + 1e-300), sample.values - means
        weighted = roots[:, None] * model.centre(columns, shares)
        basis = orthonormal(weighted[:, 1:])
        arm = unexplained(weighted[:, 0], basis)
        if (information := float(arm @ arm)) <= 1e-8 * len(arm):
            return 0.0
        squares = (arm * residuals / roots) ** 2
        if is_sparse:
            # A small stratum's own fit shrinks its residuals.
            squares /= np.maximum(1 - shares - np.sum(basis**2, axis=1), 0.1)
        # The empirical variance allows for overdispersion, but fails where events are few.
        variance = max(information, float(squares.sum()))
        if needs_pooling:
            # It is also too small whenever the smaller arm happens to lack the high counts.
            variance = max(
                variance, information * float(np.sum((residuals / roots) ** 2)) / freedom
            )
        return float(residuals @ treated) / math.sqrt(variance)

    return from_score(name, assumes, compute_score)
