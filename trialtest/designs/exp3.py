"""EXP3: exponential weights for exploration and exploitation."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from trialtest.compiled.jit import kernel, on_packs
from trialtest.compiled.limits import openness
from trialtest.compiled.maths import exp
from trialtest.compiled.packs import WIDTH, get, larger, load, put, repeated, store, where
from trialtest.compiled.step import Step
from trialtest.designs.adaptive import Adaptive
from trialtest.designs.base import Rule, Setting
from trialtest.errors import Problem
from trialtest.schema import Number, Probability
from trialtest.trial import Trial

# Slots: the log of each arm's weight. Parameters: γ, the worst reward, and the range of rewards.


@on_packs
def _forecast(step: Step) -> None:
    logs, table, (arms, replays) = step.state[step.cells[0]], step.table, step.probabilities.shape
    gamma = step.parameters[0]
    for b in range(0, replays, WIDTH):
        top, total = repeated(-np.inf), repeated(0.0)
        for k in range(arms):
            put(table, k, where(openness(step.closed, k, b) > 0.0, load(logs[k], b), -np.inf))
            top = larger(get(table, k), top)
        for k in range(arms):
            put(table, k, exp(get(table, k) - top))
            total += get(table, k)
        for k in range(arms):
            store(step.probabilities[k], b, get(table, k) * ((1.0 - gamma) / total) + gamma / arms)


@kernel
def _learn(step: Step) -> None:
    logs, assigned, rewards = step.state[step.cells[0]], step.arms, step.rewards
    arms, replays = step.probabilities.shape
    rate, worst, span = step.parameters[0] / arms, step.parameters[1], step.parameters[2]
    for k in range(arms):
        log, chance = logs[k], step.probabilities[k]
        for b in range(replays):
            gain = min(max(rewards[b] - worst, 0.0), span) / (span * chance[b])
            log[b] += where(assigned[b] == np.int8(k), rate * gain, 0.0)


class Exp3(Adaptive):
    """Exponential weights on rewards that are weighted by their inverse probability."""

    algorithm: Literal["exp3"]
    gamma: Annotated[Probability, Field(gt=0)]
    """The share of uniform exploration, and the rate of learning."""
    bounds: tuple[Number, Number] | None = None
    """The least and greatest continuous outcome. Those beyond count as the bound."""
    title = "EXP3"

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        worst, best = np.sort(setting.rewards(np.array(self.bounds or (0.0, 1.0))))
        return Rule(
            _forecast,
            start=[0] * len(setting.arms),
            parameters=[self.gamma, worst, best - worst],
            learn=_learn,
            recalls_probabilities=True,
        )

    def describe(self, setting: Setting) -> str:
        scaled = " from outcomes between {:g} and {:g}".format(*self.bounds) if self.bounds else ""
        return (
            f"With γ = {self.gamma:g} and K arms, an arm's probability is γ/K plus 1 − γ times its "
            f"share of the weights. A reward r, scaled to 0 to 1{scaled}, multiplies its arm's "
            "weight by exp(γr/(Kp)), where p was that arm's probability."
        )

    def problems(self, setting: Setting) -> Iterator[Problem]:
        yield from super().problems(setting)
        if setting.outcome_type == "binary" and self.bounds:
            yield Problem(("bounds",), "A binary endpoint needs no bounds. Remove them.")
        elif setting.outcome_type == "continuous" and not (
            self.bounds and self.bounds[0] < self.bounds[1]
        ):
            yield Problem(("bounds",), "A continuous endpoint needs `bounds: [least, greatest]`.")
