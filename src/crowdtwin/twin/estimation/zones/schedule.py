"""One state of the site's schedule: its calendar, and its other entries indexed by time and by place."""

import numpy as np

from crowdtwin.ingest.schedules import HOLIDAY
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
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
