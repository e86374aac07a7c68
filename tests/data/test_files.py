import json
import pickle
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import pyreadstat
import pytest

from tests.data.samples import CLEAN, assert_clean, frame, protocol, read, refusal, same, table
from trialtest.data import input_files, limits, read_trial
from trialtest.errors import DataError


def typed():
    data = table(CLEAN)
    return data.assign(day=pd.to_datetime(data.day), y=pd.to_numeric(data.y))


def dataset_json(path, records=5):
    data = table(CLEAN)
    rows = [[*row[:4], json.loads(row[4] or "null")] for row in data.to_numpy().tolist()]
    about = {"records": records, "columns": [{"name": name} for name in data]}
    lines = [about | {"rows": rows}] if path.suffix == ".json" else [about, *rows]
    path.write_text("\n".join(map(json.dumps, lines)))


def workbook(path, change=lambda sheet: None):
    book = openpyxl.Workbook()
    book.active.append(["id", "identifies the patient"])
    sheet = book.create_sheet("Patients")
    for row in [["Listing 1"], [], [None, "id", "day", "arm", "site", "y"]]:
        sheet.append(row)
    for id_, day, arm, site, y in table(CLEAN).to_numpy():
        site = int(site) if site.isdigit() else site
        sheet.append([None, id_, date.fromisoformat(day), arm, site, float(y) if y else None])
    change(sheet)
    book.save(path)


WRITERS = {
    "csv": lambda path: path.write_text(CLEAN, "utf-8"),
    "TSV": lambda path: path.write_text(CLEAN.replace(",", "\t"), "utf-8"),
    "xlsx": workbook,
    "xpt": lambda path: pyreadstat.write_xport(typed(), path, file_format_version=5),
    "parquet": lambda path: typed().to_parquet(path),
    "json": dataset_json,
    "ndjson": dataset_json,
}


@pytest.mark.parametrize("extension", WRITERS)
def test_every_format_gives_the_same_trial(tmp_path, extension):
    WRITERS[extension](path := tmp_path / f"t.{extension}")
    assert_clean(read(path, strata="site"))


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_every_format_keeps_the_limits(tmp_path, monkeypatch, extension, limit):
    WRITERS[extension](path := tmp_path / f"t.{extension}")
    monkeypatch.setattr(limits, limit, 4)
    assert "more than 4" in refusal(path)


@pytest.mark.parametrize("extension", [*WRITERS, "sas7bdat", "xls"])
@pytest.mark.parametrize("content", [b"", bytes(range(160)), b"[" * 100_000])
def test_a_file_that_is_no_table_is_refused_by_name(tmp_path, extension, content):
    (path := tmp_path / f"t.{extension}").write_bytes(content)
    assert refusal(path).startswith(str(path))


@pytest.mark.parametrize(
    "data",
    [
        table(CLEAN),
        typed(),
        typed().astype(object),
        typed().convert_dtypes(),
        typed().astype({"arm": "category", "site": "category", "y": "float32"}),
        typed().set_index("id"),
        typed().assign(day=typed().day.dt.tz_localize("Asia/Tokyo")),
        typed().iloc[::-1],
    ],
)
def test_dataframes(data):
    before = data.copy()
    assert_clean(pickle.loads(pickle.dumps(read(data, strata="site"))))
    pd.testing.assert_frame_equal(data, before)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", ",,\n\n,,,,\n").encode(),
        CLEAN.replace(",", " | ").encode(),
        CLEAN.replace("id,day,arm,site", "ID,Day,ARM,Site").encode(),
        CLEAN.replace("1234.5", '"1,234.5"').replace("-1.5", "−1.5").encode(),
        CLEAN.replace("NA,-", "NA\u200b\xa0,-").encode(),
        CLEAN.replace("9,\n", "9,NA\n").encode(),
        ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")).encode(),
        ("Listing 1, by id\nid\n\n" + CLEAN).encode(),
    ],
)
def test_text_as_people_save_it(tmp_path, content):
    (path := tmp_path / "t.csv").write_bytes(content)
    assert_clean(read(path, strata="site"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.25", "2,25", "row 3: the header has 5 cells, but this row 6"),
        ("Zürich,", "", "row 3: the header has 5 cells, but this row 4"),
        ("Zürich", '"Zürich', "row 3: unexpected end of data"),
        ("site", "y", "2 columns are named 'y'"),
        ("id,", "idd,", "no column 'id', which `subject` names. Did you mean 'idd'?"),
        (",", " ", "separated by commas"),
        ("2.25", "<5", "row 3 (subject '1'), column y: '<5' is not a number"),
        ("17,active", "17,activ", "row 3 (subject '1'), column arm: 'activ' is an unknown arm"),
        ("002", "001", "row 4 (subject '001'): the subject is repeated: row 2"),
    ],
)
def test_faulty_text_is_refused_with_its_row(tmp_path, old, new, message):
    (path := tmp_path / "t.csv").write_text(CLEAN.replace(old, new), "utf-8")
    assert message in refusal(path)


