"""Analyses, intervals and simulations of trials with looks."""

import numpy as np
import pytest
from scipy import stats

import trialtest
from tests.simulation.made import courses
from tests.validation.factories import (
    BINARY,
    BLOCKS,
    INTERVAL,
    TIME,
    add_looks,
    analyze,
    build_protocol,
    build_table,
    draw_blocks,
)
from trialtest.inference.boundaries import spending_boundaries, spent


@pytest.mark.parametrize("options", [{"missing": "failure"}, {"statistic": "mean-difference"}])
def test_only_the_monitored_analysis_is_ranked_stagewise(options):
    rng = np.random.default_rng(2)
    treated, y = draw_blocks(rng, 200), 1.0 * (rng.random(200) < 0.4)
    y[(treated == 1) & (y == 0) & (rng.random(200) < 0.8)] = np.nan
    protocol = add_looks(build_protocol(BLOCKS, BINARY), 200, 400)
    protocol["analyses"].append({**protocol["analyses"][0], "id": "other", **options})
    primary, other = trialtest.analyze(protocol, build_table(treated, y)).analyses.values()
    assert primary.reject and primary.look.order == "stagewise"
    assert other.look.order == "split-alpha"
    assert other.reject == ("statistic" in options)


def test_default_resamples_resolve_the_level_of_an_early_look():
    rng = np.random.default_rng(0)
    treated = draw_blocks(rng, 200)
    protocol = add_looks(build_protocol(BLOCKS, BINARY, resamples=199, **INTERVAL), 200, 400)
    table = build_table(treated, rng.binomial(1, 0.25 + 0.5 * treated))
    results = trialtest.analyze(protocol, table)
    result = results.analyses["primary"]
    interval = result.confidence_interval
    assert interval.nominal_level == pytest.approx(1 - 2 * spent("obrien-fleming", 0.025, 0.5))
    assert (interval.upper - interval.lower) / 2 == pytest.approx(2.96 * 0.061, rel=0.15)
    assert "95% repeated, 99.69% at this look" in " ".join(repr(results).split())


def test_boundaries_of_a_look_at_almost_all_the_information():
    fractions = np.array([0.5, 0.999, 1])
    boundaries = spending_boundaries("obrien-fleming", 0.025, tuple(fractions), False)
    correlation = np.sqrt(
        np.minimum.outer(fractions, fractions) / np.maximum.outer(fractions, fractions)
    )
    no_crossing = stats.multivariate_normal.cdf(boundaries, cov=correlation, abseps=1e-7, rng=0)
    assert 1 - no_crossing == pytest.approx(0.025, abs=5e-6)
    table = build_table(np.arange(1000) % 2, np.random.default_rng(0).normal(size=1000))
    assert analyze(add_looks(build_protocol(), 999, 1000), table).look.decides


def build_survival_simulation(looks, scenario, trial_count):
    protocol = build_protocol(BLOCKS, TIME, statistic="log-rank", resamples=199)
    del protocol["data"]
    interim = {"monitors": "primary", "spending": "obrien-fleming", "days_per_unit": 30}
    simulation = {"patients": 200, "trials": trial_count, "equal_randomization": False}
    return protocol | {
        "interim": interim | {"looks": looks},
        "simulation": simulation
        | {"accrual": {"per_day": 0.3}, "scenarios": [{"id": "s", **scenario}]},
    }


def test_simulated_trial_ends_at_the_final_event_count():
    mapping = build_survival_simulation([{"events": 30}, {"events": 60}], {"means": 12}, 20)
    for course in courses(mapping):
        assert 60 <= course.trial.outcomes["y"].events.sum() <= 62
        assert course.trial.patients < 200


def test_simulated_trial_ends_at_the_final_patient_count():
    mapping = add_looks(build_protocol(BLOCKS), 20, 40)
    mapping["simulation"] = {
        "patients": 80,
        "trials": 5,
        "scenarios": [{"id": "s", "means": 0, "sd": 1}],
    }
    assert max(course.trial.patients for course in courses(mapping)) == 40


def test_rejection_rate_without_futility_is_that_of_the_protocol_without_the_rule():
    def simulate(first_look):
        mapping = build_survival_simulation(
            [first_look, {"events": 80}], {"means": {"C": 12, "T": 18}}, 60
        )
        return trialtest.simulate(mapping, workers=1).scenarios["s"].analyses["primary"]

    advised, unadvised = simulate({"events": 40, "futility": 1.5}), simulate({"events": 40})
    assert advised.without_futility.rejection_rate == unadvised.rejection_rate
    assert advised.rejection_rate < unadvised.rejection_rate
    assert unadvised.without_futility is None


def test_progression_never_follows_death_and_keeps_its_mean():
    protocol = build_protocol(BLOCKS, TIME, statistic="log-rank")
    protocol["endpoints"]["death"] = {**TIME, "better": "higher"}
    scenario = {
        "id": "s",
        "means": 8,
        "includes_event_of": "death",
        "endpoints": {"death": {"means": 20}},
    }
    protocol["simulation"] = {"patients": 4000, "trials": 1, "scenarios": [scenario]}
    outcomes = courses(protocol)[0].trial.outcomes
    progression, death = outcomes["y"].values, outcomes["death"].values
    assert (progression <= death).all()
    assert np.mean(progression == death) == pytest.approx(8 / 20, abs=0.03)
    assert stats.kstest(progression, stats.expon(scale=8).cdf).pvalue > 0.01
    scenario["means"] = 21
    with pytest.raises(trialtest.TrialtestError, match="must not be the longer"):
        trialtest.simulate(protocol)


def test_tipping_cell_allows_for_the_random_share_of_missing_outcomes():
    rng = np.random.default_rng(0)
    treated, y = draw_blocks(rng, 400), rng.normal(size=400)
    y = np.where((treated == 1) & (np.arange(400) % 3 == 0), np.nan, y + 1.5 * treated)
    protocol = build_protocol(BLOCKS, method="asymptotic", tipping_point={"treated": [-4]})
    (cell,) = analyze(protocol, build_table(treated, y)).tipping_point.cells
    share = np.isnan(y[treated == 1]).mean()
    arms = [y[(treated == arm) & ~np.isnan(y)] for arm in (1, 0)]
    variance = sum(stats.sem(values) ** 2 for values in arms) + 16 * share * (1 - share) / 200
    z = (arms[0].mean() - 4 * share - arms[1].mean()) / variance**0.5
    assert cell.p_value == pytest.approx(stats.norm.sf(z), abs=0.005)


def test_outcomes_not_due_at_the_final_cut_off_are_pending():
    mapping = build_survival_simulation([{"events": 30}, {"events": 60}], {"means": 12}, 3)
    mapping["endpoints"]["response"] = {**BINARY, "column": "response", "better": "higher"}
    mapping["interim"]["delay"] = {"response": {"days": 120}}
    mapping["simulation"]["scenarios"][0]["endpoints"] = {"response": {"means": 0.5}}
    for course in courses(mapping):
        response = course.trial.outcomes["response"]
        assert response.pending.any() and (response.known | response.pending).all()
