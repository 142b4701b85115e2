"""People out of sight. Each is a weighted set of simulated selves, one in each member of a crowd.

The weights add up to the chance that the person is still on the site. A self that walks into view and
is not seen there loses weight, and so does a person whom a new track explains.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Names, Numbers, Records
from crowdtwin.detectors.records import end_to_end, whole
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.sim.crowd import ABSENT, LEFT, NO_GOAL, Crowd
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.estimation.tracks.association import best_of_both, match_chances
from crowdtwin.twin.estimation.tracks.coverage import SensorCoverage
from crowdtwin.twin.estimation.tracks.kalman import TRACK
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex, Codes
from crowdtwin.twin.site.schema import coarsest

MAX_OCCLUDED = 200_000  # people; those beyond are not carried

_REFUTED_SECONDS = 1.2  # over which a self that is in view but unseen, or meets a wall, loses a factor e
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


@dataclass(frozen=True)
class DetailLevel:
    """Of detail."""

    selves: int  # for each person
    is_coarse: bool  # the longest stable step, and one search for doors among neighbours


FULL, LOW = DetailLevel(selves=24, is_coarse=False), DetailLevel(selves=8, is_coarse=True)


class OccludedTracks:
    def __init__(self, simulator: Simulator) -> None:
        self._fine, self._coarse = simulator, Simulator(simulator.world, coarsest(simulator.settings))
        self.level, self._time = FULL, 0
        self.crowd = Crowd.of(0, simulator.settings, members=FULL.selves)
        self.weight: Numbers = np.zeros((FULL.selves, 0))
        self.last: Records = np.zeros(0, TRACK)  # each slot's track when it was lost
        self.ids: Names = np.zeros(0, str)
        self._is_used = np.zeros(0, bool)

    @property
    def simulator(self) -> Simulator:
        return self._coarse if self.level.is_coarse else self._fine

    @property
    def slots(self) -> Indices:
        """Those in use."""
        return np.flatnonzero(self._is_used)

    @property
    def room(self) -> int:
        """How many more people can be carried."""
        return MAX_OCCLUDED - int(self._is_used.sum())

    def set_doors(self, states: Mapping[str, Passage]) -> None:
        """Doors that the plan does not draw are passed over."""
        drawn = {*self._fine.world.door_goals, *self._fine.world.link_ids}
        self._fine = self._fine.with_doors({id: state for id, state in states.items() if id in drawn})
        self._coarse = Simulator(self._fine.world, self._coarse.settings)

    def make_room(self, people: int, level: DetailLevel) -> None:
        """For so many more, with everyone at this level of detail."""
        slots, size = self.slots, len(self.ids)
        needed = len(slots) + people
        if level != self.level or size > max(_SPARE_SLOTS, 8 * needed):
            self._move(slots, 2 * needed, level)
        elif size < needed:
            self._move(np.arange(size), 2 * needed, level)

    def add(self, selves: Records, weight: Numbers, last: Records, ids: Names) -> None:
        """Take in people for whom room has been made, with `selves` and `weight` as [self, person]."""
        slots = np.flatnonzero(~self._is_used)[: len(ids)]
        self.ids = self.ids.astype(np.promote_types(self.ids.dtype, ids.dtype), copy=False)
        whole(self.crowd.people)[:, slots], self.weight[:, slots] = whole(selves), weight
        whole(self.last)[slots], self.ids[slots], self._is_used[slots] = whole(last), ids, True
        self._forget_unlikely()

    def advance(self, now: int, sight: SensorCoverage, counted_exits: Indices) -> None:
        """Walk everyone on to `now`. At `counted_exits` they wait until the counter says they left."""
        slots, step = self.slots, self.simulator.settings.step
        steps = (now - self._time) // microseconds(step)
        if not len(slots):
            self._time = now
        if not (len(slots) and steps):
            return
        self._time += steps * microseconds(step)
        self.simulator.advance(self.crowd, steps)
        selves, weight = self.crowd.people.take(slots, 1), self.weight[:, slots]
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
        weight *= ~sight.has_lost(selves["x"], selves["y"])  # the count that is held there stands for them
        refuted = weight * (unseen | blocked) * -math.expm1(-steps * step / _REFUTED_SECONDS)
        self.weight[:, slots] = (weight - refuted) / (1 - refuted.sum(axis=0))
        self._forget_unlikely()

    def named(self, codes: Codes) -> tuple[Indices, Indices]:
        """Which of some tracks' codes belong to hidden people, and their slots."""
        slots = self.slots
        among = CodeIndex(self.last["code"][slots]).find(codes)
        found = np.flatnonzero(among != UNKNOWN_ID)
        return found, slots[among[found]]

    def explain(
        self, new_x: Numbers, new_y: Numbers, birth_rate: Numbers, sight: SensorCoverage
    ) -> tuple[Numbers, Indices, Indices]:
        """Weigh whether new tracks are hidden people, against `birth_rate` per m² and s.

        Returns the chance that each is, then the tracks that are best taken for one certain person, and
        that person's slot. Everyone's presence falls by the chance that they have been found.
        """
        slots, places = self.slots, np.stack([new_x, new_y], axis=1)
        if not (len(slots) and len(places)):
            return np.zeros(len(places)), np.zeros(0, np.intp), np.zeros(0, np.intp)
        selves, weight = self.crowd.people.take(slots, 1), self.weight[:, slots]
        x, y = selves["x"], selves["y"]
        soon = sight.sees(x + _EMERGING_SECONDS * selves["vx"], y + _EMERGING_SECONDS * selves["vy"])
        emerging = weight * np.where(soon | sight.sees(x, y), 1.0, 0.05) * (selves["status"] != LEFT)

        centres = np.stack([np.average(axis, 0, emerging + 1e-12) for axis in (x, y)], axis=1)
        nearest = KDTree(centres, balanced_tree=False, compact_nodes=False).query(
            places, list(range(1, min(_CANDIDATES, len(slots)) + 1))
        )[1]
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

    def remove(self, slots: Indices) -> None:
        self.weight[:, slots], self.crowd.people["status"][:, slots], self._is_used[slots] = 0, ABSENT, False

    def _forget_unlikely(self) -> None:
        self.remove(np.flatnonzero(self._is_used & (self.weight.sum(axis=0) < _FORGOTTEN)))

    def _move(self, slots: Indices, size: int, level: DetailLevel) -> None:
        """Into the first of `size` new slots."""
        selves, weight = self.crowd.people.take(slots, 1), self.weight[:, slots]
        if level != self.level:
            selves, weight = _resampled(selves, weight, level.selves)
        self.level, more = level, size - len(slots)
        crowd = Crowd.of(size, self.simulator.settings, members=level.selves)
        whole(crowd.people)[:, : len(slots)], crowd.step = whole(selves), self.crowd.step
        self.crowd, self.weight = crowd, np.pad(weight, ((0, 0), (0, more)))
        self.last = end_to_end(self.last.take(slots), np.zeros(more, TRACK))
        self.ids = np.concatenate([self.ids[slots], np.zeros(more, str)])
        self._is_used = np.pad(self._is_used[slots], (0, more))


def _resampled(selves: Records, weight: Numbers, count: int) -> tuple[Records, Numbers]:
    """So many selves of equal weight for each person, at even quantiles that differ between people."""
    people, presence = np.arange(weight.shape[1]), weight.sum(axis=0)
    quantiles = (np.arange(count)[:, None, None] + (people * 0.618034 + 0.5) % 1) / count
    chosen = (weight.cumsum(axis=0)[:-1] < quantiles * presence).sum(axis=1)
    return whole(selves)[chosen, people].view(selves.dtype), np.tile(presence / count, (count, 1))
