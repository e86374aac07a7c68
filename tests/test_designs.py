"""Each design's probabilities against its plain version."""

import numpy as np
import pytest

from trialtest.errors import DataError
from trialtest.inference.conduct import course_of
from trialtest.selftest import contextual, plain
from trialtest.selftest.cases import BLOCKS, CASES, MINIMIZATION, Case, history_of, trial_of
from trialtest.selftest.catalogue import NORMAL, adaptive
from trialtest.selftest.replays import follows_its_definition
from trialtest.selftest.safeguards import ignores_batches

WIDE = {"sd": 1, "prior": {"mean": 0, "sd": 100}}
MANY_ARMS = {
    "beta-4": Case(adaptive("thompson", prior={"alpha": 0.5, "beta": 0.5}), 4, binary=True),
    "beta-6": Case(adaptive("thompson", update_every=8), 6, binary=True),
    "beta-8": Case(adaptive("thompson", update_every=8, prior={"alpha": 0.3}), 8, binary=True),
    "normal-3-wide": Case(adaptive("thompson", **WIDE), 3),
    "normal-5-wide": Case(adaptive("thompson", **WIDE, update_every=4), 5),
    "floor-5": Case(adaptive("thompson", **NORMAL, update_every=8, min_probability=0.15), 5),
}


def probabilities_of(case, history):
    analysis = {"statistic": "max-t", "shuffle": True}
    return course_of(case.protocol(analysis), trial_of(history)).probabilities


@pytest.mark.parametrize("name", MANY_ARMS)
def test_probabilities_among_many_arms_follow_the_definition(name):
    (reading,) = follows_its_definition(MANY_ARMS[name])
    assert reading.passed


SHAPES = {
    "blocks": Case({**BLOCKS, "block_sizes": [4, 8, 12], "strata": ["f"]}, 4),
    "minimization": Case({**MINIMIZATION, "overall_weight": 2, "threshold": 1}, 5),
    "closed": Case(adaptive("epsilon-greedy", epsilon=0.2, open={"C": {"from_patient": 9}}), 4),
    "recurrence": MANY_ARMS["beta-4"],
    "quadrature": MANY_ARMS["floor-5"],
    "ridge": contextual.CONTEXTUAL["linucb"],
}


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("name", SHAPES)
def test_a_large_batch_has_the_probabilities_of_a_small_one(name, shuffle):
    (reading,) = ignores_batches(SHAPES[name], shuffle)
    assert reading.passed


@pytest.mark.parametrize("arms", [2, 3, 4, 7])
def test_thompson_recovers_after_the_posteriors_were_far_apart(arms):
    # The overlap falls below the smallest double, and then the arms trade places.
    first = np.arange(2400 * arms) % arms
    assigned = np.r_[first, first, 0]
    history = history_of(assigned, np.r_[first == 0, first != 0, 0])
    case = Case(adaptive("thompson"), arms, binary=True)
    np.testing.assert_allclose(probabilities_of(case, history)[-1], 1 / arms, atol=1e-6)


@pytest.mark.parametrize("arms", [2, 3, 6])
def test_the_beta_recurrence_does_not_drift_in_a_long_trial(arms):
    rng = np.random.default_rng(arms)
    history = history_of(rng.integers(0, arms, 30_000), rng.random(30_000) < 0.2)
    case = Case(adaptive("thompson"), arms, binary=True)
    expected = case.rule(history[:-1], history[-1][0])
    np.testing.assert_allclose(probabilities_of(case, history)[-1], expected, atol=1e-7)


def test_an_impossible_assignment_is_refused_by_patient():
    case = Case({"algorithm": "permuted-blocks", "block_sizes": [4]})
    with pytest.raises(DataError, match="could not have given patient 7 the arm 'B', only A"):
        case.analyze(history_of([0, 1, 1, 0, 1, 1, 1, 0], range(8)))


def test_the_wrong_direction_is_refused():
    design = adaptive("epsilon-greedy", epsilon=0.3)
    history = Case(design).history(200, seed=1, effects=[0, 1])
    assert Case(design).analyze(history).reject
    with pytest.raises(DataError, match="opposite direction"):
        Case(design, higher=False).analyze(history)


def test_the_wrong_order_is_refused():
    case = CASES["minimization"]
    history = case.history(300, seed=1)
    np.random.default_rng(0).shuffle(history)
    with pytest.raises(DataError, match="equal randomization"):
        case.analyze(history)


def test_the_floor_is_applied_repeatedly():
    # Pinning the first arm pushes the second below the floor as well.
    np.testing.assert_allclose(plain.with_floor([0.0, 0.21, 0.79], 0.2), [0.2, 0.2, 0.6])
    case = Case(adaptive("play-the-winner", initial_balls=1e-9, min_probability=0.2), 3, True)
    history = history_of([1] * 21 + [2] * 80, [1] * 101)
    np.testing.assert_allclose(probabilities_of(case, history)[-1], [0.2, 0.2, 0.6])


@pytest.mark.parametrize("arms", [2, 3, 4])
@pytest.mark.parametrize(("extreme", "moderate"), [(1e100, 1e9), (1e-100, 1e-9), (1e-200, 1e-9)])
def test_an_extreme_normal_prior_gives_the_limit_of_moderate_ones(arms, extreme, moderate):
    history = history_of(np.arange(12) // 2 % arms, np.sin(np.arange(12)))
    cases = (
        Case(adaptive("thompson", sd=1, prior={"mean": 0, "sd": sd}), arms)
        for sd in (extreme, moderate)
    )
    np.testing.assert_allclose(*(probabilities_of(case, history) for case in cases), atol=1e-6)
