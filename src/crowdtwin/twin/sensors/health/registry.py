"""The counting lines and level sensors of a site, by door and zone: which are in use, and their faults."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.times import DAY, NEVER
from crowdtwin.twin.sensors.health.availability import Availability
from crowdtwin.twin.sensors.health.count_sensor import UNNAMED, CountSensor, missed_by_neighbours
from crowdtwin.twin.sensors.health.diagnosis import Diagnosis, FaultList, PlaceHealth, diagnose_counts
from crowdtwin.twin.site.site import Site

Place = tuple[str | None, str | None]  # a door or a zone
_Group = frozenset[str | None]

# All chosen.
_GAINS = (0.67, 1.5)  # beyond these a counter is broken, not biased
_MAX_REPLACED = 16  # sensors kept for one door or zone
_PROVEN = 8  # reports, after which a new sensor is taken to be permanent

_SKEWED = "The counter at {} counts far too {} people going {}, against the other counts: check its position."


class SensorRegistry:
    """Keeps `doors`, `zones` and the faults up to date for each place that is assessed."""

    def __init__(self, site: Site, devices: Mapping[str, Availability], faults: FaultList) -> None:
        self.doors = PlaceHealth(len(site.doors))
        self.zones = PlaceHealth(len(site.zones))
        self.revision = 0
        self.by_source: dict[str, list[CountSensor]] = {}
        self._site = site
        # Neighbours are the counters in use between the same two places, and form a group.
        self._group_of = {door.id: frozenset((door.into, door.from_zone)) for door in site.doors}
        self._members: dict[_Group, set[str]] = defaultdict(set)  # their keys
        self._group_heard: dict[_Group, int] = {}  # when any of them last reported
        self._reversed = {door.id for door in site.doors if (door.into or "") < (door.from_zone or "")}
        self._devices = devices
        self._faults = faults
        self._entries = {entry.id: entry for entry in site.settings.sources}
        self._index: dict[Place, int] = {(door.id, None): n for n, door in enumerate(site.doors)}
        self._index |= {(None, zone): n for n, zone in enumerate(site.zone_ids)}
        self._by_place: dict[Place, dict[tuple[str, str], CountSensor]] = {place: {} for place in self._index}

    def __iter__(self) -> Iterator[CountSensor]:
        return iter([sensor for sensors in self._by_place.values() for sensor in sensors.values()])

    def load(self, stored: list[CountSensor]) -> None:
        """Begin with the stored sensors that the site file still has, and the others that it lists."""
        for sensor in self:
            self._remove(sensor)
        self._group_heard = {}
        for sensor in stored:
            if entry := self._entries.get(sensor.source):
                mapped = entry.zone_of_area if sensor.door is None else entry.door_of_line
                is_kept = mapped.get(sensor.line) == (sensor.door or sensor.zone)
            else:
                is_kept = sensor.source in self._devices or not sensor.declared
            if is_kept and sensor.place in self._index:
                self._add(sensor)
        for entry in self._entries.values():
            for line, door in entry.door_of_line.items():
                self.get_or_add(entry.id, line, (door, None))
                unnamed = self.get(UNNAMED, "", (door, None))
                if unnamed and not unnamed.replaced and (entry.silence or entry.status):
                    self._migrate_door(unnamed)
            for area, zone in entry.zone_of_area.items():
                self.get_or_add(entry.id, area, (None, zone))

    def get(self, source: str, line: str, place: Place) -> CountSensor | None:
        return self._by_place[place].get((source, line))

    def get_or_add(self, source: str, line: str, place: Place) -> CountSensor:
        if (source, line) not in self._by_place[place]:
            self._add(CountSensor(source, line, *place, declared=source in self._devices))
        return self._by_place[place][source, line]

    def reporting(self, source: str, line: str, place: Place, time: int) -> CountSensor:
        """The sensor that has just reported.

        A new one takes the place of those that the site file does not list, until they are heard again:
        a live source that follows a file of past counts is no second counter. Beside a sensor that works,
        a failed one is replaced only once the new one has proved that it stays.
        """
        sensor = self.get_or_add(source, line, place)
        sensor.replaced = False
        if sensor.watched_since == NEVER:
            others = self._in_use(place)
            working = [one for one in others if one.key not in self._faults]
            sensor.watched_since = time
            self._replace(working or others, sensor)
        elif len(self._by_place[place]) > 1 and len(sensor.cadence.gaps) >= _PROVEN:
            failed = (one for one in self._in_use(place) if one.key in self._faults)
            self._replace([one for one in failed if one.cadence.last < sensor.cadence.first], sensor)
        self._update_group(sensor, time)
        return sensor

    def _replace(self, others: list[CountSensor], sensor: CountSensor) -> None:
        entry = self._entries.get(sensor.source)
        has_status = bool(entry and (entry.silence or entry.status or self._devices[entry.id].online))
        for other in others:
            if not other.declared and other.source != sensor.source:
                sensor.inherit(other, has_status=has_status)
                other.replaced = True
                self._update_group(other)
        replaced = [one for one in self._by_place[sensor.place].values() if one.replaced]
        for other in replaced[:-_MAX_REPLACED]:
            self._remove(other)

    def review(self, now: int, forget_before: int) -> None:
        """Judge every place. Forget spare unlisted sensors that are unheard since `forget_before`."""
        for sensor in self:
            is_old = sensor.cadence.heard and sensor.cadence.last < forget_before and not sensor.declared
            if is_old and (sensor.replaced or len(self._in_use(sensor.place)) > 1):
                self._remove(sensor)
        for place in self._by_place:
            self.assess(place, now)

    def assess(self, place: Place, now: int) -> None:
        diagnosed = []
        for sensor in self._by_place[place].values():
            if sensor.replaced:
                self._faults.clear(sensor.key)
                continue
            neighbours_heard = self._neighbours_heard(sensor)
            diagnosis = diagnose_counts(sensor, self._devices.get(sensor.source), now, neighbours_heard)
            self._faults.expect(diagnosis.due, now)
            if diagnosis.cause:
                self._faults.report(self._fault(sensor, diagnosis.cause))
            else:
                self._faults.clear(sensor.key)
            if sensor.cadence.heard:
                diagnosed.append((sensor, diagnosis))
        if place[0] is None:
            self.zones.set(self._index[place], self._best_count(diagnosed))
        else:
            self.doors.set(self._index[place], diagnosed)
        self.revision += 1

    def end_slot(
        self, time: int, length: int, usual: Numbers, in_use: NDArray[np.bool_], resting: NDArray[np.bool_]
    ) -> None:
        """Look for counters that are stuck at zero. See `HealthMonitor.check_counters`."""
        groups: dict[_Group, list[CountSensor]] = defaultdict(list)
        for door, key in self._group_of.items():
            groups[key] += self._in_use((door, None))
        door_traffic: dict[Place, float] = defaultdict(float)
        for sensor in chain.from_iterable(groups.values()):
            door_traffic[sensor.place] += sum(sensor.traffic)
        usuals = usual.tolist()
        uses = in_use.tolist()
        for group in groups.values():
            for sensor, by_neighbours in zip(group, missed_by_neighbours(group, self._reversed), strict=True):
                row = self._index[sensor.place]
                share = (sum(sensor.traffic) + 1) / (door_traffic[sensor.place] + 1)
                was_stuck = sensor.stuck
                sensor.end_slot(
                    time, by_neighbours, (share * usuals[row][0], share * usuals[row][1]), uses[row]
                )
                if time % DAY == 0:
                    sensor.decay_daily(working=sensor.key not in self._faults)
                is_closed = resting[row] and not sensor.cadence.period
                if is_closed:
                    sensor.cadence.closed_for += length
                if is_closed or sensor.stuck != was_stuck:
                    self.assess(sensor.place, time)

    def check_gains(self, gain: Numbers) -> None:
        for door, gains in zip(self._site.doors, gain.tolist(), strict=True):
            key = f"gain {door.id}"
            for way, one in zip(("in", "out"), gains, strict=True):
                if not _GAINS[0] <= one <= _GAINS[1]:
                    cause = _SKEWED.format(
                        self._site.display_names.door(door.id), "few" if one > 1 else "many", way
                    )
                    self._faults.report(SensorFault(door.id, cause, key))
                    break
            else:
                self._faults.clear(key)

    def _best_count(
        self, diagnosed: list[tuple[CountSensor, Diagnosis]]
    ) -> list[tuple[CountSensor, Diagnosis]]:
        """The sensors behind a zone's best count. The site file's areas add up; any other counts it whole."""
        areas = [pair for pair in diagnosed if pair[0].source in self._entries]
        wholes = [[pair] for pair in diagnosed if pair[0].source not in self._entries]
        counts = filter(None, [areas, *wholes])
        return max(counts, key=lambda pairs: min(diagnosis.valid_until for _, diagnosis in pairs), default=[])

    def _fault(self, sensor: CountSensor, cause: str) -> SensorFault:
        place = sensor.door or sensor.zone or ""
        names = self._site.display_names
        name = "The counter " + (
            f"in {names.zone(place)}" if sensor.door is None else f"at {names.door(place)}"
        )
        if sum(not one.replaced for one in self._by_place[sensor.place].values()) > 1:
            name += f" ({', '.join(filter(None, (sensor.source, sensor.line)))})"
        return SensorFault(place, f"{name} {cause}.", sensor.key, sensor.zone, sensor.source)

    def _in_use(self, place: Place) -> list[CountSensor]:
        return [
            one for one in self._by_place[place].values() if one.watched_since < NEVER and not one.replaced
        ]

    def _migrate_door(self, unnamed: CountSensor) -> None:
        """Hand a door of format 1 to its lines. They report on change, so it may be days until they do."""
        last = unnamed.cadence.last
        for entry in self._entries.values():
            for line in (line for line, door in entry.door_of_line.items() if door == unnamed.door):
                device = self._devices[entry.id]
                device.last_heard = max(device.last_heard, last)
                self.reporting(entry.id, line, unnamed.place, last).cadence.update(last, last, idle=False)
        self._remove(unnamed)

    def _update_group(self, sensor: CountSensor, heard: int = -NEVER) -> None:
        if sensor.door is None:
            return
        group = self._group_of[sensor.door]
        if sensor.replaced or sensor.watched_since == NEVER:
            self._members[group].discard(sensor.key)
        else:
            self._members[group].add(sensor.key)
            self._group_heard[group] = max(self._group_heard.get(group, -NEVER), sensor.cadence.last, heard)

    def _neighbours_heard(self, sensor: CountSensor) -> int:
        """When a working counter or a neighbour last reported; -NEVER if it has no neighbours."""
        if sensor.door is None or sensor.key in self._faults:
            return -NEVER
        group = self._group_of[sensor.door]
        return self._group_heard[group] if len(self._members[group]) > 1 else -NEVER

    def _add(self, sensor: CountSensor) -> None:
        self._by_place[sensor.place][sensor.source, sensor.line] = sensor
        self.by_source.setdefault(sensor.source, []).append(sensor)
        self._update_group(sensor)

    def _remove(self, sensor: CountSensor) -> None:
        del self._by_place[sensor.place][sensor.source, sensor.line]
        if others := [one for one in self.by_source.pop(sensor.source) if one is not sensor]:
            self.by_source[sensor.source] = others
        if sensor.door is not None:
            self._members[self._group_of[sensor.door]].discard(sensor.key)
        self._faults.clear(sensor.key)
