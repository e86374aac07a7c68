"""The tables of outcomes that scenarios name."""

from pathlib import Path

import numpy as np

from trialtest.errors import DataError
from trialtest.paths import from_folder
from trialtest.protocol.loader import Loaded
from trialtest.protocol.simulation import Simulation
from trialtest.protocol.simulation_grid import main_endpoint, points
from trialtest.trial import Floats


def table_files(loaded: Loaded, simulation: Simulation) -> dict[str, Path]:
    names = filter(None, (scenario.table for scenario in simulation.scenarios))
    return {name: from_folder(loaded.folder, name) for name in names}


def read_tables(loaded: Loaded, simulation: Simulation) -> dict[str, Floats]:
    """By file name: patients × arms."""
    if not (files := table_files(loaded, simulation)):
        return {}
    from trialtest.policy.files import read_rewards

    protocol, search = loaded.protocol, simulation.sample_size
    tables = {name: read_rewards(path, protocol.arms)[1] for name, path in files.items()}
    for point in points(simulation, protocol.arms):
        if (name := point.scenario.table) is None:
            continue
        searched = search.between[1] if search and search.scenario == point.id else 0
        needed = max(point.patients, searched)
        if len(tables[name]) < needed and not point.scenario.repeat_table:
            raise DataError(
                f"{files[name]}: it has {len(tables[name]):,} rows, and scenario {point.id!r} "
                f"needs {needed:,}. Give a row for each patient, or set `repeat_table`."
            )
        binary = protocol.endpoints[main_endpoint(protocol)].type == "binary"
        if binary and len(wrong := np.argwhere((tables[name] != 0) & (tables[name] != 1))):
            raise DataError(
                f"{files[name]}, patient {wrong[0, 0] + 1}, column {protocol.arms[wrong[0, 1]]}: "
                "the endpoint is binary. Give 0 or 1."
            )
    return tables
