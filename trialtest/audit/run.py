"""`trialtest run`: from a protocol and its data to results, and from those to their folder."""

import os
import shlex
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from trialtest.audit import clock, environment, hashing, locations
from trialtest.audit.cluster import runner_for
from trialtest.audit.inputs import Inputs, read_inputs
from trialtest.audit.lock import Lock, check_lock
from trialtest.audit.lock_history import check_history
from trialtest.audit.manifest import (
    BUNDLE,
    HTML,
    MANIFEST,
    PDF,
    RESULTS,
    Fingerprint,
    InputFile,
    Manifest,
)
from trialtest.audit.meaning import Meaning, meaning_of
from trialtest.audit.outputs import FileNames, Written, default_folder, write_outputs
from trialtest.audit.provenance import provenance_of
from trialtest.audit.run_history import find_prior_runs, register_output_directory, select_runs
from trialtest.data import Data
from trialtest.engine.executor import Progress, Runner
from trialtest.inference import STREAM, analyze_trial, build_dry_run_trial
from trialtest.inference.disclosure import DEFAULT_RESOLUTION, Resolution
from trialtest.paths import from_folder
from trialtest.protocol import Protocol
from trialtest.protocol.loader import Loaded
from trialtest.protocol.source import MAIN
from trialtest.report import ReportError, check_report, render_html
from trialtest.report.overrides import override_files
from trialtest.results import StudyResults
from trialtest.trial import Trial

_NAMES = FileNames(RESULTS, HTML, PDF, BUNDLE, MANIFEST)


@dataclass(frozen=True)
class Run:
    """Results, with all that their manifest will need."""

    loaded: Loaded
    meaning: Meaning
    lock: Lock | None
    inputs: Inputs
    started: datetime
    results: StudyResults
    checked_directory: Path
    """The output directory whose earlier runs the lock was checked against."""


def run(
    loaded: Loaded,
    data: Data,
    workers: int | None,
    scheduler: str | None,
    progress: Progress | None,
    *,
    dummy_arms: bool,
    output_directory: Path | None = None,
) -> Run:
    protocol, started = loaded.protocol, clock.now()
    check_report(protocol.report, loaded.folder)
    meaning = meaning_of(protocol, loaded.folder)
    lock = check_lock(loaded.path, meaning)
    inputs = read_inputs(protocol, loaded.folder, data, with_arms=not dummy_arms)
    output_directory = output_directory or default_folder(protocol.study.id)
    if loaded.path and lock and not dummy_arms:
        data_hashes = [file.sha256 for file in inputs.files.values()]
        runs = find_prior_runs(loaded.folder, output_directory, protocol.study.id, data_hashes)
        check_history(loaded.path, lock, runs)
    with runner_for(protocol, workers, scheduler, progress) as runner:
        results = compute(protocol, inputs.trial, runner, dummy_arms=dummy_arms)
    return Run(loaded, meaning, lock, inputs, started, results, output_directory)


def compute(
    protocol: Protocol,
    trial: Trial,
    runner: Runner,
    *,
    dummy_arms: bool,
    resolution: Resolution = DEFAULT_RESOLUTION,
) -> StudyResults:
    trial = build_dry_run_trial(protocol, trial) if dummy_arms else trial
    results = analyze_trial(protocol, trial, runner, resolution)
    return results.model_copy(update={"dummy_arms": dummy_arms})


def write_run(done: Run, out: Path, *, pdf: bool) -> Written:
    loaded, results = done.loaded, done.results.to_json().encode()
    if loaded.path and not done.results.dummy_arms:
        if done.lock and out != done.checked_directory:
            data_hashes = [file.sha256 for file in done.inputs.files.values()]
            runs = select_runs([out], loaded.protocol.study.id, data_hashes)
            check_history(loaded.path, done.lock, runs)
        register_output_directory(loaded.folder, out)
    paths = {locations.of_table(table): path for table, path in done.inputs.paths.items()}
    if loaded.file:
        paths[locations.PROTOCOL] = loaded.file
    manifest = _manifest(done, locations.shareable(paths, out))
    render = partial(
        render_run_report, done.results, loaded.protocol, manifest, results, loaded.folder
    )
    # Before the outputs, since the results are stored even if the report is interrupted.
    locations.remember(paths, manifest, out)
    return write_outputs(out, _NAMES, {RESULTS: results}, manifest, render, paths.values(), pdf=pdf)


def render_run_report(
    results: StudyResults,
    protocol: Protocol,
    manifest: Manifest,
    results_json: bytes,
    protocol_directory: Path,
) -> str:
    provenance = provenance_of(manifest, _listed_inputs(manifest), results_json)
    return render_html(results, protocol, provenance, protocol_directory)


def _manifest(done: Run, places: dict[str, str]) -> Manifest:
    loaded, protocol, protocol_file = done.loaded, done.loaded.protocol, None
    if loaded.file and (content := loaded.content):
        sha256 = hashing.of_bytes(content)
        protocol_file = InputFile(name=loaded.file.name, sha256=sha256, size=len(content))
    return Manifest(
        format=1,
        created=done.started,
        is_time_overridden=clock.is_overridden(),
        command=_command(done),
        seed=protocol.seed,
        stream=STREAM,
        dummy_arms=done.results.dummy_arms,
        protocol_sha256=done.meaning.sha256,
        protocol_file=protocol_file,
        data=done.inputs.files,
        values_sha256=done.inputs.values_sha256,
        report_files=_report_files(loaded),
        report=protocol.report.model_dump(mode="json", exclude_defaults=True),
        outputs={},
        locations=places,
        environment=environment.current(protocol.fits_estimators),
        protocol=done.meaning,
        lock=done.lock,
    )


def _report_files(loaded: Loaded) -> dict[str, Fingerprint]:
    try:
        return {
            Path(os.path.relpath(path, loaded.folder)).as_posix(): Fingerprint.of(path.read_bytes())
            for path in override_files(loaded.protocol.report, loaded.folder)
        }
    except ReportError, OSError:
        # One went missing during the run. The report fails on it too, once the results are safe.
        return {}


def _command(done: Run) -> str:
    """What repeats the run, with files by their names alone."""
    loaded, source = done.loaded, done.loaded.protocol.data
    words = ["trialtest", "run", loaded.file.name if loaded.file else "PROTOCOL"]
    for name, table in source.all_tables().items() if source else ():
        path = done.inputs.paths.get(name)
        named = table.file and from_folder(loaded.folder, table.file).resolve()
        if path is None or path.resolve() != named:
            file = path.name if path else "FILE"
            words += ["--data", file] if name == MAIN else ["--table", f"{name}={file}"]
    words += ["--allow-code"] * bool(done.meaning.code)
    return shlex.join(words + ["--dummy-arms"] * done.results.dummy_arms)


def _listed_inputs(manifest: Manifest) -> list[tuple[str, str, str]]:
    inputs = [(table, file.name, file.sha256) for table, file in manifest.data.items()]
    if file := manifest.protocol_file:
        inputs.insert(0, ("protocol", file.name, file.sha256))
    source = "as read" if manifest.data else "DataFrame"
    inputs.append(("analysed values", source, manifest.values_sha256))
    inputs += [("report file", name, file.sha256) for name, file in manifest.report_files.items()]
    return inputs
