"""Every level sensor of a site.

A plain row gives a whole zone's count. The areas that the site file maps to one zone are parts of it, and
are added up once all are known.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from crowdtwin.base.records import stored
from crowdtwin.ingest.errors import quoted
from crowdtwin.ingest.times import MINUTE, NEVER
from crowdtwin.twin.sensors.clocks import COUNT_LIMITS, DeviceClock
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.counts import LevelMeasurement

MAX_AREAS = 200_000  # chosen: of a site
_ADDED_WITHIN = 30 * MINUTE  # chosen: areas that report by the clock need not report together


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
        zones = set(site.zone_ids)
        kept = [one for one in self._sensors.values() if not one.area and one.zone in zones]
        kept += [part for parts in self._parts.values() for part in parts]
        self._sensors = {(one.source, one.area, one.zone): one for one in kept}

    @property
    def sensors(self) -> list[LevelSensor]:
        return list(self._sensors.values())

    def take(
        self, outcome: MessageOutcome, area: str, zone: str, rows: Sequence[tuple[int, float]]
    ) -> list[LevelMeasurement]:
        """The zone's levels from one message's times and counts for `area`."""
        source = outcome.source
        received = outcome.received
        if (sensor := self._sensors.get((source, area, zone))) is None:
            if len(self._sensors) >= MAX_AREAS:
                outcome.reject(f"zone {quoted(zone)}", f"a site takes {MAX_AREAS:,} level sensors", len(rows))
                return []
            sensor = self._sensors[source, area, zone] = LevelSensor(source=source, area=area, zone=zone)
        rows = sorted(rows, key=lambda row: row[0])
        clock = sensor.clock
        clock.update(rows[-1][0], received, rows[-1][1], COUNT_LIMITS)
        measurements = []
        for stamp, count in rows:
            if (stamp, count) == (sensor.stamp, sensor.count) and not clock.is_stopped:
                outcome.repeats += 1
                continue
            outcome.counted += 1
            time = received if clock.is_stopped else min(stamp + clock.offset, received)
            is_latest = sensor.retained or not time < sensor.time <= received
            if is_latest:
                self._hold(sensor, count, time, received, retained=False)
                sensor.stamp = stamp
            self._health.record_level(source, area, zone, time, received, count)
            parts = self._parts[zone] if area else ()
            if len(parts) < 2:
                total = count
            elif is_latest and all(self._is_known(part, time, received) for part in parts):
                total = sum(part.count for part in parts)
            else:
                continue
            measurements.append(
                LevelMeasurement(source=source, zone=zone, time=time, received=received, count=total)
            )
        return measurements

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

    def release_retained(self, source: str, zones: Iterable[str], now: int) -> list[LevelMeasurement]:
        """The levels that retained messages give, now that `source` may have come online."""
        measurements = []
        for zone in zones:
            parts = self._parts[zone]
            waiting = [part for part in parts if part.retained and self._is_current(part, now)]
            for part in waiting:
                self._hold(part, part.count, now, now, retained=False)
                self._health.record_level(part.source, part.area, zone, now, now, part.count)
            if waiting and all(self._is_known(part, now, now) for part in parts):
                total = sum(part.count for part in parts)
                measurements.append(
                    LevelMeasurement(source=source, zone=zone, time=now, received=now, count=total)
                )
        return measurements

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
