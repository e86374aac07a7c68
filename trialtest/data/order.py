"""The order of enrolment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trialtest.data import dates, numbers
from trialtest.data.cells import Cells, Index, flags, indices, matches

DatedCells = tuple[Cells, str | None]
"""A column, and its date pattern if the protocol gives one."""

_DATE_LIKE = r"\d\d?\W+(\d\d?\.?|(\d\d?\W+)?((19|20)\d\d|\d\d)(\D.*)?)"
_DAY, _MONTH = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])"
_PARTIAL_DATES = (rf"{_DAY}\.{_MONTH}", rf"{_MONTH}\.{_DAY}", rf"{_MONTH}\.(19|20)\d\d")


def enrolment_order(columns: Sequence[DatedCells], randomized_on: DatedCells | None) -> Index:
    keys = [_key(*column) for column in columns]
    order = np.lexsort(keys[::-1])
    tied = np.all([key[order][1:] == key[order][:-1] for key in keys], axis=0)
    if tied.any():
        first, second = order[tied.argmax() :][:2].tolist()
        cells = columns[0][0]
        values = ", ".join(column.shown(second) for column, _ in columns)
        raise cells.error(
            f"the order is tied: {cells.locate_row(int(cells.rows[first]))} has {values} too. Add "
            "a column that breaks ties, such as the time or the sequence number, to `data.order`.",
            second,
        )
    if randomized_on is not None:
        _check_dates(randomized_on[0].take(order), randomized_on[1])
    return order


def refuse_dates_as_numbers(cells: Cells, pattern: str | None) -> None:
    if pattern is None and (hidden := dates.hidden_pattern(cells)):
        raise cells.error(
            f"these numbers, such as {cells.shown(0)}, look like dates, and would then be in "
            f'another order. Give their pattern, perhaps "{hidden}", in `data.date_formats`.'
        )


def _key(cells: Cells, pattern: str | None) -> NDArray[Any]:
    cure = "Everyone randomized needs a place in the order."
    cells.refuse(numbers.missing(cells), "leaves the order missing", cure)
    if pattern is None and pa.types.is_integer(cells.values.type):
        return indices(cells.values)
    if pattern is None and numbers.numeric(cells).all():
        # Floats cannot tell long sequence numbers apart.
        if cells.is_text and matches(cells.values, r"-?\d{1,18}").all():
            return indices(cells.values.cast(pa.int64()))
        values = numbers.numbers(cells)
        if values.max() < 32 and any(matches(cells.text, form).all() for form in _PARTIAL_DATES):
            raise cells.error(
                f"values such as {cells.shown(0)} may be numbers or partial dates, which sort "
                "differently. Give full dates or, for numbers, `days` in `data.date_formats`."
            )
        return values
    if pattern is not None or cells.is_timestamp or dates.look_like_dates(cells):
        moments = dates.moments(cells, pattern)
        day = moments.microseconds // dates.DAY
        cells.refuse(
            ~moments.timed & np.isin(day, day[moments.timed]),
            "has no time of day, while another patient of that day has, so their order is open",
            "Give the time.",
        )
        return moments.microseconds
    times = dates.clock_times(cells)
    return _serial_rank(cells) if times is None else times


def _serial_rank(cells: Cells) -> Index:
    """Ranks labels such as R-9 and R-10 by their numbers. Letters tell nothing of time."""
    shapes = pc.replace_substring_regex(pc.utf8_lower(cells.values), r"\d+", "0")
    counts = pc.value_counts(shapes)
    usual = counts.field("values")[int(indices(counts.field("counts")).argmax())]
    cells.refuse(
        flags(pc.not_equal(shapes, usual)) | ("0" not in usual.as_py()),
        "gives no order: it is no number or date, nor a label that differs from the others in "
        "its digits alone",
        "Correct it, or give a date pattern in `data.date_formats`.",
    )
    cells.refuse(
        matches(cells.values, _DATE_LIKE),
        "may be a date in an unknown form",
        "Give full dates, with their pattern in `data.date_formats`.",
    )
    padded = pc.replace_substring_regex(cells.values, r"\d+", "0" * 20 + r"\0")
    aligned = pc.replace_substring_regex(pc.utf8_lower(padded), r"0*(\d{20})", r"\1")
    return indices(pc.rank(aligned, tiebreaker="dense"))


def _check_dates(cells: Cells, pattern: str | None) -> None:
    """`cells` are in the order of enrolment."""
    moments = dates.moments(cells, pattern)
    cells.refuse(~moments.known, "is no date of randomization", "Give each patient's date.")
    earliest = moments.microseconds
    latest = earliest + np.where(moments.timed, 0, dates.DAY - 1)
    early = latest < np.maximum.accumulate(earliest)
    if early.any():
        patient = int(early.argmax())
        before = int(earliest[:patient].argmax())
        raise cells.error(
            f"randomized on {cells.shown(patient)}, yet `data.order` puts this patient after "
            f"{cells.locate_row(int(cells.rows[before]))}, randomized on {cells.shown(before)}. "
            "Randomization numbers are often allotted by stratum: order by date and time first.",
            patient,
        )
