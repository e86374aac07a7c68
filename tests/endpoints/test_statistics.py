"""Each statistic against statsmodels or its definition, and the rules that all must keep."""

import itertools

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats
from statsmodels.duration.survfunc import survdiff
from statsmodels.miscmodels.ordinal_model import OrderedModel

from tests.endpoints.made import (
    ANALYSES,
    analyze,
    compare,
    complete,
    patients,
    replays,
    with_arms,
)
from trialtest.errors import DataError

FRAME = patients(150)
TERMS = "x + sex + site"


def statistic(name, frame=FRAME):
    return compare(frame, ANALYSES[name]).observed_statistic()


@pytest.mark.parametrize("stratified", [False, True])
def test_log_rank_is_that_of_statsmodels_and_positive_for_longer_times(stratified):
    rows = complete(FRAME, "time")
    strata = rows["site"].to_numpy() if stratified else None
    chi_square = survdiff(rows["time"], rows["died"], rows["b"], strata=strata)[0]
    assert statistic("stratified " * stratified + "log-rank") == approx(chi_square**0.5, 1e-11)


@pytest.mark.parametrize(("variance", "cov_type"), [("robust", "HC2"), ("pooled", "nonrobust")])
def test_ancova_is_the_t_of_least_squares(variance, cov_type):
    fit = smf.ols(f"y ~ b + {TERMS}", complete(FRAME, "y")).fit(cov_type=cov_type)
    comparison = compare(FRAME, {**ANALYSES["ancova"], "variance": variance})
    assert comparison.observed_statistic() == approx(fit.tvalues["b"], 1e-10)


def test_ancova_ignores_units_origins_and_repeated_terms():
    moved = FRAME.assign(x=1e9 + 1e4 * FRAME["x"], y=1e6 + FRAME["y"], twin=FRAME["site"], one=0.1)
    analysis = {**ANALYSES["ancova"], "covariates": ["x", "sex", "twin", "one"]}
    assert compare(moved, analysis).observed_statistic() == approx(statistic("ancova"), 1e-7)


def test_a_design_factor_with_numbers_for_levels_is_a_factor():
    coded = FRAME.assign(site=FRAME["site"].map({"n": 1, "s": 7, "w": 2}))
    analysis = {"endpoint": "y", "statistic": "ancova", "covariates": ["x", "sex", "site"]}
    design = {"algorithm": "minimization", "factors": ["site"], "p": 0.6}
    assert compare(coded, analysis, design=design).observed_statistic() == approx(
        statistic("ancova")
    )


def test_logistic_score_is_raos():
    rows = complete(FRAME, "event")
    null = smf.glm(f"event ~ {TERMS}", rows, family=sm.families.Binomial()).fit(tol=1e-13)
    chi_square = null.score_test(exog_extra=rows[["b"]].to_numpy())[0]
    assert statistic("logistic-score") == approx(chi_square**0.5, 1e-7)


def test_poisson_score_is_raos_over_the_dispersion():
    rows = complete(FRAME, "count")
    model = smf.glm(f"count ~ {TERMS}", rows, family=sm.families.Poisson(), exposure=rows["years"])
    null = model.fit(tol=1e-13)
    chi_square = null.score_test(exog_extra=rows[["b"]].to_numpy())[0]
    expected = (chi_square / (null.pearson_chi2 / null.df_resid)) ** 0.5
    assert statistic("poisson-score") == approx(expected, 1e-7)


def test_the_ordinal_score_regresses_the_scores_of_a_proportional_odds_model():
    rows = complete(FRAME, "grade")
    terms = smf.ols(f"grade ~ {TERMS}", rows).exog[:, 1:]
    fit = OrderedModel(rows["grade"].to_numpy(), terms, distr="logit").fit(
        method="newton", disp=False
    )
    side = np.sign(rows["grade"].to_numpy()[:, None] - np.arange(4))
    rows["score"] = (fit.predict() * side).sum(axis=1)
    expected = smf.ols(f"score ~ b + {TERMS}", rows).fit().tvalues["b"]
    assert statistic("ordinal score") == approx(expected, 1e-5)


def within_strata(rows, scores_of):
    excess = variance = 0.0
    for _, stratum in rows.groupby("site"):
        scores, treated = scores_of(stratum), stratum["b"].to_numpy()
        excess += np.sum(treated * (scores - scores.mean()))
        variance += treated.var() * len(treated) * scores.var(ddof=1)
    return excess / variance**0.5


