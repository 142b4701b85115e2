"""Scripted incidents, which the simulated crowd acts out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.observations import Numbers

Vectors = NDArray[np.complexfloating[Any, Any]]  # x + iy

_FLIGHT_SPEED = 2.3  # times a person's free speed
_BRISK = 1.3  # m/s: about half of all people have a higher free speed
_HUDDLE = 1.5  # m from the middle of a gathering at which people stop
_DETOUR = 2.5  # m outside an avoided place at which people begin to turn


@dataclass(frozen=True, kw_only=True)
class Incident:
    """A dispersal, gathering, stall or avoidance in a circle of the plan."""

    kind: Kind
    start: int
    end: int
    x: float
    y: float
    storey: str
    radius: float  # m

    def velocities(self, offset: Vectors, wanted: Vectors, free_speed: Numbers) -> Vectors:
        """What people at `offset` from the middle now want, who would otherwise want `wanted`."""
        distance = np.abs(offset)
        return _ACTS[self.kind](offset / distance.clip(min=1e-6), distance, self.radius, wanted, free_speed)


@dataclass(frozen=True, kw_only=True)
class Outage:
    """A source sends nothing."""

    source: str
    start: int
    end: int


def _flee(away: Vectors, distance: Numbers, radius: float, wanted: Vectors, speed: Numbers) -> Vectors:
    feels_safe = radius * speed / _BRISK  # the quick run further
    return np.where(distance < feels_safe, _FLIGHT_SPEED * speed * away, wanted)


def _gather(away: Vectors, distance: Numbers, radius: float, wanted: Vectors, speed: Numbers) -> Vectors:
    return np.where(distance < radius, -away * speed * (distance - _HUDDLE).clip(0, 1), wanted)


def _stand(away: Vectors, distance: Numbers, radius: float, wanted: Vectors, speed: Numbers) -> Vectors:
    return np.where(distance < radius, 0, wanted)


def _skirt(away: Vectors, distance: Numbers, radius: float, wanted: Vectors, speed: Numbers) -> Vectors:
    relative = wanted * away.conj()  # the real part leads away from the place, and the imaginary round it
    around = 1j * away * np.copysign(np.abs(wanted), relative.imag)
    turned = np.where(relative.real < 0, ((radius + _DETOUR - distance) / _DETOUR * 1.5).clip(0, 1), 0)
    return np.where(distance < radius, speed * away, turned * around + (1 - turned) * wanted)


_ACTS: dict[Kind, Callable[[Vectors, Numbers, float, Vectors, Numbers], Vectors]] = {
    Kind.DISPERSAL: _flee,
    Kind.GATHERING: _gather,
    Kind.STALL: _stand,
    Kind.AVOIDANCE: _skirt,
}
