"""The counting lines and level sensors of a site, by door and zone: which are in use, and their faults."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers, Records
from crowdtwin.base.records import stored
from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.sensors.health.assessment import (
    HEALTHY,
    OFFLINE,
    assess_places,
    mark_arrivals,
    record_levels,
)
from crowdtwin.twin.sensors.health.availability import Availability
from crowdtwin.twin.sensors.health.count_sensor import UNNAMED, CountSensor, SensorRow, end_slot
from crowdtwin.twin.sensors.health.diagnosis import COUNT_CAUSES, FaultList, offline_cause
from crowdtwin.twin.sensors.health.places import NONE, PlaceHealth, PlaceRow
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.tables import grown, load_stored, new_table, row_of, to_stored

Place = tuple[str | None, str | None]  # a door or a zone

# Both chosen.
_GAINS = (0.67, 1.5)  # beyond these a counter is broken, not biased
_MAX_REPLACED = 16  # sensors kept for one door or zone

_SKEWED = "The counter at {} counts far too {} people going {}, against the other counts: check its position."
_NO_SENSORS = np.zeros(0, np.intp)


@stored(source="source", line="line", door="door", zone="zone")
@dataclass(frozen=True, slots=True)
class SensorName:
    source: str
    line: str  # or area; empty for plain rows
    door: str | None
    zone: str | None

    @property
    def place(self) -> Place:
        return self.door, self.zone

    @property
    def key(self) -> str:
        """Its identity among faults."""
        return repr((self.door, self.zone, self.source, self.line))


class SensorRegistry:
    """Keeps `doors`, `zones` and the faults up to date for each place that is assessed.

    Attributes:
        table: a `SensorRow` for each sensor, whose index stands for it. Adding a sensor may replace it.
        places: a `PlaceRow` for each door, and then each zone.
        removals: counts the sensors removed, whose indices are given to others.
    """

    def __init__(self, site: Site, devices: Mapping[str, Availability], faults: FaultList) -> None:
        self.table = new_table(SensorRow, 0)
        self.names: dict[int, SensorName] = {}
        self.places = new_table(PlaceRow, len(site.doors) + len(site.zones))
        self.doors = PlaceHealth(self.places[: len(site.doors)])
        self.zones = PlaceHealth(self.places[len(site.doors) :])
        self.revision = 0
        self.removals = 0
        self.by_source: dict[str, Indices] = {}
        self._site = site
        self._devices = devices
        self._faults = faults
        self._entries = {entry.id: entry for entry in site.settings.sources}
        self._index: dict[Place, int] = {(door.id, None): n for n, door in enumerate(site.doors)}
        self._index |= {(None, zone): n for n, zone in enumerate(site.zone_ids, len(site.doors))}
        self._by_place: dict[Place, dict[tuple[str, str], int]] = {place: {} for place in self._index}
        self._free: list[int] = []
        self._members: dict[int, set[int]] = defaultdict(set)  # the counters in use, by group
        self._skewed: set[int] = set()  # doors
        groups: dict[frozenset[str | None], int] = {}
        doors = self.doors.table
        doors["group"] = [
            groups.setdefault(frozenset((d.into, d.from_zone)), n) for n, d in enumerate(site.doors)
        ]
        doors["is_reversed"] = [(door.into or "") < (door.from_zone or "") for door in site.doors]

    def heard(self) -> tuple[list[SensorName], Records]:
        """The names and the stored rows of those that have reported."""
        is_heard = (self.table["cadence"]["first"] != NEVER).tolist()
        indices = [
            index for sensors in self._by_place.values() for index in sensors.values() if is_heard[index]
        ]
        return [self.names[index] for index in indices], to_stored(self.table[indices], CountSensor)

    def load(self, names: Sequence[SensorName], stored: Records) -> None:
        """Begin with those of `heard` that the site file still has, and the others that it lists."""
        for index in list(self.names):
            self._remove(index)
        self.places["group_heard"] = -NEVER
        rows = new_table(SensorRow, len(names))
        load_stored(rows, CountSensor, stored)
        for name, row in zip(names, rows, strict=True):
            if entry := self._entries.get(name.source):
                mapped = entry.zone_of_area if name.door is None else entry.door_of_line
                is_kept = mapped.get(name.line) == (name.door or name.zone)
            else:
                is_kept = name.source in self._devices or not row["declared"]
            if is_kept and name.place in self._index:
                self._add(name, row)
        for entry in self._entries.values():
            for line, door in entry.door_of_line.items():
                self.get_or_add(entry.id, line, (door, None))
                unnamed = self._by_place[door, None].get((UNNAMED, ""))
                if (
                    unnamed is not None
                    and not self.table["replaced"][unnamed]
                    and (entry.silence or entry.status)
                ):
                    self._migrate_door(unnamed)
            for area, zone in entry.zone_of_area.items():
                self.get_or_add(entry.id, area, (None, zone))

    def get_or_add(self, source: str, line: str, place: Place) -> int:
        index = self._by_place[place].get((source, line))
        if index is None:
            row = new_table(SensorRow, 1)
            row["declared"] = source in self._devices
            index = self._add(SensorName(source, line, *place), row[0])
        return index

    def of_source(self, source: str) -> Indices:
        return self.by_source.get(source, _NO_SENSORS)

    def reporting(self, sensors: Indices, times: NDArray[np.int64]) -> None:
        """These sensors are about to report for these times.

        A new one takes the place of those that the site file does not list, until they are heard again:
        a live source that follows a file of past counts is no second counter. Beside a sensor that works,
        a failed one is replaced only once the new one has proved that it stays.
        """
        is_arriving = np.empty(len(sensors), bool)
        if not mark_arrivals(self.table, self.places, sensors, is_arriving):
            return
        table = self.table
        arriving, firsts = np.unique(sensors[is_arriving], return_index=True)
        was_replaced = table["replaced"][arriving]
        table["replaced"][arriving] = False
        for index, time, is_back in zip(
            arriving.tolist(), times[is_arriving][firsts], was_replaced, strict=True
        ):
            others = self._in_use(self.names[index].place)
            failed = [other for other in others if table["cause"][other] != HEALTHY]
            if table["watched_since"][index] == NEVER:
                table["watched_since"][index] = time
                self._replace([other for other in others if other not in failed] or others, index)
            elif not is_back:
                cadences = table["cadence"]
                self._replace(
                    [one for one in failed if cadences["last"][one] < cadences["first"][index]], index
                )
            self._update_group(index)

    def follow(self, source: str) -> None:
        """Copy to its sensors what a declared source has said of itself."""
        device = self._devices[source]
        table = self.table
        sensors = self.of_source(source)
        unchanged_until = device.unchanged_until()
        table["unchanged_until"][sensors] = -NEVER if unchanged_until is None else unchanged_until
        table["source_downtime"][sensors] = device.downtime
        table["is_awaited"][sensors] = device.last_heard >= device.lines_due
        table["offline_since"][sensors] = NEVER
        for index in sensors.tolist() if device.outages else ():
            if outage := device.outage(self.names[index].line, table["active_at"][index]):
                table["offline_since"][index] = outage.since

    def review(self, now: int, forget_before: int) -> None:
        """Judge every place. Forget spare unlisted sensors that are unheard since `forget_before`."""
        table = self.table
        last = table["cadence"]["last"]
        for index in np.flatnonzero((last > -NEVER) & (last < forget_before) & ~table["declared"]).tolist():
            if table["replaced"][index] or len(self._in_use(self.names[index].place)) > 1:
                self._remove(index)
        for source in self._devices.keys() & self.by_source.keys():
            self.follow(source)
        self._assess_places(np.arange(len(self.places)), now)

    def assess(self, sensors: Indices, now: int) -> None:
        """Judge the places of these sensors."""
        if len(sensors):
            self._assess_places(self.table["place"][sensors], now)

    def end_slot(self, time: int, length: int, usual: Numbers, in_use: Mask, is_normal: bool) -> None:
        """Look for counters that are stuck at zero. See `HealthMonitor.check_counters`."""
        changed = np.empty(len(usual), bool)
        if end_slot(self.table, self.doors.table, time, length, usual, in_use, is_normal, changed):
            self._assess_places(np.flatnonzero(changed), time)

    def check_gains(self, gain: Numbers) -> None:
        ways = ((gain < _GAINS[0]) | (gain > _GAINS[1])).ravel().nonzero()[0].tolist()
        skewed = {way // 2: way % 2 for way in reversed(ways)}
        for door in self._skewed.difference(skewed):
            self._faults.clear(f"gain {self._site.doors[door].id}")
        self._skewed = set(skewed)
        for door, way in sorted(skewed.items()):
            name = self._site.doors[door].id
            shown = self._site.display_names.door(name)
            cause = _SKEWED.format(shown, "few" if gain[door, way] > 1 else "many", ("in", "out")[way])
            self._faults.report(SensorFault(name, cause, f"gain {name}"))

    def _assess_places(self, places: Indices, now: int) -> None:
        due, news = assess_places(self.table, self.places, places, now)
        self._faults.expect(due, now)
        self.revision += 1
        if not news:
            return
        sensors = np.flatnonzero(self.table["has_news"])
        self.table["has_news"][sensors] = False
        for index, cause in zip(sensors.tolist(), self.table["cause"][sensors].tolist(), strict=True):
            if cause == HEALTHY:
                self._faults.clear(self.names[index].key)
            else:
                self._faults.report(self._fault(index, cause))

    def _fault(self, index: int, code: int) -> SensorFault:
        sensor = self.names[index]
        if code == OFFLINE:
            outage = self._devices[sensor.source].outage(sensor.line, self.table["active_at"][index])
            assert outage
            cause = offline_cause(outage)
        else:
            cause = COUNT_CAUSES[code]
        place = sensor.door or sensor.zone or ""
        names = self._site.display_names
        name = "The counter " + (
            f"in {names.zone(place)}" if sensor.door is None else f"at {names.door(place)}"
        )
        replaced = self.table["replaced"]
        if sum(not replaced[other] for other in self._by_place[sensor.place].values()) > 1:
            name += f" ({', '.join(filter(None, (sensor.source, sensor.line)))})"
        return SensorFault(place, f"{name} {cause}.", sensor.key, sensor.zone, sensor.source)

    def _in_use(self, place: Place) -> list[int]:
        return [index for index in self._by_place[place].values() if self._is_in_use(index)]

    def _is_in_use(self, index: int) -> bool:
        return bool(self.table["watched_since"][index] < NEVER and not self.table["replaced"][index])

    def _replace(self, others: list[int], index: int) -> None:
        """A sensor takes over what was learned of those that it replaces."""
        name = self.names[index]
        entry = self._entries.get(name.source)
        has_status = bool(entry and (entry.silence or entry.status or self._devices[entry.id].online))
        for other in others:
            source = self.names[other].source
            if self.table["declared"][other] or source == name.source:
                continue
            new = row_of(self.table, index)
            old = row_of(self.table, other)
            new.watched_since = min(new.watched_since, old.watched_since)
            new.traffic = old.traffic
            new.usual_max = old.usual_max
            # An unnamed one was this very sensor, but format 1 made up a period for a source with a status.
            if source == UNNAMED and not has_status:
                new.cadence = old.cadence
            old.replaced = True
            self._update_group(other)
        replaced = [other for other in self._by_place[name.place].values() if self.table["replaced"][other]]
        for other in replaced[:-_MAX_REPLACED]:
            self._remove(other)

    def _migrate_door(self, unnamed: int) -> None:
        """Hand a door of format 1 to its lines. They report on change, so it may be days until they do."""
        place = self.names[unnamed].place
        last = int(self.table["cadence"]["last"][unnamed])
        for entry in self._entries.values():
            for line in (line for line, door in entry.door_of_line.items() if door == place[0]):
                device = self._devices[entry.id]
                device.last_heard = max(device.last_heard, last)
                sensors = np.array([self.get_or_add(entry.id, line, place)])
                self.reporting(sensors, np.array([last]))
                record_levels(self.table, sensors, np.array([last]), np.zeros(1), last)
                self._update_group(sensors[0])
        self._remove(unnamed)

    def _update_group(self, index: int) -> None:
        group = int(self.places["group"][self.table["place"][index]])
        if group == NONE:
            return
        if self._is_in_use(index):
            self._members[group].add(index)
            heard = self.places["group_heard"]
            heard[group] = max(heard[group], self.table["cadence"]["last"][index])
        else:
            self._members[group].discard(index)
        self.places["group_size"][group] = len(self._members[group])

    def _add(self, name: SensorName, row: np.void) -> int:
        index = self._free.pop() if self._free else len(self.names)
        self.table = grown(self.table, SensorRow, index + 1)
        self.table[index] = row
        self.table["place"][index] = self._index[name.place]
        self.table["is_part"][index] = name.source in self._entries
        self.names[index] = name
        self._by_place[name.place][name.source, name.line] = index
        self.by_source[name.source] = np.append(self.of_source(name.source), index)
        self._link(name.place)
        self._update_group(index)
        return index

    def _remove(self, index: int) -> None:
        name = self.names.pop(index)
        self.table["replaced"][index] = True
        self._update_group(index)
        del self._by_place[name.place][name.source, name.line]
        self._link(name.place)
        sensors = self.by_source.pop(name.source)
        if len(sensors) > 1:
            self.by_source[name.source] = sensors[sensors != index]
        self.table[index] = new_table(SensorRow, 1)[0]
        self._free.append(index)
        self.removals += 1
        self._faults.clear(name.key)

    def _link(self, place: Place) -> None:
        """Chain a place's sensors, for the kernels to follow."""
        chain = [*self._by_place[place].values(), NONE]
        self.places["first_sensor"][self._index[place]] = chain[0]
        self.table["following"][chain[:-1]] = chain[1:]
