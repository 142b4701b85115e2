"""The time that a live twin runs on."""

import threading
import time

_SLOWEST_RATE = 0.9


class Clock:
    """Wall time in microseconds. When the system's clock is set back, this runs slow until they agree."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._anchor, self._anchored_at = 0, time.monotonic_ns()

    def __call__(self) -> int:
        with self._lock:
            wall, steady = time.time_ns(), time.monotonic_ns()
            floor = self._anchor + int((steady - self._anchored_at) * _SLOWEST_RATE)
            if wall >= floor:
                self._anchor, self._anchored_at = wall, steady
            return max(wall, floor) // 1000
