"""Contextual designs and Q-learning against their plain versions."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from trialtest import TrialtestError, analyze
from trialtest.inference.conduct import course_of
from trialtest.selftest import plain
from trialtest.selftest.cases import adaptive, trial_of
from trialtest.selftest.contextual import CONTEXTUAL, XZ, Contextual, q_learning, table_of, terms

SHUFFLED = {"statistic": "max-t", "shuffle": True}
MANY_ARMS = {
    "linear-thompson-3": Contextual(adaptive("linear-thompson", **XZ, sd=1, exponent=0.5), 3),
    "linear-thompson-5": Contextual(adaptive("linear-thompson", covariates=["f"], sd=0.5), 5),
}


def probabilities_of(case, history):
    analysis = {"statistic": "max-t", "shuffle": case.design["algorithm"] == "linucb"}
    return course_of(case.protocol(analysis), trial_of(history)).probabilities


def assert_follows(case, history):
    expected = [case.rule(history[:t], history[t][0]) for t in range(len(history))]
    np.testing.assert_allclose(probabilities_of(case, history), expected, rtol=0, atol=2e-7)


@pytest.mark.parametrize("name", MANY_ARMS)
def test_probabilities_follow_the_definition(name):
    assert_follows(MANY_ARMS[name], MANY_ARMS[name].history(26, seed=5))


def test_regressions_keep_their_digits_on_covariates_far_from_zero():
    # With one covariate and an intercept, rational arithmetic gives the exact predictions.
    case = Contextual(adaptive("linear-thompson", covariates=["x"], sd=1, ridge=1e-8))
    rng = np.random.default_rng(1)
    history = [({"x": 1e6 + rng.normal(), "y": rng.normal()}, t % 2) for t in range(41)]
    x, means, variances = Fraction(history[-1][0]["x"]), [], []
    for arm in (0, 1):
        own = [(Fraction(r["x"]), Fraction(r["y"])) for r, k in history[:-1] if k == arm]
        a, b = len(own) + Fraction(1e-8), sum(x for x, _ in own)
        c = sum(x * x for x, _ in own) + Fraction(1e-8)
        u, v = (c - b * x) / (a * c - b * b), (a * x - b) / (a * c - b * b)
        means.append(sum((u + v * xi) * y for xi, y in own))
        variances.append(u + v * x)
    z = float(means[1] - means[0]) / float(sum(variances)) ** 0.5
    assert probabilities_of(case, history)[-1, 1] == pytest.approx(plain.special.ndtr(z), abs=1e-8)


def test_a_patient_whose_covariates_are_all_zero_ties_the_arms():
    for arms in (2, 3, 4):
        case = Contextual(
            adaptive("linear-thompson", covariates=["x"], sd=1, intercept=False), arms
        )
        history = [({"x": x, "y": 1.0}, 0) for x in (1.0, 2.0, 0.0)]
        np.testing.assert_allclose(probabilities_of(case, history)[-1], 1 / arms, atol=1e-6)


def exact_p(case, history, orders):
    permitted = [{0, 1} if arm < 2 else {arm} for _, arm in history]
    paths = [path for order in orders for path in plain.sequences(case.rule, order, permitted)]
    return plain.upper_tail(
        paths, lambda path: plain.pair_statistic("mean-difference", path, (1, 0)), history
    )


def assert_enumerated_and_drawn(case, history, expected, **analysis):
    analysis["compare"] = ["B", "A"]
    exact = case.analyze(history, resamples="exact", **analysis)
    assert exact.p_value == pytest.approx(expected, abs=1e-7)
    drawn = case.analyze(history, resamples=20_000, **analysis)
    assert drawn.p_value == pytest.approx(expected, abs=4 * drawn.mc_error + 1e-3)


@pytest.mark.parametrize("name", ["linucb", "linucb-3", "linear-greedy-3", "ucb-strata-3"])
def test_shuffled_p_values_agree_with_enumeration(name):
    case = CONTEXTUAL[name]
    history = case.history(5 if name == "linucb" else 4, seed=4, missing=0)
    pools = [max(arm, 1) for _, arm in history]
    expected = exact_p(case, history, plain.orders([record for record, _ in history], pools))
    assert 0 < expected < 1
    assert_enumerated_and_drawn(case, history, expected, shuffle=True)


@pytest.mark.parametrize(("arms", "epsilon", "seed"), [(2, 0, 1), (2, 0.3, 2), (3, 0.6, 3)])
def test_shuffling_moves_whole_episodes_of_one_pattern(arms, epsilon, seed):
    case = Contextual(q_learning(epsilon, episode="episode"), arms)
    history = case.history(7, seed)
    episodes = [history[t : t + 2] for t in range(0, 7, 2)]
    patterns = [tuple(max(arm, 1) for _, arm in episode) for episode in episodes]
    orders = [
        [record for record, _ in itertools.chain(*order)]
        for order in plain.orders(episodes, patterns)
    ]
    assert len(orders) > 1
    assert_enumerated_and_drawn(case, history, exact_p(case, history, orders), shuffle=True)


def overlapping(case, seed):
    """Episodes of three steps that run side by side. The last two are still under way."""
    rng = np.random.default_rng(seed)
    records, steps = case.records(40, rng), {}
    for record in records:
        running = [name for name, count in steps.items() if count < 3]
        episode = rng.choice(running) if len(running) > 2 else f"e{len(steps)}"
        steps[episode] = steps.get(episode, 0) + 1
        record |= {"episode": str(episode), "last": float(steps[episode] == 3)}
    return plain.run_trial(case.rule, records, rng)


@pytest.mark.parametrize("seed", range(3))
def test_a_step_is_learned_only_once_its_episode_goes_on(seed):
    case = Contextual(q_learning(episode="episode", terminal="last"))
    history = overlapping(case, seed)
    assert_follows(case, history)
    with pytest.raises(TrialtestError, match="overlap in time"):
        case.analyze(history, shuffle=True)


def test_an_interval_covers_the_shift():
    case = Contextual(adaptive("linucb", **XZ, min_probability=0.2))
    rng = np.random.default_rng(3)
    records = case.records(80, rng, 0)
    for record in records:
        record["y"] += 5 * record["x"]
    history = plain.run_trial(case.rule, records, rng, [0, 1])
    result = case.analyze(history, statistic="ancova", **XZ, confidence_interval={"level": 0.95})
    interval = result.confidence_interval
    # The outcomes' standard deviation is 6, nearly all of it from x.
    assert interval.exact and 1 - 2 < interval.lower < 1 < interval.upper < 1 + 2


@pytest.mark.parametrize("name", ["linear-greedy-3", "ucb-strata-3"])
def test_a_prediction_weighs_the_next_patient_in_every_place(name):
    case, at = CONTEXTUAL[name], {"x": 1.5, "z": -1.0, "f": "u", "g": "v"}
    at = {key: at[key] for key in (("x", "z", "g") if "linear" in name else ("f",))}
    history = case.history(12, seed=4, missing=0)
    request = {"level": 0.5, "at": at, "resamples": 2999}
    result = case.analyze(history, statistic="max-t", prediction_interval=request)
    arm = int(np.argmin(np.abs(np.bincount([arm for _, arm in history]) - 4)))
    curve = result.prediction_intervals["ABC"[arm]].curve
    for candidate, found in list(zip(curve.values, curve.p_values, strict=True))[::8]:
        records = [record for record, _ in history] + [{**at, "y": candidate}]
        pools = [0 if own == arm else None for _, own in history] + [0]
        own = [record for record, pool in zip(records, pools, strict=True) if pool == 0]
        rows = np.array([terms({"covariates": at}, record) for record in own])
        outcomes = np.array([record["y"] for record in own])
        distances = abs(outcomes - rows @ np.linalg.lstsq(rows, outcomes)[0])
        # A saturated regression would leave only rounding errors to rank.
        assert len(own) > np.linalg.matrix_rank(rows)
        threshold = distances[-1] - 1e-12 * abs(outcomes).max()
        total = extreme = 0
        for order in plain.orders(records, pools):
            path = [(record, arm) for record, (_, arm) in zip(order, history, strict=False)]
            weight = np.prod([case.rule(path[:t], r)[k] for t, (r, k) in enumerate(path)])
            total += weight
            extreme += weight * (distances[own.index(order[-1])] >= threshold)
        assert found == pytest.approx(extreme / total, abs=0.04)


LINUCB = adaptive("linucb", **XZ)
PREDICTION = {"prediction_interval": {"level": 0.9, "at": {"x": 1}}}


@pytest.mark.parametrize(
    ("design", "analysis", "message"),
    [
        (LINUCB, {}, "linucb is deterministic"),
        ({**LINUCB, "covariates": ["x", "y"]}, SHUFFLED, "not known before"),
        ({**LINUCB, "strata": ["arm"]}, SHUFFLED, "not known before"),
        (LINUCB, {"shuffle": True, **PREDICTION}, "design reads z"),
        (LINUCB, {"shuffle": True, "baselines": ["hoeffding"]}, "different kinds of patient"),
        (LINUCB, {"shuffle": True, "confidence_interval": {"level": 0.9}}, "different kinds"),
        (q_learning(), SHUFFLED, "never steps"),
        (q_learning(0, episode="episode"), {}, "q-learning is deterministic"),
        (q_learning(episode="episode"), {"statistic": "trend"}, "never steps"),
        (q_learning(), PREDICTION, "never steps"),
        (q_learning(terminal="last"), {}, "needs the column of the episodes"),
        (q_learning(episode="f", terminal="last"), {}, "ends the episode here"),
        (q_learning(episode="f"), {}, "design.terminal"),
        ({**LINUCB, "covariates": ["text"]}, SHUFFLED, "limits are 100 terms"),
    ],
)
def test_refusals(design, analysis, message):
    table = table_of(Contextual({"algorithm": "simple", "strata": []}, binary=True).history(120, 1))
    table["text"] = [f"site {number}" for number in range(len(table))]
    with pytest.raises(TrialtestError, match=message):
        analyze(Contextual(design, binary=True).mapping(analysis), table)
