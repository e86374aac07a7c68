"""The time that is recorded."""

import os
from datetime import UTC, datetime

from trialtest.errors import TrialtestError


def read_system_time() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def is_overridden() -> bool:
    return bool(os.environ.get("SOURCE_DATE_EPOCH"))


def now() -> datetime:
    """To the second, in UTC. SOURCE_DATE_EPOCH replaces the clock, for repeatable outputs."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    if not epoch:
        return read_system_time()
    try:
        return datetime.fromtimestamp(int(epoch), UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise TrialtestError(
            f"SOURCE_DATE_EPOCH is {epoch!r}. Set it to whole seconds since 1970, or unset it."
        ) from error
