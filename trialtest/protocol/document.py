"""The parts of a protocol that only the report reads."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from trialtest.paths import is_absolute
from trialtest.schema import Frozen, Name

Title = Annotated[str, Field(min_length=1, max_length=600)]
Paragraph = Annotated[str, Field(min_length=1, max_length=4000)]


def _relative(path: str) -> str:
    if is_absolute(path):
        raise ValueError("Give a path relative to the protocol file, so that others can rerun it.")
    return path


RelativePath = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_relative)]


class Study(Frozen):
    id: Name
    """Names the study on every page, and the default output folder."""
    title: Title | None = None
    """Heads the first page."""
    sponsor: Name | None = None
    """Printed under the title."""
    registration: Name | None = None
    """The trial's number in a public registry."""


class IntercurrentEvent(Frozen):
    event: Paragraph
    """What may happen after randomization, such as rescue medication."""
    strategy: Paragraph
    """How the estimand treats it, such as treatment policy or composite."""


class Estimand(Frozen):
    """What an analysis estimates, in words. It is printed, and changes no computation."""

    population: Paragraph | None = None
    """The patients whom the question is about."""
    treatment: Paragraph | None = None
    """The treatment conditions that are compared."""
    variable: Paragraph | None = None
    """What is measured on each patient."""
    intercurrent_events: (
        Annotated[tuple[IntercurrentEvent, ...], Field(max_length=50)] | Paragraph | None
    ) = None
    """A list of events with their strategies, or a sentence."""
    summary: Paragraph | None = None
    """The population-level summary, such as the difference in response rates."""


class DocumentControl(Frozen):
    number: Name | None = None
    """The sponsor's identifier for this report."""
    version: Name | None = None
    """Quote it, or 1.10 is read as the number 1.1."""
    status: Name | None = None
    """Such as Draft or Final."""
    confidentiality: Name | None = None
    """Printed at the foot of every page."""


class Signatory(Frozen):
    role: Name
    """Such as Trial statistician."""
    name: Name | None = None
    """Leave it out to have it written in by hand."""


class ReportOptions(Frozen):
    """The look of the report. It changes no result."""

    paper: Literal["letter", "a4"] = "letter"
    """The size of the PDF's pages."""
    logo: RelativePath | None = None
    """A PNG, JPEG or SVG file for the first page, relative to the protocol file."""
    templates: RelativePath | None = None
    """A folder whose files replace the built-in templates of the same name."""
    document: DocumentControl = DocumentControl()
    """Printed on the first page, and at the foot of every page."""
    signatures: Annotated[tuple[Signatory, ...], Field(max_length=30)] = ()
    """One line to sign for each."""
