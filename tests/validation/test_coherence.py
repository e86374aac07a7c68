"""Seeded properties of every result, over the cells of the validation grid."""

import math
import warnings

import pytest

from tests.validation.cases import CASES
from tests.validation.coherence import inverts_own_test, list_incoherences
from trialtest.engine.executor import Runner
from trialtest.inference.analysis import analyze_one
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import course_of
from trialtest.inference.looks import until_stopped
from trialtest.protocol.loader import load

# Two-sided looks need the control last, so their arms cannot be swapped.
# The sum on one arm is not symmetric in the arms.
SWAPPABLE = [c for c in CASES if not c.design.interim and c.analysis["statistic"] != "treated-sum"]


def analyze(case, trial, **overrides):
    protocol = load(case.build_mapping(**overrides)).protocol
    course = until_stopped(course_of(protocol, trial))
    with warnings.catch_warnings(action="error"):
        return analyze_one(Comparison(course, protocol.analyses[0], Runner()))


def get_linked_values(result):
    """The interval's lower end, the estimate and the upper end, as logarithms for a ratio."""
    interval = result.confidence_interval
    values = [interval.lower, result.estimate, interval.upper]
    if result.effect != "difference":
        values = [value and math.log(value) if value != 0 else -math.inf for value in values]
    defaults = (-math.inf, math.nan, math.inf)
    return [default if v is None else v for v, default in zip(values, defaults, strict=True)]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_estimate_interval_and_test_agree(case):
    result = analyze(case, case.draw_trial(1), baselines=None)
    assert list_incoherences(result, inverts_own_test(case.protocol)) == []


@pytest.mark.parametrize("case", [c for c in SWAPPABLE if c.effect is not None], ids=str)
def test_one_sided_rejection_has_the_sign_of_the_estimate(case):
    trial, options = case.draw_trial(2), {"confidence_interval": None, "margin": None}
    for alternative, sign in (("greater", 1), ("less", -1)):
        result = analyze(case, trial, alternative=alternative, alpha=0.025, **options)
        if result.reject:
            # A larger hazard means shorter times.
            direction = -sign if result.effect == "hazard-ratio" else sign
            assert direction * (result.estimate - (result.effect != "difference")) >= 0


@pytest.mark.parametrize("case", SWAPPABLE[::3], ids=str)
def test_swapping_the_arms_mirrors_the_result(case):
    trial = case.draw_trial(3)
    forward = analyze(case, trial, margin=None)
    backward = analyze(case, trial, margin=None, compare=["C", "T"])
    if forward.confidence_interval is None:
        assert backward.confidence_interval is None
        return
    lower, estimate, upper = get_linked_values(forward)
    # Simulated trials pair their random numbers with the arms' order.
    is_simulated = forward.confidence_interval.curve and forward.method != "asymptotic"
    width = upper - lower if math.isfinite(upper - lower) else 10
    tolerance = (0.2 if is_simulated else 1e-5) * width + 1e-9
    assert get_linked_values(backward) == pytest.approx(
        [-upper, -estimate, -lower], abs=tolerance, nan_ok=True
    )
    if forward.method != "calibrated":
        assert backward.p_value == pytest.approx(forward.p_value, rel=1e-6)
