"""The tracks now in view: one row for each id of each source, oldest first."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Floats, Indices, Mask, Names, Numbers, Records
from crowdtwin.detectors.records import whole
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.crowd import PERSON, WALKING, Crowd
from crowdtwin.sim.jit import brief, inlined, routine
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.estimation.tracks.association import (
    Keys,
    diverged,
    fused,
    mutually_nearest,
    sorted_by_key,
)
from crowdtwin.twin.estimation.tracks.kalman import TRACK
from crowdtwin.twin.estimation.tracks.sources import TrackSource
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex, Codes, codes_of

# All chosen.
_MAX_EXTRAPOLATION = 1.5  # s that a position is carried on without a measurement
_GATE = 0.35  # m, plus three deviations of noise, within which a swapped or renamed track must lie
_SPARE_ROWS = 1000  # that are kept once a crowd has gone


class _Lookup(NamedTuple):
    codes: CodeIndex
    by_source: Indices
    source_ends: list[int]


class _ByKey(NamedTuple):
    keys: Keys  # ascending
    rows: Indices
    is_primary: Mask
    primary: Indices


class TrackTable:
    """`find`, `of` and `repair_ids` cost by the size of one frame, and the rest by that of the crowd.

    `rows` is changed in place, so keep no view of it.
    """

    def __init__(self) -> None:
        self._buffer: Records = np.zeros(0, TRACK)
        self.rows = self._buffer
        self.ids: Names = np.zeros(0, str)
        self._keys_given = 0
        self._blank: Records = np.zeros(0, PERSON)  # drawn once, which costs as much as their forces
        # Both are made when they are first needed after a change.
        self._lookup: _Lookup | None = None
        self._by_key: _ByKey | None = None

    def find(self, codes: Codes) -> Indices:
        """The row of each code, or UNKNOWN_ID."""
        return self._indexed().codes.find(codes)

    def new_keys(self, count: int) -> Keys:
        self._keys_given += count
        return np.arange(self._keys_given - count, self._keys_given)

    def of(self, source: TrackSource) -> Indices:
        """The rows of one source."""
        _, by_source, source_ends = self._indexed()
        ends = source_ends[source.number : source.number + 2]
        return by_source[slice(*ends)] if len(ends) == 2 else by_source[:0]

    def add(self, rows: Records, ids: Names) -> None:
        old = len(self.rows)
        count = old + len(rows)
        if not count <= len(self._buffer) <= 8 * count + _SPARE_ROWS:
            self._buffer = np.zeros(count * 5 // 4, TRACK)
            whole(self._buffer)[:old] = whole(self.rows)
        whole(self._buffer)[old:count] = whole(rows)
        self._resize(np.concatenate([self.ids, ids]))

    def remove(self, gone: Mask) -> tuple[Records, Names]:
        """Drop rows, and return those of people whom no other source still sees, in order of key."""
        keys, by_key, *_ = self._sorted()
        last = _last_of_their_people(keys, by_key, gone)
        removed = self.rows.take(last), self.ids.take(last)
        _close_up(self.rows, gone)
        self._resize(self.ids.compress(~gone))
        return removed

    def primary(self) -> Indices:
        """Each person's oldest track, in order of key. Using one avoids jumps between sources."""
        return self._sorted().primary

    def keys(self) -> Keys:
        """Those of the primary tracks."""
        by_key = self._sorted()
        return by_key.keys[by_key.is_primary]

    def measured_before(self, times: NDArray[np.int64]) -> Mask:
        """The tracks that were last measured before the time given for their source."""
        return _measured_before(self.rows, times)

    def primary_with(self, wanted: Keys) -> Indices:
        """The primary tracks of those of some keys that are in the table."""
        keys, rows, *_ = self._sorted()
        first = keys.searchsorted(wanted)
        return rows[first[first < keys.searchsorted(wanted, "right")]]

    def primary_of(self, source: TrackSource) -> Records:
        """Copies of the primary tracks that are one source's."""
        return self.rows.take(np.intersect1d(self.of(source), self.primary(), assume_unique=True))

    def repair_ids(
        self, source: TrackSource, rows: Indices, ids: Names, measured: Numbers, time: int
    ) -> Indices:
        """Correct `rows` where two ids have swapped, or where someone goes on under a new id."""
        gate = _GATE + 3 * source.noise**0.5
        unmatched_points, unmatched_tracks, expected = _unmatched(
            self.rows, self.of(source), rows, measured, time, source.timeout, gate
        )
        if not (len(unmatched_points) and len(unmatched_tracks)):
            return rows
        found, partner = mutually_nearest(measured.take(unmatched_points, 0), expected, gate)
        if not len(found):
            return rows
        found = unmatched_points[found]
        partner = unmatched_tracks[partner]
        moves = list(zip(rows[found].tolist(), partner.tolist(), strict=True))
        # Only a swap both ways counts: people who suddenly run also land on each other's paths.
        back = {(taken, given) for given, taken in moves}
        swapped = np.array([move in back for move in moves])
        shown = set(rows.tolist())
        sure = swapped | np.array([given == UNKNOWN_ID and taken not in shown for given, taken in moves])
        if sure.any():
            rows = rows.copy()
            rows[found[sure]] = partner[sure]
            self._rename(source, partner[sure], ids[found[sure]])
        return rows

    def fuse(self, now: int) -> None:
        """Split the tracks that prove to be of two people, and join those that are of one."""
        before, sources, places = _keys_and_places(self.rows, now)
        keys = before.copy()
        strayed = diverged(keys, places)
        if len(strayed):
            # A track that awaits its next frame lags behind the person, which is no reason to split.
            waiting = keys[self.rows["received_at"] < now - _MAX_EXTRAPOLATION * SECOND]
            strayed = strayed[~np.isin(keys[strayed], waiting)]
        keys[strayed] = self.new_keys(len(strayed))
        self.rows["arrived"][strayed] = False
        keys = fused(keys, sources, places)
        if len(changed := (keys != before).nonzero()[0]):
            self.rows["key"][changed] = keys[changed]
            self._by_key = None

    def rekey(self, old: Keys, new: Keys) -> None:
        if len(old):
            among = CodeIndex(old.view(np.uint64)).find(self.rows["key"].view(np.uint64))
            rows = (among != UNKNOWN_ID).nonzero()[0]
            self.rows["key"][rows] = new[among[rows]]
            self._by_key = None

    def predict_forces(self, simulator: Simulator, now: int) -> None:
        """Store the force that the simulator expects on each person, for the filter's next step."""
        rows = self.primary()
        if len(rows) > len(self._blank):
            self._blank = Crowd.of(len(rows) * 5 // 4, simulator.settings).people[0]
        people = _as_people(self.rows, rows, now, self._blank)
        _store_forces(self.rows, rows, simulator.forces(Crowd(people[None]))[0])

    def _rename(self, source: TrackSource, rows: Indices, ids: Names) -> None:
        self.ids = self.ids.astype(np.promote_types(self.ids.dtype, ids.dtype), copy=False)
        self.ids[rows] = ids
        codes = self.rows["code"][rows] = codes_of(source.number, ids)
        self._indexed().codes.assign(rows, codes)

    def _resize(self, ids: Names) -> None:
        self.rows = self._buffer[: len(ids)]
        self.ids = ids
        self._lookup = self._by_key = None

    def _indexed(self) -> _Lookup:
        if self._lookup is None:
            codes, sources = _codes_and_sources(self.rows)
            ends = [0, *np.bincount(sources).cumsum().tolist()]
            self._lookup = _Lookup(CodeIndex(codes), sources.argsort(kind="stable"), ends)
        return self._lookup

    def _sorted(self) -> _ByKey:
        if self._by_key is None:
            keys, rows = sorted_by_key(self.rows["key"])
            is_first = np.ones(len(keys), bool)
            is_first[1:] = keys[1:] != keys[:-1]
            self._by_key = _ByKey(keys, rows, is_first, rows[is_first])
        return self._by_key


@inlined
def place_after(track: Any, elapsed: int) -> tuple[float, float]:
    """Where a track would be so many µs after its last measurement."""
    seconds = min(max(elapsed / SECOND, -_MAX_EXTRAPOLATION), _MAX_EXTRAPOLATION)
    return track.x + track.vx * seconds, track.y + track.vy * seconds


# A pass over a large table costs the same for one field as for several, so these take what they need at once.


@brief
def _codes_and_sources(tracks: Records) -> tuple[Codes, NDArray[np.int16]]:
    codes = np.empty(len(tracks), np.uint64)
    sources = np.empty(len(tracks), np.int16)  # which numpy sorts by radix
    for row, track in enumerate(tracks):
        codes[row] = track.code
        sources[row] = track.source
    return codes, sources


@brief
def _measured_before(tracks: Records, times: NDArray[np.int64]) -> Mask:
    is_before = np.empty(len(tracks), np.bool_)
    for row, track in enumerate(tracks):
        is_before[row] = track.measured_at < times[track.source]
    return is_before


@routine
def _keys_and_places(tracks: Records, now: int) -> tuple[Keys, Keys, Numbers]:
    """Each track's key and source, and where it would be now, as [row, axis]."""
    keys = np.empty(len(tracks), np.int64)
    sources = np.empty(len(tracks), np.int64)
    places = np.empty((len(tracks), 2))
    for row, track in enumerate(tracks):
        keys[row] = track.key
        sources[row] = track.source
        places[row, 0], places[row, 1] = place_after(track, now - track.received_at)
    return keys, sources, places


@brief
def _unmatched(
    tracks: Records, own: Indices, rows: Indices, measured: Numbers, time: int, timeout: int, gate: float
) -> tuple[Indices, Indices, Numbers]:
    """The points of a frame that are not where their id was expected, and the `own` tracks without one.

    Also where those tracks were expected, [track, axis].
    """
    is_matched = np.zeros(len(tracks), np.bool_)
    points = np.empty(len(rows), np.intp)
    point_count = 0
    for point, row in enumerate(rows):
        if row != UNKNOWN_ID:
            x, y = place_after(tracks[row], time - tracks[row].measured_at)
            is_matched[row] = (measured[point, 0] - x) ** 2 + (measured[point, 1] - y) ** 2 <= gate**2
        if row == UNKNOWN_ID or not is_matched[row]:
            points[point_count] = point
            point_count += 1
    left = np.empty(len(own), np.intp)
    expected = np.empty((len(own), 2))
    count = 0
    for row in own:
        track = tracks[row]
        if not is_matched[row] and track.measurements > 1 and track.measured_at <= time - timeout:
            left[count] = row
            expected[count, 0], expected[count, 1] = place_after(track, time - track.measured_at)
            count += 1
    return points[:point_count], left[:count], expected[:count]


@brief
def _last_of_their_people(keys: Keys, by_key: Indices, gone: Mask) -> Indices:
    """The oldest track of each person whose tracks are all `gone`."""
    last = np.empty(len(keys), np.intp)
    count = first = 0
    are_gone = True
    for index in range(len(keys)):
        are_gone = are_gone and gone[by_key[index]]
        if index + 1 == len(keys) or keys[index + 1] != keys[index]:
            last[count] = by_key[first]
            count += are_gone
            first = index + 1
            are_gone = True
    return last[:count]


@routine
def _close_up(tracks: Records, gone: Mask) -> None:
    count = 0
    for row in range(len(tracks)):
        if count < row and not gone[row]:
            tracks[count] = tracks[row]
        count += not gone[row]


@routine
def _as_people(tracks: Records, rows: Indices, now: int, blank: Records) -> Records:
    people = blank[: len(rows)].copy()
    for slot, row in enumerate(rows):
        track = tracks[row]
        person = people[slot]
        person.x, person.y = place_after(track, now - track.received_at)
        person.vx = track.vx
        person.vy = track.vy
        speed = math.sqrt(track.mean_vx**2 + track.mean_vy**2) + 1e-6
        person.heading_x, person.heading_y = track.mean_vx / speed, track.mean_vy / speed
        person.desired_speed = speed
        person.status = WALKING
    return people


@brief
def _store_forces(tracks: Records, rows: Indices, forces: Floats) -> None:
    for slot, row in enumerate(rows):
        tracks[row].force_x, tracks[row].force_y = forces[slot, 0], forces[slot, 1]
