"""The pair pass: sort people by grid cell, then sum what each one's neighbours do to them.

Cells are strips one reach high, cut into narrow columns. Once sorted, a person's neighbours are three
runs of rows, one in each of three strips, and the next person's runs are nearly the same ones moved on
by a row. So a block of people meets a block of neighbours lane by lane, at one offset after another:
the inner loop needs no gather and no reduction, and each person's sum keeps one fixed order.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.crowd import Person
from crowdtwin.sim.forces import FREE_HEADWAY, PAIR_REACH, Body, Effect, ForceLaw, pair_effect, response
from crowdtwin.sim.jit import ZERO, at, f32, on_stack, pasted, scalar

# The constants of this module are chosen.
APART = f32(1e-4)  # m: parts two people who are at one point
OUT_OF_REACH = PAIR_REACH + PAIR_REACH  # m: the distance that masks a pair

_LANES = 16  # people in a block; also the padding at both ends of the sorted arrays
_MIN_COLUMN_WIDTH = 0.25  # m
_CELLS_PER_PERSON = 8  # a thin crowd gets wider columns, so that a step never costs by area
_PUSH_X, _PUSH_Y, _SHIFT_X, _SHIFT_Y, _DENSITY, _CROWDING, _ONCOMING, _HEADWAY, _SUMS = range(
    0, 9 * _LANES, _LANES
)
_NO_ROW = np.int32(2**30)


class CellGrid(NamedTuple):
    strips: int
    columns: int
    columns_per_metre: float


class SortedBodies(NamedTuple):
    """One thread's copy, in cell order, of what the inner loop reads."""

    x: Floats
    y: Floats
    vx: Floats
    vy: Floats
    radius: Floats
    heading_x: Floats
    heading_y: Floats
    slot: Integers
    starts: Integers  # the row at which each cell begins

    @classmethod
    def for_slots(cls, slots: int, height: float) -> Self:
        rows = slots + 3 * _LANES
        x, y, vx, vy, radius, heading_x, heading_y = np.zeros((7, rows), np.float32)
        starts = np.zeros(_CELLS_PER_PERSON * slots + 2 * math.ceil(height / PAIR_REACH) + 8, np.int32)
        return cls(x, y, vx, vy, radius, heading_x, heading_y, np.zeros(rows, np.int32), starts)