def test_stratified_statistics_follow_their_definitions():
    rows = complete(FRAME, "y")
    ranks = within_strata(rows, lambda s: stats.rankdata(s["y"]) / (len(s) + 1))
    assert statistic("van Elteren") == approx(ranks)
    assert statistic("ordinal cmh") == approx(within_strata(rows, lambda s: s["grade"].to_numpy()))
    table = sm.stats.StratifiedTable.from_data("b", "event", "site", rows[["b", "event", "site"]])
    assert statistic("cmh") == approx(table.test_null_odds().statistic ** 0.5)


def test_without_gaps_the_mixed_models_score_is_ancova():
    whole = patients(80, missing=0)
    analysis = {"endpoint": "visits", "covariates": ["x", "sex"]}
    mixed, plain = (
        compare(whole, analysis | options).observed_statistic()
        for options in ({"statistic": "mmrm-score"}, {"statistic": "ancova", "variance": "pooled"})
    )
    assert mixed == approx(plain, 1e-9)


def test_a_visit_that_never_varies_changes_nothing():
    constant, absent = FRAME.assign(v1=0.0), FRAME.assign(v1=np.nan)
    kept = FRAME[["v2", "v3"]].notna().any(axis=1)
    assert statistic("mmrm-score", constant[kept]) == approx(statistic("mmrm-score", absent[kept]))


@pytest.mark.parametrize("name", ANALYSES)
def test_a_statistic_never_reads_the_observed_arms(name):
    comparison = compare(FRAME, ANALYSES[name])
    other = np.random.default_rng(1).integers(0, 2, len(FRAME))
    score = comparison.scorer().score(replays([other]))[0]
    assert score == approx(with_arms(comparison, other).observed_statistic(), 1e-12)
    assert score != approx(comparison.observed_statistic())


@pytest.mark.parametrize("name", ANALYSES)
def test_a_patient_who_does_not_count_may_have_no_arm(name):
    populations = {"early": {"where": {"id": {"below": 100}}, "defined": "at-baseline"}}
    comparison = compare(FRAME, {**ANALYSES[name], "population": "early"}, populations=populations)
    marked = np.where(FRAME["id"] < 100, comparison.assigned, -1)
    assert comparison.scorer().score(replays([marked]))[0] == approx(statistic(name, FRAME[:100]))


@pytest.mark.parametrize("name", ANALYSES)
def test_among_three_arms_a_statistic_compares_its_pair(name):
    frame = patients(300, 1, effect=1, arms=3)
    comparison = compare(frame, ANALYSES[name], arms=3)
    scorer, arms = comparison.scorer(among=(0, 1, 2)), comparison.assigned
    own, swapped = scorer.score(replays([arms, np.array([1, 0, 2])[arms]]))
    assert swapped == approx(-own)
    # A model that is fitted to all three arms differs a little from the pair's own.
    rank_based = "log-rank" in name or "cmh" in name
    assert own == approx(comparison.observed_statistic(), 1e-10 if rank_based else 0.25)


@pytest.mark.parametrize("name", ANALYSES)
def test_every_replay_has_a_value_and_an_empty_arm_has_zero(name):
    every = list(itertools.product(range(3), repeat=6))
    lopsided = [0 not in arms or 1 not in arms for arms in every]
    for seed in range(3):
        frame = patients(6, seed, missing=0.1 * seed)
        analysis = {**ANALYSES[name], "covariates": []}
        scores = compare(frame, analysis, arms=3).scorer(among=(0, 1, 2)).score(replays(every))
        assert not np.isnan(scores).any()
        assert not scores[lopsided].any()


@pytest.mark.parametrize("name", ANALYSES)
def test_an_enumerated_p_value_is_the_share_of_all_assignments(name):
    comparison = compare(patients(11, 3, missing=0), {**ANALYSES[name], "covariates": []})
    result = analyze(
        patients(11, 3, missing=0),
        {**ANALYSES[name], "covariates": [], "resamples": "exact", "alternative": "greater"},
    )
    scores = comparison.scorer().score(replays(list(itertools.product(range(2), repeat=11))))
    assert 0 < result.p_value == approx(np.mean(scores >= result.statistic - 1e-6))


def test_a_model_with_too_many_terms_is_refused():
    frame = patients(700).assign(site=lambda rows: "site " + rows["id"].astype(str))
    with pytest.raises(DataError, match="The limits are 500 terms"):
        analyze(frame, ANALYSES["ancova"])
