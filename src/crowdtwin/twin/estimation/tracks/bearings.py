"""The way to every door at once. The corners in sight are found once, and serve those who stand near, too."""

import numpy as np

from crowdtwin.base.arrays import Floats, Indices, Integers, Numbers
from crowdtwin.detectors.sampling.strips import strip_ranks
from crowdtwin.sim.jit import FAR, ZERO, f32, kernel, scalar
from crowdtwin.sim.routes import Routes, distance, nearest_in_goal
from crowdtwin.sim.walls import sight

_NEAR = 4.0  # m
_X, _Y, _LENGTH = range(3)


def bearings(routes: Routes, x: Numbers, y: Numbers, doors: int) -> Floats:
    """[heading x, heading y or 1 where there is a way, door, person], for the first goals."""
    ways, order = np.zeros((3, doors, len(x)), np.float32), strip_ranks(x + 1j * y, _NEAR / 2).argsort()
    _bear(routes, x, y, order, np.empty(len(routes.nodes), np.int32), np.empty((doors, 3), np.float32), ways)
    return ways


@kernel
def _bear(
    routes: Routes, xs: Numbers, ys: Numbers, order: Indices, corners: Integers, aims: Floats, ways: Floats
) -> None:
    from_x, from_y = FAR, FAR
    for person in order:
        x, y = f32(xs[person]), f32(ys[person])
        if distance(x, y, from_x, from_y) > _NEAR or not _sees(routes, x, y, from_x, from_y):
            from_x, from_y = x, y
            _aim(routes, x, y, corners, aims)
        for door in range(len(aims)):
            if aims[door, _LENGTH] < FAR:
                dx, dy = aims[door, _X] - x, aims[door, _Y] - y
                away = distance(ZERO, ZERO, dx, dy) + f32(1e-6)
                ways[0, door, person], ways[1, door, person], ways[2, door, person] = dx / away, dy / away, 1


@scalar
def _aim(routes: Routes, x: float, y: float, corners: Integers, aims: Floats) -> None:
    """For each door, the first point of the shortest way to it, and that way's length."""
    seen = 0
    for index in range(len(routes.nodes)):
        if _sees(routes, x, y, routes.nodes[index].x, routes.nodes[index].y):
            corners[seen], seen = index, seen + 1
    for door in range(len(aims)):
        aim_x, aim_y = nearest_in_goal(routes.goals[door], routes.edges, x, y)
        shortest = distance(x, y, aim_x, aim_y) if _sees(routes, x, y, aim_x, aim_y) else FAR
        for index in range(seen if shortest == FAR else 0):
            node = routes.nodes[corners[index]]
            length = distance(x, y, node.x, node.y) + routes.remaining[door, corners[index]]
            if length < shortest:
                aim_x, aim_y, shortest = node.x, node.y, length
        aims[door, _X], aims[door, _Y] = aim_x, aim_y
        aims[door, _LENGTH] = shortest if routes.goals[door].is_open else FAR


@scalar
def _sees(routes: Routes, x: float, y: float, to_x: float, to_y: float) -> bool:
    return sight(routes.walls, x, y, to_x, to_y, ZERO) >= ZERO
