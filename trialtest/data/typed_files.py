"""Sources whose columns have types: DataFrames and Parquet."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from trialtest.data import limits
from trialtest.data.table import Request, Table, from_objects

if TYPE_CHECKING:
    import pandas as pd

_BATCH_ROWS = 1024


def read_frame(frame: pd.DataFrame, request: Request, origin: str) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = [str(name) for name in frame.columns]
    positions = request.positions(origin, header)
    limits.check_shape(origin, len(frame), len(positions))
    unique = frame.columns.is_unique
    columns = {
        i: convert_series(frame[frame.columns[i]] if unique else frame.iloc[:, i])
        for i in positions
    }
    return Table(origin, header, columns, request)


def convert_series(series: pd.Series[Any]) -> Any:
    if series.dtype != object:
        try:
            values = series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
            return pa.array(values, from_pandas=True)
        except pa.ArrowException:
            pass
    # Arrow would coerce mixed objects, such as date-times to the dates that stand beside them.
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    return from_objects([None if missing else value for value, missing in pairs])


def read_parquet(path: Path, request: Request) -> Table:
    import pyarrow.parquet as pq

    origin, batches, size = str(path), [], 0
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        header = file.schema_arrow.names
        positions = request.positions(origin, header)
        limits.check_shape(origin, file.metadata.num_rows, len(positions))
        names = [header[i] for i in positions]
        # Repeated text is stored once, so the decoded size is known only while reading.
        for batch in file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
            batches.append(batch)
            size += sum(map(_count_decoded_bytes, batch.columns))
            limits.check(
                origin, size, limits.MAX_FILE_BYTES, "bytes unpacked", "Export fewer rows."
            )
        table = pa.Table.from_batches(batches) if batches else file.schema_arrow.empty_table()
    return Table(origin, header, {i: table.column(header[i]) for i in positions}, request)


def _count_decoded_bytes(values: Any) -> int:
    return int(
        (values.dictionary_decode() if pa.types.is_dictionary(values.type) else values).nbytes
    )
