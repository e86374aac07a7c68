"""A dry run depends on the pooled data alone."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

import trialtest
from tests.privacy.factories import build_protocol, compute_greedy_probability, draw_table
from trialtest.data import read_trial
from trialtest.inference import build_dry_run_trial, check_trial, with_dummy_arms
from trialtest.protocol.loader import load

PROTOCOLS = Path(__file__).parents[2] / "protocols"
GREEDY = {"algorithm": "epsilon-greedy", "epsilon": 0.01, "adapts_on": "y"}
MINIMIZATION = {"algorithm": "minimization", "factors": ["site"], "p": 0.99}
LOGGED = {"algorithm": "logged", "probabilities": {"placebo": "rest", "active": "probability"}}


def build_table(seed):
    """Each seed gives another trial, with the same pooled outcomes and sites."""
    rng = np.random.default_rng(seed)
    table = draw_table(partial(compute_greedy_probability, epsilon=0.4), 60, seed)
    return table.assign(
        y=rng.permutation(np.arange(60) % 2),
        site=rng.permutation(list("abc" * 20)),
        rest=1 - table["probability"],
        flag=rng.random(60) < 0.3,
    )


@pytest.mark.parametrize(
    "design",
    [
        GREEDY,
        MINIMIZATION,
        {**GREEDY, "forced": "flag"},
        {**GREEDY, "unavailable": {"active": "flag"}},
        {**GREEDY, "log": {"probabilities": {"active": "probability"}}},
        LOGGED,
    ],
)
def test_trials_with_the_same_pooled_data_have_the_same_dry_run(design):
    protocol = build_protocol(design, characteristics=["site"])
    if design is LOGGED:
        del protocol["analyses"][0]["resamples"]
        protocol["analyses"][0] |= {"method": "asymptotic", "statistic": "propensity-weighted"}
    first, second = (
        trialtest.analyze(protocol, build_table(seed), workers=1, dummy_arms=True).to_dict()
        for seed in (1, 2)
    )
    assert first == second


def test_real_system_with_the_same_random_stream_is_not_reproduced():
    protocol = load(build_protocol(GREEDY)).protocol
    blinded = read_trial(protocol, Path(), build_table(1), with_arms=False)
    real, dummy = with_dummy_arms(protocol, blinded), build_dry_run_trial(protocol, blinded)
    real_outcomes, dummy_outcomes = real.outcomes["y"].values, dummy.outcomes["y"].values
    assert sorted(dummy_outcomes) == sorted(real_outcomes)
    assert 0.3 < (dummy_outcomes == real_outcomes).mean() < 0.7


def test_arm_column_as_a_characteristic_is_refused():
    protocol = build_protocol(GREEDY, characteristics=["ARM"])
    with pytest.raises(trialtest.TrialtestError, match="uses the arm column 'ARM'"):
        trialtest.analyze(protocol, build_table(1), dummy_arms=True)


@pytest.mark.parametrize("name", ["survival", "repeated-measures", "multi-stage", "dose-finding"])
def test_examples_keep_their_pooled_records(name):
    loaded = load(PROTOCOLS / f"{name}.yaml")
    blinded = read_trial(loaded.protocol, loaded.folder, with_arms=False)
    dummy = build_dry_run_trial(loaded.protocol, blinded)
    check_trial(loaded.protocol, dummy)

    def get_records(trial):
        arrays = [array for each in trial.outcomes.values() for array in vars(each).values()]
        table = np.column_stack([array for array in arrays if array is not None])
        return list(map(tuple, np.nan_to_num(table, nan=-999)))

    assert get_records(dummy) != get_records(blinded)
    assert sorted(get_records(dummy)) == sorted(get_records(blinded))
