"""One simulated trial as data files, with the protocol that analyses them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from trialtest.errors import TrialtestError, suggest
from trialtest.inference.conduct import Course
from trialtest.protocol.endpoints import Continuous, Endpoint, EventCount, Ordinal, TimeToEvent
from trialtest.simulation.enrolment import enrol
from trialtest.simulation.study import Prepared
from trialtest.text import as_text
from trialtest.trial import Floats, Outcome

PROTOCOL, DATA = "protocol.json", "trial.csv"
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+")
_READING = ("table", "where", "missing_values", "non_event_value")


def export_trial(
    study: Prepared, scenario: str | None, design: str | None, number: int
) -> dict[str, bytes]:
    """The files, by name. `run` on them repeats what the simulation found in trial `number`."""
    job = _chosen(_chosen(study.jobs, scenario, "scenario"), design, "design")
    if not 1 <= number <= job.point.trials:
        raise TrialtestError(f"There is no trial {number}. Choose from 1 to {job.point.trials:,}.")
    if not job.protocol.analyses:
        raise TrialtestError("`simulation.analyses` is empty. Name one, for the exported protocol.")
    trials = enrol(job, number - 1, 1)[0]
    course = trials.course(0)
    protocol = course.protocol.model_dump(mode="json", exclude_defaults=True, exclude={"report"})
    title = f"Simulated trial {number} of scenario {job.point.id}"
    protocol["study"] = {"id": f"{course.protocol.study.id[:180]}-simulated", "title": title}
    if course.look:
        held = [look.decision for look in course.look.record.looks[: course.look.record.reached]]
        if None in held:
            raise TrialtestError(
                f"Trial {number} ends before look {held.index(None) + 1}, so `run` would refuse "
                "it. Choose another --number, or simulate more patients or a longer follow-up."
            )
        # With the outcomes that came in after the look, which `run` hides again.
        protocol["interim"]["reached"] = course.look.record.reached
        course = replace(
            course, trial=trials.build_final_course(0).trial.first(course.trial.patients)
        )
    dated = {course.plan.setting.dates, *job.known_on_columns}
    return _files(course, protocol, dated)


def _chosen(choices: Mapping[str, Any], name: str | None, what: str) -> Any:
    if name is not None and name not in choices:
        raise TrialtestError(f"There is no {what} {name!r}. {suggest(name, choices)}")
    return choices[name or next(iter(choices))]


def _files(course: Course, protocol: dict[str, Any], dated: set[str | None]) -> dict[str, bytes]:
    trial, source = course.trial, course.protocol.data
    assert source is not None
    columns: dict[str, Sequence[object]] = {}

    def add(name: str, values: Iterable[object]) -> str:
        """Under the protocol's own name, unless another column has that."""
        while name.casefold() in map(str.casefold, columns):
            name += "_2"
        columns[name] = list(values)
        return name

    for name, factor in trial.factors.items():
        add(name, np.array(factor.levels)[factor.codes].tolist())
    for name, values in trial.numbers.items():
        if name not in trial.factors:
            add(name, map(_moment, values) if name in dated else _numbers(values))
    covariates, serial = list(columns), range(1, trial.patients + 1)
    subjects = [f"SIM-{n:07}" for n in serial]
    data = {
        "file": DATA,
        "subject": add(source.subject, subjects),
        "order": add(source.order[-1], serial),
        "arm": add(source.arm, [course.protocol.arms[k] for k in trial.assigned]),
    }
    if source.randomized_on and source.randomized_on in trial.numbers:
        data["randomized_on"] = source.randomized_on
    tables: dict[str, dict[str, str]] = {}
    files, endpoints = {}, {}
    for name, outcome in trial.outcomes.items():
        endpoint = course.protocol.endpoints[name]
        keys = {k: value for k, value in protocol["endpoints"][name].items() if k not in _READING}
        if isinstance(endpoint, Continuous) and outcome.by_visit is not None:
            keys["table"] = table = f"visits-{len(tables) + 1}"
            tables[table] = {"file": f"{table}.csv"}
            files[f"{table}.csv"] = _csv(
                {
                    data["subject"]: np.repeat(subjects, len(endpoint.visits)).tolist(),
                    keys["visit"]: list(endpoint.visits) * trial.patients,
                    keys["column"]: _numbers(outcome.by_visit.ravel()),
                }
            )
        else:
            for key, cells in _cells(endpoint, outcome).items():
                keys[key] = add(keys[key], cells)
            keys.pop("event_value", None)
        endpoints[name] = keys
    protocol |= {"data": data | {"tables": tables}, "endpoints": endpoints}
    order = [*(name for name in columns if name not in covariates), *covariates]
    text = json.dumps(protocol, indent=1, ensure_ascii=False) + "\n"
    return {DATA: _csv({name: columns[name] for name in order}), **files, PROTOCOL: text.encode()}


def _cells(endpoint: Endpoint, outcome: Outcome) -> dict[str, list[object]]:
    """By the endpoint's key that names the column."""
    values = _numbers(outcome.values)
    if isinstance(endpoint, TimeToEvent) and outcome.events is not None:
        flags = outcome.events if endpoint.event else ~outcome.events
        return {
            "time": values,
            "event" if endpoint.event else "censored": _numbers(flags.astype(float)),
        }
    if isinstance(endpoint, Ordinal):
        return {"column": [endpoint.levels[v] if isinstance(v, int) else v for v in values]}
    if isinstance(endpoint, EventCount) and outcome.exposure is not None:
        return {"column": values, "exposure": _numbers(outcome.exposure)}
    return {"column": values}


def _numbers(values: Floats) -> list[object]:
    return ["" if v != v else int(v) if v.is_integer() else v for v in values.tolist()]


def _moment(days: float) -> str:
    return (datetime(1970, 1, 1) + timedelta(seconds=round(days * 86_400))).isoformat()


def _cell(value: object) -> object:
    """A level such as -1 is a number to a spreadsheet, and no formula."""
    return as_text(value) if isinstance(value, str) and not _NUMBER.fullmatch(value) else value


def _csv(columns: Mapping[str, Sequence[object]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*(map(_cell, cells) for cells in columns.values()), strict=True))
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")
