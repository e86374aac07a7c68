"""What every statistic supplies, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from trialtest.compiled.replays import Replays
from trialtest.schema import Alternative
from trialtest.scripts import Script
from trialtest.statistics.regression import Terms
from trialtest.trial import Codes, Floats, Outcome

Question = Literal["pair", "group", "drift"]

_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Sample:
    """The records that a statistic may read. It never sees the observed arms."""

    outcome: Outcome
    """NaN for a patient who does not count."""
    arms: tuple[int, ...]
    """The compared arms. The last is the control."""
    binary: bool
    alternative: Alternative
    sealed: bool = True
    """Whether every patient who counts is on a compared arm in every replay."""
    strata: Codes | None = None
    covariates: Floats | None = None
    """[patient, covariate], with factors as indicators and no intercept."""
    target_visit: int = 0
    """The column of `outcome.by_visit`, which only a statistic that `reads_visits` is given."""
    columns: Callable[[], Mapping[str, NDArray[Any]]] = dict
    """The covariates by name, with factors as text."""
    stream: str = ""
    """The key of the random stream for a statistic that fits with random numbers."""
    scripts: tuple[Script, ...] = ()
    """The custom code that the user has allowed to run."""
    robust_variance: bool = False
    """Whether a regression's t statistic takes the HC2 standard error, or the pooled one."""

    @cached_property
    def rows(self) -> Codes:
        """The patients who count."""
        return np.flatnonzero(self.outcome.informative).astype(np.int32)

    @cached_property
    def values(self) -> Floats:
        return self.outcome.values[self.rows]

    @cached_property
    def stratum(self) -> Codes:
        return np.zeros(len(self.rows), np.int32) if self.strata is None else self.strata[self.rows]

    @cached_property
    def terms(self) -> Terms:
        return Terms(self.rows, self.strata, self.covariates)

    @property
    def log_exposure(self) -> Floats:
        exposure = self.outcome.exposure
        return np.zeros(len(self.rows)) if exposure is None else np.log(exposure[self.rows])

    def with_outcome(self, outcome: Outcome) -> Sample:
        """Other continuous outcomes of the same patients. An interval tries many."""
        other = replace(self, outcome=outcome, binary=False)
        vars(other).update(rows=self.rows, terms=self.terms)
        return other

    def with_values(self, scores: Floats) -> Sample:
        """The same patients, with these scores as their continuous outcomes."""
        values = np.full(len(self.outcome.values), np.nan)
        values[self.rows] = scores
        return self.with_outcome(Outcome(values))

    @cached_property
    def centred(self) -> Floats:
        """Sums of centred outcomes keep their digits when the outcomes are far from 0."""
        return self.values - self.values.mean() if len(self.rows) else self.values

    @cached_property
    def rounding(self) -> float:
        """A bound on the rounding error of a mean of outcomes, from their reading on."""
        largest, spread = np.abs([self.values, self.centred]).max(axis=1, initial=0)
        return float(_EPSILON * (4 * largest + 64 * np.sqrt(len(self.rows)) * spread))

    @cached_property
    def standardized_rounding(self) -> float:
        """The same for a difference that was divided by its standard error."""
        sd = float(np.sqrt(np.mean(self.centred**2))) if len(self.rows) else 0.0
        return 1e-10 + (float(np.sqrt(len(self.rows))) * self.rounding / sd if sd else 0.0)


@dataclass(frozen=True)
class Scorer:
    """A statistic, ready for one sample."""

    score: Callable[[Replays], Floats]
    """One value for each replay, never NaN: dropping a replay would break the test."""
    tolerance: float
    """Values this close to the observed one are ties."""


@dataclass(frozen=True)
class Statistic:
    name: str
    description: str
    prepare: Callable[[Sample], Scorer]
    question: Question = "pair"
    """A `group` statistic is extreme in its upper tail alone."""
    outcome_types: tuple[str, ...] = ("binary", "continuous")
    two_sided_only: bool = False
    needs_probabilities: bool = False
    takes_covariates: bool = False
    takes_strata: bool = False
    reads_visits: bool = False
    uses_ranks: bool = False
    """Whether its p-value is a step function of the shift that is tested."""


def quotient(numerator: Floats, denominator: Floats) -> Floats:
    """0 where the denominator is not above 0."""
    out: Floats = np.zeros(np.broadcast(numerator, denominator).shape)
    return np.divide(numerator, denominator, out=out, where=denominator > 0)


def standardize(difference: Floats | float, variance: Floats | float) -> Floats:
    """0 where the difference is 0, and else ±∞ where the variance is."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(difference == 0, 0.0, difference / np.sqrt(variance))


def divide_squares(numerator: Floats, denominator: Floats) -> Floats:
    """A ratio of mean squares: 0 where the numerator is 0, and else ∞ where the denominator is."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0.0, numerator / denominator)


def oriented(signed: Floats, alternative: Alternative) -> Floats:
    """A signed statistic, turned so that large values speak for the alternative."""
    return {"greater": signed, "less": -signed, "two-sided": np.abs(signed)}[alternative]
