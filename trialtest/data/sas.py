"""SAS data sets and transport files."""

from collections.abc import Callable
from datetime import time
from functools import partial
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

from trialtest.data import limits
from trialtest.data.table import Request, Table
from trialtest.data.typed_files import convert_series
from trialtest.errors import DataError

_RECORD_BYTES = 80
_MEMBER_HEADER = b"HEADER RECORD*******MEMB"
_OBSERVATION_HEADER = b"HEADER RECORD*******OBS"
_MAX_PADDING_BYTES = 2**16
_SECONDS_PER_DAY = 86_400


def read_xport(path: Path, request: Request) -> Table:
    import pyreadstat

    reader = partial(pyreadstat.read_xport, str(path), encoding=_get_iconv_name(request))
    # Only the names are needed, so a label in an unknown encoding must not raise.
    metadata = reader(metadataonly=True, encoding=_get_iconv_name(request) or "latin1")[1]
    row_count = _count_xport_rows(path, sum(metadata.variable_storage_width.values()))
    return _read_columns(str(path), reader, metadata.column_names, row_count, request)


def read_sas7bdat(path: Path, request: Request) -> Table:
    import pyreadstat

    reader = partial(pyreadstat.read_sas7bdat, str(path), encoding=_get_iconv_name(request))
    metadata = reader(metadataonly=True)[1]
    return _read_columns(str(path), reader, metadata.column_names, metadata.number_rows, request)


def _get_iconv_name(request: Request) -> str | None:
    codec = request.options.codec
    return codec and codec.removesuffix("-sig").replace("iso8859", "iso-8859").replace("_", "-")


def _count_xport_rows(path: Path, row_bytes: int) -> int:
    """ReadStat drops a partial last row, and reads padding or a second data set as more rows."""
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
        if content.find(_MEMBER_HEADER) != content.rfind(_MEMBER_HEADER):
            raise DataError(f"{path}: it holds several data sets. Export each to its own file.")
        header_offset = content.find(_OBSERVATION_HEADER)
        # Version 8 stores the row count here; version 5 stores zeros.
        declared_count = int(content[header_offset + 48 : header_offset + 63].strip() or 0)
        data_bytes = len(content) - header_offset - _RECORD_BYTES
        tail = content[len(content) - min(data_bytes, row_bytes + _MAX_PADDING_BYTES) :]
    # The number 0 is NUL bytes, so they are padding only where the file ends with one.
    has_nul_padding = tail.endswith(b"\0")
    filled_bytes = data_bytes - len(tail) + len(tail.rstrip(b" \0" if has_nul_padding else b" "))
    row_count = max(declared_count, -(-filled_bytes // row_bytes))
    padding_bytes = data_bytes - row_count * row_bytes
    # A whole record of NUL bytes may be rows that an interrupted transfer never wrote.
    may_lack_rows = has_nul_padding and padding_bytes >= _RECORD_BYTES and not declared_count
    if data_bytes % _RECORD_BYTES or padding_bytes < 0 or may_lack_rows:
        raise DataError(
            f"{path}: this transport file is cut short, or ends in records of NUL bytes. Copy it "
            "again in binary mode, or export it again."
        )
    return row_count


def _read_columns(
    origin: str, reader: Callable[..., Any], header: list[str], row_count: int, request: Request
) -> Table:
    positions = request.positions(origin, header)
    limits.check_shape(origin, row_count, len(positions))
    if not positions:
        return Table(origin, header, {}, request)
    # To pyreadstat, a `row_limit` of 0 means unlimited.
    reader = partial(reader, row_limit=max(row_count, 1))
    frame = reader(usecols=[header[i] for i in positions])[0][:row_count]
    # pyreadstat reduces times modulo 24 hours. Keep the seconds of a column where that applies.
    time_columns = [
        name for name in frame if any(isinstance(v, time) for v in frame[name].dropna()[:1])
    ]
    if time_columns:
        seconds = reader(usecols=time_columns, disable_datetime_conversion=True)[0]
        for name in time_columns:
            if seconds[name].min() < 0 or seconds[name].max() >= _SECONDS_PER_DAY:
                frame[name] = seconds[name]
    return Table(origin, header, {i: convert_series(frame[header[i]]) for i in positions}, request)
