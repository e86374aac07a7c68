"""Conformal prediction of the next patient's outcome on an arm."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.errors import DataError, suggest
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import Course
from trialtest.inference.inversion import FAR_PIECES, Search, halvings_for
from trialtest.inference.nulls import arms_in_place
from trialtest.inference.reference import Reference, Tails
from trialtest.inference.sampler import Sampler
from trialtest.inference.wording import timing_of_outcomes
from trialtest.protocol import analysis as schema
from trialtest.results import PredictionInterval
from trialtest.statistics.base import Scorer
from trialtest.trial import Floats, Trial


def _level(trial: Trial, name: str, value: float | str) -> int:
    factor = trial.factors[name]
    if value in factor.levels:
        return factor.levels.index(value)
    if not isinstance(value, str) and len(same := factor.codes[trial.numbers[name] == value]):
        return int(same[0])
    raise DataError(
        f"`prediction_interval.at`: no patient has {name} = {value!r}. "
        f"{suggest(str(value), factor.levels)}"
    )


def _regressors(trial: Trial, at: Mapping[str, float | str]) -> Floats:
    """[record, column] for the patients and then the next one, without an intercept."""
    columns = []
    for name, value in sorted(at.items()):
        if not isinstance(value, str):
            columns.append(np.r_[trial.numbers[name], value])
            continue
        factor = trial.factors[name]
        codes = np.r_[factor.codes, _level(trial, name, value)]
        columns += [codes == level for level in range(1, len(factor.levels))]
    return np.array(columns, float).reshape(len(columns), trial.patients + 1).T


def _with_next_patient(course: Course, at: Mapping[str, float | str]) -> Course:
    """The course with rules that can learn from the next patient's record too."""
    trial, plan = course.trial, course.plan
    numbers = {
        n: np.r_[v, at[n]] for n, v in trial.numbers.items() if not isinstance(at.get(n, ""), str)
    }
    factors = {
        name: replace(
            factor, codes=np.append(factor.codes, np.int32(_level(trial, name, at[name])))
        )
        for name, factor in trial.factors.items()
        if name in at
    }
    longer = replace(
        trial, assigned=np.append(trial.assigned, np.int8(0)), factors=factors, numbers=numbers
    )
    phases = tuple(
        replace(phase, rule=phase.design.stratified_rule(plan.setting, longer))
        if phase.rule.reads_patient and phase.rule.learn
        else phase
        for phase in plan.phases
    )
    return replace(course, plan=replace(plan, phases=phases))


