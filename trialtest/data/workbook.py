"""Excel workbooks."""

from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, CellErrorType

from trialtest.data import limits
from trialtest.data.sheet_xml import Package
from trialtest.data.table import MAX_TITLE_LINES, Request, Table, from_objects
from trialtest.errors import DataError, suggest

_NOT_COMPUTED = (
    "the formula has no computed value. Open the workbook in Excel, recalculate and save it, or "
    "write values instead of formulas."
)
_ZERO_VALUES = (0, time(), timedelta())
"""What calamine returns for 0, by the cell's number format."""
_MERGED = "the cell is merged with another. Unmerge them, and give each row its own value."


def refuse_binary(path: Path, request: Request) -> Table:
    raise DataError(
        f"{path}: in this Excel format a formula without a computed value cannot be detected. "
        "Save it as .xlsx."
    )


def read(path: Path, request: Request) -> Table:
    package, chosen = Package(path), request.options.sheet
    names = [name for name in package.sheet_parts if chosen in (None, name)]
    if not names:
        hint = suggest(chosen or "", package.sheet_parts)
        raise DataError(f"{path}: there is no sheet {chosen!r}. {hint}")
    candidates, widest = [], list[str]()
    with CalamineWorkbook.from_filelike(package.content) as book:
        for name in names:
            formula_rows = package.scan_sheet(name, f"{path}, sheet {name}")
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            top = [_format_row(row) for row in sheet.to_python(False, MAX_TITLE_LINES)]
            widest = max([widest, *(list(filter(None, row)) for row in top)], key=len)
            if header := request.find_header(top):
                candidates.append((header, sheet, formula_rows))
    if not candidates:
        raise request.no_header(str(path), widest)
    # A sheet of notes may name the subject column too, but not beside the other columns.
    candidates = [entry for entry in candidates if entry[0].column_count > 1] or candidates
    if len(candidates) > 1:
        raise DataError(
            f"{path}: the sheets {', '.join(repr(entry[1].name) for entry in candidates)} could "
            "each be the table. Name one as `sheet` in the protocol, or keep only one."
        )
    header, sheet, formula_rows = candidates[0]
    placeholders = (None, *_ZERO_VALUES) if package.has_placeholders else (None,)
    origin = f"{path}, sheet {sheet.name}"
    return _build_table(origin, sheet, header.row_index + 1, formula_rows, placeholders, request)


def _format_row(row: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell).removesuffix(".0") for cell in row]


def _build_table(
    origin: str,
    sheet: CalamineSheet,
    start: int,
    formula_rows: dict[int, list[int]],
    placeholders: tuple[object, ...],
    request: Request,
) -> Table:
    """`start` is the index of the first data row; `placeholders` are uncomputed formula values."""
    rows: list[list[Any]] = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
    header = _format_row(rows[start - 1])
    positions = request.positions(origin, header)
    # calamine omits trailing rows without a value, such as those with only uncomputed formulas.
    row_count = max((max(indices) + 1 for indices in formula_rows.values()), default=0)
    rows += [[None] * len(header)] * (row_count - len(rows))
    limits.check_shape(origin, len(rows) - start, len(positions))
    defects = {
        position: {
            row - start: _NOT_COMPUTED
            for row in formula_rows.get(position, ())
            if row >= start and rows[row][position] in placeholders
        }
        for position in positions
    }
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if start <= top < len(rows) and left < len(header) and rows[top][left] is not None:
            for position in filter(defects.__contains__, range(left, right + 1)):
                # Only the top left cell of a merged range stores the value.
                merged_rows = range(top + (position == left), min(bottom + 1, len(rows)))
                defects[position] |= {row - start: _MERGED for row in merged_rows}
    columns = {i: _convert_column([row[i] for row in rows[start:]], defects[i]) for i in positions}
    return Table(
        origin, header, columns, request, start + 1, points_may_group=True, defects=defects
    )


def _convert_column(values: list[Any], defects: dict[int, str]) -> Any:
    """Return an Arrow array, and add the error cells other than #N/A to `defects`."""
    types = set(map(type, values))
    for row, value in enumerate(values if CellError in types else ()):
        if isinstance(value, CellError):
            values[row] = value.value
            if value.type != CellErrorType.NA:
                defects[row] = f"{value.value!r} is an error value. Correct or clear the cell."
    # Excel holds midnight as a bare date.
    if datetime in types:
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
    return from_objects(values)
