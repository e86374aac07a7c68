"""Operating characteristics against enumeration, formulas and `run`."""

import math
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML
from scipy import stats

import trialtest
from tests.simulation.made import (
    FACTORS,
    SIMPLE,
    THOMPSON,
    agrees,
    courses,
    figures,
    of_type,
    planned,
)
from tests.simulation.plain_regret import regrets
from trialtest.engine.executor import Runner
from trialtest.inference import analyze_trial
from trialtest.inference.comparison import Comparison
from trialtest.protocol.loader import load
from trialtest.selftest import plain
from trialtest.selftest.cases import BLOCKS, MINIMIZATION, Case
from trialtest.selftest.catalogue import adaptive
from trialtest.simulation import verdicts
from trialtest.simulation.export import export_trial
from trialtest.simulation.study import prepare
from trialtest.simulation.tally import Tally

EXAMPLES = Path(__file__).parents[2] / "protocols"
ASYMPTOTIC = {"statistic": "studentized", "method": "asymptotic", "resamples": None}


def example(name, **changes):
    mapping = YAML(typ="safe").load(EXAMPLES / name)
    mapping["simulation"] |= changes
    return mapping


def test_welfare_against_every_possible_trial():
    """Lower is better, and one uniform decides a patient's outcome on both arms."""
    case = Case(adaptive("play-the-winner", added_balls=3), binary=True, higher=False)
    rows, totals = {(1, 1): 0.3, (1, 0): 0.4, (0, 0): 0.3}, {}
    for table in product(rows, repeat=4):
        for arms in product((0, 1), repeat=4):
            history = [({"y": row[arm]}, arm) for row, arm in zip(table, arms, strict=True)]
            steps = (rows[table[t]] * case.rule(history[:t], {})[arms[t]] for t in range(4))
            chance, on_best = math.prod(steps), sum(arms)
            means = [np.mean(plain.outcomes_on(history, arm) or np.inf) for arm in (0, 1)]
            found = regrets(-np.array(table), np.eye(2)[list(arms)], 1)
            for name, value in {
                **{f"{kind}_regret": value for kind, value in found.items()},
                "failures": sum(record["y"] for record, _ in history),
                "pseudo_regret": 0.4 * (4 - on_best),
                "on_best_arm": on_best / 4,
                "worse_arm_favoured": on_best < 2,
                "best_arm_found": 0.5 if means[0] == means[1] else means[1] < means[0],
            }.items():
                totals[name] = totals.get(name, 0) + chance * value
    result = figures(planned(case, {"means": {"A": 0.7, "B": 0.3}}, patients=4, trials=40_000))
    assert [name for name, mean in totals.items() if not agrees(result.policy, name, mean)] == []
    assert agrees(result.allocation["B"], "share", totals["on_best_arm"])
    assert result.policy.curve.pseudo_regret[-1] == result.policy.pseudo_regret
    assert result.policy.curve.external_regret[-1] == result.policy.external_regret


def test_power_bias_and_coverage_under_simple_randomization():
    from statsmodels.stats.power import TTestIndPower

    analysis = {"statistic": "studentized", "resamples": 199, "baselines": ["t-test"]}
    scenario = {"means": {"A": 1, "B": 2}, "sd": 2}
    result = figures(planned(Case(SIMPLE), scenario, analysis, patients=100, trials=1000))
    own = result.analyses["a0"]
    power, welch = (
        TTestIndPower().power(0.5, 50, 0.05, alternative="larger"),
        own.baselines["t-test"],
    )
    assert agrees(own, "rejection_rate", power) and agrees(welch, "rejection_rate", power)
    assert own.mc_error["rejection_rate"] == pytest.approx(
        math.sqrt(power * (1 - power) / 1000), 0.1
    )
    assert (own.true_effect, own.null_true) == (1, 0)
    assert agrees(own, "bias", 0) and agrees(own, "mean_squared_error", 4 * 4 / 99)
    assert agrees(welch, "coverage", 0.95)
    assert welch.mean_length == pytest.approx(2 * 1.985 * 0.4, 0.015)


