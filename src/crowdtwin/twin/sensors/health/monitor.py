"""The health monitor: which sensors are alive, and since when the others have failed.

It is told only what the sensor stage has accepted, so a rejected or repeated payload is no sign of life.
Counters and level sensors are keyed by source and line, trackers and cameras by source. The rules are in
`diagnosis`. Times are microseconds since the epoch.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.records import packed, stored, unpacked
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.observations import TrackFrame, VelocityField
from crowdtwin.ingest.sources.readings import Status
from crowdtwin.ingest.times import DAY, MINUTE, NEVER, microseconds
from crowdtwin.twin.sensors.health.availability import RECONNECT_GRACE, Availability
from crowdtwin.twin.sensors.health.cadence import LONG_WEEKEND, Cadence
from crowdtwin.twin.sensors.health.count_sensor import CountSensor
from crowdtwin.twin.sensors.health.diagnosis import (
    Diagnosis,
    FaultList,
    Liveness,
    diagnose_connection,
    diagnose_counts,
    diagnose_stream,
)
from crowdtwin.twin.sensors.health.frame_stream import FrameStream, FreezeCheck
from crowdtwin.twin.sensors.health.registry import SensorRegistry
from crowdtwin.twin.site.site import Site

# All chosen.
_CAMERA_CONNECTS_IN = MINUTE
_SOURCE_CONNECTS_IN = 15 * MINUTE
_FORGOTTEN_AFTER = 35 * DAY  # of silence from a source that the site file does not list
_SET_BACK = 10 * MINUTE  # of the clock between two runs, after which no stored time means anything
_MAX_UNREADABLE = 3  # messages without a level between them, after which one was probably a level
_SUMMED = 10  # people in one report, which a counter that reports each change does not send


@stored(time="time", sensors="sensors", streams="streams", devices="devices")
@dataclass
class _State:
    time: int
    sensors: list[CountSensor]
    streams: dict[str, FrameStream]
    devices: dict[str, Availability]


class HealthMonitor:
    """Call `resume` first, and then `tick` at each `next_due`.

    Attributes:
        doors, zones: the health of each place's sensors.
    """

    def __init__(self, site: Site, state: StateDict) -> None:
        self._site = site
        self._entries = {entry.id: entry for entry in site.settings.sources}
        self._stopped = -NEVER  # when the stored run ended, until `resume`
        self._faults = FaultList()
        self._devices: dict[str, Availability] = {}
        self._streams: dict[str, FrameStream] = {}
        self._freeze_checks: dict[str, FreezeCheck] = defaultdict(FreezeCheck)
        self._sensors = SensorRegistry(site, self._devices, self._faults)
        self.doors = self._sensors.doors
        self.zones = self._sensors.zones
        self._load(unpacked(state["state"], _State) if state else _State(-NEVER, [], {}, {}))

    @property
    def revision(self) -> int:
        """It changes whenever `doors` or `zones` may have."""
        return self._sensors.revision

    @property
    def next_due(self) -> int:
        return -NEVER if self._faults.has_changed else self._faults.next_review

    @property
    def faults(self) -> tuple[SensorFault, ...]:
        return tuple(self._faults)

    def state_dict(self, now: int) -> StateDict:
        sensors = [sensor for sensor in self._sensors if sensor.cadence.heard]
        return {"state": packed(_State(max(now, self._stopped), sensors, self._streams, self._devices))}

    def resume(self, now: int) -> None:
        """Start a run. The time that the twin was down does not count as silence."""
        stopped = self._stopped
        self._stopped = -NEVER
        if now < stopped - _SET_BACK:
            self._load(_State(-NEVER, [], {}, {}))
        elif stopped > -NEVER:
            for sensor in self._sensors:
                if sensor.cadence.heard and sensor.key not in self._faults:
                    sensor.add_downtime(max(now - stopped, 0))
            for source, stream in self._streams.items():
                if _key(source) not in self._faults:
                    stream.resume(now)
            for source, device in self._devices.items():
                self._lose_link(source, stopped, now)
                device.resume(stopped, now)
        self._review(now)
        self._faults.has_changed = bool(self.faults)

    def expect_declared(self, now: int) -> None:
        """A live twin has started, so each source, camera and polled device of its site should connect."""
        for source, wait in self._declared():
            device = self._devices[source]
            device.expected_at = min(device.expected_at, now + wait)
        self._review(now)

    def record_counts(
        self,
        source: str,
        line: str,
        door: str,
        time: int,
        received: int,
        entered: float,
        left: float,
        *,
        interval: int = 0,
        is_total: bool = False,
    ) -> Cadence:
        """Record an increment that ends at `time`. `interval` is its length, if the report states it."""
        self.record_message(source, received)
        sensor = self._sensors.reporting(source, line, (door, None), time)
        sensor.read(time, received, (entered, left))
        if is_total:  # equal rises of a running total are no repeated reading
            sensor.same_readings = 0
        sensor.counted = (sensor.counted[0] + entered, sensor.counted[1] + left)
        people = entered + left
        sensor.cadence.update(
            time, received, idle=not people, lone=people == 1, summed=interval > 0 or people >= _SUMMED
        )
        self._expect_lines(source, received, sensor.cadence.allowed)
        self._sensors.assess((door, None), received)
        return sensor.cadence

    def record_level(self, source: str, line: str, zone: str, time: int, received: int, count: float) -> None:
        """Record the count of one area, `line`, of a zone."""
        self.record_message(source, received)
        sensor = self._sensors.reporting(source, line, (None, zone), time)
        idle = sensor.reading == (count, 0.0)
        sensor.read(time, received, (count, 0.0))
        sensor.cadence.update(time, received, idle=idle)
        self._expect_lines(source, received, sensor.cadence.allowed)
        if device := self._devices.get(source):
            device.unreadable = 0
        if not (device and device.outage(line, sensor.active_at)):
            sensor.void_at = NEVER
            sensor.void_downtime = 0
        self._sensors.assess((None, zone), received)

    def record_frame(self, frame: TrackFrame) -> None:
        stream = self._stream(frame.source)
        # A camera sends no tracks for a dense crowd, so only its pictures are judged.
        if not stream.pictures and stream.update(frame.time, frame.received):
            stream.count(len(frame.ids))
            self._freeze_checks[frame.source].check(stream, frame)
        self._assess_stream(frame.source, frame.received)

    def record_picture(self, field: VelocityField) -> None:
        stream = self._stream(field.source)
        stream.pictures = True
        stream.frozen_at = NEVER
        stream.update(field.received, field.received)
        self._assess_stream(field.source, field.received)

    def record_message(self, source: str, now: int) -> None:
        """Record any sign of life from a declared source."""
        device = self._devices.get(source)
        if device is None or now == device.last_heard:
            return
        if device.silence and device.heard and now > device.last_heard + device.silence + device.downtime:
            self._interrupt(source, now)
        device.update(now)
        self._expect_lines(source, now, LONG_WEEKEND)
        self._assess_source(source, now)

    def record_status(self, source: str, status: Status, now: int) -> None:
        """Record what a declared source says of itself, or of one of its cameras."""
        device = self._devices[source]
        self.record_message(source, now)
        if status.device:
            device.record_areas(status.device, status.areas)
        if not status.areas and device.record_status(status.device, status.aspect, status.online, now):
            self._interrupt(source, now, status.device)
        self._assess_source(source, now)

    def record_link(self, source: str, is_up: bool, now: int) -> None:
        """Record whether a declared source's messages can reach the twin."""
        device = self._devices[source]
        if is_up != device.reachable:
            if not is_up:
                self._lose_link(source, now, now)
            device.record_link(is_up, now)
            self._assess_source(source, now)

    def record_impossible_count(self, source: str, line: str, door: str, now: int) -> None:
        """A counter has sent an impossible count, which is a fault and no sign of life."""
        self._sensors.get_or_add(source, line, (door, None)).impossible_at = now
        self._sensors.assess((door, None), now)

    def record_unreadable(self, source: str, now: int, area: str | None = None) -> None:
        """A message was rejected, so silence no longer shows that a level is unchanged.

        `area` is the one whose count it held, if that is known.
        """
        device = self._devices.get(source)
        if device is None or device.unchanged_until() is None:
            return
        device.unreadable += area is None
        if area is not None or device.unreadable >= _MAX_UNREADABLE:
            for sensor in self._levels_of(source):
                if area in (None, sensor.line) and not sensor.cadence.period:
                    sensor.void_at = min(sensor.void_at, now)
                    self._sensors.assess(sensor.place, now)

    def check_counters(
        self,
        time: int,
        length: int,
        usual: Numbers,
        in_use: NDArray[np.bool_],
        resting: NDArray[np.bool_],
        gain: Numbers,
    ) -> None:
        """End a slot of `length` at `time`, and look for counters that count too few.

        Args:
            usual: [door, in or out] the people expected in the slot; NaN where that is not known.
            in_use: [door, in or out] people could be expected as usual.
            resting: [door] nobody can have passed, so a gate's silence does not count.
            gain: [door, in or out] the true people for each one counted, as learned.
        """
        self._sensors.end_slot(time, length, usual, in_use, resting)
        self.check_gains(gain)

    def check_gains(self, gain: Numbers) -> None:
        """Report doors whose learned `gain` [door, in or out] is too far from 1 to be a bias."""
        self._sensors.check_gains(gain)

    def tick(self, now: int) -> bool:
        """Judge the silences that have lasted until `now`. Returns whether the faults have changed."""
        if self._faults.next_review <= now:
            self._review(now)
        has_changed = self._faults.has_changed
        self._faults.has_changed = False
        return has_changed

    def counter(self, source: str, line: str, door: str) -> Cadence:
        """How a counting line has been reporting."""
        sensor = self._sensors.get(source, line, (door, None))
        return sensor.cadence if sensor else Cadence()

    def silent_from(self, source: str) -> int:
        """When a tracker's or camera's last frame stops being current."""
        stream = self._streams.get(source)
        return diagnose_stream(stream, self._devices.get(source), -NEVER).valid_until if stream else -NEVER

    def has_failed(self, source: str) -> bool:
        """Whether a silent tracker is at fault, and does not just have nobody to report."""
        stream = self._streams.get(source)
        return _key(source) in self._faults or (stream is not None and stream.must_report)

    def is_frozen(self, source: str) -> bool:
        """Whether a tracker's latest frame only repeats an earlier one."""
        return source in self._streams and self._streams[source].is_frozen

    def is_current(self, source: str, now: int) -> bool:
        """Whether a declared source's silence means that nothing has changed."""
        device = self._devices[source]
        return now <= (device.unchanged_until(grace=0) or -NEVER) and not any(
            not outage.camera or self._entries[source].device for outage in device.outages
        )

    def unbroken_since(self, source: str) -> int:
        """What a declared source said before this time may have changed unreported."""
        return self._devices[source].unbroken_since

    def sources(self, now: int) -> dict[str, Liveness]:
        """Each source that has been heard, or is expected."""
        names = (*self._devices, *self._streams, *self._sensors.by_source)
        return {name: live for name in dict.fromkeys(names) if name and (live := self._liveness(name, now))}

    def _liveness(self, source: str, now: int) -> Liveness | None:
        device = self._devices.get(source)
        stream = self._streams.get(source)
        sensors = [
            one for one in self._sensors.by_source.get(source, ()) if one.cadence.heard and not one.replaced
        ]
        heard = [one.cadence.last + one.cadence.lag for one in sensors]
        heard += [one.last_heard for one in (device, stream) if one and one.last_heard > -NEVER]
        if not heard:
            is_expected = device is not None and device.expected_at < NEVER
            return Liveness(None, _key(source) in self._faults, quiet=False) if is_expected else None
        reporting = stream is not None and now < self.silent_from(source)
        quiet = False
        for sensor in sensors:
            diagnosis = diagnose_counts(sensor, device, now)
            reporting |= now <= diagnosis.overdue_at
            quiet |= sensor.key not in self._faults and not sensor.cadence.is_missed(now)
        if device and not (sensors or stream):  # it is connected, and has not counted anything yet
            quiet = not (device.outages or _key(source) in self._faults)
            reporting = quiet and now <= (device.unchanged_until() or device.last_heard + RECONNECT_GRACE)
        return Liveness(max(heard), silent=not (reporting or quiet), quiet=quiet and not reporting)

    def _declared(self) -> Iterator[tuple[str, int]]:
        """Each source of the site file that a live twin listens to, and how long it may take to connect."""
        settings = self._site.settings
        for entry in settings.sources:
            yield entry.id, max(microseconds(entry.silence or 0), _SOURCE_CONNECTS_IN)
        for camera in settings.cameras:
            if camera.url or camera.device is not None:
                yield camera.id, _CAMERA_CONNECTS_IN
        for polled in settings.polled:
            yield polled.id, _CAMERA_CONNECTS_IN + microseconds(polled.every)

    def _load(self, state: _State) -> None:
        """Leave out what the site file no longer has."""
        self._stopped = state.time
        for fault in self.faults:
            self._faults.clear(fault.key)
        for source, _ in self._declared():
            self._devices[source] = state.devices.get(source) or Availability()
        for entry in self._entries.values():
            self._devices[entry.id].silence = microseconds(entry.silence or 0)
        self._streams = {source: one for source, one in state.streams.items() if self._fits(source, one)}
        self._sensors.load(state.sensors)
        self._review(state.time)
        self._faults.has_changed = False

    def _fits(self, source: str, stream: FrameStream) -> bool:
        if source in self._entries:
            return self._entries[source].is_placed
        return (source in self._devices or not stream.declared) and (
            stream.pictures or bool(self._site.space)
        )

    def _stream(self, source: str) -> FrameStream:
        if source not in self._streams:
            self._streams[source] = FrameStream(declared=source in self._devices)
        return self._streams[source]

    def _expect_lines(self, source: str, now: int, wait: int) -> None:
        """A listed line has as long for its first report as its source's others have for their next."""
        if device := self._devices.get(source):
            device.lines_due = min(device.lines_due, now + max(wait, _SOURCE_CONNECTS_IN))

    def _interrupt(self, source: str, now: int, camera: str = "") -> None:
        """A source, or a camera of it, has been down, so its levels are void until they are sent again."""
        device = self._devices[source]
        if not camera or self._entries[source].device or self._entries[source].is_placed:
            device.unbroken_since = now
        for sensor in self._levels_of(source):
            if device.hides(camera, sensor.line):
                sensor.void_at = min(sensor.void_at, now)
                sensor.void_downtime = 0

    def _lose_link(self, source: str, since: int, now: int) -> None:
        """Changes may have been missed, so silence stops renewing a source's levels."""
        device = self._devices[source]
        device.unbroken_since = now
        if device.unchanged_until() is not None:
            for sensor in self._levels_of(source):
                resent_by = sensor.cadence.fails_at if sensor.cadence.period else -NEVER
                sensor.void_at = min(sensor.void_at, max(since + RECONNECT_GRACE, resent_by))

    def _levels_of(self, source: str) -> list[CountSensor]:
        return [
            one
            for one in self._sensors.by_source.get(source, ())
            if one.zone is not None and one.cadence.heard
        ]

    def _review(self, now: int) -> None:
        self._faults.next_review = NEVER
        self._sensors.review(now, now - _FORGOTTEN_AFTER)
        for source, stream in list(self._streams.items()):
            if not stream.declared and stream.last_heard < now - _FORGOTTEN_AFTER:
                del self._streams[source]
                self._freeze_checks.pop(source, None)
                self._faults.clear(_key(source))
            else:
                self._assess_stream(source, now)
        for source in self._devices:
            if source not in self._streams:
                self._assess_connection(source, now)

    def _assess_source(self, source: str, now: int) -> None:
        for place in dict.fromkeys(sensor.place for sensor in self._sensors.by_source.get(source, ())):
            self._sensors.assess(place, now)
        if source in self._streams:
            self._assess_stream(source, now)
        else:
            self._assess_connection(source, now)

    def _assess_connection(self, source: str, now: int) -> None:
        counts = any(sensor.cadence.heard for sensor in self._sensors.by_source.get(source, ()))
        tracks = source in self._entries and self._entries[source].is_placed
        self._take(source, diagnose_connection(self._devices[source], now, counts=counts, tracks=tracks), now)

    def _assess_stream(self, source: str, now: int) -> None:
        self._take(source, diagnose_stream(self._streams[source], self._devices.get(source), now), now)

    def _take(self, source: str, diagnosis: Diagnosis, now: int) -> None:
        self._faults.expect(diagnosis.due, now)
        if diagnosis.cause:
            self._faults.report(
                SensorFault(source, f"{source} {diagnosis.cause}.", _key(source), source=source)
            )
        else:
            self._faults.clear(_key(source))


def _key(source: str) -> str:
    """The identity of a tracker's or camera's fault, and of a source that has never connected."""
    return f"source {source}"
