"""Walls as exact segments in a tree of bounding boxes, whose size does not depend on the floor's area."""

import math

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Records
from crowdtwin.sim.jit import ONE, TINY, ZERO, dtype_of, f32, scalar, subroutine

BLOCKED = f32(-1)
NO_DOOR = -1

# Wall.state. A segment stops only those who come from its left, so an inner door is two, back to back.
SOLID, SHUT, OPEN, THRESHOLD = range(4)  # a threshold lets through only those who leave by it


class Wall:
    """A node of the tree, stored depth first. A leaf is a segment with the floor on its left."""

    left: float
    bottom: float
    right: float
    top: float
    after: int  # the first node that is not below this one
    x: float
    y: float
    dx: float
    dy: float
    previous_dx: float  # of the segment that ends where this one starts
    previous_dy: float
    state: int
    door: int  # the goal that stands for the door which this segment closes
    stops_entry: int  # whether it is the side of that door which people meet on the way in
    opening: int  # as `Person.opening`, for a segment across a door or a gap


WALL = dtype_of(Wall)


def segments(points: NDArray[np.float64], **fields: int) -> Records:
    """The walls along a line of points, which is a ring if it ends where it starts."""
    walls = np.zeros(len(points) - 1, WALL)
    starts = points[:-1]
    runs = np.diff(points, axis=0)
    previous = np.roll(runs, 1, axis=0)
    if (points[0] != points[-1]).any():
        previous[0] = runs[0]
    for names, pairs in (("x y", starts), ("dx dy", runs), ("previous_dx previous_dy", previous)):
        for name, values in zip(names.split(), pairs.T, strict=True):
            walls[name] = values
    for name, value in {"door": NO_DOOR, **fields}.items():
        walls[name] = value
    return walls


def wall_tree(walls: Records) -> Records:
    """Index segments, by halving them along their longer axis again and again."""
    starts = np.c_[walls["x"], walls["y"]]
    runs = np.c_[walls["dx"], walls["dy"]]
    low, high = np.minimum(starts, starts + runs), np.maximum(starts, starts + runs)
    centres = starts + runs / 2
    tree = np.zeros(2 * len(walls) - 1, WALL)
    # One level at a time: its nodes, their sizes, and their segments one node after another.
    nodes = np.zeros(1, np.intp)
    sizes = np.array([len(walls)])
    order = np.arange(len(walls))
    while len(nodes):
        firsts = sizes.cumsum() - sizes
        tree[nodes] = walls[order[firsts]]
        tree["left"][nodes], tree["bottom"][nodes] = np.minimum.reduceat(low[order], firsts).T
        tree["right"][nodes], tree["top"][nodes] = np.maximum.reduceat(high[order], firsts).T
        tree["after"][nodes] = nodes + 2 * sizes - 1
        extents = np.maximum.reduceat(centres[order], firsts) - np.minimum.reduceat(centres[order], firsts)
        node = np.arange(len(nodes)).repeat(sizes)
        order = order[np.lexsort((centres[order, extents.argmax(axis=1)[node]], node))][sizes[node] > 1]
        nodes = nodes[sizes > 1]
        sizes = sizes[sizes > 1]
        halves = sizes // 2
        nodes = np.c_[nodes + 1, nodes + 2 * halves].ravel()
        sizes = np.c_[halves, sizes - halves].ravel()
    tree["door"][tree["after"] != np.arange(len(tree)) + 1] = NO_DOOR
    return tree


@scalar
def next_near(walls: Records, index: int, x: float, y: float, reach: float) -> int:
    """The first segment from `index` on that may lie within `reach` of a point, or `len(walls)`."""
    while index < len(walls):
        node: Wall = walls[index]
        if max(max(node.left - x, x - node.right), max(node.bottom - y, y - node.top)) > reach:
            index = node.after
        elif node.after == index + 1:
            break
        else:
            index += 1
    return index


@scalar
def along(x: float, y: float, dx: float, dy: float) -> float:
    """Where offset (x, y) falls along the vector (dx, dy): 0 at its start and 1 at its end."""
    return (x * dx + y * dy) / (dx * dx + dy * dy + TINY)


@scalar
def away_from(wall: Wall, x: float, y: float) -> tuple[float, float, float]:
    """The distance from a segment to a point, and the unit vector from one to the other."""
    share = min(max(along(x - wall.x, y - wall.y, wall.dx, wall.dy), ZERO), ONE)
    away_x, away_y = x - wall.x - share * wall.dx, y - wall.y - share * wall.dy
    distance = math.sqrt(away_x * away_x + away_y * away_y + TINY)
    return distance, away_x / distance, away_y / distance


@scalar
def faces(wall: Wall, x: float, y: float) -> bool:
    """Whether the wall's outline comes locally nearest to the point on this segment.

    A corner belongs to the segment that starts there, so a wall pushes the same however finely
    it is drawn.
    """
    offset_x, offset_y = x - wall.x, y - wall.y
    share = along(offset_x, offset_y, wall.dx, wall.dy)
    if share <= ZERO:
        return offset_x * wall.previous_dx + offset_y * wall.previous_dy >= ZERO
    return share < ONE and wall.dx * offset_y - wall.dy * offset_x > ZERO


@scalar
def crosses(wall: Wall, x: float, y: float, dx: float, dy: float) -> bool:
    """Whether the move (dx, dy) from a point goes through a segment, from its left."""
    start_x, start_y = wall.x - x, wall.y - y
    side_before = wall.dy * start_x - wall.dx * start_y
    turn = wall.dx * dy - wall.dy * dx
    start_side = dx * start_y - dy * start_x
    between_ends = start_side * (start_side - turn) <= f32(1e-6) * (dx * dx + dy * dy)
    return between_ends and side_before > ZERO and side_before + turn < ZERO


@subroutine
def sight(walls: Records, x: float, y: float, to_x: float, to_y: float, enough: float) -> float:
    """How wide of every corner the straight way passes, up to `enough`; BLOCKED through a wall."""
    dx, dy = to_x - x, to_y - y
    length = math.sqrt(dx * dx + dy * dy + TINY)
    ux, uy = dx / length, dy / length
    left, right = min(x, to_x) - enough, max(x, to_x) + enough
    bottom, top = min(y, to_y) - enough, max(y, to_y) + enough
    clearance = enough
    index = 0
    while index < len(walls):
        node: Wall = walls[index]
        # Twice the distance from the line to the box's centre, less the box's extent across it.
        aside = abs(ux * (node.bottom + node.top - y - y) - uy * (node.left + node.right - x - x))
        aside -= abs(ux) * (node.top - node.bottom) + abs(uy) * (node.right - node.left)
        apart = (node.left > right) | (node.right < left) | (node.bottom > top) | (node.top < bottom)
        if apart | (aside > enough + enough + f32(1e-3)):
            index = node.after
            continue
        index += 1
        if node.after == index and node.state <= SHUT:
            if crosses(node, x, y, dx, dy):
                return BLOCKED
            start_x, start_y = node.x - x, node.y - y
            if node.state == SOLID and ZERO < ux * start_x + uy * start_y < length:
                clearance = min(clearance, abs(ux * start_y - uy * start_x))
    return clearance