class _Predictor:
    """Tests candidates for the next outcome on one arm."""

    def __init__(
        self, comparison: Comparison, request: schema.PredictionInterval, arm: int
    ) -> None:
        self.course = comparison.course
        if self.course.protocol.design.ever_personalizes:
            self.course = _with_next_patient(self.course, request.at)
        plan = self.course.plan
        own = (comparison.assigned == arm) & comparison.outcome.known
        self.records = np.r_[np.flatnonzero(own), plan.patients]
        self.values = comparison.outcome.values[own]
        regressors = _regressors(self.course.trial, request.at)[self.records]
        regressors -= regressors.mean(axis=0)
        vectors, sizes, _ = np.linalg.svd(
            regressors / np.maximum(np.abs(regressors).max(axis=0, initial=0), 1e-300), False
        )
        self.basis = vectors[:, sizes > 1e-9]

        self.resamples = comparison.analysis.interval_resamples(request.resamples)
        name = comparison.analysis.id
        self.sampler = Sampler(
            self.course,
            comparison.runner.labelled(f"{name}: prediction on {self.course.protocol.arms[arm]}"),
            self.course.stream(f"prediction-{arm}", name),
            self.resamples,
        )
        # The next patient has no stratum, so a stratified burn-in keeps its records in place.
        for phase in plan.phases:
            own[phase.start : phase.stop] &= bool(phase.rule.learn) or not phase.rule.reads_patient
        pools = np.where(np.r_[own, True], 0, -1).astype(np.int32)
        self.scheme = replace(arms_in_place(comparison.course, own), pools=pools)

    def residuals(self, candidate: float) -> Floats:
        """From a fit to all the arm's records, the candidate among them."""
        centred: Floats = np.r_[self.values, candidate] - np.r_[self.values, candidate].mean()
        centred -= (self.basis * (self.basis * centred[:, None]).sum(axis=0)).sum(axis=1)
        return centred

    def centre(self) -> tuple[float, float]:
        """The candidate that fits exactly, and the residuals' standard deviation with it."""
        mean, sd = float(self.values.mean()), float(self.values.std()) or 1.0
        here, there = self.residuals(mean)[-1], self.residuals(mean + sd)[-1]
        centre = mean - sd * here / (there - here) if there - here > 1e-9 * sd else mean
        spread = float(self.residuals(centre).std())
        return float(centre), spread if spread > 1e-9 * sd else sd

    def test(self, candidate: float) -> Tails:
        plan = self.course.plan
        distances = np.abs(self.residuals(candidate))
        tolerance = 1e-13 * float(np.abs(np.r_[self.values, candidate]).max())
        if plan.outcomes is None:
            # No order of the outcomes changes the assignments, so each is as likely to be last.
            return Reference(distances[-1], distances, tolerance).tails
        by_record = np.zeros(plan.patients + 1)
        by_record[self.records] = distances

        def last(replays: Replays) -> Floats:
            return by_record[[-1] if replays.records is None else replays.records[-1]]

        next_reward = plan.setting.rewards(np.full((1, plan.arms), candidate))
        scheme = replace(self.scheme, rewards=np.r_[plan.rewards, next_reward])
        return self.sampler.reference(scheme, Scorer(last, tolerance)).tails


def predict(
    comparison: Comparison, request: schema.PredictionInterval, arm: int
) -> PredictionInterval:
    plan, alpha = comparison.course.plan, 1 - request.level
    predictor, adaptive = _Predictor(comparison, request, arm), plan.outcomes is not None
    assumptions = [
        "Outcomes do not drift, and the next patient comes from the same population.",
        *["The level holds on average over the covariates, not at each value."] * bool(request.at),
    ]
    balanced = plan.reads_patients and not adaptive
    if balanced:
        assumptions.append(
            "The design balances covariates, so an arm's patients are exchangeable only nearly."
        )
    assumptions += timing_of_outcomes(comparison)
    recoded = plan.design.reads != plan.design.steered_by
    if recoded:
        assumptions.append("The next outcome is taken to need no cleaning, unlike the others.")
    fit = "a regression on the covariates" if request.at else "the arm's mean"
    weights = " Each order is weighted by the design's probability of the observed arms." * adaptive
    result = PredictionInterval(
        lower=None,
        upper=None,
        level=request.level,
        exact=not (balanced or recoded),
        method=f"A candidate is accepted unless its distance from {fit} is extreme among the "
        f"arm's outcomes in any order (conformal prediction).{weights}",
        assumptions=assumptions,
        at=dict(sorted(request.at.items())),
    )
    too_few = (len(predictor.values) + 1) * alpha < 1 - 1e-9
    if comparison.binary:
        search = Search(predictor.test, 1.0, 0)
        kept = [y for y in (0, 1) if too_few or not search.rejects(y, "upper", alpha)] or [0, 1]
        return result.updated(lower=kept[0], upper=kept[-1], outcomes=kept)
    if too_few:
        return result
    centre, sd = predictor.centre()
    search = Search(predictor.test, sd / 2, halvings_for(predictor.resamples if adaptive else None))
    lower: float | None
    upper: float | None
    if request.range:
        lower, upper = search.hull(*request.range, "upper", alpha)
        assumptions.append("The outcome lies between {:g} and {:g}.".format(*request.range))
    else:
        lower, upper = (search.end(centre, side, "upper", alpha) for side in (-1, 1))
        assumptions += [FAR_PIECES] * adaptive
    curve = search.curve("upper", alpha, float)
    return result.updated(lower=lower, upper=upper, curve=curve, assumptions=assumptions)
