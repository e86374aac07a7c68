"""The stopping rule applied to a trial: which look it reached, and how replays rank beside it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.engine.executor import Runner
from trialtest.errors import DataError
from trialtest.inference.assignments import AssignmentCheck, check_assignments
from trialtest.inference.boundaries import alpha_shares, efficacy_boundaries
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import Course, Reached, course_of
from trialtest.inference.cut_offs import Calendar, CutOff, monitored_patients
from trialtest.inference.look_wording import cut_off_words, describe_looks
from trialtest.inference.methods import asymptotic
from trialtest.protocol import Protocol
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.interim import Interim
from trialtest.protocol.stopping import monitor_of, rule_analyses
from trialtest.results import InterimResult, LookResult
from trialtest.statistics.base import Scorer
from trialtest.trial import Codes, Floats, Trial

# In the order in which they speak for benefit. Harm is the other side of a two-sided boundary.
HARM, FUTILITY, CONTINUE, EFFICACY = -2, -1, 0, 1
_DECISIONS = {HARM: "harm", FUTILITY: "futility", CONTINUE: "continue", EFFICACY: "efficacy"}


def benefit_sign(protocol: Protocol, analysis: Analysis) -> int:
    """Whether a larger statistic speaks for the alternative; if two-sided, for benefit."""
    if analysis.question == "group" or analysis.alternative == "greater":
        return 1
    higher = protocol.endpoints[analysis.endpoint].better == "higher"
    return 1 if analysis.alternative == "two-sided" and higher else -1


@dataclass(frozen=True)
class _Gauge:
    """One statistic of a look, turned so that higher is better."""

    comparison: Comparison

    @cached_property
    def _scorer(self) -> Scorer:
        comparison, shift = self.comparison, self.comparison.null_shift
        if comparison.analysis.margin is None or not (comparison.binary or comparison.needs_model):
            return comparison.scorer(comparison.shifts(shift) if shift else None)
        # No replay is scored with such a margin: the observed trial's statistic is enough.
        z = asymptotic(comparison).test(comparison.null_value).statistic
        return Scorer(lambda replays: np.full(replays.count, z), 0.0)

    def __call__(self, replays: Replays) -> Floats:
        course = self.comparison.course
        sign = benefit_sign(course.protocol, self.comparison.analysis)
        return sign * self._scorer.score(replays.first(course.trial.patients))

    @property
    def tolerance(self) -> float:
        return self._scorer.tolerance


@dataclass(frozen=True)
class Stage:
    """An interim look, which sees the patients and outcomes of its cut-off and no others."""

    cut_off: CutOff
    efficacy: float | None
    futility: float | None
    for_efficacy: _Gauge
    for_futility: _Gauge

    def decisions(self, replays: Replays, with_futility: bool) -> Codes:
        decided = np.full(replays.count, CONTINUE, np.int32)
        values = None
        if self.futility is not None and with_futility:
            values = self.for_futility(replays)
            decided[values < self.futility - self.for_futility.tolerance] = FUTILITY
        if self.efficacy is not None:
            if values is None or self.for_futility is not self.for_efficacy:
                values = self.for_efficacy(replays)
            analysis, bar = self.for_efficacy.comparison.analysis, self.efficacy
            bar -= self.for_efficacy.tolerance
            if analysis.alternative == "two-sided" and analysis.question == "pair":
                decided[values <= -bar] = HARM
            decided[values >= bar] = EFFICACY
        return decided


def _stages(course: Course, calendar: Calendar) -> Iterator[Stage]:
    """The interim looks, for as long as the data last."""
    protocol, interim = course.protocol, calendar.interim
    for look, efficacy in zip(
        interim.looks[:-1], efficacy_boundaries(protocol, interim), strict=False
    ):
        if (cut_off := calendar.cut_off(look)) is None:
            return
        then = replace(
            course,
            trial=calendar.as_it_stood(cut_off, look.as_it_stood),
            observed=course.observed.first(cut_off.patients),
        )
        analyses = rule_analyses(protocol)
        first, second = (_Gauge(Comparison(then, each, Runner())) for each in analyses)
        yield Stage(
            cut_off, efficacy, look.futility, first, first if analyses[0] is analyses[1] else second
        )


def _rank(stages: list[Stage], binding: bool, replays: Replays) -> Codes:
    """The stagewise order: a stop ranks the further out, up or down, the earlier it came."""
    ranks = np.zeros(replays.count, np.int32)
    for index, stage in enumerate(stages):
        decided = stage.decisions(replays, binding)
        weight = np.sign(decided) * 2 * (len(stages) - index) - (decided == HARM)
        ranks = np.where(ranks == 0, weight, ranks).astype(np.int32)
    return ranks


def _stated_look(course: Course, interim: Interim) -> int:
    """Data alone tell the look only where every look goes by the number of patients."""
    counts, patients = [look.patients for look in interim.looks], course.trial.patients
    if interim.reached:
        return interim.reached
    if all(counts) and (patients in counts or patients > (counts[-1] or 0)):
        return counts.index(patients) + 1 if patients in counts else len(counts)
    if course.trial.drawn:
        return len(counts)
    raise DataError(
        f"The data, with {patients:,} patients, do not tell which of the {len(counts)} looks they "
        "belong to. Give its number in `interim.reached`, which is no part of the lock."
    )


def checked_course(protocol: Protocol, trial: Trial) -> tuple[Course, AssignmentCheck]:
    """All assignments are checked, also those after the look that is analysed."""
    whole = course_of(protocol, trial)
    evidence = check_assignments(whole)
    return until_stopped(whole), evidence


def apply_final_cut_off(whole: Course) -> Course:
    """The data that a trial would have at its planned final analysis, if it gets that far."""
    protocol, trial = whole.protocol, whole.trial
    assert protocol.interim is not None
    look = protocol.interim.looks[-1]
    if count := look.patients or look.outcomes:
        # The final analysis waits for these patients' outcomes.
        return whole if count >= trial.patients else course_of(protocol, trial.first(count))
    calendar = Calendar(protocol, trial)
    if not look.cut_offs or (cut_off := calendar.cut_off(look)) is None:
        return whole
    if cut_off.patients < trial.patients:
        whole = course_of(protocol, trial.first(cut_off.patients))
    return replace(whole, trial=calendar.as_it_stood(cut_off, {}))


def until_stopped(whole: Course, ignores_futility: bool = False, blinded: bool = False) -> Course:
    """The trial up to the look that it reached.

    Drawn arms stop wherever the rule says; with `ignores_futility`, only where it binds.
    `blinded` checks the cut-offs alone: an error about a boundary would give the interim result.
    """
    protocol, trial, interim = whole.protocol, whole.trial, whole.protocol.interim
    if interim is None:
        return whole
    calendar, number = Calendar(protocol, trial), _stated_look(whole, interim)
    stages: list[Stage] = []
    decisions: list[int] = []
    for stage in _stages(whole, calendar):
        if stages and stage.cut_off.patients < stages[-1].cut_off.patients:
            raise DataError(f"Look {len(stages) + 1} comes before the one above it. Reorder them.")
        stages.append(stage)
        decided = CONTINUE if blinded else int(stage.decisions(whole.observed, True)[0])
        decisions.append(decided)
        stops = decided != CONTINUE and (decided != FUTILITY or interim.futility.binding)
        if len(stages) == number or (
            trial.drawn and decided != CONTINUE and (stops or not ignores_futility)
        ):
            number = len(stages)
            break
        if stops:
            raise DataError(
                f"At look {len(stages)}, after {stage.cut_off.patients:,} patients, the trial met "
                f"its boundary for {_DECISIONS[decided]}, so the protocol stops it there. Say "
                f"`interim.reached: {len(stages)}`; later patients are then reported as overrun."
            )
    final = number == len(interim.looks)
    if len(stages) < number - final and not (trial.drawn and final):
        raise DataError(
            f"The data end before the cut-off of look {len(stages) + 1}. Check `interim.reached`. "
            "If that look was moved or never held, amend the protocol."
        )
    if blinded:
        return whole
    course = whole
    if not final:
        cut_off = stages[-1].cut_off
        # The design is fed what it knew, and the analyses what the look could know.
        course = course_of(protocol, trial.first(cut_off.patients))
        course = replace(course, trial=calendar.as_it_stood(cut_off, {}))
    shares = alpha_shares(protocol, interim)
    record = InterimResult(
        monitors=interim.monitors,
        description=list(describe_looks(protocol, interim)),
        reached=number,
        decision="final" if final else _DECISIONS[decisions[-1]],
        overrun=trial.patients - course.trial.patients,
        looks=list(_records(whole, interim, stages, decisions, shares, final)),
    )
    ranks = partial(_rank, stages, interim.futility.binding)
    sign = benefit_sign(protocol, monitor_of(protocol))
    return replace(course, look=Reached(record, shares[number - 1], ranks, sign))


def _records(
    whole: Course,
    interim: Interim,
    stages: list[Stage],
    decisions: list[int],
    shares: list[float],
    final: bool,
) -> Iterator[LookResult]:
    boundaries = efficacy_boundaries(whole.protocol, interim)
    for index, (look, fraction) in enumerate(zip(interim.looks, interim.fractions(), strict=True)):
        last = index + 1 == len(interim.looks)
        planned = LookResult(
            cut_off=cut_off_words(look),
            information=fraction,
            efficacy=None if last else boundaries[index],
            final_boundary=boundaries[index] if last else None,
            futility=look.futility,
            alpha_share=shares[index],
        )
        if index < len(stages):
            stage = stages[index]
            gauges = (stage.efficacy, stage.for_efficacy), (stage.futility, stage.for_futility)
            values = [None if bar is None else gauge(whole.observed)[0] for bar, gauge in gauges]
            planned = planned.updated(
                **_counts(stage.for_efficacy.comparison.course),
                statistic=values[0],
                futility_statistic=values[1],
                decision=_DECISIONS[decisions[index]],
            )
        yield planned.updated(**_counts(whole), decision="final") if last and final else planned


def _counts(course: Course) -> dict[str, int | None]:
    outcome = course.trial.outcomes[monitor_of(course.protocol).endpoint]
    outcome = outcome.among(monitored_patients(course.protocol, course.trial))
    return {
        "patients": course.trial.patients,
        "outcomes": int(outcome.known.sum()),
        "events": None if outcome.events is None else int(outcome.events.sum()),
    }
