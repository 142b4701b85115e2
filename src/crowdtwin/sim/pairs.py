"""The pair loop: sum what their neighbours do to a block of people.

The block meets a block of neighbours lane by lane, at one offset after another. So the inner loop needs
no gather and no reduction, and each person's sum keeps one fixed order.
"""

import numpy as np

from crowdtwin.base.arrays import Floats, Integers
from crowdtwin.sim.crowd import Person
from crowdtwin.sim.forces import (
    FREE_HEADWAY,
    PAIR_REACH,
    Approach,
    Effect,
    ForceLaw,
    pair_effect,
    repulsion,
    response,
)
from crowdtwin.sim.jit import ZERO, at, f32, on_stack, pasted, scalar
from crowdtwin.sim.neighbours import ENDS, FIRSTS, HIGHEST, LANES, LOWEST, NeighbourList, body_at

APART = f32(1e-4)  # m: parts two people who are at one point; chosen
OUT_OF_REACH = PAIR_REACH + PAIR_REACH  # m: the distance that masks a pair

_PUSH_X, _PUSH_Y, _SHIFT_X, _SHIFT_Y, _DENSITY, _CROWDING, _ONCOMING, _HEADWAY, SUMS = range(
    0, 9 * LANES, LANES
)
_X, _Y, _TOUCHING, _WEIGHT, _APPROACH = range(0, 5 * LANES, LANES)


@pasted
def sum_block(law: ForceLaw, listed: NeighbourList, runs: Integers, row: int, responses: Floats) -> None:
    """Work out the responses of the people from `row` on, which `hand_out` then gives to each."""
    sums = on_stack(SUMS, np.float32)
    for lane in range(_HEADWAY):
        sums[lane] = ZERO
    for lane in range(LANES):
        sums[_HEADWAY + lane] = FREE_HEADWAY
    # Two copies of the loop, so that a law without friction does not pay for it.
    if law.friction > ZERO:
        _add_pair_effects(law, listed, runs, row, sums, True)
    else:
        _add_pair_effects(law, listed, runs, row, sums, False)
    for lane in range(LANES):
        effects = Effect(
            sums[_PUSH_X + lane],
            sums[_PUSH_Y + lane],
            sums[_SHIFT_X + lane],
            sums[_SHIFT_Y + lane],
            sums[_DENSITY + lane],
            sums[_CROWDING + lane],
            sums[_ONCOMING + lane],
            sums[_HEADWAY + lane],
        )
        own = body_at(listed, row + lane)
        push_x, push_y, yield_x, yield_y, speed_limit = response(law, own.heading_x, own.heading_y, effects)
        responses[_PUSH_X + lane] = push_x
        responses[_PUSH_Y + lane] = push_y
        responses[_SHIFT_X + lane] = yield_x
        responses[_SHIFT_Y + lane] = yield_y
        responses[_HEADWAY + lane] = speed_limit
        responses[_DENSITY + lane] = effects.density


@scalar
def hand_out(responses: Floats, lane: int, person: Person) -> None:
    person.push_x = responses[at(_PUSH_X + lane)]
    person.push_y = responses[at(_PUSH_Y + lane)]
    person.yield_x = responses[at(_SHIFT_X + lane)]
    person.yield_y = responses[at(_SHIFT_Y + lane)]
    person.speed_limit = responses[at(_HEADWAY + lane)]
    person.density = responses[at(_DENSITY + lane)]


@pasted
def _add_pair_effects(
    law: ForceLaw, listed: NeighbourList, runs: Integers, row: int, sums: Floats, has_friction: bool
) -> None:
    """Add in each lane, offset by offset, the effect of the person so many rows on, if they are in its run.

    The own strip is taken in two parts, on either side of offset 0, so that the inner loop has no branch.
    A pair's repulsion is added one offset late: two short chains of dependent sums run sooner than one.
    """
    pending = on_stack(_APPROACH, np.float32)
    for lane in range(_APPROACH):
        pending[lane] = ZERO
    for part in range(4):
        strip = (part + 1) // 2
        apart = APART if part < 2 else -APART
        lowest = 1 if part == 2 else runs[at(LOWEST + strip)]
        highest = 0 if part == 1 else runs[at(HIGHEST + strip)]
        for offset in range(lowest, highest):
            for lane in range(LANES):
                own = body_at(listed, row + lane)
                other = body_at(listed, row + lane + offset)
                first = runs[at(FIRSTS + strip * LANES + lane)]
                end = runs[at(ENDS + strip * LANES + lane)]
                in_run = (first <= np.int32(offset)) & (np.int32(offset) < end)
                dx = own.x - other.x + apart if in_run else OUT_OF_REACH
                _add_repulsion(law, pending, sums, lane)
                effect, approach = pair_effect(law, own, other, dx, own.y - other.y, has_friction)
                pending[_X + lane] = approach.x
                pending[_Y + lane] = approach.y
                pending[_TOUCHING + lane] = approach.touching
                pending[_WEIGHT + lane] = approach.weight
                sums[_PUSH_X + lane] += effect.push_x
                sums[_PUSH_Y + lane] += effect.push_y
                sums[_SHIFT_X + lane] += effect.shift_x
                sums[_SHIFT_Y + lane] += effect.shift_y
                sums[_DENSITY + lane] += effect.density
                sums[_CROWDING + lane] += effect.crowding
                sums[_ONCOMING + lane] += effect.oncoming
                sums[_HEADWAY + lane] = min(sums[_HEADWAY + lane], effect.headway)
    for lane in range(LANES):
        _add_repulsion(law, pending, sums, lane)


@pasted
def _add_repulsion(law: ForceLaw, pending: Floats, sums: Floats, lane: int) -> None:
    approach = Approach(
        pending[_X + lane], pending[_Y + lane], pending[_TOUCHING + lane], pending[_WEIGHT + lane]
    )
    push_x, push_y = repulsion(law, approach)
    sums[_PUSH_X + lane] += push_x
    sums[_PUSH_Y + lane] += push_y
