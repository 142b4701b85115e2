"""The site's schedule file, as an action for the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.schedules import read_schedule
from crowdtwin.ingest.times import DAY
from crowdtwin.twin.engine.actions import check_action
from crowdtwin.twin.engine.locations import LocationReader
from crowdtwin.twin.engine.timetables import SiteTimetable
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import Schedule, ScheduleEntry

LOOKAHEAD = 30 * DAY  # of entries that are loaded, beyond the time that is asked for; chosen


@dataclass(frozen=True)
class LoadedSchedule:
    received: int
    entries: tuple[ScheduleEntry, ...] = ()
    rejections: tuple[Rejection, ...] = ()

    def action(self, before: Sequence[ScheduleEntry] = ()) -> Schedule:
        """What has changed since the entries of an earlier loading, so that live changes to others stand."""
        unchanged = set(before)
        ids = {entry.id for entry in self.entries}
        return Schedule(
            received=self.received,
            by="the schedule file",
            entries=tuple(entry for entry in self.entries if entry not in unchanged),
            cancel=tuple(entry.id for entry in before if entry.id not in ids and entry.end >= self.received),
        )


def load_schedule(site: Site, now: int, until: int | None = None) -> LoadedSchedule:
    """Read the site's schedule file and its GTFS timetables.

    Args:
        site: the site; one without a schedule gives no entries.
        now: the earliest time of interest, in microseconds since the epoch.
        until: entries are read up to a month past this, and calls some days; by default `now`.

    Returns:
        The entries that fit the site, and a rejection for each other row. Submit its `action()`.

    Raises:
        InputError: a file cannot be read.
    """
    loaded = load_schedule_file(site, now, until)
    for feed in site.settings.gtfs:
        timetable = SiteTimetable(site, feed)
        calls, rejections = timetable.calls(now, until)
        loaded = LoadedSchedule(
            now, (*loaded.entries, *timetable.entries(calls)), (*loaded.rejections, *rejections)
        )
    return loaded


def load_schedule_file(site: Site, now: int, until: int | None = None) -> LoadedSchedule:
    """Like `load_schedule`, without the timetables."""
    if site.settings.schedule is None:
        return LoadedSchedule(now)
    path = site.folder / site.settings.schedule
    zones, doors = (
        {name.casefold(): name for name in ids} for ids in (site.zone_ids, (d.id for d in site.doors))
    )
    bookings = read_schedule(path, site.timezone, now - DAY, (until or now) + LOOKAHEAD, [*zones, *doors])
    entries: dict[str, dict[ScheduleEntry, None]] = {}
    rejections = list(bookings.rejections)
    locations = LocationReader(site)
    for place, booking in bookings.rows:
        for entry in _placed(ScheduleEntry(**booking), site, doors, locations):
            try:
                check_action(site, Schedule(received=now, entries=(entry,)))
            except InputError as error:
                rejections.append(Rejection(source=path.name, place=place, cause=str(error)))
            else:
                entries.setdefault(entry.id, {})[entry] = None  # a row that is given twice is one entry
    numbered = (
        replace(entry, id=f"{name}#{number}") if number > 1 else entry
        for name, alike in entries.items()
        for number, entry in enumerate(alike, 1)
    )
    return LoadedSchedule(now, tuple(numbered), tuple(rejections))


def _placed(
    entry: ScheduleEntry, site: Site, doors: Mapping[str, str], locations: LocationReader
) -> list[ScheduleEntry]:
    """An entry for each zone that its place names, or for that door. An unknown place is left as it is."""
    if not entry.zone or entry.zone in site.zone_ids:
        return [entry]
    name = entry.zone.casefold()
    if name in doors and entry.door is None and name not in map(str.casefold, site.zone_ids):
        return [replace(entry, zone=None, door=doors[name])]
    shares = locations.shares(entry.zone) or {entry.zone: 1.0}
    return [
        replace(entry, zone=zone, people=entry.people and entry.people * share)
        for zone, share in shares.items()
    ]
