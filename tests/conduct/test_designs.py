"""The further designs and each feature of conduct, against their plain versions."""

import numpy as np
import pytest

from trialtest.inference import analyze_trial, with_dummy_arms
from trialtest.selftest import plain, plain_conduct
from trialtest.selftest.cases import MINIMIZATION
from trialtest.selftest.catalogue import adaptive
from trialtest.selftest.conduct import follows_in_trials
from trialtest.selftest.conduct_cases import Conducted, features, trial

PAIR = {"compare": ["B", "A"]}
VIRTUAL = {
    **MINIMIZATION,
    "ratio": {"A": 1, "B": 2},
    "ratio_method": "virtual-arms",
    "virtual_arm": "copy",
}


def analyze(case, history, **analysis):
    return analyze_trial(case.protocol({**PAIR, **analysis}), trial(history))


def virtual_history(patients, seed):
    """Three equal arms are minimized, and the last two are copies of B."""
    history = Conducted(MINIMIZATION, 3).history(patients, seed)
    return history, [({**record, "copy": max(arm, 1)}, min(arm, 1)) for record, arm in history]


def test_virtual_arms_agree_with_enumeration_of_the_copies():
    copies, history = virtual_history(7, seed=2)
    paths = plain.sequences(Conducted(MINIMIZATION, 3).rule, [record for record, _ in copies])

    def difference(path):
        return plain.pair_statistic("mean-difference", [(r, min(a, 1)) for r, a in path], (1, 0))

    expected = plain.upper_tail(paths, difference, copies)
    assert 0.02 < expected < 0.98
    result = analyze(Conducted(VIRTUAL), history, resamples="exact").analyses["a0"]
    assert result.p_value == pytest.approx(expected)


def test_only_virtual_arms_preserve_each_patients_ratio():
    history = virtual_history(20, seed=1)[1]
    preserved = analyze(Conducted(VIRTUAL), history).conduct.unconditional["B"]
    np.testing.assert_allclose(preserved, 2 / 3, atol=0.015)
    divided = features(20)["divided-counts"]
    swinging = analyze(divided, divided.history(20, 1)).conduct.unconditional["B"]
    assert swinging[0] == 0.8
    assert min(swinging) < 0.55


def test_a_dry_run_draws_the_copies_too():
    protocol = Conducted(VIRTUAL).protocol(PAIR)
    dummy = with_dummy_arms(protocol, trial(Conducted(MINIMIZATION).history(200, seed=1)))
    assert analyze_trial(protocol, dummy).conduct.log10_ratio_to_equal > 10


@pytest.mark.parametrize(
    "statistic",
    [
        "mean-difference",
        "studentized",
        "wilcoxon",
        "correlation",
        "treated-sum",
        "ancova",
        "propensity-weighted",
    ],
)
def test_patients_after_a_drop_do_not_count(statistic):
    case = features(40)["drop-by-mean"]
    for seed in range(100):
        history = case.history(40, seed, missing=0)
        if (results := analyze(case, history, statistic=statistic)).conduct.dropped.get("B") == 28:
            break
    result = results.analyses["a0"]
    assert result.population == "Patients who could have had either arm"
    assert result.patients["A"].patients == sum(arm == 0 for _, arm in history[:28])
    means = {arm: outcomes.mean for arm, outcomes in result.outcomes.arms.items()}
    assert means["B"] - means["A"] == pytest.approx(
        plain.pair_statistic("mean-difference", history[:28], (1, 0))
    )
    if statistic not in ("wilcoxon", "ancova", "propensity-weighted"):
        assert result.statistic == pytest.approx(
            plain.pair_statistic(statistic, history[:28], (1, 0))
        )
    # Scores that are fitted to everyone differ a little from those of the shorter trial.
    shorter = analyze(Conducted({"algorithm": "simple"}, 3), history[:28], statistic=statistic)
    assert result.statistic == pytest.approx(shorter.analyses["a0"].statistic, rel=0.25)
    everyone = analyze(case, history, counts="all").analyses["a0"]
    assert everyone.statistic == pytest.approx(
        plain.pair_statistic("mean-difference", history, (1, 0))
    )


def test_a_logged_design_gives_the_known_designs_asymptotic_test():
    case = Conducted(adaptive("epsilon-greedy", epsilon=0.4))
    history = case.history(80, seed=1)
    rule, z = case.rule, {"statistic": "propensity-weighted", "method": "asymptotic"}
    logged = [
        ({**record, **dict(zip(plain_conduct.ARMS, rule(history[:t], record), strict=False))}, arm)
        for t, (record, arm) in enumerate(history)
    ]
    by_log = Conducted({"algorithm": "logged", "probabilities": {"A": "A", "B": "B"}})
    found, known = (analyze(each, logged, **z).analyses["a0"] for each in (by_log, case))
    assert found.p_value == pytest.approx(known.p_value)
    assert not found.exact


@pytest.mark.parametrize(
    "design",
    [
        adaptive("ucb", min_probability=0.1, unavailable={"B": "no_b"}),
        adaptive("ucb", burn_in=3, control_share=0.3, open={"C": {"from_patient": 9}}),
        adaptive("exploration-sampling", quota=True, update_every=7, min_probability=0.25),
    ],
)
def test_options_that_meet_follow_their_definition(design):
    readings = list(follows_in_trials(Conducted(design, 3, True), 30, 5))
    assert readings and all(each.passed for each in readings)
