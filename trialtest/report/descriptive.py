"""Descriptive figures of patients and outcomes, as text."""

from collections.abc import Iterable

from trialtest.report import numbers
from trialtest.results import ArmOutcomes, EndpointResult, Numbers


def shared_places(each: Iterable[Numbers | ArmOutcomes]) -> int:
    arms = list(each)
    scale = max(arm.sd or 0 for arm in arms) or max(abs(arm.mean or 0) for arm in arms)
    return numbers.places_for(scale)


def outcome_places(endpoint: EndpointResult) -> int:
    """Decimal places for an endpoint's values, the same in all arms."""
    if follow_up := [arm.survival.follow_up for arm in endpoint.arms.values() if arm.survival]:
        return numbers.places_for(max(follow_up))
    return shared_places(endpoint.arms.values())


def out_of(count: int, total: int) -> str:
    return f"{count:,} ({numbers.percent(count / total)})" if total else numbers.ABSENT


def mean_sd(values: Numbers, places: int) -> str:
    mean = numbers.number(values.mean, places)
    return mean if values.sd is None else f"{mean} ({numbers.number(values.sd, places)})"


def median_quartiles(values: Numbers, places: int) -> str:
    if not values.quartiles:
        return numbers.ABSENT
    lower, median, upper = values.quartiles
    return f"{numbers.number(median, places)} ({numbers.bounds(lower, upper, places)})"


def reached(time: float | None, places: int) -> str:
    return "NR" if time is None else numbers.number(time, places)


def with_outcome(arm: ArmOutcomes) -> int:
    return arm.patients - arm.missing - (arm.pending or 0)


def observed(endpoint: EndpointResult, name: str) -> str:
    """One arm's known outcomes, in a few words."""
    arm = endpoint.arms[name]
    known = with_outcome(arm)
    if not known:
        return "no outcome"
    if endpoint.type == "binary":
        return f"{arm.events:,} of {known:,} ({numbers.percent(arm.mean)})"
    if arm.survival:
        median = reached(arm.survival.median, outcome_places(endpoint)).replace("NR", "not reached")
        return f"events in {arm.events:,} of {known:,} (median time {median})"
    if arm.median_level is not None:
        return f"median “{arm.median_level}”"
    if arm.rate is not None:
        return f"{numbers.number(arm.rate)} per unit of exposure"
    visit = f" at {endpoint.target_visit}" if endpoint.target_visit else ""
    return f"mean {numbers.number(arm.mean, outcome_places(endpoint))}{visit}"


def better(endpoint: EndpointResult) -> str:
    if endpoint.type == "time-to-event":
        # Beside counts of events and a hazard ratio, "higher is better" would read as the opposite.
        return f"{'longer' if endpoint.better == 'higher' else 'shorter'} times are better"
    return f"{endpoint.better} is better"
