"""How often a counter or a level sensor reports, and so when its silence is a fault.

A periodic sensor is silent after `_MISSED_REPORTS` periods, unless it is off at that hour on most days. One
that reports on change is silent after 1.5 times its longest silence at that time of the week.
The constants are chosen.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.records import stored
from crowdtwin.base.times import DAY, HOUR, MINUTE, NEVER, SECOND
from crowdtwin.sim.jit import on_stack
from crowdtwin.twin.state.tables import array_field, row_step

_MISSED_REPORTS = 6.5
_OVERDUE_REPORTS = 2.5  # after which a periodic sensor no longer counts as reporting
_MIN_SILENCE = MINUTE
_MIN_OVERDUE = 10 * SECOND
_QUIET = (30 * SECOND, 15 * MINUTE)  # bounds on how long a sensor without a period counts as reporting
LONG_WEEKEND = 4 * DAY  # allowed to a sensor that reports on change, until its week is known
_WEEK_KNOWN_AFTER = 15 * DAY
_MARGIN = 1.5  # on the longest usual silence
_MAX_DAYS = 35
_MAX_GAPS = 16
_MIN_NIGHT = 3 * HOUR
# Evenly spaced reports that prove a clock. People too come evenly for a while, as from a queue.
_EVEN_GAPS = 12
_EVEN_GAPS_IF_SUMMED = 3

Times = NDArray[np.int64]


@stored(
    first="first",
    last="last",
    period="period",
    allowed="allowed",
    lag="lag",
    closed_for="rested",
    downtime="excused",
    gap_count="gap_count",
    gaps="gaps",
    idle_gap_count="idle_gap_count",
    idle_gaps="idle_gaps",
    silence_count="silence_count",
    silence_starts="silence_starts",
    silences="silences",
)
@dataclass
class Cadence:
    """Times and lengths are in microseconds. Each array holds as many as its count says, oldest first."""

    first: int = NEVER  # until it has been heard
    last: int = -NEVER  # when the latest report was measured
    period: int = 0  # between reports; 0 unless it reports by the clock
    allowed: int = 0  # the longest silence that would be ordinary now
    lag: int = 0  # of the latest report, on its way
    closed_for: int = 0  # of the present silence, while the door was shut
    downtime: int = 0  # of it, while the twin was down
    gap_count: int = 0
    gaps: Times = array_field(_MAX_GAPS, dtype=np.int64)  # 0 before a single crossing
    idle_gap_count: int = 0
    idle_gaps: Times = array_field(_MAX_GAPS, dtype=np.int64)  # before reports that had no news
    silence_count: int = 0
    silence_starts: Times = array_field(_MAX_DAYS, dtype=np.int64)  # of each day's longest
    silences: Times = array_field(_MAX_DAYS, dtype=np.int64)  # their lengths


@row_step
def valid_until(cadence: Cadence) -> int:
    """When the last report stops being current."""
    return cadence.last + cadence.lag + cadence.allowed + cadence.closed_for


@row_step
def fails_at(cadence: Cadence) -> int:
    return NEVER if cadence.first == NEVER else valid_until(cadence) + cadence.downtime


@row_step
def overdue_at(cadence: Cadence) -> int:
    """When it stops counting as reporting, which is long before its silence is a fault."""
    if cadence.period:
        return cadence.last + cadence.lag + max(round(_OVERDUE_REPORTS * cadence.period), _MIN_OVERDUE)
    longest = 0
    for index in range(cadence.gap_count):
        longest = max(longest, cadence.gaps[index])
    return cadence.last + cadence.lag + min(max(3 * longest or _QUIET[1] // 3, _QUIET[0]), _QUIET[1])


@row_step
def is_missed(cadence: Cadence, now: int) -> bool:
    """Whether it is overdue by its clock, at an hour at which it usually reports."""
    is_expected = cadence.allowed <= max(_MISSED_REPORTS * cadence.period + 1, _MIN_SILENCE)
    return now > valid_until(cadence) or (cadence.period > 0 and is_expected and now > overdue_at(cadence))


@row_step
def update_cadence(cadence: Cadence, time: int, received: int, idle: bool, lone: bool, summed: bool) -> None:
    """Record a report measured at `time`.

    An `idle` report has no news, so a clock probably sent it. A `lone` crossing says nothing of a clock.
    A `summed` report covers a whole interval.
    """
    if time <= cadence.last:
        return
    if cadence.first != NEVER:
        gap = time - cadence.last
        cadence.gap_count = _append(cadence.gaps, cadence.gap_count, 0 if lone and not summed else gap)
        if idle and not cadence.downtime and not _ends_night(cadence, gap):
            cadence.idle_gap_count = _append(cadence.idle_gaps, cadence.idle_gap_count, gap)
        _record_silence(cadence, gap - cadence.downtime - cadence.closed_for)
    cadence.first = min(cadence.first, time)
    cadence.last = time
    cadence.lag = received - time
    cadence.closed_for = cadence.downtime = 0
    cadence.period = _period(cadence, summed)
    cadence.allowed = _allowed(cadence)


@row_step
def _ends_night(cadence: Cadence, gap: int) -> bool:
    """Whether evenly spaced reports resume after hours off. The first may be idle, yet is no tick."""
    return gap > _MIN_NIGHT and cadence.gap_count == _MAX_GAPS and 0 < _even_gap(cadence) < gap / _MAX_GAPS


@row_step
def _even_gap(cadence: Cadence) -> int:
    """The gap that most recent reports have come at; 0 if there is none."""
    usual = _ranked(cadence.gaps, cadence.gap_count, (cadence.gap_count - 1) // 2)
    even = 0
    for index in range(cadence.gap_count):
        even += abs(cadence.gaps[index] - usual) <= usual / 10
    return usual if usual >= SECOND and even >= 0.7 * cadence.gap_count else 0


@row_step
def _record_silence(cadence: Cadence, length: int) -> None:
    ordinary = _MISSED_REPORTS * cadence.period if cadence.period else 10.0 * MINUTE
    if length <= ordinary or length <= _MIN_SILENCE:
        return
    day = cadence.last // DAY
    starts = cadence.silence_starts
    size = cadence.silence_count
    if size and starts[size - 1] // DAY == day:
        if length <= cadence.silences[size - 1]:
            return
        size -= 1
    kept = 0
    for index in range(size):
        if starts[index] // DAY > day - _MAX_DAYS:
            starts[kept] = starts[index]
            cadence.silences[kept] = cadence.silences[index]
            kept += 1
    _append(starts, kept, cadence.last)
    cadence.silence_count = _append(cadence.silences, kept, length)


@row_step
def _period(cadence: Cadence, summed: bool) -> int:
    # One idle report may be a value that was sent again on reconnecting.
    if cadence.idle_gap_count > 1:
        # Reports with news come between the ticks and shorten gaps; the longest few may be outages.
        return _ranked(cadence.idle_gaps, cadence.idle_gap_count, (cadence.idle_gap_count - 1) * 3 // 4)
    omits_zeros = cadence.silence_count >= max(2, (cadence.last - cadence.first) // (4 * DAY))
    needed = _EVEN_GAPS_IF_SUMMED if summed or cadence.idle_gap_count else _EVEN_GAPS
    return 0 if cadence.gap_count < needed or omits_zeros else _even_gap(cadence)


@row_step
def _allowed(cadence: Cadence) -> int:
    # A periodic sensor may be off at the same hour on most nights, whereas a weekly outage is a fault.
    cycle, within = (DAY, 2 * HOUR) if cadence.period else (7 * DAY, DAY)
    alike = on_stack(_MAX_DAYS, np.int64)  # the silences that began near this time of the cycle
    size = longest = 0
    for index in range(cadence.silence_count):
        if (cadence.last - cadence.silence_starts[index] + within) % cycle <= 2 * within:
            alike[size] = cadence.silences[index]
            longest = max(longest, cadence.silences[index])
            size += 1
    watched = cadence.last - cadence.first
    if not cadence.period:
        return LONG_WEEKEND if watched < _WEEK_KNOWN_AFTER else max(round(_MARGIN * longest), HOUR)
    is_nightly = size >= 2 and size >= min(watched // DAY, _MAX_DAYS) / 3
    usual = _ranked(alike, size, (size - 1) // 2) if is_nightly else 0
    return max(round(max(_MISSED_REPORTS * cadence.period, _MARGIN * usual)), _MIN_SILENCE)


@row_step
def _append(values: Times, size: int, value: int) -> int:
    """Add to the first `size` values, of which the oldest goes if there is no room. Returns their number."""
    if size < len(values):
        values[size] = value
        return size + 1
    for index in range(size - 1):
        values[index] = values[index + 1]
    values[size - 1] = value
    return size


@row_step
def _ranked(values: Times, size: int, rank: int) -> int:
    """The value that would have the index `rank` if the first `size` were sorted. Most are usually equal."""
    for index in range(size):
        less = equal = 0
        for other in range(size):
            less += values[other] < values[index]
            equal += values[other] == values[index]
        if less <= rank < less + equal:
            return int(values[index])
    return 0
