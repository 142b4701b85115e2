"""The routing pass: point each person at the next corner on the way to their goal."""

import math

from crowdtwin.sim.chance import uniform
from crowdtwin.sim.crowd import (
    ARRIVED,
    IN_SIGHT,
    LEFT,
    NO_GOAL,
    NO_WAY,
    UNDECIDED,
    WALKING,
    Person,
    set_desired_velocity,
)
from crowdtwin.sim.forces import Law
from crowdtwin.sim.jit import FAR, HALF, ZERO, Records, f32, kernel, scalar
from crowdtwin.sim.routes import BERTH, Node, Routes, leg_length, nearest_in_goal
from crowdtwin.sim.walls import sight

_ARRIVAL = f32(0.1)  # m from a goal's area
_SWAY_STREAM = 3


@kernel
def steer(law: Law, routes: Routes, people: Records, step: int, next_decision: int) -> None:
    """Set heading and desired speed for a flat array of people, and take out those who reach an exit."""
    for slot in range(len(people)):
        person: Person = people[slot]
        if person.status != WALKING or person.goal == NO_GOAL or person.appears >= next_decision:
            continue
        goal_x, goal_y = nearest_in_goal(routes.goals[person.goal], routes.edges, person.x, person.y)
        if person.appears < step and _distance(person, goal_x, goal_y) < _ARRIVAL:
            person.waypoint, person.desired_speed = ARRIVED, ZERO
            if routes.goals[person.goal].is_exit:
                person.status = LEFT
            continue
        person.waypoint = _next_waypoint(routes, person, goal_x, goal_y)
        if person.waypoint == NO_WAY:
            person.desired_speed = ZERO
            continue
        x, y = _place(routes, person.waypoint, goal_x, goal_y)
        dx, dy = x - person.x, y - person.y
        turn = law.sway * f32(math.sqrt(12)) * (uniform(person.seed, step, _SWAY_STREAM) - HALF)
        set_desired_velocity(person, dx - turn * dy, dy + turn * dx)
        person.desired_speed = person.free_speed


@scalar
def _distance(person: Person, x: float, y: float) -> float:
    return math.sqrt((x - person.x) * (x - person.x) + (y - person.y) * (y - person.y))


@scalar
def _place(routes: Routes, waypoint: int, goal_x: float, goal_y: float) -> tuple[float, float]:
    if waypoint == IN_SIGHT:
        return goal_x, goal_y
    return routes.nodes[waypoint].x, routes.nodes[waypoint].y


@scalar
def _next_waypoint(routes: Routes, person: Person, goal_x: float, goal_y: float) -> int:
    """Keep a waypoint while it is in sight, and move on once the next is in plain sight or it is passed."""
    waypoint = person.waypoint
    if waypoint in (UNDECIDED, ARRIVED, NO_WAY):
        return _best_waypoint(routes, person, goal_x, goal_y)
    x, y = _place(routes, waypoint, goal_x, goal_y)
    if sight(routes.walls, person.x, person.y, x, y, ZERO) < ZERO:
        return _best_waypoint(routes, person, goal_x, goal_y)
    while waypoint != IN_SIGHT:
        onward = routes.onward[person.goal, waypoint]
        if onward >= 0 and onward == routes.nodes[waypoint].link_to:
            break
        next_x, next_y = _place(routes, onward, goal_x, goal_y)
        passed = (person.x - x) * (next_x - x) + (person.y - y) * (next_y - y) > ZERO
        needed = ZERO if passed or _distance(person, x, y) < BERTH else BERTH
        if sight(routes.walls, person.x, person.y, next_x, next_y, BERTH) < needed:
            break
        waypoint, x, y = onward, next_x, next_y
    return waypoint


@scalar
def _best_waypoint(routes: Routes, person: Person, goal_x: float, goal_y: float) -> int:
    shortest = leg_length(routes.walls, person.x, person.y, goal_x, goal_y)
    best = IN_SIGHT if shortest < FAR else NO_WAY
    for index in range(len(routes.nodes)):
        node: Node = routes.nodes[index]
        remaining = routes.remaining[person.goal, index]
        if _distance(person, node.x, node.y) + remaining < shortest:
            length = leg_length(routes.walls, person.x, person.y, node.x, node.y) + remaining
            if length < shortest:
                shortest, best = length, index
    return best
