"""Herding: people lean towards the way that those in view are going (Helbing, Farkas and Vicsek, 2000).

heading ∝ (1 − w) × own heading + w × mean direction of the n people who move in view
w = strength × n / (n + half_at)
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.behaviour import portable
from crowdtwin.sim.behaviours.buckets import Buckets, bucket_of, run_beside
from crowdtwin.sim.behaviours.minds import (
    DECISIONS_A_SECOND,
    DecisionClock,
    SiteBehaviour,
    is_under_way,
    is_walking,
    sees,
)
from crowdtwin.sim.behaviours.settings import HerdingSettings
from crowdtwin.sim.crowd import Crowd, Person, set_desired_velocity
from crowdtwin.sim.jit import ONE, TINY, ZERO, at, f32, scalar
from crowdtwin.sim.processor import NOWHERE, each
from crowdtwin.sim.settings import DECISION_INTERVAL

# Chosen.
_MOVING = f32(0.3)  # m/s: nobody follows someone slower
_X, _Y, _WAY_X, _WAY_Y = range(4)


class _Movers(NamedTuple):
    """Those who can be followed, in the order of their buckets."""

    grid: Buckets
    starts: Integers  # [member, bucket]
    values: Floats  # [member, value, row]


@dataclass(frozen=True)
class Herding(SiteBehaviour):
    settings: HerdingSettings
    gaits: Records

    def prepare(self, crowd: Crowd) -> None:
        if "own_herd" not in crowd.states:
            crowd.states["own_herd"] = np.zeros((*crowd.people.shape, 3), np.float32)  # x, y, and its weight

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        agents = crowd.states["agents"]
        herd = crowd.states["own_herd"]
        clock = self.clock(crowd)
        if crowd.step % (round(DECISION_INTERVAL / self.step) * DECISIONS_A_SECOND) == 0:
            law = (f32(self.settings.strength), f32(self.settings.half_at))
            movers = self._movers(crowd, clock)
            crowd.each(_look, self.world.routes.walls, self.gaits, law, movers, agents, herd, clock)
        crowd.each(_follow, agents, herd, clock)

    def _movers(self, crowd: Crowd, clock: DecisionClock) -> _Movers:
        grid = Buckets.over(self.world.plane, self.settings.reach)
        processor = crowd.processor
        members, slots = crowd.people.shape
        buckets = processor.zeros("buckets", (members, slots), np.int32)
        crowd.each(_write_bucket, grid, buckets, clock)
        starts, order = processor.sort(buckets, grid.cells)
        movers = _Movers(grid, starts, processor.zeros("movers", (members, 4, slots), np.float32))
        processor.each(_write_mover, order, crowd.people, movers)
        return movers


@each
def _write_bucket(
    people: Records, member: int, slot: int, grid: Buckets, buckets: Integers, clock: DecisionClock
) -> None:
    person: Person = people[member, slot]
    moves = is_walking(person, clock) and person.vx * person.vx + person.vy * person.vy > _MOVING * _MOVING
    buckets[member, slot] = bucket_of(grid, person.x, person.y) if moves else NOWHERE


@each
def _write_mover(order: Integers, member: int, row: int, people: Records, movers: _Movers) -> None:
    if row < movers.starts[member, movers.grid.columns * movers.grid.strips]:
        person: Person = people[member, order[member, row]]
        speed = math.sqrt(person.vx * person.vx + person.vy * person.vy)
        values = movers.values[member]
        values[_X, row], values[_Y, row] = person.x, person.y
        values[_WAY_X, row], values[_WAY_Y, row] = person.vx / speed, person.vy / speed


@each
def _look(
    people: Records,
    member: int,
    slot: int,
    walls: Records,
    gaits: Records,
    law: tuple[float, float],
    movers: _Movers,
    agents: Records,
    herd: Floats,
    clock: DecisionClock,
) -> None:
    """Write the mean direction of those whom someone sees, times the weight that it is given."""
    (strength, half_at) = law
    (grid, starts, values) = movers
    person: Person = people[member, slot]
    weight = way_x = way_y = ZERO
    if is_under_way(person, agents[member, slot], clock):
        view = gaits[agents[member, slot].activity].view_edge
        count, x, y, way_x, way_y = _in_view(grid, starts[member], values[member], person, view)
        if count > ZERO and sees(walls, person, x, y):
            weight = strength * count / (count + half_at)
    own = herd[member, slot]
    own[0] = weight * way_x
    own[1] = weight * way_y
    own[2] = weight


@scalar
def _in_view(
    grid: Buckets, starts: Integers, movers: Floats, person: Person, view: float
) -> tuple[float, float, float, float, float]:
    """How many move within the attention angle, with their mean place and their mean direction."""
    count = sum_x = sum_y = way_x = way_y = ZERO
    x = person.x
    y = person.y
    heading_x = person.heading_x
    heading_y = person.heading_y
    bucket = bucket_of(grid, x, y)
    reach = f32(grid.size)
    for strip in range(-1, 2):
        first, end = run_beside(grid, starts, bucket, strip)
        for row in range(at(first), at(end)):
            dx, dy = movers[_X, row] - x, movers[_Y, row] - y
            squared = dx * dx + dy * dy
            ahead = dx * heading_x + dy * heading_y
            in_angle = ahead * abs(ahead) > view * abs(view) * squared
            seen = ONE if in_angle & (squared < reach * reach) else ZERO
            count += seen
            sum_x, sum_y = sum_x + seen * dx, sum_y + seen * dy
            way_x, way_y = way_x + seen * movers[_WAY_X, row], way_y + seen * movers[_WAY_Y, row]
    share = ONE / (count + TINY)
    return count, x + sum_x * share, y + sum_y * share, way_x * share, way_y * share


@each
def _follow(
    people: Records, member: int, slot: int, agents: Records, herd: Floats, clock: DecisionClock
) -> None:
    person: Person = people[member, slot]
    if herd[member, slot, 2] > ZERO and is_under_way(person, agents[member, slot], clock):
        own = ONE - herd[member, slot, 2]
        speed = person.desired_speed
        way_x, way_y = herd[member, slot, 0], herd[member, slot, 1]
        set_desired_velocity(person, own * person.heading_x + way_x, own * person.heading_y + way_y)
        person.desired_speed = speed
