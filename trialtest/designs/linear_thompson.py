"""Thompson sampling on a Bayesian linear regression for each arm."""

from typing import Annotated, Literal

from pydantic import Field

from trialtest.compiled.best_arm import best_of_moments, temper
from trialtest.compiled.jit import on_packs
from trialtest.compiled.ridge import predict
from trialtest.compiled.step import Step
from trialtest.designs.base import Rule, Setting
from trialtest.designs.linear import Linear
from trialtest.schema import Number, Positive
from trialtest.trial import Trial

# Where x is 0, every arm's mean is known to be 0. With this much variance they tie.
_LEAST_VARIANCE = 1e-100


@on_packs
def _forecast(step: Step) -> None:
    arms, replays = step.probabilities.shape
    per_sd = 1.0 / step.parameters[1]
    predict(step)
    for k in range(arms):
        mean, variance = step.work[k], step.work[arms + k]
        for b in range(replays):
            mean[b] *= per_sd
            variance[b] += _LEAST_VARIANCE
    best_of_moments(step)
    temper(step)


class LinearThompson(Linear):
    """Probabilities follow each arm's posterior chance of being the best for the patient."""

    algorithm: Literal["linear-thompson"]
    sd: Positive
    """The standard deviation of an outcome about its regression, as the trial assumed it."""
    exponent: Annotated[Number, Field(ge=0, le=10)] = 1.0
    """Probabilities are proportional to P(best) to this power."""
    title = "Linear Thompson sampling"

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        return self.linear_rule(setting, trial, _forecast, [self.exponent, self.sd])

    def describe(self, setting: Setting) -> str:
        power = "" if self.exponent == 1 else f", raised to the power {self.exponent:g}"
        return (
            f"{self.describe_model(setting)} Its coefficients have the posterior "
            f"N(θ, {self.sd:g}²·A⁻¹), and its probability is proportional to the posterior "
            f"probability that it has the largest mean at the patient's x{power}."
        )
