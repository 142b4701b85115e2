"""The time that a live twin runs on."""

import threading
import time

from crowdtwin.ingest.times import MINUTE

_SLOWEST_RATE = 0.9
_FURTHEST_RESUMED = 10 * MINUTE


class Clock:
    """Wall time in microseconds. When the system's clock is set back, this runs slow until they agree."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._anchor, self._anchored_at = 0, time.monotonic_ns()

    def resume(self, stopped: int) -> None:
        """Go on from an earlier run's time, if that is a little ahead. Far ahead, it was the wrong one."""
        if 0 < stopped - self() <= _FURTHEST_RESUMED:
            with self._lock:
                self._anchor, self._anchored_at = stopped * 1000, time.monotonic_ns()

    def __call__(self) -> int:
        with self._lock:
            wall, steady = time.time_ns(), time.monotonic_ns()
            floor = self._anchor + int((steady - self._anchored_at) * _SLOWEST_RATE)
            if wall >= floor:
                self._anchor, self._anchored_at = wall, steady
            return max(wall, floor) // 1000
