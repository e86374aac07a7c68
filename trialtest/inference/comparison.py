"""One analysis applied to one trial: who counts, with which outcomes, and their statistic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialtest.compiled.replays import Replays
from trialtest.engine.executor import Runner
from trialtest.inference.conduct import Course
from trialtest.inference.levels import Levels, levels_of
from trialtest.inference.models import fit_model, linear
from trialtest.inference.models.fit import Fit
from trialtest.inference.models.rubin import pooled
from trialtest.inference.periods import compute_periods
from trialtest.inference.reference import Tail
from trialtest.inference.sampler import Sampler
from trialtest.inference.terms import covariate_matrix, term
from trialtest.protocol.analysis import Analysis
from trialtest.protocol.effects import Effect
from trialtest.protocol.endpoints import Endpoint
from trialtest.protocol.populations import Population
from trialtest.protocol.stopping import is_stagewise
from trialtest.scripts import as_array
from trialtest.statistics.adjusted import NO_EVIDENCE
from trialtest.statistics.base import Sample, Scorer, Statistic, quotient
from trialtest.statistics.mixed_model import MixedModel
from trialtest.statistics.ties import merge_tied_times
from trialtest.trial import Arms, Codes, Factor, Flags, Floats, Outcome


@dataclass(frozen=True)
class Comparison:
    course: Course
    analysis: Analysis
    runner: Runner
    completed: Outcome | None = None
    """In place of the trial's outcomes: one imputation, or a supposition about the missing."""
    as_observed: bool = True
    """Whether patients stop counting where the observed trial dropped a compared arm."""
    supposed: bool = False
    """Whether it tests a supposition about missing outcomes, which no look saw."""

    @cached_property
    def statistic(self) -> Statistic:
        return self.analysis.definition

    @property
    def endpoint(self) -> Endpoint:
        return self.course.protocol.endpoints[self.analysis.endpoint]

    @property
    def binary(self) -> bool:
        return self.endpoint.type == "binary"

    @property
    def effect(self) -> Effect:
        return self.analysis.effect_for(self.endpoint.type)

    @property
    def sign(self) -> int:
        """Whether a larger effect means larger outcomes. A larger hazard means shorter times."""
        return -1 if self.effect == "hazard-ratio" else 1

    @property
    def needs_model(self) -> bool:
        return self.analysis.needs_model(self.endpoint)

    @property
    def null_value(self) -> float:
        """The effect that is tested, on its own scale."""
        if self.analysis.margin is not None:
            return self.analysis.margin
        return 0.0 if self.effect == "difference" else 1.0

    @property
    def null_shift(self) -> float:
        return self.null_value if self.effect == "difference" else 0.0

    @cached_property
    def levels(self) -> Levels | None:
        """Where an attribute is tested. Only the schemes then see the arms behind its levels."""
        return levels_of(self.course.protocol, self.analysis)

    @cached_property
    def assigned(self) -> Arms:
        """Each patient's arm, or where an attribute is tested the arm that stands for the level."""
        assigned = self.course.trial.assigned
        return self.levels.label[assigned] if self.levels else assigned

    @property
    def holds_attributes(self) -> bool:
        return self.levels is not None and len(self.levels.sets) > 1

    @property
    def population(self) -> Population | None:
        name = self.analysis.population
        return None if name is None else self.course.protocol.populations[name]

    @cached_property
    def counted(self) -> Flags:
        """Who counts. `outcome` hides everyone else from statistics, estimates and baselines."""
        trial, name = self.course.trial, self.analysis.population
        counted = np.ones(trial.patients, bool) if name is None else trial.populations[name]
        if (pending := trial.outcomes[self.analysis.endpoint].pending) is not None:
            counted = counted & ~pending
        if self.concurrent:
            counted = counted & self.had_a_choice(self.course.available)
        if self.ends_with_a_drop and self.as_observed:
            counted = counted & (self.as_counted(self.course.observed).arms[:, 0] >= 0)
        return counted

    def had_a_choice(self, available: Flags) -> Flags:
        """Who could have had two of the compared arms or levels, by `available` [patient, arm]."""
        if self.levels:
            return self.levels.had_a_choice(available, self.course.trial.assigned)
        return np.asarray(available[:, self.arms].sum(axis=1) > 1)

    @property
    def concurrent(self) -> bool:
        """Whether it leaves out patients who had no chance of two of the compared arms."""
        design = self.course.protocol.design
        limited = design.closes_arms or design.forced is not None
        return (
            limited and self.analysis.counts == "concurrent" and self.analysis.question != "drift"
        )

    @property
    def ends_with_a_drop(self) -> bool:
        """Whether who counts differs between replays. Two arms always stay, so not among all."""
        plan = self.course.plan
        return self.concurrent and bool(plan.reviews) and len(self.arms) < plan.arms

    @cached_property
    def for_replays(self) -> Comparison:
        """With everyone who counts in some replay. `as_counted` then hides the others."""
        return replace(self, as_observed=False) if self.ends_with_a_drop else self

    def as_counted(self, replays: Replays) -> Replays:
        """As a statistic reads them: levels in place of arms, and −1 after a drop."""
        if not self.levels:
            return replays.while_open(self.arms) if self.ends_with_a_drop else replays
        by_level = self.levels.relabelled(replays, self.statistic.needs_probabilities)
        if self.ends_with_a_drop:
            by_level.arms[self.levels.after_a_drop(replays)] = -1
        return by_level

    @property
    def steered(self) -> bool:
        return self.course.protocol.design.responds

    @property
    def odds_move(self) -> bool:
        return self.course.protocol.odds_move(self.analysis)

    @cached_property
    def has_varying_ratio(self) -> bool:
        return self.course.protocol.has_varying_ratio(self.analysis)

    @cached_property
    def propensities(self) -> Floats:
        """Each patient's probability of the first compared arm or level, given one of the pair."""
        observed = self.course.observed
        history = (self.levels.relabelled(observed, True) if self.levels else observed).history
        assert history is not None
        treated, control = history[:, list(self.arms), 0].T
        return quotient(treated, treated + control)

    @property
    def recorded(self) -> Outcome:
        """Everyone's outcomes, before the rule for missing ones."""
        return self.completed or self.course.trial.outcomes[self.analysis.endpoint]

    @cached_property
    def outcome(self) -> Outcome:
        """The outcomes as the analysis takes them."""
        outcome = self.recorded
        if outcome.events is not None:
            outcome = replace(outcome, values=merge_tied_times(outcome.values))
        if not self.statistic.reads_visits:
            outcome = replace(outcome, by_visit=None)
        if self.analysis.missing != "leave-out":
            outcome = replace(
                outcome, values=np.where(outcome.known, outcome.values, self._worst())
            )
        return outcome if self.counted.all() else outcome.among(self.counted)

    def _worst(self) -> float:
        lowest = self.endpoint.better == "higher"
        if self.analysis.missing == "failure":
            return 0.0 if lowest else len(getattr(self.endpoint, "levels", (0, 1))) - 1.0
        beyond = 2 * float(np.nanmax(np.abs(self.recorded.values), initial=0)) + 1
        return -beyond if lowest else beyond

    def imputations(self) -> Iterator[Comparison]:
        """This analysis on each completed table."""
        assert self.recorded.imputed is not None
        for values in self.recorded.imputed:
            yield replace(self, completed=Outcome(values, exposure=self.recorded.exposure))

    def using(self, statistic: str) -> Comparison:
        return replace(self, analysis=self.analysis.model_copy(update={"statistic": statistic}))

    @cached_property
    def _terms(self) -> tuple[Codes | None, Floats | None]:
        return self._build_terms(self.analysis.strata, self.analysis.covariates)

    def _build_terms(
        self, strata: tuple[str, ...], covariates: tuple[str, ...]
    ) -> tuple[Codes | None, Floats | None]:
        codes = self.course.trial.strata(strata) if strata or self.holds_attributes else None
        if self.levels and codes is not None:
            # No replay moves a patient out of their set of arms, so the sets serve as strata.
            pairs = (
                codes * np.int64(self.course.plan.arms)
                + self.levels.set_of[self.course.trial.assigned]
            )
            codes = np.unique(pairs, return_inverse=True)[1].astype(np.int32)
        return codes, covariate_matrix(self.course, covariates) if covariates else None

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {name: as_array(term(self.course, name)) for name in self.analysis.covariates}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.course.protocol.compared(self.analysis)

    @cached_property
    def numbered(self) -> dict[str, int]:
        """The number under which each of `names` stands in `assigned`."""
        if self.levels:
            return {name: self.levels.stand_ins[name] for name in self.names}
        return {name: self.course.protocol.arms.index(name) for name in self.names}

    @cached_property
    def arms(self) -> tuple[int, ...]:
        """The compared arms, the control last. In a larger group it is the first of `arms`."""
        arms = tuple(self.numbered.values())
        return arms if len(arms) == 2 else tuple(sorted(arms, reverse=True))

    @property
    def tail(self) -> Tail:
        alternative = self.analysis.alternative
        if self.statistic.question == "group" or alternative == "greater":
            return "upper"
        return "lower" if alternative == "less" else self.analysis.two_sided

    def on(self, arms: Sequence[int]) -> Flags:
        member = np.zeros(self.course.plan.arms, bool)
        member[list(arms)] = True
        return member.take(self.assigned)

    def values_on(self, arm: int) -> Floats:
        """The outcomes that count on one arm."""
        return self.outcome.values.compress((self.assigned == arm) & self.outcome.known)

    def shifts(self, shift: float) -> Floats:
        """By arm, what the first compared arm is supposed to add to an outcome."""
        label = self.levels.label if self.levels else np.arange(self.course.plan.arms)
        return np.where(label == self.arms[0], shift, 0.0)

    def sample(self, shifts: Floats | None = None, among: Sequence[int] | None = None) -> Sample:
        """The outcomes less their arms' `shifts`, of the patients who were `among` these arms."""
        among = self.arms if among is None else tuple(among)
        if among not in self._samples:
            self._samples[among] = self._sample(among)
        sample = self._samples[among]
        return sample if shifts is None else sample.with_outcome(self._less(sample.outcome, shifts))

    @cached_property
    def _samples(self) -> dict[tuple[int, ...], Sample]:
        return {}

    def _sample(self, among: tuple[int, ...]) -> Sample:
        endpoint = self.endpoint
        visits = getattr(endpoint, "visits", ())
        return Sample(
            self.outcome.among(self.on(among)),
            self.arms,
            self.binary,
            self.analysis.alternative,
            len(among) == len(self.arms) and self.as_observed,
            *self._terms,
            target_visit=visits.index(getattr(endpoint, "target_visit", None)) if visits else 0,
            columns=self._columns,
            stream=self.course.stream("model", self.analysis.id),
            scripts=self.course.plan.setting.scripts,
            robust_variance=self.uses_robust_variance,
        )

    @property
    def uses_robust_variance(self) -> bool:
        """With equal allocation the pooled variance is right even if the arms' variances differ."""
        if self.statistic.reads_visits:
            return self.course.protocol.has_unequal_allocation(self.analysis)
        return self.statistic.name == "ancova" and self.analysis.variance == "robust"

    def _less(self, outcome: Outcome, shifts: Floats) -> Outcome:
        own, by_visit = shifts[self.assigned], outcome.by_visit
        if by_visit is not None:
            # The shifts at the other visits are unknown, and taken at their likeliest.
            shift, model = float(shifts[self.arms[0]]), self.mixed_model
            effects = model.effects_given(shift) if model else shift
            by_visit = by_visit - self.on(self.arms[:1])[:, None] * effects
        return replace(outcome, values=outcome.values - own, by_visit=by_visit)

    def treated(self, sample: Sample) -> Flags:
        """Who of `Sample.rows` was on the first compared arm. For estimates, never statistics."""
        return np.asarray(self.assigned[sample.rows] == self.arms[0])

    @cached_property
    def mixed_model(self) -> MixedModel | None:
        """The model for repeated measures with the arm in it, if that has an estimate."""
        return self._fit_mixed_model(self.sample())

    def _fit_mixed_model(self, sample: Sample) -> MixedModel | None:
        model = MixedModel(sample, self.treated(sample))
        return model if model.usable and model.estimable else None

    @cached_property
    def _periods(self) -> Codes | None:
        """None unless the allocation ratio varied among the patients who count."""
        if not self.has_varying_ratio:
            return None
        periods = compute_periods(self.course, self.propensities)
        return periods if len(np.unique(periods[self.sample().rows])) > 1 else None

    @cached_property
    def model_sample(self) -> Sample:
        """The sample for estimates without replays, with the periods among its strata."""
        strata, covariates = self._split_model_terms()
        if self._periods is None and covariates == self.analysis.covariates:
            return self.sample()
        codes, matrix = self._build_terms(strata, covariates)
        if self._periods is not None:
            pairs = self._periods + (0 if codes is None else codes * np.int64(len(codes)))
            codes = np.unique(pairs, return_inverse=True)[1].astype(np.int32)
        return replace(self.sample(), strata=codes, covariates=matrix)

    def _split_model_terms(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The strata and the covariates. A factor with very many levels joins the strata, since
        a nonlinear model can condition on those, and is biased by a parameter for each level."""
        strata, covariates = self.analysis.strata, self.analysis.covariates
        if self.endpoint.type == "continuous":
            return strata, covariates
        columns = {name: term(self.course, name) for name in covariates}
        widths = {n: len(c.levels) - 1 for n, c in columns.items() if isinstance(c, Factor)}
        while sum(widths.values()) ** 2 > max(len(self.sample().rows), 1):
            del widths[widest := max(widths, key=widths.__getitem__)]
            strata, covariates = (*strata, widest), tuple(n for n in covariates if n != widest)
        return strata, covariates

    @cached_property
    def model(self) -> Fit:
        """The endpoint's large-sample model, with the analysis's terms and the design's periods."""
        if self.outcome.imputed is not None:
            return pooled([each.model for each in self.imputations()])
        fit = self._fit_model(self.model_sample)
        if self._periods is None:
            return fit
        return replace(fit, name=f"{fit.name}, within periods of constant allocation ratio")

    @cached_property
    def conventional_model(self) -> Fit:
        """The same as the baselines fit it, without regard to the design."""
        if self.outcome.imputed is not None:
            return pooled([each.conventional_model for each in self.imputations()])
        sample = self.sample()
        is_same = not self.has_varying_ratio and self.model_sample is sample
        return self.model if is_same else self._fit_model(sample)

    def _fit_model(self, sample: Sample) -> Fit:
        if self.statistic.reads_visits:
            is_own = sample is self.sample()
            return linear.mixed(self.mixed_model if is_own else self._fit_mixed_model(sample))
        if self.analysis.variance == "pooled":
            return linear.least_squares(sample, self.treated(sample), robust_variance=False)
        return fit_model(sample, self.treated(sample), self.endpoint.type, self.effect)

    @cached_property
    def lacks_outcomes(self) -> bool:
        """Whether a compared arm has no outcome; for repeated measures, at the target visit."""
        outcome = self.outcome
        has_outcome = outcome.known if outcome.imputed is None else outcome.informative
        return not all((has_outcome & self.on([arm])).any() for arm in self.arms)

    def scorer(self, shifts: Floats | None = None, among: Sequence[int] | None = None) -> Scorer:
        """The statistic on that sample; for an imputed table, its mean over the imputations."""
        if self.statistic.reads_visits and self.lacks_outcomes:
            # The earlier visits alone would pass for evidence about the target visit.
            return NO_EVIDENCE
        if self.outcome.imputed is None:
            own = self.statistic.prepare(self.for_replays.sample(shifts, among))
            return replace(own, score=lambda replays: own.score(self.as_counted(replays)))
        each = [one.scorer(shifts, among) for one in self.imputations()]

        def mean(replays: Replays) -> Floats:
            # Infinities of both signs would leave no value.
            scores = (np.clip(scorer.score(replays), -1e300, 1e300) / len(each) for scorer in each)
            return sum(scores, np.zeros(replays.count))

        return Scorer(mean, max(scorer.tolerance for scorer in each))

    def observed_statistic(self, shift: float = 0.0) -> float:
        scorer = self.scorer(self.shifts(shift) if shift else None)
        return float(scorer.score(self.course.observed)[0])

    def sampler(self, resamples: int | None = None, task: str = "test") -> Sampler:
        """The `task` shows in the progress. All tasks draw from the test's stream."""
        analysis = self.analysis
        return Sampler(
            self.course,
            self.runner.labelled(f"{analysis.id}: {task}"),
            self.course.stream("test", analysis.id),
            resamples or analysis.resamples or 0,
            analysis.condition_on is not None,
        )

    @property
    def stagewise(self) -> bool:
        if self.course.look is None or self.supposed:
            return False
        return is_stagewise(self.course.protocol, self.analysis)

    @property
    def alpha_share(self) -> float:
        """A test that cannot replay the looks gets this part of α at the one that was reached."""
        look = self.course.look
        return 1.0 if look is None or self.stagewise else look.alpha_share
