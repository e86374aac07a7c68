import pytest
from numpy import inf, nan

from tests.data.samples import frame, read, refusal, same, table

BINARY = {"type": "binary", "column": "y"}
SURVIVAL = {"type": "time-to-event", "time": "y", "censored": "c"}
REPEATED = {"type": "continuous", "column": "y", "visit": "v"}
REPEATED |= {"visits": ["Week 4", "Week 8"], "target_visit": "Week 8"}
VISITS = """\
id,day,arm,v,y,cured
b,2,active,Week 4,3,0
a,1,None,Week 8,2,1
a,1,None,Week 4,1,1
c,3,None,Baseline,0,0
"""


def outcome(given, endpoint=None, **options):
    return read(given, endpoint=endpoint, **options).outcomes["y"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e-3", "+2", ".5", "NA", ".", ".A", " "], [0.001, 2, 0.5, nan, nan, nan, nan]),
        (["1,5", "1.234,5", "1 234"], [1.5, 1234.5, 1234]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        ([1.234, "7", None], [1.234, 7, nan]),
        (["0.30000000000000004"], [0.1 + 0.2]),
    ],
)
def test_numbers(cells, expected):
    same(outcome(frame(y=cells)).values, expected)


@pytest.mark.parametrize("cell", [inf, "-inf", "1e999", "1_0", "12%", "1,234", "1.2.3", "0x1"])
def test_what_is_not_plainly_a_finite_number_is_refused(cell):
    assert "row 2 (subject 'P1'), column y" in refusal(frame(y=[1.0, cell]))


@pytest.mark.parametrize("cells", [[1.5, -99.0], ["1.5", "-99.0"], ["1.5", "nd"], ["1,5", "9,90"]])
def test_codes_for_missing(cells):
    endpoint = {"type": "continuous", "column": "y", "missing_values": ["ND", "9.9"]}
    result = outcome(frame(y=cells, day=[-100, -99]), endpoint, data={"missing_values": "-99"})
    same(result.values, [1.5, nan])


def test_an_analysed_endpoint_needs_an_outcome():
    assert "no patient has an outcome" in refusal(frame(y=[None, None]))


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        (["1", "0.0", "", "NA"], {}, [1, 0, nan, nan]),
        ([True, False], {}, [1, 0]),
        (["TRUE", "FALSE"], {}, [1, 0]),
        ([0, 0], {}, [0, 0]),
        (["Y", "n", ""], {"event_value": "Y"}, [1, 0, nan]),
        (["N", "N"], {"event_value": "Y"}, [0, 0]),
        ([1, 2], {"event_value": "2"}, [0, 1]),
        ([1, 2], {"event_value": "1"}, [1, 0]),
        ([1, 0], {"event_value": "0"}, [0, 1]),
        (["Death", "None"], {"event_value": "Death"}, [1, 0]),
        (["Y", ""], {"event_value": "Y", "non_event_value": ""}, [1, 0]),
        (["dead", "alive"], {"event_value": "Dead"}, [1, 0]),
    ],
)
def test_binary(cells, keys, expected):
    same(outcome(frame(y=cells), BINARY | keys).values, expected)


@pytest.mark.parametrize(
    ("cells", "keys", "message"),
    [
        ([0, 1, 2], {}, "'2' is neither"),
        ([1, 2], {}, "'2' is neither"),
        (["Y", "N"], {}, "'Y' is neither"),
        ([0, 1], {"event_value": "Y"}, "'0' is neither"),
        (["Y", "U"], {"event_value": "Y"}, "'U' is neither"),
        (["dead", "alive", "alive", "lost"], {"event_value": "dead"}, "'lost' is neither"),
        (["dead", "alive"], {"event_value": "died"}, "no row has 'died'"),
        (["Y", ""], {"event_value": "Y"}, "may be a missing outcome or no event"),
    ],
)
def test_a_coding_that_does_not_fit_is_refused(cells, keys, message):
    assert message in refusal(frame(y=cells), endpoint=BINARY | keys)


