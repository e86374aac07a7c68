"""LinUCB, with a regression of its own for each arm."""

import math
from typing import Annotated, Literal

from pydantic import Field

from trialtest.compiled.jit import on_packs
from trialtest.compiled.ridge import predict
from trialtest.compiled.rows import favour_best
from trialtest.compiled.step import Step
from trialtest.designs.base import Rule, Setting
from trialtest.designs.linear import Linear
from trialtest.schema import Number
from trialtest.trial import Trial


@on_packs
def _forecast(step: Step) -> None:
    arms, replays = step.probabilities.shape
    width = step.parameters[0]
    predict(step)
    for k in range(arms):
        mean, variance, score = step.work[k], step.work[arms + k], step.probabilities[k]
        for b in range(replays):
            score[b] = mean[b] + width * math.sqrt(variance[b])
    favour_best(step, 0.0, 1.0, step.parameters[1])


class LinUcb(Linear):
    """The arm with the highest upper confidence bound at the patient's covariates."""

    algorithm: Literal["linucb"]
    width: Annotated[Number, Field(ge=0, le=1e12)] = 1.0
    """The bound is x′θ + width·√(x′A⁻¹x)."""
    title = "LinUCB"

    @property
    def rule_randomizes(self) -> bool:
        return False

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        tolerance = self.tie_tolerance(trial) + 1e-11 * self.width
        return self.linear_rule(setting, trial, _forecast, [self.width, tolerance])

    def describe(self, setting: Setting) -> str:
        return (
            f"{self.describe_model(setting)} The patient gets the arm with the largest "
            f"x′θ + {self.width:g}·√(x′A⁻¹x). Ties are shared."
        )
