"""The map in docs/extending.md names files and functions that exist."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
MAP = (ROOT / "docs/extending.md").read_text("utf-8").partition("## A design")[0]


def test_its_files_exist():
    names = set(re.findall(r"`([\w/]+(?:\.py|/))`", MAP)) - {"trialtest/"}
    assert names
    assert [name for name in names if not (ROOT / "trialtest" / name).exists()] == []


def test_its_functions_are_in_their_files():
    steps = re.findall(r"\| `([\w/]+\.py)` \| `(\w+)` \|", MAP)
    assert steps
    for file, function in steps:
        assert f"def {function}(" in (ROOT / "trialtest" / file).read_text("utf-8"), file
