"""Applies the rule for dropping arms to every replay of a batch."""

import numpy as np

from trialtest.compiled.batch import Batch
from trialtest.compiled.jit import allocating
from trialtest.compiled.outcomes import reveal
from trialtest.compiled.packs import where
from trialtest.designs.posterior import Posterior
from trialtest.engine.plan import Phase, Plan
from trialtest.trial import Codes, Floats


@allocating
def _moments(positions: Codes, table: Floats, batch: Batch, origin: float) -> Floats:
    """Each arm's count, sum and sum of squares of the rewards less `origin`."""
    arms, replays = batch.probabilities.shape
    sums = np.zeros((3, arms, replays))
    known, rewards = np.empty(replays, np.int8), np.empty(replays)
    for position in positions:
        if reveal(np.int64(position), table, batch, known, rewards):
            for k in range(arms):
                count, total, squares = sums[0, k], sums[1, k], sums[2, k]
                for b in range(replays):
                    own = known[b] == np.int8(k)
                    reward = where(own, rewards[b] - origin, 0.0)
                    count[b] += 1.0 if own else 0.0
                    total[b] += reward
                    squares[b] += reward * reward
    return sums


def review(plan: Plan, phase: Phase, rewards: Floats, batch: Batch, position: int) -> None:
    dropping, setting = plan.design.drop_arms, plan.setting
    assert dropping is not None
    known = rewards[~np.isnan(rewards[:, 0]), 0]
    origin = float(known[0]) if len(known) and setting.outcome_type != "binary" else 0.0
    counts, totals, squares = _moments(plan.reviews[position], rewards, batch, origin)
    closed = batch.dropped_at <= position
    for arm, window in plan.design.open.items():
        closed[setting.arms.index(arm)] |= not window.holds(position + 1)
    if dropping.measure == "probability-best":
        model = phase.design if isinstance(phase.design, Posterior) else plan.design
        assert isinstance(model, Posterior)
        best = model.chance_of_best(setting, counts, totals + origin * counts, closed)
        measures = np.where(counts > 0, best, np.nan)
    else:
        with np.errstate(divide="ignore", invalid="ignore"):
            means = totals / counts
        about_mean = squares - totals * means
        about_mean[about_mean < 1e-12 * squares] = 0
        measures = dropping.against_control(counts, means, about_mean)
    batch.dropped_at[dropping.losers(measures, closed)] = position
