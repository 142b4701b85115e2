"""Counts as coarse levels, in which no one person shows.

    level = the number of thresholds that  mean count + offset + jitter  has reached

- The count is the mean over a whole period, and a level changes only when the clock ends one. So the time of
  a change is not the time at which someone came or went.
- Under 5 people the level is always the lowest, so an empty zone and one with up to four look the same.
- The offset and the jitter are secret and uniform within 2 people either way, or 2% of the capacity. One
  person more then changes the chance of a level by a quarter at most, and no threshold lies at a known count.
  The jitter is drawn for each period, so that one change of level does not give the threshold away. The
  offset is drawn for a day, so that the mean of many periods does not give the count. Each zone has its own,
  so the levels of a whole and of its parts have no exact difference.
- Forecasts get the same floor and the same draws, so they hide one person's habits, and add no draws.
- Some sensors report only when someone is there, so that a known count would itself show one person. A zone
  that was unknown therefore stays so until it has a crowd, or until a random time after it was seen empty.
"""

from enum import IntEnum

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.ingest.times import DAY, MINUTE
from crowdtwin.twin.forecast.presence import SOMEONE
from crowdtwin.twin.state.figures import Figures

# All chosen.
MIN_CROWD = 5.0  # people
THRESHOLDS = np.array([0.35, 0.65, 0.9])  # shares of the capacity
_MIN_NOISE = 2.0  # people
_NOISE_SHARE = 0.02  # of the capacity
_WIDEST_BAND = 0.6  # of the capacity; a count that is less sure could be at any level
_RETURN_DELAYS = (10 * MINUTE, 60 * MINUTE)


class Level(IntEnum):
    QUIET = 0
    MODERATE = 1
    BUSY = 2
    VERY_BUSY = 3
    CLOSED = 4
    UNKNOWN = 5


class BusynessLevels:
    """Arrays are [zone]. In the first period after the start, a zone gets its level once its count is known.

    Args:
        capacity: of each zone.
        period: microseconds between updates.
        start: the time, in microseconds since the epoch.
        random: the source of the draws, which must not be predictable.
    """

    def __init__(self, capacity: Numbers, period: int, start: int, random: np.random.Generator) -> None:
        self.levels: Indices = np.full(len(capacity), Level.UNKNOWN)
        self.updated = start  # when the period began
        self.starting_until = start + period
        self._capacity = capacity
        self._period = period
        self._random = random
        self._offset = self._draw()
        self._jitter = self._draw()
        self._total = np.zeros(len(capacity))
        self._samples = np.zeros(len(capacity))
        self._hidden_until = np.zeros(len(capacity))

    def observe(self, now: int, counts: Figures) -> None:
        """Take the counts, at even intervals."""
        is_known = counts.high - counts.low <= _WIDEST_BAND * self._capacity
        is_starting = now < self.starting_until
        self._total += np.where(is_known, counts.value, 0)
        self._samples += is_known
        if now // self._period > self.updated // self._period:
            if now // DAY > self.updated // DAY:
                self._offset = self._draw()
            self._jitter = self._draw()
            self.updated = now - now % self._period
            mean = np.where(is_known, self._total / np.maximum(self._samples, 1), np.nan)
            if not is_starting:
                self._hide(now, mean)
            self.levels = np.where(now < self._hidden_until, Level.UNKNOWN, self.levels_of(mean))
            self._total[:] = 0
            self._samples[:] = 0
        elif is_starting:
            first = self.levels_of(np.where(is_known, counts.value, np.nan))
            self.levels = np.where(self.levels == Level.UNKNOWN, first, self.levels)

    def levels_of(self, counts: Numbers) -> Indices:
        """Of counts [..., zone], by this period's draws. NaN is unknown."""
        levels = THRESHOLDS.searchsorted((counts + self._offset + self._jitter) / self._capacity, "right")
        return np.where(np.isnan(counts), Level.UNKNOWN, np.where(counts < MIN_CROWD, Level.QUIET, levels))

    def _hide(self, now: int, mean: Numbers) -> None:
        self._hidden_until[np.isnan(mean)] = np.inf
        is_back = (mean < SOMEONE) & np.isinf(self._hidden_until)
        self._hidden_until[is_back] = now + self._random.uniform(*_RETURN_DELAYS, is_back.sum())
        self._hidden_until[mean >= MIN_CROWD] = 0

    def _draw(self) -> Numbers:
        reach: Numbers = np.maximum(_MIN_NOISE, _NOISE_SHARE * self._capacity)
        return reach * self._random.uniform(-1, 1, len(reach))
