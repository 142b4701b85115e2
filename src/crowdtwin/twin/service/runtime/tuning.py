"""Interpreter settings for low latency, and heap trimming."""

import ctypes
import gc
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Chosen values.
_SWITCH_INTERVAL = 0.0002  # s
_TRIM_INTERVAL = 10.0  # s

_lock = threading.Lock()
_intervals_before: list[float] = []  # one for each holder; they may leave in any order


def trim_heap() -> float:
    """glibc keeps the holes that arrays of changing size leave in its heap, until it is asked.

    Returns the seconds until the next call.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    return _TRIM_INTERVAL


@contextmanager
def low_latency() -> Iterator[None]:
    """Both settings hold for the whole process, until all who entered this have left."""
    with _lock:
        _intervals_before.append(sys.getswitchinterval())
        # The engine gives up the GIL in every kernel. By default it would wait 5 ms to get it back.
        sys.setswitchinterval(_SWITCH_INTERVAL)
        # A full collection would otherwise stop every thread to walk all that numba and FastAPI have loaded.
        gc.freeze()
    try:
        yield
    finally:
        with _lock:
            sys.setswitchinterval(_intervals_before.pop())
            if not _intervals_before:
                gc.unfreeze()
