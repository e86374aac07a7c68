"""Tests of a pair by simulating whole trials, or by the normal distribution."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from trialtest.compiled.jit import kernel
from trialtest.compiled.replays import Replays
from trialtest.compiled.stream import generators, uniforms
from trialtest.engine.scheme import Scheme
from trialtest.inference.binomial import Binomials
from trialtest.inference.comparison import Comparison
from trialtest.inference.nulls import rewards
from trialtest.inference.rates import CONTRASTS, Contrast, Table
from trialtest.inference.reference import Reference, Tails
from trialtest.inference.sampler import Sampler
from trialtest.statistics.base import Sample, Scorer
from trialtest.statistics.propensity_weighted import weighted_z
from trialtest.statistics.sums import ArmSums
from trialtest.trial import Arms, Codes, Floats

# Berger and Boos's γ: the chance that the true control rate is not among the plausible ones.
GAMMA = 0.001
_TIES = 1e-9
# Replays whose tables are scored at once.
_BLOCK = 2**16


def uses_propensities(comparison: Comparison) -> bool:
    """Where the arms' odds change, the score statistic loses its level when outcomes drift."""
    changing = comparison.course.protocol.design.adapts_at_random or comparison.odds_move
    # Under a deterministic rule, drift leaves only the burn-in comparable.
    analysis = comparison.analysis
    allows_drift = comparison.steered and analysis.method == "replay" and not analysis.shuffle
    return comparison.statistic.needs_probabilities or changing or allows_drift


@kernel
def _tabulate(arms: Arms, events: Arms, rows: Codes, arm: int, out: Codes) -> None:
    total, count = out[0], out[1]
    for t in rows:
        assigned, event = arms[t], events[t]
        for b in range(len(count)):
            own = np.int8(assigned[b] == np.int8(arm))
            count[b] += own
            total[b] += own & event[b]


class RateTest:
    """Tests of a contrast between two event rates."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison = comparison.for_replays
        course = comparison.course
        self.weighs = uses_propensities(comparison)
        self.sample: Sample = comparison.sample(among=range(course.plan.arms))
        self.turned = not course.plan.setting.higher_is_better
        events = np.nan_to_num(comparison.outcome.values).astype(np.int8)[:, None]
        self.observed = replace(course.observed, successes=events ^ self.turned)
        self.table = self._table(comparison.as_counted(course.observed).arms, events)

    def contrast(self, value: float) -> Contrast:
        return CONTRASTS[self.comparison.effect](value)

    def _table(self, arms: Arms, events: Arms) -> Table:
        sums = np.zeros((2, 2, arms.shape[1]), np.int32)
        for arm, out in zip(self.sample.arms, sums, strict=True):
            _tabulate(arms, events, self.sample.rows, arm, out)
        return Table(sums[:, 0].astype(float), sums[:, 1].astype(float))

    def scorer(self, contrast: Contrast) -> Scorer:
        def score(replays: Replays) -> Floats:
            replays = self.comparison.as_counted(replays)
            assert replays.successes is not None
            events = replays.successes ^ 1 if self.turned else replays.successes
            table = self._table(replays.arms, events)
            if not self.weighs:
                return contrast.score(table)
            affine = contrast.to_control_scale(contrast.fit(table))
            return weighted_z(self.sample, replays, events, *affine)

        return Scorer(score, _TIES)

    def statistic(self, value: float) -> float:
        return float(self.scorer(self.contrast(value)).score(self.observed)[0])

    def plausible_rates(self, contrast: Contrast, gamma: float) -> Floats:
        """Control rates whose likelihood is at least γ times its mean under uniform priors.

        That ratio is a martingale under any design, so the true rate is among them with
        probability 1 − γ. Under drift none may be, so the most likely one always is included.
        """
        from scipy.special import betaln, xlog1py, xlogy

        events, others = self.table.events, self.table.counts - self.table.events
        bar = math.log(gamma) + betaln(events + 1, others + 1).sum()

        def plausible(control: Floats) -> np.ndarray:
            rates = np.array([contrast.treated_rate(control), control])
            result: np.ndarray = (xlogy(events, rates) + xlog1py(others, -rates)).sum(axis=0) >= bar
            return result

        best = contrast.fit(self.table)
        if not plausible(best)[0]:
            return best
        # The log likelihood is concave, so the plausible rates are an interval.
        inner, outer = np.repeat(best, 2), np.array(contrast.control_range)
        for _ in range(3):
            grid = np.linspace(inner, outer, 65)
            last = np.minimum(plausible(grid.ravel()).reshape(65, 2).sum(axis=0), 64)
            inner, outer = grid[last - 1, [0, 1]], grid[last, [0, 1]]
        # A short trial's p-value is jagged in the rate, and a long one's nearly flat.
        points = int(np.clip(1000 // len(self.comparison.assigned), 4, 15))
        return np.append(best, np.linspace(outer[0], outer[1], points))

    def simulator(self, sampler: Sampler) -> Callable[[Contrast, float], Reference]:
        """Gives the statistic's distribution under a contrast, at a control rate."""
        reads_outcomes = self.weighs or self.comparison.course.plan.outcomes is not None
        return partial(self._whole_trials, sampler) if reads_outcomes else _Totals(self, sampler)

    def _whole_trials(self, sampler: Sampler, contrast: Contrast, control: float) -> Reference:
        """Other arms keep their observed rates."""
        comparison = self.comparison
        counted, known = comparison.counted, comparison.outcome.known
        rates = _means_by_arm(comparison, comparison.outcome.values, 0.5)
        rates[list(comparison.arms)] = contrast.rates(control)
        # Outcomes outside the population steer the design too, at their own observed rates.
        outside = np.where(counted, np.nan, comparison.recorded.values)
        others, known = _means_by_arm(comparison, outside, 0.5), known | ~np.isnan(outside)
        chances = np.where(counted[:, None], rates, others)
        table = np.where(known[:, None], 1 - chances if self.turned else chances, np.nan)
        scheme = Scheme(table, draws_successes=True, keeps_history=self.weighs)
        return sampler.reference(scheme, self.scorer(contrast), self.observed)