def test_under_drift_the_z_test_fails_and_the_replay_holds():
    mapping = example("drift.yaml", analyses=["in-order"], equal_randomization=False)
    mapping["simulation"]["scenarios"] = [mapping["simulation"]["scenarios"][1] | {"trials": 400}]
    own = trialtest.simulate(mapping, workers=1).scenarios["drift"].analyses["in-order"]
    assert own.null_true == 1 and agrees(own, "rejection_rate", 0.05)
    assert agrees(own.baselines["z-test"], "rejection_rate", 0.40)


def test_exp3_learns_where_a_greedy_policy_does_not(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    result = trialtest.simulate(example("exp3.yaml", trials=30), workers=1).scenarios["misleading"]
    exp3, greedy = (
        each.policy.curve.external_regret for each in (result, result.designs["greedy"])
    )
    assert greedy[-1] / greedy[24] == pytest.approx(2, abs=0.02)
    assert exp3[-1] / exp3[24] < 1.3 and exp3[-1] < greedy[-1] / 10


@pytest.mark.parametrize("alternative", ["greater", "two-sided"])
def test_stopping_replays_early_changes_no_decision(alternative):
    analysis = {"alternative": alternative}
    mapping = planned(THOMPSON, {"means": {"A": 0.3, "B": 0.5}}, analysis, patients=30, trials=60)
    settled, decisions = 0, []
    for course in courses(mapping):
        whole = analyze_trial(course.protocol, course.trial).analyses["a0"]
        tester = verdicts.Tester()
        p_value = tester.p_value(Comparison(course, course.protocol.analyses[0], Runner()))
        assert p_value <= whole.p_value + 1e-9 and (p_value <= 0.05) == whole.reject
        decisions.append(whole.reject)
        settled += p_value < whole.p_value - 1e-9
    assert settled and any(decisions)


def test_family_wise_error_counts_true_nulls_alone():
    pairs = [{"compare": [arm, "A"], "alpha": 0.3, **ASYMPTOTIC} for arm in "BCD"]
    family = {"multiplicity": [{"id": "f", "procedure": "holm", "analyses": ["a0", "a1", "a2"]}]}
    scenario = {"means": {"A": 0, "B": 0, "C": -0.1, "D": 0.7}, "sd": 1}
    mapping = planned(Case(SIMPLE, 4), scenario, *pairs, patients=40, trials=50, sections=family)
    runs = [analyze_trial(each.protocol, each.trial).analyses for each in courses(mapping)]
    rejected = np.array([[each.reject for each in run.values()] for run in runs])
    result = figures(mapping)
    assert [each.null_true for each in result.analyses.values()] == [1, 1, 0]
    assert result.families["f"].family_wise_error == rejected[:, :2].any(axis=1).mean() > 0
    assert result.families["f"].all_power == rejected[:, 2].mean()


def test_stopping_at_a_look_against_the_t_distribution():
    """In blocks, the look's statistic is the t of 20 patients an arm."""
    looks = [{"patients": 40, "efficacy": 2, "futility": 0.5}, {"patients": 80}]
    interim = {"monitors": "a0", "looks": looks, "futility": {"binding": True}}
    interim["delay"] = {"y": {"patients": 0}}
    analysis = {"statistic": "studentized", "resamples": 99, "alpha": 0.1}
    for effect in (0, 0.5):
        mapping = planned(
            Case(BLOCKS | {"block_sizes": [4]}),
            {"means": {"A": 0, "B": effect}, "sd": 1},
            analysis,
            patients=80,
            trials=400,
            sections={"interim": interim},
        )
        result, t = figures(mapping), stats.nct(38, effect * math.sqrt(10))
        (look,) = result.looks
        assert agrees(look, "efficacy", t.sf(2)) and agrees(look, "futility", t.cdf(0.5))
        assert result.patients == pytest.approx(80 - 40 * (look.efficacy + look.futility))
        assert result.allocation["B"].patients == pytest.approx(result.patients / 2)
        assert effect or agrees(result.analyses["a0"], "rejection_rate", 0.1)


@pytest.mark.parametrize("name", ["planning.yaml", "sequential.yaml"])
def test_an_example_makes_its_report(name, tmp_path):
    simulation = trialtest.simulate(example(name, trials=2), workers=1)
    simulation.report(tmp_path, pdf=False)
    nulls = [
        [a.null_true for a in each.analyses.values()] for each in simulation.scenarios.values()
    ]
    assert set(nulls[0]) == {1} and set(nulls[-1]) == {0}


def test_prediction_intervals_cover_the_next_patient():
    analysis = {"prediction_interval": {"level": 0.8}, "resamples": 99}
    scenario = {"means": {"A": 0, "B": 5}, "sd": {"A": 1, "B": 3}}
    result = figures(planned(Case(SIMPLE), scenario, analysis, patients=60, trials=40))
    first, second = result.analyses["a0"].prediction_intervals.values()
    assert agrees(first, "coverage", 0.8) and agrees(second, "coverage", 0.8)
    assert (first.mean_length, second.mean_length) == pytest.approx((2.7, 8.1), rel=0.15)


def test_the_true_effect_is_that_of_the_subgroup():
    scenario = {"means": 0, "sd": 1, "interactions": {"B": {"f": {"v": 2}}}}
    analyses = [{"population": "u", **ASYMPTOTIC}, ASYMPTOTIC]
    options = {"sections": SUBGROUP, "covariates": FACTORS, "patients": 100, "trials": 30}
    inside, everyone = figures(
        planned(Case(SIMPLE), scenario, *analyses, **options)
    ).analyses.values()
    assert (inside.null_true, inside.true_effect, everyone.null_true) == (1, 0, 0)
    assert agrees(everyone, "true_effect", 2 * 0.6) and everyone.mc_error["true_effect"] > 0


def test_the_sample_size_of_a_z_test():
    search = {"scenario": "s", "power": 0.8, "between": [40, 200]}
    scenario = {"means": {"A": 0, "B": 0.5}, "sd": 1}
    mapping = planned(Case(SIMPLE), scenario, ASYMPTOTIC, trials=200, sample_size=search)
    found = trialtest.simulate(mapping, workers=1).to_dict()["sample_size"]["designs"]["simple"]
    assert abs(found["patients"] - 4 * (1.645 + 0.842) ** 2 / 0.25) < 3 * found["mc_error"] < 40


def test_a_grid_and_other_designs_meet_the_same_patients():
    scenario = {"means": 0.2, "grid": {"means.B": [0.2, 0.4], "shift": [0, 0.1]}}
    rival = {"id": "same", "design": THOMPSON.design}
    mapping = planned(
        THOMPSON, scenario, {"resamples": 19}, designs=[rival], equal_randomization=True
    )
    scenarios = trialtest.simulate(mapping, workers=1).scenarios
    assert [each.analyses["a0"].null_true for each in scenarios.values()] == [1, 1, 0, 0]
    last = scenarios["s[means.B=0.4,shift=0.1]"]
    assert last.model["means"] == {"A": 0.3, "B": 0.5}
    assert last.designs["same"].policy == last.policy != last.designs["equal-randomization"].policy


def test_a_tally_in_parts_is_the_tally_of_the_whole():
    values, tally = np.random.default_rng(1).normal(1e6, 1, 100), Tally()
    for part in np.split(np.r_[np.nan, np.nan, values], [2, 9, 10, 60]):
        tally.record(("x",), part)
    assert tally.mean(("x",)) == pytest.approx(values.mean(), 1e-14)
    assert tally.error(("x",)) == pytest.approx(values.std(ddof=1) / 10, 1e-8)


INTERVAL = {"confidence_interval": {"level": 0.9}, "resamples": 99}
NORMAL = {"means": {"A": 0, "B": 1}, "sd": 1, "dropout": 0.1}
BINARY = {"means": {"A": 0.3, "B": 0.6}, "dropout": 0.1}
FLAGS = {"given": {"chance": 0.1}, "out": {"chance": 0.2}}
WAITING = adaptive("epsilon-greedy", epsilon=0.5, delay={"known_on": "seen"})
DROPPING = {"after_patients": [20], "measure": "mean-difference", "keep_best": 1, "endpoint": "y"}
VIRTUAL = {"ratio": {"A": 1, "B": 2}, "ratio_method": "virtual-arms", "virtual_arm": "copy"}
SUBGROUP = {"populations": {"u": {"where": {"f": "u"}, "defined": "at-baseline"}}}
LOOKS = {
    "monitors": "a0",
    "statistic": "studentized",
    "delay": {"y": {"patients": 3}},
    "looks": [{"outcomes": 20, "efficacy": 1}, {"outcomes": 40}],
}
ONE = {"patients": 40, "trials": 1}
EXPORTED = {
    "thompson": (planned(THOMPSON, BINARY, INTERVAL, **ONE), 0.3),
    "stopped": (
        planned(
            Case(SIMPLE),
            NORMAL | {"means": {"A": 0, "B": 3}},
            INTERVAL,
            sections={"interim": LOOKS},
            **ONE,
        ),
        3,
    ),
    "subgroup": (
        planned(
            THOMPSON, BINARY, {"population": "u"}, sections=SUBGROUP, covariates=FACTORS, **ONE
        ),
        0.3,
    ),
    "dates": (
        planned(
            Case(WAITING), NORMAL | {"known_after": [1, 9]}, INTERVAL, accrual={"per_day": 1}, **ONE
        ),
        1,
    ),
    "conduct": (
        planned(
            Case(MINIMIZATION | {"forced": "given", "unavailable": {"B": "out"}}),
            NORMAL,
            INTERVAL,
            covariates=FACTORS | FLAGS,
            **ONE,
        ),
        1,
    ),
    "virtual-arms": (
        planned(Case(MINIMIZATION | VIRTUAL), NORMAL, INTERVAL, covariates=FACTORS, **ONE),
        1,
    ),
    "dropping": (
        planned(
            Case(SIMPLE | {"drop_arms": DROPPING}, 3),
            {"means": {"A": 0, "B": 1, "C": 0}, "sd": 1},
            {"compare": ["B", "A"]},
            **ONE,
        ),
        1,
    ),
    "times": (
        of_type(
            {"type": "time-to-event", "time": "y", "censored": "c"},
            {"means": {"A": 1, "B": 2}, "follow_up": 3, "dropout": 0.1, "shape": 2},
            {"statistic": "log-rank", **INTERVAL},
            BLOCKS | {"block_sizes": [4], "strata": ["f"]},
            covariates=FACTORS,
            **ONE,
        ),
        0.25,
    ),
    "counts": (
        of_type(
            {"type": "count", "column": "y", "exposure": "t"},
            {"means": {"A": 1, "B": 2}, "dropout": 0.1},
            {"statistic": "poisson-score", **INTERVAL},
            **ONE,
        ),
        2,
    ),
    "ordinal": (
        of_type(
            {"type": "ordinal", "column": "y", "levels": ["poor", "fair", "good"]},
            {"means": {"A": 0, "B": math.log(3)}, "shares": [0.4, 0.3, 0.3], "dropout": 0.1},
            {"statistic": "wilcoxon", **INTERVAL},
            **ONE,
        ),
        3,
    ),
    "visits": (
        of_type(
            {
                "type": "continuous",
                "column": "y",
                "visit": "v",
                "visits": [4, 8],
                "target_visit": 8,
            },
            NORMAL | {"visit_correlation": 0.5},
            {"statistic": "mmrm-score"},
            **ONE,
        ),
        1,
    ),
}


@pytest.mark.parametrize("name", EXPORTED)
def test_run_on_an_exported_trial_finds_what_the_simulation_found(name, tmp_path):
    mapping, effect = EXPORTED[name]
    for file, content in export_trial(prepare(load(mapping)), None, None, 1).items():
        (tmp_path / file).write_bytes(content)
    run = trialtest.analyze(tmp_path / "protocol.json", workers=1).analyses["a0"]
    course, own = courses(mapping)[0], figures(mapping).analyses["a0"]
    comparison = Comparison(course, course.protocol.analyses[0], Runner())
    assert verdicts.p_value_of(comparison) == pytest.approx(run.p_value)
    scale = float if run.effect == "difference" else math.log
    assert own.rejection_rate == run.reject and own.true_effect == pytest.approx(effect)
    # Without an interval, a simulated trial's estimate draws fewer replays.
    tolerance = (
        0.1
        if "two tails are equal" in run.estimate_method and not run.confidence_interval
        else 1e-8
    )
    assert own.bias == pytest.approx(scale(run.estimate) - scale(effect), abs=tolerance)
    if interval := run.confidence_interval:
        assert own.coverage == (interval.lower <= effect <= interval.upper)
        assert own.mean_length == pytest.approx(scale(interval.upper) - scale(interval.lower))
