"""The track life cycle: people pass between the tracks in view, occluded tracks and held tracks."""

import math
from collections.abc import Iterable

import numpy as np
import shapely

from crowdtwin.base.arrays import Indices, Mask, Names, Numbers, Records
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.crowd import ANY_EXIT, NO_GOAL, WALKING
from crowdtwin.twin.estimation.tracks.association import Keys
from crowdtwin.twin.estimation.tracks.birth_death import BirthDeathModel
from crowdtwin.twin.estimation.tracks.coverage import IN_VIEW, SensorCoverage
from crowdtwin.twin.estimation.tracks.doors import OuterDoors
from crowdtwin.twin.estimation.tracks.enclosures import Enclosures
from crowdtwin.twin.estimation.tracks.grid import MetreGrid
from crowdtwin.twin.estimation.tracks.kalman import new_tracks
from crowdtwin.twin.estimation.tracks.occluded import FULL, LOW, OccludedTracks
from crowdtwin.twin.estimation.tracks.outages import HeldTracks
from crowdtwin.twin.estimation.tracks.particle_prior import initial_particles
from crowdtwin.twin.estimation.tracks.progress import WalkingProgress
from crowdtwin.twin.estimation.tracks.table import TrackTable
from crowdtwin.twin.site.ground_points import calibrations
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.counts import CountIncrement
from crowdtwin.twin.state.situation import Mode, Situation

NO_SOURCE = -1

# All chosen.
_SURVIVAL = 0.97  # the chance for someone who walks out of a drawn view, or whose source pauses
_EDGE_SECONDS = 1.5  # s of walking that takes someone out of view
# [probe, 1]: a point that far ahead of someone, and those one step (m) from them in each direction.
_AHEAD, _STEPS_X, _STEPS_Y = np.array([[_EDGE_SECONDS, 0, 0, 0, 0], [0, 1, -1, 0, 0], [0, 0, 0, 1, -1]])[
    ..., None
]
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
        self._placements = _placements(space)
        self.coverage = SensorCoverage(space, cells, _without_moved_views(memory, self._placements))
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
        self.occluded.advance(now, self.coverage, self._is_counted(now))

    def lose(self, gone: Mask, now: int, *, sources: Iterable[str] | None) -> None:
        """End the `gone` tracks, and carry on as occluded the people who did not leave by a door.

        `sources` has all sources' names by number, or is None if these tracks' source has gone silent.
        """
        tracks, ids = self._tracks.remove(gone)
        if not len(tracks):
            return
        presence = np.full(len(tracks), _SURVIVAL)
        if sources is not None:
            x, y = tracks["measured_x"], tracks["measured_y"]
            presence = self.birth_death.survival_probability(x, y)
            at_edge, beside_unseen_floor = self._at_edge(tracks, self.coverage.are_drawn(sources))
            presence[at_edge] = _SURVIVAL
            if self.doors.index:
                stay = ~self._let_out(x, y, beside_unseen_floor, now)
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
        if len(found):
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
        rows = self._tracks.primary_with(new_keys)
        x = tracks["x"][rows]
        y = tracks["y"][rows]
        arriving = tracks["arrived"][rows]
        explained, found, slots = self.occluded.associate(
            x, y, self.birth_death.birth_rate(x, y), self.coverage
        )
        if len(found):
            self._resume(tracks, rows[found], slots)
            last_track = self.occluded.last_track
            self._tracks.rekey(tracks["key"][rows[found]], last_track["key"][slots])
            # The weight that is left after a match stays occluded, under a new key.
            last_track["key"][slots] = self._tracks.new_keys(len(slots))
            last_track["source"][slots] = NO_SOURCE
            last_track["code"][slots] = 0
        x = x[arriving]
        y = y[arriving]
        chance = 1 - explained[arriving]
        if self.doors.index:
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
        placements = {"placements": np.array(sorted(self._placements), str)} if self._placements else {}
        return {
            **placements,
            **self.coverage.state_dict(),
            **self.birth_death.state_dict(),
            **self.doors.state_dict(),
        }

    def _is_counted(self, now: int) -> Mask:
        """[door]: its counter tells who passes it out of sight."""
        return np.asarray(self._counted_at >= now - _MAX_INTERVAL)

    def _at_edge(self, tracks: Records, is_drawn: Mask) -> tuple[Mask, Mask]:
        """Who was at the edge of a view that `is_drawn` (by source), and for whom the floor goes on there."""
        is_drawn = is_drawn[tracks["source"]]
        if not np.count_nonzero(is_drawn):
            return is_drawn, is_drawn
        x = tracks["measured_x"] + _STEPS_X + _AHEAD * tracks["vx"]
        y = tracks["measured_y"] + _STEPS_Y + _AHEAD * tracks["vy"]
        is_unseen = (self.coverage.visibility(x.ravel(), y.ravel()) != IN_VIEW).reshape(x.shape) & is_drawn
        is_floor = shapely.contains_xy(self._space.layout.floor, x, y)
        return is_unseen.any(axis=0), (is_unseen & is_floor).any(axis=0)

    def _let_out(self, x: Numbers, y: Numbers, beside_unseen_floor: Mask, now: int) -> Mask:
        """Which of the people last seen at these points have left by a door. They are counted there."""
        at_door = self.doors.thresholds.contain(x, y)
        if np.count_nonzero(at_door[beside_unseen_floor]):
            # They have left only if the door goes on out of sight, and has no counter.
            is_hidden = at_door[beside_unseen_floor].any(axis=0) & ~self._is_counted(now)
            is_hidden[is_hidden] = [
                len(self.doors.unseen_spots(door, self.coverage))
                for door in np.flatnonzero(is_hidden).tolist()
            ]
            at_door &= ~beside_unseen_floor[:, None] | is_hidden
        doors = at_door.sum(axis=1)
        self.doors.note_exits(1 / np.maximum(doors, 1) @ at_door)
        return np.asarray(doors > 0)

    def _occlude(self, tracks: Records, ids: Names, presence: Numbers, now: int) -> None:
        self.birth_death.note_lost(tracks["measured_x"], tracks["measured_y"])
        seconds = np.minimum((now - tracks["received_at"]) / SECOND, _EDGE_SECONDS)
        tracks["x"] += tracks["vx"] * seconds
        tracks["y"] += tracks["vy"] * seconds
        particles = self._particles_for(tracks, self.doors.popularity)
        self.occluded.add(particles, presence / len(particles), tracks, ids)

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


def _placements(space: Space) -> set[str]:
    """Each placed source's id, and on further lines its storey and calibration."""
    numbers = calibrations(space.settings)
    storeys = {one.id: one.storey for one in space.settings.sources} | {
        one.id: one.storey for one in space.settings.cameras
    }
    return {
        f"{source}\n{storeys[source] or space.plane.storeys[0]}\n{own}"
        for source, own in numbers.items()
        if own
    }


def _without_moved_views(memory: StateDict, placements: set[str]) -> StateDict:
    """What a source was seen to cover no longer holds once it is placed elsewhere, and is learned anew."""
    if "placements" not in memory:
        return memory
    moved = [one.partition("\n")[0] for one in set(memory["placements"].tolist()) - placements]
    kept = ~np.isin(memory["seen_by"], moved)
    return {key: value[kept] if key.startswith("seen_") else value for key, value in memory.items()}
