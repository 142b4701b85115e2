"""One counting line of one source: applies the clock, repeat and total steps, and screens out spikes.

For a report that covers t seconds, from a line whose largest recent count is m (half-life 14 days):

    possible = max(10 t, 20 m)          a larger count is rejected
    likely   = max(500, 2 t, 20 m)      a larger count is held, and added if the next report is large too

The m in `likely` is scaled up for a report that covers more than the usual gap. An established running
total has likely = max(200, 10 m), since holding one only delays its people.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from crowdtwin.base.records import stored
from crowdtwin.ingest.sources.readings import Stream
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, NEVER, SECOND
from crowdtwin.twin.sensors.clocks import COUNT_LIMITS, NEVER_SET, DeviceClock
from crowdtwin.twin.sensors.repeats import CountRow, RepeatFilter
from crowdtwin.twin.sensors.totals import Register, RiseLimits
from crowdtwin.twin.state.counts import Pair

log = logging.getLogger(__name__)

IMPOSSIBLE = "it counts more people than the door can have passed, or its total has jumped: check the counter"
HELD = "it counts far more people than ever before: they are added if the next report confirms a crowd"

# All chosen.
_MAX_FLOW = 10.0  # people a second: a door of 7 m at the design flow of 1.3 a second and metre
_DENSE_FLOW = 2.0  # people a second
_ALWAYS_POSSIBLE = 5000.0  # people in one report of a line that has counted nobody yet
_ALWAYS_LIKELY = {Stream.TOTALS: 200.0, Stream.INTERVALS: 500.0, Stream.EVENTS: 500.0}
_ALWAYS_USUAL = 50.0
_ALWAYS_TYPICAL = 10.0
_OUTLIER = 20.0  # times the largest count
_LARGEST_HALF_LIFE = 14 * DAY
_MIN_REPORTS = 8  # before a line's history is used
_ESTABLISHED_REPORTS = 100
_OVERSIZE_RUN = 4  # different impossible counts in a row, which show a line that sums many gates
_STREAM_TIMEOUT = (10 * MINUTE, 2 * HOUR)
_ERROR_CODES = frozenset(
    [2**bits - less for bits in (8, 10, 12, 15, 16) for less in (0, 1)]
    + [10**digits - 1 for digits in range(3, 7)]
    + [2**16 - small for small in range(100)]  # negative numbers read as unsigned
)


class LineIncrement(NamedTuple):
    """What one new row adds."""

    time: int  # by the twin's clock
    length: int | None  # of the interval, if the row states it
    people: Pair  # in the device's directions
    fault: str | None = None  # why one direction or both were left out


@stored(
    source="source",
    line="line",
    door="door",
    historic="historic",
    device="device",
    stream="stream",
    skipped_since="passed_over_since",
    skipped="passed_over",
    clock="clock",
    provisional="provisional",
    repeats="repeats",
    registers="registers",
    newest="newest",
    reports="reports",
    usual_gap="usual_gap",
    largest="largest",
    held="held",
    oversize="oversize",
    outage_from="outage_from",
)
@dataclass(kw_only=True, slots=True)
class CounterLine:
    """The stored state of one line. Call `select` for a maker's rows, and then `take`."""

    source: str
    line: str  # the device's name for it; empty for plain rows
    door: str
    historic: bool = False  # it is from past counts, and a source that is new to its door carries it on
    device: str = ""
    stream: Stream | None = None
    skipped_since: int = NEVER
    # By lower-ranked stream, since the counted one last reported: its newest time, and people in and out.
    skipped: dict[int, tuple[int, float, float]] = field(default_factory=dict)
    clock: DeviceClock = field(default_factory=DeviceClock)
    # The start, end, in and out of increments that came late by a lag which may yet prove to be the clock's.
    provisional: list[tuple[int, int, float, float]] = field(default_factory=list)
    repeats: RepeatFilter = field(default_factory=RepeatFilter)
    registers: tuple[Register, Register] | None = None
    newest: int = -NEVER  # of its rows' times, by its own clock
    reports: int = 0
    usual_gap: int = 0
    largest: float = 0.0  # people one way in one report, lately
    held: Pair = (0.0, 0.0)
    oversize: tuple[float, ...] = ()
    outage_from: int | None = None  # if the latest report ended an outage

    @property
    def stream_timeout(self) -> int:
        """How long the counted stream is awaited while a lower-ranked one reports people."""
        shortest, longest = _STREAM_TIMEOUT
        return min(max(3 * self.usual_gap, shortest), longest) if self.reports >= _MIN_REPORTS else longest

    def select(self, stream: Stream, device: str, rows: Sequence[CountRow], now: int) -> Pair | None:
        """Choose the stream to count, since a device may report each person in events, intervals and totals.

        Returns:
            None if a better stream is counted, so that the rows are repeats. Otherwise the people in and
            out whom this stream had reported while a better one, which has now timed out, was awaited.
        """
        if self.stream is None or device not in ("", self.device):
            self.device = device
            self.clock = DeviceClock()
            self._begin(stream)
        assert self.stream is not None
        newest, entered, left = self.skipped.get(stream, (self.newest, 0.0, 0.0))
        if stream < self.stream and now < self.skipped_since + self.stream_timeout:
            for row in (row for row in rows if row.time > newest and (row.entered or row.left)):
                self.skipped_since = min(self.skipped_since, now)
                entered += row.entered
                left += row.left
            self.skipped[stream] = max(newest, *(row.time for row in rows)), entered, left
            return None
        self.skipped_since = NEVER
        self.skipped = {}
        if stream is not self.stream:
            self._begin(stream)
        return entered, left

    def take(
        self, rows: Sequence[CountRow], received: int, stream: Stream, modulus: int | None = None
    ) -> list[LineIncrement]:
        """One increment for each new row of a message. `rows` are oldest first; the others are repeats."""
        shift = self._shift(rows[-1], received)
        if self.clock.is_stopped:
            rows = [_moved(row, shift) for row in rows]
            shift = 0
        additions = []
        for row in rows if stream is Stream.TOTALS else self.repeats.new_rows(rows, received):
            if stream is Stream.TOTALS and self._is_stale(row):
                continue
            length = row.time - row.start if row.start <= row.time and stream is not Stream.TOTALS else None
            gap = max(row.time - self.newest, 0) if self.newest > -NEVER else 0
            if stream is Stream.TOTALS:
                people, fault = self._rises(row, self._limits(gap, stream), modulus)
            else:
                people, fault = self._screened(row, max(gap, length or 0), stream)
            self._update_statistics(gap, people)
            # One wrong time must not make the true ones after it look stale.
            self.newest = max(self.newest, min(row.time, received - self.clock.offset + COUNT_LIMITS.jitter))
            additions.append(LineIncrement(min(row.time + shift, received), length, people, fault))
        return additions

    def _begin(self, stream: Stream) -> None:
        self.stream = stream
        self.repeats = RepeatFilter()
        self.registers = None
        self.newest = -NEVER
        self.reports = self.usual_gap = 0

    def _shift(self, row: CountRow, received: int) -> int:
        clock = self.clock
        before = clock.offset
        if row.time != clock.time and self.repeats.is_resent(row):  # its lag says nothing of the clock
            return before
        clock.update(row.time, received, row.entered - 1e6 * row.left, COUNT_LIMITS)
        if clock.offset and abs(clock.offset - before) > COUNT_LIMITS.delay:
            log.warning(
                "The clock of %r is off by %+.0f s, which is corrected", self.source, -clock.offset / SECOND
            )
        if clock.offset > before + COUNT_LIMITS.delay and row.time < self.newest:
            if clock.offset - before < NEVER_SET:  # or else it is too far back to give known times again
                self.repeats.forget_times()
            self.newest = -NEVER
        # A time that is still ahead is clamped by itself, so that it does not move the message's others.
        return received - row.time if clock.is_stopped else clock.offset

    def _is_stale(self, row: CountRow) -> bool:
        """Whether a later total already holds this one's people."""
        if self.registers is None or row.time > self.newest:
            return False
        entered, left = self.registers
        return row.time < self.newest or row.entered + row.left <= entered.value + left.value

    def _limits(self, interval: int, stream: Stream) -> RiseLimits:
        seconds = max(interval, self.usual_gap, MINUTE) / SECOND
        expected = self.largest * max(interval / max(self.usual_gap, MINUTE), 1)
        possible = max(_MAX_FLOW * seconds, _OUTLIER * self.largest or _ALWAYS_POSSIBLE)
        likely = max(_ALWAYS_LIKELY[stream], _OUTLIER / 2 * expected)
        # Nothing later makes up for an interval that is left out, and a new line may not have seen a rush.
        if stream is not Stream.TOTALS or self.reports < _ESTABLISHED_REPORTS:
            likely = max(likely, _OUTLIER * expected, _DENSE_FLOW * seconds)
        usual = max(_ALWAYS_USUAL, 3 * expected, seconds if self.reports < _MIN_REPORTS else 0)
        return RiseLimits(
            typical=min(max(_ALWAYS_TYPICAL, 2 * expected), possible),
            usual=min(usual, possible),
            likely=min(likely, possible) if self.reports >= _MIN_REPORTS else possible,
            possible=possible,
        )

    def _rises(self, row: CountRow, limits: RiseLimits, modulus: int | None) -> tuple[Pair, str | None]:
        if self.registers is None:
            self.registers = Register(row.entered), Register(row.left)
            return (0.0, 0.0), None
        ways = (self.registers[0], row.entered), (self.registers[1], row.left)
        was_reset = any(register.is_reset(total, limits, modulus) for register, total in ways)
        # Both directions are reset together, also where the quieter one does not fall for it.
        entered, left = (
            register.reset(total)
            if was_reset and total <= limits.typical and total != register.value
            else register.rise(total, limits, modulus)
            for register, total in ways
        )
        people = entered or 0.0, left or 0.0
        if entered is not None and left is not None:
            return people, None
        if self.historic:  # the past counts were another device's
            self.registers = Register(row.entered), Register(row.left)
            return (0.0, 0.0), None
        return people, HELD if any(register.unconfirmed for register in self.registers) else IMPOSSIBLE

    def _screened(self, row: CountRow, interval: int, stream: Stream) -> tuple[Pair, str | None]:
        numbers = row.entered, row.left
        most = max(numbers)
        if most <= _ALWAYS_USUAL and not (self.oversize or any(self.held)):
            return numbers, None
        held = self.held
        self.held = (0.0, 0.0)
        limits = self._limits(interval, stream)
        is_code = most in _ERROR_CODES and most > (_OUTLIER * self.largest or _ALWAYS_POSSIBLE)
        if not is_code:
            self.oversize = (*{*self.oversize, most},) if most > limits.possible else ()
            is_unscreened = not (self.reports or interval) or len(self.oversize) >= _OVERSIZE_RUN
            goes_on = any(held) and max(limits.usual, max(held) / 10) < most <= limits.possible
            if goes_on and most != max(held):
                return (row.entered + held[0], row.left + held[1]), None
            if most <= limits.likely or is_unscreened:
                return numbers, None
        limit = min(limits.likely, most - 1)
        valid = (row.entered if row.entered <= limit else 0.0, row.left if row.left <= limit else 0.0)
        if is_code or most > limits.possible:
            return valid, IMPOSSIBLE
        self.held = (row.entered - valid[0], row.left - valid[1])
        return valid, HELD

    def _update_statistics(self, gap: int, people: Pair) -> None:
        self.historic = False
        self.reports += 1
        largest = max(people)
        if gap:
            self.largest *= 0.5 ** (gap / _LARGEST_HALF_LIFE)
            # An outage lengthens the usual gap only a little, and its people came over many gaps.
            usual = self.usual_gap or gap
            self.usual_gap = usual + (min(gap, 2 * usual) - usual) // 8
            largest /= max(gap / max(2 * usual, 10 * MINUTE), 1)
        self.largest = max(self.largest, largest)


def _moved(row: CountRow, shift: int) -> CountRow:
    return row._replace(time=row.time + shift, start=row.start + shift if row.start < NEVER else NEVER)
