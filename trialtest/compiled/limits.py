"""What the protocol does to any rule's probabilities: closed arms, a control share, a floor."""

from trialtest.compiled.jit import kernel, on_packs
from trialtest.compiled.packs import (
    WIDTH,
    Pack,
    any_of,
    get,
    larger,
    load,
    put,
    repeated,
    smaller,
    store,
    where,
)
from trialtest.trial import Flags, Floats


@on_packs
def openness(closed: Flags, k: int, b: int) -> Pack:
    """1 where arm k is open, and else 0."""
    return 1.0 - load(closed[k], b) if len(closed) else repeated(1.0)


@on_packs
def _among_open(rows: Floats, closed: Flags, b: int, shares: Floats, opens: Floats) -> Pack:
    """Fill `shares` for the open arms, and give their number. They share equally if the rule gave
    them nothing."""
    total = count = repeated(0.0)
    for k in range(len(rows)):
        is_open = openness(closed, k, b)
        share = where(is_open > 0.0, load(rows[k], b), 0.0)
        put(opens, k, is_open)
        put(shares, k, share)
        total, count = total + share, count + is_open
    scale = 1.0 / where(total > 1e-300, total, larger(count, 1.0))
    for k in range(len(rows)):
        put(shares, k, where(total > 1e-300, get(shares, k), get(opens, k)) * scale)
    return count


@on_packs
def _scale_for_floor(shares: Floats, floor: float, room: Pack, mass: float) -> Pack:
    """The factor for the arms that stay above the floor, when all share `room`."""
    scale, moving = repeated(mass), repeated(1.0)
    # Each round pins at least one more arm, or changes nothing.
    for _ in range(len(shares) - 1):
        free, left = repeated(0.0), room
        for k in range(len(shares)):
            pinned = get(shares, k) * scale < floor
            free, left = free + where(pinned, 0.0, get(shares, k)), left - where(pinned, floor, 0.0)
        new = where(moving > 0.0, where(free > 0.0, left / free, 0.0), scale)
        scale, moving = new, where(new < scale * (1.0 - 1e-14), 1.0, 0.0)
        if not any_of(moving > 0.0):
            break
    return scale


@kernel
def limit(
    probabilities: Floats, closed: Flags, control_share: float, floor: float, table: Floats
) -> None:
    if not (len(closed) or control_share) and (floor == 0.0 or len(probabilities) == 2):
        for k in range(2 if floor else 0):
            row = probabilities[k]
            for b in range(len(row)):
                row[b] = smaller(larger(row[b], floor), 1.0 - floor)
        return
    # With a share of its own, the control takes no part in the rest.
    first, mass = int(control_share > 0.0), 1.0 - control_share
    rows, closed = probabilities[first:], closed[first:]
    shares, opens = table[: len(rows)], table[len(rows) :]
    for b in range(0, rows.shape[1], WIDTH):
        count, scale = repeated(float(len(rows))), repeated(mass)
        if len(closed) or first:
            count = _among_open(rows, closed, b, shares, opens)
        else:
            for k in range(len(rows)):
                put(shares, k, load(rows[k], b))
                put(opens, k, repeated(1.0))
        if floor:
            # A closed arm is pinned like any other, and then gives its floor back.
            scale = _scale_for_floor(shares, floor, mass + floor * (float(len(rows)) - count), mass)
        for k in range(len(rows)):
            store(rows[k], b, larger(get(shares, k) * scale, floor) * get(opens, k))
        if first:
            # The control gets everyone for whom no other arm is open.
            store(probabilities[0], b, where(count > 0.0, control_share, 1.0))
