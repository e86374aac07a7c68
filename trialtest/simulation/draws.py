"""Random numbers for a batch of trials. Each trial's depend on its own number alone."""

from dataclasses import dataclass

import numpy as np

from trialtest.compiled.jit import kernel
from trialtest.compiled.stream import Generators, generators, uniforms
from trialtest.trial import Floats


@kernel
def _fill(states: Generators, out: Floats) -> None:
    for row in range(len(out)):
        uniforms(states, out[row])


@dataclass(frozen=True)
class Draws:
    key: str
    first: int
    count: int

    def under(self, name: str) -> Draws:
        """A stream of its own, so that one more covariate changes no other number."""
        return Draws(f"{self.key}/{name}", self.first, self.count)

    def uniform(self, name: str, size: int) -> Floats:
        """[trial, size], strictly between 0 and 1."""
        out = np.empty((size, self.count))
        _fill(generators(self.under(name).key, self.first, self.count), out)
        return np.add(out.T, 2.0**-53, order="C")

    def normal(self, name: str, size: int) -> Floats:
        return to_normal(self.uniform(name, size))


def to_normal(uniform: Floats) -> Floats:
    from scipy.special import ndtri

    return np.asarray(ndtri(uniform))


def to_uniform(normal: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(ndtr(normal)).clip(2.0**-53, 1 - 2.0**-53)
