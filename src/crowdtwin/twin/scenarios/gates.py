"""The station's inner doors: the two banks of ticket gates, and who passes through any."""

from collections.abc import Iterator

import numpy as np
import shapely

from crowdtwin.base.arrays import Points
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plan import Door, Zone
from crowdtwin.twin.scenarios.behaviours import GateChoice
from crowdtwin.twin.scenarios.traffic import DIRECTIONS, STREETS
from crowdtwin.twin.site.space import Space

GATES = {"gates-in": Passage.IN_ONLY, "gates-out": Passage.OUT_ONLY}

# For each bank of gates: its users' goals, metres east to its mouths, and the area before them.
_APPROACHES = {
    "gates-in": (DIRECTIONS, -1.0, shapely.box(2, 4, 24.5, 18) | shapely.box(13, 4, 24.5, 22)),
    "gates-out": (tuple(STREETS), 1.0, shapely.box(27.5, 4, 33.5, 22)),
}


class InnerDoor:
    """A door drawn as a straight line."""

    def __init__(self, space: Space, door: Door) -> None:
        start, end = shapely.get_coordinates(space.layout.shape_of(door))[[0, -1]] @ (1, 1j)
        self.id = door.id
        self._start = start
        self._span = end - start
        room = next(zone for zone in space.plan.of(Zone) if zone.id == door.into)
        inside = complex(*space.layout.shape_of(room).centroid.coords[0])
        self._inward = np.sign(((inside - start) / self._span).imag)

    def crossings(self, before: Points, after: Points) -> list[bool]:
        """For each stride through the door, whether it led in."""
        # With the door from 0 to 1 on the real axis, the imaginary part tells the side.
        was = (before - self._start) / self._span
        now = (after - self._start) / self._span
        through = (was.imag > 0) != (now.imag > 0)
        at = (was.real * now.imag - now.real * was.imag)[through] / (now.imag - was.imag)[through]
        through[through] = np.abs(at - 0.5) < 0.5
        return [bool(side * self._inward > 0) for side in now.imag[through]]


def gate_choices(space: Space) -> Iterator[GateChoice]:
    lines = {door.id: space.layout.shape_of(door) for door in space.plan.of(Door)}
    for bank, (doors, to_mouth, area) in _APPROACHES.items():
        gaps = shapely.get_parts(lines[bank] & space.layout.floor)
        middles = shapely.get_coordinates(shapely.centroid(gaps[shapely.length(gaps) > 0])) @ (1, 1j)
        approach = space.layout.shape_of(Zone(shape=area, storey="Concourse"))
        shapely.prepare(approach)
        yield GateChoice(
            middles + to_mouth, tuple(map(space.simulator.world.goal_ids.index, doors)), approach
        )
