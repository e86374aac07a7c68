"""SHA-256 of the things that are recorded. Stored locks and manifests depend on every byte here."""

import hashlib
import json
from pathlib import Path

from trialtest.errors import TrialtestError


def of_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def of_json(value: object) -> str:
    return of_bytes(encode_json(value))


def encode_json(value: object) -> bytes:
    """Compact ASCII JSON with sorted keys."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def of_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise TrialtestError(f"{path}: cannot be read: {error.strerror}.") from error


def of_code(path: Path) -> str:
    """Of a source file with Unix line ends, since git rewrites them on Windows."""
    try:
        return of_bytes(path.read_bytes().replace(b"\r\n", b"\n"))
    except OSError as error:
        raise TrialtestError(f"{path}: cannot be read: {error.strerror}.") from error
