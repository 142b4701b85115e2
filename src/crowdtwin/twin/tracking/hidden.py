"""People out of sight. Each is a weighted set of simulated selves, one in each member of a crowd.

The weights add up to the chance that the person is still on the site. A self that walks into view and
is not seen there loses weight, and so does a person whom a new track explains.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.ingest.observations import Names, Numbers
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.sim.crowd import ABSENT, LEFT, NO_GOAL, Crowd
from crowdtwin.sim.jit import Records
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.tracking.coverage import Sight
from crowdtwin.twin.tracking.filter import TRACK
from crowdtwin.twin.tracking.pairing import Rows, best_of_both, match_chances

SELVES = 24

_REFUTED_SECONDS = (
    1.2  # over which a self that is in view but not seen, or walks into a wall, loses a factor e
)
_DOORSTEP_SECONDS = 2.0  # likewise, one that has reached its door
_QUEUE_SECONDS = 5.0  # one at a door whose counter has yet to see it
_STAY_SECONDS = 90.0  # one with no goal; nobody is carried for ever on no evidence
_TRAVEL_SECONDS = 600.0  # any other
_AT_WALL, _HELD_BACK = -0.2, 0.9  # m of slack, and share of their speed, of one that walks into a wall
_FORGOTTEN = 0.03  # presence below which a person is dropped
_EMERGING_SECONDS = 1.5  # a self this near to coming into view may be a new track
_SPREAD, _SPREAD_GROWTH, _WIDEST_SPREAD = 0.5, 0.2, 4.0  # m, m/s and m round a self
_SPARE_SLOTS = 256  # that are kept once a crowd has gone
_CANDIDATES = 16  # hidden people tried for each new track


class Hidden:
    def __init__(self, simulator: Simulator) -> None:
        self.simulator, self._time = simulator, 0
        self._clear()

    def _clear(self) -> None:
        self.crowd = Crowd.of(0, self.simulator.settings, members=SELVES)
        self.weight: Numbers = np.zeros((SELVES, 0))
        self.last: Records = np.zeros(0, TRACK)  # each slot's track when it was lost
        self.ids: Names = np.zeros(0, str)

    @property
    def slots(self) -> Rows:
        """Those in use."""
        return np.flatnonzero(self.weight.any(axis=0))

    def add(self, selves: Records, weight: Numbers, last: Records, ids: Names) -> None:
        """Take in people, with `selves` and `weight` as [self, person]."""
        if len(self.ids) > _SPARE_SLOTS and not len(self.slots):
            self._clear()
        if len(self.ids) - len(self.slots) < len(ids):
            self._grow(2 * (len(self.slots) + len(ids)))
        slots = np.flatnonzero(~self.weight.any(axis=0))[: len(ids)]
        self.ids = self.ids.astype(np.promote_types(self.ids.dtype, ids.dtype))
        self.crowd.people[:, slots], self.weight[:, slots] = selves, weight
        self.last[slots], self.ids[slots] = last, ids
        self._forget_unlikely()

    def advance(self, now: int, sight: Sight, counted_exits: Rows) -> None:
        """Walk everyone on to `now`. At `counted_exits` they wait until the counter says they left."""
        slots, step = self.slots, self.simulator.settings.step
        steps = (now - self._time) // microseconds(step)
        if not len(slots):
            self._time = now
        if not (len(slots) and steps):
            return
        self._time += steps * microseconds(step)
        self.simulator.advance(self.crowd, steps)
        selves, weight = self.crowd.people[:, slots], self.weight[:, slots]
        left, adrift = selves["status"] == LEFT, selves["goal"] == NO_GOAL
        queuing = left & np.isin(selves["goal"], counted_exits)
        headway = selves["vx"] * selves["heading_x"] + selves["vy"] * selves["heading_y"]
        blocked = (
            adrift & (selves["wall_slack"] < _AT_WALL) & (headway < _HELD_BACK * selves["desired_speed"])
        )
        unseen = sight.sees(selves["x"], selves["y"]) & ~left
        # Some selves end, and the person may be gone. Others prove wrong, which favours the rest.
        ending = np.select(
            [queuing, left, adrift], [_QUEUE_SECONDS, _DOORSTEP_SECONDS, _STAY_SECONDS], _TRAVEL_SECONDS
        )
        weight *= np.exp(-steps * step / ending)
        refuted = weight * (unseen | blocked) * -math.expm1(-steps * step / _REFUTED_SECONDS)
        self.weight[:, slots] = (weight - refuted) / (1 - refuted.sum(axis=0))
        self._forget_unlikely()

    def named(self, feed: int, ids: Names) -> tuple[Rows, Rows]:
        """Which of a feed's ids belong to hidden people, and their slots."""
        slots = self.slots[self.last["feed"][self.slots] == feed]
        _, found, among = np.intersect1d(ids, self.ids[slots], return_indices=True)
        return found, slots[among]

    def explain(
        self, new_x: Numbers, new_y: Numbers, birth_rate: Numbers, sight: Sight
    ) -> tuple[Numbers, Rows, Rows]:
        """Weigh whether new tracks are hidden people, against `birth_rate` per m² and s.

        Returns the chance that each is, then the tracks that are best taken for one certain person, and
        that person's slot. Everyone's presence falls by the chance that they have been found.
        """
        slots, places = self.slots, np.stack([new_x, new_y], axis=1)
        if not (len(slots) and len(places)):
            return np.zeros(len(places)), np.zeros(0, np.intp), np.zeros(0, np.intp)
        selves, weight = self.crowd.people[:, slots], self.weight[:, slots]
        x, y = selves["x"], selves["y"]
        soon = sight.sees(x + _EMERGING_SECONDS * selves["vx"], y + _EMERGING_SECONDS * selves["vy"])
        emerging = weight * np.where(soon | sight.sees(x, y), 1.0, 0.05) * (selves["status"] != LEFT)

        centres = np.stack([np.average(axis, 0, emerging + 1e-12) for axis in (x, y)], axis=1)
        nearest = KDTree(centres).query(places, list(range(1, min(_CANDIDATES, len(slots)) + 1)))[1]
        track, person = np.indices(np.shape(nearest))[0].ravel(), np.ravel(nearest)
        age = (self._time - self.last["heard_at"][slots[person]]).clip(min=0) / SECOND
        variance = np.minimum(_SPREAD + _SPREAD_GROWTH * age, _WIDEST_SPREAD) ** 2
        squared = (x[:, person] - new_x[track]) ** 2 + (y[:, person] - new_y[track]) ** 2
        density = (emerging[:, person] * np.exp(-squared / (2 * variance))).sum(axis=0) / (
            math.tau * variance
        )
        chance = match_chances(person, track, density / _REFUTED_SECONDS / birth_rate[track])

        explained = np.bincount(track, chance, len(places)).astype(float)
        sure = best_of_both(person, track, chance) & (explained[track] > 0.5)
        self.weight[:, slots] = weight * (1 - np.bincount(person, chance, len(slots))).clip(min=0)
        self._forget_unlikely()
        return explained, track[sure], slots[person[sure]]

    def send_through(self, goal: int, people: float, near: NDArray[np.bool_]) -> None:
        """Take out people whom a counter saw leave: selves at its door, then those `near` it."""
        selves = self.crowd.people
        bound, at_door = selves["goal"] == goal, selves["status"] == LEFT
        for chosen in (bound & at_door, bound & near & ~at_door, near & ~at_door):
            there = self.weight[chosen].sum()
            if there and people > 0:
                self.weight[chosen] *= max(1 - people / there, 0)
                people -= there
        self._forget_unlikely()

    def remove(self, slots: Rows) -> None:
        self.weight[:, slots], self.crowd.people["status"][:, slots] = 0, ABSENT

    def _forget_unlikely(self) -> None:
        self.remove(np.flatnonzero(self.weight.sum(axis=0) < _FORGOTTEN))

    def _grow(self, size: int) -> None:
        more = size - len(self.ids)
        crowd = Crowd.of(size, self.simulator.settings, members=SELVES)
        crowd.people[:, :-more], crowd.step = self.crowd.people, self.crowd.step
        self.crowd, self.weight = crowd, np.pad(self.weight, ((0, 0), (0, more)))
        self.last = np.concatenate([self.last, np.zeros(more, TRACK)])
        self.ids = np.concatenate([self.ids, np.zeros(more, str)])
