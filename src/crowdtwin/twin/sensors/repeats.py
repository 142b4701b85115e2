"""Recognise repeats: rows of a counter that have been counted before, such as after a retry.

`RepeatFilter.new_rows` decides, by the first of these rules that applies:

1. A row with the sequence number and counts of a recent one is a repeat, if it has no time of its own or
   follows that one directly. Sequence numbers are forgotten when the counter reboots.
2. A row that equals no remembered one is new, unless its time lies in a span of older, forgotten rows.
3. An equal row with a `start` or a `sequence`, or from a counter that reports intervals, is a repeat.
4. Otherwise two people may have passed within one tick of a gate's coarse clock. The row is new if it is a
   further copy in the same message, or a crossing that arrives within that tick.

Times are the device's own, so that a correction of its clock does not disguise a repeat. A running total
is a repeat if it is stale (`counter_line`), and a level if it equals the latest (`levels`).
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from crowdtwin.base.records import stored
from crowdtwin.ingest.times import HOUR, MINUTE, NEVER, SECOND

# All chosen.
_MAX_ROWS = 1024  # older rows are remembered only as the spans of time that they covered
_MAX_SPANS = 64
_MAX_SEQUENCES = 64
_SEQUENCE_TIMEOUT = HOUR
_IN_FLIGHT = 4  # messages that a sender may go back by, whatever their numbers
_TICK_SLACK = SECOND  # of delivery jitter, on top of the length of a tick
_PATTERN_ROWS = 3  # similar rows in a run, which make a pattern
_INTERVAL_MEMORY = 64  # rows for which a sign of interval reports holds

NO_SEQUENCE = -1


class CountRow(NamedTuple):
    """One report of one line, in the device's own time and directions."""

    time: int
    entered: float
    left: float
    start: int = NEVER
    sequence: int = NO_SEQUENCE

    @property
    def is_one_person(self) -> bool:
        return self.entered + self.left == 1


