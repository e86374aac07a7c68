"""CDISC Dataset-JSON 1.1, as one JSON object, as NDJSON or as compressed NDJSON."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO

from trialtest.data import limits
from trialtest.data.table import Request, Table, chunks, from_objects
from trialtest.errors import DataError

_GROUPED_DECIMAL = re.compile(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?")


def read_json(path: Path, request: Request) -> Table:
    _check_size(path, path.stat().st_size)
    about = _parse(path, path.read_bytes(), 0)
    rows = about.get("rows", []) if isinstance(about, dict) else []
    return _table(str(path), about, rows, request)


def read_ndjson(path: Path, request: Request) -> Table:
    _check_size(path, path.stat().st_size)
    return _read_lines(path, path.open("rb"), request)


def read_dsjc(path: Path, request: Request) -> Table:
    # The standard specifies a zlib stream, and CDISC's examples are gzip. Adding 32 accepts both.
    stream = zlib.decompressobj(zlib.MAX_WBITS + 32)
    content = stream.decompress(path.read_bytes(), limits.MAX_JSON_BYTES + 1)
    _check_size(path, len(content))
    if not stream.eof or stream.unused_data:
        raise DataError(f"{path}: the compressed stream is truncated or damaged. Copy it again.")
    return _read_lines(path, BytesIO(content), request)


def _read_lines(path: Path, content: BinaryIO, request: Request) -> Table:
    with TextIOWrapper(content, request.options.codec or "utf-8-sig") as file:
        records = (_parse(path, line, i) for i, line in enumerate(file) if line.strip())
        return _table(str(path), next(records, None), records, request)


def _check_size(path: Path, size: int) -> None:
    cure = "Give the table as XPT, Parquet or CSV."
    limits.check(str(path), size, limits.MAX_JSON_BYTES, "bytes of JSON", cure)


def _parse(path: Path, content: str | bytes, lines_before: int) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        line = lines_before + (error.lineno if isinstance(content, bytes) else 1)
        raise DataError(
            f"{path}, line {line}: this is not valid JSON ({error.msg}). Export the table again."
        ) from None


def _table(origin: str, about: Any, rows: Iterable[Any], request: Request) -> Table:
    try:
        header = [str(column["name"]) for column in about["columns"]]
    except KeyError, TypeError:
        raise DataError(
            f"{origin}: this is not Dataset-JSON 1.1, which lists its `columns` by `name`. Export "
            "it in that version, or as CSV."
        ) from None
    kept: dict[int, list[object]] = {position: [] for position in request.positions(origin, header)}
    count = 0
    for chunk in chunks(origin, _checked(origin, rows, len(header)), len(header), len(kept)):
        count += len(chunk)
        for position, values in kept.items():
            values.extend(row[position] for row in chunk)
    if about.get("records", count) != count:
        raise DataError(
            f"{origin}: it declares {about['records']!r} records but holds {count}, so it may be "
            "cut short. Export the table again."
        )
    for position, values in kept.items():
        if about["columns"][position].get("dataType") == "decimal":
            values[:] = map(_remove_thousands_separators, values)
    return Table(origin, header, {i: from_objects(values) for i, values in kept.items()}, request)


def _remove_thousands_separators(value: object) -> object:
    """The standard writes a decimal as a string, in which a comma separates thousands."""
    is_grouped = isinstance(value, str) and _GROUPED_DECIMAL.fullmatch(value)
    return str(value).replace(",", "") if is_grouped else value


def _checked(origin: str, rows: Iterable[Any], width: int) -> Iterator[list[object]]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != width:
            raise DataError(
                f"{origin}, row {number}: expected a list of {width} values, one for each column. "
                "Export the table again."
            )
        yield row
