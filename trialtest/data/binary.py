"""Cells with two codes. Reading one the wrong way round would reverse a result."""

from collections.abc import Sequence

import numpy as np

from trialtest.data import codes, numbers
from trialtest.data.cells import ABSENT, Cells
from trialtest.protocol.endpoints import Binary, TimeToEvent
from trialtest.trial import Flags, Floats

_OPPOSITE = dict(zip((*codes.YES, *codes.NO), (*codes.NO, *codes.YES), strict=True))


def events(cells: Cells, endpoint: Binary, key: str) -> Floats:
    event, other = endpoint.event_value, endpoint.non_event_value
    is_event = codes.match(cells, [event]) == 0
    missing = numbers.missing(cells) & ~is_event
    if other is None:
        other = _other_code(cells, endpoint, is_event, missing, key)
    coded = codes.match(cells, [event, other])
    if other == "":
        coded[cells.empty] = 1
    cells.refuse(
        (coded == ABSENT) & ~missing,
        f"is neither the event ({event!r}) nor its absence ({other!r})",
        f"Correct it, list it under `missing_values`, or give {key} the `event_value` and "
        "`non_event_value` that the column uses.",
    )
    return np.where(coded == ABSENT, np.nan, 1.0 - coded)


def _other_code(cells: Cells, endpoint: Binary, is_event: Flags, missing: Flags, key: str) -> str:
    event, rest = endpoint.event_value, ~is_event & ~missing
    same = codes.same_code(event)
    if not rest.any() and not same.isdigit() and is_event.any():
        cells.refuse(
            cells.empty,
            f"may be a missing outcome or no event, since {event!r} is the only code",
            f'Give {key} `non_event_value: ""` if it is no event, else the code of no event.',
        )
    usual = _OPPOSITE.get(same)
    if not rest.any():
        return usual or f"not {event}"
    index, distinct = cells.encoded
    commonest: str = distinct[int(np.bincount(index[rest]).argmax())].as_py()
    # Where the protocol says that 1 is the event, 1 and 2 are as plain as 1 and 0.
    if same == "1" and "event_value" in endpoint.model_fields_set and is_event.any():
        usual = "2" if codes.same_code(commonest) == "2" else usual
    if usual is None and not is_event.any():
        raise cells.error(
            f"no row has {event!r}, the `event_value` of {key}; the commonest code is "
            f"{commonest!r}. Correct it or, if there was no event, give `non_event_value` too."
        )
    return usual or commonest


def indicator(cells: Cells, cure: str = "Use 1 and 0, Y and N, or true and false.") -> Floats:
    """1, 0 or NaN from 1 and 0, Y and N, or true and false."""
    return _either(cells, codes.YES, codes.NO, "is neither 1 nor 0", cure)


def status(cells: Cells, endpoint: TimeToEvent, key: str) -> Floats:
    """1 for an event, and 0 for a censored time."""
    if not endpoint.event_value:
        cure = f"Give {key} the `event_value` and `non_event_value` that the column uses."
        return indicator(cells, cure)
    fault, cure = (
        "is no listed status",
        f"Add it to the `event_value` or `non_event_value` of {key}.",
    )
    return _either(cells, endpoint.event_value, endpoint.non_event_value, fault, cure)


def _either(cells: Cells, yes: Sequence[str], no: Sequence[str], fault: str, cure: str) -> Floats:
    index = codes.match(cells, [*yes, *no])
    cells.refuse((index == ABSENT) & ~numbers.missing(cells), fault, cure)
    return np.where(index == ABSENT, np.nan, index < len(yes))


def censoring(cells: Cells) -> Floats:
    """1 if censored. ADaM numbers the reasons for censoring from 1."""
    if not numbers.numeric(cells).any():
        return indicator(cells)
    reasons = numbers.numbers(cells)
    cells.refuse(
        (reasons < 0) | (reasons % 1 > 0),
        "is no censoring code",
        "Use 0 for an event, and 1, 2, … for a censored time.",
    )
    return np.minimum(reasons, 1)
