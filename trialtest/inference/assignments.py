"""The observed assignments under the protocol's design: could it have made them?"""

from dataclasses import dataclass

import numpy as np

from trialtest.errors import AssignmentError
from trialtest.inference.conduct import Course, course_of
from trialtest.inference.reconciliation import reconcile
from trialtest.results import Reconciliation
from trialtest.trial import Floats, Trial

# Under the true design a likelihood ratio against it is a martingale of mean 1, so by Ville's
# inequality it ever reaches this in at most one trial of as many.
_LOG10_CONTRADICTION = 6


@dataclass(frozen=True)
class AssignmentCheck:
    """Log10 likelihood ratios of the observed assignments: the design over each rival."""

    equal: float
    reversed: float | None
    reconciliation: Reconciliation | None


def check_assignments(course: Course) -> AssignmentCheck:
    """Refuse assignments that the design could not have made, or that contradict it."""
    protocol, trial = course.protocol, course.trial
    impossible = np.flatnonzero(~(course.chances > 0))
    # Past an impossible assignment the design's probabilities mean nothing.
    sound = int(impossible[0]) + 1 if len(impossible) else trial.patients
    reconciliation = reconcile(course.plan, trial, course.probabilities[:sound])
    if len(impossible):
        patient = int(impossible[0])
        open_arms = [protocol.arms[k] for k in np.flatnonzero(course.probabilities[patient] > 0)]
        remedy = (
            "Check the design's parameters, that `data.order` is the order of randomization, and "
            "that everyone who was randomized is in the data."
        )
        raise AssignmentError(
            f"{trial.locate(patient)}: the design could not have given patient {patient + 1} the "
            f"arm {protocol.arms[trial.assigned[patient]]!r}, only {' or '.join(open_arms)}. "
            f"{remedy}",
            f"the design could not have made one of the assignments. {remedy}",
        )
    own = np.log10(course.chances)
    to_reversed = None
    # Custom code reads outcomes on their own scale, so it has no direction to reverse.
    if course.plan.outcomes is not None and not any(p.rule.host for p in course.plan.phases):
        chances = course_of(protocol, trial, reverse=True).chances
        # Once the rival has ruled an assignment out, its later probabilities mean nothing.
        with np.errstate(divide="ignore"):
            rival = np.log10(np.where(np.logical_and.accumulate(chances > 0), chances, 0.0))
        to_reversed = _weigh(
            trial,
            own - rival,
            "the design adapting in the opposite direction",
            "Check the endpoint's `better` and its coding, and that the arms are not swapped.",
        )
    to_equal = _weigh(
        trial,
        own + np.log10(np.maximum(course.drawn_among.sum(axis=1), 1)),
        "equal randomization",
        "Check the design and its parameters, and that `data.order` is the order in time: "
        "randomization numbers are often allotted by stratum.",
    )
    return AssignmentCheck(to_equal, to_reversed, reconciliation)


def _weigh(trial: Trial, log_ratios: Floats, rival: str, cure: str) -> float:
    running = np.cumsum(log_ratios)
    against = np.flatnonzero(running <= -_LOG10_CONTRADICTION)
    if len(against):
        raise AssignmentError(
            f"{trial.locate(int(against[0]))}: the assignments contradict the design. Up to this "
            f"patient, number {against[0] + 1}, they are over a million times likelier under "
            f"{rival}. {cure}",
            f"the assignments contradict the design: they are over a million times likelier under "
            f"{rival}. {cure}",
        )
    return float(running[-1])
