"""Patient flow, the baseline table and each type of endpoint, from the data to the page."""

import re

import numpy as np
import pytest
from pytest import approx

from tests.endpoints.made import ANALYSES, patients, read
from tests.report.test_html import html_of, labels, words
from trialtest.inference import analyze_trial
from trialtest.report import outcome_figures

FRAME = patients(120)
ON_A, ON_B = (FRAME[FRAME["arm"] == arm] for arm in "AB")


def report(name, frame=FRAME, sections=None, **keys):
    protocol, trial = read(frame, {**ANALYSES[name], **keys}, **(sections or {}))
    results = analyze_trial(protocol, trial)
    return results, html_of((results, protocol))


def women(defined):
    return {"populations": {"women": {"where": {"sex": "F"}, "defined": defined}}}


def test_flow_and_characteristics_count_everyone_randomized():
    results, html = report("ancova", sections=women("at-baseline"))
    text = words(html)
    for label, count in {
        "Randomized": len,
        "women": lambda rows: (rows["sex"] == "F").sum(),
        "Missing: y": lambda rows: rows["y"].isna().sum(),
    }.items():
        assert f"{label} {count(ON_A)} {count(ON_B)} {count(FRAME)}" in text
    assert list(results.characteristics) == ["x", "sex", "site"]
    x = results.characteristics["x"].numbers["B"]
    assert (x.mean, x.sd, x.quartiles[1]) == approx(ON_B["x"].agg(["mean", "std", "median"]))
    west = [f"{(r['site'] == 'w').sum()} ({(r['site'] == 'w').mean():.1%})" for r in (ON_A, ON_B)]
    assert f"w {' '.join(west)}" in text


@pytest.mark.parametrize("defined", ["at-baseline", "after-randomization"])
def test_the_first_page_shows_the_populations_own_outcomes(defined):
    text = words(report("cmh", sections=women(defined), population="women", missing="failure")[1])
    own = ON_B.loc[ON_B["sex"] == "F", "event"]
    assert f"Raw outcomes: {own.sum():.0f} of {own.count()} " in text
    missing = FRAME.loc[FRAME["sex"] == "F", "event"].isna().sum()
    assert f"Missing: {missing} (counted as failure)." in text
    assert ("an effect on who is in it" in text) == (defined == "after-randomization")


def test_a_margin_for_longer_times_asks_for_a_lower_hazard_ratio():
    keys = {"method": "asymptotic", "margin": 1.3, "alternative": "greater", "baselines": None}
    text = words(report("log-rank", confidence_interval={"level": 0.95}, **keys)[1])
    assert "is the hazard ratio, B over A, below 1.3?" in text
    assert "Model-based test" in text and "approximate, model-based 95%" in text
    assert re.search(r"Protocol’s analysis [^A-Z]+ No Cox", text)


def test_kaplan_meier_curves_have_their_numbers_at_risk():
    endpoint = report("log-rank")[0].endpoints["time"]
    shown = " ".join(labels(outcome_figures.kaplan_meier(endpoint, ["A", "B"])))
    for rows in (ON_A, ON_B):
        marks = endpoint.arms["A"].survival.risk_times
        assert " ".join(str((rows["time"] >= mark).sum()) for mark in marks) in shown


def test_counts_levels_and_visits_have_their_own_tables():
    known = ON_B.dropna(subset="count")
    assert f"B {len(known)} {known['count'].sum():.0f} {known['years'].sum():.1f} " in words(
        report("poisson-score")[1]
    )
    top = ON_A["grade"].dropna() == 3
    assert f" 3 {top.sum()} ({top.mean():.1%})" in words(report("ordinal cmh")[1])
    first = ON_A["v1"].dropna()
    row = f" 1 {len(first)} {first.mean():.2f} ({first.std():.2f})".replace("-", "−")
    assert row in words(report("mmrm-score")[1])


def test_a_tipping_table_puts_each_cell_in_its_place():
    request = {"treated": [0, -20], "control": [0, 1, 2]}
    results, html = report("ancova", tipping_point=request)
    cells = results.analyses["a"].tipping_point.cells
    table = html[html.index("tipping points for") :]
    shown = re.findall(r">([\d.]+)(\*?)<br>\(", table)
    assert [float(p) for p, _ in shown] == approx([cell.p_value for cell in cells], abs=5e-5)
    assert [bool(star) for _, star in shown] == [cell.reject for cell in cells]
    assert len({cell.reject for cell in cells}) == 2


@pytest.mark.parametrize("name", ["log-rank", "mmrm-score", "ordinal cmh", "poisson-score"])
def test_an_arm_without_outcomes_is_reported(name):
    frame = FRAME.copy()
    frame.loc[frame["arm"] == "B", ["time", "died", "grade", "count", "v1", "v2", "v3"]] = np.nan
    text = words(report(name, frame, baselines=None, confidence_interval={"level": 0.95})[1])
    assert "no outcome on B" in text and "nan" not in text.lower().split()


def test_the_first_page_says_of_times_that_longer_is_better():
    text = words(report("log-rank")[1])
    assert "on A; longer times are better." in text
    assert "adaptation can bias" not in text and "SD:" not in text
