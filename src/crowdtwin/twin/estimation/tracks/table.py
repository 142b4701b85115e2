"""The tracks now in view: one row for each id of each source, oldest first."""

import math

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Names, Numbers, Records
from crowdtwin.detectors.records import end_to_end
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.crowd import WALKING, Crowd
from crowdtwin.sim.jit import brief, routine
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.estimation.tracks.association import Keys, diverged, fused, mutually_nearest
from crowdtwin.twin.estimation.tracks.kalman import TRACK
from crowdtwin.twin.estimation.tracks.sources import TrackSource
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex, Codes, codes_of

# Both chosen.
_MAX_EXTRAPOLATION = 1.5  # s that a position is carried on without a measurement
_GATE = 0.35  # m, plus three deviations of noise, within which a swapped or renamed track must lie


class TrackTable:
    """`find`, `of` and `repair_ids` cost by the size of one frame, and the rest by that of the crowd."""

    def __init__(self) -> None:
        self.rows: Records = np.zeros(0, TRACK)
        self.ids: Names = np.zeros(0, str)
        self._primary: Indices | None = None
        self._keys_given = 0
        self._replace(self.rows, self.ids)

    def find(self, codes: Codes) -> Indices:
        """The row of each code, or UNKNOWN_ID."""
        return self._index.find(codes)

    def new_keys(self, count: int) -> Keys:
        self._keys_given += count
        return np.arange(self._keys_given - count, self._keys_given)

    def of(self, source: TrackSource) -> Indices:
        """The rows of one source."""
        ends = self._source_ends[source.number : source.number + 2]
        return self._by_source[slice(*ends)] if len(ends) == 2 else self._by_source[:0]

    def add(self, rows: Records, ids: Names) -> None:
        self._replace(end_to_end(self.rows, rows), np.concatenate([self.ids, ids]))

    def remove(self, gone: Mask) -> tuple[Records, Names]:
        """Drop rows, and return those of people whom no other source still sees."""
        rows = self.rows.compress(gone)
        ids = self.ids[gone]
        self._replace(self.rows.compress(~gone), self.ids.compress(~gone))
        last = np.unique(rows["key"], return_index=True)[1]
        last = last[~np.isin(rows["key"][last], self.rows["key"])]
        return rows.take(last), ids[last]

    def primary(self) -> Indices:
        """Each person's oldest track, in order of key. Using one avoids jumps between sources."""
        if self._primary is None:
            self._primary = np.unique(self.rows["key"], return_index=True)[1]
        return self._primary

    def primary_of(self, source: TrackSource) -> Records:
        """Copies of the primary tracks that are one source's."""
        return self.rows.take(np.intersect1d(self.of(source), self.primary(), assume_unique=True))

    def places(self, rows: Indices, now: int) -> Numbers:
        """[row, axis]: where they would be now, on the twin's clock."""
        return _predicted(self.rows, rows, now, True)

    def repair_ids(
        self, source: TrackSource, rows: Indices, ids: Names, measured: Numbers, time: int
    ) -> Indices:
        """Correct `rows` where two ids have swapped, or where someone goes on under a new id."""
        gate = _GATE + 3 * source.noise**0.5
        unmatched_points, unmatched_tracks = _unmatched(
            self.rows, self.of(source), rows, measured, time, source.timeout, gate
        )
        if not (len(unmatched_points) and len(unmatched_tracks)):
            return rows
        found, partner = mutually_nearest(
            measured[unmatched_points], _predicted(self.rows, unmatched_tracks, time, False), gate
        )
        if not len(found):
            return rows
        found = unmatched_points[found]
        partner = unmatched_tracks[partner]
        moves = list(zip(rows[found].tolist(), partner.tolist(), strict=True))
        # Only a swap both ways counts: people who suddenly run also land on each other's paths.
        back = {(taken, given) for given, taken in moves}
        swapped = np.array([move in back for move in moves])
        sure = swapped | ((rows[found] == UNKNOWN_ID) & ~np.isin(partner, rows))
        if sure.any():
            rows = rows.copy()
            rows[found[sure]] = partner[sure]
            self._rename(source, partner[sure], ids[found[sure]])
        return rows

    def fuse(self, now: int) -> None:
        """Split the tracks that prove to be of two people, and join those that are of one."""
        keys = self.rows["key"].copy()
        places = self.places(np.arange(len(self.rows)), now)
        strayed = diverged(keys, places)
        if len(strayed):
            # A track that awaits its next frame lags behind the person, which is no reason to split.
            waiting = keys[self.rows["received_at"] < now - _MAX_EXTRAPOLATION * SECOND]
            strayed = strayed[~np.isin(keys[strayed], waiting)]
        keys[strayed] = self.new_keys(len(strayed))
        self.rows["arrived"][strayed] = False
        self.rows["key"] = fused(keys, self.rows["source"].copy(), places)
        self._primary = None

    def rekey(self, old: Keys, new: Keys) -> None:
        if len(old):
            rows = np.flatnonzero(np.isin(self.rows["key"], old))
            order = old.argsort()
            self.rows["key"][rows] = new[order[old.searchsorted(self.rows["key"][rows], sorter=order)]]
            self._primary = None

    def predict_forces(self, simulator: Simulator, now: int) -> None:
        """Store the force that the simulator expects on each person, for the filter's next step."""
        rows = self.primary()
        crowd = Crowd.of(len(rows), simulator.settings)
        _fill_people(self.rows, rows, self.places(rows, now), crowd.people[0])
        self.rows["force_x"][rows], self.rows["force_y"][rows] = simulator.forces(crowd)[0].T

    def _rename(self, source: TrackSource, rows: Indices, ids: Names) -> None:
        self.ids = self.ids.astype(np.promote_types(self.ids.dtype, ids.dtype), copy=False)
        self.ids[rows] = ids
        self.rows["code"][rows] = codes_of(source.number, ids)
        self._index = CodeIndex(self.rows["code"])

    def _replace(self, rows: Records, ids: Names) -> None:
        self.rows = rows
        self.ids = ids
        self._index = CodeIndex(rows["code"])
        sources = rows["source"].astype(np.int16)  # which numpy sorts by radix
        self._by_source = sources.argsort(kind="stable")
        self._source_ends: list[int] = [0, *np.bincount(sources).cumsum().tolist()]
        self._primary = None