def test_a_point_in_a_semicolon_file_may_group_thousands(tmp_path):
    (path := tmp_path / "t.csv").write_text("id;day;arm;y\n1;1;None;1.234\n2;2;None;7\n")
    assert "thousands separator" in refusal(path)
    same(read(path, data={"decimal": ","}).outcomes["y"].values, [1234, 7])
    same(read(path, data={"decimal": "."}).outcomes["y"].values, [1.234, 7])


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ("F5", "#DIV/0!", "sheet Patients, row 5 (subject '1'), column y: '#DIV/0!'"),
        ("F5", "=1+1", "column y: the formula has no computed value"),
        ("XFD1048576", 1, "cells, which is the limit"),
    ],
)
def test_faulty_workbooks(tmp_path, cell, value, message):
    workbook(path := tmp_path / "t.xlsx", lambda sheet: sheet.__setitem__(cell, value))
    assert message in refusal(path)


def test_two_like_sheets_need_a_choice(tmp_path):
    workbook(path := tmp_path / "t.xlsx", lambda sheet: sheet.parent.copy_worksheet(sheet))
    assert "Name one as `sheet`" in refusal(path)
    assert "Did you mean 'Patients'?" in refusal(path, data={"sheet": "Patient"})
    assert_clean(read(path, strata="site", data={"sheet": "Patients"}))


def test_sas7bdat():
    # The file is CLEAN, as converted by ReadStat's command-line tool.
    assert_clean(read(Path(__file__).with_name("clean.sas7bdat"), strata="site"))


def test_transport_files(tmp_path):
    path = tmp_path / "t.xpt"
    pyreadstat.write_xport(typed().assign(z=0), path, column_labels={"z": "Crohn's"})
    content = path.read_bytes()
    path.write_bytes(content.replace(b"Crohn's", "Crohn’s".encode("cp1252")))
    assert_clean(read(path, strata="site"))
    path.write_bytes(content + content[240:])
    assert "several data sets" in refusal(path)


def test_files_that_were_cut_short(tmp_path):
    dataset_json(path := tmp_path / "t.ndjson", records=6)
    assert "declares 6 records but holds 5" in refusal(path)
    WRITERS["xpt"](path := tmp_path / "t.xpt")
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut short" in refusal(path)


def test_paths_start_at_the_protocol(tmp_path):
    joined = protocol(data={"file": "in\\t.csv", "tables": {"log": {"file": "log.csv"}}})
    expected = {"data": tmp_path / "in" / "t.csv", "log": tmp_path / "log.csv"}
    assert input_files(joined, tmp_path) == expected
    assert input_files(joined, tmp_path, {"data": frame(y=[1]), "log": "x"}) == {"log": Path("x")}
    with pytest.raises(DataError, match="no such file"):
        read_trial(joined, tmp_path)


def test_nothing_to_read():
    assert "give data.file" in refusal(None)
    assert "no such table" in refusal({"id": [1]})
    assert "not list" in refusal([1])
    assert "no rows" in refusal(frame(y=[]))
    with pytest.raises(DataError, match="simulation only"):
        read_trial(protocol().model_copy(update={"data": None}), Path())
