"""A stopping rule, in words."""

from collections.abc import Iterator

from trialtest.protocol import Protocol
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.interim import Interim, Look
from trialtest.protocol.stopping import monitor_of, rule_analyses


def cut_off_words(look: Look) -> str:
    return next(
        (
            look.date.isoformat() if look.date else f"{getattr(look, key):,} {key}"
            for key in look.cut_offs
        ),
        "All data",
    )


def _turned(protocol: Protocol, analysis: Analysis) -> str:
    if analysis.alternative != "two-sided" and analysis.endpoint == monitor_of(protocol).endpoint:
        return "turned toward the alternative"
    if analysis.question == "pair":
        return f"turned toward benefit from {protocol.compared(analysis)[0]}"
    if analysis.alternative == "two-sided":
        return "which harm raises as much as benefit"
    return "turned toward benefit"


def describe_looks(protocol: Protocol, interim: Interim) -> Iterator[str]:
    efficacy, futility = rule_analyses(protocol)
    if any(map(interim.tests_efficacy, interim.looks[:-1])):
        either = efficacy.alternative == "two-sided" and efficacy.question == "pair"
        yield (
            f"The trial stops for efficacy when the {efficacy.statistic} statistic of analysis "
            f"“{efficacy.id}”, {_turned(protocol, efficacy)}, reaches "
            f"its boundary{', and for harm when it falls as far below 0' * either}."
        )
    if interim.spending:
        shape = "Pocock" if interim.spending == "pocock" else "O’Brien-Fleming"
        yield (
            f"The boundaries spend α = {interim.alpha or efficacy.alpha:g} by Lan and DeMets’s "
            f"{shape} function. They decide when to stop, and the p-value decides the null."
        )
    if any(look.futility is not None for look in interim.looks):
        yield (
            f"It {'stops' if interim.futility.binding else 'may stop'} for futility when the "
            f"{futility.statistic} statistic of {futility.endpoint}, "
            f"{_turned(protocol, futility)}, is "
            "below its boundary. "
            + (
                "This rule binds, and replays follow it."
                if interim.futility.binding
                else "This rule does not bind, so no p-value takes credit for it."
            )
        )
    design = protocol.design
    for name in sorted({efficacy.endpoint, futility.endpoint}):
        timed = protocol.endpoints[name].type == "time-to-event"
        delay = interim.delay_of(name, design.steered_by, design.outcome_delay)
        if not (timed or delay.patients or delay.by_date) and any(
            name not in look.as_it_stood for look in interim.looks[:-1]
        ):
            yield f"A look knows {name} for everyone randomized, without delay."
    for name, delay in sorted(interim.delay.items()):
        yield from (f"For looks at {name}: {sentence}" for sentence in delay.describe())
    for number, look in enumerate(interim.looks, 1):
        for name, snapshot in sorted(look.as_it_stood.items()):
            yield f"Look {number} reads {snapshot} for {name}: the outcomes as they stood then."
