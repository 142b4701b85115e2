"""The kernels that record the reports of counting lines and level sensors, and judge their health.

`sensors` is a table of `SensorRow`s, and `places` one of `PlaceRow`s. Faults are tried in order: offline,
never heard, silent, frozen, stuck at zero, an impossible count. A new kind is a further case in `_diagnose`,
with its words in `diagnosis`. The limits on silence are derived in `cadence`.
"""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers, Records
from crowdtwin.base.times import DAY, HOUR, MINUTE, NEVER, SECOND
from crowdtwin.twin.sensors.health.cadence import fails_at, is_missed, overdue_at, update_cadence, valid_until
from crowdtwin.twin.sensors.health.count_sensor import SensorRow, is_steady, read
from crowdtwin.twin.sensors.health.places import NONE, PlaceRow
from crowdtwin.twin.state.tables import row_step, table_kernel

# The causes of faults. STUCK is followed by one for each further sum of `count_sensor`.
HEALTHY, OFFLINE, UNHEARD, SILENT, VOID, FROZEN, GARBLED, STUCK = range(8)

# All chosen.
_FRESH = 5 * MINUTE  # that a level without a period counts as measured
_LEVEL_TIMEOUT = HOUR  # and as known
_JITTER = 2 * SECOND
_IMPOSSIBLE_FOR = HOUR
_HOLIDAY_WEEKEND = 5 * DAY
_FROZEN = (8, 4 * HOUR)  # readings, and time, without a change
_MAYBE_FROZEN = (4, 30 * MINUTE)
_SUMMED = 10  # people in one report, which a counter that reports each change does not send
_PROVEN = 8  # reports, after which a new sensor is taken to be permanent


@row_step
def record_count(
    sensor: SensorRow,
    places: Records,
    time: int,
    received: int,
    entered: float,
    left: float,
    is_interval: bool,
) -> None:
    """Record an increment that ends at `time`. `is_interval`: the report states its length."""
    read(sensor, time, received, entered, left)
    sensor.counted[0] += entered
    sensor.counted[1] += left
    people = entered + left
    update_cadence(sensor.cadence, time, received, people == 0, people == 1, is_interval or people >= _SUMMED)
    group: PlaceRow = places[places[sensor.place].group]
    group.group_heard = max(group.group_heard, sensor.cadence.last)


@table_kernel
def record_levels(
    sensors: Records, indices: Indices, times: NDArray[np.int64], counts: Numbers, received: int
) -> None:
    for at in range(len(indices)):
        sensor: SensorRow = sensors[indices[at]]
        is_idle = sensor.reading[0] == counts[at]
        read(sensor, times[at], received, counts[at], 0.0)
        update_cadence(sensor.cadence, times[at], received, is_idle, False, False)


@table_kernel
def mark_arrivals(sensors: Records, places: Records, indices: Indices, is_arriving: Mask) -> int:
    """Mark the reporting sensors that are new, are back, or may replace a failed one. Returns how many."""
    arrivals = 0
    for at in range(len(indices)):
        sensor: SensorRow = sensors[indices[at]]
        is_arriving[at] = sensor.replaced or sensor.watched_since == NEVER
        index = places[sensor.place].first_sensor if sensor.cadence.gap_count >= _PROVEN else NONE
        while index != NONE:
            other: SensorRow = sensors[index]
            has_failed = other.cause != HEALTHY and not (other.replaced or other.declared)
            is_arriving[at] |= has_failed and other.cadence.last < sensor.cadence.first
            index = other.following
        arrivals += is_arriving[at]
    return arrivals


@table_kernel
def assess_places(sensors: Records, places: Records, indices: Indices, now: int) -> tuple[int, int]:
    """Judge these places and their sensors.

    Returns:
        When a diagnosis next changes if nothing more is heard, and how many sensors have news.
    """
    due = NEVER
    news = 0
    for at in range(len(indices)):
        place: PlaceRow = places[indices[at]]
        index = place.first_sensor
        while index != NONE:
            sensor: SensorRow = sensors[index]
            before = sensor.cause
            if sensor.replaced:
                sensor.cause = HEALTHY
            else:
                has_neighbours = place.group != NONE and places[place.group].group_size > 1
                heard = places[place.group].group_heard if has_neighbours and before == HEALTHY else -NEVER
                due = min(due, _diagnose(sensor, place.group == NONE, now, heard))
            sensor.has_news |= before != HEALTHY or sensor.cause != HEALTHY
            news += sensor.has_news
            index = sensor.following
        _combine(sensors, place, _best_whole(sensors, place) if place.group == NONE else NONE)
    return due, news


@table_kernel
def liveness(sensors: Records, indices: Indices, now: int) -> tuple[int, bool, bool]:
    """Of those in use: when one was last heard, whether one is reporting, and whether one may be quiet."""
    heard = -NEVER
    is_reporting = is_quiet = False
    for at in range(len(indices)):
        sensor: SensorRow = sensors[indices[at]]
        if _is_heard(sensor):
            heard = max(heard, sensor.cadence.last + sensor.cadence.lag)
            is_reporting = is_reporting or now <= sensor.overdue_at
            is_quiet = is_quiet or (sensor.cause == HEALTHY and not is_missed(sensor.cadence, now))
    return heard, is_reporting, is_quiet


