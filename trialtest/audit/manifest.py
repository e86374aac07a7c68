"""manifest.json: what went into a run, what came out, and on which software."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field

from trialtest.audit import hashing
from trialtest.audit.environment import Environment
from trialtest.audit.lock import Lock
from trialtest.audit.meaning import Meaning
from trialtest.audit.stored import Stored
from trialtest.protocol.source import MAIN

RESULTS, HTML, PDF = "results.json", "report.html", "report.pdf"
MANIFEST, BUNDLE = "manifest.json", "bundle.zip"

FileName = Annotated[str, Field(pattern=r"^[^/\x00]+$")]
OutputName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*\.[a-z]+$")]


class Fingerprint(Stored):
    sha256: str
    size: int

    @staticmethod
    def of(content: bytes) -> Fingerprint:
        return Fingerprint(sha256=hashing.of_bytes(content), size=len(content))

    def matches(self, path: Path) -> bool:
        return (
            path.is_file()
            and path.stat().st_size == self.size
            and hashing.of_file(path) == self.sha256
        )


class InputFile(Fingerprint):
    name: FileName


class Manifest(Stored):
    format: Literal[1]
    created: AwareDatetime
    is_time_overridden: bool = False
    """Whether `created` is SOURCE_DATE_EPOCH and not the time of the run."""
    command: str
    seed: int
    stream: str
    dummy_arms: bool
    protocol_sha256: str
    """Of the meaning."""
    protocol_file: InputFile | None
    data: dict[str, InputFile]
    """By table. A table that came as a DataFrame has no entry."""
    values_sha256: str
    """Of the values that were analysed, whatever they were read from."""
    report_files: dict[str, Fingerprint]
    """The sponsor's templates and logo, by their path from the protocol."""
    report: dict[str, Any] | None = None
    """The protocol's `report` section, which its meaning omits. Release 0.1.0 did not store it."""
    outputs: dict[OutputName, Fingerprint]
    locations: dict[str, str]
    """Paths from this folder to the inputs, where they disclose nothing of the machine."""
    environment: Environment
    protocol: Meaning
    lock: Lock | None

    @property
    def study_id(self) -> str | None:
        study_id: str | None = self.protocol.keys.get("study", {}).get("id")
        return study_id

    @property
    def tables(self) -> list[str]:
        """All that were read, from a file or not."""
        return [MAIN, *self.protocol.keys.get("data", {}).get("tables", ())]


class SimulationManifest(Stored):
    format: Literal[1]
    created: AwareDatetime
    command: str
    stream: str
    protocol_sha256: str
    """Of the meaning, of which the `simulation` section is no part."""
    protocol: Meaning
    simulation: dict[str, Any]
    inputs: dict[str, str]
    """The hashes of the files that the section names."""
    outputs: dict[str, Fingerprint]
    environment: Environment
    lock: Lock | None
