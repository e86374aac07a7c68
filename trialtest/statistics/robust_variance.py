"""The HC2 variance of the arm's score in a least-squares regression, for every replay."""

import numpy as np

from trialtest.compiled.jit import allocating
from trialtest.compiled.packs import where
from trialtest.compiled.replays import Replays
from trialtest.statistics.adjusted import ArmProjection
from trialtest.statistics.base import Sample, quotient
from trialtest.trial import Arms, Codes, Floats


@allocating
def _multiply_matrices(left: Floats, right: Floats) -> Floats:
    """left @ right. The last bits of a BLAS product would depend on the batch size."""
    product = np.zeros((len(left), right.shape[1]))
    for i in range(len(left)):
        for k in range(len(right)):
            row, factor, source = product[i], left[i, k], right[k]
            for b in range(len(row)):
                row[b] += factor * source[b]
    return product


@allocating
def _sum_squared_scores(
    arms: Arms,
    treated: int,
    control: int,
    rows: Codes,
    strata: Codes,
    by_patient: Floats,
    by_replay: Floats,
    fitted: Floats,
) -> Floats:
    """Σ (x·e)² / (1 − h), for the adjusted arm x, the residual e and the leverage h.

    The columns of `by_patient` are the residual and 1 − leverage without the arm, then the
    covariates. The rows of `fitted` are the arm's slopes on those, then its mean in each stratum.
    """
    covariate_count = by_patient.shape[1] - 2
    share, slope, inverse_information = by_replay[0], by_replay[1], by_replay[2]
    variance, arm = np.zeros(len(share)), np.empty(len(share))
    for i in range(len(rows)):
        assigned, mean = arms[rows[i]], fitted[covariate_count + strata[i]]
        for b in range(len(arm)):
            otherwise = where(assigned[b] == np.int8(control), -share[b], 0.0)
            arm[b] = where(assigned[b] == np.int8(treated), 1.0 - share[b], otherwise) - mean[b]
        for k in range(covariate_count):
            covariate, coefficient = by_patient[i, 2 + k], fitted[k]
            for b in range(len(arm)):
                arm[b] -= covariate * coefficient[b]
        residual, complement = by_patient[i, 0], by_patient[i, 1]
        for b in range(len(arm)):
            square, error = arm[b] * arm[b], residual - slope[b] * arm[b]
            divisor = complement - square * inverse_information[b]
            variance[b] += square * error * error / where(divisor > 1e-9, divisor, 1e-9)
    return variance


class RobustVariance:
    """The cost for each patient and replay grows with the covariates, and not with the strata."""

    def __init__(self, sample: Sample, residuals: Floats) -> None:
        design = sample.terms.design
        _, strata, sizes = np.unique(sample.stratum, return_inverse=True, return_counts=True)
        means = np.array([np.bincount(strata, column) / sizes for column in design.T]).T
        # Within strata the orthonormal design has singular values of 1 (covariates) and 0.
        covariates, singular_values, loadings = np.linalg.svd(design - means[strata], False)
        is_covariate = singular_values > 0.5
        self._sample, self._strata = sample, strata.astype(np.int32)
        self._loadings = np.ascontiguousarray(np.r_[loadings[is_covariate], means])
        self._by_patient = np.ascontiguousarray(
            np.c_[residuals, 1 - np.sum(design**2, axis=1), covariates[:, is_covariate]]
        )

    def __call__(self, replays: Replays, arm: ArmProjection) -> Floats:
        inverse_information = quotient(np.ones(1), arm.information)
        treated, control = self._sample.arms
        return _sum_squared_scores(
            replays.by_record,
            treated,
            control,
            self._sample.rows,
            self._strata,
            self._by_patient,
            np.array([arm.treated_share, arm.score * inverse_information, inverse_information]),
            _multiply_matrices(self._loadings, np.ascontiguousarray(arm.coefficients)),
        )
