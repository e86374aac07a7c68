"""Periods within which a pair's allocation ratio is constant.

A model that pools patients across a change of the ratio confounds the arm with a time trend.
With the periods as strata it compares only patients who had the same chance of either arm.
"""

import math

import numpy as np

from trialtest.designs.adaptive import Adaptive
from trialtest.designs.base import Design
from trialtest.inference.conduct import Course
from trialtest.trial import Codes, Floats

# Shorter runs of one probability would lose too much information as strata of their own.
_MIN_MEAN_RUN_LENGTH = 10


def compute_periods(course: Course, propensities: Floats) -> Codes:
    """Number each patient's period from 0.

    Args:
        course: The trial under its design.
        propensities: [patient]: the probability of the treated arm, given one of the pair.
    """
    patient_count = course.trial.patients
    phases, within = np.zeros((2, patient_count), np.int64)
    for index, phase in enumerate(course.plan.phases):
        rows = slice(phase.start, min(phase.stop, patient_count))
        phases[rows] = index
        if len(propensities[rows]):
            within[rows] = _split_phase(phase.design, course.plan.design, propensities[rows])
    open_arms = np.packbits(course.drawn_among, axis=1)
    keys = np.c_[phases, within, open_arms]
    return np.unique(keys, axis=0, return_inverse=True)[1].ravel().astype(np.int32)


def _split_phase(design: Design, conduct: Design, propensities: Floats) -> Floats:
    """`design` is the phase's rule, which in a burn-in lacks the trial's `conduct` keys."""
    patient_count = len(propensities)
    by_rule = isinstance(design, Adaptive) or not design.replayable
    # A rule makes up for such patients within their strata or factor levels, and so gives the
    # arms to different kinds of patient. The unused slots of blocks do that too.
    is_displaced = bool(
        (conduct.forced and design.balances_totals)
        or (conduct.unavailable and design.algorithm != "simple")
    )
    if not (by_rule or is_displaced or (conduct.closes_arms and design.balances_totals)):
        return np.zeros(patient_count)
    runs = np.cumsum(np.abs(np.diff(propensities, prepend=propensities[0])) > 1e-9)
    if by_rule and (runs[-1] + 1) * _MIN_MEAN_RUN_LENGTH <= patient_count:
        return runs.astype(float)
    if is_displaced or (by_rule and (design.responds or design.personalizes)):
        # Subclasses of the propensity. Their width shrinks faster than a standard error needs.
        q = np.clip(propensities, 1e-12, 1 - 1e-12)
        return np.asarray(np.round(np.log(q / (1 - q)) * math.cbrt(patient_count) / 1.5))
    run_length = max(2 * _MIN_MEAN_RUN_LENGTH, math.isqrt(patient_count))
    return np.floor(np.arange(patient_count) / run_length)
