"""Record people's walks as trails, which carry no identity and no time."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.sim.jit import Integers, Records
from crowdtwin.sim.layout import Layout
from crowdtwin.twin.forecasting.atlas import chart
from crowdtwin.twin.forecasting.histories import Histories, Rows
from crowdtwin.twin.forecasting.places import Places
from crowdtwin.twin.forecasting.samples import LEAVES, LOOK_BACK, NONE, SAMPLE, STRIDE

CAPACITY = 400_000  # samples: 89 hours of one person's walking

_AT_ONCE = 500  # people who are recorded; in a bigger crowd they stand for the rest
_STALE_SHARE = 0.02  # of the samples, that may wait for the next atlas
_LOST_AT_ONCE = 5  # so many, if they are most of the crowd, were lost by their sensor and did not leave
_ROUNDING = 1e-3  # s
_WHOLE = np.dtype((np.void, SAMPLE.itemsize))  # numpy copies these in one piece, not field by field


class Trails:
    def __init__(self, layout: Layout, places: Places, remembered: Records) -> None:
        self._layout, self._places = layout, places
        self._charted, self._fresh, self._fresh_count = remembered, [remembered[:0].view(_WHOLE)], 0
        self._finished: list[int] = []
        self._next_trail = int(remembered["trail"].max(initial=NONE)) + 1
        self.atlas = chart(remembered, layout.plane)
        # By row of the histories:
        self.followed = np.zeros(0, np.int32)  # their trail
        self._due = np.zeros(0)  # s: the time of their next sample

    def record(self, histories: Histories, before: Rows, entries: Integers) -> None:
        """Take the samples that are due. `entries` has the place at which each newcomer arrived."""
        self._finish(before)
        begins = self._begin(histories, before)
        latest = histories.latest + _ROUNDING
        rows = np.flatnonzero((self.followed != NONE) & (self._due <= latest))
        while len(rows):
            samples = histories.samples(rows, self._due[rows])
            samples["trail"], samples["entry"] = self.followed[rows], np.where(begins, entries, NONE)[rows]
            self._fresh.append(samples.view(_WHOLE))
            self._fresh_count += len(rows)
            begins[rows] = False
            self._due[rows] += STRIDE
            rows = rows[self._due[rows] <= latest[rows]]
        if self._fresh_count > _STALE_SHARE * len(self._charted):
            self._charted = self.samples()
            self._fresh, self._fresh_count, self._finished = self._fresh[:1], 0, []
            self.atlas = chart(self._charted, self._layout.plane)

    def break_off(self, count: int) -> None:
        """Leave every trail unfinished, and record none of the `count` people now present."""
        self.followed, self._due = np.full(count, NONE, np.int32), np.zeros(count)

    def samples(self) -> Records:
        """All that is recorded, by trail and then by time. The oldest trails make room for the newest."""
        fresh = np.concatenate(self._fresh).view(SAMPLE)
        fresh["x"], fresh["y"] = self._layout.onto_floor(fresh["x"].astype(float), fresh["y"].astype(float))
        both = np.concatenate([self._charted.view(_WHOLE), fresh.view(_WHOLE)])
        order = both.view(SAMPLE)["trail"].argsort(kind="stable")
        samples: Records = both.take(order[-CAPACITY:]).view(SAMPLE)
        if len(samples):
            last = np.searchsorted(samples["trail"], np.array(self._finished, np.int32), side="right") - 1
            last = last[samples["trail"][last] == self._finished]
            samples["onward"][last] = LEAVES
            samples["exit"][last] = self._places.exits_at(samples["x"][last], samples["y"][last])
        return samples

    def _finish(self, before: Rows) -> None:
        gone = np.ones(len(self.followed), bool)
        gone[before[before >= 0]] = False
        if gone.sum() < max(_LOST_AT_ONCE, len(gone) / 2):
            self._finished += self.followed[gone & (self.followed != NONE)].tolist()

    def _begin(self, histories: Histories, before: Rows) -> NDArray[np.bool_]:
        """Give newcomers a trail while there is room. Returns who got one."""
        self.followed = np.append(self.followed, np.int32(NONE))[before]
        due = np.maximum(np.append(self._due, 0)[before], histories.latest - 2 * LOOK_BACK)
        self._due = np.where(before < 0, histories.latest, due)
        newcomers = np.flatnonzero(before < 0)
        room = min(_AT_ONCE - int((self.followed != NONE).sum()), len(newcomers))
        chosen = newcomers[np.arange(room) * len(newcomers) // max(room, 1)]
        self.followed[chosen] = self._next_trail + np.arange(room)
        self._next_trail += room
        begins = np.zeros(len(before), bool)
        begins[chosen] = True
        return begins
