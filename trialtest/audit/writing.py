"""Writes that appear whole or not at all."""

import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import SoftFileLease

from trialtest.audit import hashing
from trialtest.errors import TrialtestError

EARLIER = "earlier"
_STAGE = ".trialtest-writing-"
_ABANDONED_AFTER_SECONDS = 24 * 3600
MUTEX_FILE = ".trialtest-writing.lock"


class WriteError(TrialtestError):
    """An output could not be written."""


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other writers of `directory`, in any thread or process. It is reentrant."""
    # A marker file, unlike flock, works on network shares and leaves nothing behind.
    # As a lease, it expires if its holder is killed.
    path = directory.resolve() / MUTEX_FILE
    with _translate_os_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        with SoftFileLease(path, is_singleton=True):
            yield


@contextmanager
def _translate_os_errors(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"{target}: cannot be written: {error.strerror}. Earlier outputs are intact. "
            "Check the path, the free space and the permissions, and close any open report."
        ) from error


@contextmanager
def _stage(folder: Path, target: Path) -> Iterator[Path]:
    """A scratch folder on the same disk as the target, so that a rename is all that remains."""
    # Not mkdtemp: on Windows, files keep its private permissions when they are moved out.
    stage = folder / f"{_STAGE}{secrets.token_hex(6)}"
    try:
        with _translate_os_errors(target):
            stage.mkdir(parents=True)
            _sweep(folder)
            yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _sweep(folder: Path) -> None:
    """Remove what a killed run left."""
    for stage in folder.glob(f"{_STAGE}*"):
        with suppress(OSError):
            if time.time() - stage.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                shutil.rmtree(stage)


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("xb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())


def write_file(path: Path, chunks: Iterable[bytes], *, overwrite: bool) -> None:
    write_files({path: chunks}, overwrite=overwrite)


def write_files(contents: Mapping[Path, Iterable[bytes]], *, overwrite: bool) -> None:
    """All are whole before the first is in place. Without `overwrite`, none may change."""
    with ExitStack() as stages:
        staged = {}
        for path, chunks in contents.items():
            if path.exists() and not path.is_file():
                raise WriteError(f"{path} is not an ordinary file. Name a file to write.")
            new = staged[path] = stages.enter_context(_stage(path.parent, path)) / "new"
            _write(new, chunks)
            if not overwrite and path.exists() and hashing.of_file(path) != hashing.of_file(new):
                raise WriteError(
                    f"{path} exists, with other content. Write elsewhere, or add --overwrite."
                )
        for path, new in staged.items():
            new.replace(path)


def replace_set(
    folder: Path, files: Mapping[str, bytes], names: Sequence[str], *, keep_earlier: bool
) -> Path | None:
    """Replace those of `names` that are in `folder` by `files`, and return where they are kept.

    Everything that needs disk space happens before the first earlier file is touched, and that
    includes a whole copy of them under `earlier/`. They then leave in the reverse order of
    `names`, and the new ones arrive in its order. So old and new never stand side by side, and
    the last name marks a complete set.
    """
    with lock_directory(folder), _stage(folder, folder) as stage:
        for name, content in files.items():
            _write(stage / name, [content])
        earlier = [name for name in names if (folder / name).exists()]
        copy = _copy_aside(folder, earlier, stage) if earlier else None
        removed, placed = [], []
        try:
            for name in reversed(earlier):
                removed.append(name)
                (folder / name).replace(stage / f"old-{name}")
            for name in sorted(files, key=names.index):
                placed.append(name)
                (stage / name).replace(folder / name)
        except BaseException:
            for name in reversed(placed):
                (folder / name).unlink(missing_ok=True)
            for name in reversed(removed):
                with suppress(FileNotFoundError):
                    (stage / f"old-{name}").replace(folder / name)
            _discard(copy)
            raise
        if keep_earlier:
            return copy
        _discard(copy)
        return None


def _copy_aside(folder: Path, names: Iterable[str], stage: Path) -> Path:
    (stage / EARLIER).mkdir()
    for name in names:
        _write(stage / EARLIER / name, [(folder / name).read_bytes()])
    (folder / EARLIER).mkdir(exist_ok=True)
    places = (folder / EARLIER / f"{number:03}" for number in count(1))
    return (stage / EARLIER).rename(next(place for place in places if not place.exists()))


def _discard(copy: Path | None) -> None:
    if copy is not None:
        shutil.rmtree(copy, ignore_errors=True)
        with suppress(OSError):  # It holds other runs.
            copy.parent.rmdir()
