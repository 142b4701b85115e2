"""People passing between the tracks in view and the simulation of those out of sight."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Names, Numbers, Records
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.crowd import ANY_EXIT, NO_GOAL, WALKING
from crowdtwin.twin.estimation.tracks.birth_death import BirthDeathModel
from crowdtwin.twin.estimation.tracks.coverage import SensorCoverage
from crowdtwin.twin.estimation.tracks.doors import OuterDoors
from crowdtwin.twin.estimation.tracks.fusion import Keys
from crowdtwin.twin.estimation.tracks.grid import CellGrid
from crowdtwin.twin.estimation.tracks.kalman import new_tracks
from crowdtwin.twin.estimation.tracks.occluded import FULL, LOW, OccludedTracks
from crowdtwin.twin.estimation.tracks.outages import HeldTracks
from crowdtwin.twin.estimation.tracks.particle_prior import guess_selves
from crowdtwin.twin.estimation.tracks.table import TrackTable
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.counts import CountIncrement
from crowdtwin.twin.state.situation import Mode, Situation

NO_FEED = -1

_STILL_THERE = 0.97  # the chance for someone who walks out of a drawn view, or whose source pauses
_EDGE = 1.5  # s of walking that takes someone out of view
_AROUND = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])[..., None]  # m: so does one step in any direction
_LONGEST_INTERVAL = 30 * SECOND  # people counted over a longer one have long gone on
_MOST_COUNTED = 500  # people placed for one count


class TrackLifecycle:
    def __init__(self, space: Space, tracks: TrackTable, memory: StateDict) -> None:
        self._space, self._tracks, cells = space, tracks, CellGrid(space.plane)
        # Plain walking: a journey or a group drawn for an unknown person would add nothing.
        self.hidden = OccludedTracks(space.plain_simulator)
        self.held = HeldTracks()
        self.sight, self.turnover = SensorCoverage(space, cells, memory), BirthDeathModel(cells, memory)
        self.doors = OuterDoors(space, memory)
        # For each door, its last count, and the last one that was of people out of sight.
        self._heard_at, self._counted_at = np.full((2, len(self.doors.index)), -NEVER)
        self._placed, self._evacuating = 0, False

    def inform(self, situation: Situation) -> None:
        self.hidden.set_doors(situation.doors)
        self._evacuating = situation.mode is Mode.EVACUATION

    def advance(self, now: int) -> None:
        if self._evacuating:
            selves = self.hidden.crowd.people
            selves["goal"][selves["status"] == WALKING] = ANY_EXIT
        self.hidden.advance(now, self.sight, np.flatnonzero(self._counted_at >= now - _LONGEST_INTERVAL))

    def lose(self, gone: NDArray[np.bool_], now: int, *, sources: Iterable[str] | None) -> None:
        """End some tracks. The `sources`, by feed, still report without them; None: theirs has paused."""
        tracks, ids = self._tracks.remove(gone)
        if not len(tracks):
            return
        x, y = tracks["measured_x"], tracks["measured_y"]
        presence = np.full(len(tracks), _STILL_THERE)
        if sources is not None:
            at_edge = self._at_edge(tracks) & self.sight.are_drawn(sources)[tracks["feed"]]
            at_door = self.doors.thresholds.contain(x, y) & ~at_edge[:, None]
            self.doors.note_exits((at_door / at_door.sum(axis=1, keepdims=True).clip(min=1)).sum(axis=0))
            presence, stay = (
                np.where(at_edge, presence, self.turnover.return_chance(x, y)),
                ~at_door.any(axis=1),
            )
            tracks, ids, presence = tracks.compress(stay), ids[stay], presence[stay]
        if room := min(len(tracks), self.hidden.room):
            self._hide(tracks[:room], ids[:room], presence[:room], now)

    def hold(self, gone: NDArray[np.bool_]) -> None:
        """End the tracks of a source that has failed."""
        tracks, ids = self._tracks.remove(gone)
        room = max(self.hidden.room - len(self.held.rows), 0)
        self.held.add(tracks[:room], ids[:room])

    def welcome(self, tracks: Records, ids: Names) -> Keys:
        """Add new tracks. Those whose id is a hidden person's go on as them; returns the keys of the rest."""
        tracks["key"] = self._tracks.new_keys(len(ids))
        found, slots = self.hidden.named(tracks["code"])
        is_stranger = np.ones(len(ids), bool)
        is_stranger[found] = False
        if len(self.held.rows):
            back, rows = self.held.named(tracks["code"])
            tracks["key"][back] = self.held.rows["key"][rows]
            is_stranger[back] = False
        strangers = tracks["key"][is_stranger]
        tracks["key"][found] = self.hidden.last["key"][slots]
        self._resume(tracks, found, slots)
        self.hidden.remove(slots)
        self._tracks.add(tracks, ids)
        return strangers

    def recognise(self, strangers: Keys) -> None:
        """Give new people the keys of the hidden ones whom they prove to be, and book the rest as arrivals.

        Those who have meanwhile been joined to another source's track of them are nobody new.
        """
        tracks, rows = self._tracks.rows, self._tracks.principal()
        rows = rows[np.isin(tracks["key"][rows], strangers)]
        x, y, arriving = tracks["x"][rows], tracks["y"][rows], tracks["arrived"][rows]
        explained, found, slots = self.hidden.explain(x, y, self.turnover.birth_rate(x, y), self.sight)
        self._resume(tracks, rows[found], slots)
        self._tracks.rekey(tracks["key"][rows[found]], self.hidden.last["key"][slots])
        # Whatever doubt is left of a match stays out of sight, as a stranger.
        for name, value in {"key": self._tracks.new_keys(len(slots)), "feed": NO_FEED, "code": 0}.items():
            self.hidden.last[name][slots] = value
        x, y, chance = x[arriving], y[arriving], 1 - explained[arriving]
        self.doors.entered += self.doors.approaches.count(x, y, chance)
        self.turnover.note_born(x, y)

    def count(self, door: int, passing: CountIncrement, now: int) -> None:
        """Add and take away the people whom a door's counter saw, and no camera did."""
        more_in, more_out = self.doors.settle(door, *passing.people)
        began = passing.start if passing.start < passing.end else self._heard_at[door]
        self._heard_at[door] = passing.end
        # A counter that reports each crossing is silent in between: its count is of the last moment.
        interval = now - (passing.end if sum(passing.people) <= 1 else began)
        spots = self.doors.unseen_spots(door, self.sight)
        if not len(spots) or interval > _LONGEST_INTERVAL:
            return
        self._counted_at[door] = now
        if more_out:
            selves, only = self.hidden.crowd.people, np.arange(len(self.doors.index)) == door
            self.hidden.send_through(
                door, more_out, self.doors.approaches.cover(selves["x"], selves["y"], only)
            )
        if people := min(more_in, _MOST_COUNTED, self.hidden.room):
            self._place_arrivals(door, spots, people, now)

    def state_dict(self) -> StateDict:
        return {**self.sight.state_dict(), **self.turnover.state_dict(), **self.doors.state_dict()}

    def _at_edge(self, tracks: Records) -> NDArray[np.bool_]:
        x, y = tracks["measured_x"], tracks["measured_y"]
        ahead = self.sight.sees(x + _EDGE * tracks["vx"], y + _EDGE * tracks["vy"])
        return np.asarray(~ahead | ~self.sight.sees(x + _AROUND[0], y + _AROUND[1]).all(axis=0))

    def _hide(self, tracks: Records, ids: Names, presence: Numbers, now: int) -> None:
        self.turnover.note_lost(tracks["measured_x"], tracks["measured_y"])
        seconds = np.minimum((now - tracks["heard_at"]) / SECOND, _EDGE)
        tracks["x"] += tracks["vx"] * seconds
        tracks["y"] += tracks["vy"] * seconds
        selves = self._selves_for(tracks, self.doors.popularity)
        self.hidden.add(selves, np.tile(presence / len(selves), (len(selves), 1)), tracks, ids)

    def _selves_for(self, tracks: Records, popularity: Numbers) -> Records:
        hidden = self.hidden
        people = len(self._tracks.rows) + len(hidden.slots) + len(tracks)
        is_low = self._space.settings.forecast.is_low_detail(people, was_low=hidden.level == LOW)
        hidden.make_room(len(tracks), LOW if is_low else FULL)
        return guess_selves(self._space.layout, hidden.simulator, tracks, popularity, hidden.level)

    def _resume(self, tracks: Records, rows: NDArray[np.intp], slots: NDArray[np.intp]) -> None:
        last = self.hidden.last.take(slots)
        for name in ("arrived", "vx", "vy", "intent_x", "intent_y"):
            tracks[name][rows] = last[name]
        was_seen = last[last["feed"] != NO_FEED]
        self.turnover.note_found(was_seen["measured_x"], was_seen["measured_y"])

    def _place_arrivals(self, door: int, spots: Numbers, people: float, now: int) -> None:
        count = math.ceil(people)
        tracks = new_tracks(spots[(self._placed + np.arange(count)) % len(spots)], now, now, 0.0)
        tracks["key"], tracks["feed"], tracks["arrived"] = (
            self._tracks.new_keys(count),
            NO_FEED,
            True,
        )
        popularity = self.doors.popularity * (np.arange(len(self.doors.index)) != door)
        selves = self._selves_for(tracks, popularity)
        chosen = (self._placed + np.arange(selves.size)).reshape(selves.shape) % len(spots)
        self._placed += selves.size + 1
        selves["x"], selves["y"] = np.moveaxis(spots[chosen], -1, 0)
        walks_on = (selves["goal"] != NO_GOAL) | ~popularity.any()
        weight = walks_on / walks_on.sum(axis=0).clip(min=1) * people / count * _STILL_THERE
        self.hidden.add(selves, weight, tracks, np.zeros(count, str))
