import json
import random
from dataclasses import dataclass
from pathlib import Path

import pytest

from trialtest.audit.manifest import Fingerprint
from trialtest.cli import main

PROTOCOL = """\
format: 1
study: {id: DEMO-01, title: A simulated trial}
seed: 7
arms: [placebo, active]
data: {file: data/trial.csv, subject: id, order: seq, arm: arm}
endpoints:
  pain: {type: continuous, column: pain, better: lower}
design: {algorithm: permuted-blocks, block_sizes: [4]}
analyses:
  - id: primary
    endpoint: pain
    statistic: mean-difference
    alternative: less
    alpha: 0.025
    resamples: 500
    baselines: []
"""


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def differences(self):
        return [line for line in self.out.splitlines() if line.startswith("DIFFERS")]


@pytest.fixture
def cli(capsys):
    def call(*words, status=0):
        with pytest.raises(SystemExit) as exited:
            main([str(word) for word in words])
        outcome = Outcome(exited.value.code, *capsys.readouterr())
        assert outcome.status == status, outcome.out + outcome.err
        return outcome

    return call


@dataclass
class StudyFolder:
    folder: Path

    def __post_init__(self):
        self.protocol = self.folder / "protocol.yaml"
        self.lock = self.folder / "protocol.yaml.lock"
        self.data = self.folder / "data" / "trial.csv"
        self.out = self.folder / "reports" / "demo-01"


def write_study(folder, arms=("placebo", "active")):
    study, draw = StudyFolder(folder), random.Random(1)
    study.data.parent.mkdir(parents=True)
    study.protocol.write_text(PROTOCOL, encoding="utf-8")
    assigned = [arm for _ in range(6) for arm in draw.sample(arms * 2, 4)]
    rows = [
        f'SUBJ-{900 + i},{i},"{arm}",{draw.randrange(100) / 10}' for i, arm in enumerate(assigned)
    ]
    study.data.write_text("\n".join(["id,seq,arm,pain", *rows, ""]), encoding="utf-8")
    return study


@pytest.fixture(autouse=True)
def private_state(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_state_path", lambda *a, **k: tmp_path / "state")
    monkeypatch.setenv("TRIALTEST_DEBUG", "1")


@pytest.fixture
def study(tmp_path, monkeypatch):
    study = write_study(tmp_path / "study")
    monkeypatch.chdir(study.folder)
    return study


@pytest.fixture
def finished(study, cli, plain_report):
    """A study that was locked, amended twice and run."""
    cli("lock", study.protocol)
    for before, after in (("500", "600"), ("600", "700")):
        edit(study.protocol, f"resamples: {before}", f"resamples: {after}")
        cli("amend", study.protocol, "--reason", f"Raise to {after}", "--blinded")
    cli("run", study.protocol)
    return study


def edit(path, before, after):
    text = path.read_text(encoding="utf-8")
    assert before in text
    path.write_text(text.replace(before, after, 1), encoding="utf-8")


def read_json(path):
    return json.loads(path.read_bytes())


def edit_json(path, change):
    content = read_json(path)
    change(content)
    path.write_text(json.dumps(content), encoding="utf-8")


def rehash(out, name):
    new = Fingerprint.of((out / name).read_bytes()).as_written()
    edit_json(out / "manifest.json", lambda manifest: manifest["outputs"].update({name: new}))
    return new["sha256"]


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
