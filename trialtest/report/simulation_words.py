"""A simulation's figures and names in words, for the report and the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass

from trialtest.protocol.simulation_grid import EQUAL
from trialtest.report import numbers
from trialtest.simulation_results import (
    AnalysisFigures,
    DesignFigures,
    Figures,
    ScenarioResult,
    SimulationResults,
    TestFigures,
)


def percent(figures: Figures, name: str) -> str:
    """A share in percent, with its Monte Carlo error."""
    value, error = getattr(figures, name), figures.mc_error.get(name)
    if value is None:
        return numbers.ABSENT
    places = 2 if error and error < 0.001 else 1
    shown = numbers.number(float(f"{100 * value:.12g}"), places, 0, 100)
    return _with_error(shown, error and 100 * error, places)


def amount(figures: Figures, name: str) -> str:
    """To the places that its Monte Carlo error leaves meaningful."""
    value, error = getattr(figures, name), figures.mc_error.get(name)
    if not error:
        return numbers.number(value)
    places = min(
        numbers.places_for(error, 2), max(numbers.places_for(error, 1), numbers.places_for(value))
    )
    return _with_error(numbers.number(value, places), error, places)


def _with_error(shown: str, error: float | None, places: int) -> str:
    return (
        shown if error is None else f"{shown}\N{NO-BREAK SPACE}({numbers.number(error, places, 0)})"
    )


def design_name(results: SimulationResults, design: str) -> str:
    if design == EQUAL:
        return "Equal randomization"
    return results.designs[design].title if design == results.design else design


def scenario_name(name: str, scenario: ScenarioResult) -> str:
    values = ", ".join(f"{key} {numbers.verbatim(value)}" for key, value in scenario.grid.items())
    return f"{scenario.grid_of}: {values}" if values else name


def designs_of(results: SimulationResults, scenario: ScenarioResult) -> dict[str, DesignFigures]:
    return {results.design: scenario, **scenario.designs}


def rejection_is(figures: AnalysisFigures) -> str:
    return {1.0: "Type I error", 0.0: "Power"}.get(figures.null_true, "Rejections")  # type: ignore[arg-type]


def regret_kind(scenario: ScenarioResult) -> str:
    """No policy can foresee outcomes that are given, or that turn against it. They are judged
    against the best single arm, and others against each patient's best."""
    return "external" if scenario.model.keys() & {"table", "adversary"} else "pseudo"


@dataclass(frozen=True)
class Line:
    """One way to run and analyse the trial."""

    label: str
    figures: TestFigures
    is_baseline: bool = False


def lines(results: SimulationResults, scenario: ScenarioResult, analysis: str) -> Iterator[Line]:
    """The protocol's design with its baselines, then the other designs."""
    for design, figures in designs_of(results, scenario).items():
        own, name = figures.analyses[analysis], design_name(results, design)
        yield Line(name, own)
        if design == results.design:
            suffix = ", unadjusted" if own.family else ""
            for baseline in own.baselines.values():
                yield Line(baseline.title + suffix, baseline, True)
        if own.without_futility:
            yield Line(f"{name}, futility ignored", own.without_futility)
