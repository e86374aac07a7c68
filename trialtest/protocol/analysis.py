"""The `analyses` and `multiplicity` sections: what is tested, and how."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from trialtest.protocol.document import Estimand
from trialtest.protocol.effects import EFFECTS, Effect
from trialtest.protocol.endpoints import Endpoint
from trialtest.schema import Alternative, Column, Frozen, Integer, Level, Name, Names, Number
from trialtest.statistics import STATISTICS
from trialtest.statistics.base import Question, Statistic
from trialtest.statistics.custom import CustomStatistic
from trialtest.statistics.model import Model
from trialtest.statistics.regression import MAX_TERMS

MAX_RESAMPLES = 20_000_000
MAX_SUPPOSITIONS = 21
# The default cap for intervals whose every tested value needs simulations of its own.
INTERVAL_RESAMPLES = 10_000
MAX_DEFAULT_RESAMPLES = 2_000_000

Resamples = Annotated[Integer, Field(ge=1, le=MAX_RESAMPLES)]


def raise_resamples_for_level(resamples: int, tail_probability: float) -> int:
    """Raise a default number of resamples until 10 are expected in a tail of this probability.

    A number below the default cap is the user's choice, and stays while it resolves the tail.
    """
    expected_in_tail = (resamples + 1) * tail_probability
    if expected_in_tail >= (10 if resamples >= INTERVAL_RESAMPLES else 2) * (1 - 1e-9):
        return resamples
    if tail_probability * MAX_DEFAULT_RESAMPLES < 2:
        return resamples
    return max(resamples, min(math.ceil(10 / tail_probability - 1e-6), MAX_DEFAULT_RESAMPLES))


class ConfidenceInterval(Frozen):
    level: Annotated[Level, Field(ge=0.5)]
    """Such as 0.95."""
    sides: Literal["two-sided", "lower", "upper"] = "two-sided"
    """`lower` gives a lower bound alone, `upper` an upper bound."""
    range: tuple[Number, Number] | None = None
    """Search all of this range, and report the hull of what is accepted in it."""
    resamples: Resamples | None = None
    """For each value tested. Default: the analysis's, and at most 10,000 if calibrated; more
    where the level in force needs them."""


class PredictionInterval(Frozen):
    level: Annotated[Level, Field(ge=0.5)]
    """Such as 0.9."""
    at: dict[Name, Number | Name] = Field(default_factory=dict)
    """The next patient's covariates, by column."""
    range: tuple[Number, Number] | None = None
    """Search all of this range, and report the hull of what is accepted in it."""
    resamples: Resamples | None = None
    """For each value tested. Default: the analysis's, and at most 10,000."""


Suppositions = Annotated[tuple[Number, ...], Field(min_length=1, max_length=MAX_SUPPOSITIONS)]


class TippingPoint(Frozen):
    """What to suppose of the missing outcomes: their shifts, or if binary their event rates."""

    treated: Suppositions | None = None
    """On the first compared arm. Default for a binary endpoint: 0, 0.25, 0.5, 0.75 and 1."""
    control: Suppositions | None = None
    """On the second. The default is the same for a binary endpoint, and else 0."""
    resamples: Resamples | None = None
    """For each cell. Default: the analysis's, and at most 10,000; more where the level in force
    needs them."""


