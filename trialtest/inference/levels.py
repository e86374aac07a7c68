"""The levels of an attribute, standing in for arms in every statistic and estimate."""

from dataclasses import dataclass, replace

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.protocol import Protocol
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.attributes import alike, level_of
from trialtest.trial import Arms, Codes, Flags


@dataclass(frozen=True)
class Levels:
    sets: list[list[int]]
    """The null is that the arms within each are alike. Other arms take no part."""
    stand_ins: dict[str, int]
    """Each compared level goes by the number of its first arm that takes part."""
    label: Arms
    """By arm: its level's stand-in, or its own number if it takes no part."""
    set_of: Codes
    """By arm. −1 if it takes no part."""

    def _by_level(self, arms: list[int]) -> list[list[int]]:
        return [[a for a in arms if self.label[a] == level] for level in set(self.label[arms])]

    def had_a_choice(self, available: Flags, assigned: Arms) -> Flags:
        """Whose own set offered two levels, by `available` [patient, arm]."""
        choice = np.zeros(len(assigned), bool)
        for number, arms in enumerate(self.sets):
            offered = np.sum([available[:, own].any(axis=1) for own in self._by_level(arms)], 0)
            choice |= (self.set_of[assigned] == number) & (offered > 1)
        return choice

    def after_a_drop(self, replays: Replays) -> Flags:
        """[position, replay]: whose own set had dropped all its levels but one."""
        assert replays.dropped_at is not None
        # The last row serves the arms that take no part.
        ends = np.zeros((len(self.sets) + 1, replays.count), np.int32)
        for number, arms in enumerate(self.sets):
            gone = [replays.dropped_at[own].max(axis=0) for own in self._by_level(arms)]
            ends[number] = np.sort(gone, axis=0)[-2]
        own_ends = np.take_along_axis(ends, self.set_of[replays.arms], axis=0)
        return np.asarray(np.arange(len(replays.arms))[:, None] >= own_ends)

    def relabelled(self, replays: Replays, with_probabilities: bool) -> Replays:
        history = None
        if with_probabilities and replays.history is not None:
            # Within the patient's own set, since the null says nothing of the other sets.
            history, own = np.zeros_like(replays.history), self.set_of[replays.arms]
            for number, arms in enumerate(self.sets):
                for arm in arms:
                    history[:, self.label[arm]] += replays.history[:, arm] * (own == number)
        return replace(replays, arms=self.label[replays.arms], history=history)


def levels_of(protocol: Protocol, analysis: Analysis) -> Levels | None:
    if analysis.attribute is None:
        return None
    arms, attributes = protocol.arms, protocol.attributes
    sets = [[arms.index(arm) for arm in each] for each in alike(attributes, analysis, arms)]
    label, set_of = np.arange(len(arms), dtype=np.int8), np.full(len(arms), -1, np.int32)
    for number, each in enumerate(sets):
        set_of[each] = number
    stand_ins: dict[str, int] = {}
    for arm in np.flatnonzero(set_of >= 0).tolist():
        level = level_of(attributes, analysis.attribute, arms[arm]) or ""
        label[arm] = stand_ins.setdefault(level, arm)
    return Levels(sets, stand_ins, label, set_of)
