"""The stairs, escalators and lifts of a world, and how people get on and off them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Integers, Records
from crowdtwin.sim.crowd import NO_GOAL, RIDING, UNDECIDED, WALKING, Person
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.jit import FAR, ZERO, dtype_of, i64, scalar, subroutine
from crowdtwin.sim.routes import NO_LINK, Routes, distance, is_hop, nearest_at_node
from crowdtwin.sim.wayfinding import route_length

NO_RIDE = -1


class Stairway:
    """Stairs, an escalator or a plain link. Its landings are `node` and the node after it."""

    node: int
    first_edge: int  # of its line, in `Links.lines`
    end_edge: int
    shift: float  # from the first landing's storey to the other's, in the plane
    length: float
    first_lane: int
    lanes: int
    speed: float  # m/s along the line
    speed_back: float
    spacing: float  # m from one person to the next in a full lane, at those speeds
    is_walked: int  # at each person's own pace


class Car:
    """A lift. Its landings are consecutive nodes, from the lowest up."""

    node: int
    stops: int
    capacity: int
    travel_time: float
    door_time: float


STAIRWAY = dtype_of(Stairway)
CAR = dtype_of(Car)


class Links(NamedTuple):
    """`Node.link` counts the stairways, and then the cars."""

    stairways: Records
    cars: Records
    lines: Records
    hops: Records
    one_way: Integers

    def open_hops(self, nodes: Records, states: Sequence[Passage]) -> Records:
        """A one-way link runs as drawn, unless it is `out_only`. `in` is upwards for a lift."""
        along = np.array([state.lets_in for state in states], bool)
        back = np.array([state.lets_out for state in states], bool) & ~(along & (self.one_way != 0))
        link = nodes["link"][self.hops["start"]]
        hops: Records = self.hops[np.where(self.hops["end"] > self.hops["start"], along[link], back[link])]
        return hops


@subroutine
def ride_wanted(routes: Routes, person: Person, step: int, reach: float) -> int:
    """The landing that a person wants to ride to, from the one that they are within `reach` of."""
    landing = person.waypoint
    if person.status != WALKING or person.goal == NO_GOAL or person.appears > step or landing < 0:
        return NO_RIDE
    node = routes.nodes[landing]
    if (
        node.link == NO_LINK
        or distance(person.x, person.y, *nearest_at_node(node, person.x, person.y)) > reach
    ):
        return NO_RIDE
    if node.goal == person.target:
        return best_ride(routes, i64(landing), i64(person.goal))[0]
    onward: int = routes.onward[person.target, landing]
    return onward if is_hop(routes.nodes, landing, onward) else NO_RIDE


@subroutine
def best_ride(routes: Routes, landing: int, goal: int) -> tuple[int, float]:
    """Where to get off for a goal, having got on at a landing, and the metres that ride and walk come to."""
    best = NO_RIDE
    shortest = FAR
    for hop in routes.hops:
        if hop.start == landing:
            length = hop.length + route_length(routes, goal, routes.nodes[hop.end].x, routes.nodes[hop.end].y)
            if length < shortest:
                best = hop.end
                shortest = length
    return best, shortest


@scalar
def get_on(person: Person, destination: int, lane: int) -> None:
    person.status = RIDING
    person.waypoint = destination
    person.lane = lane
    person.vx = person.vy = person.progress = ZERO


@scalar
def get_off(person: Person, x: float, y: float) -> None:
    person.status = WALKING
    person.waypoint = UNDECIDED
    person.wall_slack = ZERO
    person.x, person.y = x, y
