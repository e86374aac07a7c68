"""One analysis, from its test to its record."""

from dataclasses import replace

import numpy as np

from trialtest.inference import wording
from trialtest.inference.after_looks import (
    IGNORES_LOOKS,
    at_look,
    decides,
    estimate_of,
    ignoring_looks,
    is_final,
    prediction_of,
    rejects,
)
from trialtest.inference.baselines import baselines
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import Course
from trialtest.inference.estimates import Estimate
from trialtest.inference.methods import Method, Verdict, method_of
from trialtest.inference.outcomes import describe_endpoint
from trialtest.inference.patients import describe_analysed
from trialtest.inference.reference import Reference, error_at_share
from trialtest.inference.summaries import histogram
from trialtest.inference.tipping import tipping_table
from trialtest.protocol.stopping import joint_with
from trialtest.results import AnalysisResult, EndpointResult

# A replay distribution is off-centre if its mean is this many standard deviations from 0.
_OFF_CENTRE_SD = 0.25
_UNCENTRED = ("treated-sum", "custom")


def is_open(p_value: float, mc_error: float, alpha: float) -> bool:
    """Whether another seed could well decide otherwise."""
    return abs(p_value - alpha) < 3 * mc_error


def run_test(comparison: Comparison) -> tuple[Method, Verdict]:
    analysis = comparison.analysis
    method = method_of(comparison, analysis.method, analysis.alpha, comparison.sampler())
    return method, method.test(comparison.null_value)


def _describe_outcomes(comparison: Comparison, course: Course) -> EndpointResult:
    levels = None
    if comparison.levels:
        levels = {name: comparison.assigned == arm for name, arm in comparison.numbered.items()}
    return describe_endpoint(course, comparison.analysis.endpoint, comparison.counted, levels)


def _outcomes(comparison: Comparison) -> EndpointResult | None:
    """Unless they are those of the whole trial, by arm."""
    course, counted = comparison.course, comparison.counted
    pending = course.trial.outcomes[comparison.analysis.endpoint].pending
    if not comparison.levels and (counted if pending is None else counted | pending).all():
        return None
    return _describe_outcomes(comparison, course)


def _describe_completed_outcomes(comparison: Comparison) -> EndpointResult | None:
    """The outcomes with each missing one as the worst value, if the analysis takes them so."""
    analysis, course = comparison.analysis, comparison.course
    has_missing = (comparison.counted & ~comparison.recorded.known).any()
    if (
        analysis.missing == "leave-out"
        or comparison.endpoint.type == "continuous"
        or not has_missing
    ):
        return None
    outcomes = {**course.trial.outcomes, analysis.endpoint: comparison.outcome}
    return _describe_outcomes(
        comparison, replace(course, trial=replace(course.trial, outcomes=outcomes))
    )


def _find_null_centre(comparison: Comparison, reference: Reference) -> float | None:
    """The mean of a signed statistic under the null, if it is too far from 0 to overlook."""
    if comparison.statistic.question != "pair" or comparison.statistic.name in _UNCENTRED:
        return None
    is_finite = np.isfinite(reference.values)
    values = reference.values[is_finite]
    weights = None if reference.weights is None else reference.weights[is_finite]
    if not len(values) or (weights is not None and not weights.any()):
        return None
    mean = float(np.average(values, weights=weights))
    variance = float(np.average((values - mean) ** 2, weights=weights))
    sampling_variance = 0.0 if reference.enumerated else variance / len(values)
    threshold = max(_OFF_CENTRE_SD**2 * variance, 16 * sampling_variance, reference.tolerance**2)
    return mean if mean**2 > threshold else None


def analyze_one(comparison: Comparison) -> AnalysisResult:
    analysis, tail, statistic = comparison.analysis, comparison.tail, comparison.statistic
    course = comparison.course
    method, verdict = run_test(comparison)
    p_value = verdict.tails.p_value(tail)
    reference = max(verdict.references, key=lambda r: r.tails.p_value(tail), default=None)
    mc_error = error_at_share(reference, tail, comparison.alpha_share) if reference else 0.0
    look = at_look(comparison, verdict.tails)
    # After an early stop, the statistic ranks only the few replays that stopped alike.
    shown = None if comparison.stagewise and not is_final(course) else reference

    estimate = Estimate()
    if statistic.question == "pair":
        estimate = estimate_of(comparison, analysis.confidence_interval)
    predictions = {
        name: prediction_of(comparison, analysis.prediction_interval, arm)
        for arm, name in enumerate(course.protocol.arms)
        if analysis.prediction_interval
    }
    tipping = analysis.tipping_point and tipping_table(comparison, analysis.tipping_point)
    return AnalysisResult(
        endpoint=analysis.endpoint,
        compare=list(comparison.names),
        question=statistic.question,
        population=wording.population(comparison),
        patients=describe_analysed(comparison),
        outcomes=_outcomes(comparison),
        analysed_outcomes=_describe_completed_outcomes(comparison),
        null_hypothesis=wording.null_hypothesis(comparison),
        assumptions=[*wording.assumptions(comparison), *method.assumptions],
        method=analysis.method,
        method_description=method.description,
        statistic_name=statistic.name,
        statistic_description=wording.statistic(comparison),
        alternative=analysis.alternative,
        two_sided=tail if tail == "equal-tails" or tail == "absolute" else None,
        alpha=analysis.alpha,
        effect=comparison.effect if statistic.question == "pair" else None,
        margin=analysis.margin,
        statistic=verdict.statistic,
        p_value=p_value,
        exact=method.exact,
        reject=rejects(comparison, p_value),
        mc_error=mc_error,
        decision_open=decides(comparison) and is_open(p_value, mc_error, analysis.alpha),
        resamples=reference.resamples if reference else None,
        enumerated=analysis.resamples == "exact" and reference is not None,
        critical_values=verdict.critical_values(tail, analysis.alpha) if shown else None,
        distribution=histogram(shown.values, shown.weights) if shown else None,
        null_centre=_find_null_centre(comparison, shown) if shown else None,
        particles=reference.particles() if reference else None,
        look=look,
        joint_with=joint_with(course.protocol, analysis) if analysis.null_hypothesis else [],
        estimate=estimate.value,
        estimate_method=estimate.method and estimate.method + IGNORES_LOOKS * bool(look),
        confidence_interval=estimate.interval,
        note=estimate.note,
        prediction_intervals=predictions,
        baselines=ignoring_looks(baselines(comparison)) if look else baselines(comparison),
        tipping_point=tipping,
    )
