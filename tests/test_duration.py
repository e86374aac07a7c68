"""A long job says so at its start. The clock is simulated."""

from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest

import trialtest
from tests.privacy.factories import DESIGNS, build_protocol, draw_table
from tests.simulation.made import THOMPSON, planned
from trialtest.cli.terminal import progress
from trialtest.engine import duration
from trialtest.engine.duration import LONG_JOB, DurationEstimator


def build_estimator(total_work, seconds_per_batch):
    messages, clock = [], partial(next, count(0, seconds_per_batch))
    return DurationEstimator(total_work, lambda label, _: messages.append(label), clock), messages


@pytest.mark.parametrize(
    ("batch_count", "expected"), [(100, None), (360, "30 minutes"), (2160, "3 hours")]
)
def test_duration_is_announced_once_after_four_batches(batch_count, expected):
    estimator, messages = build_estimator(batch_count, seconds_per_batch=5)
    for completed in range(1, batch_count + 1):
        estimator.record_work(completed)
        assert len(messages) == (completed >= 4 and expected is not None)
    assert all(expected in message for message in messages)


def test_compilation_is_not_extrapolated():
    estimator, messages = build_estimator(1000, seconds_per_batch=20)
    estimator.record_work(1)
    estimator.discard_measurement()
    estimator.record_work(2)
    assert messages == []


def test_unfinished_first_batch_gives_a_lower_bound():
    estimator, messages = build_estimator(3000, seconds_per_batch=1)
    estimator.check_first_batch(10)
    estimator.record_work(10)
    estimator.check_first_batch(10)
    assert messages == [f"{LONG_JOB}: it will take probably more than 5 hours."]


class Announced(Exception):
    pass


def test_long_analysis_and_simulation_are_announced_off_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(duration, "time", SimpleNamespace(monotonic=partial(next, count(0, 100))))
    design, compute_probability = DESIGNS["urn"]
    protocol = build_protocol(design)
    # No single analysis is long.
    protocol["analyses"] = [{**protocol["analyses"][0], "id": f"a{i}"} for i in range(90)]
    plan = planned(THOMPSON, {"means": 0.5}, {"resamples": 39}, trials=100_000, patients=8)
    for start_job in (
        partial(trialtest.analyze, protocol, draw_table(compute_probability, 20)),
        partial(trialtest.simulate, plan),
    ):
        with progress() as show, pytest.raises(Announced) as stopped:

            def stop_when_announced(label, share):
                show(label, share)
                if label.startswith(LONG_JOB):
                    raise Announced(share)

            start_job(workers=1, progress=stop_when_announced)
        assert stopped.value.args[0] < 0.05
        assert f"{LONG_JOB}: it will take roughly" in capsys.readouterr().err
