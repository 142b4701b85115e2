"""One zone's head count, as the sum of the areas that sensors watch in it."""

from typing import NamedTuple

import numpy as np

from crowdtwin.ingest.observations import ZoneLevels
from crowdtwin.ingest.sources.readings import Level
from crowdtwin.ingest.times import MINUTE, NEVER
from crowdtwin.twin.sensors.pace import Pace
from crowdtwin.twin.sensors.source import Source

_ADDED_WITHIN = 30 * MINUTE  # areas that report by the clock need not report together

Area = tuple[str, str, float, int]  # its source and name, its people and their time


class _Count(NamedTuple):
    people: float
    time: int
    received: int
    was_retained: bool


class Room:
    def __init__(self, zone: str, areas: list[tuple[Source, str]]) -> None:
        self._zone, self._areas, self._pace = zone, areas, Pace()
        self._counts: dict[tuple[Source, str], _Count] = {}

    def state_dict(self) -> list[Area]:
        heard = [(area, count) for area, count in self._counts.items() if not count.was_retained]
        return [(source.id, name, count.people, count.time) for (source, name), count in heard]

    def load_state(self, areas: list[Area]) -> None:
        """They add up with the other areas' next counts. Silence does not renew them: news may be missed."""
        known = {(source.id, name): (source, name) for source, name in self._areas}
        for source, name, people, time in areas:
            if area := known.get((source, name)):
                self._counts[area] = _Count(people, time, -NEVER - 1, was_retained=False)

    def count(self, source: Source, level: Level, time: int, now: int) -> ZoneLevels | None:
        """The zone's count, if all of its areas are known."""
        if not self.hold(source, level, time, now, was_retained=False):
            return None
        is_known = all(self._stands(area, now) or self._is_recent(area, time) for area in self._areas)
        return self._sum(source, time, now) if is_known else None

    def hold(self, source: Source, level: Level, time: int, now: int, *, was_retained: bool) -> bool:
        """Keep a level, unless a later one is known."""
        known = self._counts.get((source, level.zone))
        if known and not known.was_retained and time < known.time <= now:
            return False
        self._counts[source, level.zone] = _Count(level.count, time, now, was_retained)
        return True

    def restate(self, now: int) -> ZoneLevels | None:
        """The count once more, while every area's silence means that it has not changed."""
        if self._pace.is_due(now) and all(self._stands(area, now) for area in self._areas):
            return self._sum(self._areas[0][0], now, now)
        return None

    def _stands(self, area: tuple[Source, str], now: int) -> bool:
        source, known = area[0], self._counts.get(area)
        return known is not None and known.received >= source.unbroken_since and source.stands(now)

    def _is_recent(self, area: tuple[Source, str], time: int) -> bool:
        known = self._counts.get(area)
        return known is not None and not known.was_retained and abs(time - known.time) <= _ADDED_WITHIN

    def _sum(self, source: Source, time: int, now: int) -> ZoneLevels:
        people = np.array([sum(count.people for count in self._counts.values())], float)
        time = self._pace.stamp(time)
        return ZoneLevels(
            source=source.id, time=time, received=now, zones=np.array([self._zone]), counts=people
        )
