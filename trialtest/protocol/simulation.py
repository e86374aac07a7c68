"""The `simulation` section: the trials to simulate before the first patient."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field

from trialtest.designs import AnyDesign
from trialtest.protocol.analysis import Analysis, Resamples
from trialtest.protocol.document import RelativePath, Title
from trialtest.schema import (
    Count,
    Frozen,
    Integer,
    Level,
    Name,
    Names,
    Number,
    Positive,
    Probability,
)

MAX_PATIENTS = 1_000_000
MAX_TRIALS = 100_000_000
MAX_SCENARIOS = 1000

Patients = Annotated[Integer, Field(ge=2, le=MAX_PATIENTS)]
Trials = Annotated[Integer, Field(ge=1, le=MAX_TRIALS)]
Amount = Annotated[Number, Field(ge=-1e12, le=1e12)]
Scale = Annotated[Number, Field(gt=0, le=1e12)]
Days = Annotated[Number, Field(ge=0, le=36_500)]
ByArm = Amount | dict[Name, Amount]
Effects = dict[Name, Amount | dict[Name, Amount]]


class Covariate(Frozen):
    """A column of the patients' data: a factor, a normal number, or a yes/no flag."""

    levels: Annotated[dict[Name, Positive], Field(min_length=1, max_length=1000)] | None = None
    """A factor's levels, each with its share of the patients."""
    mean: Amount | None = None
    """A normal number's mean."""
    sd: Scale | None = None
    """Its standard deviation."""
    chance: Probability | None = None
    """A flag's chance of yes, as for the design's `forced` or `unavailable`."""
    steps: Annotated[Integer, Field(ge=1, le=MAX_PATIENTS)] | None = None
    """For the design's `episode`: a new one starts after this many rows."""


class Accrual(Frozen):
    per_day: Annotated[Number, Field(ge=0.001, le=1e6)]
    """Patients a day, on average."""
    arrivals: Literal["poisson", "even"] = "poisson"
    """At random moments, or evenly spaced."""
    starts: date = date(2030, 1, 1)
    """The date on which enrolment opens, for designs that name dates."""


class Change(Frozen):
    after: Count
    """The last patient before the change."""
    add: ByArm
    """What is added to the means from then on: one number, or one for each arm that changes."""


class OutcomeModel(Frozen):
    """How one endpoint's outcomes arise."""

    means: ByArm | None = None
    """By arm, or one for all: event rates, means, mean counts or mean times. For an ordinal
    endpoint, the log odds ratio of a higher level against `shares`."""
    sd: Scale | dict[Name, Scale] | None = None
    """Continuous: the standard deviation, for all arms or by arm."""
    drift: Amount = 0.0
    """Adds drift × t/T to every arm's mean, for patient t of T."""
    changes: Annotated[tuple[Change, ...], Field(max_length=1000)] = ()
    """Steps in the means."""
    effects: Effects = Field(default_factory=dict)
    """By covariate: the effect of a unit above its mean, or of each level. It adds to a continuous
    mean, to the log odds of a binary or ordinal outcome, and to the log of other means."""
    interactions: dict[Name, Effects] = Field(default_factory=dict)
    """By arm: further effects of the covariates, on that arm alone."""
    dropout: Probability | dict[Name, Probability] = 0.0
    """The chance of a missing outcome, or of loss to follow-up: for all arms or by arm."""
    arm_correlation: Probability = 1.0
    """How alike one patient's outcomes on different arms are. Only realized regret feels it."""
    shares: tuple[Positive, ...] | None = None
    """Ordinal: the share of each level, where `means` is 0."""
    dispersion: Annotated[Number, Field(ge=0, le=1000)] = 0.0
    """Count: the variance is mean + dispersion × mean²."""
    shape: Annotated[Number, Field(ge=0.1, le=100)] = 1.0
    """Time to event: Weibull's shape. 1 is a constant hazard."""
    follow_up: Scale | None = None
    """Time to event: each patient is censored at this time."""
    closes_after: Scale | None = None
    """Time to event: all are censored this long after the last patient enrols. Times are in days,
    or in the unit of `interim.days_per_unit`."""
    includes_event_of: Name | None = None
    """Time to event: another such endpoint whose event also ends this time, as death ends
    progression-free survival. Both keep their `means`, so this one's must be the shorter."""
    visit_correlation: Annotated[Number, Field(ge=0, lt=1)] | None = None
    """Repeated measures: the correlation of neighbouring visits."""


