"""Tabular Q-learning, where each row of the data is one step of a Markov decision process."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from trialtest.compiled.jit import kernel, on_packs
from trialtest.compiled.packs import larger, where
from trialtest.compiled.rows import copy, favour_best
from trialtest.compiled.step import Step
from trialtest.designs.adaptive import Adaptive
from trialtest.designs.base import Rule, Setting
from trialtest.errors import DataError, Problem
from trialtest.schema import Column, Name, Names, Number, Probability
from trialtest.trial import Codes, Trial

# A cell is a state, and its slots are the actions' values. A step's own state is the second of
# its cells: under `shuffle` that one is written back last, which matters when both are the same.
_NEXT, _OWN = 0, 1


@on_packs
def _forecast(step: Step) -> None:
    values, epsilon = step.state[step.cells[_OWN]], step.parameters[0]
    for k in range(len(values)):
        copy(values[k], step.probabilities[k])
    favour_best(step, epsilon / len(values), 1.0 - epsilon, step.parameters[1])


@kernel
def _learn(step: Step) -> None:
    values, ahead = step.state[step.cells[_OWN]], step.state[step.cells[_NEXT]]
    discount, rate, target = step.covariates[0], step.covariates[1], step.work[0]
    copy(ahead[0], target)
    for k in range(1, len(ahead)):
        value = ahead[k]
        for b in range(len(target)):
            target[b] = larger(value[b], target[b])
    for b in range(len(target)):
        target[b] = step.rewards[b] + discount[b] * target[b]
    for k in range(len(values)):
        value = values[k]
        for b in range(len(target)):
            value[b] += where(step.arms[b] == np.int8(k), rate[b] * (target[b] - value[b]), 0.0)


def _next_steps(episodes: Codes) -> Codes:
    """The position of each step's successor in its episode; its own where it has none."""
    order = np.argsort(episodes, kind="stable").astype(np.int32)
    following = np.arange(len(episodes), dtype=np.int32)
    goes_on = np.diff(episodes[order]) == 0
    following[order[:-1][goes_on]] = order[1:][goes_on]
    return following


class QLearning(Adaptive):
    """Mostly the action with the best learned value in the present state."""

    algorithm: Literal["q-learning"]
    state: Annotated[Names, Field(min_length=1)]
    """Each combination of these columns, as they stood before the action, is a state."""
    terminal: Name | None = None
    """A yes/no column: the step ended its episode. Needed where episodes overlap in time."""
    learning_rate: Annotated[Probability, Field(gt=0)]
    """How far a value moves toward each new target."""
    discount: Probability
    """What the next state's value counts for."""
    epsilon: Probability
    """The probability of drawing among all actions equally."""
    initial_value: Annotated[Number, Field(ge=-1e100, le=1e100)] = 0.0
    """Of every action in every state, as a reward: higher is better."""
    title = "Q-learning"

    @property
    def rule_randomizes(self) -> bool:
        return self.epsilon > 0

    @property
    def personalizes(self) -> bool:
        return True

    @property
    def has_steps(self) -> bool:
        return True

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        states = trial.strata(self.state)
        following = _next_steps(trial.strata((self.episode,) if self.episode else ()))
        goes_on = following != np.arange(trial.patients)
        ends = trial.numbers[self.terminal] == 1 if self.terminal else ~goes_on
        if (early := ends & goes_on).any():
            raise DataError(
                f"{trial.locate(int(early.argmax()))}: {self.terminal} ends the episode here, yet "
                f"it has later rows. Give each episode its own value of {self.episode}."
            )
        # Among overlapping episodes, a last row may only be the last so far.
        if not self.terminal and (apart := following > np.arange(trial.patients) + 1).any():
            raise DataError(
                f"{trial.locate(int(apart.argmax()))}: other episodes come between this step and "
                "its next. Name the column that marks an episode's last step in `design.terminal`."
            )
        tolerance = 100 * self.tie_tolerance(trial) + 1e-13 * abs(self.initial_value)
        return Rule(
            _forecast,
            start=[self.initial_value] * len(setting.arms),
            parameters=[self.epsilon, tolerance],
            learn=_learn,
            cells=np.column_stack([states[following], states]),
            # The last step so far of an episode that has not ended teaches nothing.
            covariates=np.c_[self.discount * goes_on, self.learning_rate * (goes_on | ends)],
            learns_from=following,
        )

    def describe(self, setting: Setting) -> str:
        ending = " After an episode's last step that maximum is 0." * bool(self.episode)
        return (
            f"Each row is a step, whose state s is {' × '.join(self.state)}. Each action gets "
            f"{self.epsilon:g}/{len(setting.arms)}, and those with the largest Q(s, a) share the "
            f"other {1 - self.epsilon:g}. Q starts at {self.initial_value:g}. Once the reward r "
            f"and the next state s′ are known, Q(s, a) moves {self.learning_rate:g} of the way to "
            f"r + {self.discount:g}·max Q(s′, ·).{ending}"
        )

    def columns(self) -> Iterator[Column]:
        yield from super().columns()
        yield from (Column(name, "factor", ("state",)) for name in self.state)
        if self.terminal:
            yield Column(self.terminal, "flag", ("terminal",))

    def problems(self, setting: Setting) -> Iterator[Problem]:
        yield from super().problems(setting)
        if self.terminal and not self.episode:
            yield Problem(("episode",), "Missing. `terminal` needs the column of the episodes.")