class _Totals:
    """Where the design ignores outcomes, the score needs only each arm's size and its events.

    The sizes are replayed once for all rates, and the events are binomial.
    """

    def __init__(self, test: RateTest, sampler: Sampler) -> None:
        self.test, self.sampler = test, sampler

    @cached_property
    def _blocks(self) -> list[tuple[Floats, list[Binomials]]]:
        sample, sampler = self.test.sample, self.sampler
        assert sampler.resamples != "exact"
        count = ArmSums(sample, [np.ones(len(sample.rows))])
        batches = sampler.batches(Scheme(sampler.course.plan.rewards), count, sampler.resamples)
        sizes = np.hstack([sums[:, 0, keep] for sums, keep in batches])
        blocks = []
        for first in range(0, sampler.resamples, _BLOCK):
            own = sizes[:, first : first + _BLOCK]
            states = generators(f"events/{sampler.stream}", first, own.shape[1])
            arms = []
            for size in own.astype(np.int32):
                uniforms(states, draws := np.empty(len(size)))
                arms.append(Binomials(size, draws))
            blocks.append((own, arms))
        return blocks

    def __call__(self, contrast: Contrast, control: float) -> Reference:
        values, rates = [contrast.score(self.test.table)], contrast.rates(control)
        for sizes, arms in self._blocks:
            events = [arm.events(rate) for arm, rate in zip(arms, rates, strict=True)]
            values.append(contrast.score(Table(np.array(events), sizes)))
        return Reference(float(values[0][0]), np.concatenate(values), _TIES)


def _means_by_arm(comparison: Comparison, values: Floats, default: float) -> Floats:
    known, arms = ~np.isnan(values), comparison.course.plan.arms
    counts = np.bincount(comparison.assigned[known], minlength=arms)
    totals = np.bincount(comparison.assigned[known], values[known], arms)
    return np.where(counts > 0, totals / np.maximum(counts, 1), default)


def shift_reference(comparison: Comparison, sampler: Sampler, shift: float) -> Reference:
    """Regenerate all arms, with the shifts of those outside the pair at their estimates."""
    plan, comparison = comparison.course.plan, comparison.for_replays
    shifts = comparison.shifts(shift)
    pair = comparison.sample(shifts).values
    for arm in set(range(plan.arms)) - set(comparison.arms):
        if len(pair) and len(own := comparison.values_on(arm)):
            shifts[arm] = own.mean() - pair.mean()
    fed = rewards(comparison, shifts)
    outside = np.where(comparison.counted, np.nan, comparison.recorded.values)
    if len(fed) and not np.isnan(outside).all():
        own_shifts = _means_by_arm(comparison, outside, float(np.nanmean(outside)))
        fed = np.where(comparison.counted[:, None], fed, rewards(comparison, own_shifts))
    scheme = Scheme(fed, keeps_history=comparison.statistic.needs_probabilities)
    return sampler.reference(scheme, comparison.scorer(shifts, among=range(plan.arms)))


def worst_case(references: list[Reference], gamma: float) -> Tails:
    tails = [reference.tails for reference in references]
    return Tails(
        max(each.upper for each in tails),
        max(each.lower for each in tails),
        max(each.absolute for each in tails),
        allowance=gamma,
    )
