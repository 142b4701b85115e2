"""Read a schedule of lectures, trains, shows and holidays, from CSV or iCalendar."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from pathlib import Path
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from crowdtwin.ingest.columns import CellReader, Column, ColumnType
from crowdtwin.ingest.csv_reader import Sheet, read_sheet
from crowdtwin.ingest.errors import InputError, nearest, quoted
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, NEVER, SECOND, TimeReader, from_datetime, to_datetime

HOLIDAY = "holiday"
# Kinds of entry that describe the calendar, and bring nobody.
DAY_KINDS = frozenset({HOLIDAY, "term", "exams", "vacation"})
CLOSURES = frozenset({"closed", "closure"})
# The numbers below are chosen, not fitted.
MAX_FILE_BYTES = 50 * 2**20  # bytes
MAX_REPETITIONS = 500_000  # that a calendar's rules may give, from their first up to the end of the window

_CALENDAR_SUFFIXES = (".ics", ".ical", ".icalendar")
_PEOPLE = Column("people", ColumnType.COUNT, required=False)
_COLUMNS = (
    Column("start", ColumnType.TIME),
    Column("end", ColumnType.TIME, required=False),
    *(Column(name, ColumnType.NAME, required=False) for name in ("id", "kind", "zone", "door")),
    Column("title", ColumnType.TEXT, required=False),
    _PEOPLE,
)
_MAX_OTHER_COLUMNS = 100
_PLACE_HEADINGS = ("zone", "door", "room", "location", "venue", "place", "space", "area", "gate", "entrance")
_REMARK_HEADINGS = {"note", "notes", "comment", "comments", "description", "remarks"}
_FOLD = re.compile(r"\n[ \t]")
# The properties that are read, of events and of their timezones. A fault in any other must cost nothing.
_USED_PROPERTY = re.compile(
    r"(BEGIN|END|UID|SEQUENCE|STATUS|SUMMARY|LOCATION|CATEGORIES|X-PEOPLE|DTSTART|DTEND|DURATION|RRULE|RDATE"
    r"|EXDATE|RECURRENCE-ID|X-WR-TIMEZONE|TZID|TZNAME|TZOFFSETFROM|TZOFFSETTO)(?![\w-])",
    re.IGNORECASE,
)
_UNUSED_COMPONENTS = {"VALARM", "VTODO", "VJOURNAL", "VFREEBUSY"}
_CALENDAR_ZONE = "X-WR-TIMEZONE"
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


def read_schedule(path: Path, timezone: tzinfo, first: int, last: int, places: Collection[str]) -> Bookings:
    """The bookings that touch the time from `first` to `last`. Raises InputError for an unusable file.

    `places` are the site's zones and doors, by which a column of them is known under any heading.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over {MAX_FILE_BYTES >> 20} MB: leave out what is long past")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if path.suffix.lower() in _CALENDAR_SUFFIXES:
        found = _read_calendar(path, timezone, first, last)
    else:
        found = _read_table(path, timezone, first, {place.casefold() for place in places})
    return Bookings(
        tuple((place, row) for place, row in found.rows if row["end"] >= first and row["start"] <= last),
        found.rejections,
    )


def default_end(kind: str, start: int, timezone: tzinfo) -> int:
    """The end of an entry that gives none: a closure or kind of day lasts a local day, and others no time."""
    if kind.casefold() not in DAY_KINDS | CLOSURES:
        return start
    return from_datetime(to_datetime(start, timezone) + timedelta(days=1))


def _read_table(path: Path, timezone: tzinfo, first: int, places: Collection[str]) -> Bookings:
    sheet = read_sheet(path, _COLUMNS, timezone=timezone)
    columns = {name: array.tolist() for name, array in sheet.arrays.items()}
    others = _other_columns(path, sheet, timezone)
    uses = Counter(name for name, _ in set(zip(columns.get("id", ()), columns["start"], strict=False)))
    rows = []
    faults = {}
    for index, line in enumerate(sheet.lines.tolist()):
        row = {name: cells[index] for name, cells in columns.items()}
        row["kind"] = row.get("kind", "").casefold() or "event"
        try:
            if row["start"] < DAY and first > 365 * DAY:
                raise ValueError(_DAY_NUMBER)
            if not (row.get("zone") or row.get("door")):
                cells = {name: cell for name, column in others.items() if (cell := column[index].strip())}
                may_be_all = "zone" in row or row["kind"] in DAY_KINDS
                row["zone"] = _place_among(cells, places, may_be_all=may_be_all)
        except ValueError as error:
            faults[index] = str(error)
        else:
            rows.append((f"line {line}", _row_booking(row, uses, timezone)))
    # A misspelt `zone` or `door` has been read after all.
    rejections = [one for one in sheet.rejections if one.rows or not one.cause.endswith(("zone?", "door?"))]
    return Bookings(tuple(rows), (*rejections, *sheet.reject(faults)))


