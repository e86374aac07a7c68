"""What a protocol's looks read, and which of its analyses can replay them."""

from trialtest.protocol.analysis import Analysis
from trialtest.protocol.attributes import alike
from trialtest.protocol.model import Protocol
from trialtest.statistics import STATISTICS


def monitor_of(protocol: Protocol) -> Analysis:
    assert protocol.interim is not None
    return next(each for each in protocol.analyses if each.id == protocol.interim.monitors)


def rule_analyses(protocol: Protocol) -> tuple[Analysis, Analysis]:
    """The monitored analysis as the rule for efficacy reads it, and as the one for futility."""
    interim, monitor = protocol.interim, monitor_of(protocol)
    assert interim is not None
    efficacy = _with_statistic(monitor, interim.statistic)
    futility = _with_statistic(efficacy, interim.futility.statistic)
    if (endpoint := interim.futility.endpoint) not in (None, monitor.endpoint):
        benefit = "greater" if protocol.endpoints[endpoint].better == "higher" else "less"
        changes = {"margin": None, "effect": None, "missing": "leave-out", "alternative": benefit}
        futility = futility.model_copy(update={"endpoint": endpoint, **changes})
    return efficacy, futility


def _with_statistic(analysis: Analysis, name: str | None) -> Analysis:
    if name is None:
        return analysis
    statistic = STATISTICS[name]
    return analysis.model_copy(
        update={
            "statistic": name,
            "strata": analysis.strata * statistic.takes_strata,
            "covariates": analysis.covariates * statistic.takes_covariates,
        }
    )


def stopping_endpoints(protocol: Protocol) -> set[str]:
    """The endpoints on which a replay would stop."""
    interim = protocol.interim
    if interim is None:
        return set()
    monitored = monitor_of(protocol).endpoint
    read = {monitored} if any(map(interim.tests_efficacy, interim.looks[:-1])) else set()
    if interim.futility.binding:
        read.add(interim.futility.endpoint or monitored)
    return read


def _frees_every_arm(protocol: Protocol, analysis: Analysis) -> bool:
    population = protocol.populations.get(analysis.population or "")
    subgroup = population and population.defined == "at-baseline" and protocol.design.responds
    compared = protocol.compared(analysis)
    sets = alike(protocol.attributes, analysis, protocol.arms) if analysis.attribute else [compared]
    return (
        analysis.method == "replay"
        and analysis.question != "drift"
        and analysis.margin is None
        and any(len(each) == len(protocol.arms) for each in sets)
        and not subgroup
    )


def can_replay_looks(protocol: Protocol, analysis: Analysis) -> bool:
    """Whether it asks what the monitored analysis asks, of replays that need no weights."""
    if not stopping_endpoints(protocol):
        return False
    monitor = monitor_of(protocol)

    def asks(one: Analysis) -> object:
        return one.question, one.attribute, protocol.compared(one), one.alternative, one.population

    return asks(analysis) == asks(monitor) and all(
        _frees_every_arm(protocol, each) for each in (analysis, monitor)
    )


def is_stagewise(protocol: Protocol, analysis: Analysis) -> bool:
    """Whether it is the monitored analysis, and its null covers all that the looks read.

    The stagewise order ranks a stop for efficacy as extreme whatever the statistic, so any other
    analysis would inherit the monitored one's rejection.
    """
    return (
        can_replay_looks(protocol, analysis)
        and analysis.id == monitor_of(protocol).id
        and (
            analysis.null_hypothesis == "joint"
            or stopping_endpoints(protocol) == {analysis.endpoint}
        )
    )


def joint_with(protocol: Protocol, analysis: Analysis) -> list[str]:
    """The other endpoints that a joint null would have to cover."""
    others = {protocol.design.steered_by or analysis.endpoint}
    if can_replay_looks(protocol, analysis):
        others |= stopping_endpoints(protocol)
    return sorted(others - {analysis.endpoint})
