"""The station's own behaviours: spreading over the gates, waiting, and acting out incidents."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.jit import Records
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.scenarios.incidents import Incident, Vectors

# `crowd.states[PAUSES][member, slot, pause]`: a spot in the plane as x + iy, and the step to wait for there.
PAUSES = "pauses"
PAUSE = np.dtype([("spot", np.complex64), ("until", np.int64)])

_AT_SPOT = 0.5  # m
_SLOWING = 1.0  # m before that over which people slow down


@dataclass(frozen=True)
class OwnGate(Behaviour):
    """Each person makes for one gate of a bank, where the shortest route would take all to the same one."""

    gates: Vectors  # the middle of each gap, in a line that runs north to south
    goals: tuple[int, ...]  # of those who pass them
    approach: tuple[float, float]  # from and to which x, relative to the gates, people steer for their own

    def adjust_motion(self, crowd: Crowd) -> None:
        people, (least, most) = crowd.people[0], self.gates[0].real + np.array(self.approach)
        slots = np.flatnonzero((least < people["x"]) & (people["x"] < most) & (people["status"] == WALKING))
        slots = slots[np.isin(people["goal"][slots], self.goals)]
        way = self.gates[people["seed"][slots] % len(self.gates)] - places(people)[slots]
        _set_velocities(people, slots, people["desired_speed"][slots] * way / np.abs(way))


@dataclass(frozen=True)
class Pausing(Behaviour):
    """Once on the storey of a spot, walk straight to it and stand there until its time is up."""

    plane: Plane

    def adjust_motion(self, crowd: Crowd) -> None:
        people, pauses = crowd.people[0], crowd.states[PAUSES][0]
        slots, which = np.nonzero((pauses["until"] > crowd.step) & (people["status"] == WALKING)[:, None])
        spot, place = pauses["spot"][slots, which], places(people)[slots]
        here = spot.real // self.plane.storey_width == place.real // self.plane.storey_width
        slots, way = slots[here], (spot - place)[here]
        distance = np.abs(way).clip(min=1e-6)
        speed = people["free_speed"][slots] * ((distance - _AT_SPOT) / _SLOWING).clip(0, 1)
        _set_velocities(people, slots, speed * way / distance)


@dataclass(frozen=True)
class Acting(Behaviour):
    plane: Plane
    under_way: Callable[[], Iterable[Incident]]

    def adjust_motion(self, crowd: Crowd) -> None:
        people = crowd.people[0]
        for incident in self.under_way():
            slots = np.flatnonzero(people["status"] == WALKING)
            x, y = self.plane.from_plan(incident.x, incident.y, self.plane.storeys.index(incident.storey))
            wanted = (people["desired_speed"] * (people["heading_x"] + 1j * people["heading_y"]))[slots]
            offset = places(people)[slots] - (x + 1j * y)
            _set_velocities(people, slots, incident.velocities(offset, wanted, people["free_speed"][slots]))


def places(people: Records) -> Vectors:
    points: Vectors = people["x"] + 1j * people["y"]
    return points


def _set_velocities(people: Records, slots: NDArray[np.intp], velocities: Vectors) -> None:
    """Someone who stops keeps their heading."""
    speed = np.abs(velocities)
    people["desired_speed"][slots] = speed
    moving = speed > 0
    heading = velocities[moving] / speed[moving]
    people["heading_x"][slots[moving]], people["heading_y"][slots[moving]] = heading.real, heading.imag
