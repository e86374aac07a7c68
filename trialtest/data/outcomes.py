"""Each type of endpoint, from its rows to an `Outcome`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from trialtest.data import binary, codes, limits, numbers
from trialtest.data.cells import ABSENT, Cells, Index
from trialtest.data.join import Rows
from trialtest.data.table import fold
from trialtest.errors import DataError, suggest
from trialtest.protocol.endpoints import (
    Binary,
    Continuous,
    Endpoint,
    EventCount,
    Ordinal,
    TimeToEvent,
)
from trialtest.trial import Flags, Floats, Outcome

DERIVATION_TYPE = "DTYPE"
"""The ADaM column that marks derived rows, such as LOCF."""

_COLUMN_KEYS = ("column", "time", "censored", "event", "exposure", "visit", "imputation")


def columns(endpoint: Endpoint) -> Iterator[str]:
    yield from filter(None, (getattr(endpoint, key, None) for key in _COLUMN_KEYS))
    yield from endpoint.where


def has_several_rows(endpoint: Endpoint) -> bool:
    """Whether the endpoint's table may hold more than one row for a subject."""
    return any(getattr(endpoint, key, None) for key in ("where", "visit", "imputation"))


def has_visits(endpoint: Endpoint) -> bool:
    return isinstance(endpoint, Continuous) and endpoint.visit is not None


def read(endpoint: Endpoint, rows: Rows, key: str) -> Outcome:
    if isinstance(endpoint, TimeToEvent):
        return _time_to_event(endpoint, rows, key)
    return _from_column(endpoint, rows, key)


def _column(endpoint: Endpoint, rows: Rows, key: str, field: str) -> Cells:
    cells = rows.column(getattr(endpoint, field), f"{key}.{field}")
    return replace(cells, missing_codes=(*cells.missing_codes, *endpoint.missing_values))


def _refuse_repeats(rows: Rows, slots: Index, key: str, repeated: str = "") -> None:
    cure = f"Remove one row, or pick the endpoint's rows with {key}.where."
    rows.refuse_repeats(slots, repeated, cure)


def _spread(rows: Rows, values: Floats) -> Floats:
    by_patient = np.full(rows.patients, np.nan)
    by_patient[rows.patient] = values
    return by_patient


def _time_to_event(endpoint: TimeToEvent, rows: Rows, key: str) -> Outcome:
    _refuse_repeats(rows, rows.patient, key)
    time_cells = _column(endpoint, rows, key, "time")
    times = numbers.numbers(time_cells)
    time_cells.refuse(times < 0, "is a negative time", "Count times from randomization.")
    if endpoint.censored is not None:
        status = _column(endpoint, rows, key, "censored")
        events = 1 - binary.censoring(status)
    else:
        status = _column(endpoint, rows, key, "event")
        events = binary.status(status, endpoint, key)
    cure = "Give both, or leave both empty for a missing outcome."
    status.refuse(np.isnan(events) & ~np.isnan(times), "gives no status for a known time", cure)
    time_cells.refuse(np.isnan(times) & ~np.isnan(events), "gives no time for a known status", cure)
    return Outcome(_spread(rows, times), events=_spread(rows, events) == 1)


def _from_column(
    endpoint: Binary | Continuous | Ordinal | EventCount, rows: Rows, key: str
) -> Outcome:
    visit, visits, target = np.zeros(len(rows.rows), np.int64), 1, 0
    repeated = has_visits(endpoint)
    if isinstance(endpoint, Continuous) and repeated:
        rows, visit = _listed_visits(endpoint, rows, key)
        _check_derived_rows(endpoint, rows, key)
        visits, target = len(endpoint.visits), endpoint.visits.index(endpoint.target_visit)
    imputation, imputations = _imputations(endpoint.imputation, rows, key)
    shape = imputations, rows.patients, visits
    what = "imputations × patients × visits"
    limits.check(rows.table.origin, int(np.prod(shape)), limits.MAX_CELLS, what, "Use fewer.")
    slots = np.ravel_multi_index((imputation, rows.patient, visit), shape)
    within = " at one visit" * repeated + " in one imputation" * (endpoint.imputation is not None)
    _refuse_repeats(rows, slots, key, within)
    cells = _column(endpoint, rows, key, "column")
    table = np.full(shape, np.nan)
    table.flat[slots] = values = _values(endpoint, cells, key)
    known = np.count_nonzero(~np.isnan(table), axis=0)
    cells.refuse(
        ~np.isnan(values) & (known[rows.patient, visit] < imputations),
        "has no counterpart in some other imputation",
        "Each imputation must be complete: add the rows, or drop the unimputed copy by `where`.",
    )
    agreed = np.where((table == table[0]).all(axis=0), table[0], np.nan)
    outcome = Outcome(
        agreed[:, target].copy(),
        by_visit=agreed if repeated else None,
        imputed=table[:, :, target].copy() if endpoint.imputation else None,
    )
    if isinstance(endpoint, EventCount) and endpoint.exposure is not None:
        return replace(outcome, exposure=_exposure(endpoint.exposure, rows, ~np.isnan(values), key))
    return outcome


