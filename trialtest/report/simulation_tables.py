"""The tables of the simulation report, as text that one macro lays out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from pydantic import JsonValue

from trialtest.protocol import Protocol
from trialtest.report import numbers, sentences
from trialtest.report.simulation_words import (
    amount,
    design_name,
    designs_of,
    lines,
    percent,
    regret_kind,
    rejection_is,
    scenario_name,
)
from trialtest.simulation_results import (
    STOPS,
    DesignFigures,
    Figures,
    ScenarioResult,
    SimulationResults,
)

# A PDF of hundreds of pages takes minutes and gigabytes. simulation.csv has every row.
MAX_SCENARIOS_SHOWN = 60
_MOST_ROWS = 600
_ARMS_A_TABLE = 4
_ERRORS = "Monte Carlo standard errors are in brackets."
_BASELINES = " An indented row is a conventional analysis of the trials in the row above."


@dataclass(frozen=True)
class Row:
    label: str
    cells: Sequence[str]
    indented: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    corner: str
    columns: Sequence[str]
    groups: Sequence[tuple[str, Sequence[Row]]]
    """Rows under a heading, which is mostly a scenario."""
    note: str

    @property
    def long(self) -> bool:
        return sum(len(rows) + 1 for _, rows in self.groups) > 16


def _table(
    title: str,
    corner: str,
    columns: Sequence[str],
    groups: Iterable[tuple[str, Sequence[Row]]],
    note: str = "",
) -> Table | None:
    """Without the columns and rows that hold no figure."""

    def filled(cells: Iterable[str]) -> bool:
        return any(cell != numbers.ABSENT for cell in cells)

    groups = [(name, [row for row in rows if filled(row.cells)]) for name, rows in groups]
    every = [row for _, rows in groups for row in rows]
    kept = [i for i in range(len(columns)) if filled(row.cells[i] for row in every)]
    trimmed = [
        (name, [Row(row.label, [row.cells[i] for i in kept], row.indented) for row in rows])
        for name, rows in groups
        if rows
    ]
    note = f"{note} {_ERRORS}{_BASELINES * any(row.indented for row in every)}".strip()
    return Table(title, corner, [columns[i] for i in kept], trimmed, note) if kept else None


def _brief(model: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """With one mean for arms that are alike."""
    means = model.get("means")
    if isinstance(means, dict) and len(distinct := set(means.values())) == 1:
        return model | {"means": distinct.pop()}
    return model


class Tables:
    def __init__(self, results: SimulationResults, protocol: Protocol) -> None:
        self._results, self._protocol = results, protocol
        self.first = next(iter(results.scenarios.values()))
        rows = len(results.designs) * max(len(self.first.analyses), 1)
        shown = max(1, min(MAX_SCENARIOS_SHOWN, _MOST_ROWS // rows))
        self.shown = {
            scenario_name(name, each): each
            for name, each in islice(results.scenarios.items(), shown)
        }
        self.design_names = {name: design_name(results, name) for name in results.designs}

    def with_regret(self, kind: str) -> dict[str, ScenarioResult]:
        """The first scenarios whose arms differ."""
        chosen = (
            (name, each)
            for name, each in self.shown.items()
            if each.policy.pseudo_regret > 1e-9 and regret_kind(each) == kind
        )
        return dict(islice(chosen, 6))

    def charts(self, analysis: str) -> Iterator[tuple[str, dict[str, ScenarioResult]]]:
        """The scenarios by what a rejection is, in parts that fit on a page."""
        for kind in ("Type I error", "Power"):
            own = [
                (n, s) for n, s in self.shown.items() if rejection_is(s.analyses[analysis]) == kind
            ]
            for start in range(0, len(own), 12):
                yield kind[0].lower() + kind[1:], dict(own[start : start + 12])

    def _by_design(
        self,
        title: str,
        columns: Sequence[str],
        cells: Callable[[DesignFigures], list[str]],
        note: str,
    ) -> Table | None:
        def rows(scenario: ScenarioResult) -> list[Row]:
            designs = designs_of(self._results, scenario).items()
            return [Row(self.design_names[name], cells(each)) for name, each in designs]

        groups = [(name, rows(scenario)) for name, scenario in self.shown.items()]
        return _table(title, "Scenario and design", columns, groups, note)

    def overview(self, analysis: str) -> Table | None:
        """The extremes over all scenarios."""
        errors: dict[int, list[Figures]] = {}
        powers: dict[int, list[Figures]] = {}
        covers: dict[int, list[Figures]] = {}
        for scenario in self._results.scenarios.values():
            kind = rejection_is(scenario.analyses[analysis])
            for place, line in enumerate(lines(self._results, scenario, analysis)):
                if kind != "Rejections":
                    (powers if kind == "Power" else errors).setdefault(place, []).append(
                        line.figures
                    )
                if line.figures.coverage is not None:
                    covers.setdefault(place, []).append(line.figures)

        def extreme(pick: Callable[..., Figures], among: list[Figures] | None, name: str) -> str:
            return (
                percent(pick(among, key=lambda f: getattr(f, name)), name)
                if among
                else numbers.ABSENT
            )

        several = len(powers.get(0, ())) > 1
        rows = [
            Row(
                line.label,
                [
                    extreme(max, errors.get(place), "rejection_rate"),
                    extreme(min, powers.get(place), "rejection_rate"),
                    extreme(max, powers.get(place) if several else None, "rejection_rate"),
                    extreme(min, covers.get(place), "coverage"),
                ],
                line.is_baseline,
            )
            for place, line in enumerate(lines(self._results, self.first, analysis))
        ]
        alpha = numbers.level(self.first.analyses[analysis].alpha)
        return _table(
            f"Analysis “{analysis}” at α = {alpha}, over all scenarios, in percent",
            "Design",
            [
                "Highest type I error",
                "Lowest power" if several else "Power",
                "Highest power",
                "Lowest coverage",
            ],
            [("", rows)],
            f"Scenarios with a true null: {len(errors.get(0, ()))}; with a false one: "
            f"{len(powers.get(0, ()))}.",
        )

    def scenarios(self) -> list[tuple[str, str, str, str]]:
        return [
            (
                name,
                ". ".join(filter(None, (each.title, sentences.setting(_brief(each.model))))),
                numbers.count(each.max_patients),
                numbers.count(each.trials),
            )
            for name, each in self.shown.items()
        ]

    def rejections(self, analysis: str) -> Iterator[Table | None]:
        every = list(lines(self._results, self.first, analysis))
        for start in range(0, len(every), _ARMS_A_TABLE):
            kinds: dict[str, list[Row]] = {"Type I error": [], "Power": [], "Rejections": []}
            for name, scenario in self.shown.items():
                part = list(lines(self._results, scenario, analysis))[start : start + _ARMS_A_TABLE]
                row = Row(name, [percent(line.figures, "rejection_rate") for line in part])
                kinds[rejection_is(scenario.analyses[analysis])].append(row)
            part = every[start : start + _ARMS_A_TABLE]
            note = f"α = {numbers.level(self.first.analyses[analysis].alpha)}."
            if family := self.first.analyses[analysis].family:
                note += f" Rates are after the adjustment for family “{family}”, unless unadjusted."
            note += " A starred column is a conventional test of the protocol's own trials." * any(
                line.is_baseline for line in part
            )
            note += " Under “Rejections” the null is true in some trials only." * bool(
                kinds["Rejections"]
            )
            most = max(each.analyses[analysis].refused for each in self.shown.values())
            note += (
                f" Up to {numbers.percent(most)} of the trials could not be tested, and count as "
                "not rejecting."
            ) * bool(most)
            yield _table(
                f"Analysis “{analysis}”: trials that reject the null, in percent",
                "Scenario",
                [line.label + "*" * line.is_baseline for line in part],
                kinds.items(),
                note,
            )

    def estimates(self, analysis: str) -> Table | None:
        own = self.first.analyses[analysis]
        every = list(lines(self._results, self.first, analysis))

        def rows(scenario: ScenarioResult) -> list[Row]:
            return [
                Row(
                    line.label + (f" ({f.effect})" if f.effect and f.effect != own.effect else ""),
                    [
                        numbers.number(f.true_effect),
                        amount(f, "bias"),
                        percent(f, "coverage"),
                        amount(f, "mean_length"),
                        percent(f, "unbounded") if f.unbounded else numbers.ABSENT,
                    ],
                    line.is_baseline,
                )
                for line in lines(self._results, scenario, analysis)
                if (f := line.figures)
            ]

        levels = sorted({numbers.level(line.figures.level) for line in every if line.figures.level})
        note = f"Intervals have the level {' or '.join(levels)}." * bool(levels)
        if any(line.figures.effect not in (None, "difference") for line in every):
            note += " For a ratio, bias and length are on the log scale."
        note += " A trial that gives no interval counts as not covering." * bool(levels)
        return _table(
            f"Analysis “{analysis}”: estimates of the {(own.effect or 'effect').replace('-', ' ')}",
            "Scenario and design",
            ["True effect", "Bias", "Coverage, %", "Mean length", "Unbounded, %"],
            [(name, rows(scenario)) for name, scenario in self.shown.items()],
            note,
        )

    def predictions(self, analysis: str) -> Iterator[Table | None]:
        for arm, first in self.first.analyses[analysis].prediction_intervals.items():

            def cells(design: DesignFigures, arm: str = arm) -> list[str]:
                if (f := design.analyses[analysis].prediction_intervals.get(arm)) is None:
                    return [numbers.ABSENT] * 3
                return [percent(f, "coverage"), amount(f, "mean_length"), percent(f, "unbounded")]

            yield self._by_design(
                f"Analysis “{analysis}”: the {numbers.level(first.level or 0)} prediction "
                f"interval on {arm}",
                ["Coverage, %", "Mean length", "Unbounded, %"],
                cells,
                "The next patient is drawn afresh, with the means of the last.",
            )

    def families(self) -> Iterator[Table | None]:
        names = (
            "family_wise_error",
            "family_wise_error_without_futility",
            "any_power",
            "all_power",
        )
        for family in (*self.first.families, *[None] * bool(self.first.all_analyses)):

            def cells(design: DesignFigures, family: str | None = family) -> list[str]:
                figures = design.families[family] if family else design.all_analyses
                return [percent(figures, name) if figures else numbers.ABSENT for name in names]

            yield self._by_design(
                f"{f'Family “{family}”' if family else 'All analyses together'}, in percent",
                [
                    "Any true null rejected",
                    "The same, futility ignored",
                    "Any false null rejected",
                    "All false nulls rejected",
                ],
                cells,
                "The first column is the family-wise error.",
            )

    def allocation(self) -> Iterator[Table | None]:
        arms = self._results.arms
        for start in range(0, min(len(arms), 3 * _ARMS_A_TABLE), _ARMS_A_TABLE):
            part = arms[start : start + _ARMS_A_TABLE]

            def shares(design: DesignFigures, part: list[str] = part) -> list[str]:
                each = [design.allocation[arm] for arm in part]
                spreads = [numbers.number(f.share_sd and 100 * f.share_sd, 1) for f in each]
                return [
                    f"{percent(f, 'share')}, SD\xa0{sd}"
                    for f, sd in zip(each, spreads, strict=True)
                ]

            def dropped(design: DesignFigures, part: list[str] = part) -> list[str]:
                return [percent(design.allocation[arm], "dropped") for arm in part]

            note = "SD is the share's standard deviation between trials."
            note += " simulation.csv has every arm." * (len(arms) > 3 * _ARMS_A_TABLE)
            yield self._by_design(
                "Mean share of the patients by arm, in percent", part, shares, note
            )
            yield self._by_design("Trials that drop each arm, in percent", part, dropped, "")

    def sizes(self) -> Table | None:
        return self._by_design(
            "Mean sample size and longest run",
            ["Patients", "Days of enrolment", "Longest run"],
            lambda design: [amount(design, n) for n in ("patients", "duration", "longest_run")],
            "A run is consecutive patients on one arm.",
        )

    def looks(self) -> Iterator[Table | None]:
        every = [d for s in self.shown.values() for d in designs_of(self._results, s).values()]
        stops = [
            (look, why)
            for look in range(len(self.first.looks))
            for why in STOPS
            if any(getattr(design.looks[look], why) for design in every)
        ]
        for start in range(0, len(stops), _ARMS_A_TABLE):
            part = stops[start : start + _ARMS_A_TABLE]

            def cells(design: DesignFigures, part: list[tuple[int, str]] = part) -> list[str]:
                return [percent(design.looks[look], why) for look, why in part]

            columns = [f"Look {look + 1}, {why}" for look, why in part]
            note = "A stop that no simulated trial made has no column."
            yield self._by_design("Trials that stop at a look, in percent", columns, cells, note)

    def benefit(self) -> Table | None:
        simulation = self._protocol.simulation
        near = simulation.near_best if simulation else 0

        def cells(design: DesignFigures) -> list[str]:
            policy = design.policy
            shares = ["on_best_arm", "on_near_best_arm", "best_arm_found"]
            shares += ["worse_arm_favoured", "worse_arm_far_ahead"]
            hidden = shares if not policy.pseudo_regret else [] if near else ["on_near_best_arm"]
            return [
                amount(policy, "total_reward" if policy.failures is None else "failures"),
                *(numbers.ABSENT if name in hidden else percent(policy, name) for name in shares),
            ]

        return self._by_design(
            f"What the allocation did for the patients, on “{self._results.endpoint}”",
            [
                "Sum of outcomes" if self.first.policy.failures is None else "Expected failures",
                "On the best arm, %",
                f"Within {numbers.verbatim(near)} of the best, %",
                "Best arm found, %",
                "Worse arm favoured, %",
                "Worse arm far ahead, %",
            ],
            cells,
            "The best arm is found when it has the best observed mean. A worse arm is favoured "
            "when it gets more patients than the best, and far ahead when its lead is over a tenth "
            "of the trial. None of this applies where all arms are alike."
            + " A trial that stops early counts its enrolled patients alone."
            * bool(self.first.looks),
        )

    def regrets(self) -> Table | None:
        simulation = self._protocol.simulation
        kinds = ("pseudo", "external", "internal", "swap", "tracking")

        def cells(design: DesignFigures) -> list[str]:
            shown = [amount(design.policy, f"{kind}_regret") for kind in kinds]
            return [numbers.ABSENT] * len(kinds) if set(shown) == {"0"} else shown

        return self._by_design(
            f"Mean regret, in units of “{self._results.endpoint}”",
            [kind.capitalize() for kind in kinds],
            cells,
            "The regrets are defined under Methods. Rows of zeros are left out. Switches allowed "
            "in tracking regret: "
            f"{simulation.switches if simulation else 0}.",
        )

    def sample_sizes(self) -> Table | None:
        if (found := self._results.sample_size) is None:
            return None
        rows = []
        for name, each in found.designs.items():
            at = next((t for t in each.tried if t.patients == each.patients), each.tried[-1])
            size = f"over {at.patients:,}" if each.patients is None else f"{each.patients:,}"
            size += f" ({numbers.number(each.mc_error, 0)})" * (each.mc_error is not None)
            error = f" ({numbers.number(100 * (at.mc_error or 0), 1)})" * (at.mc_error is not None)
            rows.append(
                Row(self.design_names[name], [size, numbers.number(100 * at.power, 1) + error])
            )
        return _table(
            f"Patients for {numbers.level(found.power)} power of analysis “{found.analysis}”, in "
            f"scenario “{found.scenario}”",
            "Design",
            ["Patients", "Power there, %"],
            [("", rows)],
            "Found by bisection to within 1%, taking power to rise with the number of patients.",
        )
