"""Cells as dates and times."""

import calendar
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trialtest.data import numbers
from trialtest.data.cells import Cells, Index, flags, indices, matches
from trialtest.trial import Flags, Floats

DAY = 86_400_000_000
"""In microseconds."""

_TRIAL_DAYS = 20 * 365
_EPOCH = datetime(1970, 1, 1)
_YEAR = r"(?:19|2[01])\d\d"
_DATE = (
    rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?|{_YEAR}[01]\d[0-3]\d|\d\d?[-/.] ?\d\d?[-/.] ?(?:{_YEAR}|\d\d)"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[-/ ]?[A-Za-z]{{3,9}}\.?,?[-/ ]?(?:{_YEAR}|\d\d)"
    rf"|[A-Za-z]{{3,9}}\.? \d\d?(?:st|nd|rd|th)?,? {_YEAR}"
)
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r" ?(?P<half>[AaPp][Mm])? ?(?P<zone>Z|UTC|GMT|(?P<hours>[-+]\d\d)(?::?(?P<minutes>\d\d))?)?"
)
_MOMENT = rf"(?P<date>{_DATE})(?:(?:[Tt:]|,? +){_CLOCK})?"
_NUMERIC_DATE = r"\d\d?[-/.] ?\d\d?[-/.] ?\d+"
_ISO_MOMENT = rf"{_YEAR}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_FORMAT_CURE = 'Write it as 2027-01-31, or give its pattern, such as "%d/%m/%Y", in `date_formats`.'


@dataclass(frozen=True)
class Moments:
    microseconds: Index
    """Since 1970, in UTC where a zone is given. 0 where missing."""
    known: Flags
    timed: Flags
    """Whether a time of day was given."""

    @property
    def days(self) -> Floats:
        return np.where(self.known, self.microseconds / DAY, np.nan)


def look_like_dates(cells: Cells) -> bool:
    return cells.is_text and bool(matches(cells.values, _MOMENT).any())


def clock_times(cells: Cells) -> Index | None:
    """Microseconds since midnight, if the column holds times of day."""
    parts = pc.extract_regex(cells.text, f"^{_CLOCK}$")
    if parts.null_count == len(cells):
        return None
    cells.refuse(flags(parts.is_null()), "is not a time of day", "Write it as 14:05:00.")
    return _clock(cells, parts)


def moments(cells: Cells, pattern: str | None) -> Moments:
    known = ~numbers.missing(cells)
    if cells.is_timestamp:
        stamps = indices(cells.values.cast(pa.int64())) * known
        return Moments(stamps, known, np.full(len(cells), (stamps % DAY).any()))
    if pattern == "days":
        days = np.nan_to_num(numbers.numbers(cells))
        cells.refuse(np.abs(days) > 1e6, "is too large for a count of days", "Correct it.")
        return Moments(np.rint(days * DAY).astype(np.int64), known, np.full(len(cells), True))
    if pattern is not None:
        stamps, read = _each_distinct(cells.text, lambda text: _by_pattern(text, pattern))
        # A workbook may hold as true dates, read as ISO 8601, what its CSV spells by the pattern.
        if read[known].all() or not matches(cells.text, r"\d{4}-\d\d-\d\d.*")[known].all():
            cells.refuse(known & ~read, f"does not fit the pattern {pattern!r}", "Correct either.")
            return Moments(stamps, known, np.full(len(cells), (stamps % DAY).any()))
    if matches(cells.text, _ISO_MOMENT).all():
        # Arrow reads the usual spelling. A fault is left for the general way to name.
        with suppress(pa.ArrowInvalid):
            stamps = indices(cells.text.cast(pa.timestamp("us")).cast(pa.int64()))
            return Moments(stamps, known, known)
    parts = pc.extract_regex(cells.text, f"^{_MOMENT}$")
    cells.refuse(
        known & flags(parts.is_null()),
        "is not a full date",
        f"{_FORMAT_CURE} For a count of days, give `days` there.",
    )
    stamps = _midnights(cells, pc.struct_field(parts, "date"), known) + _clock(cells, parts)
    return Moments(stamps, known, _given(parts, "hour"))


def _each_distinct(text: Any, parse: Callable[[str], datetime]) -> tuple[Index, Flags]:
    """Microseconds since 1970, and where `parse` succeeded."""
    encoded = text.dictionary_encode()
    stamps = np.zeros(len(encoded.dictionary) + 1, np.int64)
    read = np.zeros(len(stamps), np.bool_)
    for index, spelling in enumerate(encoded.dictionary.to_pylist()):
        with suppress(ValueError):
            stamps[index] = (parse(spelling) - _EPOCH) // timedelta(microseconds=1)
            read[index] = True
    codes = indices(encoded.indices)
    return stamps[codes], read[codes]


