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
from crowdtwin.sim.jit import routine

# All chosen.
REACH = 1.5  # m: R
_CONTACT_DISTANCE = 0.42  # m between centres at which two people touch
_DUPLICATE_DISTANCE = 0.1  # m: closer tracks are one person seen twice


class LocalDensity(NamedTuple):
    place: Points
    density: Numbers  # people per m²
    pressure: Numbers  # /s²: density times the variance of velocity
    contact: Numbers  # m of overlap with all neighbours together, to which the contact force is proportional


def local_density(place: Points, velocity: Points) -> LocalDensity:
    """Measure each person, from x + iy in m and m/s. Duplicate tracks are dropped, and the order changes."""
    rank = strip_ranks(place, REACH)
    order = rank.argsort()
    place = place[order]
    distinct, density, pressure, contact = _measure(strip_runs(rank[order], REACH), place, velocity[order])
    return LocalDensity(place[distinct], density[distinct], pressure[distinct], contact[distinct])


@routine
def _measure(
    runs: NDArray[np.int32], place: Points, velocity: Points
) -> tuple[Mask, Numbers, Numbers, Numbers]:
    distinct = _distinct(runs, place)
    density = np.zeros(len(place))
    pressure = np.zeros(len(place))
    contact = np.zeros(len(place))
    for person in range(len(place)):
        if not distinct[person]:
            continue
        total = 0.0
        momentum = 0j
        energy = 0.0
        for strip in range(3):
            for other in range(runs[person, strip, 0], runs[person, strip, 1]):
                squared = _squared(place[other] - place[person])
                if squared >= REACH**2 or not distinct[other]:
                    continue
                weight = (1 - squared / REACH**2) ** 2 * 3 / (math.pi * REACH**2)
                total += weight
                momentum += weight * velocity[other]
                energy += weight * _squared(velocity[other])
                if other != person and squared < _CONTACT_DISTANCE**2:
                    contact[person] += _CONTACT_DISTANCE - math.sqrt(squared)
        density[person] = total
        pressure[person] = max(energy - _squared(momentum) / total, 0)
    return distinct, density, pressure, contact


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


@routine
def _squared(vector: complex) -> float:
    return vector.real**2 + vector.imag**2
