"""Herding: people lean towards the way that those in view are going (Helbing, Farkas and Vicsek, 2000)."""

import math
from dataclasses import dataclass

import numpy as np

from crowdtwin.sim.behaviours.base import Situated
from crowdtwin.sim.behaviours.buckets import Buckets, bucket_of, count_into, run_beside
from crowdtwin.sim.behaviours.minds import (
    DECISIONS_A_SECOND,
    Clock,
    is_under_way,
    is_walking,
    sees,
)
from crowdtwin.sim.behaviours.settings import HerdingSettings
from crowdtwin.sim.crowd import Crowd, Person, set_desired_velocity
from crowdtwin.sim.jit import ONE, TINY, ZERO, Floats, Integers, Records, at, f32, kernel, scalar
from crowdtwin.sim.settings import DECISION_INTERVAL

_MOVING = f32(0.3)  # m/s: nobody follows someone slower
_X, _Y, _WAY_X, _WAY_Y = range(4)


@dataclass(frozen=True)
class Herding(Situated):
    settings: HerdingSettings
    gaits: Records

    def prepare(self, crowd: Crowd) -> None:
        if "own_herd" not in crowd.states:
            crowd.states["own_herd"] = np.zeros((*crowd.people.shape, 3), np.float32)  # x, y, and its weight

    def adjust_motion(self, crowd: Crowd) -> None:
        people, minds, herd = crowd.people, crowd.states["minds"], crowd.states["own_herd"]
        clock = self.clock(crowd)
        if crowd.step % (round(DECISION_INTERVAL / self.step) * DECISIONS_A_SECOND) == 0:
            grid, slots = Buckets.over(self.world.plane, self.settings.reach), people.shape[1]
            starts, buckets = np.empty(grid.columns * grid.strips + 1, np.int32), np.empty(slots, np.int32)
            scratch = (starts, buckets, np.empty((4, slots), np.float32))
            law = (f32(self.settings.strength), f32(self.settings.half_at))
            _look(self.world.routes.walls, self.gaits, law, grid, people, minds, herd, scratch, clock)
        _follow(people, minds, herd, clock)


@kernel
def _look(
    walls: Records,
    gaits: Records,
    law: tuple[float, float],
    grid: Buckets,
    people: Records,
    minds: Records,
    herd: Floats,
    scratch: tuple[Integers, Integers, Floats],
    clock: Clock,
) -> None:
    """Write the mean direction of those whom each person sees, times the weight that it is given."""
    (strength, half_at), (starts, buckets, movers) = law, scratch
    for member in range(people.shape[0]):
        _sort_movers(grid, people[member], starts, buckets, movers, clock)
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            weight = way_x = way_y = ZERO
            if is_under_way(person, minds[member, slot], clock):
                view = gaits[minds[member, slot].activity].view_edge
                count, x, y, way_x, way_y = _in_view(grid, starts, movers, person, view)
                if count > ZERO and sees(walls, person, x, y):
                    weight = strength * count / (count + half_at)
            own = herd[member, slot]
            own[0], own[1], own[2] = weight * way_x, weight * way_y, weight


@scalar
def _sort_movers(
    grid: Buckets, people: Records, starts: Integers, buckets: Integers, movers: Floats, clock: Clock
) -> None:
    for slot in range(len(people)):
        person: Person = people[slot]
        moves = (
            is_walking(person, clock) and person.vx * person.vx + person.vy * person.vy > _MOVING * _MOVING
        )
        buckets[slot] = bucket_of(grid, person.x, person.y) if moves else -1
    count_into(starts, buckets)
    for slot in range(len(people)):
        if buckets[slot] >= 0:
            starts[buckets[slot]] -= 1
            person, row = people[slot], starts[buckets[slot]]
            speed = math.sqrt(person.vx * person.vx + person.vy * person.vy)
            movers[_X, row], movers[_Y, row] = person.x, person.y
            movers[_WAY_X, row], movers[_WAY_Y, row] = person.vx / speed, person.vy / speed


@scalar
def _in_view(
    grid: Buckets, starts: Integers, movers: Floats, person: Person, view: float
) -> tuple[float, float, float, float, float]:
    """How many move within the attention angle, with their mean place and their mean direction."""
    count = sum_x = sum_y = way_x = way_y = ZERO
    x, y, heading_x, heading_y = person.x, person.y, person.heading_x, person.heading_y
    bucket, reach = bucket_of(grid, x, y), f32(grid.size)
    for strip in range(-1, 2):
        first, end = run_beside(grid, starts, bucket, strip)
        for row in range(at(first), at(end)):
            dx, dy = movers[_X, row] - x, movers[_Y, row] - y
            squared, ahead = dx * dx + dy * dy, dx * heading_x + dy * heading_y
            in_angle = ahead * abs(ahead) > view * abs(view) * squared
            seen = ONE if in_angle & (squared < reach * reach) else ZERO
            count += seen
            sum_x, sum_y = sum_x + seen * dx, sum_y + seen * dy
            way_x, way_y = way_x + seen * movers[_WAY_X, row], way_y + seen * movers[_WAY_Y, row]
    each = ONE / (count + TINY)
    return count, x + sum_x * each, y + sum_y * each, way_x * each, way_y * each


@kernel
def _follow(people: Records, minds: Records, herd: Floats, clock: Clock) -> None:
    for member in range(people.shape[0]):
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            if herd[member, slot, 2] > ZERO and is_under_way(person, minds[member, slot], clock):
                own, speed = ONE - herd[member, slot, 2], person.desired_speed
                way_x, way_y = herd[member, slot, 0], herd[member, slot, 1]
                set_desired_velocity(person, own * person.heading_x + way_x, own * person.heading_y + way_y)
                person.desired_speed = speed
