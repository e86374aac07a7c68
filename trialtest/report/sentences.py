"""Each analysis in a clinician's words: the question, and the answer."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from trialtest.protocol import Protocol
from trialtest.protocol.analysis import Analysis
from trialtest.report import numbers
from trialtest.results import AnalysisResult, Baseline, EndpointResult, Interval, StudyResults
from trialtest.text import listed

PROCEDURES = {
    "fixed-sequence": "a fixed sequence",
    "holm": "Holm’s procedure",
    "closed": "closed testing",
}


@dataclass(frozen=True)
class Finding:
    """One analysis: what the protocol asked, what came out, and the words for both."""

    id: str
    plan: Analysis
    result: AnalysisResult
    endpoint: EndpointResult
    """The outcomes within the analysis's population."""
    question: str
    answer: str
    cautions: tuple[str, ...]
    test: str
    """The method and the statistic, in a few words."""
    modelled: bool
    """Whether the test is a model's, and so takes no account of the design."""
    missing: str
    """What became of the patients without an outcome; empty if there are none."""
    effect: str
    """The name of the effect's scale, with its unit."""
    contrast: str
    """Which arm is taken from, or divided by, which."""
    ratio: bool
    null_value: float
    """The effect under the null: the margin, or else no effect."""
    places: int | None
    """Decimal places for the estimate and all intervals, so that they can be compared."""
    estimate: str
    interval: str
    interval_name: str
    interval_level: str
    interval_kind: str
    """Exact or approximate, and whether it is model-based."""
    sides: str
    decision: str
    comparable: tuple[Baseline, ...]
    """The baselines that estimate the effect on the same scale."""


@dataclass(frozen=True)
class Method:
    subject: str
    text: str
    analyses: tuple[str, ...]


def quoted(text: str) -> str:
    return f"“{text}”"


def sentence(text: str) -> str:
    return text if text.rstrip().endswith((".", "?", "!")) else f"{text}."


def setting(value: object) -> str:
    """A parameter of the design."""
    match value:
        case None | []:
            return "none"
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return numbers.verbatim(value)
        case Mapping():
            return "; ".join(
                f"{key}: ({setting(item)})"
                if isinstance(item, Mapping)
                else f"{key}: {setting(item)}"
                for key, item in value.items()
            )
        case list():
            return ", ".join(map(setting, value))
    return str(value)


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def effect_bounds(
    interval: Interval, effect: str | None, places: int | None, null_value: float | None
) -> str:
    """A confidence interval. A ratio that is unbounded below ends at 0."""
    lower = 0 if interval.lower is None and effect not in (None, "difference") else interval.lower
    return numbers.bounds(lower, interval.upper, places, null_value)


def name_interval(interval: Interval) -> str:
    """As in "95% confidence interval". A repeated one also gives the level at its look."""
    level = numbers.level(interval.level)
    if interval.nominal_level is None:
        return f"{level} confidence interval"
    return (
        f"{level} repeated confidence interval, at {format_nominal_level(interval)} for this look"
    )


def format_nominal_level(interval: Interval) -> str:
    """With two significant digits of the error rate."""
    error_rate = 100 * (1 - (interval.nominal_level or interval.level))
    return f"{numbers.number(100 - error_rate, max(2, numbers.places_for(error_rate, 2)))}%"


def format_level(interval: Interval) -> str:
    level = numbers.level(interval.level)
    if interval.nominal_level is None:
        return level
    return f"{level} repeated, {format_nominal_level(interval)} at this look"


def likelihood(log10_ratio: float) -> str:
    """To be followed by the rival, as in "… under equal randomization"."""
    if math.isinf(log10_ratio):
        return "possible under the design but impossible"
    if abs(log10_ratio) < 6:
        ratio = 10**log10_ratio
        times = numbers.number(ratio, numbers.places_for(ratio, 2))
    else:
        times = "more than a million" if log10_ratio > 0 else "less than 0.000001"
    return f"{times} times as likely under the design as"


