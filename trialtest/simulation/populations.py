"""Who of the simulated patients is in each baseline population."""

import numpy as np

from trialtest.protocol import Protocol
from trialtest.protocol.source import Condition
from trialtest.simulation.cohort import Cohort
from trialtest.trial import Flags


def members(protocol: Protocol, cohort: Cohort) -> dict[str, Flags]:
    """[trial, patient]"""
    return {
        name: np.all(
            [
                _passes(cohort, column, condition, f"populations.{name}.where")
                for column, condition in population.where.items()
            ],
            axis=0,
        )
        for name, population in protocol.populations.items()
    }


def _passes(
    cohort: Cohort, column: str, condition: str | tuple[str, ...] | Condition, key: str
) -> Flags:
    """Apply the data reader's filter. Listed values must be among a factor's levels."""
    import pyarrow as pa

    from trialtest.data.cells import Cells, Spelling, normalize
    from trialtest.data.filters import check_values, passes

    if factor := cohort.factors.get(column):
        values, index = pa.array(factor.levels), factor.codes
    else:
        numbers = cohort.numbers[column]
        values = pa.array(numbers.ravel())
        index = np.arange(numbers.size, dtype=np.int32).reshape(numbers.shape)
    origin = "simulated patients"
    rows = np.arange(len(values))
    cells = Cells(column, normalize(values), rows, origin, lambda _: origin, Spelling())
    if factor:
        check_values(cells, condition, key)
    return passes(cells, condition)[index]
