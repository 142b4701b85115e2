"""What the sensors have last said, as the set-up page shows it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from crowdtwin.ingest.observations import DoorCounts
from crowdtwin.ingest.sources.readings import Point
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.engine.rows import numbers
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.sensors.source import Source
from crowdtwin.twin.site.site import Site

_MOST_SHOWN = 500  # people of one frame: enough to line up with the walls
_STALE = 5 * SECOND


@dataclass(frozen=True, kw_only=True)
class DoorHeard:
    ago: float  # s
    source: str
    entered: float
    left: float
    running_total: bool


@dataclass(frozen=True, kw_only=True)
class SensorHeard:
    ago: float | None  # s
    lines: tuple[str, ...]  # by the device's own names
    rejection: str | None  # the cause of the latest


@dataclass(frozen=True, kw_only=True)
class Heard:
    doors: dict[str, DoorHeard]
    sensors: dict[str, SensorHeard]
    zones: dict[str, float | None]  # people
    tracks: dict[str, Point]  # of the source that was asked for, in its own units, before any placement


class Hearing:
    def __init__(self, site: Site, sources: Iterable[Source]) -> None:
        self._sources = {source.id: source for source in sources}
        self._doors = frozenset(door.id for door in site.doors)
        self._counts: dict[str, tuple[DoorCounts, int]] = {}  # with the door's row

    def take(self, _engine: object, items: Sequence[object]) -> None:
        """A tap on the engine's input."""
        for item in items:
            if isinstance(item, DoorCounts):
                rows = enumerate(item.doors.tolist())
                self._counts.update((door, (item, row)) for row, door in rows if door in self._doors)

    def heard(self, snapshot: Snapshot, now: int, tracks_of: str | None) -> Heard:
        return Heard(
            doors={door: self._door(*last, now) for door, last in self._counts.copy().items()},
            sensors=self._sensors(snapshot, now),
            zones=dict(zip(snapshot.zones, numbers(snapshot.occupancy.value, 1), strict=True)),
            tracks=self._tracks(tracks_of or "", now),
        )

    def _door(self, counts: DoorCounts, row: int, now: int) -> DoorHeard:
        # A source's silence is passed on as counts of nobody, which are no message.
        source = self._sources.get(counts.source)
        return DoorHeard(
            ago=(now - (source.heard_at if source else counts.received)) / SECOND,
            source=counts.source,
            entered=float(counts.entered[row]),
            left=float(counts.left[row]),
            running_total=counts.running_total,
        )

    def _sensors(self, snapshot: Snapshot, now: int) -> dict[str, SensorHeard]:
        health, heard = {one.id: one for one in snapshot.sources}, {}
        for name in health | self._sources:
            source, known = self._sources.get(name), health.get(name)
            last = source.heard_at if source else health[name].last_heard
            heard[name] = SensorHeard(
                ago=None if last in (None, -NEVER) else (now - (last or 0)) / SECOND,
                lines=tuple(source.lines_heard.copy()) if source else (),
                rejection=known.recent_rejections[-1].cause if known and known.recent_rejections else None,
            )
        return heard

    def _tracks(self, name: str, now: int) -> dict[str, Point]:
        sighted = self._sources[name].last_sighted if name in self._sources else None
        if sighted is None or sighted[0] < now - _STALE:
            return {}
        return dict(zip(sighted[1].ids[:_MOST_SHOWN], sighted[1].points, strict=False))
