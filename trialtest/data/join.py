"""Joins the tables by subject, and makes sure that no one randomized is lost."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from trialtest.data import codes, filters
from trialtest.data.cells import ABSENT, Cells, Index, flags, indices
from trialtest.data.table import Table, no_column
from trialtest.errors import DataError
from trialtest.protocol import Protocol
from trialtest.protocol.source import MAIN, Filter, Source
from trialtest.trial import TableCount


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, and the patient of each."""

    table: Table
    rows: Index
    patient: Index
    patients: int

    def where(self, where: Filter, key: str) -> Rows:
        if not where:
            return self
        rows = filters.keep(self.table, self.rows, where, key)
        return replace(self, rows=rows, patient=self.patient[np.searchsorted(self.rows, rows)])

    def column(self, name: str, key: str) -> Cells:
        return self.table.column(name, key).take(self.rows)

    def refuse_repeats(self, slots: Index, repeated: str, cure: str) -> None:
        """No two rows may share a slot."""
        order = np.argsort(slots, kind="stable")
        again = np.flatnonzero(slots[order][1:] == slots[order][:-1])
        if len(again):
            first, second = self.rows[order[again[0] :][:2]].tolist()
            raise DataError(
                f"{self.table.locate(second)}: the subject is repeated{repeated}: row "
                f"{first + self.table.first_row} has it too. {cure}"
            )

    def by_patient(self, name: str, key: str) -> Cells:
        """A column that has one value a patient, however many rows."""
        whole = self.table.column(name, key)
        chosen = np.full(self.patients, ABSENT)
        chosen[self.patient] = self.rows
        if np.count_nonzero(chosen != ABSENT) < len(self.rows):
            filled = ~whole.empty[self.rows]
            chosen[self.patient[filled][::-1]] = self.rows[filled][::-1]
            code = whole.encoded[0]
            whole.take(self.rows).refuse(
                filled & (code[self.rows] != code[chosen[self.patient]]),
                f"differs from another row of the subject, but {key} needs one value a patient",
                "Correct it, or narrow the rows: an endpoint has `where`, and elsewhere "
                f"`ENDPOINT.{name}` reads only that endpoint's rows.",
            )
        return whole.take(chosen)

    def one_each(self, names: list[str], key: str) -> Rows:
        """One row a patient, for columns that a long table repeats on each of them."""
        chosen, *_ = (self.by_patient(name, key).rows for name in names)
        kept = np.isin(self.rows, chosen)
        return replace(self, rows=self.rows[kept], patient=self.patient[kept])


@dataclass(frozen=True, repr=False, eq=False)
class Locator:
    """Names a patient's row in messages. It outlives the tables, and can be pickled."""

    origin: str
    rows: Index
    subjects: Any

    def __call__(self, patient: int) -> str:
        subject = self.subjects[int(patient)].as_py()
        return f"{self.origin}, row {self.rows[patient]} (subject {subject[:60]!r})"


