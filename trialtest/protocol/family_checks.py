"""Checks of the `multiplicity` section."""

from collections import Counter
from collections.abc import Iterator

from trialtest.errors import Problem
from trialtest.protocol.analysis import Family
from trialtest.protocol.model import Protocol
from trialtest.protocol.names import unknown

MAX_CLOSED_FAMILY = 10
_SHARED_IN_CLOSED_TEST = (
    "endpoint",
    "statistic",
    "resamples",
    "shuffle",
    "condition_on",
    "population",
)


def family_problems(protocol: Protocol, family: Family) -> Iterator[Problem]:
    analyses = {analysis.id: analysis for analysis in protocol.analyses}
    uses = Counter(name for each in protocol.multiplicity for name in each.analyses)
    members = [analyses[name] for name in family.analyses if name in analyses]
    for index, name in enumerate(family.analyses):
        key = ("analyses", index)
        if name not in analyses:
            yield from unknown(key, "analysis", name, analyses)
        elif uses[name] > 1:
            yield Problem(key, f"{name!r} is listed more than once. An analysis joins one family.")
        elif analyses[name].null_hypothesis == "joint":
            yield Problem(
                key,
                f"{name!r} tests a joint null, which supports no claim on its endpoint alone. "
                "Take it out of the family, or give it `method: asymptotic`.",
            )
    if len({member.alpha for member in members}) > 1:
        yield Problem(("analyses",), "The analyses differ in `alpha`. Give each the family's α.")
    if family.procedure != "closed":
        return
    if len(members) > MAX_CLOSED_FAMILY:
        yield Problem(
            ("analyses",), f"A closed test takes at most {MAX_CLOSED_FAMILY} pairs. Use `holm`."
        )
    for key_name in _SHARED_IN_CLOSED_TEST:
        if len({getattr(member, key_name) for member in members}) > 1:
            yield Problem(
                ("analyses",),
                f"A closed test replays its pairs together, so they need the same `{key_name}`. "
                "Make it the same, or use `holm`.",
            )
    pairs = [frozenset(protocol.compared(member)) for member in members]
    if (
        len(set(pairs)) < len(pairs)
        or any(len(pair) != 2 for pair in pairs)
        or any(member.method != "replay" or member.margin is not None for member in members)
        or any(member.question != "pair" or member.attribute for member in members)
    ):
        yield Problem(
            ("procedure",),
            "A closed test needs replay tests of different pairs of arms, without a margin. "
            "Use `holm` or `fixed-sequence` for others.",
        )
