"""What is redrawn under a null hypothesis, and what stays as it was observed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trialtest.compiled.batch import Constraints
from trialtest.trial import Arms, Codes, Flags, Floats


@dataclass(frozen=True)
class Scheme:
    rewards: Floats
    """[record, arm]: what the design is fed."""
    permitted: Flags | None = None
    """[position, arm]: the arms that a replay may give. All by default."""
    pools: Codes | None = None
    """Records are shuffled among positions of the same pool, and stay put where it is −1.
    There may be more records than patients: the last are left over."""
    draws_successes: bool = False
    """Whether `rewards` are chances, from which each replay draws its own outcomes."""
    keeps_history: bool = False
    resample_below: float = 0.5
    spans: Codes | None = None
    """Where whole episodes are shuffled: each one's length at its first position, else 0."""

    @property
    def weighted(self) -> bool:
        return self.permitted is not None

    def by_episode(self, lengths: Codes) -> Scheme:
        """Shuffles whole episodes of these lengths, among those whose steps are in the same pools.

        So every position keeps its permitted arms, and its place within an episode.
        """
        if self.pools is None:
            return self
        firsts, kinds = np.cumsum(lengths) - lengths, {b"": -1}
        patterns = (
            b"" if own.min() < 0 else own.tobytes() for own in np.split(self.pools, firsts[1:])
        )
        pools = np.array([kinds.setdefault(each, len(kinds)) for each in patterns], np.int32)
        spans = np.zeros_like(self.pools)
        spans[firsts] = lengths
        return replace(self, pools=pools.repeat(lengths), spans=spans)

    def keeps_in_place(self, by_record: Codes) -> bool:
        """Whether it shuffles, but only among records that are alike in this."""
        if self.pools is None or self.spans is not None or len(by_record) < len(self.pools):
            return False
        members = self._pools[0]
        together = np.diff(self.pools[members]) == 0
        return not np.diff(by_record[members], axis=0)[together].any()

    @cached_property
    def _pools(self) -> tuple[Codes, Codes, Codes]:
        pools = np.empty(0, np.int32) if self.pools is None else self.pools
        followers = np.empty(0, np.int32)
        if self.spans is not None:
            # An episode's later steps are in no pool's range. They are listed, since they move.
            followers = np.flatnonzero((self.spans == 0) & (pools >= 0)).astype(np.int32)
            pools = np.where(self.spans > 0, pools, -1)
        members = np.argsort(pools, kind="stable")[np.count_nonzero(pools < 0) :].astype(np.int32)
        start, stop = np.zeros((2, len(pools)), np.int32)
        start[members] = np.arange(len(members))
        stop[members] = np.searchsorted(pools[members], pools[members], side="right")
        return np.append(members, followers), start, stop

    def constraints(self, observed: Arms | None) -> Constraints:
        return Constraints(
            np.empty((0, 0), bool) if self.permitted is None else self.permitted,
            np.empty(0, np.int8) if observed is None else np.array(observed, np.int8),
            *self._pools,
            np.empty(0, np.int32) if self.spans is None else self.spans,
            float(self.resample_below),
        )


def within_groups(
    assigned: Arms, groups: Sequence[Sequence[int]], arms: int, free: Flags | None = None
) -> tuple[Flags | None, Codes]:
    """Each patient's permitted arms, and pool, when the arms of each group are alike.

    An arm in no group, and a patient who is not `free`, stay as observed.
    """
    label = np.arange(arms, dtype=np.int32)
    for group in groups:
        label[list(group)] = min(group)
    permitted = label[assigned, None] == label
    if free is not None:
        permitted[~free] = assigned[~free, None] == np.arange(arms)
    return None if permitted.all() else permitted, label[assigned]
