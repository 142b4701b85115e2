"""Find the way from any point to a goal, over the graph of corners."""

from crowdtwin.base.arrays import Floats
from crowdtwin.sim.crowd import ANY_EXIT, IN_SIGHT, NO_GOAL, NO_WAY
from crowdtwin.sim.jit import FAR, ZERO, f32, i64, kernel, scalar, subroutine
from crowdtwin.sim.routes import EXIT, Node, Routes, distance, is_hop, last_leg, leg_length, nearest_in_goal

# The constants of this module are chosen.
_FIRST_RING = f32(6)  # m: nodes are searched in rings, each twice as wide as the last
_ENOUGH_NODES = 96  # once a way is found among so many, farther ones are reached by pulling it taut
_PLAIN_SIGHT = f32(0.01)  # m of grazing cost


@subroutine
def find_way(routes: Routes, goal: int, x: float, y: float, shorter_than: float) -> tuple[int, float]:
    """The first waypoint to a goal and the length of the way, or NO_WAY."""
    best = NO_WAY
    shortest = shorter_than
    if not routes.goals[goal].is_open:
        return best, shortest
    direct = last_leg(routes.walls, routes.goals[goal], routes.edges, x, y)[2]
    if direct < shortest:
        best = IN_SIGHT
        shortest = direct
    if direct < distance(x, y, *nearest_in_goal(routes.goals[goal], routes.edges, x, y)) + _PLAIN_SIGHT:
        return best, shortest
    inner = ZERO
    outer = _FIRST_RING
    searched = 0
    while searched < len(routes.nodes) and inner < shortest and (best < 0 or searched < _ENOUGH_NODES):
        for index in range(len(routes.nodes)):
            node: Node = routes.nodes[index]
            away = distance(x, y, node.x, node.y)
            if inner <= away < outer:
                searched += 1
                if away + routes.remaining[goal, index] < shortest:
                    length = leg_length(routes.walls, x, y, node.x, node.y) + routes.remaining[goal, index]
                    if length < shortest:
                        best = index
                        shortest = length
        inner, outer = outer, outer + outer
    return _shortcut(routes, goal, x, y, best, shortest)


@scalar
def _shortcut(routes: Routes, goal: int, x: float, y: float, best: int, length: float) -> tuple[int, float]:
    while best >= 0:
        onward = routes.onward[goal, best]
        if onward < 0 or is_hop(routes.nodes, best, onward):
            break
        node: Node = routes.nodes[onward]
        skipping = leg_length(routes.walls, x, y, node.x, node.y) + routes.remaining[goal, onward]
        if skipping >= length:
            break
        best = onward
        length = skipping
    return best, length


@subroutine
def find_target(routes: Routes, goal: int, x: float, y: float) -> tuple[int, int, float]:
    """The goal itself, or for ANY_EXIT the nearest open one, with the first waypoint and the length."""
    first, end = (_likeliest_exit(routes, x, y), len(routes.goals)) if goal == ANY_EXIT else (goal, 0)
    target = NO_GOAL
    best = NO_WAY
    shortest = FAR
    by_riding = to_nearest_ride(routes, x, y) if end else ZERO
    # The likeliest comes first, since a short way rules out the other exits without a search.
    for turn in range(-1 if first >= 0 else 0, end):
        candidate = i64(first if turn < 0 else turn)
        if turn >= 0 and routes.goals[candidate].role != EXIT:
            break
        if turn < 0 or (
            turn != first and min(straight_distance(routes, candidate, x, y), by_riding) < shortest
        ):
            waypoint, shortest = find_way(routes, candidate, x, y, shortest)
            if waypoint != NO_WAY:
                target = candidate
                best = waypoint
    return target, best, shortest


@scalar
def straight_distance(routes: Routes, goal: int, x: float, y: float) -> float:
    return distance(x, y, *nearest_in_goal(routes.goals[goal], routes.edges, x, y))


@scalar
def _likeliest_exit(routes: Routes, x: float, y: float) -> int:
    """The open one that is nearest as the crow flies, or NO_GOAL."""
    nearest = NO_GOAL
    shortest = FAR
    for goal in range(len(routes.goals)):
        if routes.goals[goal].role == EXIT and routes.goals[goal].is_open:
            away = straight_distance(routes, goal, x, y)
            if away < shortest:
                nearest = goal
                shortest = away
    return nearest


@scalar
def to_nearest_ride(routes: Routes, x: float, y: float) -> float:
    """No way that takes a link is shorter than this, however near its ends lie in the plane."""
    shortest = FAR
    for index in range(len(routes.hops)):
        node: Node = routes.nodes[routes.hops[index].start]
        shortest = min(shortest, distance(x, y, node.x, node.y))
    return shortest


@scalar
def route_length(routes: Routes, goal: int, x: float, y: float) -> float:
    """Metres from a point to a goal or to ANY_EXIT, or FAR. A ride counts as the walk that takes as long."""
    return find_target(routes, i64(goal), f32(x), f32(y))[2]


@kernel
def route_lengths(routes: Routes, goal: int, points: Floats, lengths: Floats) -> None:
    for index in range(len(lengths)):
        lengths[index] = route_length(routes, goal, points[0, index], points[1, index])
