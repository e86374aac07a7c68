"""Runs the checks, and holds what they found."""

import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from multiprocessing import get_context

from trialtest.audit import clock, environment
from trialtest.audit.environment import Environment
from trialtest.engine.executor import Progress, Runner
from trialtest.selftest import conduct, intervals, outside, replays, safeguards
from trialtest.selftest.checks import Check, Reading, Requirement

MOST_PROCESSES = 8
"""By default. Each takes some 300 MB."""
QUICK = (
    replays.KNOWN_VALUES,
    replays.DESIGNS,
    replays.P_VALUES,
    conduct.CONDUCT,
    intervals.INTERVALS,
    outside.OUTSIDE,
    safeguards.REPEATABLE,
    safeguards.SAFEGUARDS,
)


@dataclass(frozen=True)
class Assessed:
    """One requirement, and its readings by check."""

    title: str
    statement: str
    method: str
    checks: dict[str, list[Reading]]

    @property
    def count(self) -> int:
        return sum(map(len, self.checks.values()))

    @property
    def failures(self) -> list[tuple[str, Reading]]:
        return [(name, r) for name, found in self.checks.items() for r in found if not r.passed]


@dataclass(frozen=True)
class Qualification:
    command: str
    started: datetime
    environment: Environment
    requirements: list[Assessed]

    @property
    def passed(self) -> bool:
        return not any(each.failures for each in self.requirements)


def qualify(
    requirements: list[Requirement], command: str, workers: int | None, progress: Progress
) -> Qualification:
    started, found = clock.now(), []
    workers = workers or min(os.cpu_count() or 1, MOST_PROCESSES)
    # Small trials spend their time in Python, where threads would take turns.
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        for each in requirements:
            progress(each.title, 0.0)
            runner = Runner(
                pool if each.long and workers > 1 else None, workers, progress, each.title
            )
            readings = runner.map(Check.readings, each.checks)
            checks = dict(zip((check.name for check in each.checks), readings, strict=True))
            found.append(Assessed(each.title, each.statement, each.method, checks))
    return Qualification(command, started, environment.current(), found)
