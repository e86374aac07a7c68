"""What a user stored with any release opens in this one, and repeats except for corrections."""

import json

import pytest

import trialtest
from tests.stability.record import RECORDS
from trialtest.audit.attribution import attribute_changes
from trialtest.audit.compare import differences
from trialtest.audit.inputs import read_inputs
from trialtest.audit.lock import check_lock
from trialtest.audit.manifest import Manifest
from trialtest.audit.meaning import meaning_of
from trialtest.audit.stored import read
from trialtest.audit.verify import verify
from trialtest.protocol.loader import load
from trialtest.results import StudyResults

STUDIES = sorted(path.parent for path in RECORDS.glob("*/*/run"))
SIMULATIONS = sorted(path.parent for path in RECORDS.glob("*/*/simulation.json"))

# By fixture, the ids of the corrections that change its results.
EXPECTED_CORRECTIONS = {
    "0.1.0/adverts": [],
    "0.1.0/dose-finding": [],
    "0.1.0/drift": [],
    "0.1.0/ecmo": [],
    "0.1.0/exp3": [],
    "0.1.0/minimization": [],
    "0.1.0/multi-arm": [],
    "0.1.0/multi-stage": [],
    "0.1.0/personalised-dose": [],
    "0.1.0/planning": [],
    "0.1.0/repeated-measures": [],
    "0.1.0/sequential": [],
    "0.1.0/survival": [],
    "0.1.0/thompson": [],
}


def get_fixture_id(directory):
    return f"{directory.parent.name}/{directory.name}"


def test_every_fixture_has_expected_corrections():
    assert sorted(map(get_fixture_id, STUDIES + SIMULATIONS)) == sorted(EXPECTED_CORRECTIONS)


@pytest.mark.parametrize("home", STUDIES, ids=get_fixture_id)
def test_a_stored_study_opens_and_repeats(home):
    loaded = load(home / "protocol.yaml")
    lock = check_lock(loaded.path, meaning_of(loaded.protocol, loaded.folder))
    assert len(lock.entries) == 2
    assert read(StudyResults, home / "run" / "results.json").seed == loaded.protocol.seed
    # A run on a DataFrame is known by this hash alone.
    inputs = read_inputs(loaded.protocol, loaded.folder, None, with_arms=True)
    assert inputs.values_sha256 == read(Manifest, home / "run" / "manifest.json").values_sha256
    findings = verify(home / "run", {}, allow_code=True).findings
    assert not findings.unexplained, "\n".join(map(str, findings.unexplained))
    assert sorted(findings.correction_ids) == sorted(EXPECTED_CORRECTIONS[get_fixture_id(home)])


@pytest.mark.parametrize("home", SIMULATIONS, ids=get_fixture_id)
def test_a_stored_simulation_repeats(home):
    stored = json.loads((home / "simulation.json").read_text(encoding="utf-8"))
    rerun = trialtest.simulate(home / "protocol.yaml").to_dict()
    changes = differences(stored, rerun, same_release=False)
    protocol = load(home / "protocol.yaml").protocol
    attribution = attribute_changes(changes, protocol, home.parent.name, is_simulation=True)
    assert not attribution.unexplained, "\n".join(map(str, attribution.unexplained))
    correction_ids = [correction.id for correction in attribution.explained]
    assert sorted(correction_ids) == sorted(EXPECTED_CORRECTIONS[get_fixture_id(home)])
