"""All that a report prints beside the results and the protocol."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, kw_only=True)
class Amendment:
    date: str
    """ISO 8601."""
    author: str
    reason: str
    changed: tuple[str, ...]
    """The keys that changed, each as it should be printed, such as `analyses.primary.alpha`."""
    unblinded: bool | None
    """Whether anyone had seen unblinded data; None if the author did not say."""
    sha256: str
    """The hash to quote once this amendment was made."""


@dataclass(frozen=True, kw_only=True)
class ListedTimestamp:
    entry_index: int
    """0 for the lock itself, otherwise the number of the amendment."""
    time: str
    """By the authority's clock. ISO 8601, in UTC."""


@dataclass(frozen=True, kw_only=True)
class LockStatus:
    date: str
    """When the protocol was first locked, by the author's clock. ISO 8601."""
    sha256: str
    """The hash that was printed then."""
    amendments: tuple[Amendment, ...] = ()
    unblinded_reason: str | None = None
    """The author's reason, if the protocol was first locked after unblinding."""
    timestamps: tuple[ListedTimestamp, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ListedInput:
    role: str
    """Such as `protocol` or `data`."""
    name: str
    """Without its folder, or words such as `DataFrame`."""
    sha256: str


@dataclass(frozen=True, kw_only=True)
class Provenance:
    results_sha256: str
    """Of the bytes of results.json. `trialtest.report.stamp` reads it back from a report."""
    protocol_sha256: str
    """Of the protocol's meaning."""
    created: datetime
    """With a time zone. The report reads no clock, so this is the PDF's date too."""
    lock: LockStatus | None = None
    inputs: tuple[ListedInput, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)
    """By package, with `trialtest` and `python`."""
    platform: str = ""
    stream: str = ""
    """The name of the random stream."""
    command: str = ""
    """What reruns the analysis, with no path of the author's machine."""
    dummy_arms: bool = False
