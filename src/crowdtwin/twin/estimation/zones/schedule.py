"""One state of the site's schedule, indexed by time and by place."""

import numpy as np

from crowdtwin.ingest.schedules import HOLIDAY
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.state.situation import ScheduleEntry


class ScheduleIndex:
    def __init__(self, graph: ZoneGraph, entries: tuple[ScheduleEntry, ...]) -> None:
        self._graph = graph
        self.entries = entries
        self._start, self._end = np.array([(e.start, e.end) for e in entries], np.int64).reshape(-1, 2).T
        self.holidays = [(entry.start, entry.end) for entry in entries if _is_holiday(entry)]

    def updated(self, entries: tuple[ScheduleEntry, ...]) -> "ScheduleIndex":
        """The index of `entries`, which is this one unless they have changed."""
        return self if entries is self.entries else ScheduleIndex(self._graph, entries)

    def between(self, first: int, last: int) -> list[ScheduleEntry]:
        """The entries that overlap these times, ends included."""
        if not self.entries:
            return []
        return [self.entries[at] for at in np.flatnonzero((self._end >= first) & (self._start <= last))]

    def is_holiday(self, time: int) -> bool:
        return any(start < time <= end for start, end in self.holidays)

    def place(self, entry: ScheduleEntry) -> tuple[int | None, int | None]:
        """The index of an entry's zone and that of its door."""
        graph = self._graph
        zone = graph.zone_index.get(entry.zone or "")
        door = graph.door_index.get(entry.door or "")
        if entry.zone is None and entry.door is None and len(graph.zones) == 1:
            return 0, None
        return graph.zone_of(door) if zone is None and door is not None else zone, door

    def brings_people(self, entry: ScheduleEntry) -> bool:
        """Whether an entry is an event at a known zone or door."""
        return not _is_holiday(entry) and self.place(entry) != (None, None)


def _is_holiday(entry: ScheduleEntry) -> bool:
    return entry.kind.casefold() == HOLIDAY
