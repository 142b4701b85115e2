"""Build the visibility graph of a plan's corners, and find the shortest path from each to each goal."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.crowd import IN_SIGHT
from crowdtwin.sim.jit import FAR, f32, i64, kernel
from crowdtwin.sim.routes import LANDING, distance, is_hop, last_leg, leg_length

# The constants of this module are chosen.
_ALWAYS_TRIED = f32(3)  # m: nodes stand off their corners, so a short leg may be needed at any angle
_SLACK = f32(0.5)  # m by which a longer leg may miss the tangent


def sight_lines(walls: Records, nodes: Records, bends: Floats) -> Integers:
    """Pairs of nodes that a shortest way may run between, while every door is open.

    `bends[node]` holds the directions of the two walls that leave its corner, or zeros. A taut path
    only brushes past a corner, which rules out most pairs before any wall is looked at.
    """
    seen = np.empty(len(nodes), np.int32)
    pairs = [np.zeros((0, 2), np.int32)]
    for start in range(len(nodes)):
        count = _seen_from(walls, nodes, bends, start, seen)
        pairs.append(np.c_[np.full(count, start, np.int32), seen[:count]])
    lines = np.concatenate(pairs)
    return np.concatenate([lines, lines[:, ::-1]])


def shortest_ways(
    walls: Records, nodes: Records, lines: Integers, hops: Records, goals: Records, edges: Records
) -> tuple[Floats, Integers]:
    """`Routes.remaining` and `Routes.onward`, by Dijkstra's algorithm back from each goal."""
    count = len(nodes)
    size = len(nodes) + len(goals)
    legs = np.empty(len(lines), np.float32)
    last_legs = np.empty((len(goals), count), np.float32)
    _measure(walls, nodes, lines, goals, edges, legs, last_legs)
    landings = np.flatnonzero(goals["role"] == LANDING)
    last_legs[landings, goals["node"][landings]] = 1e-3
    goal, node = np.nonzero(last_legs < FAR)
    start = np.concatenate([lines[legs < FAR, 0], hops["start"], node]).astype(np.int32)
    end = np.concatenate([lines[legs < FAR, 1], hops["end"], goal + count]).astype(np.int32)
    lengths = np.concatenate([legs[legs < FAR], hops["length"], last_legs[goal, node]])
    backwards = csr_array((lengths, (end, start)), shape=(size, size))
    remaining, onward = dijkstra(backwards, indices=np.arange(count, size), return_predecessors=True)
    following: NDArray[np.intp] = np.where(onward >= count, IN_SIGHT, onward)[:, :count]
    return remaining[:, :count].clip(max=FAR).astype(np.float32), following.astype(np.int32)


@kernel
def _seen_from(walls: Records, nodes: Records, bends: Floats, start: int, seen: Integers) -> int:
    count = 0
    x = nodes[start].x
    y = nodes[start].y
    for end in range(start):
        to_x, to_y = nodes[end].x, nodes[end].y
        dx = to_x - x
        dy = to_y - y
        useful = not is_hop(nodes, start, end)
        if distance(x, y, to_x, to_y) > _ALWAYS_TRIED:
            for corner in (i64(start), i64(end)):
                one = dx * bends[corner, 1] - dy * bends[corner, 0]
                other = dx * bends[corner, 3] - dy * bends[corner, 2]
                useful &= min(one, other) > -_SLACK or max(one, other) < _SLACK
        if useful and leg_length(walls, x, y, to_x, to_y) < FAR:
            seen[count] = end
            count += 1
    return count


@kernel
def _measure(
    walls: Records,
    nodes: Records,
    lines: Integers,
    goals: Records,
    edges: Records,
    legs: Floats,
    last: Floats,
) -> None:
    for line in range(len(lines)):
        start, end = nodes[lines[line, 0]], nodes[lines[line, 1]]
        legs[line] = leg_length(walls, start.x, start.y, end.x, end.y)
    for goal in range(len(goals)):
        for node in range(len(nodes)):
            last[goal, node] = last_leg(walls, goals[goal], edges, nodes[node].x, nodes[node].y)[2]
