"""From a scheme of replays to a reference distribution: drawn, weighted or enumerated."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from trialtest.compiled.packs import whole_packs
from trialtest.compiled.replays import Replays
from trialtest.engine.enumeration import enumerate_replays
from trialtest.engine.executor import Runner
from trialtest.engine.sampling import batch_size, bytes_per_replay, draw_replays, most_in_memory
from trialtest.engine.scheme import Scheme
from trialtest.errors import ProtocolError
from trialtest.inference.conduct import Course
from trialtest.inference.reference import Reference
from trialtest.statistics.base import Scorer
from trialtest.trial import Flags, Floats

# Conditioning is refused when fewer than one replay in this many matches.
RAREST_MATCH = 1000
_PILOT = 20_000
_FEWEST_ISLANDS = 4
_MAX_PARTICLES = 50_000_000
_KEPT_BYTES = 2**28


@dataclass(frozen=True)
class Sampler:
    course: Course
    runner: Runner
    stream: str
    resamples: int | Literal["exact"]
    conditions_on_sizes: bool = False
    kept: dict[int, Replays] | None = field(default=None, compare=False)
    """Batches to use again, where the outcomes that are fed to the design cannot change them."""

    def keeping(self, scheme: Scheme) -> Sampler:
        """A sampler for many tests that differ in their outcomes alone."""
        plan = self.course.plan
        if plan.outcomes is not None or self.conditions_on_sizes:
            return self
        if (
            self.resamples != "exact"
            and self.resamples * bytes_per_replay(plan, scheme) > _KEPT_BYTES
        ):
            return self
        return replace(self, kept={})

    def reference(
        self, scheme: Scheme, scorer: Scorer, observed: Replays | None = None
    ) -> Reference:
        statistic = float(scorer.score(observed or self.course.observed)[0])
        if self.resamples == "exact":
            tree, keep = self.enumeration(scheme)
            assert tree.weights is not None
            weights = tree.weights[keep]
            values = scorer.score(tree)[keep]
            return Reference(
                statistic, values, scorer.tolerance, weights / weights.sum(), enumerated=True
            )
        if not scheme.weighted:
            values = np.empty(self.resamples + 1)
            values[0], filled = statistic, 1
            for part, keep in self.batches(scheme, scorer.score, self.resamples):
                part = part[keep]
                values[filled : filled + len(part)] = part
                filled += len(part)
            return Reference(statistic, values, scorer.tolerance)
        islands, size = self.layout(scheme)
        parts = list(self.islands(scheme, scorer.score, islands, size))
        scores, weight_rows, log_masses = map(np.array, zip(*parts, strict=True))
        # An island counts by its estimate of the normalizing constant.
        weights = (weight_rows * np.exp(log_masses - log_masses.max())[:, None]).ravel()
        values = np.where(weights > 0, scores.ravel(), statistic)
        return Reference(statistic, values, scorer.tolerance, weights / weights.sum(), islands)

    def enumeration(self, scheme: Scheme) -> tuple[Replays, Flags]:
        tree = self._once(0, lambda: enumerate_replays(self.course.plan, scheme))
        return tree, self._matches(tree)

    def batches[Result](
        self, scheme: Scheme, measure: Callable[[Replays], Result], wanted: int
    ) -> Iterator[tuple[Result, Flags]]:
        """Unweighted replays in the order of the stream, until `wanted` of them are flagged."""
        size = batch_size(self.course.plan, scheme)
        rate = self._match_rate(scheme)
        # With conditioning the total is a guess, and is renewed if it falls short.
        drawn = 0
        while wanted:
            start, drawn = drawn, drawn + whole_packs(math.ceil(wanted / rate))
            # Equal batches, as many for each worker.
            rounds = math.ceil((drawn - start) / (size * self.runner.workers))
            even = max(math.ceil((drawn - start) / (rounds * self.runner.workers)), min(size, 250))
            even = whole_packs(even)

            def work(first: int, stop: int = drawn, even: int = even) -> tuple[Result, Flags]:
                replays = self._draw(scheme, self.stream, first, min(even, stop - first))
                return measure(replays), self._matches(replays)

            for result, keep in self.runner.map(work, range(start, drawn, even)):
                keep[np.flatnonzero(keep)[wanted:]] = False
                wanted -= int(np.count_nonzero(keep))
                yield result, keep
                if not wanted:
                    return

    def layout(self, scheme: Scheme) -> tuple[int, int]:
        """The number of islands and their size. Both depend on the problem alone."""
        assert self.resamples != "exact"
        plan = self.course.plan
        total = math.ceil((self.resamples + 1) / self._match_rate(scheme))
        if total > _MAX_PARTICLES:
            raise ProtocolError(
                f"Keeping {self.resamples:,} replays with the observed arm sizes takes {total:,} "
                f"particles, above the limit of {_MAX_PARTICLES:,}. Ask for fewer `resamples`."
            )
        # An island's estimate of its own weight stays good while its size grows with the trial.
        # Once there are islands enough to show their spread, larger ones save time.
        preferred = min(
            max(500, 2 * plan.patients, min(total // 50, 2000)), most_in_memory(plan, scheme)
        )
        islands = max(min(_FEWEST_ISLANDS, total), round(total / preferred))
        size = math.ceil(total / islands)
        return islands, size if size < 100 else whole_packs(size)

    def islands[Result](
        self, scheme: Scheme, measure: Callable[[Replays], Result], islands: int, size: int
    ) -> Iterator[tuple[Result, Floats, float]]:
        """Each island's measure, weights and log mass. The observed trial leads the first."""

        def work(island: int) -> tuple[Result, Floats, float]:
            replays = self._draw(scheme, self.stream, island * size, size, pin=island == 0)
            assert replays.weights is not None
            return measure(replays), replays.weights * self._matches(replays), replays.log_mass

        return self.runner.map(work, range(islands))

    def _draw(
        self, scheme: Scheme, stream: str, first: int, count: int, pin: bool = False
    ) -> Replays:
        observed = self.course.trial.assigned if pin else None
        return self._once(
            first, lambda: draw_replays(self.course.plan, scheme, stream, first, count, observed)
        )

    def _once[Result](self, first: int, make: Callable[[], Replays]) -> Replays:
        if self.kept is None:
            return make()
        if first not in self.kept:
            self.kept[first] = make()
        return self.kept[first]

    def _matches(self, replays: Replays) -> Flags:
        keep = np.ones(replays.count, bool)
        if self.conditions_on_sizes:
            sizes = np.bincount(self.course.trial.assigned, minlength=self.course.plan.arms)
            for arm, size in enumerate(sizes[:-1]):
                keep &= (replays.arms == arm).sum(axis=0, dtype=np.int32) == size
        return keep

    def _match_rate(self, scheme: Scheme) -> float:
        """From a pilot run that never sees the observed sequence, and so cannot bias the test."""
        if not self.conditions_on_sizes:
            return 1.0
        size = min(1000, most_in_memory(self.course.plan, scheme))
        matched = drawn = 0
        while matched < 200 and drawn < _PILOT:
            replays = self._draw(scheme, f"pilot/{self.stream}", drawn, size)
            matched += int(np.count_nonzero(self._matches(replays)))
            drawn += size
        if matched * RAREST_MATCH < drawn:
            raise ProtocolError(
                f"`condition_on: arm-sizes` matched {matched} of {drawn:,} replays, fewer than one "
                f"in {RAREST_MATCH:,}. Remove `condition_on`: the test is exact without it."
            )
        return matched / drawn
