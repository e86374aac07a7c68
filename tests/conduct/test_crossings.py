"""Where looks, closed arms and amendments meet the other features."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import trialtest
from trialtest.audit.exports import replay_table
from trialtest.errors import ProtocolError
from trialtest.inference import analyze_trial, with_dummy_arms
from trialtest.protocol.loader import load
from trialtest.selftest.cases import BLOCKS, MINIMIZATION
from trialtest.selftest.catalogue import adaptive
from trialtest.selftest.conduct_cases import Conducted, on_day, trial

SIMPLE = {"algorithm": "simple"}
GREEDY = adaptive("epsilon-greedy", epsilon=0.5)
T = {"statistic": "studentized"}
GOES_ON = {"looks": [{"patients": 30, "efficacy": 9}, {"patients": 60}], "reached": 1}
DROP = {"after_patients": [20], "endpoint": "y", "measure": "mean-difference", "keep_best": 1}
LATE_C = {"open": {"C": {"from_patient": 20}}}
AMENDED = {
    **SIMPLE,
    "ratio": {"A": 4, "B": 1},
    "amendments": [{"from_patient": 151, "set": {"ratio": {"A": 1, "B": 4}}}],
}


def analyze(case, history, analysis=None, **sections):
    return analyze_trial(case.protocol(analysis or {}, **sections), trial(history))


def test_the_policy_appendix_stops_at_the_look():
    case = Conducted({**GREEDY, "delay": {"patients": 5}}, interim=GOES_ON)
    history = case.history(40, seed=1, missing=0)
    policy = analyze(case, history, policy_performance=True).policy
    assert policy.patients == 25
    assert policy.total == pytest.approx(sum(record["y"] for record, _ in history[:25]))


def test_looks_may_read_probabilities_that_the_test_does_not():
    interim = {
        "looks": [{"patients": 8, "efficacy": 0.5}, {}],
        "statistic": "propensity-weighted",
    }
    case = Conducted(GREEDY, interim=interim, analysis={"resamples": "exact"})
    history = case.history(8, seed=1, missing=0, effects=[0, 3])
    own = analyze(case.reaching(1), history, {"statistic": "propensity-weighted"})
    other = analyze(case.reaching(1), history)
    assert other.interim.looks == own.interim.looks
    assert other.interim.decision == "efficacy"
    assert 0 < other.analyses["a0"].p_value < 0.5


def test_an_outcome_that_is_not_due_is_not_reported_missing():
    case = Conducted(
        {**GREEDY, "delay": {"patients": 10}, "outcome_as_seen": "seen"}, interim=GOES_ON
    )
    history = case.history(30, seed=1, missing=0.2)
    endpoints = analyze(case, history).endpoints
    for name in ("y", "seen"):
        arms = endpoints[name].arms.values()
        assert sum(arm.missing for arm in arms) == sum(r[name] is None for r, _ in history[:20])
        assert sum(arm.pending or 0 for arm in arms) == 10


def test_a_look_waits_for_outcomes_as_the_rule_for_dropping_does():
    design = {**SIMPLE, "drop_arms": {**DROP, "delay": {"patients": 8}}}
    case = Conducted(design, 3, interim=GOES_ON, analysis={"statistic": "max-t"})
    assert analyze(case, case.history(30, seed=1, missing=0)).interim.looks[0].outcomes == 22


def test_exported_replays_end_at_the_look():
    case = Conducted(SIMPLE, interim=GOES_ON)
    table = replay_table(case.protocol({}), trial(case.history(40, seed=1)), "a0", 2)
    assert [line.count(b",") for line in b"".join(table).splitlines()] == [32] * 3


def test_a_dry_run_finds_the_look_as_a_real_run_does():
    case = Conducted(SIMPLE, interim={"looks": GOES_ON["looks"]})
    protocol = case.protocol({})
    dummy = with_dummy_arms(protocol, trial(case.history(30, seed=1)))
    assert analyze_trial(protocol, dummy).interim.reached == 1


def test_a_stop_for_efficacy_can_be_tipped():
    interim = {"looks": [{"patients": 60, "efficacy": 2.5}, {}], "reached": 1}
    analysis = {**T, "resamples": 999, "tipping_point": {"treated": [0, -5, -50]}}
    case = Conducted(SIMPLE, interim=interim, analysis=analysis)
    history = case.history(60, seed=1, missing=0.3, effects=[0, 1.5])
    cells = analyze(case, history).analyses["a0"].tipping_point.cells
    alone = analyze(replace(case, interim=None), history).analyses["a0"].tipping_point.cells
    assert [cell.reject for cell in cells] == [True, False, False]
    assert [cell.p_value for cell in cells] == [min(2 * cell.p_value, 1) for cell in alone]


def test_no_tipping_cell_rejects_while_the_trial_goes_on():
    case = Conducted(SIMPLE, interim=GOES_ON, analysis={**T, "tipping_point": {"treated": [0]}})
    result = analyze(case, case.history(30, seed=1, effects=[0, 2])).analyses["a0"]
    (cell,) = result.tipping_point.cells
    assert cell.p_value < result.alpha
    assert not cell.reject


def test_a_look_counts_the_events_of_the_monitored_population():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(
        {
            "id": range(80),
            "day": map(on_day, range(80)),
            "arm": rng.choice(["A", "B"], 80),
            "marker": ["yes", "no"] * 40,
            "time": 10,
            "event": 1,
            "z": rng.normal(size=80),
        }
    )
    interim = {"looks": [{"events": 20, "efficacy": 9}, {}], "days_per_unit": 1, "reached": 1}
    protocol = Conducted(SIMPLE, interim=interim).mapping(
        {"statistic": "log-rank", "population": "marked"},
        {"endpoint": "z"},
        populations={"marked": {"where": {"marker": "yes"}, "defined": "at-baseline"}},
    )
    timed = {"type": "time-to-event", "time": "time", "event": "event", "better": "higher"}
    del protocol["interim"]["delay"]
    protocol["endpoints"] = {"y": timed, "z": protocol["endpoints"]["z"]}
    results = trialtest.analyze(protocol, data).to_dict()
    look, (primary, other) = results["interim"]["looks"][0], results["analyses"].values()
    # The 20th marked patient enrols on day 38, and has the event on day 47.
    assert (look["patients"], look["events"]) == (48, 20)
    assert sum(arm["events"] for arm in primary["outcomes"]["arms"].values()) == 20
    assert ["cut-off" in " ".join(e["assumptions"]) for e in (primary, other)] == [False, True]


def test_an_amended_ratio_does_not_turn_a_trend_into_an_effect():
    case = Conducted(AMENDED, binary=True)
    history = case.history(300, seed=1, missing=0)
    rng = np.random.default_rng(1)
    drifting = [
        ({**record, "y": float(rng.random() < 0.1 + 0.8 * place / 300)}, arm)
        for place, (record, arm) in enumerate(history)
    ]
    analysis = {"confidence_interval": {"level": 0.95, "resamples": 300}}
    interval = analyze(case, drifting, analysis).analyses["a0"].confidence_interval
    assert interval.lower < 0 < interval.upper
    modelled = {"statistic": "cmh", "strata": ["f"], "method": "asymptotic"}
    for options in (modelled, {}):
        result = analyze(case, drifting, options).analyses["a0"]
        assert not result.reject and abs(result.estimate) < 0.1


@pytest.mark.parametrize(
    ("design", "analysis", "moves"),
    [
        ({**SIMPLE, **LATE_C}, {}, False),
        ({**BLOCKS, "block_sizes": [3], **LATE_C}, {}, False),
        ({**SIMPLE, **LATE_C}, {"counts": "all"}, True),
        ({**SIMPLE, **LATE_C}, {"counts": "all", "compare": ["B", "A"]}, False),
        ({**SIMPLE, **LATE_C, "control_share": 0.4}, {"compare": ["B", "A"]}, True),
        ({**MINIMIZATION, **LATE_C}, {}, True),
        ({**SIMPLE, "forced": "forced"}, {"counts": "all"}, True),
        ({**SIMPLE, "amendments": [{"from_patient": 9, "set": {"control_share": 0.6}}]}, {}, True),
    ],
)
def test_a_plain_z_is_refused_where_the_odds_of_the_arms_move(design, analysis, moves):
    case = Conducted(
        design, 3, analysis={"method": "asymptotic", "compare": ["C", "A"], **analysis}
    )
    case.protocol({"statistic": "propensity-weighted"})
    if moves:
        with pytest.raises(ProtocolError, match="odds"):
            case.protocol(T)
    else:
        case.protocol(T)


@pytest.mark.parametrize(
    ("interim", "analysis", "message"),
    [
        ({}, {"compare": ["A", "B"], "alternative": "two-sided"}, "control last"),
        (
            {"looks": [{"patients": 9, "futility": 0}, {}], "futility": {"endpoint": "z"}},
            {"compare": ["A", "B"], "alternative": "less"},
            "control last",
        ),
        ({"statistic": "studentized"}, {"statistic": "wilcoxon", "missing": "worst-rank"}, "rank"),
    ],
)
def test_looks_that_would_mislead_are_refused(interim, analysis, message):
    with pytest.raises(ProtocolError, match=message):
        Conducted(SIMPLE, interim={**GOES_ON, **interim}).protocol(analysis)


def test_prediction_is_approximate_where_the_design_saw_other_outcomes():
    case = Conducted({**GREEDY, "outcome_as_seen": "seen"})
    analysis = {"prediction_interval": {"level": 0.5, "resamples": 50}}
    result = analyze(case, case.history(20, seed=1), analysis).analyses["a0"]
    assert not result.prediction_intervals["A"].exact


def test_drift_in_another_endpoint_states_its_joint_null():
    case = Conducted(GREEDY)
    analysis = {"statistic": "trend", "endpoint": "z", "null_hypothesis": "joint"}
    result = analyze(case, case.history(20, seed=1), {**analysis, "alternative": "two-sided"})
    assert "“z” and “y”" in result.analyses["a0"].null_hypothesis


def test_times_in_different_units_are_refused():
    case = Conducted(SIMPLE, interim={**GOES_ON, "days_per_unit": 1, "delay": {}})
    protocol = case.mapping({"statistic": "log-rank"})
    timed = {"type": "time-to-event", "time": "time", "event": "event", "better": "higher"}
    protocol["endpoints"] = {"y": {**timed, "unit": "days"}, "z": {**timed, "unit": "months"}}
    with pytest.raises(ProtocolError, match="differ in their `unit`"):
        load(protocol)


@pytest.mark.parametrize(
    ("design", "look", "needed"),
    [
        (SIMPLE, {"patients": 30, "efficacy": 3}, True),
        (SIMPLE, {"date": on_day(30), "efficacy": 3}, True),
        (SIMPLE, {"outcomes": 30, "efficacy": 3}, False),
        (SIMPLE, {"patients": 30, "efficacy": 3, "as_it_stood": {"y": "seen"}}, False),
        (SIMPLE, {"patients": 30, "futility": 0}, False),
        (GREEDY, {"patients": 30, "efficacy": 3}, False),
    ],
)
def test_a_look_that_can_stop_must_say_which_outcomes_it_knows(design, look, needed):
    mapping = Conducted(design, interim={"looks": [look, {}], "delay": {}}).mapping({})
    if needed:
        with pytest.raises(ProtocolError, match=r"interim\.delay.*when a look knows 'y'"):
            load(mapping)
        mapping["interim"]["delay"] = {"y": {"patients": 0}}
    load(mapping)


def test_looks_that_know_every_outcome_say_so():
    for patients in (0, 3):
        case = Conducted(SIMPLE, interim={**GOES_ON, "delay": {"y": {"patients": patients}}})
        results = analyze(case, case.history(30, seed=1))
        assert ("everyone randomized" in " ".join(results.interim.description)) == (not patients)
        assert results.analyses["a0"].outcomes is None


@pytest.mark.parametrize(
    "case",
    [
        Conducted(SIMPLE, interim={"looks": [{"date": on_day(20), "efficacy": -99}, {}]}),
        Conducted({**GREEDY, "update_at": {"dates": [on_day(20)]}}),
    ],
)
def test_a_simulation_refuses_dates_before_its_first_patient(case):
    def simulate(**accrual):
        simulation = {
            "patients": 40,
            "trials": 2,
            "accrual": {"per_day": 1, **accrual},
            "scenarios": [{"id": "none", "means": 0, "sd": 1}],
        }
        return trialtest.simulate(case.mapping({"resamples": 99}, simulation=simulation), 1)

    with pytest.raises(ProtocolError, match=r"accrual\.starts.*2025-03-21"):
        simulate()
    assert (simulate(starts=on_day(0)).scenarios["none"].patients < 40) == bool(case.interim)
