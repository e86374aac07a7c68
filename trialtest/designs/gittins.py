"""The Gittins index rule for binary outcomes."""

import math
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from trialtest.compiled.jit import allocating, on_packs
from trialtest.compiled.packs import where
from trialtest.compiled.rows import add_outcome, favour_best
from trialtest.compiled.step import Step
from trialtest.designs.adaptive import Adaptive
from trialtest.designs.base import Rule, Setting
from trialtest.designs.posterior import BetaPrior
from trialtest.errors import DataError
from trialtest.schema import Level
from trialtest.trial import Floats, Trial

# The table of indices grows with the square of this.
MAX_PATIENTS = 2000
_RATES = 1024


@allocating
def _calibrate(a: float, b: float, discount: float, size: int, depth: int) -> Floats:
    """The index after s successes in n outcomes, at n(n + 1)/2 + s, for n below `size`.

    It is the known success rate at which playing the arm and retiring are worth the same. One
    backward induction from `depth` outcomes serves a whole grid of rates.
    """
    indices = np.empty(size * (size + 1) // 2)
    # Row s: what the option of playing on adds to retiring, at each rate.
    gain, advantage, rates = (
        np.empty((depth + 1, _RATES + 1)),
        np.empty(_RATES + 1),
        np.empty(_RATES + 1),
    )
    for j in range(_RATES + 1):
        rates[j] = j / _RATES
        for s in range(depth + 1):
            gain[s, j] = max((a + s) / (a + b + depth) - rates[j], 0.0) / (1.0 - discount)
    for n in range(depth - 1, -1, -1):
        for s in range(n + 1):
            mean, after_failure, after_success = (a + s) / (a + b + n), gain[s], gain[s + 1]
            for j in range(_RATES + 1):
                future = mean * after_success[j] + (1.0 - mean) * after_failure[j]
                advantage[j] = mean - rates[j] + discount * future
                after_failure[j] = where(advantage[j] > 0.0, advantage[j], 0.0)
            if n < size:
                j = int(mean * _RATES)
                while j < _RATES - 1 and advantage[j + 1] > 0.0:
                    j += 1
                part = advantage[j] / (advantage[j] - advantage[j + 1])
                indices[n * (n + 1) // 2 + s] = (j + part) / _RATES
    return indices


@lru_cache(maxsize=4)
def gittins_indices(a: float, b: float, discount: float, size: int) -> Floats:
    horizon = math.ceil(math.log(1e-4) / math.log(discount))
    return _calibrate(float(a), float(b), float(discount), size, size + horizon)


@on_packs
def _forecast(step: Step) -> None:
    state = step.state[step.cells[0]]
    arms, replays = step.probabilities.shape
    for k in range(arms):
        count, successes, index = state[k], state[arms + k], step.probabilities[k]
        for b in range(replays):
            index[b] = step.parameters[np.uint32(0.5 * count[b] * (count[b] + 1.0) + successes[b])]
    favour_best(step, 0.0, 1.0, 0.0)


class Gittins(Adaptive):
    """The arm with the highest Gittins index."""

    algorithm: Literal["gittins"]
    discount: Annotated[Level, Field(le=0.99)]
    """What the next patient's outcome counts for, against this one's."""
    prior: BetaPrior = BetaPrior()
    title = "Gittins index"
    outcome_types = ("binary",)

    @property
    def rule_randomizes(self) -> bool:
        return False

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        if trial.patients > MAX_PATIENTS:
            raise DataError(
                f"{trial.locate(MAX_PATIENTS)}: Gittins indices are computed for at most "
                f"{MAX_PATIENTS:,} patients. For a longer trial use `algorithm: logged`."
            )
        indices = gittins_indices(*self.prior.for_successes(setting), self.discount, trial.patients)
        return Rule(_forecast, [0] * 2 * len(setting.arms), indices, learn=add_outcome)

    def describe(self, setting: Setting) -> str:
        return (
            f"The patient gets the arm with the highest Gittins index, at discount "
            f"{self.discount:g} and a {self.prior} prior for the event rate. Ties are shared."
        )
