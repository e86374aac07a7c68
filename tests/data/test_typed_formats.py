"""SAS transport files, Parquet and Dataset-JSON."""

import gzip
import json
import zlib
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from tests.data.samples import frame, read, refusal, same
from trialtest.data import limits


def read_outcomes(source, **options):
    return read(source, **options).outcomes["y"].values


def write_xport(directory, data, version=5, **options):
    pyreadstat.write_xport(
        data, path := directory / "t.xpt", file_format_version=version, **options
    )
    return path


@pytest.mark.parametrize("version", [5, 8])
@pytest.mark.parametrize("record_count", [1, 2, 3])
def test_xport_truncated_at_record_boundary_raises(tmp_path, version, record_count):
    path = write_xport(tmp_path, frame(y=range(20), note="xx"), version)
    path.write_bytes(path.read_bytes()[: -80 * record_count])
    assert "cut short" in refusal(path)


def test_xport_version_8_truncated_at_row_boundary_raises(tmp_path):
    path = write_xport(tmp_path, frame(y=range(5), note="x" * 56), 8)
    path.write_bytes(path.read_bytes()[:-80])
    assert "cut short" in refusal(path)


@pytest.mark.parametrize("version", [5, 8])
@pytest.mark.parametrize("padding", [b" ", b"\0"])
def test_xport_padding_adds_no_rows(tmp_path, version, padding):
    path = write_xport(tmp_path, frame(id=[1, 2, 3], y=[2, 1, 0]), version)
    content = path.read_bytes()
    path.write_bytes(content.rstrip(b" ").ljust(len(content), padding))
    same(read_outcomes(path), [2, 1, 0])


def test_xport_with_trailing_nul_records_needs_a_row_count(tmp_path):
    path = write_xport(tmp_path, frame(y=[2, 1, 0]), 8)
    path.write_bytes(path.read_bytes() + bytes(160))
    same(read_outcomes(path), [2, 1, 0])
    path = write_xport(tmp_path, frame(y=[2, 1, 0]), 5)
    path.write_bytes(path.read_bytes() + bytes(160))
    assert "NUL bytes" in refusal(path)


@pytest.mark.parametrize("seconds", [[60, 7200, 80_000], [60, 7200, 90_000], [-60, 0, 7200]])
def test_sas_times_keep_their_order(tmp_path, seconds):
    path = write_xport(tmp_path, frame(day=seconds), variable_format={"day": "TIME8."})
    same(read_outcomes(path), [0, 1, 2])


@pytest.mark.parametrize("encoding", ["latin-1", "wlatin1", "cp1252", "latin9"])
def test_sas_encoding_names(tmp_path, encoding):
    path = write_xport(tmp_path, frame(site=["Tromso"]))
    path.write_bytes(path.read_bytes().replace(b"Tromso", "Tromsø".encode("cp1252")))
    trial = read(path, strata="site", data={"encoding": encoding})
    assert trial.factors["site"].levels == ("Tromsø",)


def write_parquet(directory, x, **options):
    table = pa.Table.from_pandas(frame(y=np.arange(len(x)) + 0.5)).append_column("x", x)
    pq.write_table(table, path := directory / "t.parquet", **options)
    return path


@pytest.mark.parametrize(
    "values",
    [
        pa.array([Decimal(0), Decimal("7.1"), None], pa.decimal128(38, 10)),
        pa.array([0, 7.1, None], pa.float32()),
        pa.array([0, 7.1, None], pa.float16()),
    ],
    ids=lambda values: str(values.type),
)
@pytest.mark.parametrize(
    ("condition", "expected"), [("0", [0.5]), ({"at_least": 7.1, "at_most": 7.1}, [1.5])]
)
def test_parquet_numbers_equal_their_decimal_value(tmp_path, values, condition, expected):
    endpoint = {"type": "continuous", "column": "y", "where": {"x": condition}}
    outcomes = read_outcomes(write_parquet(tmp_path, values), endpoint=endpoint)
    same(outcomes[~np.isnan(outcomes)], expected)


def test_long_decimal_identifiers_stay_distinct(tmp_path):
    path = write_parquet(tmp_path, pa.array([Decimal(10**19 + 1), Decimal(10**19 + 2)]))
    assert "10000000000000000002" in read(path, data={"subject": "x"}).locate(1)


def test_decimal_objects_match_codes():
    data = frame(y=[Decimal("0E-10"), Decimal("1.0000000000")])
    same(read_outcomes(data, endpoint={"type": "binary", "column": "y"}), [0, 1])


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_delta_encoding(tmp_path, encoding):
    options = {"use_dictionary": False, "column_encoding": {"x": encoding}}
    path = write_parquet(tmp_path, pa.array(["b", "a"] * 1000), **options)
    assert read(path, strata="x").factors["x"].codes.tolist() == [1, 0] * 1000


def test_parquet_checksum_mismatch_raises(tmp_path):
    path = write_parquet(
        tmp_path, pa.array([1, 2, 3]), write_page_checksum=True, compression="none"
    )
    same(read_outcomes(path), [0.5, 1.5, 2.5])
    path.write_bytes(path.read_bytes().replace(np.float64(1.5).tobytes(), bytes(8)))
    assert "checksum" in refusal(path)


def test_parquet_size_limit_counts_decoded_text(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 50_000)
    path = write_parquet(tmp_path, pa.array(["a" * 1000] * 100))
    assert "bytes unpacked" in refusal(path, strata="x")


def build_ndjson(*values):
    columns = [{"name": name} for name in ("id", "day", "arm")]
    metadata = {"columns": [*columns, {"name": "y", "dataType": "decimal"}]}
    rows = [[f"P{index}", index, "active", value] for index, value in enumerate(values)]
    return "\n".join(map(json.dumps, [metadata, *rows])).encode()


@pytest.mark.parametrize("compress", [zlib.compress, gzip.compress])
def test_compressed_dataset_json(tmp_path, monkeypatch, compress):
    (path := tmp_path / "t.dsjc").write_bytes(content := compress(build_ndjson("1.5", "2")))
    same(read_outcomes(path), [1.5, 2])
    path.write_bytes(content[:-4])
    assert "truncated" in refusal(path)
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 100)
    assert "more than 100 bytes" in refusal(path)


def test_comma_separates_thousands_in_dataset_json(tmp_path):
    (path := tmp_path / "t.ndjson").write_bytes(build_ndjson("1,677", "950", None))
    same(read_outcomes(path), [1677, 950, np.nan])
