"""The lock beside a protocol: its meaning when it was fixed, then a chain of amendments."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from trialtest.audit import clock, hashing, stored
from trialtest.audit.meaning import Meaning, changes
from trialtest.audit.stored import Damaged, Stored
from trialtest.audit.timestamps import Timestamp, TimestampError
from trialtest.audit.writing import write_file
from trialtest.errors import ProtocolError


class Entry(Stored):
    """The locking, or one amendment."""

    date: str
    author: str | None = None
    reason: str | None = None
    unblinded: bool | None = None
    changed: tuple[str, ...] = ()
    protocol_sha256: str
    protocol: Meaning
    previous_sha256: str | None = None
    sha256: str
    """Of all the other keys, and so of every entry before this one."""

    def encode_content(self) -> bytes:
        """The bytes that `sha256` is the hash of."""
        content = self.as_written()
        del content["sha256"]
        return hashing.encode_json(content)


class Lock(Stored):
    format: Literal[1]
    entries: Annotated[tuple[Entry, ...], Field(min_length=1)]
    timestamps: tuple[Timestamp, ...] = ()
    """Outside the entries, since each is over an entry's hash."""

    def with_timestamps(self, added: Iterable[Timestamp]) -> Lock:
        new = [timestamp for timestamp in added if timestamp not in self.timestamps]
        return self.model_copy(update={"timestamps": (*self.timestamps, *new)}) if new else self

    @property
    def latest(self) -> Entry:
        return self.entries[-1]

    @property
    def status(self) -> str:
        count = len(self.entries) - 1
        amended = f", with {count} amendment{'s' * (count > 1)}" if count else ""
        unblinded = ", after unblinding" if self.entries[0].unblinded else ""
        return f"locked on {self.entries[0].date[:10]}{unblinded}{amended}"


def entry_name(index: int) -> str:
    return f"amendment {index}" if index else "the first entry"


def lock_path(protocol_path: Path) -> Path:
    return protocol_path.with_name(f"{protocol_path.name}.lock")


def read_lock(path: Path) -> Lock:
    lock = stored.read(Lock, path)
    if broken := broken_link(lock):
        raise Damaged(f"{path}: {broken}. Restore the lock from a copy.")
    return lock


def broken_link(lock: Lock) -> str | None:
    previous = None
    for index, entry in enumerate(lock.entries):
        if (
            hashing.of_bytes(entry.encode_content()) != entry.sha256
            or entry.protocol.sha256 != entry.protocol_sha256
        ):
            return f"{entry_name(index)} was changed after it was recorded"
        if entry.previous_sha256 != previous:
            return f"an amendment or entry before {entry_name(index)} was changed or removed"
        previous = entry.sha256
    hashes = {entry.sha256 for entry in lock.entries}
    for number, timestamp in enumerate(lock.timestamps, 1):
        try:
            if timestamp.entry_sha256 not in hashes:
                return f"time stamp {number} is for an entry that was changed or removed"
        except TimestampError as error:
            return f"time stamp {number} is damaged: {error}"
    return None


def check_lock(protocol_path: Path | None, meaning: Meaning) -> Lock | None:
    """The protocol's lock, if it has one. A protocol that differs from it is refused."""
    if protocol_path is None or not lock_path(protocol_path).exists():
        return None
    lock = read_lock(lock_path(protocol_path))
    if meaning.sha256 != lock.latest.protocol_sha256:
        listed = "".join(f"\n  {change}" for change in changes(lock.latest.protocol, meaning))
        raise ProtocolError(
            f"{protocol_path} differs from its lock, {lock_path(protocol_path).name}:{listed}\n"
            f'Undo the change, or record it: trialtest amend {protocol_path} --reason "..."'
        )
    return lock


def append_entry(lock: Lock | None, meaning: Meaning, **details: Any) -> Lock:
    """`lock` with one more entry, or a new lock. It is not written yet."""
    content = {
        # Never SOURCE_DATE_EPOCH: this date is a claim of prespecification.
        "date": clock.read_system_time().isoformat(),
        **details,
        **({"previous_sha256": lock.latest.sha256} if lock else {}),
        "protocol_sha256": meaning.sha256,
        "protocol": meaning.as_written(),
    }
    entry = Entry.model_validate(content | {"sha256": hashing.of_json(content)})
    if lock is None:
        return Lock(format=1, entries=(entry,))
    return lock.model_copy(update={"entries": (*lock.entries, entry)})


def write_lock(protocol_path: Path, lock: Lock) -> None:
    write_file(lock_path(protocol_path), [lock.to_bytes()], overwrite=True)
