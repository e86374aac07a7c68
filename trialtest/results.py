"""The content of results.json. It holds no subject identifier and nothing that varies by run."""

import json
import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, JsonValue, PlainSerializer

from trialtest.protocol.effects import Effect
from trialtest.schema import Alternative

UNCONDITIONAL_REPLAYS = 10_000


def _rounded(value: float) -> float:
    # The last digits of a sum depend on the maths library; twelve are the same everywhere.
    return float(f"{value:.12g}") + 0.0


def _strict(value: float) -> float | str:
    return value if math.isfinite(value) else json.dumps(value)


# JSON has no infinity, so an infinite statistic is written "Infinity" or "-Infinity".
Real = Annotated[float, AfterValidator(_rounded), PlainSerializer(_strict, when_used="json")]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    _printed: ClassVar[tuple[str, ...]] = ()
    """The fields that a prompt shows, if all would be too long."""

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        for name in self._printed or type(self).model_fields:
            if (value := getattr(self, name)) not in (None, {}):
                yield name, value

    def updated(self, **changes: object) -> Self:
        """A copy whose changes are checked and rounded like the rest."""
        return self.model_validate({**dict(self), **changes})


class Histogram(Record):
    edges: list[Real]
    shares: list[Real]
    """One fewer than the edges. They sum to 1, less the share of infinite values."""


class PValueCurve(Record):
    """The values that were tested in the search for an interval's ends, in rising order."""

    values: list[Real]
    p_values: list[Real]
    threshold: Real
    """A value is inside the interval when its p-value is above this."""


class Interval(Record):
    _printed = ("lower", "upper", "level", "exact", "naive")

    lower: Real | None
    """None for an unbounded end."""
    upper: Real | None
    level: Real
    nominal_level: Real | None = None
    """For a repeated interval, the higher level at which this look's was computed."""
    exact: bool
    naive: bool = False
    """Whether it ignores the looks that the trial had."""
    method: str
    assumptions: list[str] = []
    curve: PValueCurve | None = None


class PredictionInterval(Interval):
    outcomes: list[int] | None = None
    """For a binary endpoint, the outcomes that the next patient may show."""
    at: dict[str, Real | str] = {}


class Baseline(Record):
    """A conventional analysis of the same data, for comparison. No decision rests on it."""

    title: str
    assumes: str
    valid_under_adaptation: bool
    statistic: Real | None = None
    p_value: Real | None = None
    reject: bool | None = None
    effect: Effect | None = None
    estimate: Real | None = None
    standard_error: Real | None = None
    confidence_interval: Interval | None = None
    note: str | None = None
    """Why a figure is absent."""


class CriticalValues(Record):
    """The test rejects for a statistic below `lower` or above `upper`; None where it cannot."""

    lower: Real | None = None
    upper: Real | None = None


class Particles(Record):
    """How well the weights of a weighted test stayed alive."""

    islands: int
    island_size: int
    effective_draws: Real
    observed_island_share: Real


class Numbers(Record):
    count: int
    mean: Real | None = None
    sd: Real | None = None
    quartiles: list[Real] | None = None


class Survival(Record):
    """A Kaplan-Meier curve. It starts at 1, and is `survival` from each of `times` on."""

    times: list[Real]
    survival: list[Real]
    censored_times: list[Real]
    """Empty if the conduct is `coarsened`."""
    censored_survival: list[Real]
    follow_up: Real
    """The longest time. If coarsened, the later of the last event and the last count at risk."""
    risk_times: list[Real]
    at_risk: list[int]
    median: Real | None = None
    median_lower: Real | None = None
    """Brookmeyer and Crowley's 95% interval. None where it is not reached."""
    median_upper: Real | None = None


class ArmOutcomes(Record):
    """One arm's outcomes. For a binary endpoint `mean` is the event rate."""

    patients: int
    missing: int
    pending: int | None = None
    """At an interim look, the outcomes that are not due yet. They are not missing."""
    events: int | None = None
    mean: Real | None = None
    sd: Real | None = None
    quartiles: list[Real] | None = None
    histogram: Histogram | None = None
    levels: dict[str, int] | None = None
    median_level: str | None = None
    """The lowest that half of the patients do not exceed."""
    exposure: Real | None = None
    rate: Real | None = None
    """Events per unit of exposure."""
    visits: dict[str, Numbers] | None = None
    survival: Survival | None = None


