"""Refuses an analysis that would be invalid or powerless under the protocol's design."""

from collections.abc import Iterator

from trialtest.designs.adaptive import Adaptive
from trialtest.errors import Problem, suggest
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.attributes import misnamed_levels
from trialtest.protocol.baselines import BASELINES, fitting_baselines
from trialtest.protocol.context_checks import context_problems
from trialtest.protocol.effects import EFFECTS
from trialtest.protocol.model import Protocol
from trialtest.protocol.names import unknown
from trialtest.protocol.outcome_checks import outcome_problems
from trialtest.protocol.stopping import joint_with
from trialtest.statistics import STATISTICS
from trialtest.statistics.mixed_model import MAX_MODEL_VISITS

_WEIGHTED = " with `statistic: propensity-weighted`"
_NOT_STUDENTIZED = ("mean-difference", "treated-sum", "correlation", "wilcoxon")
_POOLED = ("studentized", "ancova", "cmh", "logistic-score", "poisson-score")


def analysis_problems(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    if wrong := list(misnamed(protocol, analysis)):
        yield from wrong
        return
    for check in (_statistic, _resamples, _method, _steering, _effect, _intervals, _baselines):
        yield from check(protocol, analysis)
    yield from outcome_problems(protocol, analysis)
    yield from context_problems(protocol, analysis)


def misnamed(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    yield from unknown(("endpoint",), "endpoint", analysis.endpoint, protocol.endpoints)
    yield from unknown(("statistic",), "statistic", analysis.statistic, STATISTICS)
    cure = "Define it in `populations`."
    yield from unknown(
        ("population",), "population", analysis.population, protocol.populations, cure
    )
    if analysis.attribute:
        yield from misnamed_levels(protocol.attributes, analysis)
    for index, arm in enumerate(analysis.compare or ()):
        if arm not in protocol.arms and not analysis.attribute:
            hint = suggest(arm, protocol.arms)
            yield Problem(("compare", index), f"{arm!r} is not in `arms`. {hint}")
    for index, name in enumerate(analysis.baselines or ()):
        yield from unknown(("baselines", index), "baseline", name, BASELINES)


def _statistic(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    statistic, arms = analysis.definition, protocol.compared(analysis)
    endpoint = protocol.endpoints[analysis.endpoint]
    if len(set(arms)) < max(len(arms), 1 if statistic.question == "drift" else 2):
        yield Problem(("compare",), "List two or more different arms.")
    elif statistic.question == "pair" and len(arms) > 2:
        yield Problem(
            ("statistic",),
            f"{statistic.name} compares two arms, and this analysis has {len(arms)}. Name two in "
            "`compare`"
            + ", or use `f` or `max-t` to test that all are alike"
            * (endpoint.type in STATISTICS["f"].outcome_types)
            + ".",
        )
    if endpoint.type not in statistic.outcome_types:
        fitting = [name for name, each in STATISTICS.items() if endpoint.type in each.outcome_types]
        fitting.sort(key="custom".__eq__)
        yield Problem(
            ("statistic",),
            f"{statistic.name} does not fit a {endpoint.type} endpoint. "
            f"Choose from: {', '.join(fitting)}.",
        )
    visits = len(getattr(endpoint, "visits", ()))
    if statistic.reads_visits and endpoint.type == "continuous" and not visits:
        yield Problem(
            ("statistic",),
            f"{statistic.name} needs repeated measures. Give the endpoint `visit`, `visits` and "
            "`target_visit`, or use `ancova`.",
        )
    if visits > MAX_MODEL_VISITS and (
        statistic.reads_visits or "mmrm" in (analysis.baselines or ())
    ):
        yield Problem(("endpoint",), f"A mixed model takes {MAX_MODEL_VISITS} visits. List fewer.")
    if endpoint.type == "time-to-event" and analysis.shuffle:
        yield Problem(
            ("shuffle",),
            "Patients who enrol later are followed for less time, so times to an event cannot be "
            "shuffled. Remove this.",
        )
    if statistic.two_sided_only and analysis.alternative != "two-sided":
        yield Problem(
            ("alternative",),
            f"{statistic.name} has no direction. Use `two-sided`, or the statistic `max-t`.",
        )
    if analysis.covariates and not statistic.takes_covariates:
        yield Problem(("covariates",), f"{statistic.name} uses no covariates. Remove them.")
    if analysis.strata and not statistic.takes_strata:
        yield Problem(("strata",), f"{statistic.name} uses no strata. Remove them.")
    if analysis.variance == "pooled" and statistic.name != "ancova":
        yield Problem(
            ("variance",), f"variance applies to ancova, not {statistic.name}. Remove it."
        )
    if statistic.question == "drift" and (analysis.shuffle or analysis.condition_on):
        yield Problem(
            ("shuffle" if analysis.shuffle else "condition_on",),
            "The test for drift keeps every arm, and permutes outcomes by itself. Remove this.",
        )


def _resamples(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    if analysis.method == "asymptotic":
        return
    if analysis.resamples is None:
        yield Problem(("resamples",), "Missing. Give a number, such as 100000, or `exact`.")
    elif analysis.resamples == "exact":
        if analysis.method == "calibrated":
            yield Problem(("resamples",), "A calibrated test is simulated. Give a number.")
    elif len(protocol.compared(analysis)) == len(protocol.arms) and analysis.question != "drift":
        both = analysis.alternative == "two-sided" and analysis.two_sided == "equal-tails"
        least = (2 if both and analysis.question == "pair" else 1) / (analysis.resamples + 1)
        if least > analysis.alpha * (1 + 1e-9):
            yield Problem(
                ("resamples",),
                f"With {analysis.resamples} resamples p cannot fall below {least:.3g}, so the test "
                f"could never reject at α = {analysis.alpha:g}. Use more, such as 100000.",
            )


def _method(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    design = protocol.design
    deterministic = isinstance(design, Adaptive) and not design.randomizes
    if analysis.method == "replay":
        if deterministic and not analysis.shuffle and analysis.question != "drift":
            yield Problem(
                ("shuffle",),
                f"As parameterized, {design.algorithm} is deterministic: every replay in order "
                "would repeat the trial, and the test could not reject. Set `shuffle: true`, which "
                "assumes that outcomes do not drift, or state the trial's `burn_in` or "
                "`min_probability`.",
            )
        return
    for key in ("shuffle", "condition_on", "null_hypothesis"):
        if getattr(analysis, key):
            yield Problem(
                (key,), f"This belongs to `method: replay`, not {analysis.method}. Remove it."
            )
    endpoint = protocol.endpoints[analysis.endpoint]
    if analysis.needs_model(endpoint):
        yield from _model(protocol, analysis, "method")
        if analysis.method == "calibrated" and not endpoint.imputed:
            yield Problem(
                ("method",),
                "Only binary and continuous outcomes without strata or covariates are simulated. "
                "Use `asymptotic`.",
            )
        if endpoint.imputed and analysis.statistic not in _POOLED:
            yield Problem(
                ("statistic",), f"Rubin's rules pool a model. Choose from: {', '.join(_POOLED)}."
            )
        return
    binary = endpoint.type == "binary"
    moving = protocol.odds_move(analysis)
    if design.adapts_at_random or moving:
        allowed = ["propensity-weighted"]
    elif design.steered_by is None:
        allowed = ["propensity-weighted", "studentized", *["cmh", "logistic-score"] * binary]
    elif binary and analysis.method == "calibrated":
        allowed = ["studentized"]
    else:
        yield Problem(
            ("method",),
            f"This needs probabilities between 0 and 1, and {design.algorithm} without "
            "`min_probability` gives none. Use `method: replay`.",
        )
        return
    if analysis.statistic not in allowed:
        where = "As the arms' odds change on the way" if moving else f"Under {design.algorithm}"
        yield Problem(
            ("statistic",),
            f"{where}, `method: {analysis.method}` holds its level with "
            f"{' or '.join(f'`{name}`' for name in allowed)} only. Use that, or `method: replay`.",
        )


def _model(protocol: Protocol, analysis: Analysis, key: str) -> Iterator[Problem]:
    """A model takes the arms' shares as constant. For a hazard ratio nothing else is known."""
    design = protocol.design
    if design.responds and protocol.endpoints[analysis.endpoint].type != "time-to-event":
        yield Problem(
            (key,),
            f"Here this needs a large-sample model, which under {design.algorithm} fails when "
            "outcomes drift. Remove it, or use `propensity-weighted` on a binary or continuous "
            "endpoint, without strata, covariates or imputation.",
        )


def _steering(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    """A replay feeds the design the observed outcomes, so the null must cover those too."""
    steering = protocol.design.steered_by
    if steering in (None, analysis.endpoint):
        if not analysis.null_hypothesis or analysis.method != "replay":
            return
        if not joint_with(protocol, analysis):
            yield Problem(
                ("null_hypothesis",),
                "The design adapts on no other endpoint, so there is no joint null. Remove this.",
            )
        elif analysis.confidence_interval:
            yield Problem(
                ("confidence_interval",), "A joint null has none. Ask in another analysis."
            )
        return
    if steering not in protocol.endpoints:
        return
    cause = f"The design adapts on {steering!r}, not on {analysis.endpoint!r}"
    if analysis.prediction_interval:
        yield Problem(("prediction_interval",), f"{cause}, so none is valid. Remove it.")
    if analysis.method == "calibrated":
        yield Problem(("method",), f"{cause}, so it cannot be simulated. Use `asymptotic`.")
    if analysis.method != "replay":
        return
    if not analysis.null_hypothesis:
        timed = protocol.endpoints[analysis.endpoint].type == "time-to-event"
        yield Problem(
            ("endpoint",),
            f"{cause}, so a replay tests that neither is affected. Say `null_hypothesis: joint` if "
            f"that is meant, or take `method: asymptotic`{'' if timed else _WEIGHTED}.",
        )
    for key in ("confidence_interval", "margin"):
        if getattr(analysis, key) is not None:
            yield Problem((key,), f"{cause}, and a joint null has none. Take `method: asymptotic`.")


def _effect(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    outcome_type, margin = protocol.endpoints[analysis.endpoint].type, analysis.margin
    if analysis.question != "pair":
        for key in ("effect", "margin", "confidence_interval"):
            if getattr(analysis, key) is not None:
                yield Problem((key,), f"{analysis.statistic} estimates no effect. Compare a pair.")
        return
    scales = EFFECTS[outcome_type]
    if analysis.effect not in (None, *scales):
        yield Problem(("effect",), f"A {outcome_type} endpoint takes: {', '.join(scales)}.")
    if margin is None:
        return
    if outcome_type != "continuous" and analysis.method == "replay":
        modelled = analysis.needs_model(protocol.endpoints[analysis.endpoint])
        yield Problem(
            ("margin",),
            "A replay can test a margin only for a continuous shift. "
            f"Name `method: {'' if modelled else 'calibrated` or `'}asymptotic`.",
        )
    is_pooled = analysis.statistic in _NOT_STUDENTIZED or analysis.variance == "pooled"
    if outcome_type == "continuous" and is_pooled and protocol.has_unequal_allocation(analysis):
        name = "variance: pooled" if analysis.variance == "pooled" else analysis.statistic
        yield Problem(
            ("margin",),
            f"With unequal allocation, a margin test by `{name}` rejects too often when the arms' "
            "variances differ. Use `studentized`, or `ancova` with `variance: robust`.",
        )
    yield from _on_scale(outcome_type, analysis, (margin,), ("margin",))


def _on_scale(
    outcome_type: str, analysis: Analysis, values: tuple[float, ...], key: tuple[str, ...]
) -> Iterator[Problem]:
    if analysis.effect_for(outcome_type) != "difference":
        if not all(1e-6 <= value <= 1e6 for value in values):
            yield Problem(key, "A ratio lies above 0, and 1 is no effect. Give it on that scale.")
    elif outcome_type == "binary" and max(map(abs, values)) > 1:
        yield Problem(key, "A risk difference lies between −1 and 1. Write 10 points as 0.1.")


def _intervals(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    outcome_type = protocol.endpoints[analysis.endpoint].type
    for key in ("confidence_interval", "prediction_interval"):
        request = getattr(analysis, key)
        if request and request.range and request.range[0] >= request.range[1]:
            yield Problem((key, "range"), "Give the lower end first.")
    interval = analysis.confidence_interval
    if interval and analysis.needs_model(protocol.endpoints[analysis.endpoint]):
        if analysis.method == "replay":
            yield from _model(protocol, analysis, "confidence_interval")
        for key in ("range", "resamples"):
            if getattr(interval, key):
                yield Problem(
                    ("confidence_interval", key),
                    "This interval comes from a model, not from a search by replays. Remove this.",
                )
    elif interval and interval.range:
        yield from _on_scale(
            outcome_type, analysis, interval.range, ("confidence_interval", "range")
        )
    if interval and analysis.statistic == "treated-sum" and analysis.two_sided == "absolute":
        yield Problem(
            ("two_sided",),
            "treated-sum is not centred, so its absolute value gives no interval. "
            "Use `equal-tails`.",
        )


def _baselines(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    fitting = fitting_baselines(analysis, protocol.endpoints[analysis.endpoint])
    for index, name in enumerate(analysis.baselines or ()):
        if name not in fitting:
            choices = f"Choose from: {', '.join(fitting)}." if fitting else "Remove it."
            yield Problem(
                ("baselines", index),
                f"{name} does not fit this analysis's endpoint, arms or margin. {choices}",
            )
