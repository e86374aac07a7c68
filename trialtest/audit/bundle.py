"""One archive from which a reviewer can install trialtest and verify a run."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from packaging.version import Version
from ruamel.yaml import YAML

from trialtest.audit import locations, wheel
from trialtest.audit.archive import zipped
from trialtest.audit.guide import guide
from trialtest.audit.inspection import CONTENTS, LOOK_DIRECTORY, Contents, Inspection, inspect
from trialtest.audit.lock import lock_path
from trialtest.audit.manifest import BUNDLE, MANIFEST, Fingerprint
from trialtest.audit.report_check import check_reports
from trialtest.audit.writing import write_file
from trialtest.errors import DataError, TrialtestError
from trialtest.paths import is_absolute, is_inside
from trialtest.protocol.loader import load

PROTOCOL_FILE, GUIDE, REQUIREMENTS = "protocol.yaml", "readme.txt", "requirements.txt"


@dataclass(frozen=True)
class Bundle:
    path: Path
    names: tuple[str, ...]
    notes: tuple[str, ...]


def bundle(
    folder: Path,
    data: Mapping[str, Path],
    protocol: Path | None = None,
    out: Path | None = None,
    *,
    with_data: bool = False,
    overwrite: bool = False,
    allow_code: bool = False,
) -> Bundle:
    run = inspect(folder, data, protocol)
    manifest = run.manifest
    notes = _check(run, with_data, allow_code)
    loaded = run.protocol or load(manifest.protocol.keys)

    files = {name: path.read_bytes() for name, path in run.outputs.items()}
    files[PROTOCOL_FILE] = _protocol_text(run, notes)
    if manifest.lock is not None:
        files[lock_path(Path(PROTOCOL_FILE)).name] = manifest.lock.to_bytes()
    # The pins must satisfy the packed wheel, so they are those with which it gave the results.
    software = run.current_environment if _is_other_program(run) else manifest.environment
    pins = "".join(f"{name}=={version}\n" for name, version in software.packages.items())
    notes += [
        f"{REQUIREMENTS} pins the pre-release {name} {version}, which an index may withdraw. "
        "Install a final release of it, run the analysis again, and bundle that run."
        for name, version in software.packages.items()
        if Version(version).is_prerelease
    ]
    hashed = {
        MANIFEST: run.manifest_path.read_bytes(),
        REQUIREMENTS: pins.encode(),
        wheel.NAME: wheel.build(),
    }
    taken = {name.lower() for name in (*files, *hashed, GUIDE, CONTENTS)}
    hashed |= _supporting_files(run, taken)
    packed = {}
    if with_data:
        tables = loaded.protocol.data.all_tables() if loaded.protocol.data else {}
        for table, path in run.tables.items():
            named = tables[table].file if table in tables else None
            packed[table] = _place(named, manifest.data.get(table, path).name, "data", taken)
            files[packed[table]] = path.read_bytes()

    study = loaded.protocol.study
    hashed[GUIDE] = guide(
        manifest, ": ".join(filter(None, (study.id, study.title))), packed, software.python
    ).encode()
    places = {locations.of_table(table): name for table, name in packed.items()}
    files[CONTENTS] = Contents(
        format=1,
        files={name: Fingerprint.of(content) for name, content in hashed.items()},
        locations={locations.PROTOCOL: PROTOCOL_FILE, **places},
    ).to_bytes()
    files = dict(sorted((files | hashed).items()))
    # The run's folder owns its bundle, which can always be made again.
    write_file(out or run.folder / BUNDLE, [zipped(files)], overwrite=overwrite or out is None)
    return Bundle(out or run.folder / BUNDLE, tuple(files), tuple(notes))


def _is_other_program(run: Inspection) -> bool:
    return run.manifest.environment.source_sha256 != run.current_environment.source_sha256


def _check(run: Inspection, with_data: bool, allow_code: bool) -> list[str]:
    """Refuse a bundle that would not verify."""
    if run.manifest.environment.trialtest == "0.1.0" and not with_data:
        raise TrialtestError(
            f"{run.folder} was made by trialtest 0.1.0, whose results disclose patients' arms and "
            "outcomes. Run the analysis again and bundle that run, or give --with-data to make a "
            "bundle that is marked as holding patient data."
        )
    notes = []
    other_program = _is_other_program(run)
    # A file in place of a DataFrame has no recorded hash: only its values can be checked.
    unknown_file = with_data and not run.tables.keys() <= run.manifest.data.keys()
    if (with_data or other_program) and (lost := run.lost_data()):
        why = "" if with_data else " to check that this other trialtest repeats the run"
        raise DataError(f"The data are needed{why}, but {lost}")
    if lost := run.lost_report_file():
        raise TrialtestError(f"A reviewer needs the sponsor's files to check the report: {lost}")
    check_reports(run)
    if other_program or unknown_file:
        from trialtest.audit.verify import rerun

        rerun(run, None, None, allow_code)
    if other_program:
        notes.append(
            "The wheel is not the trialtest that made the run, but it repeats its results."
        )
    if differences := run.findings.differences:
        listed = "".join(f"\n{finding}" for finding in differences)
        raise TrialtestError(
            f"{run.folder} would not verify, so no bundle was written:{listed}\n"
            "Restore what changed, or run the analysis again."
        )
    return notes


def _protocol_text(run: Inspection, notes: list[str]) -> bytes:
    keys = run.manifest.protocol.keys
    if run.protocol is not None and run.protocol.content is not None:
        source = run.protocol.protocol.data
        named = [table.file for table in source.all_tables().values()] if source else []
        if not any(map(is_absolute, filter(None, named))):
            return run.protocol.content
        notes.append(
            f"The protocol has an absolute path, so {PROTOCOL_FILE} is written without it."
        )
        look = run.protocol.protocol.report.model_dump(mode="json", exclude_defaults=True)
        keys = keys | ({"report": look} if look else {})
    text = io.BytesIO()
    text.write(b"# The protocol as it was analysed, without comments or the place of its data.\n")
    YAML().dump(keys, text)
    return text.getvalue()


def _supporting_files(run: Inspection, taken: set[str]) -> dict[str, bytes]:
    """Code, templates and logo, where the protocol expects them."""
    home, files = run.protocol.folder if run.protocol else None, {}
    for name in run.manifest.protocol.code:
        if home is None or not is_inside(name):
            raise TrialtestError(f"The code {name} must be in the protocol's folder, or below it.")
        files[_place(name, name, "code", taken)] = (home / name).read_bytes()
    for name, path in run.report_files.items():
        files[_place(name, Path(name).name, LOOK_DIRECTORY, taken)] = path.read_bytes()
    return files


def _place(named: str | None, name: str, folder: str, taken: set[str]) -> str:
    """A free path in the bundle: the one in the protocol, if it leads to this file and fits."""
    options = [f"{folder}/{name}", *(f"{folder}/{n}/{name}" for n in range(len(taken)))]
    if named and is_inside(named) and PureWindowsPath(named).name == PureWindowsPath(name).name:
        options.insert(0, PureWindowsPath(named).as_posix())
    place = next(option for option in options if option.lower() not in taken)
    taken.add(place.lower())
    return place
