import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import trialtest
from tests.audit.conftest import cli  # noqa: F401
from tests.simulation.plain_regret import regrets
from trialtest.policy.regrets import estimated_rewards
from trialtest.selftest.cases import Case
from trialtest.selftest.catalogue import adaptive

PLAYED = np.array([1, 5, 3, 3, 3, 6]) - 1
A = np.eye(6)[np.array([6, 2, 3, 5, 4, 1]) - 1]
B = A + np.outer([0, 1, 1, 1, 0, 0], np.eye(6)[0])


def test_the_worked_examples():
    assert trialtest.regret(A, PLAYED).external == 0
    found = trialtest.regret(B.tolist(), PLAYED.tolist())
    assert (found.external, found.best_arm, found.total) == (3, 0, 1)
    assert found.curve.tolist() == [1, 1, 1, 2, 2, 3]


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_against_every_rival(seed, mixed):
    rng = np.random.default_rng(seed)
    steps, arms, switches = rng.integers(1, 7), rng.integers(1, 4), int(rng.integers(0, 6))
    rewards = rng.normal(size=(steps, arms)).round(seed % 3)
    played = rng.dirichlet(np.ones(arms), steps) if mixed else rng.integers(0, arms, steps)
    found = trialtest.regret(rewards, played, switches=switches).to_dict()
    expected = regrets(rewards, played if mixed else np.eye(arms)[played], switches)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_estimated_rewards_are_unbiased_under_adaptation():
    rewards, mean = np.array([[1.0, 4], [3, -2], [0, 5], [2, 2]]), np.zeros((4, 2))
    for played in product((0, 1), repeat=4):
        seen = rewards[range(4), played]
        second = np.r_[0.5, np.where(seen[:-1] > 1, 0.8, 0.3)]
        chances = np.c_[1 - second, second]
        table = estimated_rewards(seen, np.array(played, float), chances)
        mean += chances[range(4), played].prod() * table
    assert mean == pytest.approx(rewards)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([[1, 2], [3]], [0, 1]), {}, "rows of one length"),
        (([[1, np.nan]], [0]), {}, r"rewards\[0, 1\] is missing"),
        (([[1, 2]], [2]), {}, "from 0 to 1"),
        (([[1, 2]], [-1]), {}, "from 0 to 1"),
        (([[1, 2]], [0.5]), {}, "from 0 to 1"),
        (([[1, 2]], [0, 1]), {}, "2 actions for 1 steps"),
        (([[1, 2]], [[0.7, 0.7]]), {}, "no probabilities"),
        (([], []), {}, "shape"),
        (([[1, 2]], [0]), {"switches": -1}, "whole number"),
        (([1], [0]), {"probabilities": [[1, 0]]}, "has no estimate"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(trialtest.TrialtestError, match=message):
        trialtest.regret(*arguments, **options)


@pytest.fixture
def files(tmp_path):
    def write(name, **columns):
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


def test_the_command(cli, files):  # noqa: F811
    rewards = files("rewards.csv", **dict(zip("abcdef", B.T, strict=True)))
    named = files("named.csv", arm=["abcdef"[k] for k in PLAYED])
    numbered = files("numbered.csv", step=range(6), arm=PLAYED + 1)
    shares = files("shares.csv", **dict(zip("fedcba", np.eye(6)[PLAYED].T[::-1], strict=True)))
    expected = trialtest.regret(B, PLAYED).to_dict() | {"best_arm": "a", "arms": list("abcdef")}
    for words in ([named], [numbered, "--count-from", 1], [shares]):
        assert json.loads(cli("regret", rewards, *words, "--json").out) == expected
    assert "3  against always a" in cli("regret", rewards, named).out
    assert "--count-from" in cli("regret", rewards, numbered, status=2).err
    counted = files("counted.csv", t=range(6), a=B[:, 0])
    assert "column t" in cli("regret", counted, named, status=2).err


def run_regret(cli, directory, rewards, actions, *options, status=0):  # noqa: F811
    paths = directory / "rewards.csv", directory / "actions.csv"
    for path, text in zip(paths, (rewards, actions), strict=True):
        path.write_text(text)
    output = cli("regret", *paths, "--json", *options, status=status)
    return output.err if status else json.loads(output.out)


REWARDS = "A,B\n1,0\n0,1\n1,0\n1,1\n"
ACTIONS = "action\nA\nA\nB\nB\n"


def add_column(name, values):
    lines = zip([name, *values], REWARDS.splitlines(), strict=True)
    return "".join(f"{cell},{line}\n" for cell, line in lines)


@pytest.mark.parametrize(
    ("rewards", "actions"),
    [
        (add_column("patient", [101, 102, 103, 104]), ACTIONS),
        (add_column("Subject ID", [7, 3, 9, 1]), ACTIONS),
        (add_column("USUBJID", ["S-1", "S-2", "S-3", "S-4"]), ACTIONS),
        (add_column("Remarks", ["checked", "", "", "late"]), ACTIONS),
        ("Rewards, pilot, final\n\n" + REWARDS, ACTIONS),
        (REWARDS, "Policy log\n" + ACTIONS),
        (REWARDS, "Policy log, March\n\n" + ACTIONS.replace("action", "choice")),
        (REWARDS, "Policy log, March, final\nA,B\n1,0\n1,0\n0,1\n0,1\n"),
    ],
)
def test_annotations_and_titles_are_ignored(cli, tmp_path, rewards, actions):  # noqa: F811
    result = run_regret(cli, tmp_path, rewards, actions)
    assert (result["arms"], result["total"], result["external"]) == (["A", "B"], 2, 1)


@pytest.mark.parametrize(
    ("name", "values"),
    [("kit", [101, 105, 106, 110]), ("kit", [412, 77, 903, 15]), ("patient", [1, 1, 2, 2])],
)
def test_possible_identifier_requires_arm_option(cli, tmp_path, name, values):  # noqa: F811
    rewards = add_column(name, values)
    assert f"column {name}: this may not be" in run_regret(
        cli, tmp_path, rewards, ACTIONS, status=2
    )
    assert run_regret(cli, tmp_path, rewards, ACTIONS, "--arm", "A", "--arm", "B")["external"] == 1


def test_decimal_option_resolves_ambiguous_rewards(cli, tmp_path):  # noqa: F811
    files = "A\tB\n1.500\t2\n", "action\nA\n"
    assert "--decimal" in run_regret(cli, tmp_path, *files, status=2)
    assert run_regret(cli, tmp_path, *files, "--decimal", ",")["total"] == 1500
    assert run_regret(cli, tmp_path, *files, "--decimal", ".")["total"] == 1.5


def appendix(case, history):
    frame = pd.DataFrame([{"id": i, "arm": "AB"[k], **r} for i, (r, k) in enumerate(history)])
    analysis = {"shuffle": case.deterministic, "resamples": 19}
    return trialtest.analyze(case.mapping(analysis, policy_performance=True), frame, workers=1)


def test_the_appendix_of_a_real_trial(tmp_path):
    case = Case(adaptive("epsilon-greedy", epsilon=0.4), higher=False)
    history = case.history(60, seed=3, effects=[0, -1])
    totals, gain, seen = np.zeros(2), 0, []
    for t, (record, arm) in enumerate(history):
        if (y := record["y"]) is not None:
            chances, usual = case.rule(history[:t], record), np.mean(seen or y)
            row = usual + np.eye(2)[arm] * (y - usual) / chances[arm]
            totals, gain, seen = totals + row, gain - (chances - 0.5) @ row, [*seen, y]
    results = appendix(case, history)
    estimates = results.to_dict()["policy"]["estimates"]
    assert list(estimates["means"].values()) == pytest.approx(totals / len(seen))
    assert estimates["gain_over_equal"] == pytest.approx(gain) and gain > 0
    assert estimates["external_regret"] == pytest.approx(totals.mean() - gain - totals.min())
    html = (results.report(tmp_path, pdf=False) / "report.html").read_text("utf-8")
    assert "Estimated benefit and regret" in html


def test_no_estimate_where_an_arm_had_no_chance():
    case = Case(adaptive("ucb"))
    policy = appendix(case, case.history(12, seed=1)).to_dict()["policy"]
    assert policy["estimates"] is None and "no chance of getting one of the arms" in policy["note"]
