"""Change every section of a memory at once, such as for a clock that was wrong.

A time is recognised by its size, so each section must store it as microseconds since the epoch.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.times import DAY
from crowdtwin.twin.state.memory import Memory

_FURTHEST_DEADLINE = 400 * DAY  # after a memory's own time; chosen. A larger number is no time


def set_back(memory: Memory, stopped: int, now: int) -> Memory:
    """The memory of a twin whose clock showed `stopped` when the true time was `now`, which is earlier.

    Every time after `now` goes back by the difference. Earlier ones, which may be right, and the schedule
    stay as they are.
    """
    step, furthest = stopped - now, stopped + _FURTHEST_DEADLINE

    def in_array(_: str, array: NDArray[Any]) -> NDArray[Any]:
        if array.dtype not in (np.int64, np.float64):
            return array
        return np.where((array > now) & (array < furthest), array - step, array)

    def in_json(key: str, value: Any) -> Any:
        if key == "schedule":
            return value
        if isinstance(value, dict):
            return {name: in_json(name, item) for name, item in value.items()}
        if isinstance(value, list):
            return [in_json(key, item) for item in value]
        is_ahead = isinstance(value, int | float) and now < value < furthest
        return value - step if is_ahead else value

    return rewritten(memory, in_array, in_json)


def rewritten(
    memory: Memory, in_array: Callable[[str, NDArray[Any]], NDArray[Any]], in_json: Callable[[str, Any], Any]
) -> Memory:
    """A copy of the memory. Each function takes `section.key` and its array, or the JSON packed in it."""

    def in_text(key: str, text: bytes) -> bytes | None:
        """None unless it is a JSON object or list."""
        with suppress(msgspec.DecodeError):
            if text.startswith((b"{", b"[")):
                return msgspec.json.encode(in_json(key, msgspec.json.decode(text)))
        return None

    def rewrite(key: str, array: NDArray[Any]) -> NDArray[Any]:
        if array.dtype == np.uint8 and (text := in_text(key, array.tobytes())):
            return np.frombuffer(text, np.uint8)
        if array.dtype.kind == "S":
            return np.array([in_text(key, row) or row for row in array.tolist()], bytes)
        if array.dtype.names is None:
            return in_array(key, array)
        records = array.copy()
        for field in array.dtype.names:
            records[field] = rewrite(field, array[field])
        return records

    return Memory(
        {
            name: {key: rewrite(f"{name}.{key}", array) for key, array in state.items()}
            for name, state in memory.sections.items()
        }
    )
