"""The figures of the analysis report, one a function. Each returns a data: URL."""

import math
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from trialtest.report import canvas, descriptive, numbers, sentences
from trialtest.report.canvas import BLUE, GREY, INK, ORANGE, PALE, WIDTH, drawn
from trialtest.report.sentences import Finding
from trialtest.results import Conduct, EndpointResult, Interval, PValueCurve


@drawn
def allocation(conduct: Conduct, arms: Sequence[str]) -> Figure:
    course = conduct.allocation
    # A gap in the shading where a probability is withheld.
    probabilities = {
        arm: [math.nan if value is None else value for value in by_group]
        for arm, by_group in course.probabilities.items()
    }
    highest = max(canvas.finite(chain(*probabilities.values(), *course.shares.values())))
    top = min(top for top in (0.1, 0.2, 0.5, 1) if top >= min(highest, 1))
    xlabel = "Patient, in order of randomization"
    figure, panels = canvas.grid(arms, xlabel, "Probability or share", top)
    for arm, axes in zip(arms, panels, strict=True):
        axes.stairs(
            probabilities[arm],
            [patient + 0.5 for patient in (0, *course.patients)],
            fill=True,
            color=PALE,
            linewidth=0,
            label="Probability of assignment",
        )
        axes.plot(course.patients, course.shares[arm], color=BLUE, label="Share of patients so far")
        if 0 < conduct.burn_in < course.patients[-1]:
            axes.axvline(conduct.burn_in, color=INK, ls=":", lw=0.9, label="End of burn-in")
        if conduct.dropped:
            # Off the axis for an arm that stayed, so that any panel can give the legend.
            after = conduct.dropped.get(arm, -course.patients[-1])
            axes.axvline(after + 0.5, color=ORANGE, ls="--", lw=0.9, label="Arm dropped")
        _patient_axis(axes, course.patients[-1])
    canvas.legend(figure, axes)
    return figure


def _patient_axis(axes: Axes, patients: int) -> None:
    axes.set_xlim(0, patients + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))


@drawn
def unconditional(conduct: Conduct, arms: Sequence[str]) -> Figure:
    assert conduct.unconditional
    figure, panels = canvas.grid(arms, "Patient, in order of randomization", "Probability")
    for arm, axes in zip(arms, panels, strict=True):
        chances = conduct.unconditional[arm]
        axes.plot(range(1, len(chances) + 1), chances, color=BLUE, lw=0.8)
        _patient_axis(axes, len(chances))
    return figure


@drawn
def outcomes(endpoint: EndpointResult, arms: Sequence[str]) -> Figure:
    figure, axes = _outcome_rows(endpoint, arms, [])
    for row, arm in enumerate(arms):
        seen = endpoint.arms[arm]
        if endpoint.type != "binary" and seen.mean is not None:
            label = None if axes.get_legend_handles_labels()[0] else "Mean"
            axes.plot(seen.mean, row + 0.2, "D", color=BLUE, markersize=4.5, label=label)
    if axes.get_legend_handles_labels()[0]:
        canvas.legend(figure, axes)
    return figure


@drawn
def prediction(finding: Finding, arms: Sequence[str]) -> Figure:
    """Each arm's prediction interval, over its outcomes."""
    intervals = [finding.result.prediction_intervals[arm] for arm in arms]
    every = finding.result.prediction_intervals.values()
    ends = [end for interval in every for end in (interval.lower, interval.upper)]
    figure, axes = _outcome_rows(finding.endpoint, arms, ends)
    for row, interval in enumerate(intervals):
        label = None if row else f"{numbers.level(interval.level)} prediction interval"
        canvas.whisker(axes, row + 0.2, interval.lower, interval.upper, BLUE, label=label, lw=1.6)
    canvas.legend(figure, axes)
    return figure


