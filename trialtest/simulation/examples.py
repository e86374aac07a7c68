"""A few single trials, which show how streaky allocation can be."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from trialtest.protocol.simulation import Scenario
from trialtest.protocol.simulation_grid import by_arm
from trialtest.simulation.enrolment import enrol
from trialtest.simulation.job import Job
from trialtest.simulation.welfare import longest_run
from trialtest.simulation_results import Example

_TRIALS = 4
_PATIENTS = 2000


def examples(jobs: Sequence[Job]) -> Iterator[Example]:
    """The first trials of the first scenario whose arms are alike, and of the first other one."""
    alike = next((job for job in jobs if _alike(job)), None)
    other = next((job for job in jobs if not _alike(job)), None)
    if alike:
        yield from _first_trials(alike, alike.point.id, True)
    elif jobs[0].table is None:
        point = replace(jobs[0].point, scenario=_like_control(jobs[0]))
        yield from _first_trials(replace(jobs[0], point=point), None, True)
    if other:
        yield from _first_trials(other, other.point.id, False)


def _alike(job: Job) -> bool:
    scenario = job.point.scenario
    if scenario.table or scenario.good_arms or scenario.adversary or scenario.interactions:
        return False
    parts = [scenario.means or 0.0, *(change.add for change in scenario.changes)]
    return not any(np.ptp(by_arm(part, job.protocol.arms)) for part in parts)


def _like_control(job: Job) -> Scenario:
    scenario, arms = job.point.scenario, job.protocol.arms
    changes = [c.model_copy(update={"add": by_arm(c.add, arms)[0]}) for c in scenario.changes]
    means = by_arm(scenario.means or 0.0, arms)[0]
    shared = dict.fromkeys(arms, scenario.interactions.get(arms[0], {}))
    alike = {"means": means, "changes": tuple(changes), "interactions": shared}
    return scenario.model_copy(update={**alike, "good_arms": None, "adversary": None})


def _first_trials(job: Job, scenario: str | None, alike: bool) -> Iterator[Example]:
    for number in range(min(_TRIALS, job.point.trials)):
        course = enrol(job, number, 1)[0].course(0)
        assigned = course.trial.assigned
        shown = course.probabilities[: min(_PATIENTS, len(assigned))].round(3)
        yield Example(
            scenario=scenario,
            arms_alike=alike,
            number=number + 1,
            assigned=assigned[:_PATIENTS].tolist(),
            probabilities=dict(zip(job.protocol.arms, shown.T.tolist(), strict=True)),
            longest_run=int(longest_run(assigned[None], np.ones(len(assigned), bool))[0]),
        )
