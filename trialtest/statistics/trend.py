"""A trend of the outcomes over time, within arms."""

import numpy as np

from trialtest.compiled.jit import allocating
from trialtest.compiled.replays import Replays
from trialtest.statistics.base import Sample, Scorer, Statistic, quotient
from trialtest.trial import Codes, Floats


@allocating
def _products(records: Codes, rows: Codes, times: Floats, outcomes: Floats) -> Floats:
    sums = np.zeros(records.shape[1])
    for i in range(len(rows)):
        there = records[rows[i]]
        for b in range(len(sums)):
            sums[b] += outcomes[np.uint32(there[b])] * times[i]
    return sums


def _prepare(sample: Sample) -> Scorer:
    rows, values = sample.rows, sample.outcome.values

    def score(replays: Replays) -> Floats:
        # The test for drift keeps every arm, and every gap, in its place.
        arms = replays.arms[rows, 0]
        times, outcomes = rows.astype(float), np.zeros(len(values))
        for arm in np.unique(arms):
            own = rows[arms == arm]
            times[arms == arm] -= own.mean()
            outcomes[own] = values[own] - values[own].mean()
        records = replays.records
        if records is None:
            records = np.arange(len(values), dtype=np.int32)[:, None]
        scale = np.sqrt(np.sum(times**2) * np.sum(outcomes**2))
        return quotient(_products(records, rows, times, outcomes), scale)

    return Scorer(score, sample.standardized_rounding)


TREND = Statistic(
    "trend",
    "The correlation of outcome and order of enrolment, each centred within its arm.",
    _prepare,
    question="drift",
)
