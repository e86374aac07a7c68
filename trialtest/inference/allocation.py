"""The allocation over time, in groups whose counts determine no patient's arm or outcome.

A boundary is a number of patients: boundary 10 lies between the tenth and the eleventh.
"""

import math
from collections.abc import Iterator

import numpy as np

from trialtest.designs.adaptive import Adaptive
from trialtest.designs.logged import Logged
from trialtest.designs.simple import Simple
from trialtest.engine.plan import Phase
from trialtest.inference.conduct import Course
from trialtest.inference.disclosure import MIN_GROUP_SIZE
from trialtest.results import Allocation

_MAX_GROUP_COUNT = 100
# With a minimum of one, a split that is not made would show that a group has a single arm.
_MIN_MINORITY_COUNT = 2
# Under a deterministic rule, an earlier count often implies the outcomes of the first patients.
_FIRST_DETERMINISTIC_BOUNDARY = 100


def describe_allocation(course: Course) -> Allocation:
    arms, trial, resolution = course.protocol.arms, course.trial, course.resolution
    edges = np.array([0, *resolution.group_ends])
    if edges[-1] != trial.patients or (np.diff(edges) <= 0).any():
        edges = np.array([0, *_choose_boundaries(course), trial.patients])
    sizes = np.diff(edges)
    means = np.add.reduceat(course.probabilities, edges[:-1]) / sizes[:, None]
    # The offset keeps a mean such as 0.125 off the edge of its rounding, on every platform.
    offset = 1e-9 if resolution.coarsened else 0.0
    probabilities = (means + offset).round(resolution.probability_decimals).T.tolist()
    if resolution.coarsened and not _has_fixed_start(course):
        probabilities = [[None, *by_group[1:]] for by_group in probabilities]
    cells = np.repeat(np.arange(len(sizes)), sizes) * len(arms) + trial.assigned
    counts = np.bincount(cells, minlength=len(sizes) * len(arms)).reshape(-1, len(arms))
    shares = counts.cumsum(axis=0) / edges[1:, None]
    return Allocation(
        patients=edges[1:].tolist(),
        probabilities=dict(zip(arms, probabilities, strict=True)),
        shares=dict(zip(arms, shares.T.tolist(), strict=True)),
    )


def _has_fixed_start(course: Course) -> bool:
    """Whether the design ignores outcomes for the first MIN_GROUP_SIZE patients.

    Otherwise an extreme mean probability in the first group implies their outcomes.
    """
    phases = course.plan.phases
    if isinstance(course.plan.design, Simple):
        return True
    updates = np.concatenate([phase.updates for phase in phases])
    updates = updates[updates > 0]
    return len(updates) > 0 and bool(updates.min() >= MIN_GROUP_SIZE)


def _get_first_boundary(course: Course, phase: Phase) -> int | None:
    """Return None for a rule that balances the arms.

    Under blocks, for example, an imbalance at a boundary gives the arms on both sides of it.
    """
    design = phase.design
    if isinstance(design, Logged) or phase.rule.host:
        # Such a rule is unknown, so only a certain assignment shows that it is restricted.
        patients = slice(phase.start, phase.stop)
        is_certain = (course.chances[patients] == 1) & ~course.plan.forced[patients]
        return None if is_certain.any() else 0
    if isinstance(design, Adaptive):
        return 0 if design.adapts_at_random else _FIRST_DETERMINISTIC_BOUNDARY
    return 0 if isinstance(design, Simple) else None


def _find_known_boundaries(course: Course) -> Iterator[int]:
    """Yield the boundaries at which the protocol or other results give some arm's count."""
    yield from (0, course.trial.patients)
    yield from (phase.start for phase in course.plan.phases)
    yield from course.plan.reviews
    for window in course.plan.design.open.values():
        yield from (window.from_patient - 1, window.to_patient or 0)
    for look in course.look.record.looks if course.look else ():
        yield from (look.patients or 0, look.outcomes or 0)


def _choose_boundaries(course: Course) -> list[int]:
    trial = course.trial
    is_permitted = np.zeros(trial.patients, bool)
    for phase in course.plan.phases:
        if (first := _get_first_boundary(course, phase)) is not None:
            is_permitted[max(phase.start, first - 1) : phase.stop] = True
    known = np.unique(np.minimum(list(_find_known_boundaries(course)), trial.patients))
    step = MIN_GROUP_SIZE * math.ceil(trial.patients / (MIN_GROUP_SIZE * _MAX_GROUP_COUNT))

    def is_mixed(start: int, stop: int) -> bool:
        if stop - start < MIN_GROUP_SIZE:
            return False
        majority_count = np.bincount(trial.assigned[start:stop]).max()
        return bool(stop - start - majority_count >= _MIN_MINORITY_COUNT)

    def split_group(start: int, stop: int, candidates: list[int]) -> list[int]:
        """Bisect. If that fails, try earlier candidates: one arm tends to prevail later."""
        index = len(candidates)
        while candidates and index:
            index //= 2
            boundary = candidates[index]
            # Subtracting a known count must not give a smaller or a single-arm group either.
            before = max(start, known[known < boundary].max())
            after = min(stop, known[known > boundary].min())
            if is_mixed(before, boundary) and is_mixed(boundary, after):
                earlier = split_group(start, boundary, candidates[:index])
                return [*earlier, boundary, *split_group(boundary, stop, candidates[index + 1 :])]
        return []

    candidates = [
        boundary
        for boundary in range(step, trial.patients, step)
        if is_permitted[boundary - 1 : boundary + 1].all()
        and (abs(known[known != boundary] - boundary) >= MIN_GROUP_SIZE).all()
    ]
    return split_group(0, trial.patients, candidates)
