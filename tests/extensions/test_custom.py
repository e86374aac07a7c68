"""Custom designs and statistics: the built-ins' results, the guard, and clear failures."""

import json
import pickle
import zipfile
from pathlib import Path

import pytest

from trialtest import TrialtestError, analyze
from trialtest.cli import main
from trialtest.scripts import Script
from trialtest.selftest.cases import Case, adaptive
from trialtest.selftest.contextual import XZ, Contextual, table_of

ROOT = Path(__file__).parents[2]
SIMPLE, BATCH = ((ROOT / f"protocols/code/{n}.py").read_text() for n in ("greedy", "greedy_batch"))
FORMS = pytest.mark.parametrize("source", [SIMPLE, BATCH], ids=["simple", "batch"])
GREEDY = adaptive("epsilon-greedy", epsilon=0.5)
CUSTOM = adaptive("custom", file="own.py", parameters={"epsilon": 0.5})
BARE = {"algorithm": "custom", "file": "own.py"}
OWN_STATISTIC = {"statistic": "custom", "custom": {"file": "own.py"}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def result_of(case, history, source=None, workers=1, **analysis):
    if source:
        Path("own.py").write_text(source)
    mapping = case.mapping({"resamples": 99, "compare": ["B", "A"], **analysis})
    return analyze(mapping, table_of(history), workers, allow_code=bool(source)).analyses["a0"]


@FORMS
@pytest.mark.parametrize(
    ("arms", "options", "analysis"),
    [
        (2, {}, {}),
        (
            2,
            {"burn_in": 3, "update_every": 3, "delay": {"patients": 2}, "min_probability": 0.3},
            {},
        ),
        (2, {"strata": ["f"]}, {"shuffle": True}),
        (3, {}, {"statistic": "propensity-weighted"}),
        (3, {"update_every": 2}, {"shuffle": True}),
    ],
)
def test_a_copy_of_a_design_gives_its_p_value(source, arms, options, analysis):
    built_in = Case({**GREEDY, **options}, arms)
    history = Case(GREEDY, arms).history(24, seed=1)
    expected = result_of(built_in, history, **analysis)
    found = result_of(Case({**CUSTOM, **options}, arms), history, source, **analysis)
    assert 0.02 < expected.p_value < 0.98
    # With three arms p is a sum of weights, which round.
    assert found.p_value == pytest.approx(expected.p_value, rel=1e-12 * (arms > 2), abs=0)


@FORMS
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_copy_is_enumerated_alike(source, shuffle):
    history = Case(GREEDY).history(4 if shuffle else 7, seed=2)
    expected, found = (
        result_of(Case(design), history, code, resamples="exact", shuffle=shuffle).p_value
        for design, code in ((GREEDY, None), (CUSTOM, source))
    )
    assert found == pytest.approx(expected, rel=1e-12) and expected < 1


@pytest.mark.parametrize("binary", [False, True])
def test_a_copy_gives_the_same_interval(binary):
    history = Case(GREEDY, binary=binary).history(12, seed=3)
    expected, found = (
        result_of(Case(design, binary=binary), history, code, confidence_interval={"level": 0.6})
        for design, code in ((GREEDY, None), (CUSTOM, BATCH))
    )
    assert found.confidence_interval == expected.confidence_interval


def test_a_copy_of_linucb_reads_covariates_and_outcomes_on_their_own_scale():
    source = """
import numpy as np
def probabilities(history, patient):
    x, scores = np.array([patient["x"], patient["z"]]), []
    for arm in range(2):
        own = (history.arms == arm) & ~np.isnan(history.outcomes)
        rows = np.c_[history.covariates["x"], history.covariates["z"]][own]
        solved = np.linalg.solve(rows.T @ rows + np.eye(2), x)
        scores.append(solved @ rows.T @ -history.outcomes[own] + np.sqrt(solved @ x))
    best = np.array(scores) >= max(scores) - 1e-9
    return best / best.sum()
"""
    built_in = Contextual(adaptive("linucb", **XZ, intercept=False), higher=False)
    history, own = (
        built_in.history(14, seed=2),
        Case({**BARE, "adapts_on": "y", **XZ}, higher=False),
    )
    expected = result_of(built_in, history, shuffle=True).p_value
    assert result_of(own, history, source, shuffle=True).p_value == expected < 1


def test_a_design_that_ignores_outcomes_is_spared_impossible_replays():
    # In a weighted test a replay can run out of the arm that it must give.
    source = """
import numpy as np
def start(arms):
    return np.ones(arms)
def assign(state, arm, patient):
    left = state - (np.arange(len(state))[:, None] == arm)
    assert left.min() >= 0
    return left + (left.sum(axis=0) == 0)
def probabilities(state, patient):
    return state / state.sum(axis=0)
"""
    blocks = Case({"algorithm": "permuted-blocks", "block_sizes": [3]}, 3)
    history = blocks.history(18, seed=1)
    for analysis in ({}, {"shuffle": True}):
        found = result_of(Case(BARE, 3), history, source, **analysis)
        assert found.p_value == pytest.approx(result_of(blocks, history, **analysis).p_value)


def test_a_design_sees_no_future_and_cannot_change_the_past():
    source = """
import numpy as np
def probabilities(history, patient):
    count = len(history.arms)
    assert patient == {"t": count + 1} and list(history.covariates) == ["t"]
    assert history.covariates["t"].tolist() == list(range(1, count + 1))
    assert np.isnan(history.outcomes[-2:]).all() and not np.isnan(history.outcomes[:-2]).any()
    for array in (history.arms, history.outcomes, history.covariates["t"]):
        assert array.base is None or array.base.size == count
        array[:] = 0
    return [0.5, 0.5]
"""
    fair = Case({"algorithm": "simple"})
    history = [({**r, "t": t + 1}, arm) for t, (r, arm) in enumerate(fair.history(9, 1, missing=0))]
    own = Case({**BARE, "adapts_on": "y", "covariates": ["t"], "delay": {"patients": 2}})
    assert result_of(own, history, source).p_value == result_of(fair, history).p_value


def at_fifth(line):
    return (
        "import random, sys\ndef probabilities(history, patient):\n"
        f"    if len(history.arms) == 4:\n        {line}\n    return [0.5, 0.5]\n"
    )


FIFTH = r"probabilities\(\) for patient 5 \(.*\)"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (at_fifth("1 / 0"), f"own.py, line 4: {FIFTH} raised ZeroDivisionError"),
        (at_fifth("sys.exit(0)"), f"own.py, line 4: {FIFTH} raised SystemExit"),
        (at_fifth("return [float('nan'), 1]"), f"own.py: {FIFTH} returned nan, 1"),
        (at_fifth("return [0.5, 0.6]"), f"own.py: {FIFTH} returned 0.5, 0.6.*sum to 1"),
        (at_fifth("return [1.5, -0.5]"), f"own.py: {FIFTH} returned 1.5, -0.5"),
        (at_fifth("return [1]"), f"own.py: {FIFTH} returned the shape"),
        (at_fifth("return None"), f"own.py: {FIFTH} returned None"),
        (at_fifth("return ['0.5', '0.5']"), f"own.py: {FIFTH} returned"),
        (at_fifth("return [p := random.random(), 1 - p]"), f"own.py: {FIFTH} gave two results"),
        ("def probabilities(:", "own.py, line 1: loading it raised SyntaxError"),
        ("import absent_package", "own.py, line 1: loading it raised ModuleNotFoundError"),
        ("x = 1", "own.py: it has no function `probabilities`"),
        (BATCH, "own.py: `observe` needs outcomes"),
    ],
)
def test_a_faulty_design_is_named_with_its_patient(source, message):
    with pytest.raises(TrialtestError, match=message):
        result_of(Case(BARE), Case(GREEDY).history(8, seed=1), source)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(counts == 0).any(axis=0)", "(counts == 0).any()", "two results"),
        ("+= outcome", "+= outcome[5]", r"line 11: observe\(\) for patient 1 .* IndexError"),
        ("best.sum(axis=0)", "best.sum()", "patient 1 of a replay gave two results"),
        ("return epsilon /", "return np.nan /", r"patient 1 \(.*\) returned nan, nan"),
        ("np.zeros((2, arms))", "{}", r"start\(\) returned"),
        ("def observe", "def learn", "needs a function `observe`"),
    ],
)
def test_a_faulty_batch_form_is_named(old, new, message):
    history = Case(GREEDY).history(12, seed=1, missing=0)
    with pytest.raises(TrialtestError, match=f"own.py.*{message}"):
        result_of(Case(CUSTOM), history, BATCH.replace(old, new))


