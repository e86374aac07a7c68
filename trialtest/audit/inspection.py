"""Finds a run's files and checks them against its manifest. Computes nothing."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

from trialtest.audit import environment, hashing, locations, stored
from trialtest.audit.findings import Findings
from trialtest.audit.lock import Lock, broken_link, entry_name, lock_path
from trialtest.audit.manifest import HTML, MANIFEST, PDF, RESULTS, Fingerprint, Manifest
from trialtest.audit.meaning import changes, meaning_of
from trialtest.audit.stored import Damaged, Stored
from trialtest.errors import TrialtestError
from trialtest.inference import STREAM
from trialtest.paths import from_folder, is_inside
from trialtest.protocol import Protocol
from trialtest.protocol.loader import Loaded, load
from trialtest.protocol.source import MAIN
from trialtest.protocol.syntax import copy_tree
from trialtest.protocol.validation import validate
from trialtest.report import stamp
from trialtest.report.overrides import is_template

CONTENTS = "contents.json"
LOOK_DIRECTORY = "look"
"""Where a bundle has the sponsor's files from outside the protocol's directory."""
MAX_PROTOCOLS_TRIED = 50


class Contents(Stored):
    """Where a bundle has the inputs, and hashes of the files that the manifest does not cover."""

    format: Literal[1]
    files: dict[str, Fingerprint]
    locations: dict[str, str]


@dataclass
class Inspection:
    folder: Path
    manifest_path: Path
    manifest: Manifest
    findings: Findings
    outputs: dict[str, Path] = field(default_factory=dict)
    protocol: Loaded | None = None
    """The protocol's file, if it was found and still means what it did."""
    tables: dict[str, Path] = field(default_factory=dict)
    lock_file: Lock | None = None
    """The lock beside the protocol, if it holds every entry that the run recorded."""
    inputs_changed: bool = False
    files_changed: bool = False
    """Whether an input or an output fails its hash."""
    intact_outputs: set[str] = field(default_factory=set)
    report_files: dict[str, Path] = field(default_factory=dict)
    """The sponsor's templates and logo that were found with their recorded hashes."""
    is_wording_unchecked: bool = False
    """Whether only the numbers and decisions of the report were compared."""

    @cached_property
    def current_environment(self) -> environment.Environment:
        return environment.current(environment.MODELS in self.manifest.environment.packages)

    @property
    def is_same_release(self) -> bool:
        return self.manifest.environment.is_same_release(self.current_environment)

    @property
    def environment_changes(self) -> list[str]:
        changes = self.manifest.environment.differences(self.current_environment)
        if self.manifest.stream != STREAM:
            changes.insert(0, f"random stream {self.manifest.stream} -> {STREAM}")
        return changes

    @property
    def has_original_protocol_file(self) -> bool:
        recorded, loaded = self.manifest.protocol_file, self.protocol
        return bool(recorded and loaded and loaded.file and recorded.matches(loaded.file))

    def parse_analysed_protocol(self) -> Protocol | None:
        """The protocol at the run, with its `report` section. None if the schema refuses it."""
        if self.protocol and self.has_original_protocol_file:
            return self.protocol.protocol
        report = self.manifest.report
        if report is None and self.protocol:
            report = self.protocol.protocol.report.model_dump(mode="json", exclude_defaults=True)
        # Not `load`, since a later release's checks across keys may refuse it.
        return validate(copy_tree(self.manifest.protocol.keys | {"report": report or {}}))[0]

    def lost_report_file(self) -> str | None:
        """Which of the sponsor's files is needed to render the report again, and was not found."""
        for name, file in self.manifest.report_files.items():
            if name not in self.report_files and self.manifest.outputs.keys() & {HTML, PDF}:
                return (
                    f"{name} (SHA-256 {file.sha256}) was changed or not found. Restore it at that "
                    "path from the protocol, and name the protocol with --protocol FILE."
                )
        return None

    def lost_data(self) -> str | None:
        """Which table was not found, and how to name it. None if all are at hand."""
        table = next((name for name in self.manifest.tables if name not in self.tables), None)
        if table is None:
            return None
        option = "--data FILE" if table == MAIN else f"--table {table}=FILE"
        if file := self.manifest.data.get(table):
            return f"{file.name} (SHA-256 {file.sha256}) was not found. Name it with {option}."
        return f"the data came as a DataFrame. Save it, and name the file with {option}."

    def lost_code(self) -> str | None:
        if self.protocol is None and self.manifest.protocol.code:
            return (
                "custom code needs the protocol's file, with the code in its place beside it. "
                "Name it with --protocol FILE."
            )
        return None


