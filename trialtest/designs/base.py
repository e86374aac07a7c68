"""What every design supplies: its parameters, its rule and its sentences for the report."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from pydantic import JsonValue, ValidationError

from trialtest.compiled.step import Operation
from trialtest.designs.conduct import Amendment, Conduct
from trialtest.designs.timing import Delay
from trialtest.errors import DataError, Problem, suggest
from trialtest.schema import Column, Names
from trialtest.scripts import Script
from trialtest.trial import Arms, Codes, Flags, Floats, Trial

MAX_STATE = 4_000_000


@dataclass(frozen=True)
class Setting:
    """What a design needs from the rest of the protocol."""

    arms: tuple[str, ...]
    outcome_type: str | None = None
    """The type of the endpoint that the design adapts on."""
    higher_is_better: bool = True
    dates: str | None = None
    """The column with the dates of randomization."""
    scripts: tuple[Script, ...] = ()
    """The custom code that the user has allowed to run."""

    def rewards(self, outcomes: Floats) -> Floats:
        """Outcomes turned so that higher is better. A binary reward is 1 for a success."""
        if self.higher_is_better:
            return outcomes
        return 1.0 - outcomes if self.outcome_type == "binary" else -outcomes


@dataclass(frozen=True)
class Moment:
    """What a rule in plain Python gets before each patient, in place of a `Step`."""

    position: int
    state: Floats
    """[cell, slot, replay]"""
    cells: Codes
    """By record."""
    records: Codes
    """[position, replay]"""
    arms: Arms
    """[position, replay]"""
    rewards: Callable[[Codes], Floats]
    """From positions, [position, replay]. NaN where missing."""
    alive: Flags
    """The replays whose weight is above 0."""
    assigned: Codes
    """The positions whose arms the design knows."""
    newly_assigned: Codes
    learned: Codes
    """The positions whose outcomes it knows, or knows to be missing."""
    newly_learned: Codes


@dataclass(frozen=True)
class Rule:
    """A design as kernels on a `Step`. They keep nothing but `Step.state`."""

    forecast: Operation
    """Gives each arm's probability. The engine then removes closed arms and applies the floor."""
    start: Sequence[float] | Floats = ()
    """The slots of every cell before the first patient, or else [cell, slot]."""
    parameters: Sequence[float] | Floats = ()
    assign: Operation | None = None
    """Takes note of a patient's arm."""
    learn: Operation | None = None
    """Takes note of a patient's outcome, once it is known."""
    cells: Codes | None = None
    """[patient, cell]. By default all patients share one cell."""
    covariates: Floats | None = None
    """[patient, covariate]"""
    work_rows: int = 2
    table_rows: int = 0
    """`Step.table` has at least two for each arm."""
    recalls_probabilities: bool = False
    """Whether `learn` needs the probabilities with which the patient was assigned."""
    deals_places: bool = False
    """Whether it deals from a list, as blocks do: no place goes to an earlier or forced patient."""
    learns_from: Codes | None = None
    """By position, the patient who must have arrived before `learn` can take that outcome."""
    host: Callable[[Moment], Floats] | None = None
    """Python that gives the probabilities [arm, replay]. The kernels then do nothing."""

    @property
    def reads_patient(self) -> bool:
        return self.cells is not None or self.covariates is not None

    def within(self, strata: Codes) -> Rule:
        """The rule with cells of its own for each stratum."""
        if self.cells is None:
            return replace(self, cells=strata[:, None])
        pairs = strata[:, None] * np.int64(self.cells.max() + 1) + self.cells
        cells = np.unique(pairs, return_inverse=True)[1].reshape(pairs.shape)
        return replace(self, cells=cells.astype(np.int32))


