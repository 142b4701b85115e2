"""The routing pass: point each person at the next corner on the way to their goal."""

import math

from crowdtwin.base.arrays import Records
from crowdtwin.sim.crowd import (
    ANY_EXIT,
    ARRIVED,
    HELD,
    IN_SIGHT,
    LEFT,
    NO_AIM,
    NO_GOAL,
    NO_OPENING,
    NO_WAY,
    UNDECIDED,
    Person,
    is_on_floor,
    set_desired_velocity,
)
from crowdtwin.sim.forces import ForceLaw
from crowdtwin.sim.jit import FAR, HALF, ONE, TINY, ZERO, f32, i64, scalar, subroutine
from crowdtwin.sim.motion import OPENING_REACH
from crowdtwin.sim.processor import each
from crowdtwin.sim.random import uniform
from crowdtwin.sim.routes import (
    BERTH,
    DOORWAY,
    EXIT,
    Node,
    Routes,
    distance,
    is_hop,
    last_leg,
    nearest_at_node,
    nearest_in_goal,
)
from crowdtwin.sim.settings import DECISION_INTERVAL
from crowdtwin.sim.walls import sight
from crowdtwin.sim.wayfinding import find_target, find_way

# The constants of this module are chosen.
_ARRIVAL = f32(0.1)  # m from a goal's area
_LOOKAHEAD = f32(DECISION_INTERVAL / 2)  # s: arrival is booked at the decision nearest to it
_AT_THE_EXIT = f32(0.4)  # m from it, within which it counts for more than another opening nearby
_RETRY_PROBABILITY = f32(0.05)  # the chance at a decision that someone with no way looks once more
_THIN = f32(0.5)  # people/m², above which corners are taken wider
_CROWDED = f32(1.5)  # people/m², at which they are taken widest
_SWING = f32(1.0)  # m wide of a corner at most, for each m still to go to it
_FAR_FROM_AIM = f32(3)  # m
_SWAY_STREAM = 3
_SEARCH_STREAM = 4


@each
def steer(
    people: Records,
    member: int,
    slot: int,
    law: ForceLaw,
    routes: Routes,
    step: int,
    next_decision: int,
    is_review: bool,
) -> None:
    """Set someone's heading and desired speed, or take them out if they have reached an exit.

    Sight lines cost more than all else here. So on open floor, far from the point that they walk to,
    people check theirs only at a review.
    """
    person: Person = people[member, slot]
    if not is_on_floor(person) or person.goal == NO_GOAL or person.appears >= next_decision:
        return
    if person.status != LEFT and _needs_route(routes, person, step):
        _choose_route(routes, person)
    if person.waypoint != NO_WAY and (is_review or not _is_in_the_open(person)):
        person.aim_x, person.aim_y = _follow_route(routes, person)
    x = person.aim_x
    y = person.aim_y
    if person.waypoint == NO_WAY:
        person.desired_speed = ZERO
        person.in_porch = 0
    elif person.appears < step and _has_arrived(person, x, y) and not _is_held(routes, person):
        _arrive(routes, person)
    else:
        dx, dy = x - person.x, y - person.y
        if person.waypoint >= 0:
            dx, dy = _widened_turn(routes.nodes[person.waypoint], person.density, dx, dy)
        elif dx * dx + dy * dy < OPENING_REACH * OPENING_REACH:
            _come_to_goal(routes, person, distance(ZERO, ZERO, dx, dy))
        turn = law.sway * f32(math.sqrt(12)) * (uniform(person.seed, step, _SWAY_STREAM) - HALF)
        set_desired_velocity(person, dx - turn * dy, dy + turn * dx)
        person.desired_speed = person.free_speed


@scalar
def _is_in_the_open(person: Person) -> bool:
    dx = person.aim_x - person.x
    dy = person.aim_y - person.y
    is_far = dx * dx + dy * dy > _FAR_FROM_AIM * _FAR_FROM_AIM
    has_room = (person.wall_slack > ZERO) & (
        person.density < _CROWDED
    )  # a crowd pushes people off their line
    return is_far & has_room & (person.aim_x != NO_AIM)


@scalar
def redirect(person: Person, target: int, waypoint: int) -> None:
    person.target = target
    person.waypoint = waypoint
    person.aim_x = NO_AIM


@scalar
def _widened_turn(corner: Node, density: float, dx: float, dy: float) -> tuple[float, float]:
    """In a crowd people turn a corner on the whole width of the passage, and not all at its tip."""
    spare = distance(ZERO, ZERO, corner.spare_x, corner.spare_y) + TINY
    crowded = min(max((density - _THIN) / (_CROWDED - _THIN), ZERO), ONE)
    share = crowded * min(_SWING * distance(ZERO, ZERO, dx, dy) / spare, ONE)
    return dx + share * corner.spare_x, dy + share * corner.spare_y


