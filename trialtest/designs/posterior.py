"""Designs that start from each arm's posterior probability of being the best."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from trialtest.compiled import beta_race
from trialtest.compiled.quadrature import best_by_quadrature
from trialtest.compiled.rows import add_outcome
from trialtest.compiled.step import Operation
from trialtest.designs.adaptive import Adaptive
from trialtest.designs.base import Rule, Setting
from trialtest.errors import Problem
from trialtest.schema import Frozen, Number, Positive
from trialtest.trial import Flags, Floats

Shape = Annotated[Number, Field(ge=0.01, le=1e6)]
# Updates that are listed one by one are taken to be about this many patients apart.
_LISTED_SPACING = 50


class BetaPrior(Frozen):
    """For each arm's event rate."""

    alpha: Shape = 1.0
    """The weight of events."""
    beta: Shape = 1.0
    """The weight of no event."""

    def for_successes(self, setting: Setting) -> tuple[float, float]:
        return (self.alpha, self.beta) if setting.higher_is_better else (self.beta, self.alpha)

    def __str__(self) -> str:
        return f"Beta({self.alpha:g}, {self.beta:g})"


class NormalPrior(Frozen):
    """For each arm's mean."""

    mean: Number
    """On the outcome's own scale."""
    sd: Positive
    """The prior's standard deviation."""


class Posterior(Adaptive):
    prior: BetaPrior | NormalPrior = BetaPrior()
    """Binary: `{alpha, beta}` for the event rate. Continuous: `{mean, sd}`, required."""
    sd: Positive | None = None
    """The known standard deviation of a continuous outcome."""
    has_posterior = True

    def chance_of_best(
        self, setting: Setting, counts: Floats, totals: Floats, closed: Flags
    ) -> Floats:
        """P(best) among the open arms, from the count and sum of each one's rewards."""
        best = np.full(counts.shape, np.nan)
        if isinstance(self.prior, BetaPrior):
            successes, failures = self.prior.for_successes(setting)
            best_by_quadrature(True, successes + totals, failures + counts - totals, closed, best)
        else:
            mean, size, sd = self._normal_prior(setting)
            variances = 1 / (size + counts)
            means = (totals - mean * counts) * variances / sd
            best_by_quadrature(False, means, variances, closed, best)
        return best

    def _normal_prior(self, setting: Setting) -> tuple[float, float, float]:
        """Its mean as a reward, its worth in outcomes, and the outcomes' standard deviation."""
        assert isinstance(self.prior, NormalPrior) and self.sd is not None
        mean = float(setting.rewards(np.array(self.prior.mean)))
        # Past these bounds P(best) no longer changes, and the quadrature would lose its digits.
        ratio = min(max(self.sd / self.prior.sd, 1e-10), 1e30)
        return mean, ratio**2, self.sd

    def posterior_rule(
        self,
        setting: Setting,
        binary: Operation,
        normal: Operation,
        parameters: Sequence[float],
    ) -> Rule:
        """A rule whose forecast can call `best_of_betas`, or else `best_of_normals`."""
        arms = len(setting.arms)
        if isinstance(self.prior, BetaPrior):
            spacing = _LISTED_SPACING if self.update_at else self.update_every
            # With rare updates, quadrature at each costs less than a recurrence on each outcome.
            recur = arms <= beta_race.MAX_ARMS and spacing * 2**arms <= 200 * arms
            start = beta_race.start(arms, *self.prior.for_successes(setting), recur or arms == 2)
            return Rule(
                binary, start, parameters, learn=beta_race.learn_beta, table_rows=4 * len(start)
            )
        return Rule(
            normal,
            start=[0] * 2 * arms,
            parameters=[*parameters, *self._normal_prior(setting)],
            learn=add_outcome,
            work_rows=2 * arms,
        )

    def describe_model(self) -> str:
        if isinstance(self.prior, BetaPrior):
            return f"Each arm's event rate has a {self.prior} prior."
        return (
            f"Outcomes are modelled as normal with standard deviation {self.sd:g}, and each arm's "
            f"mean has a normal prior with mean {self.prior.mean:g} and standard deviation "
            f"{self.prior.sd:g}."
        )

    def problems(self, setting: Setting) -> Iterator[Problem]:
        yield from super().problems(setting)
        if setting.outcome_type == "binary":
            if isinstance(self.prior, NormalPrior):
                yield Problem(("prior",), "A binary endpoint takes `prior: {alpha, beta}`.")
            if self.sd is not None:
                yield Problem(("sd",), "A binary endpoint has no `sd`. Remove it.")
        elif setting.outcome_type == "continuous":
            if isinstance(self.prior, BetaPrior):
                yield Problem(("prior",), "A continuous endpoint needs `prior: {mean, sd}`.")
            if self.sd is None:
                yield Problem(("sd",), "A continuous endpoint needs `sd`, as the trial assumed it.")
