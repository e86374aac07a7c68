"""The columns that were read from one file or DataFrame."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from trialtest.data import limits
from trialtest.data.cells import Cells, Index, Spelling, normalize
from trialtest.errors import DataError, suggest
from trialtest.protocol import source

MAX_TITLE_LINES = 100
CHUNK_CELLS = 200_000


@lru_cache(4096)
def fold(name: str) -> str:
    """A column's name without the case and spacing that SAS and spreadsheets change."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


class Header(NamedTuple):
    """A candidate for the header row."""

    priority: int
    column_count: int
    """The number of requested columns that the row names."""
    row_index: int

    @property
    def rank(self) -> tuple[int, int]:
        return self.priority, self.column_count


@dataclass(frozen=True)
class Request:
    """What a reader needs to know: the table's options, and the columns worth keeping."""

    options: source.Table
    subject: str
    """The column by which the header is known. Empty if the table has no such."""
    wanted: frozenset[str]
    """Folded names."""
    known_values: frozenset[str] = frozenset()
    """Text that the user wrote elsewhere. A cell that equals one was decoded correctly."""

    def is_requested(self, name: str) -> bool:
        return fold(name) in self.wanted

    def positions(self, origin: str, header: Sequence[str]) -> list[int]:
        limits.check(origin, len(header), limits.MAX_COLUMNS, "columns", "Export fewer.")
        return [i for i, name in enumerate(header) if self.is_requested(name)]

    def get_header_priority(self, row: Sequence[str], next_row: Sequence[str]) -> int:
        """Return 0 if `row` cannot be the header. Both rows omit their empty cells."""
        return int(fold(self.subject) in map(fold, row))

    def find_header(self, rows: Sequence[Sequence[str]]) -> Header | None:
        """Return the first row of the highest rank. Titles and notes may precede it."""
        stripped = ([text for cell in row if (text := cell.strip())] for row in rows)
        filled = [(index, row) for index, row in enumerate(stripped) if row]
        candidates = (
            Header(priority, sum(map(self.is_requested, row)), index)
            for (index, row), (_, next_row) in pairwise([*filled, (len(rows), [])])
            if (priority := self.get_header_priority(row, next_row))
        )
        return max(candidates, key=lambda header: header.rank, default=None)

    def no_header(self, origin: str, widest: Sequence[str]) -> DataError:
        """`widest` is the row near the top with the most cells."""
        return no_column(origin, self.subject, "`subject`", widest)


@dataclass
class Table:
    origin: str
    header: Sequence[str]
    columns: dict[int, Any]
    """Arrow arrays, by position in the header."""
    request: Request
    first_row: int = 1
    """The number by which the user knows the first record."""
    points_may_group: bool = False
    defects: dict[int, dict[int, str]] = field(default_factory=dict)
    """`Cells.defects`, by position in the header."""
    _cells: dict[int, Cells] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        options = self.request.options
        spelling = Spelling(options.decimal, self.points_may_group)
        rows: Index = np.arange(max(map(len, self.columns.values()), default=0))
        for position, values in self.columns.items():
            name = self.header[position].strip()
            try:
                normal = normalize(values)
            except pa.ArrowException:
                raise DataError(
                    f"{self.origin}, column {name}: it holds {values.type}. Give text, numbers "
                    "or dates."
                ) from None
            self._cells[position] = Cells(
                name,
                normal,
                rows,
                self.origin,
                self.locate,
                spelling,
                options.missing_values,
                self.defects.get(position, {}),
            )
        self.columns = {}

    def find(self, name: str) -> Cells | None:
        found = [cells for cells in self._cells.values() if cells.name == name] or [
            cells for cells in self._cells.values() if fold(cells.name) == fold(name)
        ]
        if len(found) > 1:
            raise DataError(
                f"{self.origin}: {len(found)} columns are named {name!r}. Rename all but one."
            )
        return found[0] if found else None

    def column(self, name: str, key: str) -> Cells:
        if (cells := self.find(name)) is None:
            raise no_column(self.origin, name, key, self.header)
        return cells

    def filled_rows(self) -> Index:
        is_filled = np.any([~cells.empty for cells in self._cells.values()], axis=0)
        for defects in self.defects.values():
            is_filled[list(defects)] = True
        return np.flatnonzero(is_filled)

    def locate(self, row: int) -> str:
        subjects = self.find(self.request.subject) if self.request.subject else None
        who = "" if subjects is None or subjects.empty[row] else f" (subject {subjects.shown(row)})"
        return f"{self.origin}, row {row + self.first_row}{who}"


def no_column(origin: str, name: str, key: str, header: Iterable[str]) -> DataError:
    names = [column.strip()[:60] for column in header if column.strip()]
    hint = suggest(name, names) if names else "The table is empty."
    if not name.isascii():
        hint += " If the column names are garbled, give the table's `encoding`."
    return DataError(f"{origin}: there is no column {name!r}, which {key} names. {hint}")


def from_objects(values: Sequence[object]) -> Any:
    """An Arrow array from Python values: typed if they are all of one kind, else their text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float}:
        # Whole numbers that a float cannot hold go on as text.
        with suppress(pa.ArrowInvalid, OverflowError):
            return pa.array(values, pa.float64())
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _text(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float):
        text = repr(float(value)).removesuffix(".0")
        # A typed 1.234 must not pass for a grouped thousand in a column that also holds text.
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
    return str(value)


def chunks(origin: str, rows: Iterable[Any], width: int, kept: int) -> Iterator[list[Any]]:
    """The rows, a few at a time, so that no more than the kept columns pile up in memory."""
    stream, count = iter(rows), 0
    while chunk := list(islice(stream, max(1, CHUNK_CELLS // max(width, 1)))):
        count += len(chunk)
        limits.check_shape(origin, count, kept)
        yield chunk
