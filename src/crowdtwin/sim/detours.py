"""Send people round a queue, by another door, link or exit, where that is quicker.

The delay of a queue is measured, not derived from a width. Once a second, for each door and each ring r of
1 m round it, p(r) is the mean ratio of actual to desired speed of those who queue there. Then

    delay(R) ← _SMOOTHING × delay(R) + (1 − _SMOOTHING) × Σ over r ≤ R of (1 / p(r) − 1)

in metres of the walk that takes as long. A route costs its length plus its delays, and a person changes
to one that costs less than _HYSTERESIS × the present cost − _MIN_SAVING.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdtwin.base.arrays import Floats, Records
from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.crowd import ANY_EXIT, IN_SIGHT, NO_GOAL, NO_WAY, WALKING, Crowd, Person
from crowdtwin.sim.jit import FAR, ONE, ZERO, f32, i64, scalar, subroutine
from crowdtwin.sim.links import NO_RIDE, best_ride
from crowdtwin.sim.processor import add_to, each, raise_to
from crowdtwin.sim.random import uniform
from crowdtwin.sim.routes import (
    DOORWAY,
    EXIT,
    LANDING,
    STOP,
    Routes,
    distance,
    is_hop,
    nearest_at_node,
    nearest_in_goal,
)
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.steering import is_routed, redirect
from crowdtwin.sim.walls import NO_DOOR, crosses
from crowdtwin.sim.wayfinding import find_target, find_way, straight_distance, to_nearest_ride
from crowdtwin.sim.world import World

# The constants of this module are chosen.
_RINGS = 24  # of 1 m each, round a door, in which its queue is measured
_QUEUEING_SPEED = f32(0.6)  # of the desired speed: anyone slower is queueing
_MIN_QUEUE = 3  # people held up in a ring, for it to count
_MIN_SPEED = f32(0.04)  # of the desired speed
_SMOOTHING = f32(0.75)  # the share of a delay that is kept from one review to the next
_REVIEW_PROBABILITY = f32(0.15)  # for each person; if all changed at once, the queues would oscillate
_MIN_SAVING = f32(4)  # m
_HYSTERESIS = f32(0.85)  # share of the present cost
_REVIEW_STREAM = 5
_COUNT, _PACE = range(2)  # what is summed over those held up in a ring


@dataclass(frozen=True)
class Detours(Behaviour):
    """Delays are in metres, of the walk that takes as long, by member, goal and ring."""

    world: World
    settings: ModelSettings

    def prepare(self, crowd: Crowd) -> None:
        shape = (len(crowd.people), len(self.world.goals), _RINGS)
        if "delays" not in crowd.states or crowd.states["delays"].shape != shape:
            crowd.states["delays"] = np.zeros(shape, np.float32)

    @portable
    def choose_goals(self, crowd: Crowd) -> None:
        if crowd.step % self.settings.steps_per_review == 0:
            routes = self.world.routes
            delays = crowd.states["delays"]
            processor = crowd.processor
            sums = processor.zeros("queues", (*delays.shape, 2), np.float32)
            longest = processor.zeros("longest delay", (len(delays),), np.float32)
            crowd.each(_count_if_queueing, routes, self._doors, delays, sums, crowd.step)
            processor.each(_update_delays, delays, sums, longest)
            crowd.each(_review_route, routes, self._doors, delays, longest, crowd.step)

    @cached_property
    def _doors(self) -> Records:
        walls = self.world.routes.walls
        doors: Records = walls[walls["door"] != NO_DOOR]
        return doors


@each
def _count_if_queueing(
    people: Records,
    member: int,
    slot: int,
    routes: Routes,
    doors: Records,
    delays: Floats,
    sums: Floats,
    step: int,
) -> None:
    person: Person = people[member, slot]
    speed = person.vx * person.heading_x + person.vy * person.heading_y
    if speed < _QUEUEING_SPEED * person.desired_speed and _is_on_the_way(routes, person, step):
        door, away, _, _ = _trace(
            routes, doors, delays[member], i64(person.target), i64(person.waypoint), person.x, person.y
        )
        if door != NO_DOOR and away < _RINGS:
            add_to(sums, (member, door, i64(away), _COUNT), ONE)
            add_to(sums, (member, door, i64(away), _PACE), speed / max(person.desired_speed, _MIN_SPEED))


@each
def _update_delays(delays: Floats, member: int, goal: int, sums: Floats, longest: Floats) -> None:
    """The delay from each ring to its door."""
    lost = ZERO
    for ring in range(_RINGS):
        count = sums[member, goal, ring, _COUNT]
        if count >= _MIN_QUEUE:
            lost += ONE / max(sums[member, goal, ring, _PACE] / count, _MIN_SPEED) - ONE
        delays[member, goal, ring] = _SMOOTHING * delays[member, goal, ring] + (ONE - _SMOOTHING) * lost
    raise_to(longest, member, delays[member, goal, _RINGS - 1])


@each
def _review_route(
    people: Records,
    member: int,
    slot: int,
    routes: Routes,
    doors: Records,
    delays: Floats,
    longest: Floats,
    step: int,
) -> None:
    if longest[member] < _MIN_SAVING:
        return
    person: Person = people[member, slot]
    has_ways_round = routes.goals[-1].role >= DOORWAY
    has_choice = has_ways_round or person.goal == ANY_EXIT or person.target != person.goal
    thinks = has_choice and uniform(person.seed, step, _REVIEW_STREAM) < _REVIEW_PROBABILITY
    if thinks and _is_on_the_way(routes, person, step):
        _reconsider(routes, doors, delays[member], person)


@scalar
def _is_on_the_way(routes: Routes, person: Person, step: int) -> bool:
    walks = person.status == WALKING and person.appears < step and person.goal != NO_GOAL
    return walks and is_routed(routes, person) and (person.waypoint >= 0 or person.waypoint == IN_SIGHT)


@subroutine
def _trace(
    routes: Routes, doors: Records, delays: Floats, target: int, waypoint: int, x: float, y: float
) -> tuple[int, float, float, float]:
    """Go along a route. Returns the first door or landing, how far off it is, the length, and the delays."""
    first = NO_DOOR
    first_away = FAR
    gone = ZERO
    lost = ZERO
    last = NO_DOOR
    previous = NO_WAY
    length = FAR
    while True:
        if waypoint == IN_SIGHT:
            to_x, to_y = nearest_in_goal(routes.goals[target], routes.edges, x, y)
        else:
            to_x, to_y = nearest_at_node(routes.nodes[waypoint], x, y)
        leg = distance(x, y, to_x, to_y)
        ends = waypoint == IN_SIGHT or routes.nodes[waypoint].goal == target
        if previous == NO_WAY:
            length = leg + (ZERO if ends else routes.remaining[target, waypoint])
        if is_hop(routes.nodes, previous, waypoint):
            door = i64(routes.nodes[previous].goal)
            away = ZERO
            leg = f32(_RINGS)
        else:
            door, away = _first_crossed(doors, x, y, to_x - x, to_y - y)
        if door == NO_DOOR and ends and routes.goals[target].role != STOP:
            door = target
            away = leg
        if door != NO_DOOR and door != last:
            lost = lost + _delay(delays, door, gone + away)
            last = door
            if first == NO_DOOR:
                first = door
                first_away = gone + away
        if ends:
            return first, first_away, length, lost
        previous = waypoint
        waypoint = routes.onward[target, waypoint]
        x = to_x
        y = to_y
        gone = gone + leg


@scalar
def _first_crossed(doors: Records, x: float, y: float, dx: float, dy: float) -> tuple[int, float]:
    first = NO_DOOR
    nearest = FAR
    for wall in doors:
        if crosses(wall, x, y, dx, dy):
            share = (wall.dy * (wall.x - x) - wall.dx * (wall.y - y)) / (wall.dy * dx - wall.dx * dy)
            if share < nearest:
                first = wall.door
                nearest = share
    return first, nearest * distance(ZERO, ZERO, dx, dy)


@scalar
def _delay(delays: Floats, door: int, away: float) -> float:
    ring = min(i64(away), _RINGS - 1)
    inner = delays[door, ring - 1] if ring else ZERO
    delay: float = inner + (delays[door, ring] - inner) * min(away - f32(ring), ONE)
    return delay


@subroutine
def _reconsider(routes: Routes, doors: Records, delays: Floats, person: Person) -> None:
    x = person.x
    y = person.y
    target = i64(person.target)
    queue, _, length, lost = _trace(routes, doors, delays, target, i64(person.waypoint), x, y)
    if lost < _MIN_SAVING:
        return
    is_diverted = routes.goals[target].role == EXIT and target != person.goal
    goal = i64(ANY_EXIT if is_diverted else person.goal)
    to_beat = (
        length + lost + _onward_cost(routes, doors, delays, target, goal, i64(NO_DOOR), x, y)
    ) * _HYSTERESIS - _MIN_SAVING
    by_riding = to_nearest_ride(routes, x, y)
    likeliest = i64(NO_GOAL)
    least = to_beat
    for other in range(len(routes.goals)):
        if other != queue and other != target:
            cost = _least_cost(routes, delays, other, goal, x, y, by_riding)
            if cost < least:
                likeliest = other
                least = cost
    # The likeliest comes first, since a quick way rules out most of the others without a search.
    for turn in range(-1, len(routes.goals) if likeliest != NO_GOAL else -1):
        other = likeliest if turn < 0 else turn
        if turn >= 0 and turn in (likeliest, queue, target):
            continue
        if _least_cost(routes, delays, other, goal, x, y, by_riding) >= to_beat:
            continue
        waypoint = find_way(routes, other, x, y, min(to_beat, FAR / 2))[0]
        if waypoint == NO_WAY:
            continue
        first, _, length, lost = _trace(routes, doors, delays, other, waypoint, x, y)
        if first != queue and length + lost < to_beat:
            cost = length + lost + _onward_cost(routes, doors, delays, other, goal, queue, x, y)
            if cost < to_beat:
                to_beat = cost
                redirect(person, other, waypoint)


@subroutine
def _least_cost(
    routes: Routes, delays: Floats, via: int, goal: int, x: float, y: float, by_riding: float
) -> float:
    """No way to `goal` by a door or a landing costs less. FAR for one that is no way there."""
    role = routes.goals[via].role
    if role == STOP or (role == EXIT and goal != ANY_EXIT):
        return FAR
    if role == LANDING:
        return ZERO
    away = min(straight_distance(routes, via, x, y), by_riding)
    has_exits_alone = routes.goals[-1].role < DOORWAY  # so that an exit's own delay is always counted
    return away + _delay(delays, via, away) if has_exits_alone else away


@subroutine
def _onward_cost(
    routes: Routes, doors: Records, delays: Floats, via: int, goal: int, avoided: int, x: float, y: float
) -> float:
    """The cost from a door or a landing on to the goal; FAR if that leads back into the avoided queue."""
    if routes.goals[via].role < DOORWAY:
        return ZERO
    x, y = nearest_in_goal(routes.goals[via], routes.edges, x, y)
    ride = ZERO
    if routes.goals[via].role == LANDING:
        end, length = best_ride(routes, i64(routes.goals[via].node), goal)
        if end == NO_RIDE:
            return FAR
        x = routes.nodes[end].x
        y = routes.nodes[end].y
        ride = length
    target, waypoint, onward = find_target(routes, goal, x, y)
    if waypoint == NO_WAY:
        return FAR
    first, _, _, lost = _trace(routes, doors, delays, target, waypoint, x, y)
    return FAR if NO_DOOR != first == avoided else max(ride, onward) + lost
