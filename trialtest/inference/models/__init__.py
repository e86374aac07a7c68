"""Large-sample models of an effect, for the estimates and intervals that no replay can give."""

from dataclasses import replace

from trialtest.inference.models import cox, generalized, linear, mantel_haenszel, ordinal
from trialtest.inference.models.conditional_logistic import fit_conditional_logistic
from trialtest.inference.models.fit import Fit, has_few_outcomes, has_sparse_strata
from trialtest.inference.models.poisson import fit_poisson
from trialtest.inference.skewness import is_skewed
from trialtest.protocol.effects import Effect
from trialtest.statistics.base import Sample
from trialtest.trial import Flags


def fit_model(sample: Sample, treated: Flags, outcome_type: str, effect: Effect) -> Fit:
    """The usual model for one outcome a patient, with the sample's strata and covariates."""
    is_sparse = has_sparse_strata(sample)
    match outcome_type:
        case "time-to-event":
            return cox.cox(sample, treated)
        case "ordinal":
            is_regular = not (has_few_outcomes(sample) or is_skewed(sample.values, treated))
            if is_regular and (fit := ordinal.proportional_odds(sample, treated)).estimated:
                return fit
            return fit_conditional_logistic(sample, treated)
        case "count":
            return fit_poisson(sample, treated)
        case "continuous":
            return linear.least_squares(sample, treated)
    if sample.covariates is None:
        return mantel_haenszel.stratified(sample, treated, effect)
    if effect == "odds-ratio":
        return (fit_conditional_logistic if is_sparse else generalized.logistic)(sample, treated)
    if not is_sparse and (standardized := generalized.standardized(sample, treated, effect)):
        return standardized
    fit = mantel_haenszel.stratified(sample, treated, effect)
    return replace(fit, name=f"{fit.name}, as the data are too sparse to adjust for the covariates")
