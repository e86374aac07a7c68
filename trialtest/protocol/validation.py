"""From a parsed tree to a `Protocol`, or to all of its problems at once."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from pydantic import ValidationError

from trialtest.errors import Key, Problem
from trialtest.protocol.data_checks import data_problems
from trialtest.protocol.explain import Fault, at, faults
from trialtest.protocol.model import Protocol
from trialtest.protocol.plan_checks import plan_problems
from trialtest.protocol.simulation_checks import simulation_problems
from trialtest.protocol.typed import Typing

# Valid values that take the place of faulty ones, so that the rest can be checked. None of them
# reaches an analysis: a protocol that needed one is refused. `*` is any name or index.
_STAND_INS: dict[Key, Any] = {
    ("format",): 1,
    ("seed",): 0,
    ("study",): {"id": "?"},
    ("design",): {"algorithm": "simple"},
    ("endpoints", "*"): {"type": "continuous", "column": "?", "better": "higher"},
    ("endpoints", "*", "better"): "higher",
    ("analyses", "*", "id"): "?",
    ("analyses", "*", "endpoint"): "?",
    ("analyses", "*", "statistic"): "mean-difference",
    ("analyses", "*", "alternative"): "two-sided",
    ("analyses", "*", "alpha"): 0.05,
    ("analyses", "*", "resamples"): 9999,
}
# No check of another part depends on these.
_INDEPENDENT = {"format", "seed", "study", "report", "better"}
_REPAIR_ROUNDS = 6


def cross_checks(protocol: Protocol) -> list[Problem]:
    return [*data_problems(protocol), *plan_problems(protocol), *simulation_problems(protocol)]


def validate(tree: Any) -> tuple[Protocol | None, list[Problem]]:
    """The protocol, unless the schema refuses it, and every problem that can be told."""
    problems: list[Problem] = []
    replaced: list[Key] = []
    renamed: dict[Key, Key] = {}
    for attempt in range(_REPAIR_ROUNDS):
        typing = Typing()
        typed = typing.resolve(tree, Protocol)
        try:
            protocol = Protocol.model_validate(typed)
        except ValidationError as error:
            found = faults(error, typed, typing)
        else:
            if attempt == 0:
                return protocol, cross_checks(protocol)
            problems += _unaffected(cross_checks(protocol), replaced)
            break
        problems += [f.problem for f in found if not _overlaps(f.problem.key, replaced)]
        try:
            for fault in found:
                _repair(tree, fault, replaced, renamed)
        except LookupError, TypeError:
            break
    return None, [Problem(renamed.get(p.key, p.key), p.message) for p in problems]


def _repair(tree: Any, fault: Fault, replaced: list[Key], renamed: dict[Key, Key]) -> None:
    """Corrects, replaces or removes the smallest part that holds the fault."""
    key = fault.problem.key
    if any(key[: len(done)] == done != key for done in replaced):
        return
    if fault.meant:
        parent = at(tree, key[:-1])
        parent[fault.meant] = parent.pop(key[-1])
        renamed[(*key[:-1], fault.meant)] = key
        return
    while key:
        parent = at(tree, key[:-1])
        pattern = (key[0], "*", *key[2:]) if len(key) > 1 else key
        if pattern in _STAND_INS:
            parent[key[-1]] = deepcopy(_STAND_INS[pattern])
        elif isinstance(parent, dict) and key[-1] in parent:
            del parent[key[-1]]
        else:
            key = key[:-1]
            continue
        replaced.append(key)
        return
    raise LookupError


def _overlaps(key: Key, others: list[Key]) -> bool:
    return any(key[: len(other)] == other[: len(key)] for other in others)


def _unaffected(problems: list[Problem], replaced: list[Key]) -> Iterator[Problem]:
    """The problems that no stand-in can have caused."""
    relevant = [key for key in replaced if not _INDEPENDENT.intersection((key[0], key[-1]))]
    for problem in problems:
        if _overlaps(problem.key, replaced):
            continue
        read = [
            key
            for key in relevant
            if not (key[0] == problem.key[0] == "analyses" and key[1:2] != problem.key[1:2])
        ]
        if not read or (_is_unknown_name(problem) and not _list_replaced(problem, relevant)):
            yield problem


def _is_unknown_name(problem: Problem) -> bool:
    """A name that refers to nothing is wrong whatever else is, while its list stands."""
    last = next((part for part in reversed(problem.key) if isinstance(part, str)), None)
    offers = "Did you mean" in problem.message or "Choose from" in problem.message
    if last == "statistic":  # A list of statistics to choose from may depend on the endpoint.
        return "Did you mean" in problem.message
    return offers and last in ("endpoint", "adapts_on", "compare", "table", "analyses")


def _list_replaced(problem: Problem, replaced: list[Key]) -> bool:
    if problem.key[0] == "multiplicity":
        return any(key[-1] == "id" for key in replaced)
    return problem.key[-1] == "table" and any(key[0] == "data" for key in replaced)
