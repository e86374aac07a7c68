"""Checks between the arms, the design, the analyses and the looks: the plan of a trial."""

from collections.abc import Iterator

from trialtest.errors import Problem
from trialtest.protocol.analysis_checks import analysis_problems, misnamed
from trialtest.protocol.attributes import attribute_problems
from trialtest.protocol.conduct_checks import conduct_problems
from trialtest.protocol.context_checks import foresight_problems
from trialtest.protocol.family_checks import family_problems
from trialtest.protocol.interim_checks import interim_problems, misnamed_in_looks
from trialtest.protocol.model import Protocol
from trialtest.protocol.names import repeated
from trialtest.protocol.stopping import monitor_of


def plan_problems(protocol: Protocol) -> Iterator[Problem]:
    yield from repeated(("arms",), protocol.arms)
    yield from repeated(("analyses",), (each.id for each in protocol.analyses), "id")
    yield from repeated(("multiplicity",), (each.id for each in protocol.multiplicity), "id")
    yield from attribute_problems(protocol.attributes, protocol.arms)
    yield from conduct_problems(protocol)
    yield from foresight_problems(protocol)
    if wrong := list(misnamed_in_looks(protocol)):
        yield from (each.under("interim") for each in wrong)
        return
    for index, analysis in enumerate(protocol.analyses):
        yield from (each.under("analyses", index) for each in analysis_problems(protocol, analysis))
    if protocol.interim and not any(misnamed(protocol, monitor_of(protocol))):
        yield from interim_problems(protocol)
    for index, family in enumerate(protocol.multiplicity):
        yield from (each.under("multiplicity", index) for each in family_problems(protocol, family))
