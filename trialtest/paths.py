"""Paths as a protocol writes them. One that was written on Windows must run anywhere."""

from pathlib import Path, PureWindowsPath


def from_folder(folder: Path, name: str) -> Path:
    return folder / name.replace("\\", "/")


def is_absolute(name: str) -> bool:
    # Windows' rules know both separators, drives and network shares.
    return bool(PureWindowsPath(name).anchor)


def is_inside(name: str) -> bool:
    """Whether a path stays within its folder, by the rules of every system."""
    return not (is_absolute(name) or ".." in PureWindowsPath(name).parts or name.startswith("~"))