def _other_columns(path: Path, sheet: Sheet, timezone: tzinfo) -> dict[str, list[str]]:
    """The cells of the columns that a schedule does not have, by heading, for the same rows."""
    names = [name for name in dict.fromkeys(sheet.headings) if name and name not in sheet.arrays]
    if len(names) > _MAX_OTHER_COLUMNS:
        raise InputError(f"{path} has over {_MAX_OTHER_COLUMNS} columns: leave out those that are not read")
    if not names:
        return {}
    others = [Column(name, ColumnType.TEXT, required=False) for name in names]
    arrays = read_sheet(path, [*_COLUMNS, *others], timezone=timezone).arrays
    return {name: arrays[name].tolist() for name in names}


def _place_among(cells: Mapping[str, str], places: Collection[str], *, may_be_all: bool) -> str | None:
    """The place in a row's other cells, or None for the whole site. Raises ValueError if that is unclear."""
    named = {cell.casefold(): cell for cell in cells.values() if cell.casefold() in places}
    if len(named) > 1:
        raise ValueError(f"it names {' and '.join(map(quoted, named.values()))}: head one of them zone")
    if named:
        return next(iter(named.values()))
    for heading, cell in cells.items():
        if _is_place_heading(heading):
            return cell
    if not may_be_all and (unread := [heading for heading in cells if heading not in _REMARK_HEADINGS]):
        raise ValueError(
            f"it names no zone or door, and the column {quoted(unread[0])} is not read: head the column of "
            "places zone, or add an empty one if entries concern the whole site"
        )
    return None


@lru_cache(_MAX_OTHER_COLUMNS)
def _is_place_heading(heading: str) -> bool:
    return any(nearest(word, _PLACE_HEADINGS, likeness=0.75) for word in heading.split("_"))


def _row_booking(row: Mapping[str, Any], uses: Mapping[str, int], timezone: tzinfo) -> Booking:
    start = row["start"]
    end = row.get("end", NEVER)
    zone = row.get("zone") or None
    door = row.get("door") or None
    people = row.get("people", math.nan)
    name = row.get("id")
    if not name or uses[name] > 1:  # a daily train has the same id every day
        name = f"{name or door or zone or row['kind']}@{_stamp(start, timezone)}"
    return Booking(
        id=name,
        start=start,
        end=default_end(row["kind"], start, timezone) if end in (NEVER, start) else end,
        kind=row["kind"],
        title=row.get("title", ""),
        zone=zone,
        door=door,
        people=None if math.isnan(people) else people,
    )


def _read_calendar(path: Path, timezone: tzinfo, first: int, last: int) -> Bookings:
    import icalendar
    import recurring_ical_events

    try:
        text = "\n".join(_used_lines(path.read_text("utf-8-sig", "replace")))
        calendars = icalendar.Calendar.from_ical(text, multiple=True)
    except ValueError as error:
        raise InputError(f"{path} is not an iCalendar file: {str(error)[:200]}") from error
    if not calendars:
        raise InputError(f"{path} holds no whole calendar, from BEGIN:VCALENDAR to END:VCALENDAR")
    # Each series is expanded by itself, so that a faulty one costs no other.
    series: dict[str, Any] = {}
    rejections = []
    numbers = itertools.count()
    for calendar in calendars:
        zone = str(calendar.get(_CALENDAR_ZONE, ""))  # in which times in UTC, or without a zone, recur
        try:
            settings = {_CALENDAR_ZONE: ZoneInfo(zone).key} if zone else {}
        except (KeyError, ValueError, OSError):
            settings = {}
            cause = f"{quoted(zone)} is no timezone such as Europe/Vienna, and is not used"
            rejections.append(Rejection(source=path.name, place=_CALENDAR_ZONE, cause=cause, rows=0))
        for event in calendar.walk("VEVENT"):
            uid = str(event.get("UID", next(numbers)))
            series.setdefault(uid, icalendar.Calendar(settings)).add_component(event)
    rows = []
    allowed = float(MAX_REPETITIONS)
    for uid, calendar in series.items():
        place = f"event {quoted(str(calendar.subcomponents[0].get('SUMMARY', uid)))}"
        try:
            repetitions = sum(_repetitions(event, timezone, last) for event in calendar.subcomponents)
            if repetitions > allowed:
                raise ValueError(
                    f"the calendar repeats over {MAX_REPETITIONS:,} times: start its rules later"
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


def _used_lines(text: str) -> Iterator[str]:
    """A calendar's unfolded lines, without the properties and components that are not read."""
    skipped = None
    for line in map(str.rstrip, _FOLD.sub("", text).split("\n")):
        name, _, value = line.upper().partition(":")
        if skipped:
            skipped = None if (name, value) == ("END", skipped) else skipped
        elif name == "BEGIN" and value in _UNUSED_COMPONENTS:
            skipped = value
        elif _USED_PROPERTY.match(line):
            yield line


def _repetitions(event: Any, timezone: tzinfo, last: int) -> float:
    """At most how many times an event's rules fire up to `last`. Raises ValueError if it is unreadable."""
    if "DTSTART" not in event:
        raise ValueError("it has no DTSTART")
    if event.errors:
        raise ValueError(": ".join(map(str, event.errors[0])))
    rules = event.get("RRULE", [])
    total = 0.0
    for rule in rules if isinstance(rules, list) else [rules]:
        (frequency,) = rule.get("FREQ", ["DAILY"])
        (interval,) = rule.get("INTERVAL", [1])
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
