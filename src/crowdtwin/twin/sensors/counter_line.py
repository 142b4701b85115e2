"""The kernel that takes counting lines' rows through the clock, repeat and total steps, and screens spikes.

For a report that covers t seconds, from a line whose largest recent count is m (half-life 14 days):

    possible = max(10 t, 20 m)          a larger count is rejected
    likely   = max(500, 2 t, 20 m)      a larger count is held, and added if the next report is large too

The m in `likely` is scaled up for a report that covers more than the usual gap. An established running
total has likely = max(200, 10 m), since holding one only delays its people.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from crowdtwin.base.arrays import Numbers, Records
from crowdtwin.base.records import stored
from crowdtwin.base.times import DAY, MINUTE, NEVER, SECOND
from crowdtwin.twin.sensors.clocks import COUNT_LIMITS, NEVER_SET, DeviceClock, update_clock
from crowdtwin.twin.sensors.repeats import ReceivedRow, RepeatFilter, forget_times, is_resent, mark_new_rows
from crowdtwin.twin.sensors.totals import Register, RiseLimits, is_reset, reset, rise, start_register
from crowdtwin.twin.state.tables import array_field, row_step, table_kernel

SOUND, HELD, IMPOSSIBLE = range(3)  # why one direction of a row, or both, were left out
NO_LENGTH = -1
NO_SENSOR = -1

# All chosen.
_MAX_FLOW = 10.0  # people a second: a door of 7 m at the design flow of 1.3 a second and metre
_DENSE_FLOW = 2.0  # people a second
_ALWAYS_POSSIBLE = 5000.0  # people in one report of a line that has counted nobody yet
_ALWAYS_LIKELY = 500.0
_ALWAYS_LIKELY_RISE = 200.0  # of a running total
_ALWAYS_USUAL = 50.0
_ALWAYS_TYPICAL = 10.0
_OUTLIER = 20.0  # times the largest count
_LARGEST_HALF_LIFE = 14 * DAY
MIN_REPORTS = 8  # before a line's history is used
_ESTABLISHED_REPORTS = 100
_OVERSIZE_RUN = 4  # different impossible counts in a row, which show a line that sums many gates
_ERROR_CODES = np.array(
    [2**bits - less for bits in (8, 10, 12, 15, 16) for less in (0, 1)]
    + [10**digits - 1 for digits in range(3, 7)]
    + [2**16 - small for small in range(100)]  # negative numbers read as unsigned
)


@dataclass
class LineIncrement:
    """What one new row adds."""

    line: int = 0
    time: int = 0  # by the twin's clock
    length: int = NO_LENGTH  # of the interval, if the row states it
    people: Numbers = array_field(2)  # in the device's directions
    fault: int = SOUND


@stored(
    historic="historic",
    clock="clock",
    repeats="repeats",
    has_totals="has_totals",
    entered="entered",
    left="left",
    newest="newest",
    reports="reports",
    usual_gap="usual_gap",
    largest="largest",
    held="held",
    oversize="oversize",
    outage_from="outage_from",
)
@dataclass
class LineState:
    """What is stored of one line."""

    historic: bool = False  # it is from past counts, and a source that is new to its door carries it on
    clock: DeviceClock = field(default_factory=DeviceClock)
    repeats: RepeatFilter = field(default_factory=RepeatFilter)
    has_totals: bool = False  # the next two hold a reading
    entered: Register = field(default_factory=Register)
    left: Register = field(default_factory=Register)
    newest: int = -NEVER  # of its rows' times, by its own clock
    reports: int = 0
    usual_gap: int = 0
    largest: float = 0.0  # people one way in one report, lately
    held: Numbers = array_field(2)
    oversize: Numbers = array_field(_OVERSIZE_RUN)  # the different counts of such a run, and then zeros
    outage_from: int = NEVER  # if the latest report ended an outage


@dataclass
class LineRow(LineState):
    door: int = 0
    sensor: int = NO_SENSOR  # the health monitor's
    is_inverted: bool = False
    earlier_offset: int = 0  # of its clock, before the latest message
    has_provisional: bool = False  # increments of it may have to be dated again
    is_clock_notable: bool = False  # by the latest message it may be wrong, or has been corrected


@table_kernel
def take_rows(
    lines: Records,
    seen: Records,
    numbered: Records,
    rows: Records,
    received: int,
    are_totals: bool,
    modulus: float,
    added: Records,
) -> tuple[int, int, int]:
    """Take one message, and fill in a `LineIncrement` for each new row. The others are repeats.

    Args:
        lines: of `LineRow`s.
        seen, numbered: [line, row], as `RepeatFilter` describes.
        rows: `ReceivedRow`s. Those of one line lie together, oldest first.
        received: when they came.
        are_totals: they are running totals.
        modulus: at which those wrap, or 0 if that is not known.
        added: has room for all rows.

    Returns:
        How many were added, how many of those have a fault, and how many lines' clocks are notable.
    """
    size = faults = notable = first = 0
    for end in range(1, len(rows) + 1):
        index = rows[first].line
        if end < len(rows) and rows[end].line == index:
            continue
        line: LineRow = lines[index]
        own = rows[first:end]
        first = end
        shift = _correct_clock(line, seen[index], own, received)
        notable += line.is_clock_notable
        if not are_totals:
            mark_new_rows(line.repeats, seen[index], numbered[index], own, received)
        for at in range(len(own)):
            row: ReceivedRow = own[at]
            if not _is_stale(line, row) if are_totals else row.is_new:
                addition: LineIncrement = added[size]
                addition.line = index
                addition.time = min(row.time + shift, received)
                _take_row(line, row, received, are_totals, modulus, addition)
                faults += addition.fault != SOUND
                size += 1
    return size, faults, notable


@row_step
def _take_row(
    line: LineRow, row: ReceivedRow, received: int, are_totals: bool, modulus: float, addition: LineIncrement
) -> None:
    addition.length = row.time - row.start if row.start <= row.time and not are_totals else NO_LENGTH
    gap = max(row.time - line.newest, 0) if line.newest > -NEVER else 0
    if are_totals:
        addition.fault = _rises(line, row, _limits(line, gap, are_totals), modulus, addition.people)
    else:
        addition.fault = _screened(line, row, max(gap, addition.length), addition.people)
    line.historic = False
    line.reports += 1
    largest = max(addition.people[0], addition.people[1])
    if gap:
        line.largest *= 0.5 ** (gap / _LARGEST_HALF_LIFE)
        # An outage lengthens the usual gap only a little, and its people came over many gaps.
        usual = line.usual_gap or gap
        line.usual_gap = usual + (min(gap, 2 * usual) - usual) // 8
        largest /= max(gap / max(2 * usual, 10 * MINUTE), 1.0)
    line.largest = max(line.largest, largest)
    # One wrong time must not make the true ones after it look stale.
    line.newest = max(line.newest, min(row.time, received - line.clock.offset + COUNT_LIMITS.jitter))


@row_step
def _correct_clock(line: LineRow, seen: Records, rows: Records, received: int) -> int:
    """Returns what to add to the rows' times. Those of a stopped clock are moved at once."""
    clock = line.clock
    row: ReceivedRow = rows[-1]
    before = line.earlier_offset = clock.offset
    shift = before
    if row.time == clock.time or not is_resent(line.repeats, seen, row):  # whose lag would say nothing
        update_clock(clock, row.time, received, row.entered - 1e6 * row.left, COUNT_LIMITS)
        if clock.offset > before + COUNT_LIMITS.delay and row.time < line.newest:
            if clock.offset - before < NEVER_SET:  # or else it is too far back to give known times again
                forget_times(line.repeats)
            line.newest = -NEVER
        # A time that is still ahead is clamped by itself, so that it does not move the message's others.
        shift = received - row.time if clock.is_stopped else clock.offset
    has_stepped = abs(clock.offset - before) > COUNT_LIMITS.delay
    line.is_clock_notable = (
        has_stepped or line.has_provisional or clock.run_lag > clock.offset + COUNT_LIMITS.delay
    )
    if not clock.is_stopped:
        return shift
    for at in range(len(rows)):
        rows[at].time += shift
        rows[at].start += shift * (rows[at].start < NEVER)
    return 0


