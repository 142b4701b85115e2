"""Terrain and lighting: one grid of speed factors, looked up under each person."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Records
from crowdtwin.sim.behaviour import portable
from crowdtwin.sim.behaviours.minds import DecisionClock, SiteBehaviour, is_walking
from crowdtwin.sim.crowd import NO_GOAL, Crowd, Person
from crowdtwin.sim.jit import ONE, ZERO, f32, scalar
from crowdtwin.sim.processor import each

# Chosen.
CELL = 0.2  # m
UNITS = 1000  # of a stored factor, in a factor of 1


class SpeedFactors(NamedTuple):
    """Covers only the part of the plane in which anything is drawn."""

    values: NDArray[np.uint16]  # [row, column]
    left: float
    bottom: float


@dataclass(frozen=True)
class Terrain(SiteBehaviour):
    factors: SpeedFactors

    @portable
    def adjust_motion(self, crowd: Crowd) -> None:
        crowd.each(_slow, self.factors, self.clock(crowd))


@scalar
def factor_at(factors: SpeedFactors, x: float, y: float) -> float:
    column, row = (x - factors.left) / CELL, (y - factors.bottom) / CELL
    if ZERO <= row < factors.values.shape[0] and ZERO <= column < factors.values.shape[1]:
        return f32(factors.values[int(row), int(column)]) * f32(1 / UNITS)
    return ONE


@each
def _slow(people: Records, member: int, slot: int, factors: SpeedFactors, clock: DecisionClock) -> None:
    person: Person = people[member, slot]
    # Someone without a goal walks at a measured speed, which the ground has slowed already.
    if person.goal != NO_GOAL and is_walking(person, clock):
        person.desired_speed *= factor_at(factors, person.x, person.y)
