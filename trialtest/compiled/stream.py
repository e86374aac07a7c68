"""The random stream: one SFC64 generator for each replay, as docs/stream.md specifies.

Changing anything here changes the result of every stored protocol.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from trialtest.compiled.jit import inlined, kernel
from trialtest.compiled.packs import aligned
from trialtest.trial import Floats

STREAM = "sfc64-per-replay-1"
_WARM_UP = 20

Generators = NDArray[np.uint64]


def generators(key: str, first: int, count: int) -> Generators:
    """The states of replays `first`, `first + 1`, …: rows a, b, c, and the counter."""
    a, b, c = np.frombuffer(hashlib.sha256(key.encode()).digest(), "<u8", 3)
    states: Generators = aligned((4, count), np.uint64)
    states[0], states[1], states[3] = a, b, 1
    states[2] = np.arange(first, first + count, dtype=np.uint64) + c
    _warm_up(states, np.empty(count))
    return states


@inlined
def tick(states: Generators) -> np.uint64:
    """Once for each round of draws. All replays draw equally often, so one counter serves all."""
    counter: np.uint64 = states[3, 0]
    states[3, 0] = counter + np.uint64(1)
    return counter


@inlined
def uniform(states: Generators, replay: int, counter: np.uint64) -> float:
    """The replay's next number in [0, 1), from the top 52 bits of its next output."""
    b, c = states[1, replay], states[2, replay]
    bits = states[0, replay] + b + counter
    states[0, replay] = b ^ (b >> np.uint64(11))
    states[1, replay] = c + (c << np.uint64(3))
    states[2, replay] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + bits
    one_to_two = np.uint64((bits >> np.uint64(12)) | np.uint64(0x3FF << 52))
    return float(one_to_two.view(np.float64)) - 1.0


@kernel
def uniforms(states: Generators, out: Floats) -> None:
    counter = tick(states)
    for b in range(len(out)):
        out[b] = uniform(states, b, counter)


@kernel
def _warm_up(states: Generators, scratch: Floats) -> None:
    for _ in range(_WARM_UP):
        uniforms(states, scratch)