@stored(
    seen="seen",
    spans="spans",
    sequences="sequences",
    last="last",
    last_received="last_received",
    last_was_new="last_was_new",
    tick="tick",
    gap="gap",
    even_gaps="even_gaps",
    equal_sizes="like_sizes",
    interval_signs="interval_signs",
    shares_times="shares_times",
)
@dataclass(kw_only=True, slots=True)
class RepeatFilter:
    """The recent rows of one counting line, and what they show of how it reports. Times in microseconds."""

    seen: dict[int, tuple[int, int]] = field(default_factory=dict)  # by fingerprint: time and copies
    spans: list[tuple[int, int]] = field(default_factory=list)  # disjoint and in order
    sequences: dict[int, tuple[float, float]] = field(default_factory=dict)  # counts by number, newest last
    last: CountRow = CountRow(-NEVER, 0.0, 0.0)  # noqa: RUF009 - a tuple
    last_received: int = -NEVER
    last_was_new: bool = False
    tick: int = MINUTE  # the resolution of its times; 0 if finer than a second
    gap: int = 0  # between the last two times
    even_gaps: int = 0  # in a run
    equal_sizes: int = 0  # rows in a run with as many people
    interval_signs: int = 0  # rows for which it still counts as reporting intervals
    shares_times: bool = False  # it has sent different rows for one time

    def new_rows(self, rows: Sequence[CountRow], received: int) -> list[CountRow]:
        """The rows of one message, oldest first, that have not been counted before."""
        if rows[-1].sequence != NO_SEQUENCE and self._has_restarted(rows, received):
            self.sequences = {}
        if len(rows) == 1:
            is_new = self._take(rows[0], received, 1, self._is_restamped(rows[0], received), alone=True)
            new = [rows[0]] if is_new else []
        else:
            # Judged before any is remembered, since the rows of a message may share its sequence number.
            restamped = [self._is_restamped(row, received) for row in rows]
            copies = Counter[CountRow]()
            new = []
            for row, is_restamped in zip(rows, restamped, strict=True):
                copies[row] += 1
                if self._take(row, received, copies[row], is_restamped, alone=False):
                    new.append(row)
        if new and len(self.sequences) > (kept := max(_MAX_SEQUENCES, len(rows))):
            self.sequences = dict(list(self.sequences.items())[-kept:])
        return new

    def is_resent(self, row: CountRow) -> bool:
        """Whether an earlier row matches this one too well for a clock that was set back to explain it."""
        is_predictable = self.equal_sizes >= _PATTERN_ROWS and (
            self.even_gaps >= _PATTERN_ROWS or self.tick == MINUTE
        )
        return row.time < self.last.time and not is_predictable and fingerprint(row) in self.seen

    def forget_times(self) -> None:
        """The device's clock has been set back, so it will give the same times again."""
        self.seen = {}
        self.spans = []

    def _take(self, row: CountRow, received: int, copy: int, is_restamped: bool, *, alone: bool) -> bool:
        """Whether the row is new. It is the `copy`th of its kind in its message."""
        key = fingerprint(row)
        copies = self.seen[key][1] if key in self.seen else 0
        if is_restamped:
            is_new = False
        elif not copies:
            is_new = not self._is_covered(row.time)
        elif row.start < row.time or row.sequence != NO_SEQUENCE or self._reports_intervals(row):
            is_new = False
        else:
            is_new = copy > copies or (alone and self._is_further_crossing(row, received))
        if is_new:
            self._remember(row, key, copies + 1)
            self._update_statistics(row)
            self.last = row
            self.last_received = received
        self.last_was_new = is_new
        return is_new

    def _is_restamped(self, row: CountRow, received: int) -> bool:
        """Whether the row's sequence number shows it to be an earlier one under a new time.

        A row without a time is stamped on each arrival. One with a time may be stamped by a gateway, but
        then the copy follows the original directly: any older number comes from a reboot.
        """
        may_be_restamped = row.time == received or row.sequence == self.last.sequence
        return may_be_restamped and self.sequences.get(row.sequence) == (row.entered, row.left)

    def _reports_intervals(self, row: CountRow) -> bool:
        is_spaced = self.gap > self.tick
        # A gate that is busy in every tick may have sent one row of nobody as a heartbeat.
        signs_needed = _INTERVAL_MEMORY if row.is_one_person and not is_spaced else 0
        is_periodic = is_spaced and self.even_gaps >= _PATTERN_ROWS
        return (is_periodic or self.interval_signs > signs_needed) and not self.shares_times

    def _is_further_crossing(self, row: CountRow, received: int) -> bool:
        """Whether a row that equals one just counted is another crossing within the same tick."""
        tick = self.tick
        is_crossing = row.is_one_person or self.equal_sizes >= _PATTERN_ROWS
        follows = self.last_was_new and row.time == self.last.time
        return is_crossing and follows and tick > 0 and received - self.last_received <= tick + _TICK_SLACK

    def _has_restarted(self, rows: Sequence[CountRow], received: int) -> bool:
        """Whether the counter has begun to use its sequence numbers again."""
        if not self.sequences or abs(received - self.last_received) > _SEQUENCE_TIMEOUT:
            return True
        numbers = ((self.sequences.get(row.sequence), (row.entered, row.left)) for row in rows)
        if any(before not in (None, now) for before, now in numbers):
            return True
        # A retry goes back a few messages, and a restart to the beginning.
        highest = max(row.sequence for row in rows)
        back = next(reversed(self.sequences)) - highest
        return back >= _IN_FLIGHT and highest < back

    def _update_statistics(self, row: CountRow) -> None:
        last = self.last
        self.tick = min(self.tick, _tick(row.time))
        if row.time == last.time:
            self.shares_times |= self.interval_signs > 0 and row != last
            self.even_gaps = 0 if row.is_one_person else self.even_gaps  # no clock sets this pace
        else:
            gap = row.time - last.time
            self.even_gaps = self.even_gaps + 1 if abs(gap - self.gap) <= gap // 10 else 1
            self.gap = gap
        is_like = row.entered + row.left == last.entered + last.left
        self.equal_sizes = self.equal_sizes + 1 if is_like else 1
        # A crossing has one direction, so nobody, or people both ways, is the sum of an interval.
        is_sum = bool(row.entered) == bool(row.left)
        signs = self.interval_signs + (_INTERVAL_MEMORY if is_sum else -1)
        self.interval_signs = min(max(signs, 0), 2 * _INTERVAL_MEMORY)

    def _remember(self, row: CountRow, key: int, copies: int) -> None:
        self.seen[key] = (row.time, copies)
        if row.sequence != NO_SEQUENCE:
            self.sequences.pop(row.sequence, None)
            self.sequences[row.sequence] = (row.entered, row.left)
        if len(self.seen) > _MAX_ROWS:
            oldest = list(self.seen)[: _MAX_ROWS // 4]
            times = [self.seen.pop(key)[0] for key in oldest]
            self.spans = _merged([*self.spans, *zip(times, times, strict=True)])

    def _is_covered(self, time: int) -> bool:
        index = bisect_right(self.spans, (time, NEVER))
        return index > 0 and time <= self.spans[index - 1][1] and time != self.last.time


def fingerprint(row: CountRow) -> int:
    """The same in every process, since Python does not salt the hashes of numbers."""
    return hash(row)


def _tick(time: int) -> int:
    """The resolution of the clock that gave a time; 0 if it is finer than a second."""
    return MINUTE if time % MINUTE == 0 else SECOND if time % SECOND == 0 else 0


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The spans, joined across all but their longest gaps, in which a backlog may still belong."""
    spans.sort()
    gaps = sorted(after[0] - before[1] for before, after in pairwise(spans))
    joined = max(gaps[-_MAX_SPANS], 0) if len(gaps) >= _MAX_SPANS else 0
    merged = spans[:1]
    for start, end in spans[1:]:
        if start - merged[-1][1] <= joined:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
