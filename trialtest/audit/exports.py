"""Results and replays as CSV, for reprogramming in SAS, R or a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from trialtest.protocol import Protocol
from trialtest.results import StudyResults
from trialtest.text import as_text
from trialtest.trial import Trial

_RESULT_COLUMNS = (
    "study", "dummy_arms", "analysis", "kind", "name", "endpoint", "compare", "alternative",
    "alpha", "method", "exact", "statistic", "p_value", "mc_error", "adjusted_p_value", "reject",
    "resamples", "effect", "margin", "estimate", "standard_error", "level", "lower", "upper",
    "interval_exact",
)  # fmt: skip
_ROWS_AT_ONCE = 256


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return buffer.getvalue().encode()


def _mark(ascii_only: bool) -> bytes:
    """Excel needs a byte order mark to read UTF-8. Other readers are better off without."""
    return b"" if ascii_only else "\ufeff".encode()


def _table(rows: Iterable[Iterable[object]]) -> bytes:
    content = _csv(rows)
    return _mark(content.isascii()) + content


def results_table(results: StudyResults) -> bytes:
    """One row for each analysis, baseline and prediction interval."""
    study = {"study": results.study_id, "dummy_arms": results.dummy_arms}
    rows = [
        [_cell((study | row).get(key)) for key in _RESULT_COLUMNS]
        for name, analysis in results.analyses.items()
        for row in _result_rows(name, analysis.model_dump())
    ]
    return _table([_RESULT_COLUMNS, *rows])


def _result_rows(name: str, analysis: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    common = {"analysis": name, "endpoint": analysis["endpoint"]}
    question = common | {key: analysis[key] for key in ("alternative", "alpha")}
    question["compare"] = " vs ".join(analysis["compare"])
    own = {"kind": "analysis", "name": analysis["statistic_name"]}
    yield {**analysis, **question, **own, **_interval(analysis["confidence_interval"])}
    for title, baseline in analysis["baselines"].items():
        own = {"kind": "baseline", "name": title, "method": baseline["title"]}
        yield {**baseline, **question, **own, **_interval(baseline["confidence_interval"])}
    for arm, interval in analysis["prediction_intervals"].items():
        own = {"kind": "prediction", "name": arm, "method": interval["method"]}
        yield {**common, **own, **_interval(interval)}


def _interval(interval: Mapping[str, Any] | None) -> dict[str, Any]:
    if interval is None:
        return {}
    return {
        "level": interval["level"],
        "lower": -np.inf if interval["lower"] is None else interval["lower"],
        "upper": np.inf if interval["upper"] is None else interval["upper"],
        "interval_exact": interval["exact"],
    }


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    return as_text(value) if isinstance(value, str) else value


def replay_table(protocol: Protocol, trial: Trial, analysis: str, count: int) -> Iterator[bytes]:
    """One row a replay. Patients are known by their place in the enrolment order alone."""
    from trialtest.inference import export_replays

    names = np.array([as_text(arm) for arm in protocol.arms], dtype=object)
    done = 0
    for index, batch in enumerate(export_replays(protocol, trial, analysis, count)):
        if index == 0:
            places = range(1, len(batch.arms) + 1)
            header = ["replay", "statistic", "weight", *(f"arm_{place}" for place in places)]
            if batch.records is not None:
                header += [f"record_{place}" for place in places]
            yield _mark(all(arm.isascii() for arm in protocol.arms)) + _csv([header])
        size = len(batch.statistics)
        weights = np.ones(size) if batch.weights is None else batch.weights
        for start in range(0, size, _ROWS_AT_ONCE):
            part = slice(start, min(start + _ROWS_AT_ONCE, size))
            numbers = np.arange(part.start, part.stop) + done + 1
            columns = [numbers, batch.statistics[part], weights[part], names[batch.arms[:, part].T]]
            if batch.records is not None:
                columns.append(batch.records[:, part].T + 1)
            yield _csv(np.column_stack([column.astype(object) for column in columns]).tolist())
        done += size


def simulation_table(results: Mapping[str, Any]) -> bytes:
    """One row for each figure of a simulation.json."""
    rows: list[list[object]] = [["scenario", "design", "of", "figure", "value", "mc_error"]]
    for name, scenario in results["scenarios"].items():
        for design, figures in {results["design"]: scenario, **scenario["designs"]}.items():
            rows += [[as_text(name), as_text(design), *row] for row in _figure_rows(figures, ())]
    return _table(rows)


def _figure_rows(record: Mapping[str, Any], place: tuple[str, ...]) -> Iterator[list[object]]:
    for name, error in record["mc_error"].items():
        yield [".".join(place), name, record[name], error]
    for key in ("policy", "all_analyses"):
        if record.get(key):
            yield from _figure_rows(record[key], (*place, key))
    for key in ("analyses", "baselines", "prediction_intervals", "families", "allocation"):
        for name, part in record.get(key, {}).items():
            yield from _figure_rows(part, (*place, key, name))
    for number, look in enumerate(record.get("looks", ()), 1):
        yield from _figure_rows(look, ("looks", str(number)))
