"""The observed terms of the propensity-weighted Z, for its estimate and its large-sample tails."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trialtest.inference.comparison import Comparison
from trialtest.inference.rates import Contrast, Table
from trialtest.inference.saddlepoint import compute_studentized_deviate, compute_sum_deviate
from trialtest.inference.skewness import correct_skewness
from trialtest.statistics.base import quotient
from trialtest.trial import Codes, Flags, Floats


@dataclass(frozen=True)
class WeightedTerms:
    """The pair's patients, by set of arms and then in order of enrolment. Arrays are [patient]."""

    outcomes: Floats
    treated: Flags
    propensities: Floats
    """The probability q of the treated arm, given one of the two."""
    sets: Codes
    """Numbered from 0. There are several only where an attribute is held."""

    @cached_property
    def _starts(self) -> Codes:
        return np.searchsorted(self.sets, self.sets).astype(np.int32)

    @cached_property
    def _earlier_counts(self) -> Codes:
        return np.arange(len(self.sets), dtype=np.int32) - self._starts

    @cached_property
    def _weights(self) -> Floats:
        """[patient, treated or control]: (a − q)/√(q(1 − q)), or 0 for a patient without a term."""
        q = self.propensities
        has_term = (q > 0) & (q < 1) & (self._earlier_counts > 0)
        odds = np.where(has_term, q, 0.5) / np.where(has_term, 1 - q, 0.5)
        return np.asarray(np.c_[odds**-0.5, -(odds**0.5)] * has_term[:, None])

    @cached_property
    def _observed_weights(self) -> Floats:
        return np.where(self.treated, self._weights[:, 0], self._weights[:, 1])

    def _compute_earlier_means(self, values: Floats) -> Floats:
        totals = np.cumsum(values) - values
        return np.asarray((totals - totals[self._starts]) / np.maximum(self._earlier_counts, 1))

    def _sum_terms(self, values: Floats) -> float:
        return float(
            np.sum(self._observed_weights * (values - self._compute_earlier_means(values)))
        )

    @cached_property
    def _centred(self) -> Floats:
        return self.outcomes - self.outcomes[:1]

    def estimate_difference(self) -> float | None:
        """The shift at which Z is 0. None if the arms carry no weight."""
        slope = self._sum_terms(self.treated.astype(float))
        return self._sum_terms(self._centred) / slope if slope > 1e-9 else None

    def test_shift(self, shift: float) -> tuple[float, float]:
        """Z, and its deviate among independent draws of the arms with the residuals fixed."""
        shifted = self._centred - shift * self.treated
        residuals, q = shifted - self._compute_earlier_means(shifted), self.propensities
        rounding = 1e-14 * (float(np.abs(self.outcomes).max(initial=0)) + abs(shift))
        residuals[np.abs(residuals) <= rounding] = 0
        terms = self._observed_weights * residuals
        if not (norm := math.sqrt(np.sum(terms**2))):
            return 0.0, 0.0
        values = self._weights * residuals[:, None]
        return float(terms.sum()) / norm, compute_studentized_deviate(
            values, np.c_[q, 1 - q], terms
        )

    def _fit_control_rates(self, contrast: Contrast) -> Floats:
        cells, size = 2 * self.sets + ~self.treated, 2 * int(self.sets.max(initial=0)) + 2
        events, counts = (
            np.bincount(cells, weights, size).reshape(-1, 2).T.astype(float)
            for weights in (self.outcomes, None)
        )
        return contrast.fit(Table(events, counts))[self.sets]

    def _rescale_events(self, contrast: Contrast, control_rate: Floats) -> Floats:
        shift, scale = contrast.to_control_scale(control_rate)
        return np.where(self.treated, (self.outcomes - shift) * scale, self.outcomes)

    def sum_rate_terms(self, contrast: Contrast) -> float:
        """Σ w·r under `contrast`, over the root of the number of patients."""
        rescaled = self._rescale_events(contrast, self._fit_control_rates(contrast))
        return self._sum_terms(rescaled) / math.sqrt(len(rescaled))

    def test_rates(self, contrast: Contrast) -> tuple[float, float]:
        """Σ w·r over its standard deviation under `contrast`, and the sum's normal deviate.

        The observed Σ (w·r)² collapses when the smaller arm has no event. So arms and events are
        taken as independent draws, at the rates that are most likely under `contrast`.
        """
        control_rate = self._fit_control_rates(contrast)
        treated_rate, q = contrast.treated_rate(control_rate), self.propensities
        shift, scale = contrast.to_control_scale(control_rate)
        ones = np.ones(len(q))
        rescaled = self._rescale_events(contrast, control_rate)
        supports = np.c_[(ones - shift) * scale, (0 * ones - shift) * scale, ones, 0 * ones]
        residuals = supports - self._compute_earlier_means(rescaled)[:, None]
        values = self._weights.repeat(2, axis=1) * residuals
        probabilities = np.c_[
            q * treated_rate,
            q * (1 - treated_rate),
            (1 - q) * control_rate,
            (1 - q) * (1 - control_rate),
        ]
        total, variance = self._sum_terms(rescaled), float(np.sum(probabilities * values**2))
        if variance < 1e-24:
            # An event that is impossible under `contrast` refutes it.
            z = 0.0 if abs(total) < 1e-12 else math.copysign(math.inf, total)
            return z, z
        z = total / math.sqrt(variance)
        # Among trials without events, the exact tail would rank the orders of assignment. The
        # smooth skewness correction keeps those from passing for evidence.
        smooth = correct_skewness(z, float(np.sum(probabilities * values**3)) / variance**1.5)
        return z, min(smooth, compute_sum_deviate(values, probabilities, total), key=abs)


def _condition_on_response(comparison: Comparison) -> Floats:
    """The propensities given an observed outcome, where the arms' dropout rates may differ."""
    q, known = comparison.propensities, comparison.outcome.known
    is_treated, is_control = (comparison.counted & comparison.on([arm]) for arm in comparison.arms)
    # These weights give both arms the same distribution over time.
    weights = np.array([is_treated * (1 - q), is_control * q])
    treated_rate, control_rate = quotient(weights @ known, weights.sum(axis=1))
    if known[is_treated | is_control].all() or not (treated_rate and control_rate):
        return q
    return np.asarray(q * treated_rate / (q * treated_rate + (1 - q) * control_rate))


def collect_weighted_terms(comparison: Comparison) -> WeightedTerms:
    # The null of a replay covers missingness, and its estimate must be the root of its statistic.
    is_asymptotic = comparison.analysis.method == "asymptotic"
    propensities = _condition_on_response(comparison) if is_asymptotic else comparison.propensities
    comparison = comparison.using("propensity-weighted")
    sample = comparison.sample()
    order = np.argsort(sample.stratum, kind="stable")
    return WeightedTerms(
        sample.values[order],
        comparison.treated(sample)[order],
        propensities[sample.rows[order]],
        np.unique(sample.stratum[order], return_inverse=True)[1].astype(np.int32),
    )
