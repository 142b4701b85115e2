"""Where a schedule entry is under way or due soon, so that the detectors expect a crowd there."""

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import MINUTE, NEVER
from crowdtwin.sim.plan import Door, Zone
from crowdtwin.twin.site.areas import Areas
from crowdtwin.twin.site.calendar import SiteCalendar
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.situation import ScheduleEntry, Situation

# All chosen.
_MARGIN = MINUTE  # before and after an entry
_LONG_ENTRY = 20 * MINUTE  # people come and go only round the start and the end of a longer one
_COMING_AND_GOING = 10 * MINUTE
_WAITING = 15 * MINUTE  # before an entry at a door, such as a train
_DOOR_REACH = 12.0  # m


class Announcements:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._calendar = SiteCalendar(site, ())
        self._situation: Situation | None = None
        self._valid_until = -NEVER
        self._areas = Areas([])
        self.zones: frozenset[str] = frozenset()
        self.waiting_area: BaseGeometry | None = None  # in the plane

    def follow(self, now: int, situation: Situation) -> None:
        if situation is self._situation and now < self._valid_until:
            return
        entries = [
            entry
            for entry in situation.schedule
            if entry.end > now - _COMING_AND_GOING and not self._calendar.describes(entry)
        ]
        busy = [(entry, period) for entry in entries for period in _busy_periods(entry)]
        waits = [(entry, (entry.start - _WAITING, entry.start)) for entry in entries if entry.door]
        self._situation = situation
        self._valid_until = min(
            (edge for _, period in (*busy, *waits) for edge in period if edge > now), default=NEVER
        )
        under_way = [entry for entry, (start, end) in busy if start <= now < end]
        self.zones = frozenset(entry.zone for entry in under_way if entry.zone)
        if space := self._site.space:
            shapes = [space.layout.shape_of(zone) for zone in space.plan.of(Zone) if zone.id in self.zones]
            self._areas = Areas([*shapes, *_near_doors(space, under_way)])
            awaited = _near_doors(space, [entry for entry, (start, end) in waits if start <= now < end])
            self.waiting_area = shapely.union_all(awaited) if awaited else None
            shapely.prepare(self.waiting_area)

    def cover(self, x: Numbers, y: Numbers) -> NDArray[np.bool_]:
        """Which points of the plane are in an announced zone, or near an announced door."""
        if not len(self._areas.shapes):
            return np.zeros(len(x), bool)
        return self._areas.cover(x, y)


def _near_doors(space: Space, entries: list[ScheduleEntry]) -> list[BaseGeometry]:
    doors = {entry.door for entry in entries}
    shapes = [space.layout.shape_of(door) for door in space.plan.of(Door) if door.id in doors]
    return [shape.buffer(_DOOR_REACH, quad_segs=3) for shape in shapes]


def _busy_periods(entry: ScheduleEntry) -> list[tuple[int, int]]:
    """When an entry explains a crowd's moves. A panic in the middle of a show is still an incident."""
    if entry.end - entry.start <= _LONG_ENTRY:
        return [(entry.start - _MARGIN, entry.end + _MARGIN)]
    return [
        (entry.start - _COMING_AND_GOING, entry.start + _MARGIN),
        (entry.end - _MARGIN, entry.end + _COMING_AND_GOING),
    ]
