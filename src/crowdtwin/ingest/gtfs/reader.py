"""Read the trips that call at some stops from a GTFS feed, without holding the rest in memory.

The table of stop times is read twice: for the trips that call, and then for all the stops of those trips,
along which a live delay is carried.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import date
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.gtfs.tables import FeedTables, Row
from crowdtwin.ingest.gtfs.timetable import (
    Route,
    ServiceDays,
    Stop,
    StopTime,
    Timetable,
    Trip,
    parse_clock,
    parse_day,
)
from crowdtwin.ingest.times import SECOND

MAX_DAILY_RUNS = 200_000  # that the frequencies of the trips may give; chosen

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# By route_type, and by the hundred of an extended one. Any other, such as a cable car, counts as a tram.
_VEHICLES = {1: "metro", 2: "train", 3: "bus", 4: "ferry", 11: "bus", 12: "metro"}
_EXTENDED_VEHICLES = {
    1: "train",
    2: "coach",
    4: "metro",
    7: "bus",
    8: "bus",
    10: "ferry",
    11: "flight",
    12: "ferry",
}
_NOT_AVAILABLE = "1"  # of pickup_type and drop_off_type


class _StopRow(NamedTuple):
    sequence: int
    stop: str
    arrival: int | None  # µs into the service day; None between two stops that are timed
    departure: int | None
    is_served: bool


class _Frequency(NamedTuple):
    starts: range
    is_exact: bool


def read_timetable(path: Path, stop_ids: Collection[str]) -> Timetable:
    """Read a feed's timetable for some stops.

    Args:
        path: a zip file, or a folder of tables.
        stop_ids: of stops, platforms or stations. All the platforms of their stations are read.

    Raises:
        InputError: the feed cannot be read, or lacks one of the stops.
    """
    tables = FeedTables(path)
    timezone = _timezone(tables)
    stops = _stops(tables, stop_ids)
    calling = set(tables.rows("stop_times.txt", ("stop_id", "trip_id"), itemgetter("trip_id"), stops))
    columns = ["trip_id", "route_id", "service_id"]
    listed = {row["trip_id"]: row for row in tables.rows("trips.txt", columns, dict, calling)}
    routes = dict(tables.rows("routes.txt", ("route_id", "route_type"), _route))
    services = _services(tables, {row["service_id"] for row in listed.values()})
    frequencies = _frequencies(tables, calling)
    stop_rows = defaultdict(list)
    columns = ["trip_id", "stop_id", "stop_sequence", "arrival_time", "departure_time"]
    for trip, stop_row in tables.rows("stop_times.txt", columns, _stop_row, calling):
        stop_rows[trip].append(stop_row)
    trips = {}
    for trip, rows in stop_rows.items():
        try:
            _check_references(listed.get(trip), routes, services)
            trips[trip] = _trip(listed[trip], routes, rows, frequencies.get(trip, []))
        except ValueError as error:
            tables.reject(f"trip {quoted(trip)}", str(error))
    return Timetable(
        timezone=timezone,
        stops=stops,
        routes=routes,
        trips=trips,
        services=services,
        rejections=tuple(tables.rejections),
    )


def _timezone(tables: FeedTables) -> ZoneInfo:
    """All the agencies of a feed have the same, and a stop's own does not apply to its times."""
    names = list(tables.rows("agency.txt", ("agency_timezone",), itemgetter("agency_timezone"))) or [""]
    try:
        return ZoneInfo(names[0])
    except (KeyError, ValueError, OSError):
        cause = f"{quoted(names[0])} is no timezone such as Europe/Vienna"
        raise InputError(f"{tables.path}, agency.txt: {cause}") from None


def _stops(tables: FeedTables, wanted: Collection[str]) -> dict[str, Stop]:
    def stop(row: Row) -> Stop:
        return Stop(row["stop_id"], row.get("parent_station") or row["stop_id"], row.get("platform_code", ""))

    named = {one.id: one for one in tables.rows("stops.txt", ("stop_id",), stop, set(wanted))}
    if missing := next((name for name in wanted if name not in named), None):
        raise InputError(f"{tables.path} has no stop {quoted(missing)}: {_hint(tables, missing)}")
    stations = {one.station for one in named.values()}
    return {one.id: one for one in tables.rows("stops.txt", ("stop_id",), stop) if one.station in stations}


def _hint(tables: FeedTables, missing: str) -> str:
    """People know a stop by its name or its code."""
    for row in tables.rows("stops.txt", ("stop_id",), dict):
        if missing.casefold() in (
            row.get(key, "").casefold() for key in ("stop_name", "stop_code", "stop_id")
        ):
            return f"did you mean its id, {quoted(row.get('parent_station') or row['stop_id'])}?"
    return "give a stop_id of stops.txt"


