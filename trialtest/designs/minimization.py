"""Pocock and Simon's minimization, and the variants that vendors run."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, JsonValue

from trialtest.compiled import imbalance as kernels
from trialtest.compiled.rows import count_assignment
from trialtest.compiled.step import Operation
from trialtest.designs.base import Design, Ratio, Rule, Setting
from trialtest.errors import AssignmentError, Problem
from trialtest.schema import Column, Name, Names, Number, Positive, PositiveCount, Probability
from trialtest.trial import Arms, Floats, Trial

MAX_VIRTUAL_ARMS = 100

_TIES = {
    "draw-one": "Of the preferred arms, one drawn at random gets probability {p:g}, and the other "
    "arms share the rest {share}.",
    "share-p": "The preferred arms share probability {p:g}, and the other arms the rest, {share}. "
    "If all are preferred, the draw is simple.",
    "randomize": "A single preferred arm gets probability {p:g}, and the other arms share the rest "
    "{share}. If several are preferred, the draw is simple.",
    "first-listed": "The first listed of the preferred arms gets probability {p:g}, and the other "
    "arms share the rest {share}.",
}


def _kernels(imbalance: str, parts: Floats) -> tuple[Operation, Operation]:
    """The forecast, and the way of counting patients that it reads."""
    equal = not np.ptp(parts)
    if equal and imbalance == "variance":
        return kernels.by_variance, kernels.count_leads
    if equal and imbalance == "range":
        return kernels.by_range_of_leads, kernels.count_leads
    others = {"range": kernels.by_range, "hierarchical": kernels.by_hierarchy}
    return others.get(imbalance, kernels.by_variance_of_divided_counts), count_assignment


class Minimization(Design):
    """Favours the arm that would best balance the patient's levels of the factors."""

    algorithm: Literal["minimization"]
    factors: Annotated[Names, Field(min_length=1, max_length=100)]
    """The columns whose levels are balanced."""
    weights: tuple[Positive, ...] | dict[Name, Positive] | None = None
    """One for each factor, as a list or by name. Default: 1 each."""
    p: Probability
    """The probability of the arm that would leave the least imbalance."""
    imbalance: Literal["variance", "range", "hierarchical"] = "variance"
    """How the arms' counts at a level are compared."""
    limits: tuple[Positive, ...] | None = None
    """For `hierarchical`: each factor's limit, and optionally a last one for the whole trial."""
    overall_weight: Positive | None = None
    """The weight of one more factor, whose only level holds all patients."""
    threshold: Annotated[Number, Field(ge=0)] | None = None
    """The draw is simple while the arms' imbalances differ by no more than this."""
    ties: Literal["draw-one", "share-p", "randomize", "first-listed"] = "draw-one"
    """What happens when several arms would leave the least imbalance."""
    ratio: dict[Name, PositiveCount] | None = None
    """By arm. Equal by default. An unequal ratio needs `ratio_method`."""
    ratio_method: Literal["divide-counts", "virtual-arms"] | None = None
    """`virtual-arms` preserves each patient's ratio, and `divide-counts` does not."""
    virtual_arm: Name | None = None
    """For `virtual-arms`: the column that says which of the arm's copies was drawn, from 1."""
    title = "Pocock-Simon minimization"

    @property
    def is_variant(self) -> bool:
        return (
            self.imbalance == "hierarchical"
            or self.ties != "draw-one"
            or any(
                each is not None
                for each in (self.overall_weight, self.threshold, self.ratio_method)
            )
        )

    @property
    def factor_weights(self) -> list[float]:
        if isinstance(self.weights, dict):
            return [self.weights[factor] for factor in self.factors]
        return list(self.weights or [1.0] * len(self.factors))

    def stated_parameters(self) -> dict[str, JsonValue]:
        weights: JsonValue = dict(zip(self.factors, self.factor_weights, strict=True))
        return super().stated_parameters() | ({} if self.limits else {"weights": weights})

    def _parts(self, setting: Setting) -> Floats:
        parts = Ratio(self.ratio, setting.arms).parts
        return parts / math.gcd(*map(int, parts))

    def virtual_arms(self, setting: Setting, trial: Trial) -> tuple[Arms, Arms] | None:
        if self.virtual_arm is None:
            return None
        parts = self._parts(setting).astype(int)
        # A trial whose arms are yet to be drawn has no such column.
        copies = trial.numbers.get(self.virtual_arm, np.ones(trial.patients))
        wrong = (copies < 1) | (copies > parts[trial.assigned]) | (copies % 1 != 0)
        if wrong.any():
            patient = int(wrong.argmax())
            raise AssignmentError(
                f"{trial.locate(patient)}: {self.virtual_arm} is {copies[patient]:g}. Number this "
                f"arm's copies from 1 to {parts[trial.assigned[patient]]}.",
                f"a value of {self.virtual_arm} is no copy of the patient's arm. Number each arm's "
                "copies from 1 to its part of `ratio`, in lowest terms.",
            )
        drawn = (np.cumsum(parts) - parts)[trial.assigned] + copies - 1
        return np.repeat(np.arange(len(parts), dtype=np.int8), parts), drawn.astype(np.int8)

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        parts = self._parts(setting)
        if self.virtual_arm:
            parts = np.ones(int(parts.sum()))
        overall = [self.overall_weight] if self.overall_weight else []
        weights = list(self.limits or [*self.factor_weights, *overall])
        codes = [trial.factors[name].codes for name in self.factors]
        codes += [np.zeros(trial.patients, np.int32)] * (len(weights) - len(codes))
        offsets = np.cumsum([0, *(each.max() + 1 for each in codes[:-1])])
        forecast, assign = _kernels(self.imbalance, parts)
        threshold = 0.0 if self.limits else -1.0 if self.threshold is None else self.threshold
        choice = [self.p, threshold, kernels.TIE_RULES.index(self.ties)]
        return Rule(
            forecast,
            start=[0] * len(parts),
            parameters=[*choice, *(parts / parts.sum()), *(1 / parts), *weights],
            assign=assign,
            cells=(np.column_stack(codes) + offsets).astype(np.int32),
            work_rows=kernels.WORK_ROWS,
        )

    def describe(self, setting: Setting) -> str:
        share = "in the ratio" if self.ratio_method == "divide-counts" else "equally"
        sentences = [*self._describe_ratio(setting), self._describe_preference()]
        sentences.append(_TIES[self.ties].format(p=self.p, share=share))
        if self.threshold is not None:
            sentences.append(
                "Threshold: while the greatest and the least imbalance differ by at most "
                f"{self.threshold:g}, the draw is simple."
            )
        return " ".join(sentences)

    def _describe_ratio(self, setting: Setting) -> Iterator[str]:
        ratio = Ratio(self.ratio, setting.arms)
        if self.ratio_method == "divide-counts":
            yield (
                f"Divided counts: for the ratio {ratio}, an arm's count n is taken as n/r, with r "
                "its part in lowest terms. A patient's unconditional probabilities may depart from "
                "the ratio."
            )
        elif self.ratio_method:
            yield (
                f"Virtual arms (Kuznetsova and Tymofyeyev): for the ratio {ratio}, each arm is "
                "split into as many copies as its part in lowest terms, and the copies are "
                "minimized as equal arms."
            )

    def _describe_preference(self) -> str:
        if self.limits:
            order = zip((*self.factors, "the whole trial"), self.limits, strict=False)
            return (
                f"Hierarchical: in the order {', '.join(f'{n} (limit {x:g})' for n, x in order)}, "
                "the first at which the range of the arms' counts, at the patient's level, has "
                "reached its limit decides. The arms with the fewest there are preferred. If no "
                "limit is reached, the draw is simple."
            )
        weighted = list(zip(self.factors, self.factor_weights, strict=True))
        weighted += [("overall balance", self.overall_weight)] if self.overall_weight else []
        factors = ", ".join(f"{name} (weight {weight:g})" for name, weight in weighted)
        measure = "range" if self.imbalance == "range" else "variance, Σ(n − mean)²/K,"
        return (
            f"An arm's imbalance is the weighted sum, over the patient's levels of {factors}, of "
            f"the {measure} of the arms' counts if the patient joined that arm. The arms with the "
            "least are preferred."
        )

    def columns(self) -> Iterator[Column]:
        yield from (Column(name, "factor", ("factors",)) for name in self.factors)
        if self.virtual_arm:
            yield Column(self.virtual_arm, "number", ("virtual_arm",))

    def problems(self, setting: Setting) -> Iterator[Problem]:
        if len(set(self.factors)) < len(self.factors):
            yield Problem(("factors",), "A factor is listed twice. Use `weights` to stress it.")
        if self.weights is not None and (
            len(self.weights) != len(self.factors)
            or (isinstance(self.weights, dict) and set(self.weights) != set(self.factors))
        ):
            yield Problem(("weights",), f"Give one weight for each of {', '.join(self.factors)}.")
        if self.imbalance == "hierarchical":
            if len(self.limits or ()) - len(self.factors) not in (0, 1):
                yield Problem(("limits",), "Give one limit for each factor, in their order.")
            for key in ("weights", "overall_weight", "threshold"):
                if getattr(self, key) is not None:
                    yield Problem((key,), "A hierarchical rule has `limits` in place of this.")
        elif self.limits is not None:
            yield Problem(("limits",), "Limits belong to `imbalance: hierarchical`.")
        yield from list(Ratio(self.ratio, setting.arms).problems()) or self._ratio_problems(setting)

    def _ratio_problems(self, setting: Setting) -> Iterator[Problem]:
        parts, virtual = self._parts(setting), self.ratio_method == "virtual-arms"
        if np.ptp(parts) and not self.ratio_method:
            yield Problem(("ratio_method",), "Missing. Say `divide-counts` or `virtual-arms`.")
        arms = int(parts.sum()) if virtual else len(parts)
        if self.p < 1 / arms:
            yield Problem(
                ("p",),
                f"With p below 1/{arms} the rule would seek imbalance. "
                "Give the probability of the preferred arm.",
            )
        if virtual != bool(self.virtual_arm):
            yield Problem(
                ("virtual_arm",),
                "`ratio_method: virtual-arms` and this column of the log go together: without the "
                "copy that each patient drew, the observed assignments cannot be checked.",
            )
        if virtual and arms > MAX_VIRTUAL_ARMS:
            yield Problem(("ratio",), f"The parts may sum to at most {MAX_VIRTUAL_ARMS}.")
        if virtual and (self.drop_arms or self.control_share or self.amendments):
            yield Problem(
                ("ratio_method",),
                "Virtual arms exclude `drop_arms`, `control_share` and `amendments`.",
            )
