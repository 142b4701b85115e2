"""Build the visibility graph of a plan's corners, and find the shortest path from each to each goal."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Floats, Integers, Mask, Records
from crowdtwin.sim.crowd import IN_SIGHT
from crowdtwin.sim.jit import FAR, at, f32, i64, inlined, kernel
from crowdtwin.sim.routes import DOORWAY, LANDING, distance, is_hop, last_leg, leg_length
from crowdtwin.sim.walls import SOLID, crosses, next_near

# The constants of this module are chosen.
_ALWAYS_TRIED = f32(3)  # m: nodes stand off their corners, so a short leg may be needed at any angle
_SLACK = f32(0.5)  # m by which a longer leg may miss the tangent
_NEAR_WALLS = f32(5)  # m from a node: these hide most of the others from it
_NEAR_NODES = 512  # on a plan with over four times as many, the way to a doorway is known only from so many


def sight_lines(walls: Records, nodes: Records, bends: Floats) -> Integers:
    """Pairs of nodes that a shortest way may run between, while every door is open.

    `bends[node]` holds the directions of the two walls that leave its corner, or zeros. A taut path
    only brushes past a corner, which rules out most pairs before any wall is looked at.
    """
    seen = np.empty(len(nodes), np.int32)
    near = np.empty(len(walls), np.int32)
    ends = [seen[: _seen_from(walls, nodes, bends, start, near, seen)].copy() for start in range(len(nodes))]
    starts = np.arange(len(nodes), dtype=np.int32).repeat([len(one) for one in ends])
    lines = np.c_[starts, np.concatenate([seen[:0], *ends])]
    return np.concatenate([lines, lines[:, ::-1]])


def shortest_ways(
    walls: Records, nodes: Records, lines: Integers, hops: Records, goals: Records, edges: Records
) -> tuple[Floats, Integers]:
    """`Routes.remaining` and `Routes.onward`, by Dijkstra's algorithm back from each goal.

    A doorway is a goal only on a way round a queue. On a large plan that is looked for nearby, or the work
    would grow with doors times corners.
    """
    count = len(nodes)
    size = count + len(goals)
    is_local = (
        (goals["role"] == DOORWAY) & (goals["first_edge"] < goals["end_edge"]) & (count > 4 * _NEAR_NODES)
    )
    tried, reach = _last_legs_to_try(nodes, goals, edges, is_local)
    legs = np.empty(len(lines), np.float32)
    last_legs = np.empty(len(tried), np.float32)
    _measure(walls, nodes, lines, goals, edges, tried, legs, last_legs)
    last_legs[(goals["role"] == LANDING)[tried[:, 0]] & (goals["node"][tried[:, 0]] == tried[:, 1])] = 1e-3
    goal, node = tried[last_legs < FAR].T
    start = np.concatenate([lines[legs < FAR, 0], hops["start"], node]).astype(np.int32)
    end = np.concatenate([lines[legs < FAR, 1], hops["end"], goal + count]).astype(np.int32)
    lengths = np.concatenate([legs[legs < FAR], hops["length"], last_legs[last_legs < FAR]])
    backwards = csr_array((lengths, (end, start)), shape=(size, size))
    remaining = np.empty((len(goals), count), np.float32)
    onward = np.empty((len(goals), count), np.int32)
    for chosen, limit in ((~is_local, np.inf), (is_local, reach)):
        # In batches, as the results are twice as large as what is kept of them.
        for batch in np.array_split(np.flatnonzero(chosen), chosen.sum() // 64 + 1):
            far, via = dijkstra(backwards, indices=batch + count, return_predecessors=True, limit=limit)
            remaining[batch] = far[:, :count].clip(max=FAR)
            onward[batch] = np.where(via >= count, IN_SIGHT, via)[:, :count]
    return remaining, onward


def _last_legs_to_try(
    nodes: Records, goals: Records, edges: Records, is_local: Mask
) -> tuple[Integers, float]:
    """Pairs of a goal and a node, and the metres to the farthest of a local goal's nodes."""
    whole = np.flatnonzero(~is_local)
    pairs = np.c_[whole.repeat(len(nodes)), np.tile(np.arange(len(nodes)), len(whole))]
    if not is_local.any():
        return pairs.astype(np.int32), np.inf
    places = edges[goals["first_edge"][is_local]]
    away, near = KDTree(np.c_[nodes["x"], nodes["y"]]).query(np.c_[places["x"], places["y"]], _NEAR_NODES)
    local = np.c_[np.flatnonzero(is_local).repeat(_NEAR_NODES), np.ravel(near)]
    return np.concatenate([pairs, local]).astype(np.int32), float(np.max(away))


@kernel
def _seen_from(
    walls: Records, nodes: Records, bends: Floats, start: int, near: Integers, seen: Integers
) -> int:
    """Write the earlier nodes that are worth a leg from `start`, and return how many. `near` is scratch."""
    x = nodes[start].x
    y = nodes[start].y
    blockers = 0
    index = next_near(walls, 0, x, y, _NEAR_WALLS)
    while index < len(walls):
        near[blockers] = index
        blockers += walls[index].state == SOLID
        index = next_near(walls, index + 1, x, y, _NEAR_WALLS)
    count = 0
    for end in range(start):
        to_x, to_y = nodes[end].x, nodes[end].y
        dx = to_x - x
        dy = to_y - y
        if _is_hidden(walls, near[:blockers], x, y, dx, dy, 1):
            continue
        useful = not is_hop(nodes, start, end)
        if distance(x, y, to_x, to_y) > _ALWAYS_TRIED:
            for corner in (i64(start), i64(end)):
                one = dx * bends[corner, 1] - dy * bends[corner, 0]
                other = dx * bends[corner, 3] - dy * bends[corner, 2]
                useful &= min(one, other) > -_SLACK or max(one, other) < _SLACK
        useful = useful and not _is_hidden(walls, near[:blockers], x, y, dx, dy, blockers)
        if useful and leg_length(walls, x, y, to_x, to_y) < FAR:
            seen[count] = end
            count += 1
    return count


@inlined
def _is_hidden(walls: Records, near: Integers, x: float, y: float, dx: float, dy: float, tries: int) -> bool:
    """By one of the first walls in `near`, which moves to the front: it likely hides the next node too."""
    for rank in range(min(tries, len(near))):
        wall = near[rank]
        if crosses(walls[at(wall)], x, y, dx, dy):
            near[rank] = near[0]
            near[0] = wall
            return True
    return False


@kernel
def _measure(
    walls: Records,
    nodes: Records,
    lines: Integers,
    goals: Records,
    edges: Records,
    tried: Integers,
    legs: Floats,
    last: Floats,
) -> None:
    for line in range(len(lines)):
        start, end = nodes[lines[line, 0]], nodes[lines[line, 1]]
        legs[line] = leg_length(walls, start.x, start.y, end.x, end.y)
    for pair in range(len(tried)):
        node = nodes[tried[pair, 1]]
        last[pair] = last_leg(walls, goals[tried[pair, 0]], edges, node.x, node.y)[2]