class EndpointResult(Record):
    title: str
    type: str
    unit: str | None = None
    better: Literal["higher", "lower"]
    target_visit: str | None = None
    imputations: int | None = None
    """In an imputed table, an outcome counts as missing unless all imputations agree on it."""
    arms: dict[str, ArmOutcomes]


class Analysed(Record):
    """One arm's patients in an analysis."""

    patients: int
    """Those of its population."""
    missing: int
    """Those of them without an observed outcome."""
    analysed: int
    """Those who enter the statistic."""


class TippingCell(Record):
    treated: Real
    control: Real
    estimate: Real | None
    p_value: Real
    reject: bool
    """At the analysis's α, before any adjustment for multiplicity."""


class TippingTable(Record):
    varies: Literal["shift", "event-rate"]
    method: str
    missing: dict[str, int]
    resamples: int | None
    cells: list[TippingCell]


class AtLook(Record):
    """How an analysis allows for the trial's looks."""

    order: Literal["stagewise", "split-alpha"]
    decides: bool = True
    """A stagewise test rejects only at a stop for efficacy or harm, or at the last look."""
    alpha_share: Real | None = None
    nominal_p_value: Real | None = None
    """As if there were no other look. `p_value` is this over `alpha_share`."""


class AnalysisResult(Record):
    _printed = (
        "endpoint", "compare", "p_value", "adjusted_p_value", "exact", "mc_error", "alternative",
        "alpha", "reject", "effect", "estimate", "confidence_interval", "null_hypothesis",
        "assumptions",
    )  # fmt: skip

    endpoint: str
    compare: list[str]
    """Two arms, where the effect is the first minus the second; or more, tested as alike."""
    question: Literal["pair", "group", "drift"]
    population: str
    patients: dict[str, Analysed] = {}
    outcomes: EndpointResult | None = None
    """Within the population, if that is not everyone."""
    analysed_outcomes: EndpointResult | None = None
    """The same with missing outcomes as the worst value, if the analysis counts them so."""
    null_hypothesis: str
    assumptions: list[str]
    method: Literal["replay", "calibrated", "asymptotic"]
    method_description: str
    statistic_name: str
    statistic_description: str
    alternative: Alternative
    two_sided: Literal["equal-tails", "absolute"] | None = None
    alpha: Real
    effect: Effect | None = None
    margin: Real | None = None

    statistic: Real
    p_value: Real
    exact: bool
    reject: bool
    """The protocol's decision. In a family it follows `adjusted_p_value`."""
    mc_error: Real
    """The standard error of `p_value` over seeds; 0 when nothing was sampled."""
    decision_open: bool = False
    """Whether α lies within three Monte Carlo errors of the p-value."""
    resamples: int | None = None
    """Replays drawn, or sequences enumerated."""
    enumerated: bool = False
    critical_values: CriticalValues | None = None
    distribution: Histogram | None = None
    null_centre: Real | None = None
    """The statistic's mean over the replays, if it is over a quarter of their spread from 0."""
    particles: Particles | None = None
    look: AtLook | None = None
    joint_with: list[str] = []
    """The other endpoints that a joint null covers."""
    family: str | None = None
    adjusted_p_value: Real | None = None

    estimate: Real | None = None
    """A ratio can be 0 or infinite."""
    estimate_method: str | None = None
    confidence_interval: Interval | None = None
    note: str | None = None
    """Why the estimate, or an interval that was requested, is absent."""
    prediction_intervals: dict[str, PredictionInterval] = {}
    baselines: dict[str, Baseline] = {}
    tipping_point: TippingTable | None = None


class Intersection(Record):
    """One hypothesis of a closed test: the arms within each group are alike."""

    groups: list[list[str]]
    p_value: Real


class FamilyResult(Record):
    procedure: Literal["fixed-sequence", "holm", "closed"]
    description: str
    alpha: Real
    analyses: list[str]
    intersections: list[Intersection] = []


class DesignResult(Record):
    algorithm: str
    title: str
    description: list[str]
    """The rule, then one sentence for each option that changes it."""
    parameters: dict[str, JsonValue]
    """Every parameter, defaults included."""
    adapts_on: str | None = None


class Allocation(Record):
    """The allocation over time, in groups of consecutive patients."""

    patients: list[int]
    """The last patient of each group, counting from 1."""
    probabilities: dict[str, list[Real | None]]
    """By arm, the design's mean probability within each group. None where it is withheld."""
    shares: dict[str, list[Real]]
    """By arm, the share of all patients so far."""


