"""Reads a protocol, and refuses it with all of its problems at once."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from trialtest.errors import Key, Problem, ProtocolError, dotted
from trialtest.protocol.model import Protocol
from trialtest.protocol.syntax import Document, Unreadable, copy_tree, parse
from trialtest.protocol.validation import cross_checks, validate

MAX_BYTES = 2**20
MAX_PROBLEMS_SHOWN = 100


@dataclass(frozen=True)
class Loaded:
    """A valid protocol, and where it came from."""

    protocol: Protocol
    folder: Path
    """The base of the protocol's relative paths."""
    path: Path | None = None
    """As the user gave it."""
    file: Path | None = None
    """In full, and only if it can be read again, as a pipe cannot."""
    content: bytes | None = field(default=None, repr=False)
    lines: Mapping[Key, int] = field(default_factory=dict, repr=False, compare=False)

    def refuse(self, problems: Iterable[Problem]) -> ProtocolError:
        return _refusal(self.path, [(_line(p.key, self.lines), p) for p in problems])


def load(source: str | PathLike[str] | Mapping[str, Any] | Protocol) -> Loaded:
    """The protocol in a YAML or JSON file, a mapping or a `Protocol`, checked across its parts."""
    if isinstance(source, Protocol):
        loaded = Loaded(source, Path.cwd())
        if problems := cross_checks(source):
            raise loaded.refuse(problems)
        return loaded
    path = Path(source) if isinstance(source, str | PathLike) else None
    try:
        content = _read(path) if path else None
        document = Document(source) if content is None else parse(_decode(content))
        # The copy also parts what aliases share, since validation edits the tree.
        tree = copy_tree(document.tree)
        if not isinstance(tree, dict):
            raise Unreadable(
                "This is no protocol: expected keys such as `study`, `design` and `analyses`. "
                "`trialtest init` writes an example."
            )
    except Unreadable as error:
        raise _refusal(path, [(error.line, Problem((), str(error)))]) from None
    protocol, problems = validate(tree)
    placed = [(_line(problem.key, document.lines), problem) for problem in problems]
    for key, line in document.repeats:
        repeat = f"This key is repeated: line {document.lines[key]} has it too. Keep one."
        placed.append((line, Problem(key, repeat)))
    if placed or protocol is None:
        raise _refusal(path, placed)
    if path is None:
        return Loaded(protocol, Path.cwd())
    file = path.parent.resolve() / path.name if path.is_file() else None
    return Loaded(protocol, path.absolute().parent, path, file, content, document.lines)


def json_schema() -> dict[str, Any]:
    """JSON Schema of a protocol, for completion and checks in editors."""
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **Protocol.model_json_schema(), "title": "trialtest protocol"}


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise Unreadable(f"Cannot read the protocol: {cause}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise Unreadable(f"A protocol may be at most {MAX_BYTES // 2**20} MiB. Is this the data?")
    return content


def _decode(content: bytes) -> str:
    # YAML and JSON allow the same encodings: UTF-8, UTF-16 and UTF-32.
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        cure = "Save the protocol as UTF-8; or, if this is the data, name the protocol instead."
        raise Unreadable(f"This is not UTF-8 text. {cure}", line) from None


def _line(key: Key, lines: Mapping[Key, int]) -> int | None:
    """The line of a key or, if the file lacks it, of the nearest key that holds it."""
    return next((lines[key[:n]] for n in range(len(key), -1, -1) if key[:n] in lines), None)


def _refusal(path: Path | None, placed: list[tuple[int | None, Problem]]) -> ProtocolError:
    rows = []
    for line, problem in sorted(dict.fromkeys(placed), key=lambda item: item[0] or 0):
        place = f"{path or 'protocol'}" + (f", line {line}" if line else "")
        rows.append(": ".join(filter(None, (place, dotted(problem.key), problem.message))))
    if len(rows) == 1:
        return ProtocolError(rows[0])
    shown = rows[:MAX_PROBLEMS_SHOWN] + ["…"] * (len(rows) > MAX_PROBLEMS_SHOWN)
    return ProtocolError("\n  ".join([f"The protocol has {len(rows)} problems:", *shown]))
