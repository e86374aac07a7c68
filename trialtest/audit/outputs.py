"""The output folder of a run or a simulation: results, reports and their manifest."""

import gc
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from trialtest.audit import hashing, stored
from trialtest.audit.manifest import Fingerprint, Manifest, SimulationManifest
from trialtest.audit.writing import EARLIER, WriteError, lock_directory, replace_set
from trialtest.errors import TrialtestError
from trialtest.report import PangoMissing, render_pdf

type AnyManifest = Manifest | SimulationManifest

# Two manifests that differ in these alone record the same run.
_INCIDENTAL = {"created", "is_time_overridden", "command", "locations", "outputs"}
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


@dataclass(frozen=True)
class FileNames:
    """The files of a folder that belong together."""

    results: str
    html: str
    pdf: str
    extra: str
    manifest: str

    @property
    def all(self) -> tuple[str, ...]:
        """In the order of arrival: a folder with a manifest is complete."""
        return self.results, self.html, self.pdf, self.extra, self.manifest


@dataclass(frozen=True)
class Written:
    files: tuple[Path, ...]
    notes: tuple[str, ...]
    """What the user must be told: that there is no PDF, or that earlier outputs were moved."""


def default_folder(study_id: str) -> Path:
    """reports/<id>, with the id as one harmless name on every system."""
    name = re.sub(r"[^\w. -]+", "-", unicodedata.normalize("NFC", study_id).lower())
    name = name.encode()[:120].decode(errors="ignore").strip(". -")
    if not name or _WINDOWS_DEVICES.match(name):
        name = f"study-{name or hashing.of_json(study_id)[:8]}"
    return Path("reports", name)


def check_folder(out: Path) -> None:
    """Refuse now what would fail after a long run."""
    existing = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise WriteError(f"{existing} is a file, so {out} cannot be the output folder.")
    if not os.access(existing, os.W_OK):
        raise WriteError(f"{existing} is read-only. Choose another folder with --out.")


def write_outputs(
    out: Path,
    names: FileNames,
    results: dict[str, bytes],
    manifest: AnyManifest,
    render: Callable[[], str],
    inputs: Iterable[Path],
    *,
    pdf: bool,
) -> Written:
    """Write the results, the report that `render` gives, and the manifest with their hashes.

    The results are stored first, so that they survive a report that fails or is interrupted.
    """
    check_folder(out)
    for path in inputs:
        if path.name.lower() in names.all and path.parent.resolve() == out.resolve():
            raise WriteError(f"{path} is an input and would be replaced. Choose another folder.")
    results_manifest = _add_outputs(manifest, results)
    notes = []
    with lock_directory(out):
        # A run that repeats the directory's has its results there already, with their reports.
        if not _holds_same_run(out, names, results_manifest):
            notes += _store(out, names, results, results_manifest)
    try:
        reports, report_notes = report_files(render, names.html, names.pdf if pdf else None)
    except Exception as error:
        path = _find_stored_results(out, names, results_manifest) / names.results
        note = " ".join([f"The results are in {path}, without a report of this run.", *notes])
        if isinstance(error, TrialtestError):
            raise type(error)(f"{error}\n{note}") from error
        error.add_note(note)
        raise
    files = results | reports
    with lock_directory(out):
        directory = _find_stored_results(out, names, results_manifest)
        notes += _store(directory, names, files, _add_outputs(manifest, files))
    if directory != out:
        notes.append(f"Another run wrote to {out} meanwhile. This run is kept in {directory}.")
    paths = tuple(directory / name for name in (*files, names.manifest))
    return Written(paths, (*report_notes, *notes))


def _add_outputs(manifest: AnyManifest, files: dict[str, bytes]) -> AnyManifest:
    outputs = {name: Fingerprint.of(content) for name, content in files.items()}
    return manifest.model_copy(update={"outputs": outputs})


def _find_stored_results(out: Path, names: FileNames, manifest: AnyManifest) -> Path:
    """`out`, or the directory under `earlier/` to which a concurrent run moved the results."""
    if _holds_same_run(out, names, manifest):
        return out
    fingerprint = Fingerprint.of(manifest.to_bytes())
    paths = sorted(out.glob(f"{EARLIER}/*/{names.manifest}"), reverse=True)
    return next((path.parent for path in paths if fingerprint.matches(path)), out)


def _holds_same_run(out: Path, names: FileNames, manifest: AnyManifest) -> bool:
    try:
        stored_manifest = stored.read(type(manifest), out / names.manifest)
    except TrialtestError:
        return False
    return _has_same_origin(stored_manifest, manifest) and all(
        stored_manifest.outputs.get(name) == fingerprint and fingerprint.matches(out / name)
        for name, fingerprint in manifest.outputs.items()
    )


def _has_same_origin(first: AnyManifest, second: AnyManifest) -> bool:
    """Whether two runs had the same inputs, lock and software."""
    one, other = first.as_written(), second.as_written()
    return all(one.get(key) == other.get(key) for key in (one | other).keys() - _INCIDENTAL)


def _store(
    out: Path, names: FileNames, files: dict[str, bytes], manifest: AnyManifest
) -> list[str]:
    """Returns a note if earlier outputs were moved."""
    loss = _loss(out, names, manifest)
    files = files | {names.manifest: manifest.to_bytes()}
    kept = replace_set(out, files, names.all, keep_earlier=loss is not None)
    return [f"{out} held {loss}. The earlier outputs are kept in {kept}."] if kept else []


def report_files(
    render: Callable[[], str], html_name: str, pdf_name: str | None
) -> tuple[dict[str, bytes], list[str]]:
    """The HTML, and the PDF if it has a name; and notes for the user."""
    with _rendering():
        html = render()
        files = {html_name: html.encode()}
        if pdf_name:
            try:
                files[pdf_name] = render_pdf(html)
            except PangoMissing as missing:
                return files, [f"No PDF was written. {missing}"]
    return files, []


@contextmanager
def _rendering() -> Iterator[None]:
    # Layout makes a great many objects that all stay alive: collecting less often saves a sixth.
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"The report could not be made: {error}. "
            "Check the free space, also in the temporary folder."
        ) from error
    finally:
        gc.set_threshold(*usual)


def _loss(out: Path, names: FileNames, new: AnyManifest) -> str | None:
    """What would be lost with the folder's earlier outputs. None if this run repeats them."""
    present = [name for name in names.all if name != names.manifest and (out / name).exists()]
    if names.results in present and not new.outputs[names.results].matches(out / names.results):
        return "a different earlier result"
    try:
        old = stored.read(type(new), out / names.manifest)
    except TrialtestError:
        return "outputs without a valid manifest"
    if not _has_same_origin(old, new):
        return "the same result from other inputs or software"
    for name in present:
        if name not in new.outputs:
            return f"a {name} that this run does not write"
        if name not in old.outputs or not old.outputs[name].matches(out / name):
            return f"a {name} that was changed after its run"
    return None
