"""What a protocol means, apart from how it was typed.

The meaning is itself a protocol: the keys that differ from their defaults. So a parameter that a
later release adds leaves an old hash as it was.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, model_validator
from pydantic_core import to_jsonable_python

from trialtest.audit import hashing
from trialtest.audit.implied import without_implied
from trialtest.audit.stored import Stored
from trialtest.protocol import Protocol
from trialtest.protocol.endpoints import Binary


class Meaning(Stored):
    keys: dict[str, Any]
    """Those that differ from their defaults, without data files, `report` and `simulation`."""
    code: dict[str, str]
    """The hash of each source file that the protocol names."""

    @model_validator(mode="after")
    def _is_a_protocol(self) -> Self:
        try:
            without_implied(self.keys)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise ValueError("this is not a protocol") from error
        return self

    @property
    def canonical(self) -> dict[str, Any]:
        return without_implied(self.keys) | ({"code": self.code} if self.code else {})

    @property
    def sha256(self) -> str:
        return hashing.of_json(self.canonical)


def meaning_of(protocol: Protocol, folder: Path) -> Meaning:
    analysed = protocol.model_copy(update={"simulation": None})
    keys = _plain(analysed.model_copy(update={"data": None}))
    keys.pop("report", None)
    if protocol.data is not None:
        keys["data"] = _plain(protocol.data, without="file")
    for name, endpoint in protocol.endpoints.items():
        # Once it is stated, the reader accepts more codings, so a rerun must state it too.
        if isinstance(endpoint, Binary) and "event_value" in endpoint.model_fields_set:
            keys["endpoints"][name]["event_value"] = endpoint.event_value
    code = {name: hashing.of_code(folder / name) for name in code_files(analysed)}
    return Meaning(keys=keys, code=code)


def code_files(part: object) -> Iterator[str]:
    """The source files named by any part of a protocol that has a `code_files` method."""
    if isinstance(part, BaseModel):
        if "code_files" in _methods(type(part)):
            yield from part.code_files()  # type: ignore[attr-defined]
        part = part.__dict__
    if isinstance(part, dict | tuple):
        for child in part.values() if isinstance(part, dict) else part:
            if isinstance(child, BaseModel | dict | tuple):
                yield from code_files(child)


@cache
def _methods(kind: type[BaseModel]) -> frozenset[str]:
    return frozenset(dir(kind))


@cache
def _defaults(kind: type[BaseModel]) -> dict[str, Any]:
    return {
        name: _plain(field.get_default(call_default_factory=True))
        for name, field in kind.model_fields.items()
        if not field.is_required()
    }


def _plain(value: object, without: str = "") -> Any:
    """As JSON values, leaving out defaults and every field called `without`."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, tuple | list):
        return [_plain(item, without) for item in value]
    if isinstance(value, BaseModel):
        defaults, fields = _defaults(type(value)), type(value).model_fields
        given = ((name, _entry(name, getattr(value, name), without)) for name in fields)
        return {
            name: item
            for name, item in given
            if name != without and (name not in defaults or item != defaults[name])
        }
    if isinstance(value, Mapping):
        return {str(key): _entry(key, item, without) for key, item in value.items()}
    return to_jsonable_python(value)


def _entry(name: str, value: object, without: str) -> Any:
    # Other people's code tells 1 from 1.0: to a forest they are one feature, and all of them.
    verbatim = name == "parameters" and isinstance(value, dict)
    return to_jsonable_python(value) if verbatim else _plain(value, without)


@dataclass(frozen=True)
class Change:
    """One key's two values. None stands for a key that is absent or at its default."""

    key: str
    before: object
    after: object

    def __str__(self) -> str:
        return f"{self.key}: {_shown(self.before)} -> {_shown(self.after)}"


def _shown(value: object) -> str:
    text = "(not set)" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}…"


def changes(before: Meaning, after: Meaning) -> list[Change]:
    return _changes(before.canonical, after.canonical, ())


def _changes(before: object, after: object, key: tuple[str, ...]) -> list[Change]:
    """At least one whenever the hashes differ, as they do for 1 and 1.0, which Python equates."""
    if hashing.of_json(before) == hashing.of_json(after):
        return []
    found, old, new = [], _by_name(before), _by_name(after)
    if old is not None and new is not None:
        shared_before, shared_after = [i for i in old if i in new], [i for i in new if i in old]
        if isinstance(before, list) and shared_before != shared_after:
            found.append(Change(f"{'.'.join(key)} (order)", shared_before, shared_after))
        for name in old | new:
            found += _changes(old.get(name), new.get(name), (*key, name))
    return found or [Change(".".join(key), before, after)]


def _by_name(value: object) -> dict[str, object] | None:
    """A mapping; or a list of analyses or the like by id, so that an insertion is one change."""
    if isinstance(value, list) and all(isinstance(item, dict) and "id" in item for item in value):
        return {str(item["id"]): item for item in value}
    return value if isinstance(value, dict) else None