def find_manifest(folder: Path) -> Path:
    if not folder.is_dir():
        hint = "Unpack it first." if folder.suffix == ".zip" else "Name the folder of a run."
        raise TrialtestError(f"{folder} is not a folder. {hint}")
    if (folder / MANIFEST).is_file():
        return folder / MANIFEST
    # It was renamed, or a bundle was unpacked into a folder of its own.
    for pattern in ("*manifest*.json", f"*/{MANIFEST}"):
        if len(found := list(folder.glob(pattern))) == 1:
            return found[0]
    raise TrialtestError(
        f"{folder} has no {MANIFEST}. Name the folder that `trialtest run` wrote, "
        "or an unpacked bundle."
    )


def inspect(folder: Path, data: Mapping[str, Path], protocol: Path | None) -> Inspection:
    """`data` and `protocol` say where inputs are now. Data may be named by their folder."""
    for path in filter(None, (*data.values(), protocol)):
        if not path.exists():
            raise TrialtestError(f"{path}: there is no such file. Check the path.")
    path = find_manifest(folder)
    run = Inspection(path.parent, path, stored.read(Manifest, path), Findings())
    _check_manifest(run)
    _check_outputs(run)
    if (run.folder / CONTENTS).is_file():
        known, wider = _check_bundle(run), []
    else:
        known = locations.recall(run.manifest, run.folder)
        wider = [run.folder.resolve().parent, Path.cwd()]
    named = [path if path.is_dir() else path.parent for path in data.values()]
    homes = [*named, *(path.parent for path in known.values()), run.folder]
    _check_protocol(run, protocol or known.get(locations.PROTOCOL), homes, wider)
    if run.protocol is not None:
        homes.append(run.protocol.folder)
    _check_data(run, data, known, [*homes, *wider, *(home / "data" for home in homes + wider)])
    _find_report_files(run, known.get(locations.PROTOCOL))
    run.files_changed = bool(run.findings.differences)
    return run


def _find_report_files(run: Inspection, recorded_protocol: Path | None) -> None:
    bases = [run.protocol.folder] if run.protocol else []
    bases += [recorded_protocol.parent] if recorded_protocol else []
    for name, file in run.manifest.report_files.items():
        directories = [(base / name).parent for base in bases]
        path = locations.find(file, [*directories, run.folder / LOOK_DIRECTORY, run.folder])
        if path is not None:
            run.report_files[name] = path
        if is_template(name):
            kind = "style sheet" if name.lower().endswith(".css") else "template"
            message = "is the sponsor's. It can change any word or number of the report; read it"
            run.findings.add("note", f"{kind} {name}", message, [f"hash {file.sha256}"])


def _check_manifest(run: Inspection) -> None:
    manifest, add = run.manifest, run.findings.add
    if manifest.protocol.sha256 != manifest.protocol_sha256:
        add("differs", MANIFEST, "its copy of the protocol does not have the recorded hash")
    if manifest.seed != manifest.protocol.keys.get("seed"):
        add("differs", MANIFEST, "its seed is not the protocol's")
    if RESULTS not in manifest.outputs:
        raise Damaged(f"{run.manifest_path} is damaged: it does not list {RESULTS}.")
    if strangers := manifest.data.keys() - manifest.tables:
        raise Damaged(f"{run.manifest_path} is damaged: there is no table {min(strangers)!r}.")
    if manifest.lock is not None:
        if broken := broken_link(manifest.lock):
            add("differs", MANIFEST, f"in its copy of the lock, {broken}")
        elif manifest.lock.latest.protocol_sha256 != manifest.protocol_sha256:
            add("differs", MANIFEST, "its copy of the lock is for another protocol")
    if manifest.is_time_overridden:
        add("note", MANIFEST, "its date was set by SOURCE_DATE_EPOCH, and is not that of the run")
    if manifest.dummy_arms:
        add("note", "dummy arms", "the arms of this run were drawn, not the real ones")


