"""Assigns a batch of trials' patients, by the engine that replays a real trial."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.engine.plan import Plan, lay_out
from trialtest.engine.sampling import draw_replays
from trialtest.engine.scheme import Scheme
from trialtest.inference.conduct import Course, with_arms
from trialtest.inference.looks import apply_final_cut_off, until_stopped
from trialtest.simulation.adversary import play_against
from trialtest.simulation.cohort import Cohort, draw_cohort
from trialtest.simulation.draws import Draws
from trialtest.simulation.job import Job
from trialtest.simulation.populations import members
from trialtest.trial import Arms, Factor, Flags, Floats, Outcome, Trial


@dataclass(frozen=True)
class Enrolled:
    """Trials in which every patient has an arm."""

    job: Job
    cohort: Cohort
    plan: Plan
    replays: Replays

    @cached_property
    def assigned(self) -> Arms:
        """[trial, patient]"""
        return np.ascontiguousarray(self.replays.arms.T)

    @cached_property
    def _numbers(self) -> dict[str, Floats]:
        return _numbers(self.job, self.cohort)

    @cached_property
    def _members(self) -> dict[str, Flags]:
        return members(self.job.protocol, self.cohort)

    def trial(self, index: int) -> Trial:
        assigned = self.assigned[index]
        own = assigned, index, np.arange(len(assigned))
        outcomes = {
            name: Outcome(each.values[own], **{k: v[own] for k, v in each.extras.items()})
            for name, each in self.cohort.outcomes.items()
        }
        trial = _trial(assigned, outcomes, self.cohort.factors, self._numbers, index)
        trial = replace(trial, populations={name: m[index] for name, m in self._members.items()})
        return with_arms(self.plan, trial, self.replays, index)

    def course(self, index: int, ignores_futility: bool = False) -> Course:
        """The trial as `run` would meet it: under a seed of its own, and up to its last look."""
        return until_stopped(self.build_final_course(index), ignores_futility)

    def build_final_course(self, index: int) -> Course:
        """The trial at its final analysis, had no earlier look stopped it."""
        whole, interim = self._whole(index), self.job.protocol.interim
        if interim is None:
            return whole
        is_by_size = interim.looks[-1].patients or interim.looks[-1].outcomes
        return whole if is_by_size and self.job.searches_size else apply_final_cut_off(whole)

    def _whole(self, index: int) -> Course:
        job, trial, plan = self.job, self.trial(index), self.plan
        seed = job.seed_of(self.cohort.draws.first + index)
        protocol = job.protocol.model_copy(update={"seed": seed})
        if plan.reads_patients or plan.virtual:
            plan = lay_out(protocol.design, plan.setting, trial)
        elif protocol.design.reads:
            plan = replace(plan, outcomes=trial.outcomes[protocol.design.reads].values)
        columns = {
            name: np.ascontiguousarray(value[..., index : index + 1])
            for name, value in vars(self.replays).items()
            if isinstance(value, np.ndarray) and name != "records"
        }
        return Course(protocol, trial, plan, replace(self.replays, records=None, **columns))  # type: ignore[arg-type]


def enrol(job: Job, first: int, count: int, keeps_history: bool = True) -> list[Enrolled]:
    """Trials `first`, `first + 1`, …: together, unless each has a schedule of its own."""
    design = job.protocol.design
    dated = any(part.reads_dates for part in design.parts())
    alone = dated or design.forced or design.unavailable or design.has_steps
    spans = [(first + each, 1) for each in range(count)] if alone else [(first, count)]
    return [_enrol(job, Draws(job.stream, *span), keeps_history) for span in spans]


def _enrol(job: Job, draws: Draws, keeps_history: bool) -> Enrolled:
    cohort, design = draw_cohort(job, draws), job.protocol.design
    plan = _plan(job, cohort)
    rewards = plan.rewards
    if design.reads:
        table = cohort.outcomes[design.reads].values.reshape(plan.arms, -1).T
        rewards = np.array(plan.setting.rewards(table), order="C")
    scheme, key = Scheme(rewards, keeps_history=keeps_history), f"{job.stream}/arms"
    records = np.arange(draws.count * job.patients, dtype=np.int32).reshape(draws.count, -1)
    records = np.ascontiguousarray(records.T)
    if job.point.scenario.adversary:
        cohort, replays = play_against(job, cohort, plan, scheme, key, records)
    else:
        replays = draw_replays(plan, scheme, key, draws.first, draws.count, records=records)
    return Enrolled(job, cohort, plan, replays)


def _plan(job: Job, cohort: Cohort) -> Plan:
    """The first trial's schedule, with rules that know the patients of all trials."""
    protocol, numbers = job.protocol, _numbers(job, cohort)
    # A rule reads outcomes for their scale alone, and arms only where they are forced.
    scales = {
        name: Outcome(np.abs(each.complete).max(axis=(0, 1)))
        for name, each in cohort.outcomes.items()
        if name == protocol.design.reads
    }
    forced = np.zeros(job.patients, np.int8)
    if protocol.design.forced:
        forced[:] = cohort.draws.uniform("forced", job.patients)[0] * len(protocol.arms)
    first = _trial(forced, scales, cohort.factors, numbers, 0)
    plan = lay_out(protocol.design, protocol.setting(), first)
    if cohort.draws.count == 1 or not plan.reads_patients:
        return plan
    nobody = np.zeros(cohort.draws.count * job.patients, np.int8)
    everyone = _trial(nobody, scales, cohort.factors, numbers, slice(None))
    phases = tuple(
        replace(phase, rule=phase.design.stratified_rule(plan.setting, everyone))
        if phase.rule.reads_patient
        else phase
        for phase in plan.phases
    )
    return replace(plan, phases=phases)


def _numbers(job: Job, cohort: Cohort) -> dict[str, Floats]:
    numbers = dict(cohort.numbers)
    for name, levels in job.numeric_levels.items():
        numbers[name] = levels[cohort.factors[name].codes]
    if cohort.enrolled_on is not None and (column := job.protocol.setting().dates):
        numbers[column] = cohort.enrolled_on
    if cohort.known_on is not None:
        numbers |= dict.fromkeys(job.known_on_columns, cohort.known_on)
    if job.copies_column:
        numbers[job.copies_column] = np.ones((cohort.draws.count, job.patients))
    return numbers


def _trial(
    assigned: Arms,
    outcomes: Mapping[str, Outcome],
    factors: Mapping[str, Factor],
    numbers: Mapping[str, Floats],
    which: int | slice,
) -> Trial:
    return Trial(
        assigned,
        outcomes,
        {name: _present(each, which) for name, each in factors.items()},
        {name: values[which].ravel() for name, values in numbers.items()},
    )


def _present(factor: Factor, which: int | slice) -> Factor:
    """With the levels that occur, as a factor is read from a file."""
    codes = factor.codes[which].ravel()
    present = np.bincount(codes, minlength=len(factor.levels)) > 0
    levels = tuple(level for level, kept in zip(factor.levels, present, strict=True) if kept)
    return Factor((present.cumsum() - 1).astype(np.int32)[codes], levels)
