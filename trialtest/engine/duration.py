"""Tells the user early that a job will be long, from the rate of its first batches."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from trialtest.engine.executor import Progress, on_compilation

LONG_JOB = "This is a long job"

_LONG_JOB_SECONDS = 600
_MEASUREMENT_SECONDS = 15
_FIRST_BATCH_TIMEOUT_SECONDS = 60


@dataclass
class DurationEstimator:
    """Work has any unit in which its cost is roughly constant."""

    total_work: float
    progress: Progress
    clock: Callable[[], float] = field(default_factory=lambda: time.monotonic)
    _baseline: tuple[float, float] | None = None
    _has_finished_batch: bool = False
    _announced_seconds: float | None = None

    def discard_measurement(self) -> None:
        """Start it again, because compilation is no part of the rate."""
        self._baseline = None

    def record_work(self, completed_work: float) -> None:
        self._has_finished_batch = True
        now, baseline = self.clock(), self._baseline
        if baseline is None:
            # Not from the start: on a cluster, the first batch includes compilation.
            self._baseline = now, completed_work
            return
        elapsed, measured_work = now - baseline[0], completed_work - baseline[1]
        if elapsed < _MEASUREMENT_SECONDS or measured_work <= 0:
            return
        remaining = elapsed * (self.total_work - completed_work) / measured_work
        total, announced = elapsed + remaining, self._announced_seconds
        is_news = announced is None or not announced / 2 < total < announced * 2
        if is_news and remaining > _LONG_JOB_SECONDS:
            self._announced_seconds = total
            self._announce(f"roughly {_format_duration(remaining)} more", completed_work)

    def check_first_batch(self, batch_work: float) -> None:
        """Give a lower bound if the first `batch_work` is unfinished at its timeout."""
        seconds = _FIRST_BATCH_TIMEOUT_SECONDS * self.total_work / batch_work
        if not self._has_finished_batch and seconds > _LONG_JOB_SECONDS:
            self._announce(f"probably more than {_format_duration(seconds)}", 0)

    def _announce(self, duration: str, completed_work: float) -> None:
        self.progress(f"{LONG_JOB}: it will take {duration}.", completed_work / self.total_work)


@contextmanager
def estimate_duration(
    total_work: float, progress: Progress, first_batch_work: float | None = None
) -> Iterator[DurationEstimator]:
    """`first_batch_work` is what all workers do before the first result, if that may be slow."""
    estimator = DurationEstimator(total_work, progress)
    timer = threading.Timer(
        _FIRST_BATCH_TIMEOUT_SECONDS, estimator.check_first_batch, [first_batch_work]
    )
    with on_compilation(estimator.discard_measurement):
        if first_batch_work:
            timer.start()
        try:
            yield estimator
        finally:
            timer.cancel()


def _format_duration(seconds: float) -> str:
    if seconds < 2 * 3600:
        return f"{round(seconds / 60, -1):.0f} minutes"
    if seconds < 2 * 86_400:
        return f"{seconds / 3600:.0f} hours"
    return f"{seconds / 86_400:,.0f} days"
