import json

import jsonschema
import numpy as np
import pytest

from trialtest.errors import Problem, ProtocolError
from trialtest.protocol.loader import json_schema, load

VALID = """\
format: 1
study: {id: 2027-01-02}
seed: 100_000
arms: [001, 1.10, No, None, null, true]
data: {subject: id, order: 1, arm: arm}
endpoints:
  pain: {type: continuous, column: 1e3, better: lower}
design:
  algorithm: permuted-blocks
  block_sizes: [6]
analyses:
  - id: 1.10
    endpoint: pain
    compare: [1.10, 001]
    statistic: studentized
    alternative: greater
    alpha: 1e-3
    resamples: 1e5
"""


@pytest.fixture
def file(tmp_path):
    def write(*changes, text=VALID):
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (path := tmp_path / "p.txt").write_text(text, "utf-8")
        return path

    return write


def refusal(source):
    with pytest.raises(ProtocolError) as caught:
        load(source)
    return str(caught.value)


def test_the_schema_decides_what_is_text(file):
    loaded = load(path := file())
    protocol, analysis = loaded.protocol, loaded.protocol.analyses[0]
    assert protocol.arms == ("001", "1.10", "No", "None", "null", "true")
    assert (protocol.study.id, protocol.data.order) == ("2027-01-02", ("1",))
    assert (protocol.seed, protocol.endpoints["pain"].column) == (100_000, "1e3")
    assert (analysis.id, analysis.compare) == ("1.10", ("1.10", "001"))
    assert (analysis.alpha, analysis.resamples) == (0.001, 100_000)
    assert loaded.content == path.read_bytes()
    assert "line 17: analyses[0].alpha: No." in str(
        loaded.refuse([Problem(("analyses", 0, "alpha"), "No.")])
    )


def test_every_source_gives_the_same_protocol(file):
    protocol = load(file(("{id: 2027-01-02}", "{id: A, title: 🧪}"))).protocol
    tree = protocol.model_dump(mode="json")
    jsonschema.validate(tree, json_schema())
    assert load(tree | {"seed": np.int64(100_000), "design": protocol.design}).protocol == protocol
    assert load(protocol).protocol is protocol
    path = file(text=json.dumps(tree, indent="\t"))
    assert load(path).protocol == protocol
    path.write_text(json.dumps(tree), "utf-16")
    assert load(str(path)).protocol == protocol


def test_aliases_and_merges(file):
    path = file(("  - id", "  - &first\n    id"), ("1e5\n", "1e5\n  - {<<: *first, id: b}\n"))
    first, second = load(path).protocol.analyses
    assert second == first.model_copy(update={"id": "b"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("alpha", "alpah", "line 17: analyses[0].alpah: Unknown key. Did you mean 'alpha'?"),
        ("greater", "grater", "Did you mean 'greater'?"),
        ("permuted-", "permuted_", "line 9: design.algorithm: Unknown algorithm 'permuted_blocks'"),
        ("algorithm", "algoritm", "line 9: design.algoritm: Unknown key. Did you mean 'algorithm'"),
        ("block_sizes", "block_size", "design.block_size: Unknown key. Did you mean 'block_sizes'"),
        ("continuous", "continous", "Did you mean 'continuous'?"),
        ("lower}", "lower, levels: [a]}", "`type: continuous` takes no such key"),
        (", better: lower", "", "line 7: endpoints.pain.better: This is required."),
        ("1e5", "exakt", "resamples: Expected a whole number or 'exact', but found 'exakt'. Did"),
        ("1e5", "0", "line 18: analyses[0].resamples: Must be at least 1, not 0."),
        ("1e5", "1e12", "Must be at most"),
        ("1e5", "99.5", "Expected a whole number"),
        ("1e-3", "5%", "without quotes, commas or %"),
        ("1e-3", ".nan", "Expected a number"),
        ("100_000", "true", "line 3: seed: Expected a whole number, but found true."),
        ("[6]", "[6, x]", "line 10: design.block_sizes[1]: Expected a whole number"),
        (
            "[6]\n",
            "[6]\n  block_sizes: [12]\n",
            "line 11: design.block_sizes: This key is repeated",
        ),
        ("  algorithm", "\talgorithm", "line 9: This is not valid YAML"),
        ("100_000", "!!python/name:len", "has no meaning"),
        ("1e5\n", "1e5\n---\na: 1\n", "second document"),
        ("lower}", "lower, table: adqs}", "endpoints.pain.table: No such table"),
        ("lower}", "lower, visit: v, visits: [a], target_visit: b}", "not among `visits`"),
        ("arm}", "arm, arm_codes: {A: Non}}", "Did you mean 'None'?"),
        ("arm}", "arm, date_formats: {1: dd/mm/yyyy}}", "Give a pattern"),
        ("arm}", "arm, date_formats: {day: days}}", "No key reads this column"),
        ("arm}", "arm, where: {age: {atleast: 3}}}", "data.where.age.atleast: Unknown key. Did"),
    ],
)
def test_one_fault_gives_one_message(file, old, new, message):
    text = refusal(path := file((old, new)))
    assert text.startswith(str(path)) and message in text and "\n" not in text


