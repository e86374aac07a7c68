"""A trial with its design followed through it, which is what every analysis starts from."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.engine.plan import Plan, lay_out
from trialtest.engine.sampling import draw_replays, follow
from trialtest.engine.scheme import Scheme
from trialtest.inference.disclosure import DEFAULT_RESOLUTION, Resolution
from trialtest.protocol import Protocol
from trialtest.results import InterimResult
from trialtest.trial import Codes, Flags, Floats, Trial


@dataclass(frozen=True)
class Reached:
    """The look at which a trial is analysed."""

    record: InterimResult
    alpha_share: float
    ranks: Callable[[Replays], Codes]
    """Each replay's place in the stagewise order, by its stops so far; 0 without one."""
    benefit_sign: int
    """Whether a higher place goes with a larger statistic."""


@dataclass(frozen=True)
class Course:
    """A trial, and its design followed through it."""

    protocol: Protocol
    trial: Trial
    plan: Plan
    observed: Replays
    look: Reached | None = None
    resolution: Resolution = DEFAULT_RESOLUTION

    @property
    def probabilities(self) -> Floats:
        """[patient, arm]"""
        assert self.observed.history is not None
        return self.observed.history[:, :, 0]

    @property
    def chances(self) -> Floats:
        """The probability that each patient had of their own arm."""
        return self.probabilities[np.arange(self.trial.patients), self.trial.assigned]

    @property
    def available(self) -> Flags:
        """[patient, arm]: the arms among which a patient is drawn, unless a rule drops some."""
        return ~(self.plan.unavailable | self.plan.forced[:, None])[: self.trial.patients]

    @property
    def drawn_among(self) -> Flags:
        """The same, less the arms that the observed trial had dropped."""
        available = self.available
        if self.observed.dropped_at is None:
            return available
        return available & (np.arange(len(available))[:, None] < self.observed.dropped_at.T)

    def stream(self, purpose: str, name: str = "") -> str:
        return f"{self.protocol.seed}/{purpose}/{name}"


def course_of(protocol: Protocol, trial: Trial, reverse: bool = False) -> Course:
    setting = protocol.setting()
    if reverse:
        setting = replace(setting, higher_is_better=not setting.higher_is_better)
    plan = lay_out(protocol.design, setting, trial)
    return Course(protocol, trial, plan, follow(plan, trial.assigned, plan.rewards))


def with_dummy_arms(protocol: Protocol, trial: Trial) -> Trial:
    """The trial with arms drawn from its design, as if no arm changed any outcome.

    They may be the real arms. A blinded dry run needs `build_dry_run_trial`.
    """
    plan = lay_out(protocol.design, protocol.setting(), trial)
    replays = draw_replays(plan, Scheme(plan.rewards), f"{protocol.seed}/dummy-arms/", 0, 1)
    return with_arms(plan, trial, replays, 0)


def with_arms(plan: Plan, trial: Trial, replays: Replays, replay: int) -> Trial:
    """The trial with the arms of one replay."""
    assigned, numbers = replays.arms[:, replay].copy(), dict(trial.numbers)
    if plan.virtual and replays.copies is not None:
        before = np.searchsorted(plan.virtual[0], assigned)
        numbers[getattr(plan.design, "virtual_arm", "")] = replays.copies[:, replay] + 1.0 - before
    return replace(trial, assigned=assigned, numbers=numbers, drawn=True)
