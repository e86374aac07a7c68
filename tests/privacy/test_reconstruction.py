"""A reader who knows the design tries to rebuild each patient's arm and outcome from a bundle."""

import json
import zipfile
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import trialtest
from tests.privacy.factories import ARMS, DESIGNS, STATE_SIZE, build_protocol, draw_table
from tests.stability.record import RECORDS
from trialtest.audit import run, wheel
from trialtest.audit.bundle import bundle
from trialtest.inference.disclosure import Resolution

CASES = pytest.mark.parametrize(
    ("design_name", "patient_count"), [(name, n) for name in DESIGNS for n in (30, 150, 1000)]
)
BUNDLE_FILES = {
    "contents.json", "manifest.json", "protocol.yaml", "readme.txt", "report.html",
    "requirements.txt", "results.json", wheel.NAME,
}  # fmt: skip


@dataclass
class Candidates:
    """Histories that fit the results so far. A choice is 2 × arm + outcome."""

    states: np.ndarray
    active_probability_sums: np.ndarray
    parents: np.ndarray
    choices: np.ndarray

    def select(self, indices):
        return Candidates(*(array[indices] for array in vars(self).values()))


def reconstruct(results, compute_probability, width=300):
    """Return arms and outcomes, by a beam search for a history that gives the same results."""
    allocation, rng = results["conduct"]["allocation"], np.random.default_rng(0)
    totals = [results["endpoints"]["y"]["arms"][arm] for arm in ARMS]
    final_state = [n for arm in totals for n in (arm["patients"] - arm["events"], arm["events"])]
    empty = np.zeros(1, int)
    beam, steps, start = Candidates(np.zeros((1, STATE_SIZE), int), empty, empty, empty), [], 0
    for stop, share, mean in zip(
        allocation["patients"],
        allocation["shares"]["active"],
        allocation["probabilities"]["active"],
        strict=True,
    ):
        active_count = round(share * stop)
        beam.active_probability_sums = np.zeros(len(beam.states))
        for position in range(start, stop):
            parents, choices = np.divmod(np.arange(STATE_SIZE * len(beam.states)), STATE_SIZE)
            probability = compute_probability(beam.states)[parents]
            states = beam.states[parents] + np.eye(STATE_SIZE, dtype=int)[choices]
            sums = beam.active_probability_sums[parents] + probability
            likelihood = np.where(choices >= 2, probability, 1 - probability)
            active = states[:, 2:].sum(axis=1)
            # Lower is better. A soft penalty keeps the beam from dying out.
            penalty = 1e6 * (likelihood <= 0) + np.maximum(states - final_state, 0).sum(axis=1)
            penalty += 1e3 * np.maximum(active - active_count, 0)
            penalty += 1e3 * np.maximum(position + 1 - active - (stop - active_count), 0)
            if position + 1 == stop and mean is not None:
                penalty += 10 * abs(sums / (stop - start) - mean)
            # The Gumbel trick breaks ties by sampling in proportion to the likelihood.
            noise = np.log(np.maximum(likelihood, 1e-9)) + rng.gumbel(size=len(parents))
            best = np.lexsort([-noise, penalty.round(6)])[:width]
            best = best[penalty[best] <= penalty.min() + (1e-6 if stop - start == 1 else 100)]
            steps.append(beam := Candidates(states, sums, parents, choices).select(best))
        start = stop
    index, history = 0, []
    for step in reversed(steps):
        history.append(step.choices[index])
        index = step.parents[index]
    return np.divmod(history[::-1], 2)


def score_guess(guess, truth, group_ends):
    """Return the z-score of the correct guesses, against shuffling the guesses in each group."""
    excess = variance = 0.0
    for guessed, actual in np.split(np.array([guess, truth]), group_ends[:-1], axis=1):
        excess += ((guessed - guessed.mean()) * actual).sum()
        variance += guessed.var() * actual.var() * len(actual) ** 2 / (len(actual) - 1)
    return excess / np.sqrt(variance)


def build_case(design_name, patient_count):
    design, compute_probability = DESIGNS[design_name]
    table = draw_table(compute_probability, patient_count)
    truth = (table["arm"] == "active").to_numpy(int), table["y"].to_numpy()
    return build_protocol(design), table, truth, compute_probability


def iterate_lists(value):
    if isinstance(value, list):
        yield value
    if isinstance(value, list | dict):
        for child in value.values() if isinstance(value, dict) else value:
            yield from iterate_lists(child)


@CASES
def test_default_bundle_does_not_give_arms_or_outcomes(
    design_name, patient_count, tmp_path, monkeypatch, request
):
    monkeypatch.setattr("platformdirs.user_state_path", lambda *a, **k: tmp_path / "state")
    monkeypatch.setattr(wheel, "build", lambda: b"")
    # The report is rendered from results.json and the protocol, so one real report is enough.
    if (design_name, patient_count) != ("urn", 150):
        request.getfixturevalue("plain_report")
    protocol, table, truth, compute_probability = build_case(design_name, patient_count)
    protocol["characteristics"] = ["id", "seq"]
    trialtest.analyze(protocol, table, workers=1).report(tmp_path, pdf=False)
    with zipfile.ZipFile(bundle(tmp_path, {}).path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}

    assert files.keys() == BUNDLE_FILES
    assert not any(b"SUBJ-" in content for content in files.values())
    results = json.loads(files["results.json"])
    group_ends = results["conduct"]["allocation"]["patients"]
    assert min(np.diff([0, *group_ends])) >= 10
    # No other list has an element for each patient. These two come from the design and replays.
    del results["conduct"]["updated_before"], results["analyses"]["primary"]["distribution"]
    for content in (results, json.loads(files["manifest.json"])):
        assert max(map(len, iterate_lists(content))) <= max(5, patient_count / 10)
    for guess, actual in zip(reconstruct(results, compute_probability), truth, strict=True):
        assert score_guess(guess, actual, group_ends) < 3
        # No better than giving everyone the more frequent value, to three standard errors.
        majority_share = max(actual.mean(), 1 - actual.mean())
        assert (guess == actual).mean() < majority_share + 1.5 / np.sqrt(patient_count)


@CASES
def test_same_search_succeeds_on_per_patient_allocation(design_name, patient_count, monkeypatch):
    protocol, table, (arms, outcomes), compute_probability = build_case(design_name, patient_count)
    resolution = Resolution(coarsened=False, group_ends=tuple(range(1, patient_count + 1)))
    monkeypatch.setattr(run, "compute", partial(run.compute, resolution=resolution))
    results = trialtest.analyze(protocol, table, workers=1).to_dict()
    guessed_arms, guessed_outcomes = reconstruct(results, compute_probability)
    assert (guessed_arms == arms).all()
    assert score_guess(guessed_arms, arms, [patient_count]) > 3
    # Blocks ignore the outcomes, and the greedy rule shows only which arm leads.
    if design_name == "urn":
        assert (guessed_outcomes == outcomes).all()


def test_run_with_per_patient_allocation_is_bundled_only_as_patient_data(tmp_path):
    stored_run, archive = RECORDS / "0.1.0/thompson/run", tmp_path / "bundle.zip"
    with pytest.raises(trialtest.TrialtestError, match="disclose patients' arms"):
        bundle(stored_run, {}, out=archive)
    assert not archive.exists()
