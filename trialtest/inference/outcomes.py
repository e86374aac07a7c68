"""Each endpoint's outcomes by arm, for the report."""

from dataclasses import replace

import numpy as np

from trialtest.inference.conduct import Course
from trialtest.inference.summaries import around_one_value
from trialtest.inference.survival import kaplan_meier, time_marks, withhold_censoring
from trialtest.protocol.endpoints import Continuous, Endpoint, Ordinal
from trialtest.results import ArmOutcomes, EndpointResult, Histogram, Numbers, Survival
from trialtest.statistics.ties import merge_tied_times
from trialtest.trial import Flags, Floats, Outcome


def describe_numbers(values: Floats) -> Numbers:
    values = values[~np.isnan(values)]
    if not len(values):
        return Numbers(count=0)
    # SAS's default definition of a quantile.
    quartiles = np.quantile(values, [0.25, 0.5, 0.75], method="averaged_inverted_cdf")
    return Numbers(
        count=len(values),
        mean=values.mean(),
        sd=values.std(ddof=1) if len(values) > 1 else None,
        quartiles=quartiles.tolist(),
    )


def describe_endpoint(
    course: Course, name: str, among: Flags | None = None, levels: dict[str, Flags] | None = None
) -> EndpointResult:
    """`levels` says who had each level of an attribute, to show in place of the arms."""
    endpoint, outcome = course.protocol.endpoints[name], course.trial.outcomes[name]
    if outcome.events is not None:
        outcome = replace(outcome, values=merge_tied_times(outcome.values))
    arms = {}
    by_arm = ((arm, course.trial.assigned == k) for k, arm in enumerate(course.protocol.arms))
    for arm, given in levels.items() if levels else by_arm:
        own = given & (True if among is None else among)
        pending = 0 if outcome.pending is None else int(np.count_nonzero(own & outcome.pending))
        missing = int(np.count_nonzero(own & ~outcome.known)) - pending
        figures = _figures(endpoint, outcome.among(own), outcome.values[outcome.known])
        if course.resolution.coarsened and isinstance(curve := figures.get("survival"), Survival):
            figures["survival"] = withhold_censoring(curve)
        arms[arm] = ArmOutcomes.model_validate(
            {"patients": int(own.sum()), "missing": missing, "pending": pending or None, **figures}
        )
    return EndpointResult(
        title=endpoint.title or name,
        type=endpoint.type,
        unit=endpoint.unit,
        better=endpoint.better,
        target_visit=getattr(endpoint, "target_visit", None),
        imputations=None if outcome.imputed is None else len(outcome.imputed),
        arms=arms,
    )


def _figures(endpoint: Endpoint, own: Outcome, everyone: Floats) -> dict[str, object]:
    values = own.values[own.known]
    if own.events is not None:
        events = own.events[own.known]
        curve = kaplan_meier(values, events, time_marks(everyone)) if len(values) else None
        return {"events": int(events.sum()), "survival": curve}
    if isinstance(endpoint, Ordinal):
        counts = np.bincount(values.astype(int), minlength=len(endpoint.levels))
        middle = endpoint.levels[int(np.searchsorted(2 * counts.cumsum(), len(values)))]
        return {
            "levels": dict(zip(endpoint.levels, counts.tolist(), strict=True)),
            "median_level": middle if len(values) else None,
        }
    numbers = describe_numbers(values)
    if endpoint.type == "binary":
        return {"events": int(values.sum()), "mean": numbers.mean}
    figures = numbers.model_dump(exclude={"count"})
    if len(values):
        around = around_one_value(everyone.min(), everyone.max())
        bins = int(np.clip(np.sqrt(len(everyone)), 1, 30))
        edges = np.histogram_bin_edges(everyone, bins, around)
        shares = np.histogram(values, edges)[0] / len(values)
        figures["histogram"] = Histogram(edges=edges.tolist(), shares=shares.tolist())
    if endpoint.type == "count":
        figures["events"] = int(values.sum())
    if own.exposure is not None and len(values):
        figures["exposure"] = own.exposure[own.known].sum()
        figures["rate"] = values.sum() / figures["exposure"]
    if isinstance(endpoint, Continuous) and own.by_visit is not None:
        by_visit = map(describe_numbers, own.by_visit.T)
        figures["visits"] = dict(zip(endpoint.visits, by_visit, strict=True))
    return figures
