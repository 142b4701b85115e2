"""Send people round a queue, by another door, link or exit, where that is quicker.

The delay of a queue is measured, not derived from a width: it is the time that its people, at the
speeds they make, lose over each metre of the way to the door that they wait for.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.chance import uniform
from crowdtwin.sim.crowd import ANY_EXIT, IN_SIGHT, NO_GOAL, NO_WAY, WALKING, Crowd, Person
from crowdtwin.sim.jit import FAR, ONE, ZERO, Floats, Records, f32, i64, scalar, subroutine
from crowdtwin.sim.links import NO_RIDE, best_ride
from crowdtwin.sim.processor import add_to, each, raise_to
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
from crowdtwin.sim.steering import is_routed
from crowdtwin.sim.walls import NO_DOOR, crosses
from crowdtwin.sim.wayfinding import beeline, find_target, find_way, to_nearest_ride
from crowdtwin.sim.world import World

_REVIEW_INTERVAL = 1.0  # s
_RINGS = 24  # of 1 m each, round a door, in which its queue is measured
_HELD_UP = f32(0.6)  # of the desired speed: anyone slower is queueing
_FEWEST = 3  # people held up in a ring, for it to count
_SLOWEST = f32(0.04)  # of the desired speed
_MEMORY = f32(0.75)  # the share of a delay that is kept from one review to the next
_THINKS = f32(0.15)  # the chance that someone weighs it up at a review; all at once would swing to and fro
_WORTH_IT, _WORTH_SHARE = f32(4), f32(0.85)  # m to be saved, after taking this share of the present way
_THINKING_STREAM = 5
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
        if crowd.step % round(_REVIEW_INTERVAL / self.settings.step) == 0:
            routes, delays, processor = self.world.routes, crowd.states["delays"], crowd.processor
            sums = processor.zeros("queues", (*delays.shape, 2), np.float32)
            longest = processor.zeros("longest delay", (len(delays),), np.float32)
            crowd.each(_count_if_held_up, routes, self._doors, delays, sums, crowd.step)
            processor.each(_update_delays, delays, sums, longest)
            crowd.each(_think, routes, self._doors, delays, longest, crowd.step)

    @cached_property
    def _doors(self) -> Records:
        walls = self.world.routes.walls
        doors: Records = walls[walls["door"] != NO_DOOR]
        return doors


@each
def _count_if_held_up(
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
    if speed < _HELD_UP * person.desired_speed and _is_on_the_way(routes, person, step):
        door, away, _, _ = _trace(
            routes, doors, delays[member], i64(person.target), i64(person.waypoint), person.x, person.y
        )
        if door != NO_DOOR and away < _RINGS:
            add_to(sums, (member, door, i64(away), _COUNT), ONE)
            add_to(sums, (member, door, i64(away), _PACE), speed / max(person.desired_speed, _SLOWEST))


@each
def _update_delays(delays: Floats, member: int, goal: int, sums: Floats, longest: Floats) -> None:
    """The delay from each ring to its door."""
    lost = ZERO
    for ring in range(_RINGS):
        count = sums[member, goal, ring, _COUNT]
        if count >= _FEWEST:
            lost += ONE / max(sums[member, goal, ring, _PACE] / count, _SLOWEST) - ONE
        delays[member, goal, ring] = _MEMORY * delays[member, goal, ring] + (ONE - _MEMORY) * lost
    raise_to(longest, member, delays[member, goal, _RINGS - 1])


@each
def _think(
    people: Records,
    member: int,
    slot: int,
    routes: Routes,
    doors: Records,
    delays: Floats,
    longest: Floats,
    step: int,
) -> None:
    if longest[member] < _WORTH_IT:
        return
    person: Person = people[member, slot]
    has_ways_round = routes.goals[-1].role >= DOORWAY
    has_choice = has_ways_round or person.goal == ANY_EXIT or person.target != person.goal
    thinks = has_choice and uniform(person.seed, step, _THINKING_STREAM) < _THINKS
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
    first, first_away, gone, lost, last, previous = NO_DOOR, FAR, ZERO, ZERO, NO_DOOR, NO_WAY
    length = FAR
    while True:
        if waypoint == IN_SIGHT:
            to_x, to_y = nearest_in_goal(routes.goals[target], routes.edges, x, y)
        else:
            to_x, to_y = nearest_at_node(routes.nodes[waypoint], x, y)
        leg, ends = distance(x, y, to_x, to_y), waypoint == IN_SIGHT or routes.nodes[waypoint].goal == target
        if previous == NO_WAY:
            length = leg + (ZERO if ends else routes.remaining[target, waypoint])
        if is_hop(routes.nodes, previous, waypoint):
            door, away, leg = i64(routes.nodes[previous].goal), ZERO, f32(_RINGS)
        else:
            door, away = _first_crossed(doors, x, y, to_x - x, to_y - y)
        if door == NO_DOOR and ends and routes.goals[target].role != STOP:
            door, away = target, leg
        if door != NO_DOOR and door != last:
            lost, last = lost + _delay(delays, door, gone + away), door
            if first == NO_DOOR:
                first, first_away = door, gone + away
        if ends:
            return first, first_away, length, lost
        previous, waypoint, x, y, gone = waypoint, routes.onward[target, waypoint], to_x, to_y, gone + leg


@scalar
def _first_crossed(doors: Records, x: float, y: float, dx: float, dy: float) -> tuple[int, float]:
    first, nearest = NO_DOOR, FAR
    for wall in doors:
        if crosses(wall, x, y, dx, dy):
            share = (wall.dy * (wall.x - x) - wall.dx * (wall.y - y)) / (wall.dy * dx - wall.dx * dy)
            if share < nearest:
                first, nearest = wall.door, share
    return first, nearest * distance(ZERO, ZERO, dx, dy)


@scalar
def _delay(delays: Floats, door: int, away: float) -> float:
    ring = min(i64(away), _RINGS - 1)
    inner = delays[door, ring - 1] if ring else ZERO
    delay: float = inner + (delays[door, ring] - inner) * min(away - f32(ring), ONE)
    return delay


@subroutine
def _reconsider(routes: Routes, doors: Records, delays: Floats, person: Person) -> None:
    x, y, target = person.x, person.y, i64(person.target)
    queue, _, length, lost = _trace(routes, doors, delays, target, i64(person.waypoint), x, y)
    if lost < _WORTH_IT:
        return
    is_diverted = routes.goals[target].role == EXIT and target != person.goal
    goal = i64(ANY_EXIT if is_diverted else person.goal)
    to_beat = (
        length + lost + _beyond(routes, doors, delays, target, goal, i64(NO_DOOR), x, y)
    ) * _WORTH_SHARE - _WORTH_IT
    by_riding, likeliest, least = to_nearest_ride(routes, x, y), i64(NO_GOAL), to_beat
    for other in range(len(routes.goals)):
        if other != queue and other != target:
            cost = _least_cost(routes, delays, other, goal, x, y, by_riding)
            if cost < least:
                likeliest, least = other, cost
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
            cost = length + lost + _beyond(routes, doors, delays, other, goal, queue, x, y)
            if cost < to_beat:
                to_beat, person.target, person.waypoint = cost, other, waypoint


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
    away = min(beeline(routes, via, x, y), by_riding)
    has_exits_alone = routes.goals[-1].role < DOORWAY  # so that an exit's own delay is always counted
    return away + _delay(delays, via, away) if has_exits_alone else away


@subroutine
def _beyond(
    routes: Routes, doors: Records, delays: Floats, via: int, goal: int, shunned: int, x: float, y: float
) -> float:
    """The cost from a door or a landing on to the goal; FAR if that leads back into the shunned queue."""
    if routes.goals[via].role < DOORWAY:
        return ZERO
    x, y = nearest_in_goal(routes.goals[via], routes.edges, x, y)
    ride = ZERO
    if routes.goals[via].role == LANDING:
        end, length = best_ride(routes, i64(routes.goals[via].node), goal)
        if end == NO_RIDE:
            return FAR
        x, y, ride = routes.nodes[end].x, routes.nodes[end].y, length
    target, waypoint, onward = find_target(routes, goal, x, y)
    if waypoint == NO_WAY:
        return FAR
    first, _, _, lost = _trace(routes, doors, delays, target, waypoint, x, y)
    return FAR if NO_DOOR != first == shunned else max(ride, onward) + lost
