"""Locks and amendments after a run with real arms."""

import shutil
from datetime import UTC, datetime

import pytest

from tests.audit.conftest import edit, edit_json, read_json
from trialtest import ProtocolError, analyze
from trialtest.audit import clock, run


def read_entries(study):
    return read_json(study.lock)["entries"]


def create_lock_elsewhere(study, cli, directory, monkeypatch):
    """A fresh lock from a directory where no run is known, dated after every run."""
    directory.mkdir()
    protocol = shutil.copy(study.protocol, directory)
    with monkeypatch.context() as patch:
        patch.chdir(directory)
        patch.setattr(clock, "read_system_time", lambda: datetime(2999, 1, 1, tzinfo=UTC))
        cli("lock", protocol)
    shutil.copy(f"{protocol}.lock", study.lock)


@pytest.mark.parametrize("location", ["default", "earlier", "outside", "copied"])
def test_deleted_lock_is_continued_not_replaced(study, cli, plain_report, tmp_path, location):
    cli("lock", study.protocol)
    original_entries = read_entries(study)
    out = {"outside": tmp_path / "outside", "copied": study.folder / "a" / "b"}.get(location)
    cli("run", study.protocol, "--out", out or study.out)
    if location == "earlier":
        cli("run", study.protocol, "--dummy-arms")
    if location != "outside":
        shutil.rmtree(tmp_path / "state")
    study.lock.unlink()
    edit(study.protocol, "0.025", "0.05")
    assert "trialtest amend" in cli("lock", study.protocol, status=2).err
    cli("lock", study.protocol, "--unblinded", "--reason", "Start again", status=2)
    assert not study.lock.exists()

    cli("amend", study.protocol, "--unblinded", "--reason", "Raise alpha")
    first, amendment = read_entries(study)
    assert [first] == original_entries
    assert (amendment["unblinded"], amendment["changed"]) == (True, ["analyses.primary.alpha"])
    cli("run", study.protocol)


def test_lock_restores_a_deleted_lock_of_an_unchanged_protocol(finished, cli):
    original = finished.lock.read_bytes()
    finished.lock.unlink()
    assert "2 amendments" in cli("lock", finished.protocol).out
    assert finished.lock.read_bytes() == original


def test_shortened_chain_is_refused(finished, cli):
    edit_json(finished.lock, lambda lock: lock["entries"].pop())
    edit(finished.protocol, "resamples: 700", "resamples: 600")
    error = cli("run", finished.protocol, status=2).err
    assert "lacks amendment 2" in error
    assert "--unblinded" in error
    cli("lock", finished.protocol, status=2)
    with pytest.raises(ProtocolError, match="lacks amendment 2"):
        analyze(finished.protocol)
    cli("amend", finished.protocol, "--unblinded", "--reason", "Back to 600")
    assert [entry.get("reason") for entry in read_entries(finished)[2:]] == [
        "Raise to 700",
        "Back to 600",
    ]
    cli("run", finished.protocol)


@pytest.mark.parametrize("study_id", ["DEMO-01", "RENAMED"])
def test_lock_from_elsewhere_is_refused_at_the_run(finished, cli, tmp_path, monkeypatch, study_id):
    edit(finished.protocol, "0.025", "0.05")
    edit(finished.protocol, "DEMO-01", study_id)
    create_lock_elsewhere(finished, cli, tmp_path / "elsewhere", monkeypatch)
    assert "lacks the first entry" in cli("run", finished.protocol, status=2).err
    output = cli("amend", finished.protocol, "--unblinded", "--reason", "Raise alpha").out
    assert "analyses.primary.alpha: 0.025 -> 0.05" in output
    cli("run", finished.protocol)


def test_report_method_checks_its_output_directory(finished, cli, tmp_path, monkeypatch):
    moved = finished.out.rename(tmp_path / "moved")
    create_lock_elsewhere(finished, cli, tmp_path / "elsewhere", monkeypatch)
    with pytest.raises(ProtocolError, match="lacks the first entry"):
        analyze(finished.protocol).report(moved)


