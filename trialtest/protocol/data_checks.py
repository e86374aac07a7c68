"""Checks within and between the `data` and `endpoints` sections."""

from collections.abc import Iterator
from datetime import datetime

from trialtest.errors import Key, Problem, suggest
from trialtest.protocol.endpoints import Binary, Continuous, Endpoint, Ordinal, TimeToEvent
from trialtest.protocol.model import Protocol
from trialtest.protocol.names import repeated
from trialtest.protocol.source import MAIN, Condition, Filter, Source


def data_problems(protocol: Protocol) -> Iterator[Problem]:
    source = protocol.data
    if source is not None:
        yield from (problem.under("data") for problem in _source(source, protocol))
    yield from _populations(protocol)
    for name, endpoint in protocol.endpoints.items():
        if endpoint.imputed and name == protocol.design.steered_by:
            yield Problem(
                ("endpoints", name, "imputation"),
                "The design adapted on observed outcomes. Give those an endpoint of their own.",
            )
        yield from (problem.under("endpoints", name) for problem in _endpoint(endpoint))
        if source is not None and endpoint.table not in source.all_tables():
            hint = suggest(endpoint.table, source.all_tables())
            yield Problem(("endpoints", name, "table"), f"No such table in data.tables. {hint}")


def _populations(protocol: Protocol) -> Iterator[Problem]:
    arm = protocol.data.arm.casefold() if protocol.data else None
    for name, population in protocol.populations.items():
        key = ("populations", name, "where")
        yield from _filter(population.where, key)
        for column in population.where:
            if column.casefold() == arm:
                yield Problem((*key, column), "To pick arms, use the analysis's `compare`.")


def _source(source: Source, protocol: Protocol) -> Iterator[Problem]:
    if MAIN in source.tables:
        yield Problem(("tables", MAIN), f"{MAIN!r} is the main table's name. Choose another.")
    for name, table in source.all_tables().items():
        key: Key = () if name == MAIN else ("tables", name)
        yield from _filter(table.where, (*key, "where"))
        try:
            " ".encode(table.codec or "utf-8")
        except LookupError, ValueError:
            yield Problem((*key, "encoding"), "No such encoding. Usual ones: utf-8, cp1252.")
    yield from _filter(source.cohort, ("cohort",))
    yield from repeated(("order",), source.order)
    if source.arm in (source.subject, *source.order):
        yield Problem(("arm",), "The arm column cannot also give the subject or the order.")
    for code, arm in source.arm_codes.items():
        if arm not in protocol.arms:
            yield Problem(
                ("arm_codes", code),
                f"{arm!r} is not an arm; write `code: arm`. {suggest(arm, protocol.arms)}",
            )
    dated = [*source.order, *filter(None, [source.randomized_on])]
    dated += [column.name for column in protocol.columns() if column.kind == "date"]
    for column, pattern in source.date_formats.items():
        if column not in dated:
            hint = suggest(column, dated)
            yield Problem(("date_formats", column), f"No key reads this column as dates. {hint}")
        if pattern != "days" and not _spells_dates(pattern):
            yield Problem(
                ("date_formats", column),
                'Give a pattern with day, month and year, such as "%d/%m/%Y", or `days`.',
            )


def _spells_dates(pattern: str) -> bool:
    day = datetime.fromisoformat("2013-11-25T00:00Z")
    try:
        return datetime.strptime(day.strftime(pattern), pattern).date() == day.date()
    except Exception:  # A repeated directive escapes from strptime as re.error.
        return False


def _status_codes(endpoint: TimeToEvent) -> Iterator[Problem]:
    if endpoint.censored:
        yield Problem(("censored",), "Name a column that has codes of its own under `event`.")
    for key, meaning in (("event_value", "an event"), ("non_event_value", "a censored time")):
        if not getattr(endpoint, key):
            yield Problem((key,), f"Missing. Give the codes of {meaning} too.")
    used = [*endpoint.event_value, *endpoint.non_event_value, *endpoint.missing_values]
    for code in sorted({code for code in used if used.count(code) > 1}):
        yield Problem((), f"{code!r} is listed twice. Give each code one meaning.")


def _endpoint(endpoint: Endpoint) -> Iterator[Problem]:
    yield from _filter(endpoint.where, ("where",))
    if isinstance(endpoint, Binary | Ordinal):
        used = endpoint.levels if isinstance(endpoint, Ordinal) else (endpoint.event_value,)
        if both := sorted(set(used) & set(endpoint.missing_values)):
            yield Problem(("missing_values",), f"{both[0]!r} also stands for an outcome.")
    if getattr(endpoint, "imputation_ignored_arm", False) and not endpoint.imputed:
        yield Problem(("imputation",), "Missing. Name the column that numbers the imputations.")
    match endpoint:
        case Binary() if endpoint.event_value == endpoint.non_event_value:
            yield Problem(("non_event_value",), "This is also the `event_value`.")
        case Ordinal():
            yield from repeated(("levels",), endpoint.levels)
        case TimeToEvent() if (endpoint.censored is None) == (endpoint.event is None):
            yield Problem(
                (),
                "Give one of `censored` (a column that is 0 for an event) and `event` (a column "
                "that is 1 for an event).",
            )
        case TimeToEvent() if endpoint.event_value or endpoint.non_event_value:
            yield from _status_codes(endpoint)
        case Continuous() if endpoint.visit or endpoint.visits or endpoint.target_visit:
            for key in ("visit", "visits", "target_visit"):
                if not getattr(endpoint, key):
                    yield Problem((key,), "Repeated measures need this key too.")
            yield from repeated(("visits",), endpoint.visits)
            target = endpoint.target_visit
            if target and endpoint.visits and target not in endpoint.visits:
                hint = suggest(target, endpoint.visits)
                yield Problem(("target_visit",), f"This is not among `visits`. {hint}")


def _filter(where: Filter, key: Key) -> Iterator[Problem]:
    for column, condition in where.items():
        if condition in ((), Condition()):
            yield Problem((*key, column), "Give a value, a list of values or a condition.")
        if isinstance(condition, Condition):
            listed = (*(condition.one_of or ()), *condition.none_of)
            for value in condition.may_be_absent:
                if value not in listed:
                    message = f"{value!r} is in neither `one_of` nor `none_of`. List it there too."
                    yield Problem((*key, column, "may_be_absent"), message)
