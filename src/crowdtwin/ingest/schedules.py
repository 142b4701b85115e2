"""Read a schedule of lectures, trains, shows and holidays, from CSV or iCalendar."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from pathlib import Path
from typing import Any, TypedDict

from crowdtwin.ingest.columns import CellReader, Column, Holds
from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.sheets import read_sheet
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, NEVER, SECOND, TimeReader, from_datetime, to_datetime

HOLIDAY = "holiday"
LARGEST_FILE = 50 * 2**20  # bytes
MOST_REPETITIONS = 500_000  # that a calendar's rules may give, from their first up to the end of the window

_CALENDAR_SUFFIXES = (".ics", ".ical", ".icalendar")
_PEOPLE = Column("people", Holds.COUNT, required=False)
_COLUMNS = (
    Column("start", Holds.TIME),
    Column("end", Holds.TIME, required=False),
    *(Column(name, Holds.NAME, required=False) for name in ("id", "kind", "zone", "door")),
    Column("title", Holds.TEXT, required=False),
    _PEOPLE,
)
_TRAILING_SPACE = re.compile(r"(?<![ \t])[ \t]+(?=\n[^ \t]|\n?\Z)")  # but not before a folded line
_DAY_NUMBER = "its start is a spreadsheet's day number, or in 1970: give a date and a time"
_STEPS = {"SECONDLY": SECOND, "MINUTELY": MINUTE, "HOURLY": HOUR, "WEEKLY": 7 * DAY}


class Booking(TypedDict):
    id: str
    start: int
    end: int
    kind: str
    title: str
    zone: str | None  # a calendar's location, which may turn out to name a door
    door: str | None
    people: float | None


@dataclass(frozen=True)
class Bookings:
    rows: tuple[tuple[str, Booking], ...]  # each with its place in the file
    rejections: tuple[Rejection, ...]


def read_schedule(path: Path, timezone: tzinfo, first: int, last: int) -> Bookings:
    """The bookings that touch the time from `first` to `last`. Raises InputError for an unusable file."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is over {LARGEST_FILE >> 20} MB: leave out what is long past")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    is_calendar = path.suffix.lower() in _CALENDAR_SUFFIXES
    found = _read_calendar(path, timezone, first, last) if is_calendar else _read_table(path, timezone, first)
    return Bookings(
        tuple((place, row) for place, row in found.rows if row["end"] >= first and row["start"] <= last),
        found.rejections,
    )


def _read_table(path: Path, timezone: tzinfo, first: int) -> Bookings:
    sheet = read_sheet(path, _COLUMNS, timezone=timezone)
    columns, rows = {name: array.tolist() for name, array in sheet.arrays.items()}, []
    uses = Counter(name for name, _ in set(zip(columns.get("id", ()), columns["start"], strict=False)))
    for line, *cells in zip(sheet.lines.tolist(), *columns.values(), strict=True):
        row = dict(zip(columns, cells, strict=True))
        start, end, kind = row["start"], row.get("end", NEVER), row.get("kind", "").casefold() or "event"
        if end in (NEVER, start):
            end = start + DAY if kind == HOLIDAY else start
        zone, door, people = row.get("zone") or None, row.get("door") or None, row.get("people", math.nan)
        name = row.get("id")
        if not name or uses[name] > 1:  # a daily train has the same id every day
            name = f"{name or door or zone or kind}@{_stamp(start, timezone)}"
        booking = Booking(
            id=name, start=start, end=end, kind=kind, title=row.get("title", ""), zone=zone, door=door,
            people=None if math.isnan(people) else people,
        )  # fmt: skip
        rows.append((f"line {line}", booking))
    undated = {
        row: _DAY_NUMBER for row, start in enumerate(columns["start"]) if start < DAY and first > 365 * DAY
    }
    return Bookings(tuple(rows), (*sheet.rejections, *sheet.reject(undated)))