def test_verify_reports_a_contradicting_earlier_run(finished, cli, tmp_path, monkeypatch):
    assert "does not show prespecification" not in cli("verify", finished.out).out
    create_lock_elsewhere(finished, cli, tmp_path / "elsewhere", monkeypatch)
    monkeypatch.setattr(run, "check_history", lambda *arguments: None)
    cli("run", finished.protocol)
    assert "does not show prespecification" in cli("verify", finished.out).out


def test_amendment_after_a_run_is_unblinded(finished, cli):
    edit(finished.protocol, "0.025", "0.05")
    original = finished.lock.read_bytes()
    error = cli("amend", finished.protocol, "--reason", "x", "--blinded", status=2).err
    assert "--unblinded" in error
    assert finished.lock.read_bytes() == original
    assert "Anyone unblinded: yes" in cli("amend", finished.protocol, "--reason", "x").out
    assert read_entries(finished)[-1]["unblinded"] is True


def test_blinded_amendment_from_elsewhere_is_refused_at_the_run(finished, cli, tmp_path):
    moved = finished.out.rename(tmp_path / "moved")
    edit(finished.protocol, "0.025", "0.05")
    cli("amend", finished.protocol, "--reason", "x", "--blinded")
    assert "amendment 3 came later" in cli("run", finished.protocol, "--out", moved, status=2).err
    cli("amend", finished.protocol, "--reason", "Someone was unblinded", "--unblinded")
    cli("run", finished.protocol, "--out", moved)


def test_first_lock_after_a_run_says_so_in_the_report(study, cli):
    cli("run", study.protocol, "--no-pdf")
    assert "--unblinded --reason" in cli("lock", study.protocol, status=2).err
    assert "together" in cli("lock", study.protocol, "--unblinded", status=2).err
    cli("lock", study.protocol, "--unblinded", "--reason", "<i>Late</i>")
    assert "after unblinding" in cli("run", study.protocol, "--no-pdf").out
    html = (study.out / "report.html").read_text("utf-8")
    assert "first locked after someone had been unblinded" in html
    assert "Protocol locked after unblinding" in html
    assert "&lt;i&gt;Late" in html
    assert "Prespecification" not in html
    cli("verify", study.out)


def test_dry_run_does_not_unblind(study, cli, plain_report):
    cli("run", study.protocol, "--dummy-arms")
    cli("lock", study.protocol)
    edit(study.protocol, "0.025", "0.05")
    cli("amend", study.protocol, "--reason", "x", "--blinded")
    assert [entry.get("unblinded") for entry in read_entries(study)] == [None, False]


@pytest.mark.parametrize("epoch", ["", "86400"])
def test_two_protocols_of_a_study_keep_their_own_locks(
    study, cli, plain_report, monkeypatch, epoch
):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
    safety = study.protocol.copy(study.folder / "safety.yaml")
    edit(safety, "0.025", "0.05")
    for command in ("lock", "run"):
        for protocol in (study.protocol, safety):
            cli(command, protocol)
    assert read_json(study.out / "manifest.json")["protocol_file"]["name"] == "safety.yaml"


def test_source_date_epoch_dates_a_run_but_not_a_lock(study, cli, plain_report, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    start = clock.read_system_time()
    assert "SOURCE_DATE_EPOCH is ignored" in cli("lock", study.protocol).err
    edit(study.protocol, "0.025", "0.05")
    cli("amend", study.protocol, "--reason", "x")
    assert all(datetime.fromisoformat(entry["date"]) >= start for entry in read_entries(study))
    cli("run", study.protocol)
    assert read_json(study.out / "manifest.json")["created"].startswith("1970-01-02")
    assert "set by SOURCE_DATE_EPOCH" in cli("verify", study.out).out
