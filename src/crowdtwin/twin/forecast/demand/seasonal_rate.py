"""The seasonal rate of arrivals at each origin, by quarter hour of the local day and week.

Each level is a gamma-Poisson mean that is shrunk towards the coarser one. With n the people counted in t
seconds, both decaying, in people a second:

    recent = n / (t + 5)
    daily = (n + 300 recent) / (t + 300)
    rate = (n + 900 daily) / (t + 900)
"""

from datetime import tzinfo

import numpy as np

from crowdtwin.base.arrays import Integers, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import MINUTE, SECOND, to_datetime

SLOT = 15 * MINUTE  # every time zone is a whole number of these from UTC

_SLOT_SECONDS = SLOT / SECOND
_DAY_SLOTS = 96
_WEEK_SLOTS = 7 * 96
# All chosen.
_RECENT_TIME_CONSTANT = 1800.0  # s over which the plain mean is taken
_RECENT_PRIOR = 5.0  # s without arrivals that are assumed at first, so that one early arrival is no stream
_DAY_KEPT = 0.85  # of a slot's past, each time that it comes round
_WEEK_KEPT = 0.75
_DAY_PRIOR = 300.0  # s of observation at which a slot weighs as much as the coarser rate
_WEEK_PRIOR = 900.0


class SeasonalArrivalRate:
    """Each table's first axis holds the people counted, and then the seconds observed."""

    def __init__(self, origins: int, timezone: tzinfo, memory: StateDict, matched: Integers) -> None:
        self._timezone = timezone
        self._recent, self._running = np.zeros((2, 2, origins))
        self._days = np.zeros((2, _DAY_SLOTS, origins))
        self._weeks = np.zeros((2, _WEEK_SLOTS, origins))
        self._running_slot = 0  # since the epoch
        still_here = matched >= 0
        for name, table in self._tables().items():
            if name in memory:
                counted, observed = memory[name][..., still_here]
                np.add.at(table[0].T, matched[still_here], counted.T)
                np.maximum.at(table[1].T, matched[still_here], observed.T)

    def add(self, time: int, counted: Numbers, observed: Numbers) -> None:
        """Add the people `counted` at each origin in the seconds that it was `observed`, up to `time`."""
        if time // SLOT != self._running_slot:
            self._close_slot()
            self._running_slot = time // SLOT
        self._running += counted, observed
        self._recent *= np.exp(-observed / _RECENT_TIME_CONSTANT)
        self._recent += counted, observed

    def rates(self, time: int) -> Numbers:
        """People a second at each origin."""
        slot = self._slot_of_week(time)
        rate: Numbers = self._recent[0] / (self._recent[1] + _RECENT_PRIOR)
        for (counted, observed), prior in (
            (self._days[:, slot % _DAY_SLOTS], _DAY_PRIOR),
            (self._weeks[:, slot], _WEEK_PRIOR),
        ):
            rate = (counted + prior * rate) / (observed + prior)
        return rate

    def state_dict(self) -> StateDict:
        return {name: table.astype(np.float32) for name, table in self._tables().items()}

    def _tables(self) -> dict[str, Numbers]:
        return {"lately": self._recent, "days": self._days, "weeks": self._weeks}

    def _close_slot(self) -> None:
        slot = self._slot_of_week(self._running_slot * SLOT)
        for past, kept in ((self._days[:, slot % _DAY_SLOTS], _DAY_KEPT), (self._weeks[:, slot], _WEEK_KEPT)):
            past *= kept ** (self._running[1] / _SLOT_SECONDS)
            past += self._running
        self._running[:] = 0

    def _slot_of_week(self, time: int) -> int:
        local = to_datetime(time, self._timezone)
        return local.weekday() * _DAY_SLOTS + (local.hour * 60 + local.minute) * MINUTE // SLOT
