"""The disk cache of compiled kernels. A missing, damaged or unwritable file is a cache miss.

Numba's own cache loads machine code without a checksum. If its directory is not writable, it
falls back to one where a change to a shared kernel does not invalidate the callers.
"""

import hashlib
import inspect
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from platformdirs import user_cache_path

from trialtest.version import VERSION

_CHECKSUM_SIZE = hashlib.sha256().digest_size


@cache
def _hash_source_file(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _hash_parts(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _hash_shared_inputs() -> str:
    """Hash what the machine code of every kernel depends on."""
    sources = map(_hash_source_file, sorted(Path(__file__).parent.glob("*.py")))
    versions = VERSION, numba.__version__, llvmlite.__version__, sys.version
    return _hash_parts(*versions, *sources)


def _get_cache_file(function: Callable[..., Any]) -> Path | None:
    try:
        root = Path(numba.config.CACHE_DIR or user_cache_path("trialtest"))
    except RuntimeError:  # The user has no home directory.
        return None
    source = Path(inspect.getfile(function))
    position = function.__qualname__, function.__code__.co_firstlineno
    digest = _hash_parts(str(source), _hash_source_file(source), *position)
    return root / _hash_shared_inputs() / f"{source.stem}.{function.__name__}-{digest}.kernel"


class KernelCache(caching.Cache):  # type: ignore[misc]
    """One file a function: a SHA-256, then the machine code by signature and processor.

    Keys and code are replaced together, so concurrent writers can lose an entry but cannot pair a
    key with the code of another.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._py_func, self._name = function, repr(function)
        self._path = _get_cache_file(function)
        self._cache_path = self._path and str(self._path.parent)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        target_context.refresh()
        key = self._index_key(signature, target_context.codegen())
        if self._path is None or (entry := _read_entries(self._path).get(key)) is None:
            return None
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(entry))

    def save_overload(self, signature: Any, result: Any) -> None:
        # A dynamic global is an address, which is valid in this process only.
        if self._path is None or result.library.has_dynamic_globals:
            return
        entry = {self._index_key(signature, result.codegen): serialize.dumps(result._reduce())}
        with suppress(OSError):
            _write_entries(self._path, _read_entries(self._path) | entry)


def _compute_checksum(path: Path, payload: bytes | memoryview) -> bytes:
    """Include the file's name, so that the intact content of another file is rejected too."""
    checksum = hashlib.sha256(f"{path.parent.name}/{path.name}".encode())
    checksum.update(payload)
    return checksum.digest()


def _read_entries(path: Path) -> dict[object, bytes]:
    try:
        content = memoryview(path.read_bytes())
    except OSError:
        return {}
    checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
    return pickle.loads(payload) if checksum == _compute_checksum(path, payload) else {}


def _write_entries(path: Path, entries: dict[object, bytes]) -> None:
    payload = serialize.dumps(entries)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(_compute_checksum(path, payload) + payload)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
