"""The people of a simulation, for every member of an ensemble."""

import math
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Floats, Records
from crowdtwin.sim.jit import TINY, dtype_of, f32, kernel, scalar
from crowdtwin.sim.processor import CPU, Given, Pass, Processor
from crowdtwin.sim.random import mix, normal
from crowdtwin.sim.settings import ModelSettings

# Person.status
ABSENT, WALKING, RIDING, LEFT = range(4)

NO_GOAL = -1  # Person.goal: routing leaves this person's heading and desired speed to the caller
ANY_EXIT = -2  # Person.goal: whichever open exit is quickest; on leaving it becomes the one taken

# Person.waypoint, when it is not a node of the route graph
UNDECIDED = -1
IN_SIGHT = -2
ARRIVED = -3
NO_WAY = -4

NO_AIM = f32(0)  # Person.aim_x: the plane's margin keeps every point of a plan away from it
NO_OPENING = 0  # Person.opening
HELD = f32(-1e-3)  # Person.haste: the opening that they are at lets nobody through for now

_SPEED_STREAM = 1
_RADIUS_STREAM = 2
_SPREAD_LIMIT = 2.5  # standard deviations; chosen


class Person:
    """One record of `Crowd.people`, in plane coordinates."""

    x: float
    y: float
    vx: float
    vy: float
    radius: float
    status: int
    appears: int  # the step from which this person is there

    # What they want, written by routing and behaviours.
    heading_x: float
    heading_y: float
    desired_speed: float
    relaxation: float

    # What the others do to them, written by the pair pass.
    push_x: float
    push_y: float
    yield_x: float  # m/s at which their overlaps are undone
    yield_y: float
    speed_limit: float  # m/s that those ahead leave room for
    density: float  # people per m² around them

    wall_slack: float  # m they can move before any wall matters; set it to 0 when placing someone
    free_speed: float
    goal: int
    waypoint: int  # set it to UNDECIDED when placing someone
    seed: int

    # The simulator's own.
    target: int  # the goal now steered for: their own, an exit in its place, or a way round a queue
    aim_x: float  # the point last steered for, or NO_AIM
    aim_y: float
    route: int  # which goal and door states the target and the waypoint were chosen for
    in_porch: int  # has LEFT over a door's line, and is still in the way of those behind
    lane: int  # of the link that they ride
    progress: float  # m along it
    opening: int  # 1 + the index of the door or gap that they are at; negative if they have just passed it
    haste: float  # the share by which they may exceed their speed limit there, or HELD


PERSON = dtype_of(Person)


@scalar
def is_on_floor(person: Person) -> bool:
    """Whether a person is a body on the floor."""
    return person.status == WALKING or (person.status == LEFT and person.in_porch != 0)


@scalar
def set_desired_velocity(person: Person, vx: float, vy: float) -> None:
    speed = math.sqrt(vx * vx + vy * vy + TINY)
    person.heading_x = vx / speed
    person.heading_y = vy / speed
    person.desired_speed = speed


@dataclass
class Crowd:
    """`people[member, slot]`. A slot is one person for the whole run; members never interact."""

    people: Records
    step: int = 0
    states: dict[str, NDArray[Any]] = field(default_factory=dict)  # of behaviours; members come first
    processor: Processor = CPU  # that holds the arrays: a GPU only in a `portable` hook
    load: int | None = None  # people about at once, as reckoned when the back end was first chosen
    listed_at: Floats | None = None  # [member, slot, axis]: where each stood for the last neighbour list

    @classmethod
    def of(cls, slots: int, settings: ModelSettings, *, members: int = 1, seed: int = 0) -> Self:
        """A crowd of empty slots, each with a radius and a free speed drawn for it.

        Args:
            slots: the most people in one member.
            settings: gives the means and spreads of the draws.
            members: independent runs of the ensemble.
            seed: of every random number that these people will draw.
        """
        people = np.zeros((members, slots), PERSON)
        people["goal"] = NO_GOAL
        people["waypoint"] = UNDECIDED
        people["relaxation"] = settings.relaxation
        _draw_individuals(people, seed)
        for name, mean, spread in (
            ("free_speed", settings.free_speed, settings.free_speed_spread),
            ("radius", settings.radius, settings.radius_spread),
        ):
            people[name] = mean + spread * people[name].clip(-_SPREAD_LIMIT, _SPREAD_LIMIT)
        return cls(people)

    def each(self, work: Pass[Given], *given: Given.args, **named: Given.kwargs) -> None:
        """Run a pass over all people."""
        self.processor.each(work, self.people, *given, **named)

    def members(self, start: int, stop: int) -> Self:
        """A view of some members, for one thread to advance."""
        states = {name: state[start:stop] for name, state in self.states.items()}
        listed_at = None if self.listed_at is None else self.listed_at[start:stop]
        return replace(self, people=self.people[start:stop], states=states, listed_at=listed_at)

    def copy(self) -> Self:
        states = {name: state.copy() for name, state in self.states.items()}
        return replace(self, people=self.people.copy(), states=states, listed_at=copy(self.listed_at))

    def present(self) -> NDArray[np.bool_]:
        """Who is on the site now, by member and slot."""
        status = self.people["status"]
        inside: NDArray[np.bool_] = (status == WALKING) | (status == RIDING)
        return inside & (self.people["appears"] <= self.step)


@kernel
def _draw_individuals(people: Records, seed: int) -> None:
    """Give each slot its seed, and standard normal draws for speed and radius."""
    for member in range(people.shape[0]):
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            person.seed = mix(mix(seed, member), slot)
            person.free_speed = normal(person.seed, 0, _SPEED_STREAM)
            person.radius = normal(person.seed, 0, _RADIUS_STREAM)
