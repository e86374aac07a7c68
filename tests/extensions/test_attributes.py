"""Tests of an attribute of the arms, against plain enumeration."""

import numpy as np
import pytest

from trialtest import TrialtestError, analyze
from trialtest.inference import analyze_trial
from trialtest.selftest import plain
from trialtest.selftest.cases import Case, adaptive
from trialtest.selftest.conduct_cases import Conducted, trial
from trialtest.selftest.contextual import table_of

CASE = Case(adaptive("epsilon-greedy", epsilon=0.8), 6)
# E is the only tiny arm, and F has no button at all.
ATTRIBUTES = {
    "colour": {"blue": ["A", "C"], "red": ["B", "D", "E"]},
    "size": {"small": ["A", "B"], "large": ["C", "D"], "tiny": ["E"]},
}
COLOUR = {"attribute": "colour", "compare": ["red", "blue"]}


def results_of(history, attributes=ATTRIBUTES, case=CASE, **analysis):
    return analyze(
        case.mapping({**COLOUR, **analysis}, attributes=attributes), table_of(history), 1
    )


@pytest.mark.parametrize(
    ("holding", "groups"), [({}, [{0, 1}, {2, 3}]), ({"holding": []}, [{0, 1, 2, 3, 4}])]
)
def test_p_values_agree_with_enumeration(holding, groups):
    case = Case(adaptive("play-the-winner", added_balls=4), 6, binary=True)
    history = [
        ({"y": float(y)}, arm)
        for arm, y in zip([1, 4, 2, 5, 3, 0], [1, 1, 0, 1, 0, 1], strict=True)
    ]
    permitted = [next((group for group in groups if arm in group), {arm}) for _, arm in history]
    colours = {arm: int(arm in (1, 3, 4)) for group in groups for arm in group}

    def difference(path):
        by_colour = [(record, colours.get(arm)) for record, arm in path]
        return plain.pair_statistic("mean-difference", by_colour, (1, 0))

    paths = plain.sequences(case.rule, [record for record, _ in history], permitted)
    expected = plain.upper_tail(paths, difference, history)
    exact = results_of(history, case=case, resamples="exact", **holding).analyses["a0"]
    assert exact.p_value == pytest.approx(expected) and 0 < expected < 1
    assert exact.statistic == pytest.approx(difference(history))
    drawn = results_of(history, case=case, resamples=20_000, **holding).analyses["a0"]
    assert drawn.p_value == pytest.approx(expected, abs=4 * drawn.mc_error)


def test_holding_another_attribute_keeps_its_effect_out():
    # Size matters and colour does not, but red is mostly large.
    ratio = {"A": 5, "B": 1, "C": 1, "D": 5, "E": 1, "F": 1}
    case = Case({"algorithm": "simple", "ratio": ratio}, 6)
    history = case.history(200, seed=1, effects=[0, 0, 3, 3, 0, 0])
    held, pooled = (
        results_of(history, case=case, **holding).analyses["a0"]
        for holding in ({}, {"holding": []})
    )
    assert pooled.p_value == pytest.approx(0.001, abs=1e-4) and held.p_value > 0.05
    assert "agree in size" in held.null_hypothesis and "{A, B}, {C, D}" in held.null_hypothesis
    assert "any difference among them" in pooled.null_hypothesis


@pytest.mark.parametrize("statistic", ["ancova", "studentized", "propensity-weighted"])
def test_an_interval_covers_the_attributes_shift(statistic):
    history = CASE.history(200, seed=2, effects=[0, 1, 2, 3, -4, 0])
    request = {"statistic": statistic, "confidence_interval": {"level": 0.99}, "resamples": 499}
    interval = results_of(history, **request).analyses["a0"].confidence_interval
    assert -0.5 < interval.lower < 1 < interval.upper < 2.5


