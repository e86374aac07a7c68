"""The whole protocol."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr

from trialtest.designs import AnyDesign
from trialtest.designs.base import Ratio, Setting
from trialtest.protocol.analysis import Analysis, Family
from trialtest.protocol.attributes import Attributes, alike, level_of
from trialtest.protocol.document import ReportOptions, Study
from trialtest.protocol.endpoints import Endpoint
from trialtest.protocol.interim import Interim
from trialtest.protocol.populations import Characteristics, Populations
from trialtest.protocol.simulation import Simulation
from trialtest.protocol.source import Source
from trialtest.schema import Column, Frozen, Integer, Name
from trialtest.scripts import Script

MAX_ARMS = 100
MAX_ANALYSES = 500


class Protocol(Frozen):
    """A trial's design and its analyses, fixed before the data are seen."""

    format: Literal[1]
    """The version of this file's format."""
    study: Study
    """What the report calls the trial."""
    seed: Annotated[Integer, Field(ge=0, lt=2**64)]
    """Any whole number. It fixes every random draw."""
    arms: Annotated[tuple[Name, ...], Field(min_length=2, max_length=MAX_ARMS)]
    """The first is the control."""
    attributes: Attributes = Field(default_factory=dict)
    """By attribute and level, the arms that have it, as in `colour: {red: [a, b], blue: [c]}`."""
    data: Source | None = None
    endpoints: Annotated[dict[Name, Endpoint], Field(min_length=1)]
    """What was measured, each under a name of your choice."""
    populations: Populations = Field(default_factory=dict)
    """Analysis sets and subgroups, each under a name of your choice."""
    characteristics: Characteristics | None = None
    """The columns of the baseline table. Default: all factors, strata and covariates."""
    design: AnyDesign
    """The algorithm that assigned the patients, as it really ran."""
    analyses: Annotated[tuple[Analysis, ...], Field(min_length=1, max_length=MAX_ANALYSES)]
    """What is tested and estimated."""
    interim: Interim | None = None
    """Interim looks, and what would stop the trial."""
    multiplicity: tuple[Family, ...] = ()
    policy_performance: bool = False
    """Add an appendix that estimates what a response-adaptive design did for the patients."""
    simulation: Simulation | None = None
    report: ReportOptions = ReportOptions()
    _scripts: tuple[Script, ...] = PrivateAttr(())

    def with_scripts(self, scripts: tuple[Script, ...]) -> Self:
        """A copy that may run this custom code. No key of a protocol can grant that."""
        allowed = self.model_copy()
        allowed._scripts = scripts
        return allowed

    def compared(self, analysis: Analysis) -> tuple[str, ...]:
        """The arms of an analysis, or its attribute's levels. A pair is (treated, control)."""
        if analysis.compare is not None:
            return analysis.compare
        return self.arms[::-1] if len(self.arms) == 2 else self.arms

    def odds_move(self, analysis: Analysis) -> bool:
        """Whether a design that ignores outcomes changes the odds of the compared arms on the way.

        A plain comparison then takes a trend in time for an effect.
        """
        design, compared = self.design, self.compared(analysis)
        closed, everyone = {*design.unavailable, *design.open}, analysis.counts == "all"

        def closures_move(arms: set[str]) -> bool:
            # A level of several arms loses some of its odds with each that closes.
            pooled = len(arms) > len(compared)
            return bool(
                (closed & arms and (everyone or pooled or design.balances_totals))
                or (design.unavailable.keys() & arms and design.uses_blocks)
                or (closed - arms and design.control_share and self.arms[0] in arms)
            )

        sets = alike(self.attributes, analysis, self.arms) if analysis.attribute else [compared]
        return not design.responds and bool(
            any({"ratio", "control_share"} & each.set.keys() for each in design.amendments)
            or (design.forced and (everyone or design.balances_totals))
            or any(closures_move(set(arms)) for arms in sets)
        )

    def has_varying_ratio(self, analysis: Analysis) -> bool:
        """Whether the compared arms' allocation ratio can change with time, outcomes or covariates.

        Their raw difference is then confounded. Custom code is taken to change the ratio.
        """
        design = self.design
        return design.responds or design.adapts_at_random or self.odds_move(analysis)

    def has_unequal_allocation(self, analysis: Analysis) -> bool:
        """Whether the compared arms, or levels, can be planned at unequal sizes."""
        if self.has_varying_ratio(analysis):
            return True
        compared, design = self.compared(analysis), self.design
        parts = Ratio(getattr(design, "ratio", None), self.arms).shares
        if design.control_share:
            parts = np.r_[
                design.control_share, parts[1:] / parts[1:].sum() * (1 - design.control_share)
            ]
        shares = dict(zip(self.arms, parts, strict=True))
        if not analysis.attribute:
            return bool(np.ptp([shares[arm] for arm in compared]) > 1e-9)
        for arms in alike(self.attributes, analysis, self.arms):
            levels = [level_of(self.attributes, analysis.attribute, arm) for arm in arms]
            codes = np.unique(np.array(levels, str), return_inverse=True)[1]
            if np.ptp(np.bincount(codes, [shares[arm] for arm in arms])) > 1e-9:
                return True
        return False

    def setting(self) -> Setting:
        dates = self.data.randomized_on if self.data else None
        endpoint = self.endpoints.get(self.design.steered_by or "")
        if endpoint is None:
            return Setting(self.arms, dates=dates, scripts=self._scripts)
        return Setting(self.arms, endpoint.type, endpoint.better == "higher", dates, self._scripts)

    @property
    def fits_estimators(self) -> bool:
        return any(each.model and each.model.estimator for each in self.analyses)

    @property
    def reads_dates(self) -> bool:
        by_looks = self.interim is not None and self.interim.reads_dates
        return by_looks or any(part.reads_dates for part in self.design.parts())

    def columns(self) -> Iterator[Column]:
        """The columns that the design and the analyses read, besides the endpoints'."""
        for column in self.design.all_columns():
            yield replace(column, key=("design", *column.key))
        if self.reads_dates and self.data and self.data.randomized_on:
            yield Column(self.data.randomized_on, "date", ("data", "randomized_on"))
        for name, delay in self.interim.delay.items() if self.interim else ():
            yield from delay.columns("interim", "delay", name)
        for index, analysis in enumerate(self.analyses):
            for column in analysis.columns():
                yield replace(column, key=("analyses", index, *column.key))
