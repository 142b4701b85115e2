"""Apply the trip updates of a GTFS Realtime message to a timetable.

The rules are the specification's. A time overrules a delay. A delay is carried on to later stops, also over
one that is skipped, until another update or NO_DATA. A trip's own delay holds up to its first update.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from google.protobuf.message import DecodeError
from google.transit.gtfs_realtime_pb2 import FeedHeader, FeedMessage, TripDescriptor, TripUpdate

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.gtfs.timetable import Call, Route, Timetable, Trip, TripRun, parse_clock, parse_day
from crowdtwin.ingest.times import DAY, SECOND, to_datetime

MAX_DELAY = DAY  # early or late; chosen: more is a fault of the feed

_StopUpdate = TripUpdate.StopTimeUpdate
_Change = tuple[str, Call | None]
_CANCELLED = (TripDescriptor.CANCELED, TripDescriptor.DELETED)
_EXTRA = (TripDescriptor.ADDED, TripDescriptor.NEW, TripDescriptor.UNSCHEDULED, TripDescriptor.REPLACEMENT)


@dataclass
class LiveCalls:
    """What one message says of a timetable's stops."""

    made: int | None  # µs since the epoch, if it says when
    calls: dict[str, Call | None] = field(default_factory=dict)  # by id; None where no vehicle will call
    matched: int = 0  # trips
    unmatched: int = 0  # trips that call at the stops, but are not in the timetable or cannot be read


def read_trip_updates(content: bytes, timetable: Timetable, now: int) -> LiveCalls:
    """Raises InputError if `content` is no whole GTFS Realtime message. `now` is in µs since the epoch."""
    message = FeedMessage()
    with suppress(DecodeError):
        message = FeedMessage.FromString(content)
    if not message.header.gtfs_realtime_version:
        raise InputError("it is no GTFS Realtime message: give the address of trip updates in protobuf")
    if message.header.incrementality != FeedHeader.FULL_DATASET:
        raise InputError("it is a DIFFERENTIAL message, which the specification does not define")
    if message.entity and not any(entity.HasField("trip_update") for entity in message.entity):
        raise InputError("it holds no trip updates: give their address, not that of positions or alerts")
    live = LiveCalls(message.header.timestamp * SECOND or None)
    matcher = _TripMatcher(timetable, now)
    for entity in message.entity:
        if not entity.HasField("trip_update") or entity.is_deleted:
            continue
        try:
            changes = matcher.changes(entity.trip_update, entity.id)
        except (ValueError, OverflowError, TypeError):  # text that is not UTF-8 comes as bytes
            changes = None
        if changes is None:
            live.unmatched += any(
                one.stop_id in timetable.stops for one in entity.trip_update.stop_time_update
            )
        else:
            live.matched += bool(changes)
            live.calls |= changes
    return live