def _locate(run: Inspection, name: str, wanted: Fingerprint) -> tuple[Path | None, bool]:
    """A file of the run's folder, and whether it is as it was written."""
    path: Path | None = run.folder / name
    if path is not None and not path.is_file():
        path = locations.find(wanted, [path.parent, run.folder])
    intact = path is not None and wanted.matches(path)
    if not intact:
        run.findings.add("differs", name, "changed since it was written" if path else "is missing")
    return path, intact


def _check_outputs(run: Inspection) -> None:
    outputs, add = run.manifest.outputs, run.findings.add
    for name, wanted in outputs.items():
        path, intact = _locate(run, name, wanted)
        if path is None:
            continue
        run.outputs[name] = path
        if not intact:
            continue
        message = "as it was written" + (f", now named {path.name}" if path.name != name else "")
        if read_stamp := {HTML: stamp.from_html, PDF: stamp.from_pdf}.get(name):
            if read_stamp(path.read_bytes()) != outputs[RESULTS].sha256:
                add("differs", name, f"was not made from the {RESULTS} in the manifest")
                continue
            message += ", and made from these results"
        run.intact_outputs.add(name)
        add("ok", name, message)
    for name in (HTML, PDF):
        if name not in outputs and (run.folder / name).exists():
            add("differs", name, "was not written by this run")


def _check_bundle(run: Inspection) -> dict[str, Path]:
    contents = stored.read(Contents, run.folder / CONTENTS)
    for name in (*contents.files, *contents.locations.values()):
        if not is_inside(name):
            raise Damaged(f"{run.folder / CONTENTS} is damaged: {name} is outside the bundle.")
    found = [_locate(run, name, wanted)[1] for name, wanted in contents.files.items()]
    if all(found):
        run.findings.add("ok", "bundle", f"its {len(found)} other files are as they were packed")
    return {role: run.folder / name for role, name in contents.locations.items()}


def _check_protocol(
    run: Inspection, expected: Path | None, homes: list[Path], wider: list[Path]
) -> None:
    manifest, add = run.manifest, run.findings.add
    path = expected if expected and expected.is_file() else _search_protocol(run, homes, wider)
    quoted = f"hash {manifest.protocol_sha256}"
    if path is None:
        why = "its file was not found" if manifest.protocol_file else "it was not given as a file"
        add("note", "protocol", f"{why}, so the manifest's copy is used; {quoted}")
        _report_lock(run, manifest.lock, "by the manifest's copy, ")
        return
    subject, before = f"protocol {path.name}", len(run.findings.differences)
    try:
        loaded = load(path)
        changed = changes(manifest.protocol, meaning_of(loaded.protocol, loaded.folder))
    except TrialtestError as error:
        if _is_refused_unchanged(manifest, path):
            add("ok", subject, f"is the file that was analysed; {quoted}")
        else:
            add("differs", subject, "is no longer valid", str(error).splitlines())
    else:
        if changed:
            add("differs", subject, "changed since the run", changed)
        else:
            run.protocol = loaded
            add("ok", subject, f"means what it did; {quoted}")
    _check_lock(run, path)
    run.inputs_changed |= len(run.findings.differences) > before


def _is_refused_unchanged(manifest: Manifest, path: Path) -> bool:
    """Whether this release refuses the protocol as it was analysed. The rerun reports that."""
    if manifest.protocol_file is None or not manifest.protocol_file.matches(path):
        return False
    try:
        load(manifest.protocol.keys)
    except TrialtestError:
        return True
    return False


