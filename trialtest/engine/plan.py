"""A design laid out over one trial's patients: which rule applies when, and what it knows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trialtest.compiled.batch import Schedule
from trialtest.designs.adaptive import Adaptive
from trialtest.designs.base import Design, Rule, Setting
from trialtest.designs.timing import Delay, day_number, enrolment_days, patients_before
from trialtest.errors import DataError
from trialtest.trial import Arms, Codes, Flags, Floats, Trial


@dataclass(frozen=True)
class Phase:
    """Consecutive positions under one rule. It starts afresh, and first catches up."""

    design: Design
    rule: Rule
    schedule: Schedule
    stop: int
    updates: Codes
    """The positions before which the rule reads new outcomes."""

    @property
    def start(self) -> int:
        return self.schedule.first

    @cached_property
    def initial_state(self) -> Floats:
        """[cell, slot]"""
        start = np.atleast_2d(np.asarray(self.rule.start, float))
        if self.rule.cells is None:
            return start
        return np.broadcast_to(start, (int(self.rule.cells.max()) + 1, start.shape[1]))

    @property
    def slots_in_use(self) -> int:
        """For each patient, in all of their cells."""
        cells = 1 if self.rule.cells is None else self.rule.cells.shape[1]
        return int(cells * self.initial_state.shape[1])


@dataclass(frozen=True)
class Plan:
    design: Design
    setting: Setting
    phases: tuple[Phase, ...]
    outcomes: Floats | None
    """What the design read, by record; None if it ignores outcomes."""
    unavailable: Flags
    """[position, arm], apart from arms that are dropped by rule."""
    forced: Flags
    reviews: dict[int, Codes]
    """By the position before which arms may be dropped, the positions whose outcomes are known."""
    virtual: tuple[Arms, Arms] | None
    """Where the rule draws among copies of the arms: each copy's arm, and the observed copies."""

    @property
    def patients(self) -> int:
        return self.phases[-1].stop

    @property
    def arms(self) -> int:
        return len(self.setting.arms)

    @property
    def updates(self) -> int | None:
        if not isinstance(self.design, Adaptive):
            return None
        return sum(len(phase.updates) for phase in self.phases)

    @property
    def reads_patients(self) -> bool:
        return any(phase.rule.reads_patient for phase in self.phases)

    @cached_property
    def rewards(self) -> Floats:
        """[record, arm], under the null that no arm changes any outcome."""
        if self.outcomes is None:
            return np.empty((0, self.arms))
        return np.repeat(self.setting.rewards(self.outcomes)[:, None], self.arms, axis=1)


def lay_out(design: Design, setting: Setting, trial: Trial) -> Plan:
    days = enrolment_days(trial, setting.dates)
    unavailable, forced = design.unavailable_to(setting.arms, trial), design.was_forced(trial)
    if len(stranded := np.flatnonzero(unavailable.all(axis=1) & ~forced)):
        raise DataError(
            f"{trial.locate(int(stranded[0]))}: no arm is available to this patient. Check the "
            "design's `unavailable` and `open`."
        )
    virtual = design.virtual_arms(setting, trial)
    copies, drawn = virtual or (np.arange(len(setting.arms)), trial.assigned)
    reviews = _reviews(design, trial, days)
    layout = _Layout(
        setting,
        trial,
        days,
        unavailable.take(copies, axis=1)[: trial.patients * unavailable.any()],
        np.where(forced, drawn, -1).astype(np.int8),
        tuple(reviews),
    )
    starts = [(first, part) for first, part in design.stages() if first < trial.patients]
    phases, calendar_start, calendar = [], 0, None
    for (start, part), stop in zip(
        starts, [*(s for s, _ in starts[1:]), trial.patients], strict=True
    ):
        # An amendment keeps the calendar of updates unless it changes that.
        timing = (part.update_every, part.listed_updates) if isinstance(part, Adaptive) else None
        if timing != calendar:
            calendar_start, calendar = start, timing
        if start < stop:
            phases.append(layout.phase(part, start, stop, calendar_start))
    outcomes = trial.outcomes[design.reads].values if design.reads else None
    return Plan(design, setting, tuple(phases), outcomes, unavailable, forced, reviews, virtual)