class Reconciliation(Record):
    """The randomization system's log against the design."""

    patients: int
    """Those whose entries were compared."""
    block_sizes: bool
    tolerance: Real | None = None
    largest_gap: Real | None = None
    at_patient: int | None = None
    """Where the gap is largest. None if the conduct is `coarsened`."""


Decision = Literal["continue", "efficacy", "harm", "futility", "final"]


class LookResult(Record):
    """Statistics and boundaries are turned so that higher speaks for benefit."""

    cut_off: str
    information: Real | None = None
    efficacy: Real | None = None
    final_boundary: Real | None = None
    """The spending function's at the last look, for reference: the p-value decides there."""
    futility: Real | None = None
    alpha_share: Real
    patients: int | None = None
    """None, like all that follows, for a look that was not reached."""
    outcomes: int | None = None
    events: int | None = None
    statistic: Real | None = None
    futility_statistic: Real | None = None
    decision: Decision | None = None


class InterimResult(Record):
    monitors: str
    description: list[str]
    reached: int
    """Counting from 1. All results are of the data up to this look."""
    decision: Decision
    overrun: int
    """Patients in the data who were randomized after that look."""
    looks: list[LookResult]


class Conduct(Record):
    allocation: Allocation
    coarsened: bool = False
    """Whether the descriptive results are grouped and rounded against disclosure. Those of
    release 0.1.0 are not."""
    burn_in: int = 0
    updates: int | None = None
    """How often a response-adaptive design computed new probabilities."""
    log10_ratio_to_equal: Real
    """The likelihood of the observed assignments: the design's over equal randomization's."""
    log10_ratio_to_reversed: Real | None = None
    """Likewise over the design adapting in the opposite direction."""
    updated_before: list[int] = []
    """The patients before whom it did, counting from 1, if that was at most 50 times."""
    forced: int = 0
    unavailable: dict[str, int] = {}
    """By arm, the patients who could not get it, apart from dropping by rule."""
    dropped: dict[str, int] = {}
    """By arm, the number of patients after which the rule dropped it."""
    amended_from: list[int] = []
    reconciliation: Reconciliation | None = None
    unconditional: dict[str, list[Real]] | None = None
    """For a variant of minimization: by arm, its probability at each of the first positions."""


class TableFlow(Record):
    subjects: int
    not_randomized: int
    """Subjects of the table who are not patients of the trial."""
    patients_absent: int
    """Patients who have no row in it. They stay in the trial."""


class PopulationResult(Record):
    title: str
    defined: Literal["at-baseline", "after-randomization"]
    patients: dict[str, int]


class Flow(Record):
    tables: dict[str, TableFlow] = {}
    populations: dict[str, PopulationResult] = {}


class Characteristic(Record):
    """A row of the baseline table: `numbers` or `levels`, each by arm."""

    numbers: dict[str, Numbers] | None = None
    levels: dict[str, dict[str, int]] | None = None
    other_levels: dict[str, int] | None = None
    identifying: bool = False
    """Whether values were withheld because they identify patients. `other_levels` counts them."""
    missing: dict[str, int]


class PolicyEstimates(Record):
    """By inverse propensity weighting. The gain and the regrets are sums of outcomes."""

    gain_over_equal: Real
    gain_standard_error: Real
    means: dict[str, Real]
    """By arm, had all these patients got it."""
    standard_errors: dict[str, Real]
    external_regret: Real
    internal_regret: Real
    swap_regret: Real
    tracking_regret: Real
    least_probability: Real


class PolicyPerformance(Record):
    endpoint: str
    from_patient: int
    patients: int
    """Those with an outcome, from that patient on."""
    total: Real
    """The sum of their outcomes."""
    estimates: PolicyEstimates | None = None
    note: str | None = None
    """Why there are no estimates."""


class Document(Record):
    """The content of a JSON file."""

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, ensure_ascii=False, allow_nan=False) + "\n"


class StudyResults(Document):
    format: Literal[1] = 1
    study_id: str
    study_title: str | None = None
    dummy_arms: bool = False
    """Whether the arms were drawn for a blinded dry run, and are not the trial's."""
    seed: int
    arms: list[str]
    patients: dict[str, int]
    """Randomized, by arm."""
    flow: Flow | None = None
    characteristics: dict[str, Characteristic] = {}
    design: DesignResult
    conduct: Conduct
    interim: InterimResult | None = None
    endpoints: dict[str, EndpointResult]
    analyses: dict[str, AnalysisResult]
    families: dict[str, FamilyResult] = {}
    policy: PolicyPerformance | None = None
