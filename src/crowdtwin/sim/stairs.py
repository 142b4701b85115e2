"""Walk people up and down stairs, and carry them on escalators and plain links: all are stairways here.

A stairway is a row of lanes. In a lane each person keeps a time gap to the one ahead, so a slow walker
holds others up, a full stairway makes a queue, and a blocked landing backs people up the stairs. A lane
runs one way until it is empty, and people keep to their right while others wait at the far end.
"""

from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Integers, Records
from crowdtwin.sim.behaviour import Behaviour, portable
from crowdtwin.sim.crowd import RIDING, WALKING, Crowd, Person
from crowdtwin.sim.jit import FAR, HALF, ONE, TINY, ZERO, dtype_of, f32, kernel, scalar
from crowdtwin.sim.links import NO_RIDE, Links, Stairway, get_off, get_on, ride_wanted
from crowdtwin.sim.processor import each
from crowdtwin.sim.random import uniform
from crowdtwin.sim.routes import Edge, Node, Routes, distance
from crowdtwin.sim.settings import DECISION_INTERVAL, ModelSettings
from crowdtwin.sim.world import World

_INTERVAL = f32(DECISION_INTERVAL)
# The constants of this module are chosen.
_REACH = f32(0.55)  # m from a landing, from which someone steps on
_SIDESTEP = f32(1.1)  # m at most to the lane that they take
_STANDING = f32(0.4)  # the spacing in a lane at a standstill, as a share of that in a full one that moves
_ROOM = f32(0.3)  # m that must be clear round the place where someone steps off the stairs
_QUEUE_REACH = f32(15)  # m from a landing, within which people keep their distance
_FRONT = f32(1.2)  # m from it, within which they press on
_BLOCKED = f32(0.4)  # m/s that those ahead leave room for
_PRESS_ON_PROBABILITY = f32(0.05)  # at each decision, so that no two wait for each other
_PRESS_ON_STREAM = 6


class Lane:
    member: int  # whose last rider the rest describes, or -1
    destination: int
    progress: float


LANE = dtype_of(Lane)


@dataclass(frozen=True)
class Stairways(Behaviour):
    world: World
    settings: ModelSettings

    def choose_goals(self, crowd: Crowd) -> None:
        links = self.world.links
        routes = self.world.routes
        mean_speed = f32(self.settings.free_speed)
        members, slots = np.nonzero(crowd.people["status"] == RIDING)
        lanes, progress = (crowd.people[name][members, slots] for name in ("lane", "progress"))
        riders = np.array([members, slots], np.int32).T[np.lexsort((-progress, lanes, members))]
        tails = np.full(links.stairways["lanes"].sum(), -1, LANE)
        waiting = np.full(len(links.stairways) * 2, -1, np.int32)
        _ride(
            links, routes, crowd.people, np.ascontiguousarray(riders), tails, waiting, crowd.step, mean_speed
        )

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        crowd.each(_keep_distance, self.world.routes, crowd.step)


@each
def _keep_distance(people: Records, member: int, slot: int, routes: Routes, step: int) -> None:
    """Those who wait for a ride stand while the way is blocked, where at a gate they would press on."""
    person: Person = people[member, slot]
    if (
        person.speed_limit < _BLOCKED
        and 0 <= person.waypoint < len(routes.nodes)
        and ride_wanted(routes, person, step, _QUEUE_REACH) != NO_RIDE
        and ride_wanted(routes, person, step, _FRONT) == NO_RIDE
        and uniform(person.seed, step, _PRESS_ON_STREAM) > _PRESS_ON_PROBABILITY
    ):
        person.desired_speed = ZERO


@kernel
def _ride(
    links: Links,
    routes: Routes,
    people: Records,
    riders: Integers,
    tails: Records,
    waiting: Integers,
    step: int,
    mean_speed: float,
) -> None:
    """`riders` holds (member, slot), lane by lane from the front. `waiting` marks landings by member."""
    row = 0
    for member in range(len(people)):
        crowd = people[member]
        while row < len(riders) and riders[row, 0] == member:
            rider: Person = crowd[riders[row, 1]]
            if 0 <= rider.waypoint < len(waiting) and 0 <= rider.lane < len(tails):
                _advance(links, routes, crowd, rider, tails[rider.lane], member, mean_speed)
            row += 1
        for boarding in (False, True):
            for slot in range(len(crowd)):
                person: Person = crowd[slot]
                if not 0 <= person.waypoint < len(waiting):
                    continue
                destination = ride_wanted(routes, person, step, _REACH)
                if destination != NO_RIDE and not boarding:
                    waiting[person.waypoint] = member
                elif destination != NO_RIDE:
                    opposed = waiting[destination] == member
                    _board(links, routes, person, destination, tails, member, opposed, mean_speed)