def test_the_weighted_z_takes_each_probability_and_mean_within_the_patients_set():
    history, terms, by_size = CASE.history(60, seed=3, missing=0), [], ([], [])
    for t, (record, arm) in enumerate(history):
        if arm < 4:
            blue, red = CASE.rule(history[:t], record)[arm // 2 * 2 :][:2]
            q, earlier = red / (blue + red), by_size[arm // 2]
            residual = record["y"] - np.mean(earlier or record["y"])
            terms.append((arm % 2 - q) / np.sqrt(q * (1 - q)) * residual)
            earlier.append(record["y"])
    result = results_of(history, statistic="propensity-weighted", method="asymptotic")
    assert result.analyses["a0"].statistic == pytest.approx(sum(terms) / np.linalg.norm(terms))


def test_the_held_attributes_effect_does_not_move_the_weighted_z():
    case = Case({"algorithm": "simple"}, 6)
    keys = {"statistic": "propensity-weighted", "shuffle": True}
    first, second = (
        results_of(case.history(60, 1, effects=[0, 1, size, size + 1, 0, 0]), case=case, **keys)
        for size in (0, 50)
    )
    assert second.analyses["a0"].statistic == pytest.approx(first.analyses["a0"].statistic)
    assert second.analyses["a0"].p_value == first.analyses["a0"].p_value


SQUARE = {
    "colour": {"blue": ["A", "C"], "red": ["B", "D"]},
    "size": {"small": ["A", "B"], "large": ["C", "D"]},
}


def conducted(case, history, **analysis):
    protocol = case.protocol({**COLOUR, **analysis}, attributes=SQUARE)
    return analyze_trial(protocol, trial(history)).analyses["a0"]


def test_patients_without_a_choice_of_levels_do_not_turn_a_trend_into_an_effect():
    case = Conducted(
        {"algorithm": "simple", "open": {"D": {"from_patient": 201}}, "forced": "forced"}, 4
    )
    history = [
        ({**record, "y": record["y"] + 10 * (t >= 200)}, arm)
        for t, (record, arm) in enumerate(case.history(400, seed=1, missing=0))
    ]
    result = conducted(case, history, statistic="ancova")
    chosen = [a for t, (r, a) in enumerate(history) if not r["forced"] and (a < 2 or t >= 200)]
    assert result.patients["blue"].patients == sum(arm in (0, 2) for arm in chosen)
    assert abs(result.estimate) < 0.7 and "could have had either level" in result.population
    everyone = conducted(case, history, statistic="ancova", counts="all")
    assert abs(everyone.estimate) < 0.7 and "periods" in everyone.estimate_method


def test_a_level_that_gains_an_arm_changes_the_odds():
    case = Conducted({"algorithm": "simple", "open": {"D": {"from_patient": 21}}}, 4)
    history = case.history(60, seed=1)
    assert "periods" in conducted(case, history, holding=[]).estimate_method
    assert "periods" not in conducted(case, history).estimate_method


def test_each_replay_stops_counting_a_set_where_it_drops_a_level():
    drop = {"after_patients": [5], "endpoint": "y", "measure": "mean-difference", "keep_best": 2}
    case = Conducted({"algorithm": "simple", "drop_arms": drop}, 4)
    records = case.records(9, np.random.default_rng(3), missing=0)
    outcomes, arms = [0, 3, 2, -4, 1, 5, -2, 4, 0.5], [0, 1, 2, 3, 0, 2, 1, 2, 0]
    history = [({**r, "y": y}, arm) for r, y, arm in zip(records, outcomes, arms, strict=True)]

    def difference(path):
        chances = [case.rule(path[:t], record) for t, (record, _) in enumerate(path)]
        kept = [(r, a % 2) for (r, a), p in zip(path, chances, strict=True) if p[a ^ 1] > 0]
        return plain.pair_statistic("mean-difference", kept, (1, 0))

    permitted = [{arm, arm ^ 1} for arm in arms]
    paths = plain.sequences(case.rule, [record for record, _ in history], permitted)
    result = conducted(case, history, resamples="exact")
    assert result.patients["blue"].patients == 4
    assert result.statistic == pytest.approx(difference(history))
    assert result.p_value == pytest.approx(plain.upper_tail(paths, difference, history))


def test_an_interval_assumes_that_the_pooled_arms_of_a_level_are_alike():
    def assumed(**keys):
        keys |= {"confidence_interval": {"level": 0.9}, "resamples": 99}
        interval = results_of(CASE.history(40, seed=1), **keys).analyses["a0"].confidence_interval
        return "are alike" in " ".join(interval.assumptions)

    assert assumed(holding=[]) and not assumed()


def test_levels_are_reported_as_arms_are(tmp_path):
    history = CASE.history(60, seed=1, missing=0)
    results = results_of(history, baselines=["t-test"])
    result = results.analyses["a0"]
    red, blue = ([r["y"] for r, arm in history if arm in own] for own in ({1, 3}, {0, 2}))
    assert result.patients["red"].analysed == len(red)
    assert result.outcomes.arms["blue"].mean == pytest.approx(np.mean(blue))
    assert result.baselines["t-test"].estimate == pytest.approx(np.mean(red) - np.mean(blue))
    html = (results.report(tmp_path, pdf=False) / "report.html").read_text()
    assert "higher on red than on blue" in html and "red vs blue" in repr(results)


def test_three_levels_are_tested_as_alike():
    history = CASE.history(80, seed=1, effects=[0, 0, 0, 0, 3, 0])
    sizes = {"attribute": "size", "compare": ["small", "large", "tiny"], "holding": []}
    result = results_of(history, **sizes, statistic="f", alternative="two-sided").analyses["a0"]
    outcomes = [
        [r["y"] for r, arm in history if arm in own and r["y"] is not None]
        for own in ({0, 1}, {2, 3}, {4})
    ]
    assert result.statistic == pytest.approx(plain.stats.f_oneway(*outcomes).statistic)
    assert result.reject


@pytest.mark.parametrize(
    ("attributes", "analysis", "message"),
    [
        ({"colour": {"red": ["A"], "blue": ["G"]}}, {}, "'G' is not in `arms`"),
        ({"colour": {"red": ["A", "B"], "blue": ["B"]}}, {}, "'B' has two levels"),
        (ATTRIBUTES, {"attribute": "color"}, "Did you mean 'colour'"),
        (ATTRIBUTES, {"compare": ["red", "A"]}, "colour has no level 'A'"),
        (ATTRIBUTES, {"compare": None}, "List the levels"),
        (ATTRIBUTES, {"holding": ["colour"]}, "being tested"),
        (
            ATTRIBUTES,
            {"attribute": None, "compare": ["A", "B"], "holding": []},
            "needs `attribute`",
        ),
        ({**ATTRIBUTES, "tone": ATTRIBUTES["colour"]}, {}, "No two arms"),
        (ATTRIBUTES, {"method": "calibrated", "statistic": "propensity-weighted"}, "by replay"),
        (ATTRIBUTES, {"prediction_interval": {"level": 0.9}}, "single arms"),
    ],
)
def test_refusals(attributes, analysis, message):
    with pytest.raises(TrialtestError, match=message):
        results_of(CASE.history(10, seed=1), attributes, **analysis)
