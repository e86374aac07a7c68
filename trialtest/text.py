"""Users' text, made safe for terminals and spreadsheets, and joined into lists."""

import re
from collections.abc import Iterable

# Control characters, which a terminal obeys, and those that reverse the direction of a line.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Apostrophes of the text's own count too, so that `from_text` can undo `as_text`.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")


def as_text(text: str) -> str:
    """With an apostrophe in front, where a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_text(cell: str) -> str:
    """Without the apostrophe that keeps it from being a formula."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def printable(text: str) -> str:
    """With every control character but the newline spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def listed(words: Iterable[str], conjunction: str = "and") -> str:
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last
