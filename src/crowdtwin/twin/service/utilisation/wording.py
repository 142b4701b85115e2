"""A report's figures in words, for its page and its weekly message."""

from collections.abc import Iterator
from datetime import date, datetime
from operator import itemgetter

from crowdtwin.twin.service.utilisation.figures import PeriodUsage

UNKNOWN = "–"

# All chosen.
WELL_KNOWN = 0.9  # below this share, a figure is marked as known only in part
_LEAST_KNOWN = 0.5  # below this, it is no ground for a finding
_LITTLE_USED = 0.25  # of the opening hours


def people(count: float | None) -> str:
    if count is None:
        return UNKNOWN
    return f"{count:.1f}".removesuffix(".0") if count < 10 else f"{count:,.0f}"


def percent(share: float | None) -> str:
    """Never 0% or 100% by rounding alone."""
    if share is None:
        return UNKNOWN
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 0.9999 else f"{share:,.0%}"


def hours(length: float | None) -> str:
    if length is None:
        return UNKNOWN
    if 0 < length < 1:
        return f"{length * 60:.0f} min" if length * 60 >= 2 else f"{max(length * 3600, 1):.0f} s"
    return f"{people(length)} h"


def minutes(length: float | None) -> str:
    if length is None:
        return UNKNOWN
    return f"{length:.0f} min" if 2 <= length < 120 else hours(length / 60)


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def moment(time: str) -> str:
    when = datetime.fromisoformat(time)
    return f"{when:%a} {when.day} {when:%b, %H:%M}"


def span(period: PeriodUsage) -> str:
    """Its dates, and the days among them that it is limited to."""
    first = day(period.first).removesuffix(f" {period.last.year}")
    dates = day(period.last) if period.first == period.last else f"{first} to {day(period.last)}"
    return ", ".join([dates, *period.days])


def findings(period: PeriodUsage) -> list[str]:
    """What a reader should know first, in a few sentences."""
    summary = period.summary
    if summary.mean is None and summary.footfall is None:
        return ["Nothing was counted in this period."]
    found = [*_busiest_hour(period), *_rooms(period)]
    counted = [one for one in period.dates if one.footfall]
    if not found and len(counted) > 1:
        top = max(counted, key=lambda one: one.footfall or 0)
        found.append(
            f"The busiest day was {top.date:%A} {day(top.date)}, when {people(top.footfall)} came in."
        )
    if (empty := summary.booked_empty_hours) and summary.booked_hours and summary.booked_known:
        share = percent(empty / (summary.booked_hours * summary.booked_known))
        found.append(f"{share} of the booked time with a count went unused: {hours(empty)}.")
    known = summary.footfall_known if summary.mean is None else summary.known
    if known is not None and known < WELL_KNOWN:
        found.append(f"Counts cover only {percent(known)} of the opening hours, so totals may be too low.")
    return found


def _busiest_hour(period: PeriodUsage) -> Iterator[str]:
    summary = period.summary
    cells = [cell for cell in period.hours if cell.weekday]
    if summary.mean is None:
        doing = "coming in"
        figures = [(cell.footfall_per_hour, cell.footfall_known, cell) for cell in cells]
    else:
        doing = "there"
        figures = [(cell.mean, cell.known, cell) for cell in cells]
    least = _LEAST_KNOWN * max((known or 0 for _, known, _ in figures), default=0)
    sound = [(figure, cell) for figure, known, cell in figures if figure and (known or 0) >= least]
    if sound:
        figure, cell = max(sound, key=itemgetter(0))
        when = f"{str(cell.weekday).capitalize()} from {cell.hour:02}:00 to {cell.hour + 1:02}:00"
        yield f"The busiest hour is {when}, with {people(figure)} people {doing} on average."


def _rooms(period: PeriodUsage) -> Iterator[str]:
    rooms = [room for room in period.rooms if room.in_use is not None and (room.known or 0) >= _LEAST_KNOWN]
    if len(rooms) < 2:
        return
    if share := rooms[0].mean_share:
        yield f"{rooms[0].name} was the fullest room, at {percent(share)} of its capacity on average."
    if little := sum((room.in_use or 0) < _LITTLE_USED for room in rooms):
        were = "was" if little == 1 else "were"
        yield f"{little:,} of {len(rooms):,} rooms {were} in use for under a quarter of the opening hours."
