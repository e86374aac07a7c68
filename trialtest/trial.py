"""A trial's data, typed and in enrolment order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Codes = NDArray[np.int32]
Arms = NDArray[np.int8]


@dataclass(frozen=True)
class Factor:
    """A categorical column. Levels are sorted, so that the order of rows changes no code."""

    codes: Codes
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
    """One endpoint's values, NaN where missing."""

    values: Floats
    """1 or 0 for a binary endpoint, the place in `levels` from 0 for an ordinal one, else its
    own scale. For repeated measures, the target visit. For a multiply imputed table, the value
    on which all imputations agree."""
    events: Flags | None = None
    """Time to event: whether the time ended in the event. False if censored or missing."""
    exposure: Floats | None = None
    """Counts: the time at risk, above 0 wherever a count is known."""
    by_visit: Floats | None = None
    """Repeated measures: patients × the endpoint's `visits`."""
    imputed: Floats | None = None
    """Imputations × patients; for repeated measures, at the target visit."""
    pending: Flags | None = None
    """At an interim look, whose outcome is not due yet. They are not missing."""

    @property
    def known(self) -> Flags:
        return ~np.isnan(self.values)

    @property
    def informative(self) -> Flags:
        """Known, or imputed, or seen at some visit."""
        if self.imputed is not None:
            return np.asarray(~np.isnan(self.imputed[0]))
        if self.by_visit is not None:
            return np.asarray(~np.isnan(self.by_visit).all(axis=1))
        return self.known

    def among(self, kept: Flags) -> Outcome:
        """With every other patient's outcome missing."""
        return Outcome(
            np.where(kept, self.values, np.nan),
            None if self.events is None else self.events & kept,
            self.exposure,
            None if self.by_visit is None else np.where(kept[:, None], self.by_visit, np.nan),
            None if self.imputed is None else np.where(kept, self.imputed, np.nan),
        )

    def first(self, patients: int) -> Outcome:
        parts = {name: part for name, part in vars(self).items() if part is not None}
        return Outcome(
            **{k: v[:, :patients] if k == "imputed" else v[:patients] for k, v in parts.items()}
        )


@dataclass(frozen=True)
class TableCount:
    """How one table's subjects relate to the trial, for the patient flow."""

    table: str
    subjects: int
    """Before any filter."""
    not_randomized: int
    """Subjects of the table who are not patients of the trial."""
    patients_absent: int
    """Patients of the trial who have no row after the filters. They stay in the trial."""


def _by_position(patient: int) -> str:
    return f"patient {patient + 1}"


@dataclass(frozen=True)
class Trial:
    """Everyone who was randomized. Arms are indices into the protocol's `arms`."""

    assigned: Arms
    outcomes: Mapping[str, Outcome]
    factors: Mapping[str, Factor] = field(default_factory=dict)
    numbers: Mapping[str, Floats] = field(default_factory=dict)
    locate: Callable[[int], str] = _by_position
    """Names the file, row and subject of the patient at an index, for messages."""
    tables: tuple[TableCount, ...] = ()
    """The main table first. Empty for a simulated trial."""
    populations: Mapping[str, Flags] = field(default_factory=dict)
    """Who belongs to each of the protocol's `populations`."""
    drawn: bool = False
    """Whether the arms were drawn here, so that no log and no committee stands behind them."""

    @property
    def patients(self) -> int:
        return len(self.assigned)

    def first(self, patients: int) -> Trial:
        return replace(
            self,
            assigned=self.assigned[:patients],
            outcomes={name: each.first(patients) for name, each in self.outcomes.items()},
            factors={k: Factor(v.codes[:patients], v.levels) for k, v in self.factors.items()},
            numbers={name: each[:patients] for name, each in self.numbers.items()},
            populations={name: each[:patients] for name, each in self.populations.items()},
        )

    def strata(self, columns: tuple[str, ...]) -> Codes:
        """Each patient's combination of the factors `columns`, numbered from 0."""
        codes = np.zeros(self.patients, np.int64)
        for column in columns:
            factor = self.factors[column]
            codes = np.unique(codes * len(factor.levels) + factor.codes, return_inverse=True)[1]
        return codes.astype(np.int32)
