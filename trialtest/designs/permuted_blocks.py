"""Permuted blocks, within strata, of one size or of sizes drawn at random."""

import math
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from trialtest.compiled.jit import kernel, on_packs
from trialtest.compiled.packs import WIDTH, Pack, any_of, get, load, put, repeated, store, where
from trialtest.compiled.rows import copy, fill, shares_of_total
from trialtest.compiled.step import Step
from trialtest.designs.base import Design, Ratio, Rule, Setting
from trialtest.errors import Problem
from trialtest.schema import Name, PositiveCount
from trialtest.trial import Floats, Trial

MAX_BLOCK_SIZE = 100_000
MAX_BLOCK_ENDS = 1_000

# Blocks are measured in units: the greatest common divisor of their sizes. With K arms,
#   parameters: each arm's quota in a unit (K), the unit, then the chance of 1, 2, … units;
#   slots: each arm's places left in this unit (K), their sum, then with several sizes the
#   chance, given the visible history, that the block ends with this unit, the next, and so on.
# In a longer block an arm can borrow from later units, so its places left may be negative.


@kernel
def _skip_closed(step: Step) -> None:
    """A closed arm's places wait. When no open arm has a place left, a new block begins."""
    state, out, usable = step.state[step.cells[0]], step.probabilities, step.work[0]
    arms, replays = out.shape
    fill(usable, 0.0)
    for k in range(arms):
        left, shut = state[k], step.closed[k]
        for b in range(replays):
            usable[b] += where(shut[b], 0.0, left[b])
    for k in range(arms + 1):
        left, full = state[k], step.parameters[k]
        for b in range(replays):
            left[b] = where(usable[b] > 0.0, left[b], full)
        if k < arms:
            copy(left, out[k])


@on_packs
def _forecast_one_size(step: Step) -> None:
    if len(step.closed):
        _skip_closed(step)
    else:
        shares_of_total(step)


@on_packs
def _take_place(step: Step, state: Floats, b: int) -> tuple[Pack, Pack, Pack]:
    """Gives the places that the patient's arm had left, its quota, and the unit's places now."""
    arms, arm = len(step.probabilities), load(step.arms, b)
    own, own_quota = load(state[0], b), repeated(step.parameters[0])
    total = load(state[arms], b)
    for k in range(arms):
        left, quota, here = load(state[k], b), step.parameters[k], arm == float(k)
        own, own_quota = where(here, left, own), where(here, quota, own_quota)
        store(state[k], b, left + (where(total == 1.0, quota, 0.0) - where(here, 1.0, 0.0)))
    total = where(total == 1.0, step.parameters[arms], total - 1.0)
    store(state[arms], b, total)
    return own, own_quota, total


@on_packs
def _assign_one_size(step: Step) -> None:
    state = step.state[step.cells[0]]
    for b in range(0, len(step.arms), WIDTH):
        _take_place(step, state, b)


# With several sizes, an end's slot holds its chance over the places left before that end.


@on_packs
def _forecast_any_size(step: Step) -> None:
    state, (arms, replays) = step.state[step.cells[0]], step.probabilities.shape
    for b in range(0, replays, WIDTH):
        later = whole = load(state[len(state) - 1], b)
        for end in range(len(state) - 2, arms + 1, -1):
            whole += load(state[end], b)
            later += whole
        whole += load(state[arms + 1], b)
        for k in range(arms):
            store(step.probabilities[k], b, load(state[k], b) * whole + step.parameters[k] * later)


