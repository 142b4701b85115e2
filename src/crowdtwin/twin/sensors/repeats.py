"""Recognise repeats: rows of a counter that have been counted before, such as after a retry.

`mark_new_rows` decides, by the first of these rules that applies:

1. A row with the sequence number and counts of a recent one is a repeat, if it has no time of its own or
   follows that one directly. Sequence numbers are forgotten when the counter reboots.
2. A row that equals no remembered one is new, unless its time lies in a span of older, forgotten rows.
3. An equal row with a `start` or a `sequence`, or from a counter that reports intervals, is a repeat.
4. Otherwise two people may have passed within one tick of a gate's coarse clock. The row is new if it is a
   further copy in the same message, or a crossing that arrives within that tick.

Times are the device's own, so that a correction of its clock does not disguise a repeat. A running total
is a repeat if it is stale (`counter_line`), and a level if it equals the latest (`levels`).
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Records
from crowdtwin.base.records import stored
from crowdtwin.base.times import HOUR, MINUTE, NEVER, SECOND
from crowdtwin.sim.jit import on_stack
from crowdtwin.twin.state.tables import array_field, row_step

# All chosen.
MAX_ROWS = 1024  # older rows are remembered only as the spans of time that they covered
_FORGOTTEN = MAX_ROWS // 4  # at once
_MAX_SPANS = 64
_MAX_SEQUENCES = 64  # or as many as the latest message has rows, up to MAX_ROWS
_SEQUENCE_TIMEOUT = HOUR
_IN_FLIGHT = 4  # messages that a sender may go back by, whatever their numbers
_TICK_SLACK = SECOND  # of delivery jitter, on top of the length of a tick
_PATTERN_ROWS = 3  # similar rows in a run, which make a pattern
_INTERVAL_MEMORY = 64  # rows for which a sign of interval reports holds

NO_SEQUENCE = -1
_MERGED = _MAX_SPANS + _FORGOTTEN
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, as in Fibonacci hashing


@stored(time="time", entered="entered", left="left", start="start", sequence="sequence")
@dataclass
class CountRow:
    """One report of one line, in the device's own time and directions."""

    time: int = -NEVER
    entered: float = 0.0
    left: float = 0.0
    start: int = NEVER
    sequence: int = NO_SEQUENCE


@dataclass
class ReceivedRow(CountRow):
    line: int = 0
    copy: int = 0  # it is the so-manyth of its kind in its message
    is_restamped: bool = False
    is_new: bool = False


@stored(fingerprint="fingerprint", time="time", copies="copies")
@dataclass
class SeenRow:
    fingerprint: float = 0.0  # 52 bits of a hash, from 1 up to 2, so that it is never taken for a time
    time: int = 0
    copies: int = 0


@stored(sequence="sequence", entered="entered", left="left")
@dataclass
class NumberedRow:
    sequence: int = 0
    entered: float = 0.0
    left: float = 0.0


