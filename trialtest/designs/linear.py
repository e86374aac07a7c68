"""Designs that fit each arm's outcome to the patients' covariates, by ridge regression."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from trialtest.compiled import ridge
from trialtest.compiled.step import Operation
from trialtest.designs.adaptive import Adaptive
from trialtest.designs.base import Rule, Setting
from trialtest.errors import DataError, Problem
from trialtest.schema import Column, Names, Number
from trialtest.trial import Floats, Trial

MAX_TERMS = 100
MAX_CELLS = 50_000_000


class Linear(Adaptive):
    covariates: Annotated[Names, Field(min_length=1, max_length=MAX_TERMS)]
    """Numbers enter as they are, unscaled. A column of text gives an indicator for each level."""
    ridge: Annotated[Number, Field(ge=1e-12, le=1e12)] = 1.0
    """Added to the diagonal of X′X, also for the intercept."""
    intercept: bool = True
    """Whether each arm's regression has one."""

    @property
    def personalizes(self) -> bool:
        return True

    def _terms(self, trial: Trial) -> Floats:
        # No level is left out: under a ridge the choice would matter, and a level that has yet
        # to appear must change nothing.
        factors = [trial.factors[name] for name in self.covariates if name not in trial.numbers]
        count = self.intercept + len(self.covariates) + sum(len(f.levels) - 1 for f in factors)
        if count > MAX_TERMS or count * trial.patients > MAX_CELLS:
            raise DataError(
                f"design.covariates: the regressions have {count:,} terms for {trial.patients:,} "
                f"patients. The limits are {MAX_TERMS} terms and {MAX_CELLS:,} terms × patients. "
                "Each level of a column of text is a term: use fewer."
            )
        return np.column_stack(
            [
                np.ones((trial.patients, int(self.intercept))),
                *(trial.numbers[name] for name in self.covariates if name in trial.numbers),
                *(each.codes[:, None] == np.arange(len(each.levels)) for each in factors),
            ]
        )

    def linear_rule(
        self, setting: Setting, trial: Trial, forecast: Operation, parameters: Sequence[float]
    ) -> Rule:
        """A rule whose forecast can call `predict`."""
        terms, arms = self._terms(trial), len(setting.arms)
        return Rule(
            forecast,
            start=ridge.start(arms, terms.shape[1], self.ridge),
            parameters=parameters,
            learn=ridge.learn_ridge,
            covariates=terms,
            work_rows=2 * arms,
            table_rows=terms.shape[1] + 1,
        )

    def tie_tolerance(self, trial: Trial) -> float:
        """A regression rounds more than a mean does."""
        return 1000 * super().tie_tolerance(trial)

    def describe_model(self, setting: Setting) -> str:
        turned = "1 less the outcome" if setting.outcome_type == "binary" else "minus the outcome"
        return (
            f"Each arm has a regression of {'the outcome' if setting.higher_is_better else turned} "
            f"on x = ({', '.join(['1'] * self.intercept + list(self.covariates))}), with "
            f"A = X′X + {self.ridge:g}·I and θ = A⁻¹X′y over its known outcomes."
        )

    def columns(self) -> Iterator[Column]:
        yield from super().columns()
        yield from (Column(name, "covariate", ("covariates",)) for name in self.covariates)

    def problems(self, setting: Setting) -> Iterator[Problem]:
        yield from super().problems(setting)
        if len(set(self.covariates)) < len(self.covariates):
            yield Problem(("covariates",), "List each column once.")
