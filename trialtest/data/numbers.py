"""Cells as numbers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trialtest.data import limits
from trialtest.data.cells import Cells, flags, matches
from trialtest.trial import Flags, Floats

# As R, SAS, pandas, databases and spreadsheets write a missing number. In a column of names or
# codes, such as a site, these are values like any other.
MISSING = r"(?i:na|n/a|#n/a|n\.a\.|<na>|nan|nat|null|\\n|\.|\.[a-z_])"

_NOT_AVAILABLE = pa.scalar("#N/A")
_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{0,2}(%s\d{3})+(%s\d*)?"
_SPACE = r"[ '’\x{a0}\x{202f}\x{2009}]"
_WITH_MARK = {
    ".": "|".join([_PLAIN, _GROUPED % (",", r"\."), _GROUPED % (_SPACE, r"\.")]),
    ",": "|".join([_PLAIN.replace(r"\.", ","), _GROUPED % (r"\.", ","), _GROUPED % (_SPACE, ",")]),
}


def missing(cells: Cells) -> Flags:
    """The cells that are empty, or hold a code for a missing number."""
    found = cells.empty | matches(cells.values, MISSING) if cells.is_text else cells.empty
    return found | match_codes(cells, cells.missing_codes)


def match_codes(cells: Cells, codes: Sequence[str]) -> Flags:
    """Return a mask of the cells that equal one of the missing `codes`."""
    if not codes:
        return np.zeros(len(cells), np.bool_)
    index, distinct = cells.encoded
    is_code = flags(pc.is_in(_comparable(distinct), _comparable(pa.array(codes))))
    return np.append(is_code, False)[index]


def clear_codes(cells: Cells, codes: Sequence[str]) -> Cells:
    """Return `cells` with the missing `codes`, and Excel's #N/A, replaced by empty cells."""
    is_code = match_codes(cells, codes)
    if cells.is_text:
        is_code |= flags(pc.equal(cells.values, _NOT_AVAILABLE))
    return (
        replace(cells, values=pc.if_else(is_code, None, cells.values)) if is_code.any() else cells
    )


def _comparable(text: Any) -> Any:
    """The code -99.9 may be spelt −99,90."""
    plain = pc.replace_substring(pc.replace_substring(pc.utf8_lower(text), "−", "-"), ",", ".")
    return pc.replace_substring_regex(plain, r"\.0+$|(\.\d*[1-9])0+$", r"\1")


def numeric(cells: Cells) -> Flags:
    """The cells that hold a number, under either decimal mark."""
    if not cells.is_text:
        return ~cells.empty & (not cells.is_timestamp)
    return matches(_ascii_minus(cells), "|".join(_WITH_MARK.values()))


def numbers(cells: Cells) -> Floats:
    """NaN where missing. Text that is no number, and infinity, are refused."""
    absent = missing(cells)
    if cells.is_timestamp:
        cells.refuse(~absent, "is a date, not a number", "Check the column's name.")
        return np.full(len(cells), np.nan)
    values = _parse(cells, absent) if cells.is_text else cells.values
    # Adding 0 turns −0 into 0.
    result: Floats = np.where(absent, np.nan, values.to_numpy(zero_copy_only=False)) + 0.0
    cells.refuse(
        np.abs(result) > limits.MAX_MAGNITUDE,
        f"is infinite or beyond ±{limits.MAX_MAGNITUDE:g}",
        "Correct it, or leave the cell empty.",
    )
    if not (np.abs(result) >= limits.MIN_MAGNITUDE).any():
        cells.refuse(
            np.abs(result) > 0,
            f"is within ±{limits.MIN_MAGNITUDE:g} of 0, like every number of this column",
            "Give the column in a smaller unit.",
        )
    return result


def _ascii_minus(cells: Cells) -> Any:
    return pc.replace_substring(cells.values, "−", "-")


def _parse(cells: Cells, absent: Flags) -> Any:
    text = pc.if_else(pa.array(absent), None, _ascii_minus(cells))
    stated = cells.spelling.decimal
    if stated != "," and (absent | matches(text, _PLAIN)).all():
        may_group = not stated and cells.spelling.points_may_group
        if not may_group or not (absent | matches(text, _WITH_MARK[","])).all():
            return text.cast(pa.float64())
    unread = {mark: ~absent & ~matches(text, _WITH_MARK[mark]) for mark in stated or ".,"}
    readings = [_read(text, mark) for mark, wrong in unread.items() if not wrong.any()]
    if not readings:
        mark = min(unread, key=lambda mark: int(unread[mark].sum()))
        cells.refuse(
            unread[mark],
            f"is not a number (with {mark!r} as the decimal mark)",
            "Correct it, or if it means a missing value, list it in `missing_values`.",
        )
    cells.refuse(
        flags(pc.not_equal(readings[0], readings[-1])),
        "may have a decimal mark or a thousands separator",
        'Give the table `decimal: "."` or `decimal: ","` in the protocol (`regret`: --decimal).',
    )
    return readings[0]


def _read(text: Any, mark: str) -> Any:
    bare = pc.replace_substring_regex(text, f"[^-+0-9eE{mark}]", "")
    return pc.replace_substring(bare, ",", ".").cast(pa.float64())
