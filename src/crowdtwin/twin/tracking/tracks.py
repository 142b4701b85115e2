"""The tracks now in view: one row for each id of each source."""

from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.observations import Names, Numbers
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.jit import Records
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.tracking.feeds import Feed
from crowdtwin.twin.tracking.filter import TRACK
from crowdtwin.twin.tracking.pairing import Rows, mutually_nearest

UNKNOWN_ID = -1

_LONGEST_GUESS = 1.5  # s that a position is carried on without a measurement
_SAME_PLACE = 0.35  # m, and three times the noise: where a swapped or renamed track must turn up
_SAME_PERSON = 0.8  # m between two sources' tracks of one person
_PARTED = 1.5  # m at which two such tracks are taken for two people after all


class Tracks:
    def __init__(self) -> None:
        self.rows: Records = np.zeros(0, TRACK)
        self.ids: Names = np.zeros(0, str)
        self._keys_given = 0
        self._row_of: dict[int, dict[str, int]] = {}  # by feed; dropped whenever rows move

    def find(self, feed: Feed, ids: Names) -> Rows:
        """The row of each id, or UNKNOWN_ID."""
        if feed.number not in self._row_of:
            own = self.of(feed)
            self._row_of[feed.number] = dict(zip(self.ids[own].tolist(), own.tolist(), strict=True))
        return np.fromiter(
            map(self._row_of[feed.number].get, ids.tolist(), repeat(UNKNOWN_ID)), np.intp, len(ids)
        )

    def new_keys(self, count: int) -> NDArray[np.int64]:
        self._keys_given += count
        return np.arange(self._keys_given - count, self._keys_given)

    def of(self, feed: Feed) -> Rows:
        return np.flatnonzero(self.rows["feed"] == feed.number)

    def add(self, rows: Records, ids: Names) -> None:
        self._replace(np.concatenate([self.rows, rows], dtype=TRACK), np.concatenate([self.ids, ids]))

    def remove(self, gone: NDArray[np.bool_]) -> tuple[Records, Names]:
        """Drop rows, and return those of people whom no other source still sees."""
        rows, ids = self.rows[gone], self.ids[gone]
        self._replace(self.rows[~gone], self.ids[~gone])
        last = np.unique(rows["key"], return_index=True)[1]
        last = last[~np.isin(rows["key"][last], self.rows["key"])]
        return rows[last], ids[last]

    def principal(self) -> Rows:
        """Each person's oldest track, in order of key. Keeping to one spares them the sources' offset."""
        return np.unique(self.rows["key"], return_index=True)[1]

    def places(self, rows: Rows, time: int, clock: str = "measured_at") -> Numbers:
        """[row, axis]: where they would be at `time` on the source's clock, or on `heard_at`'s."""
        column = self.rows.__getitem__
        seconds = ((time - column(clock)[rows]) / SECOND).clip(-_LONGEST_GUESS, _LONGEST_GUESS)
        return np.stack([column(axis)[rows] + column(f"v{axis}")[rows] * seconds for axis in "xy"], axis=1)

    def untangle(self, feed: Feed, rows: Rows, ids: Names, measured: Numbers, time: int) -> Rows:
        """Mend `rows` where two ids have swapped, or where someone goes on under a new id."""
        reach, known = _SAME_PLACE + 3 * feed.noise**0.5, rows != UNKNOWN_ID
        astray = np.ones(len(rows), bool)
        astray[known] = np.hypot(*(measured[known] - self.places(rows[known], time)).T) > reach
        if not astray.any():
            return rows
        unmet = (self.rows["feed"] == feed.number) & (self.rows["measurements"] > 1)
        unmet &= self.rows["measured_at"] <= time - feed.patience
        unmet[rows[~astray]] = False
        candidates, doubtful = np.flatnonzero(unmet), np.flatnonzero(astray)
        found, partner = mutually_nearest(measured[doubtful], self.places(candidates, time), reach)
        found, partner = doubtful[found], candidates[partner]
        moves = set(zip(rows[found].tolist(), partner.tolist(), strict=True))
        # Only a swap both ways counts: people who suddenly run also land on each other's paths.
        swapped = np.array(
            [(taken, given) in moves for given, taken in zip(rows[found], partner, strict=True)], bool
        )
        sure = swapped | (~known[found] & ~np.isin(partner, rows))
        if sure.any():
            rows, names = rows.copy(), self.ids.astype(np.promote_types(self.ids.dtype, ids.dtype))
            rows[found[sure]], names[partner[sure]] = partner[sure], ids[found[sure]]
            self._replace(self.rows, names)
        return rows

    def fuse(self, feed: Feed, rows: Rows, now: int) -> None:
        """Give one key to those of a feed's `rows` and other feeds' tracks that are the same person."""
        keys, own = self.rows["key"], self.rows["feed"] == feed.number
        others = np.flatnonzero(~own)
        _, mine, theirs = np.intersect1d(keys[rows], keys[others], return_indices=True)
        apart = self.places(rows[mine], now, "heard_at") - self.places(others[theirs], now, "heard_at")
        for row, other in np.c_[rows[mine], others[theirs]][np.hypot(*apart.T) > _PARTED]:
            younger = max(row, other)
            keys[younger], self.rows["arrived"][younger] = self.new_keys(1)[0], False
        single, free = rows[~np.isin(keys[rows], keys[others])], others[~np.isin(keys[others], keys[own])]
        free = free[np.unique(keys[free], return_index=True)[1]]
        mine_at, theirs_at = (self.places(side, now, "heard_at") for side in (single, free))
        pairs = mutually_nearest(mine_at, theirs_at, _SAME_PERSON)
        for row, other in zip(single[pairs[0]], free[pairs[1]], strict=True):
            older, younger = sorted((keys[row], keys[other]))
            keys[keys == younger] = older

    def predict_forces(self, simulator: Simulator, now: int) -> None:
        """Store the force that the simulator expects on each person, for the filter's next step."""
        rows = self.principal()
        crowd = Crowd.of(len(rows), simulator.settings)
        people, column = crowd.people[0], self.rows.__getitem__
        people["x"], people["y"] = self.places(rows, now, "heard_at").T
        people["vx"], people["vy"], people["status"] = column("vx")[rows], column("vy")[rows], WALKING
        intent_x, intent_y = column("intent_x")[rows], column("intent_y")[rows]
        people["desired_speed"] = speed = np.hypot(intent_x, intent_y) + 1e-6
        people["heading_x"], people["heading_y"] = intent_x / speed, intent_y / speed
        column("force_x")[rows], column("force_y")[rows] = simulator.forces(crowd)[0].T

    def _replace(self, rows: Records, ids: Names) -> None:
        self.rows, self.ids, self._row_of = rows, ids, {}