def findings(results: StudyResults, protocol: Protocol) -> list[Finding]:
    return [_finding(plan, results, protocol) for plan in protocol.analyses]


def _finding(plan: Analysis, results: StudyResults, protocol: Protocol) -> Finding:
    result = results.analyses[plan.id]
    endpoint = result.outcomes or results.endpoints[result.endpoint]
    needs_model = plan.needs_model(protocol.endpoints[plan.endpoint])
    modelled = needs_model and plan.method == "asymptotic"
    ratio = result.effect not in (None, "difference")
    null_value = result.margin if result.margin is not None else float(ratio)
    effect = _effect(result, endpoint)
    contrast = f" {'over' if ratio else 'minus'} ".join(result.compare)
    places = _shared_places(result, results)
    estimate = numbers.number(result.estimate, places, null_value)
    interval, kind = numbers.ABSENT, ""
    answer = [_verdict(result, results)]
    if ends := result.confidence_interval:
        interval = effect_bounds(ends, result.effect, places, null_value)
        kind = ("naive" if ends.naive else _exactness(ends.exact)) + ", model-based" * needs_model
        within = f"{kind} {name_interval(ends)}"
        if result.estimate is None:
            answer.append(f"For the {effect}, {contrast}, the {within} is {interval}.")
        else:
            answer.append(
                f"The {effect}, {contrast}, is estimated at {estimate} ({within}, {interval})."
            )
    elif result.estimate is not None:
        answer.append(f"The {effect}, {contrast}, is estimated at {estimate}.")
    if result.note:
        answer.append(result.note)
    return Finding(
        id=plan.id,
        plan=plan,
        result=result,
        endpoint=endpoint,
        question=_question(plan, result, results, effect, contrast),
        answer=" ".join(answer),
        cautions=tuple(_cautions(plan, result, protocol, null_value)),
        test="Model-based test" if modelled else _test(plan, result),
        modelled=modelled,
        missing=_missing(plan, result, endpoint),
        effect=effect,
        contrast=contrast,
        ratio=ratio,
        null_value=null_value,
        places=places,
        estimate=estimate,
        interval=interval,
        interval_name=name_interval(ends) if ends else "Confidence interval",
        interval_level=format_level(ends) if ends else "",
        interval_kind=kind,
        sides=_sides(result),
        decision="Null rejected" if result.reject else "Null not rejected",
        comparable=tuple(
            baseline
            for baseline in result.baselines.values()
            if baseline.effect == result.effect
            and (baseline.estimate is not None or baseline.confidence_interval)
        ),
    )


def shared_assumptions(results: StudyResults) -> list[str]:
    """What all of several analyses assume, so that it is printed once."""
    first, *others = (result.assumptions for result in results.analyses.values())
    return [text for text in first if others and all(text in other for other in others)]


def methods(results: StudyResults) -> list[Method]:
    """Each description of a method once, with the analyses that use it."""
    users: dict[tuple[str, str], dict[str, None]] = {}
    for name, result in results.analyses.items():
        interval = result.confidence_interval
        for subject, text in (
            ("Test", result.method_description),
            ("Estimate", result.estimate_method),
            ("Confidence interval", interval.method if interval else None),
            *(("Prediction", each.method) for each in result.prediction_intervals.values()),
        ):
            if text:
                users.setdefault((subject, text), {})[name] = None
    return [Method(subject, text, tuple(names)) for (subject, text), names in users.items()]


def _test(plan: Analysis, result: AnalysisResult) -> str:
    words = [f"{result.method.capitalize()} test", f"{result.statistic_name} statistic"]
    if plan.shuffle:
        words.append("order of patients shuffled")
    if plan.condition_on:
        words.append("given the arm sizes")
    return ", ".join(words)


