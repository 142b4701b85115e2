"""The health monitor: which sensors are alive, and since when the others have failed.

It is told only what the sensor stage has accepted, so a rejected or repeated payload is no sign of life.
Counters and level sensors are keyed by source and line, trackers and cameras by source. The rules are in
`assessment` and `diagnosis`. Times are microseconds since the epoch.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.records import packed, stored, unpacked
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.observations import TrackFrame, VelocityField
from crowdtwin.ingest.sources.readings import Status
from crowdtwin.ingest.times import DAY, MINUTE, NEVER, microseconds
from crowdtwin.twin.sensors.health.assessment import HEALTHY, liveness, record_levels
from crowdtwin.twin.sensors.health.availability import RECONNECT_GRACE, Availability
from crowdtwin.twin.sensors.health.cadence import LONG_WEEKEND, fails_at
from crowdtwin.twin.sensors.health.count_sensor import SensorRow
from crowdtwin.twin.sensors.health.diagnosis import (
    Diagnosis,
    FaultList,
    Liveness,
    diagnose_connection,
    diagnose_stream,
)
from crowdtwin.twin.sensors.health.frame_stream import FrameStream, FreezeCheck
from crowdtwin.twin.sensors.health.registry import SensorName, SensorRegistry
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.tables import row_of

# All chosen.
_CAMERA_CONNECTS_IN = MINUTE
_SOURCE_CONNECTS_IN = 15 * MINUTE
_FORGOTTEN_AFTER = 35 * DAY  # of silence from a source that the site file does not list
_SET_BACK = 10 * MINUTE  # of the clock between two runs, after which no stored time means anything
_MAX_UNREADABLE = 3  # messages without a level between them, after which one was probably a level


@stored(time="time", sensors="sensors", streams="streams", devices="devices")
@dataclass
class _State:
    time: int
    sensors: list[SensorName]
    streams: dict[str, FrameStream]
    devices: dict[str, Availability]


class HealthMonitor:
    """Call `resume` first, and then `tick` at each `next_due`.

    Attributes:
        doors, zones: the health of each place's sensors.
        sensors: the counting lines and level sensors.
    """

    def __init__(self, site: Site, state: StateDict) -> None:
        self._site = site
        self._entries = {entry.id: entry for entry in site.settings.sources}
        self._stopped = -NEVER  # when the stored run ended, until `resume`
        self._faults = FaultList()
        self._devices: dict[str, Availability] = {}
        self._streams: dict[str, FrameStream] = {}
        self._freeze_checks: dict[str, FreezeCheck] = defaultdict(FreezeCheck)
        self.sensors = SensorRegistry(site, self._devices, self._faults)
        self.doors = self.sensors.doors
        self.zones = self.sensors.zones
        self._load(state)

    @property
    def revision(self) -> int:
        """It changes whenever `doors` or `zones` may have."""
        return self.sensors.revision

    @property
    def next_due(self) -> int:
        return -NEVER if self._faults.has_changed else self._faults.next_review

    @property
    def faults(self) -> tuple[SensorFault, ...]:
        return tuple(self._faults)

    def state_dict(self, now: int) -> StateDict:
        names, rows = self.sensors.heard()
        return {
            "state": packed(_State(max(now, self._stopped), names, self._streams, self._devices)),
            "sensors": rows,
        }

    def resume(self, now: int) -> None:
        """Start a run. The time that the twin was down does not count as silence."""
        stopped = self._stopped
        self._stopped = -NEVER
        if now < stopped - _SET_BACK:
            self._load({})
        elif stopped > -NEVER:
            table = self.sensors.table
            is_working = (table["cadence"]["first"] != NEVER) & (table["cause"] == HEALTHY)
            table["cadence"]["downtime"][is_working] += max(now - stopped, 0)
            table["void_downtime"][is_working] += max(now - stopped, 0)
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

    def begin_reports(self, source: str, sensors: Indices, times: NDArray[np.int64], received: int) -> None:
        """Call it before a source's reports for these times are recorded in its sensors' rows."""
        self.record_message(source, received)
        self.sensors.reporting(sensors, times)

    def end_reports(self, source: str, sensors: Indices, received: int) -> None:
        """Call it after."""
        if source in self._devices:
            self._expect_lines(source, received, int(self.sensors.table["cadence"]["allowed"][sensors].min()))
            self.sensors.follow(source)
        self.sensors.assess(sensors, received)

    def record_levels(
        self, source: str, readings: Sequence[tuple[str, str, int, float]], received: int
    ) -> None:
        """Record a message's counts, each as its area, zone, time and people."""
        areas, zones, stamps, counts = zip(*readings, strict=True)
        find = self.sensors.get_or_add
        sensors = np.array(
            [find(source, area, (None, zone)) for area, zone in zip(areas, zones, strict=True)]
        )
        times = np.array(stamps)
        self.begin_reports(source, sensors, times, received)
        table = self.sensors.table
        record_levels(table, sensors, times, np.array(counts, float), received)
        if device := self._devices.get(source):
            device.unreadable = 0
            self.sensors.follow(source)
        renewed = sensors[table["offline_since"][sensors] == NEVER]
        table["void_at"][renewed] = NEVER
        table["void_downtime"][renewed] = 0
        self.end_reports(source, sensors, received)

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

    def record_impossible_counts(self, sensors: Indices, now: int) -> None:
        """These counters have sent an impossible count, which is a fault. Call it before `end_reports`."""
        self.sensors.table["impossible_at"][sensors] = now

    def record_unreadable(self, source: str, now: int, area: str | None = None) -> None:
        """A message was rejected, so silence no longer shows that a level is unchanged.

        `area` is the one whose count it held, if that is known.
        """
        device = self._devices.get(source)
        if device is None or device.unchanged_until() is None:
            return
        device.unreadable += area is None
        if area is not None or device.unreadable >= _MAX_UNREADABLE:
            for line, sensor in self._levels_of(source):
                if area in (None, line) and not sensor.cadence.period:
                    sensor.void_at = min(sensor.void_at, now)
            self.sensors.assess(self.sensors.of_source(source), now)

    def check_counters(
        self, time: int, length: int, usual: Numbers, in_use: Mask, *, is_normal: bool
    ) -> None:
        """End a slot of `length` at `time`, and look for counters that count too few.

        Args:
            usual: [door, in or out] the people expected in the slot; NaN where that is not known.
            in_use: [way] people could pass. The silence of a gate where none could does not count.
            is_normal: they could be expected as usual.
        """
        self.sensors.end_slot(time, length, usual, in_use, is_normal)

    def check_gains(self, gain: Numbers) -> None:
        """Report doors whose learned `gain` [door, in or out] is too far from 1 to be a bias."""
        self.sensors.check_gains(gain)

    def tick(self, now: int) -> bool:
        """Judge the silences that have lasted until `now`. Returns whether the faults have changed."""
        if self._faults.next_review <= now:
            self._review(now)
        has_changed = self._faults.has_changed
        self._faults.has_changed = False
        return has_changed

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
        names = (*self._devices, *self._streams, *self.sensors.by_source)
        return {name: live for name in dict.fromkeys(names) if name and (live := self._liveness(name, now))}

    def _liveness(self, source: str, now: int) -> Liveness | None:
        device = self._devices.get(source)
        stream = self._streams.get(source)
        counted_at, reporting, quiet = liveness(self.sensors.table, self.sensors.of_source(source), now)
        has_counted = counted_at > -NEVER
        heard = [counted_at] * has_counted
        heard += [one.last_heard for one in (device, stream) if one and one.last_heard > -NEVER]
        if not heard:
            is_expected = device is not None and device.expected_at < NEVER
            return Liveness(None, _key(source) in self._faults, quiet=False) if is_expected else None
        reporting |= stream is not None and now < self.silent_from(source)
        if device and not (has_counted or stream):  # it is connected, and has not counted anything yet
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

    def _load(self, saved: StateDict) -> None:
        """Leave out what the site file no longer has."""
        state = unpacked(saved["state"], _State) if saved else _State(-NEVER, [], {}, {})
        self._stopped = state.time
        for fault in self.faults:
            self._faults.clear(fault.key)
        for source, _ in self._declared():
            self._devices[source] = state.devices.get(source) or Availability()
        for entry in self._entries.values():
            self._devices[entry.id].silence = microseconds(entry.silence or 0)
        self._streams = {source: one for source, one in state.streams.items() if self._fits(source, one)}
        self.sensors.load(state.sensors, saved.get("sensors", np.zeros(0)))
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
        for line, sensor in self._levels_of(source):
            if device.hides(camera, line):
                sensor.void_at = min(sensor.void_at, now)
                sensor.void_downtime = 0

    def _lose_link(self, source: str, since: int, now: int) -> None:
        """Changes may have been missed, so silence stops renewing a source's levels."""
        device = self._devices[source]
        device.unbroken_since = now
        if device.unchanged_until() is not None:
            for _, sensor in self._levels_of(source):
                resent_by = fails_at(sensor.cadence) if sensor.cadence.period else -NEVER
                sensor.void_at = min(sensor.void_at, max(since + RECONNECT_GRACE, resent_by))

    def _levels_of(self, source: str) -> list[tuple[str, SensorRow]]:
        """The area and the row of each level sensor of a source that has been heard."""
        registry = self.sensors
        named = (
            (registry.names[index], row_of(registry.table, index)) for index in registry.of_source(source)
        )
        return [
            (name.line, row) for name, row in named if name.zone is not None and row.cadence.first != NEVER
        ]

    def _review(self, now: int) -> None:
        self._faults.next_review = NEVER
        self.sensors.review(now, now - _FORGOTTEN_AFTER)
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
        if source in self.sensors.by_source:
            self.sensors.follow(source)
            self.sensors.assess(self.sensors.of_source(source), now)
        if source in self._streams:
            self._assess_stream(source, now)
        else:
            self._assess_connection(source, now)

    def _assess_connection(self, source: str, now: int) -> None:
        counts = bool((self.sensors.table["cadence"]["first"][self.sensors.of_source(source)] != NEVER).any())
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
