"""The Python interface."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trialtest.audit.outputs import Written, default_folder
from trialtest.audit.permission import permit
from trialtest.audit.run import Run, run, write_run
from trialtest.data import Data
from trialtest.engine.executor import Progress
from trialtest.protocol import Protocol
from trialtest.protocol.loader import load
from trialtest.results import AnalysisResult
from trialtest.summary.layout import Summary
from trialtest.summary.run import summarize_run

if TYPE_CHECKING:
    from trialtest.audit.simulation import Simulated
    from trialtest.simulation_results import ScenarioResult


class _Outputs(ABC):
    """What the results of an analysis and of a simulation have in common."""

    protocol: Protocol

    def report(self, folder: str | PathLike[str] | None = None, *, pdf: bool = True) -> Path:
        """Write the results, the reports and their manifest, and return their folder.

        The default is reports/<study id>. It warns if Pango is missing, so that there is no PDF,
        and if it moves a different earlier result aside.
        """
        out = default_folder(self.protocol.study.id) if folder is None else Path(folder)
        for note in self._write(out, pdf).notes:
            warnings.warn(note, stacklevel=2)
        return out

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()

    @abstractmethod
    def _write(self, out: Path, pdf: bool) -> Written: ...

    @abstractmethod
    def _summary(self) -> Summary: ...


class Results(_Outputs):
    """The results of a protocol's analyses."""

    def __init__(self, run: Run) -> None:
        self._run, self.protocol = run, run.loaded.protocol

    @property
    def analyses(self) -> Mapping[str, AnalysisResult]:
        """By id, as in `results.analyses["primary"].p_value`."""
        return self._run.results.analyses

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json."""
        return self._run.results.to_dict()

    def _write(self, out: Path, pdf: bool) -> Written:
        return write_run(self._run, out, pdf=pdf)

    def _summary(self) -> Summary:
        return summarize_run(self._run)


def analyze(
    protocol: str | PathLike[str] | Mapping[str, Any] | Protocol,
    data: Data = None,
    workers: int | None = None,
    *,
    dummy_arms: bool = False,
    allow_code: bool = False,
    progress: Progress | None = None,
    scheduler: str | None = None,
) -> Results:
    """Run a protocol's analyses. Nothing is written until `Results.report` is called.

    Args:
        protocol: A file, a mapping or a `Protocol`. A file that differs from its lock is refused.
        data: A file or DataFrame in place of the protocol's main table, or a mapping of them by
            table name.
        workers: Threads to use; by default one for each core. It changes no result.
        dummy_arms: Read no arms, and draw them from the design, for a blinded dry run.
        allow_code: Run the Python files that the protocol names, with all your rights.
        progress: Called with a task's label and the share of it that is done.
        scheduler: The address of a Dask scheduler to work on, in place of threads.

    Raises:
        TrialtestError: The protocol or the data were refused.
    """
    loaded = permit(load(protocol), allow_code)
    return Results(run(loaded, data, workers, scheduler, progress, dummy_arms=dummy_arms))


class Simulation(_Outputs):
    """The operating characteristics of a protocol's design."""

    def __init__(self, done: Simulated) -> None:
        self._done, self.protocol = done, done.loaded.protocol

    @property
    def scenarios(self) -> Mapping[str, ScenarioResult]:
        """By id, as in `simulation.scenarios["drift"].analyses["primary"].rejection_rate`."""
        return self._done.results.scenarios

    def to_dict(self) -> dict[str, Any]:
        """The content of simulation.json."""
        return self._done.results.to_dict()

    def _write(self, out: Path, pdf: bool) -> Written:
        from trialtest.audit.simulation import write_simulation

        return write_simulation(self._done, out, pdf=pdf)

    def _summary(self) -> Summary:
        from trialtest.summary.simulation import summarize_simulation

        return summarize_simulation(self._done.results)


def simulate(
    protocol: str | PathLike[str] | Mapping[str, Any] | Protocol,
    workers: int | None = None,
    *,
    allow_code: bool = False,
    progress: Progress | None = None,
    scheduler: str | None = None,
    checkpoints: str | PathLike[str] | None = None,
) -> Simulation:
    """Simulate a protocol's scenarios. No result is written until `Simulation.report` is called.

    Args:
        protocol: A file, a mapping or a `Protocol`, with a `simulation` section.
        workers: Threads to use; by default one for each core. It changes no result.
        allow_code: Run the Python files that the protocol names, with all your rights.
        progress: Called with a task's label and the share of it that is done.
        scheduler: The address of a Dask scheduler to work on, in place of threads.
        checkpoints: A folder in which to keep the progress, so that the same call goes on after
            an interruption.

    Raises:
        TrialtestError: The protocol was refused.
    """
    from trialtest.audit import simulation

    folder = None if checkpoints is None else Path(checkpoints)
    loaded = permit(load(protocol), allow_code, simulating=True)
    return Simulation(simulation.simulate(loaded, workers, scheduler, progress, folder))
