import shutil

import pandas as pd
import pytest

from tests.audit.conftest import StudyFolder, edit, edit_json, read_json, rehash
from trialtest import analyze
from trialtest.audit import locations
from trialtest.audit.compare import differences
from trialtest.audit.result_keys import build_key_tree, load_key_tree
from trialtest.results import StudyResults


def change_an_outcome(study):
    *rows, last = study.data.read_text().splitlines()
    study.data.write_text("\n".join([*rows, last.rpartition(",")[0] + ",55", ""]))


def change_a_number(study):
    edit_json(study.out / "results.json", lambda r: r["analyses"]["primary"].update(p_value=0.001))


@pytest.mark.parametrize(
    ("tamper", "named"),
    [
        (change_an_outcome, "data trial.csv: is not the file"),
        (lambda s: edit(s.protocol, "0.025", "0.05"), "analyses.primary.alpha: 0.025 -> 0.05"),
        (lambda s: edit(s.protocol, "seed: 7", "seed: 8"), "seed: 7 -> 8"),
        (lambda s: edit(s.protocol, "0.025", "2"), "no longer valid"),
        (change_a_number, "analyses.primary.p_value: 0.001 -> "),
        (lambda s: (s.out / "results.json").write_text("{"), "results.json: changed"),
        (lambda s: edit(s.out / "report.html", " P", " p"), "report.html: changed"),
        (lambda s: (s.out / "report.html").unlink(), "report.html: is missing"),
        (lambda s: (s.out / "report.pdf").write_text("x"), "report.pdf: was not written"),
        (lambda s: edit(s.lock, "Raise to 600", "Planned"), "amendment 1 changed in: reason"),
        (lambda s: edit_json(s.lock, lambda c: c["entries"].pop()), "amendment 2 was removed"),
        (lambda s: s.lock.unlink(), "protocol.yaml.lock: is missing"),
        (lambda s: edit(s.out / "manifest.json", "Raise to 600", "x"), "amendment 1 was changed"),
        (lambda s: edit(s.out / "manifest.json", '"seed": 7', '"seed": 8'), "its seed"),
        (lambda s: edit(s.out / "manifest.json", "0.025", "0.05"), "copy of the protocol"),
        (lambda s: edit(s.out / "manifest.json", '  "data": {', '  "x": {'), "no table 'x'"),
        (lambda s: (s.out / "manifest.json").write_text("[]"), "manifest.json is damaged"),
    ],
)
def test_a_change_is_named(finished, cli, tamper, named):
    tamper(finished)
    assert named in cli("verify", finished.out, status=1).out


def test_spelling_is_no_change(finished, cli):
    edit(finished.protocol, "format: 1\n", "# A comment\n")
    edit(finished.protocol, "seed: 7", "seed: 7\nformat: 1")
    edit(finished.protocol, "[4]", "[4], ratio: {active: 1, placebo: 1}")
    assert "Verified" in cli("verify", finished.out).out


def test_a_forged_manifest_is_caught_by_the_report_and_the_rerun(finished, cli):
    original = rehash(finished.out, "results.json")
    change_a_number(finished)
    forged = rehash(finished.out, "results.json")
    assert "report.html: was not made from" in cli("verify", finished.out, status=1).out
    for _ in range(2):
        edit(finished.out / "report.html", original, forged)
    rehash(finished.out, "report.html")
    (only,) = cli("verify", finished.out, status=1).differences
    assert "rerun" in only

    edit_json(finished.out / "manifest.json", lambda m: m["environment"]["packages"].update(x="1"))
    assert "the environment is not" in cli("verify", finished.out, status=1).out


def test_another_environment_is_told_from_other_inputs(finished, cli):
    manifest = finished.out / "manifest.json"
    edit_json(manifest, lambda m: m["environment"]["packages"].update(jinja2="1.0"))
    assert "jinja2 1.0 -> " in cli("verify", finished.out).out
    change_an_outcome(finished)
    assert "NOT VERIFIED: an input changed" in cli("verify", finished.out, status=1).out


