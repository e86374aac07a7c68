"""Baselines for ranks and ordinal outcomes."""

from trialtest.inference.baselines.figures import Figures, outcomes_by_arm, symmetric_tails, wald
from trialtest.inference.baselines.regression import require_few_terms
from trialtest.inference.comparison import Comparison
from trialtest.inference.models import ordinal


def brunner_munzel(comparison: Comparison) -> Figures:
    from statsmodels.stats.nonparametric import rank_compare_2indep

    result = rank_compare_2indep(*outcomes_by_arm(comparison, 2))
    return Figures(result.statistic, symmetric_tails(result.statistic, result.pvalue))


def proportional_odds(comparison: Comparison) -> Figures:
    """statsmodels fits this by numerical differences, whose later digits vary by machine."""
    require_few_terms(comparison)
    sample = comparison.sample()
    return wald(
        comparison, "odds-ratio", ordinal.proportional_odds(sample, comparison.treated(sample))
    )