class _TripMatcher:
    """Finds the run that each update of one message is of."""

    def __init__(self, timetable: Timetable, now: int) -> None:
        self._timetable = timetable
        self._now = now
        self._running: set[str] = set()  # the calls of the vehicles with a headway that have been seen
        self._by_start = defaultdict(list)
        for trip in timetable.trips.values():
            if not trip.is_repeated:
                self._by_start[trip.route, trip.starts[0]].append(trip)

    def changes(self, update: TripUpdate, entity_id: str) -> dict[str, Call | None] | None:
        """None for a trip that the timetable should have, and has not. Raises ValueError."""
        descriptor = update.trip
        relationship = descriptor.schedule_relationship
        trip = self._trip(descriptor)
        if trip is None or relationship == TripDescriptor.NEW:
            return dict(self._listed_calls(update, entity_id)) if relationship in _EXTRA else None
        if relationship == TripDescriptor.DUPLICATED:
            copy = update.trip_properties
            return self._copied(
                update, replace(trip, id=copy.trip_id or trip.id), copy.start_date, copy.start_time
            )
        if relationship == TripDescriptor.ADDED:
            if descriptor.start_time:
                return self._copied(update, trip, descriptor.start_date, descriptor.start_time)
            return dict(self._listed_calls(update, entity_id))
        if (run := self._run(trip, descriptor)) is None:
            return None
        cancelled: dict[str, Call | None] = {call.id: None for call in self._timetable.calls_of(run)}
        if relationship in _CANCELLED:
            return cancelled
        if relationship == TripDescriptor.REPLACEMENT:
            return cancelled | dict(self._listed_calls(update, entity_id))
        if trip.headway and descriptor.start_time:
            return self._in_place_of(run, update)
        return dict(_updated_calls(self._timetable, run, update))

    def _trip(self, descriptor: TripDescriptor) -> Trip | None:
        """By its id, or else by its route, direction and start."""
        if descriptor.trip_id or not descriptor.start_time or descriptor.schedule_relationship in _EXTRA:
            return self._timetable.trips.get(descriptor.trip_id)
        alike = [
            trip
            for trip in self._by_start[descriptor.route_id, parse_clock(descriptor.start_time)]
            if trip.direction in ("", str(descriptor.direction_id))
            and self._timetable.services[trip.service].includes(parse_day(descriptor.start_date))
        ]
        return alike[0] if len(alike) == 1 else None

    def _run(self, trip: Trip, descriptor: TripDescriptor) -> TripRun | None:
        """Without a date, it is the day's on which the trip is nearest to now."""
        start = trip.starts[0]
        if trip.is_repeated:
            given = parse_clock(descriptor.start_time)
            start = min(trip.starts, key=lambda planned: abs(planned - given))
            if abs(start - given) > trip.headway / 2:
                start = given
        if descriptor.start_date:
            return TripRun(trip, parse_day(descriptor.start_date), start)
        middle = start + trip.stop_times[-1].arrival // 2
        days = self._timetable.days_of(trip, self._now - DAY // 2, self._now + DAY // 2)
        day = min(days, key=lambda day: abs(self._timetable.start_of(day) + middle - self._now), default=None)
        return TripRun(trip, day, start) if day else None

    def _in_place_of(self, planned: TripRun, update: TripUpdate) -> dict[str, Call | None]:
        """A vehicle that keeps a headway takes the place of the nearest run, unless one runs just then."""
        calls = self._whole_run(planned._replace(start=parse_clock(update.trip.start_time)), update)
        self._running |= calls.keys()
        return {
            call.id: None for call in self._timetable.calls_of(planned) if call.id not in self._running
        } | calls

    def _copied(self, update: TripUpdate, trip: Trip, day: str, start: str) -> dict[str, Call | None]:
        today = to_datetime(self._now, self._timetable.timezone).date()
        run = TripRun(trip, parse_day(day) if day else today, parse_clock(start))
        if run.start not in trip.starts:  # its calls are told from the original's by that time
            run = run._replace(trip=replace(trip, is_repeated=True))
        return self._whole_run(run, update)

    def _whole_run(self, run: TripRun, update: TripUpdate) -> dict[str, Call | None]:
        planned: dict[str, Call | None] = {call.id: call for call in self._timetable.calls_of(run)}
        return planned | dict(_updated_calls(self._timetable, run, update))

    def _listed_calls(self, update: TripUpdate, entity_id: str) -> Iterator[_Change]:
        """Of a trip that is known by its updates alone."""
        descriptor = update.trip
        known = self._timetable.trips.get(descriptor.trip_id)
        route = self._timetable.routes.get(
            descriptor.route_id or (known.route if known else ""), Route("", "")
        )
        visits: dict[str, int] = defaultdict(int)
        for one in update.stop_time_update:
            stop = one.stop_time_properties.assigned_stop_id or one.stop_id
            times = [event.time * SECOND for event in (one.arrival, one.departure) if event.time]
            if (
                stop not in self._timetable.stops
                or not times
                or one.schedule_relationship == _StopUpdate.SKIPPED
            ):
                continue
            if max(abs(time - self._now) for time in times) > 2 * MAX_DELAY:
                raise ValueError("a time is far from now")
            station = self._timetable.stops[stop].station
            visits[station] += 1
            name = f"{descriptor.trip_id or entity_id}@{descriptor.start_date}+{station}#{visits[station]}"
            title = f"{route.name} {update.trip_properties.trip_headsign}".strip()
            yield name, Call(name, stop, min(times), max(times), route.vehicle, title, not one.arrival.time)


def _updated_calls(timetable: Timetable, run: TripRun, update: TripUpdate) -> Iterator[_Change]:
    """The calls of a run that an update tells of. Raises ValueError for a delay beyond the limit."""
    by_index = _by_stop(timetable, run.trip, update)
    delay = update.delay * SECOND if update.HasField("delay") else None
    for index, stop_time in enumerate(run.trip.stop_times):
        call = timetable.call_at(run, stop_time)
        own = by_index.get(index, _StopUpdate())
        if own.schedule_relationship == _StopUpdate.SKIPPED:
            if call.stop in timetable.stops:
                yield call.id, None
            continue
        early, late = _delay(own.arrival, call.arrival), _delay(own.departure, call.departure)
        if own.schedule_relationship == _StopUpdate.NO_DATA:
            early = late = delay = None
        on_arrival = next((one for one in (early, delay, late) if one is not None), 0)
        delay = next((one for one in (late, early, delay) if one is not None), None)
        stop = str(own.stop_time_properties.assigned_stop_id or own.stop_id or call.stop)
        if max(abs(on_arrival), abs(delay or 0)) > MAX_DELAY:
            raise ValueError("a delay is too long")
        is_told = delay is not None or stop != call.stop
        if is_told and stop_time.is_served and (stop in timetable.stops or call.stop in timetable.stops):
            departure = call.departure + (delay or 0)
            yield (
                call.id,
                call._replace(
                    stop=stop, arrival=min(call.arrival + on_arrival, departure), departure=departure
                ),
            )


def _by_stop(timetable: Timetable, trip: Trip, update: TripUpdate) -> dict[int, _StopUpdate]:
    """Each stop's update, by its index in the trip. One may name another platform of the same station."""

    def station(stop: str) -> str:
        return timetable.stops[stop].station if stop in timetable.stops else stop

    stations = [station(stop_time.stop) for stop_time in trip.stop_times]
    indices = {stop_time.sequence: index for index, stop_time in enumerate(trip.stop_times)}
    found = {}
    after = 0
    for one in update.stop_time_update:
        index = indices.get(one.stop_sequence) if one.HasField("stop_sequence") else None
        is_named = station(one.stop_id) in stations[after:] and not one.stop_time_properties.assigned_stop_id
        if is_named and (index is None or stations[index] != station(one.stop_id)):
            index = stations.index(station(one.stop_id), after)
        if index is not None:
            found[index] = one
            after = index + 1
    return found


def _delay(event: TripUpdate.StopTimeEvent, planned: int) -> int | None:
    if event.time:
        return int(event.time) * SECOND - planned
    return event.delay * SECOND if event.HasField("delay") else None
