"""The protocol as each simulated design follows it."""

from collections.abc import Iterator
from typing import Any

from trialtest.designs.simple import Simple
from trialtest.protocol import Protocol
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.interim import Interim
from trialtest.protocol.simulation import Simulation
from trialtest.protocol.simulation_grid import EQUAL
from trialtest.protocol.source import Source
from trialtest.protocol.stopping import joint_with


def variants(protocol: Protocol, simulation: Simulation) -> dict[str, Protocol]:
    """By id: the protocol's own design first, then equal randomization, then the others."""
    found: dict[str, Protocol] = {protocol.design.algorithm: _variant(protocol, simulation)}
    # Which arms a patient can get is a fact of the trial, whatever its rule.
    kept = ("open", "unavailable", "forced", "episode")
    facts = {key: getattr(protocol.design, key) for key in kept}
    equal = Simple(algorithm="simple", **facts)
    if simulation.equal_randomization and dict(protocol.design) != dict(equal):
        analyses = [each.model_copy(update={"baselines": ()}) for each in protocol.analyses]
        found[EQUAL] = _variant(_under(protocol, equal, analyses), simulation)
    for rival in simulation.designs:
        own = {each.id: each for each in rival.analyses or ()}
        analyses = [own.get(each.id, each) for each in protocol.analyses]
        found[rival.id] = _variant(_under(protocol, rival.design, analyses), simulation)
    return found


def _under(protocol: Protocol, design: Any, analyses: list[Analysis]) -> Protocol:
    changed = protocol.model_copy(update={"design": design, "analyses": tuple(analyses)})
    # With nothing else that steers or stops the trial, a joint null is the endpoint's own.
    own = tuple(
        each if joint_with(changed, each) else each.model_copy(update={"null_hypothesis": None})
        for each in analyses
    )
    return changed.model_copy(update={"analyses": own})


def _variant(protocol: Protocol, simulation: Simulation) -> Protocol:
    analyses = simulation.chosen(protocol.analyses)
    ids = {each.id for each in analyses}
    # No log is kept, and every simulated episode runs to its end.
    unread = {"log", "terminal"} & type(protocol.design).model_fields.keys()
    used = {each.population for each in analyses}
    return protocol.model_copy(
        update={
            "data": _source(protocol),
            "design": protocol.design.model_copy(update=dict.fromkeys(unread)),
            "analyses": tuple(
                _resampled(protocol, each, simulation.resamples) for each in analyses
            ),
            "multiplicity": tuple(f for f in protocol.multiplicity if ids & set(f.analyses)),
            "populations": {k: each for k, each in protocol.populations.items() if k in used},
            "interim": protocol.interim and _ahead(protocol.interim),
            "characteristics": None,
            "policy_performance": False,
            "simulation": None,
        }
    )


def _ahead(interim: Interim) -> Interim:
    """A simulated trial runs on until it stops, and no outcome is corrected after a look."""
    earlier = (look.model_copy(update={"as_it_stood": {}}) for look in interim.looks[:-1])
    looks = (*earlier, interim.looks[-1])
    return interim.model_copy(update={"reached": len(looks), "looks": looks})


def _source(protocol: Protocol) -> Source:
    """The columns of a simulated trial. Without one for dates, no rule could read them."""
    source = protocol.data or Source(subject="USUBJID", order=("RANDSEQ",), arm="ARM")
    dates = source.randomized_on or ("RANDDTM" if protocol.reads_dates else None)
    return source.model_copy(update={"randomized_on": dates})


def _resampled(protocol: Protocol, analysis: Analysis, resamples: int | None) -> Analysis:
    changes: dict[str, object] = {"tipping_point": None}
    if resamples is not None:
        if analysis.resamples is not None:
            changes["resamples"] = resamples
        for key in ("confidence_interval", "prediction_interval"):
            # An interval that comes from a model draws nothing.
            modelled = analysis.needs_model(protocol.endpoints[analysis.endpoint])
            if (request := getattr(analysis, key)) and (
                key == "prediction_interval" or not modelled
            ):
                changes[key] = request.model_copy(update={"resamples": resamples})
    return analysis.model_copy(update=changes)


def notes(protocol: Protocol, simulation: Simulation) -> Iterator[str]:
    """Where the simulated trials differ from the protocol."""
    analyses = simulation.chosen(protocol.analyses)
    if left := [each.id for each in protocol.analyses if each not in analyses]:
        yield f"These analyses were not simulated: {', '.join(left)}."
    if simulation.resamples and any(
        a.resamples not in (None, simulation.resamples) for a in analyses
    ):
        yield (
            f"Each test in a simulated trial draws {simulation.resamples:,} replays, in place of "
            "the protocol's number. An exact test keeps its level with any number; with fewer, "
            "power is lower, and for a pair among more arms it can be much lower."
        )
    if not simulation.intervals and any(
        each.confidence_interval or each.prediction_interval for each in analyses
    ):
        yield (
            "The analyses' intervals were not computed, so their bias is that of the estimate "
            "without an interval."
        )
    if tipping := [each.id for each in analyses if each.tipping_point]:
        yield f"Tipping points decide nothing, and were not computed for {', '.join(tipping)}."
    if protocol.interim and protocol.interim.has_non_binding_futility:
        yield (
            "Simulated trials stop for futility, although that rule does not bind. The rejection "
            "rates are also given with that rule ignored: judge the type I error by those."
        )
    times = [name for name, each in protocol.endpoints.items() if each.type == "time-to-event"]
    if len({each.endpoint for each in analyses} & set(times)) > 1 and not all(
        any(model.includes_event_of for model in (scenario, *scenario.endpoints.values()))
        for scenario in simulation.scenarios
    ):
        yield (
            "Without `includes_event_of`, the events of two endpoints can come in either order. "
            "State it where one ends the other, as death ends progression-free survival."
        )
    if protocol.design.log:
        yield "Simulated trials follow the design exactly, so no log was reconciled."
