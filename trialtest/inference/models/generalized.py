"""Effects on event rates, adjusted by logistic regression."""

import math
from dataclasses import replace

import numpy as np

from trialtest.inference.models.fit import Fit, from_score
from trialtest.inference.rates import CONTRASTS, Table
from trialtest.inference.skewness import correct_skewness
from trialtest.statistics.base import Sample
from trialtest.statistics.regression import (
    generalized,
    inverse_link,
    orthonormal,
    unexplained,
)
from trialtest.trial import Flags

# Σ p(1 − p) over the patients, for each parameter of a logistic regression.
_MIN_INFORMATION_PER_TERM = 1.5
# Events, and non-events, on each arm.
_MIN_CELL_FOR_WALD = 30


def logistic(sample: Sample, treated: Flags) -> Fit:
    name = "a logistic regression, with Rao's score test"
    assumes = "The model is right, and the arms are large. The odds ratio is given the covariates."
    if treated.all() or not treated.any():
        return Fit(name, assumes)
    design = sample.terms.design

    def score(log_ratio: float) -> float:
        fit = generalized(sample.values, design, "logit", np.where(treated, log_ratio, 0.0))
        roots = np.sqrt(fit.variances + 1e-300)
        arm = unexplained(roots * treated, orthonormal(roots[:, None] * design))
        if (information := float(arm @ arm)) <= 1e-8 * len(arm):
            return 0.0
        return float((sample.values - fit.means) @ treated) / math.sqrt(information)

    return from_score(name, assumes, score)


def standardized(sample: Sample, treated: Flags, effect: str) -> Fit | None:
    """Each arm's predicted risk, averaged over all patients. None if the data are too sparse."""
    if any(len(np.unique(sample.values[own])) < 2 for own in (treated, ~treated)):
        return None
    others, size = sample.terms.design, len(treated)
    if np.sum(unexplained(treated.astype(float), others) ** 2) <= 1e-8 * size:
        return None
    design = np.c_[treated, others]
    fit = generalized(sample.values, design, "logit", np.zeros(size))
    # Near separation the residuals vanish, and the standard error with them.
    if fit.variances.sum() < _MIN_INFORMATION_PER_TERM * design.shape[1]:
        return None
    leverage = np.sum(orthonormal(np.sqrt(fit.variances)[:, None] * design) ** 2, axis=1)
    # Fitted residuals are too small: this is the correction of HC3.
    residuals = (sample.values - fit.means) / np.maximum(1 - leverage, 0.1)
    mean_risks, linked, influences = [], [], []
    information = (design.T * fit.variances) @ design
    for arm in (1, 0):
        counterfactual = np.c_[np.full(size, arm), others]
        _, risks, slopes = inverse_link(counterfactual @ fit.coefficients, "logit")
        mean_risks.append(risk := float(risks.mean()))
        linked.append(risk if effect == "difference" else math.log(risk))
        # The delta method, which also holds where the allocation ratio differs between strata.
        gradient = np.linalg.lstsq(information, counterfactual.T @ slopes, rcond=1e-12)[0]
        influence = design @ gradient * residuals + risks
        influences.append(influence if effect == "difference" else influence / risk)
    wald = Fit(
        "a logistic regression, standardized over the patients, with robust errors",
        "The arms are large. The model need not be right.",
        linked[0] - linked[1],
        float(np.std(influences[0] - influences[1], ddof=1)) / math.sqrt(size),
    )
    counts = np.array([[treated.sum()], [(~treated).sum()]], float)
    events = np.array([[sample.values[own].sum()] for own in (treated, ~treated)])
    if min(events.min(), (counts - events).min()) >= _MIN_CELL_FOR_WALD:
        return wald
    return _with_score_test(wald, Table(counts * np.array(mean_risks)[:, None], counts), effect)


def _with_score_test(wald: Fit, table: Table, effect: str) -> Fit:
    """Take the variance at the tested effect, since near 0 or 1 it changes fast with the risks.

    `table` holds the standardized risks. Miettinen and Nurminen's score on it is scaled by the
    precision that the covariates gain at the estimate.
    """
    risks = table.rates
    variances = risks * (1 - risks) / table.counts / (1 if effect == "difference" else risks**2)
    gain = math.sqrt(variances.sum()) / wald.error
    is_difference = effect == "difference"

    def compute_score(linked: float) -> float:
        contrast = CONTRASTS[effect](linked if is_difference else math.exp(linked))
        return correct_skewness(
            gain * float(contrast.score(table)[0]), contrast.compute_skewness(table)
        )

    name = "a logistic regression, standardized over the patients, with a score test for few events"
    return replace(wald, name=name, score=compute_score, limit=1.0 if is_difference else wald.limit)
