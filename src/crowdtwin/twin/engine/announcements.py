"""Where a schedule entry is under way, so that the detectors expect a crowd there."""

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import MINUTE, NEVER
from crowdtwin.sim.plan import Door, Zone
from crowdtwin.twin.site.areas import Areas
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import ScheduleEntry, Situation

# All chosen.
_MARGIN = MINUTE  # before and after an entry
_LONG_ENTRY = 20 * MINUTE  # people come and go only round the start and the end of a longer one
_COMING_AND_GOING = 10 * MINUTE
_DOOR_REACH = 12.0  # m


class Announcements:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._situation: Situation | None = None
        self._valid_until = -NEVER
        self._areas = Areas([])
        self.zones: frozenset[str] = frozenset()

    def follow(self, now: int, situation: Situation) -> None:
        if situation is self._situation and now < self._valid_until:
            return
        periods = [
            (entry, period)
            for entry in situation.schedule
            if entry.end > now - _COMING_AND_GOING
            for period in _busy_periods(entry)
        ]
        self._situation = situation
        self._valid_until = min(
            (edge for _, period in periods for edge in period if edge > now), default=NEVER
        )
        under_way = [entry for entry, (start, end) in periods if start <= now < end]
        self.zones = frozenset(entry.zone for entry in under_way if entry.zone)
        if space := self._site.space:
            doors = {entry.door for entry in under_way}
            shapes = [space.layout.shape_of(zone) for zone in space.plan.of(Zone) if zone.id in self.zones]
            near = [space.layout.shape_of(door) for door in space.plan.of(Door) if door.id in doors]
            self._areas = Areas(
                [*shapes, *(shapely.buffer(shape, _DOOR_REACH, quad_segs=3) for shape in near)]
            )

    def cover(self, x: Numbers, y: Numbers) -> NDArray[np.bool_]:
        """Which points of the plane are in an announced zone, or near an announced door."""
        if not len(self._areas.shapes):
            return np.zeros(len(x), bool)
        return self._areas.cover(x, y)


def _busy_periods(entry: ScheduleEntry) -> list[tuple[int, int]]:
    """When an entry explains a crowd's moves. A panic in the middle of a show is still an incident."""
    if entry.end - entry.start <= _LONG_ENTRY:
        return [(entry.start - _MARGIN, entry.end + _MARGIN)]
    return [
        (entry.start - _COMING_AND_GOING, entry.start + _MARGIN),
        (entry.end - _MARGIN, entry.end + _COMING_AND_GOING),
    ]
