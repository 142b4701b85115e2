"""Edge correction for the density round each person (Diggle, 1985).

Beside a wall part of the kernel K lies off the floor, where nobody can stand, so a plain kernel sum is too
low: by 30% in a corridor 1.2 m wide. In people per m², the corrected density at a place p is

    (sum of K(q - p) over the people q on the floor) / share

The share is the integral of K over the floor, at whichever of p's neighbours has the most. So only places
that are narrow all over are corrected: in an open space, those away from the wall tell the density. A kernel
that is cut off holds fewer people and is noisier, so the result is averaged over p's neighbours. Floor and
people behind a wall, such as the railing of a pen, count as off the floor.
"""

import numpy as np
import shapely

from crowdtwin.base.arrays import Mask, Points
from crowdtwin.detectors.sampling.density import REACH, LocalDensity
from crowdtwin.detectors.sampling.strips import pairs_within
from crowdtwin.detectors.walls import Walls

_MIN_SHARE = 0.4  # of the kernel on the floor, as in a corridor 0.65 m wide; chosen
_MIN_DENSITY = 2.0  # people per m², under which even the largest correction leaves a crowd safe
_NODE_COUNT = 128  # of the integral; chosen for an error of about 2%

# Nodes of equal kernel weight on a sunflower spiral. The weight within a radius r is 1 - (1 - r²/R²)³.
_WEIGHT_WITHIN = (np.arange(_NODE_COUNT) + 0.5) / _NODE_COUNT
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
_NODES = (
    REACH * np.sqrt(1 - np.cbrt(1 - _WEIGHT_WITHIN)) * np.exp(1j * _GOLDEN_ANGLE * np.arange(_NODE_COUNT))
)
_RIM = np.asarray(REACH * np.exp(2j * np.pi * np.arange(6) / 6), np.complex128)


def edge_corrected(local: LocalDensity, floor: shapely.Geometry, walls: Walls) -> LocalDensity:
    """`local`, with the density of those in a dense crowd near a wall taken over the floor alone.

    People off the floor, such as a queue outside an entrance, show that the edge there is no wall. They
    keep their plain density, and nobody's is lowered.
    """
    dense = (local.density >= _MIN_DENSITY).nonzero()[0]
    if not len(dense):
        return local
    near_wall = ~np.asarray(_within_reach(floor, walls, local.place[dense], _RIM).all(axis=1))
    near_wall[near_wall] = _on(floor, local.place[dense[near_wall]])
    if not near_wall.any():
        return local
    rows = dense[near_wall]
    places = local.place[rows]
    shares = np.ones(len(dense))
    shares[near_wall] = _within_reach(floor, walls, places, _NODES).mean(axis=1)
    person, neighbour, _ = pairs_within(places, local.place[dense], REACH)
    is_beside = ~walls.between(places[person], local.place[dense[neighbour]])
    person = person[is_beside]
    neighbour = neighbour[is_beside]
    share = np.full(len(rows), _MIN_SHARE)
    np.maximum.at(share, person, shares[neighbour])

    inside, other, distance = pairs_within(places, local.place, REACH)
    is_outsider = ~_on(floor, local.place)[other] | walls.between(places[inside], local.place[other])
    weights = is_outsider * (1 - (distance / REACH) ** 2) ** 2 * 3 / (np.pi * REACH**2)
    corrected = local.density[dense]
    corrected[near_wall] = (corrected[near_wall] - np.bincount(inside, weights, len(rows))) / share

    mean = np.bincount(person, corrected[neighbour]) / np.bincount(person)
    density = local.density.copy()
    density[rows] = np.maximum(density[rows], mean)
    return local._replace(density=density)


def _within_reach(floor: shapely.Geometry, walls: Walls, places: Points, offsets: Points) -> Mask:
    """[place, offset]: whether that point is on the floor, with no wall before it."""
    points = places[:, None] + offsets
    behind = walls.between(places.repeat(len(offsets)), points.ravel()).reshape(points.shape)
    return _on(floor, points) & ~behind


def _on(floor: shapely.Geometry, places: Points) -> Mask:
    return np.asarray(shapely.contains_xy(floor, places.real, places.imag))
