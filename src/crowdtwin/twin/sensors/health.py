"""The health monitor: which sensors are alive, and since when the others have failed.

It hears only what the sensor stage has accepted, so a rejected or repeated payload is no sign of life.
Counters and level sensors are keyed by source and line, trackers and cameras by source. The rules are in
`health_status`. Times are microseconds since the epoch.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.records import packed, stored, unpacked
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.evidence import SensorFault
from crowdtwin.ingest.observations import Numbers, TrackFrame, VelocityField
from crowdtwin.ingest.sources.readings import Status
from crowdtwin.ingest.times import DAY, MINUTE, NEVER, SECOND, microseconds
from crowdtwin.twin.sensors.health_cadence import Cadence
from crowdtwin.twin.sensors.health_counts import CountSensor, missed_beside
from crowdtwin.twin.sensors.health_devices import RECONNECT_GRACE, Availability
from crowdtwin.twin.sensors.health_status import (
    Liveness,
    PlaceHealth,
    Verdict,
    judge_connection,
    judge_counts,
    judge_stream,
)
from crowdtwin.twin.sensors.health_streams import FrameStream, FreezeCheck
from crowdtwin.twin.site.site import Site

# All chosen.
_CAMERA_CONNECTS_IN = MINUTE
_SOURCE_CONNECTS_IN = 15 * MINUTE
_FORGOTTEN_AFTER = 35 * DAY  # of silence from a source that the site file does not list
_SET_BACK = 10 * MINUTE  # of the clock between two runs, after which no stored time means anything
_MIN_TICK = SECOND // 4  # so that cameras which fail together do not cost a review each
_SUMMED = 10  # people in one report, which a counter that reports each change does not send
_GAINS = (0.67, 1.5)  # beyond these a counter is broken, not biased
_MAX_REPLACED = 16  # sensors kept for one door or zone

_SKEWED = "counts far too {} people going {}, against the other counts: check its position"

_Place = tuple[str | None, str | None]  # a door or a zone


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
        revision: changes whenever `doors` or `zones` may have.
    """

    def __init__(self, site: Site, state: StateDict) -> None:
        self._site = site
        self._entries = {entry.id: entry for entry in site.settings.sources}
        self._index: dict[_Place, int] = {(door.id, None): n for n, door in enumerate(site.doors)}
        self._index |= {(None, zone): n for n, zone in enumerate(site.zone_ids)}
        self.doors = PlaceHealth(len(site.doors))
        self.zones = PlaceHealth(len(site.zones))
        self.revision = 0
        self._due = NEVER
        self._sensors: dict[_Place, dict[tuple[str, str], CountSensor]] = defaultdict(dict)
        self._of_source: dict[str, list[CountSensor]] = defaultdict(list)
        self._streams: dict[str, FrameStream] = {}
        self._freeze_checks: dict[str, FreezeCheck] = defaultdict(FreezeCheck)
        self._devices = {name: Availability() for name, _ in self._declared()}
        self._faults: dict[tuple[str, ...], SensorFault] = {}
        self._has_news = False  # the faults have changed since the last tick
        self._stopped = -NEVER
        if state:
            self._load(unpacked(state["state"], _State))
        for entry in self._entries.values():
            self._devices[entry.id].silence = microseconds(entry.silence or 0)
            for line, door in entry.door_of_line.items():
                self._sensor(entry.id, line, (door, None))
            for area, zone in entry.zone_of_area.items():
                self._sensor(entry.id, area, (None, zone))
        self._review(self._stopped)
        self._has_news = False

    def state_dict(self, now: int) -> StateDict:
        sensors = [sensor for sensor in self._all_sensors() if sensor.cadence.heard]
        time = max(now, self._stopped)
        return {"state": packed(_State(time, sensors, self._streams, self._devices))}

    def resume(self, now: int) -> None:
        """Start a run. No sensor is to blame for the time that the twin was down."""
        stopped, self._stopped = self._stopped, -NEVER
        if now < stopped - _SET_BACK:
            self._forget_times()
        elif stopped > -NEVER:
            down = max(now - stopped, 0)
            for sensor in self._all_sensors():
                if sensor.cadence.heard and stopped < sensor.cadence.fails_at:
                    sensor.cadence.excused += down
                if sensor.key not in self._faults:
                    sensor.void_excused += down
            for source, stream in self._streams.items():
                if ("stream", source) not in self._faults:
                    stream.resume(now)
            for source, device in self._devices.items():
                self._lose_touch(source, stopped, now)
                device.resume(stopped, now)
        self._review(now)
        self._has_news = bool(self._faults)

    def expect_declared(self, now: int) -> None:
        """A live twin has started, so each source, camera and polled device of its site should connect."""
        for source, wait in self._declared():
            device = self._devices[source]
            device.expected_at = min(device.expected_at, now + wait)
        self._review(now)

    def hear_counts(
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
    ) -> Cadence:
        """Note an increment that ends at `time`. `interval` is its length, if the report states it."""
        source = "" if source in self._entries and not line else source
        self.hear_source(source, received)
        sensor = self._heard_sensor(source, line, (door, None), time)
        sensor.read(time, received, (entered, left))
        sensor.counted = (sensor.counted[0] + entered, sensor.counted[1] + left)
        people = entered + left
        sensor.cadence.hear(
            time, received, idle=not people, lone=people == 1, summed=interval > 0 or people >= _SUMMED
        )
        self._judge_place((door, None), received)
        return sensor.cadence

    def hear_level(self, source: str, line: str, zone: str, time: int, received: int, count: float) -> None:
        """Note the count of one area, `line`, of a zone."""
        source = "" if source in self._entries and not line else source
        self.hear_source(source, received)
        sensor = self._heard_sensor(source, line, (None, zone), time)
        idle = sensor.reading == (count, 0.0)
        sensor.read(time, received, (count, 0.0))
        sensor.cadence.hear(time, received, idle=idle)
        device = self._devices.get(source)
        if not (device and device.outage(line, sensor.active_at)):
            sensor.void_at = NEVER
            sensor.void_excused = 0
        self._judge_place((None, zone), received)

    def hear_frame(self, frame: TrackFrame) -> None:
        """Note a frame of tracks. A maker's source is alive by its payloads, not by the frames drawn up."""
        stream = self._stream(frame.source)
        # A camera sends no tracks for a dense crowd, so its pictures have the last word.
        if not stream.pictures and stream.hear(frame.time, frame.received):
            stream.count(len(frame.ids))
            self._freeze_checks[frame.source].check(stream, frame)
        self._judge_stream(frame.source, frame.received)

    def hear_picture(self, field: VelocityField) -> None:
        stream = self._stream(field.source)
        stream.pictures = True
        stream.frozen_at = NEVER
        stream.hear(field.received, field.received)
        self._judge_stream(field.source, field.received)

    def hear_source(self, source: str, now: int) -> None:
        """Note any sign of life from a declared source."""
        device = self._devices.get(source)
        if device is None or now == device.last_heard:
            return
        until = device.vouches_until()
        if device.silence and device.heard and now > device.last_heard + device.silence + device.excused:
            self._interrupt(source, now)
        device.hear(now)
        self._clear(("source", source))
        if until is not None or device.silence:
            self._judge_source(source, now)

    def hear_status(self, source: str, status: Status, now: int) -> None:
        """Note what a declared source says of itself, or of one of its cameras."""
        device = self._devices[source]
        self.hear_source(source, now)
        if status.device:
            device.note_areas(status.device, status.areas)
        if not status.areas and device.note_status(status.device, status.aspect, status.online, now):
            self._interrupt(source, now, status.device)
        self._judge_source(source, now)

    def hear_link(self, source: str, is_up: bool, now: int) -> None:
        """Note whether a declared source's messages can reach the twin."""
        device = self._devices[source]
        if is_up != device.reachable:
            if not is_up:
                self._lose_touch(source, now, now)
            device.note_link(is_up, now)
            self._judge_source(source, now)

    def note_garbled(self, source: str, line: str, door: str, now: int) -> None:
        """A counter has sent an impossible count, which is a fault and no sign of life."""
        self._sensor(source, line, (door, None)).garbled_at = now
        self._judge_place((door, None), now)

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
        groups: dict[object, list[tuple[int, CountSensor]]] = defaultdict(list)
        for number, door in enumerate(self._site.doors):
            for sensor in self._working((door.id, None)):
                groups[frozenset((door.into, door.from_zone))].append((number, sensor))
        usuals, uses = usual.tolist(), in_use.tolist()
        for group in groups.values():
            door_traffic: dict[int, float] = defaultdict(float)
            for number, sensor in group:
                door_traffic[number] += sum(sensor.traffic)
            for (number, sensor), beside in zip(group, missed_beside([s for _, s in group]), strict=True):
                share = (sum(sensor.traffic) + 1) / (door_traffic[number] + 1)
                before = sensor.stuck
                sensor.end_slot(
                    time, beside, (share * usuals[number][0], share * usuals[number][1]), uses[number]
                )
                if time % DAY == 0:
                    sensor.age_a_day(working=sensor.stuck is None and time <= sensor.cadence.valid_until)
                rests = resting[number] and not sensor.cadence.period
                if rests:
                    sensor.cadence.rested += length
                if rests or sensor.stuck != before:
                    self._judge_place((sensor.door, None), time)
        self.note_gains(gain)

    def note_gains(self, gain: Numbers) -> None:
        """Report doors whose learned `gain` [door, in or out] is too far from 1 to be a bias."""
        for door, gains in zip(self._site.doors, gain.tolist(), strict=True):
            cause = None
            for way, one in zip(("in", "out"), gains, strict=True):
                if not _GAINS[0] <= one <= _GAINS[1]:
                    amount = "few" if one > 1 else "many"
                    cause = _SKEWED.format(amount, way)
            self._report(("gain", door.id), door.id, f"The counter at {door.id}", cause)

    def tick(self, now: int) -> bool:
        """Judge the silences that have lasted until `now`. Returns whether the faults have changed."""
        if self._due <= now:
            self._review(now)
        has_news, self._has_news = self._has_news, False
        return has_news

    @property
    def next_due(self) -> int:
        return -NEVER if self._has_news else self._due

    @property
    def faults(self) -> tuple[SensorFault, ...]:
        return tuple(self._faults.values())

    def counter(self, source: str, line: str, door: str) -> Cadence:
        """How a counting line has been reporting."""
        sensor = self._sensors[door, None].get((source, line))
        return sensor.cadence if sensor else Cadence()

    def silent_from(self, source: str) -> int:
        """When a tracker's or camera's last frame stops standing for the present."""
        stream = self._streams.get(source)
        return judge_stream(stream, self._devices.get(source), -NEVER).valid_until if stream else -NEVER

    def has_failed(self, source: str) -> bool:
        """Whether a silent tracker is at fault, and does not just have nobody to report."""
        stream = self._streams.get(source)
        return ("stream", source) in self._faults or (stream is not None and stream.must_report)

    def is_frozen(self, source: str) -> bool:
        """Whether a tracker's latest frame only repeats an earlier one."""
        return source in self._streams and self._streams[source].is_frozen

    def stands(self, source: str, now: int) -> bool:
        """Whether a declared source's silence means that nothing has changed."""
        device = self._devices[source]
        return now <= (device.vouches_until(grace=0) or -NEVER) and not any(
            not outage.camera or self._entries[source].device for outage in device.outages
        )

    def unbroken_since(self, source: str) -> int:
        """What a declared source said before this time may have changed unreported."""
        return self._devices[source].unbroken_since

    def level_stands(self, source: str, area: str, zone: str, now: int) -> bool:
        """Whether the last count of one area of a zone still holds."""
        sensor = self._sensors[None, zone].get((source, area))
        return sensor is not None and now <= judge_counts(sensor, self._devices.get(source), now).valid_until

    def sources(self, now: int) -> dict[str, Liveness]:
        """Each source that has been heard, or is expected."""
        names = (*self._devices, *self._streams, *self._of_source)
        return {name: live for name in dict.fromkeys(names) if name and (live := self._liveness(name, now))}

    def _liveness(self, source: str, now: int) -> Liveness | None:
        device, stream = self._devices.get(source), self._streams.get(source)
        sensors = [one for one in self._of_source.get(source, ()) if one.cadence.heard and not one.replaced]
        heard = [one.cadence.last + one.cadence.lag for one in sensors]
        heard += [one.last_heard for one in (device, stream) if one and one.last_heard > -NEVER]
        if not heard:
            is_expected = device is not None and device.expected_at < NEVER
            return Liveness(None, ("source", source) in self._faults, quiet=False) if is_expected else None
        reporting = stream is not None and now < self.silent_from(source)
        quiet = False
        for sensor in sensors:
            verdict = judge_counts(sensor, device, now)
            reporting |= now <= verdict.overdue_at
            quiet |= verdict.failed_since == NEVER and not sensor.cadence.is_missed(now)
        if device and not (sensors or stream):  # it is connected, and has not counted anything yet
            quiet = not device.outages
            reporting = quiet and now <= (device.vouches_until() or device.last_heard + RECONNECT_GRACE)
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
        self._devices |= {name: one for name, one in state.devices.items() if name in self._devices}
        for source, stream in state.streams.items():
            entry = self._entries.get(source)
            if (entry.is_placed if entry else source in self._devices or not stream.declared) and (
                self._site.space or stream.pictures
            ):
                self._streams[source] = stream
        for sensor in state.sensors:
            place, entry = (sensor.door, sensor.zone), self._entries.get(sensor.source)
            if entry:
                mapped = entry.zone_of_area if sensor.door is None else entry.door_of_line
                is_kept = mapped.get(sensor.line) == (sensor.door or sensor.zone)
            else:
                is_kept = sensor.source in self._devices or not sensor.declared
            if is_kept and place in self._index:
                self._add(sensor)

    def _forget_times(self) -> None:
        self._streams.clear()
        self._devices = {name: Availability(silence=one.silence) for name, one in self._devices.items()}
        for sensor in self._all_sensors():
            self._remove(sensor)
            if sensor.declared:
                self._sensor(sensor.source, sensor.line, (sensor.door, sensor.zone))
        self._faults.clear()

    def _all_sensors(self) -> list[CountSensor]:
        return [sensor for sensors in self._sensors.values() for sensor in sensors.values()]

    def _working(self, place: _Place) -> list[CountSensor]:
        return [one for one in self._sensors[place].values() if one.cadence.heard and not one.replaced]

    def _stream(self, source: str) -> FrameStream:
        if source not in self._streams:
            self._streams[source] = FrameStream(declared=source in self._devices)
            self._clear(("source", source))
        return self._streams[source]

    def _sensor(self, source: str, line: str, place: _Place) -> CountSensor:
        if (source, line) not in self._sensors[place]:
            self._add(CountSensor(source, line, *place, declared=source in self._devices))
        return self._sensors[place][source, line]

    def _heard_sensor(self, source: str, line: str, place: _Place, time: int) -> CountSensor:
        """A new sensor takes the place of those that the site file does not list, until they are heard."""
        sensor = self._sensor(source, line, place)
        sensor.replaced = False
        if not sensor.cadence.heard:
            sensor.watched_since = time
            for other in self._working(place):
                if not other.declared and other.source != source:
                    sensor.succeed(other)
                    other.replaced = True
            replaced = [one for one in self._sensors[place].values() if one.replaced]
            for other in replaced[:-_MAX_REPLACED]:
                self._remove(other)
        return sensor

    def _add(self, sensor: CountSensor) -> None:
        self._sensors[sensor.door, sensor.zone][sensor.source, sensor.line] = sensor
        self._of_source[sensor.source].append(sensor)

    def _remove(self, sensor: CountSensor) -> None:
        del self._sensors[sensor.door, sensor.zone][sensor.source, sensor.line]
        self._of_source[sensor.source] = [one for one in self._of_source[sensor.source] if one is not sensor]
        if not self._of_source[sensor.source]:
            del self._of_source[sensor.source]
        self._clear(sensor.key)

    def _interrupt(self, source: str, now: int, camera: str = "") -> None:
        """A source, or a camera of it, has been down, so its levels are void until they are sent again."""
        device = self._devices[source]
        if not camera or self._entries[source].device:
            device.unbroken_since = now
        for sensor in self._levels_of(source):
            if device.hides(camera, sensor.line):
                sensor.void_at = min(sensor.void_at, now)
                sensor.void_excused = 0

    def _lose_touch(self, source: str, since: int, now: int) -> None:
        """Changes may have been missed, so silence stops renewing a source's levels."""
        device = self._devices[source]
        device.unbroken_since = now
        if device.vouches_until() is not None:
            for sensor in self._levels_of(source):
                resent_by = sensor.cadence.fails_at if sensor.cadence.period else -NEVER
                sensor.void_at = min(sensor.void_at, max(since + RECONNECT_GRACE, resent_by))

    def _levels_of(self, source: str) -> list[CountSensor]:
        return [one for one in self._of_source.get(source, ()) if one.zone is not None and one.cadence.heard]

    def _review(self, now: int) -> None:
        self._due = NEVER
        for sensor in self._all_sensors():
            is_spare = sensor.replaced or len(self._working((sensor.door, sensor.zone))) > 1
            if is_spare and not sensor.declared and sensor.cadence.last < now - _FORGOTTEN_AFTER:
                self._remove(sensor)
        for source, stream in list(self._streams.items()):
            if not stream.declared and stream.last_heard < now - _FORGOTTEN_AFTER:
                del self._streams[source]
                self._freeze_checks.pop(source, None)
                self._clear(("stream", source))
            else:
                self._judge_stream(source, now)
        for place in list(self._sensors):
            self._judge_place(place, now)
        for source, device in self._devices.items():
            if not (device.heard or source in self._streams):
                self._take(("source", source), source, source, judge_connection(device, now), now)

    def _judge_source(self, source: str, now: int) -> None:
        for place in {(sensor.door, sensor.zone): None for sensor in self._of_source.get(source, ())}:
            self._judge_place(place, now)
        if source in self._streams:
            self._judge_stream(source, now)

    def _judge_stream(self, source: str, now: int) -> None:
        verdict = judge_stream(self._streams[source], self._devices.get(source), now)
        self._take(("stream", source), source, source, verdict, now)

    def _judge_place(self, place: _Place, now: int) -> None:
        door, zone = place
        judged = []
        for sensor in self._sensors[place].values():
            if sensor.replaced:
                self._clear(sensor.key)
                continue
            verdict = judge_counts(sensor, self._devices.get(sensor.source), now)
            name = self._name(sensor) if verdict.cause else ""
            self._take(sensor.key, door or zone or "", name, verdict, now, zone)
            if sensor.cadence.heard:
                judged.append((sensor, verdict))
        if door is not None:
            self.doors.set(self._index[place], judged)
        elif judged:
            # The areas of the site file add up. Any other source counts the whole zone.
            areas = [pair for pair in judged if pair[0].source in self._entries]
            wholes = [[pair] for pair in judged if pair[0].source not in self._entries]
            best = max(filter(None, [areas, *wholes]), key=lambda pairs: min(v.valid_until for _, v in pairs))
            self.zones.set(self._index[place], best)
        else:
            self.zones.set(self._index[place], ())
        self.revision += 1

    def _name(self, sensor: CountSensor) -> str:
        where = f"in {sensor.zone}" if sensor.door is None else f"at {sensor.door}"
        is_alone = sum(not one.replaced for one in self._sensors[sensor.door, sensor.zone].values()) == 1
        which = "" if is_alone else f" ({', '.join(filter(None, (sensor.source, sensor.line)))})"
        return f"The counter {where}{which}"

    def _take(
        self,
        key: tuple[str, ...],
        sensor: str,
        name: str,
        verdict: Verdict,
        now: int,
        zone: str | None = None,
    ) -> None:
        if verdict.due < self._due:
            self._due = min(self._due, max(verdict.due, now + _MIN_TICK))
        self._report(key, sensor, name, verdict.cause, zone)

    def _report(
        self, key: tuple[str, ...], sensor: str, name: str, cause: str | None, zone: str | None = None
    ) -> None:
        if cause is None:
            self._clear(key)
        else:
            fault = SensorFault(sensor, f"{name} {cause}.", "/".join(key), zone)
            self._has_news |= self._faults.get(key) != fault
            self._faults[key] = fault

    def _clear(self, key: tuple[str, ...]) -> None:
        self._has_news |= self._faults.pop(key, None) is not None
