"""The ways to test one value of an effect. A test and its interval both come from these."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from trialtest.inference.calibrated import (
    GAMMA,
    RateTest,
    shift_reference,
    uses_propensities,
    worst_case,
)
from trialtest.inference.comparison import Comparison
from trialtest.inference.models import linear
from trialtest.inference.models.fit import Fit
from trialtest.inference.nulls import free_patients, null_scheme, under_shift
from trialtest.inference.rates import CONTRASTS
from trialtest.inference.reference import Reference, Tail, Tails, normal_tails
from trialtest.inference.saddlepoint import compute_mean_difference_deviate
from trialtest.inference.sampler import Sampler
from trialtest.inference.skewness import (
    MAX_NEGLIGIBLE_SKEWNESS,
    compute_null_skewness,
    correct_skewness,
    is_skewed,
)
from trialtest.inference.weighted_terms import collect_weighted_terms
from trialtest.results import CriticalValues

MethodName = Literal["replay", "calibrated", "asymptotic"]


@dataclass(frozen=True)
class Verdict:
    statistic: float
    tails: Tails
    references: tuple[Reference, ...] = ()
    """The distributions behind the tails: none, one, or one for each nuisance value."""

    def critical_values(self, tail: Tail, alpha: float) -> CriticalValues | None:
        """A statistic must be extreme in every one of the distributions."""
        if not self.references:
            return None
        level = max(alpha * self.tails.alpha_share - self.tails.allowance, 0.0)
        each = [reference.critical_values(tail, level) for reference in self.references]
        lowers = [values.lower for values in each if values.lower is not None]
        uppers = [values.upper for values in each if values.upper is not None]
        return CriticalValues(
            lower=min(lowers) if len(lowers) == len(each) else None,
            upper=max(uppers) if len(uppers) == len(each) else None,
        )


@dataclass(frozen=True)
class Method:
    test: Callable[[float], Verdict]
    """From an effect, on its own scale."""
    exact: bool
    description: str
    assumptions: tuple[str, ...] = ()


def _from(reference: Reference) -> Verdict:
    return Verdict(reference.observed, reference.tails, (reference,))


def replay(comparison: Comparison, sampler: Sampler, shifted: bool) -> Method:
    analysis, scheme = comparison.analysis, null_scheme(comparison)
    if comparison.statistic.question == "drift":
        what = "Arms stay as assigned, and the outcomes are permuted within each arm"
    elif free_patients(comparison) is not None:
        what = "The design is run again on the observed outcomes, among the subgroup's patients"
    elif scheme.weighted:
        what = "The design is run again on the observed outcomes, among the compared arms"
    else:
        what = "The design is run again on the observed outcomes"
    moved = "patients" if scheme.spans is None else "episodes of each length"
    sentences = [f"{what}{f', with the {moved} in random order' * analysis.shuffle}."]
    if scheme.weighted:
        sentences.append(
            "Each replay is weighted by the design's probability of the arms that stay."
        )
    # Testing a shift at one visit takes estimates of the shifts at the others.
    exact = not (shifted and comparison.statistic.reads_visits)
    if comparison.outcome.imputed is not None:
        sentences.append(
            f"The statistic is the mean over {len(comparison.outcome.imputed)} imputations."
        )
    if not exact:
        sentences.append("The effects at the other visits are taken at their estimates.")
    elif sampler.resamples == "exact":
        sentences.append("Every sequence is listed, and p is the probability of its tail.")
    else:
        sentences.append("The observed trial counts as one of the replays, so p is exact.")
    if comparison.stagewise:
        sentences.append(
            "Each replay meets the same looks. One that stops earlier for efficacy is more "
            "extreme, one that stops earlier for futility less, and the statistic ranks those that "
            "end alike."
        )
    if analysis.condition_on:
        sentences.append("Only replays with the observed arm sizes count.")
    # On a ratio scale the one value that a replay can test is 1, which is no shift.
    shifts = comparison.effect == "difference"

    def test(value: float) -> Verdict:
        return _from(sampler.reference(*under_shift(comparison, scheme, value if shifts else 0.0)))

    return Method(
        test,
        exact,
        " ".join(sentences),
        ("Outcomes are missing at random, given the arm and the other visits.",) * (not exact),
    )


def calibrated(comparison: Comparison, sampler: Sampler, alpha: float) -> Method:
    others = comparison.course.plan.arms > 2
    if not comparison.binary:
        return Method(
            lambda value: _from(shift_reference(comparison, sampler, value)),
            False,
            "The whole design is run again on the observed outcomes, shifted to the arm that each "
            "replay gives.",
            ("Each other arm shifts the outcome by a constant, taken at its estimate.",) * others,
        )
    rates, gamma = RateTest(comparison), min(GAMMA, alpha / 10)
    simulate = rates.simulator(sampler)

    def test(value: float) -> Verdict:
        contrast = rates.contrast(value)
        references = [simulate(contrast, rate) for rate in rates.plausible_rates(contrast, gamma)]
        return Verdict(references[0].observed, worst_case(references, gamma), tuple(references))

    return Method(
        test,
        False,
        f"Whole trials are simulated at a grid of plausible control rates, using {_score(rates)}. "
        f"p is the largest over the grid, plus {gamma:g} (Berger and Boos).",
        (
            "With two arms and constant event rates the calibration is exact up to its grid; "
            "otherwise it holds in large trials.",
            *["Event rates do not drift."] * (comparison.steered and not rates.weighs),
            *["The other arms' rates are taken at their estimates."] * others,
        ),
    )


def modelled(comparison: Comparison, fit: Fit) -> Method:
    def test(value: float) -> Verdict:
        z = comparison.sign * fit.z(value if comparison.effect == "difference" else math.log(value))
        return Verdict(z, fit.tails(z))

    assumptions = [fit.assumes]
    if getattr(comparison.endpoint, "imputation_ignored_arm", False):
        assumptions.append("Imputing without the arm pulls the estimate towards no effect.")
    return Method(test, False, f"It is model-based: {fit.name}.", tuple(assumptions))


def asymptotic(comparison: Comparison) -> Method:
    if comparison.needs_model:
        return modelled(comparison, comparison.model)
    assumptions = ("The trial is large, and the compared arms' probabilities stay away from 0.",)
    if uses_propensities(comparison):
        return _build_saddlepoint_method(comparison, assumptions)
    if comparison.binary:
        return _build_score_method(comparison, assumptions)
    return _build_welch_method(comparison, assumptions)


def _build_score_method(comparison: Comparison, assumptions: tuple[str, ...]) -> Method:
    rates, sample = RateTest(comparison), comparison.sample()
    needs_correction = is_skewed(sample.values, comparison.treated(sample))

    def test(value: float) -> Verdict:
        z = rates.statistic(value)
        skewness = rates.contrast(value).compute_skewness(rates.table) if needs_correction else 0.0
        return Verdict(z, normal_tails(correct_skewness(z, skewness)))

    correction = ", after a correction for its skewness" if needs_correction else ""
    description = f"The standard normal distribution is taken for {_score(rates)}{correction}."
    return Method(test, False, description, assumptions)


def _build_welch_method(comparison: Comparison, assumptions: tuple[str, ...]) -> Method:
    sample = comparison.sample()
    treated, fit = (
        comparison.treated(sample),
        linear.fit_welch(*map(comparison.values_on, comparison.arms)),
    )
    residuals = sample.values - np.nan_to_num(fit.estimate) * treated
    # Studentizing makes a statistic three times as sensitive to skewness as a score is.
    is_symmetric = 3 * abs(compute_null_skewness(residuals, treated)) <= MAX_NEGLIGIBLE_SKEWNESS

    def test(value: float) -> Verdict:
        t = comparison.observed_statistic(value)
        if is_symmetric or not t or math.isinf(t):
            return Verdict(t, fit.tails(t))
        deviate = compute_mean_difference_deviate(sample.centred - value * treated, treated)
        return Verdict(t, normal_tails(deviate))

    description = (
        "Student's distribution is taken for the statistic, with Welch's degrees of freedom."
        if is_symmetric
        else "The outcomes are skewed and the arms unequal, so the tails of the studentized "
        "difference come from a saddlepoint approximation."
    )
    return Method(test, False, description, assumptions)


def _build_saddlepoint_method(comparison: Comparison, assumptions: tuple[str, ...]) -> Method:
    terms = collect_weighted_terms(comparison)

    def test(value: float) -> Verdict:
        if comparison.binary:
            z, deviate = terms.test_rates(CONTRASTS[comparison.effect](value))
        else:
            z, deviate = terms.test_shift(value)
        return Verdict(z, normal_tails(deviate))

    outcomes = (
        "and the events at the rates that are most likely under the null"
        if comparison.binary
        else "with the residuals fixed"
    )
    description = (
        "The tails of the propensity-weighted Z come from a saddlepoint approximation, which takes "
        f"the arms as independent draws at their probabilities, {outcomes}."
    )
    return Method(test, False, description, assumptions)


def _score(rates: RateTest) -> str:
    return "the propensity-weighted Z" if rates.weighs else "the Miettinen-Nurminen score"


def method_of(
    comparison: Comparison, name: MethodName, alpha: float, sampler: Sampler, inverted: bool = False
) -> Method:
    """`inverted` says that it will test other effects than the analysis's own."""
    share = comparison.alpha_share
    if name == "asymptotic":
        method = asymptotic(comparison)
    elif name == "calibrated":
        method = calibrated(comparison, sampler, alpha * (share or 1))
    else:
        method = replay(comparison, sampler, inverted or bool(comparison.null_shift))
    if name != "replay" and comparison.lacks_outcomes:
        method = replace(method, test=lambda _: Verdict(0.0, Tails(1.0, 1.0, 1.0)))
    return (
        method if comparison.course.look is None or comparison.stagewise else _split(method, share)
    )


def _split(method: Method, share: float) -> Method:
    def test(value: float) -> Verdict:
        verdict = method.test(value)
        return replace(verdict, tails=replace(verdict.tails, alpha_share=share))

    how = (
        "The looks are not replayed: each has a prespecified share of α, and the p-value is "
        f"divided by this look's, {share:.4g}."
    )
    return replace(method, test=test, description=f"{method.description} {how}")
