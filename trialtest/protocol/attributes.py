"""The `attributes` section: what the arms have in common, and which a null takes as alike."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from trialtest.errors import Problem, suggest
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.names import unknown
from trialtest.schema import Name, Names

Attributes = dict[
    Name, Annotated[dict[Name, Annotated[Names, Field(min_length=1)]], Field(min_length=1)]
]


def level_of(attributes: Attributes, attribute: str, arm: str) -> str | None:
    return next((level for level, arms in attributes[attribute].items() if arm in arms), None)


def held(attributes: Attributes, analysis: Analysis) -> tuple[str, ...]:
    others = [name for name in attributes if name != analysis.attribute]
    return tuple(sorted(others if analysis.holding is None else set(analysis.holding)))


def alike(attributes: Attributes, analysis: Analysis, arms: tuple[str, ...]) -> list[list[str]]:
    """The sets of arms that agree in all that is held, and differ in a compared level."""
    tested = analysis.attribute
    assert tested is not None
    sets = defaultdict(list)
    for arm in arms:
        if level_of(attributes, tested, arm) in (analysis.compare or ()):
            fixed = tuple(level_of(attributes, name, arm) for name in held(attributes, analysis))
            sets[fixed].append(arm)
    return [own for own in sets.values() if len({level_of(attributes, tested, a) for a in own}) > 1]


def attribute_problems(attributes: Attributes, arms: tuple[str, ...]) -> Iterator[Problem]:
    for name, levels in attributes.items():
        seen = set()
        for level, members in levels.items():
            for index, arm in enumerate(members):
                key = ("attributes", name, level, index)
                if arm not in arms:
                    yield Problem(key, f"{arm!r} is not in `arms`. {suggest(arm, arms)}")
                elif arm in seen:
                    yield Problem(key, f"{arm!r} has two levels of {name}. List it once.")
                seen.add(arm)


def misnamed_levels(attributes: Attributes, analysis: Analysis) -> Iterator[Problem]:
    tested = analysis.attribute or ""
    for key, name in [("attribute", tested), *(("holding", n) for n in analysis.holding or ())]:
        yield from unknown((key,), "attribute", name, attributes, "Define it in `attributes`.")
        if key == "holding" and name == tested:
            yield Problem((key,), f"{name!r} is being tested, so it cannot be held. Remove it.")
    if tested not in attributes:
        return
    levels = attributes[tested]
    if not analysis.compare:
        yield Problem(("compare",), f"Missing. List the levels to compare: {', '.join(levels)}.")
    for index, level in enumerate(analysis.compare or ()):
        if level not in levels:
            hint = suggest(level, levels)
            yield Problem(("compare", index), f"{tested} has no level {level!r}. {hint}")
