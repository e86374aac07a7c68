"""Refuses, by name, all that a valid protocol states and a simulation cannot honour."""

from collections.abc import Iterator
from datetime import date

from trialtest.designs.adaptive import Adaptive
from trialtest.errors import Key, Problem, dotted
from trialtest.protocol import Protocol
from trialtest.protocol.plan_checks import plan_problems
from trialtest.protocol.simulation import Covariate, Simulation
from trialtest.protocol.simulation_grid import EQUAL, main_endpoint, points
from trialtest.schema import Column

# A section that is not listed here is refused, so a new one can never be passed over.
_HONOURED = {
    "format", "study", "seed", "arms", "data", "endpoints", "populations", "characteristics",
    "design", "analyses", "interim", "multiplicity", "report", "simulation", "policy_performance",
    "attributes",
}  # fmt: skip
_LEAVE_OUT = "or leave its analyses out of `simulation.analyses`"


def obstacles(
    protocol: Protocol, simulation: Simulation, variants: dict[str, Protocol]
) -> Iterator[Problem]:
    for name in sorted(protocol.model_fields_set - _HONOURED):
        if getattr(protocol, name):
            yield Problem(
                (name,), "This cannot be simulated. Remove it from a copy of the protocol."
            )
    simulated = {each.id for each in next(iter(variants.values())).analyses}
    if protocol.interim and protocol.interim.monitors not in simulated:
        yield Problem(
            ("simulation", "analyses"),
            f"The looks read the analysis {protocol.interim.monitors!r}. List it.",
        )
        return
    for family in protocol.multiplicity:
        if simulated & set(family.analyses) and not simulated >= set(family.analyses):
            yield Problem(
                ("simulation", "analyses"),
                f"The family {family.id!r} decides together. List all of its analyses, or none.",
            )
            return
    yield from _looks_beyond(protocol, simulation)
    rivals = {rival.id: index for index, rival in enumerate(simulation.designs)}
    for name, variant in variants.items():
        if name == EQUAL:
            continue
        home: Key = ("simulation", "designs", rivals[name]) if name in rivals else ()
        invalid = list(_invalid(variant, home))
        yield from invalid or _unmet(protocol, simulation, variant, home)


def _looks_beyond(protocol: Protocol, simulation: Simulation) -> Iterator[Problem]:
    """Only the search for a sample size may try trials that end before a look."""
    smallest = min(points(simulation, protocol.arms), key=lambda point: point.patients)
    for index, look in enumerate(protocol.interim.looks[:-1] if protocol.interim else ()):
        for key in ("patients", "outcomes", "events"):
            if (count := getattr(look, key) or 0) > smallest.patients:
                yield Problem(
                    ("interim", "looks", index, key),
                    f"The scenario {smallest.id!r} has {smallest.patients:,} patients, so it never "
                    f"reaches {count:,} {key}. Simulate more patients, or move the look earlier.",
                )


def _invalid(variant: Protocol, home: Key) -> Iterator[Problem]:
    """What another design, or the simulation's number of resamples, makes invalid."""
    for problem in plan_problems(variant):
        key, message = problem.key, problem.message
        if key[0] == "design":
            yield Problem((*home, *key), message)
        elif key[0] == "analyses" and isinstance(key[1], int):
            place = ("simulation", "resamples") if key[-1] == "resamples" or not home else home
            cure = " A design may bring its own `analyses`." * (place == home)
            name = variant.analyses[key[1]].id
            yield Problem(place, f"Analysis {name!r}, {dotted(key[2:])}: {message}{cure}")
        else:
            yield Problem(home or key, f"{dotted(key)}: {message}" if home else message)


