"""A Dask cluster gives the results of threads."""

import os
import sys
from pathlib import Path

import pytest

from benchmarks.loopback import loopback_cluster
from tests.simulation.made import THOMPSON, planned
from trialtest import TrialtestError, analyze, simulate
from trialtest.audit import environment
from trialtest.audit.cluster import runner_for
from trialtest.selftest.cases import Case
from trialtest.selftest.catalogue import adaptive
from trialtest.selftest.contextual import table_of

distributed = pytest.importorskip("distributed")

GREEDY = Case(adaptive("epsilon-greedy", epsilon=0.5))
CUSTOM = Case(adaptive("custom", file="rule.py", parameters={"epsilon": 0.5}))
RULE = (Path(__file__).parents[2] / "protocols/code/greedy_batch.py").read_text()
STATISTIC = "def batch_statistic(p):\n    return (p.arms * p.outcomes).sum(axis=0)\n"
OWN = {"statistic": "custom", "custom": {"file": "statistic.py"}, "resamples": 20_000}
PATIENTS = table_of(GREEDY.history(10, seed=1))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with loopback_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def code(cluster, tmp_path, monkeypatch):
    """In a folder that the workers do not know."""
    monkeypatch.chdir(tmp_path)
    Path("rule.py").write_text(RULE)
    Path("statistic.py").write_text(STATISTIC)


def test_custom_code_travels_to_the_workers(cluster):
    plan = planned(CUSTOM, {"means": 0, "sd": 1}, OWN | {"resamples": 39}, trials=60, patients=8)
    for call, given in ((analyze, (CUSTOM.mapping(OWN), PATIENTS)), (simulate, (plan,))):
        remote = call(*given, allow_code=True, scheduler=cluster.scheduler_address)
        assert remote.to_dict() == call(*given, allow_code=True, workers=1).to_dict()


def test_code_that_fails_on_a_worker_is_named(cluster):
    only_here = f"import os\nif os.getpid() != {os.getpid()}: import absent_there\n"
    Path("statistic.py").write_text(only_here + STATISTIC)
    with pytest.raises(TrialtestError, match=r"statistic\.py, line 2: .*absent_there"):
        analyze(GREEDY.mapping(OWN), PATIENTS, allow_code=True, scheduler=cluster.scheduler_address)


@pytest.mark.parametrize("package", ["statsmodels", "scikit-learn"])
def test_a_worker_with_another_version_is_refused(cluster, monkeypatch, package):
    other = environment.numerical_software(True) | {package: "0.1"}
    monkeypatch.setattr(environment, "numerical_software", lambda _: other)
    with pytest.raises(TrialtestError, match=f"A worker has {package} .* this machine 0.1"):
        analyze(
            GREEDY.mapping({"resamples": 20_000}), PATIENTS, scheduler=cluster.scheduler_address
        )


def test_worker_with_another_python_is_refused(cluster, monkeypatch):
    get_versions = distributed.Client.get_versions

    def get_older_versions(client):
        versions = get_versions(client)
        next(iter(versions["workers"].values()))["host"]["python"] = "3.14.2.final.0"
        return versions

    monkeypatch.setattr(distributed.Client, "get_versions", get_older_versions)
    with pytest.raises(TrialtestError, match=r"worker at tcp://127.* has Python 3\.14, and this"):
        analyze(GREEDY.mapping({"resamples": 99}), PATIENTS, scheduler=cluster.scheduler_address)


def test_scheduler_without_trialtest_is_refused(cluster, monkeypatch):
    protocol = GREEDY.protocol({"resamples": 99})
    # The scheduler of a local cluster runs in this process.
    monkeypatch.setitem(sys.modules, "trialtest", None)
    with (
        pytest.raises(TrialtestError, match=r"scheduler at .* cannot import trialtest"),
        runner_for(protocol, None, cluster.scheduler_address, None),
    ):
        pass


def test_a_lost_worker_changes_no_result(cluster):
    plan = planned(THOMPSON, {"means": {"A": 0.3, "B": 0.6}}, {"resamples": 39}, trials=600)
    doomed = [pytest.importorskip("psutil").Process(cluster.workers[0].pid)]

    def progress(_, share):
        if share > 0.1 and doomed:
            doomed.pop().kill()

    remote = simulate(plan, progress=progress, scheduler=cluster.scheduler_address)
    assert remote.to_dict() == simulate(plan, workers=1).to_dict()
    assert not doomed
