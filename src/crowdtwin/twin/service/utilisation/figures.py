"""The report's figures, as its JSON has them. A figure that is not known is None, never zero.

With the sums of `sums.Sum`:

    mean = PEOPLE / KNOWN,   mean_share = SEATED / SEATS,   known = ROOM_KNOWN / ROOM_OPEN
    stay = PEOPLE_WATCHED / ENTRIES_KNOWN   (Little's law: Little, Operations Research 9(3), 1961)
"""

from dataclasses import dataclass
from datetime import date

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.service.utilisation.sums import Sum

_HOUR = 3600  # s
_MIN_WATCHED = 0.001  # s, as the last row of a file leaves its own instant watched; chosen
_MIN_ENTRIES = 5  # for a time of stay; chosen


@dataclass(frozen=True, kw_only=True)
class UsageFigures:
    """Shares run from 0 to 1. Hours of several rooms add up."""

    open_hours: float
    known: (
        float | None
    )  # the share of the opening hours in which the count was known; None if there were none
    mean: float | None  # people
    mean_share: float | None  # of capacity
    peak: float | None
    peak_share: float | None
    peak_time: str | None  # the start of its quarter hour
    in_use: float | None  # the share of the known opening hours
    hours_over: float | None  # capacity, at any hour
    footfall: float | None  # people who came in, at any hour
    footfall_known: float | None  # the share of the opening hours in which its doors were watched
    stay_minutes: float | None
    booked_hours: float | None  # None without a booking
    booked_known: float | None  # the share of those in which the count was known
    booked_empty_hours: float | None
    unbooked_used_hours: float | None


@dataclass(frozen=True, kw_only=True)
class AreaUsage(UsageFigures):
    kind: str  # zone, storey or site
    id: str
    name: str
    capacity: float | None


@dataclass(frozen=True, kw_only=True)
class DayUsage(UsageFigures):
    date: date
    day_kind: str


@dataclass(frozen=True, kw_only=True)
class HourUsage(UsageFigures):
    """An hour of the local clock, on all days of one weekday or, without one, on all days."""

    weekday: str | None
    hour: int
    footfall_per_hour: float | None  # that was watched


@dataclass(frozen=True, kw_only=True)
class PlaceUsage:
    """A door or a line."""

    id: str
    name: str
    entered: float | None
    left: float | None
    known: float | None


@dataclass(frozen=True, kw_only=True)
class PeriodUsage:
    first: date
    last: date
    days: tuple[str, ...]  # the parts of the week and kinds of day that it is limited to
    summary: AreaUsage
    footfall_per_day: float | None  # of the whole days on which it was open and watched
    wholes: list[AreaUsage]  # the buildings and storeys in it
    rooms: list[AreaUsage]  # the zones in it that hold no other, the fullest first
    dates: list[DayUsage]
    hours: list[HourUsage]
    places: list[PlaceUsage]


@dataclass(frozen=True, kw_only=True)
class UtilisationReport:
    site: str
    timezone: str
    made: str
    period: PeriodUsage
    against: PeriodUsage | None


def usage_figures(
    sums: Numbers, peak: float, peak_time: str, *, capacity: float | None, has_doors: bool, is_bookable: bool
) -> UsageFigures:
    """From one column of sums. `peak` is negative where it was never known."""
    of = dict(zip(Sum, sums.tolist(), strict=True))
    mean = ratio(of[Sum.PEOPLE], of[Sum.KNOWN])
    mean_share = ratio(of[Sum.SEATED], of[Sum.SEATS])
    if mean_share is None and mean is not None:
        mean_share = ratio(mean, capacity or 0)
    is_known = mean is not None
    is_watched = has_doors and bool(of[Sum.WATCHED] >= _MIN_WATCHED or of[Sum.ENTRIES])
    has_stay = of[Sum.ENTRIES_KNOWN] >= _MIN_ENTRIES
    return UsageFigures(
        open_hours=round(of[Sum.OPEN] / _HOUR, 4),
        known=share(of[Sum.ROOM_KNOWN], of[Sum.ROOM_OPEN]),
        mean=mean,
        mean_share=mean_share,
        peak=round(peak, 2) if is_known else None,
        peak_share=ratio(peak, capacity or 0) if is_known else None,
        peak_time=peak_time if is_known else None,
        in_use=share(of[Sum.USED], of[Sum.ROOM_KNOWN]),
        hours_over=ratio(of[Sum.OVER], _HOUR) if of[Sum.OVER] or (is_known and capacity) else None,
        footfall=round(of[Sum.ENTRIES], 2) if is_watched else None,
        footfall_known=share(of[Sum.WATCHED], of[Sum.OPEN]) if has_doors else None,
        stay_minutes=ratio(of[Sum.PEOPLE_WATCHED], 60 * of[Sum.ENTRIES_KNOWN]) if has_stay else None,
        booked_hours=ratio(of[Sum.BOOKED], _HOUR) if is_bookable else None,
        booked_known=share(of[Sum.BOOKED_KNOWN], of[Sum.BOOKED]),
        booked_empty_hours=ratio(of[Sum.BOOKED_EMPTY], _HOUR) if of[Sum.BOOKED_KNOWN] else None,
        unbooked_used_hours=ratio(of[Sum.UNBOOKED_USED], _HOUR) if is_bookable and is_known else None,
    )


def ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None


def share(part: float, whole: float) -> float | None:
    return ratio(min(part, whole), whole)
