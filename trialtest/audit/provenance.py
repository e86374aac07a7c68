"""From a manifest, what the report prints of its own origin."""

from datetime import UTC

from trialtest.audit import hashing
from trialtest.audit.lock import Lock
from trialtest.audit.manifest import Manifest, SimulationManifest
from trialtest.report.provenance import (
    Amendment,
    ListedInput,
    ListedTimestamp,
    LockStatus,
    Provenance,
)


def provenance_of(
    manifest: Manifest | SimulationManifest, inputs: list[tuple[str, str, str]], results: bytes
) -> Provenance:
    """`inputs` are each a role, a name and a hash."""
    inputs = inputs + [("code", name, sha256) for name, sha256 in manifest.protocol.code.items()]
    return Provenance(
        results_sha256=hashing.of_bytes(results),
        protocol_sha256=manifest.protocol_sha256,
        created=manifest.created.astimezone(UTC),
        lock=_lock_status(manifest.lock) if manifest.lock else None,
        inputs=tuple(ListedInput(role=role, name=name, sha256=sha) for role, name, sha in inputs),
        versions=manifest.environment.main_versions(),
        platform=manifest.environment.platform,
        stream=manifest.stream,
        command=manifest.command,
        dummy_arms=isinstance(manifest, Manifest) and manifest.dummy_arms,
    )


def _lock_status(lock: Lock) -> LockStatus:
    first, *later = lock.entries
    amendments = tuple(
        Amendment(
            date=entry.date[:10],
            author=entry.author or "",
            reason=entry.reason or "",
            changed=entry.changed,
            unblinded=entry.unblinded,
            sha256=entry.sha256,
        )
        for entry in later
    )
    indexes = {entry.sha256: index for index, entry in enumerate(lock.entries)}
    return LockStatus(
        date=first.date[:10],
        sha256=first.protocol_sha256,
        amendments=amendments,
        unblinded_reason=(first.reason or "Not stated") if first.unblinded else None,
        timestamps=tuple(
            ListedTimestamp(
                entry_index=indexes[timestamp.entry_sha256],
                time=timestamp.format_time(),
            )
            for timestamp in lock.timestamps
        ),
    )
