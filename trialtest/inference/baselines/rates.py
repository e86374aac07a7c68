"""Baselines that compare event rates."""

import math
from statistics import NormalDist

import numpy as np

from trialtest.inference.baselines.figures import (
    Figures,
    NotAvailable,
    outcomes_by_arm,
    upper_tail,
    wald,
)
from trialtest.inference.baselines.regression import arm_and_terms, arm_of_glm, require_few_terms
from trialtest.inference.comparison import Comparison
from trialtest.inference.estimates import compute_raw_effect
from trialtest.inference.rates import CONTRASTS, Table
from trialtest.inference.reference import normal_tails


def z_test(comparison: Comparison) -> Figures:
    """In closed form, since a simulation calls it for every trial."""
    arms = outcomes_by_arm(comparison, 1)
    (x1, n1), (x0, n0) = cells = [(float(values.sum()), len(values)) for values in arms]
    if comparison.analysis.margin is None:
        pooled = (x1 + x0) / (n1 + n0)
        variance = pooled * (1 - pooled) * (1 / n1 + 1 / n0)
        z = (x1 / n1 - x0 / n0) / math.sqrt(variance) if variance else math.nan
    else:
        events, counts = np.array(cells).T[:, :, None]
        z = CONTRASTS[comparison.effect](comparison.null_value).score(Table(events, counts))[0]
    return Figures(
        z,
        normal_tails(z),
        comparison.effect,
        compute_raw_effect(comparison),
        interval=lambda alpha: _interval(comparison.effect, x1, n1, x0, n0, alpha),
    )


def _interval(
    effect: str, x1: float, n1: int, x0: float, n0: int, alpha: float
) -> tuple[float, float]:
    z, p1, p0 = NormalDist().inv_cdf(1 - alpha / 2), x1 / n1, x0 / n0
    if effect == "difference":
        (low1, high1), (low0, high0) = _wilson(x1, n1, z), _wilson(x0, n0, z)
        below, above = math.hypot(p1 - low1, high0 - p0), math.hypot(high1 - p1, p0 - low0)
        return p1 - p0 - below, p1 - p0 + above
    odds = effect == "odds-ratio"
    if not (x1 and x0) or (odds and 1 in (p1, p0)):
        return math.nan, math.nan
    ratio = p1 / p0 * ((1 - p0) / (1 - p1) if odds else 1)
    rest = 1 / (n1 - x1) + 1 / (n0 - x0) if odds else -1 / n1 - 1 / n0
    factor = math.exp(z * math.sqrt(max(1 / x1 + 1 / x0 + rest, 0)))
    return ratio / factor, ratio * factor


def _wilson(events: float, size: int, z: float) -> tuple[float, float]:
    centre, half = events + z**2 / 2, z * math.sqrt(events * (1 - events / size) + z**2 / 4)
    return (centre - half) / (size + z**2), (centre + half) / (size + z**2)


def logistic(comparison: Comparison) -> Figures:
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    if any(values.min() == values.max() for values in outcomes_by_arm(comparison, 1)):
        raise NotAvailable("An arm has only events, or none, so the odds ratio has no estimate.")
    sample, design = arm_and_terms(comparison)
    require_few_terms(comparison)
    return wald(comparison, "odds-ratio", arm_of_glm(GLM(sample.values, design, Binomial())))


def cmh(comparison: Comparison) -> Figures:
    from statsmodels.stats.contingency_tables import StratifiedTable

    sample = comparison.sample()
    tables = np.zeros((2, 2, int(sample.stratum.max(initial=0)) + 1))
    cells = 1 - comparison.treated(sample), 1 - sample.values.astype(int), sample.stratum
    np.add.at(tables, cells, 1)
    tables = tables[:, :, tables.sum(axis=1).all(axis=0)]
    if not tables.size:
        raise NotAvailable("No stratum has an outcome on both arms.")
    table = StratifiedTable(tables)
    ratio = float(table.oddsratio_pooled)
    z = math.copysign(math.sqrt(table.test_null_odds().statistic), ratio - 1)
    if not 0 < ratio < math.inf:
        return Figures(z, normal_tails(z))
    return Figures(z, normal_tails(z), "odds-ratio", ratio, None, table.oddsratio_pooled_confint)


def chi_square(comparison: Comparison) -> Figures:
    from statsmodels.stats.proportion import proportions_chisquare

    arms = outcomes_by_arm(comparison, 1)
    events, counts = np.array([[values.sum(), len(values)] for values in arms]).T
    if events.sum() in (0, counts.sum()):
        raise NotAvailable("Every patient has the same outcome.")
    statistic, p_value, _ = proportions_chisquare(events, counts)
    return Figures(statistic, upper_tail(p_value))