@on_packs
def _filter_block_end(step: Step) -> None:
    """The forward filter: weigh each end by how likely it made this arm, then move on."""
    state, table, (arms, replays) = step.state[step.cells[0]], step.table, step.probabilities.shape
    unit, ends = float(step.parameters[arms]), len(state) - arms - 1
    known = repeated(0.0)
    for b in range(0, replays, WIDTH):
        own, quota, total = _take_place(step, state, b)
        # Unless patients are shuffled, all replays are equally far into their unit.
        if any_of(total != known):
            known = total
            for end in range(ends):
                put(table, ends + end, 1.0 / (total + end * unit))
        evidence = first = load(state[arms + 1], b) * own
        put(table, 0, first)
        for end in range(1, ends):
            own += quota
            put(table, end, load(state[arms + 1 + end], b) * own)
            evidence += get(table, end)
        scale, moves = 1.0 / evidence, any_of(total == unit)
        for end in range(ends):
            chance = get(table, end)
            if moves:
                moved = first * step.parameters[arms + 1 + end]
                moved = moved + get(table, end + 1) if end + 1 < ends else moved
                chance = where(total == unit, moved, chance)
            store(state[arms + 1 + end], b, chance * get(table, ends + end) * scale)


class PermutedBlocks(Design):
    """Each block holds the arms in the allocation ratio, in random order."""

    algorithm: Literal["permuted-blocks"]
    block_sizes: Annotated[
        tuple[Annotated[PositiveCount, Field(le=MAX_BLOCK_SIZE)], ...], Field(min_length=1)
    ]
    """Each block's size is drawn uniformly from this list."""
    ratio: dict[Name, PositiveCount] | None = None
    """By arm. Equal by default."""
    title = "Permuted blocks"
    uses_blocks = True

    def rule(self, setting: Setting, trial: Trial) -> Rule:
        parts = Ratio(self.ratio, setting.arms).parts
        unit = math.gcd(*self.block_sizes)
        quotas = [*(unit * parts / parts.sum()), unit]
        if max(self.block_sizes) == unit:
            return Rule(_forecast_one_size, quotas, quotas, _assign_one_size, deals_places=True)
        chances = np.bincount(np.array(self.block_sizes) // unit)[1:] / len(self.block_sizes)
        return Rule(
            _forecast_any_size,
            start=[*quotas, *(chances / (unit * np.arange(1, len(chances) + 1)))],
            parameters=[*quotas, *chances],
            assign=_filter_block_end,
            table_rows=2 * len(chances),
            deals_places=True,
        )

    def describe(self, setting: Setting) -> str:
        sizes = ", ".join(map(str, self.block_sizes))
        size = sizes if len(self.block_sizes) == 1 else f"a size drawn uniformly from {sizes}"
        within = f", within each stratum of {' × '.join(self.strata)}" if self.strata else ""
        skipping = self.closes_arms * (
            " A closed arm's places wait, and a new block begins when no open arm has a place left."
        )
        return (
            f"Patients are assigned in blocks of {size}{within}. A block holds the arms in the "
            f"ratio {Ratio(self.ratio, setting.arms)}, in random order.{skipping}"
        )

    def describe_strata(self) -> Iterator[str]:
        """`describe` names them."""
        yield from ()

    def closing_problems(self) -> Iterator[Problem]:
        if len(set(self.block_sizes)) > 1:
            yield Problem(
                ("block_sizes",),
                "Blocks of random size cannot be replayed with arms that close or open. "
                "Use `algorithm: logged`.",
            )

    def problems(self, setting: Setting) -> Iterator[Problem]:
        if self.closes_arms:
            yield from self.closing_problems()
        if self.control_share:
            yield Problem(("control_share",), "Blocks fix every arm's share. Use `ratio`.")
        ratio = Ratio(self.ratio, setting.arms)
        if faults := list(ratio.problems()):
            yield from faults
            return
        parts = [int(part) for part in ratio.parts]
        smallest = sum(parts) // math.gcd(*parts)
        for index, size in enumerate(self.block_sizes):
            if size % smallest:
                yield Problem(
                    ("block_sizes", index),
                    f"A block of {size} cannot hold the ratio {ratio}. "
                    f"Use a multiple of {smallest}.",
                )
        if max(self.block_sizes) > MAX_BLOCK_ENDS * math.gcd(*self.block_sizes):
            yield Problem(
                ("block_sizes",),
                f"The largest size may be at most {MAX_BLOCK_ENDS} times the sizes' greatest "
                "common divisor. Check the list.",
            )
