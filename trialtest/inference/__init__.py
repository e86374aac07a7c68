"""Tests, intervals, multiplicity and baselines: from a protocol and a trial to results."""

from trialtest.compiled.stream import STREAM
from trialtest.inference.conduct import with_dummy_arms
from trialtest.inference.dry_run import build_dry_run_trial
from trialtest.inference.export import ReplayBatch, export_replays
from trialtest.inference.study import analyze_trial, check_trial

__all__ = [
    "STREAM",
    "ReplayBatch",
    "analyze_trial",
    "build_dry_run_trial",
    "check_trial",
    "export_replays",
    "with_dummy_arms",
]
