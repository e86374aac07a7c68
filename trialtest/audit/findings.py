"""What `verify` found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from trialtest.audit.corrections import Correction

MAX_LISTED = 20

Status = Literal["ok", "note", "differs"]


@dataclass(frozen=True)
class Finding:
    status: Status
    subject: str
    message: str
    correction: Correction | None = None
    """The correction that explains this difference."""

    def __str__(self) -> str:
        return f"{self.subject}: {self.message}"


@dataclass
class Findings:
    all: list[Finding] = field(default_factory=list)

    def add(
        self,
        status: Status,
        subject: str,
        message: str,
        details: Sequence[object] = (),
        correction: Correction | None = None,
    ) -> None:
        lines = [message, *map(str, details[:MAX_LISTED])]
        if len(details) > MAX_LISTED:
            lines.append(f"and {len(details) - MAX_LISTED:,} more")
        self.all.append(Finding(status, subject, "\n  ".join(lines), correction))

    @property
    def differences(self) -> list[Finding]:
        return [finding for finding in self.all if finding.status == "differs"]

    @property
    def unexplained(self) -> list[Finding]:
        """The differences that no correction explains."""
        return [finding for finding in self.differences if finding.correction is None]

    @property
    def correction_ids(self) -> list[str]:
        return [finding.correction.id for finding in self.all if finding.correction]
