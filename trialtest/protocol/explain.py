"""Pydantic's errors, as problems in the protocol's own words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from trialtest.errors import Key, Problem, suggest
from trialtest.protocol.typed import Typing, literals, models_among

_KINDS = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "tuple": "a list, such as [a, b]",
    "list": "a list, such as [a, b]",
    "dict": "keys with values",
    "model": "keys with values",
    "date": "a date, such as 2027-01-31",
}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


@dataclass(frozen=True)
class Fault:
    """A problem with the schema. `meant` is the key for which an unknown one was likely typed."""

    problem: Problem
    meant: str | None = None


def faults(error: ValidationError, tree: Any, typing: Typing) -> list[Fault]:
    by_key: dict[Key, list[ErrorDetails]] = defaultdict(list)
    for detail in error.errors(include_url=False):
        if (key := _key(detail, tree, typing)) is not None:
            by_key[key].append(detail)
    # An error inside a value says more than that the value fits no other form of a union, or
    # that a list is too short without it.
    parents = {key[:depth] for key in by_key for depth in range(len(key))}
    found = [
        fault
        for key, details in by_key.items()
        if key not in parents
        for fault in _explain(key, details, tree, typing)
    ]
    misspelt = {(*fault.problem.key[:-1], fault.meant) for fault in found if fault.meant}
    return [fault for fault in found if fault.problem.key not in misspelt]


def at(tree: Any, key: Key) -> Any:
    for part in key:
        tree = tree[part]
    return tree


def _key(detail: ErrorDetails, node: Any, typing: Typing) -> Key | None:
    """The error's place, without the labels that pydantic gives to the members of a union.

    None if the error only says that the keys do not fit a member that was not meant.
    """
    key: Key = ()
    labelled: set[Key] = set()
    parts = detail["loc"]
    for index, part in enumerate(parts):
        if key in typing.choices and key not in labelled:
            labelled.add(key)
            meant = typing.models.get(key)
            others = {model.__name__ for model in typing.choices[key] if model is not meant}
            if meant and others.intersection(re.findall(r"\w+", str(part))):
                return None
        elif (isinstance(node, dict) and part in node) or (
            isinstance(node, list) and isinstance(part, int) and part < len(node)
        ):
            key, node = (*key, part), at(node, (part,))
        elif detail["type"] == "missing" and index == len(parts) - 1:
            key = (*key, part)
    return key


def _explain(key: Key, details: list[ErrorDetails], tree: Any, typing: Typing) -> Iterator[Fault]:
    # Of a union's members, the one that accepts the value's type has the telling complaint.
    detail = min(details, key=_wrong_kind)
    kind, context, given = detail["type"], detail.get("ctx", {}), detail["input"]
    if kind == "extra_forbidden":
        yield _unknown_key(key, tree, typing)
    elif kind in ("union_tag_invalid", "union_tag_not_found") and isinstance(given, dict):
        yield _unknown_tag(key, context["discriminator"].strip("'"), given, typing)
    elif kind == "missing":
        yield Fault(Problem(key, f"This is required.{_help(key, typing)}"))
    elif _wrong_kind(detail):
        yield Fault(Problem(key, _expected(details, typing.forms.get(key, []))))
    else:
        yield Fault(Problem(key, _constraint(detail)))


def _wrong_kind(detail: ErrorDetails) -> bool:
    return detail["type"].endswith(
        ("_type", "_parsing", "from_float", "finite_number", "literal_error", "tag_not_found")
    )


def _unknown_key(key: Key, tree: Any, typing: Typing) -> Fault:
    name, model = str(key[-1]), typing.models.get(key[:-1])
    if model is None:
        return Fault(Problem(key, "Unknown key."))
    known = list(model.model_fields)
    unused = [field for field in known if field not in at(tree, key[:-1])]
    for tag in ("algorithm", "type"):
        others = [m for m in typing.choices.get(key[:-1], []) if name in m.model_fields]
        if others and tag in known:
            chosen = at(tree, key[:-1])[tag]
            return Fault(Problem(key, f"`{tag}: {chosen}` takes no such key. Remove it."))
    near = get_close_matches(name.casefold(), unused, n=1)
    homes = [
        place[-1]
        for place, part in typing.models.items()
        if place[:-1] == key[:-1] != place and name in part.model_fields
    ]
    if len(homes) == 1 and not near:
        return Fault(Problem(key, f"Unknown key here. Move it under `{homes[0]}`."))
    return Fault(Problem(key, f"Unknown key. {suggest(name, near or known)}"), *near)


def _unknown_tag(key: Key, tag: str, given: dict[str, Any], typing: Typing) -> Fault:
    models = [m for m in typing.choices.get(key, []) if tag in m.model_fields]
    tags = [str(value) for value in literals([m.model_fields[tag].annotation for m in models])]
    if tag in given:
        hint = suggest(str(given[tag]), tags)
        cause = f"Unknown {tag}" if isinstance(given[tag], str) else "Expected a name, but found"
        return Fault(Problem((*key, tag), f"{cause} {_shown(given[tag])}. {hint}"))
    if near := get_close_matches(tag, given, n=1):
        return Fault(Problem((*key, near[0]), f"Unknown key. Did you mean {tag!r}?"), tag)
    return Fault(Problem((*key, tag), f"This is required. Choose from: {', '.join(tags)}."))


def _help(key: Key, typing: Typing) -> str:
    model = typing.models.get(key[:-1])
    info = model.model_fields.get(str(key[-1])) if model else None
    if info is None:
        return ""
    choices = ", ".join(map(str, literals([info.annotation])))
    described = f" {' '.join(info.description.split())}" if info.description else ""
    return described + (f" Choose from: {choices}." if choices else "")


def _expected(details: list[ErrorDetails], allowed: list[Any]) -> str:
    given, choices = details[0]["input"], literals(allowed)
    kinds = [_KINDS[k] for d in details if (k := d["type"].split("_")[0]) in _KINDS]
    forms = list(dict.fromkeys([*kinds, *map(repr, choices)])) or ["another kind of value"]
    message = f"Expected {' or '.join(forms)}, but found {_shown(given)}."
    if isinstance(given, str):
        if near := get_close_matches(given.casefold(), [c for c in choices if isinstance(c, str)]):
            return f"{message} Did you mean {near[0]!r}?"
        if given[:1].isdigit() and ("number" in message or int in map(type, choices)):
            return f"{message} Write numbers without quotes, commas or %."
    if len(models := models_among(allowed)) == 1:
        return f"{message} The keys are: {', '.join(models[0].model_fields)}."
    return message


def _constraint(detail: ErrorDetails) -> str:
    context, given = detail.get("ctx", {}), detail["input"]
    for name, words in _BOUNDS.items():
        if name in context:
            bound = context[name]
            return f"Must be {words} {int(bound) if bound % 1 == 0 else bound:,}, not {given}."
    unit = "characters" if isinstance(given, str) else "entries"
    if context.get("min_length") == 1:
        return "Must not be empty."
    if "min_length" in context:
        return f"Needs at least {context['min_length']} {unit}."
    if "max_length" in context:
        return f"Has more than {context['max_length']:,} {unit}, which is the limit."
    return detail["msg"].removeprefix("Value error, ").rstrip(".") + "."


def _shown(value: object) -> str:
    if value is None:
        return "nothing"
    if isinstance(value, dict | list | tuple):
        return _KINDS["dict"] if isinstance(value, dict) else "a list"
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 60 else f"{text[:60]}…"
