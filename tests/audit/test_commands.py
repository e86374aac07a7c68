import csv
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trialtest
from tests.audit.conftest import edit, edit_json, files_of, read_json, write_study
from tests.endpoints.made import ANALYSES, mapping, patients
from trialtest.audit.outputs import default_folder
from trialtest.cli.terminal import progress


def test_the_real_reports_are_tied_to_their_results(study, cli):
    cli("run", study.protocol)
    assert cli("verify", study.out).out.count("made from these results") >= 1
    for content in files_of(study.out).values():
        assert b"SUBJ-" not in content
        assert study.folder.parent.name.encode() not in content
    if not (pdf := study.out / "report.pdf").exists():
        pytest.skip("Pango is not installed")
    pdf.write_bytes(pdf.read_bytes() + b"\n")
    assert "report.pdf: changed" in cli("verify", study.out, status=1).out


def test_run_and_analyze_agree(study, cli, plain_report):
    results = trialtest.analyze(study.protocol)
    assert not study.out.parent.exists()
    outcome = cli("run", study.protocol, "--workers", 2)
    assert read_json(study.out / "results.json") == results.to_dict()
    assert "Install Pango" in outcome.err
    assert set(files_of(study.out)) == {"results.json", "report.html", "manifest.json"}
    for shown in (outcome.out, repr(results), results._repr_html_()):
        assert f"{results.analyses['primary'].p_value:.4f}" in shown
        assert "not locked" in shown


def test_the_summary_has_the_question_and_cautions_of_the_report():
    keys = {**ANALYSES["log-rank"], "alternative": "less", "population": "women"}
    women = {"where": {"sex": "F"}, "defined": "after-randomization"}
    keys["confidence_interval"] = {"level": 0.95, "sides": "upper"}
    results = trialtest.analyze(mapping(keys, populations={"women": women}), patients(60))
    for shown in (repr(results), results._repr_html_()):
        assert "Is “time” shorter on B than on A?" in shown
        assert "The population was defined after randomization" in shown
        assert "for the hazard ratio, B over A" in shown
        assert "−∞" not in shown


def test_a_different_earlier_result_is_kept(study, cli, plain_report):
    for _ in range(2):
        assert "earlier" not in cli("run", study.protocol).err
    assert not (study.out / "earlier").exists()
    (study.out / "report.pdf").write_bytes(b"signed")
    before = files_of(study.out)
    edit(study.protocol, "seed: 7", "seed: 8")
    with pytest.warns(UserWarning, match="a different earlier result"):
        trialtest.analyze(study.protocol).report(pdf=False)
    assert files_of(study.out / "earlier" / "001") == before
    assert not (study.out / "report.pdf").exists()
    cli("verify", study.out)


def test_an_edited_report_survives_a_rerun(study, cli, plain_report):
    cli("run", study.protocol)
    (study.out / "report.html").write_text("annotated")
    assert "changed after its run" in cli("run", study.protocol).err
    assert (study.out / "earlier" / "001" / "report.html").read_text() == "annotated"


def test_the_record_of_other_software_survives_a_rerun(study, cli, plain_report):
    cli("run", study.protocol)
    edit_json(study.out / "manifest.json", lambda m: m["environment"].update(trialtest="0.0.1"))
    before = files_of(study.out)
    assert "other inputs or software" in cli("run", study.protocol).err
    assert files_of(study.out / "earlier" / "001") == before


def test_dummy_arms_need_no_arms_and_ignore_real_ones(study, cli, plain_report):
    with_arms = trialtest.analyze(study.protocol, dummy_arms=True).to_dict()
    pd.read_csv(study.data).drop(columns="arm").to_csv(study.data, index=False)
    cli("run", study.protocol, status=2)
    assert "DUMMY ARMS" in cli("run", study.protocol, "--dummy-arms").out
    assert read_json(study.out / "results.json") == with_arms
    assert with_arms["dummy_arms"]
    assert "dummy_arms=True" in (study.out / "report.html").read_text(encoding="utf-8")
    assert "dummy arms" in cli("verify", study.out).out


@pytest.mark.parametrize(
    "study_id", ["../../x", "..", ".", "/etc", "a\\..\\b", "C:x", "NUL", "con.1", "Я" * 200, "\0"]
)
def test_a_study_id_stays_one_folder_in_reports(study_id):
    parent, name = default_folder(study_id).parts
    assert parent == "reports"
    assert name.strip(". ") == name
    assert not set(name) & set("\\/:\0")
    assert name.split(".")[0] not in ("", "nul", "con")
    assert len(name.encode()) < 255


def test_the_default_folder_is_the_id_in_lower_case():
    assert default_folder("DEMO_01.b") == Path("reports/demo_01.b")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "absent.yaml"], "absent.yaml"),
        (["run", "protocol.yaml", "--data", "absent.csv"], "absent.csv"),
        (["run", "protocol.yaml", "--workers", "0"], "workers is 0"),
        (["run", "protocol.yaml", "--out", "protocol.yaml/out"], "is a file"),
        (["run", "protocol.yaml", "--table", "x"], "NAME=FILE"),
        (["run"], "PROTOCOL"),
        (["verify", "data"], "no manifest.json"),
        (["bundle", "absent"], "not a folder"),
        (["export", "results", "data"], "results.json"),
        (["export", "replays", "protocol.yaml", "--analysis", "primry"], "'primary'?"),
        (["export", "replays", "protocol.yaml", "--out", "data/trial.csv"], "--overwrite"),
    ],
)
def test_refusals(study, cli, words, cause):
    assert cause in cli(*words, status=2).err
    assert not study.out.exists()