class OtherOutcome(OutcomeModel):
    correlation: Annotated[Number, Field(ge=-1, le=1)] = 0.0
    """With the main endpoint, on the normal scale from which both are drawn."""


class GoodArms(Frozen):
    count: Annotated[Integer, Field(ge=1)]
    """How many arms after the control are good. Each trial draws its own."""
    add: Amount
    """What is added to their means."""


class Adversary(Frozen):
    """Moves each arm's mean against the policy, in proportion to how much the arm was played."""

    penalty: Scale
    """By how much an arm is worse that got all of the last `memory` patients."""
    memory: Annotated[Integer, Field(ge=1, le=MAX_PATIENTS)] = 1
    """How many of the latest patients it looks at."""


class Scenario(OutcomeModel):
    """One state of the world. Its own outcome keys describe the main endpoint."""

    id: Name
    """Names the result, and keys its random stream."""
    title: Title | None = None
    """What the report calls it."""
    patients: Patients | None = None
    """In place of the simulation's."""
    trials: Trials | None = None
    """In place of the simulation's."""
    endpoints: dict[Name, OtherOutcome] = Field(default_factory=dict)
    """The other endpoints that the design or the analyses read."""
    table: RelativePath | None = None
    """In place of `means`: a file with a column an arm, and each patient's outcomes in a row."""
    repeat_table: bool = False
    """Whether a table with fewer rows than patients starts again from its first."""
    good_arms: GoodArms | None = None
    """A few arms, drawn for each trial, are better than the rest."""
    adversary: Adversary | None = None
    known_after: Days | tuple[Days, Days] | None = None
    """Days until an outcome is known: a number, or the ends of a uniform range."""
    grid: dict[Name, Annotated[tuple[Amount, ...], Field(min_length=1)]] = Field(
        default_factory=dict
    )
    """One scenario for each combination. Keys: `drift`, `sd`, `dropout`, `patients`,
    `means.<arm>`, and `shift`, which is added to every mean."""


class Rival(Frozen):
    """Another design, run on the same simulated patients."""

    id: Name
    """Names it in the results."""
    design: AnyDesign
    """As the protocol's `design`."""
    analyses: Annotated[tuple[Analysis, ...], Field(max_length=500)] | None = None
    """In place of the protocol's analyses of the same ids, where those do not fit this design."""


class SampleSize(Frozen):
    scenario: Name
    """The id of the scenario with the effect to detect."""
    analysis: Name | None = None
    """Default: the first that is simulated."""
    power: Level
    """The power to reach."""
    between: tuple[Patients, Patients]
    """The numbers of patients to search."""


class Simulation(Frozen):
    """It changes no result of `run`, and is no part of the lock."""

    patients: Patients
    """In each trial, unless it stops at a look."""
    trials: Trials
    """For each scenario and design."""
    resamples: Resamples | None = None
    """For each test in a simulated trial. Default: each analysis's own."""
    scenarios: Annotated[tuple[Scenario, ...], Field(min_length=1, max_length=MAX_SCENARIOS)]
    """Each has its own figures."""
    endpoint: Name | None = None
    """The main endpoint. Default: the one that the design adapts on, or the first analysis's."""
    analyses: Names | None = None
    """The analyses to simulate. Default: all. With `[]` trials are generated and not analysed."""
    intervals: bool = True
    """Whether to compute the analyses' intervals, each of which costs dozens of tests."""
    covariates: dict[Name, Covariate] = Field(default_factory=dict)
    """By column: all that the design and the analyses read."""
    accrual: Accrual | None = None
    """When patients arrive. Rules that go by date need it."""
    equal_randomization: bool = True
    """Whether to run simple randomization in equal shares beside the design."""
    designs: Annotated[tuple[Rival, ...], Field(max_length=20)] = ()
    sample_size: SampleSize | None = None
    """Search for the number of patients that gives a power."""
    near_best: Annotated[Amount, Field(ge=0)] = 0.0
    """An arm whose mean is within this of the best counts as nearly best."""
    switches: Annotated[Integer, Field(ge=0, le=1000)] = 1
    """How often the rival sequence of tracking regret may change arms."""

    def chosen(self, analyses: tuple[Analysis, ...]) -> list[Analysis]:
        """Those of the protocol's analyses that are simulated, in its order."""
        return [each for each in analyses if self.analyses is None or each.id in self.analyses]
