"""The drawn outer doors: who was seen to pass them, set against what their counters say."""

import numpy as np
import shapely

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.sim.plan import Door
from crowdtwin.twin.estimation.tracks.coverage import UNSEEN, SensorCoverage
from crowdtwin.twin.site.areas import Areas
from crowdtwin.twin.site.space import Space

# All chosen.
_THRESHOLD = 0.5  # m round a door within which a track begins or ends by it
_APPROACH = 4.0  # m: a counter's interval of walking
_SPOTS = 400  # points sampled on a door
_UNUSED_DOOR = 0.02  # its popularity beside an average one
_RECENT_EXITS = 5000  # that popularity is taken over


class OuterDoors:
    """Doors are in the order of the simulator's goals."""

    def __init__(self, space: Space, memory: StateDict) -> None:
        doors = [door for door in space.plan.of(Door) if not door.is_inner]
        areas = [space.layout.area_of(door) for door in doors]
        self.index = {door.id: index for index, door in enumerate(doors)}
        self.thresholds = Areas([area.buffer(_THRESHOLD, quad_segs=2) for area in areas])
        self.approaches = Areas([area.buffer(_APPROACH, quad_segs=2) for area in areas])
        self._spots = [_spots_on(area) for area in areas]
        # People accounted for since each door's last count.
        self.entered, self.left = np.zeros((2, len(doors)))
        known = dict(zip(memory.get("door_ids", ()), memory.get("door_exits", ()), strict=True))
        self._exits = np.array([known.get(door.id, 1.0) for door in doors], float)

    @property
    def popularity(self) -> Numbers:
        """How often people leave by each door."""
        return np.asarray(self._exits + _UNUSED_DOOR * self._exits.sum() / max(len(self._exits), 1))

    def note_exits(self, people: Numbers) -> None:
        self.left += people
        self._exits += people
        self._exits *= min(_RECENT_EXITS / max(self._exits.sum(), 1), 1)

    def reconcile(self, door: int, entered: float, left: float) -> tuple[float, float]:
        """Take a count, and return how many more came in and went out than have been accounted for."""
        more_in = entered - self.entered[door]
        more_out = left - self.left[door]
        self._exits[door] = max(self._exits[door] + more_out, 1.0)
        # Tracks and counters date one passage differently, so half of a surplus waits for the next count.
        self.entered[door] = max(-more_in, 0) / 2
        self.left[door] = max(-more_out, 0) / 2
        return max(more_in, 0), max(more_out, 0)

    def unseen_spots(self, door: int, coverage: SensorCoverage) -> Numbers:
        """[point, axis]: where someone can come in by this door without being seen, failed views apart."""
        spots = self._spots[door]
        unseen: Numbers = spots[coverage.visibility(*spots.T) == UNSEEN]
        return unseen

    def state_dict(self) -> StateDict:
        return {"door_ids": np.array(list(self.index), str), "door_exits": self._exits.copy()}


def _spots_on(area: shapely.Geometry) -> Numbers:
    if shapely.is_empty(area):
        return np.zeros((0, 2))
    left, bottom, right, top = shapely.bounds(area)
    points = np.random.default_rng(0).uniform((left, bottom), (right, top), (_SPOTS, 2))
    inside: Numbers = points[shapely.contains_xy(area, *points.T)]
    return inside if len(inside) else shapely.get_coordinates(shapely.point_on_surface(area))