def test_time_to_event():
    data = frame(y=[5, 6, 7, None], c=[0, 1, 2, None], e=["Y", "N", "0", None])
    for endpoint in (SURVIVAL, SURVIVAL | {"censored": None, "event": "e"}):
        result = outcome(data, endpoint)
        same(result.values, [5, 6, 7, nan])
        assert result.events.tolist() == [True, False, False, False]


def test_a_status_in_words_or_as_1_and_2():
    plain = SURVIVAL | {"censored": None, "event": "e"}
    coded = plain | {"event_value": ["Progressed", "Died"], "non_event_value": "Alive"}
    data = frame(y=[5, 6, 7, None], e=["died", "Alive", "Progressed", None])
    assert outcome(data, coded).events.tolist() == [True, False, True, False]
    assert "`event_value`" in refusal(data, endpoint=plain)
    assert "'Lost' is no listed status" in refusal(frame(y=[1], e=["Lost"]), endpoint=coded)
    as_in_r = plain | {"event_value": 2, "non_event_value": 1}
    assert outcome(frame(y=[5, 6], e=[1, 2]), as_in_r).events.tolist() == [False, True]


@pytest.mark.parametrize(
    ("time", "status", "message"),
    [(-1, 0, "negative"), (1, None, "no status"), (None, 1, "no time"), (1, -1, "no censoring")],
)
def test_faulty_times(time, status, message):
    assert message in refusal(frame(y=[1, time], c=[0, status]), endpoint=SURVIVAL)


def test_ordinal():
    endpoint = {"type": "ordinal", "column": "y", "levels": ["None", "mild", "severe"]}
    same(outcome(frame(y=["Severe", "None", "", "mild"]), endpoint).values, [2, 0, nan, 1])
    assert "Did you mean 'mild'?" in refusal(frame(y=["mlid"]), endpoint=endpoint)


def test_counts():
    endpoint = {"type": "count", "column": "y", "exposure": "t"}
    result = outcome(frame(day=[3, 2, 1], y=[None, 0, 4], t=[0, 0.5, 2]), endpoint)
    same([result.values, result.exposure], [[4, 0, nan], [2, 0.5, 0]])
    assert "not a count" in refusal(frame(y=[1.5], t=[1]), endpoint=endpoint)
    assert "no time at risk" in refusal(frame(y=[1], t=[0]), endpoint=endpoint)


def test_repeated_measures_keep_everyone():
    cured = {"cured": {"type": "binary", "column": "cured", "better": "higher"}}
    trial = read(table(VISITS), endpoint=REPEATED, endpoints=cured)
    same(trial.outcomes["y"].by_visit, [[1, 2], [3, nan], [nan, nan]])
    same(trial.outcomes["y"].values, [2, nan, nan])
    same(trial.outcomes["cured"].values, [1, 0, 0])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("None,Week 4", "None,Week 8", "repeated at one visit"),
        ("None,Week 4", "active,Week 4", "differs from another row of the subject"),
        ("None,Week 4", "None,Wek 4", "almost like the visit 'Week 4'"),
        ("Week 8", "Week 12", "no row has the visit 'Week 8'"),
        ("Week 4", "W04", "no row has the visit 'Week 4'"),
    ],
)
def test_faulty_visits(old, new, message):
    assert message in refusal(table(VISITS.replace(old, new)), endpoint=REPEATED)


def test_multiple_imputation():
    data = frame(id=list("abab"), day=[1, 2, 1, 2], m=[10, 10, 9, 9], y=[1, 2, 1, 3])
    endpoint = {"type": "continuous", "column": "y", "imputation": "m"}
    result = outcome(data, endpoint)
    same(result.imputed, [[1, 3], [1, 2]])
    same(result.values, [1, nan])
    assert "no counterpart" in refusal(data[:3], endpoint=endpoint)
    assert "one imputation only" in refusal(data[:2], endpoint=endpoint)
