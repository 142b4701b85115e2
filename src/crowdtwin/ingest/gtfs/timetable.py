"""The part of a GTFS feed that concerns some stops, and the calls that vehicles make at them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from crowdtwin.ingest.errors import quoted
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import DAY, HOUR, SECOND, from_datetime, to_datetime

MAX_TRIP_DAYS = 7  # from the start of its service day to a trip's last stop; chosen

_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d))?", re.ASCII)
_DATE = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)", re.ASCII)


class Stop(NamedTuple):
    id: str
    station: str  # its own id, if it is in none
    platform: str  # the code on its signs


class StopTime(NamedTuple):
    """Times are µs after the trip's first departure."""

    sequence: int
    stop: str
    arrival: int
    departure: int
    is_served: bool  # someone may get on or off


class Route(NamedTuple):
    name: str
    vehicle: str  # such as train or bus


@dataclass(frozen=True, kw_only=True)
class Trip:
    id: str
    route: str
    service: str
    direction: str
    title: str
    stop_times: tuple[StopTime, ...]  # in order
    starts: tuple[int, ...]  # µs into the service day, ascending: several for a trip with frequencies
    is_repeated: bool = False  # it has frequencies
    headway: int = 0  # µs, the longest, if its vehicles keep to no exact times


@dataclass
class ServiceDays:
    weekdays: frozenset[int] = frozenset()  # Monday is 0
    first: date = date.max
    last: date = date.min
    exceptions: dict[date, bool] = field(default_factory=dict)

    def includes(self, day: date) -> bool:
        return self.exceptions.get(day, self.first <= day <= self.last and day.weekday() in self.weekdays)


class Call(NamedTuple):
    """A vehicle at a stop. Its id stays the same when its time or its platform changes."""

    id: str
    stop: str
    arrival: int  # µs since the epoch
    departure: int
    vehicle: str
    title: str
    is_origin: bool  # the trip begins here


class TripRun(NamedTuple):
    """One vehicle's journey on one service day."""

    trip: Trip
    day: date
    start: int  # µs into that day

    def call_id(self, stop_time: StopTime) -> str:
        seconds = self.start // SECOND
        clock = f"T{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" * self.trip.is_repeated
        return f"{self.trip.id}@{self.day}{clock}#{stop_time.sequence}"


@dataclass(frozen=True, kw_only=True)
class Timetable:
    timezone: ZoneInfo  # the agency's
    stops: Mapping[str, Stop]  # those that were asked for, and all others of their stations
    routes: Mapping[str, Route]
    trips: Mapping[str, Trip]  # that call at one of `stops`
    services: Mapping[str, ServiceDays]
    rejections: tuple[Rejection, ...]

    def start_of(self, day: date) -> int:
        """Times count from 12 hours before noon, which is not midnight on a day when the clocks change."""
        return from_datetime(datetime.combine(day, time(12), self.timezone)) - 12 * HOUR

    def days_of(self, trip: Trip, first: int, last: int) -> list[date]:
        """The service days on which a trip runs and may be under way between two times."""
        span = trip.starts[-1] + trip.stop_times[-1].departure
        earliest = to_datetime(first - span, self.timezone).date()
        days = (earliest + timedelta(number) for number in range((last - first + span) // DAY + 3))
        return list(filter(self.services[trip.service].includes, days))

    def calls(self, first: int, last: int) -> Iterator[Call]:
        """As timetabled, in no order: those that touch the time from `first` to `last`."""
        for trip in self.trips.values():
            for day in self.days_of(trip, first, last):
                for start in trip.starts:
                    calls = self.calls_of(TripRun(trip, day, start))
                    yield from (call for call in calls if call.departure >= first and call.arrival <= last)

    def calls_of(self, run: TripRun) -> Iterator[Call]:
        for stop_time in run.trip.stop_times:
            if stop_time.is_served and stop_time.stop in self.stops:
                yield self.call_at(run, stop_time)

    def call_at(self, run: TripRun, stop_time: StopTime) -> Call:
        begins = self.start_of(run.day) + run.start
        return Call(
            id=run.call_id(stop_time),
            stop=stop_time.stop,
            arrival=begins + stop_time.arrival,
            departure=begins + stop_time.departure,
            vehicle=self.routes[run.trip.route].vehicle,
            title=run.trip.title,
            is_origin=stop_time is run.trip.stop_times[0],
        )


def parse_clock(text: str) -> int:
    """µs into a service day, of a time such as 25:10:00. Raises ValueError."""
    if not (match := _CLOCK.fullmatch(text)) or int(match[1]) >= 24 * MAX_TRIP_DAYS:
        raise ValueError(f"{quoted(text)} is no time such as 08:30:00 or 25:10:00")
    return (int(match[1]) * 3600 + int(match[2]) * 60 + int(match[3] or 0)) * SECOND


def parse_day(text: str) -> date:
    """Raises ValueError."""
    if not (match := _DATE.fullmatch(text)):
        raise ValueError(f"{quoted(text)} is no date such as 20270301")
    return date(*map(int, match.groups()))
