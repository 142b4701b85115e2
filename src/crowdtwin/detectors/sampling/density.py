"""Local density, crowd pressure and body overlap round each person.

With the quartic kernel K(d) = 3 (1 - d²/R²)² / (pi R²) for distances d under R = 1.5 m:

    density = sum(K)                               people/m²
    pressure = sum(K |v - weighted mean of v|²)    /s² (Helbing, Johansson and Al-Abideen, 2007)
    contact = sum(max(0.42 - d, 0))                m
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Mask, Numbers, Points
from crowdtwin.detectors.sampling.strips import strip_ranks, strip_runs
from crowdtwin.sim.jit import at, inlined, routine

# All chosen.
REACH = 1.5  # m: R
_CONTACT_DISTANCE = 0.42  # m between centres at which two people touch
_DUPLICATE_DISTANCE = 0.1  # m: closer tracks are one person seen twice

_PEAK = 3 / (math.pi * REACH**2)  # K(0)


class LocalDensity(NamedTuple):
    place: Points
    density: Numbers  # people per m²
    pressure: Numbers  # /s²: density times the variance of velocity
    contact: Numbers  # m of overlap with all neighbours together, to which the contact force is proportional


def local_density(place: Points, velocity: Points) -> LocalDensity:
    """Measure each person, from x + iy in m and m/s. Duplicate tracks are dropped, and the order changes."""
    rank = strip_ranks(place, REACH)
    order = rank.argsort()
    return LocalDensity(*_measure(strip_runs(rank[order], REACH), place[order], velocity[order]))


@routine
def _measure(
    runs: NDArray[np.int32], place: Points, velocity: Points
) -> tuple[Points, Numbers, Numbers, Numbers]:
    distinct = _distinct(runs, place)
    kept = np.empty_like(place)
    density = np.empty(len(place))
    pressure = np.empty(len(place))
    contact = np.empty(len(place))
    count = 0
    for person in range(len(place)):
        if not distinct[person]:
            continue
        total = momentum_x = momentum_y = energy = overlap = 0.0
        for strip in range(3):
            for other in range(at(runs[person, strip, 0]), at(runs[person, strip, 1])):
                squared = _squared(place[other] - place[person])
                # A weight of 0 costs less than a branch that cannot be predicted.
                weight = max(1 - squared * REACH**-2, 0.0) ** 2 * _PEAK * distinct[other]
                total += weight
                momentum_x += weight * velocity[other].real
                momentum_y += weight * velocity[other].imag
                energy += weight * _squared(velocity[other])
                if 0 < squared < _CONTACT_DISTANCE**2 and distinct[other]:
                    overlap += _CONTACT_DISTANCE - math.sqrt(squared)
        kept[count] = place[person]
        density[count] = total
        pressure[count] = max(energy - (momentum_x**2 + momentum_y**2) / total, 0)
        contact[count] = overlap
        count += 1
    return kept[:count], density[:count], pressure[:count], contact[:count]


@routine
def _distinct(runs: NDArray[np.int32], place: Points) -> Mask:
    distinct = np.ones(len(place), np.bool_)
    for person in range(len(place)):
        if not distinct[person]:
            continue
        for strip in (1, 2):
            for other in range(max(runs[person, strip, 0], person + 1), runs[person, strip, 1]):
                if _squared(place[other] - place[person]) < _DUPLICATE_DISTANCE**2:
                    distinct[other] = False
    return distinct


@inlined
def _squared(vector: complex) -> float:
    return vector.real**2 + vector.imag**2
