"""The visibility graph of the plan's corners, and the shortest path from each corner to each goal.

A shortest path bends only at corners, so a goal costs two numbers a corner, whatever the area.
"""

import math
from typing import NamedTuple

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.jit import FAR, ONE, ZERO, dtype_of, f32, scalar, subroutine
from crowdtwin.sim.walls import along, sight

# The constants of this module are chosen.
BERTH = f32(0.25)  # m that people like to leave between their centre and a corner
NO_LINK = -1

# Goal.role. People are sent to the first two; the others are the places where a way round a queue leads.
EXIT, STOP, DOORWAY, LANDING = range(4)

_GRAZING_COST = f32(4)  # m of detour worth taking for each m of berth


class Node:
    """A point beside a corner, or the middle of a landing: the line on which people step onto a link."""

    x: float
    y: float
    half_x: float  # from the middle of a landing to its right-hand end, looking along the link
    half_y: float
    spare_x: float  # from beside a corner to the middle of the passage that turns round it
    spare_y: float
    link: int
    goal: int  # that stands for a landing


class Hop:
    """A ride from one landing of a link to another."""

    start: int
    end: int
    length: float  # m: the walk that takes as long
    flow: float  # people a second at most


class Edge:
    """A piece of an area's outline."""

    x: float
    y: float
    dx: float
    end_y: float  # exactly the next edge's y, so that no crossing is counted twice


class Goal:
    first_edge: int
    end_edge: int
    role: int
    is_open: int
    node: int  # of a landing, which has no area


NODE = dtype_of(Node)
HOP = dtype_of(Hop)
EDGE = dtype_of(Edge)
GOAL = dtype_of(Goal)


class Routes(NamedTuple):
    """All that routing reads, for one state of the doors. It is never written to."""

    walls: Records
    nodes: Records
    hops: Records  # those that are open
    goals: Records  # exits come first
    edges: Records
    remaining: Floats  # [goal, node]: m to go, or FAR
    onward: Integers  # [goal, node]: the next node, or IN_SIGHT
    version: int  # tells one state of the doors from another; 0 while all are open


@scalar
def distance(x: float, y: float, to_x: float, to_y: float) -> float:
    return math.sqrt((to_x - x) * (to_x - x) + (to_y - y) * (to_y - y))


@scalar
def is_hop(nodes: Records, start: int, end: int) -> bool:
    """Whether one gets from a waypoint to the next by riding."""
    return bool(start >= 0 and end >= 0 and NO_LINK != nodes[start].link == nodes[end].link)


@scalar
def nearest_at_node(node: Node, x: float, y: float) -> tuple[float, float]:
    share = min(max(along(x - node.x, y - node.y, node.half_x, node.half_y), -ONE), ONE)
    return node.x + share * node.half_x, node.y + share * node.half_y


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
def _nearest_on_edge(edge: Edge, x: float, y: float) -> tuple[float, float]:
    dy = edge.end_y - edge.y
    share = min(max(along(x - edge.x, y - edge.y, edge.dx, dy), ZERO), ONE)
    return edge.x + share * edge.dx, edge.y + share * dy


@subroutine
def nearest_in_goal(goal: Goal, edges: Records, x: float, y: float) -> tuple[float, float]:
    """The point of a goal's area that is nearest to (x, y): which is itself when inside."""
    if encloses(edges, goal.first_edge, goal.end_edge, x, y):
        return x, y
    best = FAR
    best_x = x
    best_y = y
    for index in range(goal.first_edge, goal.end_edge):
        near_x, near_y = _nearest_on_edge(edges[index], x, y)
        squared = (near_x - x) * (near_x - x) + (near_y - y) * (near_y - y)
        if squared < best:
            best = squared
            best_x = near_x
            best_y = near_y
    return best_x, best_y


@scalar
def leg_length(walls: Records, x: float, y: float, to_x: float, to_y: float) -> float:
    """The cost of a straight leg: its length and more for grazing a corner, or FAR through a wall."""
    clearance = sight(walls, x, y, to_x, to_y, BERTH)
    if clearance < ZERO:
        return FAR
    return distance(x, y, to_x, to_y) + _GRAZING_COST * (BERTH - clearance) + f32(1e-3)


@subroutine
def last_leg(walls: Records, goal: Goal, edges: Records, x: float, y: float) -> tuple[float, float, float]:
    """The nearest point of a goal that is in sight, and the cost of the leg to it: FAR if all is hidden."""
    if goal.first_edge == goal.end_edge:
        return x, y, FAR
    best_x, best_y = nearest_in_goal(goal, edges, x, y)
    best = leg_length(walls, x, y, best_x, best_y)
    if best == FAR:
        for index in range(goal.first_edge, goal.end_edge):
            near_x, near_y = _nearest_on_edge(edges[index], x, y)
            if distance(x, y, near_x, near_y) < best:
                length = leg_length(walls, x, y, near_x, near_y)
                if length < best:
                    best = length
                    best_x = near_x
                    best_y = near_y
    return best_x, best_y, best
