"""From the protocol's tables to a `Trial`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from trialtest.data import codes, dates, filters, limits, numbers, outcomes
from trialtest.data.cells import Cells, Index
from trialtest.data.files import read_table
from trialtest.data.join import Join
from trialtest.data.order import DatedCells, enrolment_order, refuse_dates_as_numbers
from trialtest.data.table import Request, fold
from trialtest.errors import DataError, dotted
from trialtest.protocol import Protocol
from trialtest.protocol.source import MAIN, Source
from trialtest.schema import Column
from trialtest.trial import Factor, Flags, Floats, Outcome, Trial


def assemble(
    protocol: Protocol, source: Source, given: Mapping[str, Any], with_arms: bool
) -> Trial:
    # The log and the copies that were drawn would unblind a dry run, so it needs neither.
    blind = set() if with_arms else {"log", "probabilities", "virtual_arm"}
    needed = [c for c in protocol.columns() if c.key[0] != "design" or c.key[1] not in blind]
    for index, name in enumerate(protocol.characteristics or ()):
        needed.append(Column(name, "covariate", ("characteristics", index), optional=True))
    requests = _requests(protocol, source, needed, with_arms)
    tables = {name: read_table(name, given[name], request) for name, request in requests.items()}
    join = Join(protocol, source, tables)
    main = join.rows[MAIN]
    if not _is_long(protocol, MAIN):
        cure = "The main table needs one row a patient: remove one, or pick rows with data.where."
        if protocol.design.has_steps:
            cure = "Each row is a step: name a column that differs in every row as data.subject."
        main.refuse_repeats(main.patient, "", cure)
    assigned = np.zeros(main.patients, np.int64)
    if with_arms:
        arms = join.column(source.arm, "data.arm")
        assigned = codes.arms(arms, protocol.arms, source.arm_codes)
        cure = "Give the arm, or leave out subjects who were never randomized with `data.where`."
        arms.refuse(arms.empty, "leaves the arm missing", cure)
    join.refuse_lost_patients(with_arms)
    order = _order(join)
    join.sort(order)
    factors, quantities = _columns(join, needed)
    trial = Trial(
        assigned[order].astype(np.int8),
        {name: _outcome(join, name) for name in protocol.endpoints},
        factors,
        quantities,
        join.locator(),
        tuple(join.counts),
        {name: _population(join, name) for name in protocol.populations},
    )
    _check_strata(trial, needed)
    return trial


def _requests(
    protocol: Protocol, source: Source, needed: list[Column], with_arms: bool
) -> dict[str, Request]:
    anywhere = [*source.order, *(column.name for column in needed)]
    anywhere += [name for each in protocol.populations.values() for name in each.where]
    anywhere += filter(None, [source.randomized_on, source.arm if with_arms else None])
    anywhere += [name.partition(".")[2] for name in anywhere if "." in name]
    requests, known_values = {}, frozenset(_collect_strings(protocol.model_dump()))
    for name, table in source.all_tables().items():
        subject = table.subject or source.subject
        own = [subject, *table.where, *(source.cohort if name == MAIN else ())]
        for endpoint in protocol.endpoints.values():
            if endpoint.table == name:
                own += outcomes.columns(endpoint)
                own += [outcomes.DERIVATION_TYPE] if outcomes.has_visits(endpoint) else []
        names = frozenset(map(fold, [*anywhere, *own]))
        requests[name] = Request(table, subject, names, known_values)
    return requests


def _collect_strings(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list | tuple):
        for child in node.items() if isinstance(node, dict) else node:
            yield from _collect_strings(child)


def _is_long(protocol: Protocol, table: str) -> bool:
    """Whether some endpoint reads the table as one with several rows a subject."""
    return any(
        e.table == table and outcomes.has_several_rows(e) for e in protocol.endpoints.values()
    )


def _outcome(join: Join, name: str) -> Outcome:
    endpoint, key = join.protocol.endpoints[name], f"endpoints.{name}"
    rows = join.endpoint_rows(name)
    if _is_long(join.protocol, endpoint.table) and not outcomes.has_several_rows(endpoint):
        rows = rows.one_each(list(outcomes.columns(endpoint)), key)
    outcome = outcomes.read(endpoint, rows, key)
    values = outcome.values if outcome.imputed is None else outcome.imputed
    if np.isnan(values).all() and any(a.endpoint == name for a in join.protocol.analyses):
        raise DataError(
            f"{rows.table.origin}: no patient has an outcome for {key}. Check its column and rows."
        )
    return outcome


def _population(join: Join, name: str) -> Flags:
    key, members = f"populations.{name}.where", np.ones(len(join.subjects), bool)
    for column, condition in join.protocol.populations[name].where.items():
        cells = join.column(column, key, optional=True)
        rows, name_in_table = join.holders(column, key)[0]
        filters.check_values(rows.table.column(name_in_table, key), condition, key)
        members &= filters.passes(cells, condition)
        if not members.any():
            raise cells.error(f"no patient passes {key}. Check its conditions.")
    return members


def _order(join: Join) -> Index:
    source = join.source

    def dated(name: str, key: str) -> DatedCells:
        # A missing code such as 99 is also a valid sequence number.
        return replace(join.column(name, key), missing_codes=()), source.date_formats.get(name)

    columns = [dated(name, "data.order") for name in source.order]
    # Independent draws are the same in any order.
    if join.protocol.design.algorithm != "simple":
        refuse_dates_as_numbers(*columns[0])
    randomized_on = source.randomized_on
    return enrolment_order(
        columns, dated(randomized_on, "data.randomized_on") if randomized_on else None
    )


def _columns(join: Join, needed: list[Column]) -> tuple[dict[str, Factor], dict[str, Floats]]:
    factors: dict[str, Factor] = {}
    quantities: dict[str, Floats] = {}
    kinds: dict[tuple[str, bool], str] = {}
    for column in {(c.name, c.kind, c.optional): c for c in reversed(needed)}.values():
        key = dotted(column.key)
        cells = join.column(column.name, key, column.optional or column.kind == "flag")
        kind: str = column.kind
        if kind == "covariate":
            kind = "number" if codes.is_numeric_covariate(cells) else "factor"
        if kind == "factor":
            # A stratum with a missing code is still the stratum that the randomization used.
            declared = cells.missing_codes if column.kind == "covariate" else ()
            cells = numbers.clear_codes(cells, declared)
        value = _convert(join, cells, column.name, kind)
        if kinds.setdefault((column.name, isinstance(value, Factor)), kind) != kind:
            raise cells.error(f"{key} needs a {kind}, but another key reads it as something else.")
        if isinstance(value, Factor):
            factors[column.name], lacking = value, cells.empty
        else:
            quantities[column.name], lacking = value, np.isnan(value)
            if column.kind == "covariate":
                _check_outcome_codes(join.protocol, cells, value)
        if not column.optional:
            cells.refuse(lacking, "is a missing value", f"{key} needs one for every patient.")
    return factors, quantities


def _check_outcome_codes(protocol: Protocol, cells: Cells, values: Floats) -> None:
    """Raise if an endpoint's missing code lies outside the range of a covariate's other values."""
    declared = [
        code for endpoint in protocol.endpoints.values() for code in endpoint.missing_values
    ]
    is_code = numbers.match_codes(cells, declared)
    if is_code.any() and len(others := values[~is_code & ~np.isnan(values)]):
        cells.refuse(
            is_code & ((values < others.min()) | (values > others.max())),
            "is in an endpoint's `missing_values`, and outside the range of this covariate",
            "If it is missing here too, list it in the table's `missing_values`. Otherwise give "
            "missing outcomes another code.",
        )


def _convert(join: Join, cells: Cells, name: str, kind: str) -> Factor | Floats:
    match kind:
        case "factor":
            return codes.factor(cells)
        case "arm":
            arms = join.protocol.arms
            return Factor(codes.arms(cells, arms, join.source.arm_codes).astype(np.int32), arms)
        case "flag":
            return codes.flag(cells)
        case "date":
            return dates.moments(cells, join.source.date_formats.get(name)).days
        case _:
            return numbers.numbers(cells)


def _check_strata(trial: Trial, needed: list[Column]) -> None:
    groups: dict[str, list[str]] = {}
    for column in needed:
        if "strata" in column.key and column.name in trial.factors:
            place = column.key[: column.key.index("strata") + 1]
            groups.setdefault(dotted(place), []).append(column.name)
    for key, names in groups.items() if trial.patients > limits.MAX_STRATA else ():
        count = int(trial.strata(tuple(names)).max()) + 1
        limits.check(key, count, limits.MAX_STRATA, "strata", "Stratify by fewer columns.")
