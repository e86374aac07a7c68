"""The upper confidence bound rule, UCB1."""

import math
from typing import Literal

import numpy as np

from trialtest.compiled.jit import on_packs
from trialtest.compiled.packs import where
from trialtest.compiled.rows import add_outcome, favour_best, fill
from trialtest.compiled.step import Step
from trialtest.designs.adaptive import Adaptive
from trialtest.designs.base import Rule, Setting
from trialtest.trial import Trial

# Above any bound. An arm without outcomes scores this, the less the later it is listed.
_UNSEEN = 1e300


@on_packs
def _forecast(step: Step) -> None:
    state, width = step.state[step.cells[0]], step.work[0]
    arms, replays = step.probabilities.shape
    fill(width, 0.0)
    for k in range(arms):
        count = state[k]
        for b in range(replays):
            width[b] += count[b]
    # Most replays have the same number of outcomes, and a logarithm is slow.
    outcomes, twice_log = np.nan, 0.0
    for b in range(replays):
        if width[b] != outcomes:
            outcomes, twice_log = width[b], 2.0 * math.log(max(width[b], 1.0))
        width[b] = twice_log
    for k in range(arms):
        count, total, score = state[k], state[arms + k], step.probabilities[k]
        for b in range(replays):
            bound = (total[b] + math.sqrt(width[b] * count[b])) / count[b]
            score[b] = where(count[b] > 0.0, bound, _UNSEEN / (k + 1))
    favour_best(step, 0.0, 1.0, step.parameters[0])


class Ucb(Adaptive):
    """The arm with the highest upper confidence bound."""

    algorithm: Literal["ucb"]
    title = "Upper confidence bound"

    @property
    def rule_randomizes(self) -> bool:
        return False

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        tolerance = self.tie_tolerance(trial) + 1e-14
        return Rule(_forecast, [0] * 2 * len(setting.arms), [tolerance], learn=add_outcome)

    def describe(self, setting: Setting) -> str:
        bound = "largest mean +" if setting.higher_is_better else "smallest mean −"
        return (
            "The patient gets the first listed arm with no known outcome, or else the arm with the "
            f"{bound} √(2 ln t / n), with n outcomes on the arm and t in all. Ties are shared."
        )