@scalar
def _speeds(stairway: Stairway, person: Person, destination: int, mean_speed: float) -> tuple[float, float]:
    """The stairway's usual speed towards a landing, and this person's."""
    usual = stairway.speed_back if destination == stairway.node else stairway.speed
    return usual, usual * person.free_speed / mean_speed if stairway.is_walked else usual


@scalar
def _advance(
    links: Links, routes: Routes, crowd: Records, person: Person, tail: Lane, member: int, mean_speed: float
) -> None:
    stairway: Stairway = links.stairways[routes.nodes[person.waypoint].link]
    usual, speed = _speeds(stairway, person, person.waypoint, mean_speed)
    if tail.member == member and stairway.is_walked:
        # The one ahead has already moved, so this is solved for the gap that is left after the move.
        time_gap = (ONE - _STANDING) * stairway.spacing / usual
        room = tail.progress - person.progress - _STANDING * stairway.spacing
        speed = max(min(speed, room / (time_gap + _INTERVAL)), ZERO)
    person.progress += speed * _INTERVAL
    if person.progress >= stairway.length:
        x, y = _mouth(stairway, routes.nodes[person.waypoint], person.lane)
        if not stairway.is_walked or _is_clear(routes, crowd, person.waypoint, x, y):
            get_off(person, x, y)
            return
        person.progress = stairway.length
        speed = ZERO
    tail.member = member
    tail.destination = person.waypoint
    tail.progress = person.progress
    _place_rider(links, stairway, routes.nodes[stairway.node], person, speed)


@scalar
def _board(
    links: Links,
    routes: Routes,
    person: Person,
    destination: int,
    tails: Records,
    member: int,
    opposed: bool,
    mean_speed: float,
) -> None:
    landing: Node = routes.nodes[person.waypoint]
    stairway: Stairway = links.stairways[landing.link]
    usual, speed = _speeds(stairway, person, destination, mean_speed)
    best = NO_RIDE
    nearest = _SIDESTEP
    start = ZERO
    for lane in range(stairway.first_lane, stairway.first_lane + stairway.lanes):
        tail: Lane = tails[lane]
        on_the_left = _aside(stairway, lane) * (ONE if destination > stairway.node else -ONE) < ZERO
        room = tail.progress - stairway.spacing if tail.member == member else FAR
        is_free = room >= ZERO and (tail.member != member or tail.destination == destination)
        away = distance(person.x, person.y, *_mouth(stairway, landing, lane))
        if is_free and away < nearest and not (opposed and on_the_left):
            # The room that opened between two decisions is not lost.
            best = lane
            nearest = away
            start = min(room, usual * _INTERVAL) if room < FAR else ZERO
    if best != NO_RIDE:
        get_on(person, destination, best)
        person.progress = start
        tails[best].member = member
        tails[best].destination = destination
        tails[best].progress = start
        _place_rider(links, stairway, routes.nodes[stairway.node], person, speed)


@scalar
def _aside(stairway: Stairway, lane: int) -> float:
    """From -1 for the lane on the far left to 1 on the far right, looking along the line."""
    return f32(2 * (lane - stairway.first_lane) + 1 - stairway.lanes) / f32(max(stairway.lanes - 1, 1))


@scalar
def _mouth(stairway: Stairway, landing: Node, lane: int) -> tuple[float, float]:
    aside = _aside(stairway, lane)
    return landing.x + aside * landing.half_x, landing.y + aside * landing.half_y


@scalar
def _is_clear(routes: Routes, crowd: Records, landing: int, x: float, y: float) -> bool:
    """Those who wait to get on make way."""
    for slot in range(len(crowd)):
        other: Person = crowd[slot]
        is_there = other.status == WALKING and distance(x, y, other.x, other.y) < _ROOM
        if is_there and other.waypoint != landing and other.desired_speed > ZERO:
            return False
    return True


@scalar
def _place_rider(links: Links, stairway: Stairway, landing: Node, person: Person, speed: float) -> None:
    """Put a rider where the line is drawn, on the storey that they are nearer to."""
    forwards = person.waypoint > stairway.node
    along = person.progress if forwards else stairway.length - person.progress
    shift = stairway.shift if along > HALF * stairway.length else ZERO
    aside = _aside(stairway, person.lane) * distance(ZERO, ZERO, landing.half_x, landing.half_y)
    for index in range(stairway.first_edge, stairway.end_edge):
        edge: Edge = links.lines[index]
        length = distance(ZERO, edge.y, edge.dx, edge.end_y) + TINY
        if along <= length or index == stairway.end_edge - 1:
            ux, uy = edge.dx / length, (edge.end_y - edge.y) / length
            person.x, person.y = edge.x + along * ux + aside * uy + shift, edge.y + along * uy - aside * ux
            person.heading_x, person.heading_y = (ux, uy) if forwards else (-ux, -uy)
            person.vx, person.vy = speed * person.heading_x, speed * person.heading_y
            return
        along -= length
