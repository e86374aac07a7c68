"""The bias of the mean outcome on an arm that survived a rule for dropping arms."""

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.designs.adaptive import Adaptive
from trialtest.inference.comparison import Comparison
from trialtest.inference.nulls import arms_in_place
from trialtest.inference.sampler import Sampler
from trialtest.statistics.base import Scorer
from trialtest.trial import Floats


def estimate_means_given_selection(comparison: Comparison, resamples: int) -> Floats | None:
    """The treated and control means, unbiased given the arms that were dropped.

    The mean after the last review played no part in the selection. Its average over the orders of
    each arm's outcomes that lead to the same drops keeps that property, and uses every patient
    (Rao and Blackwell). None unless both arms have outcomes after that review, and nothing else
    adapts to outcomes.
    """
    course = comparison.course
    design = course.protocol.design
    reviews = [position for position in course.plan.reviews if position < course.trial.patients]
    is_selected_on = (
        design.reads == comparison.analysis.endpoint and not comparison.endpoint.imputed
    )
    if not (reviews and is_selected_on) or isinstance(design, Adaptive) or comparison.levels:
        return None
    known = comparison.outcome.known & comparison.recorded.known
    is_later = known & (np.arange(course.trial.patients) >= max(reviews))
    later_rows = [np.flatnonzero(is_later & comparison.on([arm])) for arm in comparison.arms]
    if not all(map(len, later_rows)):
        return None
    scheme = arms_in_place(course, known & comparison.on(comparison.arms))
    runner = comparison.runner.labelled(f"{comparison.analysis.id}: estimate")
    sampler = Sampler(course, runner, course.stream("selection", comparison.analysis.id), resamples)
    values, means = comparison.outcome.values, []
    for rows in later_rows:

        def compute_mean(replays: Replays, rows: np.ndarray = rows) -> Floats:
            records = rows[:, None] if replays.records is None else replays.records[rows]
            return np.asarray(values[records].mean(axis=0))

        reference = sampler.reference(scheme, Scorer(compute_mean, 0.0))
        means.append(np.average(reference.values, weights=reference.weights))
    return np.array(means)
