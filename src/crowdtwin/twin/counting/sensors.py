"""Each sensor's messages, reduced to what is new in them."""

from dataclasses import dataclass, field

from crowdtwin.base.records import stored
from crowdtwin.ingest.observations import DoorCounts, Observation
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, NEVER, SECOND
from crowdtwin.twin.counting.pulse import Pulse

Pair = tuple[float, float]  # in and out

_MESSAGES_KEPT = 1024  # for each door, to recognise repeats
_SEQUENCES_KEPT = 32  # few, since a counter that restarts uses its numbers again
_FASTEST = 10.0  # people a second through one door
_MOST_PEOPLE = 1_000_000  # in one message, whatever the door has passed before
_LARGEST_KEPT = 0.999  # at each message
_UNSET = 7 * DAY  # a clock that is further behind from the start has never been set
_SMALL_TOTAL = 50  # which has been reset if it falls at all; a large one may be corrected a little
_REGISTERS = (2**16, 2**24, 2**32)  # at which totals wrap
_LUMP, _LUMP_GAP = 10, 30 * MINUTE  # this many people after this long did not all pass at that instant


@dataclass(frozen=True, kw_only=True)
class Passing:
    """People through one door, after `start` and up to `end`. A single crossing has no length."""

    start: int
    end: int
    people: Pair
    backlog: bool  # it ends an outage, so when they passed is not known

    def share_after(self, time: int) -> float:
        if self.end <= time:
            return 0.0
        return 1.0 if self.start >= time else (self.end - time) / (self.end - self.start)


@stored(pulse="pulse", skew="skew", reading="reading", same_since="same_since", same_readings="same_readings")
@dataclass
class Sensor:
    pulse: Pulse = field(default_factory=Pulse)
    skew: int = 0  # what a clock that was never set lacks
    reading: Pair | None = None
    same_since: int = NEVER  # NEVER until the reading has changed once
    same_readings: int = 0

    def time_of(self, message: Observation) -> int:
        """When a message was measured, by the twin's clock."""
        lag = message.received - message.time
        if not self.pulse.heard or (self.skew and lag < self.skew):
            self.skew = lag if lag > _UNSET else 0
        return min(message.time + self.skew, message.received)

    def _read(self, time: int, reading: Pair) -> None:
        if reading == self.reading:
            self.same_readings += 1
        elif self.reading is not None:
            self.same_since, self.same_readings = time, 1
        self.reading = reading


@stored(count="count", time="time")
@dataclass
class Gauge(Sensor):
    """The latest head count of one zone, from a sensor or an operator."""

    count: float = 0.0
    time: int = -NEVER

    def hear(self, time: int, received: int, count: float) -> None:
        if time > self.pulse.last:
            self.pulse.hear(time, received, idle=(count, 0.0) == self.reading)
            self._read(time, (count, 0.0))