def _read_calendar(path: Path, timezone: tzinfo, first: int, last: int) -> Bookings:
    import icalendar
    import recurring_ical_events

    try:
        text = _TRAILING_SPACE.sub("", path.read_text("utf-8-sig", "replace"))
        calendars = icalendar.Calendar.from_ical(text, multiple=True)
    except ValueError as error:
        raise InputError(f"{path} is not an iCalendar file: {str(error)[:200]}") from error
    if not calendars:
        raise InputError(f"{path} holds no whole calendar, from BEGIN:VCALENDAR to END:VCALENDAR")
    # Each series is expanded by itself, so that a faulty one costs no other.
    series: dict[str, Any] = {}
    for number, event in enumerate(event for calendar in calendars for event in calendar.walk("VEVENT")):
        series.setdefault(str(event.get("UID", number)), icalendar.Calendar()).add_component(event)
    rows, rejections, allowed = [], [], float(MOST_REPETITIONS)
    for uid, calendar in series.items():
        place = f"event {quoted(str(calendar.subcomponents[0].get('SUMMARY', uid)))}"
        try:
            repetitions = sum(_repetitions(event, timezone, last) for event in calendar.subcomponents)
            if repetitions > allowed:
                raise ValueError(
                    f"the calendar repeats over {MOST_REPETITIONS:,} times: start its rules later"
                )
            allowed -= repetitions
            repeats = any(name in event for event in calendar.subcomponents for name in ("RRULE", "RDATE"))
            window = to_datetime(first, timezone), to_datetime(last, timezone)
            rows += [
                (place, _booking(event, uid, repeats, timezone))
                for event in recurring_ical_events.of(calendar).between(*window)
                if str(event.get("STATUS", "")).upper() != "CANCELLED"
            ]
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
            rejections.append(Rejection(source=path.name, place=place, cause=str(error)[:200]))
    return Bookings(tuple(rows), tuple(rejections))


def _repetitions(event: Any, timezone: tzinfo, last: int) -> float:
    """At most how many times an event's rules fire up to `last`. Raises ValueError if it is unreadable."""
    if "DTSTART" not in event:
        raise ValueError("it has no DTSTART")
    if event.errors:
        raise ValueError(": ".join(map(str, event.errors[0])))
    rules, total = event.get("RRULE", []), 0.0
    for rule in rules if isinstance(rules, list) else [rules]:
        (frequency,), (interval,) = rule.get("FREQ", ["DAILY"]), rule.get("INTERVAL", [1])
        if interval < 1:
            raise ValueError("its INTERVAL is below 1")
        until = min([last, *(_time(moment, timezone) for moment in rule.get("UNTIL", []))])
        steps = max(until - _time(event["DTSTART"].dt, timezone), 0) / _STEPS.get(frequency, DAY) / interval
        each = math.prod(len(rule.get(part, [0])) for part in ("BYDAY", "BYHOUR", "BYMINUTE", "BYSECOND"))
        total += min([(steps + 1) * each, *rule.get("COUNT", [])])
    return total


def _booking(event: Any, uid: str, repeats: bool, timezone: tzinfo) -> Booking:
    start, end = (_time(event[name].dt, timezone) for name in ("DTSTART", "DTEND"))
    # A moved occurrence keeps the id of the time that it was first set for.
    planned = _time(event["RECURRENCE-ID"].dt, timezone) if "RECURRENCE-ID" in event else start
    kinds = [str(kind).casefold() for kind in event.categories]
    people = CellReader(TimeReader(timezone)).cell(_PEOPLE, event.get("X-PEOPLE"))
    return Booking(
        id=f"{uid}@{_stamp(planned, timezone)}" if repeats else uid,
        start=start,
        end=end,
        kind=HOLIDAY if {HOLIDAY, "holidays"} & set(kinds) else next(iter(kinds), "event"),
        title=str(event.get("SUMMARY", "")),
        zone=str(event.get("LOCATION", "")).strip() or None,
        door=None,
        people=None if math.isnan(people) else people,
    )


def _time(moment: date, timezone: tzinfo) -> int:
    """Whole days, and times without a zone, are the site's own."""
    moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    return from_datetime(moment if moment.tzinfo else moment.replace(tzinfo=timezone))


def _stamp(start: int, timezone: tzinfo) -> str:
    return to_datetime(start, timezone).strftime("%Y-%m-%dT%H:%M")
