"""Numba kernels that cost nothing until they are first used."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import update_wrapper
from typing import Any, cast

_lock = threading.RLock()


@contextmanager
def import_numba() -> Iterator[Any]:
    """Yield Numba with the pack types registered, to one thread at a time."""
    with _lock:
        import numba

        import trialtest.compiled.pack_lowering  # noqa: F401

        yield numba


def compile_callback(function: Callable[..., None], signature: Any) -> Any:
    """Do what `numba.cfunc` does, which has no parameter for another cache."""
    from numba.core.ccallback import CFunc

    from trialtest.compiled.disk_cache import KernelCache

    options = {"error_model": "numpy", "_nrt": False}
    callback: Any = CFunc(function, (signature.args, signature.return_type), {}, options)
    callback._cache = KernelCache(function)
    callback.compile()
    return callback


class Kernel[**P, R]:
    """A function that is compiled on first call. Checking a protocol never imports Numba."""

    __qualname__: str

    def __init__(self, function: Callable[P, R], on_packs: bool = False, **options: Any) -> None:
        update_wrapper(self, function)
        self.function, self.on_packs = function, on_packs
        self._options = options
        self._dispatcher: Any = None

    @property
    def dispatcher(self) -> Any:
        if self._dispatcher is None:
            with import_numba() as numba:
                self._dispatcher = self._dispatcher or self._build_dispatcher(numba)
        return self._dispatcher

    def _build_dispatcher(self, numba: Any) -> Any:
        from trialtest.compiled.disk_cache import KernelCache
        from trialtest.compiled.late_unrolling import Pipeline

        # No fastmath: sums keep their order, so every processor gets the same result.
        dispatcher = numba.njit(
            nogil=True,
            error_model="numpy",
            no_cfunc_wrapper=True,
            pipeline_class=Pipeline if self.on_packs else numba.core.compiler.Compiler,
            **self._options,
        )(self.function)
        dispatcher._cache = KernelCache(self.function)
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self.dispatcher._numba_type_

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self.dispatcher(*args, **kwargs)
        return result

    def __reduce__(self) -> str:
        return self.__qualname__


def kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel that makes no array. Not counting references saves a microsecond a patient."""
    return Kernel(function, _nrt=False)


def allocating[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    return Kernel(function, _nrt=True)


def inlined[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """A kernel that must be inlined: for a loop around it to vectorize, or to pass no tuples."""
    return Kernel(function, _nrt=False, forceinline=True)


def on_packs[Function: Callable[..., Any]](function: Function) -> Function:
    """The same for one that works on packs, or takes them. Only kernels can call it."""
    return cast(
        Function, Kernel(function, True, _nrt=False, forceinline=True, no_cpython_wrapper=True)
    )
