"""Visual attention: an attractor slows those who look at it, and draws some aside to stay a while.

For an attractor at distance d and angle φ from the heading, with θ half the attention angle:

    attention = salience × (1 − d² / reach²) × (cos φ − cos θ) / (1 − cos θ)

The greatest attention scales the desired speed by 1 − slowdown × attention. Each second the person turns
aside with probability pull × attention, for a log-normal time, and only once for each exhibit.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from crowdtwin.base.arrays import Floats, Integers, Records
from crowdtwin.sim.behaviour import portable
from crowdtwin.sim.behaviours.buckets import Buckets, bucket_of, run_beside
from crowdtwin.sim.behaviours.minds import (
    DWELL_STREAM,
    TURNING_STREAM,
    AgentState,
    DecisionClock,
    Gait,
    SiteBehaviour,
    distance_to,
    duration,
    has_turn,
    is_under_way,
    sees,
    set_activity,
    time_to_walk,
)
from crowdtwin.sim.behaviours.settings import AttractionSettings
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.crowd import Crowd, Person
from crowdtwin.sim.jit import HALF, ONE, ZERO, dtype_of, f32, scalar
from crowdtwin.sim.plane import Plane
from crowdtwin.sim.processor import CPU, each
from crowdtwin.sim.random import uniform

# Chosen.
_VIEWING_DISTANCE = f32(1.2)  # m
_DWELL_SPREAD = HALF
_BITS = 16  # in each word of what a person has seen
_MAX_WORDS = 32  # past so many exhibits, some share a bit


class Attractor:
    """A point on the floor from which something is seen. A large exhibit has several."""

    x: float
    y: float
    salience: float
    reach: float
    dwell: float
    exhibit: int


ATTRACTOR = dtype_of(Attractor)


class Attractors(NamedTuple):
    attractors: Records  # in the order of their buckets
    grid: Buckets
    starts: Integers

    @classmethod
    def of(cls, attractors: Records, plane: Plane) -> Self:
        grid = Buckets.over(plane, attractors["reach"].max())
        buckets = np.empty((1, len(attractors)), np.int32)
        CPU.each(_write_bucket, attractors[None], grid, buckets)
        (starts,), (order,) = CPU.sort(buckets, grid.cells)
        return cls(attractors[order], grid, starts)


@dataclass(frozen=True)
class Attraction(SiteBehaviour):
    settings: AttractionSettings
    attractors: Attractors
    gaits: Records

    def prepare(self, crowd: Crowd) -> None:
        if "own_seen" not in crowd.states:
            words = min(int(self.attractors.attractors["exhibit"].max()) // _BITS + 1, _MAX_WORDS)
            crowd.states["own_seen"] = np.zeros((*crowd.people.shape, words), np.uint16)
            crowd.states["own_attention"] = np.zeros(crowd.people.shape, np.float32)

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        law = (float(self.settings.slowdown), float(self.settings.pull))
        states = (crowd.states["agents"], crowd.states["own_seen"], crowd.states["own_attention"])
        crowd.each(
            _attend, self.world.routes.walls, self.gaits, law, self.attractors, states, self.clock(crowd)
        )


@each
def _write_bucket(attractors: Records, member: int, index: int, grid: Buckets, buckets: Integers) -> None:
    buckets[member, index] = bucket_of(grid, attractors[member, index].x, attractors[member, index].y)


@each
def _attend(
    people: Records,
    member: int,
    slot: int,
    walls: Records,
    gaits: Records,
    law: tuple[float, float],
    table: Attractors,
    states: tuple[Records, Integers, Floats],
    clock: DecisionClock,
) -> None:
    """Each person's attention is updated once a second."""
    (slowdown, pull) = law
    (agents, seen, attention) = states
    person: Person = people[member, slot]
    agent: AgentState = agents[member, slot]
    if agent.activity != Activity.WALK or not is_under_way(person, agent, clock):
        return
    if has_turn(clock, slot, 1):
        index, held = _most_salient(walls, table, person, gaits[agent.activity], seen[member, slot])
        attention[member, slot] = held
        if held > ZERO and uniform(person.seed, clock.step, TURNING_STREAM) < pull * held:
            speed = gaits[Activity.BROWSE].speed
            _turn_aside(table.attractors[index], person, agent, speed, seen[member, slot], clock)
            attention[member, slot] = ZERO
    person.desired_speed *= ONE - slowdown * attention[member, slot]


@scalar
def _most_salient(
    walls: Records, table: Attractors, person: Person, gait: Gait, seen: Integers
) -> tuple[int, float]:
    """The index of the unseen attractor that holds most attention, and that attention."""
    best = -1
    most = ZERO
    bucket = bucket_of(table.grid, person.x, person.y)
    for strip in range(-1, 2):
        first, end = run_beside(table.grid, table.starts, bucket, strip)
        for index in range(first, end):
            target: Attractor = table.attractors[index]
            dx, dy = target.x - person.x, target.y - person.y
            nearness = ONE - (dx * dx + dy * dy) / (target.reach * target.reach)
            if target.salience * nearness <= most:
                continue
            facing = (dx * person.heading_x + dy * person.heading_y) / distance_to(person, target.x, target.y)
            held = target.salience * nearness * (facing - gait.view_edge) / (ONE - gait.view_edge)
            word, bit = _bit_of(target, seen)
            is_new = held > most and not seen[word] & bit
            if is_new and sees(walls, person, target.x, target.y):
                best = index
                most = held
    return best, most


@scalar
def _turn_aside(
    target: Attractor, person: Person, agent: AgentState, speed: float, seen: Integers, clock: DecisionClock
) -> None:
    walk = time_to_walk(person, distance_to(person, target.x, target.y) - _VIEWING_DISTANCE) / speed
    dwell = duration(target.dwell, _DWELL_SPREAD, person.seed, clock.step, DWELL_STREAM)
    set_activity(agent, Activity.BROWSE, clock.now + walk + dwell, target.x, target.y, _VIEWING_DISTANCE)
    agent.is_detour = 1
    word, bit = _bit_of(target, seen)
    seen[word] |= bit


@scalar
def _bit_of(target: Attractor, seen: Integers) -> tuple[int, int]:
    return target.exhibit // _BITS % len(seen), 1 << target.exhibit % _BITS
