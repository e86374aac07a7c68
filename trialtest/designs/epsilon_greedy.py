"""ε-greedy."""

from typing import Literal

from trialtest.compiled.jit import on_packs
from trialtest.compiled.packs import WIDTH, get, load, put, repeated
from trialtest.compiled.rows import add_outcome, favour_best, favour_in_table, score_by_mean
from trialtest.compiled.step import Step
from trialtest.designs.adaptive import Adaptive
from trialtest.designs.base import Rule, Setting
from trialtest.schema import Probability
from trialtest.trial import Trial

# With more arms, the product of their counts could overflow.
_FEW_ARMS = 10


@on_packs
def _forecast(step: Step) -> None:
    state, table, (arms, replays) = step.state[step.cells[0]], step.table, step.probabilities.shape
    base, bonus, tied = step.parameters[0] / arms, 1.0 - step.parameters[0], step.parameters[1]
    if arms > _FEW_ARMS or len(step.closed):
        score_by_mean(step)
        favour_best(step, base, bonus, tied)
        return
    # Means times the product of the counts need no division, and all tie while a count is 0.
    for b in range(0, replays, WIDTH):
        before = after = repeated(1.0)
        for k in range(arms):
            put(table, k, load(state[arms + k], b) * before)
            before *= load(state[k], b)
        for k in range(arms - 1, -1, -1):
            put(table, k, get(table, k) * after)
            after *= load(state[k], b)
        favour_in_table(step, b, repeated(base), repeated(bonus), tied * before)


def greedy_rule(arms: int, epsilon: float, tolerance: float) -> Rule:
    return Rule(_forecast, [0] * 2 * arms, [epsilon, tolerance], learn=add_outcome)


class EpsilonGreedy(Adaptive):
    """Mostly the arm with the best mean so far."""

    algorithm: Literal["epsilon-greedy"]
    epsilon: Probability
    """The probability of drawing among all arms equally."""
    title = "ε-greedy"

    @property
    def rule_randomizes(self) -> bool:
        return self.epsilon > 0

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        return greedy_rule(len(setting.arms), self.epsilon, self.tie_tolerance(trial))

    def describe(self, setting: Setting) -> str:
        return (
            "Probabilities are equal until every arm has an outcome. Then each arm gets "
            f"{self.epsilon:g}/{len(setting.arms)}, and the arms with the best mean share "
            f"the other {1 - self.epsilon:g}."
        )
