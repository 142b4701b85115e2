"""The time that a live twin runs on.

It follows the system's clock, but never goes back, and does not trust a step of that clock at once:

- a small step back is made up by running slow;
- any other step is ignored until it has lasted `STEP_CONFIRMED_AFTER`, and time passes as the uptime does;
- a confirmed step forward is then taken, and a confirmed step back sets `is_ahead`. An engine cannot
  rewind, so its owner restarts it and calls `resume`.
"""

import logging
import sys
import threading
import time

import numpy as np

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.state.memory import Memory

log = logging.getLogger(__name__)

STEP_CONFIRMED_AFTER = 15 * SECOND  # chosen: longer than a glitch, shorter than a counter's usual interval

_TOLERANCE = 2 * SECOND  # chosen: a step forward that is taken at once, being less than sensors' own lag
_MAX_SLEWED = 30 * SECOND  # chosen: a step back that is made up within 5 minutes
_SLEW_RATE = 0.9  # chosen
_EARLIEST_SET = 1_577_836_800 * SECOND  # 2020, before any release: a clock that shows less was never set


def system_time() -> int:
    return time.time_ns() // 1000


def uptime() -> int:
    """Microseconds that nobody can set. They include a suspend, which is thus no step of the clock."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1000
    return time.monotonic_ns() // 1000


class WallClock:
    """Call it for the time in microseconds since the epoch. Any thread may."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._time = system_time()
        self._read_at = uptime()
        self._step: tuple[int, int] | None = None  # that is not yet taken, and the uptime when it began
        self.is_ahead = False

    def __call__(self) -> int:
        with self._lock:
            system = system_time()
            up = uptime()
            elapsed = up - self._read_at
            step = system - (self._time + elapsed)
            if -_MAX_SLEWED <= step <= _TOLERANCE:
                self._step = None
                self.is_ahead = False
                self._time = max(system, self._time + int(elapsed * _SLEW_RATE))
            elif not self._is_confirmed(step, up):
                self._time += elapsed
            elif step > 0:
                log.warning("The system's clock has moved %.0f s ahead, and the twin follows", step / SECOND)
                self._set(system)
            else:
                self.is_ahead = system >= _EARLIEST_SET
                self._time += elapsed
            self._read_at = up
            return self._time

    def state_dict(self) -> Memory:
        return Memory({"clock": {"time": np.array(self())}})

    def resume(self, stopped: int) -> int:
        """Set the time for an engine that starts from a state of the time `stopped`, and return it.

        If it is earlier than `stopped`, that state was timed by a wrong clock and must be set back.
        """
        now = self()
        with self._lock:
            if self.is_ahead:
                now = system_time()
                self._set(now)
            if now < stopped and (stopped - now <= _MAX_SLEWED or now < _EARLIEST_SET):
                self._set(stopped)
            return self._time

    def _set(self, now: int) -> None:
        self._time = now
        self._read_at = uptime()
        self._step = None
        self.is_ahead = False

    def _is_confirmed(self, step: int, up: int) -> bool:
        if self._step is None or abs(step - self._step[0]) > _TOLERANCE:
            self._step = step, up
            self.is_ahead = False
        return up - self._step[1] >= STEP_CONFIRMED_AFTER
