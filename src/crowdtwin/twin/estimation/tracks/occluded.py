"""Occluded tracks: a Bernoulli particle filter for each person out of sight (see Ristic et al. 2013).

A person is a set of particles, one in each member of a simulated crowd. Their weights w add up to the
probability that the person is still on the site. The simulator moves the particles, and over t seconds

    survival:       w <- w exp(-t / lifetime)
    no detection:   w <- w (1 - d) / (1 - sum(w d)),    d = 1 - exp(-t / 1.2 s)

where the lifetime depends on what the particle is doing, and d is 0 unless it is in view or walks into a
wall. A new track at z is this person, rather than a birth at the rate b per m² and s, with the odds

    sum(w e N(z; particle, s² I)) / (1.2 s b),    s = min(0.5 m + 0.2 m/s age, 4 m)

where e is 1 for a particle in or about to be in view, and 0.05 for others. `association` turns the odds into
probabilities, and each person's weights shrink by the probability that they have been found.

Someone in one of the `enclosures` cannot have left unseen: a missed detection only shifts their weight.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Mask, Names, Numbers, Records
from crowdtwin.detectors.records import end_to_end, whole
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.sim.crowd import ABSENT, LEFT, NO_GOAL, Crowd
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.estimation.tracks.association import association_probabilities, mutually_best
from crowdtwin.twin.estimation.tracks.coverage import SensorCoverage
from crowdtwin.twin.estimation.tracks.enclosures import OPEN_FLOOR, Enclosures
from crowdtwin.twin.estimation.tracks.kalman import TRACK
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex, Codes
from crowdtwin.twin.site.schema import coarsest

# All chosen.
MAX_OCCLUDED = 200_000  # people; those beyond are not carried
_DETECTION_SECONDS = 1.2  # mean time until a person in view gets a track
# A particle's mean lifetime.
_AT_EXIT_SECONDS = 2.0  # once it has reached its door
_QUEUE_SECONDS = 5.0  # at a door whose counter has yet to see it
_STAY_SECONDS = 90.0  # with no goal; nobody is carried for ever on no evidence
_TRAVEL_SECONDS = 600.0  # otherwise
_AT_WALL = -0.2  # m of wall slack, below which a slowed particle is walking into a wall
_SLOWED = 0.9  # of its desired speed
_MIN_PRESENCE = 0.03  # below which a person is pruned
_EMERGING_SECONDS = 1.5  # a particle this near to coming into view may be a new track
_SPREAD = 0.5  # m: the standard deviation of the kernel round a particle
_SPREAD_GROWTH = 0.2  # m/s
_MAX_SPREAD = 4.0  # m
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
        self._is_used = np.zeros(0, bool)
        self._enclosure = np.zeros(0, np.intp)  # in which each was lost

    @property
    def simulator(self) -> Simulator:
        return self._coarse if self.level.is_coarse else self._fine

    @property
    def slots(self) -> Indices:
        """The slots in use."""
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
        """Make room for so many more people, with everyone at this level of detail."""
        slots = self.slots
        size = len(self.ids)
        needed = len(slots) + people
        if level != self.level or size > max(_SPARE_SLOTS, 8 * needed):
            self._move(slots, 2 * needed, level)
        elif size < needed:
            self._move(np.arange(size), 2 * needed, level)

    def add(self, particles: Records, weight: Numbers, last_track: Records, ids: Names) -> None:
        """Take in people for whom room has been made, with `particles` and `weight` as [particle, person]."""
        slots = np.flatnonzero(~self._is_used)[: len(ids)]
        self.ids = self.ids.astype(np.promote_types(self.ids.dtype, ids.dtype), copy=False)
        whole(self.crowd.people)[:, slots] = whole(particles)
        self._enclosure[slots] = self._enclosures.areas.locate(particles["x"][0], particles["y"][0])
        outside = last_track[self._enclosure[slots] == OPEN_FLOOR]
        self._enclosures.note_lost_outside(outside["measured_x"], outside["measured_y"])
        self.weight[:, slots] = np.where(self._enclosure[slots] == OPEN_FLOOR, weight, 1 / len(weight))
        whole(self.last_track)[slots] = whole(last_track)
        self.ids[slots] = ids
        self._is_used[slots] = True
        self._prune()

    def advance(self, now: int, coverage: SensorCoverage, counted_exits: Indices) -> None:
        """Walk everyone on to `now`. At `counted_exits` they wait until the counter says they left."""
        slots = self.slots
        step = self.simulator.settings.step
        steps = (now - self._time) // microseconds(step)
        if not len(slots):
            self._enclosures.pass_time((now - self._time) / SECOND)
            self._time = now
        if not (len(slots) and steps):
            return
        self._time += steps * microseconds(step)
        self.simulator.advance(self.crowd, steps)
        particles = self.crowd.people.take(slots, 1)
        weight = self.weight[:, slots]
        left = particles["status"] == LEFT
        no_goal = particles["goal"] == NO_GOAL
        queuing = left & np.isin(particles["goal"], counted_exits)
        headway = particles["vx"] * particles["heading_x"] + particles["vy"] * particles["heading_y"]
        blocked = (
            no_goal & (particles["wall_slack"] < _AT_WALL) & (headway < _SLOWED * particles["desired_speed"])
        )
        unseen = coverage.sees(particles["x"], particles["y"]) & ~left
        # Survival lowers the person's presence. A missed detection also shifts weight to other particles.
        lifetime = np.select(
            [queuing, left, no_goal], [_QUEUE_SECONDS, _AT_EXIT_SECONDS, _STAY_SECONDS], _TRAVEL_SECONDS
        )
        enclosure = self._enclosure[slots]
        is_enclosed = enclosure != OPEN_FLOOR
        stays = is_enclosed & no_goal & ~unseen & (blocked | (particles["desired_speed"] == 0))
        lifetime[:, is_enclosed] = np.where(
            left[:, is_enclosed], lifetime[:, is_enclosed], self._enclosures.lifetime(enclosure[is_enclosed])
        )
        weight *= np.exp(-steps * step / lifetime)
        # In a failed source's view, the count that is held there stands for them.
        weight *= ~coverage.has_lost(particles["x"], particles["y"])
        missed = (
            weight * (unseen | (blocked & ~is_enclosed)) * -math.expm1(-steps * step / _DETECTION_SECONDS)
        )
        prior = np.where((weight * stays).any(axis=0), weight.sum(axis=0), 1.0)
        weight = (weight - missed) / (1 - missed.sum(axis=0) / prior)
        self.weight[:, slots] = weight
        self._take_away(slots[is_enclosed & weight.any(axis=0)], now, steps * step)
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
        places = np.stack([new_x, new_y], axis=1)
        if not (len(slots) and len(places)):
            return np.zeros(len(places)), np.zeros(0, np.intp), np.zeros(0, np.intp)
        particles = self.crowd.people.take(slots, 1)
        weight = self.weight[:, slots]
        x, y = particles["x"], particles["y"]
        soon = coverage.sees(x + _EMERGING_SECONDS * particles["vx"], y + _EMERGING_SECONDS * particles["vy"])
        emerging = weight * np.where(soon | coverage.sees(x, y), 1.0, 0.05) * (particles["status"] != LEFT)

        centres = np.stack([np.average(axis, 0, emerging + 1e-12) for axis in (x, y)], axis=1)
        nearest = KDTree(centres, balanced_tree=False, compact_nodes=False).query(
            places, list(range(1, min(_CANDIDATES, len(slots)) + 1))
        )[1]
        track = np.indices(np.shape(nearest))[0].ravel()
        person = np.ravel(nearest)
        age = (self._time - self.last_track["received_at"][slots[person]]).clip(min=0) / SECOND
        variance = np.minimum(_SPREAD + _SPREAD_GROWTH * age, _MAX_SPREAD) ** 2
        squared = (x[:, person] - new_x[track]) ** 2 + (y[:, person] - new_y[track]) ** 2
        density = (emerging[:, person] * np.exp(-squared / (2 * variance))).sum(axis=0) / (
            math.tau * variance
        )
        chance = association_probabilities(person, track, density / _DETECTION_SECONDS / birth_rate[track])

        explained = np.bincount(track, chance, len(places)).astype(float)
        is_enclosed = self._enclosure[slots[person]] != OPEN_FLOOR
        removed = np.bincount(track, chance * weight.sum(axis=0)[person] * is_enclosed, len(places))
        self._enclosures.note_new_tracks(new_x, new_y, (1 - removed).clip(min=0))
        sure = mutually_best(person, track, chance) & (explained[track] > 0.5)
        self.weight[:, slots] = weight * (1 - np.bincount(person, chance, len(slots))).clip(min=0)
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
        self.weight[:, slots] = 0
        self.crowd.people["status"][:, slots] = ABSENT
        self._is_used[slots] = False

    def _take_away(self, enclosed: Indices, now: int, seconds: float) -> None:
        """Of those in enclosures, as many as have come out."""
        slots = enclosed[self.last_track["received_at"][enclosed].argsort(kind="stable")]
        presence = self.weight[:, slots].sum(axis=0)
        last_track = self.last_track.take(slots)
        left = self._enclosures.take_away(self._enclosure[slots], presence, last_track, now, seconds)
        self.weight[:, slots] *= left / presence

    def _prune(self) -> None:
        self.remove(np.flatnonzero(self._is_used & (self.weight.sum(axis=0) < _MIN_PRESENCE)))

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
        self.weight = np.pad(weight, ((0, 0), (0, more)))
        self.last_track = end_to_end(self.last_track.take(slots), np.zeros(more, TRACK))
        self.ids = np.concatenate([self.ids[slots], np.zeros(more, str)])
        self._enclosure = np.pad(self._enclosure[slots], (0, more))
        self._is_used = np.pad(self._is_used[slots], (0, more))


def _resampled(particles: Records, weight: Numbers, count: int) -> tuple[Records, Numbers]:
    """Systematic resampling to `count` particles a person, with an offset that differs between people."""
    people = np.arange(weight.shape[1])
    presence = weight.sum(axis=0)
    quantiles = (np.arange(count)[:, None, None] + (people * 0.618034 + 0.5) % 1) / count
    chosen = (weight.cumsum(axis=0)[:-1] < quantiles * presence).sum(axis=1)
    return whole(particles)[chosen, people].view(particles.dtype), np.tile(presence / count, (count, 1))
