"""Files in, a typed `Trial` in enrolment order out."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trialtest.errors import DataError, suggest
from trialtest.paths import from_folder
from trialtest.protocol import Protocol
from trialtest.protocol.source import MAIN, Source
from trialtest.trial import Trial

if TYPE_CHECKING:
    import pandas as pd

type TableSource = str | PathLike[str] | pd.DataFrame
type Data = TableSource | Mapping[str, TableSource] | None
"""In place of the main table, or of tables by name. Paths are from the current folder."""

__all__ = ["Data", "input_files", "read_trial"]


def input_files(protocol: Protocol, folder: Path, data: Data = None) -> dict[str, Path]:
    """The file of each table that comes from one. The main table is named `data`."""
    given = _tables(_source(protocol), folder, data)
    return {name: Path(t) for name, t in given.items() if isinstance(t, str | PathLike)}


def read_trial(
    protocol: Protocol, folder: Path, data: Data = None, *, with_arms: bool = True
) -> Trial:
    """Everyone randomized. Without arms, the arm column is not read and `assigned` is all 0."""
    source = _source(protocol)
    given = _tables(source, folder, data)
    from trialtest.data.assemble import assemble

    return assemble(protocol, source, given, with_arms)


def _source(protocol: Protocol) -> Source:
    if protocol.data is None:
        raise DataError(
            "The protocol has no `data` section, so it serves for simulation only. To analyse a "
            "trial, add one with `file`, `subject`, `order` and `arm`."
        )
    return protocol.data


def _tables(source: Source, folder: Path, data: Data) -> dict[str, Any]:
    given: dict[str, Any] = {} if data is None else {MAIN: data}
    if isinstance(data, Mapping):
        given = dict(data)
    tables = source.all_tables()
    for name in given:
        if name not in tables:
            hint = suggest(str(name), tables)
            raise DataError(f"Data were given for {name!r}, but there is no such table. {hint}")
    for name, table in tables.items():
        if name in given:
            continue
        if table.file is None:
            key = "data.file" if name == MAIN else f"data.tables.{name}.file"
            raise DataError(f"No data: give {key} in the protocol, or the data with the call.")
        given[name] = from_folder(folder, table.file)
    return {name: given[name] for name in tables}
