"""One entry of `sources`: which readings are its own, when they were made, and whether it is alive."""

import logging
import zlib
from collections.abc import Iterator, Sequence

from crowdtwin.ingest.errors import quoted
from crowdtwin.ingest.messages import MOST_FRAMES_OF_A_SOURCE
from crowdtwin.ingest.sources.clock import DeviceClock
from crowdtwin.ingest.sources.readings import Crossings, Heartbeat, Level, Reading, Sightings, Status
from crowdtwin.ingest.times import HOUR, MINUTE, NEVER, SECOND, microseconds
from crowdtwin.twin.settings.sources import SourceEntry

log = logging.getLogger(__name__)

_MOST_NOTES = 100
_REPLACED_AFTER = HOUR  # of silence from one device, before another may take its place


class Source:
    def __init__(self, entry: SourceEntry) -> None:
        self.entry, self.id = entry, entry.id
        self.door_of_line, self.zone_of_area = entry.door_of_line, entry.zone_of_area
        self.unbroken_since = -NEVER  # what it said before this may have changed unreported
        self.heard_at = -NEVER
        # For setting it up: the lines that it has named, and when and where it last saw people.
        self.lines_heard: dict[str, None] = {}
        self.last_sighted: tuple[int, Sightings] | None = None
        self._online: dict[str, bool] = {}
        self._device, self._device_heard_at = "", -NEVER
        self._is_in_touch = True
        self._noted: set[str] = set()
        self._track_clock = DeviceClock(jitter=SECOND, ordinary=3 * SECOND, steady_for=2 * SECOND)
        self.count_clock = DeviceClock(jitter=5 * SECOND, ordinary=MINUTE, steady_for=30 * SECOND)

    def stands(self, now: int) -> bool:
        """Whether its silence means that nothing has changed."""
        if not (self._is_in_touch and all(self._online.values())):
            return False
        if self.entry.silence is None:
            return bool(self._online)
        return now <= self.heard_at + microseconds(self.entry.silence)

    def hear(self, now: int) -> None:
        if self.entry.silence is not None and self.heard_at > -NEVER and not self.stands(now):
            self.unbroken_since = now
        self.heard_at = now

    def note_link(self, is_up: bool, now: int) -> None:
        """Whether its messages could reach the twin. The broker tells each status again on reconnecting."""
        self._is_in_touch = is_up
        if not is_up:
            self._online, self.unbroken_since = {}, now

    def note_status(self, status: Status, now: int) -> None:
        if status.device and not self.entry.device:
            return  # of one camera among several, and nothing says which zones it has
        if not (status.online and self._online.get(status.device, True)):
            self.unbroken_since = now
        self._online[status.device] = status.online
        self.hear(now)

    def owns(self, reading: Reading) -> bool:
        wanted = self.entry.device
        return not (wanted and reading.device) or wanted.casefold() == reading.device.casefold()

    def select(self, readings: Sequence[Reading], now: int, faults: list[str]) -> Iterator[Reading]:
        """The readings that the entry has a use for. Each one that it lacks a name for is told of once."""
        for reading in readings:
            self._glimpse(reading, now)
            if isinstance(reading, Status):
                self.note_status(reading, now)
            elif isinstance(reading, Heartbeat):
                continue
            elif note := self._unused(reading):
                if note not in self._noted and len(self._noted) < _MOST_NOTES:
                    self._noted.add(note)
                    faults.append(note)
            elif self._is_from_its_device(reading, now):
                yield reading
            else:
                both = f"{quoted(self._device)} and {quoted(reading.device)}"
                faults.append(f"both {both} send here: give each a source with its `device`")

    def on_time(self, readings: Sequence[Reading], now: int) -> list[tuple[int, Reading]]:
        """Each reading with its time by the twin's clock, oldest first."""
        timed = []
        for clock, is_for_tracks in ((self._track_clock, True), (self.count_clock, False)):
            group = [one for one in readings if isinstance(one, Sightings) == is_for_tracks]
            group = group[-MOST_FRAMES_OF_A_SOURCE:] if is_for_tracks else group
            shift = self._shift(clock, group, now)
            timed += [(now if one.time is None else one.time + shift, one) for one in group]
        return sorted(timed, key=lambda pair: pair[0])

    def _shift(self, clock: DeviceClock, readings: list[Reading], now: int) -> int:
        last = max((one.time for one in readings if one.time is not None), default=None)
        if last is None:
            return 0
        offset, was_frozen = clock.offset, clock.is_frozen
        shift = clock.shift(last, now, {_subject(one): _news(one) for one in readings if one.time == last})
        if clock.offset and clock.offset != offset:
            log.warning(
                "The clock of %r is off by %+.0f s, which is made good", self.id, -clock.offset / SECOND
            )
        if clock.is_frozen and not was_frozen:
            log.warning("The clock of %r has stopped, so its messages are timed as they arrive", self.id)
        return shift

    def _glimpse(self, reading: Reading, now: int) -> None:
        if isinstance(reading, Sightings):
            self.last_sighted = now, reading
        elif isinstance(reading, Crossings) and len(self.lines_heard) < _MOST_NOTES:
            self.lines_heard[reading.line] = None

    def _unused(self, reading: Reading) -> str | None:
        match reading:
            case Crossings(line=line) if line not in self.door_of_line:
                return f"line {quoted(line)} is not used: to count it, name its door under `doors`"
            case Level(zone=zone) if zone not in self.zone_of_area:
                return f"zone {quoted(zone)} is not used: to count it, name its zone under `zones`"
            case Sightings() if not self.entry.is_placed:
                return "its positions are not used: to place them, give `place` or `ground_points`"
        return None

    def _is_from_its_device(self, reading: Reading, now: int) -> bool:
        if not reading.device or self.entry.device:
            return True
        if reading.device != self._device and now < self._device_heard_at + _REPLACED_AFTER:
            return False
        self._device, self._device_heard_at = reading.device, now
        return True


def _subject(reading: Reading) -> str:
    match reading:
        case Crossings():
            return f"{reading.stream} {reading.line}"
        case Level():
            return f"zone {reading.zone}"
    return ""


def _news(reading: Reading) -> int:
    """That of a count is the same in every process, as it is compared across restarts."""
    return hash(reading) if isinstance(reading, Sightings) else zlib.crc32(ascii(reading).encode())
