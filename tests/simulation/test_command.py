"""`simulate` from end to end: its files, its refusals and a resume."""

import csv
import json
import re

import pytest

import trialtest
from tests.audit.conftest import cli  # noqa: F401
from tests.simulation.made import (
    FACTORS,
    SIMPLE,
    THOMPSON,
    courses,
    figures,
    job_of,
    of_type,
    planned,
)
from trialtest.data import read_trial
from trialtest.inference import analyze_trial
from trialtest.selftest.cases import MINIMIZATION, Case
from trialtest.selftest.catalogue import adaptive
from trialtest.simulation import verdicts

RATES = {"means": {"A": 0.3, "B": 0.6}}
STUDY = planned(
    THOMPSON,
    RATES,
    {"resamples": 39, "baselines": ["z-test"]},
    trials=300,
    equal_randomization=True,
)


@pytest.fixture(scope="module")
def expected():
    return trialtest.simulate(STUDY, workers=1).to_dict()


@pytest.fixture
def protocol(tmp_path):
    (path := tmp_path / "protocol.json").write_text(json.dumps(STUDY))
    return path


def test_the_command_writes_results_and_a_report(cli, protocol, expected):  # noqa: F811
    out = protocol.parent / "out"
    assert "Power" in cli("simulate", protocol, "--out", out, "--workers", 3).out
    assert sorted(path.name for path in out.iterdir()) == [
        "simulation-manifest.json",
        *(f"simulation.{kind}" for kind in ("csv", "html", "json", "pdf")),
    ]
    assert json.loads((out / "simulation.json").read_bytes()) == expected
    power = expected["scenarios"]["s"]["analyses"]["a0"]["rejection_rate"]
    assert f"{100 * power:.1f}\xa0(" in (out / "simulation.html").read_text("utf-8")
    rows = list(csv.reader((out / "simulation.csv").read_text().splitlines()))
    assert ["s", "thompson", "analyses.a0", "rejection_rate", str(power)] in [r[:5] for r in rows]


def test_the_report_of_another_lock_is_kept(cli, tmp_path):  # noqa: F811
    (path := tmp_path / "protocol.json").write_text(json.dumps(planned(THOMPSON, RATES)))
    words = ("simulate", path, "--out", tmp_path, "--no-pdf", "--workers", 1)
    cli("lock", path)
    for _ in range(2):
        assert "earlier" not in cli(*words).err
    locked = (tmp_path / "simulation.html").read_bytes()
    (tmp_path / "protocol.json.lock").unlink()
    cli(*words)
    assert (tmp_path / "earlier" / "001" / "simulation.html").read_bytes() == locked


def test_names_stay_text(tmp_path):
    mapping = planned(Case(SIMPLE), {"id": "=<b>$x$", "means": 0, "sd": 1}, {"id": "<i>"}, trials=1)
    mapping["arms"] = ["<script>", "{{ 1 }}"]
    simulation = trialtest.simulate(mapping, workers=1)
    simulation.report(tmp_path, pdf=False)
    for html in ((tmp_path / "simulation.html").read_text("utf-8"), simulation._repr_html_()):
        assert "&lt;script&gt;" in html and not re.search("<script>|<i>|=<b>", html)
    assert '"\'=<b>$x$"' in (tmp_path / "simulation.csv").read_text()


def interrupted(mapping, folder):
    def progress(_, share):
        if share > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trialtest.simulate(mapping, workers=2, progress=progress, checkpoints=folder)


def test_a_resumed_simulation_has_the_same_results(cli, protocol, expected):  # noqa: F811
    out = protocol.parent / "out"
    interrupted(STUDY | {"seed": 2}, out)
    interrupted(STUDY, out)
    assert "Resumed after 400 trials" in cli("simulate", protocol, "--out", out, "--no-pdf").err
    assert json.loads((out / "simulation.json").read_bytes()) == expected
    (other,) = out.glob("simulation-progress-*")
    other.write_text(other.read_text().replace("300", "200"))
    with pytest.raises(trialtest.TrialtestError, match="is damaged"):
        trialtest.simulate(STUDY | {"seed": 2}, checkpoints=out)


def test_an_exported_trial_runs_and_spares_its_protocol(cli, protocol):  # noqa: F811
    words = ("export", "trial", protocol, "--out")
    assert "would be replaced" in cli(*words, protocol.parent, "--overwrite", status=2).err
    cli(*words, out := protocol.parent / "out")
    assert "20 patients" in cli("validate", out / "protocol.json", "--with-data").out


