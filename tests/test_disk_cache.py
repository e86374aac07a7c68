"""A damaged or unwritable compile cache costs a compilation, and never runs the wrong code."""

import importlib.util
import sys

import numba
import pytest

from trialtest.compiled import disk_cache
from trialtest.compiled.jit import compile_callback, kernel


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def module(tmp_path, cache_directory):
    """A module with tiny functions. Like a shared kernel's code, OFFSET is compiled into them."""
    path = tmp_path / "tiny.py"
    path.write_text("OFFSET = 1\ndef add(x): return x + OFFSET\ndef negate(x): return -x\n")
    specification = importlib.util.spec_from_file_location("tiny", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "tiny", module)
        yield module


def call_afresh(function, argument=2):
    """Return the result, and whether the code came from the disk, as in a new process."""
    compiled = kernel(function)
    return compiled(argument), bool(compiled.dispatcher.stats.cache_hits)


def get_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


def test_each_signature_is_loaded_from_the_disk(module):
    assert [call_afresh(module.add, x) for x in (2, 0.5)] == [(3, False), (1.5, False)]
    assert [call_afresh(module.add, x) for x in (2, 0.5)] == [(3, True), (1.5, True)]


def test_damaged_file_is_rebuilt(module, cache_directory):
    call_afresh(module.negate)
    (other_file,) = get_files(cache_directory)
    call_afresh(module.add)
    (path,) = set(get_files(cache_directory)) - {other_file}
    content = path.read_bytes()
    flipped = bytearray(content)
    flipped[len(content) // 2] ^= 1
    for damaged in (b"", content[:-9], bytes(len(content)), flipped, other_file.read_bytes()):
        path.write_bytes(damaged)
        assert call_afresh(module.add) == (3, False)
        assert call_afresh(module.add) == (3, True)


def test_damaged_callback_is_rebuilt(module, cache_directory):
    def compile_and_call():
        callback = compile_callback(module.add, numba.int64(numba.int64))
        return callback.ctypes(2), callback.cache_hits

    compile_and_call()
    (path,) = get_files(cache_directory)
    path.write_bytes(path.read_bytes()[:100])
    assert [compile_and_call(), compile_and_call()] == [(3, 0), (3, 1)]


def test_change_of_shared_code_invalidates_the_cache(module, monkeypatch):
    call_afresh(module.add)
    module.OFFSET = 10
    monkeypatch.setattr(disk_cache, "_hash_shared_inputs", lambda: "next-release")
    assert call_afresh(module.add) == (12, False)


@pytest.mark.parametrize("has_home", [True, False])
def test_no_other_directory_is_used(module, cache_directory, monkeypatch, has_home):
    def raise_no_home(_):
        raise RuntimeError("could not determine the home directory")

    # Permissions do not stop root, but a file in the directory's place does.
    cache_directory.write_bytes(b"")
    if not has_home:
        monkeypatch.setattr(numba.config, "CACHE_DIR", "")
        monkeypatch.setattr(disk_cache, "user_cache_path", raise_no_home)
    assert call_afresh(module.add) == (3, False)
    module.OFFSET = 10
    assert call_afresh(module.add) == (12, False)
