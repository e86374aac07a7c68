"""The descriptive results single out no patient."""

import json
from itertools import pairwise

import numpy as np
import pytest

import trialtest
from tests.privacy.factories import ARMS, DESIGNS, build_protocol, draw_table

SIMPLE = {"algorithm": "simple"}
URN, compute_urn_probability = DESIGNS["urn"]


def analyze(design, table, dummy_arms=False, **keys):
    protocol = build_protocol(design, **keys)
    return trialtest.analyze(protocol, table, workers=1, dummy_arms=dummy_arms).to_dict()


def get_group_ends(design, table):
    return analyze(design, table)["conduct"]["allocation"]["patients"]


def build_table(arms):
    return draw_table(lambda _: 0.5, len(arms)).assign(arm=np.take(ARMS, arms))


@pytest.mark.parametrize(
    ("patient_count", "expected"),
    [(4, [4]), (19, [19]), (20, [10, 20]), (39, [10, 20, 39]), (41, [10, 20, 30, 41])],
)
def test_last_group_has_at_least_ten_patients(patient_count, expected):
    assert get_group_ends(SIMPLE, build_table(np.arange(patient_count) % 2)) == expected


def test_shares_and_probabilities_are_those_of_the_groups():
    table = draw_table(compute_urn_probability, 150)
    allocation = analyze(URN, table)["conduct"]["allocation"]
    ends = allocation["patients"]
    assert len(ends) > 8
    shares = [(table["arm"][:end] == "active").mean() for end in ends]
    means = [table["probability"][start:stop].mean() for start, stop in pairwise(ends)]
    assert allocation["shares"]["active"] == pytest.approx(shares)
    assert allocation["probabilities"]["active"] == [None, *np.round(means, 2)]


@pytest.mark.parametrize("minority_count", [0, 1])
def test_group_with_nearly_one_arm_is_merged(minority_count):
    arms = np.arange(60) % 2
    arms[40:50] = np.arange(10) >= minority_count
    ends = get_group_ends(SIMPLE, build_table(arms))
    assert len(ends) == 5
    assert not {40, 50} <= set(ends)


def test_counts_inside_blocks_are_not_given():
    blocks, compute_block_probability = DESIGNS["blocks"]
    table = draw_table(compute_block_probability, 60)
    assert analyze(blocks, table)["conduct"]["allocation"]["patients"] == [60]
    # The burn-in has known counts, so boundary 30 would give the arms of patients 29 and 30.
    assert get_group_ends({**URN, "burn_in": {"patients": 28, "design": blocks}}, table)[0] >= 38


def test_groups_keep_ten_patients_from_the_opening_of_an_arm():
    arms = np.r_[np.zeros(28, int), np.arange(52) % 2]
    ends = get_group_ends({**SIMPLE, "open": {"active": {"from_patient": 29}}}, build_table(arms))
    assert ends == [40, 50, 60, 70, 80]


def test_groups_keep_ten_patients_from_a_look():
    looks = [{"patients": 31, "efficacy": 9}, {"patients": 60}]
    interim = {"monitors": "primary", "looks": looks, "delay": {"y": {"patients": 0}}}
    results = analyze(SIMPLE, build_table(np.arange(60) % 2), interim=interim)
    assert results["conduct"]["allocation"]["patients"] == [10, 20, 50, 60]


def test_likelihood_ratios_do_not_locate_the_only_control():
    """As in the ECMO trial: one control, who fails, among eleven successes."""

    def get_conduct(position):
        arms = np.arange(12) != position
        return analyze(URN, build_table(arms.astype(int)).assign(y=arms.astype(int)))["conduct"]

    assert get_conduct(1) == get_conduct(2)


def test_reconciliation_names_no_patient():
    table = draw_table(compute_urn_probability, 30).round(3)
    design = {**URN, "log": {"probabilities": {"active": "probability"}}}
    reconciliation = analyze(design, table)["conduct"]["reconciliation"]
    assert (reconciliation["at_patient"], reconciliation["largest_gap"]) == (None, 0.0005)


def test_unconditional_probabilities_do_not_depend_on_real_assignments():
    design = {"algorithm": "minimization", "factors": ["sex"], "p": 0.9, "forced": "forced"}
    design |= {"ratio": {"placebo": 1, "active": 2}, "ratio_method": "divide-counts"}
    table = build_table(np.minimum(np.arange(12) % 3, 1)).assign(sex=list("FFFMMM" * 2))
    table["forced"] = table["seq"] == 5
    other = table.assign(sex=list("MMMFFF" * 2), forced=table["seq"] == 4)
    first, second = (analyze(design, each)["conduct"]["unconditional"] for each in (table, other))
    assert len(first["active"]) == 12
    assert first == second


def test_censored_times_are_withheld():
    table = build_table(np.arange(40) % 2)
    # All are followed to one cut-off, so a censored time gives the date of randomization.
    table["time"] = np.where(table["y"] == 1, table["seq"], 300.125 - table["seq"])
    protocol = build_protocol(SIMPLE)
    protocol["endpoints"]["survival"] = {
        "type": "time-to-event", "time": "time", "event": "y", "better": "higher",
    }  # fmt: skip
    arms = trialtest.analyze(protocol, table).to_dict()["endpoints"]["survival"]["arms"]
    assert ".125" not in json.dumps(arms)
    for arm, rows in table[table["y"] == 1].groupby("arm"):
        assert arms[arm]["survival"]["times"] == rows["time"].tolist()
        assert arms[arm]["survival"]["follow_up"] == 250


def test_identifying_characteristics_are_withheld_and_others_kept():
    rng, index = np.random.default_rng(1), np.arange(60)
    identifying = {
        "initials": [f"X{i % 50}" for i in index],
        "comment": ["none" if i < 45 else f"text {i}" for i in index],
        "screening_number": 1000 * (1 + index % 3) + index // 3,
        "record_number": rng.integers(10**7, 10**8, 60),
    }
    ordinary = {
        "age": rng.integers(18, 80, 60),
        "weight": rng.normal(80, 10, 60),
        "platelets": 1000 * (150 + 4 * rng.permutation(60)),
        "race": ["rare" if i == 7 else "common" for i in index],
    }
    table = build_table(index % 2).assign(id=7 * index, **identifying, **ordinary)
    names = ["ID", "seq", *identifying]
    rows = analyze(SIMPLE, table, characteristics=[*names, *ordinary])["characteristics"]
    assert [name for name, row in rows.items() if row["identifying"]] == names
    for name in names:
        assert rows[name]["numbers"] is None
        assert list(rows[name]["levels"]) == (["none"] if name == "comment" else [])
    assert list(rows["race"]["levels"]) == ["common", "rare"]