def _route(row: Row) -> tuple[str, Route]:
    kind = _whole(row, "route_type")
    vehicle = _VEHICLES.get(kind) or _EXTENDED_VEHICLES.get(kind // 100, "tram")
    return row["route_id"], Route(row.get("route_short_name") or row.get("route_long_name", ""), vehicle)


def _services(tables: FeedTables, wanted: Collection[str]) -> dict[str, ServiceDays]:
    def weekly(row: Row) -> tuple[str, ServiceDays]:
        weekdays = frozenset(day for day, name in enumerate(_WEEKDAYS) if _choice(row, name, "0", "1"))
        return row["service_id"], ServiceDays(
            weekdays, parse_day(row["start_date"]), parse_day(row["end_date"])
        )

    def exception(row: Row) -> tuple[str, date, bool]:
        return row["service_id"], parse_day(row["date"]), _choice(row, "exception_type", "2", "1")

    services = {}
    if tables.has("calendar.txt") or not tables.has("calendar_dates.txt"):
        columns = ["service_id", *_WEEKDAYS, "start_date", "end_date"]
        services = dict(tables.rows("calendar.txt", columns, weekly, wanted))
    if tables.has("calendar_dates.txt"):
        columns = ["service_id", "date", "exception_type"]
        for service, day, runs in tables.rows("calendar_dates.txt", columns, exception, wanted):
            services.setdefault(service, ServiceDays()).exceptions[day] = runs
    return services


def _frequencies(tables: FeedTables, trips: Collection[str]) -> dict[str, list[_Frequency]]:
    def frequency(row: Row) -> tuple[str, _Frequency]:
        if not (headway := _whole(row, "headway_secs")):
            raise ValueError("headway_secs is 0")
        starts = range(parse_clock(row["start_time"]), parse_clock(row["end_time"]), headway * SECOND)
        return row["trip_id"], _Frequency(starts, row.get("exact_times") == "1")

    found = defaultdict(list)
    if tables.has("frequencies.txt"):
        columns = ["trip_id", "start_time", "end_time", "headway_secs"]
        for trip, one in tables.rows("frequencies.txt", columns, frequency, trips):
            found[trip].append(one)
    if sum(len(one.starts) for ones in found.values() for one in ones) > MAX_DAILY_RUNS:
        raise InputError(f"{tables.path}, frequencies.txt gives over {MAX_DAILY_RUNS:,} vehicles a day")
    return found


def _stop_row(row: Row) -> tuple[str, _StopRow]:
    arrival = row["arrival_time"] or row["departure_time"]
    departure = row["departure_time"] or arrival
    return row["trip_id"], _StopRow(
        sequence=_whole(row, "stop_sequence"),
        stop=row["stop_id"],
        arrival=parse_clock(arrival) if arrival else None,
        departure=parse_clock(departure) if departure else None,
        is_served=not row.get("pickup_type") == row.get("drop_off_type") == _NOT_AVAILABLE,
    )


def _check_references(row: Row | None, routes: Collection[str], services: Collection[str]) -> None:
    if row is None:
        raise ValueError("it is not in trips.txt")
    if row["route_id"] not in routes:
        raise ValueError(f"its route {quoted(row['route_id'])} is not in routes.txt")
    if row["service_id"] not in services:
        raise ValueError(f"its service {quoted(row['service_id'])} is in no calendar")


def _trip(row: Row, routes: Mapping[str, Route], rows: list[_StopRow], frequencies: list[_Frequency]) -> Trip:
    """Raises ValueError. With frequencies, only the differences between a trip's times count."""
    rows = sorted({one.sequence: one for one in rows}.values())
    start = rows[0].departure
    if start is None or rows[-1].arrival is None:
        raise ValueError("its first or its last stop has no time")
    stop_times = tuple(_stop_times(rows, start))
    times = [time for one in stop_times for time in (one.arrival, one.departure)]
    if times != sorted(times):
        raise ValueError("its times go backwards: write those after midnight as 24:10:00 and so on")
    starts = sorted({time for one in frequencies for time in one.starts}) if frequencies else [start]
    if not starts:
        raise ValueError("its frequencies end before they start")
    return Trip(
        id=row["trip_id"],
        route=row["route_id"],
        service=row["service_id"],
        direction=row.get("direction_id", ""),
        title=f"{routes[row['route_id']].name} {row.get('trip_headsign', '')}".strip(),
        stop_times=stop_times,
        starts=tuple(starts),
        is_repeated=bool(frequencies),
        headway=max((one.starts.step for one in frequencies if not one.is_exact), default=0),
    )


def _stop_times(rows: list[_StopRow], start: int) -> Iterator[StopTime]:
    """Stops without a time are spaced evenly between those with one."""
    timed = [
        (index, t) for index, row in enumerate(rows) for t in (row.arrival, row.departure) if t is not None
    ]
    indices, times = np.array(timed).T
    between = np.interp(np.arange(len(rows)), indices, times).astype(np.int64).tolist()
    for row, guess in zip(rows, between, strict=True):
        arrival, departure = (guess if time is None else time for time in (row.arrival, row.departure))
        yield StopTime(row.sequence, row.stop, arrival - start, departure - start, row.is_served)


def _whole(row: Row, column: str) -> int:
    if not (row[column].isascii() and row[column].isdigit()):
        raise ValueError(f"{column} is {quoted(row[column])}: give a whole number")
    return int(row[column])


def _choice(row: Row, column: str, no: str, yes: str) -> bool:
    if row[column] not in (no, yes):
        raise ValueError(f"{column} is {quoted(row[column])}: give {min(no, yes)} or {max(no, yes)}")
    return row[column] == yes
