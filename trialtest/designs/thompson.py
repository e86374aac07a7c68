"""Thompson sampling."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from trialtest.compiled.best_arm import best_of_normals, temper
from trialtest.compiled.beta_race import best_of_betas
from trialtest.compiled.jit import inlined, kernel
from trialtest.compiled.step import Step
from trialtest.designs.base import Rule, Setting
from trialtest.designs.posterior import Posterior
from trialtest.schema import Number
from trialtest.trial import Trial


@inlined
def _race(step: Step) -> Step:
    """The second parameter is 1 where closed arms stay in the race."""
    closed = step.closed[:0] if step.parameters[1] else step.closed
    return Step(
        step.state,
        step.cells,
        step.parameters,
        step.covariates,
        closed,
        step.arms,
        step.rewards,
        step.probabilities,
        step.work,
        step.table,
    )


@kernel
def _forecast_binary(step: Step) -> None:
    best_of_betas(_race(step))
    temper(step)


@kernel
def _forecast_normal(step: Step) -> None:
    best_of_normals(_race(step))
    temper(step)


class Thompson(Posterior):
    """Probabilities follow each arm's posterior chance of being the best."""

    algorithm: Literal["thompson"]
    exponent: Annotated[Number, Field(ge=0, le=10)] = 1.0
    """Probabilities are proportional to P(best) to this power."""
    best_among: Literal["open", "all"] = "open"
    """Where arms are closed: P(best) among the open ones, or among all and then rescaled."""
    title = "Thompson sampling"

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        parameters = [self.exponent, self.best_among == "all"]
        return self.posterior_rule(setting, _forecast_binary, _forecast_normal, parameters)

    def stated_parameters(self) -> dict[str, JsonValue]:
        stated = super().stated_parameters()
        return {
            key: value for key, value in stated.items() if key != "best_among" or self.closes_arms
        }

    def describe(self, setting: Setting) -> str:
        power = "" if self.exponent == 1 else f", raised to the power {self.exponent:g}"
        among = f" of {'all' if self.best_among == 'all' else 'the open'} arms" * self.closes_arms
        return (
            "Each arm's probability is proportional to its posterior probability of being the "
            f"best{among}{power}. {self.describe_model()}"
        )
