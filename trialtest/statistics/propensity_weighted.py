"""A martingale Z, standard normal in large trials whatever the trend in the outcomes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialtest.compiled.jit import allocating
from trialtest.compiled.packs import WIDTH, load, repeated, root, store, where
from trialtest.compiled.replays import Replays
from trialtest.statistics.base import Sample, Scorer, Statistic, quotient
from trialtest.trial import Arms, Codes, Floats


@allocating
def _sums(
    arms: Arms,
    history: Floats,
    outcomes: NDArray[Any],
    positions: Codes,
    treated: int,
    control: int,
    shift: Floats,
    scale: Floats,
) -> Floats:
    """Σ w·r and Σ (w·r)² over `positions`. `outcomes` has one column, or one for each replay."""
    replays = arms.shape[1]
    sums = np.zeros((4, replays))
    total, squares, counts, earlier = sums[0], sums[1], sums[2], sums[3]
    for t in positions:
        assigned, chances, shown = arms[t], history[t], outcomes[t]
        for b in range(0, replays, WIDTH):
            arm, p1, p0 = load(assigned, b), load(chances[treated], b), load(chances[control], b)
            value = repeated(float(shown[0])) if len(shown) == 1 else load(shown, b)
            y = where(arm == float(control), value, np.nan)
            y = where(arm == float(treated), (value - load(shift, b)) * load(scale, b), y)
            count, before = load(counts, b), load(earlier, b)
            # (a − q)/√(q(1 − q)), without forming 1 − q, which loses digits near q = 1.
            side, size = where(arm == float(treated), p0, 0.0 - p1), root(p1 * p0) * count
            term = side * (y * count - before) / size
            # No term for a patient who does not count, or for the first who does.
            term = where(y == y, where(size > 0.0, term, 0.0), 0.0)
            store(total, b, load(total, b) + term)
            store(squares, b, load(squares, b) + term * term)
            store(counts, b, count + where(y == y, 1.0, 0.0))
            store(earlier, b, before + where(y == y, y, 0.0))
    return sums[:2]


def weighted_z(
    sample: Sample,
    replays: Replays,
    outcomes: NDArray[Any],
    shift: Floats | float = 0.0,
    scale: Floats | float = 1.0,
) -> Floats:
    """Z for outcomes [position, replay or 1], the treated ones taken as (y − shift)·scale."""
    assert replays.history is not None
    positions = sample.rows if replays.records is None else np.arange(len(outcomes), dtype=np.int32)
    # The only strata are the sets of a held attribute, and no replay moves a position out of its
    # set. About one mean for all, the held attribute's effect would count as noise.
    parts = [positions]
    if sample.strata is not None:
        sets = sample.strata[positions]
        parts = [positions[sets == each] for each in np.unique(sets)]
    treated, control = sample.arms
    affine = np.full(replays.count, shift), np.full(replays.count, scale)
    total, squares = sums = np.zeros((2, replays.count))
    for own in parts:
        sums += _sums(replays.arms, replays.history, outcomes, own, treated, control, *affine)
    return quotient(total, np.sqrt(np.where(squares > sample.rounding**2, squares, 0.0)))


def _prepare(sample: Sample) -> Scorer:
    centred = np.full(len(sample.outcome.values), np.nan)
    centred[sample.rows] = sample.centred

    def score(replays: Replays) -> Floats:
        outcomes = centred[:, None] if replays.records is None else centred[replays.records]
        return weighted_z(sample, replays, outcomes)

    return Scorer(score, sample.standardized_rounding)


PROPENSITY_WEIGHTED = Statistic(
    "propensity-weighted",
    "Z = Σ w·r / √Σ (w·r)² over the two arms' patients, where r is the outcome less the mean of "
    "the earlier ones (0 for the first), and w = (a − q)/√(q(1 − q)), with a = 1 on the first "
    "compared arm and q its probability given one of the two; w is 0 where q is 0 or 1.",
    _prepare,
    needs_probabilities=True,
)
