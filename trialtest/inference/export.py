"""An analysis's replays themselves, for those who reprogram it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.engine.executor import Runner
from trialtest.errors import ProtocolError, suggest
from trialtest.inference.comparison import Comparison
from trialtest.inference.looks import checked_course
from trialtest.inference.nulls import null_scheme, under_shift
from trialtest.protocol import Protocol
from trialtest.trial import Arms, Codes, Flags, Floats, Trial


@dataclass(frozen=True)
class ReplayBatch:
    arms: Arms
    """[position, replay]"""
    records: Codes | None
    """[position, replay]: whose record stands there. None when patients keep their order."""
    weights: Floats | None
    """On one scale for all batches. None when all are equal."""
    statistics: Floats


def export_replays(
    protocol: Protocol, trial: Trial, analysis_id: str, count: int
) -> Iterator[ReplayBatch]:
    """The first `count` replays of the test. In a weighted test the observed trial is the first."""
    analyses = {analysis.id: analysis for analysis in protocol.analyses}
    if analysis_id not in analyses:
        raise ProtocolError(f"No analysis {analysis_id!r}. {suggest(analysis_id, analyses)}")
    analysis = analyses[analysis_id]
    if analysis.method != "replay":
        raise ProtocolError(
            f"Analysis {analysis_id!r} is {analysis.method}, so it has no replays of the observed "
            "outcomes. Choose one with `method: replay`."
        )
    course, _ = checked_course(protocol, trial)
    return _batches(Comparison(course, analysis, Runner()), count)


def _batches(comparison: Comparison, count: int) -> Iterator[ReplayBatch]:
    scheme, scorer = under_shift(comparison, null_scheme(comparison), comparison.null_shift)
    sampler = comparison.sampler()

    def batch(replays: Replays, keep: Flags, weights: Floats | None) -> ReplayBatch:
        return ReplayBatch(
            replays.arms[:, keep],
            None if replays.records is None else replays.records[:, keep],
            None if weights is None else weights[keep],
            scorer.score(replays)[keep],
        )

    if sampler.resamples == "exact":
        tree, keep = sampler.enumeration(scheme)
        assert tree.weights is not None
        weights = tree.weights / tree.weights[keep].sum()
        yield batch(tree, keep & (np.cumsum(keep) <= count), weights)
    elif scheme.weighted:
        size = sampler.layout(scheme)[1]
        islands = sampler.islands(scheme, lambda replays: replays, math.ceil(count / size), size)
        first_mass = None
        for index, (replays, weights, log_mass) in enumerate(islands):
            first_mass = log_mass if first_mass is None else first_mass
            keep = index * size + np.arange(size) < count
            yield batch(replays, keep, weights * math.exp(log_mass - first_mass))
    else:
        for replays, keep in sampler.batches(scheme, lambda replays: replays, count):
            yield batch(replays, keep, None)