def test_levels_that_are_numbers_are_adjusted_for_as_run_does(cli, tmp_path):  # noqa: F811
    stage = {"stage": {"levels": {"1": 0.4, "2": 0.3, "5": 0.3}}}
    scenario = {"means": 0, "sd": 1, "effects": {"stage": {"2": 3}}}
    analysis = {"statistic": "ancova", "covariates": ["stage"]}
    mapping = planned(Case(SIMPLE), scenario, analysis, covariates=stage, trials=1)
    (path := tmp_path / "plan.json").write_text(json.dumps(mapping))
    cli("export", "trial", path, "--out", tmp_path)
    run = trialtest.analyze(tmp_path / "protocol.json", workers=1).analyses["a0"]
    (course,) = courses(mapping)
    assert analyze_trial(course.protocol, course.trial).analyses["a0"].statistic == run.statistic


def test_exported_names_are_no_formulas_and_are_read_back(cli, tmp_path):  # noqa: F811
    levels = ["+", "-", "-1", "@x", "'+", "'t"]
    covariates = {"=f": {"levels": dict.fromkeys(levels, 1 / 6)}}
    analysis = {"statistic": "ancova", "covariates": ["=f"], "resamples": 99}
    mapping = planned(
        Case(SIMPLE), {"means": 0, "sd": 1}, analysis, covariates=covariates, patients=60
    )
    mapping |= {"arms": ["=A1", "-"], "data": {"subject": "@id", "order": "+n", "arm": "=arm"}}
    (path := tmp_path / "plan.json").write_text(json.dumps(mapping))
    cli("export", "trial", path, "--out", tmp_path)
    header, *rows = csv.reader((tmp_path / "trial.csv").read_text().splitlines())
    assert header == ["'@id", "'+n", "'=arm", "y", "'=f"]
    assert {row[2] for row in rows} == {"'=A1", "'-"}
    assert {row[4] for row in rows} == {"'+", "'-", "-1", "'@x", "''+", "'t"}
    run, course = trialtest.analyze(tmp_path / "protocol.json", workers=1), courses(mapping)[0]
    drawn = course.trial.factors["=f"]
    read = read_trial(run.protocol, tmp_path).factors["=f"]
    assert [read.levels[code] for code in read.codes] == [
        drawn.levels[code] for code in drawn.codes
    ]
    assert (
        run.analyses["a0"].p_value
        == analyze_trial(course.protocol, course.trial).analyses["a0"].p_value
    )


@pytest.mark.parametrize("key", ["patients", "outcomes"])
def test_a_look_beyond_the_simulated_patients_is_refused(key):
    looks = [{key: 30, "efficacy": 3}, {key: 60}]
    interim = {"monitors": "a0", "looks": looks, "delay": {"y": {"patients": 0}}}
    mapping = planned(Case(SIMPLE), {"means": 0, "sd": 1}, {}, sections={"interim": interim})
    with pytest.raises(
        trialtest.TrialtestError, match=f"20 patients, so it never reaches 30 {key}"
    ):
        job_of(mapping)
    mapping["simulation"]["scenarios"][0]["patients"] = 30
    mapping["simulation"]["sample_size"] = {"scenario": "s", "power": 0.8, "between": [10, 60]}
    assert job_of(mapping).point.patients == 30


def test_a_trial_with_too_few_events_for_a_look_is_not_exported(cli, tmp_path):  # noqa: F811
    endpoint = {"type": "time-to-event", "time": "t", "event": "e"}
    scenario, accrual = {"means": 100, "follow_up": 30}, {"per_day": 1}
    mapping = of_type(endpoint, scenario, {"statistic": "log-rank"}, accrual=accrual)
    looks = [{"events": 19, "efficacy": 3}, {"events": 20}]
    mapping["interim"] = {"monitors": "a0", "looks": looks, "days_per_unit": 1}
    (path := tmp_path / "plan.json").write_text(json.dumps(mapping))
    assert "ends before look 1" in cli("export", "trial", path, "--out", tmp_path, status=2).err


def test_the_section_is_no_part_of_the_lock(cli, protocol):  # noqa: F811
    cli("lock", protocol)
    protocol.write_text(json.dumps(STUDY | {"simulation": STUDY["simulation"] | {"trials": 2}}))
    cli("validate", protocol)


