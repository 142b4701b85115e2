"""The last hour of counts by the minute, for what the history's ten-minute slots are too coarse to show."""

import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.base.times import MINUTE, NEVER
from crowdtwin.twin.state.tables import row_step

MINUTES = 60  # chosen
MAX_INTERVAL = 6 * MINUTE  # between reports; a slower sensor says little more than the slots. Chosen


class RecentCounts(NamedTuple):
    """The history's rows: the change in a zone's measured level, or the people through a way.

    It is a ring in which minute n ends at n * MINUTE. It is not stored, and fills again after a restart.
    """

    people: Numbers  # [row, minute of the ring]
    latest: NDArray[np.int64]  # [1]: a minute
    since: NDArray[np.int64]  # from when each row is complete; NEVER where its timing is not known
    interval: NDArray[np.int64]  # that its last report covered

    @classmethod
    def of(cls, rows: int) -> "RecentCounts":
        return cls(
            np.zeros((rows, MINUTES)), np.zeros(1, np.int64), np.full(rows, NEVER), np.zeros(rows, np.int64)
        )

    def frozen(self) -> "RecentCounts":
        return copy.deepcopy(self)

    def before(self, rows: Indices, until: Numbers) -> Numbers:
        """[row, minute]: the whole minutes up to each row's `until`, the latest first; NaN where unknown."""
        minutes = (until // MINUTE).astype(np.int64)[:, None] - np.arange(MINUTES)
        people = np.where(minutes > self.latest, 0, self.people[rows[:, None], minutes % MINUTES])
        is_known = ((minutes - 1) * MINUTE >= self.since[rows, None]) & (minutes > self.latest - MINUTES)
        return np.where(is_known, people, np.nan)


@row_step
def add_recent(recent: RecentCounts, row: int, start: int, end: int, people: float) -> None:
    """Add people evenly over an interval."""
    recent.interval[row] = min(end - start, MINUTES * MINUTE)
    if end - start > MAX_INTERVAL:
        recent.since[row] = NEVER
        return
    if recent.since[row] == NEVER:
        recent.since[row] = start
    last = -(-end // MINUTE)
    if last > recent.latest[0]:
        for other in range(len(recent.people)):
            for minute in range(max(recent.latest[0], last - MINUTES) + 1, last + 1):
                recent.people[other, minute % MINUTES] = 0.0
        recent.latest[0] = last
    for minute in range(max(min(start // MINUTE + 1, last), recent.latest[0] - MINUTES + 1), last + 1):
        overlap = min(end, minute * MINUTE) - max(start, (minute - 1) * MINUTE)
        recent.people[row, minute % MINUTES] += people * (overlap / (end - start) if end > start else 1.0)
