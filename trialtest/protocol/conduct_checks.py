"""Checks of the design against the endpoints and data that it reads, and the analyses it allows."""

from collections.abc import Iterator

from trialtest.designs.adaptive import Adaptive
from trialtest.designs.checks import design_problems
from trialtest.errors import Key, Problem
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.model import Protocol
from trialtest.protocol.names import unknown


def conduct_problems(protocol: Protocol) -> Iterator[Problem]:
    yield from (each.under("design") for each in _endpoints(protocol))
    yield from (e.under("design") for e in design_problems(protocol.design, protocol.setting()))
    if protocol.reads_dates and protocol.data and not protocol.data.randomized_on:
        yield Problem(
            ("data", "randomized_on"),
            "Missing. A rule goes by date, so name the column with the dates of randomization.",
        )
    if protocol.policy_performance and protocol.design.steered_by is None:
        yield Problem(
            ("policy_performance",),
            "This judges a response-adaptive design, and this one reads no outcome. Remove it.",
        )
    for index, analysis in enumerate(protocol.analyses):
        yield from (each.under("analyses", index) for each in _analysis(protocol, analysis))


def _endpoints(protocol: Protocol) -> Iterator[Problem]:
    design, endpoints = protocol.design, protocol.endpoints
    named: dict[Key, str | None] = {
        ("adapts_on",): getattr(design, "adapts_on", None),
        ("outcome_as_seen",): getattr(design, "outcome_as_seen", None),
        ("drop_arms", "endpoint"): design.drop_arms.endpoint if design.drop_arms else None,
    }
    for key, name in named.items():
        yield from unknown(key, "endpoint", name, endpoints)
    cleaned, seen = endpoints.get(design.steered_by or ""), endpoints.get(design.reads or "")
    if cleaned is None or seen is None:
        return
    if (seen.type, seen.better) != (cleaned.type, cleaned.better):
        yield Problem(
            ("outcome_as_seen",), f"Give it the `type` and `better` of {design.steered_by!r}."
        )
    elif seen is not cleaned and seen.imputed:
        yield Problem(("outcome_as_seen",), "The algorithm saw no imputations. Name its outcomes.")
    if not isinstance(design, Adaptive) and cleaned.type not in Adaptive.outcome_types:
        yield Problem(("drop_arms", "endpoint"), "Name a binary or continuous endpoint.")


def _analysis(protocol: Protocol, analysis: Analysis) -> Iterator[Problem]:
    design = protocol.design
    if not design.replayable:
        if analysis.method != "asymptotic":
            yield Problem(
                ("method",),
                f"`algorithm: {design.algorithm}` cannot be replayed. Use `method: asymptotic`, "
                "with `statistic: propensity-weighted`.",
            )
        if analysis.prediction_interval:
            yield Problem(("prediction_interval",), "This needs replays of the design. Remove it.")
    tied = {
        "rules by date": protocol.reads_dates,
        "forced assignments": design.forced,
        "arms that some patients cannot get": design.unavailable or design.open,
    }
    for what, stated in tied.items():
        if stated and analysis.shuffle:
            yield Problem(("shuffle",), f"Under {what}, patients cannot trade places. Remove this.")
