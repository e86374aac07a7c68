"""What looks do to an analysis's decision, intervals and baselines. Without looks, nothing."""

from dataclasses import replace

from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import Course
from trialtest.inference.confidence import confidence
from trialtest.inference.estimates import ESTIMATE_RESAMPLES, Estimate, estimate_effect
from trialtest.inference.prediction import predict
from trialtest.inference.reference import Tails, at_most
from trialtest.protocol import analysis as schema
from trialtest.results import AtLook, Baseline, Interval, PredictionInterval

IGNORES_LOOKS = " It ignores the looks, and stopping can bias it."


def is_final(course: Course) -> bool:
    return course.look is None or course.look.record.decision == "final"


def decides(comparison: Comparison) -> bool:
    """The stagewise p-value is that of a trial which has ended, so one that goes on has none."""
    look = comparison.course.look
    if look is None or not comparison.stagewise:
        return True
    return look.record.decision not in ("continue", "futility")


def rejects(comparison: Comparison, p_value: float) -> bool:
    return decides(comparison) and at_most(p_value, comparison.analysis.alpha)


def at_look(comparison: Comparison, tails: Tails) -> AtLook | None:
    if comparison.course.look is None:
        return None
    if comparison.stagewise:
        return AtLook(order="stagewise", decides=decides(comparison))
    return AtLook(
        order="split-alpha",
        alpha_share=comparison.alpha_share,
        nominal_p_value=tails.nominal(comparison.tail),
    )


def remove_looks(comparison: Comparison) -> Comparison:
    if comparison.course.look is None:
        return comparison
    return replace(comparison, course=replace(comparison.course, look=None))


def _alone[Request: (schema.ConfidenceInterval, schema.PredictionInterval)](
    comparison: Comparison, request: Request
) -> tuple[Comparison, Request]:
    """The analysis as if this were the only look, at the level that its share of α leaves."""
    look = comparison.course.look
    if look is None:
        return comparison, request
    level = 1 - (1 - request.level) * (look.alpha_share or 1)
    return remove_looks(comparison), request.model_copy(update={"level": min(level, 1 - 1e-15)})


def _labelled[AnyInterval: Interval](
    interval: AnyInterval, course: Course, level: float
) -> AnyInterval:
    if course.look is None:
        return interval
    if not course.look.alpha_share:
        naive = "The interval is naive: it ignores the looks, and this one has no share of α."
        return interval.updated(exact=False, naive=True, assumptions=[*interval.assumptions, naive])
    repeated = (
        f" It is a repeated interval, computed at the level {interval.level:.6g}, so that those of "
        "all looks with a share of α hold together at the stated level."
    )
    return interval.updated(
        level=level, nominal_level=interval.level, method=interval.method + repeated
    )


def estimate_of(
    comparison: Comparison,
    request: schema.ConfidenceInterval | None,
    resamples: int = ESTIMATE_RESAMPLES,
) -> Estimate:
    """`resamples` limits the replays for each value, where there is no `request`."""
    if request is None:
        return estimate_effect(remove_looks(comparison), resamples=resamples)
    estimate = confidence(*_alone(comparison, request))
    if estimate.interval is None:
        return estimate
    return replace(
        estimate, interval=_labelled(estimate.interval, comparison.course, request.level)
    )


def prediction_of(
    comparison: Comparison, request: schema.PredictionInterval, arm: int
) -> PredictionInterval:
    # An arm's next patient is like all of its earlier ones, whichever arms are compared.
    everyone = comparison.analysis.model_copy(update={"counts": "all"})
    interval = predict(*_alone(replace(comparison, analysis=everyone), request), arm)
    return _labelled(interval, comparison.course, request.level)


def ignoring_looks(baselines: dict[str, Baseline]) -> dict[str, Baseline]:
    return {
        name: each.updated(
            assumes=f"{each.assumes} It ignores the looks.", valid_under_adaptation=False
        )
        for name, each in baselines.items()
    }
