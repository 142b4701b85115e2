"""Each sensor's messages, reduced to what is new in them."""

from dataclasses import dataclass, field

from crowdtwin.ingest.observations import DoorCounts
from crowdtwin.ingest.times import HOUR, MINUTE, NEVER, SECOND
from crowdtwin.twin.counting.pulse import Pulse

Pair = tuple[float, float]  # in and out

_MESSAGES_KEPT = 1024  # for each door, to recognise repeats
_SEQUENCES_KEPT = 32  # few, since a counter that restarts uses its numbers again
_FASTEST = 50.0  # people a second; a total that rises faster has been set, not counted
_REGISTERS = (2**16, 2**24, 2**32)  # at which totals wrap
_LUMP, _LUMP_GAP = 10, 30 * MINUTE  # this many people after this long did not all pass at that instant
_FRESH, _STANDS = 5 * MINUTE, HOUR  # how long a level is measured, and known, if no clock sends it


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


@dataclass
class Sensor:
    pulse: Pulse = field(default_factory=Pulse)
    reading: Pair | None = None
    same_since: int = NEVER  # NEVER until the reading has changed once
    same_readings: int = 0

    def _read(self, time: int, reading: Pair) -> None:
        if reading == self.reading:
            self.same_readings += 1
        elif self.reading is not None:
            self.same_since, self.same_readings = time, 1
        self.reading = reading


@dataclass
class Gauge(Sensor):
    """The head counts of one zone, from a sensor or an operator."""

    count: float = 0.0
    time: int = -NEVER

    def take(self, time: int, count: float) -> None:
        if time > self.pulse.last:
            self.pulse.hear(time, idle=(count, 0.0) == self.reading)
            self._read(time, (count, 0.0))

    @property
    def fresh_until(self) -> int:
        return self.time + (max(round(2.5 * self.pulse.period), 10 * SECOND) if self.pulse.period else _FRESH)

    @property
    def known_until(self) -> int:
        """A level says less about the present with every minute, however ordinary the silence."""
        if self.pulse.period and self.time == self.pulse.last:
            return self.time + min(self.pulse.allowed, max(3 * self.pulse.period, _STANDS))
        return self.time + _STANDS


@dataclass
class Counter(Sensor):
    """The counts of one door."""

    totals: Pair | None = None
    totals_before_zero: Pair | None = None
    seen: dict[int, int] = field(default_factory=dict)  # a message's fingerprint, and its time
    forgotten_until: int = -NEVER
    sequences: list[tuple[int, Pair]] = field(default_factory=list)

    def take(self, message: DoorCounts, time: int, numbers: Pair) -> Passing | None:
        """The people whom a message adds, or None if it tells nothing new."""
        previous, first = self.pulse.last, not self.pulse.heard
        if message.running_total:
            people = self._rise(time, numbers) if time >= previous else None
        else:
            people = None if self._repeats(message, time, numbers) else numbers
        if people is None:
            return None
        gap, period = 0 if first else max(time - previous, 0), self.pulse.period
        lump = gap > _LUMP_GAP and sum(people) > _LUMP
        backlog = gap > 3.5 * period if period else lump or time > self.pulse.fails_at
        if gap or first:
            self.pulse.hear(time, idle=not any(people), lone=sum(people) == 1)
            self._read(time, people)
        if message.start is not None and not message.running_total:
            start = min(message.start, time)
        elif time < previous:
            start = time - period
        else:
            start = time - gap if self.pulse.period or backlog else time
        return Passing(start=start, end=time, people=people, backlog=backlog)

    def _repeats(self, message: DoorCounts, time: int, numbers: Pair) -> bool:
        sequence = -1 if message.sequence is None else message.sequence
        fingerprint = hash((time, sequence, *numbers) if message.start is None else (time, message.start))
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
        reset = any(new < old / 2 and not wrap for old, new, wrap in zip(before, totals, wraps, strict=True))
        entered, left = (
            new if reset else max(new + wrap - old, 0.0)
            for old, new, wrap in zip(before, totals, wraps, strict=True)
        )
        possible = entered + left <= _FASTEST * max((time - self.pulse.last) / SECOND, 10)
        return (entered, left) if possible else (0.0, 0.0)


def _wrap(old: float, new: float) -> int:
    """The size of the register that a total has run over, or 0."""
    return next((size for size in _REGISTERS if size - 1000 < old < size and new < 1000), 0)
