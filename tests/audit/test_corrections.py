from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from tests.audit.conftest import PROTOCOL, edit
from trialtest.audit import corrections, environment, run, verify
from trialtest.audit.attribution import attribute_changes
from trialtest.audit.compare import ResultChange
from trialtest.audit.corrections import Correction
from trialtest.errors import DataError, Problem
from trialtest.protocol import validation
from trialtest.protocol.loader import load

EXAMPLE = Correction(
    id="example",
    release="0.2.0",
    summary="An example changes p-values.",
    applies_to_analysis=lambda protocol, analysis: analysis.id == "primary",
    study_keys=("endpoints.*.arms",),
    analysis_keys=("p_value", "confidence_interval"),
    simulation_keys=("scenarios.*.patients",),
    simulation_analysis_keys=("rejection_rate",),
    refusal_pattern="too few events",
)


@pytest.fixture(autouse=True)
def example_correction(monkeypatch):
    monkeypatch.setattr(corrections, "CORRECTIONS", (EXAMPLE,))


@pytest.fixture
def protocol():
    keys = YAML(typ="safe").load(PROTOCOL)
    keys["analyses"] += [keys["analyses"][0] | {"id": name} for name in ("second", "primary.b")]
    keys["multiplicity"] = [{"id": "f", "procedure": "holm", "analyses": ["primary", "second"]}]
    return load(keys).protocol


def get_unexplained_keys(protocol, keys, release="0.1.0", **options):
    changes = [ResultChange(key, 0, 1, tuple(key.split("/"))) for key in keys]
    attribution = attribute_changes(changes, protocol, release, **options)
    return [change.key for change in attribution.unexplained]


def test_only_matching_keys_of_matching_analyses_are_explained(protocol):
    explained = [
        "analyses/primary/p_value",
        "analyses/primary/confidence_interval/lower",
        "analyses/second/adjusted_p_value",
        "analyses/second/reject",
        "families/f/intersections/0/p_value",
        "endpoints/pain/arms/active/mean",
    ]
    unexplained = [
        "analyses/primary/estimate",
        "analyses/primary/baselines/t/p_value",
        "analyses/primary",
        "analyses/second/p_value",
        "analyses/primary.b/p_value",
        "analyses/primary.b/reject",
        "families/f/alpha",
        "seed",
    ]
    assert get_unexplained_keys(protocol, explained + unexplained) == unexplained


def test_family_results_need_a_corrected_member(protocol, monkeypatch):
    keys = ["analyses/second/adjusted_p_value"]
    assert get_unexplained_keys(protocol, keys) == keys
    interval_only = replace(EXAMPLE, analysis_keys=("confidence_interval",))
    monkeypatch.setattr(corrections, "CORRECTIONS", (interval_only,))
    assert get_unexplained_keys(protocol, ["analyses/primary/confidence_interval", *keys]) == keys


def test_simulation_keys_are_attributed_by_scenario_and_design(protocol):
    explained = [
        "scenarios/a/analyses/primary/rejection_rate",
        "scenarios/a/analyses/primary/mc_error/rejection_rate",
        "scenarios/a/analyses/second/rejection_rate",
        "scenarios/a/families/f/any_power",
        "scenarios/a/all_analyses/mc_error/any_power",
        "scenarios/b/designs/equal/analyses/primary/rejection_rate",
        "scenarios/b/mc_error/patients",
    ]
    unexplained = [
        "scenarios/a/analyses/primary/coverage",
        "scenarios/a/analyses/primary.b/rejection_rate",
        "scenarios/a/designs/equal/families/f/any_power",
        "scenarios/b/analyses/second/rejection_rate",
        "sample_size/designs/equal/patients",
    ]
    keys = explained + unexplained
    assert get_unexplained_keys(protocol, keys, is_simulation=True) == unexplained


@pytest.mark.parametrize("release", ["0.2.0", "0.10.0", "not a version"])
def test_correction_explains_only_earlier_releases(protocol, release):
    keys = ["analyses/primary/p_value"]
    assert get_unexplained_keys(protocol, keys, release) == keys


def test_correction_explains_only_matching_protocols(protocol, monkeypatch):
    other = replace(EXAMPLE, applies_to_protocol=lambda protocol: protocol.interim is not None)
    monkeypatch.setattr(corrections, "CORRECTIONS", (other,))
    keys = ["analyses/primary/p_value", "endpoints/pain/arms"]
    assert get_unexplained_keys(protocol, keys) == keys


@pytest.fixture
def earlier_run(study, cli, plain_report, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(environment, "VERSION", "0.1.0")
        patch.setattr(environment, "source_sha256", lambda: "0" * 64)
        cli("run", study.protocol)
    return study


def patch_rerun(monkeypatch, **changes):
    def compute(*arguments, **options):
        results = run.compute(*arguments, **options)
        return results.updated(analyses={"primary": results.analyses["primary"].updated(**changes)})

    monkeypatch.setattr(verify, "compute", compute)


def test_verify_names_the_correction_and_the_remedy(earlier_run, cli, monkeypatch):
    patch_rerun(monkeypatch, p_value=0.123)
    output = cli("verify", earlier_run.out, status=1).out
    assert "correction example of trialtest 0.2.0: An example changes p-values." in output
    conclusion = output.splitlines()[-1]
    assert conclusion.startswith("NOT VERIFIED")
    assert "after trialtest 0.1.0: example." in conclusion
    assert "bundle" in conclusion
    assert "no correction explains" not in output


def test_verify_lists_unexplained_keys_separately(earlier_run, cli, monkeypatch):
    patch_rerun(monkeypatch, p_value=0.123, statistic=9.0)
    output = cli("verify", earlier_run.out, status=1).out
    corrected, unexplained = output.split("no correction explains these keys")
    assert "primary.p_value" in corrected
    assert "primary.statistic" not in corrected
    assert "primary.statistic" in unexplained
    assert "other differences that no correction explains" in unexplained


def test_correction_does_not_explain_changed_inputs(earlier_run, cli, monkeypatch):
    patch_rerun(monkeypatch, p_value=0.123)
    edit(earlier_run.data, "SUBJ-900", "SUBJ-100")
    assert "correction" not in cli("verify", earlier_run.out, status=1).out


@pytest.mark.parametrize(("message", "is_explained"), [("too few events", True), ("other", False)])
@pytest.mark.parametrize("stage", ["protocol", "analysis"])
def test_correction_explains_a_refused_rerun(
    earlier_run, cli, monkeypatch, stage, message, is_explained
):
    def raise_error(*arguments, **options):
        raise DataError(message)

    if stage == "protocol":
        monkeypatch.setattr(validation, "cross_checks", lambda protocol: [Problem((), message)])
    else:
        monkeypatch.setattr(verify, "compute", raise_error)
    outcome = cli("verify", earlier_run.out, status=1)
    (difference,) = outcome.differences
    assert "was refused" in difference
    assert ("after trialtest 0.1.0: example." in outcome.out) == is_explained
