"""Conventional analyses, shown beside the result. No decision rests on them."""

import warnings
from collections.abc import Callable

import numpy as np

from trialtest.inference.baselines import adaptive, counts, means, ordered, rates, survival
from trialtest.inference.baselines.figures import Figures, NotAvailable
from trialtest.inference.comparison import Comparison
from trialtest.protocol.baselines import BASELINES, baselines_of
from trialtest.results import Baseline

_COMPUTE: dict[str, Callable[[Comparison], Figures]] = {
    "t-test": means.t_test,
    "ols": means.ols,
    "anova": means.anova,
    "z-test": rates.z_test,
    "logistic": rates.logistic,
    "chi-square": rates.chi_square,
    "cmh": rates.cmh,
    "ancova": means.ancova,
    "mmrm": means.mmrm,
    "rubin": means.rubin,
    "log-rank": survival.log_rank,
    "cox": survival.cox,
    "proportional-odds": ordered.proportional_odds,
    "brunner-munzel": ordered.brunner_munzel,
    "negative-binomial": counts.negative_binomial,
    "poisson": counts.poisson,
    "aipw": adaptive.aipw,
    "hoeffding": adaptive.hoeffding,
}


def baselines(comparison: Comparison) -> dict[str, Baseline]:
    names = baselines_of(comparison.analysis, comparison.endpoint)
    return {name: _baseline(name, comparison) for name in names}


def _baseline(name: str, comparison: Comparison) -> Baseline:
    kind = BASELINES[name]
    record = Baseline(title=kind.title, assumes=kind.assumes, valid_under_adaptation=kind.valid)
    if (name == "mmrm") != comparison.statistic.reads_visits:
        # Only the mixed model reads the visits before the target.
        comparison = comparison.using("mmrm-score" if name == "mmrm" else "ancova")
    try:
        # Degenerate data make statsmodels warn and give NaN, which `Figures` turns into a note.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return _COMPUTE[name](comparison).fill(record, comparison)
    except NotAvailable as reason:
        return record.updated(note=str(reason))
    except np.linalg.LinAlgError:
        return record.updated(note="The outcomes vary too little for this test.")
