"""People passing between the tracks in view and the simulation of those out of sight."""

import math

import numpy as np
from numpy.typing import NDArray

from crowdtwin.detectors.detector import Arrays
from crowdtwin.ingest.observations import Names, Numbers
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.crowd import ANY_EXIT, NO_GOAL, WALKING
from crowdtwin.sim.jit import Records
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.situation import Mode, Situation
from crowdtwin.twin.tracking.cells import Cells
from crowdtwin.twin.tracking.coverage import Sight
from crowdtwin.twin.tracking.doorways import Doorways
from crowdtwin.twin.tracking.filter import new_tracks
from crowdtwin.twin.tracking.guesses import guess_selves
from crowdtwin.twin.tracking.hidden import SELVES, Hidden
from crowdtwin.twin.tracking.tracks import Tracks
from crowdtwin.twin.tracking.turnover import Turnover

NO_FEED = -1

_STILL_THERE = 0.97  # the chance for someone who walks out of a drawn view, or whose source fails
_EDGE = 1.5  # s of walking that takes someone out of view
_AROUND = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])[..., None]  # m: so does one step in any direction
_LONGEST_INTERVAL = 30 * SECOND  # people counted over a longer one have long gone on
_MOST_COUNTED = 500  # people placed for one count


class Handover:
    def __init__(self, space: Space, tracks: Tracks, memory: Arrays) -> None:
        self._space, self._tracks, cells = space, tracks, Cells(space.plane)
        # Plain walking: a journey or a group drawn for an unknown person would add nothing.
        self._walking = space.plain_simulator
        self.sight, self.turnover = Sight(space, cells, memory), Turnover(cells, memory)
        self.doors, self.hidden = Doorways(space, memory), Hidden(self._walking)
        self._counted_at = np.full(len(self.doors.index), -NEVER)
        self._placed, self._evacuating = 0, False

    def inform(self, situation: Situation) -> None:
        self.hidden.simulator = self._walking.with_doors(situation.doors)
        self._evacuating = situation.mode is Mode.EVACUATION

    def advance(self, now: int) -> None:
        if self._evacuating:
            selves = self.hidden.crowd.people
            selves["goal"][selves["status"] == WALKING] = ANY_EXIT
        self.hidden.advance(now, self.sight, np.flatnonzero(self._counted_at >= now - _LONGEST_INTERVAL))

    def lose(self, gone: NDArray[np.bool_], now: int, *, source: str | None) -> None:
        """End some tracks. `source` still reports without them; None means that it has failed."""
        tracks, ids = self._tracks.remove(gone)
        if not len(tracks):
            return
        x, y = tracks["measured_x"], tracks["measured_y"]
        presence = np.full(len(tracks), _STILL_THERE)
        if source is not None:
            at_edge = self._at_edge(tracks) & self.sight.is_drawn(source)
            at_door = self.doors.thresholds.contain(x, y) & ~at_edge[:, None]
            self.doors.note_exits((at_door / at_door.sum(axis=1, keepdims=True).clip(min=1)).sum(axis=0))
            presence, stay = (
                np.where(at_edge, presence, self.turnover.return_chance(x, y)),
                ~at_door.any(axis=1),
            )
            tracks, ids, presence = tracks[stay], ids[stay], presence[stay]
        if len(tracks):
            self._hide(tracks, ids, presence, now)

    def welcome(self, tracks: Records, ids: Names, *, arrivals: bool) -> None:
        """Add new tracks of one feed, under the keys of the hidden people whom they prove to be."""
        tracks["key"], tracks["arrived"] = self._tracks.new_keys(len(ids)), arrivals
        found, slots = self.hidden.named(tracks["feed"][0], ids)
        self._resume(tracks, found, slots)
        self.hidden.remove(slots)
        strangers = np.setdiff1d(np.arange(len(ids)), found, assume_unique=True)
        x, y = tracks["x"][strangers], tracks["y"][strangers]
        explained, found, slots = self.hidden.explain(x, y, self.turnover.birth_rate(x, y), self.sight)
        self._resume(tracks, strangers[found], slots)
        # Whatever doubt is left of a match stays out of sight, as a stranger.
        self.hidden.last["key"][slots], self.hidden.last["feed"][slots] = (
            self._tracks.new_keys(len(slots)),
            NO_FEED,
        )
        if arrivals:
            self.doors.entered += self.doors.approaches.count(x, y, 1 - explained)
            self.turnover.note_born(x, y, 1 - explained)
        self._tracks.add(tracks, ids)

    def count(self, door: int, entered: float, left: float, interval: int, now: int) -> None:
        """Add and take away the people whom a door's counter saw over `interval`, and no camera did."""
        more_in, more_out = self.doors.settle(door, entered, left)
        spots = self.doors.unseen_spots(door, self.sight)
        if not len(spots) or interval > _LONGEST_INTERVAL:
            return
        self._counted_at[door] = now
        if more_out:
            selves = self.hidden.crowd.people
            self.hidden.send_through(
                door, more_out, self.doors.approaches.contain(selves["x"], selves["y"])[..., door]
            )
        if more_in:
            self._place_arrivals(door, spots, min(more_in, _MOST_COUNTED), now)

    def remember(self) -> Arrays:
        return {**self.sight.remember(), **self.turnover.remember(), **self.doors.remember()}

    def _at_edge(self, tracks: Records) -> NDArray[np.bool_]:
        x, y = tracks["measured_x"], tracks["measured_y"]
        ahead = self.sight.sees(x + _EDGE * tracks["vx"], y + _EDGE * tracks["vy"])
        return np.asarray(~ahead | ~self.sight.sees(x + _AROUND[0], y + _AROUND[1]).all(axis=0))

    def _hide(self, tracks: Records, ids: Names, presence: Numbers, now: int) -> None:
        self.turnover.note_lost(tracks["measured_x"], tracks["measured_y"])
        seconds = np.minimum((now - tracks["heard_at"]) / SECOND, _EDGE)
        tracks["x"] += tracks["vx"] * seconds
        tracks["y"] += tracks["vy"] * seconds
        selves = guess_selves(self._space.layout, self.hidden.simulator, tracks, self.doors.popularity)
        self.hidden.add(selves, np.tile(presence / SELVES, (SELVES, 1)), tracks, ids)

    def _resume(self, tracks: Records, rows: NDArray[np.intp], slots: NDArray[np.intp]) -> None:
        last = self.hidden.last[slots]
        for name in ("key", "arrived", "vx", "vy", "intent_x", "intent_y"):
            tracks[name][rows] = last[name]
        was_seen = last[last["feed"] != NO_FEED]
        self.turnover.note_found(was_seen["measured_x"], was_seen["measured_y"])

    def _place_arrivals(self, door: int, spots: Numbers, people: float, now: int) -> None:
        count = math.ceil(people)
        chosen = (self._placed + np.arange(count * SELVES)).reshape(SELVES, count) % len(spots)
        self._placed += count * SELVES + 1
        tracks = new_tracks(spots[chosen[0]], now, now, 0.0)
        tracks["key"], tracks["feed"], tracks["arrived"] = (
            self._tracks.new_keys(count),
            NO_FEED,
            True,
        )
        popularity = self.doors.popularity * (np.arange(len(self.doors.index)) != door)
        selves = guess_selves(self._space.layout, self.hidden.simulator, tracks, popularity)
        selves["x"], selves["y"] = np.moveaxis(spots[chosen], -1, 0)
        walks_on = (selves["goal"] != NO_GOAL) | ~popularity.any()
        weight = walks_on / walks_on.sum(axis=0).clip(min=1) * people / count * _STILL_THERE
        self.hidden.add(selves, weight, tracks, np.zeros(count, str))
