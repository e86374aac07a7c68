"""How far a simulation has come, on disk, so that it can go on after an interruption."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trialtest.audit import hashing, stored
from trialtest.audit.writing import WriteError, write_file
from trialtest.errors import TrialtestError
from trialtest.simulation.ledger import Ledger

_SECONDS_BETWEEN_SAVES = 3.0


def checkpoint_file(folder: Path, fingerprint: str) -> Path:
    """Named by what is simulated, so that another protocol never takes or replaces it."""
    return folder / f"simulation-progress-{fingerprint[:12]}.json"


@contextmanager
def kept_in(path: Path | None, fingerprint: str) -> Iterator[Ledger]:
    """A ledger that starts from the file and is saved to it, if there is a path."""
    if path is None:
        yield Ledger()
        return
    ledger, due = _read(path, fingerprint), time.monotonic() + _SECONDS_BETWEEN_SAVES

    def save(ledger: Ledger) -> None:
        jobs = ledger.to_plain()
        content = {"format": 1, "sha256": _seal(fingerprint, jobs), "jobs": jobs}
        write_file(path, [json.dumps(content).encode()], overwrite=True)

    def save_when_due(ledger: Ledger) -> None:
        nonlocal due
        if (started := time.monotonic()) >= due:
            save(ledger)
            # A large grid takes a while to save, which must stay a small part of the run.
            due = started + max(_SECONDS_BETWEEN_SAVES, 30 * (time.monotonic() - started))

    ledger.changed = save_when_due
    try:
        yield ledger
    finally:
        if ledger.entries:
            with suppress(WriteError):
                save(ledger)


def _seal(fingerprint: str, jobs: object) -> str:
    return hashing.of_bytes(json.dumps([fingerprint, jobs]).encode())


def _read(path: Path, fingerprint: str) -> Ledger:
    if not path.exists():
        return Ledger()
    with suppress(TrialtestError):
        content = stored.read_json(path)
        if content.get("sha256") == _seal(fingerprint, content.get("jobs")):
            return Ledger.from_plain(content["jobs"])
    raise stored.Damaged(f"{path} is damaged. Delete it, and the simulation starts afresh.")