def _outcome_rows(
    endpoint: EndpointResult, arms: Sequence[str], also: Sequence[float | None]
) -> tuple[Figure, Axes]:
    """A row for each arm: a bar for a rate, or else a histogram."""
    seen = [endpoint.arms[arm] for arm in arms]
    if endpoint.type == "binary":
        figure, axes = canvas.rows(arms, f"Rate of “{endpoint.title}”", least=0.24)
        axes.barh(range(len(arms)), [arm.mean or 0 for arm in seen], 0.6, color=PALE)
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(lambda rate, _: f"{rate:.0%}")
        for row, arm in enumerate(seen):
            rate = arm.mean or 0
            place: Any = {"x": rate - 0.01, "ha": "right"} if rate > 0.8 else {"x": rate + 0.01}
            axes.text(y=row, s=descriptive.observed(endpoint, arms[row]), va="center", **place)
        return figure, axes
    label = f"{endpoint.title} ({endpoint.unit})" if endpoint.unit else endpoint.title
    figure, axes = canvas.rows(arms, label, top=0.2, least=0.42 if len(arms) < 6 else 0.3)
    # From all arms, so that figures of further arms have the same scale.
    everyone = endpoint.arms.values()
    edges = [edge for arm in everyone if arm.histogram for edge in arm.histogram.edges]
    axes.set_xlim(canvas.span([*edges, *also, *(arm.mean for arm in everyone)], 0.03))
    for row, arm in enumerate(seen):
        if bars := arm.histogram:
            tops = [row + 0.4 - 0.8 * share / max(bars.shares) for share in bars.shares]
            axes.stairs(tops, bars.edges, baseline=row + 0.4, fill=True, color=PALE, lw=0)
    return figure, axes


@drawn
def replays(finding: Finding) -> Figure:
    """The statistic under the null, with the observed and the critical values."""
    result = finding.result
    histogram = result.distribution
    assert histogram
    critical = result.critical_values
    cuts = canvas.finite((critical.lower, critical.upper) if critical else ())
    figure = canvas.blank(1.75)
    axes = canvas.panel(figure, 0.6, 0.42, WIDTH - 0.75, 1.08)
    left, right = axes.set_xlim(canvas.span([*histogram.edges, *cuts, result.statistic], 0.04))
    if len(histogram.shares) <= 20:
        # So few bins each stand for one value of a discrete statistic.
        centres = [(low + high) / 2 for low, high in pairwise(histogram.edges)]
        widths = [0.7 * (high - low) for low, high in pairwise(histogram.edges)]
        axes.bar(centres, histogram.shares, widths, color=PALE)
        if len(centres) > 1 and all(centre.is_integer() for centre in centres):
            axes.xaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    else:
        axes.stairs(histogram.shares, histogram.edges, fill=True, color=PALE, linewidth=0)
    label = f"Observed: {numbers.number(result.statistic, None, *cuts)}"
    if math.isfinite(result.statistic):
        axes.axvline(result.statistic, color=BLUE, lw=1.8, label=label)
    else:
        x, arrow = (right, ">") if result.statistic > 0 else (left, "<")
        place = axes.get_xaxis_transform()
        axes.plot(x, 0.5, arrow, color=BLUE, transform=place, clip_on=False, label=label)
    for index, cut in enumerate(cuts):
        axes.axvline(cut, color=ORANGE, ls="--", label=None if index else "Critical value")
    axes.set_ylim(bottom=0)
    axes.set_xlabel(canvas.wrapped(f"Test statistic ({result.statistic_name})", 5))
    axes.set_ylabel("Probability")
    canvas.legend(figure, axes)
    return figure


@drawn
def p_value_curve(finding: Finding) -> Figure:
    """The search behind the confidence interval."""
    interval = finding.result.confidence_interval
    assert interval and interval.curve
    figure = canvas.blank(1.75)
    axes = canvas.panel(figure, 0.6, 0.42, WIDTH - 0.75, 1.08)
    _effect_axis(axes, finding, [*interval.curve.values, interval.lower, interval.upper])
    axes.set(ylim=(0, 1.04), yticks=[0, 0.5, 1], ylabel="p-value")
    axes.set_xlabel(canvas.wrapped(_effect_label(finding), 5.5))
    _search(axes, interval, interval.curve)
    canvas.legend(figure, axes)
    return figure


