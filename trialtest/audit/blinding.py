"""Checks a trial's data for staff who are blinded. No error tells any patient's arm."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic_core import to_json

from trialtest.data import Data, input_files, read_trial
from trialtest.errors import AssignmentError, DataError
from trialtest.inference import check_trial
from trialtest.inference.identifiers import is_same_column
from trialtest.protocol import Protocol

_WITHHELD = (
    "The row and its values are withheld, because they would show a patient's arm. `trialtest "
    "run` names them, so it is for staff who may be unblinded."
)


@contextmanager
def mask_arms_in_errors(protocol: Protocol) -> Iterator[None]:
    """Mask an arm that an error quotes from another column, or from a row taken for the header."""
    try:
        yield
    except DataError as error:
        spellings = [*protocol.arms, *(protocol.data.arm_codes if protocol.data else ())]
        arm = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        pattern = rf"""(?i)((?<=['"])(?<!subject ')|(?<=[,:] ))({arm})(?=['"]|[,.](\s|$))"""
        raise DataError(re.sub(pattern, "<an arm>", str(error))) from None


def check_blinded(
    protocol: Protocol, directory: Path, data: Data, *, with_arms: bool, with_design: bool
) -> int:
    """Return the number of patients.

    `with_arms` reads the arms and the randomization log, and `with_design` checks that the design
    could have made those assignments.
    """
    files = ", ".join(map(str, input_files(protocol, directory, data).values()))
    with mask_arms_in_errors(protocol):
        try:
            trial = read_trial(protocol, directory, data, with_arms=with_arms)
        except DataError:
            if _filters_by_arm(protocol):
                raise DataError(
                    f"{files}: the data do not fit the protocol, which filters rows by arm. Check "
                    f"its filters on the arm column. {_WITHHELD}"
                ) from None
            if not with_arms:
                raise
            # An error that also occurs without the arms and the log cannot quote them.
            read_trial(protocol, directory, data, with_arms=False)
            trial = None
    if trial is None:
        raise DataError(f"{files}: {_describe_arm_requirements(protocol)} {_WITHHELD}")
    if with_design:
        try:
            check_trial(protocol, trial)
        except AssignmentError as error:
            raise DataError(f"{files}: {error.blinded_message} {_WITHHELD}") from None
    return trial.patients


def _filters_by_arm(protocol: Protocol) -> bool:
    """Whether a filter tells the arms apart, so that naming a row that it keeps shows an arm."""
    if (source := protocol.data) is None:
        return False
    filters = [source.cohort, *(table.where for table in source.all_tables().values())]
    filters += [endpoint.where for endpoint in protocol.endpoints.values()]
    arm_by_spelling = {arm: arm for arm in protocol.arms} | source.arm_codes
    for column, condition in (item for where in filters for item in where.items()):
        if is_same_column(column, source.arm):
            text = to_json(condition).decode()
            named = {arm for code, arm in arm_by_spelling.items() if f'"{code}"' in text}
            if 0 < len(named) < len(protocol.arms):
                return True
    return False


def _describe_arm_requirements(protocol: Protocol) -> str:
    assert protocol.data is not None
    spellings = ", ".join(dict.fromkeys([*protocol.data.arm_codes, *protocol.arms]))
    return (
        f"the arm column {protocol.data.arm!r} or the randomization log cannot be read. Each "
        f"patient needs one of {spellings}, the same in every row and table; `data.arm_codes` maps "
        "other codes. `data.where` must keep exactly the subjects who have an arm. The columns of "
        "the design's log must exist and hold numbers."
    )