DIFFERENCE = """
def statistic(patients):
    treated, control = (patients.outcomes[patients.arms == arm] for arm in (1, 0))
    return treated.mean() - control.mean() if len(treated) and len(control) else 0
"""
DIFFERENCES = """
import numpy as np
def batch_statistic(patients):
    on = np.array([patients.arms == 1, patients.arms == 0])
    counts = on.sum(axis=1)
    means = (on * patients.outcomes).sum(axis=1) / np.maximum(counts, 1)
    return (means[0] - means[1]) * counts.all(axis=0)
"""


@pytest.mark.parametrize("source", [DIFFERENCE, DIFFERENCES], ids=["simple", "batch"])
@pytest.mark.parametrize(
    "analysis",
    [{}, {"shuffle": True, "compare": ["A", "C"]}, {"resamples": "exact"}, {"margin": -0.4}],
)
def test_a_copy_of_a_statistic_gives_its_p_value(source, analysis):
    # A margin for a difference that is not studentized needs equal allocation.
    case = Case({"algorithm": "simple"} if "margin" in analysis else GREEDY, 3)
    history = case.history(14, seed=6)
    expected = result_of(case, history, **analysis)
    found = result_of(case, history, source, 2, **analysis, **OWN_STATISTIC)
    assert found.p_value == expected.p_value < 1
    assert found.statistic == pytest.approx(expected.statistic)


