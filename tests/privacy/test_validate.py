"""`validate` is for blinded staff: no error names a patient together with their arm."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from tests.privacy.factories import DESIGNS, build_protocol, draw_table
from trialtest.cli import main

BLOCKS, compute_block_probability = DESIGNS["blocks"]
LOCATION = re.compile(r"SUBJ-|row \d|patient \d|number \d")


@pytest.fixture
def table():
    return draw_table(compute_block_probability, 40).assign(size=4)


@pytest.fixture
def get_error(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run_command(protocol, table, words=("validate", "--with-data"), status=2, header=True):
        table.to_csv("data.csv", index=False, header=header)
        protocol["data"]["file"] = "data.csv"
        (tmp_path / "trial.yaml").write_text(json.dumps(protocol))
        with pytest.raises(SystemExit) as exited:
            main([words[0], "trial.yaml", *words[1:]])
        error = capsys.readouterr().err
        assert exited.value.code == status, error
        return error

    return run_command


def replace_cell(table, column, value):
    return table.assign(**{column: table[column].astype(object).mask(table["seq"] == 6, value)})


@pytest.mark.parametrize(
    ("design", "change", "cause"),
    [
        (BLOCKS, lambda table: table.assign(arm="active"), "could not have made"),
        (BLOCKS, lambda table: replace_cell(table, "arm", "activ"), "arm column 'arm'"),
        (
            {"algorithm": "simple", "ratio": {"placebo": 1, "active": 99}},
            lambda table: table,
            "contradict the design",
        ),
        (
            {**BLOCKS, "log": {"probabilities": {"active": "probability"}}},
            lambda table: replace_cell(table, "probability", 0.9),
            "differs from the design's",
        ),
        (
            {**BLOCKS, "log": {"probabilities": {"active": "probability"}}},
            lambda table: replace_cell(table, "probability", "100%%"),
            "randomization log cannot be read",
        ),
        (
            {**BLOCKS, "block_sizes": [4, 6], "log": {"block_size": "size"}},
            lambda table: replace_cell(table, "size", 6),
            "do not fit the block sizes",
        ),
        (
            {"algorithm": "minimization", "factors": ["size"], "p": 0.8, "virtual_arm": "size"}
            | {"ratio": {"placebo": 1, "active": 2}, "ratio_method": "virtual-arms"},
            lambda table: table,
            "no copy of the patient's arm",
        ),
    ],
)
def test_validate_gives_the_cause_and_only_run_the_row(get_error, table, design, change, cause):
    error = get_error(build_protocol(design), change(table))
    assert "data.csv" in error
    assert cause in error
    assert not LOCATION.search(error)
    assert LOCATION.search(get_error(build_protocol(design), change(table), ["run"]))


@pytest.mark.parametrize("where", [{"seq": {"above": 1}}, {"arm": "active"}])
def test_subject_who_is_filtered_out_is_not_named(get_error, table, where):
    protocol = build_protocol(BLOCKS)
    protocol["data"]["where"] = where
    if "arm" in where:
        protocol["data"]["randomized_on"] = "date"
    table["date"] = pd.date_range("2026-01-13", periods=len(table))
    assert not LOCATION.search(get_error(protocol, table))


def test_error_in_another_column_keeps_its_row(get_error, table):
    error = get_error(build_protocol(BLOCKS), replace_cell(table, "y", "maybe"))
    assert "row 7 (subject 'SUBJ-0005'), column y: 'maybe'" in error


@pytest.mark.parametrize("words", [["validate", "--with-data"], ["run", "--dummy-arms"]])
def test_arm_in_the_wrong_place_is_masked(get_error, table, words):
    shifted = get_error(build_protocol(BLOCKS), replace_cell(table, "y", "active"), words)
    headless = get_error(build_protocol(BLOCKS), table, words, header=False)
    assert "SUBJ-0005" in shifted
    assert not re.search("active|placebo", shifted + headless)


def test_crossed_boundary_is_not_disclosed(get_error, table):
    looks = [{"patients": 20, "efficacy": 0.5}, {"patients": 40}]
    interim = {"monitors": "primary", "looks": looks, "delay": {"y": {"patients": 0}}}
    table["y"] = np.where(table["arm"] == "active", 1, 0)
    protocol = build_protocol(BLOCKS, interim=interim)
    assert get_error(protocol, table, status=0) == ""
    assert "boundary for efficacy" in get_error(protocol, table, ["run"])
