"""Counts the replays of a protocol's analyses, to estimate how long they take."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from trialtest.engine.duration import estimate_duration
from trialtest.engine.executor import Progress, Runner
from trialtest.protocol import Protocol
from trialtest.protocol.analysis import Analysis

# Typical numbers of tests. The search for an interval's limits depends on the data.
_TESTS_PER_INTERVAL = 20
_TESTS_PER_TIPPING_TABLE = 10


def _plan_tests(analysis: Analysis, arm_count: int) -> list[int]:
    """Return the number of replays in each test that the analysis is expected to run, in order."""
    if not isinstance(analysis.resamples, int):
        return []
    tests = [analysis.resamples]
    if interval := analysis.confidence_interval:
        default = analysis.resamples if analysis.method == "replay" else None
        tests += [analysis.interval_resamples(interval.resamples or default)] * _TESTS_PER_INTERVAL
    for request, test_count in (
        (analysis.prediction_interval, _TESTS_PER_INTERVAL * arm_count),
        (analysis.tipping_point, _TESTS_PER_TIPPING_TABLE),
    ):
        if request:
            tests += [analysis.interval_resamples(request.resamples)] * test_count
    return tests


@contextmanager
def track_workload(protocol: Protocol, runner: Runner) -> Iterator[dict[str, Runner]]:
    """Yield a runner for each analysis id. Their progress feeds one estimate of the duration."""
    plans = {each.id: _plan_tests(each, len(protocol.arms)) for each in protocol.analyses}
    if (progress := runner.progress) is None:
        yield dict.fromkeys(plans, runner)
        return
    completed_replays = 0.0

    def build_callback(tests: list[int]) -> Progress:
        test_index, previous_share = 0, 0.0

        def record_progress(label: str, share: float) -> None:
            nonlocal completed_replays, test_index, previous_share
            progress(label, share)
            # The share starts again with each test.
            if share <= previous_share or previous_share == 1:
                test_index, previous_share = test_index + 1, 0.0
            if tests:
                replay_count = tests[min(test_index, len(tests) - 1)]
                completed_replays += (share - previous_share) * replay_count
                estimator.record_work(completed_replays)
            previous_share = share

        return record_progress

    with estimate_duration(sum(map(sum, plans.values())), progress) as estimator:
        yield {
            name: replace(runner, progress=build_callback(tests)) for name, tests in plans.items()
        }