@stored(
    seen="seen",
    seen_until="seen_until",
    numbered="numbered",
    spans="spans",
    span_starts="span_starts",
    span_ends="span_ends",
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
@dataclass
class RepeatFilter:
    """What a counting line's recent rows show of how it reports. Times are in microseconds.

    The rows are in two arrays beside it, oldest first: `seen` of `SeenRow`s and `numbered` of `NumberedRow`s.
    """

    seen: int = 0  # how many there are
    seen_until: int = -NEVER  # the latest time among them
    numbered: int = 0
    spans: int = 0  # they are disjoint and in order
    span_starts: NDArray[np.int64] = array_field(_MAX_SPANS, dtype=np.int64)
    span_ends: NDArray[np.int64] = array_field(_MAX_SPANS, dtype=np.int64)
    last: CountRow = field(default_factory=CountRow)
    last_received: int = -NEVER
    last_was_new: bool = False
    tick: int = MINUTE  # the resolution of its times; 0 if finer than a second
    gap: int = 0  # between the last two times
    even_gaps: int = 0  # in a run
    equal_sizes: int = 0  # rows in a run with as many people
    interval_signs: int = 0  # rows for which it still counts as reporting intervals
    shares_times: bool = False  # it has sent different rows for one time


@row_step
def mark_new_rows(
    repeats: RepeatFilter, seen: Records, numbered: Records, rows: Records, received: int
) -> None:
    """Set `is_new` in those `ReceivedRow`s of one message, oldest first, that were not counted before."""
    if rows[-1].sequence != NO_SEQUENCE and _has_restarted(repeats, numbered, rows, received):
        repeats.numbered = 0
    # Judged before any is remembered, since the rows of a message may share its sequence number.
    for index in range(len(rows)):
        row: ReceivedRow = rows[index]
        row.is_restamped = _is_restamped(repeats, numbered, row, received)
        row.copy = 1
        before = index - 1
        distinct = 0  # no more are remembered, and a search through all would be quadratic
        while row.copy == 1 and before >= 0 and rows[before].time == row.time and distinct < MAX_ROWS:
            row.copy += rows[before].copy * (_fingerprint(rows[before]) == _fingerprint(row))
            distinct += rows[before].copy == 1
            before -= 1
    has_new = False
    for index in range(len(rows)):
        row = rows[index]
        row.is_new = repeats.last_was_new = _take(repeats, seen, row, received, len(rows) == 1)
        if row.is_new and row.sequence != NO_SEQUENCE:
            _number(repeats, numbered, row)
        has_new = has_new or row.is_new
    if has_new:
        _drop_numbered(repeats, numbered, 0, repeats.numbered - max(_MAX_SEQUENCES, len(rows)))


@row_step
def is_resent(repeats: RepeatFilter, seen: Records, row: ReceivedRow) -> bool:
    """Whether an earlier row matches this one too well for a clock that was set back to explain it."""
    is_regular = repeats.even_gaps >= _PATTERN_ROWS or repeats.tick == MINUTE
    is_predictable = repeats.equal_sizes >= _PATTERN_ROWS and is_regular
    return row.time < repeats.last.time and not is_predictable and _find_seen(repeats, seen, row) >= 0


@row_step
def forget_times(repeats: RepeatFilter) -> None:
    """The device's clock has been set back, so it will give the same times again."""
    repeats.seen = repeats.spans = 0
    repeats.seen_until = -NEVER


@row_step
def _take(repeats: RepeatFilter, seen: Records, row: ReceivedRow, received: int, is_alone: bool) -> bool:
    """Whether the row is new. If so it is remembered."""
    if row.is_restamped:
        return False
    found = _find_seen(repeats, seen, row)
    if found < 0:
        if _is_covered(repeats, row.time):
            return False
        _remember(repeats, seen, row)
    elif row.start < row.time or row.sequence != NO_SEQUENCE or _reports_intervals(repeats, row):
        return False
    elif row.copy > seen[found].copies or (is_alone and _is_further_crossing(repeats, row, received)):
        seen[found].copies += 1
    else:
        return False
    _update_statistics(repeats, row)
    last = repeats.last
    last.time = row.time
    last.entered = row.entered
    last.left = row.left
    last.start = row.start
    last.sequence = row.sequence
    repeats.last_received = received
    return True


@row_step
def _is_restamped(repeats: RepeatFilter, numbered: Records, row: ReceivedRow, received: int) -> bool:
    """Whether the row's sequence number shows it to be an earlier one under a new time.

    A row without a time is stamped on each arrival. One with a time may be stamped by a gateway, but
    then the copy follows the original directly: any older number comes from a reboot.
    """
    if row.time != received and row.sequence != repeats.last.sequence:
        return False
    found = _find_numbered(repeats, numbered, row)
    return found >= 0 and numbered[found].entered == row.entered and numbered[found].left == row.left


@row_step
def _reports_intervals(repeats: RepeatFilter, row: ReceivedRow) -> bool:
    is_spaced = repeats.gap > repeats.tick
    # A gate that is busy in every tick may have sent one row of nobody as a heartbeat.
    signs_needed = _INTERVAL_MEMORY if row.entered + row.left == 1 and not is_spaced else 0
    is_periodic = is_spaced and repeats.even_gaps >= _PATTERN_ROWS
    return (is_periodic or repeats.interval_signs > signs_needed) and not repeats.shares_times


@row_step
def _is_further_crossing(repeats: RepeatFilter, row: ReceivedRow, received: int) -> bool:
    """Whether a row that equals one just counted is another crossing within the same tick."""
    tick = repeats.tick
    is_crossing = row.entered + row.left == 1 or repeats.equal_sizes >= _PATTERN_ROWS
    follows = repeats.last_was_new and row.time == repeats.last.time
    return is_crossing and follows and tick > 0 and received - repeats.last_received <= tick + _TICK_SLACK


@row_step
def _has_restarted(repeats: RepeatFilter, numbered: Records, rows: Records, received: int) -> bool:
    """Whether the counter has begun to use its sequence numbers again."""
    if not repeats.numbered or abs(received - repeats.last_received) > _SEQUENCE_TIMEOUT:
        return True
    highest = NO_SEQUENCE
    for index in range(len(rows)):
        row: ReceivedRow = rows[index]
        found = _find_numbered(repeats, numbered, row)
        if found >= 0 and (numbered[found].entered != row.entered or numbered[found].left != row.left):
            return True
        highest = max(highest, row.sequence)
    # A retry goes back a few messages, and a restart to the beginning.
    back: int = numbered[repeats.numbered - 1].sequence - highest
    return back >= _IN_FLIGHT and highest < back


@row_step
def _update_statistics(repeats: RepeatFilter, row: ReceivedRow) -> None:
    last = repeats.last
    resolution = MINUTE if row.time % MINUTE == 0 else SECOND if row.time % SECOND == 0 else 0
    repeats.tick = min(repeats.tick, resolution)
    if row.time == last.time:
        repeats.shares_times |= repeats.interval_signs > 0 and _fingerprint(row) != _fingerprint(last)
        if row.entered + row.left == 1:  # no clock sets this pace
            repeats.even_gaps = 0
    else:
        gap = row.time - last.time
        repeats.even_gaps = repeats.even_gaps + 1 if abs(gap - repeats.gap) <= gap // 10 else 1
        repeats.gap = gap
    is_like = row.entered + row.left == last.entered + last.left
    repeats.equal_sizes = repeats.equal_sizes + 1 if is_like else 1
    # A crossing has one direction, so nobody, or people both ways, is the sum of an interval.
    is_sum = (row.entered > 0) == (row.left > 0)
    signs = repeats.interval_signs + (_INTERVAL_MEMORY if is_sum else -1)
    repeats.interval_signs = min(max(signs, 0), 2 * _INTERVAL_MEMORY)


@row_step
def _find_seen(repeats: RepeatFilter, seen: Records, row: ReceivedRow) -> int:
    """The index of an equal row, or -1."""
    if row.time <= repeats.seen_until:
        fingerprint = _fingerprint(row)
        for index in range(repeats.seen - 1, -1, -1):
            if seen[index].fingerprint == fingerprint:
                return index
    return -1


@row_step
def _remember(repeats: RepeatFilter, seen: Records, row: ReceivedRow) -> None:
    if repeats.seen == MAX_ROWS:
        _merge_spans(repeats, seen)
        repeats.seen -= _FORGOTTEN
        for index in range(repeats.seen):
            seen[index] = seen[index + _FORGOTTEN]
    newest: SeenRow = seen[repeats.seen]
    newest.fingerprint = _fingerprint(row)
    newest.time = row.time
    newest.copies = 1
    repeats.seen += 1
    repeats.seen_until = max(repeats.seen_until, row.time)


@row_step
def _find_numbered(repeats: RepeatFilter, numbered: Records, row: ReceivedRow) -> int:
    """The index of the row with its sequence number, or -1."""
    for index in range(repeats.numbered - 1, -1, -1):
        if numbered[index].sequence == row.sequence:
            return index
    return -1


@row_step
def _number(repeats: RepeatFilter, numbered: Records, row: ReceivedRow) -> None:
    found = _find_numbered(repeats, numbered, row)
    if found >= 0 or repeats.numbered == MAX_ROWS:
        _drop_numbered(repeats, numbered, max(found, 0), 1)
    newest: NumberedRow = numbered[repeats.numbered]
    newest.sequence = row.sequence
    newest.entered = row.entered
    newest.left = row.left
    repeats.numbered += 1


@row_step
def _drop_numbered(repeats: RepeatFilter, numbered: Records, first: int, size: int) -> None:
    if size > 0:
        repeats.numbered -= size
        for index in range(first, repeats.numbered):
            numbered[index] = numbered[index + size]


@row_step
def _is_covered(repeats: RepeatFilter, time: int) -> bool:
    for span in range(repeats.spans - 1, -1, -1):
        if repeats.span_starts[span] <= time:
            return bool(time <= repeats.span_ends[span] and time != repeats.last.time)
    return False


@row_step
def _merge_spans(repeats: RepeatFilter, seen: Records) -> None:
    """Add the oldest rows' times. Spans join across all but the longest gaps, where a backlog may fit."""
    starts = on_stack(_MERGED, np.int64)
    ends = on_stack(_MERGED, np.int64)
    gaps = on_stack(_MERGED, np.int64)
    size = repeats.spans + _FORGOTTEN
    for index in range(size):
        is_span = index < repeats.spans
        _insert(starts, index, repeats.span_starts[index] if is_span else seen[index - repeats.spans].time)
        _insert(ends, index, repeats.span_ends[index] if is_span else seen[index - repeats.spans].time)
    for index in range(size - 1):
        _insert(gaps, index, starts[index + 1] - ends[index])
    joined = max(gaps[size - 1 - _MAX_SPANS], 0)
    repeats.spans = 0
    for index in range(size):
        if index == 0 or starts[index] - ends[index - 1] > joined:
            repeats.span_starts[repeats.spans] = starts[index]
            repeats.spans += 1
        repeats.span_ends[repeats.spans - 1] = ends[index]


@row_step
def _insert(values: NDArray[np.int64], size: int, value: int) -> None:
    """Add a value to the first `size`, which are in order."""
    index = size
    while index > 0 and values[index - 1] > value:
        values[index] = values[index - 1]
        index -= 1
    values[index] = value


@row_step
def _fingerprint(row: CountRow) -> float:
    digest = np.uint64(0)
    entered = np.float64(row.entered + 0.0).view(np.int64)  # the sum makes -0 and 0 alike
    for part in (row.time, entered, np.float64(row.left + 0.0).view(np.int64), row.start, row.sequence):
        digest = (digest ^ np.uint64(part)) * _MIXER
        digest = (digest ^ (digest >> np.uint64(32))) * _MIXER
        digest ^= digest >> np.uint64(29)
    return 1 + float(digest >> np.uint64(12)) / 2**52
