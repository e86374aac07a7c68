"""Reading and writing the JSON records that are kept for years."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from trialtest.errors import TrialtestError

MAX_RECORD_BYTES = 100_000_000


class Damaged(TrialtestError):
    """A stored record is not as trialtest wrote it."""


class Stored(BaseModel):
    """Keys that a later release adds are kept, so that hashes over them still hold."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def to_bytes(self) -> bytes:
        return (json.dumps(self.as_written(), indent=1, ensure_ascii=False) + "\n").encode()


def read_json(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_RECORD_BYTES:
            raise ValueError(f"it is larger than {MAX_RECORD_BYTES // 10**6} MB")
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict):
            raise ValueError("it holds no JSON object")
    except OSError as error:
        raise TrialtestError(f"{path}: cannot be read: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise Damaged(f"{path} is damaged: {error}. Restore it from a copy.") from error
    if isinstance(content.get("format"), int) and content["format"] > 1:
        raise TrialtestError(
            f"{path} has format {content['format']}, from a later trialtest. Upgrade to read it."
        )
    return content


def read[Record: BaseModel](kind: type[Record], path: Path) -> Record:
    try:
        return kind.model_validate(read_json(path))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise Damaged(
            f"{path} is damaged at {place}: {first['msg']}. Restore it from a copy."
        ) from error
