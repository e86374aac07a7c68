"""The patients of a batch of trials, before any of them is assigned."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from trialtest.designs.timing import day_number
from trialtest.errors import ProtocolError
from trialtest.protocol.endpoints import Continuous
from trialtest.protocol.simulation import Effects, OtherOutcome, OutcomeModel
from trialtest.protocol.simulation_grid import means_at
from trialtest.simulation.draws import Draws, to_normal, to_uniform
from trialtest.simulation.job import Job
from trialtest.simulation.outcomes import Luck, Potential, potential
from trialtest.trial import Factor, Floats


@dataclass(frozen=True)
class Cohort:
    """Arrays end in [trial, patient]."""

    draws: Draws
    factors: Mapping[str, Factor]
    numbers: Mapping[str, Floats]
    enrolled_on: Floats | None
    """In days since 1970."""
    known_on: Floats | None
    luck: Mapping[str, Luck]
    outcomes: Mapping[str, Potential]


def draw_cohort(job: Job, draws: Draws, at: Mapping[str, float | str] | None = None) -> Cohort:
    """With `at`, every patient has these covariates."""
    factors, numbers = _covariates(job, draws.under("covariate"), at or {})
    enrolled_on, known_on = _dates(job, draws)
    lucks: dict[str, Luck] = {}
    outcomes: dict[str, Potential] = {}
    main_rank = draws.under(f"endpoint/{job.main}").uniform("rank", job.patients)
    for name, model in sorted(job.models.items(), key=lambda item: bool(item[1].includes_event_of)):
        if name == job.main and job.table is not None:
            rows = job.table[np.arange(job.patients) % len(job.table)]
            given = rows.T[:, None].repeat(draws.count, axis=1)
            outcomes[name] = Potential(given, given, given, given)
            continue
        own = draws.under(f"endpoint/{name}")
        luck = _luck(job, name, model, own, main_rank)
        if model.closes_after and enrolled_on is not None:
            unit = (job.protocol.interim and job.protocol.interim.days_per_unit) or 1.0
            head_start = (enrolled_on[:, -1:] - enrolled_on) / unit
            luck = replace(luck, until=head_start + model.closes_after)
        lucks[name] = replace(luck, prognosis=_prognosis(job, model, factors, numbers))
        means = _means(job, name, model, own)
        endpoint = job.protocol.endpoints[name]
        terminal = outcomes.get(model.includes_event_of or "")
        outcomes[name] = potential(endpoint, model, job.protocol.arms, means, lucks[name], terminal)
        if terminal and (outcomes[name].expected > terminal.expected * (1 + 1e-9)).any():
            raise ProtocolError(
                f"{name!r} includes the event of {model.includes_event_of!r}, so its mean time "
                "must not be the longer for any arm or patient. Lower its `means` or `effects`."
            )
        if not np.isfinite(outcomes[name].complete).all():
            raise ProtocolError(
                f"Some outcomes of {name!r} are too large to draw. Lower `means` or `effects`."
            )
    return Cohort(draws, factors, numbers, enrolled_on, known_on, lucks, outcomes)


def _covariates(
    job: Job, draws: Draws, at: Mapping[str, float | str]
) -> tuple[dict[str, Factor], dict[str, Floats]]:
    factors, numbers = {}, {}
    for name, covariate in job.simulation.covariates.items():
        uniform = draws.uniform(name, job.patients)
        if covariate.levels:
            levels = tuple(sorted(covariate.levels))
            edges = np.cumsum([covariate.levels[level] for level in levels])
            codes = np.searchsorted(edges[:-1] / edges[-1], uniform).astype(np.int32)
            if name in at:
                codes[:] = levels.index(str(at[name]))
            factors[name] = Factor(codes, levels)
        elif covariate.steps:
            episodes = np.arange(job.patients, dtype=np.int32) // covariate.steps
            levels = tuple(f"episode {number + 1:07}" for number in range(episodes[-1] + 1))
            factors[name] = Factor(np.tile(episodes, (draws.count, 1)), levels)
        elif name in at:
            numbers[name] = np.full_like(uniform, at[name])
        elif covariate.chance is not None:
            numbers[name] = (uniform < covariate.chance).astype(float)
        else:
            numbers[name] = (covariate.mean or 0) + (covariate.sd or 0) * to_normal(uniform)
    return factors, numbers


def _prognosis(
    job: Job, model: OutcomeModel, factors: Mapping[str, Factor], numbers: Mapping[str, Floats]
) -> Floats:
    def summed(effects: Effects) -> Floats:
        total = np.zeros((1, job.patients))
        for name, effect in sorted(effects.items()):
            if isinstance(effect, Mapping):
                by_level = np.array([effect.get(level, 0.0) for level in factors[name].levels])
                total = total + by_level[factors[name].codes]
            else:
                total = total + effect * (
                    numbers[name] - (job.simulation.covariates[name].mean or 0)
                )
        return total

    if not model.interactions:
        return summed(model.effects)
    own = [summed(model.interactions.get(arm, {})) for arm in job.protocol.arms]
    return np.asarray(summed(model.effects) + np.array(np.broadcast_arrays(*own)))


def _luck(job: Job, name: str, model: OutcomeModel, draws: Draws, main_rank: Floats) -> Luck:
    patients, rank = job.patients, main_rank
    if isinstance(model, OtherOutcome):
        rank = _mixed(main_rank, model.correlation, draws.normal("rank", patients))
    rank = rank[None]
    if model.arm_correlation < 1:
        own = np.array([draws.normal(f"arm/{arm}", patients) for arm in job.protocol.arms])
        rank = _mixed(rank, math.sqrt(model.arm_correlation), own)
    loss = draws.uniform("loss", patients) if model.dropout else np.ones((1, patients))
    endpoint, visits = job.protocol.endpoints[name], None
    if isinstance(endpoint, Continuous) and endpoint.visits:
        visits = draws.normal("visits", patients * len(endpoint.visits))
        visits = visits.reshape(draws.count, patients, -1)
    return Luck(rank, np.zeros(1), loss, visits)


def _mixed(rank: Floats, correlation: float, normal: Floats) -> Floats:
    return to_uniform(correlation * to_normal(rank) + math.sqrt(1 - correlation**2) * normal)


def _means(job: Job, name: str, model: OutcomeModel, draws: Draws) -> Floats:
    arms = job.protocol.arms
    means = means_at(model, arms, np.arange(1, job.patients + 1), job.patients)[:, None]
    if name == job.main and (good := job.point.scenario.good_arms):
        places = draws.uniform("good arms", len(arms) - 1).argsort(axis=1).argsort(axis=1)
        added = np.c_[np.zeros(draws.count), good.add * (places < good.count)]
        means = means + added.T[:, :, None]
    return means


def _dates(job: Job, draws: Draws) -> tuple[Floats | None, Floats | None]:
    if (accrual := job.simulation.accrual) is None:
        return None, None
    if accrual.arrivals == "even":
        arrivals = np.tile(np.arange(job.patients, dtype=float), (draws.count, 1))
    else:
        arrivals = -np.log(draws.uniform("arrivals", job.patients)).cumsum(axis=1)
    enrolled = day_number(accrual.starts) + _to_seconds(arrivals / accrual.per_day)
    if (wait := job.point.scenario.known_after) is None:
        return enrolled, None
    least, most = wait if isinstance(wait, tuple) else (wait, wait)
    waits = least + (most - least) * draws.uniform("waits", job.patients)
    return enrolled, enrolled + _to_seconds(waits)


def _to_seconds(days: Floats) -> Floats:
    """As a randomization system logs them."""
    return np.round(days * 86_400) / 86_400
