"""Row filters."""

import numpy as np

from trialtest.data import codes, limits, numbers
from trialtest.data.cells import ABSENT, Cells, Index
from trialtest.data.table import Table
from trialtest.errors import suggest
from trialtest.protocol.source import Condition, Filter
from trialtest.trial import Flags


def keep(table: Table, rows: Index, where: Filter, key: str) -> Index:
    """Those of `rows` that pass. A filter that keeps nothing is a mistake, and refused."""
    # Ranges come last, so that they read numbers only in the rows that the codes have picked.
    for name, condition in sorted(where.items(), key=lambda item: isinstance(item[1], Condition)):
        column = table.column(name, key)
        cells = column.take(rows)
        check_values(column, condition, key)
        rows = rows[passes(cells, condition)]
        if not len(rows):
            raise cells.error(f"no row passes {key}. Check its conditions.")
    return rows


def check_values(column: Cells, condition: str | tuple[str, ...] | Condition, key: str) -> None:
    """Raise for a listed value that no cell of `column` has, since it may be misspelt."""
    if isinstance(condition, Condition):
        values = (*(condition.one_of or ()), *condition.none_of)
        optional = condition.may_be_absent
    else:
        values, optional = (condition,) if isinstance(condition, str) else condition, ()
    if not (values := tuple(dict.fromkeys(filter(None, values)))):
        return
    matched = np.unique(codes.match(column, values))
    present = {codes.same_code(values[index]) for index in matched[matched != ABSENT]}
    for value in values:
        if value not in optional and codes.same_code(value) not in present:
            levels = sorted(column.encoded[1][: limits.MAX_LEVELS].to_pylist())
            hint = suggest(value, levels) if levels else "The column is empty."
            raise column.error(
                f"no row has {value!r}, as {key} asks. {hint} If the value need not occur, add it "
                "to `may_be_absent`, beside `one_of` or `none_of`."
            )


def passes(cells: Cells, condition: str | tuple[str, ...] | Condition) -> Flags:
    if not isinstance(condition, Condition):
        return _among(cells, (condition,) if isinstance(condition, str) else condition)
    kept: Flags = codes.match(cells, list(dict.fromkeys(condition.none_of))) == ABSENT
    if condition.one_of is not None:
        kept &= _among(cells, condition.one_of)
    if condition.empty is not None:
        kept &= cells.empty == condition.empty
    for bound, holds in (
        (condition.at_least, np.greater_equal),
        (condition.at_most, np.less_equal),
        (condition.above, np.greater),
        (condition.below, np.less),
    ):
        if bound is not None:
            kept &= holds(numbers.numbers(cells), bound)
    return kept


def _among(cells: Cells, values: tuple[str, ...]) -> Flags:
    found: Flags = codes.match(cells, list(dict.fromkeys(values))) != ABSENT
    if "" in values:
        found |= cells.empty
    return found
