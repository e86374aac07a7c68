"""`trialtest simulate`: from a protocol to its figures, and from those to their folder."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from trialtest.audit import clock, environment, hashing
from trialtest.audit.checkpoint import checkpoint_file, kept_in
from trialtest.audit.cluster import runner_for
from trialtest.audit.exports import simulation_table
from trialtest.audit.lock import Lock, check_lock
from trialtest.audit.manifest import SimulationManifest
from trialtest.audit.meaning import Meaning, code_files, meaning_of
from trialtest.audit.outputs import FileNames, Written, check_folder, write_outputs
from trialtest.audit.provenance import provenance_of
from trialtest.engine.duration import estimate_duration
from trialtest.engine.executor import Progress, Runner
from trialtest.inference import STREAM
from trialtest.paths import from_folder
from trialtest.protocol.loader import Loaded
from trialtest.report import check_report
from trialtest.simulation.ledger import Ledger
from trialtest.simulation.study import Prepared, prepare, simulate_study
from trialtest.simulation.tables import table_files
from trialtest.simulation_results import SimulationResults

# Typical of a bisection to within 1%.
_SAMPLE_SIZE_SEARCH_STEPS = 10
_TABLE = "simulation.csv"
_NAMES = FileNames(
    "simulation.json", "simulation.html", "simulation.pdf", _TABLE, "simulation-manifest.json"
)


@dataclass(frozen=True)
class Simulated:
    loaded: Loaded
    meaning: Meaning
    lock: Lock | None
    section: dict[str, Any]
    inputs: dict[str, str]
    started: datetime
    results: SimulationResults
    checkpoint: Path | None
    resumed: int
    """The trials that an earlier sitting had done."""


def simulate(
    loaded: Loaded,
    workers: int | None,
    scheduler: str | None,
    progress: Progress | None,
    checkpoints: Path | None,
) -> Simulated:
    check_report(loaded.protocol.report, loaded.folder)
    started, meaning = clock.now(), meaning_of(loaded.protocol, loaded.folder)
    lock, study = check_lock(loaded.path, meaning), prepare(loaded)
    section = study.simulation.model_dump(mode="json", exclude_defaults=True)
    files = table_files(loaded, study.simulation)
    files |= {name: loaded.folder / name for name in code_files(study.simulation)}
    inputs = {name: hashing.of_file(path) for name, path in files.items()}
    software = environment.numerical_software(loaded.protocol.fits_estimators)
    fingerprint, path = hashing.of_json([meaning.sha256, section, inputs, software]), None
    if checkpoints is not None:
        check_folder(checkpoints)
        path = checkpoint_file(checkpoints, fingerprint)
    with (
        kept_in(path, fingerprint) as ledger,
        runner_for(loaded.protocol, workers, scheduler, progress) as runner,
        _track_trials(study, runner, ledger) as tracked_runner,
    ):
        resumed = ledger.trials
        results = simulate_study(study, tracked_runner, ledger)
    return Simulated(loaded, meaning, lock, section, inputs, started, results, path, resumed)


@contextmanager
def _track_trials(study: Prepared, runner: Runner, ledger: Ledger) -> Iterator[Runner]:
    """Yield a runner whose progress also feeds an estimate of the duration."""
    if (progress := runner.progress) is None:
        yield runner
        return
    jobs = [job for designs in study.jobs.values() for job in designs.values()]
    if request := study.simulation.sample_size:
        jobs += [*study.jobs[request.scenario].values()] * _SAMPLE_SIZE_SEARCH_STEPS
    resumed = recorded = ledger.trials
    remaining = sum(job.point.trials for job in jobs) - resumed
    first_batches = min(jobs[0].batch_size * runner.workers, jobs[0].point.trials)

    def record_progress(label: str, share: float) -> None:
        nonlocal recorded
        progress(label, share)
        if (trial_count := ledger.trials) > recorded:
            recorded = trial_count
            estimator.record_work(trial_count - resumed)

    with estimate_duration(remaining, progress, first_batches) as estimator:
        yield replace(runner, progress=record_progress)


def write_simulation(done: Simulated, out: Path, *, pdf: bool) -> Written:
    from trialtest.report.simulation_report import render_simulation

    loaded, results = done.loaded, done.results.to_json().encode()
    files = {_NAMES.results: results, _TABLE: simulation_table(done.results.to_dict())}
    manifest = _manifest(done)
    provenance = provenance_of(manifest, _listed_inputs(done), results)
    render = partial(render_simulation, done.results, loaded.protocol, provenance, loaded.folder)
    paths = filter(None, (loaded.file, *(from_folder(loaded.folder, name) for name in done.inputs)))
    written = write_outputs(out, _NAMES, files, manifest, render, paths, pdf=pdf)
    if done.checkpoint:
        done.checkpoint.unlink(missing_ok=True)
    return written


def _manifest(done: Simulated) -> SimulationManifest:
    loaded = done.loaded
    return SimulationManifest(
        format=1,
        created=done.started,
        command=shlex.join(
            ["trialtest", "simulate", loaded.path.name if loaded.path else "PROTOCOL"]
            + ["--allow-code"] * any(code_files(loaded.protocol))
        ),
        stream=STREAM,
        protocol_sha256=done.meaning.sha256,
        protocol=done.meaning,
        simulation=done.section,
        inputs=done.inputs,
        outputs={},
        environment=environment.current(loaded.protocol.fits_estimators),
        lock=done.lock,
    )


def _listed_inputs(done: Simulated) -> list[tuple[str, str, str]]:
    loaded, inputs = done.loaded, [("simulation section", "", hashing.of_json(done.section))]
    if loaded.path and loaded.content:
        inputs.append(("protocol", loaded.path.name, hashing.of_bytes(loaded.content)))
    return inputs + [("file", Path(name).name, sha256) for name, sha256 in done.inputs.items()]
