"""Hu and Zhang's doubly adaptive biased coin."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from trialtest.compiled.jit import kernel
from trialtest.compiled.packs import where
from trialtest.compiled.rows import count_assignment, equal_where_unknown, normalize, raise_to
from trialtest.compiled.step import Step
from trialtest.designs.adaptive import Adaptive
from trialtest.designs.base import Rule, Setting
from trialtest.errors import Problem
from trialtest.schema import Number
from trialtest.trial import Trial

# Slots, K of each: patients, outcomes, their mean, their sum of squares about it.
_NEYMAN_NORMAL, _NEYMAN_BINARY, _RSIHR = range(3)


@kernel
def _learn(step: Step) -> None:
    state, assigned, rewards = step.state[step.cells[0]], step.arms, step.rewards
    arms = len(step.probabilities)
    for k in range(arms):
        count, mean, squares = state[arms + k], state[2 * arms + k], state[3 * arms + k]
        for b in range(len(assigned)):
            own = assigned[b] == np.int8(k)
            gap = where(own, rewards[b] - mean[b], 0.0)
            move = gap / (count[b] + 1.0)
            count[b] += 1.0 if own else 0.0
            mean[b] += move
            squares[b] += gap * (gap - move)


@kernel
def _forecast(step: Step) -> None:
    state, out, pull = step.state[step.cells[0]], step.probabilities, step.work[1]
    arms, replays = out.shape
    target, gamma = step.parameters[0], step.parameters[1]
    for k in range(arms):
        count, mean, squares = state[arms + k], state[2 * arms + k], state[3 * arms + k]
        weight = out[k]
        if target == _NEYMAN_NORMAL:
            for b in range(replays):
                weight[b] = where(
                    squares[b] > 0.0, math.sqrt(squares[b] / (count[b] - 1.0)), np.nan
                )
        else:
            for b in range(replays):
                rate = (mean[b] * count[b] + 0.5) / (count[b] + 1.0)
                weight[b] = math.sqrt(rate if target == _RSIHR else rate * (1.0 - rate))
    equal_where_unknown(step, 1.0)
    normalize(out)
    for k in range(arms):
        patients, weight = state[k], out[k]
        for b in range(replays):
            pull[b] = weight[b] / patients[b]
        raise_to(pull, gamma)
        for b in range(replays):
            weight[b] = where(patients[b] > 0.0, weight[b] * pull[b], np.nan)
    equal_where_unknown(step, 1.0)
    normalize(out)


class Dbcd(Adaptive):
    """Steers the arms' shares toward a target that is estimated from the outcomes."""

    algorithm: Literal["dbcd"]
    target: Literal["neyman", "rsihr"]
    """Shares in proportion to the standard deviations, or to the roots of the success rates."""
    gamma: Annotated[Number, Field(ge=0, le=10)] = 2.0
    """How hard the coin corrects a departure from the target."""
    title = "Doubly adaptive biased coin"

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        neyman = _NEYMAN_BINARY if setting.outcome_type == "binary" else _NEYMAN_NORMAL
        parameters = [_RSIHR if self.target == "rsihr" else neyman, self.gamma]
        return Rule(_forecast, [0] * 4 * len(setting.arms), parameters, count_assignment, _learn)

    def describe(self, setting: Setting) -> str:
        if setting.outcome_type == "binary":
            root = "√p" if self.target == "rsihr" else "√(p(1 − p))"
            target = f"{root}, with p = (successes + ½)/(outcomes + 1)"
        else:
            target = "its outcomes' standard deviation, and equal until every arm's outcomes vary"
        return (
            f"An arm's target share ρ is proportional to {target}. With the share x so far, its "
            f"probability is proportional to ρ·(ρ/x)^{self.gamma:g}. Probabilities are equal until "
            "every arm has a patient."
        )

    def problems(self, setting: Setting) -> Iterator[Problem]:
        yield from super().problems(setting)
        if self.target == "rsihr" and setting.outcome_type == "continuous":
            yield Problem(("target",), "`rsihr` needs a binary endpoint. Use `neyman`.")
