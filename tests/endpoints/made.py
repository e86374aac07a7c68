"""Simulated trials with an endpoint of each type, and their protocols."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trialtest.compiled.replays import Replays
from trialtest.data import read_trial
from trialtest.engine.executor import Runner
from trialtest.inference import analyze_trial, with_dummy_arms
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import course_of
from trialtest.protocol.loader import load

EXAMPLES = Path(__file__).parents[2] / "protocols"
ARMS = ["A", "B", "C"]
VISITS = {"table": "long", "column": "v", "visit": "visit", "visits": [1, 2, 3], "target_visit": 3}
ENDPOINTS = {
    "y": {"type": "continuous", "column": "y"},
    "event": {"type": "binary", "column": "event"},
    "grade": {"type": "ordinal", "column": "grade", "levels": [0, 1, 2, 3]},
    "count": {"type": "count", "column": "count", "exposure": "years"},
    "time": {"type": "time-to-event", "time": "time", "event": "died"},
    "visits": {"type": "continuous", **VISITS},
}
ADJUSTED = {"covariates": ["x", "sex"], "strata": ["site"]}
ANALYSES = {
    "log-rank": {"endpoint": "time", "statistic": "log-rank"},
    "stratified log-rank": {"endpoint": "time", "statistic": "log-rank", "strata": ["site"]},
    "ancova": {"endpoint": "y", "statistic": "ancova", **ADJUSTED},
    "van Elteren": {"endpoint": "y", "statistic": "wilcoxon", "strata": ["site"]},
    "mmrm-score": {"endpoint": "visits", "statistic": "mmrm-score", **ADJUSTED},
    "logistic-score": {"endpoint": "event", "statistic": "logistic-score", **ADJUSTED},
    "cmh": {"endpoint": "event", "statistic": "cmh", "strata": ["site"]},
    "ordinal score": {"endpoint": "grade", "statistic": "logistic-score", **ADJUSTED},
    "ordinal cmh": {"endpoint": "grade", "statistic": "cmh", "strata": ["site"]},
    "poisson-score": {"endpoint": "count", "statistic": "poisson-score", **ADJUSTED},
}


def patients(size, seed=0, effect=0.5, arms=2, missing=0.1):
    """One row a patient, with ties, under simple randomization."""
    rng = np.random.default_rng(seed)
    arm, site, x = rng.integers(0, arms, size), rng.integers(0, 3, size), rng.normal(size=size)
    level = effect * (arm == 1) + 0.5 * x + 0.4 * site - 0.4
    years = rng.uniform(0.5, 2, size)
    noise = rng.normal(size=(size, 3)).cumsum(axis=1)
    outcomes = pd.DataFrame(
        {
            "y": (level + rng.normal(size=size)).round(1),
            "event": 1.0 * (level + rng.logistic(size=size) > 0),
            "grade": 1.0 * np.digitize(level + rng.logistic(size=size), [-1, 0.3, 1.5]),
            "count": 1.0 * rng.poisson(np.exp(level) * years * rng.gamma(2, 0.5, size)),
            "time": np.floor(5 * np.exp(level) * rng.exponential(size=size)),
            "died": 1.0 * (rng.random(size) < 0.75),
            "v3": level + noise[:, 2],
        }
    )
    outcomes[rng.random(size) < missing] = np.nan
    for visit in (1, 2):
        skipped = rng.random(size) < missing
        outcomes[f"v{visit}"] = np.where(skipped, np.nan, level / 2 + noise[:, visit - 1])
    return outcomes.assign(
        id=np.arange(size),
        arm=np.array(ARMS)[arm],
        site=np.array(["n", "s", "w"])[site],
        sex=rng.choice(["F", "M"], size),
        x=x,
        years=years,
    )


def mapping(analysis, arms=2, endpoints=None, **sections):
    known = {**ENDPOINTS, **(endpoints or {})}
    design = sections.setdefault("design", {"algorithm": "simple"})
    used = {n: {"better": "higher", **known[n]} for n in known if n in _needed(analysis, design)}
    tables = {each["table"]: {} for each in used.values() if "table" in each}
    defaults = {"id": "a", "alternative": "two-sided", "alpha": 0.05, "resamples": 199}
    return {
        "format": 1,
        "study": {"id": "TEST"},
        "seed": 1,
        "arms": ARMS[:arms],
        "data": {"subject": "id", "order": "id", "arm": "arm", "tables": tables},
        "endpoints": used,
        "analyses": [{**defaults, "compare": ["B", "A"], "baselines": [], **analysis}],
        **sections,
    }


def _needed(analysis, design):
    return analysis["endpoint"], design.get("adapts_on")


def read(frame, analysis, long=None, redraw=False, **sections):
    protocol = load(mapping(analysis, **sections)).protocol
    data = {"data": frame}
    if "long" in protocol.data.tables:
        wide = frame[["id", "v1", "v2", "v3"]]
        data["long"] = (
            pd.wide_to_long(wide, "v", "id", "visit").reset_index() if long is None else long
        )
    trial = read_trial(protocol, Path(), data)
    return protocol, with_dummy_arms(protocol, trial) if redraw else trial


def analyze(frame, analysis, **sections):
    return analyze_trial(*read(frame, analysis, **sections)).analyses["a"]


def compare(frame, analysis, **sections):
    protocol, trial = read(frame, analysis, **sections)
    return Comparison(course_of(protocol, trial), protocol.analyses[0], Runner())


def with_arms(comparison, arms):
    trial = replace(comparison.course.trial, assigned=np.array(arms, np.int8))
    return replace(comparison, course=course_of(comparison.course.protocol, trial))


def replays(columns):
    return Replays(np.ascontiguousarray(np.array(columns, np.int8).T))


def complete(frame, column):
    return frame.dropna(subset=column).assign(b=lambda rows: 1.0 * (rows["arm"] == "B"))


def ends(result):
    return result.confidence_interval.lower, result.confidence_interval.upper
