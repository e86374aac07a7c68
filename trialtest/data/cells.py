"""One column of a table, as the file holds it: text stays text, and numbers stay numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trialtest.errors import DataError
from trialtest.trial import Flags

Index = NDArray[np.int64]
ABSENT = -1

_NOTHING = pa.scalar(None, pa.string())
_EMPTY = pa.scalar("")
# Unseen characters that exports and pasting leave round a value, and that would split a stratum.
_PADDING = pc.TrimOptions("".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff")


@dataclass(frozen=True)
class Spelling:
    """How a table writes its numbers."""

    decimal: str | None = None
    points_may_group: bool = False
    """Whether 1.234 may mean 1234, as in any text whose format does not imply a decimal point."""


@dataclass(frozen=True)
class Cells:
    name: str
    values: Any
    """An Arrow array of text, whole numbers, floats or timestamps. An empty cell is null."""
    rows: Index
    """Each cell's row of the table, from 0, or `ABSENT` for a patient who has none."""
    origin: str
    locate_row: Callable[[int], str]
    spelling: Spelling
    missing_codes: tuple[str, ...] = ()
    defects: Mapping[int, str] = frozendict()
    """By table row, the error message for a cell whose value is unknown. Raised on selection."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_text(self) -> bool:
        return bool(pa.types.is_string(self.values.type))

    @property
    def is_timestamp(self) -> bool:
        return bool(pa.types.is_timestamp(self.values.type))

    @cached_property
    def empty(self) -> Flags:
        if not self.values.null_count:
            return np.zeros(len(self), np.bool_)
        return flags(self.values.is_null())

    @cached_property
    def text(self) -> Any:
        return self._spelt(self.values)

    def _spelt(self, values: Any) -> Any:
        if self.is_text:
            return values
        if self.is_timestamp:
            return pc.replace_substring_regex(values.cast(pa.string()), r"( 00:00:00)?\.0+$", "")
        try:
            # SAS and Excel hold subject 12 as 12.0.
            return values.cast(pa.int64()).cast(pa.string())
        except pa.ArrowInvalid:
            return values.cast(pa.string())

    @cached_property
    def encoded(self) -> tuple[Index, Any]:
        """Each cell's index among the distinct texts (−1 if empty), and those texts."""
        encoded = self.values.dictionary_encode()
        return indices(encoded.indices), self._spelt(encoded.dictionary)

    def take(self, index: Index) -> Cells:
        """The cells at `index`, with an empty one for `ABSENT`."""
        absent = index == ABSENT
        rows = np.where(absent, ABSENT, self.rows[index])
        values = self.values.take(pa.array(index, mask=absent if absent.any() else None))
        selected = replace(self, values=values, rows=rows)
        selected.check_defects()
        return selected

    def check_defects(self) -> None:
        if self.defects and (affected := np.isin(self.rows, list(self.defects))).any():
            index = int(np.flatnonzero(affected)[self.rows[affected].argmin()])
            raise self.error(self.defects[int(self.rows[index])], index)

    def shown(self, index: int) -> str:
        text = self.text[index].as_py()
        if text is None:
            return "an empty cell"
        return repr(text if len(text) <= 60 else f"{text[:60]}…")

    def error(self, message: str, index: int | None = None) -> DataError:
        whole = index is None or self.rows[index] == ABSENT
        place = self.origin if whole else self.locate_row(int(self.rows[index]))
        return DataError(f"{place}, column {self.name}: {message}")

    def refuse(self, wrong: Flags, cause: str, cure: str | Callable[[str], str]) -> None:
        """Names the first wrong cell, if there is one. `cause` follows the cell's value."""
        if not wrong.any():
            return
        found = np.flatnonzero(wrong)
        first = int(found[self.rows[found].argmin()])
        more = f" ({len(found):,} rows are affected)" if len(found) > 1 else ""
        advice = cure if isinstance(cure, str) else cure(self.text[first].as_py() or "")
        raise self.error(f"{self.shown(first)} {cause}{more}. {advice}", first)


def flags(array: Any) -> Flags:
    """A NumPy mask from an Arrow one, in which null is false."""
    filled = array.fill_null(False) if array.null_count else array
    return np.asarray(filled.to_numpy(zero_copy_only=False), np.bool_)


def indices(array: Any) -> Index:
    filled = array.fill_null(ABSENT) if array.null_count else array
    return np.asarray(filled.to_numpy(), np.int64)


def matches(text: Any, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def normalize(values: Any) -> Any:
    """Any Arrow column as one of the four types of `Cells.values`."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_float16(values.type):
        values = pa.array(values.to_numpy(zero_copy_only=False).astype(str)).cast(pa.float64())
    elif pa.types.is_float32(values.type) or pa.types.is_decimal(values.type):
        # A direct cast turns 7.1 into 7.0999999 (float32) or 7.1000000000000005 (decimal).
        text = values.cast(pa.string())
        is_long = pa.types.is_decimal(values.type) and matches(text, r"-?\d{16,}(\.0*)?").any()
        # float64 cannot distinguish identifiers of 16 digits or more.
        values = text if is_long else text.cast(pa.float64())
    kind = values.type
    if pa.types.is_floating(kind):
        numbers = values.cast(pa.float64()).to_numpy(zero_copy_only=False)
        # Adding 0 turns −0 into 0.
        return pa.array(numbers + 0.0, from_pandas=True)
    if pa.types.is_signed_integer(kind) or pa.types.is_boolean(kind):
        return values.cast(pa.int64())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return values.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_duration(kind):
        microseconds = values.cast(pa.duration("us"), safe=False).cast(pa.int64())
        return pc.divide(microseconds.cast(pa.float64(), safe=False), 86_400e6)
    text = pc.utf8_trim(values.cast(pa.string()), options=_PADDING)
    return pc.if_else(pc.equal(text, _EMPTY), _NOTHING, text)
