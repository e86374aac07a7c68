"""Each simulated trial's analyses, by the code of `run`, and how they fared against the truth."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from trialtest.engine.executor import Runner
from trialtest.errors import DataError, ProtocolError
from trialtest.inference.after_looks import decides, estimate_of, prediction_of
from trialtest.inference.analysis import run_test
from trialtest.inference.baselines import baselines
from trialtest.inference.comparison import Comparison
from trialtest.inference.conduct import Course
from trialtest.inference.estimates import Estimate
from trialtest.inference.multiplicity import PValue, adjust
from trialtest.inference.nulls import null_scheme
from trialtest.inference.reference import at_most
from trialtest.protocol import Protocol
from trialtest.protocol.analysis import PredictionInterval
from trialtest.results import Interval
from trialtest.simulation.cohort import draw_cohort
from trialtest.simulation.draws import Draws
from trialtest.simulation.enrolment import Enrolled
from trialtest.simulation.job import Job
from trialtest.simulation.tally import Name, Tally
from trialtest.simulation.truth import Truth
from trialtest.simulation_results import STOPS

# What one odd trial can bring about. A fault in custom code stops the simulation.
_REFUSALS = (ProtocolError, DataError)
# For an estimate without an interval. Its Monte Carlo error adds under 1% to the squared error.
ESTIMATE_RESAMPLES = 199


class Tester:
    """A p-value that decides as the whole test does, from as few of its replays as possible.

    Replays that are as extreme as the trial only add up. Once the first few hold more than α
    allows of all, the null stands whatever the rest show.
    """

    def __init__(self) -> None:
        self.tested = self.clear = 0

    def p_value(self, comparison: Comparison) -> float:
        analysis = comparison.analysis
        total = analysis.resamples if isinstance(analysis.resamples, int) else 0
        first = max(math.ceil(4 * analysis.alpha * (total + 1)), 192)
        plain = analysis.method == "replay" and not analysis.condition_on
        if not plain or 2 * first >= total or null_scheme(comparison).weighted:
            return p_value_of(comparison)
        share, p_value = (first + 1) / (total + 1), 0.0
        # The first few are a waste unless they settle most trials.
        if 2 * self.clear >= self.tested:
            short = replace(comparison, analysis=analysis.model_copy(update={"resamples": first}))
            p_value = p_value_of(short) * share
        self.tested += 1
        if not at_most(p_value, analysis.alpha):
            self.clear += 1
            return p_value
        p_value = p_value_of(comparison)
        self.clear += p_value * share > analysis.alpha
        return p_value


def p_value_of(comparison: Comparison) -> float:
    return run_test(comparison)[1].tails.p_value(comparison.tail)


class Verdicts:
    """Gathers the figures of a batch's trials. The `opening` batch is the job's first."""

    def __init__(self, *, opening: bool) -> None:
        self._opening = opening
        self._values: defaultdict[Name, list[float]] = defaultdict(list)
        self._testers: defaultdict[str, Tester] = defaultdict(Tester)
        self._truths: dict[str, Truth] = {}

    def record(self, tally: Tally) -> None:
        for name, values in self._values.items():
            tally.record(name, values)

    def _note(self, place: Name, **figures: float) -> None:
        for name, value in figures.items():
            self._values[(*place, name)].append(value)

    def judge(self, trials: Enrolled, index: int, course: Course) -> None:
        protocol = course.protocol
        comparisons, rejections = self._decide(course, ())
        if course.look:
            record = course.look.record
            for look in range(1, len(record.looks)):
                stops = {why: (record.reached, record.decision) == (look, why) for why in STOPS}
                self._note(("look", str(look)), **stops)
        decisions = {}
        for name, comparison in comparisons.items():
            truth = self._truths.get(name)
            if not (truth and truth.trials is trials and truth.holds_for(comparison)):
                truth = self._truths[name] = Truth(trials, index, comparison)
            rejected = rejections[name]
            decisions[name] = rejected, truth.null_holds
            self._note(("analysis", name), rejection_rate=rejected, null_true=decisions[name][1])
            self._estimates(("analysis", name), comparison, truth)
            request = comparison.analysis.prediction_interval
            if request and trials.job.simulation.intervals:
                number = trials.cohort.draws.first + index
                self._predictions(comparison, request, trials.job, number)
        for family in protocol.multiplicity:
            self._family(("family", family.id), [decisions[name] for name in family.analyses])
        if len(decisions) > 1:
            self._family(("all",), list(decisions.values()))
        if protocol.interim and protocol.interim.has_non_binding_futility:
            if course.look and course.look.record.decision == "futility":
                continued = trials.course(index, ignores_futility=True)
                rejections = self._decide(continued, ("continued",))[1]
            null_holds = {name: holds for name, (_, holds) in decisions.items()}
            self._record_without_futility(protocol, rejections, null_holds)

    def _decide(
        self, course: Course, prefix: Name
    ) -> tuple[dict[str, Comparison], dict[str, bool]]:
        """Each analysis, and whether it rejects after multiplicity."""
        protocol = course.protocol
        comparisons = {each.id: Comparison(course, each, Runner()) for each in protocol.analyses}
        raw = {
            name: PValue(self._test(name, each, prefix), 0) for name, each in comparisons.items()
        }
        p_values = dict(raw)
        for family in protocol.multiplicity:
            # Adjusting never lowers a p-value.
            if any(at_most(raw[n].p_value, comparisons[n].analysis.alpha) for n in family.analyses):
                p_values |= adjust(family, comparisons, raw)[0]
        return comparisons, {
            name: at_most(p_values[name].p_value, comparison.analysis.alpha)
            for name, comparison in comparisons.items()
        }

    def _record_without_futility(
        self, protocol: Protocol, rejections: dict[str, bool], null_holds: dict[str, float]
    ) -> None:
        """A committee may overrule non-binding futility, so the level must hold without it."""
        for name, rejected in rejections.items():
            self._note(("analysis", name, "without_futility"), rejection_rate=rejected)
        groups: dict[Name, Sequence[str]] = {
            ("family", family.id): family.analyses for family in protocol.multiplicity
        }
        if len(rejections) > 1:
            groups["all",] = list(rejections)
        for key, names in groups.items():
            if not any(math.isnan(null_holds[name]) for name in names):
                is_error = any(rejections[name] and null_holds[name] for name in names)
                self._note(key, family_wise_error_without_futility=is_error)

    def _test(self, name: str, comparison: Comparison, prefix: Name) -> float:
        """A trial whose test `run` would refuse rejects nothing, unless it is so from the start."""
        place = (*prefix, "analysis", name)
        try:
            p_value = self._testers[name].p_value(comparison) if decides(comparison) else 1.0
        except _REFUSALS as error:
            if self._opening and self._values[(*place, "refused")] == [True, True]:
                raise type(error)(f"Analysis {name!r}: {error}") from None
            self._note(place, refused=True)
            return 1.0
        self._note(place, refused=False)
        return p_value

    def _family(self, place: Name, decisions: Sequence[tuple[bool, float]]) -> None:
        if any(math.isnan(holds) for _, holds in decisions):
            return
        true = [rejected for rejected, holds in decisions if holds]
        false = [rejected for rejected, holds in decisions if not holds]
        self._note(
            place,
            family_wise_error=any(true),
            any_power=any(false) if false else math.nan,
            all_power=all(false) if false else math.nan,
        )

    def _estimates(self, place: Name, comparison: Comparison, truth: Truth) -> None:
        analysis, inverts = comparison.analysis, truth.trials.job.simulation.intervals
        request = analysis.confidence_interval
        if analysis.question == "pair":
            estimate = None
            if request and inverts:
                # `run` refuses an empty interval. Here that is one more trial that does not cover.
                with suppress(*_REFUSALS):
                    estimate = estimate_of(comparison, request)
            if estimate is None:
                with suppress(*_REFUSALS):
                    estimate = estimate_of(comparison, None, ESTIMATE_RESAMPLES)
            estimate = estimate or Estimate()
            self._effect(place, truth, comparison.effect, estimate, bool(request and inverts))
        for name, baseline in baselines(comparison).items():
            own = (*place, "baseline", name)
            self._note(own, rejection_rate=bool(baseline.reject))
            if baseline.effect:
                estimate = Estimate(baseline.estimate, None, baseline.confidence_interval)
                self._note((*own, "scale"), **{baseline.effect: 1})
                self._effect(own, truth, baseline.effect, estimate, True)
            else:
                self._interval(own, None, 0.0, False, False)

    def _effect(
        self, place: Name, truth: Truth, scale: str, estimate: Estimate, has_interval: bool
    ) -> None:
        true, logged = truth.effect(scale), scale != "difference"
        error = _scaled(estimate.value, logged, math.nan) - true
        self._note(
            place,
            true_effect=np.exp(true) if logged else true,
            bias=error,
            mean_squared_error=error * error,
        )
        if has_interval:
            request = truth.comparison.analysis.confidence_interval
            both = request is None or request.sides == "two-sided"
            self._interval(place, estimate.interval, true, logged, both)

    def _interval(
        self, place: Name, interval: Interval | None, true: float, logged: bool, both: bool
    ) -> None:
        self._note(place, no_interval=interval is None)
        if interval is None:
            self._note(place, coverage=False if math.isfinite(true) else math.nan)
            return
        lower = _scaled(interval.lower, logged, -math.inf)
        upper = _scaled(interval.upper, logged, math.inf)
        self._note(place, coverage=lower <= true <= upper if math.isfinite(true) else math.nan)
        if both:
            self._note(place, mean_length=upper - lower, unbounded=math.isinf(upper - lower))

    def _predictions(
        self, comparison: Comparison, request: PredictionInterval, job: Job, number: int
    ) -> None:
        """The next patient is drawn afresh, at the place of the last."""
        place, draws = ("analysis", comparison.analysis.id), Draws(f"{job.stream}/next", number, 1)
        outcomes = draw_cohort(job, draws, request.at).outcomes[comparison.analysis.endpoint]
        for arm, name in enumerate(job.protocol.arms):
            own = (*place, "prediction", name)
            outcome = float(outcomes.complete[arm, 0, comparison.course.trial.patients - 1])
            try:
                interval = prediction_of(comparison, request, arm)
            except _REFUSALS:
                interval = None
            self._interval(own, interval, outcome, False, True)


def _scaled(value: float | None, logged: bool, absent: float) -> float:
    if value is None:
        return absent
    return (math.log(value) if value > 0 else -math.inf) if logged else value
