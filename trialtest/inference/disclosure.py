"""How much detail the descriptive results have. docs/privacy.md gives the reasons."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from trialtest.results import Conduct

MIN_GROUP_SIZE = 10


@dataclass(frozen=True)
class Resolution:
    coarsened: bool = True
    """Whether to round or withhold the values that can disclose one patient's arm or outcome."""
    group_ends: tuple[int, ...] = ()
    """The last patient of each allocation group. If empty, they are chosen from the trial."""

    @property
    def probability_decimals(self) -> int:
        # Nine decimals of a group's mean probability identify its sequence of arms and outcomes.
        return 2 if self.coarsened else 9

    @property
    def log_ratio_decimals(self) -> int:
        return 0 if self.coarsened else 4


DEFAULT_RESOLUTION = Resolution()


def get_stored_resolution(stored_results: Mapping[str, Any]) -> Resolution:
    """Return the resolution at which a rerun can be compared with a stored results.json."""
    try:
        conduct = Conduct.model_validate(stored_results.get("conduct"))
    except ValidationError:
        # The comparison reports what is wrong with it.
        return DEFAULT_RESOLUTION
    if conduct.coarsened:
        return DEFAULT_RESOLUTION
    return Resolution(coarsened=False, group_ends=tuple(conduct.allocation.patients))