class Design(Conduct):
    algorithm: str
    strata: Names = ()
    """The rule runs separately within each combination of these columns."""
    title: ClassVar[str]
    replayable: ClassVar[bool] = True
    uses_blocks: ClassVar[bool] = False
    has_posterior: ClassVar[bool] = False

    @abstractmethod
    def rule(self, setting: Setting, trial: Trial) -> Rule: ...

    @abstractmethod
    def describe(self, setting: Setting) -> str:
        """The rule in words, with its parameters."""

    def stratified_rule(self, setting: Setting, trial: Trial) -> Rule:
        rule = self.rule(setting, trial)
        if self.strata:
            rule = rule.within(trial.strata(self.strata))
        size = np.size(rule.start) * (1 if rule.cells is None else int(rule.cells.max()) + 1)
        if size > MAX_STATE:
            raise DataError(
                f"The design must remember {size:,} numbers in each replay, and the limit is "
                f"{MAX_STATE:,}. Use fewer strata, states or covariates."
            )
        return rule

    def describe_strata(self) -> Iterator[str]:
        if self.strata:
            yield f"The rule runs separately within each stratum of {' × '.join(self.strata)}."

    def describe_options(self, setting: Setting) -> Iterator[str]:
        yield from self.describe_strata()
        yield from self.describe_conduct(setting.arms)
        for amendment in self.amendments:
            changes = ", ".join(
                f"{key} = {json.dumps(amendment.set[key], ensure_ascii=False, sort_keys=True)}"
                for key in sorted(amendment.set)
            )
            yield f"From patient {amendment.from_patient} on, by amendment: {changes}."

    def stated_parameters(self) -> dict[str, JsonValue]:
        """Every parameter that is in use, defaults included."""
        everything = self.model_dump(mode="json", exclude={"algorithm"}, exclude_none=True)
        own = sorted(everything, key=lambda name: name in Conduct.model_fields)
        return {name: _in_use(everything[name]) for name in own if everything[name] not in ({}, [])}

    def columns(self) -> Iterator[Column]:
        """The patient's data that the rule reads."""
        yield from ()

    def rule_columns(self) -> list[Column]:
        """Those, and its strata."""
        return [*(Column(name, "factor", ("strata",)) for name in self.strata), *self.columns()]

    def all_columns(self) -> list[Column]:
        """Those of every stage, and of the trial's conduct."""
        distinct: dict[tuple[str, str], Column] = {}
        for part in (self, *self.parts()):
            for column in part.rule_columns():
                distinct.setdefault((column.name, column.kind), column)
        return [*distinct.values(), *self.conduct_columns()]

    def problems(self, setting: Setting) -> Iterator[Problem]:
        yield from ()

    @property
    def responds(self) -> bool:
        """Whether outcomes change later assignments."""
        return self.steered_by is not None or not self.replayable

    @property
    def steered_by(self) -> str | None:
        """The endpoint whose outcomes change later assignments."""
        return self.drop_arms.endpoint if self.drop_arms else None

    @property
    def reads(self) -> str | None:
        """The endpoint that holds those outcomes as the algorithm saw them."""
        return self.steered_by

    @property
    def outcome_delay(self) -> Delay:
        return (self.drop_arms and self.drop_arms.delay) or Delay()

    @property
    def reads_dates(self) -> bool:
        return bool(self.drop_arms and self.drop_arms.delay and self.drop_arms.delay.by_date)

    @property
    def adapts_at_random(self) -> bool:
        """Whether outcomes steer the probabilities, and those stay between 0 and 1."""
        return self.drop_arms is not None

    @property
    def personalizes(self) -> bool:
        """Whether the arms may come to hold different kinds of patient, by design."""
        return False

    @property
    def ever_personalizes(self) -> bool:
        return self.personalizes or (
            bool(self.amendments) and any(part.personalizes for part in self.parts())
        )

    @property
    def has_steps(self) -> bool:
        """Whether a row is one of several decisions, and so depends on the rows before it."""
        return self.episode is not None

    @property
    def randomizes(self) -> bool:
        return True

    @property
    def balances_totals(self) -> bool:
        """Whether the rule makes up for forced patients, and for those an arm could not take."""
        return not (self.algorithm == "simple" or self.uses_blocks)

    @property
    def is_variant(self) -> bool:
        """Whether a patient's unconditional probabilities are worth showing."""
        return False

    def virtual_arms(self, setting: Setting, trial: Trial) -> tuple[Arms, Arms] | None:
        """If the rule draws among copies of the arms: each copy's arm, and the observed copies."""
        return None

    def amended(self, amendment: Amendment) -> Self:
        return self.model_validate({**dict(self), **amendment.set})

    def stages(self) -> list[tuple[int, Design]]:
        """Each design in force, with the number of patients before it."""
        stages: list[tuple[int, Design]] = [(0, self)]
        for amendment in self.amendments:
            stages.append((amendment.from_patient - 1, stages[-1][1].amended(amendment)))
        return stages

    def parts(self) -> list[Design]:
        """The designs of all stages, as far as the amendments are valid."""
        try:
            return [design for _, design in self.stages()]
        except ValidationError:
            return [self]

    def two_arms_only(self, setting: Setting, instead: str) -> Iterator[Problem]:
        if len(setting.arms) != 2:
            yield Problem(
                ("algorithm",),
                f"{self.algorithm} is defined for two arms, and `arms` lists "
                f"{len(setting.arms)}. For more, see {instead}.",
            )


def _in_use(value: JsonValue) -> JsonValue:
    if not isinstance(value, dict):
        return value
    return {name: _in_use(each) for name, each in value.items() if each not in ({}, [])}


@dataclass(frozen=True)
class Ratio:
    """An allocation ratio by arm; equal when the protocol gives none."""

    given: Mapping[str, float] | None
    arms: tuple[str, ...]

    @property
    def parts(self) -> Floats:
        return np.array([self.given[arm] if self.given else 1 for arm in self.arms], float)

    @property
    def shares(self) -> Floats:
        return self.parts / float(self.parts.sum())

    def __str__(self) -> str:
        return f"{':'.join(f'{part:g}' for part in self.parts)} ({':'.join(self.arms)})"

    def problems(self) -> Iterator[Problem]:
        if self.given is None:
            return
        unknown = [arm for arm in self.given if arm not in self.arms]
        for arm in unknown:
            yield Problem(("ratio", arm), f"{arm!r} is not in `arms`. {suggest(arm, self.arms)}")
        if not unknown and (absent := [arm for arm in self.arms if arm not in self.given]):
            yield Problem(("ratio",), f"No share for {', '.join(absent)}. Give one for each arm.")
