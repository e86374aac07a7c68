"""The largest input that is read. docs/limits.md lists these."""

from trialtest.errors import DataError

MAX_FILE_BYTES = 2**30
MAX_WORKBOOK_BYTES = 256 * 2**20
MAX_JSON_BYTES = 128 * 2**20
MAX_ROWS = 5_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 50_000_000
"""Rows × the columns that the protocol reads; also patients × visits or imputations."""
MAX_SHEET_CELLS = 10_000_000
MAX_LEVELS = 10_000
MAX_STRATA = 10_000
MAX_IMPUTATIONS = 1000
MAX_MAGNITUDE = 1e100
"""Sums of squares stay finite below it."""
MIN_MAGNITUDE = 1e-100
"""For the largest number of a column that is not all 0. Squares do not underflow above it."""


def check(place: str, count: int, limit: int, what: str, cure: str) -> None:
    if count > limit:
        raise DataError(f"{place}: more than {limit:,} {what}, which is the limit. {cure}")


def check_shape(place: str, rows: int, columns_read: int) -> None:
    cure = "Export only the rows that the analysis needs."
    check(place, rows, MAX_ROWS, "rows", cure)
    check(place, rows * columns_read, MAX_CELLS, "cells to read", cure)
