import pytest
from numpy import nan

from tests.data.samples import frame, read, refusal, same, table
from trialtest.data import limits
from trialtest.protocol import Protocol
from trialtest.schema import Column
from trialtest.trial import TableCount

TABLES = {
    "data": "id,arm,rand,safe,site\n01,0,Y,Y,A\n02,1,Y,N,B\n03,1,Y,Y,A\n04,,N,N,B\n",
    "log": "patient,day,site\n03,1,A\n01,2,A\n02,3,B\n",
    "lab": "id,param,y,base\n01,HB,12,11\n01,NA,140,139\n03,HB,13,14\n04,HB,9,9\n",
}
SOURCE = {
    "where": {"rand": "Y"},
    "arm_codes": {"0": "None", "1": "active"},
    "tables": {"log": {"subject": "patient"}, "lab": {}},
}
ENDPOINT = {"type": "continuous", "column": "y", "table": "lab", "where": {"param": "HB"}}


def tables(name="data", old="", new=""):
    return {n: table(text.replace(old, new) if n == name else text) for n, text in TABLES.items()}


def test_everyone_is_accounted_for():
    trial = read(tables(), data=SOURCE, endpoint=ENDPOINT, strata="site")
    assert trial.assigned.tolist() == [1, 0, 1]
    same(trial.outcomes["y"].values, [13, 12, nan])
    assert trial.locate(0) == "DataFrame 'data', row 3 (subject '03')"
    assert trial.tables == (
        TableCount("data", 4, not_randomized=1, patients_absent=0),
        TableCount("log", 3, not_randomized=0, patients_absent=0),
        TableCount("lab", 3, not_randomized=1, patients_absent=1),
    )


@pytest.mark.parametrize(
    ("change", "source", "message"),
    [
        ((), {"where": {"safe": "Y"}}, "(subject '02'), column arm: '1' shows that the subject"),
        (("data", "02,1,Y,N,B\n", ""), {}, "(subject '02'), column day: '3' shows that"),
        (("log", "02,3,B\n", ""), {}, "no row for DataFrame 'data', row 2 (subject '02')"),
        (("lab", "03,", "3,"), {}, "'3' is spelt almost like a subject"),
        (("lab", "\n0", "\nX"), {}, "nor is any other subject"),
        (("lab", "NA", "HB"), {}, "row 2 (subject '01'): the subject is repeated"),
        (("lab", "HB", "HGB"), {}, "no row has 'HB', as endpoints.y.where asks. Did you mean"),
        (("log", "2,A", "2,B"), {}, "say which counts: `data.site` or `log.site`"),
        ((), {"where": {}}, "leaves the arm missing"),
    ],
)
def test_faulty_joins(change, source, message):
    assert message in refusal(
        tables(*change), data=SOURCE | source, endpoint=ENDPOINT, strata="site"
    )


def test_a_column_can_name_its_table_or_endpoint():
    given = tables("lab", "04,HB", "02,HB") | {"log": tables("log", "2,A", "2,B")["log"]}
    options = {"data": SOURCE, "endpoint": ENDPOINT}
    trial = read(given, strata="log.site", covariates="y.base", **options)
    assert trial.factors["log.site"].codes.tolist() == [0, 1, 1]
    same(trial.numbers["y.base"], [14, 11, 9])
    assert "`ENDPOINT.base`" in refusal(given, covariates="base", **options)


def test_a_cohort_leaves_out_other_randomizations():
    trial = read(tables(), data=SOURCE | {"cohort": {"site": "A"}}, endpoint=ENDPOINT)
    same(trial.outcomes["y"].values, [13, 12])


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("1", [0]),
        (["2", ""], [2, 4]),
        ({"none_of": ["1", "3"]}, [1, 2, 4]),
        ({"above": 1, "at_most": 2}, [2]),
        ({"at_least": 1, "below": 2, "one_of": "01"}, [1]),
        ({"empty": True}, [4]),
    ],
)
def test_filters(condition, kept):
    endpoint = {"type": "continuous", "column": "y", "where": {"k": condition}}
    outcome = read(frame(k=["1", "01", "2.0", "3", ""]), endpoint=endpoint).outcomes["y"]
    same(outcome.values[outcome.known], kept)


def test_arms_that_look_alike_stay_apart():
    assert read(frame(arm=["1", "001"]), arms=["001", "1"]).assigned.tolist() == [1, 0]
    assert read(frame(arm=[2.0, 1.0]), arms=["001", "002"]).assigned.tolist() == [1, 0]
    swapped = {"arm_codes": {"1": "2", "2": "1"}}
    assert read(frame(arm=[1, 2]), arms=["1", "2"], data=swapped).assigned.tolist() == [1, 0]


def test_without_arms_no_arm_column_is_needed():
    assert read(frame(y=[1, 2]).drop(columns="arm"), with_arms=False).assigned.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("number", ["1.5", ""], [1.5, nan]),
        ("covariate", ["1.5", "NA"], [1.5, nan]),
        ("covariate", ["M", "", "F"], [1, -1, 0]),
        ("factor", [10.0, None, 9.0], [1, -1, 0]),
        ("date", ["1970-01-03T12:00", ""], [2.5, nan]),
        ("arm", ["active", "", "None"], [1, -1, 0]),
        ("flag", ["Y", "no", "TRUE", "0", ""], [1, 0, 1, 0, 0]),
    ],
)
def test_kinds_of_column(monkeypatch, kind, cells, expected):
    def ask(optional):
        column = Column("x", kind, ("design", "x"), optional)
        monkeypatch.setattr(Protocol, "columns", lambda self: iter([column]))

    ask(optional=True)
    trial = read(frame(x=cells))
    same(trial.factors["x"].codes if trial.factors else trial.numbers["x"], expected)
    if kind != "flag":
        ask(optional=False)
        assert "design.x needs one for every patient" in refusal(frame(x=cells))


def test_slips_in_covariates_and_factors():
    assert "'4O' is not a number" in refusal(frame(x=[*range(20, 40), "4O"]), covariates="x")
    assert read(frame(x=["A", "A\0"]), strata="x").factors["x"].levels == ("A",)
    assert "one level or two" in refusal(frame(x=["\xfc", "u\u0308"]), strata="x")
    assert "one level or two" in refusal(frame(x=["Male", "male"]), strata="x")


def test_limits_on_levels_and_strata(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LEVELS", 3)
    monkeypatch.setattr(limits, "MAX_STRATA", 3)
    data = frame(a=[0, 0, 1, 1], b=[0, 1, 0, 1])
    assert "more than 3 levels" in refusal(data, strata="id")
    assert "analyses[0].strata: more than 3 strata" in refusal(data, strata=["a", "b"])