@scalar
def grid_for(count: int, width: float, height: float) -> CellGrid:
    strips = int(height / PAIR_REACH) + 1
    columns = max(min(int(width / _MIN_COLUMN_WIDTH), _CELLS_PER_PERSON * count // strips), 1)
    return CellGrid(strips, columns, f32(columns / width))


@scalar
def _column(grid: CellGrid, x: float) -> np.int32:
    return np.int32(min(max(x * grid.columns_per_metre, ZERO), f32(grid.columns - 1)))


@scalar
def _strip_start(grid: CellGrid, y: float) -> int:
    """Never the first or the last strip, so that both of its neighbours exist."""
    return int(min(max(y * f32(1 / PAIR_REACH), f32(1)), f32(grid.strips - 2))) * grid.columns


@scalar
def cell_of(grid: CellGrid, person: Person) -> int:
    return _strip_start(grid, person.y) + int(_column(grid, person.x))


@scalar
def cells_beside(grid: CellGrid, x: float, y: float) -> tuple[int, int]:
    """The run of cells in a point's own strip that holds everyone within reach of it."""
    start = _strip_start(grid, y)
    return start + int(_column(grid, x - PAIR_REACH)), start + int(_column(grid, x + PAIR_REACH)) + 1


@scalar
def sum_pair_effects(
    law: ForceLaw,
    people: Records,
    slots: Integers,
    cells: Integers,
    grid: CellGrid,
    band: tuple[int, int],
    bodies: SortedBodies,
) -> None:
    """Write what the others do to everyone in the strips from band[0] up to band[1]."""
    first_cell, end_cell = max(band[0] - 1, 0) * grid.columns, min(band[1] + 1, grid.strips) * grid.columns
    _sort(people, slots, cells, first_cell, end_cell, bodies)
    end = bodies.starts[band[1] * grid.columns]
    for block in range(bodies.starts[band[0] * grid.columns], end, _LANES):
        _sum_block(law, people, grid, bodies, block, min(end - block, _LANES))


@scalar
def _sort(
    people: Records, slots: Integers, cells: Integers, first_cell: int, end_cell: int, bodies: SortedBodies
) -> None:
    """A stable counting sort, so that the order within a cell is the same for any band."""
    starts = bodies.starts
    for cell in range(first_cell, end_cell + 1):
        starts[at(cell)] = 0
    for cell in cells:
        if first_cell <= cell < end_cell:
            starts[at(cell)] += 1
    total = _LANES
    for cell in range(first_cell, end_cell + 1):
        total += starts[at(cell)]
        starts[at(cell)] = total
    for index in range(len(cells) - 1, -1, -1):
        cell = cells[at(index)]
        if first_cell <= cell < end_cell:
            starts[at(cell)] -= 1
            bodies.slot[at(starts[at(cell)])] = slots[at(index)]
    for index in range(_LANES, total):
        row = at(index)
        person: Person = people[at(bodies.slot[row])]
        bodies.x[row] = person.x
        bodies.y[row] = person.y
        bodies.vx[row] = person.vx
        bodies.vy[row] = person.vy
        bodies.radius[row] = person.radius
        bodies.heading_x[row] = person.heading_x
        bodies.heading_y[row] = person.heading_y


@scalar
def _sum_block(
    law: ForceLaw, people: Records, grid: CellGrid, bodies: SortedBodies, block: int, filled: int
) -> None:
    sums = on_stack(_SUMS, np.float32)
    first_cells, end_cells = on_stack(_LANES, np.int32), on_stack(_LANES, np.int32)
    for lane in range(_HEADWAY):
        sums[lane] = ZERO
    for lane in range(_LANES):
        first_cells[lane], end_cells[lane] = cells_beside(
            grid, bodies.x[at(block + lane)], bodies.y[at(block + lane)]
        )
        sums[_HEADWAY + lane] = FREE_HEADWAY

    # Offsets from a lane's own row.
    firsts = on_stack(_LANES, np.int32)
    ends = on_stack(_LANES, np.int32)
    for strip in range(-grid.columns, 2 * grid.columns, grid.columns):
        lowest, highest = _NO_ROW, -_NO_ROW
        for lane in range(_LANES):
            firsts[lane] = bodies.starts[at(first_cells[lane] + strip)] - block - lane
            ends[lane] = bodies.starts[at(end_cells[lane] + strip)] - block - lane
            has_any = (lane < filled) & (firsts[lane] < ends[lane])
            lowest = min(lowest, firsts[lane] if has_any else _NO_ROW)
            highest = max(highest, ends[lane] if has_any else -_NO_ROW)
        for offset in range(lowest, highest):
            # Two copies of the loop, so that a law without friction does not pay for it.
            if offset != 0 and law.friction > ZERO:
                _add_pair_effects(law, bodies, block, offset, firsts, ends, sums, True)
            elif offset != 0:
                _add_pair_effects(law, bodies, block, offset, firsts, ends, sums, False)

    _respond(law, people, bodies, block, filled, sums)


@pasted
def _respond(
    law: ForceLaw, people: Records, bodies: SortedBodies, block: int, filled: int, sums: Floats
) -> None:
    """Work out the responses in all lanes at once, in the place of their sums, and then hand them out."""
    for lane in range(_LANES):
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
        own = _body(bodies, block + lane)
        push_x, push_y, yield_x, yield_y, speed_limit = response(law, own.heading_x, own.heading_y, effects)
        sums[_PUSH_X + lane] = push_x
        sums[_PUSH_Y + lane] = push_y
        sums[_HEADWAY + lane] = speed_limit
        sums[_SHIFT_X + lane], sums[_SHIFT_Y + lane] = yield_x, yield_y
    for lane in range(filled):
        person: Person = people[at(bodies.slot[at(block + lane)])]
        person.push_x, person.push_y = sums[_PUSH_X + lane], sums[_PUSH_Y + lane]
        person.yield_x, person.yield_y = sums[_SHIFT_X + lane], sums[_SHIFT_Y + lane]
        person.speed_limit = sums[_HEADWAY + lane]
        person.density = sums[_DENSITY + lane]


@pasted
def _add_pair_effects(
    law: ForceLaw,
    bodies: SortedBodies,
    block: int,
    offset: int,
    firsts: Integers,
    ends: Integers,
    sums: Floats,
    has_friction: bool,
) -> None:
    """Add, in each lane, the effect of the person `offset` rows on, if that row is in the lane's run."""
    apart = APART if offset < 0 else -APART
    for lane in range(_LANES):
        own = _body(bodies, block + lane)
        other = _body(bodies, block + lane + offset)
        in_run = (firsts[lane] <= np.int32(offset)) & (np.int32(offset) < ends[lane])
        dx = own.x - other.x + apart if in_run else OUT_OF_REACH
        effect = pair_effect(law, own, other, dx, own.y - other.y, has_friction)
        sums[_PUSH_X + lane] += effect.push_x
        sums[_PUSH_Y + lane] += effect.push_y
        sums[_SHIFT_X + lane] += effect.shift_x
        sums[_SHIFT_Y + lane] += effect.shift_y
        sums[_DENSITY + lane] += effect.density
        sums[_CROWDING + lane] += effect.crowding
        sums[_ONCOMING + lane] += effect.oncoming
        sums[_HEADWAY + lane] = min(sums[_HEADWAY + lane], effect.headway)


@scalar
def _body(bodies: SortedBodies, index: int) -> Body:
    row = at(index)
    return Body(
        bodies.x[row],
        bodies.y[row],
        bodies.vx[row],
        bodies.vy[row],
        bodies.radius[row],
        bodies.heading_x[row],
        bodies.heading_y[row],
    )
