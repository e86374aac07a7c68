"""A sum of patient scores, standardized within strata."""

import numpy as np

from trialtest.compiled.jit import allocating
from trialtest.compiled.packs import where
from trialtest.compiled.replays import Replays
from trialtest.statistics.base import Sample, Scorer, quotient
from trialtest.trial import Arms, Codes, Flags, Floats


@allocating
def _excess(
    arms: Arms, treated: int, control: int, rows: Codes, scores: Floats, closes: Flags
) -> Floats:
    """The treated patients' sum less its mean, and its variance, under permutation in strata."""
    replays = arms.shape[1]
    out, running = np.zeros((2, replays)), np.zeros((5, replays))
    excess, variance = out[0], out[1]
    first, second, first_sum, second_sum = running[0], running[1], running[2], running[3]
    squares = running[4]
    for i in range(len(rows)):
        assigned, score = arms[rows[i]], scores[i]
        for b in range(replays):
            own = where(assigned[b] == np.int8(treated), 1.0, 0.0)
            other = where(assigned[b] == np.int8(control), 1.0, 0.0)
            first[b] += own
            second[b] += other
            first_sum[b] += own * score
            second_sum[b] += other * score
            squares[b] += (own + other) * score * score
        if closes[i]:
            for b in range(replays):
                size, total = max(first[b] + second[b], 2.0), first_sum[b] + second_sum[b]
                spread = (size * squares[b] - total * total) / (size * size * (size - 1))
                excess[b] += (first_sum[b] * second[b] - second_sum[b] * first[b]) / size
                variance[b] += first[b] * second[b] * spread
            running[:] = 0
    return out


def stratified_z(sample: Sample, scores: Floats) -> Scorer:
    """`scores` follow `Sample.rows`."""
    order = np.argsort(sample.stratum, kind="stable")
    rows, scores = sample.rows[order], scores[order]
    closes = np.diff(sample.stratum[order], append=-1) != 0
    noise = 1e-13 * float(np.sum(scores**2))

    def score(replays: Replays) -> Floats:
        treated, control = sample.arms
        excess, variance = _excess(replays.by_record, treated, control, rows, scores, closes)
        return quotient(excess, np.sqrt(np.where(variance > noise, variance, 0.0)))

    return Scorer(score, 1e-9)
