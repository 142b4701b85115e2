"""The tracks now in view: one row for each id of each source, oldest first."""

import math

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Names, Numbers, Records
from crowdtwin.detectors.records import end_to_end
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.jit import brief, routine
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.estimation.tracks.association import mutually_nearest
from crowdtwin.twin.estimation.tracks.fusion import Keys, fused, parted
from crowdtwin.twin.estimation.tracks.kalman import TRACK
from crowdtwin.twin.estimation.tracks.sources import TrackSource
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex, Codes, codes_of

_LONGEST_GUESS = 1.5  # s that a position is carried on without a measurement
_SAME_PLACE = 0.35  # m, and three times the noise: where a swapped or renamed track must turn up


class TrackTable:
    """`find`, `of` and `untangle` cost by the size of one frame, and the rest by that of the crowd."""

    def __init__(self) -> None:
        self.rows: Records = np.zeros(0, TRACK)
        self.ids: Names = np.zeros(0, str)
        self._principal: Indices | None = None
        self._keys_given = 0
        self._replace(self.rows, self.ids)

    def find(self, codes: Codes) -> Indices:
        """The row of each code, or UNKNOWN_ID."""
        return self._directory.find(codes)

    def new_keys(self, count: int) -> Keys:
        self._keys_given += count
        return np.arange(self._keys_given - count, self._keys_given)

    def of(self, feed: TrackSource) -> Indices:
        ends = self._feed_ends[feed.number : feed.number + 2]
        return self._by_feed[slice(*ends)] if len(ends) == 2 else self._by_feed[:0]

    def add(self, rows: Records, ids: Names) -> None:
        self._replace(end_to_end(self.rows, rows), np.concatenate([self.ids, ids]))

    def remove(self, gone: NDArray[np.bool_]) -> tuple[Records, Names]:
        """Drop rows, and return those of people whom no other source still sees."""
        rows, ids = self.rows.compress(gone), self.ids[gone]
        self._replace(self.rows.compress(~gone), self.ids.compress(~gone))
        last = np.unique(rows["key"], return_index=True)[1]
        last = last[~np.isin(rows["key"][last], self.rows["key"])]
        return rows.take(last), ids[last]

    def principal(self) -> Indices:
        """Each person's oldest track, in order of key. Keeping to one spares them the sources' offset."""
        if self._principal is None:
            self._principal = np.unique(self.rows["key"], return_index=True)[1]
        return self._principal

    def principal_of(self, feed: TrackSource) -> Records:
        """Copies of those of them that are one source's."""
        return self.rows.take(np.intersect1d(self.of(feed), self.principal(), assume_unique=True))

    def places(self, rows: Indices, now: int) -> Numbers:
        """[row, axis]: where they would be now, on the twin's clock."""
        return _places(self.rows, rows, now, True)

    def untangle(self, feed: TrackSource, rows: Indices, ids: Names, measured: Numbers, time: int) -> Indices:
        """Mend `rows` where two ids have swapped, or where someone goes on under a new id."""
        reach = _SAME_PLACE + 3 * feed.noise**0.5
        doubtful, unmet = _unmatched(self.rows, self.of(feed), rows, measured, time, feed.patience, reach)
        if not (len(doubtful) and len(unmet)):
            return rows
        found, partner = mutually_nearest(measured[doubtful], _places(self.rows, unmet, time, False), reach)
        if not len(found):
            return rows
        found, partner = doubtful[found], unmet[partner]
        moves = list(zip(rows[found].tolist(), partner.tolist(), strict=True))
        # Only a swap both ways counts: people who suddenly run also land on each other's paths.
        back = {(taken, given) for given, taken in moves}
        swapped = np.array([move in back for move in moves])
        sure = swapped | ((rows[found] == UNKNOWN_ID) & ~np.isin(partner, rows))
        if sure.any():
            rows = rows.copy()
            rows[found[sure]] = partner[sure]
            self._rename(feed, partner[sure], ids[found[sure]])
        return rows

    def fuse(self, now: int) -> None:
        """Part the tracks that prove to be of two people, and join those that are of one."""
        keys, places = self.rows["key"].copy(), self.places(np.arange(len(self.rows)), now)
        strayed = parted(keys, places)
        if len(
            strayed
        ):  # a track that awaits its next frame is left behind by the person, and proves nothing
            waiting = keys[self.rows["heard_at"] < now - _LONGEST_GUESS * SECOND]
            strayed = strayed[~np.isin(keys[strayed], waiting)]
        keys[strayed], self.rows["arrived"][strayed] = self.new_keys(len(strayed)), False
        self.rows["key"], self._principal = fused(keys, self.rows["feed"].copy(), places), None

    def rekey(self, old: Keys, new: Keys) -> None:
        if len(old):
            rows, order = np.flatnonzero(np.isin(self.rows["key"], old)), old.argsort()
            self.rows["key"][rows] = new[order[old.searchsorted(self.rows["key"][rows], sorter=order)]]
            self._principal = None

    def predict_forces(self, simulator: Simulator, now: int) -> None:
        """Store the force that the simulator expects on each person, for the filter's next step."""
        rows = self.principal()
        crowd = Crowd.of(len(rows), simulator.settings)
        _embody(self.rows, rows, self.places(rows, now), crowd.people[0])
        self.rows["force_x"][rows], self.rows["force_y"][rows] = simulator.forces(crowd)[0].T

    def _rename(self, feed: TrackSource, rows: Indices, ids: Names) -> None:
        self.ids = self.ids.astype(np.promote_types(self.ids.dtype, ids.dtype), copy=False)
        self.ids[rows], self.rows["code"][rows] = ids, codes_of(feed.number, ids)
        self._directory = CodeIndex(self.rows["code"])

    def _replace(self, rows: Records, ids: Names) -> None:
        self.rows, self.ids, self._directory = rows, ids, CodeIndex(rows["code"])
        feeds = rows["feed"].astype(np.int16)  # which numpy sorts by radix
        self._by_feed = feeds.argsort(kind="stable")
        self._feed_ends: list[int] = [0, *np.bincount(feeds).cumsum().tolist()]
        self._principal = None


