"""Binomial numbers of events for many replays, at one rate after another."""

import math

import numpy as np

from trialtest.trial import Codes, Floats


class Binomials:
    """Each replay keeps its size and its uniform number, so its events rise with the rate."""

    def __init__(self, sizes: Codes, uniforms: Floats) -> None:
        from scipy.special import gammaln

        self._sizes, row = np.unique(sizes, return_inverse=True)
        self._log_factorials: Floats = gammaln(np.arange(self._sizes[-1] + 1) + 1.0)
        # Each size's distribution function is raised by its row, so one search serves them all.
        # That search is far quicker for targets in order.
        targets = row + np.minimum(uniforms, 1 - 1e-9)
        self._order = np.argsort(targets)
        self._targets = targets[self._order]

    def events(self, rate: float) -> Floats:
        """The least number whose distribution function exceeds the replay's uniform number."""
        from scipy.special import xlog1py, xlogy

        sizes, logs = self._sizes[:, None], self._log_factorials
        # Less than 1e-15 of the probability lies further from the mean.
        reach = min(
            math.ceil(8.5 * math.sqrt(sizes.max() * rate * (1 - rate))) + 25, int(sizes.max())
        )
        wanted = np.rint(sizes * rate).astype(np.intp) + np.arange(-reach, reach + 1)
        events = np.clip(wanted, 0, sizes)
        others = sizes - events
        ways = logs[sizes] - logs[events] - logs[others]
        chances = np.exp(ways + xlogy(events, rate) + xlog1py(others, -rate)) * (events == wanted)
        below = chances.cumsum(axis=1)
        below = below / below[:, -1:] + np.arange(len(sizes))[:, None]
        drawn = np.empty(len(self._order))
        drawn[self._order] = events.ravel()[np.searchsorted(below.ravel(), self._targets, "right")]
        return drawn
