"""The station's own behaviours: spreading over the gates, waiting, and acting out incidents."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Points, Records
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.crowd import UNDECIDED, WALKING, Crowd
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.scenarios.incidents import ScriptedIncident

# `crowd.states[PAUSES][member, slot, pause]`: a spot in the plane as x + iy, and the step to wait for there.
PAUSES = "pauses"
PAUSE = np.dtype([("spot", np.complex64), ("until", np.int64)])

# The constants of this module are chosen: the station is made up.
_AT_MOUTH = 0.9  # m before a gate within which the route is sought afresh, and so leads through it
_AT_SPOT = 0.5  # m
_SLOWING = 1.0  # m before that over which people slow down


@dataclass(frozen=True)
class GateChoice(Behaviour):
    """Each person makes for one gate of a bank, where the shortest route would take all to the same one."""

    mouths: Points
    goals: tuple[int, ...]  # of those who pass them
    approach: BaseGeometry  # from where the way to each mouth is clear

    def adjust_motion(self, crowd: Crowd) -> None:
        people = crowd.people[0]
        slots = np.flatnonzero(_walk_to(people, self.goals))
        slots = slots[shapely.contains_xy(self.approach, people["x"][slots], people["y"][slots])]
        way = self.mouths[people["seed"][slots] % len(self.mouths)] - places(people)[slots]
        _set_velocities(people, slots, people["desired_speed"][slots] * way / np.abs(way))
        people["waypoint"][slots[np.abs(way.real) < _AT_MOUTH]] = UNDECIDED


@dataclass(frozen=True)
class Pausing(Behaviour):
    """Once on the storey of a spot, walk straight to it and stand there until its time is up."""

    plane: Plane
    goals: tuple[int, ...]  # someone on an errand has another, and pauses only after it

    def adjust_motion(self, crowd: Crowd) -> None:
        people = crowd.people[0]
        pauses = crowd.states[PAUSES][0]
        slots, which = np.nonzero((pauses["until"] > crowd.step) & _walk_to(people, self.goals)[:, None])
        spot = pauses["spot"][slots, which]
        place = places(people)[slots]
        here = spot.real // self.plane.storey_width == place.real // self.plane.storey_width
        slots = slots[here]
        way = (spot - place)[here]
        distance = np.abs(way).clip(min=1e-6)
        speed = people["free_speed"][slots] * ((distance - _AT_SPOT) / _SLOWING).clip(0, 1)
        _set_velocities(people, slots, speed * way / distance)


@dataclass(frozen=True)
class IncidentResponse(Behaviour):
    plane: Plane
    under_way: Callable[[], Iterable[ScriptedIncident]]

    def adjust_motion(self, crowd: Crowd) -> None:
        people = crowd.people[0]
        for incident in self.under_way():
            slots = np.flatnonzero(people["status"] == WALKING)
            x, y = self.plane.from_plan(incident.x, incident.y, self.plane.storeys.index(incident.storey))
            wanted = (people["desired_speed"] * (people["heading_x"] + 1j * people["heading_y"]))[slots]
            offset = places(people)[slots] - (x + 1j * y)
            _set_velocities(people, slots, incident.velocities(offset, wanted, people["free_speed"][slots]))


def places(people: Records) -> Points:
    points: Points = people["x"] + 1j * people["y"]
    return points


def _walk_to(people: Records, goals: tuple[int, ...]) -> NDArray[np.bool_]:
    bound = np.logical_or.reduce([people["goal"] == goal for goal in goals])
    walking: NDArray[np.bool_] = bound & (people["status"] == WALKING)
    return walking


def _set_velocities(people: Records, slots: NDArray[np.intp], velocities: Points) -> None:
    """Someone who stops keeps their heading."""
    speed = np.abs(velocities)
    people["desired_speed"][slots] = speed
    moving = speed > 0
    heading = velocities[moving] / speed[moving]
    people["heading_x"][slots[moving]], people["heading_y"][slots[moving]] = heading.real, heading.imag
