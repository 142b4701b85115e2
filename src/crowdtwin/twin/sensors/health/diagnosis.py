"""The rules that decide whether a sensor has a fault, and the tables that hold the results.

Each `diagnose_` function is pure, and tries its faults in order: offline, never heard, silent, frozen,
stuck at zero, an impossible count. A new kind of fault is a further case there. The limits on silence are
derived in `cadence` and `frame_stream`.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, NEVER, SECOND
from crowdtwin.twin.sensors.health.availability import Availability, Outage
from crowdtwin.twin.sensors.health.cadence import LONG_WEEKEND
from crowdtwin.twin.sensors.health.count_sensor import BY_NEIGHBOURS, BY_USUAL_IN, CountSensor
from crowdtwin.twin.sensors.health.frame_stream import FrameStream

# All chosen.
_FRESH = 5 * MINUTE  # that a level without a period counts as measured
_LEVEL_TIMEOUT = HOUR  # and as known
_JITTER = 2 * SECOND
_IMPOSSIBLE_FOR = HOUR
_HOLIDAY_WEEKEND = 5 * DAY
_MIN_REVIEW = SECOND // 4  # so that cameras which fail together do not cost a review each
_MAYBE_FROZEN = (4, 30 * MINUTE)  # readings, and time, without a change

_CHECK = "check its power and network"


class Diagnosis(NamedTuple):
    """One sensor's health at some moment. Times are in microseconds."""

    valid_until: int  # its last report is current
    overdue_at: int  # it stops counting as reporting
    due: int = NEVER  # the diagnosis changes, if nothing more is heard
    cause: str | None = None  # of its fault: a sentence, less the sensor's name at its start
    failed_since: int = NEVER  # when it last worked, if its fault makes its data unusable
    fresh_until: int = -NEVER  # its level counts as measured


class Liveness(NamedTuple):
    """Of one source."""

    last_heard: int | None
    silent: bool  # it should have been heard by now
    quiet: bool  # it has not been heard lately, which may be normal for it


class FaultList:
    """The present faults, by key."""

    def __init__(self) -> None:
        self.has_changed = False  # they have changed since this was last reset
        self.next_review = NEVER  # no silence becomes a fault before this time
        self._by_key: dict[str, SensorFault] = {}

    def __iter__(self) -> Iterator[SensorFault]:
        return iter(self._by_key.values())

    def __contains__(self, key: str) -> bool:
        return key in self._by_key

    def report(self, fault: SensorFault) -> None:
        self.has_changed |= self._by_key.get(fault.key) != fault
        self._by_key[fault.key] = fault

    def clear(self, key: str) -> None:
        self.has_changed |= self._by_key.pop(key, None) is not None

    def expect(self, due: int, now: int) -> None:
        """A diagnosis changes at `due`."""
        self.next_review = min(self.next_review, max(due, now + _MIN_REVIEW))


class PlaceHealth:
    """The health of the sensors of each door, or of each zone, in the site's order. Times in microseconds."""

    def __init__(self, places: int) -> None:
        self.heard = np.zeros(places, bool)
        self.period = np.zeros(places, np.int64)  # 0 unless its sensors report by the clock
        self.first = np.full(places, NEVER)
        self.last = np.full(places, -NEVER)
        self.valid_until = np.full(places, -NEVER)  # their last reports are current
        self.fresh_until = np.full(places, -NEVER)  # a zone's level counts as measured
        self.failed_since = np.full(places, NEVER)  # when they last all worked; NEVER while they do
        self.steady = np.zeros(places, bool)  # a reading has repeated, and may turn out to be frozen

    @property
    def failed(self) -> NDArray[np.bool_]:
        return self.failed_since < NEVER

    def set(self, place: int, diagnosed: Iterable[tuple[CountSensor, Diagnosis]]) -> None:
        """Take the sensors whose readings add up to this place's. It is as healthy as the worst."""
        heard = steady = False
        period = 0
        last = NEVER
        first = valid_until = fresh_until = failed_since = NEVER
        for sensor, diagnosis in diagnosed:
            cadence = sensor.cadence
            period = max(period, cadence.period) if cadence.period and (period or not heard) else 0
            heard = True
            steady = steady or sensor.is_steady(*_MAYBE_FROZEN)
            first = min(first, sensor.watched_since)
            last = min(last, cadence.last)
            valid_until = min(valid_until, diagnosis.valid_until)
            fresh_until = min(fresh_until, diagnosis.fresh_until)
            failed_since = min(failed_since, diagnosis.failed_since)
        self.heard[place] = heard
        self.steady[place] = steady
        self.period[place] = period
        self.first[place] = first
        self.last[place] = last if heard else -NEVER
        self.valid_until[place] = valid_until if heard else -NEVER
        self.fresh_until[place] = fresh_until if heard else -NEVER
        self.failed_since[place] = failed_since


