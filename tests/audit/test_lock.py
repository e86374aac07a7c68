import hashlib
import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.audit.conftest import PROTOCOL, edit, edit_json, read_json
from trialtest import Protocol, ProtocolError, analyze
from trialtest.audit.meaning import changes, meaning_of
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.loader import load

BLOCKS = "algorithm: permuted-blocks, block_sizes: [4]"
GREEDY = "algorithm: epsilon-greedy, adapts_on: pain, epsilon: "


def meaning(text):
    return meaning_of(load(YAML(typ="safe").load(text)).protocol, Path())


def test_the_hash_is_of_the_documented_json():
    keys = YAML(typ="safe").load(PROTOCOL)
    del keys["data"]["file"]
    keys["data"]["order"] = ["seq"]
    text = json.dumps(keys, sort_keys=True, separators=(",", ":"))
    assert meaning(PROTOCOL).sha256 == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(
    ("place", "one", "other"),
    [
        ("seed: 7", "seed: 7", "seed:   7  # a comment"),
        ("subject: id, order: seq", "subject: id, order: seq", "order: [seq], subject: id"),
        ("file: data/trial.csv, ", "", "file: /elsewhere/other.csv, "),
        ("alpha: 0.025", "alpha: 0.025", "alpha: 2.5e-2\n    shuffle: false\n    method: replay"),
        ("alpha: 0.025", "alpha: 0.025", "alpha: 0.025\n    compare: [active, placebo]"),
        ("alpha: 0.025", "alpha: 0.025", "alpha: 0.025\n    effect: difference"),
        ("seed: 7", "seed: 7", "seed: 7\nreport: {paper: a4, document: {status: Final}}"),
        (BLOCKS, BLOCKS, BLOCKS + ", strata: [], ratio: {active: 1, placebo: 1}"),
        (BLOCKS, GREEDY + "1", GREEDY + "1.0, burn_in: {patients: 0}, delay: {patients: 0}"),
        (
            BLOCKS,
            GREEDY + "0.1, burn_in: 8",
            GREEDY + "0.1, burn_in: {patients: 8, design: {algorithm: simple}}",
        ),
    ],
)
def test_spelling_does_not_count(place, one, other):
    assert place in PROTOCOL
    hashes = {meaning(PROTOCOL.replace(place, text)).sha256 for text in (one, other)}
    assert len(hashes) == 1


@pytest.mark.parametrize(
    ("before", "after", "key"),
    [
        ("seed: 7", "seed: 8", "seed"),
        ("0.025", "0.0250000001", "analyses.primary.alpha"),
        ("0.025", "0.025\n    compare: [placebo, active]", "analyses.primary.compare"),
        ("[placebo, active]", "[active, placebo]", "arms"),
        ("[4]", "[4], ratio: {active: 3, placebo: 1}", "design.ratio"),
        ("arm: arm", "arm: arm, where: {file: a}", "data.where"),
        ("better: lower", "better: higher", "endpoints.pain.better"),
    ],
)
def test_meaning_counts(before, after, key):
    old, new = meaning(PROTOCOL), meaning(PROTOCOL.replace(before, after))
    assert old.sha256 != new.sha256
    assert [change.key for change in changes(old, new)] == [key]


class LaterAnalysis(Analysis):
    added: float = 0.5
    script: str | None = None

    def code_files(self):
        return [self.script] if self.script else []


def in_a_later_release(**keys):
    protocol = Protocol.model_validate(YAML(typ="safe").load(PROTOCOL))
    analysis = LaterAnalysis(**protocol.analyses[0].model_dump(), **keys)
    return protocol.model_copy(update={"analyses": (analysis,)})


def test_a_later_parameter_counts_only_when_it_is_used():
    assert meaning_of(in_a_later_release(), Path()).sha256 == meaning(PROTOCOL).sha256
    assert meaning_of(in_a_later_release(added=1), Path()).sha256 != meaning(PROTOCOL).sha256


def test_code_counts_but_not_its_line_ends(tmp_path):
    hashes = []
    for source in (b"x = 1\n", b"x = 1\r\n", b"x = 2\n"):
        (tmp_path / "rule.py").write_bytes(source)
        hashes.append(meaning_of(in_a_later_release(script="rule.py"), tmp_path).sha256)
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_changed_protocol_is_refused_everywhere(study, cli):
    assert meaning(PROTOCOL).sha256 in cli("lock", study.protocol).out
    locked = study.lock.read_bytes()
    assert "already locked" in cli("lock", study.protocol).out
    edit(study.protocol, "0.025", "0.05")
    for command in (["run"], ["validate"], ["lock"], ["export", "replays"]):
        refusal = cli(*command, study.protocol, status=2).err
        assert "analyses.primary.alpha: 0.025 -> 0.05" in refusal
    with pytest.raises(ProtocolError, match="differs from its lock"):
        analyze(study.protocol)
    assert study.lock.read_bytes() == locked
    assert not study.out.exists()


def test_amendments_form_a_chain(study, cli):
    assert "not locked" in cli("amend", study.protocol, "--reason", "x", status=2).err
    cli("lock", study.protocol)
    assert "does not differ" in cli("amend", study.protocol, "--reason", "x", status=2).err
    edit(study.protocol, "seed: 7", "seed: 8")
    assert "--reason" in cli("amend", study.protocol, "--reason", " ", status=2).err
    cli("amend", study.protocol, "--reason", "Ошибка", "--author", "Statistician", "--unblinded")
    edit(study.protocol, "0.025", "0.05")
    cli("amend", study.protocol, "--reason", "Agreed level")
    first, second, third = read_json(study.lock)["entries"]
    assert [second[key] for key in ("reason", "author", "unblinded", "changed")] == [
        "Ошибка", "Statistician", True, ["seed"],
    ]  # fmt: skip
    assert third["unblinded"] is None
    assert [e["previous_sha256"] for e in (second, third)] == [first["sha256"], second["sha256"]]
    assert "2 amendments" in cli("validate", study.protocol).out


@pytest.mark.parametrize(
    "tamper",
    [
        lambda lock: lock["entries"][1].update(reason="Another"),
        lambda lock: lock["entries"].pop(1),
        lambda lock: lock["entries"].pop(0),
        lambda lock: lock["entries"][2]["protocol"].update(keys={}),
        lambda lock: lock.clear(),
    ],
)
def test_a_broken_chain_is_refused(finished, cli, tamper):
    edit_json(finished.lock, tamper)
    assert "protocol.yaml.lock" in cli("run", finished.protocol, status=2).err


@pytest.mark.parametrize("other", ["{k: 1.0}", "{k: true}", "{k: 1, j: null}"])
def test_a_parameter_that_only_python_tells_apart_can_be_amended(study, cli, other):
    (study.folder / "rule.py").write_text("")
    edit(study.protocol, BLOCKS, "algorithm: custom, file: rule.py, parameters: {k: 1}")
    cli("lock", study.protocol)
    edit(study.protocol, "{k: 1}", other)
    assert "design.parameters" in cli("validate", study.protocol, status=2).err
    cli("amend", study.protocol, "--reason", "Another value")
    cli("validate", study.protocol)
