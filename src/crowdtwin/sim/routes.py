"""Shortest ways to each goal, over a graph of the plan's corners.

A shortest path bends only at corners, so a goal costs two numbers a corner, whatever the area.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from crowdtwin.sim.crowd import IN_SIGHT
from crowdtwin.sim.jit import FAR, ONE, ZERO, Floats, Integers, Records, dtype_of, f32, routine, scalar
from crowdtwin.sim.walls import along, sight

BERTH = f32(0.25)  # m that people like to leave between their centre and a corner
NO_LINK = -1

_GRAZING_COST = f32(4)  # m of detour worth taking for each m of berth


class Node:
    """A point beside a corner, or the end of a link."""

    x: float
    y: float
    link_to: int  # the node at the other end, if the link can be entered here
    link_seconds: float
    link_flow: float  # people a second
    link_width: float


class Edge:
    """A piece of an area's outline."""

    x: float
    y: float
    dx: float
    end_y: float  # exactly the next edge's y, so that no crossing is counted twice


class Goal:
    first_edge: int
    end_edge: int
    is_exit: int


NODE, EDGE, GOAL = dtype_of(Node), dtype_of(Edge), dtype_of(Goal)


class Routes(NamedTuple):
    """All that routing reads. It is never written to."""

    walls: Records
    nodes: Records
    goals: Records
    edges: Records
    remaining: Floats  # [goal, node]: m to go, or FAR
    onward: Integers  # [goal, node]: the next node, or IN_SIGHT


def find_routes(
    walls: Records, nodes: Records, goals: Records, edges: Records, walking_speed: float
) -> Routes:
    """Run Dijkstra's algorithm back from each goal. A link is as long as the walk that takes as long."""
    count = len(nodes)
    entries = np.flatnonzero(nodes["link_to"] != NO_LINK)
    rides = np.c_[nodes["link_to"][entries], entries, nodes["link_seconds"][entries] * walking_speed]
    to, start, length = np.concatenate([_sight_lines(walls, nodes, goals, edges), rides]).T
    size = count + len(goals)
    backwards = csr_array((length, (to.astype(np.int32), start.astype(np.int32))), shape=(size, size))
    remaining, onward = dijkstra(backwards, indices=np.arange(count, size), return_predecessors=True)
    onward = np.where(onward >= count, IN_SIGHT, onward)[:, :count].astype(np.int32)
    return Routes(walls, nodes, goals, edges, remaining[:, :count].clip(max=FAR).astype(np.float32), onward)


@scalar
def encloses(edges: Records, first: int, end: int, x: float, y: float) -> bool:
    """Whether an outline goes round a point, by the parity of its crossings to the right of it."""
    inside = False
    for index in range(first, end):
        edge: Edge = edges[index]
        if (edge.y > y) != (edge.end_y > y) and x < edge.x + (y - edge.y) * edge.dx / (edge.end_y - edge.y):
            inside = not inside
    return inside


@scalar
def nearest_in_goal(goal: Goal, edges: Records, x: float, y: float) -> tuple[float, float]:
    """The point of a goal's area that is nearest to (x, y), which is itself when inside."""
    if encloses(edges, goal.first_edge, goal.end_edge, x, y):
        return x, y
    best, best_x, best_y = FAR, x, y
    for index in range(goal.first_edge, goal.end_edge):
        edge: Edge = edges[index]
        dy = edge.end_y - edge.y
        share = min(max(along(x - edge.x, y - edge.y, edge.dx, dy), ZERO), ONE)
        near_x, near_y = edge.x + share * edge.dx, edge.y + share * dy
        squared = (near_x - x) * (near_x - x) + (near_y - y) * (near_y - y)
        if squared < best:
            best, best_x, best_y = squared, near_x, near_y
    return best_x, best_y


@scalar
def leg_length(walls: Records, x: float, y: float, to_x: float, to_y: float) -> float:
    """The cost of a straight leg: its length and more for grazing a corner, or FAR through a wall."""
    clearance = sight(walls, x, y, to_x, to_y, BERTH)
    if clearance < ZERO:
        return FAR
    return math.hypot(to_x - x, to_y - y) + _GRAZING_COST * (BERTH - clearance) + f32(1e-3)


@routine
def _sight_lines(walls: Records, nodes: Records, goals: Records, edges: Records) -> NDArray[np.float64]:
    """Rows of (to, from, length). Goals are numbered after the nodes."""
    lines = []
    for start in range(len(nodes)):
        x, y = nodes[start].x, nodes[start].y
        for to in range(start):
            length = leg_length(walls, x, y, nodes[to].x, nodes[to].y)
            if length < FAR:
                lines.append((to, start, length))
                lines.append((start, to, length))
        for goal in range(len(goals)):
            to_x, to_y = nearest_in_goal(goals[goal], edges, x, y)
            length = leg_length(walls, x, y, to_x, to_y)
            if length < FAR:
                lines.append((len(nodes) + goal, start, length))
    table = np.empty((len(lines), 3))
    for row in range(len(lines)):
        table[row, 0], table[row, 1], table[row, 2] = lines[row]
    return table
