import base64
import math
import re
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest

from tests.report.made_up import RESULTS_SHA256, interval, lock, provenance, study
from trialtest.data import read_trial
from trialtest.inference import analyze_trial
from trialtest.protocol.loader import load
from trialtest.report import canvas, figures, render_html, sentences, stamp

AWKWARD = ["<script>x</script>", "{{ 7*7 }} $a_b$", "=cmd [red]Плацебо α", "</style>&amp;"]


def html_of(made, **changes):
    return render_html(*made, provenance(**changes), Path())


def words(html):
    return " ".join(unescape(re.sub("<[^>]+>", " ", html[html.index("<body>") :])).split())


def labels(url):
    svg = ElementTree.fromstring(base64.b64decode(url.partition(",")[2]))
    return [node.text for node in svg.iter("{http://www.w3.org/2000/svg}text")]


def test_the_ecmo_report():
    ecmo = load(Path(__file__).parents[2] / "protocols" / "ecmo.yaml")
    results = analyze_trial(ecmo.protocol, read_trial(ecmo.protocol, ecmo.folder))
    text = words(html_of((results, ecmo.protocol)))
    assert (
        "Is the rate of “Survival” higher on ECMO than on CMT? The trial does not show this: "
        "the exact one-sided p-value is 0.0513, against a significance level of 0.05."
    ) in text
    assert "which adaptation can bias: 11 of 11 (100.0%) on ECMO, 0 of 1 (0.0%) on CMT" in text
    assert "all 4,096 possible sequences" in text
    assert "DUMMY" not in text


def test_dummy_results_are_marked_whatever_the_provenance_says():
    assert "DUMMY ARMS" in html_of(study(results={"dummy_arms": True}))


def test_users_text_stays_text():
    made = study(
        AWKWARD,
        {AWKWARD[0]: {"prediction_intervals": {arm: interval(0, 2) for arm in AWKWARD}}},
        title=AWKWARD[0],
        study={"id": AWKWARD[3], "title": AWKWARD[0]},
    )
    html = html_of(made, lock=lock(False, reason=AWKWARD[0]))
    assert "<script>" not in html
    assert "&amp;lt;" not in html
    assert html.count("</style>") == html.count("<style>")
    drawn = labels(figures.outcomes(made[0].endpoints["score"], AWKWARD))
    for name in AWKWARD:
        assert name in words(html)
        assert name in drawn


def test_control_characters_are_spelled_out():
    html = html_of(study(["a\x1b[31m", "b\u202e"]))
    assert "a[U+001B][31m" in html
    assert "b[U+202E]" in html


def test_the_report_names_its_results_and_nothing_outside_itself():
    html = html_of(study(), lock=lock())
    assert stamp.from_html(html.encode()) == RESULTS_SHA256
    assert stamp.from_html(b"\xff<html>") is None
    anchors = {f"#{name}" for name in re.findall(' id="([^"]+)"', html)}
    targets = re.findall('(?:src|href)="([^"]+)"', html)
    assert len(targets) > 15
    assert all(target in anchors or target.startswith("data:") for target in targets)


def test_amendments_say_who_was_unblinded_and_never_guess():
    text = words(html_of(study(), lock=lock(False, True, None)))
    assert "amended 3 times" in text
    assert "One amendment was made after someone had been unblinded" in text
    assert re.findall("alpha seed (Not stated|No|Yes)", text) == ["No", "Yes", "Not stated"]
    assert "not locked" not in text


def test_estimand_document_control_and_signatures():
    events = [{"event": "Rescue", "strategy": "composite"}]
    made = study(
        plan={"estimand": {"population": "Adults", "intercurrent_events": events}},
        report={"document": {"number": "SAR-1"}, "signatures": [{"role": "Medical lead"}]},
    )
    text = words(html_of(made))
    for expected in ("Population Adults", "Variable Not stated", "Rescue: composite"):
        assert expected in text
    assert "Number SAR-1" in text
    assert "Role Name Signature Date Medical lead" in text


def test_infinite_and_unbounded_values():
    changes = {
        "statistic": -math.inf,
        "critical_values": {},
        "distribution": {"edges": [0, 1], "shares": [0.75]},
        "estimate": None,
        "confidence_interval": interval(None, None),
        "prediction_intervals": {"placebo": interval(None, 2), "active": interval(None, None)},
    }
    made = study(analyses={"a": changes})
    text = words(html_of(made))
    assert "Observed statistic −∞" in text
    assert "Confidence interval −∞ to +∞" in text
    assert "placebo −∞ to 2.00" in text
    assert "no value of the statistic would reach α" in text
    assert "not drawn, with probability 0.25" in text
    assert "Observed: −∞" in labels(figures.replays(sentences.findings(*made)[0]))


def test_a_ratio_is_unbounded_at_zero():
    changes = {"effect": "odds-ratio", "estimate": 0, "confidence_interval": interval(None, 3)}
    made = study(analyses={"a": changes | {"baselines": {}}})
    assert "Confidence interval 0.00 to 3.00" in words(html_of(made))


def test_a_binary_prediction_is_a_set():
    sets = {"placebo": interval(0, 1, outcomes=[0, 1]), "active": interval(0, 0, outcomes=[0])}
    made = study(analyses={"a": {"endpoint": "response", "prediction_intervals": sets}})
    assert "placebo Event or no event exact active No event exact" in words(html_of(made))


def test_the_users_matplotlib_settings_change_nothing():
    results, _ = study()
    before = figures.allocation(results.conduct, results.arms)
    with matplotlib.rc_context({"text.usetex": True, "axes.grid": True}):
        assert figures.allocation(results.conduct, results.arms) == before
        assert matplotlib.rcParams["axes.grid"]


@pytest.mark.parametrize("name", ["W" * 200, "dose of drug " * 15 + "end"])
def test_a_long_name_is_wrapped_and_never_cut(name):
    lines = canvas.wrapped(name, 2).split("\n")
    assert len(lines) > 3
    assert "".join(lines).replace(" ", "") == name.replace(" ", "")


def test_every_arm_is_in_one_figure():
    arms = [f"arm {index}" + " long" * 30 * (index == 20) for index in range(100)]
    groups = canvas.figure_groups(arms)
    assert [arm for group in groups for arm in group] == arms
    assert max(map(len, groups)) == 12


def test_row_filters_are_shown_without_subject_identifiers():
    where = {"ITTFL": "Y", "AGE": {"at_least": 18}, "USUBJID": {"none_of": ["01-701-1015"]}}
    where["SITE"] = {"none_of": ["York"], "may_be_absent": ["York"]}
    data = {"subject": "USUBJID", "order": ["DAY", "SEQ"], "arm": "ARM", "where": where}
    html = html_of(study(data=data))
    assert "ITTFL is Y and AGE is at least 18 and USUBJID as listed in the protocol" in words(html)
    assert "DAY, then SEQ" in html
    assert "1015" not in html
    assert "SITE is none of York" in words(html) and "may be absent" not in words(html)
