"""Each sensor's latest message, for the set-up page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from crowdtwin.ingest.observations import DeviceReport, DoorCounts
from crowdtwin.ingest.sources.readings import Crossings, Point, Sightings, Stream
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.sensors.ledger import SourceHealth
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.rows import numbers

# The numbers below are chosen, not fitted.
_MAX_SHOWN = 500  # people of one frame: enough to line up with the walls
_MAX_LINES = 100  # names kept for one source
_STALE = 5 * SECOND


@dataclass(frozen=True, kw_only=True)
class LineActivity:
    """The latest figures, as the device gave them."""

    entered: float
    left: float
    running_total: bool


@dataclass(frozen=True, kw_only=True)
class DoorActivity(LineActivity):
    ago: float  # s
    source: str
    line: str | None  # None for the twin's own message


@dataclass(frozen=True, kw_only=True)
class SensorActivity:
    ago: float | None  # s
    lines: tuple[str, ...]  # by the device's own names
    counts: dict[str, LineActivity]  # by line
    rejection: str | None  # the cause of the latest


@dataclass(frozen=True, kw_only=True)
class RecentActivity:
    doors: dict[str, DoorActivity]
    sensors: dict[str, SensorActivity]
    zones: dict[str, float | None]  # people
    tracks: dict[str, Point]  # of the source that was asked for, in its own units, before any placement


class ActivityMonitor:
    def __init__(self, site: Site) -> None:
        self._entries = {entry.id: entry for entry in site.settings.sources}
        self._door_ids = frozenset(door.id for door in site.doors)
        self._doors: dict[str, tuple[int, DoorActivity]] = {}  # with when it came
        self._lines: dict[str, dict[str, Crossings]] = {source: {} for source in self._entries}
        self._sighted: dict[str, tuple[int, Sightings]] = {}

    def take(self, _engine: object, items: Sequence[object]) -> None:
        """A tap on the engine's input, which is as the devices gave it."""
        for item in items:
            if isinstance(item, DeviceReport):
                self._take_report(item)
            elif isinstance(item, DoorCounts):
                for door, *people in zip(
                    item.doors.tolist(), item.entered.tolist(), item.left.tolist(), strict=True
                ):
                    if door in self._door_ids:
                        self._note(door, item, None, people, item.running_total)

    def heard(self, snapshot: Snapshot, now: int, tracks_of: str | None) -> RecentActivity:
        doors = self._doors.copy()
        sources = {name: SourceHealth(id=name) for name in self._entries} | {
            one.id: one for one in snapshot.sources
        }
        return RecentActivity(
            doors={door: replace(last, ago=(now - time) / SECOND) for door, (time, last) in doors.items()},
            sensors={name: self._sensor(source, now) for name, source in sources.items()},
            zones=dict(zip(snapshot.zones, numbers(snapshot.occupancy.value, 1), strict=True)),
            tracks=self._tracks(tracks_of or "", now),
        )

    def _take_report(self, report: DeviceReport) -> None:
        entry = self._entries[report.source]
        lines = self._lines[report.source]
        for one in report.crossings:
            # A device may send its totals, and then an empty interval or a single event.
            if len(lines) < _MAX_LINES or one.line in lines:
                lines[one.line] = max(one, lines.get(one.line, one), key=lambda reading: reading.stream)
            if door := entry.door_of_line.get(one.line):
                last = lines.get(one.line, one)
                people = [last.left, last.entered] if entry.inverts(one.line) else [last.entered, last.left]
                self._note(door, report, one.line, people, last.stream is Stream.TOTALS)
        for sightings in (*report.sightings, *report.changes):
            self._sighted[report.source] = report.received, sightings

    def _note(
        self,
        door: str,
        message: DoorCounts | DeviceReport,
        line: str | None,
        people: list[float],
        is_total: bool,
    ) -> None:
        entered, left = people
        heard = DoorActivity(
            ago=0, source=message.source, line=line, entered=entered, left=left, running_total=is_total
        )
        self._doors[door] = message.received, heard

    def _sensor(self, source: SourceHealth, now: int) -> SensorActivity:
        lines = self._lines.get(source.id, {}).copy()
        return SensorActivity(
            ago=None if source.last_heard is None else (now - source.last_heard) / SECOND,
            lines=tuple(lines),
            counts={
                name: LineActivity(
                    entered=one.entered, left=one.left, running_total=one.stream is Stream.TOTALS
                )
                for name, one in lines.items()
            },
            rejection=source.recent_rejections[-1].cause if source.recent_rejections else None,
        )

    def _tracks(self, name: str, now: int) -> dict[str, Point]:
        sighted = self._sighted.get(name)
        if sighted is None or sighted[0] < now - _STALE:
            return {}
        return dict(zip(sighted[1].ids[:_MAX_SHOWN], sighted[1].points, strict=False))
