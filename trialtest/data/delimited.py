"""CSV and TSV. Every cell is read as text."""

import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trialtest.data import limits
from trialtest.data.cells import flags, normalize
from trialtest.data.codes import same_code
from trialtest.data.table import MAX_TITLE_LINES, Request, Table, chunks
from trialtest.errors import DataError
from trialtest.text import from_text

SEPARATORS = ",;\t|"
MAX_LINE_CHARACTERS = 2**20

_UNICODE_CODECS = ("ascii", "utf-8", "utf-16", "utf-32")
_GROUPED_NUMBER = re.compile(r"[-+−]?[0-9][0-9.,’\s]*[0-9]")


def read(path: Path, request: Request) -> Table:
    sample = _survey(path)
    declared = request.options.codec
    encoding = declared or chardet.detect(sample, max_bytes=len(sample) + 1)["encoding"] or "utf-8"
    is_certain = declared or codecs.lookup(encoding).name.startswith(_UNICODE_CODECS)
    try:
        with path.open(encoding=encoding, newline="") as file:
            return _table(str(path), _lines(file), request, None if is_certain else encoding)
    except UnicodeError:
        raise DataError(
            f"{path}: this is not {encoding} text. Save it as UTF-8, or name its `encoding` in "
            "the protocol."
        ) from None


def _survey(path: Path) -> bytes:
    """Refuses too many lines before any is parsed. Returns a block that shows the encoding."""
    sample, lines = b"", 0
    with path.open("rb") as file:
        while block := file.read(2**20) + file.readline(2**20):
            lines += block.count(b"\n")
            limits.check_shape(str(path), lines - MAX_TITLE_LINES, 1)
            if not sample or (sample.isascii() and not block.isascii()):
                sample = block
    return sample


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE_CHARACTERS + 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise DataError(
                f"{file.name}: a line has more than {MAX_LINE_CHARACTERS:,} characters, which is "
                "the limit. Check that this is a table."
            )
        # DOS ends a file with Ctrl-Z, and a named encoding leaves the byte-order mark.
        yield line.strip("\ufeff\x1a")


def _table(
    origin: str, lines: Iterator[str], request: Request, guessed_encoding: str | None
) -> Table:
    top = list(islice(lines, MAX_TITLE_LINES))
    titles, separator = _find_header(origin, top, request)
    records = _records(origin, chain(top[titles:], lines), separator, titles + 1)
    header = list(map(from_text, next(records)))
    kept: dict[int, list[Any]] = {position: [] for position in request.positions(origin, header)}
    for chunk in chunks(origin, records, len(header), len(kept)):
        for position, parts in kept.items():
            parts.append(_column(list(map(itemgetter(position), chunk))))
    columns = {position: pa.chunked_array(parts, pa.string()) for position, parts in kept.items()}
    defects = {
        position: _find_ambiguous_text(column, guessed_encoding, request.known_values)
        for position, column in columns.items()
        if guessed_encoding
    }
    return Table(origin, header, columns, request, titles + 2, separator != ",", defects)


def _find_ambiguous_text(column: Any, encoding: str, known: frozenset[str]) -> dict[int, str]:
    """Return messages by row. Legacy encodings decode the same bytes to different letters."""
    values, known_codes = normalize(column), set(map(same_code, known))
    rows = np.flatnonzero(flags(pc.invert(pc.string_is_ascii(values))))
    texts = values.take(rows).to_pylist()
    messages = {
        text: f"{text[:60]!r} is ambiguous: the file is not Unicode, and {encoding} is a guess. "
        "Save it as UTF-8, or give the table's `encoding` in the protocol, such as cp1252."
        for text in set(texts)
        if same_code(text) not in known_codes and not _GROUPED_NUMBER.fullmatch(text)
    }
    cells = zip(rows.tolist(), texts, strict=True)
    return {row: messages[text] for row, text in cells if text in messages}


def _column(cells: list[str]) -> Any:
    column = pa.array(cells, pa.string())
    if pc.any(pc.starts_with(column, "'")).as_py():
        return pa.array(map(from_text, cells), pa.string())
    return column


def _find_header(origin: str, top: list[str], request: Request) -> tuple[int, str]:
    """Return the number of lines above the header, and the separator that ranks it highest."""
    splits = {separator: dict(_split(top, separator)) for separator in SEPARATORS}
    candidates = [
        (header.rank, list(rows)[header.row_index], separator)
        for separator, rows in splits.items()
        if (header := request.find_header(list(rows.values())))
    ]
    if candidates:
        return max(candidates, key=itemgetter(0))[1:]
    names = max((row for rows in splits.values() for row in rows.values()), key=len, default=[])
    if len(names) == 1 and request.subject:
        raise DataError(
            f"{origin}: found no header row with the column {request.subject!r}. Columns must be "
            "separated by commas, semicolons, tabs or |."
        )
    raise request.no_header(origin, names)


def _split(top: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, after the number of lines above it."""
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    above = 0
    # Under a wrong separator a whole line is one cell, and may be too long for one.
    with suppress(csv.Error):
        for row in reader:
            yield above, list(map(from_text, row))
            above = reader.line_num


def _records(origin: str, lines: Iterator[str], separator: str, first: int) -> Iterator[list[str]]:
    """The header, then each row, at the header's width."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = first - 1
    try:
        header = next(reader)
        number += 1
        while header and not header[-1].strip():
            header.pop()
        yield header
        width = len(header)
        for number, row in enumerate(reader, first + 1):
            if len(row) == width:
                yield row
            elif not "".join(row).strip() or (
                len(row) > width and not "".join(row[width:]).strip()
            ):
                yield row + [""] * (width - len(row))
            else:
                # Which cell is lacking or extra cannot be told, so the others may be shifted.
                raise DataError(
                    f"{origin}, row {number}: the header has {width} cells, but this row "
                    f"{len(row)}. Give each column a cell, even if empty, quote any cell that "
                    f"holds {separator!r}, and remove notes and totals."
                )
    except csv.Error as error:
        raise DataError(
            f"{origin}, row {number + 1}: {error}. Look for a quotation mark that is not closed, "
            "or not doubled inside a quoted cell."
        ) from None
