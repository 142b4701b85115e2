"""Occluded tracks: a Bernoulli particle filter for each person out of sight (see Ristic et al. 2013).

A person is a set of particles, one in each member of a simulated crowd. Their weights w add up to the
probability that the person is still on the site. The simulator moves the particles, and
`particle_weights` has the equations of their weights.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Mask, Names, Numbers, Records
from crowdtwin.detectors.records import end_to_end, whole
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.sim.crowd import ABSENT, LEFT, Crowd
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.estimation.tracks.association import association_probabilities, mutually_best
from crowdtwin.twin.estimation.tracks.coverage import SensorCoverage
from crowdtwin.twin.estimation.tracks.enclosures import OPEN_FLOOR, Enclosures
from crowdtwin.twin.estimation.tracks.kalman import TRACK
from crowdtwin.twin.estimation.tracks.particle_weights import (
    DETECTION_SECONDS,
    densities,
    emerging_weights,
    reweigh,
)
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex, Codes
from crowdtwin.twin.site.schema import coarsest

# All chosen.
MAX_OCCLUDED = 200_000  # people; those beyond are not carried
_MIN_PRESENCE = 0.03  # below which a person is pruned
_SPARE_SLOTS = 256  # that are kept once a crowd has gone
_CANDIDATES = 16  # occluded people tried for each new track


@dataclass(frozen=True)
class DetailLevel:
    particles: int  # for each person
    is_coarse: bool  # the longest stable step, and one search for doors among neighbours


FULL = DetailLevel(particles=24, is_coarse=False)
LOW = DetailLevel(particles=8, is_coarse=True)


class OccludedTracks:
    """Each person has a slot, which is their column in `crowd` and `weight` [particle, slot]."""

    def __init__(self, simulator: Simulator, enclosures: Enclosures) -> None:
        self._enclosures = enclosures
        self._fine = simulator
        self._coarse = Simulator(simulator.world, coarsest(simulator.settings))
        self.level = FULL
        self._time = 0
        self.crowd = Crowd.of(0, simulator.settings, members=FULL.particles)
        self.weight: Numbers = np.zeros((FULL.particles, 0))
        self.last_track: Records = np.zeros(0, TRACK)  # each slot's track when it was lost
        self.ids: Names = np.zeros(0, str)
        self.slots: Indices = np.zeros(0, np.intp)  # those in use
        self._is_used = np.zeros(0, bool)
        self._enclosure = np.zeros(0, np.intp)  # in which each was lost

    @property
    def simulator(self) -> Simulator:
        return self._coarse if self.level.is_coarse else self._fine

    @property
    def room(self) -> int:
        """How many more people can be carried."""
        return MAX_OCCLUDED - len(self.slots)

    def set_doors(self, states: Mapping[str, Passage]) -> None:
        """Doors that the plan does not draw are passed over."""
        drawn = {*self._fine.world.door_goals, *self._fine.world.link_ids}
        self._fine = self._fine.with_doors({id: state for id, state in states.items() if id in drawn})
        self._coarse = Simulator(self._fine.world, self._coarse.settings)

    def make_room(self, people: int, level: DetailLevel) -> None:
        """Make room for so many more people, with everyone at this level of detail."""
        slots = self.slots
        size = len(self.ids)
        needed = len(slots) + people
        if level != self.level or size > max(_SPARE_SLOTS, 8 * needed):
            self._move(slots, 2 * needed, level)
        elif size < needed:
            self._move(np.arange(size), 2 * needed, level)

    def add(self, particles: Records, weight: Numbers, last_track: Records, ids: Names) -> None:
        """Take in people for whom room has been made, with `particles` as [particle, person].

        `weight` has that shape too, or one row for all particles.
        """
        slots = (~self._is_used).nonzero()[0][: len(ids)]
        self.ids = self.ids.astype(np.promote_types(self.ids.dtype, ids.dtype), copy=False)
        whole(self.crowd.people)[:, slots] = whole(particles)
        self._enclosure[slots] = OPEN_FLOOR
        if self._enclosures:
            self._enclosure[slots] = self._enclosures.areas.locate(particles["x"][0], particles["y"][0])
            is_outside = self._enclosure[slots] == OPEN_FLOOR
            outside = last_track[is_outside]
            self._enclosures.note_lost_outside(outside["measured_x"], outside["measured_y"])
            weight = np.where(is_outside, weight, 1 / len(particles))
        self.weight[:, slots] = weight
        whole(self.last_track)[slots] = whole(last_track)
        self.ids[slots] = ids
        self._is_used[slots] = True
        self.slots = self._is_used.nonzero()[0]
        self._prune()

    def advance(self, now: int, coverage: SensorCoverage, is_counted: Mask) -> None:
        """Walk everyone on to `now`. At the exits that `is_counted` marks they wait for the counter."""
        slots = self.slots
        enclosures = self._enclosures
        step = self.simulator.settings.step
        steps = (now - self._time) // microseconds(step)
        if not len(slots):
            if enclosures:
                enclosures.pass_time((now - self._time) / SECOND)
            self._time = now
        if not (len(slots) and steps):
            return
        self._time += steps * microseconds(step)
        self.simulator.advance(self.crowd, steps)
        seconds = steps * step
        state = self.crowd.people, self.weight, slots
        reweigh(*state, self._enclosure, enclosures.lifetimes, is_counted, coverage.view, seconds)
        if enclosures:
            is_enclosed = self._enclosure[slots] != OPEN_FLOOR
            self._take_away(slots[is_enclosed & self.weight[:, slots].any(axis=0)], now, seconds)
        self._prune()

    def find(self, codes: Codes) -> tuple[Indices, Indices]:
        """Which of some tracks' codes belong to occluded people, and their slots."""
        slots = self.slots
        among = CodeIndex(self.last_track["code"][slots]).find(codes)
        found = np.flatnonzero(among != UNKNOWN_ID)
        return found, slots[among[found]]

    def associate(
        self, new_x: Numbers, new_y: Numbers, birth_rate: Numbers, coverage: SensorCoverage
    ) -> tuple[Numbers, Indices, Indices]:
        """Weigh whether new tracks are occluded people, against `birth_rate` per m² and s.

        Returns the chance that each is, then the tracks that are best taken for one certain person, and
        that person's slot. Everyone's presence falls by the chance that they have been found.
        """
        slots = self.slots
        places = np.array((new_x, new_y))
        if not (len(slots) and len(new_x)):
            return np.zeros(len(new_x)), np.zeros(0, np.intp), np.zeros(0, np.intp)
        emerging, centres = emerging_weights(self.crowd.people, self.weight, slots, coverage.view)
        if len(slots) > _CANDIDATES:
            tree = KDTree(centres, balanced_tree=False, compact_nodes=False)
            person = np.ravel(tree.query(places.T, _CANDIDATES)[1])
        else:
            person = np.arange(len(new_x) * len(slots)) % len(slots)
        track = np.arange(len(person)) // min(len(slots), _CANDIDATES)
        age = self._time - self.last_track["received_at"][slots]
        density = densities(self.crowd.people, emerging, slots, age, places, person, track)
        chance = association_probabilities(person, track, density / DETECTION_SECONDS / birth_rate[track])

        explained = np.bincount(track, chance).astype(float)
        if self._enclosures:
            inside = self.weight.sum(axis=0) * (self._enclosure != OPEN_FLOOR)
            removed = np.bincount(track, chance * inside[slots[person]])
            self._enclosures.note_new_tracks(new_x, new_y, (1 - removed).clip(min=0))
        sure = mutually_best(person, track, chance) & (explained[track] > 0.5)
        self.weight[:, slots] *= np.maximum(1 - np.bincount(person, chance, len(slots)), 0)
        self._prune()
        return explained, track[sure], slots[person[sure]]

    def remove_exits(self, goal: int, people: float, near: Mask) -> None:
        """Take out people whom a counter saw leave: first particles at its door, then those `near` it."""
        particles = self.crowd.people
        bound = particles["goal"] == goal
        at_door = particles["status"] == LEFT
        for chosen in (bound & at_door, bound & near & ~at_door, near & ~at_door):
            there = self.weight[chosen].sum()
            if there and people > 0:
                self.weight[chosen] *= max(1 - people / there, 0)
                people -= there
        self._prune()

    def remove(self, slots: Indices) -> None:
        if not len(slots):
            return
        self.weight[:, slots] = 0
        self.crowd.people["status"][:, slots] = ABSENT
        self._is_used[slots] = False
        self.slots = self._is_used.nonzero()[0]

    def _take_away(self, enclosed: Indices, now: int, seconds: float) -> None:
        """Of those in enclosures, as many as have come out."""
        slots = enclosed[self.last_track["received_at"][enclosed].argsort(kind="stable")]
        presence = self.weight[:, slots].sum(axis=0)
        last_track = self.last_track.take(slots)
        left = self._enclosures.take_away(self._enclosure[slots], presence, last_track, now, seconds)
        self.weight[:, slots] *= left / presence

    def _prune(self) -> None:
        self.remove(self.slots[self.weight.sum(axis=0)[self.slots] < _MIN_PRESENCE])

    def _move(self, slots: Indices, size: int, level: DetailLevel) -> None:
        """Move people into the first of `size` new slots."""
        particles = self.crowd.people.take(slots, 1)
        weight = self.weight[:, slots]
        if level != self.level:
            particles, weight = _resampled(particles, weight, level.particles)
        self.level = level
        more = size - len(slots)
        crowd = Crowd.of(size, self.simulator.settings, members=level.particles)
        whole(crowd.people)[:, : len(slots)] = whole(particles)
        crowd.step = self.crowd.step
        self.crowd = crowd
        self.weight = np.ascontiguousarray(np.pad(weight, ((0, 0), (0, more))))
        self.last_track = end_to_end(self.last_track.take(slots), np.zeros(more, TRACK))
        self.ids = np.concatenate([self.ids[slots], np.zeros(more, str)])
        self._enclosure = np.pad(self._enclosure[slots], (0, more))
        self._is_used = np.pad(self._is_used[slots], (0, more))
        self.slots = self._is_used.nonzero()[0]


def _resampled(particles: Records, weight: Numbers, count: int) -> tuple[Records, Numbers]:
    """Systematic resampling to `count` particles a person, with an offset that differs between people."""
    people = np.arange(weight.shape[1])
    presence = weight.sum(axis=0)
    quantiles = (np.arange(count)[:, None, None] + (people * 0.618034 + 0.5) % 1) / count
    chosen = (weight.cumsum(axis=0)[:-1] < quantiles * presence).sum(axis=1)
    return whole(particles)[chosen, people].view(particles.dtype), np.tile(presence / count, (count, 1))
