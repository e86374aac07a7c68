"""What the report says beside numbers that a reader would otherwise misread."""

import re

import numpy as np

import trialtest
from tests.validation.factories import (
    BINARY,
    BLOCKS,
    INTERVAL,
    SIMPLE,
    add_looks,
    build_protocol,
    build_table,
    draw_blocks,
)
from trialtest.audit.report_text import parse_text_blocks


def render_text(protocol, table, directory):
    html = (
        trialtest.analyze(protocol, table, workers=1).report(directory, pdf=False) / "report.html"
    )
    return " ".join(block.text for block in parse_text_blocks(html.read_text("utf-8")))


def test_failures_scales_repeated_level_and_final_boundary_are_shown(tmp_path):
    treated = draw_blocks(np.random.default_rng(0), 80)
    y = np.zeros(80)
    y[treated == 1] = [1] * 15 + [0] * 15 + [np.nan] * 10
    y[treated == 0] = [1, 0] * 20
    analysis = {"statistic": "cmh", "strata": "site", "missing": "failure", **INTERVAL}
    protocol = add_looks(build_protocol(BLOCKS, BINARY, **analysis), 40, 80)
    text = render_text(protocol, build_table(treated, y, site="A"), tmp_path)
    assert "As analysed: 15 of 40 (37.5%) on T" in text
    assert re.search(r"Protocol’s analysis\W+difference in rates", text)
    assert re.search(r"Haenszel test\W+odds ratio", text)
    assert "95% repeated confidence interval, at 95.31% for this look" in text
    assert "By p-value (1.969)" in text


def test_infinite_ratio_is_printed(tmp_path):
    treated = draw_blocks(np.random.default_rng(0), 40)
    protocol = build_protocol(BLOCKS, BINARY, effect="risk-ratio", method="asymptotic", **INTERVAL)
    text = render_text(protocol, build_table(treated, treated * (np.arange(40) % 2)), tmp_path)
    assert "is estimated at +∞" in text


def test_off_centre_null_and_pairs_that_do_not_add_up_are_explained(tmp_path):
    design = {
        **SIMPLE,
        "amendments": [{"from_patient": 61, "set": {"ratio": {"C": 1, "T": 4, "U": 1}}}],
    }
    protocol = build_protocol(design, compare=["T", "C"]) | {"arms": ["C", "T", "U"]}
    for pair in (["U", "C"], ["T", "U"]):
        protocol["analyses"].append(
            {**protocol["analyses"][0], "id": "".join(pair), "compare": pair}
        )
    rng = np.random.default_rng(0)
    table = build_table(np.zeros(120), rng.normal(size=120) + np.linspace(0, 4, 120))
    table["arm"] = [*rng.choice([*"CTU"], 60), *rng.choice([*"CTTTTU"], 60)]
    text = render_text(protocol, table, tmp_path)
    assert re.search(r"centres the statistic at [12]\.\d+, not at 0", text)
    assert re.search("The estimates for the pairs among .* do not add up", text)


def test_console_labels_adjusted_power_and_counts_patients():
    protocol = build_protocol(BLOCKS, resamples=99)
    table = build_table(draw_blocks(np.random.default_rng(0), 20), [np.nan, *range(19)])
    assert re.search(r"Analysed\s+19 .*Missing: 1 ", repr(trialtest.analyze(protocol, table)))
    protocol["analyses"].append({**protocol["analyses"][0], "id": "second"})
    protocol["multiplicity"] = [{"id": "f", "procedure": "holm", "analyses": ["primary", "second"]}]
    scenario = {"id": "effect", "means": {"C": 0, "T": 1}, "sd": 1}
    protocol["simulation"] = {"patients": 20, "trials": 5, "scenarios": [scenario]}
    text = " ".join(repr(trialtest.simulate(protocol, workers=1)).split())
    assert "adjusted for multiplicity (family f)" in text and "t test, unadjusted" in text
