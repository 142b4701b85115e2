"""Walls as exact segments in a tree of bounding boxes, whose size does not depend on the floor's area."""

import math

import numpy as np
from numpy.typing import NDArray

from crowdtwin.sim.jit import ONE, TINY, ZERO, Records, dtype_of, f32, scalar

BLOCKED = f32(-1)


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


WALL = dtype_of(Wall)


def wall_tree(rings: list[NDArray[np.float64]]) -> Records:
    """Index closed rings of points that run with the floor on their left."""
    starts = np.concatenate([ring[:-1] for ring in rings])
    runs = np.concatenate([np.diff(ring, axis=0) for ring in rings])
    previous = np.concatenate([np.roll(np.diff(ring, axis=0), 1, axis=0) for ring in rings])
    low, high = np.minimum(starts, starts + runs), np.maximum(starts, starts + runs)
    centres = starts + runs / 2
    nodes: list[tuple[float, ...]] = []

    def add(segments: NDArray[np.intp]) -> None:
        first, after = segments[0], len(nodes) + 2 * len(segments) - 1
        box = (*low[segments].min(0), *high[segments].max(0))
        nodes.append((*box, after, *starts[first], *runs[first], *previous[first]))
        if len(segments) > 1:
            longer_axis = np.ptp(centres[segments], axis=0).argmax()
            ordered = segments[np.argsort(centres[segments, longer_axis], kind="stable")]
            add(ordered[: len(ordered) // 2])
            add(ordered[len(ordered) // 2 :])

    add(np.arange(len(starts)))
    return np.array(nodes, WALL)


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
def sight(walls: Records, x: float, y: float, to_x: float, to_y: float, enough: float) -> float:
    """How wide of every corner the straight way passes, up to `enough`; BLOCKED through a wall."""
    dx, dy = to_x - x, to_y - y
    length = math.sqrt(dx * dx + dy * dy + TINY)
    ux, uy = dx / length, dy / length
    left, right = min(x, to_x) - enough, max(x, to_x) + enough
    bottom, top = min(y, to_y) - enough, max(y, to_y) + enough
    clearance, index = enough, 0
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
        if node.after == index:
            start_x, start_y = node.x - x, node.y - y
            start_side = ux * start_y - uy * start_x
            end_side = start_side + ux * node.dy - uy * node.dx
            side_before = node.dy * start_x - node.dx * start_y
            side_after = side_before + node.dx * dy - node.dy * dx
            if start_side * end_side <= f32(1e-6) and side_before * side_after < ZERO:
                return BLOCKED
            if ZERO < ux * start_x + uy * start_y < length:
                clearance = min(clearance, abs(start_side))
    return clearance
