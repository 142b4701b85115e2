"""Telling the twin what is going on."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.schedules import default_end
from crowdtwin.ingest.times import parse_time
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.actions.order import Order, Stamp
from crowdtwin.twin.service.schema import Name, RequestBody
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import HeadCount, Mode, Schedule, ScheduleEntry, SetDoor, SetMode

Time = Annotated[float | str, Field(description="Seconds since the epoch, or ISO 8601.")]


class ModeOrder(Order):
    """Set the site's mode."""

    name = "mode"

    mode: Mode

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> SetMode:
        return SetMode(mode=self.mode, **stamp)


class DoorOrder(Order):
    """Give the real state of a door, a staircase, an escalator or a lift."""

    name = "door"

    door: Name
    state: Passage

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> SetDoor:
        return SetDoor(door=self.door, state=self.state, **stamp)


class HeadCountOrder(Order):
    """Give a zone's true count, which overrules its counters and teaches the twin their bias."""

    name = "head-count"

    zone: Name
    count: float

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> HeadCount:
        return HeadCount(zone=self.zone, count=self.count, **stamp)


class EntryChange(RequestBody):
    """A new entry, or the keys that change in a known one. An entry that is moved keeps its length."""

    id: Annotated[str, Field(min_length=1, max_length=500)]
    start: Time | None = None
    end: Time | None = None
    kind: Name = "event"
    title: Annotated[str, Field(max_length=500)] = ""
    zone: Name | None = None
    door: Name | None = None
    people: float | None = None

    def applied(self, site: Site, entry: ScheduleEntry | None) -> ScheduleEntry:
        if self.start is None and entry is None:
            raise ValueError("it is not in the schedule, so it needs a `start`")
        entry = entry or ScheduleEntry(id=self.id, start=0, end=0)
        start = entry.start if self.start is None else parse_time(str(self.start), site.timezone)
        end = (
            start + entry.end - entry.start if self.end is None else parse_time(str(self.end), site.timezone)
        )
        if end == start:
            end = default_end(
                self.kind if "kind" in self.model_fields_set else entry.kind, start, site.timezone
            )
        given: dict[str, Any] = self.model_dump(exclude_unset=True) | {"start": start, "end": end}
        return replace(entry, **given)


class ScheduleOrder(Order):
    """Add, move or cancel entries of the schedule. If one is faulty, nothing changes."""

    name = "schedule"

    entries: tuple[EntryChange, ...] = ()
    cancel: tuple[str, ...] = ()

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> Schedule:
        schedule = {entry.id: entry for entry in snapshot.situation.schedule}
        for change in self.entries:
            try:
                schedule[change.id] = change.applied(site, schedule.get(change.id))
            except ValueError as error:
                raise InputError(f"entry {quoted(change.id)}: {error}") from None
        if strangers := [name for name in self.cancel if name not in schedule]:
            raise InputError(f"entry {quoted(strangers[0])} is not in the schedule")
        entries = tuple(schedule[change.id] for change in self.entries)
        return Schedule(entries=entries, cancel=self.cancel, **stamp)
