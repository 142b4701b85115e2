"""Every level sensor of a site.

A plain row gives a whole zone's count. The areas that the site file maps to one zone are parts of it, and
are added up once all are known.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np

from crowdtwin.base.records import stored
from crowdtwin.ingest.errors import quoted
from crowdtwin.ingest.times import MINUTE, NEVER
from crowdtwin.twin.sensors.clocks import COUNT_LIMITS, DeviceClock, update_clock
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import LevelRow, Levels
from crowdtwin.twin.state.tables import new_table

MAX_AREAS = 200_000  # chosen: of a site
_ADDED_WITHIN = 30 * MINUTE  # chosen: areas that report by the clock need not report together

_LEVEL_ROW = new_table(LevelRow, 0).dtype


@stored(
    source="source",
    area="area",
    zone="zone",
    clock="clock",
    count="count",
    stamp="stamp",
    time="time",
    received="received",
    retained="retained",
)
@dataclass(kw_only=True, slots=True)
class LevelSensor:
    source: str
    area: str  # the device's name for it; empty for plain rows
    zone: str
    clock: DeviceClock = field(default_factory=DeviceClock)
    count: float = 0.0  # the latest
    stamp: int = -NEVER  # its time by the device's clock
    time: int = -NEVER  # and by the twin's
    received: int = -NEVER
    retained: bool = False  # a broker had kept it, so it holds only while its source is online


class LevelProcessor:
    """Turns zones' and areas' counts into measurements, and reports them to the health monitor."""

    def __init__(self, site: Site, health: HealthMonitor, sensors: Iterable[LevelSensor] = ()) -> None:
        """`sensors` are from an earlier run. Those that the site no longer has are dropped."""
        self._health = health
        self._sensors = {(one.source, one.area, one.zone): one for one in sensors if not one.retained}
        self._parts: dict[str, list[LevelSensor]] = {}
        mapped = [(e.id, *pair) for e in site.settings.sources for pair in e.zone_of_area.items()]
        for source, area, zone in mapped:
            part = self._sensors.get((source, area, zone)) or LevelSensor(source=source, area=area, zone=zone)
            part.received = -NEVER - 1  # silence does not renew it: a change may have been missed
            self._parts.setdefault(zone, []).append(part)
        self._zones = zones = {zone: index for index, zone in enumerate(site.zone_ids)}
        kept = [one for one in self._sensors.values() if not one.area and one.zone in zones]
        kept += [part for parts in self._parts.values() for part in parts]
        self._sensors = {(one.source, one.area, one.zone): one for one in kept}

    @property
    def sensors(self) -> list[LevelSensor]:
        return list(self._sensors.values())

    def take(
        self, outcome: MessageOutcome, areas: Mapping[tuple[str, str], list[tuple[int, float]]]
    ) -> list[Levels]:
        """The zones' levels from one message's times and counts, by area and zone."""
        source = outcome.source
        received = outcome.received
        readings = []
        levels = []
        for (area, zone), rows in areas.items():
            if (sensor := self._sensors.get((source, area, zone))) is None:
                if len(self._sensors) >= MAX_AREAS:
                    outcome.reject(
                        f"zone {quoted(zone)}", f"a site takes {MAX_AREAS:,} level sensors", len(rows)
                    )
                    continue
                sensor = self._sensors[source, area, zone] = LevelSensor(source=source, area=area, zone=zone)
            rows.sort(key=itemgetter(0))
            clock = sensor.clock
            update_clock(clock, rows[-1][0], received, rows[-1][1], COUNT_LIMITS)
            parts = self._parts[zone] if area else ()
            for stamp, count in rows:
                if stamp == sensor.stamp and count == sensor.count and not clock.is_stopped:
                    outcome.repeats += 1
                    continue
                time = received if clock.is_stopped else min(stamp + clock.offset, received)
                is_latest = sensor.retained or not time < sensor.time <= received
                if is_latest:
                    self._hold(sensor, count, time, received, retained=False)
                    sensor.stamp = stamp
                readings.append((area, zone, time, count))
                if len(parts) < 2:
                    levels.append((self._zones[zone], time, count))
                elif is_latest and all(self._is_known(part, time, received) for part in parts):
                    levels.append((self._zones[zone], time, sum(part.count for part in parts)))
        outcome.counted += len(readings)
        if readings:
            self._health.record_levels(source, readings, received)
        return _batch(source, received, levels)

    def take_retained(self, outcome: MessageOutcome, area: str, zone: str, count: float) -> None:
        """Keep a level of unknown age until its source says that it is online."""
        outcome.counted += 1
        self._hold(
            self._sensors[outcome.source, area, zone],
            count,
            outcome.received,
            outcome.received,
            retained=True,
        )

    def release_retained(self, source: str, zones: Iterable[str], now: int) -> list[Levels]:
        """The levels that retained messages give, now that `source` may have come online."""
        levels = []
        for zone in zones:
            parts = self._parts[zone]
            waiting = [part for part in parts if part.retained and self._is_current(part, now)]
            for part in waiting:
                self._hold(part, part.count, now, now, retained=False)
                self._health.record_levels(part.source, [(part.area, zone, now, part.count)], now)
            if waiting and all(self._is_known(part, now, now) for part in parts):
                levels.append((self._zones[zone], now, sum(part.count for part in parts)))
        return _batch(source, now, levels)

    def _hold(self, sensor: LevelSensor, count: float, time: int, received: int, *, retained: bool) -> None:
        sensor.count = count
        sensor.time = time
        sensor.received = received
        sensor.retained = retained

    def _is_known(self, part: LevelSensor, time: int, now: int) -> bool:
        return self._is_current(part, now) or (not part.retained and abs(time - part.time) <= _ADDED_WITHIN)

    def _is_current(self, part: LevelSensor, now: int) -> bool:
        health = self._health
        return part.received >= health.unbroken_since(part.source) and health.is_current(part.source, now)


def _batch(source: str, received: int, levels: list[tuple[int, int, float]]) -> list[Levels]:
    levels.sort(key=itemgetter(1))
    return [Levels(source, received, np.array(levels, _LEVEL_ROW))] if levels else []
