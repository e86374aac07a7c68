"""Runs jobs a batch at a time, and remembers how far each has come."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from trialtest.engine.executor import Runner
from trialtest.simulation.batch import simulate_batch
from trialtest.simulation.job import Job
from trialtest.simulation.tally import Tally


@dataclass
class Ledger:
    entries: dict[str, tuple[int, Tally]] = field(default_factory=dict)
    """By job: the trials that are done, and their tally."""
    changed: Callable[[Ledger], None] | None = None

    @property
    def trials(self) -> int:
        return sum(done for done, _ in self.entries.values())

    def complete(self, name: str, job: Job, runner: Runner, show: Callable[[float], None]) -> Tally:
        done, tally = self.entries.get(name, (0, Tally()))
        firsts = range(done, job.point.trials, job.batch_size)
        results = replace(runner, progress=None).map(partial(simulate_batch, job), firsts)
        show(done / job.point.trials)
        for first, part in zip(firsts, results, strict=True):
            done, tally = min(first + job.batch_size, job.point.trials), Tally(dict(tally.sums))
            tally.merge(part)
            # One assignment, so that an interruption finds the count and the tally in step.
            self.entries[name] = done, tally
            if self.changed:
                self.changed(self)
            show(done / job.point.trials)
        return tally

    def to_plain(self) -> dict[str, Any]:
        return {name: [done, tally.to_plain()] for name, (done, tally) in self.entries.items()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Ledger:
        return cls({name: (done, Tally.from_plain(sums)) for name, (done, sums) in plain.items()})
