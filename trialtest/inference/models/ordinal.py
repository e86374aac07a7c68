"""The common odds ratio of a higher level."""

import math
from dataclasses import replace

import numpy as np

from trialtest.inference.models.fit import SEPARATED, Fit
from trialtest.statistics.base import Sample
from trialtest.statistics.proportional_odds import ProportionalOdds
from trialtest.statistics.regression import unexplained
from trialtest.trial import Flags


def proportional_odds(sample: Sample, treated: Flags) -> Fit:
    """Without an estimate if the arms' levels do not overlap."""
    blank = Fit(
        "a proportional-odds model for a higher level, with Wald's test",
        "The odds ratio is the same at every level, and the arms are large.",
    )
    if len(np.unique(sample.values)) < 2:
        return blank
    others, arm = sample.terms.basis, treated - treated.mean()
    if np.sum(unexplained(arm, others) ** 2) <= 1e-8 * len(arm):
        return blank
    model = ProportionalOdds(sample.values, np.c_[arm, others])
    estimate, size = float(model.parameters[0]), len(model.parameters)
    error = math.sqrt(abs(np.linalg.inv(model.information + 1e-10 * np.eye(size))[0, 0]))
    return replace(blank, estimate=estimate, error=error) if error < SEPARATED else blank
