"""The software and machine that a run used."""

import platform
from functools import cache
from importlib import metadata, resources
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from trialtest.audit import hashing
from trialtest.audit.stored import Stored
from trialtest.version import VERSION

MODELS = "scikit-learn"
# Those that the report lists. The manifest has all.
MAIN_PACKAGES = (
    "numpy",
    "numba",
    "llvmlite",
    "scipy",
    "pandas",
    "statsmodels",
    MODELS,
    "weasyprint",
)


class Environment(Stored):
    trialtest: str
    source_sha256: str
    """Of trialtest's own files, which tells a modified copy from its release."""
    python: str
    platform: str
    packages: dict[str, str]
    """The version of everything that trialtest needs, directly or not."""

    def main_versions(self) -> dict[str, str]:
        main = {name: self.packages[name] for name in MAIN_PACKAGES if name in self.packages}
        return {"trialtest": self.trialtest, "python": self.python, **main}

    def is_same_release(self, other: Environment) -> bool:
        """Either field suffices, so that editing one of them relaxes no comparison."""
        return self.trialtest == other.trialtest or self.source_sha256 == other.source_sha256

    def differences(self, other: Environment) -> list[str]:
        before, after = self._flat(), other._flat()
        found = [
            f"{name} {version} -> {after.get(name, 'absent')}"
            for name, version in before.items()
            if after.get(name) != version
        ]
        if self.trialtest == other.trialtest and self.source_sha256 != other.source_sha256:
            found.insert(0, f"trialtest {self.trialtest} with other source files")
        return found

    def _flat(self) -> dict[str, str]:
        return {**self.main_versions(), "platform": self.platform, **self.packages}


def current(with_models: bool = False) -> Environment:
    """The optional scikit-learn is listed only for a run that used it."""
    return Environment(
        trialtest=VERSION,
        source_sha256=source_sha256(),
        python=platform.python_version(),
        platform=f"{platform.system()} {platform.machine()}",
        packages=_installed_dependencies(["trialtest", *[MODELS] * with_models]),
    )


@cache
def numerical_software(with_models: bool) -> dict[str, str]:
    """All that must be the same for two machines, or two sittings, to give one result."""
    now = current(with_models)
    names = ["numpy", "numba", "scipy", "statsmodels", *[MODELS] * with_models]
    versions = {name: now.packages.get(name, "absent") for name in names}
    return {"trialtest": f"{now.trialtest} ({now.source_sha256[:12]})", **versions}


def source_files() -> dict[str, Path]:
    """trialtest's own files, by their name in a wheel."""
    files = {}
    # In an editable install, the templates are not inside the package's folder.
    for package in ("trialtest", "trialtest.templates"):
        root = Path(str(resources.files(package)))
        for path in root.rglob("*"):
            parts = path.relative_to(root).parts
            if path.is_file() and not any(p.startswith(".") or p == "__pycache__" for p in parts):
                files["/".join((*package.split("."), *parts))] = path
    return dict(sorted(files.items()))


def source_sha256() -> str:
    return hashing.of_json({name: hashing.of_code(path) for name, path in source_files().items()})


def _installed_dependencies(roots: list[str]) -> dict[str, str]:
    versions: dict[str, str] = {}
    waiting, seen = [(name, "") for name in roots], set()
    while waiting:
        name, extra = entry = waiting.pop()
        if entry in seen:
            continue
        seen.add(entry)
        try:
            found = metadata.metadata(name)
        except metadata.PackageNotFoundError:
            continue
        versions[name] = found["Version"]
        for line in found.get_all("Requires-Dist") or ():
            if "extra" in line.partition(";")[2] and not extra:
                continue  # Most lines are for extras, and parsing them takes time.
            needed = Requirement(line)
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                waiting += [(canonicalize_name(needed.name), e) for e in ("", *needed.extras)]
    versions.pop("trialtest", None)
    return dict(sorted(versions.items()))
