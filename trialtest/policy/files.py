"""Tables of rewards and of actions, from any file that the data reader knows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trialtest.data.cells import Cells, Index, matches
from trialtest.data.files import read_table
from trialtest.data.numbers import missing, numbers, numeric
from trialtest.data.table import Request, Table, fold
from trialtest.errors import DataError, suggest
from trialtest.policy.regrets import are_not_shares
from trialtest.protocol import source
from trialtest.trial import Floats

_NUMBER = re.compile(r"[-+−.,;|\s]*\d([-+−\d.,;|\s]|[eE][-+]?\d)*")
_ACTION_NAMES = ("action", "arm", "played")
_IDENTIFIER_NAME = re.compile(
    r"(.+ )?(id|index|number|no|nr)\.?|#"
    r"|(u?subj|subject|patient|pat|participant|record|row|step|round|seq|time|date) ?(id|no)?"
)
_ARM_HINT = "Remove the column, or name each arm's column with --arm."
_DEFAULT_OPTIONS = source.Table()


class _AllColumns(Request):
    """The header is the widest row that holds only names, preferably above a row of numbers."""

    def is_requested(self, name: str) -> bool:
        return bool(name.strip())

    def get_header_priority(self, row: Sequence[str], next_row: Sequence[str]) -> int:
        if any(map(_NUMBER.fullmatch, row)):
            return 0
        return 2 if any(map(_NUMBER.fullmatch, next_row)) else 1

    def no_header(self, origin: str, widest: Sequence[str]) -> DataError:
        return DataError(
            f"{origin}: found no header row. Name each column in one, such as `A,B`. If the names "
            "are numbers, give each with --arm."
        )


class _ActionColumns(_AllColumns):
    """`known_values` are the arms, whose names occur in the header or in the data rows."""

    def get_header_priority(self, row: Sequence[str], next_row: Sequence[str]) -> int:
        arms, names = set(map(fold, self.known_values)), set(map(fold, row))
        if names.intersection(_ACTION_NAMES) or (len(arms) > 1 and arms <= names):
            return 3
        priority = super().get_header_priority(row, next_row)
        if priority == 1 and arms & names:
            return 0
        return 2 if priority and arms.intersection(map(fold, next_row)) else priority


@dataclass(frozen=True)
class _Sheet:
    table: Table
    rows: Index

    @property
    def names(self) -> list[str]:
        return [name.strip() for name in self.table.header if name.strip()]

    def column(self, name: str) -> Cells:
        return self.table.column(name, "the list of arms or --played").take(self.rows)

    def numbers(self, names: Sequence[str]) -> Floats:
        """[step, name]"""
        columns = []
        for cells in map(self.column, names):
            columns.append(numbers(cells))
            cells.refuse(np.isnan(columns[-1]), "is no number", "Every arm needs one at each step.")
        return np.array(columns).T


def _read(path: Path, request: Request) -> _Sheet:
    table = read_table(str(path), path, request)
    sheet = _Sheet(table, table.filled_rows() if table.header else np.empty(0, np.int64))
    if not len(sheet.rows):
        raise DataError(f"{path}: there are no rows below the header. Give one for each step.")
    return sheet


def _request_columns(names: Sequence[str], options: source.Table) -> Request:
    return Request(options, names[0], frozenset(map(fold, names)))


def read_rewards(
    path: Path, arms: Sequence[str] = (), options: source.Table = _DEFAULT_OPTIONS
) -> tuple[list[str], Floats]:
    """The arms, by default all columns but IDs and remarks, and their rewards as steps × arms."""
    if len(set(map(fold, arms))) < len(arms):
        raise DataError("An arm is named twice. Name each once.")
    if arms:
        return list(arms), _read(path, _request_columns(arms, options)).numbers(arms)
    sheet = _read(path, _AllColumns(options, "", frozenset()))
    names = [name for name in sheet.names if not _is_annotation(sheet.column(name))] or sheet.names
    try:
        rewards = sheet.numbers(names)
    except DataError as error:
        raise DataError(f"{error} If it is not an arm: {_ARM_HINT}") from None
    for index, name in enumerate(names):
        is_reserved = fold(name) in _ACTION_NAMES or _IDENTIFIER_NAME.fullmatch(fold(name))
        if is_reserved or _may_be_identifier(rewards, index):
            raise DataError(f"{path}, column {name}: this may not be an arm's rewards. {_ARM_HINT}")
    return names, rewards


def _is_annotation(cells: Cells) -> bool:
    """Whether a column holds only remarks, or is an identifier by both its name and its values."""
    if not matches(cells.text, r"(?is).*\d.*|y|n|yes|no|true|false").any():
        return not missing(cells).all()
    if not _IDENTIFIER_NAME.fullmatch(fold(cells.name)) or len(cells.encoded[1]) < len(cells):
        return False
    return not numeric(cells).all() or bool(matches(cells.text, r"\d+(\.0)?").all())


def _may_be_identifier(rewards: Floats, index: int) -> bool:
    """Whether a column holds distinct integers that increase, or far exceed the others."""
    column = rewards[:, index]
    if len(column) < 3 or (column % 1).any() or len(np.unique(column)) < len(column):
        return False
    other_maximum = np.delete(rewards, index, axis=1).max(initial=-np.inf)
    return bool((np.diff(column) > 0).all() or np.median(column) > max(other_maximum, 0) * 2)


def read_actions(
    path: Path,
    arms: Sequence[str],
    column: str | None,
    first: int | None,
    options: source.Table = _DEFAULT_OPTIONS,
) -> Floats:
    """The arm of each step, as a column of the rewards; or steps × arms probabilities.

    Arms are written by name, or by number if `first` is the number of the first.
    """
    request = (
        _request_columns([column], options) if column else _ActionColumns(options, "", frozenset())
    )
    sheet = _read(path, replace(request, known_values=frozenset(arms)))
    named = [name for name in sheet.names if fold(name) in _ACTION_NAMES]
    if column is None and all(map(sheet.table.find, arms)):
        shares = sheet.numbers(arms)
        if len(wrong := np.flatnonzero(are_not_shares(shares))):
            raise DataError(
                f"{sheet.table.locate(int(sheet.rows[wrong[0]]))}: these are no probabilities. "
                "They must be 0 or more, and sum to 1. For a column of arms, use --played."
            )
        return shares
    choices = [column] if column else sheet.names if len(sheet.names) == 1 else named
    if len(choices) != 1:
        raise DataError(
            f"{path}: name the column of the arms played with --played, or give a column of "
            f"probabilities for each of {', '.join(arms[:30])}."
        )
    cells = sheet.column(choices[0])
    labels = arms if first is None else [str(first + k) for k in range(len(arms))]
    places = {label.casefold(): k for k, label in enumerate(labels)}
    codes, texts = cells.encoded
    played = np.array([*(places.get(text.casefold(), -1) for text in texts.to_pylist()), -1])[codes]
    hint = " For arms by number, add --count-from 0 or 1." * (first is None)
    cells.refuse(played < 0, "is no arm", lambda text: suggest(text, labels) + hint)
    return np.asarray(played, float)
