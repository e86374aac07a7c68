"""`trialtest lock`, `amend` and `timestamp`: the actions that write a lock."""

import getpass
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from trialtest.audit import hashing, timestamps
from trialtest.audit.lock import (
    Lock,
    append_entry,
    check_lock,
    lock_path,
    read_lock,
    write_lock,
)
from trialtest.audit.lock_history import (
    check_history,
    describe_conflict,
    format_unblinded_command,
    recover_lock,
)
from trialtest.audit.meaning import Change, Meaning, changes
from trialtest.audit.outputs import default_folder
from trialtest.audit.run_history import PriorRun, find_prior_runs
from trialtest.audit.timestamps import Timestamp, TimestampError
from trialtest.audit.writing import lock_directory
from trialtest.errors import ProtocolError, TrialtestError
from trialtest.paths import from_folder
from trialtest.protocol.loader import load

MAX_REASON = 4000
MAX_AUTHOR = 200


@dataclass(frozen=True)
class Amended:
    lock: Lock
    changes: list[Change]
    prior_run: PriorRun | None
    """The first known run with real arms."""


def lock_protocol(
    protocol_path: Path, meaning: Meaning, unblinded_reason: str | None = None
) -> Lock:
    """Lock a protocol. One that is locked already, or was at a known run, keeps its date."""
    prior_runs = _find_prior_runs(protocol_path)
    current = check_lock(protocol_path, meaning)
    amend_command = format_unblinded_command("amend", protocol_path)
    if lock := recover_lock(protocol_path.name, current, prior_runs):
        if lock.latest.protocol_sha256 != meaning.sha256:
            raise ProtocolError(
                f"{prior_runs[-1]}, and {protocol_path} differs from the lock that was recorded "
                "with the study's runs. Undo the change and lock again, or record an unblinded "
                f"amendment, which also restores that lock: {amend_command}"
            )
        if unblinded_reason is not None:
            raise ProtocolError(
                f"{protocol_path} was {lock.status}, so --unblinded cannot apply. Omit it, or "
                f"record an amendment: {amend_command}"
            )
        check_history(protocol_path, lock, prior_runs)
    elif unblinded_reason is not None:
        reason = _clean_text("--reason", unblinded_reason, MAX_REASON)
        lock = append_entry(None, meaning, reason=reason, unblinded=True)
    elif prior_runs:
        raise ProtocolError(
            f"{prior_runs[0]}, so a new lock of {protocol_path} cannot show prespecification. "
            f"To lock it with that on record: {format_unblinded_command('lock', protocol_path)}"
        )
    else:
        lock = append_entry(None, meaning)
    if lock != current:
        write_lock(protocol_path, lock)
    return lock


def amend_protocol(
    protocol_path: Path, meaning: Meaning, reason: str, author: str | None, unblinded: bool | None
) -> Amended:
    with lock_directory(protocol_path.parent):
        prior_runs = _find_prior_runs(protocol_path)
        path = lock_path(protocol_path)
        current = read_lock(path) if path.exists() else None
        if (lock := recover_lock(protocol_path.name, current, prior_runs)) is None:
            raise ProtocolError(
                f"{protocol_path} is not locked, so there is nothing to amend. "
                f"Lock it: trialtest lock {protocol_path}"
            )
        if prior_runs and unblinded is False:
            raise ProtocolError(
                f"{prior_runs[0]}, so an amendment of {protocol_path} cannot be --blinded. "
                f"Record it as unblinded: {format_unblinded_command('amend', protocol_path)}"
            )
        changed = changes(lock.latest.protocol, meaning)
        conflicts = [run for run in prior_runs if describe_conflict(protocol_path.name, lock, run)]
        # A replaced lock hides what changed since those runs, so the amendment lists that too.
        for run in conflicts:
            changed += changes(run.manifest.protocol, meaning)
        # An unblinded amendment may change nothing: it then only records the unblinding.
        if not (changed or unblinded or conflicts or lock != current):
            raise ProtocolError(
                f"{protocol_path} does not differ from its lock. Edit it first, then amend. "
                "Comments, the place of data files and the `report` section need no amendment."
            )
        changed = list({change.key: change for change in changed}.values())
        lock = append_entry(
            lock,
            meaning,
            author=_clean_text("--author", _get_login() if author is None else author, MAX_AUTHOR),
            reason=_clean_text("--reason", reason, MAX_REASON),
            unblinded=True if prior_runs else unblinded,
            changed=[change.key for change in changed],
        )
        write_lock(protocol_path, lock)
        return Amended(lock, changed, prior_runs[0] if prior_runs else None)


def require_lock(protocol_path: Path) -> Lock:
    if not lock_path(protocol_path).exists():
        raise ProtocolError(
            f"{lock_path(protocol_path)} does not exist, so there is nothing to time-stamp. "
            f"Lock the protocol: trialtest lock {protocol_path}"
        )
    return read_lock(lock_path(protocol_path))


def attach_timestamp(
    protocol_path: Path, reply_path: Path, certificate_path: Path
) -> tuple[int, Timestamp]:
    """Check an authority's reply and store it in the lock. Returns its entry's index with it."""
    certificates = timestamps.read_certificates(certificate_path)
    timestamp = timestamps.read_reply(reply_path)
    with lock_directory(protocol_path.parent):
        lock = require_lock(protocol_path)
        hashes = [entry.sha256 for entry in lock.entries]
        try:
            if timestamp.entry_sha256 not in hashes:
                raise TimestampError(f"it is for no entry of {lock_path(protocol_path)}")
            timestamp.verify_signature(certificates)
        except TimestampError as error:
            raise TimestampError(
                f"{reply_path}: {error}. Name the authority's reply to the request from "
                f"`trialtest timestamp request {protocol_path}`, and its root certificate."
            ) from error
        write_lock(protocol_path, lock.with_timestamps([timestamp]))
    return hashes.index(timestamp.entry_sha256), timestamp


def _find_prior_runs(protocol_path: Path) -> Sequence[PriorRun]:
    loaded = load(protocol_path)
    study_id = loaded.protocol.study.id
    tables = loaded.protocol.data.all_tables().values() if loaded.protocol.data else ()
    paths = [from_folder(loaded.folder, table.file) for table in tables if table.file]
    data_hashes = [
        hashing.of_file(path) for path in paths if os.access(path, os.R_OK) and path.is_file()
    ]
    return find_prior_runs(loaded.folder, default_folder(study_id), study_id, data_hashes)


def _get_login() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError, ImportError:
        return "not stated"


def _clean_text(option: str, text: str, max_length: int) -> str:
    if not 0 < len(text.strip()) <= max_length:
        raise TrialtestError(f"{option} needs some text, of at most {max_length:,} characters.")
    # Bytes that the terminal's encoding could not decode arrive as lone surrogates.
    return text.strip().encode(errors="replace").decode()
