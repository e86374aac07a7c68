"""Records a locked, amended and analysed study that every later release must reproduce.

    python -m tests.stability.record PROTOCOL...

Each protocol and its data are copied to tests/stability/format-1/<release>/<name>, with few
resamples and trials. Record once, at a release. What a published release recorded is never changed.
The keys of its results.json are added to trialtest/audit/result_keys.json.
"""

import json
import re
import shutil
import sys
from pathlib import Path

import trialtest
from trialtest.audit.bundle import PROTOCOL_FILE
from trialtest.audit.locking import amend_protocol, lock_protocol
from trialtest.audit.manifest import Manifest
from trialtest.audit.meaning import code_files, meaning_of
from trialtest.audit.result_keys import KEY_TREES_FILE, build_key_tree
from trialtest.audit.stored import read
from trialtest.data import input_files
from trialtest.protocol.loader import load
from trialtest.results import StudyResults
from trialtest.simulation.tables import table_files

RECORDS = Path(__file__).parent / "format-1"


def record(source, home):
    home.mkdir(parents=True)
    protocol, text = home / PROTOCOL_FILE, source.read_text("utf-8")
    text = re.sub(r"trials: \d+", "trials: 12", re.sub(r"resamples: \d+", "resamples: 199", text))
    protocol.write_text(text, "utf-8")
    loaded = load(source)
    simulated = loaded.protocol.data is None
    if simulated:
        files = table_files(loaded, loaded.protocol.simulation).values()
    else:
        files = input_files(loaded.protocol, loaded.folder).values()
    for path in [*files, *(loaded.folder / name for name in code_files(loaded.protocol))]:
        copy = home / path.relative_to(loaded.folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    if simulated:
        results = trialtest.simulate(protocol).to_dict()
        (home / "simulation.json").write_text(json.dumps(results, ensure_ascii=False), "utf-8")
        return
    loaded = load(protocol)
    earlier = loaded.protocol.model_copy(update={"seed": loaded.protocol.seed ^ 1})
    lock_protocol(protocol, meaning_of(earlier, home))
    amend_protocol(
        protocol, meaning_of(loaded.protocol, home), "An example amendment", "Example", False
    )

    # The reports are large, and they are not what a later release must repeat.
    out = trialtest.analyze(protocol, allow_code=True).report(home / "run", pdf=False)
    (out / "report.html").unlink()
    path = out / "manifest.json"
    manifest = read(Manifest, path)
    outputs = {"results.json": manifest.outputs["results.json"]}
    path.write_bytes(manifest.model_copy(update={"outputs": outputs}).to_bytes())


def record_result_keys():
    trees = json.loads(KEY_TREES_FILE.read_bytes())
    trees[trialtest.__version__] = build_key_tree(StudyResults)
    KEY_TREES_FILE.write_text(json.dumps(trees) + "\n", "utf-8")


if __name__ == "__main__":
    record_result_keys()
    for name in sys.argv[1:]:
        record(Path(name), RECORDS / trialtest.__version__ / Path(name).stem)
