"""Compares the randomization system's log with the probabilities that the design gives."""

from collections.abc import Iterator

import numpy as np

from trialtest.designs.base import Ratio
from trialtest.designs.conduct import Log
from trialtest.designs.permuted_blocks import PermutedBlocks
from trialtest.engine.plan import Plan
from trialtest.errors import AssignmentError, DataError
from trialtest.results import Reconciliation
from trialtest.trial import Floats, Trial


def reconcile(plan: Plan, trial: Trial, recomputed: Floats) -> Reconciliation | None:
    """Refuses a log that differs. `recomputed` [patient, arm] may lack the last patients."""
    log, arms, patients = plan.design.log, plan.setting.arms, len(recomputed)
    if log is None or trial.drawn:
        return None
    if log.block_size:
        recomputed = recomputed.copy()
        for patient, chances in _within_logged_blocks(plan, trial, log.block_size, patients):
            recomputed[patient] = chances
    columns = _logged_columns(log, arms, trial)
    if not columns:
        return Reconciliation(patients=patients, block_sizes=True)
    logged = np.column_stack([trial.numbers[name] for name, _ in columns])[:patients]
    which = np.column_stack([arm for _, arm in columns])[:patients]
    own = np.take_along_axis(recomputed, which, axis=1)
    gaps = np.where(plan.forced[:patients, None], np.nan, np.abs(logged - own))
    if (beyond := gaps > log.tolerance + 1e-12).any():
        patient, column = np.argwhere(beyond)[0].tolist()
        remedy = (
            "Check the design's delay, updates, ratio and other parameters, the endpoint's "
            "`better`, and `data.order`."
        )
        raise AssignmentError(
            f"{trial.locate(patient)}: for patient {patient + 1} the log gives "
            f"{arms[which[patient, column]]!r} the probability {logged[patient, column]:.6g} "
            f"({columns[column][0]}), and the design gives {own[patient, column]:.6g}. The gap is "
            f"above the tolerance of {log.tolerance:g}. {remedy}",
            "a probability in the randomization log differs from the design's by more than the "
            f"tolerance of {log.tolerance:g}. {remedy}",
        )
    compared = ~np.isnan(gaps).all(axis=1)
    if not compared.any():
        if patients < trial.patients:
            return None
        raise DataError(f"{columns[0][0]} holds no probability to reconcile. Check `design.log`.")
    # Nine decimals are the same on every platform.
    largest = np.nan_to_num(gaps, nan=-1).max(axis=1).round(9)
    return Reconciliation(
        patients=int(compared.sum()),
        block_sizes=bool(log.block_size),
        tolerance=log.tolerance,
        largest_gap=largest.max(),
        at_patient=int(largest.argmax()) + 1,
    )


def _logged_columns(log: Log, arms: tuple[str, ...], trial: Trial) -> list[tuple[str, np.ndarray]]:
    """Each column, and for each patient the arm whose probability it holds."""
    columns = [
        (log.probabilities[arm], np.full(trial.patients, index))
        for index, arm in enumerate(arms)
        if arm in log.probabilities
    ]
    return columns + [(name, trial.assigned.astype(int)) for name in [log.probability] if name]


def _within_logged_blocks(
    plan: Plan, trial: Trial, column: str, patients: int
) -> Iterator[tuple[int, Floats]]:
    """The probabilities that a system which knows each block's size would log."""
    for phase in plan.phases:
        design = phase.design
        if not isinstance(design, PermutedBlocks):
            continue
        shares, strata = Ratio(design.ratio, plan.setting.arms).shares, trial.strata(design.strata)
        blocks: dict[int, tuple[float, Floats]] = {}
        for patient in range(phase.start, min(phase.stop, patients)):
            if plan.forced[patient]:
                continue
            logged, arm = float(trial.numbers[column][patient]), trial.assigned[patient]
            place = f"{trial.locate(patient)}: for patient {patient + 1} {column} is {logged:g}"
            if logged not in design.block_sizes:
                sizes = ", ".join(map(str, design.block_sizes))
                raise AssignmentError(
                    f"{place}, and the design's sizes are {sizes}. Check `block_sizes`.",
                    f"a block size in {column} is none of {sizes}. Check `block_sizes`.",
                )
            if len(set(design.block_sizes)) == 1:
                continue
            size, left = blocks.pop(strata[patient], (logged, np.round(shares * logged)))
            if size != logged or not left[arm]:
                raise AssignmentError(
                    f"{place}, but the patient's block, of {size:g}, has {left[arm]:g} places left "
                    f"for {plan.setting.arms[arm]!r}. Check `strata`, `ratio` and `data.order`.",
                    f"the assignments do not fit the block sizes in {column}. Check `strata`, "
                    "`ratio` and `data.order`.",
                )
            yield patient, left / left.sum()
            left[arm] -= 1
            if left.any():
                blocks[strata[patient]] = size, left