@drawn
def prediction_curves(finding: Finding, arms: Sequence[str]) -> Figure:
    """The search behind each arm's prediction interval."""
    figure, panels = canvas.grid(arms, "Candidate outcome of the next patient", "p-value")
    for arm, axes in zip(arms, panels, strict=True):
        interval = finding.result.prediction_intervals[arm]
        assert interval.curve
        axes.set_xlim(canvas.span([*interval.curve.values, interval.lower, interval.upper]))
        _search(axes, interval, interval.curve)
    canvas.legend(figure, axes)
    return figure


def _search(axes: Axes, interval: Interval, curve: PValueCurve) -> None:
    left, right = axes.get_xlim()
    axes.axvspan(
        left if interval.lower is None else max(interval.lower, left),
        right if interval.upper is None else min(interval.upper, right),
        color=PALE,
        alpha=0.5,
        linewidth=0,
        label=f"{numbers.level(interval.level)} interval",
    )
    axes.plot(curve.values, curve.p_values, "o-", color=BLUE, ms=2.5, label="Values tested")
    threshold = f"Threshold: {numbers.verbatim(float(f'{curve.threshold:.3g}'))}"
    axes.axhline(curve.threshold, color=ORANGE, ls="--", label=threshold)


@drawn
def forest(finding: Finding) -> Figure:
    """The protocol's estimate and interval, above the baselines' on the same scale."""
    result = finding.result
    entries = [("Protocol’s analysis", result.estimate, result.confidence_interval)] + [
        (baseline.title, baseline.estimate, baseline.confidence_interval)
        for baseline in finding.comparable
    ]
    figure, axes = canvas.rows([title for title, *_ in entries], _effect_label(finding), right=1.6)
    ends = [end for *_, ci in entries if ci for end in (ci.lower, ci.upper)]
    _effect_axis(axes, finding, [finding.null_value, *ends, *(x for _, x, _ in entries)])
    axes.axvline(finding.null_value, color=INK, ls=":", lw=0.9)
    left, right = axes.get_xlim()
    for row, (_, estimate, interval) in enumerate(entries):
        colour, marker, face = (GREY, "o", "white") if row else (BLUE, "s", BLUE)
        text = numbers.number(estimate, finding.places, finding.null_value)
        if interval:
            canvas.whisker(axes, row, interval.lower, interval.upper, colour, lw=1 if row else 1.6)
            ends_text = sentences.effect_bounds(
                interval, result.effect, finding.places, finding.null_value
            )
            text += f" ({ends_text})"
        if estimate is not None and left <= estimate <= right:
            axes.plot(estimate, row, marker, color=colour, markerfacecolor=face, markersize=5.5)
        canvas.beside(axes, row, canvas.wrapped(text, 1.5), WIDTH - 0.02, "right")
    return figure


def _effect_label(finding: Finding) -> str:
    scale = " (logarithmic scale)" if finding.ratio else ""
    return finding.effect[0].upper() + finding.effect[1:] + scale


def _effect_axis(axes: Axes, finding: Finding, values: Sequence[float | None]) -> None:
    if finding.ratio:
        low, high = canvas.span(math.log10(x) for x in canvas.finite(values) if x > 0)
        formatter = axes.xaxis.get_major_formatter()
        axes.set(xscale="log", xlim=(10**low, 10**high))
        if high - low < 0.7:
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        else:
            steps = (1, 2, 5) if high - low < 2.5 else (1,)
            axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=6))
        axes.xaxis.set(major_formatter=formatter, minor_locator=NullLocator())
    else:
        axes.set_xlim(canvas.span(values, 0.08))


BY_NAME = {
    figure.__name__: figure
    for figure in (
        allocation,
        unconditional,
        outcomes,
        prediction,
        prediction_curves,
        replays,
        p_value_curve,
        forest,
    )
}
