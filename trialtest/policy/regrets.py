"""The regret of one play: from a full table of rewards, or estimated from a trial."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialtest.errors import DataError, TrialtestError
from trialtest.policy.hindsight import Hindsight
from trialtest.trial import Flags, Floats

MAX_ARMS = 1000
MAX_TRACKING_WORK = 10**10
MAX_MAGNITUDE = 1e150
# For each arm, what a probability that was rounded to three digits can be off by.
_ROUNDING = 0.0005


@dataclass(frozen=True)
class Regret:
    """How much more could have been earned in hindsight. No regret is below 0."""

    total: float
    """What the policy earned; for probabilities, in expectation."""
    external: float
    """Against the best single arm."""
    internal: float
    """Against the best change "whenever i, play j instead"."""
    swap: float
    """Against the best map from arms to arms."""
    tracking: float
    """Against the best sequence of arms with at most `switches` switches."""
    switches: int
    steps: int
    best_arm: int
    """The column of the best single arm; of several, the first."""
    estimated: bool
    """Whether the rewards of arms that were not played were estimated."""
    curve: Floats = field(repr=False, compare=False)
    """External regret after each step."""

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "curve"}


def regret(
    rewards: ArrayLike,
    actions: ArrayLike,
    *,
    switches: int = 1,
    probabilities: ArrayLike | None = None,
) -> Regret:
    """A policy's external, internal, swap and tracking regret. Higher rewards are better.

    Args:
        rewards: Steps × arms: what each arm would have paid. With `probabilities`, one number a
            step: what the arm that was played did pay.
        actions: The column that was played at each step, from 0; or steps × arms probabilities.
        switches: How often the rival sequence of tracking regret may change arms.
        probabilities: Steps × arms: the chances with which `actions` were drawn. The unseen
            rewards are then estimated by inverse propensity weighting.

    Raises:
        TrialtestError: The input was refused.
    """
    table, played = _numbers(rewards, "rewards"), _numbers(actions, "actions")
    if probabilities is not None:
        # The policy is judged by its probabilities: an arm's estimate is unbiased only when it
        # is summed over steps that were chosen without regard to the draw.
        chances = _numbers(probabilities, "probabilities")
        table, played = estimated_rewards(table, played, chances), chances
    if table.ndim != 2 or not len(table) or not 1 <= table.shape[1] <= MAX_ARMS:
        raise DataError(
            f"rewards has the shape {table.shape}. Give a row for each step, with a column for "
            f"each of at most {MAX_ARMS:,} arms; or the rewards seen, with `probabilities`."
        )
    _check_switches(switches, table)
    if played.ndim == 2:
        choice = np.ascontiguousarray(_shares(played, table.shape, "actions").T)[:, None]
    else:
        choice = _columns(played, table.shape)[None]
    hindsight = Hindsight(np.ascontiguousarray(table.T)[:, None], choice)
    return Regret(
        total=float(hindsight.earned.sum()),
        external=float(hindsight.external()[0]),
        internal=float(hindsight.internal()[0]),
        swap=float(hindsight.swap()[0]),
        tracking=float(hindsight.tracking(int(switches))[0]),
        switches=int(switches),
        steps=len(table),
        best_arm=int(hindsight.running[:, 0, -1].argmax()),
        estimated=probabilities is not None,
        curve=hindsight.running[:, 0].max(axis=0, initial=0.0),
    )


def _numbers(given: ArrayLike, name: str) -> Floats:
    try:
        if np.iscomplexobj(given):
            raise TypeError
        values: Floats = np.ma.filled(np.ma.asarray(given, float), np.nan)
    except TypeError, ValueError, OverflowError:
        raise DataError(f"{name} must be numbers, in rows of one length.") from None
    _refuse(~(np.abs(values) <= MAX_MAGNITUDE), name, "is missing or infinite. Give a number.")
    return np.asarray(values)


def _refuse(wrong: Flags, name: str, message: str) -> None:
    if wrong.any():
        raise DataError(f"{name}{np.argwhere(np.atleast_1d(wrong))[0].tolist()} {message}")


def _columns(played: Floats, shape: tuple[int, ...]) -> Any:
    steps, arms = shape
    if played.shape != (steps,):
        raise DataError(f"There are {played.size:,} actions for {steps:,} steps. Give one a step.")
    wrong = (played < 0) | (played >= arms) | (played != np.floor(played))
    _refuse(wrong, "actions", f"is no column of the rewards. Count them from 0 to {arms - 1}.")
    return played.astype(np.int64)


def are_not_shares(rows: Floats) -> Flags:
    """The rows that are no probabilities, even allowing for rounding."""
    off = np.abs(rows.sum(axis=1) - 1) > min(_ROUNDING * rows.shape[1], 0.05) + 1e-12
    return np.asarray(off | (rows.min(axis=1) < 0))


def _shares(rows: Floats, shape: tuple[int, ...], name: str) -> Floats:
    if rows.shape != shape:
        raise DataError(f"{name} has the shape {rows.shape}. Probabilities need {shape}.")
    _refuse(are_not_shares(rows), name, "are no probabilities: they must be 0 or more, sum 1.")
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))


def estimated_rewards(seen: Floats, played: Floats, probabilities: Floats) -> Floats:
    """A table whose every entry has the unseen reward as its expectation."""
    if seen.ndim != 1 or probabilities.ndim != 2 or not probabilities.size:
        raise DataError("With `probabilities` (steps × arms), give one reward a step.")
    shape = (len(seen), probabilities.shape[1])
    chances, arms = _shares(probabilities, shape, "probabilities"), _columns(played, shape)
    _refuse(
        chances == 0, "probabilities", "is 0, so what that arm would have paid has no estimate."
    )
    # Weighting the departure from the mean so far keeps the estimate unbiased, and far steadier.
    usual = np.r_[0.0, np.cumsum(seen[:-1]) / np.arange(1, len(seen))]
    table = np.repeat(usual[:, None], shape[1], axis=1)
    steps = np.arange(len(seen))
    table[steps, arms] += (seen - usual) / chances[steps, arms]
    return table


def _check_switches(switches: int, table: Floats) -> None:
    if isinstance(switches, bool) or not isinstance(switches, Integral) or switches < 0:
        raise TrialtestError(f"switches is {switches!r}. Give a whole number, 0 or more.")
    if switches < len(table) - 1 and int(switches) * table.size > MAX_TRACKING_WORK:
        raise TrialtestError(
            f"Switches × steps × arms may be at most {MAX_TRACKING_WORK:,}. Allow at most "
            f"{MAX_TRACKING_WORK // table.size:,} switches."
        )
