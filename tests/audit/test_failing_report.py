"""A sponsor's broken files cost no computation, and no result."""

import pytest

import trialtest
from tests.audit.conftest import edit, files_of, read_json
from trialtest.report import ReportError

SIMULATION = "simulation: {patients: 8, trials: 2, scenarios: [{id: s, means: 0, sd: 1}]}"


def sponsor(study, name, text):
    (study.folder / "house").mkdir()
    (study.folder / "house" / name).write_text(text)
    option = f"logo: house/{name}" if name.endswith(".png") else "templates: house"
    edit(study.protocol, "endpoints:", f"report: {{{option}}}\n{SIMULATION}\nendpoints:")


@pytest.mark.parametrize("command", ["validate", "run", "simulate"])
@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("logo.png", "no image", "is not a PNG"),
        ("summary.html", "\n{% if %}", "summary.html, line 2"),
        ("summary.html", "{{ 1 | numbr }}", "numbr"),
        ("summary.html", '{% include "lost.html" %}', "line 1: there is no template lost.html"),
        ("sumary.html", "", "replaces no built-in"),
    ],
)
def test_it_is_refused_before_computing(study, cli, monkeypatch, command, name, text, message):
    monkeypatch.delattr("trialtest.audit.run.runner_for")
    monkeypatch.delattr("trialtest.audit.simulation.runner_for")
    sponsor(study, name, text)
    assert message in cli(command, study.protocol, status=2).err
    assert not study.out.exists()


def test_a_template_may_include_what_is_optional(study, cli):
    sponsor(study, "summary.html", '{% include "lost.html" ignore missing %}')
    cli("validate", study.protocol)


def test_results_outlive_a_report_that_fails_on_them(study, cli):
    sponsor(study, "masthead.html", "{{ results.nothing }}")
    error = cli("run", study.protocol, status=2).err
    assert "masthead.html, line 1" in error and "results.json, without a report" in error
    assert set(files_of(study.out)) == {"results.json", "manifest.json"}
    cli("verify", study.out)


def test_results_outlive_a_template_that_went_missing(study):
    sponsor(study, "custom.css", "")
    results = trialtest.analyze(study.protocol, workers=1)
    (study.folder / "house" / "custom.css").unlink()
    with pytest.raises(ReportError, match="holds no"):
        results.report(study.out)
    assert read_json(study.out / "results.json") == results.to_dict()