def test_reordered_rows_are_another_file_with_the_same_values(finished, cli):
    header, *rows = finished.data.read_text().splitlines()
    finished.data.write_text("\n".join([header, *rows[::-1]]))
    outcome = cli("verify", finished.out, status=1)
    assert len(outcome.differences) == 1
    assert "hold the values that were analysed" in outcome.out


def test_renamed_files_are_found(finished, cli):
    for path in (finished.data, finished.protocol, finished.lock, *finished.out.iterdir()):
        path.rename(path.with_name(f"m5-{path.name}".replace("yaml.lock", "txt")))
    assert "m5-protocol.yaml: means what it did" in cli("verify", finished.out).out
    edit(finished.folder / "m5-protocol.yaml", "0.025", "0.05")
    assert "alpha" in cli("verify", finished.out, status=1).out


def test_a_copy_of_the_study_is_checked_against_its_own_inputs(finished, cli, tmp_path):
    copy = StudyFolder(shutil.copytree(finished.folder, tmp_path / "copy"))
    shutil.copy(copy.data, copy.data.with_suffix(".bak"))
    change_an_outcome(copy)
    cli("verify", copy.out, status=1)
    cli("verify", finished.out)


def test_the_folder_alone_needs_only_the_data(finished, cli, tmp_path, monkeypatch):
    sent = shutil.copytree(finished.out, tmp_path / "a" / "b" / "sent")
    data = shutil.copy(finished.data, tmp_path / "renamed.xpt")
    monkeypatch.chdir(sent)
    assert "Name it with --data" in cli("verify", ".", status=2).err
    for given in (data, tmp_path):
        assert "the manifest's copy is used" in cli("verify", ".", "--data", given).out
    edit(finished.protocol, "seed: 7", "seed: 8")
    assert "seed: 7 -> 8" in cli("verify", ".", "--data", finished.data, status=1).out


def test_paths_through_the_top_of_the_disk_stay_private(study, tmp_path, monkeypatch):
    inputs = {"protocol": study.protocol}
    assert locations.shareable(inputs, study.out) == {"protocol": "../../protocol.yaml"}
    assert locations.shareable(inputs, tmp_path.parents[-1] / "out") == {}
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(study.folder))
    assert locations.shareable(inputs, tmp_path / "out") == {}


def test_private_paths_are_still_found(study, cli, plain_report, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(study.folder))
    out = tmp_path / "share" / "out"
    cli("run", study.protocol, "--out", out)
    assert read_json(out / "manifest.json")["locations"] == {}
    monkeypatch.chdir(out)
    cli("verify", out)
    edit(study.protocol, "seed: 7", "seed: 8")
    cli("verify", out, status=1)


def test_a_dataframe_is_verified_by_its_values_as_they_were(study, cli, plain_report):
    frame = pd.read_csv(study.data)
    frame["pain"] *= 1 + 2e-16
    results = analyze(study.protocol, frame)
    frame.loc[0, "pain"] = 99.0
    results.report(pdf=False)
    assert "DataFrame" in cli("verify", study.out, status=2).err
    cli("verify", study.out, "--data", study.data)
    frame.to_csv("changed.csv", index=False)
    assert "do not hold" in cli("verify", study.out, "--data", "changed.csv", status=1).out


def test_a_joined_dataframe_that_is_not_at_hand_is_no_difference(study, cli, plain_report):
    edit(study.protocol, "arm: arm}", "arm: arm, tables: {scores: {}}}")
    edit(study.protocol, "column: pain", "column: pain, table: scores")
    analyze(study.protocol, {"scores": pd.read_csv(study.data)}).report(pdf=False)
    for command in (["verify"], ["bundle", "--with-data"]):
        assert "--table scores=FILE" in cli(*command, study.out, status=2).err
    cli("verify", study.out, "--table", f"scores={study.data}")
    cli("bundle", study.out, "--with-data", "--table", f"scores={study.data}")
    shutil.unpack_archive(study.out / "bundle.zip", "unpacked")
    cli("verify", "unpacked")


