"""Checks a run's hashes, repeats its analyses, and says what differs and why."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from trialtest.audit import compare, stored
from trialtest.audit.attribution import Attribution, attribute_changes, attribute_refusal
from trialtest.audit.corrections import Correction, RunCondition
from trialtest.audit.findings import Findings
from trialtest.audit.inputs import read_inputs
from trialtest.audit.inspection import Inspection, inspect
from trialtest.audit.lock_history import describe_conflict
from trialtest.audit.manifest import HTML, MANIFEST, PDF, RESULTS
from trialtest.audit.permission import permit
from trialtest.audit.report_check import check_reports
from trialtest.audit.result_keys import load_key_tree
from trialtest.audit.run import compute
from trialtest.audit.run_history import select_runs
from trialtest.audit.stored import Damaged
from trialtest.audit.timestamp_check import SUBJECT as TIMESTAMP_SUBJECT
from trialtest.audit.timestamp_check import check_timestamps
from trialtest.audit.timestamps import read_certificates
from trialtest.engine.executor import Progress, check_workers, threads
from trialtest.errors import DataError, TrialtestError
from trialtest.inference.disclosure import get_stored_resolution
from trialtest.protocol import Protocol
from trialtest.protocol.loader import load
from trialtest.report import ReportError


@dataclass(frozen=True)
class Verification:
    findings: Findings
    conclusion: str

    @property
    def passed(self) -> bool:
        return not self.findings.differences


def verify(
    folder: Path,
    data: Mapping[str, Path],
    protocol: Path | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    allow_code: bool = False,
    tsa_certificate: Path | None = None,
) -> Verification:
    check_workers(workers)
    certificates = read_certificates(tsa_certificate) if tsa_certificate else []
    try:
        run = inspect(folder, data, protocol)
    except Damaged as error:
        findings = Findings()
        findings.add("differs", "record", str(error))
        return Verification(findings, "NOT VERIFIED: the record of the run is damaged.")
    check_timestamps(run, certificates)
    _report_earlier_runs(run)
    check_reports(run)
    rerun(run, workers, progress, allow_code)
    if (lost := run.lost_report_file()) and not run.findings.differences:
        raise ReportError(f"The results repeat, but the report was not compared: {lost}")
    return Verification(run.findings, _write_conclusion(run))


def _report_earlier_runs(run: Inspection) -> None:
    """Release 0.1.0 accepted a lock that contradicts the runs under `earlier/`."""
    manifest = run.manifest
    if manifest.lock is None or manifest.protocol_file is None or manifest.study_id is None:
        return
    for prior_run in select_runs([run.folder], manifest.study_id):
        conflict = describe_conflict(manifest.protocol_file.name, manifest.lock, prior_run)
        if conflict and prior_run.manifest.created <= manifest.created:
            run.findings.add("note", "lock", f"does not show prespecification: {conflict}")


def rerun(
    run: Inspection, workers: int | None, progress: Progress | None, allow_code: bool
) -> None:
    """Repeat the analyses under the protocol as it was at the run, on the data as they are."""
    manifest, findings = run.manifest, run.findings
    if run.environment_changes:
        findings.add("note", "environment", "is not that of the run", run.environment_changes)
    else:
        findings.add("ok", "environment", "has the versions of the run")

    try:
        # As it was spelled then, since the results repeat some of that spelling.
        protocol = load(manifest.protocol.keys).protocol
    except TrialtestError as error:
        _report_refusal(run, error)
        return
    if lost := run.lost_data() or run.lost_code():
        if not findings.differences:
            raise DataError(f"The hashes agree, but nothing was rerun: {lost}")
        findings.add("note", "rerun", f"was not possible: {lost}")
    else:
        # Outside the `try`: without leave to run its code, a run is unchecked and not wrong.
        scripts = (
            permit(run.protocol, allow_code).protocol.setting().scripts if run.protocol else ()
        )
        try:
            _repeat(run, protocol.with_scripts(scripts), workers, progress)
        except TrialtestError as error:
            _report_refusal(run, error)


def _may_be_corrected(run: Inspection) -> bool:
    """A correction explains a difference only between two releases, on intact files."""
    return not (run.is_same_release or run.files_changed or run.inputs_changed)


def _report_refusal(run: Inspection, error: TrialtestError) -> None:
    manifest, lines = run.manifest, str(error).splitlines()
    protocol, causes = run.parse_analysed_protocol(), []
    if _may_be_corrected(run) and protocol is not None:
        causes = attribute_refusal(str(error), protocol, manifest.environment.trialtest)
    for correction in causes:
        message = f"was refused because of {_describe_correction(correction)}"
        run.findings.add("differs", "rerun", message, lines, correction)
    if not causes:
        run.findings.add("differs", "rerun", "was refused", lines)


def _describe_correction(correction: Correction) -> str:
    return f"correction {correction.id} of trialtest {correction.release}: {correction.summary}"


def _write_conclusion(run: Inspection) -> str:
    findings, release = run.findings, run.manifest.environment.trialtest
    if not findings.differences:
        where = ", also in this other environment" if run.environment_changes else ""
        limit = (
            f" Of the report, only numbers and decisions were compared: trialtest {release} "
            "checks all of its text."
            if run.is_wording_unchecked
            else ""
        )
        return f"Verified: these inputs give these results{where}.{limit}"
    if run.inputs_changed:
        cause = "an input changed since the run"
    elif run.files_changed:
        cause = "the inputs are as they were, but a file of the run was changed"
    elif correction_ids := findings.correction_ids:
        cause = (
            "the inputs and files are as they were, but the results are affected by corrections "
            f"made after trialtest {release}: {', '.join(correction_ids)}. "
        )
        if findings.unexplained:
            cause += "There are other differences that no correction explains. "
        cause += (
            f"To confirm the stored results, verify with the wheel of trialtest {release} from "
            "the run's bundle. To get corrected results, run again. See CHANGELOG.md"
        )
    elif any(finding.subject in (HTML, PDF) for finding in findings.differences):
        cause = "a report has its recorded hash, but is not what the stored results give"
        if not run.is_same_release:
            cause += (
                f". To tell an edit from a change between releases, verify with the wheel of "
                f"trialtest {release} from the run's bundle"
            )
    elif all(finding.subject == TIMESTAMP_SUBJECT for finding in findings.differences):
        cause = (
            "the results repeat, but the given certificate does not confirm the lock's time stamps"
        )
    elif run.environment_changes:
        cause = (
            "the inputs and files are as they were, but the environment is not. "
            f"Install the versions in {MANIFEST}, or from a bundle, and verify again"
        )
    else:
        cause = "the inputs and versions are as recorded, yet they do not give these results"
    return f"NOT VERIFIED: {cause}."


@contextmanager
def _under_known_extensions(run: Inspection) -> Iterator[dict[str, Path]]:
    """The reader goes by extension, which a renamed file may have lost."""
    tables = dict(run.tables)
    with ExitStack() as stack:
        for table, file in run.manifest.data.items():
            extensions = "".join(PureWindowsPath(file.name).suffixes[-2:]).lower()
            if not tables[table].name.lower().endswith(extensions) and file.matches(tables[table]):
                scratch = Path(stack.enter_context(TemporaryDirectory()))
                tables[table] = shutil.copyfile(tables[table], scratch / f"data{extensions}")
        yield tables


def _repeat(
    run: Inspection,
    protocol: Protocol,
    workers: int | None,
    progress: Progress | None,
) -> None:
    manifest, add = run.manifest, run.findings.add
    folder = run.protocol.folder if run.protocol else run.folder
    with _under_known_extensions(run) as tables:
        inputs = read_inputs(protocol, folder, tables, with_arms=not manifest.dummy_arms)
    from_files = inputs.files.keys() == manifest.data.keys()
    same_files = from_files and all(
        file.sha256 == manifest.data[table].sha256 for table, file in inputs.files.items()
    )
    if inputs.values_sha256 == manifest.values_sha256:
        if not same_files:
            add("note" if from_files else "ok", "data", "hold the values that were analysed")
    elif not same_files:
        run.inputs_changed = True
        add("differs", "data", "do not hold the values that were analysed")

    was = stored.read_json(run.outputs[RESULTS]) if RESULTS in run.outputs else {}
    resolution = get_stored_resolution(was)
    with threads(workers, progress) as runner:
        results = compute(
            protocol, inputs.trial, runner, dummy_arms=manifest.dummy_arms, resolution=resolution
        )
    if RESULTS not in run.outputs:
        return
    found = compare.differences(
        was,
        results.to_dict(),
        same_release=run.is_same_release,
        stored_keys=load_key_tree(manifest.environment.trialtest),
    )
    if found:
        # Decisions before the histograms and curves behind them.
        found.sort(key=lambda change: (change.key.count("."), "analyses" not in change.key))
        attribution = Attribution(unexplained=found)
        if _may_be_corrected(run):
            conditions: list[RunCondition] = ["dry-run"] if manifest.dummy_arms else []
            if inputs.values_sha256 != manifest.values_sha256:
                conditions.append("values-read-differently")
            attribution = attribute_changes(
                found, protocol, manifest.environment.trialtest, run_conditions=conditions
            )
        for correction, changes in attribution.explained.items():
            message = f"differs (stored -> rerun) because of {_describe_correction(correction)}"
            add("differs", "rerun", message, changes, correction)
        if attribution.unexplained:
            reason = ", and no correction explains these keys" if attribution.explained else ""
            message = f"does not give {RESULTS}{reason} (stored -> rerun)"
            add("differs", "rerun", message, attribution.unexplained)
    else:
        count = len(results.analyses)
        add("ok", "rerun", f"gives the results of {count} analys{'i' if count == 1 else 'e'}s")
