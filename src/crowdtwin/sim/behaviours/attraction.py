"""Visual attention: a sight slows those who look at it, and draws some aside to stay a while."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from crowdtwin.sim.behaviour import portable
from crowdtwin.sim.behaviours.base import Situated
from crowdtwin.sim.behaviours.buckets import Buckets, bucket_of, run_beside
from crowdtwin.sim.behaviours.minds import (
    DWELL_STREAM,
    TURNING_STREAM,
    Clock,
    Gait,
    Mind,
    distance_to,
    duration,
    has_turn,
    is_under_way,
    sees,
    take_up,
    time_to_walk,
)
from crowdtwin.sim.behaviours.settings import AttractionSettings
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.chance import uniform
from crowdtwin.sim.crowd import Crowd, Person
from crowdtwin.sim.jit import HALF, ONE, ZERO, Floats, Integers, Records, dtype_of, f32, scalar
from crowdtwin.sim.plane import Plane
from crowdtwin.sim.processor import CPU, each

_VIEWING_DISTANCE = f32(1.2)  # m
_DWELL_SPREAD = HALF
_BITS = 16  # in each word of what a person has seen
_MOST_WORDS = 32  # past so many exhibits, some share a bit


class Sight:
    """A point on the floor from which something is seen. A large exhibit has several."""

    x: float
    y: float
    salience: float
    reach: float
    dwell: float
    exhibit: int


SIGHT = dtype_of(Sight)


class Sights(NamedTuple):
    sights: Records  # in the order of their buckets
    grid: Buckets
    starts: Integers

    @classmethod
    def of(cls, sights: Records, plane: Plane) -> Self:
        grid = Buckets.over(plane, sights["reach"].max())
        buckets = np.empty((1, len(sights)), np.int32)
        CPU.each(_note_bucket, sights[None], grid, buckets)
        (starts,), (order,) = CPU.sort(buckets, grid.cells)
        return cls(sights[order], grid, starts)


@dataclass(frozen=True)
class Attraction(Situated):
    settings: AttractionSettings
    sights: Sights
    gaits: Records

    def prepare(self, crowd: Crowd) -> None:
        if "own_seen" not in crowd.states:
            words = min(int(self.sights.sights["exhibit"].max()) // _BITS + 1, _MOST_WORDS)
            crowd.states["own_seen"] = np.zeros((*crowd.people.shape, words), np.uint16)
            crowd.states["own_attention"] = np.zeros(crowd.people.shape, np.float32)

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        law = (float(self.settings.slowdown), float(self.settings.pull))
        states = (crowd.states["minds"], crowd.states["own_seen"], crowd.states["own_attention"])
        crowd.each(_attend, self.world.routes.walls, self.gaits, law, self.sights, states, self.clock(crowd))


@each
def _note_bucket(sights: Records, member: int, index: int, grid: Buckets, buckets: Integers) -> None:
    buckets[member, index] = bucket_of(grid, sights[member, index].x, sights[member, index].y)


@each
def _attend(
    people: Records,
    member: int,
    slot: int,
    walls: Records,
    gaits: Records,
    law: tuple[float, float],
    table: Sights,
    states: tuple[Records, Integers, Floats],
    clock: Clock,
) -> None:
    """Everyone glances round once a second."""
    (slowdown, pull), (minds, seen, attention) = law, states
    person: Person = people[member, slot]
    mind: Mind = minds[member, slot]
    if mind.activity != Activity.WALK or not is_under_way(person, mind, clock):
        return
    if has_turn(clock, slot, 1):
        index, held = _most_striking(walls, table, person, gaits[mind.activity], seen[member, slot])
        attention[member, slot] = held
        if held > ZERO and uniform(person.seed, clock.step, TURNING_STREAM) < pull * held:
            speed = gaits[Activity.BROWSE].speed
            _turn_aside(table.sights[index], person, mind, speed, seen[member, slot], clock)
            attention[member, slot] = ZERO
    person.desired_speed *= ONE - slowdown * attention[member, slot]


@scalar
def _most_striking(
    walls: Records, table: Sights, person: Person, gait: Gait, seen: Integers
) -> tuple[int, float]:
    """The new sight that holds most attention: its salience, less with distance and away from the gaze."""
    best, most, bucket = -1, ZERO, bucket_of(table.grid, person.x, person.y)
    for strip in range(-1, 2):
        first, end = run_beside(table.grid, table.starts, bucket, strip)
        for index in range(first, end):
            target: Sight = table.sights[index]
            dx, dy = target.x - person.x, target.y - person.y
            nearness = ONE - (dx * dx + dy * dy) / (target.reach * target.reach)
            if target.salience * nearness <= most:
                continue
            facing = (dx * person.heading_x + dy * person.heading_y) / distance_to(person, target.x, target.y)
            held = target.salience * nearness * (facing - gait.view_edge) / (ONE - gait.view_edge)
            word, bit = _bit_of(target, seen)
            is_new = held > most and not seen[word] & bit
            if is_new and sees(walls, person, target.x, target.y):
                best, most = index, held
    return best, most


@scalar
def _turn_aside(
    target: Sight, person: Person, mind: Mind, speed: float, seen: Integers, clock: Clock
) -> None:
    walk = time_to_walk(person, distance_to(person, target.x, target.y) - _VIEWING_DISTANCE) / speed
    dwell = duration(target.dwell, _DWELL_SPREAD, person.seed, clock.step, DWELL_STREAM)
    take_up(mind, Activity.BROWSE, clock.now + walk + dwell, target.x, target.y, _VIEWING_DISTANCE)
    mind.is_detour = 1
    word, bit = _bit_of(target, seen)
    seen[word] |= bit


@scalar
def _bit_of(target: Sight, seen: Integers) -> tuple[int, int]:
    return target.exhibit // _BITS % len(seen), 1 << target.exhibit % _BITS
