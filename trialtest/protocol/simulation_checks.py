"""Refuses a `simulation` section that describes no possible trial."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping

from trialtest.errors import Key, Problem
from trialtest.protocol.endpoints import Continuous, Endpoint, Ordinal
from trialtest.protocol.model import Protocol
from trialtest.protocol.names import unknown
from trialtest.protocol.simulation import (
    MAX_PATIENTS,
    MAX_SCENARIOS,
    Effects,
    OutcomeModel,
    Scenario,
    Simulation,
)
from trialtest.protocol.simulation_grid import (
    EQUAL,
    GRID_KEYS,
    Point,
    by_arm,
    main_endpoint,
    means_at,
    points,
)
from trialtest.schema import Frozen

MAX_POTENTIAL_OUTCOMES = 10_000_000

# The keys that only some kinds of endpoint have, and those that they cannot do without.
_TAKES = {
    "sd": ("continuous", "repeated-measures"),
    "shares": ("ordinal",),
    "dispersion": ("count",),
    "shape": ("time-to-event",),
    "follow_up": ("time-to-event", "count"),
    "closes_after": ("time-to-event",),
    "includes_event_of": ("time-to-event",),
    "visit_correlation": ("repeated-measures",),
    "table": ("binary", "continuous"),
    "adversary": ("binary", "continuous"),
}
_NEEDS = ("sd", "shares", "visit_correlation")
_BESIDE_TABLE = {*Scenario.model_fields} - {*OutcomeModel.model_fields, "good_arms", "adversary"}


def simulation_problems(protocol: Protocol) -> Iterator[Problem]:
    simulation = protocol.simulation
    if simulation is None:
        return
    found = list(_section(protocol, simulation))
    if not found and main_endpoint(protocol) in protocol.endpoints:
        for index, scenario in enumerate(simulation.scenarios):
            found += [
                p.under("scenarios", index) for p in _scenario(protocol, simulation, scenario)
            ]
        if not found:
            found = list(_points(protocol, simulation))
    yield from (problem.under("simulation") for problem in found)


def _each_unknown(
    key: Key, what: str, names: Iterable[str], known: Collection[str]
) -> Iterator[Problem]:
    for name in names:
        yield from unknown(key, what, name, known)


def _section(protocol: Protocol, simulation: Simulation) -> Iterator[Problem]:
    analyses = [analysis.id for analysis in protocol.analyses]
    yield from unknown(("endpoint",), "endpoint", simulation.endpoint, protocol.endpoints)
    yield from _each_unknown(("analyses",), "analysis", simulation.analyses or (), analyses)
    taken = {EQUAL, protocol.design.algorithm}
    for index, rival in enumerate(simulation.designs):
        if rival.id in taken:
            yield Problem(
                ("designs", index, "id"), f"{rival.id!r} names another design. Choose another id."
            )
        taken.add(rival.id)
        own = [analysis.id for analysis in rival.analyses or ()]
        yield from _each_unknown(("designs", index, "analyses"), "analysis", own, analyses)
    for name, covariate in simulation.covariates.items():
        if _stated(covariate) not in (["levels"], ["mean", "sd"], ["chance"], ["steps"]):
            yield Problem(
                ("covariates", name),
                "Give `levels`, or `mean` and `sd`, or `chance`; for episodes, `steps`.",
            )
        elif covariate.levels:
            yield from _sum_to_one(covariate.levels.values(), ("covariates", name, "levels"))
    count = sum(math.prod(map(len, each.grid.values())) for each in simulation.scenarios)
    if count > MAX_SCENARIOS:
        yield Problem(
            ("scenarios",),
            f"With their grids these are {count:,} scenarios, and the limit is "
            f"{MAX_SCENARIOS:,}. Use fewer values.",
        )


def _sum_to_one(shares: Iterable[float], key: Key) -> Iterator[Problem]:
    if abs((total := sum(shares)) - 1) > 0.0201:
        yield Problem(key, f"These shares sum to {total:g}. Make them sum to 1.")


def _stated(model: Frozen) -> list[str]:
    fields = type(model).model_fields
    return [
        name
        for name, value in model
        if value != fields[name].get_default(call_default_factory=True)
    ]


def _scenario(protocol: Protocol, simulation: Simulation, scenario: Scenario) -> Iterator[Problem]:
    main = main_endpoint(protocol)
    keys = [*GRID_KEYS, *(f"means.{arm}" for arm in protocol.arms)]
    yield from _each_unknown(("grid",), "grid key", scenario.grid, keys)
    allowed = {
        "sd": (lambda x: x > 0, "numbers above 0"),
        "dropout": (lambda x: 0 <= x <= 1, "chances from 0 to 1"),
        "patients": (lambda x: x % 1 == 0 and 2 <= x <= MAX_PATIENTS, "whole numbers from 2"),
    }
    for key, (fits, wanted) in allowed.items():
        if not all(map(fits, scenario.grid.get(key, ()))):
            yield Problem(("grid", key), f"Give {wanted}.")
    stated = [*_stated(scenario), *scenario.grid]
    if scenario.table:
        for key in stated:
            if key not in _BESIDE_TABLE:
                yield Problem((key,), "The `table` gives every outcome. Remove this, or the table.")
    elif scenario.repeat_table:
        yield Problem(("repeat_table",), "There is no `table`. Name one, or remove this.")
    yield from _model(protocol, simulation, protocol.endpoints[main], scenario, stated)
    others = [name for name in protocol.endpoints if name != main]
    for name, model in scenario.endpoints.items():
        key_of = ("endpoints", name)
        if name == main:
            yield Problem(key_of, "This is the main endpoint. Put its keys in the scenario itself.")
        elif name in others:
            found = _model(protocol, simulation, protocol.endpoints[name], model, _stated(model))
            yield from (problem.under(*key_of) for problem in found)
            if model.correlation and scenario.table:
                yield Problem((*key_of, "correlation"), "A `table` is not drawn. Remove this.")
        else:
            yield from unknown(key_of, "other endpoint", name, others)
    yield from _check_included_events(protocol, scenario)
    if scenario.good_arms and scenario.good_arms.count >= len(protocol.arms):
        yield Problem(
            ("good_arms", "count"), f"Only {len(protocol.arms) - 1} arms follow the control."
        )
    if isinstance(days := scenario.known_after, tuple) and days[0] > days[1]:
        yield Problem(("known_after",), "Give the lower end first.")
    if scenario.known_after is not None and simulation.accrual is None:
        yield Problem(("known_after",), "Days need `simulation.accrual`. Add it, or remove this.")


def _check_included_events(protocol: Protocol, scenario: Scenario) -> Iterator[Problem]:
    main = main_endpoint(protocol)
    models: dict[str, OutcomeModel] = {main: scenario, **scenario.endpoints}
    endpoints = protocol.endpoints
    times = [
        name for name in models if name in endpoints and endpoints[name].type == "time-to-event"
    ]
    for name, model in models.items():
        if (terminal := model.includes_event_of) is None:
            continue
        key = (*(() if name == main else ("endpoints", name)), "includes_event_of")
        candidates = [each for each in times if not models[each].includes_event_of]
        if terminal not in candidates:
            yield Problem(
                key,
                f"{terminal!r} must be a time-to-event endpoint of this scenario that has no "
                "`includes_event_of` of its own.",
            )
        elif models[terminal].shape != model.shape:
            yield Problem(key, f"Give {name!r} and {terminal!r} the same `shape`.")
        elif getattr(model, "correlation", 0) or getattr(models[terminal], "correlation", 0):
            yield Problem(key, "The shared event sets the correlation. Remove `correlation`.")


def _model(
    protocol: Protocol,
    simulation: Simulation,
    endpoint: Endpoint,
    model: OutcomeModel,
    stated: list[str],
) -> Iterator[Problem]:
    repeated = isinstance(endpoint, Continuous) and endpoint.visits
    kind = "repeated-measures" if repeated else endpoint.type
    for key, kinds in _TAKES.items():
        if key in stated and kind not in kinds:
            yield Problem((key,), f"A {kind} endpoint takes no `{key}`. Remove it.")
    if "table" in stated:
        return
    for key in ("means", *(key for key in _NEEDS if kind in _TAKES[key])):
        if key not in stated:
            yield Problem((key,), f"Missing. A {kind} endpoint is simulated from `{key}`.")
    for key in ("means", "sd", "dropout"):
        if isinstance(given := getattr(model, key), Mapping):
            strangers = list(_each_unknown((key,), "arm", given, protocol.arms))
            absent = [arm for arm in protocol.arms if arm not in given]
            yield from strangers
            if absent and not strangers:
                yield Problem((key,), f"No value for {', '.join(absent)}. Give one for each arm.")
    for index, change in enumerate(model.changes):
        if isinstance(change.add, Mapping):
            yield from _each_unknown(("changes", index, "add"), "arm", change.add, protocol.arms)
    if isinstance(endpoint, Ordinal) and model.shares is not None:
        if len(model.shares) != len(endpoint.levels):
            yield Problem(("shares",), f"Give one for each of the {len(endpoint.levels)} levels.")
        else:
            yield from _sum_to_one(model.shares, ("shares",))
    if kind == "time-to-event" and model.dropout and model.follow_up is None:
        yield Problem(("dropout",), "Patients are lost within `follow_up`. Give it too.")
    if model.closes_after and simulation.accrual is None:
        yield Problem(("closes_after",), "Days need `simulation.accrual`. Add it, or remove this.")
    yield from _effects(simulation, model.effects, ("effects",))
    yield from _each_unknown(("interactions",), "arm", model.interactions, protocol.arms)
    for arm, effects in model.interactions.items():
        yield from _effects(simulation, effects, ("interactions", arm))


def _effects(simulation: Simulation, effects: Effects, key: Key) -> Iterator[Problem]:
    for name, effect in effects.items():
        place = (*key, name)
        if name not in simulation.covariates:
            yield from unknown(place, "simulated covariate", name, simulation.covariates)
        elif simulation.covariates[name].steps:
            yield Problem((*place, name), "This only names the episodes. Remove it.")
        elif bool(levels := simulation.covariates[name].levels) != isinstance(effect, Mapping):
            yield Problem(place, "A factor takes an effect by level, and a number one slope.")
        elif levels and isinstance(effect, Mapping):
            yield from _each_unknown(place, "level", effect, levels)


def _points(protocol: Protocol, simulation: Simulation) -> Iterator[Problem]:
    seen: dict[str, Point] = {}
    faulty: set[int] = set()
    for point in points(simulation, protocol.arms):
        found = list(point_problems(protocol, point, point.patients))
        if point.id in seen:
            found.append(Problem(("id",), f"{point.id!r} is used twice. Give each its own name."))
        seen[point.id] = point
        if found and point.index not in faulty:
            faulty.add(point.index)
            yield from (problem.under("scenarios", point.index) for problem in found)
    if (search := simulation.sample_size) is None or faulty:
        return
    simulated = [each.id for each in simulation.chosen(protocol.analyses)]
    wanted = search.analysis or next(iter(simulated), protocol.analyses[0].id)
    yield from unknown(("sample_size", "analysis"), "simulated analysis", wanted, simulated)
    yield from unknown(("sample_size", "scenario"), "scenario", search.scenario, seen)
    if search.between[0] >= search.between[1]:
        yield Problem(("sample_size", "between"), "Give the lower end first.")
    elif search.scenario in seen:
        for patients in search.between:
            for problem in point_problems(protocol, seen[search.scenario], patients):
                yield Problem(("sample_size", "between"), f"At {patients:,}: {problem.message}")


def point_problems(protocol: Protocol, point: Point, patients: int) -> Iterator[Problem]:
    """What makes a scenario impossible at this number of patients."""
    scenario, main = point.scenario, main_endpoint(protocol)
    models: dict[str, OutcomeModel] = {main: scenario, **scenario.endpoints}
    for name, model in models.items():
        endpoint, key = protocol.endpoints[name], () if name == main else ("endpoints", name)
        visits = len(endpoint.visits) if isinstance(endpoint, Continuous) else 0
        if patients * len(protocol.arms) * max(visits, 1) > MAX_POTENTIAL_OUTCOMES:
            yield Problem(
                key,
                f"Patients × arms × visits may be at most {MAX_POTENTIAL_OUTCOMES:,}. "
                "Simulate fewer patients.",
            )
        for index, change in enumerate(model.changes):
            if change.after >= patients:
                yield Problem(
                    (*key, "changes", index, "after"),
                    f"The trial ends at patient {patients:,}, before this change. Move it earlier.",
                )
        if model.means is not None:
            within = f" at {point.id}" if point.values else ""
            for what, rule in _out_of_range(protocol, endpoint, model, patients):
                yield Problem(
                    (*key, "means"),
                    f"With any drift and changes, the {what}{within}. Keep it {rule} throughout.",
                )


def _out_of_range(
    protocol: Protocol, endpoint: Endpoint, model: OutcomeModel, patients: int
) -> Iterator[tuple[str, str]]:
    # The means are straight between changes, so their extremes lie at these patients.
    turns = [change.after + side for change in model.changes for side in (0, 1)]
    means = means_at(
        model, protocol.arms, [min(max(t, 1), patients) for t in (1, patients, *turns)], patients
    )
    lows, highs = means.min(axis=1), means.max(axis=1)
    if isinstance(model, Scenario):
        moves = []
        if model.good_arms:
            moves.append(
                by_arm(dict.fromkeys(protocol.arms[1:], model.good_arms.add), protocol.arms)
            )
        if model.adversary:
            worse = -1 if endpoint.better == "higher" else 1
            moves.append(by_arm(worse * model.adversary.penalty, protocol.arms))
        lows, highs = (
            lows + sum(m.clip(max=0) for m in moves),
            highs + sum(m.clip(0) for m in moves),
        )
    for arm, low, high in zip(protocol.arms, lows, highs, strict=True):
        if endpoint.type == "binary" and not -1e-12 <= low <= high <= 1 + 1e-12:
            what, rule = f"rate of {arm!r} reaches {low if low < 0 else high:g}", "from 0 to 1"
        elif endpoint.type in ("count", "time-to-event") and low <= 0:
            what, rule = f"mean of {arm!r} reaches {low:g}", "above 0"
        else:
            continue
        yield what, rule
        return