def test_a_test_that_is_always_refused_stops_the_simulation():
    analysis = {"condition_on": "arm-sizes", "statistic": "f", "alternative": "two-sided"}
    mapping = planned(Case(SIMPLE, 8), {"means": 0, "sd": 1}, analysis, patients=60)
    with pytest.raises(trialtest.ProtocolError, match=r"trial 3: Analysis 'a0'.*matched"):
        trialtest.simulate(mapping, workers=1)


def test_a_test_that_is_often_refused_is_counted(monkeypatch):
    def refusing(comparison):
        if comparison.course.protocol.seed in unlucky:
            raise trialtest.DataError("Refused.")
        return 1.0

    mapping = planned(THOMPSON, RATES, {"resamples": 39}, trials=100)
    job = job_of(mapping)
    unlucky = {job.seed_of(job.batch_size + trial) for trial in range(3)}
    monkeypatch.setattr(verdicts, "p_value_of", refusing)
    assert figures(mapping).analyses["a0"].refused == 0.03


def test_a_trial_may_lack_a_rare_subgroup():
    rare = {"populations": {"v": {"where": {"f": "v"}, "defined": "at-baseline"}}}
    covariates = {"f": {"levels": {"u": 0.99, "v": 0.01}}}
    mapping = planned(THOMPSON, RATES, {"population": "v"}, sections=rare, covariates=covariates)
    assert not courses(mapping)[0].trial.populations["v"].any()
    assert figures(mapping).analyses["a0"].rejection_rate == 0
    for condition in ("w", ["v", "w"], {"none_of": "w"}):
        rare["populations"]["v"]["where"]["f"] = condition
        with pytest.raises(trialtest.DataError, match="'w'"):
            figures(mapping)


LOGGED = {"algorithm": "logged", "probabilities": {"A": "p", "B": "q"}}
ASYMPTOTIC = {"method": "asymptotic", "statistic": "propensity-weighted"}
COUNT = {"type": "count", "column": "y"}
UCB = {"id": "u", "design": adaptive("ucb")}


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (THOMPSON.mapping({}), "simulation: Missing"),
        (planned(THOMPSON, {"means": {"A": 0.3}}), "No value for B"),
        (planned(THOMPSON, {"means": {"A": 0.3, "b": 0.3}}), "Did you mean 'B'"),
        (planned(THOMPSON, {"means": 0.8, "drift": 0.3}), "reaches 1.1"),
        (planned(THOMPSON, {"means": 0.8, "grid": {"shift": [0, 0.3]}}), r"at s\[shift=0.3\]"),
        (planned(THOMPSON, RATES | {"sd": 1}), "binary endpoint takes no `sd`"),
        (planned(Case(SIMPLE), RATES), "simulated from `sd`"),
        (planned(THOMPSON, RATES | {"changes": [{"after": 20, "add": 0.1}]}), "ends at patient 20"),
        (planned(THOMPSON, RATES | {"effects": {"f": 1}}, covariates=FACTORS), "effect by level"),
        (planned(THOMPSON, RATES | {"interactions": {"B": {"x": 1}}}), "covariate 'x'"),
        (of_type(COUNT, {"means": 1e12}, {"statistic": "poisson-score"}), "too large to draw"),
        (planned(THOMPSON, {"table": "absent.csv"}), "absent.csv"),
        (planned(THOMPSON, RATES | {"grid": dict.fromkeys(("drift", "shift"), [0] * 40)}), "1,600"),
        (planned(THOMPSON, RATES, trials=10**9), "trials"),
        (planned(Case(MINIMIZATION, binary=True), RATES), "covariates.f"),
        (planned(Case(adaptive("thompson", delay={"days": 1}), binary=True), RATES), "accrual"),
        (planned(Case(LOGGED, binary=True), RATES, ASYMPTOTIC), "no rule to run"),
        (planned(THOMPSON, RATES, {}, designs=[UCB]), "bring its own `analyses`"),
    ],
)
def test_refusals(mapping, message):
    with pytest.raises(trialtest.TrialtestError, match=message):
        trialtest.simulate(mapping)


def test_a_single_result_prints_its_main_figures_alone():
    scenario, course = figures(STUDY), courses(STUDY)[0]
    result = analyze_trial(course.protocol, course.trial).analyses["a0"]
    for show in (repr, str):
        assert f"p_value={result.p_value}" in show(result) and len(show(result)) < 1000
        assert result.null_hypothesis in show(result)
        rate = scenario.analyses["a0"].rejection_rate
        assert f"rejection_rate={rate}" in show(scenario) and len(show(scenario)) < 1000
