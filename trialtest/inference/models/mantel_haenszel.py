"""Effects on an event rate within strata, by scores that hold when strata are small."""

import math
from dataclasses import replace

import numpy as np

from trialtest.inference.models.fit import LOG_RATIO_LIMIT, Fit, from_score
from trialtest.inference.rates import CONTRASTS, Table
from trialtest.inference.skewness import correct_skewness, is_skewed
from trialtest.statistics.base import Sample, quotient, standardize
from trialtest.trial import Flags

_ASSUMES = "The effect is the same in every stratum, and the arms are large."


def stratified(sample: Sample, treated: Flags, effect: str) -> Fit:
    """The estimates are those of Mantel and Haenszel."""
    cells, size = 2 * sample.stratum + ~treated, 2 * int(sample.stratum.max(initial=0)) + 2
    events, counts = (
        np.bincount(cells, weights, size).reshape(-1, 2).T.astype(float)
        for weights in (sample.values, None)
    )
    both = counts.all(axis=0)
    table = Table(events[:, both], counts[:, both])
    test = "Sato's test" if effect == "odds-ratio" else "Miettinen and Nurminen's score test"
    estimator = "odds ratio" if effect == "odds-ratio" else "weights"
    inverse_link = float if effect == "difference" else math.exp

    def compute_score(linked: float) -> float:
        value = inverse_link(linked)
        return _sato(table, value) if effect == "odds-ratio" else _score(table, effect, value)

    def compute_deviate(linked: float) -> float:
        contrast = CONTRASTS[effect](inverse_link(linked))
        weights = table.counts.prod(axis=0) / table.counts.sum(axis=0)
        if effect == "odds-ratio":
            # Each stratum counts by its information on the log odds ratio.
            control = contrast.fit(table)
            weights = quotient(control * (1 - control), contrast.parts(table)[1])
        return correct_skewness(compute_score(linked), contrast.compute_skewness(table, weights))

    name = f"Mantel and Haenszel's {estimator}, with {test}"
    fit = from_score(
        name, _ASSUMES, compute_score, 1.0 if effect == "difference" else LOG_RATIO_LIMIT
    )
    if not is_skewed(sample.values, treated):
        return fit
    return replace(fit, name=f"{name}, corrected for skewness", score=compute_deviate)


def _score(table: Table, effect: str, value: float) -> float:
    size = table.counts.sum(axis=0)
    weights = table.counts.prod(axis=0) / size
    difference, variance = CONTRASTS[effect](value).parts(table)
    spread = np.sum(weights**2 * variance * size / (size - 1))
    return float(standardize(np.sum(weights * difference), spread))


def _sato(table: Table, ratio: float) -> float:
    (a, c), (b, d) = table.events, table.counts - table.events
    size = table.counts.sum(axis=0)
    r, s = a * d / size, b * c / size
    spread = np.sum(((b + c + 1) * r + (a + d + 1) * s) / size)
    return float(standardize(np.sum(r - ratio * s), ratio * spread))
