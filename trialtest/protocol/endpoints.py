"""The `endpoints` section: what was measured."""

from typing import Annotated, Literal

from pydantic import Field

from trialtest.protocol.source import MAIN, Code, Filter
from trialtest.schema import Frozen, Name, Names

MAX_VISITS = 100
MAX_ORDINAL_LEVELS = 1000


class BaseEndpoint(Frozen):
    better: Literal["higher", "lower"]
    """The direction that is good for the patient."""
    title: Name | None = None
    """What the report calls it."""
    unit: Name | None = None
    """Printed beside the title."""
    table: Name = MAIN
    """The table of `data.tables` that holds the outcomes. Default: the main table."""
    where: Filter = Field(default_factory=dict)
    """The rows of that table that belong to this endpoint, such as `{PARAMCD: OS}`."""
    missing_values: Names = ()
    """Codes that stand for a missing outcome, such as -99, besides an empty cell and NA."""

    @property
    def imputed(self) -> bool:
        return False


class ColumnEndpoint(BaseEndpoint):
    """An endpoint whose outcome stands in one column."""

    column: Name
    """The column with the outcome."""
    imputation: Name | None = None
    """In a multiply imputed table, the column that numbers the imputations."""
    imputation_ignored_arm: bool = False
    """Whether the imputation never saw the arm. Only then can the table be replayed."""

    @property
    def imputed(self) -> bool:
        return self.imputation is not None


class Binary(ColumnEndpoint):
    type: Literal["binary"]
    event_value: Name = "1"
    """The code of the event."""
    non_event_value: Code | None = None
    """The code of no event, or "" for an empty cell. Default: the opposite of `event_value`."""


class Continuous(ColumnEndpoint):
    type: Literal["continuous"]
    visit: Name | None = None
    """For repeated measures, the column that names each row's visit."""
    visits: Annotated[tuple[Name, ...], Field(max_length=MAX_VISITS)] = ()
    """The visits to read, in order of time."""
    target_visit: Name | None = None
    """The visit at which the arms are compared."""


class Ordinal(ColumnEndpoint):
    type: Literal["ordinal"]
    levels: Annotated[tuple[Name, ...], Field(min_length=2, max_length=MAX_ORDINAL_LEVELS)]
    """Every category, from lowest to highest."""


class EventCount(ColumnEndpoint):
    type: Literal["count"]
    exposure: Name | None = None
    """The column with each patient's time at risk."""


class TimeToEvent(BaseEndpoint):
    type: Literal["time-to-event"]
    time: Name
    """The column with the time to the event or to censoring."""
    censored: Name | None = None
    """A column that is 0 for an event and above 0 for a censored time, as ADaM's CNSR."""
    event: Name | None = None
    """In place of `censored`: a column that is 1 for an event and 0 for a censored time."""
    event_value: Names = ()
    """Where the `event` column has other codes, those of an event, such as `[Progressed, Died]`."""
    non_event_value: Names = ()
    """With `event_value`: the codes of a censored time."""


Endpoint = Annotated[
    Binary | Continuous | Ordinal | EventCount | TimeToEvent, Field(discriminator="type")
]
