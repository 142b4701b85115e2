"""The last hour of counts by the minute, for what the history's ten-minute slots are too coarse to show."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.ingest.times import MINUTE, NEVER

MINUTES = 60  # chosen
MAX_INTERVAL = 6 * MINUTE  # between reports; a slower sensor says little more than the slots. Chosen


class RecentCounts:
    """The history's rows: the change in a zone's measured level, or the people through a way.

    It is a ring in which minute n ends at n * MINUTE. It is not stored, and fills again after a restart.
    """

    def __init__(self, rows: int) -> None:
        self._people = np.zeros((rows, MINUTES))
        self._latest = 0  # minute
        self.since = np.full(rows, NEVER)  # from when each row is complete
        self.interval = np.zeros(rows, np.int64)  # that its last report covered

    def add(self, rows: slice, start: int, end: int, people: Sequence[float]) -> None:
        """Add people evenly over an interval."""
        self.interval[rows] = min(end - start, MINUTES * MINUTE)
        if end - start > MAX_INTERVAL:
            self.restart(rows)
            return
        if self.since[rows.start] == NEVER:
            self.since[rows] = start
        last = -(-end // MINUTE)
        if not -MINUTES < last - self._latest < MINUTES:
            if last < self._latest:
                return
            self._people[:] = 0
        elif last > self._latest:
            self._people[:, np.arange(self._latest + 1, last + 1) % MINUTES] = 0
        self._latest = max(self._latest, last)
        for minute in range(max(min(start // MINUTE + 1, last), self._latest - MINUTES + 1), last + 1):
            overlap = min(end, minute * MINUTE) - max(start, (minute - 1) * MINUTE)
            share = overlap / (end - start) if end > start else 1.0
            for row, count in enumerate(people, rows.start):
                self._people[row, minute % MINUTES] += count * share

    def restart(self, rows: slice) -> None:
        """Forget rows whose timing is not known, as after an outage."""
        self.since[rows] = NEVER

    def frozen(self) -> Self:
        return copy.deepcopy(self)

    def before(self, rows: Indices, until: Numbers) -> Numbers:
        """[row, minute]: the whole minutes up to each row's `until`, the latest first; NaN where unknown."""
        minutes = (until // MINUTE).astype(np.int64)[:, None] - np.arange(MINUTES)
        people = np.where(minutes > self._latest, 0, self._people[rows[:, None], minutes % MINUTES])
        is_known = ((minutes - 1) * MINUTE >= self.since[rows, None]) & (minutes > self._latest - MINUTES)
        return np.where(is_known, people, np.nan)
