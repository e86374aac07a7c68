"""A simulation at a glance."""

from collections.abc import Iterator

from trialtest.report import numbers
from trialtest.report import simulation_words as words
from trialtest.simulation_results import Figures, ScenarioResult, SimulationResults
from trialtest.summary.layout import Section, Summary

_MOST_SCENARIOS = 20
_MOST_ARMS = 12


def summarize_simulation(results: SimulationResults) -> Summary:
    rows = [
        ("Design", results.designs[results.design].title),
        ("Figures", "All are simulated. Monte Carlo standard errors are in brackets."),
        *(("Note", note) for note in results.notes),
    ]
    scenarios = list(results.scenarios.items())
    if len(scenarios) > _MOST_SCENARIOS:
        rows.append(("Shown", f"The first {_MOST_SCENARIOS} of {len(scenarios):,} scenarios."))
    sections = [Section(": ".join(filter(None, (results.study_id, results.study_title))), rows)]
    sections += [_scenario(results, *item) for item in scenarios[:_MOST_SCENARIOS]]
    if found := results.sample_size:
        sizes = [
            (words.design_name(results, name), each.patients, each.tried[-1].patients)
            for name, each in found.designs.items()
        ]
        sections.append(
            Section(
                f"{numbers.level(found.power)} power of {found.analysis} in {found.scenario}",
                [
                    ("Patients", f"{name}: {size:,}" if size else f"{name}: over {most:,}")
                    for name, size, most in sizes
                ],
            )
        )
    return Summary(sections)


def _percent(figures: Figures, name: str) -> str:
    value, space, error = words.percent(figures, name).partition("\N{NO-BREAK SPACE}")
    return f"{value}%{space}{error}"


def _analysis(
    results: SimulationResults, scenario: ScenarioResult, name: str
) -> Iterator[tuple[str, str]]:
    own, (_, *others) = scenario.analyses[name], words.lines(results, scenario, name)
    for label, figure in ((words.rejection_is(own), "rejection_rate"), ("Coverage", "coverage")):
        if getattr(own, figure) is None:
            continue
        is_adjusted = own.family and figure == "rejection_rate"
        adjustment = f", adjusted for multiplicity (family {own.family})" if is_adjusted else ""
        yield label, f"{name}: {_percent(own, figure)}{adjustment}"
        for line in others:
            if getattr(line.figures, figure) is not None:
                yield "  beside", f"{line.label}: {_percent(line.figures, figure)}"
    if own.refused:
        yield "Not tested", f"{name}: {_percent(own, 'refused')}, which count as not rejecting"


def _scenario(results: SimulationResults, name: str, scenario: ScenarioResult) -> Section:
    rows = [row for analysis in scenario.analyses for row in _analysis(results, scenario, analysis)]
    for family, figures in scenario.families.items():
        if figures.family_wise_error is not None:
            rows.append(("Family error", f"{family}: {_percent(figures, 'family_wise_error')}"))
        if figures.family_wise_error_without_futility is not None:
            error = _percent(figures, "family_wise_error_without_futility")
            rows.append(("  beside", f"futility ignored: {error}"))
    shares = [f"{arm} {_percent(each, 'share')}" for arm, each in scenario.allocation.items()]
    rows.append(("Allocation", ", ".join(shares[:_MOST_ARMS]) + ", …" * (len(shares) > _MOST_ARMS)))
    if scenario.looks:
        rows.append(("Patients", f"{words.amount(scenario, 'patients')} on average"))
    if scenario.policy.pseudo_regret:
        kind = words.regret_kind(scenario)
        regrets = [
            f"{words.design_name(results, design)} {words.amount(each.policy, f'{kind}_regret')}"
            for design, each in words.designs_of(results, scenario).items()
        ]
        rows.append(("Regret", f"{kind}: {'; '.join(regrets)}"))
    heading = f"{name}: {scenario.trials:,} trials of {scenario.max_patients:,} patients"
    return Section(heading, rows)
