import re
from datetime import date
from zipfile import ZipFile

import pytest
import xlsxwriter
from numpy import nan

from tests.data.samples import read, refusal, same

FORMULA_CELL = rb'<c r="E3"><f>1\+1</f><v>0</v>'


def write_workbook(directory, edit=lambda sheet, formats: None):
    with xlsxwriter.Workbook(path := directory / "t.xlsx") as book:
        formats = {name: book.add_format({"num_format": name}) for name in ("yyyy-mm-dd", "hh:mm")}
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "day", "arm", "site", "y", "note"])
        for row in 1, 2, 3:
            sheet.write_row(row, 0, [f"P{row}", None, "active", "A", 10 * row])
            sheet.write(row, 1, date(2026, 1, row), formats["yyyy-mm-dd"])
        edit(sheet, formats)
    return path


def replace_in_archive(path, pattern, replacement):
    """Apply a regular expression to the name and the content of each member."""
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(re.search(pattern, content) for content in members.values())
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            new_name = re.sub(pattern, replacement, name.encode()).decode()
            archive.writestr(new_name, re.sub(pattern, replacement, content))


def read_outcomes(path, **options):
    return read(path, **options).outcomes["y"].values


@pytest.mark.parametrize("has_references", [True, False])
@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (b'<c r="E3"><f>1+1</f><v>0</v>', "the formula has no computed value"),
        (b'<c r="E3" t="str"><f>1+1</f>', "the formula has no computed value"),
        (b"<c t='e' r='E3'>\n <f>1/0</f>\n <v>#DIV/0!</v>", "'#DIV/0!' is an error value"),
    ],
)
def test_cell_without_value_raises(tmp_path, xml, message, has_references):
    path = write_workbook(tmp_path, lambda sheet, _: sheet.write("E3", "=1+1"))
    replace_in_archive(path, FORMULA_CELL, xml)
    if not has_references:
        replace_in_archive(path, rb""" r=["']\w+["']""", b"")
    assert f"row 3 (subject 'P2'), column y: {message}" in refusal(path)


def test_uncomputed_time_raises(tmp_path):
    path = write_workbook(
        tmp_path, lambda sheet, formats: sheet.write("B3", "=1/2", formats["hh:mm"])
    )
    assert "column day: the formula has no computed value" in refusal(path)


def test_last_row_of_uncomputed_formulas_raises(tmp_path):
    path = write_workbook(tmp_path, lambda sheet, _: sheet.write_row("A5", ["=A1"] * 5))
    replace_in_archive(path, rb"</f><v>0</v>", b"</f>")
    assert "row 5, column id: the formula has no computed value" in refusal(path)


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        (b'<c r="E3"><f>1-1</f><v>0</v>', 0),
        (b'<c r="E3" t="str"><f>""</f><v></v>', nan),
        (b'<c r="E3" t="e"><f>NA()</f><v>#N/A</v>', nan),
    ],
)
def test_computed_formula_is_read(tmp_path, xml, expected):
    path = write_workbook(tmp_path, lambda sheet, _: sheet.write("E3", "=1+1"))
    replace_in_archive(path, FORMULA_CELL, xml)
    replace_in_archive(path, b' fullCalcOnLoad="1"', b"")
    same(read_outcomes(path), [10, expected, 30])


@pytest.mark.parametrize(
    ("value", "message"), [("#REF!", "error value"), ("#N/A", "missing value")]
)
def test_error_value_is_not_a_stratum(tmp_path, value, message):
    path = write_workbook(tmp_path, lambda sheet, _: sheet.write_formula("D3", "=X1", None, value))
    assert message in refusal(path, strata="site")
    same(read_outcomes(path), [10, 20, 30])


def test_defect_in_filtered_row_is_ignored(tmp_path):
    path = write_workbook(tmp_path, lambda sheet, _: sheet.write_row("D3", ["B", "=1+1"]))
    endpoint = {"type": "continuous", "column": "y", "where": {"site": "A"}}
    same(read_outcomes(path, endpoint=endpoint), [10, nan, 30])


@pytest.mark.parametrize(("cell_range", "row"), [("E2:E4", 3), ("D4:E4", 4)])
def test_merged_outcome_cell_raises(tmp_path, cell_range, row):
    path = write_workbook(tmp_path, lambda sheet, _: sheet.merge_range(cell_range, 5))
    assert f"row {row} (subject 'P{row - 1}'), column y: the cell is merged" in refusal(path)


def test_merged_cells_in_unread_column_are_ignored(tmp_path):
    path = write_workbook(tmp_path, lambda sheet, _: sheet.merge_range("F2:F4", "note"))
    same(read_outcomes(path), [10, 20, 30])


def test_point_may_group_thousands_in_text_cells_only(tmp_path):
    path = write_workbook(tmp_path, lambda sheet, _: sheet.write_string("E2", "1.677"))
    assert "thousands separator" in refusal(path)
    same(read_outcomes(path, data={"decimal": ","}), [1677, 20, 30])
    path = write_workbook(tmp_path, lambda sheet, _: sheet.write_column("E2", [1.677, "NA"]))
    same(read_outcomes(path), [1.677, nan, 30])


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(rb"(workbook|sheet1|sharedStrings|styles)\.xml", rb"\g<1>2.xml"), (rb"xl/", b"book/")],
)
def test_part_names_do_not_matter(tmp_path, pattern, replacement):
    replace_in_archive(path := write_workbook(tmp_path), pattern, replacement)
    same(read_outcomes(path, data={"randomized_on": "day"}), [10, 20, 30])
