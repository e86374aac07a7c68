"""Finished replays: what the engine hands to a statistic."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trialtest.compiled.jit import kernel
from trialtest.trial import Arms, Codes, Floats


@kernel
def _by_record(arms: Arms, records: Codes, out: Arms) -> None:
    for position in range(len(arms)):
        for b in range(arms.shape[1]):
            out[np.uint32(records[position, b]), b] = arms[position, b]


@kernel
def _hide_from(arms: Arms, ends: Codes, out: Arms) -> None:
    for position in range(len(arms)):
        given, shown = arms[position], out[position]
        for b in range(len(ends)):
            shown[b] = given[b] | -np.int8(ends[b] <= position)


@dataclass(frozen=True)
class Replays:
    arms: Arms
    """[position, replay]"""
    records: Codes | None = None
    """[position, replay]: whose record stands there. None when patients keep their order."""
    successes: Arms | None = None
    """[position, replay], where the replays drew binary outcomes of their own."""
    history: Floats | None = None
    """[position, arm, replay]: the design's probabilities, if they were kept."""
    dropped_at: Codes | None = None
    """[arm, replay]: the first position at which the arm was dropped, or the last + 1."""
    copies: Arms | None = None
    """[position, replay], where the design draws among virtual copies of the arms."""
    weights: Floats | None = None
    """None when all are equal."""
    log_mass: float = 0.0
    """The log of the factor that was taken out of `weights`."""

    @property
    def count(self) -> int:
        return int(self.arms.shape[1])

    def first(self, patients: int) -> Replays:
        """Their start, where patients keep their order."""
        history = None if self.history is None else self.history[:patients]
        return replace(self, arms=self.arms[:patients], history=history)

    def while_open(self, compared: tuple[int, ...]) -> Replays:
        """With the arm −1 from where fewer than two of these arms are left."""
        if self.dropped_at is None:
            return self
        arms = np.empty_like(self.arms)
        _hide_from(self.arms, np.sort(self.dropped_at[list(compared)], axis=0)[-2], arms)
        return replace(self, arms=arms)

    @cached_property
    def by_record(self) -> Arms:
        """[record, replay]: the arm that each patient got."""
        if self.records is None:
            return self.arms
        arms = np.empty_like(self.arms)
        _by_record(self.arms, self.records, arms)
        return arms