def diagnose_counts(
    sensor: CountSensor, device: Availability | None, now: int, neighbours_heard: int = -NEVER
) -> Diagnosis:
    """The health of a counting line or a level sensor.

    `device` is its source's, if that is declared. `neighbours_heard` is when it or a neighbour last reported,
    if it has neighbours.
    """
    cadence = sensor.cadence
    if device and (outage := device.outage(sensor.line, sensor.active_at)):
        return Diagnosis(outage.since - 1, outage.since, NEVER, _offline(outage), outage.since)
    if not cadence.heard:
        is_missing = device is not None and device.last_heard >= device.lines_due
        cause = "has never reported, although its source does: check its name in the site file"
        return Diagnosis(-NEVER, -NEVER, NEVER, cause if is_missing else None)
    cause = f"has been silent for longer than it usually is: {_CHECK}"
    if device and (unchanged_until := device.unchanged_until()) is not None:
        valid_until = fresh_until = overdue_at = unchanged_until
        fails_at = min(unchanged_until + device.downtime, NEVER)
    else:
        valid_until = cadence.valid_until
        fails_at = cadence.fails_at
        overdue_at = cadence.overdue_at
        fresh_until = -NEVER
        if not cadence.period:
            # While its neighbours count, they tell whether it should too. If none does, it may be a holiday.
            fails_at = max(
                fails_at, neighbours_heard + _HOLIDAY_WEEKEND + cadence.closed_for + cadence.downtime
            )
        if sensor.zone is not None:
            # A level says less about the present with every minute, however ordinary the silence.
            valid_until = min(
                valid_until, cadence.last + cadence.lag + max(3 * cadence.period, _LEVEL_TIMEOUT)
            )
            fresh_for = round(2.5 * cadence.period) or _FRESH
            fresh_until = cadence.last + min(cadence.lag, _FRESH) + fresh_for + _JITTER
    if sensor.void_at < fails_at:
        cause = "was out of touch or unreadable, so its count is unknown until it next sends one"
        fails_at = sensor.void_at + sensor.void_downtime
        valid_until = min(valid_until, sensor.void_at - 1)
    times = valid_until, min(overdue_at, valid_until)
    fresh_until = min(fresh_until, valid_until)
    if now >= fails_at:
        return Diagnosis(*times, NEVER, cause, cadence.last, fresh_until)
    if sensor.is_frozen:
        cause = "has repeated the same reading for hours: restart it"
        return Diagnosis(*times, fails_at, cause, sensor.same_since, fresh_until)
    if sensor.stuck is not None:
        return Diagnosis(*times, fails_at, _stuck(sensor.stuck), max(sensor.active_at, cadence.first))
    if now < (cleared_at := sensor.impossible_at + _IMPOSSIBLE_FOR):
        cause = "has sent a count that no door could pass, which was left out: check it"
        return Diagnosis(*times, min(fails_at, cleared_at), cause)
    return Diagnosis(*times, fails_at, fresh_until=fresh_until)


def diagnose_stream(stream: FrameStream, device: Availability | None, now: int) -> Diagnosis:
    """The health of a tracker or a camera. `device` is its source's, if that is declared."""
    silent_from = stream.silent_from
    must_report = stream.must_report
    if device and (outage := device.outage(None, stream.active_at)):
        return Diagnosis(outage.since, outage.since, NEVER, _offline(outage), outage.since)
    if device and not stream.in_view and (unchanged_until := device.unchanged_until(grace=0)) is not None:
        silent_from = max(silent_from, unchanged_until)
        must_report = True
    fails_at = max(silent_from + (0 if must_report else LONG_WEEKEND), stream.no_fault_before)
    if now < fails_at:
        return Diagnosis(silent_from, silent_from, fails_at)
    if stream.is_frozen:
        cause = "repeats one frame, so its area is not watched: restart it"
    else:
        what = "sends no picture" if stream.pictures else "has fallen silent"
        cause = f"{what}, so its area is not watched: {_CHECK}"
    return Diagnosis(silent_from, silent_from, NEVER, cause, min(stream.last_heard, stream.frozen_at))


def diagnose_connection(device: Availability, now: int, *, counts: bool, tracks: bool) -> Diagnosis:
    """The health of a declared source that has sent no frame.

    If it has sent `counts`, its lines are judged instead. `tracks` says whether frames are expected.
    """
    if tracks and (outage := device.outage(None)):
        return Diagnosis(-NEVER, -NEVER, NEVER, _offline(outage))
    if counts or device.outages:
        return Diagnosis(-NEVER, -NEVER)
    if device.heard:
        fails_at = min(
            (device.unchanged_until() or device.last_heard + LONG_WEEKEND) + device.downtime, NEVER
        )
        cause = f"has fallen silent: {_CHECK}"
    else:
        fails_at = device.expected_at
        cause = "has never sent anything usable: check its address, its format and its network"
    return Diagnosis(-NEVER, -NEVER, fails_at) if now < fails_at else Diagnosis(-NEVER, -NEVER, NEVER, cause)


def _offline(outage: Outage) -> str:
    subject = f"camera {outage.camera}" if outage.camera else "it"
    return f"is not counting, as {subject} {outage.aspect or 'is offline'}: check it"


def _stuck(test: int) -> str:
    if test == BY_NEIGHBOURS:
        return "counts nobody while the doors beside it are busy: check that it is not blocked"
    way = "in" if test == BY_USUAL_IN else "out"
    return f"has counted nobody going {way} for far longer than usual: check that it is not stuck"