@brief
def _predicted(tracks: Records, rows: Indices, time: int, is_twins_clock: bool) -> Numbers:
    places = np.empty((len(rows), 2))
    for index, row in enumerate(rows):
        track = tracks[row]
        seconds = (time - (track.received_at if is_twins_clock else track.measured_at)) / SECOND
        seconds = min(max(seconds, -_MAX_EXTRAPOLATION), _MAX_EXTRAPOLATION)
        places[index, 0], places[index, 1] = track.x + track.vx * seconds, track.y + track.vy * seconds
    return places


@brief
def _unmatched(
    tracks: Records, own: Indices, rows: Indices, measured: Numbers, time: int, timeout: int, gate: float
) -> tuple[Indices, Indices]:
    """The points of a frame that are not where their id was expected, and the `own` tracks without one."""
    known = np.flatnonzero(rows != UNKNOWN_ID)
    expected = _predicted(tracks, rows[known], time, False)
    is_outside_gate = np.ones(len(rows), np.bool_)
    is_matched = np.zeros(len(tracks), np.bool_)
    for index, point in enumerate(known):
        miss = math.hypot(measured[point, 0] - expected[index, 0], measured[point, 1] - expected[index, 1])
        is_outside_gate[point] = miss > gate
        is_matched[rows[point]] = miss <= gate
    unmatched_tracks = np.zeros(len(own), np.bool_)
    for index, row in enumerate(own):
        track = tracks[row]
        unmatched_tracks[index] = (
            not is_matched[row] and track.measurements > 1 and track.measured_at <= time - timeout
        )
    return np.flatnonzero(is_outside_gate), own[unmatched_tracks]


@routine
def _fill_people(tracks: Records, rows: Indices, places: Numbers, people: Records) -> None:
    for slot, row in enumerate(rows):
        track = tracks[row]
        person = people[slot]
        person.x = places[slot, 0]
        person.y = places[slot, 1]
        person.vx = track.vx
        person.vy = track.vy
        speed = math.hypot(track.mean_vx, track.mean_vy) + 1e-6
        person.heading_x, person.heading_y = track.mean_vx / speed, track.mean_vy / speed
        person.desired_speed = speed
        person.status = WALKING