@scalar
def is_routed(routes: Routes, person: Person) -> bool:
    """Whether the target and the waypoint are those for the person's goal and for these door states."""
    return person.route == routes.version + person.goal and person.waypoint != UNDECIDED


@scalar
def _needs_route(routes: Routes, person: Person, step: int) -> bool:
    if person.waypoint == NO_WAY and uniform(person.seed, step, _SEARCH_STREAM) < _RETRY_PROBABILITY:
        return True
    return not is_routed(routes, person)


@subroutine
def _choose_route(routes: Routes, person: Person) -> None:
    """Someone whose exit the door states have cut off takes another."""
    target, waypoint, _ = find_target(routes, i64(person.goal), person.x, person.y)
    if waypoint == NO_WAY and routes.version and person.goal >= 0 and routes.goals[person.goal].role == EXIT:
        target, waypoint, _ = find_target(routes, i64(ANY_EXIT), person.x, person.y)
    redirect(person, target, waypoint)
    person.route = routes.version + person.goal


@scalar
def _has_arrived(person: Person, x: float, y: float) -> bool:
    reach = max(_ARRIVAL, _LOOKAHEAD * distance(ZERO, ZERO, person.vx, person.vy))
    return person.waypoint == IN_SIGHT and distance(person.x, person.y, x, y) < reach


@scalar
def _come_to_goal(routes: Routes, person: Person, away: float) -> None:
    """An exit that is drawn on the floor has no segment among the walls to tell who is at it."""
    is_nearest = person.opening == NO_OPENING or (person.opening > NO_OPENING and away < _AT_THE_EXIT)
    if is_nearest and routes.goals[person.target].role == EXIT:
        person.opening = person.target + 1


@scalar
def _is_held(routes: Routes, person: Person) -> bool:
    return person.haste == HELD and person.status != LEFT and routes.goals[person.target].role == EXIT


@scalar
def _arrive(routes: Routes, person: Person) -> None:
    role = routes.goals[person.target].role
    if role == DOORWAY:
        person.waypoint = UNDECIDED
        return
    person.waypoint = ARRIVED
    person.desired_speed = ZERO
    if role == EXIT:
        if person.status != LEFT:
            person.opening = -(person.target + 1)
        elif person.opening > NO_OPENING:
            person.opening = NO_OPENING
        person.status = LEFT
        person.goal = person.target
        person.in_porch = 0


@scalar
def _follow_route(routes: Routes, person: Person) -> tuple[float, float]:
    """Keep a waypoint while it is in sight, and move on once the next is in plain sight or it is passed.

    Returns the point to walk to.
    """
    waypoint = IN_SIGHT if person.waypoint == ARRIVED else person.waypoint
    x, y = _place(routes, person, waypoint)
    if sight(routes.walls, person.x, person.y, x, y, ZERO) < ZERO:
        return _regain_route(routes, person)
    while waypoint != IN_SIGHT and routes.nodes[waypoint].goal != person.target:
        onward = routes.onward[person.target, waypoint]
        if is_hop(routes.nodes, waypoint, onward):
            break
        next_x, next_y = _place(routes, person, onward)
        passed = (person.x - x) * (next_x - x) + (person.y - y) * (next_y - y) > ZERO
        at_waypoint = distance(person.x, person.y, x, y) < BERTH
        clearance = sight(routes.walls, person.x, person.y, next_x, next_y, BERTH)
        if clearance < ZERO and at_waypoint and onward == IN_SIGHT:
            return _regain_route(routes, person)
        if clearance < (ZERO if passed or at_waypoint else BERTH):
            break
        waypoint = onward
        x = next_x
        y = next_y
    person.waypoint = waypoint
    return x, y


@subroutine
def _regain_route(routes: Routes, person: Person) -> tuple[float, float]:
    """Search afresh, for someone who has lost sight of their waypoint or sees only part of their goal."""
    person.waypoint = find_way(routes, i64(person.target), person.x, person.y, FAR)[0]
    if person.waypoint >= 0:
        return routes.nodes[person.waypoint].x, routes.nodes[person.waypoint].y
    x, y, _ = last_leg(routes.walls, routes.goals[person.target], routes.edges, person.x, person.y)
    return x, y


@scalar
def _place(routes: Routes, person: Person, waypoint: int) -> tuple[float, float]:
    if waypoint == IN_SIGHT:
        return nearest_in_goal(routes.goals[person.target], routes.edges, person.x, person.y)
    return nearest_at_node(routes.nodes[waypoint], person.x, person.y)
