"""The `data` section: where the patients' records are."""

import codecs
from typing import Annotated, Literal

from pydantic import Field

from trialtest.schema import Frozen, Name, Names, Number

MAIN = "data"
"""The name of the main table, which lists the randomized patients."""
MAX_TABLES = 50

_SAS_ENCODINGS = {
    "wlatin2": "cp1250",
    "wcyrillic": "cp1251",
    "wlatin1": "cp1252",
    "wgreek": "cp1253",
    "wturkish": "cp1254",
    "whebrew": "cp1255",
    "warabic": "cp1256",
    "wbaltic": "cp1257",
}

Code = Annotated[str, Field(max_length=200)]


class Condition(Frozen):
    """What a cell must satisfy for its row to be kept. All given parts must hold."""

    one_of: Annotated[Names, Field(min_length=1)] | None = None
    """The cell is one of these."""
    none_of: Names = ()
    """It is none of these."""
    at_least: Number | None = None
    """It is a number, this or more."""
    at_most: Number | None = None
    """It is a number, this or less."""
    above: Number | None = None
    """It is a number above this."""
    below: Number | None = None
    """It is a number below this."""
    empty: bool | None = None
    """Whether it is empty."""
    may_be_absent: Names = ()
    """Values of `one_of` or `none_of` that need not occur in the data. All others must."""


Filter = dict[Name, Code | tuple[Code, ...] | Condition]


class Table(Frozen):
    """A file of records, and how to read it."""

    file: Annotated[str, Field(min_length=1, max_length=4000)] | None = None
    """Relative to the protocol file. Leave it out when the data come with the call."""
    subject: Name | None = None
    """The column that identifies the patient. Default: as in the main table."""
    where: Filter = Field(default_factory=dict)
    """Keep the rows in which each column has this value, one of these, or meets this condition."""
    sheet: Name | None = None
    """The sheet of a workbook. Default: the only one that has the subject column."""
    encoding: Name | None = None
    """Such as `cp1252`, or SAS's `wlatin1`. Default: detected."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where numbers such as 1,234 leave it open."""
    missing_values: Names = ()
    """Codes for a missing value in this table's outcomes, covariates and numeric filters."""

    @property
    def codec(self) -> str | None:
        """Python's canonical name for `encoding`. Raises LookupError if there is none."""
        if self.encoding is None:
            return None
        return codecs.lookup(_SAS_ENCODINGS.get(self.encoding.lower(), self.encoding)).name


class Source(Table):
    """The main table, which lists the randomized patients, and the tables joined to it."""

    subject: Name
    """The column that identifies the patient."""
    order: Annotated[Names, Field(min_length=1, max_length=10)]
    """The order in time: one column, or more to break ties."""
    arm: Name
    """The column with the arm as randomized."""
    arm_codes: dict[Name, Name] = Field(default_factory=dict)
    """The arm for each code in the arm column, where the column does not hold the names."""
    randomized_on: Name | None = None
    """The column with the date of randomization. An order that contradicts it is refused."""
    date_formats: dict[Name, Name] = Field(default_factory=dict)
    """By column: a pattern such as `%d/%m/%Y`, or `days` for a count of days."""
    cohort: Filter = Field(default_factory=dict)
    """Where the file holds several separate randomizations, the rows of this one."""
    tables: Annotated[dict[Name, Table], Field(max_length=MAX_TABLES)] = Field(default_factory=dict)
    """More tables, by a name of your choice, joined to the main one by subject."""

    def all_tables(self) -> dict[str, Table]:
        return {MAIN: self, **self.tables}
