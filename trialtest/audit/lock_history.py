"""Refuses a lock that claims more blinding than the study's earlier runs allow."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from trialtest.audit.lock import Lock, broken_link, entry_name, lock_path
from trialtest.audit.run_history import PriorRun
from trialtest.errors import ProtocolError


def check_history(protocol_path: Path, lock: Lock, prior_runs: Sequence[PriorRun]) -> None:
    for run in prior_runs:
        if conflict := describe_conflict(protocol_path.name, lock, run):
            raise ProtocolError(
                f"{lock_path(protocol_path)}: {conflict}. Restore the lock from a copy, or record "
                f"an unblinded amendment: {format_unblinded_command('amend', protocol_path)}"
            )


def format_unblinded_command(command: str, protocol_path: Path) -> str:
    return f'trialtest {command} {protocol_path} --unblinded --reason "..."'


def describe_conflict(protocol_name: str, lock: Lock, run: PriorRun) -> str | None:
    """How `lock` contradicts `run`. None if it does not, or if a later entry admits unblinding."""
    run_lock = _get_own_lock(protocol_name, lock, run)
    shared_count = _count_shared_entries(lock, run_lock)
    conflict = None
    if run_lock and shared_count < len(run_lock.entries):
        conflict = f"{run}, and this lock lacks {entry_name(shared_count)} of that run's lock"
    for index, entry in enumerate(lock.entries[shared_count:], shared_count):
        # Another protocol of the study has its own chain, so only the dates can be compared.
        if not run_lock and entry.date <= run.time.isoformat():
            continue
        if entry.unblinded:
            conflict = None
        elif conflict is None and (index == 0 or entry.unblinded is False):
            conflict = f"{run}, but {entry_name(index)} came later and does not state unblinding"
    return conflict


def recover_lock(
    protocol_name: str, lock: Lock | None, prior_runs: Sequence[PriorRun]
) -> Lock | None:
    """`lock`, with the entries that a run recorded and that were since deleted from its end."""
    for run in reversed(prior_runs):
        run_lock = _get_own_lock(protocol_name, lock, run)
        if run_lock is None or broken_link(run_lock):
            continue
        if lock is None:
            lock = run_lock
        elif _count_shared_entries(lock, run_lock) == len(lock.entries) < len(run_lock.entries):
            lock = run_lock.with_timestamps(lock.timestamps)
    return lock


def _get_own_lock(protocol_name: str, lock: Lock | None, run: PriorRun) -> Lock | None:
    """The lock of `run`, if that was a run of this protocol and not of another of the study."""
    file, run_lock = run.manifest.protocol_file, run.manifest.lock
    has_same_name = file is not None and file.name == protocol_name
    return run_lock if has_same_name or _count_shared_entries(lock, run_lock) else None


def _count_shared_entries(first: Lock | None, second: Lock | None) -> int:
    pairs = zip(first.entries if first else (), second.entries if second else (), strict=False)
    return sum(takewhile(bool, (one.sha256 == other.sha256 for one, other in pairs)))
