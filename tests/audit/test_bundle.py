import base64
import hashlib
import io
import os
import subprocess
import sys
import zipfile
from importlib import metadata

import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.audit.conftest import edit, edit_json, read_json
from trialtest.audit import environment, wheel


def unpack(archive, folder):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder)
        return {name: opened.read(name) for name in opened.namelist()}


def test_a_bundle_repeats_and_holds_no_patient_or_path(finished, cli, tmp_path):
    cli("bundle", finished.out)
    os.utime(finished.out / "results.json", (0, 0))
    cli("bundle", finished.out, "--out", tmp_path / "again.zip")
    assert (tmp_path / "again.zip").read_bytes() == (finished.out / "bundle.zip").read_bytes()
    files = unpack(tmp_path / "again.zip", tmp_path / "far" / "unpacked")
    assert files["protocol.yaml"] == finished.protocol.read_bytes()
    assert files["protocol.yaml.lock"] == finished.lock.read_bytes()
    assert b"\nnumpy==" in files["requirements.txt"]
    assert b"pytest" not in files["requirements.txt"]
    assert files["readme.txt"].count(b"\n") < 60
    for content in files.values():
        assert b"SUBJ-" not in content
        assert tmp_path.name.encode() not in content

    assert "--data" in cli("verify", tmp_path / "far", status=2).err
    cli("verify", tmp_path / "far", "--data", finished.data)
    (tmp_path / "far" / "unpacked" / wheel.NAME).write_bytes(b"other")
    assert wheel.NAME in cli("verify", tmp_path / "far", status=1).differences[0]


def test_a_bundle_with_data_stands_alone(finished, cli, tmp_path):
    cli("bundle", finished.out, "--with-data")
    home = tmp_path / "unpacked"
    unpack(finished.out / "bundle.zip", home)
    finished.data.unlink()
    cli("verify", home)
    cli("run", home / "protocol.yaml", "--out", tmp_path / "again")
    assert read_json(tmp_path / "again" / "results.json") == read_json(home / "results.json")
    edit(home / "protocol.yaml", "0.025", "0.05")
    assert "alpha" in cli("verify", home, status=1).out


def test_an_absolute_path_in_the_protocol_stays_behind(study, cli, plain_report, tmp_path):
    edit(study.protocol, "data/trial.csv", f"'{study.data}'")
    cli("lock", study.protocol)
    cli("run", study.protocol)
    assert "absolute path" in cli("bundle", study.out, "--with-data").err
    files = unpack(study.out / "bundle.zip", tmp_path / "unpacked")
    assert not any(tmp_path.name.encode() in content for content in files.values())
    assert "protocol.yaml: means what it did" in cli("verify", tmp_path / "unpacked").out


def test_a_run_that_would_not_verify_is_not_bundled(finished, cli):
    edit(finished.protocol, "seed: 7", "seed: 8")
    assert "seed: 7 -> 8" in cli("bundle", finished.out, status=2).err
    assert not (finished.out / "bundle.zip").exists()


def test_another_release_reruns_before_it_bundles(finished, cli):
    manifest = finished.out / "manifest.json"
    edit_json(manifest, lambda m: m["environment"].update(source_sha256="0"))
    assert "repeats its results" in cli("bundle", finished.out).err
    finished.data.unlink()
    assert "data are needed" in cli("bundle", finished.out, status=2).err


@pytest.mark.parametrize("name", ["../outside", "/outside", "C:outside"])
def test_a_bundle_names_no_file_outside_itself(finished, cli, tmp_path, name):
    cli("bundle", finished.out)
    unpack(finished.out / "bundle.zip", tmp_path / "b")
    edit_json(tmp_path / "b" / "contents.json", lambda c: c["locations"].update(protocol=name))
    assert "outside the bundle" in cli("verify", tmp_path / "b", status=1).out


def test_the_wheel_is_whole_and_imports(tmp_path):
    files = unpack(io.BytesIO(wheel.build()), tmp_path)
    (record,) = (name for name in files if name.endswith("/RECORD"))
    rows = [row.split(",") for row in files[record].decode().splitlines()]
    assert [row[0] for row in rows] == list(files)
    for name, digest, size in rows[:-1]:
        stated = base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=")
        assert (stated, int(size)) == (hashlib.sha256(files[name]).digest(), len(files[name]))
    assert "trialtest/templates/__init__.py" in files
    code = "import trialtest.cli as c; print(c.__file__)"
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.startswith(str(tmp_path))


def test_joined_tables_and_the_sponsor_s_files_go_with_it(study, cli, plain_report, tmp_path):
    frame = pd.read_csv(study.data)
    frame.drop(columns="pain").to_csv(study.data, index=False)
    scores = tmp_path / "trial.csv"
    frame[["id", "pain"]].to_csv(scores, index=False)
    (study.folder / "look").mkdir()
    (study.folder / "look" / "custom.css").write_text("h1 {color: navy}")
    edit(study.protocol, "arm: arm}", "arm: arm, tables: {scores: {}}}\nreport: {templates: look}")
    edit(study.protocol, "column: pain", "column: pain, table: scores")
    cli("run", study.protocol, "--table", f"scores={scores}")
    assert "trial.csv (scores): is the file" in cli("verify", study.out).out

    cli("bundle", study.out, "--with-data")
    files = unpack(study.out / "bundle.zip", tmp_path / "unpacked")
    assert {study.data.read_bytes(), scores.read_bytes()} <= set(files.values())
    assert "look/custom.css" in files
    cli("verify", tmp_path / "unpacked")
    edit(scores, "SUBJ-900,", "SUBJ-900,1")
    assert "(scores): is not the file" in cli("verify", study.out, status=1).out


@pytest.mark.parametrize(
    ("sys_platform", "platform_system", "os_name"),
    [("win32", "Windows", "nt"), ("darwin", "Darwin", "posix"), ("linux", "Linux", "posix")],
)
def test_pins_cover_every_platform(sys_platform, platform_system, os_name):
    markers = {"sys_platform": sys_platform, "platform_system": platform_system, "os_name": os_name}
    pins = environment.current().packages
    required = {
        canonicalize_name(requirement.name)
        for name in ("trialtest", *pins)
        for requirement in map(Requirement, metadata.requires(name) or ())
        if requirement.marker is None or requirement.marker.evaluate(markers | {"extra": ""})
    }
    assert required <= pins.keys()


def test_default_installation_pins_no_pre_release():
    pins = environment.current().packages
    assert [name for name, version in pins.items() if Version(version).is_prerelease] == []


def test_pins_are_those_of_the_packed_wheel(finished, cli, tmp_path):
    manifest = finished.out / "manifest.json"
    edit_json(manifest, lambda m: m["environment"]["packages"].update(jinja2="1.0rc1"))
    assert "pins the pre-release jinja2 1.0rc1" in cli("bundle", finished.out).err
    edit_json(manifest, lambda m: m["environment"].update(source_sha256="0"))
    cli("bundle", finished.out)
    pins = unpack(finished.out / "bundle.zip", tmp_path / "unpacked")["requirements.txt"]
    assert f"jinja2=={metadata.version('jinja2')}\n".encode() in pins
