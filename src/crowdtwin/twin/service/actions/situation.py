"""Telling the twin what is going on."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.times import parse_time
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plan import Lift, Link
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.actions.order import Order, Stamp
from crowdtwin.twin.service.wire import Headcount, Name, Request, known
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import HeadCount, Mode, Schedule, ScheduleEntry, SetDoor, SetMode

MOST_ENTRIES = 100_000  # in the schedule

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
        return SetDoor(door=known("door", self.door, passages(site)), state=self.state, **stamp)


class HeadCountOrder(Order):
    """Give a zone's true count, which overrules its counters and teaches the twin their bias."""

    name = "head-count"

    zone: Name
    count: Headcount

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> HeadCount:
        return HeadCount(zone=known("zone", self.zone, site.zone_ids), count=self.count, **stamp)


class EntryChange(Request):
    """A new entry, or the keys that change in a known one. An entry that is moved keeps its length."""

    id: Annotated[str, Field(min_length=1, max_length=500)]
    start: Time | None = None
    end: Time | None = None
    kind: Name = "event"
    title: Annotated[str, Field(max_length=500)] = ""
    zone: Name | None = None
    door: Name | None = None
    people: Headcount | None = None

    def applied(self, site: Site, entry: ScheduleEntry | None) -> ScheduleEntry:
        if self.start is None and entry is None:
            raise ValueError("it is not in the schedule, so it needs a `start`")
        entry = entry or ScheduleEntry(id=self.id, start=0, end=0)
        start = entry.start if self.start is None else parse_time(str(self.start), site.timezone)
        end = (
            start + entry.end - entry.start if self.end is None else parse_time(str(self.end), site.timezone)
        )
        if end < start:
            raise ValueError("it ends before it starts")
        if self.zone:
            known("zone", self.zone, site.zone_ids)
        if self.door:
            known("door", self.door, [door.id for door in site.doors])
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
        if self.entries and len(schedule) > MOST_ENTRIES:
            raise InputError(f"the schedule would have over {MOST_ENTRIES:,} entries")
        entries = tuple(schedule[change.id] for change in self.entries)
        return Schedule(entries=entries, cancel=self.cancel, **stamp)


def passages(site: Site) -> list[str]:
    """The ids of all that can be opened and closed."""
    ways = (*site.plan.of(Link), *site.plan.of(Lift)) if site.plan else ()
    return [door.id for door in site.doors] + [way.id for way in ways]
