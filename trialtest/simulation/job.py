"""One design under one scenario: all that a worker needs to simulate any of its trials."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trialtest.protocol import Protocol
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.simulation import OutcomeModel, Simulation
from trialtest.protocol.simulation_grid import Point
from trialtest.trial import Floats

# Potential outcomes in a batch: enough to hide Python, and few enough to stay in the cache.
_BATCH_CELLS = 2**18
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)")


@dataclass(frozen=True)
class Job:
    design_id: str
    protocol: Protocol
    """As each simulated trial follows it: with this design, and the analyses to simulate."""
    simulation: Simulation
    """Its scenarios and designs are left out, since a job may travel to another machine."""
    main: str
    point: Point
    table: Floats | None = None
    """[patient, arm]: the scenario's given outcomes."""
    searches_size: bool = False
    """Whether `point.patients` replaces a final look's number of patients or outcomes."""

    @property
    def patients(self) -> int:
        return self.point.patients

    @property
    def stream(self) -> str:
        """The same for all designs, which so meet the same patients."""
        return f"{self.protocol.seed}/simulation/{self.point.id}"

    @cached_property
    def models(self) -> dict[str, OutcomeModel]:
        return {self.main: self.point.scenario, **self.point.scenario.endpoints}

    @cached_property
    def known_on_columns(self) -> list[str]:
        return [each.name for each in self.protocol.columns() if each.key[-1] == "known_on"]

    @cached_property
    def numeric_levels(self) -> dict[str, Floats]:
        """By factor, its sorted levels as numbers, where `run` would read them as a covariate."""
        read = {each.name for each in self.protocol.columns() if each.kind == "covariate"}
        return {
            name: np.array(sorted(covariate.levels), float)
            for name, covariate in self.simulation.covariates.items()
            if name in read and covariate.levels and all(map(_NUMBER.fullmatch, covariate.levels))
        }

    @property
    def copies_column(self) -> str | None:
        """Where the design logs which copy of an arm it drew."""
        return getattr(self.protocol.design, "virtual_arm", None)

    def seed_of(self, trial: int) -> int:
        """The seed of a simulated trial's own protocol."""
        digest = hashlib.sha256(f"{self.stream}/seed/{trial}".encode()).digest()
        return int.from_bytes(digest[:6], "little")

    def inverts(self, analysis: Analysis) -> bool:
        wanted = analysis.confidence_interval or analysis.prediction_interval
        return self.simulation.intervals and wanted is not None

    @property
    def batch_size(self) -> int:
        """It depends on the problem alone, so sums are taken in one order by any executor."""
        analyses = self.protocol.analyses
        most = 8 if any(map(self.inverts, analyses)) else 50 if analyses else 500
        return max(1, min(most, _BATCH_CELLS // (self.patients * len(self.protocol.arms))))
