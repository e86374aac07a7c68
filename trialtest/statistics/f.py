"""The F ratio of a one-way analysis of variance."""

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.statistics.base import Sample, Scorer, Statistic, divide_squares, quotient
from trialtest.statistics.sums import ArmMoments
from trialtest.trial import Floats


def _prepare(sample: Sample) -> Scorer:
    moments = ArmMoments(sample)

    def score(replays: Replays) -> Floats:
        arms = moments(replays)
        size, groups = arms.counts.sum(axis=0), (arms.counts > 0).sum(axis=0)
        offsets = arms.means - quotient((arms.counts * arms.means).sum(axis=0), size)
        offsets[np.abs(offsets) <= sample.rounding] = 0
        between = quotient((arms.counts * offsets**2).sum(axis=0), (groups - 1).astype(float))
        within = quotient(arms.squares.sum(axis=0), size - groups)
        return np.where(size > groups, divide_squares(between, within), 0.0)

    return Scorer(score, 4 * sample.standardized_rounding)


F = Statistic(
    "f",
    "The one-way analysis of variance F ratio over the arms that have outcomes, or 0 when it has "
    "no degrees of freedom. Large values are extreme.",
    _prepare,
    question="group",
    two_sided_only=True,
)
