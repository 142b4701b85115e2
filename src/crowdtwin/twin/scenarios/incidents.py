"""Scripted incidents, which the simulated crowd acts out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.arrays import Numbers, Points
from crowdtwin.detectors.findings import Kind

# The constants of this module are chosen: the station is made up.
_DISPERSAL_SPEED = 2.3  # times a person's free speed
_MEDIAN_SPEED = 1.3  # m/s: about half of all people have a higher free speed
_GATHERING_RADIUS = 1.5  # m from the middle of a gathering at which people stop
_DETOUR = 2.5  # m outside an avoided place at which people begin to turn


@dataclass(frozen=True, kw_only=True)
class ScriptedIncident:
    """A dispersal, gathering, stall or avoidance in a circle of the plan."""

    kind: Kind
    start: int
    end: int
    x: float
    y: float
    storey: str
    radius: float  # m

    def velocities(self, offset: Points, wanted: Points, free_speed: Numbers) -> Points:
        """The desired velocities, in place of `wanted`, of people at `offset` from the centre."""
        distance = np.abs(offset)
        return _VELOCITY_RULES[self.kind](
            offset / distance.clip(min=1e-6), distance, self.radius, wanted, free_speed
        )


@dataclass(frozen=True, kw_only=True)
class ScriptedOutage:
    """A source sends nothing."""

    source: str
    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class ScriptedCrowd:
    """More people come in by one street door to take a train, at an even rate."""

    door: str
    people: int
    start: int
    end: int


def _disperse(away: Points, distance: Numbers, radius: float, wanted: Points, speed: Numbers) -> Points:
    feels_safe = radius * speed / _MEDIAN_SPEED  # the quick run further
    return np.where(distance < feels_safe, _DISPERSAL_SPEED * speed * away, wanted)


def _gather(away: Points, distance: Numbers, radius: float, wanted: Points, speed: Numbers) -> Points:
    return np.where(distance < radius, -away * speed * (distance - _GATHERING_RADIUS).clip(0, 1), wanted)


def _stall(away: Points, distance: Numbers, radius: float, wanted: Points, speed: Numbers) -> Points:
    return np.where(distance < radius, 0, wanted)


def _avoid(away: Points, distance: Numbers, radius: float, wanted: Points, speed: Numbers) -> Points:
    relative = wanted * away.conj()  # the real part leads away from the place, and the imaginary round it
    around = 1j * away * np.copysign(np.abs(wanted), relative.imag)
    turned = np.where(relative.real < 0, ((radius + _DETOUR - distance) / _DETOUR * 1.5).clip(0, 1), 0)
    return np.where(distance < radius, speed * away, turned * around + (1 - turned) * wanted)


_VELOCITY_RULES: dict[Kind, Callable[[Points, Numbers, float, Points, Numbers], Points]] = {
    Kind.DISPERSAL: _disperse,
    Kind.GATHERING: _gather,
    Kind.STALL: _stall,
    Kind.AVOIDANCE: _avoid,
}
