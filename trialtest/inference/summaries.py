"""The design, its conduct and a statistic's distribution, for the report."""

import numpy as np

from trialtest.designs.adaptive import Adaptive
from trialtest.engine.plan import lay_out
from trialtest.engine.sampling import draw_replays
from trialtest.engine.scheme import Scheme
from trialtest.inference.allocation import describe_allocation
from trialtest.inference.assignments import AssignmentCheck
from trialtest.inference.conduct import Course
from trialtest.inference.disclosure import Resolution
from trialtest.inference.dry_run import shuffle_trial
from trialtest.results import (
    UNCONDITIONAL_REPLAYS,
    Conduct,
    DesignResult,
    Histogram,
    Reconciliation,
)
from trialtest.trial import Floats

_UNCONDITIONAL_POSITIONS = 200
_BINS = 60
_LISTED_UPDATES = 50


def around_one_value(low: float, high: float) -> tuple[float, float] | None:
    """A range to draw values in that differ by rounding at most; None if they differ by more."""
    if high - low > 1e-9 * max(abs(low), abs(high)):
        return None
    return low - 0.5 * max(1, abs(low)), high + 0.5 * max(1, abs(low))


def histogram(values: Floats, weights: Floats | None = None) -> Histogram | None:
    """A statistic's distribution. Few distinct values each get a bin centred on them."""
    shown = np.isfinite(values) if weights is None else np.isfinite(values) & (weights > 0)
    if not shown.any():
        return None
    total = len(values) if weights is None else 1.0
    values, weights = values[shown], None if weights is None else weights[shown]
    low, high = float(values.min()), float(values.max())
    if around := around_one_value(low, high):
        (low, high), bins = around, 1
    else:
        # On a lattice, bins that do not follow it would show a false comb.
        gaps = np.diff(np.unique(np.round((np.r_[low, values[:2000]] - low) / (high - low), 7)))
        steps = round(1 / gaps.min()) if len(gaps) else _BINS - 1
        per_bin = -(-(steps + 1) // _BINS)
        unit, bins = (high - low) / steps, -(-(steps + 1) // per_bin)
        margin = unit / 2 if steps < 100 * _BINS else unit * per_bin / 100
        low, high = low - margin, low + margin + (bins * per_bin - 1) * unit
        high = max(high, float(values.max()))
    counts, edges = np.histogram(values, bins, (low, high), weights=weights)
    edges[np.abs(edges) < 1e-12 * (high - low)] = 0
    return Histogram(edges=edges.tolist(), shares=(counts / total).tolist())


def describe_design(course: Course) -> DesignResult:
    design, setting = course.protocol.design, course.plan.setting
    return DesignResult(
        algorithm=design.algorithm,
        title=design.title,
        description=[design.describe(setting), *design.describe_options(setting)],
        parameters=design.stated_parameters(),
        adapts_on=design.steered_by,
    )


def describe_conduct(course: Course, evidence: AssignmentCheck) -> Conduct:
    design, arms, trial = course.protocol.design, course.protocol.arms, course.trial
    plan, dropped_at = course.plan, course.observed.dropped_at
    updates = np.concatenate([phase.updates for phase in plan.phases])
    resolution = course.resolution
    decimals = resolution.log_ratio_decimals
    return Conduct(
        allocation=describe_allocation(course),
        coarsened=resolution.coarsened,
        burn_in=design.opening.patients if isinstance(design, Adaptive) else 0,
        updates=course.plan.updates,
        log10_ratio_to_equal=round(evidence.equal, decimals),
        log10_ratio_to_reversed=evidence.reversed and round(evidence.reversed, decimals),
        updated_before=(updates + 1).tolist() if len(updates) <= _LISTED_UPDATES else [],
        forced=int(plan.forced.sum()),
        unavailable={
            arm: int(n) for arm, n in zip(arms, plan.unavailable.sum(axis=0), strict=True) if n
        },
        dropped={
            arms[arm]: int(after)
            for arm, after in enumerate(() if dropped_at is None else dropped_at[:, 0])
            if after < trial.patients
        },
        amended_from=[
            a.from_patient for a in design.amendments if a.from_patient <= trial.patients
        ],
        reconciliation=_coarsen_reconciliation(evidence.reconciliation, resolution),
        unconditional=_unconditional(course) if any(p.is_variant for p in design.parts()) else None,
    )


def _coarsen_reconciliation(
    reconciliation: Reconciliation | None, resolution: Resolution
) -> Reconciliation | None:
    if reconciliation is None or reconciliation.largest_gap is None or not resolution.coarsened:
        return reconciliation
    # The gap of a rounded log holds the low digits of one patient's probability.
    gap = float(f"{reconciliation.largest_gap:.1g}")
    return reconciliation.updated(
        largest_gap=min(gap, reconciliation.tolerance or gap), at_patient=None
    )


def _unconditional(course: Course) -> dict[str, list[float]]:
    """Each position's probabilities, averaged over replays with the trial's factors."""
    protocol = course.protocol
    # With the real order of the factors, a rule with little randomness repeats the real arms.
    trial = shuffle_trial(protocol, course.trial) if course.resolution.coarsened else course.trial
    plan = lay_out(protocol.design, course.plan.setting, trial.first(_UNCONDITIONAL_POSITIONS))
    scheme, stream = Scheme(plan.rewards, keeps_history=True), course.stream("unconditional")
    total = np.zeros((plan.patients, plan.arms))
    for first in range(0, UNCONDITIONAL_REPLAYS, 500):
        history = draw_replays(plan, scheme, stream, first, 500).history
        assert history is not None
        total += history.sum(axis=2)
    # The offset keeps a mean of few distinct values off the edge of its rounding.
    means = (total / UNCONDITIONAL_REPLAYS + 1e-11).round(4)
    return dict(zip(protocol.arms, means.T.tolist(), strict=True))