def _reviews(design: Design, trial: Trial, days: Floats) -> dict[int, Codes]:
    if design.drop_arms is None:
        return {}
    positions = np.array(
        [n for n in design.drop_arms.after_patients if n < trial.patients], np.int32
    )
    first = (design.drop_arms.delay or design.outcome_delay).first_to_know(
        trial, days, positions, days[positions]
    )
    return {
        int(position): np.flatnonzero(first <= index).astype(np.int32)
        for index, position in enumerate(positions)
    }


@dataclass(frozen=True)
class _Layout:
    setting: Setting
    trial: Trial
    days: Floats
    unavailable: Flags
    forced: Arms
    reviews: tuple[int, ...]

    def _updates(self, design: Design, first: int, stop: int) -> tuple[Codes, Floats]:
        """The positions before which probabilities are computed, and the moments."""
        listed = design.listed_updates if isinstance(design, Adaptive) else None
        if listed and listed.dates:
            moments = np.array([day_number(day) for day in listed.dates])
            positions = patients_before(self.days, moments)
            return positions[positions < stop], moments[positions < stop]
        if listed:
            positions = np.array([n - 1 for n in listed.patients if n <= stop], np.int32)
        else:
            every = design.update_every if isinstance(design, Adaptive) else 1
            positions = np.arange(first, stop, every, dtype=np.int32)
        return positions, self.days[positions]

    def phase(self, design: Design, start: int, stop: int, calendar_start: int) -> Phase:
        rule, trial = design.stratified_rule(self.setting, self.trial), self.trial
        positions = np.arange(start, stop, dtype=np.int32)
        updates, moments = self._updates(design, calendar_start, stop)

        def feed(
            wanted: Flags | bool,
            delay: Delay,
            at: Codes,
            moments: Floats,
            waits: Codes | None = None,
        ) -> tuple[Codes, Codes]:
            due = np.where(wanted, delay.first_to_know(trial, self.days, at, moments), len(at))
            if waits is not None:
                due = np.maximum(due, np.searchsorted(at, waits))
            order = np.argsort(due, kind="stable")[: np.count_nonzero(due < len(at))]
            until = np.searchsorted(at[due[order]], positions, side="right")
            return order.astype(np.int32), np.append(0, until).astype(np.int32)

        if rule.deals_places:
            # A list of places starts with its phase, and a forced assignment takes none.
            own = (np.arange(trial.patients) >= start) & (self.forced < 0)
            assigns = feed(own, Delay(), positions, moments)
        else:
            assigns = feed(rule.assign is not None, Delay(), updates, moments)
        learns = feed(
            rule.learn is not None, design.outcome_delay, updates, moments, rule.learns_from
        )

        refresh = (np.diff(assigns[1]) > 0) | (np.diff(learns[1]) > 0) | rule.reads_patient
        forced, unavailable = self.forced[start:stop], self.unavailable[start:stop]
        refresh[0] = True
        refresh[1:] |= forced[:-1] >= 0
        refresh[[n - start for n in self.reviews if start <= n < stop]] = True
        if len(unavailable):
            refresh[1:] |= (unavailable[1:] != unavailable[:-1]).any(axis=1)
        pending = np.minimum(_earliest_left(*assigns, stop), _earliest_left(*learns, stop))
        floor = design.min_probability if isinstance(design, Adaptive) else 0.0
        schedule = Schedule(
            start,
            *assigns,
            *learns,
            refresh=refresh,
            pending=np.minimum(pending, positions + 1).astype(np.int32),
            unavailable=unavailable,
            forced=forced,
            floor=0.0 if rule.deals_places else float(floor),
            control_share=float(design.control_share or 0),
        )
        read = (
            np.unique(np.maximum(updates[updates >= start], start)) if rule.learn else updates[:0]
        )
        return Phase(design, rule, schedule, stop, read)


def _earliest_left(order: Codes, until: Codes, stop: int) -> Codes:
    earliest: Codes = np.minimum.accumulate(np.append(order, stop)[::-1])[::-1][until[1:]]
    return earliest