def test_validate_reads_data_only_on_request(study, cli):
    assert "24 patients" in cli("validate", study.protocol, "--with-data").out
    study.data.write_text(study.data.read_text().replace("placebo", "active", 1))
    cli("validate", study.protocol)
    assert (
        "could not have made" in cli("validate", study.protocol, "--data", study.data, status=2).err
    )


def test_init_and_schema(tmp_path, cli):
    assert "trialtest run" in cli("init", tmp_path / "new").out
    (protocol,) = (tmp_path / "new").glob("*.yaml")
    cli("validate", protocol)
    assert "analyses" in json.loads(cli("schema").out)["properties"]


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "trialtest", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "verify" in ran.stdout
    assert not any(name in ran.stderr for name in ("numpy", "pydantic", "rich.console"))


def test_compilation_is_announced_once_without_a_terminal(capsys):
    with progress() as show:
        for label in ("primary", "Compiling a", "Compiling b", "primary"):
            show(label, 0.5)
    assert capsys.readouterr().err == "Compiling a\n"


def test_exported_replays_give_the_p_value(study, cli):
    cli("export", "replays", study.protocol, "--count", 500, "--out", "replays.csv")
    assert "SUBJ-" not in Path("replays.csv").read_text()
    table, pain = pd.read_csv("replays.csv"), pd.read_csv(study.data).pain.to_numpy()
    active = (table.filter(like="arm_") == "active").to_numpy()
    assert list(table.replay) == list(range(1, 501))
    assert np.allclose(table.statistic, (active @ pain - ~active @ pain) / 12)
    result = trialtest.analyze(study.protocol).analyses["primary"]
    extreme = (table.statistic <= result.statistic + 1e-9).sum()
    assert result.p_value == pytest.approx((1 + extreme) / 501)


def test_shuffled_replays_name_each_position_s_record(study, cli):
    edit(study.protocol, "permuted-blocks, block_sizes: [4]", "ucb, adapts_on: pain, burn_in: 24")
    edit(study.protocol, "resamples: 500", "resamples: 500\n    shuffle: true")
    table = pd.read_csv(io.StringIO(cli("export", "replays", study.protocol, "--count", 5).out))
    pain = pd.read_csv(study.data).pain.to_numpy()[table.filter(like="record_").to_numpy() - 1]
    active = (table.filter(like="arm_") == "active").to_numpy()
    expected = pain.mean(axis=1, where=active) - pain.mean(axis=1, where=~active)
    assert np.allclose(table.statistic, expected)


def test_the_results_table(study, cli, plain_report):
    edit(study.protocol, "baselines: []", "confidence_interval: {level: 0.9, sides: upper}")
    cli("run", study.protocol)
    result = read_json(study.out / "results.json")["analyses"]["primary"]
    table = pd.read_csv(io.StringIO(cli("export", "results", study.out).out))
    (baseline,) = result["baselines"].values()
    assert list(table.kind) == ["analysis", "baseline"]
    assert list(table.p_value) == pytest.approx([result["p_value"], baseline["p_value"]])
    assert table.lower[0] == -np.inf
    assert table.upper[0] == pytest.approx(result["confidence_interval"]["upper"])


def test_users_text_stays_text(tmp_path, cli, plain_report):
    arms = ("=cmd|' /C calc'!A0", "[red]<b>{{7*7}}$α$Ж[/x]")
    study = write_study(tmp_path / "study", arms)
    edit(study.protocol, "[placebo, active]", json.dumps(arms))
    title = "{date} :smile: \x1b]0;title\x07 <script>"
    edit(study.protocol, "DEMO-01, title: A simulated trial", f"'@x', title: {json.dumps(title)}")
    shown = cli("run", study.protocol, "--out", study.out).out
    assert arms[1] in shown
    assert "{date} :smile: \\x1b]0;title\\x07 <script>" in shown
    html = trialtest.analyze(study.protocol)._repr_html_()
    assert "<script>" not in html
    assert "<b>" not in html

    for words in (["results", study.out], ["replays", study.protocol]):
        text = cli("export", *words).out
        assert text.startswith("\ufeff")
        rows = csv.reader(io.StringIO(text[1:]), quoting=csv.QUOTE_NONNUMERIC)
        cells = {cell for row in rows for cell in row if isinstance(cell, str)}
        assert cells & {"'@x", f"'{arms[0]}"}
        assert not any(cell.startswith(("=", "@", "+", "-")) for cell in cells)

    cli("bundle", study.out)
    guide = zipfile.ZipFile(study.out / "bundle.zip").read("readme.txt").decode()
    assert "{date} :smile: \\x1b]0;title\\x07 <script>" in guide