def _missing(plan: Analysis, result: AnalysisResult, endpoint: EndpointResult) -> str:
    arms = result.patients.values()
    if not (missing := sum(arm.missing for arm in arms)):
        return ""
    left_out = sum(arm.patients - arm.analysed for arm in arms)
    if plan.missing == "worst-rank":
        fate = "ranked worst"
    elif plan.missing == "failure":
        fate = "counted as failure" if endpoint.type == "binary" else "counted as the worst level"
    elif left_out == missing:
        fate = "left out"
    else:
        fate = "imputed" if endpoint.imputations else "other visits used"
        fate += f"; {left_out:,} left out" * bool(left_out)
    return f"Missing: {missing:,} ({fate})."


def _exactness(exact: bool) -> str:
    return "exact" if exact else "approximate"


def _sides(result: AnalysisResult) -> str:
    return "two-sided" if result.alternative == "two-sided" else "one-sided"


def _effect(result: AnalysisResult, endpoint: EndpointResult) -> str:
    if result.effect not in (None, "difference"):
        of = " for a higher level" * (endpoint.type == "ordinal")
        return str(result.effect).replace("-", " ") + of
    if endpoint.type == "binary":
        return "difference in rates"
    return f"difference ({endpoint.unit})" if endpoint.unit else "difference"


def _shared_places(result: AnalysisResult, results: StudyResults) -> int | None:
    """Estimates of one endpoint on one scale get the places that their intervals need."""
    needed = [
        _places(other)
        for other in results.analyses.values()
        if (other.endpoint, other.effect) == (result.endpoint, result.effect)
        and other.confidence_interval
    ]
    return max((places for places in needed if places is not None), default=_places(result))


def _places(result: AnalysisResult) -> int | None:
    ends = result.confidence_interval
    known = [result.estimate, *((ends.lower, ends.upper) if ends else ())]
    finite = [value for value in known if value is not None and math.isfinite(value)]
    if not finite:
        return None
    if result.effect not in (None, "difference"):
        return max(2, numbers.places_for(min(filter(None, finite), default=0), 2))
    return numbers.places_for(max(finite) - min(finite) or finite[0])


def _question(
    plan: Analysis, result: AnalysisResult, results: StudyResults, effect: str, contrast: str
) -> str:
    endpoint = results.endpoints[result.endpoint]
    outcome = f"“{endpoint.title}”"
    arms = listed(result.compare)
    if plan.null_hypothesis == "joint":
        also = " or ".join(quoted(results.endpoints[name].title) for name in result.joint_with)
        if result.question == "drift":
            return f"Does {outcome} or {also} change over the course of the trial, within arms?"
        return f"Does the choice among {arms} affect {outcome} or {also}?"
    if endpoint.type == "binary":
        outcome = f"the rate of {outcome}"
    elif endpoint.target_visit:
        outcome += f" at {endpoint.target_visit}"
    if result.question == "drift":
        return f"Does {outcome} change over the course of the trial, within arms?"
    if result.question == "group" and result.alternative == "two-sided":
        return f"Does {outcome} differ among {arms}?"
    if len(result.compare) > 2:
        control = next((arm for arm in results.arms if arm in result.compare), result.compare[0])
        others = listed(arm for arm in result.compare if arm != control)
        direction = "higher" if result.alternative == "greater" else "lower"
        return f"Is {outcome} {direction} on any of {others} than on {control}?"
    if result.margin is not None:
        # `greater` means longer times, and so a lower hazard.
        up, down = ("below", "above") if result.effect == "hazard-ratio" else ("above", "below")
        side = {"greater": up, "less": down, "two-sided": "other than"}[result.alternative]
        margin = numbers.verbatim(result.margin)
        return f"For “{endpoint.title}”, is the {effect}, {contrast}, {side} {margin}?"
    if result.alternative == "two-sided":
        return f"Does {outcome} differ between {arms}?"
    more, less = ("longer", "shorter") if endpoint.type == "time-to-event" else ("higher", "lower")
    direction = more if result.alternative == "greater" else less
    return f"Is {outcome} {direction} on {result.compare[0]} than on {result.compare[1]}?"