def _by_pattern(text: str, pattern: str) -> datetime:
    if text.isdigit():
        # A date such as 082888 that was stored as a number has lost its leading zero.
        text = text.zfill(len(date(2000, 1, 1).strftime(pattern)))
    moment = datetime.strptime(text, pattern)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _midnights(cells: Cells, text: Any, known: Flags) -> Index:
    readings = [
        _each_distinct(text, partial(_date, order=order)) for order in ("dmy", "mdy", "ymd")
    ]
    whole = [stamps for stamps, read in readings if read[known].all()]
    if not whole:
        read = max((read for _, read in readings), key=np.count_nonzero)
        cells.refuse(known & ~read, "is no date, or is spelt unlike the others", _FORMAT_CURE)
    cells.refuse(
        np.ptp(whole, axis=0) > 0,
        "leaves open which part is the day, which the month and which the year",
        _FORMAT_CURE,
    )
    _check_partial_conversion(cells, text, whole[0])
    return whole[0]


def _check_partial_conversion(cells: Cells, text: Any, microseconds: Index) -> None:
    """Excel in a US locale converts 05/03/2026 to 3 May, and leaves 25/03/2026 as text."""
    encoded = text.dictionary_encode()
    is_numeric = np.append(matches(encoded.dictionary, _NUMERIC_DATE), False)
    is_numeric = is_numeric[indices(encoded.indices)]
    if is_numeric.any() and not is_numeric.all():
        stamps = pa.array(microseconds, pa.timestamp("us"))
        day, month = indices(pc.day(stamps)), indices(pc.month(stamps))
        cells.refuse(
            ~is_numeric & (day <= 12) & (day != month),
            f"may have day and month swapped, since {cells.shown(int(is_numeric.argmax()))} in the "
            "same column has another format, as after a partial conversion by a spreadsheet",
            "Export the column again from its source, with all dates in one format.",
        )


def _date(text: str, order: str) -> datetime:
    """`order` settles only what the spelling leaves open."""
    digits = re.findall(r"\d+", text)
    if word := re.search(r"[^\W\d]{3,}", text):
        month = [month.name.startswith(word[0].upper()) for month in calendar.Month].index(True) + 1
        # 26-Jan-09 may start with the year; 26-Jan-2009 and Jan 26, 2009 cannot.
        order = "ydm" if order == "ymd" and len(digits[-1]) == 2 else "dym"
        digits.append(str(month))
    elif len(digits) == 1:
        return datetime.strptime(text, "%Y%m%d")
    elif len(digits[0]) == 4:
        order = "ymd"
    part = dict(zip(order, digits, strict=True))
    year = int(part["y"]) if len(part["y"]) == 4 else datetime.strptime(part["y"], "%y").year
    return datetime(year, int(part["m"]), int(part["d"]))


def hidden_pattern(cells: Cells) -> str | None:
    """The pattern, if whole numbers such as 82888 are evidently dates that sort otherwise."""
    first = cells.values[0].as_py()
    if not re.fullmatch(r"\d{5,8}(\.0)?", str(first)):
        return None
    distinct = cells.encoded[1]
    if not 10 <= len(distinct) <= _TRIAL_DAYS or not matches(distinct, r"\d{5,8}").all():
        return None
    for pattern in ("%m%d%y", "%d%m%y", "%m%d%Y", "%d%m%Y"):
        with suppress(ValueError):
            days = [_by_pattern(text, pattern) for text in sorted(distinct.to_pylist(), key=int)]
            spread = (
                len({day.day for day in days}) >= 7 and (max(days) - min(days)).days < _TRIAL_DAYS
            )
            if spread and days != sorted(days):
                return pattern
    return None


def _given(parts: Any, name: str) -> Flags:
    return flags(pc.not_equal(pc.struct_field(parts, name), ""))


def _clock(cells: Cells, parts: Any) -> Index:
    def part(name: str) -> Index:
        text = pc.replace_substring_regex(pc.struct_field(parts, name), r"^$|^\+", "0")
        return indices(text.fill_null("0").cast(pa.int64()))

    if not _given(parts, "hour").any():
        return np.zeros(len(cells), np.int64)
    hour, minute, second = part("hour"), part("minute"), part("second")
    half, zoned = _given(parts, "half"), _given(parts, "zone")
    wrong = (hour > np.where(half, 12, 23)) | (minute > 59) | (second > 60)
    cells.refuse(wrong, "has no valid time of day", "Correct it.")
    if zoned.any():
        cells.refuse(
            _given(parts, "hour") & ~zoned,
            "has no time zone, while others have",
            "Give all times in one zone, or each with its own.",
        )
        west = matches(pc.struct_field(parts, "hours"), "-.*")
        minute = minute - 60 * part("hours") - np.where(west, -1, 1) * part("minutes")
    if half.any():
        afternoon = matches(pc.struct_field(parts, "half"), "[Pp].")
        hour = np.where(half, hour % 12 + 12 * afternoon, hour)
    digits = pc.utf8_rpad(pc.struct_field(parts, "fraction").fill_null(""), 6, "0")
    fraction = indices(pc.utf8_slice_codeunits(digits, 0, 6).cast(pa.int64()))
    return ((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction
