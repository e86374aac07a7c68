"""That results repeat, that misuse is refused, and that a change to a finished run is found."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyreadstat

from trialtest.api import analyze
from trialtest.audit.locking import lock_protocol
from trialtest.audit.meaning import meaning_of
from trialtest.audit.verify import verify
from trialtest.compiled.packs import whole_packs
from trialtest.compiled.stream import generators, uniforms
from trialtest.engine.plan import lay_out
from trialtest.engine.sampling import LARGE_BATCH, draw_replays
from trialtest.engine.scheme import Scheme
from trialtest.inference import export_replays
from trialtest.protocol.loader import load
from trialtest.selftest.cases import CASES, Case, history_of, trial_of
from trialtest.selftest.catalogue import ARMS, Keys, adaptive
from trialtest.selftest.checks import Check, Reading, Requirement, refused, same

_CASE = CASES["epsilon-greedy-3"]
_SHAPED = (
    "blocks",
    "random-blocks",
    "minimization",
    "minimization-range-3",
    "epsilon-greedy-3",
    "ucb",
    "thompson-3",
)
_ANALYSES: list[Keys] = [
    {"id": "all", "statistic": "max-t", "resamples": 9001},
    {"id": "pair", "compare": ["C", "A"], "resamples": 9001, "confidence_interval": {"level": 0.9}},
]


def _frame() -> pd.DataFrame:
    rows = enumerate(_CASE.history(60, seed=1))
    return pd.DataFrame({"id": t, "arm": ARMS[arm], "y": record["y"]} for t, (record, arm) in rows)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _stream() -> Iterator[Reading]:
    a, b, c = np.frombuffer(hashlib.sha256(b"1/test/primary").digest(), "<u8", 3).tolist()
    peer = np.random.SFC64()
    state = np.array([a, b, (c + 41) % 2**64, 1], np.uint64)
    peer.state = {**peer.state, "state": {"state": state}}
    expected = (peer.random_raw(1020)[20:] >> np.uint64(12)) / 2**52
    states, drawn = generators("1/test/primary", 40, 3), np.empty((1000, 3))
    for row in drawn:
        uniforms(states, row)
    yield same("numbers equal to NumPy's SFC64", np.count_nonzero(drawn[:, 1] == expected), 1000)
    protocol = Case({"algorithm": "simple"}).protocol({"id": "primary"})
    trial = trial_of(history_of([0, 1] * 500, range(1000)))
    arms = next(export_replays(protocol, trial, "primary", 42)).arms[:, 41]
    yield same(
        "arms of a replay that follow them", np.count_nonzero(arms == (expected >= 0.5)), 1000
    )


def ignores_batches(case: Case, shuffle: bool = False) -> Iterator[Reading]:
    """A large batch has kernels of its own. The other checks meet those for small batches."""
    protocol, patients = case.protocol({"statistic": "max-t", "shuffle": case.deterministic}), 40
    plan = lay_out(protocol.design, protocol.setting(), trial_of(case.history(patients, seed=1)))
    pools = np.zeros(patients, np.int32) if shuffle else None
    scheme = Scheme(plan.rewards, pools=pools, keeps_history=True)
    large = draw_replays(plan, scheme, "batches", 0, whole_packs(LARGE_BATCH // patients)).history
    small = draw_replays(plan, scheme, "batches", 3, 101).history
    assert large is not None and small is not None
    unlike = np.count_nonzero(large[..., 3:104] != small)
    yield same("probabilities that differ between a large batch and a small one", unlike, 0)


def _repeatable() -> Iterator[Reading]:
    frame, protocol = _frame(), _CASE.mapping(*_ANALYSES)
    first = analyze(protocol, frame, 1).to_dict()
    for workers in (2, 5):
        again = analyze(protocol, frame, workers).to_dict()
        yield same(f"hash of the results, {workers} workers", _digest(again), _digest(first))
    again = analyze(protocol, frame.sample(frac=1, random_state=1)).to_dict()
    yield same("with the rows reordered", _digest(again), _digest(first))
    more = analyze(_CASE.mapping({**_ANALYSES[0], "id": "added"}, *_ANALYSES), frame).to_dict()
    del more["analyses"]["added"]
    yield same("with an analysis added", _digest(more["analyses"]), _digest(first["analyses"]))
    other = analyze(_CASE.mapping(*_ANALYSES, seed=2), frame).to_dict()
    yield same("another seed draws anew", other["analyses"] != first["analyses"], True)


def _formats() -> Iterator[Reading]:
    frame, protocol = _frame(), _CASE.mapping(_ANALYSES[0])
    writers: dict[str, Callable[[Path], object]] = {
        "comma.csv": partial(frame.to_csv, index=False),
        "semicolon.csv": partial(frame.to_csv, index=False, sep=";", decimal=","),
        "table.parquet": frame.to_parquet,
        "table.xpt": partial(pyreadstat.write_xport, frame),
    }
    expected = _digest(analyze(protocol, frame).to_dict()["analyses"])
    with TemporaryDirectory() as folder:
        for name, write in writers.items():
            write(path := Path(folder, name))
            found = analyze(protocol, path).to_dict()["analyses"]
            yield same(f"hash of the results from {name}", _digest(found), expected)


def _refusals() -> Iterator[Reading]:
    blocks = Case({"algorithm": "permuted-blocks", "block_sizes": [4]})
    overfull = partial(blocks.analyze, history_of([0, 1, 1, 0, 1, 1, 1, 0], range(8)))
    yield refused("an impossible assignment", overfull, "could not have given patient 7")
    greedy = adaptive("epsilon-greedy", epsilon=0.3)
    history = Case(greedy).history(200, seed=1, effects=[0, 1])
    turned = partial(Case(greedy, higher=False).analyze, history)
    yield refused("the wrong direction", turned, "opposite direction")
    history = sorted(CASES["minimization"].history(300, seed=1), key=lambda row: row[0]["y"] or 0)
    mixed = partial(CASES["minimization"].analyze, history)
    yield refused("the wrong order", mixed, "contradict the design")
    powerless = partial(CASES["ucb"].protocol, {})
    yield refused("a test that could not reject", powerless, "is deterministic")
    frame, run = _frame(), partial(analyze, _CASE.mapping(_ANALYSES[0]))
    twice = pd.concat([frame, frame[:1]])
    yield refused("a subject listed twice", partial(run, twice), "the subject is repeated")
    yield refused("an unknown arm", partial(run, frame.replace("C", "Z")), "'Z'")
    yield refused("an outcome that is no number", partial(run, frame.assign(y="high")), "'high'")


def _audit() -> Iterator[Reading]:
    with TemporaryDirectory() as name:
        protocol, data, out = (Path(name, each) for each in ("protocol.json", "data.csv", "out"))
        _frame().to_csv(data, index=False)
        protocol.write_text(json.dumps(_CASE.mapping(_ANALYSES[0])))
        loaded = load(protocol)
        lock_protocol(protocol, meaning_of(loaded.protocol, loaded.folder))
        analyze(protocol, data).report(out, pdf=False)

        def verdict() -> str:
            return "verified" if verify(out, {}).passed else "differs"

        yield same("the run as it was written", verdict(), "verified")
        edits = {
            "one patient's record": (data, b"\n59,", b"\n60,"),
            "a number in the results": (out / "results.json", b'"p_value": 0.', b'"p_value": 0.0'),
            "the report": (out / "report.html", b"</h1>", b".</h1>"),
            "α": (protocol, b'"alpha": 0.05', b'"alpha": 0.1'),
        }
        for what, (path, before, after) in edits.items():
            original = path.read_bytes()
            path.write_bytes(original.replace(before, after, 1))
            yield same(f"{what} changed", verdict(), "differs")
            if path == protocol:
                rerun = partial(analyze, protocol, data)
                yield refused("a run after that change", rerun, "differs from its lock")
            path.write_bytes(original)


def _installed_files() -> list[metadata.PackagePath]:
    """Empty for an editable install, whose files are meant to change."""
    files = (each.files or [] for each in metadata.distributions(name="trialtest"))
    return [file for file in next(files, []) if file.parts[0] == "trialtest" and file.hash]


def _intact() -> Iterator[Reading]:
    def changed(file: metadata.PackagePath) -> bool:
        assert file.hash
        digest = hashlib.new(file.hash.mode, file.read_binary()).digest()
        return base64.urlsafe_b64encode(digest).decode().rstrip("=") != file.hash.value

    files = _installed_files()
    names = ", ".join(str(file) for file in files if changed(file))
    yield same(f"changed, of {len(files)}", names or "none", "none")


REPEATABLE = Requirement(
    "Repeatability",
    "Results follow from the protocol and the data alone, by the documented random stream.",
    "One simulated three-arm trial is analysed in several ways. A hash is the start of a SHA-256. "
    "The same replays of several designs are drawn in batches of two sizes.",
    [
        Check("stream", _stream),
        Check("one trial", _repeatable),
        Check("file formats", _formats),
        *(Check(f"batches, {name}", partial(ignores_batches, CASES[name])) for name in _SHAPED),
    ],
)
SAFEGUARDS = Requirement(
    "Safeguards",
    "Input that would give a wrong result is refused, and a change to a finished run is found.",
    "Each fault is planted in a simulated trial. For the audit trail, a protocol is locked and "
    "run in a temporary folder, and verified after each change. The files of an "
    "installed wheel are compared with the wheel's own hashes.",
    [
        Check("refusals", _refusals),
        Check("audit trail", _audit),
        *[Check("installed files", _intact)] * bool(_installed_files()),
    ],
)
