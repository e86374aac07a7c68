"""Kasy and Sautmann's exploration sampling."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from trialtest.compiled.best_arm import best_of_normals
from trialtest.compiled.beta_race import best_of_betas
from trialtest.compiled.jit import kernel
from trialtest.compiled.limits import limit, openness
from trialtest.compiled.packs import WIDTH, get, larger, load, put, repeated, store
from trialtest.compiled.rows import copy, normalize
from trialtest.compiled.step import Step
from trialtest.designs.base import Rule, Setting
from trialtest.designs.posterior import Posterior
from trialtest.errors import Problem
from trialtest.trial import Trial

# Parameters: the size of a wave that is filled by quota, or 0, then the floor.
# By quota, a second cell holds each arm's places left in the wave, then their sum.

# P(best) is known to about 1e-7, so below this the shares would follow its error.
_LEAST = 1e-6


@kernel
def _explore(step: Step) -> None:
    out, table = step.probabilities, step.table
    for b in range(0, out.shape[1], WIDTH):
        total = repeated(0.0)
        for k in range(len(out)):
            put(table, k, larger(load(out[k], b), _LEAST) * openness(step.closed, k, b))
            total += get(table, k)
        for k in range(len(out)):
            # With one arm open the product is 0, and that arm must still get the patient.
            store(out[k], b, get(table, k) * larger(total - get(table, k), 1e-300))
    normalize(out)
    if step.parameters[0]:
        limit(out, step.closed, 0.0, step.parameters[1], step.table)
        _set_quotas(step)


@kernel
def _set_quotas(step: Step) -> None:
    """Round the shares of a wave by largest remainders. Ties go to the arm listed first."""
    left, shares, wave = step.state[1], step.probabilities, step.parameters[0]
    arms, replays = shares.shape
    for b in range(replays):
        spare = wave
        for k in range(arms):
            left[k, b] = math.floor(wave * shares[k, b])
            shares[k, b] = wave * shares[k, b] - left[k, b]
            spare -= left[k, b]
        for _ in range(int(spare)):
            best = 0
            for k in range(1, arms):
                best = k if shares[k, b] > shares[best, b] + 1e-5 else best
            left[best, b] += 1.0
            shares[best, b] = -1.0
        left[arms, b] = wave


@kernel
def _in_wave(step: Step) -> bool:
    """Whether places are left in a wave. If so, the probabilities follow them."""
    arms = len(step.probabilities)
    if not (step.parameters[0] and step.state[1, arms, 0] > 0.0):
        return False
    for k in range(arms):
        copy(step.state[1, k], step.probabilities[k])
    normalize(step.probabilities)
    return True


@kernel
def _forecast_binary(step: Step) -> None:
    if not _in_wave(step):
        best_of_betas(step)
        _explore(step)
        _in_wave(step)


@kernel
def _forecast_normal(step: Step) -> None:
    if not _in_wave(step):
        best_of_normals(step)
        _explore(step)
        _in_wave(step)


@kernel
def _take_place(step: Step) -> None:
    left, assigned = step.state[1], step.arms
    arms = len(step.probabilities)
    for k in range(arms + 1):
        places = left[k]
        for b in range(len(assigned)):
            places[b] -= 1.0 if (k == arms) | (assigned[b] == np.int8(k)) else 0.0


class ExplorationSampling(Posterior):
    """Shares in proportion to P(best)·(1 − P(best)), which serve to find the best arm."""

    algorithm: Literal["exploration-sampling"]
    quota: bool = False
    """Fill each wave of `update_every` patients with the rounded shares, in random order."""
    title = "Exploration sampling"

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        parameters = [self.update_every * self.quota, self.min_probability]
        rule = self.posterior_rule(setting, _forecast_binary, _forecast_normal, parameters)
        if not self.quota:
            return rule
        start = np.array([rule.start, np.zeros(len(rule.start))])
        return replace(rule, start=start, assign=_take_place, deals_places=True)

    def describe(self, setting: Setting) -> str:
        quota = (
            " A wave holds these shares, rounded by largest remainders, in random order."
            * self.quota
        )
        return (
            "Each arm's share is proportional to P(1 − P), where P is its posterior probability of "
            f"being the best, and at least {_LEAST:g}.{quota} {self.describe_model()}"
        )

    def problems(self, setting: Setting) -> Iterator[Problem]:
        yield from super().problems(setting)
        if not self.quota:
            return
        if self.strata:
            yield Problem(("strata",), "A wave's quota is for the whole trial. Remove one of them.")
        if self.update_every < len(setting.arms):
            yield Problem(("update_every",), "Give the size of a wave, at least one for each arm.")
        if self.closes_arms or self.forced or self.control_share or self.update_at:
            yield Problem(
                ("quota",),
                "Quotas need whole waves with every arm open and drawn. Remove `quota`, or use "
                "`algorithm: logged`.",
            )
