"""The search over a pair's effect that estimates and intervals share."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trialtest.inference.comparison import Comparison
from trialtest.inference.inversion import Search
from trialtest.inference.methods import MethodName
from trialtest.inference.models.fit import LOG_RATIO_LIMIT
from trialtest.inference.nulls import null_scheme
from trialtest.inference.reference import Tails
from trialtest.inference.sampler import Sampler


def is_adjusted(comparison: Comparison) -> bool:
    analysis = comparison.analysis
    stated = analysis.strata or analysis.covariates
    return bool(stated or comparison.statistic.reads_visits or comparison.holds_attributes)


def get_links(comparison: Comparison) -> tuple[Callable[[float], float], Callable[[float], float]]:
    """The functions from the effect's scale to that of the search, and back."""
    return (float, float) if comparison.effect == "difference" else (math.log, math.exp)


def compute_initial_guess(comparison: Comparison) -> tuple[float, float]:
    """A naive effect and its standard error, on the scale of the search."""
    if is_adjusted(comparison):
        fit = comparison.conventional_model
        if fit.estimated and fit.error > 1000 * comparison.using("ancova").sample().rounding:
            return fit.estimate, fit.error
        comparison = comparison.using("ancova")
    arms = [comparison.values_on(arm) for arm in comparison.arms]
    counts = np.array([max(len(values), 1) for values in arms])
    means = np.array([values.sum() for values in arms]) / counts
    if not comparison.binary:
        within = np.concatenate([values - mean for values, mean in zip(arms, means, strict=True)])
        sd = math.sqrt(np.sum(within**2) / max(counts.sum() - 2, 1))
        guess = float(means[0] - means[1])
        usable = sd > 1000 * comparison.sample().rounding
        return guess, (sd if usable else abs(guess) or 1.0) * math.sqrt(np.sum(1 / counts))
    rates = (means * counts + 0.5) / (counts + 1)
    spread = rates * (1 - rates)
    linked, slopes = {
        "difference": (means, np.ones(2)),
        "risk-ratio": (np.log(rates), 1 / rates),
        "odds-ratio": (np.log(rates / (1 - rates)), 1 / spread),
    }[comparison.effect]
    return float(linked[0] - linked[1]), math.sqrt(np.sum(slopes**2 * spread / counts))


def select_inverted_method(comparison: Comparison) -> MethodName:
    """A shift makes no sense for a binary outcome, so its replay test has nothing to invert."""
    method = comparison.analysis.method
    return "calibrated" if comparison.binary and method == "replay" else method


def build_search_sampler(comparison: Comparison, resamples: int | None, task: str) -> Sampler:
    """`resamples` of None takes the analysis's own."""
    sampler = comparison.sampler(resamples, task)
    if select_inverted_method(comparison) == "replay":
        return sampler.keeping(null_scheme(comparison))
    return replace(sampler, conditions_on_sizes=False)


def build_search(
    comparison: Comparison, test: Callable[[float], Tails], halvings: int
) -> tuple[Search, float]:
    """A search on the link scale, and its initial value. `test` takes the effect itself."""
    guess, standard_error = compute_initial_guess(comparison)
    inverse_link = get_links(comparison)[1]
    is_ratio = comparison.effect != "difference"
    limit = LOG_RATIO_LIMIT if is_ratio else 1.0 if comparison.binary else math.inf
    search = Search(
        lambda value: test(inverse_link(value)), standard_error / 2, halvings, (-limit, limit)
    )
    return search, guess
