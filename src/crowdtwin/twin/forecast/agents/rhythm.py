"""The usual rate of arrivals at each place, by local time of day and day of the week."""

from datetime import tzinfo

import numpy as np

from crowdtwin.base.arrays import Integers, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import MINUTE, SECOND, to_datetime
from crowdtwin.twin.forecast.agents.samples import NONE

SLOT = 15 * MINUTE  # every time zone is a whole number of these from UTC

_SLOT_SECONDS = SLOT / SECOND
_DAY_SLOTS, _WEEK_SLOTS = 96, 7 * 96
_LATELY = 1800.0  # s over which the plain mean is taken
_OPENING_QUIET = 5.0  # s without arrivals that are assumed at first, so that one early arrival is no stream
_DAY_KEPT, _WEEK_KEPT = 0.85, 0.75  # of a slot's past, each time that it comes round
_DAY_DOUBT, _WEEK_DOUBT = 300.0, 900.0  # s of watching at which a slot counts as much as the coarser rate


class Rhythm:
    """Each table's first axis holds the people counted, and then the seconds watched."""

    def __init__(self, places: int, timezone: tzinfo, memory: StateDict, recognised: Integers) -> None:
        self._timezone = timezone
        self._lately, self._running = np.zeros((2, 2, places))
        self._days, self._weeks = np.zeros((2, _DAY_SLOTS, places)), np.zeros((2, _WEEK_SLOTS, places))
        self._running_slot = 0  # since the epoch
        still_here = recognised != NONE
        for name, table in self._tables().items():
            if name in memory:
                counted, watched = memory[name][..., still_here]
                np.add.at(table[0].T, recognised[still_here], counted.T)
                np.maximum.at(table[1].T, recognised[still_here], watched.T)

    def add(self, time: int, counted: Numbers, watched: Numbers) -> None:
        """Book the people `counted` at each place in the seconds that it was `watched`, up to `time`."""
        if time // SLOT != self._running_slot:
            self._close_slot()
            self._running_slot = time // SLOT
        self._running += counted, watched
        self._lately *= np.exp(-watched / _LATELY)
        self._lately += counted, watched

    def rates(self, time: int) -> Numbers:
        """People a second at each place."""
        slot = self._slot_of_week(time)
        rate: Numbers = self._lately[0] / (self._lately[1] + _OPENING_QUIET)
        for (counted, watched), doubt in (
            (self._days[:, slot % _DAY_SLOTS], _DAY_DOUBT),
            (self._weeks[:, slot], _WEEK_DOUBT),
        ):
            rate = (counted + doubt * rate) / (watched + doubt)
        return rate

    def state_dict(self) -> StateDict:
        return {name: table.astype(np.float32) for name, table in self._tables().items()}

    def _tables(self) -> dict[str, Numbers]:
        return {"lately": self._lately, "days": self._days, "weeks": self._weeks}

    def _close_slot(self) -> None:
        slot = self._slot_of_week(self._running_slot * SLOT)
        for past, kept in ((self._days[:, slot % _DAY_SLOTS], _DAY_KEPT), (self._weeks[:, slot], _WEEK_KEPT)):
            past *= kept ** (self._running[1] / _SLOT_SECONDS)
            past += self._running
        self._running[:] = 0

    def _slot_of_week(self, time: int) -> int:
        local = to_datetime(time, self._timezone)
        return local.weekday() * _DAY_SLOTS + (local.hour * 60 + local.minute) * MINUTE // SLOT
