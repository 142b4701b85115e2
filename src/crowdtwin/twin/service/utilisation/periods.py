"""Runs of the site's local days, which have 23 or 25 hours when the clocks change."""

from calendar import monthrange
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo
from typing import Self

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Names
from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.ingest.times import DAY, from_datetime, to_datetime
from crowdtwin.twin.estimation.usage.table import QUARTER
from crowdtwin.twin.service.store.usage import KEPT_DAYS
from crowdtwin.twin.site.calendar import ORDINARY

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
PARTS_OF_WEEK = {"weekdays": range(5), "weekends": range(5, 7)} | {
    name: range(day, day + 1) for day, name in enumerate(WEEKDAYS)
}
NO_KIND = "ordinary"  # how users name a day that the calendar gives no kind

_YEARS = range(1910, 2200)  # so that the period before any other has times too
_SLOTS_AN_HOUR = 4


@dataclass(frozen=True)
class Period:
    """From `first` to `last`, both included. `days` picks parts of the week and kinds of day among them."""

    first: date
    last: date
    days: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.last < self.first:
            raise InputError(f"the period starts on {self.first}, after its last day, {self.last}")
        if len(self) > KEPT_DAYS:
            raise InputError(f"the period has {len(self):,} days: give up to {KEPT_DAYS:,}")

    def __len__(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def dates(self) -> list[date]:
        return [self.first + timedelta(day) for day in range(len(self))]

    def previous(self) -> Self:
        """As many days, or whole months, just before it."""
        last = self.first - timedelta(1)
        if self.first.day != 1 or self.last.day != monthrange(self.last.year, self.last.month)[1]:
            return replace(self, first=self.first - timedelta(len(self)), last=last)
        start, end = (12 * day.year + day.month - 1 for day in (self.first, self.last))
        year, month = divmod(2 * start - end - 1, 12)
        return replace(self, first=date(year, month + 1, 1), last=last)

    def a_year_earlier(self) -> Self:
        """By 52 weeks, so that the weekdays match."""
        return replace(self, first=self.first - timedelta(weeks=52), last=self.last - timedelta(weeks=52))

    def midnights(self, timezone: tzinfo) -> list[int]:
        """The start of each day, and the end of the last."""
        return [midnight(self.first + timedelta(day), timezone) for day in range(len(self) + 1)]

    def picked(self, kinds: Names, known_kinds: Sequence[str]) -> Mask:
        """[day]: it is in one of the parts of the week, and of one of the kinds, that `days` names."""
        for name in self.days:
            if name not in (choices := [*PARTS_OF_WEEK, NO_KIND, *known_kinds]):
                raise InputError(f"there is no kind of day {quoted(name)}: {suggest(name, choices)}")
        weekdays = [day for name in self.days for day in PARTS_OF_WEEK.get(name, ())] or range(7)
        wanted = [ORDINARY if name == NO_KIND else name for name in self.days if name not in PARTS_OF_WEEK]
        return np.isin([day.weekday() for day in self.dates], weekdays) & np.isin(kinds, wanted or kinds)


@dataclass(frozen=True)
class LocalSlots:
    """The quarter hours of a period."""

    start: int
    day: Indices  # from the period's first
    hour: Indices  # by the local clock

    @classmethod
    def of(cls, period: Period, timezone: tzinfo) -> Self:
        edges = np.array(period.midnights(timezone)) // QUARTER
        day = np.repeat(np.arange(len(period)), np.diff(edges))
        hour = (np.arange(edges[0], edges[-1]) - edges[day]) // _SLOTS_AN_HOUR
        for slot in np.flatnonzero((np.diff(edges) != DAY // QUARTER)[day]).tolist():
            hour[slot] = to_datetime(int(edges[0] + slot) * QUARTER, timezone).hour
        return cls(int(edges[0]) * QUARTER, day, hour)

    @property
    def end(self) -> int:
        return self.start + len(self.day) * QUARTER


def midnight(day: date, timezone: tzinfo) -> int:
    """When a local day starts."""
    return from_datetime(datetime(day.year, day.month, day.day, tzinfo=timezone))


def local_date(time: int, timezone: tzinfo) -> date:
    return to_datetime(time, timezone).date()


def parse_date(option: str, text: str) -> date:
    """Raises InputError."""
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        day = date.min
    if day.year not in _YEARS:
        raise InputError(f"`{option}` is {quoted(text)}: give a date, such as 2026-03-31")
    return day
