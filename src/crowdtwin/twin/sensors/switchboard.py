"""Every source of a site: payloads in, observations out. Like the engine, it has no clock and does no I/O."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo

import msgspec

from crowdtwin.base.records import packed, stored, unpacked
from crowdtwin.ingest.observations import Decoded, Observation, Rejection
from crowdtwin.ingest.sources.catalogue import Report, read_payload
from crowdtwin.ingest.sources.clock import DeviceClock
from crowdtwin.ingest.sources.paths import Paths
from crowdtwin.ingest.sources.payload import Payload
from crowdtwin.ingest.sources.readings import Crossings, Level, Reading, Sightings, Status
from crowdtwin.twin.sensors.doorways import Books, Doorway
from crowdtwin.twin.sensors.rooms import Area, Room
from crowdtwin.twin.sensors.source import Source
from crowdtwin.twin.sensors.views import View
from crowdtwin.twin.settings.sources import SourceEntry
from crowdtwin.twin.state.memory import Memory

RETAINED = "the broker had retained it, so its age is unknown: publish without the retain flag"

_SECTION = "sources"
_MOST_CAUSES = 20  # for one message and source


class _Availability(msgspec.Struct):
    state: str


@stored(now="now", crossings="crossings", levels="levels", clocks="clocks")
@dataclass
class Trail:
    """What a message did to the books, so that it can be done again after a crash. It holds no positions."""

    now: int = 0
    crossings: list[tuple[str, int, Crossings]] = field(default_factory=list)  # with source and time
    levels: list[tuple[str, int, Level]] = field(default_factory=list)
    clocks: dict[str, DeviceClock] = field(default_factory=dict)  # of the sources that counted

    def note(self, source: Source, time: int, reading: Reading) -> None:
        if isinstance(reading, Crossings):
            self.crossings.append((source.id, time, reading))
        elif isinstance(reading, Level):
            self.levels.append((source.id, time, reading))
        else:
            return
        self.clocks[source.id] = source.count_clock


class Switchboard:
    def __init__(self, entries: Sequence[SourceEntry], timezone: tzinfo) -> None:
        self._timezone = timezone
        self.sources = [Source(entry) for entry in entries]
        self.trail = Trail()  # of the latest message
        self._by_id = {source.id: source for source in self.sources}
        lines: defaultdict[str, list[tuple[Source, str]]] = defaultdict(list)
        areas: defaultdict[str, list[tuple[Source, str]]] = defaultdict(list)
        for source in self.sources:
            for line, door in source.door_of_line.items():
                lines[door].append((source, line))
            for area, zone in source.zone_of_area.items():
                areas[zone].append((source, area))
        self._doorways = {door: Doorway(door, its) for door, its in lines.items()}
        self._rooms = {zone: Room(zone, its) for zone, its in areas.items()}
        self._views = {source: View(source) for source in self.sources if source.entry.is_placed}

    def take(
        self, sources: Iterable[Source], body: bytes, *, now: int, topic: str = "", retained: bool = False
    ) -> Decoded:
        """Take a message for the sources that listen where it came. No payload makes it raise."""
        self.trail = Trail(now)
        reports: dict[tuple[str, Paths | None], Report] = {}
        observations: list[Observation] = []
        rejections: list[Rejection] = []
        for source in sources:
            how = name, paths = source.entry.format, source.entry.paths
            if how not in reports:
                reports[how] = read_payload(name, Payload(body, topic, self._timezone, paths))
            faults = list(reports[how].faults)
            observations += self._observe(source, reports[how], now, retained, faults)
            causes = list(dict.fromkeys(faults))[:_MOST_CAUSES]
            rejections += [Rejection(source=source.id, place="message", cause=cause) for cause in causes]
        return Decoded(tuple(sorted(observations, key=lambda one: one.time)), tuple(rejections))

    def take_status(self, sources: Iterable[Source], body: bytes, *, now: int) -> None:
        """Take a message on the sources' `status` topic: a word, or JSON with it as `state`."""
        word = body[:100].decode(errors="replace")
        with suppress(msgspec.DecodeError):
            word = msgspec.json.decode(word, type=_Availability).state
        for source in sources:
            source.note_status(Status(online=word.strip().lower() == "online"), now)

    def restate(self, now: int) -> list[Observation]:
        """What the silence of sources says. Call it about twice a second."""
        parts: list[Doorway | Room | View] = [*self._doorways.values(), *self._rooms.values()]
        return [said for part in (*parts, *self._views.values()) if (said := part.restate(now))]

    def state_dict(self) -> Memory:
        """Each line's last totals and messages, so that a restart neither loses nor repeats anyone."""
        parts = {
            "doors": {door: doorway.books for door, doorway in self._doorways.items()},
            "rooms": {zone: room.state_dict() for zone, room in self._rooms.items()},
            "heard": {source.id: (source.heard_at, source.count_clock) for source in self.sources},
        }
        return Memory(
            {_SECTION: {name: packed(part) for name, part in parts.items()}} if self.sources else {}
        )

    def load_state(self, memory: Memory) -> None:
        if not (stored := memory.section(_SECTION)):
            return
        for door, books in unpacked(stored["doors"], dict[str, Books]).items():
            if door in self._doorways:
                self._doorways[door].load_state(books)
        for zone, areas in unpacked(stored["rooms"], dict[str, list[Area]]).items():
            if zone in self._rooms:
                self._rooms[zone].load_state(areas)
        for name, heard in unpacked(stored["heard"], dict[str, tuple[int, DeviceClock]]).items():
            if source := self._by_id.get(name):
                source.heard_at, source.count_clock = heard

    def retrace(self, trail: Trail) -> None:
        """Bring recalled books up to date with a later message, as far as the site still has its lines."""
        for name, time, crossings in trail.crossings:
            if (source := self._by_id.get(name)) and crossings.line in source.door_of_line:
                with suppress(ValueError):  # it was garbled the first time too
                    self._observation(source, crossings, time, trail.now)
        for name, time, level in trail.levels:
            if (source := self._by_id.get(name)) and (zone := source.zone_of_area.get(level.zone)):
                self._rooms[zone].load_state([(name, level.zone, level.count, time)])
        for name, clock in trail.clocks.items():
            if source := self._by_id.get(name):
                source.heard_at, source.count_clock = trail.now, clock

    def _observe(
        self, source: Source, report: Report, now: int, retained: bool, faults: list[str]
    ) -> Iterator[Observation]:
        own = [reading for reading in report.readings if source.owns(reading)]
        if not retained and own:
            source.hear(now)
        readings = list(source.select(own, now, faults))
        if retained:
            self._hold(source, readings, now, faults)
            return
        for time, reading in source.on_time(readings, now):
            self.trail.note(source, time, reading)
            try:
                if observation := self._observation(source, reading, time, now):
                    yield observation
            except ValueError as error:
                faults.append(str(error))

    def _observation(self, source: Source, reading: Reading, time: int, now: int) -> Observation | None:
        match reading:
            case Crossings():
                return self._doorways[source.door_of_line[reading.line]].count(source, reading, time, now)
            case Level():
                return self._rooms[source.zone_of_area[reading.zone]].count(source, reading, time, now)
            case Sightings():
                return self._views[source].see(reading, time, now)
        return None

    def _hold(self, source: Source, readings: list[Reading], now: int, faults: list[str]) -> None:
        """A retained level is the present one for as long as its device is online."""
        for reading in readings:
            if isinstance(reading, Level) and source.entry.status:
                room = self._rooms[source.zone_of_area[reading.zone]]
                room.hold(source, reading, now, now, was_retained=True)
            else:
                faults.append(RETAINED)
