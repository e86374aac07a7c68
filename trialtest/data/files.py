"""Picks the reader for a file or DataFrame."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from trialtest.data import dataset_json, delimited, limits, sas, typed_files, workbook
from trialtest.data.table import Request, Table
from trialtest.errors import DataError

_SMALLER = "Export only the rows and columns that the analysis needs."
_READERS: dict[str, tuple[str, Callable[[Path, Request], Table]]] = {
    **dict.fromkeys((".xlsx", ".xlsm"), ("an Excel workbook", workbook.read)),
    **dict.fromkeys((".xls", ".xlsb"), ("an Excel workbook", workbook.refuse_binary)),
    **dict.fromkeys((".xpt", ".xport"), ("a SAS transport file", sas.read_xport)),
    ".sas7bdat": ("a SAS data set", sas.read_sas7bdat),
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", typed_files.read_parquet)),
    ".json": ("Dataset-JSON", dataset_json.read_json),
    **dict.fromkeys((".ndjson", ".jsonl"), ("Dataset-JSON", dataset_json.read_ndjson)),
    ".dsjc": ("compressed Dataset-JSON", dataset_json.read_dsjc),
}


def read_table(name: str, given: Any, request: Request) -> Table:
    if isinstance(given, str | PathLike):
        return _read_file(Path(given), request)
    import pandas as pd

    if not isinstance(given, pd.DataFrame):
        kind = type(given).__name__
        raise DataError(f"The table {name!r} must be a path or a pandas DataFrame, not {kind}.")
    origin = f"DataFrame {name!r}"
    try:
        return typed_files.read_frame(given, request, origin)
    except UnicodeError as error:
        raise DataError(f"{origin}: it holds broken text ({error}). Check its encoding.") from None


def _read_file(path: Path, request: Request) -> Table:
    kind, reader = _READERS.get(path.suffix.lower(), ("CSV or TSV", delimited.read))
    try:
        if not path.is_file():
            raise DataError(
                f"{path}: there is no such file. A path in a protocol is relative to the protocol."
            )
        limits.check(str(path), path.stat().st_size, limits.MAX_FILE_BYTES, "bytes", _SMALLER)
        return reader(path, request)
    except DataError:
        raise
    except MemoryError:
        raise DataError(f"{path}: there is too little memory to read it. {_SMALLER}") from None
    except Exception as error:  # Each library has its own errors for a damaged file.
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise DataError(
            f"{path}: cannot be read as {kind} ({cause}). Check that the file is whole, that its "
            "extension tells its format, and the table's `encoding`."
        ) from None