def _verdict(result: AnalysisResult, results: StudyResults) -> str:
    p = f"{_exactness(result.exact)} {_sides(result)} p-value"
    if result.look and not result.look.decides:
        return (
            "The trial does not show this at this look: it has not met its boundary for "
            f"efficacy, so the {p} decides nothing."
        )
    if result.look and result.family is None:
        p += ", allowing for the looks,"
    if result.family is not None and result.adjusted_p_value is not None:
        family = results.families[result.family]
        p += f", adjusted for multiplicity by {PROCEDURES[family.procedure]},"
        value, alpha = result.adjusted_p_value, family.alpha
    else:
        value, alpha = result.p_value, result.alpha
    shown = numbers.p_value(value, alpha).replace("< ", "below ").replace("> ", "above ")
    against = f"the {p} is {shown}, against a significance level of {numbers.verbatim(alpha)}"
    return f"The trial {'gives evidence of' if result.reject else 'does not show'} this: {against}."


def explain_pairs(results: StudyResults) -> str:
    """Why the estimates of three pairs among three arms do not add up, if they do not."""
    estimates: dict[object, dict[tuple[str, ...], float]] = {}
    for result in results.analyses.values():
        value, is_ratio = result.estimate, result.effect != "difference"
        if value is not None and math.isfinite(value) and (value > 0 or not is_ratio):
            linked = math.log(value) if is_ratio else value
            pairs = estimates.setdefault((result.endpoint, result.effect), {})
            pairs.setdefault(tuple(result.compare), linked)
            pairs.setdefault(tuple(result.compare[::-1]), -linked)
    for pairs in estimates.values():
        for ((first, second), a), ((start, third), b) in product(pairs.items(), repeat=2):
            c = pairs.get((first, third)) if start == second else None
            if c is not None and abs(a + b - c) > 1e-3 * max(map(abs, (a, b, c))):
                arms = listed((first, second, third))
                return (
                    f"The estimates for the pairs among {arms} do not add up. Each comes from its "
                    "own analysis of two arms, with its own weights for the patients and its own "
                    "sampling error, and none follows from the other two."
                )
    return ""


def _cautions(
    plan: Analysis, result: AnalysisResult, protocol: Protocol, null_value: float
) -> Iterator[str]:
    if result.null_centre is not None:
        yield (
            "Under the null, this design centres the statistic at "
            f"{numbers.number(result.null_centre)}, not at 0, given these patients' order and "
            "outcomes. The p-value is measured against that distribution, so it can differ "
            "much from a conventional test's."
        )
    if result.decision_open:
        yield (
            "Monte Carlo error leaves this decision open: the significance level is within three "
            "standard errors of the p-value, so another seed could reverse it."
        )
    if plan.null_hypothesis == "joint":
        yield "This tests a joint null hypothesis, and supports no claim on either endpoint alone."
    if plan.population and protocol.populations[plan.population].defined != "at-baseline":
        yield (
            "The population was defined after randomization, so a difference may also come from "
            "an effect on who is in it."
        )
    if ends := result.confidence_interval:
        if ends.naive:
            yield "The interval ignores the looks, and stopping can bias it."
        excluded = (ends.lower is not None and null_value < ends.lower) or (
            ends.upper is not None and null_value > ends.upper
        )
        if result.reject and null_value in (ends.lower, ends.upper):
            yield (
                f"The interval ends at {numbers.verbatim(null_value)}, which the test rejects: "
                "only values beyond it are accepted."
            )
        elif excluded != result.reject:
            yield (
                f"The interval {'excludes' if excluded else 'includes'} "
                f"{numbers.verbatim(null_value)}, yet the null hypothesis is "
                f"{'' if result.reject else 'not '}rejected. The decision rests on the test"
                f"{'; the interval is not adjusted for multiplicity' if result.family else ''}."
            )