def test_a_statistic_gets_shuffled_patients_in_the_order_of_the_replay():
    # The first patient's x is the largest in 1 of 5 orders; in the data's order it always is.
    source = 'def statistic(patients):\n    return patients.covariates["x"][0]'
    history = [({"y": 1.0 + t, "x": 9.0 - t}, t % 2) for t in range(5)]
    analysis = {"resamples": "exact", "shuffle": True, "covariates": ["x"], **OWN_STATISTIC}
    result = result_of(Case({"algorithm": "simple"}), history, source, **analysis)
    assert result.p_value == pytest.approx(1 / 5)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def statistic(p):\n    return {}[1]", "line 2: .* observed trial raised KeyError"),
        ("def statistic(p):\n    return 1 if p.arms[0] else float('nan')", "returned NaN"),
        ("def statistic(p):\n    return p.outcomes", "returned the shape"),
        ("def batch_statistic(p):\n    return p.arms[0] - p.arms.mean()", "two results"),
        ("def other(p):\n    pass", "either `statistic` or `batch_statistic`"),
    ],
)
def test_a_faulty_statistic_is_named(source, message):
    with pytest.raises(TrialtestError, match=f"own.py.*{message}"):
        result_of(Case(GREEDY), Case(GREEDY).history(8, seed=1), source, **OWN_STATISTIC)


@pytest.mark.parametrize("file", ["/rule.py", "../rule.py", "C:rule.py", "rule.txt", "a\\b.py"])
def test_code_must_lie_beside_the_protocol(file):
    with pytest.raises(TrialtestError, match=r"design\.file"):
        Case({**BARE, "file": file}).protocol({})


def test_a_file_saved_on_windows_runs():
    Path("own.py").write_bytes(b"\xef\xbb\xbf# \xce\xb5\r\ndef one():\r\n    return 1\r\n")
    assert Script.read(Path(), "own.py").call("one", "") == 1


def test_a_script_travels_without_its_file():
    script = Script("own.py", b"def twice(x): return 2 * x")
    assert script.call("twice", "", 1) == 2
    assert pickle.loads(pickle.dumps(script)).call("twice", "", 2) == 4


def status(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(arguments))
    return stop.value.code


@pytest.mark.parametrize("part", ["design", "statistic"])
def test_code_runs_only_when_allowed_and_is_locked_verified_and_bundled(part, capsys):
    ran, code = Path("ran"), Path("own.py")
    code.write_text(f"open('ran', 'w').close()\n{BATCH}{DIFFERENCE}")
    design, analysis = (CUSTOM, {}) if part == "design" else (GREEDY, OWN_STATISTIC)
    mapping = Case(design).mapping({"resamples": 99, **analysis})
    mapping["data"]["file"] = "data.csv"
    Path("p.yaml").write_text(json.dumps(mapping))
    table_of(Case(GREEDY).history(10, seed=1)).to_csv("data.csv", index=False)
    run = ("run", "p.yaml", "--out", "out", "--no-pdf")

    def refused(*arguments):
        return status(*arguments) == 2 and "--allow-code" in capsys.readouterr().err

    assert status("validate", "p.yaml", "--with-data") == status("lock", "p.yaml") == 0
    assert refused(*run) and refused("export", "replays", "p.yaml")
    with pytest.raises(TrialtestError, match="allow_code=True"):
        analyze("p.yaml")
    assert not ran.exists() and not Path("out").exists()

    assert status(*run, "--allow-code") == 0
    assert status("export", "replays", "p.yaml", "--out", "replays.csv", "--allow-code") == 0
    allowed = analyze("p.yaml", allow_code=True)
    ran.unlink()
    with pytest.raises(TrialtestError, match="allow_code=True"):
        analyze(allowed.protocol)
    assert refused("verify", "out") and status("bundle", "out", "--with-data") == 0
    zipfile.ZipFile("out/bundle.zip").extractall("sent")
    assert refused("verify", "sent") and not ran.exists()
    assert "--allow-code" in Path("sent/readme.txt").read_text()
    assert status("verify", "sent", "--allow-code") == status("verify", "out", "--allow-code") == 0

    ran.unlink()
    code.write_text(code.read_text() + "# changed\n")
    assert status(*run, "--allow-code") == 2 and "differs from its lock" in capsys.readouterr().err
    assert status("verify", "out", "--allow-code") == 1 and not ran.exists()


def test_the_manual_shows_the_examples_and_they_are_short():
    manual = (ROOT / "docs/custom.md").read_text()
    for source in (SIMPLE, BATCH):
        assert source in manual and len(source.splitlines()) < 20
