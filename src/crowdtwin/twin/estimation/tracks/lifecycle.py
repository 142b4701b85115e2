"""The track life cycle: people pass between the tracks in view, occluded tracks and held tracks."""

import math
from collections.abc import Iterable

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Names, Numbers, Records
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.crowd import ANY_EXIT, NO_GOAL, WALKING
from crowdtwin.twin.estimation.tracks.association import Keys
from crowdtwin.twin.estimation.tracks.birth_death import BirthDeathModel
from crowdtwin.twin.estimation.tracks.coverage import SensorCoverage
from crowdtwin.twin.estimation.tracks.doors import OuterDoors
from crowdtwin.twin.estimation.tracks.enclosures import Enclosures
from crowdtwin.twin.estimation.tracks.grid import MetreGrid
from crowdtwin.twin.estimation.tracks.kalman import new_tracks
from crowdtwin.twin.estimation.tracks.occluded import FULL, LOW, OccludedTracks
from crowdtwin.twin.estimation.tracks.outages import HeldTracks
from crowdtwin.twin.estimation.tracks.particle_prior import initial_particles
from crowdtwin.twin.estimation.tracks.progress import WalkingProgress
from crowdtwin.twin.estimation.tracks.table import TrackTable
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.counts import CountIncrement
from crowdtwin.twin.state.situation import Mode, Situation

NO_SOURCE = -1

# All chosen.
_SURVIVAL = 0.97  # the chance for someone who walks out of a drawn view, or whose source pauses
_EDGE_SECONDS = 1.5  # s of walking that takes someone out of view
_AROUND = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])[..., None]  # m: so does one step in any direction
_MAX_INTERVAL = 30 * SECOND  # people counted over a longer one have long gone on
_MAX_PLACED = 500  # people placed for one count


