"""An algorithm that cannot be replayed, known by the probabilities in its log."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from trialtest.compiled.jit import kernel
from trialtest.compiled.rows import copy
from trialtest.compiled.step import Step
from trialtest.designs.base import Design, Rule, Setting
from trialtest.errors import AssignmentError, Problem
from trialtest.schema import Column, Name
from trialtest.trial import Trial

# As much as probabilities that were rounded to two decimals can be off, for each arm.
_ROUNDING = 0.005 + 1e-9


@kernel
def _forecast(step: Step) -> None:
    for k in range(len(step.probabilities)):
        copy(step.covariates[k], step.probabilities[k])


class Logged(Design):
    """Takes each patient's probabilities from the data. It allows `method: asymptotic` only."""

    algorithm: Literal["logged"]
    probabilities: dict[Name, Name]
    """By arm, the column with its probability."""
    adapts_on: Name | None = None
    """The endpoint that the algorithm adapted on, for the report."""
    title = "An algorithm known by its log"
    replayable = False

    @property
    def adapts_at_random(self) -> bool:
        return True

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        logged = np.column_stack([trial.numbers[self.probabilities[arm]] for arm in setting.arms])
        totals = logged.sum(axis=1, keepdims=True)
        wrong = (logged < 0).any(axis=1) | (abs(totals[:, 0] - 1) > _ROUNDING * len(setting.arms))
        if wrong.any():
            patient = int(wrong.argmax())
            raise AssignmentError(
                f"{trial.locate(patient)}: the logged probabilities are "
                f"{', '.join(f'{p:g}' for p in logged[patient])}. Give each between 0 and 1, "
                "summing to 1.",
                "a patient's logged probabilities are not between 0 and 1, or do not sum to 1. "
                "Check the columns in `design.probabilities`.",
            )
        return Rule(_forecast, covariates=logged / totals)

    def describe(self, setting: Setting) -> str:
        columns = ", ".join(self.probabilities[arm] for arm in setting.arms)
        on = f" It adapted on {self.adapts_on}." if self.adapts_on else ""
        return (
            "The algorithm is not replayed. Each patient's probabilities are taken on trust from "
            f"its log ({columns}).{on}"
        )

    def columns(self) -> Iterator[Column]:
        for arm, column in self.probabilities.items():
            yield Column(column, "number", ("probabilities", arm))

    def problems(self, setting: Setting) -> Iterator[Problem]:
        if set(self.probabilities) != set(setting.arms):
            yield Problem(
                ("probabilities",), f"Name a column for each of {', '.join(setting.arms)}."
            )
        for key in ("strata", "control_share", "drop_arms", "amendments", "log"):
            if getattr(self, key):
                yield Problem((key,), "The logged probabilities already show this. Remove it.")
