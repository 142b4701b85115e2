"""Neighbour lists: people sorted by grid cell, and each one's neighbours as runs of that order.

Cells are strips one reach high, cut into narrow columns. Once sorted, a person's neighbours are three
runs of rows, one in each of three strips, and the next person's runs are nearly the same ones moved on
by a row. So runs are kept as offsets from a person's own row, for blocks of people at a time.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.crowd import Person
from crowdtwin.sim.forces import PAIR_REACH, Body
from crowdtwin.sim.jit import ZERO, at, f32, i64, on_stack, scalar
from crowdtwin.sim.processor import NOWHERE

# The constants of this module are chosen.
LANES = 16  # people in a block; also the padding at both ends of the sorted arrays

_MIN_COLUMN_WIDTH = 0.25  # m
_CELLS_PER_PERSON = 8  # a thin crowd gets wider columns, so that a step never costs by area
_NO_ROW = np.int32(2**30)

# A block's part of `NeighbourList.runs`: by strip and lane the first and end offsets, then their extremes.
FIRSTS = 0
ENDS = 3 * LANES
LOWEST = 6 * LANES
HIGHEST = LOWEST + 3
_RUN_WORDS = 7 * LANES


class CellGrid(NamedTuple):
    strips: int
    columns: int
    columns_per_metre: float


class NeighbourList(NamedTuple):
    """One thread's copy, in cell order, of what the pair loop reads."""

    x: Floats
    y: Floats
    vx: Floats
    vy: Floats
    radius: Floats
    heading_x: Floats
    heading_y: Floats
    slot: Integers
    cells: Integers  # in the order of the slots that were sorted
    starts: Integers  # the row at which each cell begins
    runs: Integers  # by block

    @classmethod
    def for_slots(cls, slots: int, height: float) -> Self:
        rows = slots + 3 * LANES
        x, y, vx, vy, radius, heading_x, heading_y = np.zeros((7, rows), np.float32)
        slot, cells = np.zeros((2, rows), np.int32)
        starts = np.zeros(_CELLS_PER_PERSON * slots + 2 * math.ceil(height / PAIR_REACH) + 8, np.int32)
        runs = np.zeros((rows // LANES, _RUN_WORDS), np.int32)
        return cls(x, y, vx, vy, radius, heading_x, heading_y, slot, cells, starts, runs)


class Band(NamedTuple):
    """Rows of a sorted list: a thread's own, within those that it reads."""

    first: int
    end: int
    end_read: int


@scalar
def grid_for(count: int, width: float, height: float) -> CellGrid:
    strips = int(height / PAIR_REACH) + 1
    columns = max(min(int(width / _MIN_COLUMN_WIDTH), _CELLS_PER_PERSON * count // strips), 1)
    return CellGrid(strips, columns, f32(columns / width))


@scalar
def _column(grid: CellGrid, x: float) -> np.int32:
    return np.int32(min(max(x * grid.columns_per_metre, ZERO), f32(grid.columns - 1)))


@scalar
def _strip(grid: CellGrid, y: float) -> np.int32:
    """Never the first or the last strip, so that both of its neighbours exist."""
    return np.int32(min(max(y * f32(1 / PAIR_REACH), f32(1)), f32(grid.strips - 2)))


@scalar
def cell_of(grid: CellGrid, x: float, y: float) -> int:
    return int(_strip(grid, y)) * grid.columns + int(_column(grid, x))


@scalar
def cells_beside(grid: CellGrid, x: float, y: float) -> tuple[int, int]:
    """The run of cells in a point's own strip that holds everyone within reach of it."""
    return cell_of(grid, x - PAIR_REACH, y), cell_of(grid, x + PAIR_REACH, y) + 1


@scalar
def sort_band(
    people: Records,
    slots: Integers,
    appears: Integers,
    places: Floats,
    step: int,
    grid: CellGrid,
    strips: tuple[int, int],
    listed: NeighbourList,
) -> Band:
    """List the neighbours of those in some strips, as if each stood at `places[slot]`.

    It is a stable counting sort, so that the order within a cell is the same for any band.
    """
    first_cell = max(strips[0] - 1, 0) * grid.columns
    end_cell = min(strips[1] + 1, grid.strips) * grid.columns
    starts = listed.starts
    for cell in range(first_cell, end_cell + 1):
        starts[at(cell)] = 0
    for index in range(len(slots)):
        cell = cell_of(grid, places[at(slots[index]), 0], places[at(slots[index]), 1])
        is_read = (appears[index] <= step) & (first_cell <= cell) & (cell < end_cell)
        listed.cells[index] = cell if is_read else NOWHERE
        starts[at(cell)] += is_read
    total = LANES
    for cell in range(first_cell, end_cell + 1):
        total += starts[at(cell)]
        starts[at(cell)] = total
    for index in range(len(slots) - 1, -1, -1):
        cell = listed.cells[at(index)]
        if cell != NOWHERE:
            starts[at(cell)] -= 1
            listed.slot[at(starts[at(cell)])] = slots[at(index)]
    for index in range(LANES, total):
        row = at(index)
        person: Person = people[at(listed.slot[row])]
        listed.x[row] = places[at(listed.slot[row]), 0]
        listed.y[row] = places[at(listed.slot[row]), 1]
        listed.vx[row] = person.vx
        listed.vy[row] = person.vy
        listed.radius[row] = person.radius
        listed.heading_x[row] = person.heading_x
        listed.heading_y[row] = person.heading_y
    band = Band(i64(starts[strips[0] * grid.columns]), i64(starts[strips[1] * grid.columns]), total)
    for block, row in enumerate(range(band.first, band.end, LANES)):
        _find_runs(grid, listed, listed.runs[block], row, min(band.end - row, LANES))
    return band


@scalar
def _find_runs(grid: CellGrid, listed: NeighbourList, runs: Integers, row: int, filled: int) -> None:
    first_cells = on_stack(LANES, np.int32)
    end_cells = on_stack(LANES, np.int32)
    firsts = on_stack(LANES, np.int32)
    ends = on_stack(LANES, np.int32)
    for lane in range(LANES):
        first_cells[lane], end_cells[lane] = cells_beside(
            grid, listed.x[at(row + lane)], listed.y[at(row + lane)]
        )
    for strip in range(3):
        shift = (strip - 1) * grid.columns
        lowest = _NO_ROW
        highest = -_NO_ROW
        for lane in range(LANES):
            firsts[lane] = listed.starts[at(first_cells[lane] + shift)] - row - lane
            ends[lane] = listed.starts[at(end_cells[lane] + shift)] - row - lane
            has_any = (lane < filled) & (firsts[lane] < ends[lane])
            lowest = min(lowest, firsts[lane] if has_any else _NO_ROW)
            highest = max(highest, ends[lane] if has_any else -_NO_ROW)
        for lane in range(LANES):
            runs[at(FIRSTS + strip * LANES + lane)] = firsts[lane]
            runs[at(ENDS + strip * LANES + lane)] = ends[lane]
        runs[at(LOWEST + strip)] = lowest
        runs[at(HIGHEST + strip)] = highest


@scalar
def refresh(people: Records, listed: NeighbourList, band: Band) -> None:
    """Bring positions and velocities up to date, in the order that people are in."""
    for index in range(LANES, band.end_read):
        row = at(index)
        person: Person = people[at(listed.slot[row])]
        listed.x[row] = person.x
        listed.y[row] = person.y
        listed.vx[row] = person.vx
        listed.vy[row] = person.vy


@scalar
def body_at(listed: NeighbourList, index: int) -> Body:
    row = at(index)
    return Body(
        listed.x[row],
        listed.y[row],
        listed.vx[row],
        listed.vy[row],
        listed.radius[row],
        listed.heading_x[row],
        listed.heading_y[row],
    )
