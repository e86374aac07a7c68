"""The `interim` section: when the trial was looked at, and what would stop it."""

import datetime
from typing import Annotated, Literal

from pydantic import Field

from trialtest.designs.timing import Delay
from trialtest.schema import Frozen, Level, Name, Number, Positive, PositiveCount, Probability

MAX_LOOKS = 50
CUT_OFFS = ("patients", "outcomes", "events", "date")


class Look(Frozen):
    """It has one cut-off. The last look takes all the data in `run`, and `simulate` ends there."""

    patients: PositiveCount | None = None
    """The look comes when this many have been randomized."""
    outcomes: PositiveCount | None = None
    """Or when the monitored outcomes of the first so many are due, also after enrolment ends."""
    events: PositiveCount | None = None
    """Or at this many events in the monitored analysis's population, on all arms together."""
    date: datetime.date | None = None
    """Or at the end of this day."""
    information: Annotated[Probability, Field(gt=0)] | None = None
    """For `spending`. Default: the cut-off's count over the last look's."""
    efficacy: Number | None = None
    """Stop if the statistic, turned toward the alternative, is at least this."""
    futility: Number | None = None
    """Stop if the futility statistic, turned toward benefit, is below this."""
    futility_only: bool = False
    """Under `spending`, this look spends no α."""
    alpha_share: Probability | None = None
    """The share of α for analyses that cannot replay the looks. The shares sum to 1."""
    as_it_stood: dict[Name, Name] = Field(default_factory=dict)
    """By endpoint, another endpoint that holds its outcomes as this look saw them."""

    @property
    def cut_offs(self) -> list[str]:
        return [key for key in CUT_OFFS if getattr(self, key) is not None]


class Futility(Frozen):
    statistic: Name | None = None
    """Default: the one for efficacy."""
    endpoint: Name | None = None
    """Default: the monitored one."""
    binding: bool = False
    """Whether the trial must stop. Only then do the replays stop too."""


class Interim(Frozen):
    monitors: Name
    """The analysis whose endpoint, arms and population the looks read."""
    looks: Annotated[tuple[Look, ...], Field(min_length=2, max_length=MAX_LOOKS)]
    """In order, the final analysis last."""
    statistic: Name | None = None
    """The one that the efficacy boundaries apply to. Default: the analysis's."""
    spending: Literal["obrien-fleming", "pocock"] | None = None
    """A Lan-DeMets spending function, in place of each look's `efficacy`."""
    alpha: Annotated[Level, Field(le=0.5)] | None = None
    """What `spending` spends. Default: the analysis's α."""
    futility: Futility = Futility()
    """What the looks' `futility` boundaries apply to."""
    delay: dict[Name, Delay] = Field(default_factory=dict)
    """By endpoint, when a look can know an outcome. Default: when the design does. An endpoint
    that the design does not read needs this if it can stop the trial."""
    days_per_unit: Positive | None = None
    """The length of one unit of the times to an event, so that a look can censor them."""
    reached: PositiveCount | None = None
    """The look that these data belong to, counting from 1. It is no part of the lock."""

    def tests_efficacy(self, look: Look) -> bool:
        return look.efficacy is not None or bool(self.spending and not look.futility_only)

    @property
    def has_non_binding_futility(self) -> bool:
        return not self.futility.binding and any(look.futility is not None for look in self.looks)

    def fractions(self) -> list[float | None]:
        """Each look's share of the final information, where that is known."""
        *earlier, last = self.looks

        def planned(look: Look) -> float | None:
            counts = {key: getattr(last, key) for key in CUT_OFFS[:3]}
            counts["outcomes"] = counts["patients"] = last.outcomes or last.patients
            return next(
                (getattr(look, k) / n for k, n in counts.items() if n and getattr(look, k)), None
            )

        return [*(look.information or planned(look) for look in earlier), 1.0]

    def delay_of(self, endpoint: str, steering: str | None, designs: Delay) -> Delay:
        return self.delay.get(endpoint, designs if endpoint == steering else Delay())

    @property
    def reads_dates(self) -> bool:
        return (
            self.days_per_unit is not None
            or any(look.date for look in self.looks[:-1])
            or any(delay.by_date for delay in self.delay.values())
        )
