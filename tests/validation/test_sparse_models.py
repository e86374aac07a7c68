"""Models with too little data give a number that is right, or none and the reason."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

import trialtest
from tests.validation.factories import (
    BINARY,
    BLOCKS,
    CONTINUOUS,
    INTERVAL,
    SIMPLE,
    analyze,
    build_protocol,
    build_table,
    draw_blocks,
)
from trialtest.inference.models.fit import Fit

ORDINAL = {"type": "ordinal", "column": "y", "levels": [0, 1, 2, 3]}


@pytest.mark.parametrize("role", ["strata", "covariates"])
def test_odds_ratio_in_small_sites_is_that_of_mantel_and_haenszel(role):
    rng = np.random.default_rng(0)
    treated, site = draw_blocks(rng, 200), np.arange(200) // 4
    y = np.digitize(treated + rng.logistic(size=200), [-1, 0.3, 1.6])
    tables = np.zeros((2, 2, 50, 3))
    for cut in range(3):
        np.add.at(tables, (1 - treated, 1 * (y <= cut), site, cut), 1)
    protocol = build_protocol(BLOCKS, ORDINAL, statistic="logistic-score", **{role: "site"})
    result = analyze(protocol, build_table(treated, y, site=[f"S{index}" for index in site]))
    expected = StratifiedTable(tables.reshape(2, 2, -1)).oddsratio_pooled
    assert result.estimate == pytest.approx(expected)
    assert "inflate" in result.baselines["proportional-odds"].note


def test_adjusted_odds_ratio_in_matched_pairs_is_conditional_maximum_likelihood():
    from statsmodels.discrete.conditional_models import ConditionalLogit

    rng = np.random.default_rng(0)
    treated, pair, x = np.arange(300) % 2, np.arange(300) // 2, rng.normal(size=300)
    y = 1 * (treated + x + rng.normal(size=150)[pair] + rng.logistic(size=300) > 0)
    is_discordant = np.bincount(pair, y)[pair] == 1
    model = ConditionalLogit(
        y[is_discordant], np.c_[treated, x][is_discordant], groups=pair[is_discordant]
    )
    options = {"strata": "pair", "covariates": "x", "effect": "odds-ratio", "baselines": []}
    protocol = build_protocol(SIMPLE, BINARY, statistic="logistic-score", **options)
    result = analyze(protocol, build_table(treated, y, pair=pair, x=x))
    assert np.log(result.estimate) == pytest.approx(model.fit(method="newton").params[0], 1e-5)


def test_separation_gives_the_interval_without_the_covariate():
    rng = np.random.default_rng(1)
    x = rng.normal(size=40)
    table = build_table(draw_blocks(rng, 40), 1 * (x > 0.5), x=x, site="A")
    separated, unadjusted = (
        analyze(
            build_protocol(SIMPLE, BINARY, statistic="logistic-score", **terms, **INTERVAL), table
        )
        for terms in ({"covariates": "x"}, {"strata": "site"})
    )
    assert separated.confidence_interval.lower == unadjusted.confidence_interval.lower < -0.1
    assert "too sparse" in separated.estimate_method


def test_arm_without_the_target_visit_gives_no_evidence():
    rng = np.random.default_rng(0)
    treated = draw_blocks(rng, 60)
    visits = pd.DataFrame({"id": np.arange(120) // 2, "visit": np.arange(120) % 2})
    visits["y"] = rng.normal(size=120) + 3 * treated[visits["id"]]
    visits = visits[(visits["visit"] == 0) | (treated[visits["id"]] == 0)]
    endpoint = {
        **CONTINUOUS,
        "table": "long",
        "visit": "visit",
        "visits": [0, 1],
        "target_visit": 1,
    }
    protocol = build_protocol(BLOCKS, endpoint, statistic="mmrm-score", **INTERVAL)
    protocol["data"]["tables"] = {"long": {}}
    result = analyze(protocol, {"data": build_table(treated, 0).drop(columns="y"), "long": visits})
    interval = result.confidence_interval
    assert (result.p_value, result.estimate, interval.lower, interval.upper) == (
        1,
        None,
        None,
        None,
    )
    assert "no outcome at the target visit" in result.note


@pytest.mark.parametrize("value", [0.1, 0.7, 36.6])
def test_constant_outcome_has_no_conventional_p_value(value):
    protocol = build_protocol(baselines=["t-test", "ols", "ancova", "aipw", "brunner-munzel"])
    result = analyze(protocol, build_table(np.arange(30) % 3 > 0, value))
    assert result.p_value == 1
    assert [baseline.p_value for baseline in result.baselines.values()] == [None] * 5


def test_planned_visit_without_rows_changes_no_number(tmp_path):
    rng = np.random.default_rng(0)
    visits = pd.DataFrame({"id": np.arange(80) // 2, "visit": np.tile(["Week 4", "Week 12"], 40)})
    tables = {
        "data": build_table(draw_blocks(rng, 40), 0).drop(columns="y"),
        "long": visits.assign(y=rng.normal(size=80)),
    }

    def run(planned):
        endpoint = {**CONTINUOUS, "table": "long", "visit": "visit", "target_visit": "Week 12"}
        protocol = build_protocol(BLOCKS, endpoint | {"visits": planned}, statistic="mmrm-score")
        protocol["data"]["tables"] = {"long": {}}
        return trialtest.analyze(protocol, tables, workers=1)

    held, planned = run(["Week 4", "Week 12"]), run(["Week 4", "Week 8", "Week 12", "Week 16"])
    for key in ("statistic", "p_value", "estimate"):
        expected = getattr(held.analyses["primary"], key)
        assert getattr(planned.analyses["primary"], key) == pytest.approx(expected)
    assert "Week 16" in (planned.report(tmp_path, pdf=False) / "report.html").read_text("utf-8")


@pytest.mark.parametrize("statistic", ["studentized", "f", "ancova", "wilcoxon"])
def test_extreme_scale_changes_nothing_or_is_refused(statistic):
    rng = np.random.default_rng(0)
    treated = draw_blocks(rng, 40)
    y = 0.5 * treated + rng.normal(size=40)
    protocol = build_protocol(BLOCKS, statistic=statistic, alternative="two-sided")
    p_values = {analyze(protocol, build_table(treated, y * 2.0**k)).p_value for k in (-320, 0, 320)}
    assert len(p_values) == 1
    with pytest.raises(trialtest.DataError, match="smaller unit"):
        analyze(protocol, build_table(treated, y * 2.0**-600))


@pytest.mark.parametrize(("treated_count", "event_count"), [(50, 3), (150, 7)])
def test_rare_grades_on_one_arm_get_the_p_value_of_the_rank_test(treated_count, event_count):
    treated = np.arange(treated_count + 50) % (treated_count // 50 + 1) > 0
    y = np.zeros(len(treated), int)
    y[np.flatnonzero(treated)[::15][:event_count]] = 1
    protocol = build_protocol(SIMPLE, ORDINAL, statistic="cmh", method="asymptotic", **INTERVAL)
    result = analyze(protocol, build_table(treated, y))
    expected = stats.mannwhitneyu(y[treated], y[~treated], False, "greater").pvalue
    assert result.p_value == pytest.approx(expected, rel=0.15)
    assert result.estimate == np.inf and result.confidence_interval.lower < 1


def test_imputation_without_events_still_pools():
    treated, imputation = np.tile(np.arange(200) % 2, 3), np.repeat([0, 1, 2], 200)
    index = np.tile(np.arange(200), 3)
    events = np.where(treated, index < 2 * imputation, index < 50) * 1
    table = build_table(treated, events, imputation=imputation).assign(id=index)
    endpoint = {**BINARY, "imputation": "imputation"}
    options = {"method": "asymptotic", "effect": "risk-ratio", "alternative": "less"}
    result = analyze(build_protocol(SIMPLE, endpoint, **options), table)
    assert result.p_value < 1e-4 and result.estimate == pytest.approx(1 / 25, rel=0.3)


def test_rank_test_has_no_tipping_points():
    protocol = build_protocol(statistic="wilcoxon", tipping_point={"treated": [-1]})
    with pytest.raises(trialtest.ProtocolError, match="not a rank sum"):
        analyze(protocol, None)


def test_score_that_is_not_monotone_still_excludes_a_rejected_null():
    def compute_score(effect):
        return -2.0 if abs(effect) < 0.001 else -16 * (effect + 0.1)

    fit = Fit(estimate=-0.1, score=compute_score, limit=1.0)
    assert fit.bound(1, 0.025) > 0 > fit.bound(1, 0.025, null=0.0)
