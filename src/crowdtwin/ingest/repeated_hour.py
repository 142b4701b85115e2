"""Place the local times of the hour that comes twice when clocks go back, by the order of a file's rows."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.columns import Faults
from crowdtwin.ingest.times import HOUR, MINUTE

# The numbers below are chosen, not fitted.
_JITTER = MINUTE  # rows may be this far out of order without the clocks having gone back
_ORDERLY = 0.8  # the share of steps that go one way in a file that is in order
_AMBIGUOUS = (
    "clocks went back, so this time came twice and the rows' order does not tell which: add its offset"
)

Times = NDArray[np.int64]


def place_repeats(times: Times, subjects: NDArray[Any], repeated: Mapping[int, int]) -> Faults:
    """Move the rows of the second pass to their later reading, in place; return those that cannot be told.

    `repeated` maps a first reading to its second, and `subjects` are the rows' doors, zones or ids.
    """
    rows = np.flatnonzero(np.isin(times, list(repeated)))
    if not len(rows):
        return {}
    steps = np.sign(np.diff(times))
    rising, falling = (steps > 0).sum(), (steps < 0).sum()
    orderly = min(rising, falling) <= max(1, (1 - _ORDERLY) * (rising + falling))
    apart = (np.diff(rows) > 1) | (abs(np.diff(times[rows])) > 2 * HOUR)
    faults: Faults = {}
    for stretch in np.split(rows, np.flatnonzero(apart) + 1):
        run = stretch[::-1] if falling > rising else stretch
        second = _second_pass(times[run], subjects[run]) if orderly else None
        if second is None:
            faults |= dict.fromkeys(run.tolist(), _AMBIGUOUS)
        else:
            times[run[second]] = [repeated[time] for time in times[run[second]].tolist()]
    return faults


def _second_pass(times: Times, subjects: NDArray[Any]) -> NDArray[np.bool_] | None:
    """Which of a run of consecutive rows come after the clocks went back."""
    setbacks = np.flatnonzero(np.diff(times) < -_JITTER)
    if len(setbacks):
        return np.arange(len(times)) > setbacks[0] if len(setbacks) == 1 else None
    # Hourly rows, and rows sorted by their text, never step back: each just comes twice.
    seen: Counter[tuple[int, str]] = Counter()
    again = np.zeros(len(times), bool)
    for row, key in enumerate(zip(times.tolist(), subjects, strict=True)):
        again[row] = key in seen
        seen[key] += 1
    return again if set(seen.values()) == {2} else np.zeros(len(times), bool)