def _search_protocol(run: Inspection, homes: list[Path], wider: list[Path]) -> Path | None:
    """The same file under any name; failing that, the nearest protocol of the same study."""
    recorded = run.manifest.protocol_file
    if recorded is None:
        return None
    homes = [*homes, *(home.absolute().parent for home in homes if home.name == "data")]
    if found := locations.find(recorded, homes):
        return found
    suffixes = {".yaml", ".yml", Path(recorded.name).suffix}
    paths = (path for path in locations.files_in(homes) if path.suffix in suffixes)
    study, ranked = run.manifest.study_id, []
    for path in islice(paths, MAX_PROTOCOLS_TRIED):
        with suppress(TrialtestError):
            loaded = load(path)
            if loaded.protocol.study.id == study:
                meaning = meaning_of(loaded.protocol, loaded.folder)
                ranked.append((len(changes(run.manifest.protocol, meaning)), path))
    return min(ranked)[1] if ranked else locations.find(recorded, wider)


def _check_lock(run: Inspection, protocol: Path) -> None:
    recorded, add = run.manifest.lock, run.findings.add
    path: Path | None = lock_path(protocol)
    if recorded is None:
        later = "; it was locked afterwards" if lock_path(protocol).exists() else ""
        return _report_lock(run, None, "", later)
    if not lock_path(protocol).is_file():
        path = locations.find(Fingerprint.of(recorded.to_bytes()), [protocol.parent])
    if path is None:
        return add("differs", f"lock {lock_path(protocol).name}", "is missing")
    subject = f"lock {path.name}"
    try:
        lock = stored.read(Lock, path)
    except Damaged as error:
        return add("differs", subject, str(error))
    for index, entry in enumerate(recorded.entries):
        if index >= len(lock.entries):
            return add("differs", subject, f"{entry_name(index)} was removed")
        was, now = entry.as_written(), lock.entries[index].as_written()
        if keys := [key for key in was | now if was.get(key) != now.get(key)]:
            return add("differs", subject, f"{entry_name(index)} changed in: {', '.join(keys)}")
    if broken := broken_link(lock):
        return add("differs", subject, broken)
    run.lock_file = lock
    later = "; it was amended afterwards" if len(lock.entries) > len(recorded.entries) else ""
    _report_lock(run, recorded, "", later)


def _report_lock(run: Inspection, lock: Lock | None, before: str, after: str = "") -> None:
    if lock is None:
        run.findings.add("note", "lock", f"the protocol was not locked at the run{after}")
        return
    hashes = [f"locked with hash {lock.entries[0].protocol_sha256}"]
    hashes += [f"{entry_name(i)} has hash {e.sha256}" for i, e in enumerate(lock.entries) if i]
    run.findings.add("ok", "lock", f"{before}{lock.status}{after}", hashes * (len(hashes) > 1))


def _check_data(
    run: Inspection, given: Mapping[str, Path], known: Mapping[str, Path], homes: list[Path]
) -> None:
    recorded, add = run.manifest.data, run.findings.add
    for table, path in given.items():
        if not path.is_dir():
            # `--data` may be any of the tables.
            same = [name for name, file in recorded.items() if table == MAIN and file.matches(path)]
            run.tables |= dict.fromkeys(same or [table], path)
    for table in run.manifest.tables:
        if (expected := known.get(locations.of_table(table))) and expected.is_file():
            run.tables.setdefault(table, expected)
    source = run.protocol.protocol.data if run.protocol else None
    for table, file in recorded.items():
        homes_here, named = homes, None
        if run.protocol and source and (name := source.all_tables()[table].file):
            named = from_folder(run.protocol.folder, name)
            homes_here = [named.parent, *homes]
        found = run.tables.get(table) or locations.find(file, homes_here)
        if found is None and named and named.name == file.name and named.is_file():
            found = named
        if found is None:
            continue
        run.tables[table] = found
        subject = f"data {found.name}" if table == MAIN else f"data {found.name} ({table})"
        if file.matches(found):
            renamed = f", under the name {file.name}" if found.name != file.name else ""
            add("ok", subject, f"is the file that was analysed{renamed}")
        else:
            run.inputs_changed = True
            hashes = [f"hash then {file.sha256}", f"hash now  {hashing.of_file(found)}"]
            add("differs", subject, "is not the file that was analysed", hashes)
