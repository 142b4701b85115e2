"""One state of the site's schedule: its calendar, and its other entries indexed by time and by place."""

import zlib

import numpy as np

from crowdtwin.base.arrays import Indices
from crowdtwin.ingest.schedules import HOLIDAY
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.history import SLOT, CountHistory
from crowdtwin.twin.site.calendar import SiteCalendar
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import ScheduleEntry


class ScheduleIndex:
    def __init__(self, site: Site, graph: ZoneGraph, entries: tuple[ScheduleEntry, ...]) -> None:
        self._site = site
        self._graph = graph
        self._entries = entries
        self.calendar = SiteCalendar(site, entries)
        self.events = [entry for entry in entries if not self.calendar.describes(entry)]
        self.dated = [entry for entry in entries if self.calendar.describes(entry) and entry.door is None]
        self._start, self._end = np.array([(e.start, e.end) for e in self.events], np.int64).reshape(-1, 2).T

    def updated(self, entries: tuple[ScheduleEntry, ...]) -> "ScheduleIndex":
        """The index of `entries`, which is this one unless they have changed."""
        return self if entries is self._entries else ScheduleIndex(self._site, self._graph, entries)

    def between(self, first: int, last: int) -> list[ScheduleEntry]:
        """The events that overlap these times, ends included."""
        if not self.events:
            return []
        return [self.events[at] for at in np.flatnonzero((self._end >= first) & (self._start <= last))]

    def is_holiday(self, time: int) -> bool:
        """Whether the moment just before `time` lies in a holiday."""
        return not self.calendar.is_blank and bool(self.calendar.day_kinds([time - 1])[0] == HOLIDAY)

    def place(self, entry: ScheduleEntry) -> tuple[int | None, int | None]:
        """The index of an entry's zone and that of its door."""
        graph = self._graph
        zone = graph.zone_index.get(entry.zone or "")
        door = graph.door_index.get(entry.door or "")
        if entry.zone is None and entry.door is None and len(graph.zones) == 1:
            return 0, None
        return graph.zone_of(door) if zone is None and door is not None else zone, door

    def brings_people(self, entry: ScheduleEntry) -> bool:
        """Whether an event is at a known zone or door."""
        return self.place(entry) != (None, None)


def mark_days(history: CountHistory, columns: slice | Indices, calendar: SiteCalendar) -> None:
    """Apply a calendar to these columns of a history."""
    middles = history.slots[columns] * SLOT - SLOT // 2
    kinds, which = np.unique(calendar.day_kinds(middles), return_inverse=True)
    codes = np.array([zlib.crc32(kind.encode()) for kind in kinds], np.int64)
    history.mark_days(columns, codes[which], kinds[which] == HOLIDAY)


def mark_past_days(history: CountHistory, calendar: SiteCalendar) -> None:
    """Apply a calendar to the days that were recorded before it named them."""
    unnamed = np.flatnonzero(history.day_kind == 0)
    mark_days(history, unnamed[calendar.day_kinds(history.slots[unnamed] * SLOT - SLOT // 2) != ""], calendar)
