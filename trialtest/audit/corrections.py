"""The corrections that changed a stored number. CHANGELOG.md has the upgrade step of each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from trialtest.protocol import Protocol
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.stopping import can_replay_looks, monitor_of

type RunCondition = Literal["dry-run", "values-read-differently"]


@dataclass(frozen=True, kw_only=True)
class Correction:
    """One change of behaviour, and the result keys that it can change.

    A key pattern is a dotted path with `fnmatch` wildcards in each segment. It also matches every
    key below it: `baselines.*.confidence_interval` matches `baselines.t.confidence_interval.lower`.
    """

    id: str
    release: str
    """The first release that has the correction."""
    summary: str
    """One sentence, which `verify` prints."""
    applies_to_protocol: Callable[[Protocol], bool] = lambda protocol: True
    applies_to_analysis: Callable[[Protocol, Analysis], bool] = lambda protocol, analysis: True
    """Tested in addition to `applies_to_protocol`, for analysis keys and for `refusal_pattern`."""
    run_condition: RunCondition | None = None
    """What must hold of the stored run for its keys to differ."""
    study_keys: tuple[str, ...] = ()
    """Patterns from the root of results.json."""
    analysis_keys: tuple[str, ...] = ()
    """Patterns below `analyses.<id>`. `p_value` implies the adjusted results of the family."""
    simulation_keys: tuple[str, ...] = ()
    """Patterns from the root of simulation.json. A figure implies its entry in `mc_error`."""
    simulation_analysis_keys: tuple[str, ...] = ()
    """Patterns below `scenarios.<id>.analyses.<id>`, and likewise for each comparator design.

    `rejection_rate` implies the rates of the family, `all_analyses` and the sample size.
    """
    refusal_pattern: str | None = None
    """A regular expression for the error message, if the correction refuses a former input."""


_ESTIMATE = ("estimate", "estimate_method", "confidence_interval", "tipping_point.cells")
_TEST = (
    "statistic", "p_value", "reject", "mc_error", "decision_open", "critical_values",
    "distribution", "particles", "look",
)  # fmt: skip
_SIMULATED_ESTIMATE = (
    "bias", "mean_squared_error", "coverage", "mean_length", "unbounded", "no_interval",
)  # fmt: skip
_SIMULATED_TEST = ("rejection_rate",)


def _uses_model(protocol: Protocol, analysis: Analysis) -> bool:
    return analysis.needs_model(protocol.endpoints[analysis.endpoint])


def _has_tied_ranks(protocol: Protocol, analysis: Analysis) -> bool:
    endpoint_type = protocol.endpoints[analysis.endpoint].type
    is_rank_test = analysis.statistic == "wilcoxon" and endpoint_type == "continuous"
    return is_rank_test or endpoint_type == "time-to-event"


def _lost_stagewise_order(protocol: Protocol, analysis: Analysis) -> bool:
    return can_replay_looks(protocol, analysis) and analysis.id != monitor_of(protocol).id


def _takes_robust_variance(protocol: Protocol, analysis: Analysis) -> bool:
    if analysis.statistic == "mmrm-score":
        return protocol.has_unequal_allocation(analysis)
    return analysis.statistic == "ancova" and analysis.variance == "robust"


def _displaces_allocation(protocol: Protocol) -> bool:
    design = protocol.design
    if design.responds:
        return not design.adapts_at_random
    return bool(design.forced or design.unavailable)


def _has_final_cut_off(protocol: Protocol) -> bool:
    return bool(protocol.interim and protocol.interim.looks[-1].cut_offs)


CORRECTIONS: tuple[Correction, ...] = (
    Correction(
        id="tied-outcomes",
        release="0.2.0",
        summary="Values that differ by rounding alone are tied, and a rank test's estimate and "
        "interval lie on the pairwise differences.",
        applies_to_analysis=_has_tied_ranks,
        study_keys=("endpoints.*.arms.*.survival",),
        analysis_keys=(*_TEST, *_ESTIMATE, "baselines", "outcomes.arms.*.survival"),
    ),
    Correction(
        id="stagewise-order",
        release="0.2.0",
        summary="Only the monitored analysis is ranked stagewise, and the others split α.",
        applies_to_analysis=_lost_stagewise_order,
        analysis_keys=(*_TEST, "tipping_point.cells"),
        simulation_analysis_keys=_SIMULATED_TEST,
    ),
    Correction(
        id="large-sample-tails",
        release="0.2.0",
        summary="`method: asymptotic` allows for few events, skewness, small strata and changes "
        "of the allocation ratio.",
        applies_to_analysis=lambda _, analysis: analysis.method == "asymptotic",
        analysis_keys=(*_TEST, *_ESTIMATE),
        simulation_analysis_keys=(*_SIMULATED_TEST, *_SIMULATED_ESTIMATE),
    ),
    Correction(
        id="displaced-allocation",
        release="0.2.0",
        summary="Intervals and approximate tests allow for a rule that makes up for forced "
        "patients or unavailable arms, and for drift after the burn-in of a deterministic rule.",
        applies_to_protocol=_displaces_allocation,
        applies_to_analysis=lambda protocol, analysis: (
            protocol.endpoints[analysis.endpoint].type == "binary" or analysis.method != "replay"
        ),
        analysis_keys=_ESTIMATE,
        simulation_analysis_keys=_SIMULATED_ESTIMATE,
        refusal_pattern="odds change on the way",
    ),
    Correction(
        id="robust-variance",
        release="0.2.0",
        summary="`ancova` takes a robust standard error, and under unequal allocation so must "
        "`mmrm-score` and every test of a margin.",
        applies_to_analysis=lambda protocol, analysis: (
            _takes_robust_variance(protocol, analysis) or analysis.margin is not None
        ),
        analysis_keys=(*_TEST, *_ESTIMATE),
        simulation_analysis_keys=(*_SIMULATED_TEST, *_SIMULATED_ESTIMATE),
        refusal_pattern="With unequal allocation, a margin test",
    ),
    Correction(
        id="design-aware-estimate",
        release="0.2.0",
        summary="Where the allocation ratio varied, the estimate allows for it, and a model takes "
        "the periods as strata.",
        applies_to_analysis=lambda protocol, analysis: (
            protocol.has_varying_ratio(analysis)
            and (
                _uses_model(protocol, analysis)
                or not analysis.confidence_interval
                or analysis.tipping_point is not None
            )
        ),
        analysis_keys=_ESTIMATE,
        simulation_analysis_keys=_SIMULATED_ESTIMATE,
    ),
    Correction(
        id="sparse-models",
        release="0.2.0",
        summary="A model with small strata, separation or few events uses a method that holds "
        "there, or gives no number.",
        applies_to_analysis=lambda protocol, analysis: (
            _uses_model(protocol, analysis)
            and protocol.endpoints[analysis.endpoint].type != "time-to-event"
        ),
        analysis_keys=(*_ESTIMATE, "baselines.logistic", "baselines.proportional-odds"),
        simulation_analysis_keys=(
            *_SIMULATED_ESTIMATE,
            "baselines.logistic",
            "baselines.proportional-odds",
        ),
    ),
    Correction(
        id="absent-target-visit",
        release="0.2.0",
        summary="A target visit that one arm lacks gives no evidence.",
        applies_to_analysis=lambda _, analysis: analysis.statistic == "mmrm-score",
        analysis_keys=(
            "statistic",
            "p_value",
            "reject",
            "mc_error",
            "decision_open",
            "critical_values",
            "distribution",
            "confidence_interval",
        ),
    ),
    Correction(
        id="constant-outcome",
        release="0.2.0",
        summary="An outcome that is constant within the arms has no conventional p-value.",
        analysis_keys=("baselines.t-test", "baselines.anova", "baselines.ols"),
    ),
    Correction(
        id="infinite-ratio",
        release="0.2.0",
        summary="A ratio without events on one arm is 0 or infinite.",
        applies_to_analysis=lambda protocol, analysis: (
            analysis.effect_for(protocol.endpoints[analysis.endpoint].type) != "difference"
        ),
        analysis_keys=("estimate", "tipping_point.cells.*.estimate"),
    ),
    Correction(
        id="interval-ends",
        release="0.2.0",
        summary="An interval agrees with the test of the null value, and its default resamples "
        "follow the level in force.",
        applies_to_analysis=lambda protocol, analysis: (
            not (
                _uses_model(protocol, analysis)
                or _has_tied_ranks(protocol, analysis)
                or analysis.method == "asymptotic"
            )
        ),
        analysis_keys=(
            "confidence_interval.lower",
            "confidence_interval.upper",
            "confidence_interval.curve",
        ),
        simulation_analysis_keys=("coverage", "mean_length", "unbounded"),
    ),
    Correction(
        id="tipping-variance",
        release="0.2.0",
        summary="A continuous tipping cell allows for the random share of missing outcomes, and a "
        "rank test has none.",
        refusal_pattern="but not a rank sum",
        analysis_keys=(
            "tipping_point.cells.*.p_value",
            "tipping_point.cells.*.reject",
            "tipping_point.resamples",
        ),
    ),
    Correction(
        id="final-cut-off",
        release="0.2.0",
        summary="A simulated trial ends at the last look's cut-off.",
        applies_to_protocol=_has_final_cut_off,
        simulation_keys=("scenarios", "sample_size"),
    ),
    Correction(
        id="blinded-dry-run",
        release="0.2.0",
        summary="A dry run shuffles the data, so that no design can repeat the real trial.",
        run_condition="dry-run",
        study_keys=("*",),
        refusal_pattern="A dry run reads no arms",
    ),
    Correction(
        id="data-files",
        release="0.2.0",
        summary="Values that could be misread are read correctly, or refused as ambiguous.",
        run_condition="values-read-differently",
        study_keys=("*",),
        refusal_pattern="is ambiguous|no row has|thousands separator|which the year|partial dates"
        "|month swapped|no computed value|error value|is merged|cut short|checksum|derived row"
        "|outside the range|is a missing value|like every number of this column",
    ),
)
