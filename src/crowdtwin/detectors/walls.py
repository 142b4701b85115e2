"""Which people a wall keeps apart, so that their evidence is not added up."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers, Points, Records
from crowdtwin.detectors.grid import disc_weight
from crowdtwin.sim.jit import ZERO, f32, routine, subroutine
from crowdtwin.sim.outlines import rings_of
from crowdtwin.sim.walls import BLOCKED, WALL, segments, sight, wall_tree

_MAX_FURNITURE = 12.0  # m of outline, up to which an obstacle is stepped round and separates nobody; chosen
_TOLERANCE = 0.01  # m by which an outline is simplified; chosen


class Walls:
    """The outline of the floor, less pillars and furniture.

    Two places are separated when the line between them leaves the floor and enters it again. So someone
    whom the tracker puts just inside a wall still counts with the people beside them.
    """

    def __init__(self, floor: BaseGeometry | None) -> None:
        rings = [] if floor is None else rings_of(floor.simplify(_TOLERANCE))
        walls = [segments(ring) for ring in rings if shapely.LineString(ring).length > _MAX_FURNITURE]
        self._tree = wall_tree(np.concatenate(walls)) if walls else np.zeros(0, WALL)

    def separate(self, one: complex, other: complex) -> bool:
        return _separate(self._tree, one, other)

    def sums(self, centres: Points, places: Points, radius: float, amounts: Numbers) -> Numbers:
        """[amount, centre]: what `FieldGrid.spread` gives at the centres, but from one side of the walls.

        That side is the one of the nearest sample whose first amount is not zero.
        """
        return _sums(self._tree, centres, places, radius, amounts)


@subroutine
def _is_blocked(tree: Records, start: complex, end: complex) -> bool:
    return sight(tree, f32(start.real), f32(start.imag), f32(end.real), f32(end.imag), ZERO) == BLOCKED


@routine
def _separate(tree: Records, one: complex, other: complex) -> bool:
    return _is_blocked(tree, one, other) and _is_blocked(tree, other, one)


@routine
def _sums(tree: Records, centres: Points, places: Points, radius: float, amounts: Numbers) -> Numbers:
    sums = np.zeros((len(amounts), len(centres)))
    for index, centre in enumerate(centres):
        anchor = centre
        nearest = np.inf
        for sample, place in enumerate(places):
            squared = (place.real - centre.real) ** 2 + (place.imag - centre.imag) ** 2
            if squared < nearest and amounts[0, sample] != 0:
                anchor = place
                nearest = squared
        for sample, place in enumerate(places):
            weight = disc_weight(
                ((place.real - centre.real) ** 2 + (place.imag - centre.imag) ** 2) / radius**2
            )
            if weight > 0 and not _separate(tree, anchor, place):
                for channel in range(len(amounts)):
                    sums[channel, index] += weight * amounts[channel, sample]
    return sums