@row_step
def _is_stale(line: LineRow, row: ReceivedRow) -> bool:
    """Whether a later total already holds this one's people."""
    if not line.has_totals or row.time > line.newest:
        return False
    return row.time < line.newest or row.entered + row.left <= line.entered.value + line.left.value


@row_step
def _limits(line: LineRow, interval: int, are_totals: bool) -> RiseLimits:
    seconds = max(interval, line.usual_gap, MINUTE) / SECOND
    expected = line.largest * max(interval / max(line.usual_gap, MINUTE), 1.0)
    possible = max(_MAX_FLOW * seconds, _OUTLIER * line.largest or _ALWAYS_POSSIBLE)
    likely = max(_ALWAYS_LIKELY_RISE if are_totals else _ALWAYS_LIKELY, _OUTLIER / 2 * expected)
    # Nothing later makes up for an interval that is left out, and a new line may not have seen a rush.
    if not are_totals or line.reports < _ESTABLISHED_REPORTS:
        likely = max(likely, _OUTLIER * expected, _DENSE_FLOW * seconds)
    usual = max(_ALWAYS_USUAL, 3 * expected, seconds if line.reports < MIN_REPORTS else 0.0)
    return RiseLimits(
        typical=min(max(_ALWAYS_TYPICAL, 2 * expected), possible),
        usual=min(usual, possible),
        likely=min(likely, possible) if line.reports >= MIN_REPORTS else possible,
        possible=possible,
    )


