"""Detects the baseline characteristics whose values identify patients."""

import re

import numpy as np

from trialtest.inference.disclosure import MIN_GROUP_SIZE
from trialtest.protocol import Protocol
from trialtest.trial import Factor, Floats

_MAX_RARE_LEVEL_SIZE = 2
_MIN_RECORD_NUMBER = 100_000


def is_identifier_column(protocol: Protocol, name: str) -> bool:
    """Whether the protocol itself uses the column to name or to order the patients."""
    identifiers = [protocol.design.episode]
    if source := protocol.data:
        identifiers += [table.subject for table in source.all_tables().values()]
        # Later keys of `order` only break ties, and may be a site.
        identifiers += [source.order[0], source.randomized_on]
    return any(is_same_column(name, other) for other in filter(None, identifiers))


def is_same_column(first: str, second: str) -> bool:
    """The readers ignore case and separators, and accept a table's name as a prefix."""
    first, second = (re.sub(r"[-_\s]", "", name.casefold()) for name in (first, second))
    return f".{first}".endswith(f".{second}") or f".{second}".endswith(f".{first}")


def is_nearly_unique(factor: Factor) -> bool:
    sizes = np.bincount(factor.codes[factor.codes >= 0])
    sizes = sizes[sizes > 0]
    rare_level_count = np.count_nonzero(sizes <= _MAX_RARE_LEVEL_SIZE)
    return bool(2 * len(sizes) > sizes.sum() or rare_level_count >= MIN_GROUP_SIZE)


def is_serial_number(values: Floats) -> bool:
    """Whether they are nearly unique integers that are consecutive, or long and of one width.

    Measurements are often nearly unique too, but those that are so dense have ties.
    """
    values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if len(distinct) < max(MIN_GROUP_SIZE, 0.95 * len(values)) or (distinct % 1 != 0).any():
        return False
    has_one_width = len(f"{distinct[0]:.0f}") == len(f"{distinct[-1]:.0f}")
    # A measurement of that size, such as a platelet count, is rounded.
    is_record_number = distinct[0] >= _MIN_RECORD_NUMBER and has_one_width and (distinct % 10).any()
    return bool(is_record_number or np.median(np.diff(distinct)) == 1)