def test_code_that_is_not_at_hand_is_no_difference(study, cli, plain_report, tmp_path):
    (study.folder / "own.py").write_text("def statistic(p): return p.outcomes @ p.arms")
    edit(study.protocol, "mean-difference", "custom\n    custom: {file: own.py}")
    analyze(study.protocol, allow_code=True).report(pdf=False)
    moved = study.protocol.rename(tmp_path / "moved.yaml")
    (study.folder / "own.py").rename(tmp_path / "own.py")
    assert "--protocol FILE" in cli("verify", study.out, "--allow-code", status=2).err
    cli("verify", study.out, "--allow-code", "--protocol", moved)


def test_the_manifest_has_the_file_as_it_was_analysed(study, cli, plain_report):
    results = analyze(study.protocol)
    change_an_outcome(study)
    results.report(pdf=False)
    assert "is not the file" in cli("verify", study.out, status=1).out


@pytest.mark.parametrize(
    ("stored", "rerun", "same_release", "other_release"),
    [
        ({"statistic": 1.0}, {"statistic": 1.00000000001}, 0, 0),
        ({"statistic": 1.0}, {"statistic": 1.00000001}, 1, 1),
        ({"estimate": 0.0}, {"estimate": 1e-17}, 0, 0),
        ({"p_value": 1e-20}, {"p_value": 1e-17}, 1, 1),
        ({"reject": True}, {"reject": 1}, 1, 1),
        ({"resamples": 2**63}, {"resamples": 2**63 + 1}, 1, 1),
        ({}, {"later": 1.0}, 1, 0),
        ({"estimate": None}, {"estimate": 1.0}, 1, 0),
        ({"estimate": 1.0}, {}, 1, 1),
        ({"interval": {"lower": None}}, {"interval": {"lower": 1.0}}, 1, 1),
        ({"assumptions": ["a"]}, {"assumptions": ["b", "c"]}, 1, 0),
        ({"interval": {"method": "a"}}, {"interval": {"method": "b"}}, 1, 0),
        ({"method": "replay"}, {"method": "calibrated"}, 1, 1),
    ],
)
def test_what_counts_as_a_difference(stored, rerun, same_release, other_release):
    pair = [{"analyses": {"title": analysis}} for analysis in (stored, rerun)]
    assert len(differences(*pair, same_release=True)) == same_release
    assert len(differences(*pair, same_release=False)) == other_release


def test_a_dropped_analysis_is_a_difference_in_any_release():
    assert differences({"analyses": {}}, {"analyses": {"a": {"p": 1.0}}}, same_release=False)


@pytest.mark.parametrize(
    ("stored", "rerun", "difference_count"),
    [
        ({}, {"later": 1.0}, 0),
        ({"later": None}, {"later": 1.0}, 0),
        ({"estimate_method": None}, {"estimate_method": "A sentence."}, 0),
        ({"baselines": {"t": {}}}, {"baselines": {"t": {"later": 1.0}}}, 0),
        ({}, {"reject": False}, 1),
        ({}, {"assumptions": ["A sentence."]}, 1),
        ({"adjusted_p_value": None}, {"adjusted_p_value": 0.5}, 1),
        ({"baselines": {}}, {"baselines": {"t": {"p_value": 0.5}}}, 1),
        ({"tipping_point": {"cells": [{}]}}, {"tipping_point": {"cells": [{"p_value": 0.5}]}}, 1),
    ],
)
def test_only_keys_that_the_stored_release_lacked_are_additions(stored, rerun, difference_count):
    pair = [{"analyses": {"primary": analysis}} for analysis in (stored, rerun)]
    for release in ("0.0.1", "0.1.0", "invalid"):
        changes = differences(*pair, same_release=False, stored_keys=load_key_tree(release))
        assert len(changes) == difference_count


def test_current_results_keep_every_key_of_the_first_release():
    def assert_contains(tree, required_tree):
        for name, required_child in required_tree.items():
            assert_contains(tree[name], required_child)

    assert_contains(build_key_tree(StudyResults), load_key_tree("0.1.0"))
