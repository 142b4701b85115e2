"""One door's counts, from every line that is drawn across it."""

from dataclasses import dataclass, field, replace

import numpy as np

from crowdtwin.base.records import stored
from crowdtwin.ingest.observations import DoorCounts
from crowdtwin.ingest.sources.readings import Crossings, Stream
from crowdtwin.ingest.times import HOUR, NEVER
from crowdtwin.twin.counting.sensors import Counter, Pair
from crowdtwin.twin.sensors.pace import Pace
from crowdtwin.twin.sensors.source import Source

_GIVEN_UP_AFTER = 2 * HOUR  # of people in a lesser stream, with no word from the better one


@stored(device="device", stream="stream", passed_over_since="passed_over_since", counter="counter")
@dataclass
class Line:
    """Devices report each person in up to three streams. The best one that comes is counted."""

    device: str = ""
    stream: Stream | None = None
    passed_over_since: int = NEVER
    counter: Counter = field(default_factory=Counter)

    def admits(self, reading: Crossings, now: int) -> bool:
        if self.stream is None or reading.device not in ("", self.device):
            self.device, self.stream, self.counter = reading.device, reading.stream, Counter()
        if reading.stream < self.stream and now < self.passed_over_since + _GIVEN_UP_AFTER:
            if reading.entered or reading.left:
                self.passed_over_since = min(self.passed_over_since, now)
            return False
        was, self.stream, self.passed_over_since = self.stream, reading.stream, NEVER
        if reading.stream is not was:
            self.counter = Counter()
        # The first interval's people have been counted one by one.
        return (was, reading.stream) != (Stream.EVENTS, Stream.INTERVALS)


@stored(lines="lines", totals="totals", pace="pace")
@dataclass
class Books:
    """What is kept of a door between runs."""

    lines: dict[str, Line] = field(default_factory=dict)
    totals: Pair = (0.0, 0.0)
    pace: Pace = field(default_factory=Pace)


class Doorway:
    def __init__(self, door: str, lines: list[tuple[Source, str]]) -> None:
        self._door, self._sources = door, [source for source, _ in lines]
        self.books = Books({_key(source, name): Line() for source, name in lines})
        first = self._sources[0].entry
        self._is_plain = len(lines) == 1 and first.silence is None and first.status is None

    def load_state(self, books: Books) -> None:
        lines = {key: books.lines.get(key, line) for key, line in self.books.lines.items()}
        self.books = replace(books, lines=lines)

    def count(self, source: Source, reading: Crossings, time: int, now: int) -> DoorCounts | None:
        """The people whom a reading adds, if it tells anything new. Raises ValueError if it is garbled."""
        key = _key(source, reading.line)
        line, is_total = self.books.lines[key], reading.stream is Stream.TOTALS
        if not line.admits(reading, now):
            return None
        start = None if reading.start is None else reading.start + time - (reading.time or 0)
        numbers = reading.entered, reading.left
        said = self._counts(source, time, now, numbers)
        said = replace(said, start=start, sequence=reading.sequence, running_total=is_total)
        garbled_at, passing = line.counter.garbled_at, line.counter.take(said, numbers)
        if line.counter.garbled_at != garbled_at:
            raise ValueError("it counts more people than a door can pass")
        if passing is None:
            return None
        entered, left = passing.people[::-1] if source.entry.inverts(reading.line) else passing.people
        # Lines that report the same interval get times of their own, so that none is taken for a repeat.
        time = self.books.pace.stamp(passing.end - list(self.books.lines).index(key))
        if is_total and self._is_plain:  # totals tell the engine that an outage has lost nobody
            self.books.totals = self.books.totals[0] + entered, self.books.totals[1] + left
            return replace(self._counts(source, time, now, self.books.totals), running_total=True)
        return replace(self._counts(source, time, now, (entered, left)), start=min(passing.start, time - 1))

    def restate(self, now: int) -> DoorCounts | None:
        """That nobody has passed, while every line's silence means so."""
        if not (self.books.pace.is_due(now) and all(source.stands(now) for source in self._sources)):
            return None
        self.books.pace.last = now
        return self._counts(self._sources[0], now, now, (0, 0))

    def _counts(self, source: Source, time: int, now: int, people: Pair) -> DoorCounts:
        doors, (entered, left) = np.array([self._door]), np.array(people, float)[:, None]
        return DoorCounts(source=source.id, time=time, received=now, doors=doors, entered=entered, left=left)


def _key(source: Source, line: str) -> str:
    return f"{source.id}\n{line}"
