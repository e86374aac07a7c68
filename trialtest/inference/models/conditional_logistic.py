"""A common odds ratio from pairs of patients within strata, which holds when strata are small.

With a parameter for each of many small strata, maximum likelihood inflates an odds ratio. Given
that one of two patients in a stratum is above a cut point, which one it is does not depend on the
stratum (Liang 1987). Without covariates this is Mantel and Haenszel's estimate, and for an
ordinal outcome Liu and Agresti's.
"""

import math

import numpy as np

from trialtest.inference.models.fit import Fit, from_score
from trialtest.statistics.base import Sample
from trialtest.statistics.regression import (
    Derivatives,
    inverse_link,
    maximize,
    orthonormal,
    unexplained,
)
from trialtest.trial import Codes, Flags, Floats

# Larger strata are split in order of enrolment, so that the pairs grow linearly with the patients.
_MAX_STRATUM_SIZE = 40
_MAX_VARIANCE_INFLATION = 1.5


def _list_discordant_pairs(sample: Sample) -> tuple[Codes, Codes, Floats, Codes]:
    """Each pair's higher and lower patient and its number of cut points; each patient's group."""
    order = np.argsort(sample.stratum, kind="stable").astype(np.int32)
    strata = sample.stratum[order]
    ranks, sizes = (
        np.arange(len(order)) - np.searchsorted(strata, strata),
        np.bincount(strata)[strata],
    )
    parts = ranks * -(-sizes // _MAX_STRATUM_SIZE) // sizes
    groups = np.cumsum((ranks == 0) | (np.diff(parts, prepend=0) != 0))
    lags = range(1, _MAX_STRATUM_SIZE)
    firsts = [np.flatnonzero(groups[:-lag] == groups[lag:]) for lag in lags]
    first = np.concatenate(firsts)
    second = np.concatenate([indices + lag for indices, lag in zip(firsts, lags, strict=True)])
    levels = np.unique(sample.values[order], return_inverse=True)[1]
    gaps = levels[first] - levels[second]
    higher, lower = np.where(gaps > 0, [first, second], [second, first])[:, gaps != 0]
    cut_point_counts = np.abs(gaps[gaps != 0]).astype(float)
    return order[higher], order[lower], cut_point_counts, groups[np.argsort(order)].astype(np.int32)


def fit_conditional_logistic(sample: Sample, treated: Flags) -> Fit:
    name = "a logistic model for pairs of patients within strata, with a score test"
    assumes = (
        "The odds ratio is the same in every stratum and at every cut point, and many strata have "
        "outcomes that differ."
    )
    higher, lower, cut_point_counts, groups = _list_discordant_pairs(sample)
    sizes, treated_counts = (np.bincount(groups, each)[groups[higher]] for each in (None, treated))
    weights = cut_point_counts / sizes
    other_arm_sizes = np.where(treated[higher], sizes - treated_counts, treated_counts)
    arm = treated[higher].astype(float) - treated[lower]
    if not arm.any():
        return Fit(name, assumes)
    covariates = sample.terms.of_covariates.basis
    differences = covariates[higher] - covariates[lower]
    # A covariate that is constant within strata leaves only rounding errors.
    vectors, singular_values, _ = np.linalg.svd(differences, False)
    design = vectors[:, singular_values > 1e-9]

    def compute_score(log_ratio: float) -> float:
        def compute_derivatives(coefficients: Floats) -> Derivatives:
            linear = design @ coefficients + log_ratio * arm
            cumulant, mean, variance = inverse_link(linear, "logit")
            return (
                float(np.sum(weights * (linear - cumulant))),
                design.T @ (weights * (1 - mean)),
                (design.T * weights * variance) @ design,
            )

        linear = log_ratio * arm
        if design.size:
            linear = linear + design @ maximize(compute_derivatives, np.zeros(design.shape[1]))
        _, residuals, variances = inverse_link(-linear, "logit")
        roots = np.sqrt(weights * variances + 1e-300)
        adjusted = unexplained(roots * arm, orthonormal(roots[:, None] * design))
        if adjusted @ adjusted <= 1e-10:
            return 0.0
        scores = weights * residuals * adjusted / roots
        # Two pairs are correlated only if they share a patient.
        by_patient = np.bincount(np.r_[higher, lower], np.r_[scores, scores])
        empirical = float(by_patient @ by_patient - scores @ scores)
        # That collapses when an arm has few events. Under the model, the covariance of two pairs
        # that share a patient follows from whether their other two patients differ (Sato 1990).
        arm_variance = 1 / math.cosh(log_ratio / 2) ** 2
        multiples = np.where(arm == 0, other_arm_sizes * arm_variance, 1.0)
        expected = float(np.sum(weights**2 * variances * multiples))
        # The empirical variance grows with the score, and uncapped would leave intervals open.
        variance = min(max(empirical, expected), _MAX_VARIANCE_INFLATION * expected)
        return float(scores.sum()) / math.sqrt(variance) if variance else 0.0

    return from_score(name, assumes, compute_score)