def test_all_problems_come_at_once(file):
    changes = [
        ("seed: 100_000\n", "seed: -1\nseed: 2\n"),
        ("lower", "less"),
        ("[6]", "[0]"),
        ("endpoint: pain", "endpoint: pian"),
        ("alternative", "alternativ"),
        ("1e-3", "5"),
    ]
    lines = refusal(file(*changes)).splitlines()
    assert lines[0] == "The protocol has 7 problems:"
    numbers = [int(line.split(", line ")[1].split(":")[0]) for line in lines[1:]]
    assert numbers == [3, 4, 8, 11, 14, 17, 18]
    assert "Did you mean 'pain'?" in lines[5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no protocol"),
        ("id,arm\n1,a\n", "no protocol"),
        ("\0", "not YAML"),
        ("#" * 2**20 + "\n", "at most 1 MiB"),
        ("[" * 10_000, "levels deep"),
        ("a: &a [*a]", "no complete anchor"),
        ("a: &a 1\nb: [" + "*a," * 1001 + "]", "1,000 aliases"),
        (
            "a0: &0 [x]\n" + "".join(f"a{i + 1}: &{i + 1} [*{i}, *{i}]\n" for i in range(50)),
            "values",
        ),
        ("a0: &0 [x]\n" + "".join(f"a{i + 1}: &{i + 1} [*{i}]\n" for i in range(50)), "deep"),
    ],
    ids=range(9),
)
def test_what_is_no_protocol(file, text, message):
    assert message in refusal(file(text=text))


def test_other_sources_that_are_no_protocol(tmp_path):
    assert "Cannot read" in refusal(tmp_path / "absent.yaml")
    assert "no protocol" in refusal(None)
    loop = {}
    loop["study"] = loop
    assert "levels deep" in refusal(loop)


def places(node, key=()):
    members = node.items() if isinstance(node, dict) else enumerate(node)
    for name, value in members:
        yield node, name
        if isinstance(value, dict | list):
            yield from places(value, (*key, name))


@pytest.mark.parametrize("wrong", [None, "?", -1, 1e300, True, [], [[1]], {}, {"?": None}])
def test_any_wrong_value_is_refused_in_plain_words(file, wrong):
    tree = load(file()).protocol.model_dump(mode="json")
    refused = 0
    for parent, name in list(places(tree)):
        right, parent[name] = parent[name], wrong
        try:
            load(tree)
        except ProtocolError as error:
            refused += 1
            for jargon in ("Input should", "function-", "tagged", "constrained", "0 problems"):
                assert jargon not in str(error).replace("10 problems", "")
        parent[name] = right
    assert refused > 20


def test_a_value_in_place_of_keys_is_told_the_keys(file):
    bare = file(("alpha: 1e-3", "alpha: 1e-3\n    confidence_interval: 0.95"))
    assert "but found 0.95. The keys are: level, " in refusal(bare)


def test_a_key_that_is_not_indented_is_told_its_place(file):
    assert "Move it under `design`" in refusal(file(("  block_sizes", "block_sizes")))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("event: e, event_value: Died", "non_event_value: Missing"),
        ("event: e, event_value: [a, b], non_event_value: b", "'b' is listed twice"),
        ("censored: c, event_value: a, non_event_value: b", "under `event`"),
    ],
)
def test_the_codes_of_a_status_are_complete_and_distinct(file, keys, message):
    times = ("continuous, column: 1e3", f"time-to-event, time: t, {keys}")
    assert message in refusal(file(times, ("studentized", "log-rank")))
