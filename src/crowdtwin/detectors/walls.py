"""Which people a wall keeps apart, so that their evidence is not added up."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Mask, Numbers, Points, Records
from crowdtwin.detectors.grid import beam_weight, disc_weight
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

    def between(self, ones: Points, others: Points) -> Mask:
        """Which pairs of places are separated."""
        return _between(self._tree, ones, others)

    def sums(self, centres: Points, places: Points, radius: float, amounts: Numbers) -> Numbers:
        """[amount, centre]: what `FieldGrid.spread` gives at the centres, but from one side of the walls.

        That side is the one of the nearest sample whose first amount is not zero.
        """
        return _sums(self._tree, centres, places, radius, amounts)

    def beam_sums(
        self,
        centres: Points,
        runs: tuple[Points, Points, Points],
        reach: float,
        width: float,
        amounts: Numbers,
    ) -> Numbers:
        """The same for `FieldGrid.beam`. `runs` are the samples' earlier places, places and `towards`.

        Runners soon leave a room, so their side is the one of their earlier place.
        """
        return _beam_sums(self._tree, centres, runs, reach, width, amounts)


@subroutine
def _is_blocked(tree: Records, start: complex, end: complex) -> bool:
    return sight(tree, f32(start.real), f32(start.imag), f32(end.real), f32(end.imag), ZERO) == BLOCKED


@routine
def _separate(tree: Records, one: complex, other: complex) -> bool:
    return _is_blocked(tree, one, other) and _is_blocked(tree, other, one)


@routine
def _between(tree: Records, ones: Points, others: Points) -> Mask:
    separated = np.zeros(len(ones), np.bool_)
    for pair in range(len(ones)):
        separated[pair] = ones[pair] != others[pair] and _separate(tree, ones[pair], others[pair])
    return separated


@routine
def _nearest(centre: complex, places: Points, counts: Numbers) -> complex:
    """Of the places whose count is not zero."""
    found = centre
    least = np.inf
    for sample, place in enumerate(places):
        squared = (place.real - centre.real) ** 2 + (place.imag - centre.imag) ** 2
        if squared < least and counts[sample] != 0:
            found = place
            least = squared
    return found


@routine
def _sums(tree: Records, centres: Points, places: Points, radius: float, amounts: Numbers) -> Numbers:
    sums = np.zeros((len(amounts), len(centres)))
    for index, centre in enumerate(centres):
        anchor = _nearest(centre, places, amounts[0])
        for sample, place in enumerate(places):
            weight = disc_weight(
                ((place.real - centre.real) ** 2 + (place.imag - centre.imag) ** 2) / radius**2
            )
            if weight > 0 and not _separate(tree, anchor, place):
                for channel in range(len(amounts)):
                    sums[channel, index] += weight * amounts[channel, sample]
    return sums


@routine
def _beam_sums(
    tree: Records,
    centres: Points,
    runs: tuple[Points, Points, Points],
    reach: float,
    width: float,
    amounts: Numbers,
) -> Numbers:
    earlier, places, towards = runs
    sums = np.zeros((len(amounts), len(centres)))
    for index, centre in enumerate(centres):
        anchor = _nearest(centre, earlier, amounts[0])
        for sample, place in enumerate(places):
            weight = beam_weight(
                centre.real - place.real, centre.imag - place.imag, towards[sample], reach, width
            )
            if weight > 0 and not _separate(tree, anchor, earlier[sample]):
                for channel in range(len(amounts)):
                    sums[channel, index] += weight * amounts[channel, sample]
    return sums
