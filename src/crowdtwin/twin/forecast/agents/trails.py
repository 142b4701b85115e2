"""Record people's walks as trails, which carry no identity and no time."""

from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Indices, Integers, Mask
from crowdtwin.detectors.records import end_to_end
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Link
from crowdtwin.twin.forecast.agents.histories import MotionHistories
from crowdtwin.twin.forecast.agents.library import TrailLibrary
from crowdtwin.twin.forecast.agents.samples import LOOK_BACK, NONE, STRIDE
from crowdtwin.twin.forecast.agents.stitching import LOST, TrackletStitcher
from crowdtwin.twin.forecast.flow.tracked.origins import Origins
from crowdtwin.twin.state.people import People

# All chosen.
_MIN_PRESENCE = 0.5  # the presence from which someone out of sight is learned from
_MAX_RECORDED = 500  # people who are recorded; in a bigger crowd they stand for the rest
_MASS_LOSS = 5  # so many, if they are most of the crowd, were lost by their sensor and did not leave
_LANDING = 3.0  # m from a link within which someone who is lost may have taken it
_ROUNDING = 1e-3  # s

# What is kept of each person in the histories.
_WALKER = np.dtype([("trail", "i4"), ("due", "f8"), ("seen", "?"), ("entry", "i4"), ("away", "f4")])
_NEWCOMER = np.array([(NONE, 0, False, NONE, 0)], _WALKER)


class TrailRecorder:
    """Keeps a motion history of everyone present, and samples some of them into the library."""

    def __init__(self, layout: Layout, origins: Origins, library: TrailLibrary) -> None:
        self._origins = origins
        self._library = library
        self._stitcher = TrackletStitcher(layout.plane)
        self.histories = MotionHistories.empty()
        self._walkers = _NEWCOMER[:0]
        self._landings = shapely.union_all(
            [around_link(layout, link, _LANDING) for link in layout.plan.of(Link)]
        )

    def update(self, people: People, *, recording: bool) -> None:
        """Take in a frame."""
        # An unseen person with an id but no history is only the leftover probability of an association.
        is_someone = (people.ids == "") | np.isin(people.key, self.histories.key, assume_unique=True)
        chosen = people.seen | (is_someone & (people.presence >= _MIN_PRESENCE))
        histories, before = self.histories.after(people, chosen)
        self._end_lost(before, people.seen[chosen], people.time / SECOND)
        self.histories = histories
        self._walkers = end_to_end(self._walkers, _NEWCOMER).take(before)
        is_new = before < 0
        is_new[self._stitch(people.seen[chosen], is_new)] = False

        walkers = self._walkers
        arrived = is_new & people.arrived[chosen]
        if arrived.any():
            places = self.histories.places[arrived]
            walkers["entry"][arrived] = self._origins.entries_at(places.real, places.imag)
        if recording:
            self._begin(np.flatnonzero(is_new))
            self._sample()
        else:
            walkers["trail"] = NONE

    def of(self, rows: Indices) -> Integers:
        """The trails of some rows of the histories; NONE for row -1."""
        return np.append(self._walkers["trail"], np.int32(NONE))[rows]

    def _end_lost(self, before: Indices, seen: Mask, now: float) -> None:
        """Finish the trails of those who are gone, and wait for those who may come back into sight."""
        histories = self.histories
        walkers = self._walkers
        gone, hidden = np.ones((2, len(walkers)), bool)
        gone[before[before >= 0]] = False
        hidden[before[seen & (before >= 0)]] = False
        if gone.sum() < max(_MASS_LOSS, len(gone) / 2):
            self._library.finish(walkers["trail"][gone].tolist())
        rows = np.flatnonzero(hidden & walkers["seen"])
        last = histories.samples(rows, histories.latest[rows])
        lost = np.zeros(len(rows), LOST)
        lost["key"] = histories.key[rows]
        lost["trail"] = walkers["trail"][rows]
        lost["time"] = histories.latest[rows]
        lost["place"] = last["x"] + 1j * last["y"]
        lost["velocity"] = last["course_x"] + 1j * last["course_y"]
        self._stitcher.open(
            now, lost[~gone[rows] | shapely.contains_xy(self._landings, last["x"], last["y"])]
        )

    def _stitch(self, seen: Mask, is_new: Mask) -> Indices:
        """Stitch the trails of those who went out of sight to those who come into it. Returns their rows."""
        histories = self.histories
        walkers = self._walkers
        times = histories.latest
        places = histories.places
        shown = np.flatnonzero(seen & ~walkers["seen"])
        walkers["seen"] = seen
        found, gaps = self._stitcher.close(histories.key[shown], times[shown], places[shown], is_new[shown])
        has_trail = gaps["trail"] != NONE
        for row, gap in zip(shown[found[has_trail]], gaps[has_trail], strict=True):
            walkers["trail"][walkers["trail"] == gap["trail"]] = NONE
            crossing, away = self._stitcher.bridge(gap, times[row], places[row])
            self._library.resume(int(gap["trail"]), crossing)
            walkers[row] = gap["trail"], times[row], True, NONE, away
        return shown[found]

    def _begin(self, newcomers: Indices) -> None:
        """Give newcomers a trail while there is room."""
        room = min(max(_MAX_RECORDED - int((self._walkers["trail"] != NONE).sum()), 0), len(newcomers))
        chosen = newcomers[np.arange(room) * len(newcomers) // max(room, 1)]
        self._walkers["trail"][chosen] = self._library.new_trails(room)
        self._walkers["due"][chosen] = self.histories.latest[chosen]

    def _sample(self) -> None:
        walkers = self._walkers
        latest = self.histories.latest + _ROUNDING
        due = walkers["due"] = np.maximum(walkers["due"], latest - 2 * LOOK_BACK)
        rows = np.flatnonzero(walkers["trail"] != NONE)
        while len(rows := rows[due[rows] <= latest[rows]]):
            samples = self.histories.samples(rows, due[rows])
            for name in ("trail", "entry", "away"):
                samples[name] = walkers[name][rows]
            samples["estimated"] = ~walkers["seen"][rows]
            self._library.add(samples)
            due[rows] += STRIDE
            walkers["due"][rows] = due[rows]
            walkers["entry"][rows] = NONE
            walkers["away"][rows] = 0
        self._library.reindex_if_stale()


def around_link(layout: Layout, link: Link, reach: float) -> BaseGeometry:
    """The area within `reach` metres of a link, on both of its storeys."""
    shapes = [layout.shape_of(replace(link, storey=storey)) for storey in (link.storey, link.to_storey)]
    return shapely.union_all(shapes).buffer(reach)
