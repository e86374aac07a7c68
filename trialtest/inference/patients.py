"""Who is in the trial: the patient flow and the baseline table."""

import numpy as np

from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import Course
from trialtest.inference.disclosure import MIN_GROUP_SIZE
from trialtest.inference.identifiers import is_identifier_column, is_nearly_unique, is_serial_number
from trialtest.inference.outcomes import describe_numbers
from trialtest.inference.terms import term
from trialtest.results import Analysed, Characteristic, Flow, PopulationResult, TableFlow
from trialtest.trial import Factor, Flags

# A factor with more levels shows its most frequent, and the rest together.
_LEVELS = 30


def _by_arm(course: Course, chosen: Flags) -> dict[str, int]:
    arms = course.protocol.arms
    counts = np.bincount(course.trial.assigned[chosen], minlength=len(arms))
    return dict(zip(arms, counts.tolist(), strict=True))


def describe_flow(course: Course) -> Flow:
    trial = course.trial
    return Flow(
        tables={
            count.table: TableFlow(
                subjects=count.subjects,
                not_randomized=count.not_randomized,
                patients_absent=count.patients_absent,
            )
            for count in trial.tables[:1] + tuple(sorted(trial.tables[1:], key=lambda c: c.table))
        },
        populations={
            name: PopulationResult(
                title=population.title or name,
                defined=population.defined,
                patients=_by_arm(course, trial.populations[name]),
            )
            for name, population in sorted(course.protocol.populations.items())
        },
    )


def describe_analysed(comparison: Comparison) -> dict[str, Analysed]:
    counted = comparison.counted
    everyone, missing, analysed = (
        np.bincount(comparison.assigned[chosen], minlength=comparison.course.plan.arms).tolist()
        for chosen in (
            counted,
            counted & ~comparison.recorded.known,
            comparison.outcome.informative,
        )
    )
    return {
        name: Analysed(patients=everyone[arm], missing=missing[arm], analysed=analysed[arm])
        for name, arm in comparison.numbered.items()
    }


def describe_characteristics(course: Course) -> dict[str, Characteristic]:
    protocol = course.protocol
    names = protocol.characteristics
    if names is None:
        names = tuple(
            column.name
            for column in protocol.columns()
            if {"factors", "strata", "covariates"} & set(column.key)
        )
    return {name: _characteristic(course, name) for name in dict.fromkeys(names)}


def _characteristic(course: Course, name: str) -> Characteristic:
    trial = course.trial
    stratifies = any(name in analysis.strata for analysis in course.protocol.analyses)
    column = trial.factors[name] if stratifies else term(course, name)
    missing = column.codes < 0 if isinstance(column, Factor) else np.isnan(column)
    coarsened = course.resolution.coarsened
    if coarsened and (
        is_identifier_column(course.protocol, name)
        or (not isinstance(column, Factor) and is_serial_number(column))
    ):
        # Not even quartiles: each is the identifier of a patient of that arm.
        return Characteristic(
            levels={},
            other_levels=_by_arm(course, ~missing),
            identifying=True,
            missing=_by_arm(course, missing),
        )
    if not isinstance(column, Factor):
        numbers = {
            arm: describe_numbers(column[trial.assigned == index])
            for index, arm in enumerate(course.protocol.arms)
        }
        return Characteristic(numbers=numbers, missing=_by_arm(course, missing))
    sizes = np.bincount(column.codes[~missing], minlength=len(column.levels))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_LEVELS])
    identifying = coarsened and is_nearly_unique(column)
    if identifying:
        shown = shown[sizes[shown] >= MIN_GROUP_SIZE]
    rest = ~missing & ~np.isin(column.codes, shown)
    return Characteristic(
        levels={column.levels[k]: _by_arm(course, column.codes == k) for k in shown},
        other_levels=_by_arm(course, rest) if rest.any() else None,
        identifying=identifying,
        missing=_by_arm(course, missing),
    )
