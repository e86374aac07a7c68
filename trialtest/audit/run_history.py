"""Finds the earlier runs of a study that used the real arms."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from trialtest.audit import hashing, locations, stored
from trialtest.audit.manifest import MANIFEST, Manifest
from trialtest.audit.writing import EARLIER, write_file
from trialtest.errors import TrialtestError


@dataclass(frozen=True)
class PriorRun:
    directory: Path
    manifest: Manifest
    time: datetime
    """In UTC. For a run under SOURCE_DATE_EPOCH, when its manifest was last written."""

    def __str__(self) -> str:
        return f"{self.directory} holds a run with real arms, of {self.time:%Y-%m-%d}"


def register_output_directory(protocol_directory: Path, output_directory: Path) -> None:
    """Note in the user's state directory where a run went, since `--out` can be anywhere."""
    target = str(output_directory.resolve())
    path = _get_index_directory(protocol_directory) / f"{hashing.of_json(target)[:32]}.json"
    # Without a writable state directory, the usual places are still searched.
    with suppress(TrialtestError):
        write_file(path, [json.dumps({"directory": target}).encode()], overwrite=True)


def find_prior_runs(
    protocol_directory: Path, output_directory: Path, study_id: str, data_hashes: Iterable[str] = ()
) -> list[PriorRun]:
    """The runs with `study_id` or with a data file among `data_hashes`, oldest first."""
    directories = [
        output_directory,
        protocol_directory,
        *(
            path.parent
            for pattern in (f"*/{MANIFEST}", f"*/*/{MANIFEST}")
            for path in protocol_directory.glob(pattern)
        ),
        *_list_registered_directories(protocol_directory),
    ]
    return select_runs(directories, study_id, data_hashes)


def select_runs(
    directories: Iterable[Path], study_id: str, data_hashes: Iterable[str] = ()
) -> list[PriorRun]:
    """Like `find_prior_runs`, in `directories` and their `earlier` subdirectories only."""
    paths = {
        path.resolve()
        for directory in directories
        for path in (directory / MANIFEST, *directory.glob(f"{EARLIER}/*/{MANIFEST}"))
    }
    runs, hashes = [], set(data_hashes)
    for path in sorted(paths):
        with suppress(TrialtestError, OSError):  # Absent, or another program's manifest.
            manifest = stored.read(Manifest, path)
            shares_data = any(file.sha256 in hashes for file in manifest.data.values())
            if not manifest.dummy_arms and (manifest.study_id == study_id or shares_data):
                time = manifest.created.astimezone(UTC)
                if manifest.is_time_overridden:
                    time = datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
                runs.append(PriorRun(path.parent, manifest, time))
    return sorted(runs, key=lambda run: run.time)


def _get_index_directory(protocol_directory: Path) -> Path:
    key = hashing.of_json(str(protocol_directory.resolve()))
    return locations.get_state_directory() / "runs" / key[:32]


def _list_registered_directories(protocol_directory: Path) -> Iterator[Path]:
    for path in _get_index_directory(protocol_directory).glob("*.json"):
        with suppress(TrialtestError, KeyError):
            yield Path(str(stored.read_json(path)["directory"]))
