"""What each patient would show on each arm, for every type of endpoint.

Arrays are [arm, trial, patient], with 1 in place of an axis along which they do not vary.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialtest.protocol.endpoints import Continuous, Endpoint, EventCount
from trialtest.protocol.simulation import OutcomeModel
from trialtest.protocol.simulation_grid import by_arm
from trialtest.simulation.draws import to_normal
from trialtest.trial import Floats

Extras = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Luck:
    """All that is random in a patient's outcome."""

    rank: Floats
    """Uniform. The outcome is this quantile of its distribution."""
    prognosis: Floats
    """The covariates' effects."""
    loss: Floats
    """Uniform. The patient drops out if it is below the arm's chance; the lower, the sooner."""
    visits: Floats | None = None
    """[trial, patient, visit]: normal."""
    until: Floats | float = math.inf
    """The time from each patient's enrolment to the close of the trial."""

    def of(self, patient: int) -> Luck:
        return Luck(
            *(a[..., patient : patient + 1] for a in (self.rank, self.prognosis, self.loss))
        )


@dataclass(frozen=True)
class Potential:
    means: Floats
    """As the scenario states them: before the covariates' effects."""
    expected: Floats
    """The outcome's mean for this patient."""
    complete: Floats
    """The outcome, had nobody dropped out or been censored."""
    values: Floats
    """As recorded."""
    extras: Extras = field(default_factory=dict)
    """The other fields of an `Outcome`."""


def potential(
    endpoint: Endpoint,
    model: OutcomeModel,
    arms: Sequence[str],
    means: Floats,
    luck: Luck,
    terminal: Potential | None = None,
) -> Potential:
    """`terminal` holds the times of the endpoint that `model.includes_event_of` names."""
    from scipy.special import expit, logit

    def each(given: float | dict[str, float] | None) -> Floats:
        return by_arm(given or 0.0, arms)[:, None, None]

    with np.errstate(divide="ignore"):
        stays = np.minimum(luck.loss / each(model.dropout), 1.0)
    lost = stays < 1
    extras: Extras = {}
    match endpoint:
        case Continuous():
            expected, noise = means + luck.prognosis, to_normal(luck.rank)
            complete = expected + each(model.sd) * noise
            if endpoint.visits:
                target = endpoint.visits.index(endpoint.target_visit)
                course = _over_visits(model, target, expected, each(model.sd), noise, luck)
                # A patient who drops out misses the target visit and all later ones.
                gone = np.arange(len(endpoint.visits)) >= np.floor(stays * (target + 1))[..., None]
                extras["by_visit"] = np.where(lost[..., None] & gone, np.nan, course)
        case EventCount():
            expected, span = means * np.exp(luck.prognosis), model.follow_up or 1.0
            complete = _counts(luck.rank, expected * span, model.dispersion)
            if endpoint.exposure:
                seen = _counts(luck.rank, expected * span * stays, model.dispersion)
                return _whole(means, expected, complete / span, seen, {"exposure": span * stays})
            expected = expected * span
        case _ if endpoint.type == "binary":
            expected = means.clip(0, 1)
            if model.effects or model.interactions:
                expected = expit(logit(expected) + luck.prognosis)
            complete = (luck.rank > 1 - expected).astype(float)
        case _ if endpoint.type == "ordinal":
            shares, centre = np.array(model.shares), means + luck.prognosis
            cuts = logit(np.cumsum(shares)[:-1] / shares.sum())
            expected = sum((expit(centre - cut) for cut in cuts), np.zeros(1))
            complete = np.searchsorted(cuts, centre + logit(luck.rank)).astype(float)
        case _:
            expected = means * np.exp(luck.prognosis)
            scale = expected / math.gamma(1 + 1 / model.shape)
            complete = scale * (-np.log1p(-luck.rank)) ** (1 / model.shape)
            end = np.minimum((model.follow_up or np.inf) * stays, luck.until)
            if terminal is not None:
                # The event's other causes take the part of the hazard that `terminal` leaves.
                other_share = np.maximum(1 - (expected / terminal.expected) ** model.shape, 1e-100)
                with np.errstate(over="ignore"):
                    complete = complete * other_share ** (-1 / model.shape)
                complete = np.minimum(complete, terminal.complete)
                end = np.minimum(end, terminal.values)
            times = np.minimum(complete, end)
            return _whole(means, expected, complete, times, {"events": complete <= end})
    values = np.where(lost, np.nan, complete) if model.dropout else complete
    return _whole(means, expected, complete, values, extras)


def _whole(
    means: Floats,
    expected: Floats,
    complete: Floats,
    values: Floats,
    extras: Extras,
) -> Potential:
    shape = complete.shape
    return Potential(
        np.broadcast_to(means, shape),
        np.broadcast_to(expected, shape),
        complete,
        np.broadcast_to(values, shape),
        {name: np.broadcast_to(part, shape + part.shape[3:]) for name, part in extras.items()},
    )


def _over_visits(
    model: OutcomeModel, target: int, expected: Floats, sd: Floats, noise: Floats, luck: Luck
) -> Floats:
    """An autoregression outward from the target visit, up to which the arms part evenly."""
    assert luck.visits is not None and model.visit_correlation is not None
    count, kept = luck.visits.shape[-1], model.visit_correlation
    errors = np.empty((*noise.shape, count))
    errors[..., target] = noise
    for visit in (*range(target - 1, -1, -1), *range(target + 1, count)):
        neighbour = errors[..., visit + (1 if visit < target else -1)]
        errors[..., visit] = kept * neighbour + math.sqrt(1 - kept**2) * luck.visits[..., visit]
    unrealized = 1 - np.minimum(np.arange(1, count + 1) / (target + 1), 1)
    means = expected[..., None] - (expected - expected[0])[..., None] * unrealized
    return np.asarray(means + sd[..., None] * errors)


def _counts(rank: Floats, mean: Floats, dispersion: float) -> Floats:
    from scipy.stats import nbinom, poisson

    if dispersion < 1e-9:
        return np.asarray(poisson.ppf(rank, mean))
    return np.asarray(nbinom.ppf(rank, 1 / dispersion, 1 / (1 + dispersion * mean)))
