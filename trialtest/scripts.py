"""A sponsor's own Python file: naming it, reading it, and calling it with errors that say where."""

import hashlib
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, JsonValue

from trialtest.errors import TrialtestError
from trialtest.paths import is_inside
from trialtest.trial import Factor, Floats

MAX_BYTES = 2**20
# Far more than the rounding of sums that NumPy takes in another order for another shape.
_SAME = {"rtol": 1e-7, "atol": 1e-9}


class CodeError(TrialtestError):
    """Custom code was not allowed to run, or failed, or returned something invalid."""


def _beside_protocol(name: str) -> str:
    if not is_inside(name) or "\\" in name:
        raise ValueError("Give a path in the protocol's folder or below it, such as code/rule.py")
    if Path(name).suffix != ".py" or not name.isprintable():
        raise ValueError("Name a Python file, ending in .py")
    return name


ScriptName = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_beside_protocol)]
Parameters = dict[str, JsonValue]


@dataclass(frozen=True)
class Script:
    """It holds the text, so that it can travel to a worker that lacks the file."""

    name: str
    source: bytes = field(repr=False)

    @staticmethod
    def read(folder: Path, name: str) -> Script:
        path = folder / name
        try:
            with path.open("rb") as file:
                source = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise CodeError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
        if len(source) > MAX_BYTES:
            raise CodeError(f"{path}: custom code may be at most {MAX_BYTES // 2**20} MiB.")
        return Script(name, source)

    def __reduce__(self) -> tuple[type[Script], tuple[str, bytes]]:
        return Script, (self.name, self.source)

    @cached_property
    def _module(self) -> ModuleType:
        module = ModuleType(f"trialtest_custom_{hashlib.sha256(self.source).hexdigest()[:16]}")
        # A dataclass looks its own module up by name.
        sys.modules[module.__name__] = module
        try:
            exec(compile(self.source, self.name, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise self._failure(error, "loading it") from error
        return module

    def defines(self, function: str) -> bool:
        return callable(getattr(self._module, function, None))

    def call(self, function: str, place: str, *arguments: object, **parameters: object) -> Any:
        """`place` says for whom, as in "for patient 7"."""
        found = getattr(self._module, function)
        try:
            return found(*arguments, **parameters)
        except (Exception, SystemExit) as error:
            raise self._failure(error, f"{function}() {place}") from error

    def numbers(self, result: object, shape: tuple[int, ...], wanted: str, source: str) -> Floats:
        """What `source` returned, as an array of this shape."""
        try:
            array = np.asarray(result)
        except TypeError, ValueError:
            array = np.asarray(None)
        if array.dtype.kind not in "biuf":
            raise self.fault(f"{source} returned {repr(result)[:80]}. Return {wanted}.")
        if array.shape != shape:
            raise self.fault(f"{source} returned the shape {array.shape}. Return {wanted}.")
        return array.astype(float)

    def require_same(self, first: object, again: object, source: str) -> None:
        """A result that hangs on anything but its own replay would void the test, silently."""
        if not np.allclose(first, again, equal_nan=True, **_SAME):  # type: ignore[arg-type]
            raise self.fault(
                f"{source} gave two results for the same input. It must not draw unseeded random "
                "numbers, remember earlier calls, or mix replays: in the batch form, give every "
                "sum or maximum its `axis`."
            )

    def fault(self, message: str) -> CodeError:
        return CodeError(f"{self.name}: {message}")

    def _failure(self, error: BaseException, during: str) -> CodeError:
        lines = [
            line
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename == self.name
        ]
        line, cause = lines[-1] if lines else None, str(error)
        if isinstance(error, SyntaxError) and not lines:
            line, cause = error.lineno, error.msg
        return CodeError(
            f"{self.name}{f', line {line}' if line else ''}: {during} raised "
            f"{type(error).__name__}: {cause[:500]}"
        )


def as_array(column: Factor | Floats) -> NDArray[Any]:
    """A covariate as custom code gets it: numbers, or each patient's level as text."""
    return np.array(column.levels)[column.codes] if isinstance(column, Factor) else column


def not_allowed(names: Iterable[str]) -> CodeError:
    return CodeError(
        f"The protocol names custom code: {', '.join(names)}. It would run with all your rights, "
        "so read it first. To run it, add --allow-code, or in Python `allow_code=True`."
    )


def find(allowed: Iterable[Script], name: str) -> Script:
    for script in allowed:
        if script.name == name:
            return script
    raise not_allowed([name])