@stored(
    totals="totals",
    totals_before_zero="totals_before_zero",
    seen="seen",
    forgotten_until="forgotten_until",
    sequences="sequences",
    largest="largest",
    garbled_at="garbled_at",
    outage_from="outage_from",
)
@dataclass
class Counter(Sensor):
    """The counts of one door."""

    totals: Pair | None = None
    totals_before_zero: Pair | None = None
    seen: dict[int, int] = field(default_factory=dict)  # a message's fingerprint, and its time
    forgotten_until: int = -NEVER
    sequences: list[tuple[int, Pair]] = field(default_factory=list)
    largest: float = 0.0  # count in one message, lately
    garbled_at: int = -NEVER
    outage_from: int | None = None  # if the latest report ended an outage

    def take(self, message: DoorCounts, numbers: Pair) -> Passing | None:
        """The people whom a message adds, or None if it tells nothing new."""
        previous, first, time = self.pulse.last, not self.pulse.heard, self.time_of(message)
        if message.running_total:
            people = self._rise(time, numbers) if time >= previous else None
        else:
            people = None if self._repeats(message, time, numbers) else numbers
        if people is None:
            return None
        gap, period = 0 if first else max(time - previous, 0), self.pulse.period
        if self._is_garbled(sum(people), max(gap, period)):
            people, self.garbled_at = (0.0, 0.0), message.received
        if self.outage_from is not None and message.start is None and 0 <= time - previous < period / 2:
            # Far too soon for the next report: it is a held one, stamped when it arrived.
            return Passing(start=self.outage_from, end=time, people=people, backlog=True)
        lump = gap > _LUMP_GAP and sum(people) > _LUMP
        backlog = gap > 3.5 * period if period else lump or time > self.pulse.lapses_at > -NEVER
        if gap or first:
            self.outage_from = previous if backlog and period else None
            self.pulse.hear(time, message.received, idle=not any(people), lone=sum(people) == 1)
            self._read(time, people)
        if message.start is not None and not message.running_total:
            start = time - max(message.time - message.start, 0)
        elif time < previous:
            start = time - period
        else:
            start = time - gap if self.pulse.period or backlog else time
        return Passing(start=start, end=time, people=people, backlog=backlog)

    def _is_garbled(self, people: float, interval: int) -> bool:
        """More than a door can pass, and far more than this one has."""
        if people > _MOST_PEOPLE:
            return True
        largest, self.largest = self.largest, max(self.largest * _LARGEST_KEPT, people)
        return people > max(_FASTEST * max(interval, MINUTE) / SECOND, 20 * largest) and largest > 0

    def _repeats(self, message: DoorCounts, time: int, numbers: Pair) -> bool:
        sequence = -1 if message.sequence is None else message.sequence
        fingerprint = hash(
            (message.time, *((sequence, *numbers) if message.start is None else [message.start]))
        )
        if fingerprint in self.seen or time <= self.forgotten_until:
            return True
        if message.sequence is not None:
            # A repeat may have been stamped anew on its way.
            if (sequence, numbers) in self.sequences and abs(time - self.pulse.last) < HOUR:
                return True
            self.sequences = [*self.sequences[1 - _SEQUENCES_KEPT :], (sequence, numbers)]
        self.seen[fingerprint] = time
        if len(self.seen) > _MESSAGES_KEPT:
            self.forgotten_until = max(self.forgotten_until, self.seen.pop(next(iter(self.seen))))
        return False

    def _rise(self, time: int, totals: Pair) -> Pair | None:
        before, earlier = self.totals, self.totals_before_zero
        if before is not None and time == self.pulse.last and sum(totals) <= sum(before):
            return None
        self.totals, self.totals_before_zero = totals, None if any(totals) else before
        if before is None:
            return (0.0, 0.0)
        if earlier and sum(earlier) > _LUMP and totals[0] >= earlier[0] and totals[1] >= earlier[1]:
            before = earlier  # the zeros were a glitch, not a reset
        wraps = [_wrap(old, new) for old, new in zip(before, totals, strict=True)]
        changes = [new + wrap - old for old, new, wrap in zip(before, totals, wraps, strict=True)]
        if any(
            -change > (old / 2 if old > _SMALL_TOTAL else 0)
            for old, change in zip(before, changes, strict=True)
        ):
            return totals  # it was reset
        return (max(changes[0], 0.0), max(changes[1], 0.0))


def numbers_by_door(message: DoorCounts) -> dict[str, Pair]:
    """Rows of one door are added up, unless they repeat each other. Like single crossings are no repeats."""
    rows: dict[str, list[Pair]] = {}
    columns = message.doors.tolist(), message.entered.tolist(), message.left.tolist()
    for door, entered, left in zip(*columns, strict=True):
        pairs, pair = rows.setdefault(door, []), (float(entered), float(left))
        if message.running_total or message.start is not None:
            pairs[:] = [pair]
        elif sum(pair) == 1 or pair not in pairs:
            pairs.append(pair)
    return {door: (sum(p[0] for p in pairs), sum(p[1] for p in pairs)) for door, pairs in rows.items()}


def _wrap(old: float, new: float) -> int:
    """The size of the register that a total has run over, or 0."""
    return next((size for size in _REGISTERS if size - 1000 < old < size and new < 1000), 0)
