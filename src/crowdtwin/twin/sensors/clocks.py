"""Estimate the offset of a device's clock from the lag of its messages.

lag = time of arrival - time stamped = clock offset + delay, and the delay is never negative. A backlog
catches up, so its lag shrinks, whereas a wrong clock keeps its lag. So a lag is taken for an offset once
it has held steady: it has changed by under a tenth of itself, and of the time for which it was watched.
A smaller lag lowers an offset at once, and a much smaller one disproves it. Times are in microseconds.
"""

from dataclasses import dataclass
from typing import NamedTuple

from crowdtwin.base.records import stored
from crowdtwin.base.times import DAY, HOUR, MINUTE, NEVER, SECOND
from crowdtwin.twin.state.tables import row_step

LARGEST_ZONE_OFFSET = 26 * HOUR  # between UTC-12 and UTC+14

# All chosen.
_STEADY_MESSAGES = 3
_MIN_STEADY = 2 * SECOND
_DRIFT_RATIO = 10
NEVER_SET = 365 * DAY  # a clock that is further behind still has its factory date
_ZONE_STEP = 30 * MINUTE


class ClockLimits(NamedTuple):
    """Tolerances for one kind of source, in microseconds."""

    jitter: int  # by which one lag differs from the next
    delay: int  # a lag up to this is delivery, not the clock
    steady_for: int  # after which a lag within the jitter is an offset
    resolution: int  # the longest that a running clock shows one time


# Chosen.
COUNT_LIMITS = ClockLimits(jitter=5 * SECOND, delay=MINUTE, steady_for=30 * SECOND, resolution=65 * SECOND)
FRAME_LIMITS = ClockLimits(jitter=SECOND, delay=20 * SECOND, steady_for=2 * SECOND, resolution=2 * SECOND)


@stored(
    offset="offset",
    time="time",
    first_arrival="first_arrival",
    content="content",
    has_varied="has_varied",
    is_stopped="is_stopped",
    run_lag="run_lag",
    run_start="run_start",
    run_length="run_length",
)
@dataclass(kw_only=True, slots=True)
class DeviceClock:
    """Call `update` for each message, and then add `offset` or `shift` to its times."""

    offset: int = 0  # to add to its times
    time: int = NEVER  # the stamp of the latest message
    first_arrival: int = 0  # of that stamp
    content: float = 0.0  # a summary of the first message with that stamp
    has_varied: bool = False  # a different message has had it too
    is_stopped: bool = False
    run_lag: int = NEVER  # of the first in a run of messages with a steady lag
    run_start: int = 0
    run_length: int = 0

    def update(self, time: int, received: int, content: float, limits: ClockLimits) -> None:
        update_clock(self, time, received, content, limits)

    def shift(self, received: int, limits: ClockLimits) -> int:
        """What to add to the latest message's times, so that none lies ahead by more than the jitter."""
        lag = received - self.time
        return lag if self.is_stopped or lag < self.offset - limits.jitter else self.offset


@row_step
def update_clock(clock: DeviceClock, time: int, received: int, content: float, limits: ClockLimits) -> None:
    """Take a message whose newest stamp is `time`. Equal messages have equal `content`."""
    if time == clock.time:
        clock.has_varied |= content != clock.content
        clock.is_stopped = clock.has_varied and received - clock.first_arrival > limits.resolution
        return
    lag = received - time
    is_first = clock.time == NEVER
    clock.time = time
    clock.first_arrival = received
    clock.content = content
    clock.has_varied = clock.is_stopped = False
    if lag > NEVER_SET:
        if abs(lag - clock.offset) > DAY or lag < clock.offset - limits.jitter:
            clock.offset = lag
    elif is_first and _is_zone_offset(lag, limits):
        clock.offset = round(lag / _ZONE_STEP) * _ZONE_STEP
    elif clock.offset > 0 and lag < clock.offset - limits.jitter:
        clock.offset = lag if clock.offset - lag <= lag / _DRIFT_RATIO else 0
    elif clock.offset < -2 * limits.delay and abs(lag) <= limits.jitter:
        clock.offset = 0  # a fast clock has been put right
    _track_lag(clock, lag, received, limits)


@row_step
def _track_lag(clock: DeviceClock, lag: int, received: int, limits: ClockLimits) -> None:
    if abs(lag - clock.run_lag) > max(limits.jitter, abs(lag - clock.offset) / _DRIFT_RATIO):
        clock.run_lag = lag
        clock.run_start = received
        clock.run_length = 0
    clock.run_length += 1
    if -limits.jitter <= lag - clock.offset <= limits.delay:
        return
    # The less the lag has moved, the sooner it is plain that no backlog is catching up.
    drift = abs(lag - clock.run_lag)
    needed = max(_DRIFT_RATIO * drift, _MIN_STEADY)
    if drift <= limits.jitter:
        needed = min(needed, limits.steady_for)
    if clock.run_length >= _STEADY_MESSAGES and received - clock.run_start >= needed:
        clock.offset = 0 if -limits.jitter <= lag <= limits.delay else min(lag, clock.run_lag)


@row_step
def _is_zone_offset(lag: int, limits: ClockLimits) -> bool:
    """A backlog is seldom so round, so a wrong time zone is the likelier cause."""
    is_round = (lag + limits.jitter) % _ZONE_STEP <= limits.jitter + limits.delay
    return is_round and HOUR - limits.jitter <= lag <= LARGEST_ZONE_OFFSET
