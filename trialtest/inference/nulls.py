"""From a null hypothesis to its replays: what is drawn again, and what the design is fed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.engine.scheme import Scheme, within_groups
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import Course
from trialtest.protocol.stopping import rule_analyses
from trialtest.statistics.base import Scorer
from trialtest.trial import Flags, Floats


def free_patients(comparison: Comparison) -> Flags | None:
    """Who may get another arm in a replay, if not everyone.

    A subgroup's null says nothing of the other patients' outcomes, which steer the design.
    """
    population = comparison.population
    if population and population.defined == "at-baseline" and comparison.steered:
        return comparison.course.trial.populations[comparison.analysis.population or ""]
    return None


def rewards(comparison: Comparison, shifts: Floats | None) -> Floats:
    """[record, arm]: what the design would have been fed, had the arms these `shifts`."""
    plan = comparison.course.plan
    if plan.outcomes is None or shifts is None:
        return plan.rewards
    moves = shifts - shifts[comparison.assigned, None]
    return plan.setting.rewards(plan.outcomes[:, None] + moves)


def arms_alike(comparison: Comparison, groups: Sequence[Sequence[int]]) -> Scheme:
    """Replays under the null that the arms within each group are alike."""
    course, analysis, free = comparison.course, comparison.analysis, free_patients(comparison)
    permitted, pools = within_groups(course.trial.assigned, groups, course.plan.arms, free)
    if free is not None:
        pools = np.where(free, pools, -1).astype(np.int32)
    looks = rule_analyses(course.protocol) if comparison.stagewise else ()
    scheme = Scheme(
        course.plan.rewards,
        permitted,
        pools if analysis.shuffle else None,
        keeps_history=any(each.definition.needs_probabilities for each in (analysis, *looks)),
    )
    design = course.protocol.design
    if analysis.shuffle and design.episode:
        return scheme.by_episode(design.episode_lengths(course.trial))
    return scheme


def arms_in_place(course: Course, moving: Flags) -> Scheme:
    """Replays that keep every arm, and shuffle the `moving` records within their arms."""
    plan, trial = course.plan, course.trial
    permitted = trial.assigned[:, None] == np.arange(plan.arms)
    # Swapping patients of different strata would give most replays the weight 0.
    factors = [c.name for c in course.protocol.design.all_columns() if c.kind == "factor"]
    pools = trial.strata(tuple(factors)) * plan.arms + trial.assigned
    return Scheme(plan.rewards, permitted, np.where(moving, pools, -1).astype(np.int32))


def null_scheme(comparison: Comparison) -> Scheme:
    """Replays under the analysis's null, before any shift."""
    if comparison.statistic.question == "drift":
        moving = comparison.on(comparison.arms) & comparison.outcome.known
        return arms_in_place(comparison.course, moving)
    levels = comparison.levels
    return arms_alike(comparison, levels.sets if levels else [comparison.arms])


def under_shift(comparison: Comparison, scheme: Scheme, shift: float) -> tuple[Scheme, Scorer]:
    """The replay test that the first compared arm adds `shift` to every outcome."""
    shifts = comparison.shifts(shift) if shift else None
    scorer = comparison.scorer(shifts)
    if comparison.stagewise:
        scorer = _in_stagewise_order(comparison.course, scorer)
    return replace(scheme, rewards=rewards(comparison, shifts)), scorer


def _in_stagewise_order(course: Course, scorer: Scorer) -> Scorer:
    """The statistic ranks the replays that stopped as the trial did. The rest are at ±∞."""
    look = course.look
    assert look is not None
    observed = look.ranks(course.observed)

    def score(replays: Replays) -> Floats:
        ahead = look.benefit_sign * (look.ranks(replays) - observed)
        return np.where(ahead == 0, scorer.score(replays), np.copysign(np.inf, ahead))

    return replace(scorer, score=score)
