"""Wei's urn design."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from trialtest.compiled.jit import kernel
from trialtest.compiled.packs import where
from trialtest.compiled.rows import all_above, shares_of_total
from trialtest.compiled.step import Step
from trialtest.designs.base import Design, Rule, Setting
from trialtest.schema import Number, Positive
from trialtest.trial import Trial

# Slots: each arm's balls, then their sum.


@kernel
def _forecast(step: Step) -> None:
    urn, out = step.state[step.cells[0]], step.probabilities
    if all_above(urn[len(out)], 0.0):
        shares_of_total(step)
        return
    # An urn that starts empty draws its first patient equally.
    for k in range(len(out)):
        for b in range(out.shape[1]):
            out[k, b] = where(urn[len(out), b] > 0.0, urn[k, b] / urn[len(out), b], 1.0 / len(out))


@kernel
def _add_balls(step: Step) -> None:
    urn, assigned, added = step.state[step.cells[0]], step.arms, step.parameters[0]
    arms = len(step.probabilities)
    for k in range(arms + 1):
        balls, more = urn[k], added if k < arms else added * (arms - 1)
        for b in range(len(assigned)):
            balls[b] += 0.0 if assigned[b] == np.int8(k) else more


class Urn(Design):
    """An urn that gains balls for the arms that were not drawn. It ignores outcomes."""

    algorithm: Literal["urn"]
    initial_balls: Annotated[Number, Field(ge=0)] = 0.0
    """For each arm."""
    added_balls: Positive = 1.0
    """For each other arm, after each patient."""
    title = "Wei's urn"

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        balls = [self.initial_balls] * len(setting.arms)
        return Rule(_forecast, [*balls, sum(balls)], [self.added_balls], _add_balls)

    def describe(self, setting: Setting) -> str:
        return (
            f"Each arm is drawn, with replacement, from an urn that starts with "
            f"{self.initial_balls:g} balls for each arm. Each draw adds {self.added_balls:g} for "
            "every other arm."
        )