class Join:
    """The patients are the subjects of the main table that pass its filters."""

    def __init__(self, protocol: Protocol, source: Source, tables: Mapping[str, Table]) -> None:
        self.protocol, self.source, self.tables = protocol, source, tables
        self.rows: dict[str, Rows] = {}
        self.counts: list[TableCount] = []
        self._cohort: Index
        self.subjects: Any = None
        for name in source.all_tables():
            self._add(name)

    def _subjects(self, name: str) -> Cells:
        table = self.tables[name]
        return table.column(table.request.subject, "`subject`")

    def _add(self, name: str) -> None:
        table, subjects = self.tables[name], self._subjects(name)
        rows = table.filled_rows()
        if not len(rows):
            raise DataError(f"{table.origin}: there are no rows under the header.")
        if name == MAIN:
            rows = self._cohort = filters.keep(table, rows, self.source.cohort, "data.cohort")
        key = "data.where" if name == MAIN else f"data.tables.{name}.where"
        rows = filters.keep(table, rows, table.request.options.where, key)
        kept = subjects if len(rows) == len(subjects) else subjects.take(rows)
        kept.check_defects()
        kept.refuse(kept.empty, "names no subject", "Give the subject, or remove the row.")
        if name == MAIN:
            patient, self.subjects = kept.encoded
        else:
            patient = indices(pc.index_in(kept.text, self.subjects))
            self._refuse_near_misses(kept, patient)
        joined = patient != ABSENT
        self.rows[name] = Rows(table, rows[joined], patient[joined], len(self.subjects))
        everyone = subjects.encoded[1]
        patients = len(self.subjects)
        listed = patients if name == MAIN else int(flags(pc.is_in(everyone, self.subjects)).sum())
        self.counts.append(
            TableCount(
                table=name,
                subjects=len(everyone),
                not_randomized=len(everyone) - listed,
                patients_absent=int((np.bincount(patient[joined], minlength=patients) == 0).sum()),
            )
        )

    def _refuse_near_misses(self, subjects: Cells, patient: Index) -> None:
        """A subject whose spelling changed between tables would pass for two people."""
        main = self.tables[MAIN].origin
        cure = "Spell subjects alike in all tables, and check the table's `subject`."
        if (patient == ABSENT).all():
            subjects.refuse(patient == ABSENT, f"is not in {main}, nor is any other subject", cure)
        strangers = ~flags(pc.is_in(subjects.text, self._subjects(MAIN).encoded[1]))
        if strangers.any():
            alike = flags(pc.is_in(_loosely(subjects.text), _loosely(self.subjects)))
            subjects.refuse(strangers & alike, f"is spelt almost like a subject of {main}", cure)

    def sort(self, order: Index) -> None:
        """Numbers the patients anew: `order` lists them from first to last."""
        rank = np.argsort(order)
        self.subjects = self.subjects.take(order)
        self.rows = {n: replace(rows, patient=rank[rows.patient]) for n, rows in self.rows.items()}

    def endpoint_rows(self, name: str) -> Rows:
        endpoint = self.protocol.endpoints[name]
        return self.rows[endpoint.table].where(endpoint.where, f"endpoints.{name}.where")

    def holders(self, name: str, key: str) -> list[tuple[Rows, str]]:
        """The rows that have a column, the main table's first, and the column's name there."""
        found = [(rows, name) for rows in self.rows.values() if rows.table.find(name) is not None]
        if found:
            return found
        prefix, _, rest = name.partition(".")
        endpoint, table = self.protocol.endpoints.get(prefix), self.tables.get(prefix)
        # An endpoint named like its table selects among that table's rows, so it takes precedence.
        if endpoint and rest and (not table or endpoint.table == prefix or not table.find(rest)):
            return [(self.endpoint_rows(prefix), rest)]
        if table:
            return [(self.rows[prefix], rest)]
        origins = " and ".join(table.origin for table in self.tables.values())
        raise no_column(origins, name, key, (n for t in self.tables.values() for n in t.header))

    def column(self, name: str, key: str, optional: bool = False) -> Cells:
        """One cell a patient. Tables that share the column must agree on it."""
        first, *others = (rows.by_patient(there, key) for rows, there in self.holders(name, key))
        for other in others:
            self._refuse_disagreement(first, other, name)
        absent = first.rows == ABSENT
        if absent.any() and not optional:
            raise first.error(
                f"there is no row for {self.locator()(int(absent.argmax()))}, and {key} needs a "
                f"value for everyone randomized ({absent.sum():,} lack one). Add the rows, or "
                "leave out subjects who were never randomized with `data.where`."
            )
        return first

    def _refuse_disagreement(self, first: Cells, other: Cells, name: str) -> None:
        differ = flags(pc.not_equal(first.text, other.text)) | (first.empty & ~other.empty)
        for patient in np.flatnonzero(differ).tolist():
            ours, theirs = (cells.text[patient].as_py() or "" for cells in (first, other))
            if codes.same_code(ours) != codes.same_code(theirs):
                names = [
                    f"`{n}.{name}`" for n, t in self.tables.items() if t.find(name) is not None
                ]
                raise other.error(
                    f"{other.shown(patient)} differs from {first.shown(patient)} in "
                    f"{first.origin}. Correct one, or say which counts: {' or '.join(names)}.",
                    patient,
                )

    def locator(self) -> Locator:
        main = self.rows[MAIN]
        rows = np.empty(main.patients, np.int64)
        rows[main.patient[::-1]] = main.rows[::-1] + main.table.first_row
        return Locator(main.table.origin, rows, self.subjects)

    def refuse_lost_patients(self, with_arms: bool) -> None:
        """Refuses a subject whom some table shows as randomized, but who is no patient."""
        if not any(count.not_randomized for count in self.counts):
            return
        source = self.source
        everyone = self._subjects(MAIN)
        cohort = everyone.take(self._cohort).text
        elsewhere = everyone.text.filter(pc.invert(pc.is_in(everyone.text, cohort)))
        signs = [source.arm] if with_arms else []
        for name in [*signs, *filter(None, [source.randomized_on]), source.order[0]]:
            for held, there in self.holders(name, "`data`"):
                table = held.table
                if table is self.tables[MAIN]:
                    rows = self._cohort
                else:
                    rows = filters.keep(table, table.filled_rows(), table.request.options.where, "")
                subjects = table.column(table.request.subject, "`subject`").take(rows)
                cells = table.column(there, "`data`").take(rows)
                if name in signs:
                    lost = codes.arm_index(cells, self.protocol.arms, source.arm_codes) != ABSENT
                else:
                    # A screening date or number does not show randomization; a row of the log does.
                    is_log = (
                        table is not self.tables[MAIN] and self.tables[MAIN].find(there) is None
                    )
                    lost = ~cells.empty & (is_log or name == source.randomized_on)
                lost &= ~flags(pc.is_in(subjects.text, self.subjects))
                lost &= ~flags(pc.is_in(subjects.text, elsewhere))
                cells.refuse(
                    lost,
                    "shows that the subject was randomized, yet the main table lacks the subject "
                    "or `data.where` leaves it out",
                    "Everyone randomized must be replayed. To pick an endpoint's rows, use its "
                    "own `where`; for an analysis set, `populations`; to pick one of several "
                    "separate randomizations, `data.cohort`.",
                )


def _loosely(subjects: Any) -> Any:
    text = pc.replace_substring_regex(pc.utf8_lower(subjects), r"\.0$|[-_/ ,]", "")
    return pc.replace_substring_regex(text, r"(^|\D)0+(\d)", r"\1\2")