@brief
def _places(tracks: Records, rows: Indices, time: int, is_twins_clock: bool) -> Numbers:
    places = np.empty((len(rows), 2))
    for index, row in enumerate(rows):
        track = tracks[row]
        seconds = (time - (track.heard_at if is_twins_clock else track.measured_at)) / SECOND
        seconds = min(max(seconds, -_LONGEST_GUESS), _LONGEST_GUESS)
        places[index, 0], places[index, 1] = track.x + track.vx * seconds, track.y + track.vy * seconds
    return places


@brief
def _unmatched(
    tracks: Records, own: Indices, rows: Indices, measured: Numbers, time: int, patience: int, reach: float
) -> tuple[Indices, Indices]:
    """The points of a frame that are not where their id was expected, and the `own` tracks without one."""
    known = np.flatnonzero(rows != UNKNOWN_ID)
    expected = _places(tracks, rows[known], time, False)
    astray, met = np.ones(len(rows), np.bool_), np.zeros(len(tracks), np.bool_)
    for index, point in enumerate(known):
        miss = math.hypot(measured[point, 0] - expected[index, 0], measured[point, 1] - expected[index, 1])
        astray[point], met[rows[point]] = miss > reach, miss <= reach
    unmet = np.zeros(len(own), np.bool_)
    for index, row in enumerate(own):
        track = tracks[row]
        unmet[index] = not met[row] and track.measurements > 1 and track.measured_at <= time - patience
    return np.flatnonzero(astray), own[unmet]


@routine
def _embody(tracks: Records, rows: Indices, places: Numbers, people: Records) -> None:
    for slot, row in enumerate(rows):
        track, person = tracks[row], people[slot]
        person.x, person.y, person.vx, person.vy = places[slot, 0], places[slot, 1], track.vx, track.vy
        speed = math.hypot(track.intent_x, track.intent_y) + 1e-6
        person.heading_x, person.heading_y = track.intent_x / speed, track.intent_y / speed
        person.desired_speed, person.status = speed, WALKING
