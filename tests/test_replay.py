"""The replay test and its weighted forms, beyond the cases that selftest holds."""

import math
from pathlib import Path

import numpy as np
import pytest

from trialtest.data import read_trial
from trialtest.engine.executor import threads
from trialtest.errors import ProtocolError
from trialtest.inference import analyze_trial, export_replays
from trialtest.protocol.loader import load
from trialtest.selftest.cases import CASES, THREE_ARMS, Case, history_of, trial_of
from trialtest.selftest.catalogue import adaptive

EXAMPLES = Path(__file__).parents[1] / "protocols"


def test_ecmo_gives_the_known_values():
    loaded = load(EXAMPLES / "ecmo.yaml")
    results = analyze_trial(loaded.protocol, read_trial(loaded.protocol, loaded.folder))
    p_values = [analysis.p_value for analysis in results.analyses.values()]
    assert p_values == pytest.approx([2 / 39, 66 / 107, 1 / 26], rel=1e-10)


def test_conditioning_keeps_as_many_replays_as_were_asked_for():
    case = CASES["epsilon-greedy"]
    result = case.analyze(case.history(9, seed=1), resamples=30_000, condition_on="arm-sizes")
    assert result.resamples == 30_000


def test_too_rare_a_match_and_too_large_a_tree_are_refused():
    case, history = Case({"algorithm": "simple"}), history_of([0] * 45 + [1] * 15, range(60))
    with pytest.raises(ProtocolError, match=r"Analysis 'a0'.*fewer than one in 1,000"):
        case.analyze(history, condition_on="arm-sizes")
    with pytest.raises(ProtocolError, match="Give a number of resamples"):
        case.analyze(history, resamples="exact")


@pytest.mark.parametrize("rule", [{}, {"alternative": "less"}, {"alternative": "two-sided"}])
@pytest.mark.parametrize("name", ["thompson-batched", "play-the-winner-3"])
def test_the_critical_values_give_the_decision(name, rule):
    case, decisions = CASES[name], set()
    for seed in range(25):
        result = case.analyze(case.history(12, seed), alpha=0.4, compare=["B", "A"], **rule)
        lower, upper = result.critical_values.lower, result.critical_values.upper
        beyond = (lower is not None and result.statistic < lower - 1e-9) or (
            upper is not None and result.statistic > upper + 1e-9
        )
        assert beyond == result.reject
        decisions.add(beyond)
    assert decisions == {True, False}


@pytest.mark.parametrize("analysis", [{"statistic": "max-t"}, {"compare": ["C", "A"]}])
def test_workers_and_other_analyses_change_nothing(analysis):
    case = THREE_ARMS["epsilon-greedy-3"]
    trial, analysis = trial_of(case.history(60, seed=1)), {**analysis, "resamples": 9001, "id": "x"}
    texts = set()
    for workers in (1, 2, 5):
        with threads(workers) as runner:
            texts.add(analyze_trial(case.protocol(analysis), trial, runner).to_json())
    assert len(texts) == 1
    alone = analyze_trial(case.protocol(analysis), trial).analyses["x"]
    joined = analyze_trial(case.protocol({**analysis, "id": "w"}, analysis), trial).analyses
    assert joined["x"] == alone
    assert joined["w"].p_value != alone.p_value


@pytest.mark.parametrize("analysis", [{"statistic": "max-t"}, {"compare": ["C", "A"]}])
def test_exported_replays_are_the_test_s_own(analysis):
    case = THREE_ARMS["epsilon-greedy-3"]
    protocol, trial = case.protocol(analysis), trial_of(case.history(40, seed=1))
    result = analyze_trial(protocol, trial).analyses["a0"]
    weighted = result.particles is not None
    batches = list(export_replays(protocol, trial, "a0", result.resamples + weighted))
    extreme = np.concatenate([batch.statistics for batch in batches]) >= result.statistic - 1e-9
    if weighted:
        p_value = np.average(extreme, weights=np.concatenate([b.weights for b in batches]))
    else:
        p_value = (1 + extreme.sum()) / (1 + len(extreme))
    assert p_value == pytest.approx(result.p_value)


def test_the_monte_carlo_error_of_a_weighted_test_is_honest():
    case = Case(adaptive("epsilon-greedy", epsilon=0.3), 3)
    history = case.history(150, seed=4)
    results = [
        case.analyze(history, seed, compare=["B", "A"], resamples=4000) for seed in range(80)
    ]
    stated = math.sqrt(np.mean([result.mc_error**2 for result in results]))
    assert 0.75 < stated / np.std([result.p_value for result in results]) < 1.6
