"""Filter values, derived rows, missing codes and qualified column names."""

import pytest
from numpy import nan

from tests.data.samples import frame, protocol, read, refusal, same, table
from trialtest.errors import ProtocolError
from trialtest.protocol.loader import load

SITES = frame(site=["Leeds", "York", "Hull"])
CONTINUOUS = {"type": "continuous", "column": "y"}
REPEATED = CONTINUOUS | {"visit": "week", "visits": ["4", "8"], "target_visit": "8"}
ADAM = "id,day,arm,week,y,DTYPE\na,1,None,4,1,\na,1,None,8,1,LOCF\nb,2,None,4,2,\nb,2,None,8,3,\n"


def define_population(**where):
    return {"populations": {"subset": {"where": where, "defined": "at-baseline"}}}


@pytest.mark.parametrize(
    "condition", [["Leeds", "Yrok"], {"one_of": ["Leeds", "Yrok"]}, {"none_of": "Yrok"}]
)
def test_absent_filter_value_raises(condition):
    for options in (
        define_population(site=condition),
        {"endpoint": CONTINUOUS | {"where": {"site": condition}}},
        {"data": {"cohort": {"site": condition}}},
    ):
        message = refusal(SITES, **options)
        assert "no row has 'Yrok'" in message and "Did you mean 'York'?" in message


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"one_of": ["Leeds", "Bath"], "may_be_absent": "Bath"}, [True, False, False]),
        ({"none_of": ["York", "Bath"], "may_be_absent": ["York", "Bath"]}, [True, False, True]),
        (["Hull", "HULL", ""], [False, False, True]),
    ],
)
def test_optional_filter_values(condition, expected):
    assert (
        read(SITES, **define_population(site=condition)).populations["subset"].tolist() == expected
    )


def test_filter_value_may_occur_only_in_excluded_rows():
    where = {"day": ["0", "1"], "site": {"none_of": "Hull"}}
    same(read(SITES, endpoint=CONTINUOUS | {"where": where}).outcomes["y"].values, [0, 1, nan])


def test_may_be_absent_must_name_a_listed_value():
    with pytest.raises(ProtocolError, match="'Bath' is in neither"):
        load(protocol(**define_population(site={"none_of": "York", "may_be_absent": "Bath"})))


@pytest.mark.parametrize(("condition", "expected"), [("", [nan, 3]), (["", "LOCF"], [1, 3])])
def test_derived_rows_require_a_dtype_filter(condition, expected):
    assert "row 2 (subject 'a'), column DTYPE: 'LOCF'" in refusal(table(ADAM), endpoint=REPEATED)
    where = {"where": {"dtype": condition}}
    same(read(table(ADAM), endpoint=REPEATED | where).outcomes["y"].values, expected)
    same(read(table(ADAM), endpoint=REPEATED, data=where).outcomes["y"].values, expected)


def test_derived_rows_at_unlisted_visits_are_ignored():
    data = table(ADAM.replace("8,1,LOCF", "99,1,LOCF"))
    same(read(data, endpoint=REPEATED).outcomes["y"].values, [nan, 3])


@pytest.mark.parametrize("values", [[40, -99, 70], ["F", "-99", "M"]])
def test_table_missing_code_applies_to_covariates(values):
    options = {"data": {"missing_values": "-99"}}
    message = refusal(frame(x=values), covariates="x", **options)
    assert "row 2 (subject 'P1'), column x" in message and "is a missing value" in message


def test_table_missing_code_applies_to_characteristics_and_ranges_but_not_strata():
    data = frame(age=[40, -99, 70], site=[1, -99, 1])
    options = {"data": {"missing_values": "-99"}, "characteristics": ["age", "site"]}
    trial = read(data, strata="site", **options, **define_population(age={"below": 65}))
    same(trial.numbers["age"], [40, nan, 70])
    assert trial.populations["subset"].tolist() == [True, False, False]
    assert trial.factors["site"].levels == ("-99", "1")


def test_endpoint_missing_code_outside_covariate_range_raises():
    options = {"endpoint": CONTINUOUS | {"missing_values": ["-99", "9"]}, "covariates": "x"}
    assert "'-99' is in an endpoint's `missing_values`" in refusal(frame(x=[4, -99, 10]), **options)
    same(read(frame(x=[4, 9, 10]), **options).numbers["x"], [4, 9, 10])


def test_endpoint_prefix_takes_precedence_over_its_table():
    scores = table("id,param,y,base\nP0,A,1,10\nP0,B,2,20\nP1,A,3,30\n")
    trial = read(
        {"data": frame(day=[1, 2]), "y": scores},
        data={"tables": {"y": {}}},
        endpoint=CONTINUOUS | {"table": "y", "where": {"param": "A"}},
        covariates="y.base",
    )
    same(trial.numbers["y.base"], [10, 30])
