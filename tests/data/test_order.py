from datetime import date, datetime, timedelta

import numpy as np
import pytest

from tests.data.samples import frame, read, refusal, same


@pytest.mark.parametrize(
    "ascending",
    [
        ["2", "9", "10"],
        [-1.5, 0.0, 2.0],
        ["R-2", "R-9", "r-10"],
        ["9007199254740992", "9007199254740993", "9007199254740994"],
        ["2023-12-31", "2024-01-02T09:00", "2024-01-02 10:00:00.5"],
        ["2024-01-02T10:00+05:30", "2024-01-02T04:45Z", "2024-01-02T01:30-03:30"],
        ["31DEC2023:23:00:00", "02JAN2024:09:00:00", "01FEB2024:08:00:00"],
        ["31-Dec-2023", "Jan 2, 2024", "1 February 2024"],
        ["13/01/2024", "01/02/2024", "02/02/2024"],
        ["26-Dec-25", "9-Jan-26", "10-Jan-26"],
        ["31DEC98", "01JAN99", "02JAN99"],
        [date(2024, 1, 1), "13/01/2024", date(2024, 1, 14)],
        ["1/13/2024 12:05 AM", "1/13/2024 11:00 AM", "1/13/2024 12:01 PM"],
        ["12/31/23", "1/2/24", "1/13/24"],
        ["2024-01-02T09:00", "2024-01-02 09:00:00.25", "2024-01-02T09:00:01"],
        ["9:05", "10:00", "10:00:01"],
        [date(2023, 12, 31), datetime(2024, 1, 2, 9), datetime(2024, 1, 2, 10)],
    ],
)
def test_spellings_of_order(ascending):
    shuffled = [ascending[i] for i in (2, 0, 1)]
    same(read(frame(day=shuffled, y=[2, 0, 1])).outcomes["y"].values, [0, 1, 2])


@pytest.mark.parametrize(
    ("days", "message"),
    [
        (["1", "1.0"], "the order is tied"),
        ([1, None], "row 2 (subject 'P1'), column day: an empty cell leaves the order missing"),
        (["1", "NA"], "leaves the order missing"),
        (["1", "2", "3b"], "'3b' gives no order"),
        (["first", "second"], "gives no order"),
        (["01/02/2024", "02/01/2024"], "which part is the day"),
        (["26-Jan-09", "25-Feb-10"], "which the year"),
        ([date(2026, 5, 3), "25/03/2026"], "may have day and month swapped"),
        (["03-May-2026", "25/03/2026"], "may have day and month swapped"),
        (["09.01", "25.01", "03.02"], "numbers or partial dates"),
        ([9.01, 25.1], "numbers or partial dates"),
        (["12.30", "01.05"], "numbers or partial dates"),
        (["12.2025", "01.2026"], "numbers or partial dates"),
        (["9.1.", "3.2."], "a date in an unknown form"),
        (["13/01/2024", "01/13/2024"], "spelt unlike the others"),
        (["2024-02-30", "2024-02-01"], "is no date"),
        (["2024-02", "2024-02-01"], "'2024-02' is not a full date"),
        (["2024-02-01", "2024-02-01T10:00"], "has no time of day"),
        (["2024-02-01T09:00Z", "2024-02-01T10:00"], "has no time zone"),
        (["2024-02-01T25:00", "2024-02-01T10:00"], "no valid time"),
        (["01/02/2024 10h30", "02/01/2024 11h00"], "a date in an unknown form"),
    ],
)
def test_an_open_order_is_refused(days, message):
    assert message in refusal(frame(day=days))


@pytest.mark.parametrize(("pattern", "order"), [("%d/%m/%Y", [1, 0]), ("%m/%d/%Y", [0, 1])])
def test_a_pattern_settles_day_and_month(pattern, order):
    trial = read(frame(day=["01/02/2024", "02/01/2024"]), data={"date_formats": {"day": pattern}})
    same(trial.outcomes["y"].values, order)


@pytest.mark.parametrize(
    ("days", "pattern", "expected"),
    [
        (["26-Jan-09", "25-Feb-10"], "%y-%b-%d", [1, 0]),
        (["26-Jan-09", "25-Feb-10"], "%d-%b-%y", [0, 1]),
        (["09.01", "03.02"], "days", [1, 0]),
    ],
)
def test_date_format_resolves_ambiguous_order(days, pattern, expected):
    trial = read(frame(day=days), data={"date_formats": {"day": pattern}})
    same(trial.outcomes["y"].values, expected)


def test_dates_stored_as_numbers():
    days = [date(1988, 8, 28) + timedelta(11 * i) for i in range(20)]
    data = frame(day=[int(day.strftime("%m%d%y")) for day in days])
    assert "look like dates" in refusal(data)
    same(read(data, data={"date_formats": {"day": "%m%d%y"}}).outcomes["y"].values, range(20))
    same(read(frame(day=range(101001, 101300))).outcomes["y"].values, range(299))


def test_later_columns_break_ties():
    data = frame(day=["2024-01-02", "2024-01-02", "2024-01-01"], number=["10", "9", "11"])
    same(read(data, data={"order": ["day", "number"]}).outcomes["y"].values, [2, 1, 0])


def test_the_order_must_follow_the_dates_of_randomization():
    options = {"data": {"randomized_on": "on"}}
    assert read(frame(on=["2024-01-01T10:00", "2024-01-01", "2024-01-02"]), **options).patients == 3
    message = refusal(frame(on=["2024-01-01", "2024-01-03", "2024-01-02"]), **options)
    assert "row 3 (subject 'P2')" in message and "after DataFrame 'data', row 2" in message


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_rows_changes_nothing(seed):
    random = np.random.default_rng(seed)
    data = frame(
        day=random.permutation(60),
        y=random.normal(size=60),
        arm=random.choice(["None", "active"], 60),
        site=random.choice(["b", "a10", "a9", "01", "1"], 60),
    )
    expected = data.sort_values("day")
    trial = read(data.sample(frac=1, random_state=seed), strata="site")
    site = trial.factors["site"]
    assert site.levels == ("01", "1", "a9", "a10", "b")
    assert [site.levels[code] for code in site.codes] == expected.site.tolist()
    same(trial.outcomes["y"].values, expected.y)
    same(trial.assigned, expected.arm == "active")
