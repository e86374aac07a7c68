"""Where work is done: on this machine's threads, or on the workers of a Dask scheduler."""

import io
import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from trialtest.audit import environment
from trialtest.engine.executor import Progress, Runner, threads
from trialtest.errors import TrialtestError
from trialtest.protocol import Protocol
from trialtest.trial import Trial

_PATIENCE_SECONDS = 15


@contextmanager
def runner_for(
    protocol: Protocol, workers: int | None, scheduler: str | None, progress: Progress | None
) -> Iterator[Runner]:
    if scheduler is None:
        with threads(workers, progress) as runner:
            yield runner
        return
    if workers is not None:
        raise TrialtestError("A scheduler has its own workers. Give it or `workers`, not both.")
    try:
        import distributed
    except ImportError:
        raise TrialtestError("A scheduler needs Dask: pip install 'trialtest[dask]'") from None
    try:
        if not isinstance(scheduler, str) or not scheduler.strip():
            raise ValueError("this is no address")
        client = distributed.Client(scheduler, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TrialtestError(
            f"No Dask scheduler answers at {scheduler!r} ({error}). Start one, and give the "
            "address that it prints."
        ) from None
    with _quiet(), client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError:
            raise TrialtestError(
                f"The scheduler at {scheduler} has no workers. Start some with `dask worker`."
            ) from None
        remote = _Remote(client, _get_software_versions(protocol.fits_estimators))
        try:
            _check_cluster(client, scheduler)
            yield Runner(remote, sum(client.nthreads().values()) or 1, progress)
        except _lost(distributed) as error:
            raise TrialtestError(
                f"The cluster at {scheduler} failed ({type(error).__name__}). Check that the "
                "scheduler and its workers are running, with enough memory, and run this again."
            ) from None
        except ModuleNotFoundError as error:
            raise TrialtestError(
                f"A worker lacks {error.name}. Install the same trialtest on every worker."
            ) from None


def _get_software_versions(with_models: bool) -> dict[str, str]:
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"Python": python, **environment.numerical_software(with_models)}


def _check_cluster(client: Any, address: str) -> None:
    """Check what a task cannot, since these faults stop it from being unpickled."""
    expected = _get_software_versions(False)["Python"]
    versions = client.get_versions()
    nodes = {f"The worker at {worker}": info for worker, info in versions["workers"].items()}
    for node, info in {f"The scheduler at {address}": versions["scheduler"], **nodes}.items():
        if (python := ".".join(info["host"]["python"].split(".")[:2])) != expected:
            raise TrialtestError(
                f"{node} has Python {python}, and this machine {expected}. Start the scheduler "
                f"and all workers with Python {expected}."
            )
    if client.run_on_scheduler(find_spec, "trialtest") is None:
        raise TrialtestError(
            f"The scheduler at {address} cannot import trialtest, which it needs to unpickle the "
            "tasks. Install the same trialtest there as on the workers, and restart it."
        )


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask's client logs tracebacks when it loses the scheduler. The refusal says as much."""
    logger = logging.getLogger("distributed.client")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _lost(distributed: Any) -> tuple[type[Exception], ...]:
    closed = distributed.client.ClosedClientError
    return distributed.KilledWorker, distributed.comm.CommClosedError, CancelledError, closed


class _Remote(Executor):
    def __init__(self, client: Any, software: dict[str, str]) -> None:
        self._client, self._software = client, software
        self._last: tuple[object, bytes] = (None, b"")

    def submit(self, work: Callable[..., Any], /, *args: Any, **_: Any) -> Future[Any]:
        if work is not self._last[0]:
            self._last = work, _packed(work)
        # Dask's futures have the two methods that a runner calls: result and cancel.
        future: Future[Any] = self._client.submit(
            _do, self._software, self._last[1], *args, pure=False
        )
        return future


def _packed(work: Callable[..., Any]) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: object) -> Any:
            if isinstance(part, Runner):
                return Runner, ()
            if isinstance(part, Trial):
                # Without what names the subjects and their files, which no worker needs.
                bare = replace(part, locate=Trial.locate)
                return Trial, tuple(getattr(bare, name) for name in bare.__dataclass_fields__)
            return super().reducer_override(part)

    Pickler(packed := io.BytesIO()).dump(work)
    return packed.getvalue()


def _do(expected: dict[str, str], packed: bytes, *args: Any) -> Any:
    own = _get_software_versions(environment.MODELS in expected)
    for name, version in expected.items():
        if own[name] != version:
            raise TrialtestError(
                f"A worker has {name} {own[name]}, and this machine {version}. Install the "
                "same on all, and restart the workers."
            )
    return pickle.loads(packed)(*args)
