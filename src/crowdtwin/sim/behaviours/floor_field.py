"""The automaton's lattice, and its static floor field: the way from each cell to the nearest open exit."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.jit import FAR, ZERO, f32, kernel, scalar
from crowdtwin.sim.routes import NO_LINK, Routes, distance, nearest_at_node
from crowdtwin.sim.walls import OPEN, crosses, next_near, sight

WIDTH = f32(0.4)  # m: one person's room in a standing crowd (Burstedde and others, 2001)
OFFSET = f32(0.213)  # m to the first centre, so that no wall drawn at a round number runs through centres
NONE = -1

# The Moore neighbourhood
COLUMN_STEPS = (1, 0, -1, 0, 1, -1, -1, 1)
ROW_STEPS = (0, 1, 0, -1, 1, 1, -1, -1)
STEP_LENGTHS = (WIDTH,) * 4 + (f32(WIDTH * 2**0.5),) * 4

# Chosen.
_BOARDING = f32(0.45)  # m from a landing
_MIN_EDGE_LENGTH = 1e-3  # m: to scipy an edge of no length is no edge


class Lattice(NamedTuple):
    """The cells that lie on the floor, whatever the state of the doors."""

    cells: Integers  # [row, column], or NONE
    centres: Floats  # [cell, axis]
    exits: Integers  # the goal that a cell leaves by, or NONE


class FloorField(NamedTuple):
    remaining: Floats  # m from each cell, or FAR
    neighbours: Integers  # [cell, direction], or NONE through a wall
    landings: Integers  # the node at which the way from a cell goes on by a ride, or NONE
    openings: Integers  # [cell, direction]: the inner door or gap that a step passes, or NONE


def floor_field(lattice: Lattice, routes: Routes) -> FloorField:
    """Dijkstra's algorithm back from the exits, over the cells and, after them, the landings."""
    count = len(lattice.centres)
    nodes = routes.nodes
    hops = routes.hops
    neighbours = np.empty((count, len(STEP_LENGTHS)), np.int32)
    beside = np.full(count, NONE, np.int32)
    _connect(lattice, routes.walls, nodes[nodes["link"] != NO_LINK], neighbours, beside)
    openings = np.full_like(neighbours, NONE)
    _find_openings(lattice, routes.walls, neighbours, openings)
    cells, directions = np.nonzero(neighbours != NONE)
    boarders = np.flatnonzero(beside != NONE)
    landings = count + beside[boarders]
    hairs = np.full(len(boarders), _MIN_EDGE_LENGTH)
    start = np.concatenate([cells, boarders, landings, count + hops["start"]])
    end = np.concatenate([neighbours[cells, directions], landings, boarders, count + hops["end"]])
    lengths = np.concatenate([np.array(STEP_LENGTHS)[directions], hairs, hairs, hops["length"]])
    # Nobody slips along a landing for nothing, as getting off it is as long as the landing is wide.
    widths = 2 * np.hypot(nodes["half_x"], nodes["half_y"])
    lengths[len(cells) + len(boarders) :][: len(boarders)] += widths[beside[boarders]] + 2 * _BOARDING

    size = count + len(nodes)
    backwards = csr_array((lengths, (end.astype(np.int32), start.astype(np.int32))), shape=(size, size))
    exits = np.flatnonzero(lattice.exits != NONE)
    exits = exits[routes.goals["is_open"][lattice.exits[exits]] != 0]
    remaining, onward, _ = dijkstra(backwards, indices=exits, min_only=True, return_predecessors=True)
    rides = np.where(onward[:count] >= count, beside, NONE).astype(np.int32)
    return FloorField(remaining[:count].clip(max=FAR).astype(np.float32), neighbours, rides, openings)


@scalar
def place_of(x: float, y: float) -> tuple[int, int]:
    """Row and column."""
    return round((y - OFFSET) / WIDTH), round((x - OFFSET) / WIDTH)


@scalar
def cell_in(lattice: Lattice, row: int, column: int) -> int:
    inside = 0 <= row < lattice.cells.shape[0] and 0 <= column < lattice.cells.shape[1]
    return int(lattice.cells[row, column]) if inside else NONE


@scalar
def is_in_sight(lattice: Lattice, walls: Records, x: float, y: float, cell: int) -> bool:
    return sight(walls, x, y, lattice.centres[cell, 0], lattice.centres[cell, 1], ZERO) >= ZERO


@kernel
def _connect(
    lattice: Lattice, walls: Records, landings: Records, neighbours: Integers, beside: Integers
) -> None:
    """Write each cell's neighbours, and the landing that it lies beside."""
    for cell in range(len(lattice.centres)):
        x, y = lattice.centres[cell, 0], lattice.centres[cell, 1]
        row, column = place_of(x, y)
        for direction in range(len(STEP_LENGTHS)):
            other = cell_in(lattice, row + ROW_STEPS[direction], column + COLUMN_STEPS[direction])
            is_open = other != NONE and is_in_sight(lattice, walls, x, y, other)
            neighbours[cell, direction] = other if is_open else NONE
        nearest = _BOARDING
        for index in range(len(landings)):
            to_x, to_y = nearest_at_node(landings[index], x, y)
            if distance(x, y, to_x, to_y) < nearest and sight(walls, x, y, to_x, to_y, ZERO) >= ZERO:
                beside[cell] = index
                nearest = distance(x, y, to_x, to_y)


@kernel
def _find_openings(lattice: Lattice, walls: Records, neighbours: Integers, openings: Integers) -> None:
    for cell in range(len(lattice.centres)):
        x, y = lattice.centres[cell, 0], lattice.centres[cell, 1]
        index = next_near(walls, 0, x, y, WIDTH)
        while index < len(walls):
            for direction in range(len(STEP_LENGTHS) if walls[index].state == OPEN else 0):
                other = neighbours[cell, direction]
                dx, dy = lattice.centres[other, 0] - x, lattice.centres[other, 1] - y
                if other != NONE and crosses(walls[index], x, y, dx, dy):
                    openings[cell, direction] = walls[index].opening - 1
            index = next_near(walls, index + 1, x, y, WIDTH)
