"""Baselines for times to an event."""

import contextlib
import math
from dataclasses import replace

import numpy as np

from trialtest.inference.baselines.figures import Figures, NotAvailable, outcomes_by_arm, wald
from trialtest.inference.baselines.regression import NOT_CONVERGED
from trialtest.inference.comparison import Comparison
from trialtest.inference.models.fit import Fit
from trialtest.inference.reference import normal_tails
from trialtest.statistics.base import Sample
from trialtest.trial import Floats


def _with_events(comparison: Comparison) -> tuple[Sample, Floats]:
    outcomes_by_arm(comparison, 1)
    sample = comparison.sample()
    assert sample.outcome.events is not None
    events = sample.outcome.events[sample.rows].astype(float)
    if not events.any():
        raise NotAvailable("There are no events.")
    return sample, events


def cox(comparison: Comparison) -> Figures:
    from statsmodels.duration.hazard_regression import PHReg

    sample, events = _with_events(comparison)
    treated = comparison.treated(sample).astype(float)
    # statsmodels takes a time of 0 for no time at risk.
    ranks = np.unique(sample.values, return_inverse=True)[1] + 1.0
    model = PHReg(ranks, treated[:, None], events, strata=sample.stratum, ties="efron")
    fit = model.fit()
    arm = Fit(estimate=float(fit.params[0]), error=float(fit.bse[0]))
    figures = wald(comparison, "hazard-ratio", arm)
    # Newton's next step.
    if not abs(model.score(fit.params)[0]) * arm.error**2 < 1e-7:
        raise NotAvailable(NOT_CONVERGED)
    return figures


def log_rank(comparison: Comparison) -> Figures:
    from statsmodels.duration.survfunc import survdiff

    sample, events = _with_events(comparison)
    chi_square = survdiff(sample.values, events, comparison.treated(sample), strata=sample.stratum)[
        0
    ]
    # statsmodels gives no direction.
    z = math.copysign(math.sqrt(chi_square), comparison.using("log-rank").observed_statistic())
    # The package's own Cox fit: that of statsmodels takes as long as 100,000 replays.
    with contextlib.suppress(NotAvailable):
        ratio = wald(comparison, "hazard-ratio", comparison.conventional_model)
        return replace(ratio, statistic=z, tails=normal_tails(z))
    return Figures(z, normal_tails(z))
