"""Reconciliation with the randomization system's log, and what a protocol's conduct may not say."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import trialtest
from trialtest.errors import DataError, ProtocolError
from trialtest.inference import analyze_trial
from trialtest.selftest.cases import BLOCKS, MINIMIZATION
from trialtest.selftest.catalogue import ARMS, adaptive
from trialtest.selftest.conduct_cases import Conducted, features, on_day, trial
from trialtest.selftest.plain_conduct import day_of

PAIR = {"compare": ["B", "A"], "resamples": 99}
DELAYED = Conducted(adaptive("thompson", delay={"patients": 3}, min_probability=0.1), binary=True)
UNEQUAL = Conducted({**MINIMIZATION, "ratio": {"A": 1, "B": 2}, "ratio_method": "divide-counts"})


def logged(case, patients=60, digits=3):
    history, rule = case.history(patients, seed=1), case.rule
    rows = [np.round(rule(history[:t], record), digits) for t, (record, _) in enumerate(history)]
    return [
        ({**record, **dict(zip(ARMS, row, strict=False)), "own": row[arm]}, arm)
        for row, (record, arm) in zip(rows, history, strict=True)
    ]


def with_log(case, log=None, **changes):
    log = log or {"probabilities": {arm: arm for arm in ARMS[: case.arms]}}
    return replace(case, design={**case.design, "log": log, **changes})


def reconciled(case, history):
    return analyze_trial(case.protocol(PAIR), trial(history)).conduct.reconciliation


@pytest.mark.parametrize("case", [DELAYED, UNEQUAL, features(60)["together"]])
@pytest.mark.parametrize("log", [None, {"probability": "own"}])
def test_a_right_log_rounded_to_three_digits_is_accepted(case, log):
    history = logged(case)
    found = reconciled(with_log(case, log), history)
    assert found.patients == sum(not case.rule.is_forced(record) for record, _ in history)
    assert found.largest_gap <= 0.0005 + 1e-9
    assert found.largest_gap or case is UNEQUAL


@pytest.mark.parametrize("log", [None, {"probability": "own"}])
def test_a_wrong_delay_direction_ratio_or_order_is_refused(log):
    history, gap = (
        logged(DELAYED),
        r"for patient \d+ the log gives '.' the probability [\d.]+ .* the design gives [\d.]+",
    )
    swapped = [*history[:20], history[21], history[20], *history[22:]]
    for case, data in (
        (with_log(DELAYED, log, delay={"patients": 2}), history),
        (replace(with_log(DELAYED, log), higher=False), history),
        (with_log(UNEQUAL, log, ratio={"A": 2, "B": 3}), logged(UNEQUAL)),
        (with_log(DELAYED, log), swapped),
    ):
        with pytest.raises(DataError, match=gap):
            reconciled(case, data)


def test_random_blocks_are_reconciled_by_their_logged_sizes():
    rng, history = np.random.default_rng(1), []
    records = iter(Conducted(BLOCKS).records(99, rng))
    for size in rng.choice([2, 4, 6], 8).tolist():
        block = rng.permutation([0, 1] * (size // 2)).tolist()
        for place, arm in enumerate(block):
            own = block[place:].count(arm) / (size - place)
            history.append(({**next(records), "size": size, "own": round(own, 3)}, arm))
    case = Conducted(
        {**BLOCKS, "block_sizes": [2, 4, 6], "log": {"probability": "own", "block_size": "size"}}
    )
    assert reconciled(case, history).largest_gap < 0.0005
    history[1][0]["size"] = 2 + history[1][0]["size"] % 6
    with pytest.raises(DataError, match="for patient 2 size is"):
        reconciled(case, history)


def test_conduct_is_read_from_a_table():
    case = with_log(features(60)["together"])
    history = logged(features(60)["together"])
    table = pd.DataFrame(
        [{"id": t, **record, "arm": ARMS[arm]} for t, (record, arm) in enumerate(history)]
    )
    table["day"] = [on_day(day - day_of(on_day(0))) for day in table["day"]]
    table["forced"] = np.where(table["forced"], "Y", "")
    from_table = trialtest.analyze(
        case.mapping(PAIR), table.sample(frac=1, random_state=1)
    ).to_dict()
    direct = analyze_trial(case.protocol(PAIR), trial(history)).to_dict()
    assert from_table["conduct"] == direct["conduct"]
    assert from_table["analyses"] == direct["analyses"]
    assert "did not depend on unblinded data" in " ".join(direct["analyses"]["a0"]["assumptions"])


GREEDY = adaptive("epsilon-greedy", epsilon=0.2)
LOGGED = {"algorithm": "logged", "probabilities": {"A": "a", "B": "b"}}


@pytest.mark.parametrize(
    ("design", "analysis", "message"),
    [
        ({**GREEDY, "delay": {"days": 3}}, {"shuffle": True}, "rules by date"),
        ({**GREEDY, "forced": "x"}, {"shuffle": True}, "forced assignments"),
        ({**GREEDY, "open": {"B": {"from_patient": 5}}}, {"shuffle": True}, "cannot get"),
        ({**GREEDY, "outcome_as_seen": "sen"}, {}, "Did you mean 'seen'"),
        ({**GREEDY, "amendments": [{"from_patient": 5, "set": {"epsilon": 2}}]}, {}, "set.epsilon"),
        ({**GREEDY, "amendments": [{"from_patient": 5, "set": {"burn_in": 2}}]}, {}, "be amended"),
        ({**BLOCKS, "block_sizes": [2, 4], "log": {"probability": "p"}}, {}, "block_size"),
        (LOGGED, {}, "cannot be replayed"),
        (LOGGED, {"method": "asymptotic", "statistic": "studentized"}, "propensity-weighted"),
        (adaptive("exp3", gamma=0.1), {}, "needs `bounds"),
    ],
)
def test_invalid_conduct_is_refused(design, analysis, message):
    with pytest.raises(ProtocolError, match=message):
        Conducted(design).protocol(analysis)
