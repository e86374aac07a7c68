"""ε-greedy on a regression for each arm."""

from typing import Literal

from trialtest.compiled.jit import on_packs
from trialtest.compiled.ridge import predict
from trialtest.compiled.rows import copy, favour_best
from trialtest.compiled.step import Step
from trialtest.designs.base import Rule, Setting
from trialtest.designs.linear import Linear
from trialtest.schema import Probability
from trialtest.trial import Trial


@on_packs
def _forecast(step: Step) -> None:
    arms, epsilon = len(step.probabilities), step.parameters[0]
    predict(step)
    for k in range(arms):
        copy(step.work[k], step.probabilities[k])
    favour_best(step, epsilon / arms, 1.0 - epsilon, step.parameters[1])


class LinearEpsilonGreedy(Linear):
    """Mostly the arm with the best prediction for the patient."""

    algorithm: Literal["linear-epsilon-greedy"]
    epsilon: Probability
    """The probability of drawing among all arms equally."""
    title = "ε-greedy on regressions"

    @property
    def rule_randomizes(self) -> bool:
        return self.epsilon > 0

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        parameters = [self.epsilon, self.tie_tolerance(trial)]
        return self.linear_rule(setting, trial, _forecast, parameters)

    def describe(self, setting: Setting) -> str:
        return (
            f"{self.describe_model(setting)} Each arm gets {self.epsilon:g}/{len(setting.arms)}, "
            f"and the arms with the largest x′θ share the other {1 - self.epsilon:g}."
        )
