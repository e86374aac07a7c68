"""The figures of the simulation report, one a function. Each returns a data: URL."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trialtest.report import canvas
from trialtest.report.canvas import BLUE, GREY, INK, LINE, ORANGE, PALE, WIDTH, drawn
from trialtest.report.simulation_words import design_name, designs_of, lines
from trialtest.simulation_results import Example, ScenarioResult, SimulationResults

MAX_ARMS_DRAWN = 12
_COLOURS = (BLUE, GREY, INK, "#4f8fc0", "#7a5195")
_MARKERS = "soD^vP*X"
_DASHES = ("-", "--", "-.", ":")


def _look(index: int) -> dict[str, Any]:
    colour = _COLOURS[index % len(_COLOURS)]
    marker = _MARKERS[index % len(_MARKERS)]
    return {"color": colour, "marker": marker, "mfc": "white" if index else colour, "ms": 4}


def _key_height(count: int) -> float:
    return 0.1 + 1.25 * LINE * math.ceil(count / 3)


def _key(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    short = [canvas.wrapped(label, 1.7).split("\n") for label in labels]
    names = [first + "…" * bool(rest) for first, *rest in short]
    figure.legend(handles, names, loc="upper right", ncols=3, borderaxespad=0, borderpad=0.1)


@drawn
def example_trials(examples: Sequence[Example], arms: Sequence[str]) -> Figure:
    """A panel a trial, and a strip an arm: its probability, over a mark for each patient."""
    arms = arms[:MAX_ARMS_DRAWN]
    names = [canvas.wrapped(arm, 0.95).split("\n") for arm in arms]
    height, bands = len(arms) * (0.3 if len(arms) <= 4 else 0.2), math.ceil(len(examples) / 2)
    figure = canvas.blank(full := bands * (height + 0.45) + 0.2)
    for index, example in enumerate(examples):
        row, column = divmod(index, 2)
        bottom = 0.42 + (bands - 1 - row) * (height + 0.45)
        axes = canvas.panel(figure, 1.05 + 2.75 * column, bottom, 2.55, height)
        edges = [patient + 0.5 for patient in range(len(example.assigned) + 1)]
        runs: list[list[tuple[float, int]]] = [[] for _ in example.probabilities]
        start = 0.5
        for given, run in itertools.groupby(example.assigned):
            runs[given].append((start, length := len(list(run))))
            start += length
        for k, arm in enumerate(arms):
            tops = [k + 0.7 - 0.62 * chance for chance in example.probabilities[arm]]
            axes.stairs(tops, edges, baseline=k + 0.7, fill=True, color=PALE, linewidth=0)
            axes.broken_barh(runs[k], (k + 0.72, 0.2), color=BLUE, linewidth=0)
        axes.set(xlim=(0, edges[-1]), ylim=(len(arms), 0))
        labels = [(first + "…" * bool(rest)) * (not column) for first, *rest in names]
        axes.set_yticks([k + 0.5 for k in range(len(arms))], labels)
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.set_title(f"Trial {example.number}: longest run {example.longest_run:,}")
    figure.text(0.57, 0.04 / full, "Patient, in order of randomization", ha="center")
    return figure


@drawn
def rejections(
    results: SimulationResults, scenarios: Mapping[str, ScenarioResult], analysis: str
) -> Figure:
    every = [list(lines(results, scenario, analysis))[:8] for scenario in scenarios.values()]
    count = len(every[0])
    # A design looks the same in every figure, however many baselines stand beside it.
    designs, baselines = itertools.count(), itertools.count(len(results.designs))
    styles = [next(baselines if line.is_baseline else designs) for line in every[0]]
    figure, axes = canvas.rows(
        list(scenarios),
        "Trials that reject the null, in percent",
        top=_key_height(count + 1),
        least=max(0.24, 0.07 * count),
    )
    for place in range(count):
        figures = [row[place].figures for row in every]
        rates = [100 * (each.rejection_rate or 0) for each in figures]
        errors = [196 * (each.mc_error.get("rejection_rate") or 0) for each in figures]
        rows = [row + 0.7 * ((place + 0.5) / count - 0.5) for row in range(len(every))]
        look = _look(styles[place])
        low, high = ([r + side * e for r, e in zip(rates, errors, strict=True)] for side in (-1, 1))
        axes.hlines(rows, low, high, color=look["color"], lw=0.8)
        axes.plot(rates, rows, ls="", label=f" {every[0][place].label}", clip_on=False, **look)
    for row in range(1, len(every)):
        axes.axhline(row - 0.5, color="#d5d5d5", lw=0.4)
    alpha = next(iter(scenarios.values())).analyses[analysis].alpha
    axes.axvline(100 * alpha, color=ORANGE, ls="--", lw=0.9, label=" α")
    axes.set_xlim(0, min(100, axes.get_xlim()[1]))
    _key(figure, axes)
    return figure


@drawn
def regret_curves(
    results: SimulationResults, scenarios: Mapping[str, ScenarioResult], kind: str
) -> Figure:
    """`kind` is `pseudo` or `external`."""
    columns = 1 if len(scenarios) == 1 else 2 if len(scenarios) in (2, 4) else 3
    step, bands = (WIDTH - 0.2) / columns, math.ceil(len(scenarios) / columns)
    titles = [canvas.wrapped(name, step - 0.55) for name in scenarios]
    band = 1.45 + LINE * max(map(canvas.line_count, titles))
    figure = canvas.blank(full := bands * band + 0.2 + _key_height(len(results.designs)))
    for index, (title, scenario) in enumerate(zip(titles, scenarios.values(), strict=True)):
        row, column = divmod(index, columns)
        bottom = 0.44 + (bands - 1 - row) * band
        axes = canvas.panel(figure, 0.62 + column * step, bottom, step - 0.6, 1.1)
        for place, (name, design) in enumerate(designs_of(results, scenario).items()):
            curve = design.policy.curve
            axes.plot(
                [0, *curve.patients],
                [0, *getattr(curve, f"{kind}_regret")],
                color=_look(place)["color"],
                ls=_DASHES[place % len(_DASHES)],
                label=f" {design_name(results, name)}",
            )
        axes.set_xlim(0, scenario.max_patients)
        axes.set_ylim(bottom=0)
        axes.set_title(title, linespacing=canvas.SPACING)
    figure.text(0.53, 0.04 / full, "Patients", ha="center")
    figure.text(0.005, 0.5, "Mean regret", rotation=90, va="center")
    _key(figure, axes)
    return figure


@drawn
def power_curves(results: SimulationResults) -> Figure:
    found = results.sample_size
    assert found
    figure = canvas.blank(2.0 + _key_height(len(found.designs) + 1))
    axes = canvas.panel(figure, 0.6, 0.42, WIDTH - 0.75, 1.55)
    for place, (name, design) in enumerate(found.designs.items()):
        axes.plot(
            [each.patients for each in design.tried],
            [100 * each.power for each in design.tried],
            ls=_DASHES[place % len(_DASHES)],
            lw=0.8,
            label=f" {design_name(results, name)}",
            clip_on=False,
            **_look(place),
        )
    axes.axhline(100 * found.power, color=ORANGE, ls="--", lw=0.9, label=" Wanted power")
    axes.set(ylim=(0, 100), xlabel="Patients", ylabel="Power, in percent")
    _key(figure, axes)
    return figure


BY_NAME = {f.__name__: f for f in (example_trials, rejections, regret_curves, power_curves)}
