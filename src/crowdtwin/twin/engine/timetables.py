"""A site's GTFS timetables, as entries of its schedule."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.ingest.gtfs.reader import read_timetable
from crowdtwin.ingest.gtfs.timetable import Call, Timetable
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import DAY, microseconds, to_datetime
from crowdtwin.twin.engine.actions import MAX_SCHEDULE_ENTRIES
from crowdtwin.twin.site.settings.gtfs import GtfsFeed, StopPlace
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import ScheduleEntry

DAYS_AHEAD = 3  # of calls that are loaded: a day of forecasts, and a margin; chosen
ENTRY_PREFIX = "gtfs:"  # of the entries' ids, before the feed's own


class SiteTimetable:
    """One feed's timetable, with its stops placed on the site. Raises InputError if it cannot be read."""

    def __init__(self, site: Site, feed: GtfsFeed) -> None:
        self._feed = feed
        self.timetable = read_timetable(site.folder / feed.timetable, [place.stop for place in feed.stops])
        self._places = _places(self.timetable, feed)
        routes = Counter(self.timetable.routes[trip.route].vehicle for trip in self.timetable.trips.values())
        self._usual_vehicle = max(routes, key=routes.__getitem__, default="train")

    def calls(self, now: int, until: int | None = None) -> tuple[list[Call], list[Rejection]]:
        """The calls from a day before `now` to some days after `until`, and what was left out of them."""
        last = (until or now) + DAYS_AHEAD * DAY
        calls: list[Call] = []
        remarks = list(self.timetable.rejections)
        # Week by week, so that a long replay keeps its earliest calls and never expands more than it keeps.
        for first in range(now - DAY, last, 7 * DAY):
            week = self.timetable.calls(first, min(first + 7 * DAY, last))
            placed = (c for c in week if c.stop in self._places and (c.arrival > first or not calls))
            calls += list(islice(placed, MAX_SCHEDULE_ENTRIES + 1))
            if len(calls) > MAX_SCHEDULE_ENTRIES:
                cause = f"it has over {MAX_SCHEDULE_ENTRIES:,} calls, and is cut off after {self._day(first)}"
                return calls[:MAX_SCHEDULE_ENTRIES], [self._remark(cause), *remarks]
        if not any(call.departure >= now for call in calls):
            days = f"from {self._day(now)} to {self._day(last)}"
            remarks.insert(0, self._remark(f"nothing calls at the site's stops {days}: is it out of date?"))
        return calls, remarks

    def entries(self, calls: Iterable[Call]) -> Iterator[ScheduleEntry]:
        """Those of the calls that are at a place on the site."""
        dwell = microseconds(self._feed.dwell)
        for call in calls:
            if place := self._places.get(call.stop):
                # People board before a first departure, and alight after any other arrival.
                start = min(call.arrival, call.departure - dwell) if call.is_origin else call.arrival
                yield ScheduleEntry(
                    id=entry_prefix(self._feed) + call.id,
                    start=start,
                    end=max(call.departure, start + dwell),
                    kind=call.vehicle or self._usual_vehicle,
                    title=call.title,
                    zone=place.zone,
                    door=place.door,
                )

    def _day(self, time: int) -> str:
        return str(to_datetime(time, self.timetable.timezone).date())

    def _remark(self, cause: str) -> Rejection:
        return Rejection(source=self._feed.timetable, place="its calendar", cause=cause, rows=0)


def entry_prefix(feed: GtfsFeed) -> str:
    return f"{ENTRY_PREFIX}{feed.id}:"


def _places(timetable: Timetable, feed: GtfsFeed) -> dict[str, StopPlace]:
    """By stop. A platform's own place comes before its station's."""
    places: dict[str, StopPlace] = {}
    for place in sorted(
        feed.stops, key=lambda p: (timetable.stops[p.stop].station != p.stop, bool(p.platform))
    ):
        stops = [stop for stop in timetable.stops.values() if place.stop in (stop.id, stop.station)]
        codes = sorted({stop.platform for stop in stops} - {""})
        if place.platform and place.platform not in codes:
            raise InputError(
                f"{feed.timetable}: stop {quoted(place.stop)} has no platform {quoted(place.platform)}: "
                + suggest(place.platform, codes)
            )
        places |= {stop.id: place for stop in stops if place.platform in (None, stop.platform)}
    return places
