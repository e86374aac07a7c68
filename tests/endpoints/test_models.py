"""Estimates, intervals and baselines against statsmodels, R and their definitions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.stats import proportion, weightstats

from tests.endpoints.made import ANALYSES, ARMS, EXAMPLES, analyze, complete, ends, patients
from trialtest.data import read_trial
from trialtest.inference import analyze_trial
from trialtest.inference.baselines import regression
from trialtest.protocol.loader import load

FRAME = patients(150)
INTERVAL = {"confidence_interval": {"level": 0.95}}
TERMS = "x + sex + site"
Z = stats.norm.isf(0.025)


def fitted(name, frame=FRAME, **keys):
    return analyze(frame, {**ANALYSES[name], **INTERVAL, "baselines": None, **keys})


def example(name, **changes):
    protocol = load(EXAMPLES / f"{name}.yaml").protocol
    quick = {"resamples": 999, "tipping_point": None, **changes}
    first = protocol.analyses[0].model_copy(update=quick)
    protocol = protocol.model_copy(update={"analyses": (first,), "multiplicity": ()})
    return analyze_trial(protocol, read_trial(protocol, EXAMPLES))


@pytest.mark.parametrize(
    ("changes", "estimate", "error", "p_value"),
    [
        ({}, -4.1485474, 0.93934139, 1.6492639e-5),
        ({"covariates": (), "strata": ()}, -3.8655303, 0.98424809, 1.1816609e-4),
    ],
)
def test_the_mixed_model_is_that_of_r(changes, estimate, error, p_value):
    """mmrm 0.3.18: CHG ~ 0 + AVISIT + AVISIT:BASE + REGION + AVISIT:ACTIVE + us(AVISIT | USUBJID),
    and without BASE and REGION, with BFGS at reltol 1e-15. The p-value is two-sided."""
    results = example("repeated-measures", confidence_interval=None, **changes)
    baseline = results.analyses["primary"].baselines["mmrm"]
    assert (baseline.estimate, baseline.standard_error) == approx((estimate, error), 2e-6)
    assert 2 * baseline.p_value == approx(p_value, 1e-4)
    assert results.analyses["primary"].estimate == baseline.estimate


def test_survival_is_that_of_r():
    """survival 3.8.12: survdiff and coxph with strata(ECOG, MARKER), survfit with log-log."""
    results = example("survival")
    result = results.analyses["survival"]
    assert result.statistic**2 == approx(8.568910562, 1e-9)
    for each in (result, result.baselines["log-rank"]):
        assert (each.estimate, *ends(each)) == approx((0.6858841778, 0.5320106928, 0.8842625), 1e-9)
    assert result.exact and not result.confidence_interval.exact
    assert "model-based" in result.confidence_interval.method
    placebo, active = (arm.survival for arm in results.endpoints["os"].arms.values())
    assert (placebo.median, placebo.median_lower, placebo.median_upper) == (12.12, 10.35, 14.19)
    assert (active.median, active.median_lower, active.median_upper) == (17.31, 14.98, 20.67)
    assert active.risk_times[:6] == [0, 5, 10, 15, 20, 25]
    assert active.at_risk[:6] == [210, 179, 143, 93, 39, 5]
    assert active.survival[np.searchsorted(active.times, 15, "right") - 1] == approx(0.569156, 1e-6)


def test_cox_with_ties_and_times_of_zero_is_that_of_statsmodels():
    result = fitted("stratified log-rank", baselines=["cox", "log-rank"])
    assert (FRAME["time"] == 0).any()
    cox = result.baselines["cox"]
    assert (result.estimate, *ends(result)) == approx((cox.estimate, *ends(cox)), 1e-8)
    assert result.baselines["log-rank"].statistic == approx(result.statistic)


def test_a_hazard_ratios_margin_and_sides_follow_the_times():
    lower, upper = ends(fitted("log-rank"))
    test = {"method": "asymptotic", "baselines": ["cox"]}
    longer = fitted("log-rank", margin=upper, alternative="greater", **test)
    assert longer.p_value == approx(0.025) == longer.baselines["cox"].p_value
    assert fitted("log-rank", margin=lower, alternative="less", **test).p_value == approx(0.025)
    bound = {"level": 0.975, "sides": "upper"}
    assert ends(fitted("log-rank", confidence_interval=bound)) == (None, approx(upper))


@pytest.mark.parametrize(
    ("name", "column", "keys"),
    [
        ("log-rank", "died", {}),
        ("poisson-score", "count", {}),
        ("cmh", "event", {"effect": "risk-ratio"}),
        ("cmh", "event", {"effect": "odds-ratio"}),
        ("logistic-score", "event", {"effect": "odds-ratio"}),
        ("logistic-score", "event", {"effect": "risk-ratio"}),
    ],
)
def test_an_arm_without_events_bounds_the_ratio_on_one_side(name, column, keys):
    frame = FRAME.assign(**{column: FRAME[column] * (FRAME["arm"] == "A")})
    result = fitted(name, frame, method="asymptotic", **keys)
    assert result.estimate == 0 and result.reject
    assert ends(result)[0] is None and 0 < ends(result)[1] < 0.5
    turned = fitted(name, frame, method="asymptotic", compare=["A", "B"], **keys)
    assert ends(turned) == (approx(1 / ends(result)[1], 1e-5), None)
    assert turned.estimate == np.inf


def test_arms_whose_levels_do_not_overlap_bound_the_odds_ratio_below():
    frame = FRAME.assign(grade=FRAME["grade"] % 2 + 2 * (FRAME["arm"] == "B"))
    result = fitted("ordinal cmh", frame)
    assert result.estimate == np.inf and ends(result)[0] > 20 and ends(result)[1] is None
    assert "no finite estimate" in result.baselines["proportional-odds"].note


def test_proportional_odds_is_that_of_statsmodels():
    rows = complete(FRAME, "grade")
    terms = smf.ols(f"grade ~ {TERMS} + b", rows).exog[:, 1:]
    fit = OrderedModel(rows["grade"].to_numpy(), terms, distr="logit").fit(
        method="newton", disp=False
    )
    arm = terms.shape[1] - 1
    expected = np.exp([fit.params[arm], *fit.conf_int()[arm]])
    result = fitted("ordinal score")
    for each in (result, result.baselines["proportional-odds"]):
        assert (each.estimate, *ends(each)) == approx(expected, 1e-4)


def test_the_adjusted_odds_ratio_inverts_raos_test():
    rows, binomial = complete(FRAME, "event"), sm.families.Binomial()
    result = fitted("logistic-score", effect="odds-ratio")
    fit = smf.logit(f"event ~ b + {TERMS}", rows).fit(disp=False)
    assert result.estimate == approx(np.exp(fit.params["b"]), 1e-7)
    assert ends(result.baselines["logistic"]) == approx(np.exp(fit.conf_int().loc["b"]), 1e-7)
    for end in ends(result):
        null = smf.glm(f"event ~ {TERMS}", rows, family=binomial, offset=np.log(end) * rows["b"])
        score = null.fit(tol=1e-13).score_test(exog_extra=rows[["b"]].to_numpy())[0]
        assert score == approx(Z**2, 1e-6)


@pytest.mark.parametrize("effect", ["difference", "risk-ratio"])
def test_standardized_risks_match_the_delta_method(effect):
    frame = patients(1500, 2)
    rows = complete(frame, "event")
    fit = smf.logit(f"event ~ b + {TERMS}", rows).fit(disp=False, cov_type="HC0")
    link = (lambda risk: risk) if effect == "difference" else np.log

    def contrast(parameters):
        design = fit.model.exog.copy()
        risks = []
        for arm in (1, 0):
            design[:, fit.model.exog_names.index("b")] = arm
            risks.append(link(fit.model.predict(parameters, design).mean()))
        return risks[0] - risks[1]

    at = fit.params.to_numpy()
    slope = np.array([contrast(at + step) - contrast(at) for step in 1e-6 * np.eye(len(at))]) * 1e6
    result = fitted("logistic-score", frame, effect=effect, baselines=[])
    assert link(result.estimate) == approx(contrast(at), 1e-7)
    width = np.diff(link(np.array(ends(result))))[0]
    assert width == approx(2 * Z * (slope @ fit.cov_params() @ slope) ** 0.5, 0.015)


def test_stratified_estimates_are_mantel_and_haenszels():
    rows = complete(FRAME, "event")
    cells = rows.groupby(["b", "site"])["event"].agg(["sum", "size", "mean"])
    treated, control = cells.loc[1], cells.loc[0]
    weights = 1 / (1 / treated["size"] + 1 / control["size"])
    first, second = (np.average(arm["mean"], weights=weights) for arm in (treated, control))
    assert fitted("cmh").estimate == approx(first - second)
    assert fitted("cmh", effect="risk-ratio").estimate == approx(first / second)
    odds = fitted("cmh", effect="odds-ratio")
    assert odds.estimate == approx(odds.baselines["cmh"].estimate)
    assert ends(odds) == approx(ends(odds.baselines["cmh"]), 0.03)
    for effect in ("difference", "risk-ratio"):
        assert fitted("cmh", effect=effect, method="asymptotic").statistic == approx(odds.statistic)


def test_in_one_stratum_the_interval_is_miettinen_and_nurminens():
    """56 of 70 against 48 of 80, the usual example for intervals of a risk difference."""
    frame = patients(150).assign(
        site="n", arm=["B"] * 70 + ["A"] * 80, event=np.repeat([1, 0, 1, 0], [56, 14, 48, 32])
    )
    assert ends(fitted("cmh", frame)) == approx((0.0528, 0.3382), abs=5e-5)


def test_rate_ratios_are_those_of_statsmodels():
    rows = complete(FRAME, "count")
    result = fitted("poisson-score", baselines=["poisson", "negative-binomial"])
    formula = f"count ~ b + {TERMS}"
    robust = smf.poisson(formula, rows, exposure=rows["years"]).fit(disp=False, cov_type="HC0")
    assert result.estimate == approx(np.exp(robust.params["b"]), 1e-7)
    assert ends(result.baselines["poisson"]) == approx(np.exp(robust.conf_int().loc["b"]), 1e-7)
    assert ends(result) == approx(ends(result.baselines["poisson"]), 0.1)
    model = smf.negativebinomial(formula, rows, exposure=rows["years"])
    joint = model.fit(model.fit(disp=False).params, method="newton", disp=False)
    assert joint.mle_retvals["converged"]
    baseline = result.baselines["negative-binomial"]
    assert baseline.estimate == approx(np.exp(joint.params["b"]), 1e-6)
    assert ends(baseline) == approx(np.exp(joint.conf_int().loc["b"]), 0.02)


def test_the_ancova_interval_is_exact_and_uses_the_covariates():
    strong = FRAME.assign(y=FRAME["y"] + 10 * FRAME["x"])
    result = fitted("ancova", strong, resamples=9999)
    fit = smf.ols(f"y ~ b + {TERMS}", complete(strong, "y")).fit()
    assert ends(result.baselines["ancova"]) == approx(fit.conf_int().loc["b"])
    assert result.confidence_interval.exact
    assert ends(result) == approx(fit.conf_int().loc["b"], abs=0.03)
    assert fitted("ancova", strong, confidence_interval=None).estimate == approx(fit.params["b"])


def test_the_mixed_models_interval_allows_for_effects_at_other_visits():
    frame = patients(300, 4, missing=0.3)
    plain = fitted("mmrm-score", frame, resamples=4999)
    assert plain.exact and not plain.confidence_interval.exact
    assert ends(plain) == approx(ends(plain.baselines["mmrm"]), abs=0.04)
    early = frame.assign(v2=frame["v2"] + 30 * (frame["arm"] == "B"))
    assert ends(fitted("mmrm-score", early, resamples=4999)) == approx(ends(plain), abs=1e-6)
    assert not fitted("mmrm-score", frame, margin=0.1, confidence_interval=None).exact


@pytest.mark.parametrize(
    ("effect", "scale", "method"),
    [
        ("difference", "diff", "newcomb"),
        ("risk-ratio", "ratio", "log"),
        ("odds-ratio", "odds-ratio", "logit"),
    ],
)
def test_the_z_test_is_that_of_statsmodels(effect, scale, method):
    keys = {"endpoint": "event", "statistic": "studentized", "effect": effect, "baselines": None}
    baseline = analyze(FRAME, keys).baselines["z-test"]
    (x0, n0), (x1, n1) = FRAME.groupby("arm")["event"].agg(["sum", "count"]).to_numpy()
    assert baseline.p_value == approx(proportion.proportions_ztest([x1, x0], [n1, n0])[1])
    expected = proportion.confint_proportions_2indep(x1, n1, x0, n0, method, scale)
    assert ends(baseline) == approx(expected)


def test_the_t_test_is_that_of_statsmodels():
    keys = {"endpoint": "y", "statistic": "studentized", "margin": 0.2, "baselines": None}
    baseline = analyze(FRAME, keys).baselines["t-test"]
    second, first = (arm["y"] for _, arm in complete(FRAME, "y").groupby("arm"))
    means = weightstats.CompareMeans.from_data(first, second)
    assert baseline.p_value == approx(means.ttest_ind(usevar="unequal", value=0.2)[1])
    assert ends(baseline) == approx(means.tconfint_diff(usevar="unequal"))


@pytest.mark.parametrize(("name", "errors"), [("ols", "HC3"), ("ancova", "nonrobust")])
def test_least_squares_is_that_of_statsmodels(name, errors):
    baseline = fitted("ancova", baselines=[name], margin=0.2).baselines[name]
    fit = smf.ols(f"y ~ b + {TERMS}", complete(FRAME, "y")).fit(cov_type=errors, use_t=True)
    assert baseline.p_value == approx(float(fit.t_test("b = 0.2").pvalue), 1e-9)
    assert ends(baseline) == approx(fit.conf_int().loc["b"], 1e-9)


@pytest.mark.parametrize("effect", ["difference", "risk-ratio", "odds-ratio"])
def test_least_squares_tests_no_difference_whatever_the_scale_of_the_analysis(effect):
    baseline = fitted("logistic-score", baselines=["ols"], effect=effect).baselines["ols"]
    fit = smf.ols(f"event ~ b + {TERMS}", complete(FRAME, "event")).fit(cov_type="HC3", use_t=True)
    assert baseline.effect == "difference"
    assert (baseline.estimate, baseline.p_value) == approx((fit.params["b"], fit.pvalues["b"]))


def test_the_cmh_baseline_is_that_of_statsmodels():
    baseline = fitted("cmh").baselines["cmh"]
    sites = complete(FRAME, "event").groupby("site")
    table = sm.stats.StratifiedTable([pd.crosstab(rows["b"], rows["event"]) for _, rows in sites])
    assert baseline.statistic == approx(table.test_null_odds().statistic ** 0.5, 1e-9)
    assert baseline.estimate == approx(table.oddsratio_pooled, 1e-9)
    assert ends(baseline) == approx(table.oddsratio_pooled_confint(), 1e-9)


def test_the_baselines_for_all_arms_are_those_of_scipy():
    frame, keys = patients(150, arms=3), {"statistic": "f", "compare": ARMS, "baselines": None}
    anova = analyze(frame, {"endpoint": "y", **keys}, arms=3).baselines["anova"]
    expected = stats.f_oneway(*(rows["y"] for _, rows in complete(frame, "y").groupby("arm")))
    assert (anova.statistic, anova.p_value) == approx(tuple(expected), 1e-9)
    pearson = analyze(frame, {"endpoint": "event", **keys}, arms=3).baselines["chi-square"]
    expected = stats.chi2_contingency(pd.crosstab(frame["arm"], frame["event"]))
    assert (pearson.statistic, pearson.p_value) == approx(expected[:2], 1e-9)


@pytest.mark.parametrize("name", ANALYSES)
def test_degenerate_trials_give_a_result_that_can_be_stored(name):
    outcomes = ["y", "event", "grade", "count", "time", "died", "v1", "v2", "v3"]
    small = patients(12, 5, missing=0)
    for frame in (
        small[:2],
        small[:5],
        small.assign(arm="A"),
        small.assign(site=small["arm"]),
        small.assign(**dict.fromkeys(outcomes, 0.0)),
        small.assign(**dict.fromkeys(outcomes, 1.0 * (small["arm"] == "B"))),
    ):
        result = fitted(name, frame, resamples=59)
        assert 0 < result.p_value <= 1
        assert "NaN" not in result.model_dump_json()


def test_robust_errors_are_not_given_where_a_patient_is_alone_in_a_stratum():
    frame = patients(40, missing=0)
    frame.loc[0, "site"] = "alone"
    baselines = fitted("ancova", frame, baselines=["ols", "ancova"]).baselines
    assert baselines["ols"].p_value is None and "alone" in baselines["ols"].note
    assert baselines["ancova"].p_value > 0


def test_rank_interval_is_absent_with_a_reason_when_every_shift_is_rejected():
    coarse = patients(1000)
    result = fitted("van Elteren", coarse.assign(y=(coarse["y"] / 3).round()))
    assert result.reject and result.estimate == 0
    assert result.confidence_interval is None and "rejects every constant shift" in result.note
    assert fitted("van Elteren", FRAME).note is None


def test_a_mixed_model_without_a_maximum_is_not_named_as_the_estimates_source():
    frame = patients(60, missing=0)
    result = fitted("mmrm-score", frame.assign(v2=frame["v1"]), confidence_interval=None)
    assert result.baselines["mmrm"].estimate is None
    assert "found no maximum" in result.estimate_method


def test_a_baseline_that_has_not_converged_gives_no_number(monkeypatch):
    monkeypatch.setattr(regression, "MAX_ITERATIONS", 2)
    for name, baseline in (("logistic-score", "logistic"), ("poisson-score", "poisson")):
        result = fitted(name, baselines=[baseline]).baselines[baseline]
        assert result.estimate is None and "converge" in result.note


def test_the_negative_binomial_fit_finds_the_maximum_of_sparse_counts():
    frame = patients(30, 5, effect=1)
    frame["count"] *= 7 * (frame["id"] % 3 == 0)
    rows = complete(frame, "count")
    model = smf.negativebinomial(f"count ~ b + {TERMS}", rows, exposure=rows["years"])
    joint = model.fit(disp=False, gtol=1e-7, maxiter=500)
    assert joint.mle_retvals["converged"]
    baseline = fitted("poisson-score", frame).baselines["negative-binomial"]
    assert baseline.estimate == approx(np.exp(joint.params["b"]), 1e-4)
