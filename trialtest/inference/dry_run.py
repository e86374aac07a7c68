"""The trial of a blinded dry run, which depends on the pooled data alone.

Drawing new arms is not enough. Fed the real outcomes or factors in their real order, a rule with
little randomness makes the real assignments again, and so gives the real result.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialtest.designs.logged import Logged
from trialtest.designs.timing import enrolment_days
from trialtest.errors import ProtocolError
from trialtest.inference.conduct import with_dummy_arms
from trialtest.inference.identifiers import is_same_column
from trialtest.protocol import Protocol
from trialtest.protocol.stopping import monitor_of
from trialtest.trial import Factor, Floats, Outcome, Trial

type Indices = NDArray[np.intp]

# The protocol's keys for columns that describe a position in the enrolment order, not a patient.
_POSITION_KEYS = ("randomized_on", "episode", "terminal")


def build_dry_run_trial(protocol: Protocol, trial: Trial) -> Trial:
    """Shuffle the data, then draw arms from the design."""
    _check_arm_column_is_unused(protocol, trial)
    return with_dummy_arms(protocol, shuffle_trial(protocol, trial))


def shuffle_trial(protocol: Protocol, trial: Trial) -> Trial:
    """Return the trial without arms, with outcomes and baseline data shuffled independently."""
    kept = dict(trial.numbers)
    kept.pop(getattr(protocol.design, "virtual_arm", None) or "", None)
    trial = replace(
        trial,
        assigned=np.zeros_like(trial.assigned),
        numbers=kept | _build_neutral_columns(protocol, trial),
    )
    fixed = {column.name for column in protocol.columns() if column.key[-1] in _POSITION_KEYS}
    days = enrolment_days(trial, protocol.setting().dates)
    delays = {
        column.name: trial.numbers[column.name] - days
        for column in protocol.columns()
        if column.key[-1] == "known_on"
    }
    # A look is due at a number of events in this population, so that number must not change.
    monitored = monitor_of(protocol).population if protocol.interim else None
    factors = {name: factor for name, factor in trial.factors.items() if name not in fixed}
    numbers = {name: trial.numbers[name] for name in trial.numbers.keys() - fixed - delays.keys()}
    populations = {name: flags for name, flags in trial.populations.items() if name != monitored}

    outcome_order = _draw_permutation(
        f"{protocol.seed}/dummy-outcomes/",
        trial.patients,
        [
            *(array for _, each in sorted(trial.outcomes.items()) for array in _get_arrays(each)),
            *(delays[name] for name in sorted(delays)),
            *([trial.populations[monitored]] if monitored else []),
        ],
    )
    baseline_order = _draw_permutation(
        f"{protocol.seed}/dummy-baseline/",
        trial.patients,
        [
            *(factors[name].codes for name in sorted(factors)),
            *(numbers[name] for name in sorted(numbers)),
            *(populations[name] for name in sorted(populations)),
        ],
    )
    return replace(
        trial,
        outcomes={name: _reorder(each, outcome_order) for name, each in trial.outcomes.items()},
        factors={
            name: Factor(factor.codes[baseline_order], factor.levels) if name in factors else factor
            for name, factor in trial.factors.items()
        },
        numbers={
            **trial.numbers,
            **{name: values[baseline_order] for name, values in numbers.items()},
            **{name: days + delay[outcome_order] for name, delay in delays.items()},
        },
        populations={
            name: flags[outcome_order if name == monitored else baseline_order]
            for name, flags in trial.populations.items()
        },
    )


def _check_arm_column_is_unused(protocol: Protocol, trial: Trial) -> None:
    """Even its pooled counts would show which arm an adaptive design prefers."""
    names = [*trial.factors, *trial.numbers]
    names += [name for population in protocol.populations.values() for name in population.where]
    for name in names:
        if protocol.data and is_same_column(name, protocol.data.arm):
            raise ProtocolError(
                f"A dry run reads no arms, but the protocol uses the arm column {name!r} as a "
                "characteristic, covariate, factor or population filter. Remove it there."
            )


def _build_neutral_columns(protocol: Protocol, trial: Trial) -> dict[str, Floats]:
    """Replace the columns that record how the real allocation went."""
    design = protocol.design
    flags = filter(None, [design.forced, *design.unavailable.values()])
    logged = design.probabilities.values() if isinstance(design, Logged) else ()
    columns = {name: np.zeros(trial.patients) for name in flags}
    return columns | {name: np.full(trial.patients, 1 / len(protocol.arms)) for name in logged}


def _draw_permutation(key: str, patient_count: int, arrays: Iterable[NDArray[Any]]) -> Indices:
    """Sort the records before shuffling them, so that their real order has no effect at all.

    `arrays` have one record in each element of their last axis.
    """
    sort_keys = [row for array in arrays for row in np.atleast_2d(array)]
    sorted_order = np.lexsort(sort_keys) if sort_keys else np.arange(patient_count)
    # Unlike NumPy's generators, a hash gives the same draws in every release.
    draws = np.frombuffer(hashlib.shake_256(key.encode()).digest(8 * patient_count), "<u8")
    return sorted_order[np.argsort(draws, kind="stable")]


def _get_arrays(outcome: Outcome) -> list[NDArray[Any]]:
    return [
        array.T if name == "by_visit" else array
        for name, array in vars(outcome).items()
        if array is not None
    ]


def _reorder(outcome: Outcome, order: Indices) -> Outcome:
    return Outcome(
        **{
            name: array.take(order, axis=1 if name == "imputed" else 0)
            for name, array in vars(outcome).items()
            if array is not None
        }
    )
