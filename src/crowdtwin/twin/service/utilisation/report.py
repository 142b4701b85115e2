"""Work out a utilisation report from the stored usage."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.ingest.times import HOUR, MINUTE, TimeForm
from crowdtwin.twin.estimation.usage.table import QUARTER
from crowdtwin.twin.service.store.usage import UsageReader
from crowdtwin.twin.service.utilisation.areas import ReportAreas
from crowdtwin.twin.service.utilisation.figures import (
    AreaUsage,
    DayUsage,
    HourUsage,
    PeriodUsage,
    PlaceUsage,
    UsageFigures,
    UtilisationReport,
    ratio,
    share,
    usage_figures,
)
from crowdtwin.twin.service.utilisation.periods import WEEKDAYS, LocalSlots, Period, local_date, parse_date
from crowdtwin.twin.service.utilisation.sums import PeriodSums, Sum, add_up
from crowdtwin.twin.site.calendar import SiteCalendar
from crowdtwin.twin.site.site import Site

Against = Literal["previous", "year", "none"]

# All chosen.
_DEFAULT_DAYS = 28
_COMPARED_UP_TO = 92  # days, for which the period before is shown unasked
_MAX_UNTIMED = 0.5  # of the crossings, as in daily totals, above which no hour's footfall is given
_BETTER_KNOWN = 0.01  # by which a whole's own count must beat its parts'
_WHOLE_DAY = 0.9  # of the best watched day's share, from which a day counts towards the footfall per day

_BOOKING_SUMS = [Sum.BOOKED, Sum.BOOKED_KNOWN, Sum.BOOKED_EMPTY, Sum.UNBOOKED_USED]


@dataclass(frozen=True, kw_only=True)
class ReportQuery:
    """As users give it. An empty text leaves the choice to the report."""

    zone: str = ""
    storey: str = ""
    first: str = ""  # a date; by default four weeks before the last
    last: str = ""  # by default the last day with counts
    days: str = ""  # parts of the week and kinds of day, with commas between
    against: Against | Literal[""] = ""
    against_first: str = ""
    against_last: str = ""
    against_days: str = ""


class Reporter:
    """Makes reports from one moment of the stored usage.

    Args:
        site: as it is now. Its opening hours, calendar and capacities apply to the whole past.
        reader: the stored usage.
        now: the present, in microseconds since the epoch.
    """

    def __init__(self, site: Site, reader: UsageReader, now: int) -> None:
        self.areas = ReportAreas(site, reader.columns)
        self.calendar = SiteCalendar(site, reader.dated())
        self._site = site
        self._reader = reader
        self._now = now
        self._form = TimeForm(site.timezone)
        start, end = reader.span() or (now, now + 1)
        end = max(end - QUARTER, start + 1) if end < now else end  # a row at midnight ends the day before
        self.counted = [local_date(min(time, now), site.timezone) for time in (start, end - 1)]  # first, last

    def report(self, query: ReportQuery) -> UtilisationReport:
        """Raises InputError."""
        subject = self.areas.find(query.zone, query.storey)
        last = parse_date("to", query.last) if query.last else self.counted[1]
        first = last - timedelta(_DEFAULT_DAYS - 1)
        if query.first:
            first = parse_date("from", query.first)
            last = last if query.last else max(first, last)
        elif first < self.counted[0] <= last:
            first = self.counted[0]
        period = Period(first, last, _names(query.days))
        other = _compared_with(period, query)
        against = self._usage(subject, other) if other else None
        is_asked = query.against or query.against_first or query.against_last or query.against_days
        if against and not (is_asked or against.summary.known or against.summary.footfall):
            against = None
        return UtilisationReport(
            site=self._site.display_names.site,
            timezone=self._site.settings.timezone,
            made=str(self._form(self._now - self._now % MINUTE)),
            period=self._usage(subject, period),
            against=against,
        )

    def _usage(self, subject: int, period: Period) -> PeriodUsage:
        area = self.areas.all[subject]
        slots = LocalSlots.of(period, self._site.timezone)
        noons = np.array(period.midnights(self._site.timezone)[:-1]) + 12 * HOUR
        kinds = self.calendar.day_kinds(noons, area.id if area.kind == "zone" else None)
        picked = period.picked(kinds, self.calendar.kinds_of_day) & (noons - 12 * HOUR <= self._now)
        sums = add_up(
            self._reader,
            self.areas,
            subject,
            calendar=self.calendar,
            slots=slots,
            picked=picked[slots.day],
            now=self._now,
        )
        best = self._best_column(self.areas.zone_index[area.id], sums) if area.kind == "zone" else subject
        if best != subject:
            return self._usage(best, period)
        rows = _Rows(self.areas, subject, sums, slots, self._form)
        dates = [
            DayUsage(**vars(figures), date=day, day_kind=kind)
            for day, kind, figures, is_picked in zip(
                period.dates, kinds.tolist(), rows.grouped(slots.day, len(period)), picked, strict=True
            )
            if is_picked
        ]
        inside = self.areas.inside(subject)
        holders = set(filter(self.areas.inside, inside))
        storeys = [at for at, one in enumerate(self.areas.all) if one.kind == "storey"]
        outermost_first = sorted(
            holders, key=lambda zone: (len(self.areas.columns.enclosing.get(zone, ())), zone)
        )
        wholes = [self._best_column(zone, sums) for zone in outermost_first]
        wholes += storeys * (area.kind == "site" and len(storeys) > 1)
        return PeriodUsage(
            first=period.first,
            last=period.last,
            days=period.days,
            summary=rows.of_area(subject),
            footfall_per_day=_footfall_per_day(dates, local_date(self._now, self._site.timezone)),
            wholes=[*map(rows.of_area, wholes)],
            rooms=sorted((rows.of_area(zone) for zone in inside if zone not in holders), key=_rank),
            dates=dates,
            hours=rows.hours((period.first.weekday() + slots.day) % len(WEEKDAYS)),
            places=rows.places(),
        )

    def _best_column(self, zone: int, sums: PeriodSums) -> int:
        """A whole is the sum of its parts, unless a sensor of its own knows more."""
        summed = self.areas.sum_of.get(zone, zone)
        own, parts = (share(*sums.by_area[[Sum.ROOM_KNOWN, Sum.ROOM_OPEN], at]) or 0 for at in (zone, summed))
        return zone if own > parts + _BETTER_KNOWN else summed


class _Rows:
    """Turns a period's sums into the report's rows."""

    def __init__(
        self, areas: ReportAreas, subject: int, sums: PeriodSums, slots: LocalSlots, form: TimeForm
    ) -> None:
        self._areas = areas
        self._subject = subject
        self._sums = sums
        self._slots = slots
        self._form = form

    def of_area(self, at: int) -> AreaUsage:
        """Its bookings and its time over capacity are those of all zones in it."""
        areas = self._areas
        area = areas.all[at]
        by_area = self._sums.by_area
        sums = by_area[:, at].copy()
        zones = areas.members(at)
        booked = [zone for zone in zones if by_area[Sum.BOOKED, zone]]
        sums[_BOOKING_SUMS] = by_area[np.ix_(_BOOKING_SUMS, booked)].sum(axis=1)
        sums[Sum.OVER] = by_area[Sum.OVER, zones].sum()
        figures = self._figures(
            at, sums, self._sums.peak[at], self._sums.peak_slot[at], is_bookable=bool(booked)
        )
        return AreaUsage(**vars(figures), **area._asdict())

    def grouped(self, groups: Indices, count: int) -> list[UsageFigures]:
        """The subject's figures for each group of slots."""
        sums = np.array([np.bincount(groups, by_slot, count) for by_slot in self._sums.by_slot])
        peaks = self._sums.slot_peak
        rising = np.lexsort((-np.arange(len(peaks)), peaks))  # so a group's first peak is written last
        highest = np.zeros(count, np.intp)
        highest[groups[rising]] = rising
        return [
            self._figures(self._subject, column, peaks[slot], slot, is_bookable=False)
            for column, slot in zip(sums.T, highest.tolist(), strict=True)
        ]

    def hours(self, weekdays: Indices) -> list[HourUsage]:
        """Those in which it was ever open: of each weekday, and then of all days."""
        hour = self._slots.hour
        cells = [*self.grouped(24 * weekdays + hour, 24 * len(WEEKDAYS)), *self.grouped(hour, 24)]
        _, entered, left, untimed = self._sums.by_place @ abs(
            self._areas.inward[[self._subject]].toarray()[0]
        )
        if untimed > _MAX_UNTIMED * (entered + left):
            cells = [replace(cell, footfall=None, footfall_known=0) for cell in cells]
        return [
            HourUsage(
                **vars(cell),
                weekday=(*WEEKDAYS, None)[at // 24],
                hour=at % 24,
                footfall_per_hour=ratio(cell.footfall or 0, cell.open_hours * (cell.footfall_known or 0)),
            )
            for at, cell in enumerate(cells)
            if cell.open_hours
        ]

    def places(self) -> list[PlaceUsage]:
        areas = self._areas
        open_seconds = self._sums.by_area[Sum.OPEN, self._subject]
        places = []
        for at in areas.places(self._subject):
            watched, entered, left, _ = self._sums.by_place[:, at].tolist()
            is_known = bool(watched or entered or left)
            name = areas.columns.ids.places[at]
            place = PlaceUsage(
                id=name,
                name=areas.site.display_names.door(name),
                entered=round(entered, 2) if is_known else None,
                left=round(left, 2) if is_known else None,
                known=share(watched, float(open_seconds)),
            )
            places.append(place)
        return sorted(places, key=lambda place: -(place.entered or 0) - (place.left or 0))

    def _figures(
        self, area: int, sums: Numbers, peak: float, slot: int, *, is_bookable: bool
    ) -> UsageFigures:
        return usage_figures(
            sums,
            float(peak),
            str(self._form(self._slots.start + int(slot) * QUARTER)),
            capacity=self._areas.all[area].capacity,
            has_doors=bool(self._areas.has_doors[area]),
            is_bookable=is_bookable,
        )


def _compared_with(period: Period, query: ReportQuery) -> Period | None:
    other = replace(period, days=_names(query.against_days) or period.days)
    if query.against == "none":
        return None
    if query.against_first:
        first = parse_date("against_from", query.against_first)
        last = first + timedelta(len(period) - 1)
        return replace(other, first=first, last=parse_date("against_to", query.against_last or str(last)))
    if query.against_last:
        last = parse_date("against_to", query.against_last)
        return replace(other, first=last - timedelta(len(period) - 1), last=last)
    if query.against == "year":
        return other.a_year_earlier()
    if query.against_days and not query.against:
        return other
    return other.previous() if query.against or len(period) <= _COMPARED_UP_TO else None


def _footfall_per_day(days: list[DayUsage], today: date) -> float | None:
    """Today, and a day that was watched only in part, would show as a fall against another period."""
    counted = [day for day in days if day.open_hours and day.footfall is not None]
    ended = [day for day in counted if day.date < today] or counted
    least = _WHOLE_DAY * max((day.footfall_known or 0 for day in ended), default=0)
    footfalls = [day.footfall or 0 for day in ended if (day.footfall_known or 0) >= least]
    return ratio(sum(footfalls), len(footfalls))


def _names(days: str) -> tuple[str, ...]:
    return tuple(name for part in days.casefold().split(",") if (name := part.strip()))


def _rank(room: AreaUsage) -> tuple[bool, bool, float]:
    """By share of capacity; then those without a capacity, by their mean; and last those never known."""
    return room.mean is None, room.mean_share is None, -(room.mean_share or room.mean or 0)