def _unmet(
    protocol: Protocol, simulation: Simulation, variant: Protocol, home: Key
) -> Iterator[Problem]:
    design, main = variant.design, main_endpoint(protocol)
    if not design.replayable:
        yield Problem(
            (*home, "design", "algorithm"),
            f"`{design.algorithm}` has no rule to run, so it cannot be simulated. State the "
            "algorithm itself.",
        )
        return
    read = {main, design.steered_by, design.reads, *(each.endpoint for each in variant.analyses)}
    read.add(variant.interim.futility.endpoint if variant.interim else None)
    for name in filter(read.__contains__, protocol.endpoints):
        if protocol.endpoints[name].imputed:
            yield Problem(
                ("endpoints", name, "imputation"),
                f"Imputation is done elsewhere, and cannot be simulated. Remove it, {_LEAVE_OUT}.",
            )
        for index, scenario in enumerate(simulation.scenarios):
            if name != main and name not in scenario.endpoints:
                yield Problem(
                    ("simulation", "scenarios", index),
                    f"The endpoint {name!r} is read too. Give its means under `endpoints`, "
                    f"{_LEAVE_OUT}.",
                )
                break
    for name, population in variant.populations.items():
        if population.defined != "at-baseline":
            yield Problem(
                ("populations", name, "defined"),
                "Membership that arises after randomization cannot be simulated. Leave this "
                "population's analyses out of `simulation.analyses`.",
            )
            continue
        for column in population.where:
            yield from _column(simulation, Column(column, "covariate", ("populations", name)), ())
    if variant.reads_dates and simulation.accrual is None:
        yield Problem(("simulation", "accrual"), "Missing. A rule goes by dates: give `per_day`.")
    if simulation.accrual and (first := min(_dates(variant), default=None)):
        starts = simulation.accrual.starts
        if first < starts:
            yield Problem(
                ("simulation", "accrual", "starts"),
                f"The look or update of {first} would come before enrolment starts, on {starts}. "
                "Give the trial's first day.",
            )
    for needed in variant.columns():
        if needed.key[-1] == "known_on":
            for index, scenario in enumerate(simulation.scenarios):
                if scenario.known_after is None:
                    yield Problem(
                        ("simulation", "scenarios", index, "known_after"),
                        f"Missing. {dotted(needed.key)} needs the days until an outcome is known.",
                    )
        elif needed.key[-1] not in ("virtual_arm", "randomized_on"):
            yield from _column(simulation, needed, home)
    for analysis in variant.analyses:
        for name, level in (
            analysis.prediction_interval.at if analysis.prediction_interval else {}
        ).items():
            levels = simulation.covariates.get(name, Covariate()).levels
            if levels and level not in levels:
                yield Problem(
                    ("simulation", "covariates", name),
                    f"{analysis.id!r} predicts at {level!r}. Add it.",
                )


def _dates(variant: Protocol) -> Iterator[date]:
    looks = variant.interim.looks[:-1] if variant.interim else ()
    yield from (look.date for look in looks if look.date)
    for part in variant.design.parts():
        if isinstance(part, Adaptive) and part.update_at:
            yield from part.update_at.dates


def _column(simulation: Simulation, column: Column, home: Key) -> Iterator[Problem]:
    covariate = simulation.covariates.get(column.name, Covariate())
    factor, flag, number = bool(covariate.levels), covariate.chance is not None, bool(covariate.sd)
    kinds = {
        "factor": (factor, "`levels`"),
        "number": (number or flag, "`mean` and `sd`"),
        "covariate": (factor or number or flag, "`levels`, or `mean` and `sd`"),
        "flag": (flag, "`chance`"),
    }
    if column.key[-1] == "episode":
        kinds["factor"] = (bool(covariate.steps), "`steps`, the length of an episode")
    reader = column.key[-1] if column.key[0] == "analyses" else dotted((*home, *column.key))
    if column.kind not in kinds:
        yield Problem(
            (*home, *column.key), f"The column {column.name!r} cannot be simulated. Remove this."
        )
    elif not kinds[column.kind][0]:
        yield Problem(
            ("simulation", "covariates", column.name),
            f"`{reader}` reads this column. Describe it with {kinds[column.kind][1]}.",
        )
