"""When a site and its zones are open, and what kind of day it is.

It joins the site file's `hours` and `calendar` with the schedule's closures and kinds of day. Times are
microseconds since the epoch, and every span includes its start but not its end.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crowdtwin.base.arrays import Mask, Names
from crowdtwin.ingest.schedules import CLOSURES, DAY_KINDS, HOLIDAY
from crowdtwin.ingest.times import from_datetime, to_datetime
from crowdtwin.twin.site.settings.calendar import CalendarPeriod, parse_hours
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.zone_facts import enclosing_zones

ORDINARY = ""  # the kind of a day that has none

_HOLIDAY_RULE = 7  # of `parse_hours`


class Dated(Protocol):
    """What the calendar reads of a schedule entry."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def kind(self) -> str: ...
    @property
    def zone(self) -> str | None: ...
    @property
    def door(self) -> str | None: ...


class _Span(NamedTuple):
    start: int
    end: int
    kind: str


class _Rules(NamedTuple):
    """Of the site or of one zone. Places with equal rules are worked out once."""

    hours: str | None
    periods: tuple[CalendarPeriod, ...]
    spans: tuple[_Span, ...]  # of the periods' and the schedule's kinds, the longest first


class SiteCalendar:
    """Immutable: make a new one when the schedule changes. A place with no hours is always open."""

    def __init__(self, site: Site, schedule: Iterable[Dated] = ()) -> None:
        self._timezone = site.timezone
        settings = site.settings
        periods = [*settings.calendar, *(period for zone in site.zones for period in zone.calendar)]
        self._kinds = {*CLOSURES, *DAY_KINDS, *(period.kind.casefold() for period in periods if period.kind)}
        spans: dict[str | None, list[_Span]] = defaultdict(list)
        for entry in filter(self.describes, schedule):
            if entry.door is None:
                spans[entry.zone].append(_Span(entry.start, entry.end, entry.kind.casefold()))
        self._site = self._rules(settings.hours, settings.calendar, spans[None])
        own = {
            index: self._rules(zone.hours, zone.calendar, spans[zone.id])
            for index, zone in enumerate(site.zones)
            if zone.hours or zone.calendar or zone.id in spans
        }
        around = enclosing_zones(site) if own else {}
        self._zone_ids = site.zone_ids
        self._zones: dict[tuple[_Rules, ...], list[int]] = defaultdict(
            list
        )  # by their rules, the site's first
        for zone in range(len(site.zones)):
            chain = [own[place] for place in (*reversed(around.get(zone, ())), zone) if place in own]
            self._zones[self._site, *chain].append(zone)
        self.is_blank = not own and not any(self._site)  # always open, and every day ordinary

    @property
    def kinds_of_day(self) -> list[str]:
        """Those that some day has, of the site or of a zone."""
        every = (self._site, *(rules for chain in self._zones for rules in chain))
        return sorted({span.kind for rules in every for span in rules.spans} - CLOSURES)

    def describes(self, entry: Dated) -> bool:
        """Whether a schedule entry is a closure or a kind of day, rather than a crowd."""
        return entry.kind.casefold() in self._kinds

    def is_open(self, time: int, zone: str | None = None) -> bool:
        """Whether the site, or one of its zones, is open."""
        if zone is None:
            return bool(self.open_site([time])[0])
        return bool(self.open_zones([time])[self._zone_ids.index(zone), 0])

    def open_zones(self, times: ArrayLike) -> Mask:
        """[zone, time]. A zone is open while it, every zone round it and the site all are."""
        at = np.asarray(times, np.int64)
        is_open = np.ones((len(self._zone_ids), len(at)), bool)
        for chain, zones in self._zones.items():
            is_open[zones] = self._is_open(chain, at)
        return is_open

    def open_site(self, times: ArrayLike) -> Mask:
        """[time]"""
        return self._is_open((self._site,), np.asarray(times, np.int64))

    def during(self, hours: str, times: ArrayLike) -> Mask:
        """[time]: within other hours than the opening hours, by the site's clock and its holidays."""
        at = np.asarray(times, np.int64)
        holidays = _of_kinds((self._site,), {HOLIDAY})
        return _within(self._opening(_Rules(hours, (), ()), holidays, int(at.min()), int(at.max())), at)

    def closures(self, times: ArrayLike) -> Mask:
        """[zone, time]: closed by a dated closure, as against its weekly hours."""
        at = np.asarray(times, np.int64)
        is_closed = np.zeros((len(self._zone_ids), len(at)), bool)
        for chain, zones in self._zones.items():
            is_closed[zones] = _within(_of_kinds(chain, CLOSURES), at)
        return is_closed

    def day_kinds(self, times: ArrayLike, zone: str | None = None) -> Names:
        """[time]: the kind of day in lower case, or ORDINARY.

        Where periods overlap the shortest holds, so exams may lie within term. A zone's own come first.
        """
        at = np.asarray(times, np.int64)
        chain: Sequence[_Rules] = (self._site,)
        if zone is not None:
            index = self._zone_ids.index(zone)
            chain = next(rules for rules, zones in self._zones.items() if index in zones)
        kinds = np.full(len(at), ORDINARY, object)
        for span in (span for rules in chain for span in rules.spans if span.kind not in CLOSURES):
            kinds[(span.start <= at) & (at < span.end)] = span.kind
        return kinds.astype(str)

    def _rules(self, hours: str | None, periods: tuple[CalendarPeriod, ...], spans: list[_Span]) -> _Rules:
        dated = [
            _Span(self._time(one.first, 0), self._time(one.last or one.first, 24 * 60), one.kind.casefold())
            for one in periods
            if one.kind
        ]
        return _Rules(hours, periods, tuple(sorted(dated + spans, key=lambda span: span.start - span.end)))

    def _is_open(self, chain: Sequence[_Rules], times: NDArray[np.int64]) -> Mask:
        is_open = ~_within(_of_kinds(chain, CLOSURES), times)
        holidays = _of_kinds(chain, {HOLIDAY})
        for rules in chain:
            if len(times) and (rules.hours or rules.periods):
                is_open &= _within(self._opening(rules, holidays, int(times.min()), int(times.max())), times)
        return is_open

    def _opening(self, rules: _Rules, holidays: list[_Span], first: int, last: int) -> Iterator[_Span]:
        """The open spans of the days that reach into these times."""
        day = to_datetime(first, self._timezone).date() - timedelta(days=1)
        while self._time(day, 0) <= last:
            special = [period for period in rules.periods if period.hours and period.covers(day)]
            period = min(special, key=lambda one: (one.last or one.first) - one.first, default=None)
            week = parse_hours((period.hours if period else rules.hours) or "24/7")
            noon = self._time(day, 12 * 60)
            is_holiday = any(span.start <= noon < span.end for span in holidays)
            for start, end in week[_HOLIDAY_RULE if is_holiday else day.weekday()]:
                yield _Span(self._time(day, start), self._time(day, end), ORDINARY)
            day += timedelta(days=1)

    def _time(self, day: date, minutes: int) -> int:
        """So many minutes after the day's midnight, by the local clock."""
        midnight = datetime(day.year, day.month, day.day, tzinfo=self._timezone)
        return from_datetime(midnight + timedelta(minutes=minutes))


def _of_kinds(chain: Sequence[_Rules], kinds: frozenset[str] | set[str]) -> list[_Span]:
    return [span for rules in chain for span in rules.spans if span.kind in kinds]


def _within(spans: Iterable[_Span], times: NDArray[np.int64]) -> Mask:
    """[time]: in any of the spans, which may overlap."""
    starts, ends = np.sort(np.array([span[:2] for span in spans], np.int64).reshape(-1, 2), axis=0).T
    inside: Mask = starts.searchsorted(times, "right") > ends.searchsorted(times, "right")
    return inside
