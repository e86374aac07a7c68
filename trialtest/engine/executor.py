"""Spreads batches over workers, and reports progress."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from trialtest.errors import TrialtestError

Progress = Callable[[str, float], None]

MAX_WORKERS = 1024
COMPILING = "Compiling kernels (first use only, if the cache directory is writable)"


@dataclass(frozen=True)
class Runner:
    """With no executor, work is done in the calling thread."""

    executor: Executor | None = None
    workers: int = 1
    progress: Progress | None = None
    label: str = ""

    def labelled(self, label: str) -> Runner:
        return replace(self, label=label)

    def map[Task, Result](
        self, work: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        """Results in the order of the tasks, so that the number of workers changes nothing."""
        results = self._ahead(work, tasks) if len(tasks) > 1 else map(work, tasks)
        for done, result in enumerate(results, 1):
            if self.progress:
                self.progress(self.label, done / len(tasks))
            yield result

    def _ahead[Task, Result](
        self, work: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        if self.executor is None:
            yield from map(work, tasks)
            return
        # Only a few tasks wait, which bounds memory and lets the caller stop early.
        waiting: deque[Future[Result]] = deque()
        try:
            for task in tasks:
                waiting.append(self.executor.submit(work, task))
                if len(waiting) > 3 * self.workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            for future in waiting:
                future.cancel()


def check_workers(workers: int | None) -> None:
    if workers is not None and not (isinstance(workers, Integral) and 1 <= workers <= MAX_WORKERS):
        raise TrialtestError(f"workers is {workers!r}. Give a whole number, 1 to {MAX_WORKERS}.")


@contextmanager
def threads(workers: int | None, progress: Progress | None = None) -> Iterator[Runner]:
    """A runner on `workers` threads; by default, one for each core that this process may use."""
    if workers is None:
        affinity = getattr(os, "sched_getaffinity", None)
        workers = min(len(affinity(0)) if affinity else os.cpu_count() or 1, MAX_WORKERS)
    check_workers(workers)
    with ExitStack() as stack:
        if progress:
            stack.enter_context(on_compilation(lambda: progress(COMPILING, 0.0)))
        executor = stack.enter_context(ThreadPoolExecutor(workers)) if workers > 1 else None
        yield Runner(executor, workers, progress)


def on_compilation(callback: Callable[[], None]) -> Any:
    """Return a context in which `callback` is called at each pass of Numba's compiler."""
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            callback()

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:run_pass", Listener())
