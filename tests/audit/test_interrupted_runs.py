"""Runs that are interrupted while the report is rendered, or that finish together."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.audit.conftest import edit, files_of, read_json
from trialtest import analyze
from trialtest.audit import outputs
from trialtest.audit.run import write_run
from trialtest.report import PangoMissing

COMPLETE_SET = {"results.json", "report.html", "manifest.json"}


def interrupt_pdf(monkeypatch, observe):
    def render_pdf(html):
        observe()
        raise KeyboardInterrupt

    monkeypatch.setattr(outputs, "render_pdf", render_pdf)


def test_results_are_on_disk_before_the_pdf_is_rendered(study, cli, plain_report, monkeypatch):
    snapshots = []
    interrupt_pdf(monkeypatch, lambda: snapshots.append(files_of(study.out)))
    cli("run", study.protocol, status=130)
    assert snapshots == [files_of(study.out)]
    assert set(snapshots[0]) == {"results.json", "manifest.json"}
    cli("verify", study.out)


def test_interrupted_run_keeps_the_earlier_outputs(study, cli, plain_report, monkeypatch):
    cli("run", study.protocol)
    earlier_files = files_of(study.out)
    interrupt_pdf(monkeypatch, lambda: None)
    cli("run", study.protocol, status=130)
    assert files_of(study.out) == earlier_files
    edit(study.protocol, "seed: 7", "seed: 8")
    cli("run", study.protocol, status=130)
    assert read_json(study.out / "results.json")["seed"] == 8
    assert files_of(study.out / "earlier" / "001") == earlier_files


@pytest.mark.parametrize("overlap_reports", [False, True])
def test_concurrent_runs_all_survive(study, plain_report, monkeypatch, overlap_reports):
    seeds, runs = range(8, 14), []
    for seed in seeds:
        edit(study.protocol, f"seed: {seed - 1}", f"seed: {seed}")
        runs.append(analyze(study.protocol, workers=1)._run)
    barrier = Barrier(len(runs), timeout=60)

    def render_pdf(html):
        barrier.wait()
        raise PangoMissing("Install Pango.")

    def write(run):
        barrier.wait()
        return write_run(run, study.out, pdf=overlap_reports)

    monkeypatch.setattr(outputs, "render_pdf", render_pdf)
    with ThreadPoolExecutor(len(runs)) as executor:
        list(executor.map(write, runs))
    directories = [study.out, *(study.out / "earlier").iterdir()]
    assert sorted(read_json(path / "results.json")["seed"] for path in directories) == list(seeds)
    for directory in directories:
        assert set(files_of(directory)) == COMPLETE_SET
        manifest = read_json(directory / "manifest.json")
        assert manifest["seed"] == read_json(directory / "results.json")["seed"]
        assert (
            manifest["outputs"]["results.json"]["sha256"] in (directory / "report.html").read_text()
        )
