"""docs/stream.md is enough to rebuild trialtest's replays."""

import re
import runpy
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

from trialtest.data import read_trial
from trialtest.inference import STREAM, analyze_trial, export_replays
from trialtest.protocol.loader import load
from trialtest.selftest.cases import CASES, trial_of

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def script():
    with chdir(ROOT):
        return runpy.run_path("docs/stream.py")


def test_the_script_rebuilds_the_example(script):
    assert "trialtest" not in (ROOT / "docs/stream.py").read_text(encoding="utf-8")
    loaded = load(ROOT / "protocols/minimization.yaml")
    primary = loaded.protocol.analyses[0].model_copy(update={"confidence_interval": None})
    protocol = loaded.protocol.model_copy(update={"analyses": (primary,), "multiplicity": ()})
    trial = read_trial(protocol, loaded.folder)
    batches = list(export_replays(protocol, trial, "primary", primary.resamples))
    assert np.array_equal(np.hstack([batch.arms for batch in batches]), script["arms"])
    statistics = np.hstack([batch.statistics for batch in batches])
    np.testing.assert_allclose(statistics, script["statistics"], rtol=0, atol=1e-10)
    result = analyze_trial(protocol, trial).analyses["primary"]
    assert result.p_value == pytest.approx(script["p_value"], rel=1e-10)


def test_the_page_s_name_and_numbers(script):
    page = (ROOT / "docs/stream.md").read_text(encoding="utf-8")
    stream = script["stream"](script["KEY"], 2)
    printed = np.array(re.findall(r"0\.\d{15}", page), float).reshape(2, 2)
    np.testing.assert_allclose(printed.T, [next(stream), next(stream)], rtol=0, atol=1e-15)
    assert f"`{STREAM}`" in page


def test_the_page_s_shuffled_and_weighted_replays(script):
    case = CASES["epsilon-greedy-3"]
    history = case.history(12, seed=1)
    protocol = case.protocol({"compare": ["B", "A"], "shuffle": True, "resamples": 79})
    found = next(export_replays(protocol, trial_of(history), "a0", 20))

    stream, groups = script["stream"]("1/test/a0", 20), [max(arm, 1) for _, arm in history]
    orders, arms = np.tile(np.arange(12), (20, 1)), np.zeros((20, 12), int)
    weights, resampled = np.ones(20), 0
    for t, group in enumerate(groups):
        places = [place for place in range(t, 12) if groups[place] == group]
        for j, (for_record, for_arm) in enumerate(zip(next(stream), next(stream), strict=True)):
            other = places[int(for_record * len(places))] if j else t
            orders[j, [t, other]] = orders[j, [other, t]]
            path = [(history[r][0], arm) for r, arm in zip(orders[j], arms[j], strict=True)]
            chances = case.rule(path[:t], path[t][0]) * (np.array([1, 1, 2]) == group)
            drawn = np.argmax(chances.cumsum() > for_arm * chances.sum())
            arms[j, t] = drawn if j else history[t][1]
            weights[j] *= chances.sum()
        if t < 11 and weights.sum() ** 2 / (weights**2).sum() < 10:
            points = next(stream)[0] * weights[0] + np.arange(20) * weights.mean()
            ancestors = np.searchsorted(weights.cumsum(), points % weights.sum(), "right")
            resampled += 1
            orders, arms, weights = orders[ancestors], arms[ancestors], np.full(20, weights.mean())

    assert resampled
    assert np.array_equal(found.arms.T, arms) and np.array_equal(found.records.T, orders)
    np.testing.assert_allclose(found.weights, weights / weights.mean())
