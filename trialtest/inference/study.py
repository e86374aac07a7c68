"""All of a protocol's analyses."""

from dataclasses import replace

import numpy as np

from trialtest.engine.executor import Runner
from trialtest.errors import TrialtestError
from trialtest.inference.analysis import analyze_one, is_open
from trialtest.inference.assignments import check_assignments
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import course_of
from trialtest.inference.disclosure import DEFAULT_RESOLUTION, Resolution
from trialtest.inference.looks import checked_course, until_stopped
from trialtest.inference.multiplicity import PValue, adjust
from trialtest.inference.outcomes import describe_endpoint
from trialtest.inference.patients import describe_characteristics, describe_flow
from trialtest.inference.reference import at_most
from trialtest.inference.summaries import describe_conduct, describe_design
from trialtest.inference.workload import track_workload
from trialtest.policy.appendix import judge_policy
from trialtest.protocol import Protocol
from trialtest.results import AnalysisResult, StudyResults
from trialtest.trial import Trial

_CALLING_THREAD = Runner()


def check_trial(protocol: Protocol, trial: Trial) -> None:
    """Check the assignments and the looks' cut-offs, and compute no statistic."""
    course = course_of(protocol, trial)
    check_assignments(course)
    until_stopped(course, blinded=True)


def analyze_trial(
    protocol: Protocol,
    trial: Trial,
    runner: Runner = _CALLING_THREAD,
    resolution: Resolution = DEFAULT_RESOLUTION,
) -> StudyResults:
    course, evidence = checked_course(protocol, trial)
    course = replace(course, resolution=resolution)
    with track_workload(protocol, runner) as runners:
        comparisons = {
            each.id: Comparison(course, each, runners[each.id]) for each in protocol.analyses
        }
        # A copy takes its samples and models with it, and so frees them for the next analysis.
        results = {name: _named(replace(each)) for name, each in comparisons.items()}
    raw = {name: _for_family(each) for name, each in results.items()}
    families = {}
    for family in protocol.multiplicity:
        adjusted, families[family.id] = adjust(family, comparisons, raw)
        for name, p_value in adjusted.items():
            results[name] = _in_family(results[name], family.id, p_value)
    sizes = np.bincount(course.trial.assigned, minlength=len(protocol.arms)).tolist()
    return StudyResults(
        study_id=protocol.study.id,
        study_title=protocol.study.title,
        seed=protocol.seed,
        arms=list(protocol.arms),
        patients=dict(zip(protocol.arms, sizes, strict=True)),
        flow=describe_flow(course),
        characteristics=describe_characteristics(course),
        design=describe_design(course),
        conduct=describe_conduct(course, evidence),
        interim=course.look.record if course.look else None,
        endpoints={name: describe_endpoint(course, name) for name in sorted(protocol.endpoints)},
        analyses=results,
        families=families,
        policy=judge_policy(protocol, course.trial, course.probabilities),
    )


def _named(comparison: Comparison) -> AnalysisResult:
    try:
        return analyze_one(comparison)
    except TrialtestError as error:
        raise type(error)(f"Analysis {comparison.analysis.id!r}: {error}") from None


def _for_family(result: AnalysisResult) -> PValue:
    if result.look and not result.look.decides:
        return PValue(1.0, 0.0)
    return PValue(result.p_value, result.mc_error)


def _in_family(result: AnalysisResult, family: str, adjusted: PValue) -> AnalysisResult:
    return result.updated(
        family=family,
        adjusted_p_value=adjusted.p_value,
        reject=at_most(adjusted.p_value, result.alpha),
        decision_open=is_open(adjusted.p_value, adjusted.mc_error, result.alpha),
    )
