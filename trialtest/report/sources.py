"""Which rows and columns the protocol reads, in words. Row filters define the population."""

from collections.abc import Iterator
from typing import Any

from trialtest.protocol import Protocol
from trialtest.report.sentences import setting


def data_rules(protocol: Protocol) -> list[tuple[str, str]]:
    if (data := protocol.data) is None:
        return []
    rules = [("Order of patients", ", then ".join(data.order)), ("Arm column", data.arm)]
    if data.arm_codes:
        rules.append(("Arm codes", setting(data.arm_codes)))
    for name, table in data.all_tables().items():
        keys = table.model_dump(mode="json", exclude_defaults=True)
        for key, label in (("where", "Rows kept"), ("cohort", "Cohort")):
            if key in keys:
                rules.append((f"{label} in “{name}”", _filter(keys[key], protocol)))
        if table.missing_values:
            rules.append((f"Missing in “{name}”", ", ".join(table.missing_values)))
    for name, population in protocol.populations.items():
        where = _filter(
            population.model_dump(mode="json", exclude_defaults=True)["where"], protocol
        )
        defined = population.defined.replace("-", " ")
        rules.append((f"Population “{population.title or name}”", f"{where}, defined {defined}"))
    return rules


def endpoint_sources(protocol: Protocol) -> dict[str, str]:
    sources = {}
    for name, endpoint in protocol.endpoints.items():
        keys = endpoint.model_dump(
            mode="json", exclude_defaults=True, exclude={"type", "better", "title", "unit"}
        )
        if "where" in keys:
            keys["where"] = _filter(keys["where"], protocol)
        sources[name] = setting(keys)
    return sources


def _filter(conditions: dict[str, Any], protocol: Protocol) -> str:
    tables = protocol.data.all_tables().values() if protocol.data else ()
    subjects = {table.subject.casefold() for table in tables if table.subject}
    return " and ".join(
        # A report holds no subject identifier.
        f"{column} as listed in the protocol"
        if column.casefold() in subjects
        else f"{column} {' and '.join(_condition(condition))}"
        for column, condition in conditions.items()
    )


def _condition(condition: object) -> Iterator[str]:
    if not isinstance(condition, dict):
        verb = "is one of" if isinstance(condition, list) else "is"
        yield f"{verb} {setting(condition) or 'empty'}"
        return
    for key, value in condition.items():
        if key == "empty":
            yield "is empty" if value else "is not empty"
        elif key != "may_be_absent":
            yield f"is {key.replace('_', ' ')} {setting(value)}"