class TrackLifecycle:
    def __init__(self, space: Space, tracks: TrackTable, memory: StateDict) -> None:
        self._space = space
        self._tracks = tracks
        cells = MetreGrid(space.plane)
        # Plain walking: a journey or a group drawn for an unknown person would add nothing.
        self.occluded = OccludedTracks(space.plain_simulator, Enclosures(space.layout))
        self.progress = WalkingProgress(tracks)
        self.held = HeldTracks()
        self.coverage = SensorCoverage(space, cells, memory)
        self.birth_death = BirthDeathModel(cells, memory)
        self.doors = OuterDoors(space, memory)
        # For each door, its last count, and the last one that was of people out of sight.
        self._reported_at, self._counted_at = np.full((2, len(self.doors.index)), -NEVER)
        self._placed = 0
        self._evacuating = False

    def inform(self, situation: Situation) -> None:
        self.occluded.set_doors(situation.doors)
        self._evacuating = situation.mode is Mode.EVACUATION

    def advance(self, now: int) -> None:
        if self._evacuating:
            particles = self.occluded.crowd.people
            particles["goal"][particles["status"] == WALKING] = ANY_EXIT
        self.occluded.advance(now, self.coverage, np.flatnonzero(self._is_counted(now)))

    def lose(self, gone: Mask, now: int, *, sources: Iterable[str] | None) -> None:
        """End the `gone` tracks, and carry on as occluded the people who did not leave by a door.

        `sources` has all sources' names by number, or is None if these tracks' source has gone silent.
        """
        tracks, ids = self._tracks.remove(gone)
        if not len(tracks):
            return
        x, y = tracks["measured_x"], tracks["measured_y"]
        presence = np.full(len(tracks), _SURVIVAL)
        if sources is not None:
            at_edge = self._at_edge(tracks) & self.coverage.are_drawn(sources)[tracks["source"]]
            at_door = self.doors.thresholds.contain(x, y)
            # At a view's edge they have left only if the door goes on out of sight, and has no counter.
            is_hidden = at_door[at_edge].any(axis=0) & ~self._is_counted(now)
            is_hidden[is_hidden] = [
                len(self.doors.unseen_spots(door, self.coverage))
                for door in np.flatnonzero(is_hidden).tolist()
            ]
            at_door &= ~at_edge[:, None] | is_hidden
            self.doors.note_exits((at_door / at_door.sum(axis=1, keepdims=True).clip(min=1)).sum(axis=0))
            presence = np.where(at_edge, presence, self.birth_death.survival_probability(x, y))
            stay = ~at_door.any(axis=1)
            tracks = tracks.compress(stay)
            ids = ids[stay]
            presence = presence[stay]
        if room := min(len(tracks), self.occluded.room):
            self._occlude(tracks[:room], ids[:room], presence[:room], now)

    def hold(self, gone: Mask) -> None:
        """End the tracks of a source that has failed."""
        tracks, ids = self._tracks.remove(gone)
        room = max(self.occluded.room - len(self.held.rows), 0)
        self.held.add(tracks[:room], ids[:room])

    def start(self, tracks: Records, ids: Names) -> Keys:
        """Add new tracks. A known id resumes its person. Returns the keys of the rest."""
        tracks["key"] = self._tracks.new_keys(len(ids))
        found, slots = self.occluded.find(tracks["code"])
        is_new = np.ones(len(ids), bool)
        is_new[found] = False
        if len(self.held.rows):
            back, rows = self.held.find(tracks["code"])
            tracks["key"][back] = self.held.rows["key"][rows]
            is_new[back] = False
        new_keys = tracks["key"][is_new]
        tracks["key"][found] = self.occluded.last_track["key"][slots]
        self._resume(tracks, found, slots)
        self.occluded.remove(slots)
        self._tracks.add(tracks, ids)
        return new_keys

    def reidentify(self, new_keys: Keys) -> None:
        """Give new tracks the keys of the occluded people whom they match. The rest are arrivals.

        Tracks that have meanwhile been fused with another source's are skipped.
        """
        tracks = self._tracks.rows
        rows = self._tracks.primary()
        rows = rows[np.isin(tracks["key"][rows], new_keys)]
        x = tracks["x"][rows]
        y = tracks["y"][rows]
        arriving = tracks["arrived"][rows]
        explained, found, slots = self.occluded.associate(
            x, y, self.birth_death.birth_rate(x, y), self.coverage
        )
        self._resume(tracks, rows[found], slots)
        self._tracks.rekey(tracks["key"][rows[found]], self.occluded.last_track["key"][slots])
        # The weight that is left after a match stays occluded, under a new key.
        for name, value in {"key": self._tracks.new_keys(len(slots)), "source": NO_SOURCE, "code": 0}.items():
            self.occluded.last_track[name][slots] = value
        x = x[arriving]
        y = y[arriving]
        chance = 1 - explained[arriving]
        self.doors.entered += self.doors.approaches.count(x, y, chance)
        self.birth_death.note_born(x, y)

    def count(self, door: int, increment: CountIncrement, now: int) -> None:
        """Add and take away the people whom a door's counter saw, and no camera did."""
        more_in, more_out = self.doors.reconcile(door, *increment.people)
        began = increment.start if increment.start < increment.end else self._reported_at[door]
        self._reported_at[door] = increment.end
        # A counter that reports each crossing is silent in between: its count is of the last moment.
        interval = now - (increment.end if sum(increment.people) <= 1 else began)
        spots = self.doors.unseen_spots(door, self.coverage)
        if not len(spots) or interval > _MAX_INTERVAL:
            return
        self._counted_at[door] = now
        if more_out:
            particles = self.occluded.crowd.people
            only = np.arange(len(self.doors.index)) == door
            self.occluded.remove_exits(
                door, more_out, self.doors.approaches.cover(particles["x"], particles["y"], only)
            )
        if people := min(more_in, _MAX_PLACED, self.occluded.room):
            self._place_arrivals(door, spots, people, now)

    def state_dict(self) -> StateDict:
        return {**self.coverage.state_dict(), **self.birth_death.state_dict(), **self.doors.state_dict()}

    def _is_counted(self, now: int) -> Mask:
        """[door]: its counter tells who passes it out of sight."""
        return np.asarray(self._counted_at >= now - _MAX_INTERVAL)

    def _at_edge(self, tracks: Records) -> Mask:
        x, y = tracks["measured_x"], tracks["measured_y"]
        ahead = self.coverage.sees(x + _EDGE_SECONDS * tracks["vx"], y + _EDGE_SECONDS * tracks["vy"])
        return np.asarray(~ahead | ~self.coverage.sees(x + _AROUND[0], y + _AROUND[1]).all(axis=0))

    def _occlude(self, tracks: Records, ids: Names, presence: Numbers, now: int) -> None:
        self.birth_death.note_lost(tracks["measured_x"], tracks["measured_y"])
        seconds = np.minimum((now - tracks["received_at"]) / SECOND, _EDGE_SECONDS)
        tracks["x"] += tracks["vx"] * seconds
        tracks["y"] += tracks["vy"] * seconds
        particles = self._particles_for(tracks, self.doors.popularity)
        self.occluded.add(particles, np.tile(presence / len(particles), (len(particles), 1)), tracks, ids)

    def _particles_for(self, tracks: Records, popularity: Numbers) -> Records:
        occluded = self.occluded
        people = len(self._tracks.rows) + len(occluded.slots) + len(tracks)
        is_low = self._space.settings.forecast.is_low_detail(people, was_low=occluded.level == LOW)
        occluded.make_room(len(tracks), LOW if is_low else FULL)
        return initial_particles(
            self._space.layout, occluded.simulator, tracks, popularity, self.progress.share, occluded.level
        )

    def _resume(self, tracks: Records, rows: Indices, slots: Indices) -> None:
        last_track = self.occluded.last_track.take(slots)
        for name in ("arrived", "vx", "vy", "mean_vx", "mean_vy"):
            tracks[name][rows] = last_track[name]
        was_seen = last_track[last_track["source"] != NO_SOURCE]
        self.birth_death.note_found(was_seen["measured_x"], was_seen["measured_y"])

    def _place_arrivals(self, door: int, spots: Numbers, people: float, now: int) -> None:
        count = math.ceil(people)
        tracks = new_tracks(spots[(self._placed + np.arange(count)) % len(spots)], now, now, 0.0)
        tracks["key"] = self._tracks.new_keys(count)
        tracks["source"] = NO_SOURCE
        tracks["arrived"] = True
        popularity = self.doors.popularity * (np.arange(len(self.doors.index)) != door)
        particles = self._particles_for(tracks, popularity)
        chosen = (self._placed + np.arange(particles.size)).reshape(particles.shape) % len(spots)
        self._placed += particles.size + 1
        particles["x"], particles["y"] = np.moveaxis(spots[chosen], -1, 0)
        walks_on = (particles["goal"] != NO_GOAL) | ~popularity.any()
        weight = walks_on / walks_on.sum(axis=0).clip(min=1) * people / count * _SURVIVAL
        self.occluded.add(particles, weight, tracks, np.zeros(count, str))