class Analysis(Frozen):
    id: Name
    """Names the result, and keys its random stream."""
    endpoint: Name
    """One of `endpoints`."""
    compare: Names | None = None
    """Two arms (the effect is the first minus the second), or more to test as alike."""
    attribute: Name | None = None
    """One of `attributes`. `compare` then lists its levels, in place of arms."""
    holding: Names | None = None
    """Compare only arms that agree in these attributes. Default: all the others."""
    statistic: Annotated[Name, Field(json_schema_extra={"enum": [*STATISTICS]})]
    """What ranks the observed trial among its replays."""
    model: Model | None = None
    """For `statistic: model`. Default: the linear test of interaction."""
    custom: CustomStatistic | None = None
    """For `statistic: custom`. It runs only with `--allow-code`."""
    alternative: Alternative
    """On the outcome's own scale, whichever direction is better."""
    alpha: Annotated[Level, Field(le=0.5)]
    """The level of the test."""
    resamples: Resamples | Literal["exact"] | None = None
    """Replays to draw, or `exact` to enumerate all. Only `method: asymptotic` needs none."""
    method: Literal["replay", "calibrated", "asymptotic"] = "replay"
    """`replay` is exact. The others simulate whole trials, or take a large-sample law."""
    shuffle: bool = False
    """Also permute the order of patients. Invalid under a time trend."""
    two_sided: Literal["equal-tails", "absolute"] = "equal-tails"
    """Twice the smaller tail, or the tail of the statistic's absolute value."""
    condition_on: Literal["arm-sizes"] | None = None
    """Keep only the replays that have the observed arm sizes."""
    null_hypothesis: Literal["joint"] | None = None
    """No effect on this endpoint nor on those that the design or the looks read."""
    effect: Effect | None = None
    """The scale of the estimate, interval and margin. Default: the endpoint's usual one."""
    margin: Number | None = None
    """Test this effect in place of no effect."""
    covariates: Annotated[Names, Field(max_length=MAX_TERMS)] = ()
    """Columns known before randomization, for the statistics that adjust by regression."""
    strata: Annotated[Names, Field(max_length=MAX_TERMS)] = ()
    """Each combination of these columns' values is a stratum."""
    variance: Literal["robust", "pooled"] = "robust"
    """For `ancova`: HC2's standard error, or the one that takes the arms' variances as equal."""
    population: Name | None = None
    """One of `populations`. Default: all randomized patients."""
    counts: Literal["concurrent", "all"] = "concurrent"
    """Only the patients who could have had either compared arm, or all who got one."""
    missing: Literal["leave-out", "failure", "worst-rank"] = "leave-out"
    """How a patient without an outcome enters the statistic."""
    tipping_point: TippingPoint | None = None
    confidence_interval: ConfidenceInterval | None = None
    """For the effect of a pair."""
    prediction_interval: PredictionInterval | None = None
    """For the next patient on each arm."""
    baselines: Names | None = None
    """Conventional analyses to show beside the result. Default: the endpoint's usual one."""
    estimand: Estimand | None = None

    @property
    def definition(self) -> Statistic:
        """The statistic, with this analysis's options for it."""
        options = {"model": self.model, "custom": self.custom}.get(self.statistic)
        return options.statistic() if options else STATISTICS[self.statistic]

    @property
    def question(self) -> Question | None:
        return self.definition.question if self.statistic in STATISTICS else None

    def effect_for(self, outcome_type: str) -> Effect:
        return self.effect or EFFECTS[outcome_type][0]

    def needs_model(self, endpoint: Endpoint) -> bool:
        """Whether only a large-sample model can test an effect other than none."""
        adjusted = endpoint.type == "binary" and bool(self.strata or self.covariates)
        return adjusted or endpoint.imputed or endpoint.type not in ("binary", "continuous")

    def interval_resamples(self, asked: int | None) -> int:
        own = self.resamples if isinstance(self.resamples, int) else INTERVAL_RESAMPLES
        return asked or min(own, INTERVAL_RESAMPLES)

    def columns(self) -> Iterator[Column]:
        for name in self.covariates:
            yield Column(name, "covariate", ("covariates",))
        for name in self.strata:
            yield Column(name, "factor", ("strata",))
        for name, value in (
            self.prediction_interval.at if self.prediction_interval else {}
        ).items():
            kind: Literal["factor", "number"] = "factor" if isinstance(value, str) else "number"
            yield Column(name, kind, ("prediction_interval", "at", name))


class Family(Frozen):
    """Analyses that share one α: the chance of any false rejection among them is at most α."""

    id: Name
    """Names the family in the results."""
    procedure: Literal["fixed-sequence", "holm", "closed"]
    """How the p-values are adjusted."""
    analyses: Annotated[Names, Field(min_length=2)]
    """For a fixed sequence, in the order of testing."""
