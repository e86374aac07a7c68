import errno
import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from tests.audit.conftest import files_of
from trialtest.audit.writing import MUTEX_FILE, WriteError, replace_set, write_file, write_files

NAMES = ("results", "html", "pdf", "manifest")
OLD = dict.fromkeys(NAMES, b"old")
NEW = dict.fromkeys(("results", "html", "manifest"), b"new")


def test_a_set_replaces_its_own_files_only(tmp_path):
    replace_set(tmp_path, OLD, NAMES, keep_earlier=True)
    (tmp_path / "notes").write_bytes(b"mine")
    kept = replace_set(tmp_path, NEW, NAMES, keep_earlier=True)
    assert files_of(tmp_path) == NEW | {"notes": b"mine"}
    assert files_of(kept) == OLD
    assert replace_set(tmp_path, OLD, NAMES, keep_earlier=False) is None
    assert list(kept.parent.iterdir()) == [kept]


def test_a_failure_at_any_step_leaves_the_earlier_set(tmp_path, monkeypatch):
    replace_set(tmp_path, OLD, NAMES, keep_earlier=True)
    for fatal in count():
        steps = count()

        def failing(real, steps=steps, fatal=fatal):
            def step(*arguments):
                if next(steps) == fatal:
                    raise OSError(errno.ENOSPC, "No space left on device")
                return real(*arguments)

            return step

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", failing(os.fsync))
            patch.setattr(Path, "replace", failing(Path.replace))
            try:
                replace_set(tmp_path, NEW, NAMES, keep_earlier=True)
                break
            except WriteError as error:
                assert "No space left" in str(error)
        assert files_of(tmp_path) == OLD
        assert {path.name for path in tmp_path.iterdir()} == set(NAMES)
    assert fatal == 14


KILLED = f"""
import os, sys, itertools, pathlib
from trialtest.audit.writing import replace_set
steps = itertools.count()
def dying(real):
    return lambda *a: os._exit(9) if next(steps) == int(sys.argv[2]) else real(*a)
os.fsync, pathlib.Path.replace = dying(os.fsync), dying(pathlib.Path.replace)
replace_set(pathlib.Path(sys.argv[1]), {NEW}, {NAMES}, keep_earlier=False)
"""


@pytest.mark.parametrize("fatal", range(14))
def test_a_kill_at_any_step_loses_nothing_and_mixes_nothing(tmp_path, fatal):
    replace_set(tmp_path, OLD, NAMES, keep_earlier=True)
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(fatal)]).returncode == 9
    left = files_of(tmp_path)
    del left[MUTEX_FILE]
    if left != OLD:
        assert files_of(tmp_path / "earlier" / "001") == OLD
        assert "manifest" not in left
        assert len(set(left.values())) <= 1
    replace_set(tmp_path, NEW, NAMES, keep_earlier=False)
    assert files_of(tmp_path) == NEW


def test_one_file_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "table.csv"
    for _ in range(2):
        write_file(path, [b"a", b"b"], overwrite=False)
    with pytest.raises(WriteError, match="--overwrite"):
        write_file(path, [b"c"], overwrite=False)
    assert files_of(tmp_path) == {"table.csv": b"ab"}
    write_file(path, [b"c"], overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"c"


def test_several_files_are_written_together_or_not_at_all(tmp_path):
    (tmp_path / "second").write_bytes(b"mine")
    contents = {tmp_path / name: [b"new"] for name in ("first", "second")}
    with pytest.raises(WriteError, match="--overwrite"):
        write_files(contents, overwrite=False)
    assert [path.name for path in tmp_path.iterdir()] == ["second"]
    write_files(contents, overwrite=True)
    assert files_of(tmp_path) == {"first": b"new", "second": b"new"}