@row_step
def _rises(line: LineRow, row: ReceivedRow, limits: RiseLimits, modulus: float, people: Numbers) -> int:
    """Fill in the `people` whom a pair of totals adds, and return their fault."""
    if line.has_totals:
        was_reset = is_reset(line.entered, row.entered, limits, modulus) or is_reset(
            line.left, row.left, limits, modulus
        )
        has_jumped = False
        for way in range(2):
            register = line.left if way else line.entered
            total = row.left if way else row.entered
            # Both directions are reset together, also where the quieter one does not fall for it.
            is_zeroed = was_reset and total <= limits.typical and total != register.value
            risen = reset(register, total) if is_zeroed else rise(register, total, limits, modulus)
            has_jumped = has_jumped or math.isnan(risen)
            people[way] = 0.0 if math.isnan(risen) else risen
        if not has_jumped:
            return SOUND
        if not line.historic:  # or else the past counts were another device's
            return HELD if line.entered.unconfirmed or line.left.unconfirmed else IMPOSSIBLE
    line.has_totals = True
    start_register(line.entered, row.entered)
    start_register(line.left, row.left)
    people[0] = people[1] = 0.0
    return SOUND


@row_step
def _screened(line: LineRow, row: ReceivedRow, interval: int, people: Numbers) -> int:
    """Fill in the `people` of a row that are believed, and return their fault."""
    people[0] = row.entered
    people[1] = row.left
    most = max(row.entered, row.left)
    held = (line.held[0], line.held[1])
    most_held = max(held[0], held[1])
    if most <= _ALWAYS_USUAL and not (line.oversize[0] or most_held):
        return SOUND
    line.held[0] = line.held[1] = 0.0
    limits = _limits(line, interval, False)
    is_code = most > (_OUTLIER * line.largest or _ALWAYS_POSSIBLE) and _is_error_code(most)
    if not is_code:
        _extend_run(line.oversize, most if most > limits.possible else 0.0)
        if most_held and most != most_held and max(limits.usual, most_held / 10) < most <= limits.possible:
            people[0] += held[0]
            people[1] += held[1]
            return SOUND
        if most <= limits.likely or not (line.reports or interval) or line.oversize[-1]:
            return SOUND
    is_impossible = is_code or most > limits.possible
    for way in range(2):
        if people[way] > min(limits.likely, most - 1):
            line.held[way] = 0.0 if is_impossible else people[way]
            people[way] = 0.0
    return IMPOSSIBLE if is_impossible else HELD


@row_step
def _is_error_code(count: float) -> bool:
    found = False
    for code in _ERROR_CODES:
        found = found or count == code
    return found


@row_step
def _extend_run(run: Numbers, count: float) -> None:
    """Add a count unless the run has it already. A count of 0 ends the run."""
    for index in range(len(run)):
        if not count:
            run[index] = 0.0
        elif run[index] == count or not run[index]:
            run[index] = count
            return
