"""Adjusted p-values for a family of analyses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from trialtest.compiled.replays import Replays
from trialtest.inference.comparison import Comparison
from trialtest.inference.nulls import arms_alike
from trialtest.inference.reference import adjusted_to_share, error_at_share
from trialtest.inference.sampler import Sampler
from trialtest.protocol.analysis import Family
from trialtest.results import FamilyResult, Intersection
from trialtest.statistics.base import Scorer, oriented
from trialtest.trial import Floats

Partition = tuple[tuple[int, ...], ...]

_DESCRIPTIONS = {
    "fixed-sequence": "The analyses are tested in their order, each at the full α, until one fails "
    "to reject. An adjusted p-value is the largest so far.",
    "holm": "Holm's step-down procedure: the i-th smallest of m p-values is multiplied by "
    "m − i + 1, and an adjusted p-value is the largest product so far.",
    "closed": "Closed testing: a pair is rejected when every grouping of the arms that holds it "
    "alike is. Each grouping has its own replay test, on the most extreme of its pairs. An "
    "adjusted p-value is the largest of theirs.",
}


@dataclass(frozen=True, order=True)
class PValue:
    """With its Monte Carlo error."""

    p_value: float
    mc_error: float


def adjust(
    family: Family, comparisons: Mapping[str, Comparison], raw: Mapping[str, PValue]
) -> tuple[dict[str, PValue], FamilyResult]:
    members = [comparisons[name] for name in family.analyses]
    intersections: dict[Partition, PValue] = {}
    adjusted: dict[str, PValue] = {}
    if family.procedure == "closed":
        intersections = {
            partition: _test_partition(family, members, partition)
            for partition in _closure(members)
        }
        for name, member in zip(family.analyses, members, strict=True):
            above = [p for partition, p in intersections.items() if _group(member, partition)]
            adjusted[name] = max([raw[name], *above])
    else:
        holm = family.procedure == "holm"
        order = sorted(family.analyses, key=lambda name: raw[name]) if holm else family.analyses
        worst = PValue(0.0, 0.0)
        for place, name in enumerate(order):
            factor = len(order) - place if holm else 1
            own = PValue(min(1.0, factor * raw[name].p_value), factor * raw[name].mc_error)
            adjusted[name] = worst = max(worst, own)
    arms = members[0].course.protocol.arms
    return adjusted, FamilyResult(
        procedure=family.procedure,
        description=_DESCRIPTIONS[family.procedure],
        alpha=members[0].analysis.alpha,
        analyses=list(family.analyses),
        intersections=[
            Intersection(
                groups=[[arms[k] for k in group] for group in partition], p_value=p.p_value
            )
            for partition, p in intersections.items()
        ],
    )


def _closure(members: Sequence[Comparison]) -> list[Partition]:
    """The groupings that follow when two or more of the pairs are alike."""
    found = set()
    for size in range(2, len(members) + 1):
        for chosen in combinations(members, size):
            groups: list[set[int]] = []
            for member in chosen:
                linked = [group for group in groups if group & set(member.arms)]
                groups = [group for group in groups if group not in linked]
                groups.append(set(member.arms).union(*linked))
            found.add(tuple(sorted(tuple(sorted(group)) for group in groups)))
    return sorted(found)


def _group(member: Comparison, partition: Partition) -> tuple[int, ...]:
    """The group that holds both of the member's arms, or none."""
    return next((group for group in partition if set(member.arms) <= set(group)), ())


def _test_partition(family: Family, members: Sequence[Comparison], partition: Partition) -> PValue:
    held = [member for member in members if _group(member, partition)]
    scorers = [m.scorer(among=_group(m, partition)) for m in held]

    def score_most_extreme(replays: Replays) -> Floats:
        scores = (
            oriented(scorer.score(replays), member.analysis.alternative)
            for scorer, member in zip(scorers, held, strict=True)
        )
        return reduce(np.maximum, scores)

    most_extreme = Scorer(score_most_extreme, max(scorer.tolerance for scorer in scorers))
    lead = held[0]
    assert lead.analysis.resamples is not None
    name = "|".join(",".join(map(str, group)) for group in partition)
    sampler = Sampler(
        lead.course,
        lead.runner.labelled(f"{family.id}: closed test"),
        lead.course.stream(f"closed-{name}", family.id),
        lead.analysis.resamples,
        lead.analysis.condition_on is not None,
    )
    reference = sampler.reference(arms_alike(lead, partition), most_extreme)
    share = lead.alpha_share
    return PValue(
        adjusted_to_share(reference.tails.upper, share), error_at_share(reference, "upper", share)
    )
