"""Looks: boundaries, the stagewise order, split levels, and the data as they stood."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.duration.survfunc import survdiff

import trialtest
from trialtest.audit.meaning import meaning_of
from trialtest.errors import DataError, ProtocolError
from trialtest.inference import analyze_trial, with_dummy_arms
from trialtest.inference.boundaries import spending_boundaries
from trialtest.selftest import plain, plain_conduct
from trialtest.selftest.conduct_cases import Conducted, on_day, trial, with_looks

SIMPLE = {"algorithm": "simple"}
T = {"statistic": "studentized"}
THIRDS = {"spending": "obrien-fleming", "looks": [{"patients": n} for n in (40, 80, 120)]}


def analyze(case, history, *analyses, **sections):
    return analyze_trial(case.protocol(*(analyses or [{}]), **sections), trial(history))


@pytest.mark.parametrize("fractions", [(0.01, 0.5, 1.0), (0.3, 0.99, 1.0)])
def test_one_sided_boundaries_spend_alpha(fractions):
    t = np.array(fractions)
    law = stats.multivariate_normal(
        cov=np.sqrt(np.minimum.outer(t, t) / np.maximum.outer(t, t)), seed=1, abseps=1e-7
    )
    for spending in ("obrien-fleming", "pocock"):
        assert 1 - law.cdf(spending_boundaries(spending, 0.025, fractions, False)) == pytest.approx(
            0.025, abs=1e-5
        )


def test_less_mirrors_greater():
    case = with_looks(40, 1.5)["futility-on-another-statistic"]
    mirror = Conducted(
        case.design,
        higher=False,
        interim=case.interim,
        analysis={**case.analysis, "alternative": "less"},
    )
    for seed in range(8):
        history = case.history(40, seed, effects=[0, 0.4])
        number, _ = plain_conduct.stop(history, case.interim, case.measure)
        turned = [({**r, "y": r["y"] and -r["y"]}, arm) for r, arm in history]
        ours, theirs = (
            analyze(case.reaching(number), history),
            analyze(mirror.reaching(number), turned),
        )
        assert ours.analyses["a0"].p_value == theirs.analyses["a0"].p_value


def test_a_trial_that_goes_on_rejects_nothing():
    case = Conducted(SIMPLE, interim=THIRDS, analysis=T)
    history = case.history(40, seed=1, effects=[0, 0.6])
    family = [{"id": "f", "procedure": "fixed-sequence", "analyses": ["a0", "a1"]}]
    results = analyze(case, history, {}, {"statistic": "wilcoxon"}, multiplicity=family)
    first = results.interim.looks[0]
    assert (results.interim.reached, results.interim.decision) == (1, "continue")
    assert 2.5 < first.statistic < first.efficacy == pytest.approx(3.2001, abs=1e-4)
    assert results.analyses["a0"].p_value < 0.01
    assert not any(each.reject for each in results.analyses.values())
    assert results.interim.looks[1].decision is None


def test_a_pair_among_three_takes_the_looks_share_of_alpha():
    looks = [{"patients": 30, "efficacy": 9, "alpha_share": 0.2}, {"alpha_share": 0.8}]
    analysis = {**T, "compare": ["B", "A"], "confidence_interval": {"level": 0.9}}
    case = Conducted(SIMPLE, 3, interim={"looks": looks, "reached": 2}, analysis=analysis)
    history = case.history(60, seed=1, effects=[0, 0.5, 0])
    result = analyze(case, history).analyses["a0"]
    alone = analyze(
        Conducted(SIMPLE, 3), history, {**analysis, "confidence_interval": {"level": 0.92}}
    ).analyses["a0"]
    assert alone.p_value < 0.5
    assert result.p_value == pytest.approx(alone.p_value / 0.8)
    assert result.look.nominal_p_value == alone.p_value
    repeated, wider = result.confidence_interval, alone.confidence_interval
    assert (repeated.lower, repeated.upper, repeated.level) == (wider.lower, wider.upper, 0.9)


def test_an_interval_after_a_futility_stop_is_labelled_naive():
    case = Conducted(SIMPLE, interim={"looks": [{"patients": 30, "futility": 5}, {"patients": 60}]})
    results = analyze(case, case.history(30, seed=1), {"confidence_interval": {"level": 0.9}})
    interval = results.analyses["a0"].confidence_interval
    assert results.interim.decision == "futility"
    assert (interval.naive, interval.exact, results.analyses["a0"].p_value) == (True, False, 1)


def test_data_past_a_stop_are_refused_or_reported_as_overrun():
    case = Conducted(SIMPLE, interim=THIRDS, analysis=T)
    history = case.history(120, seed=1, effects=[0, 3])
    with pytest.raises(DataError, match=r"At look 1.*efficacy.*`interim.reached: 1`"):
        analyze(case, history)
    with pytest.raises(DataError, match="do not tell which of the 3 looks"):
        analyze(case, history[:50])
    with pytest.raises(DataError, match="end before the cut-off of look 1"):
        analyze(case.reaching(2), history[:30])
    overrun = analyze(case.reaching(1), history[:50])
    assert (overrun.interim.overrun, sum(overrun.patients.values())) == (10, 40)
    assert overrun.analyses == analyze(case, history[:40]).analyses
    assert overrun.analyses["a0"].reject


def test_a_pending_outcome_is_no_failure():
    interim = {
        "looks": [{"patients": 30, "efficacy": 9}, {"patients": 60}],
        "delay": {"y": {"patients": 10}},
    }
    case = Conducted(SIMPLE, binary=True, interim=interim)
    history = case.history(30, seed=1, missing=0.2)
    failed = [({"y": record["y"] or 0.0}, arm) for record, arm in history[:20]]
    result = analyze(case, history, {"missing": "failure"}).analyses["a0"]
    assert result.statistic == pytest.approx(
        plain.pair_statistic("mean-difference", failed, (1, 0))
    )


def test_one_lock_serves_every_look_and_a_dry_run_stops_by_itself(tmp_path):
    case = Conducted(SIMPLE, interim={"looks": [{"patients": 9, "efficacy": -99}, {}]})
    hashes = {meaning_of(each.protocol({}), tmp_path).sha256 for each in (case, case.reaching(2))}
    assert len(hashes) == 1
    protocol = case.reaching(2).protocol({})
    dummy = with_dummy_arms(protocol, trial(case.history(20, seed=1)))
    assert analyze_trial(protocol, dummy).interim.reached == 1


@pytest.mark.parametrize("look", [{"events": 25}, {"date": on_day(100)}])
@pytest.mark.parametrize("days_per_unit", [1, 30.4375])
def test_a_look_censors_times_at_its_cut_off(look, days_per_unit):
    rng = np.random.default_rng(1)
    start, days = np.sort(rng.integers(0, 150, 120)), rng.integers(1, 120, 120)
    arm, event = rng.integers(0, 2, 120), rng.random(120) < 0.8
    data = pd.DataFrame(
        {
            "id": range(120),
            "day": map(on_day, start.tolist()),
            "arm": np.array(["A", "B"])[arm],
            "time": days / days_per_unit,
            "event": event.astype(int),
        }
    )
    looks = [{**look, "efficacy": 9}, {}]
    protocol = Conducted(
        SIMPLE, interim={"looks": looks, "days_per_unit": days_per_unit, "reached": 1, "delay": {}}
    ).mapping({"statistic": "log-rank"})
    protocol["endpoints"] = {
        "y": {"type": "time-to-event", "time": "time", "event": "event", "better": "higher"}
    }
    results = trialtest.analyze(protocol, data).to_dict()

    last_day = start + days - 1
    cut_off = 100 if "date" in look else np.sort(last_day[event])[24]
    enrolled, seen = start <= cut_off, event & (last_day <= cut_off)
    followed = np.minimum(days, cut_off - start + 1)
    chi_square, _ = survdiff(followed[enrolled], seen[enrolled], arm[enrolled])
    found = results["interim"]["looks"][0]
    assert (found["patients"], found["events"]) == (enrolled.sum(), seen.sum())
    assert found["statistic"] ** 2 == pytest.approx(chi_square)
    assert results["analyses"]["a0"]["statistic"] == found["statistic"]


TWO = [{"patients": 10, "efficacy": 3}, {"patients": 20}]


@pytest.mark.parametrize(
    ("interim", "analysis", "message"),
    [
        ({"looks": TWO}, {"shuffle": True}, "cannot be combined with looks"),
        ({"looks": TWO}, {"condition_on": "arm-sizes"}, "cannot be combined with looks"),
        ({"looks": TWO}, {"alternative": "two-sided", "two_sided": "absolute"}, "with looks"),
        ({"looks": TWO, "monitors": "a"}, {}, "no analysis 'a'"),
        ({"looks": TWO, "statistic": "log-rank"}, {}, "does not fit 'y'"),
        ({"looks": TWO[::-1]}, {}, "List the looks in order"),
        ({"looks": [TWO[0], {"efficacy": 2}]}, {}, "last look is the final analysis"),
        ({"looks": [{"patients": 5}, {}]}, {}, "Nothing stops here"),
        ({"looks": [{"efficacy": 3}, {}]}, {}, "Give one cut-off"),
        ({"looks": [{**TWO[0], "alpha_share": 0.5}, {"alpha_share": 0.6}]}, {}, "sum to 1"),
        (THIRDS, {}, "for a z statistic"),
        ({**THIRDS, "looks": [{"date": on_day(3)}, {}]}, T, "information"),
        (
            {
                "looks": [{**TWO[0], "futility": 0}, {}],
                "futility": {"endpoint": "z", "binding": True},
            },
            {},
            "null_hypothesis: joint",
        ),
    ],
)
def test_invalid_looks_are_refused(interim, analysis, message):
    with pytest.raises(ProtocolError, match=message):
        Conducted(SIMPLE, interim=interim).protocol(analysis)
