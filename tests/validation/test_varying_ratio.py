"""Estimates and models where the allocation ratio is unequal, or changes under a time trend."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.duration.hazard_regression import PHReg

import trialtest
from tests.simulation.made import courses
from tests.validation.factories import (
    ASYMPTOTIC,
    BINARY,
    BLOCKS,
    INTERVAL,
    SIMPLE,
    TIME,
    analyze,
    build_protocol,
    build_table,
)
from tests.validation.trials import DESIGNS, Case
from trialtest.engine.executor import Runner
from trialtest.inference import analyze_trial
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import course_of
from trialtest.inference.estimates import compute_raw_effect, estimate_effect
from trialtest.protocol.loader import load

AMENDED = {**SIMPLE, "amendments": [{"from_patient": 101, "set": {"ratio": {"C": 1, "T": 3}}}]}
IS_LATE = np.arange(200) >= 100
PROPENSITIES = np.where(IS_LATE, 0.75, 0.5)
CUSTOM_CODE = """
def probabilities(history, patient):
    return [0.5, 0.5] if len(history.arms) < 100 else [0.25, 0.75]
"""


def test_rate_ratio_is_stratified_by_period():
    rng = np.random.default_rng(0)
    treated, y = rng.random(200) < PROPENSITIES, rng.poisson(1 + 2 * IS_LATE)
    fit = sm.GLM(y, np.c_[treated, IS_LATE, np.ones(200)], sm.families.Poisson()).fit(tol=1e-12)
    protocol = build_protocol(AMENDED, {"type": "count", "column": "y"}, statistic="poisson-score")
    assert analyze(protocol, build_table(treated, y)).estimate == pytest.approx(
        np.exp(fit.params[0])
    )


@pytest.mark.parametrize("name", ["amended", "logged", "custom"])
def test_hazard_ratio_is_stratified_by_period(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "design.py").write_text(CUSTOM_CODE)
    design = {
        "amended": AMENDED,
        "logged": {"algorithm": "logged", "probabilities": {"C": "p0", "T": "p1"}},
        "custom": {"algorithm": "custom", "file": "design.py"},
    }[name]
    rng = np.random.default_rng(0)
    treated, times = rng.random(200) < PROPENSITIES, rng.exponential(1 + 3 * IS_LATE)
    table = build_table(treated, times, event=1, p0=1 - PROPENSITIES, p1=PROPENSITIES)
    protocol = build_protocol(design, TIME, statistic="log-rank", **ASYMPTOTIC)
    result = trialtest.analyze(protocol, table, allow_code=True).analyses["primary"]
    stratified, pooled = (
        np.exp(PHReg(times, 1.0 * treated[:, None], strata=strata).fit().params[0])
        for strata in (1 * IS_LATE, None)
    )
    assert result.estimate == pytest.approx(stratified)
    assert result.baselines["log-rank"].estimate == pytest.approx(pooled)


@pytest.mark.parametrize(
    ("case", "trial_count"),
    [
        (Case("thompson", "common", {"statistic": "studentized"}, 0.15), 300),
        (Case("thompson", "normal", {"statistic": "studentized"}, 0.5), 150),
        (Case("amended", "normal", {"statistic": "wilcoxon"}, 0.5), 100),
        (Case("secondary, each patient", "time", {"statistic": "log-rank", **ASYMPTOTIC}), 150),
    ],
    ids=str,
)
def test_estimate_without_an_interval_is_centred_on_the_truth(case, trial_count):
    estimates = []
    for seed in range(trial_count):
        protocol = case.protocol.model_copy(update={"seed": seed})
        course = course_of(protocol, case.draw_trial(seed))
        estimates.append(estimate_effect(Comparison(course, protocol.analyses[0], Runner())).value)
    share_above = np.mean(np.array(estimates) > case.truth)
    assert share_above == pytest.approx(0.5, abs=3 * 0.5 / trial_count**0.5)


@pytest.mark.parametrize("options", [{}, {"statistic": "cmh", "strata": "site"}])
def test_estimate_of_a_selected_dose_is_unbiased(options):
    drop_arms = {
        "after_patients": [100],
        "endpoint": "y",
        "measure": "mean-difference",
        "keep_best": 1,
    }
    mapping = build_protocol(
        {**SIMPLE, "drop_arms": drop_arms}, BINARY, compare=["T", "C"], **options
    )
    mapping["arms"] = ["C", "T", "U", "V", "W"]
    scenario = {"id": "s", "means": {"C": 0.3, **dict.fromkeys("TUVW", 0.5)}}
    mapping["simulation"] = {"patients": 160, "trials": 800, "scenarios": [scenario]}
    mapping["simulation"]["covariates"] = {"site": {"levels": {"A": 0.5, "B": 0.5}}}
    selected = [course for course in courses(mapping) if course.observed.dropped_at[1, 0] > 100]
    comparisons = [Comparison(course, course.protocol.analyses[0], Runner()) for course in selected]
    raw = np.array([compute_raw_effect(comparison) for comparison in comparisons])
    estimates = np.array(
        [estimate_effect(comparison, resamples=199).value for comparison in comparisons]
    )
    standard_error = estimates.std() / len(estimates) ** 0.5
    assert raw.mean() > 0.2 + 3 * standard_error
    assert estimates.mean() == pytest.approx(0.2, abs=2.5 * standard_error)


@pytest.mark.parametrize("outcome", ["common", "normal"])
def test_estimate_is_the_same_with_and_without_an_interval(outcome):
    case = Case("thompson", outcome, {"statistic": "studentized"}, 0.1)
    trial, estimates = case.draw_trial(0), []
    for request in (INTERVAL, {"confidence_interval": None}):
        protocol = load(case.build_mapping(**request)).protocol
        estimates.append(analyze_trial(protocol, trial).analyses["primary"].estimate)
    assert estimates[0] == estimates[1]


@pytest.mark.parametrize(
    "options",
    [
        {"statistic": "mean-difference"},
        {"statistic": "wilcoxon"},
        {"statistic": "ancova", "variance": "pooled"},
    ],
)
@pytest.mark.parametrize(
    "design", [{**BLOCKS, "ratio": {"C": 1, "T": 3}}, AMENDED, {**SIMPLE, "control_share": 0.3}]
)
def test_margin_with_pooled_variance_raises_for_unequal_allocation(design, options):
    load(build_protocol(BLOCKS, margin=-1, **options))
    load(build_protocol(design, margin=-1, statistic="ancova"))
    with pytest.raises(trialtest.TrialtestError, match="unequal allocation"):
        load(build_protocol(design, margin=-1, **options))


@pytest.mark.parametrize("design_name", ["forced", "unavailable"])
def test_rule_that_makes_up_for_patients_does_not_confound_the_estimate(design_name, monkeypatch):
    monkeypatch.setitem(DESIGNS, design_name, replace(DESIGNS[design_name], patient_count=40_000))
    case = Case(design_name, "normal", {"statistic": "studentized"})
    course = course_of(case.protocol, case.draw_trial(0))
    comparison = Comparison(course, case.protocol.analyses[0], Runner())
    assert abs(compute_raw_effect(comparison)) > 0.05
    assert abs(estimate_effect(comparison).value) < 0.035


@pytest.mark.parametrize(
    "case",
    [
        Case("commit", "common", {"statistic": "studentized"}),
        Case("amended", "unequal dropout", {"statistic": "propensity-weighted", **ASYMPTOTIC}),
    ],
    ids=str,
)
def test_trend_does_not_bias_the_estimate(case):
    estimates = []
    for seed in range(300):
        course = course_of(case.protocol, case.draw_trial(seed))
        # The trend favours whichever arm is committed to, so without the sign it would cancel.
        sign = 1 if case.design_name != "commit" or course.trial.assigned[-1] else -1
        comparison = Comparison(course, case.protocol.analyses[0], Runner())
        estimates.append(sign * estimate_effect(comparison).value)
    # The sign itself selects by the burn-in's difference, whose standard error is 0.1.
    expected = 0.08 if case.design_name == "commit" else 0
    assert np.mean(estimates) == pytest.approx(expected, abs=0.025)


def test_standardized_risk_difference_has_the_standard_error_of_the_delta_method():
    rng = np.random.default_rng(0)
    is_late, x = np.arange(4000) >= 2000, rng.normal(size=4000)
    treated, y = (
        rng.random(4000) < np.where(is_late, 0.8, 0.2),
        1 * (x + rng.logistic(size=4000) > 0),
    )
    amendment = {"from_patient": 2001, "set": {"ratio": {"C": 1, "T": 4}}}
    design = {**SIMPLE, "ratio": {"C": 4, "T": 1}, "amendments": [amendment]}
    protocol = build_protocol(
        design, BINARY, statistic="logistic-score", covariates="x", **INTERVAL
    )
    interval = analyze(protocol, build_table(treated, y, x=x)).confidence_interval
    fit = sm.Logit(y, np.c_[treated, is_late, x, np.ones(4000)]).fit(disp=False)
    expected = fit.get_margeff(dummy=True).margeff_se[0]
    assert (interval.upper - interval.lower) / 2 / 1.96 == pytest.approx(expected, rel=0.01)
