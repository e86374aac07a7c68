"""The content of simulation.json. Each figure is a mean over simulated trials."""

# Pydantic copies mutable defaults.
# ruff: noqa: RUF012

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from pydantic import JsonValue

from trialtest.results import DesignResult, Document, LookResult, Real, Record

STOPS = ("efficacy", "futility", "harm")


class Figures(Record):
    """A figure is None where no trial gave a value for it."""

    mc_error: dict[str, Real | None] = {}
    """The standard error of each figure, by its name."""

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        shown = {name: value for name, value in super().__repr_args__() if name != "mc_error"}
        yield from shown.items()
        if errors := {name: error for name, error in self.mc_error.items() if name in shown}:
            yield "mc_error", errors


class IntervalFigures(Figures):
    level: Real | None = None
    coverage: Real | None = None
    mean_length: Real | None = None
    """Of the bounded intervals; for a ratio, on the log scale."""
    unbounded: Real | None = None
    """The share of two-sided intervals with an open end."""
    no_interval: Real | None = None
    """The share of trials that gave none, which count as not covering."""


class TestFigures(IntervalFigures):
    __test__ = False

    title: str
    rejection_rate: Real | None = None
    effect: str | None = None
    true_effect: Real | None = None
    bias: Real | None = None
    """Of the estimate, in the trials that gave one; for a ratio, on the log scale."""
    mean_squared_error: Real | None = None


class AnalysisFigures(TestFigures):
    _printed = ("rejection_rate", "null_true", "alpha", "coverage", "bias", "refused")

    alpha: Real
    null_hypothesis: str
    assumptions: list[str]
    exact: bool
    family: str | None = None
    """If set, `rejection_rate` is after this family's adjustment, and a baseline's is not."""
    null_true: Real | None = None
    """The share of trials in which the null holds: at 1 rejections are type I errors."""
    refused: Real = 0.0
    """The share of trials whose test `run` would refuse. They count as not rejecting."""
    without_futility: TestFigures | None = None
    """The rejection rate had no trial stopped for futility that does not bind."""
    prediction_intervals: dict[str, IntervalFigures] = {}
    baselines: dict[str, TestFigures] = {}


class FamilyFigures(Figures):
    family_wise_error: Real | None = None
    """The chance of rejecting any true null."""
    family_wise_error_without_futility: Real | None = None
    """The same had no trial stopped for futility that does not bind."""
    any_power: Real | None = None
    """The chance of rejecting any false null."""
    all_power: Real | None = None


class ArmFigures(Figures):
    _printed = ("share", "dropped")

    patients: Real
    share: Real
    share_sd: Real | None
    """The spread of the share between trials."""
    dropped: Real | None = None


class LookFigures(Figures):
    """The chances of stopping at one look."""

    efficacy: Real
    futility: Real
    harm: Real


class Curve(Record):
    patients: list[int]
    pseudo_regret: list[Real]
    external_regret: list[Real]
    mc_error: dict[str, list[Real | None]]


class PolicyFigures(Figures):
    """For the main endpoint, as if nobody had dropped out or been censored."""

    total_reward: Real
    """The sum of the outcomes, on their own scale."""
    failures: Real | None = None
    pseudo_regret: Real
    """The expected outcomes lost against giving each patient their best arm."""
    external_regret: Real
    internal_regret: Real
    swap_regret: Real
    tracking_regret: Real
    on_best_arm: Real
    on_near_best_arm: Real
    best_arm_found: Real | None = None
    """The chance that the arm with the best observed mean is truly the best."""
    worse_arm_favoured: Real | None = None
    """The chance that a worse arm has more patients than the best."""
    worse_arm_far_ahead: Real | None = None
    """Likewise, by more than a tenth of the trial."""
    curve: Curve


class DesignFigures(Figures):
    _printed: ClassVar[tuple[str, ...]] = ("patients", "analyses", "allocation")

    patients: Real
    duration: Real | None = None
    """Days from the opening to the last enrolment."""
    longest_run: Real
    """Of consecutive patients on one arm."""
    analyses: dict[str, AnalysisFigures]
    all_analyses: FamilyFigures | None = None
    families: dict[str, FamilyFigures] = {}
    looks: list[LookFigures] = []
    """One for each look but the final analysis."""
    allocation: dict[str, ArmFigures]
    policy: PolicyFigures


class ScenarioResult(DesignFigures):
    """Its own figures are those of the protocol's design."""

    _printed = ("title", "trials", "patients", "analyses", "allocation")

    title: str | None = None
    grid_of: str | None = None
    grid: dict[str, Real] = {}
    model: dict[str, JsonValue]
    stream: str
    """The key of its random numbers."""
    trials: int
    max_patients: int
    designs: dict[str, DesignFigures] = {}
    """Equal randomization and the other designs, on the same patients."""


class Example(Record):
    """One simulated trial's first patients."""

    scenario: str | None
    """None for the first scenario with every arm made like the control."""
    arms_alike: bool
    number: int
    assigned: list[int]
    probabilities: dict[str, list[Real]]
    longest_run: int


class PowerAt(Record):
    patients: int
    power: Real
    mc_error: Real | None


class SampleSizeResult(Record):
    patients: int | None
    """The fewest that were seen to reach the power. None if the range holds none."""
    mc_error: Real | None = None
    """In patients: the power's error over the slope of its curve."""
    tried: list[PowerAt]


class SampleSizes(Record):
    scenario: str
    analysis: str
    power: Real
    designs: dict[str, SampleSizeResult]


class InterimPlan(Record):
    description: list[str]
    looks: list[LookResult]
    """As planned: with their boundaries, and no data."""


class SimulationResults(Document):
    format: Literal[1] = 1
    study_id: str
    study_title: str | None = None
    seed: int
    arms: list[str]
    endpoint: str
    """The main endpoint."""
    design: str
    """The id of the protocol's design among `designs`."""
    designs: dict[str, DesignResult]
    interim: InterimPlan | None = None
    notes: list[str] = []
    """Where the simulated trials differ from the protocol."""
    scenarios: dict[str, ScenarioResult]
    sample_size: SampleSizes | None = None
    examples: list[Example] = []
