"""Refusals: what the user sees in place of a result."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

Key = tuple[str | int, ...]


class TrialtestError(Exception):
    """The input was refused. The message names the place, the cause and the cure."""


class ProtocolError(TrialtestError):
    """The protocol is malformed, or asks for something invalid."""


class DataError(TrialtestError):
    """The data cannot be read, or do not fit the protocol."""


class AssignmentError(DataError):
    """The assignments do not fit the design. The message shows a patient's arm, or implies it."""

    def __init__(self, message: str, blinded_message: str = "") -> None:
        super().__init__(message)
        self.blinded_message = blinded_message
        """The cause and the remedy, without the patient's row, position or values."""


@dataclass(frozen=True)
class Problem:
    """One fault in a protocol. The loader turns `key` into a file and line."""

    key: Key
    message: str

    def under(self, *parents: str | int) -> Problem:
        return Problem((*parents, *self.key), self.message)


def dotted(key: Key) -> str:
    """A place in the protocol as messages write it, such as `analyses[0].alpha`."""
    parts = (f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in key)
    return "".join(parts).removeprefix(".")


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or lists them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    listed = list(by_folded.values())
    return f"Choose from: {', '.join(listed[:30])}{', …' if len(listed) > 30 else ''}."