def _values(endpoint: Binary | Continuous | Ordinal | EventCount, cells: Cells, key: str) -> Floats:
    if isinstance(endpoint, Binary):
        return binary.events(cells, endpoint, key)
    if isinstance(endpoint, Ordinal):
        level = codes.match(cells, endpoint.levels)
        cells.refuse(
            (level == ABSENT) & ~numbers.missing(cells),
            f"is not among {key}.levels",
            lambda text: suggest(text, endpoint.levels),
        )
        return np.where(level == ABSENT, np.nan, level)
    values = numbers.numbers(cells)
    if isinstance(endpoint, EventCount):
        cells.refuse((values < 0) | (values % 1 > 0), "is not a count", "Counts are 0, 1, 2, …")
    return values


def _listed_visits(endpoint: Continuous, rows: Rows, key: str) -> tuple[Rows, Index]:
    """The rows at the listed visits, and the visit of each. Others, such as baseline, are left."""
    cells = rows.column(endpoint.visit or "", f"{key}.visit")
    visit = codes.match(cells, endpoint.visits)
    listed = visit != ABSENT
    unlisted_labels = sorted(cells.take(np.flatnonzero(~listed)).encoded[1][:1000].to_pylist())
    for index in np.setdiff1d(np.arange(len(endpoint.visits)), visit):
        # A planned visit may have no rows yet, unless the data seem to have another label for it.
        name = endpoint.visits[index]
        is_target = name == endpoint.target_visit
        if not listed.any() or any(
            _may_be_same_visit(name, label) or (is_target and re.search("[1-9]", label))
            for label in unlisted_labels
        ):
            hint = suggest(name, unlisted_labels)
            raise cells.error(f"no row has the visit {name!r} of {key}.visits. {hint}")
    if endpoint.visit not in endpoint.where:
        _refuse_misspelt_visits(cells.take(np.flatnonzero(~listed)), endpoint.visits, key)
    return replace(rows, rows=rows.rows[listed], patient=rows.patient[listed]), visit[listed]


def _may_be_same_visit(name: str, label: str) -> bool:
    """Whether both have the same number, as `Week 8` and `W08` do, or without one look alike."""
    name_numbers, label_numbers = ([*map(int, re.findall(r"\d+", text))] for text in (name, label))
    if name_numbers:
        return name_numbers == label_numbers
    return SequenceMatcher(None, name.casefold(), label.casefold()).ratio() > 0.6


def _check_derived_rows(endpoint: Continuous, rows: Rows, key: str) -> None:
    """Raise for derived rows that no filter selected: they would be analysed as observed."""
    filtered = map(fold, [*endpoint.where, *rows.table.request.options.where])
    if fold(DERIVATION_TYPE) not in filtered and rows.table.find(DERIVATION_TYPE) is not None:
        cells = rows.column(DERIVATION_TYPE, key)
        cells.refuse(
            ~numbers.missing(cells),
            "marks a derived row, which would be analysed as an observed value",
            lambda text: (
                f'Add `DTYPE: ""` to {key}.where for observed rows only, or '
                f'`DTYPE: ["", {text}]` to include these.'
            ),
        )


def _refuse_misspelt_visits(unlisted: Cells, visits: tuple[str, ...], key: str) -> None:
    """A row at `Wek 8` would otherwise pass for a missed visit."""
    index, distinct = unlisted.encoded
    by_number = {re.sub(r"[^\d-]", "", visit): visit for visit in visits}
    for position, text in enumerate(distinct.to_pylist()):
        visit = by_number.get(re.sub(r"[^\d-]", "", text), "")
        if SequenceMatcher(None, text.casefold(), visit.casefold()).ratio() > 0.8:
            unlisted.refuse(
                index == position,
                f"is spelt almost like the visit {visit!r}",
                f"Correct it, or leave it out with {key}.where.",
            )


def _imputations(column: str | None, rows: Rows, key: str) -> tuple[Index, int]:
    if column is None:
        return np.zeros(len(rows.rows), np.int64), 1
    cells = rows.column(column, f"{key}.imputation")
    cells.refuse(cells.empty, "names no imputation", "Number each row, or remove it with `where`.")
    factor = codes.factor(cells)
    count = len(factor.levels)
    limits.check(cells.origin, count, limits.MAX_IMPUTATIONS, "imputations", "Use fewer.")
    if count < 2:
        raise DataError(f"{cells.origin}: there is one imputation only. Remove {key}.imputation.")
    return factor.codes.astype(np.int64), count


def _exposure(column: str, rows: Rows, counted: Flags, key: str) -> Floats:
    cells = rows.by_patient(column, f"{key}.exposure")
    exposure = numbers.numbers(cells)
    needed = np.bincount(rows.patient[counted], minlength=rows.patients) > 0
    cells.refuse(
        (needed & ~(exposure > 0)) | (exposure < 0),
        "is no time at risk",
        "A count needs an exposure above 0: give it, or leave the count empty.",
    )
    return exposure
