"""Where a run's inputs are, without writing the author's folders into what is sent out."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from trialtest.audit import hashing, stored
from trialtest.audit.manifest import Fingerprint, Manifest
from trialtest.audit.writing import write_file
from trialtest.errors import TrialtestError

PROTOCOL = "protocol"
MAX_SEARCHED = 10_000


def of_table(table: str) -> str:
    return f"data.{table}"


def shareable(inputs: Mapping[str, Path], out: Path) -> dict[str, str]:
    """The relative paths that stay within one project's folder.

    One that climbs to the top of the disk, or above the home folder, spells out an absolute path.
    """
    out, home = out.resolve(), Path(os.path.expanduser("~")).resolve()  # noqa: PTH111 (never raises)
    paths = {}
    for role, path in inputs.items():
        shared = next((up for up in (out, *out.parents) if path.is_relative_to(up)), None)
        if shared is None or (home.is_relative_to(shared) and shared != home):
            continue
        if len(shared.parts) > 2 or path.parent == shared:
            paths[role] = Path(os.path.relpath(path, out)).as_posix()
    return paths


def get_state_directory() -> Path:
    from platformdirs import user_state_path

    return user_state_path("trialtest", appauthor=False)


def _private_record(manifest: Manifest, out: Path) -> Path:
    key = hashing.of_json([str(out.resolve()), manifest.values_sha256, manifest.protocol_sha256])
    return get_state_directory() / "inputs" / f"{key[:32]}.json"


def remember(inputs: Mapping[str, Path], manifest: Manifest, out: Path) -> None:
    """Keep the paths that the manifest must not hold in the user's own state folder."""
    private = {role: str(path) for role, path in inputs.items() if role not in manifest.locations}
    if private:
        with suppress(TrialtestError):  # Then `verify` asks for the files.
            content = json.dumps(private).encode()
            write_file(_private_record(manifest, out), [content], overwrite=True)


def recall(manifest: Manifest, out: Path) -> dict[str, Path]:
    paths = {}
    with suppress(TrialtestError):
        private = stored.read_json(_private_record(manifest, out))
        paths = {role: Path(str(path)) for role, path in private.items()}
    for role, relative in manifest.locations.items():
        if not Path(relative).anchor:
            paths[role] = Path(os.path.normpath(out.resolve() / relative))
    return paths


def files_in(folders: Iterable[Path]) -> Iterator[Path]:
    for folder in dict.fromkeys(folders):
        with suppress(OSError):
            yield from sorted(p for p in islice(folder.iterdir(), MAX_SEARCHED) if p.is_file())


def find(wanted: Fingerprint, folders: Iterable[Path]) -> Path | None:
    """A file by its content, since publishing tools rename files."""
    for path in files_in(folders):
        with suppress(TrialtestError):
            if wanted.matches(path):
                return path
    return None