@row_step
def _diagnose(sensor: SensorRow, is_level: bool, now: int, neighbours_heard: int) -> int:
    """Fill in a sensor's assessment, and return when it changes if nothing more is heard.

    `neighbours_heard` is when it or a neighbour last reported, if it works and has neighbours.
    """
    cadence = sensor.cadence
    sensor.fresh_until = -NEVER
    sensor.failed_since = NEVER
    if sensor.offline_since != NEVER:
        sensor.cause = OFFLINE
        sensor.valid_until = sensor.offline_since - 1
        sensor.overdue_at = sensor.failed_since = sensor.offline_since
        return NEVER
    if cadence.first == NEVER:
        sensor.cause = UNHEARD if sensor.is_awaited else HEALTHY
        sensor.valid_until = sensor.overdue_at = -NEVER
        return NEVER
    due = _set_deadlines(sensor, is_level, neighbours_heard)
    sensor.cause = SILENT
    if sensor.void_at < due:
        sensor.cause = VOID
        due = sensor.void_at + sensor.void_downtime
        sensor.valid_until = min(sensor.valid_until, sensor.void_at - 1)
    sensor.overdue_at = min(sensor.overdue_at, sensor.valid_until)
    sensor.fresh_until = min(sensor.fresh_until, sensor.valid_until)
    if now >= due:
        sensor.failed_since = cadence.last
        return NEVER
    if is_steady(sensor, _FROZEN[0], _FROZEN[1]):
        sensor.cause = FROZEN
        sensor.failed_since = sensor.same_since
    elif sensor.stuck != NONE:
        sensor.cause = STUCK + sensor.stuck
        sensor.failed_since = max(sensor.active_at, cadence.first)
        sensor.fresh_until = -NEVER
    elif now < sensor.impossible_at + _IMPOSSIBLE_FOR:
        sensor.cause = GARBLED
        sensor.fresh_until = -NEVER
        return min(due, sensor.impossible_at + _IMPOSSIBLE_FOR)
    else:
        sensor.cause = HEALTHY
    return due


@row_step
def _set_deadlines(sensor: SensorRow, is_level: bool, neighbours_heard: int) -> int:
    """Returns when its silence is a fault."""
    cadence = sensor.cadence
    if sensor.unchanged_until != -NEVER:
        sensor.valid_until = sensor.fresh_until = sensor.overdue_at = sensor.unchanged_until
        return min(sensor.unchanged_until + sensor.source_downtime, NEVER)
    sensor.valid_until = valid_until(cadence)
    sensor.overdue_at = overdue_at(cadence)
    if is_level:
        # A level says less about the present with every minute, however ordinary the silence.
        known_until = cadence.last + cadence.lag + max(3 * cadence.period, _LEVEL_TIMEOUT)
        sensor.valid_until = min(sensor.valid_until, known_until)
        fresh_for = round(2.5 * cadence.period) or _FRESH
        sensor.fresh_until = cadence.last + min(cadence.lag, _FRESH) + fresh_for + _JITTER
    if cadence.period:
        return fails_at(cadence)
    # While its neighbours count, they tell whether it should too. If none does, it may be a holiday.
    return max(fails_at(cadence), neighbours_heard + _HOLIDAY_WEEKEND + cadence.closed_for + cadence.downtime)


@row_step
def _is_heard(sensor: SensorRow) -> bool:
    return sensor.cadence.first != NEVER and not sensor.replaced


@row_step
def _best_whole(sensors: Records, zone: PlaceRow) -> int:
    """The sensor of a whole zone whose count lasts longest; NONE if that of the zone's parts does."""
    best = NONE
    has_parts = False
    parts_until = NEVER
    index = zone.first_sensor
    while index != NONE:
        sensor: SensorRow = sensors[index]
        if _is_heard(sensor) and sensor.is_part:
            has_parts = True
            parts_until = min(parts_until, sensor.valid_until)
        elif _is_heard(sensor) and (best == NONE or sensor.valid_until > sensors[best].valid_until):
            best = index
        index = sensor.following
    return NONE if best != NONE and has_parts and parts_until >= sensors[best].valid_until else best


@row_step
def _combine(sensors: Records, place: PlaceRow, whole: int) -> None:
    """Work out a place's health from one sensor of the `whole`, or else from all that add up to it."""
    place.heard = place.steady = False
    place.period = 0
    place.first = place.last = place.valid_until = place.fresh_until = place.failed_since = NEVER
    index = place.first_sensor
    while index != NONE:
        sensor: SensorRow = sensors[index]
        adds_up = whole == NONE and (sensor.is_part or place.group != NONE)
        if _is_heard(sensor) and (adds_up or index == whole):
            is_periodic = sensor.cadence.period > 0 and (place.period > 0 or not place.heard)
            place.period = max(place.period, sensor.cadence.period) if is_periodic else 0
            place.heard = True
            place.steady |= is_steady(sensor, _MAYBE_FROZEN[0], _MAYBE_FROZEN[1])
            place.first = min(place.first, sensor.watched_since)
            place.last = min(place.last, sensor.cadence.last)
            place.valid_until = min(place.valid_until, sensor.valid_until)
            place.fresh_until = min(place.fresh_until, sensor.fresh_until)
            place.failed_since = min(place.failed_since, sensor.failed_since)
        index = sensor.following
    if not place.heard:
        place.last = place.valid_until = place.fresh_until = -NEVER
