"""Record people's walks as trails, which carry no identity and no time."""

from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Indices, Integers, Mask, Numbers, Records
from crowdtwin.detectors.records import end_to_end
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.jit import brief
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

    def update(self, people: People, *, recording: bool, interval: float = 0.0) -> None:
        """Take in a frame. `interval` is the least time between two, in s."""
        # An unseen person with an id but no history is only the leftover probability of an association.
        chosen = people.presence >= _MIN_PRESENCE
        if len(unseen := (chosen & ~people.seen).nonzero()[0]):
            chosen[unseen] = (people.ids[unseen] == "") | (self.histories.rows_of(people.key[unseen]) >= 0)
        seen = people.seen[chosen]
        histories, before = self.histories.after(people, chosen, interval)
        self._end_lost(before, seen, people.time / SECOND)
        self.histories = histories
        self._walkers = end_to_end(self._walkers, _NEWCOMER).take(before)
        is_new = before < 0
        is_new[self._stitch(seen, is_new)] = False

        walkers = self._walkers
        arrived = is_new & people.arrived[chosen]
        if np.count_nonzero(arrived):
            walkers["entry"][arrived] = self._origins.entries_at(*histories.fixes[arrived, 0, 1:].T)
        if recording:
            self._begin(is_new.nonzero()[0])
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
        gone, hidden = np.ones((2, len(walkers) + 1), bool)  # the last stands for the newcomers
        gone[before] = False
        hidden[before[seen]] = False
        ended = walkers["trail"][gone[:-1]]
        if len(ended) < max(_MASS_LOSS, len(walkers) / 2):
            self._library.finish(ended.tolist())
        self._stitcher.give_up(now)
        if not len(rows := (hidden[:-1] & walkers["seen"]).nonzero()[0]):
            return
        last = histories.samples(rows, histories.latest[rows])
        lost = np.zeros(len(rows), LOST)
        lost["key"] = histories.key[rows]
        lost["trail"] = walkers["trail"][rows]
        lost["time"] = histories.latest[rows]
        lost["place"] = last["x"] + 1j * last["y"]
        lost["velocity"] = last["course_x"] + 1j * last["course_y"]
        self._stitcher.open(lost[~gone[rows] | shapely.contains_xy(self._landings, last["x"], last["y"])])

    def _stitch(self, seen: Mask, is_new: Mask) -> Indices:
        """Stitch the trails of those who went out of sight to those who come into it. Returns their rows."""
        histories = self.histories
        walkers = self._walkers
        times = histories.latest
        shown: Indices = (seen & ~walkers["seen"]).nonzero()[0]
        walkers["seen"] = seen
        if not len(shown):
            return shown
        places = histories.places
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
        room = min(_MAX_RECORDED - int(np.count_nonzero(self._walkers["trail"] != NONE)), len(newcomers))
        if room <= 0:
            return
        chosen = newcomers[np.arange(room) * len(newcomers) // room]
        self._walkers["trail"][chosen] = self._library.new_trails(room)
        self._walkers["due"][chosen] = self.histories.latest[chosen]

    def _sample(self) -> None:
        walkers = self._walkers
        rows, times = _take_due(walkers, self.histories.fixes)
        if len(rows):
            samples = self.histories.samples(rows, times)
            _label(samples, walkers, rows)
            self._library.add(samples)
        self._library.reindex_if_stale()


@brief
def _take_due(walkers: Records, fixes: Numbers) -> tuple[Indices, Numbers]:
    """The row and the time of each sample that is due, up to each walker's latest fix."""
    rows, times = [0], [0.0]  # numba needs an item to type a list
    for row, walker in enumerate(walkers):
        if walker.trail != NONE:
            latest = fixes[row, 0, 0] + _ROUNDING
            walker.due = max(walker.due, latest - 2 * LOOK_BACK)
            while walker.due <= latest:
                rows.append(row)
                times.append(walker.due)
                walker.due += STRIDE
    return np.array(rows)[1:], np.array(times)[1:]


@brief
def _label(samples: Records, walkers: Records, rows: Indices) -> None:
    """A walker's entry and time away go to their next sample alone."""
    for index, row in enumerate(rows):
        sample = samples[index]
        walker = walkers[row]
        sample.trail = walker.trail
        sample.entry = walker.entry
        sample.away = walker.away
        sample.estimated = not walker.seen
        walker.entry = NONE
        walker.away = 0


def around_link(layout: Layout, link: Link, reach: float) -> BaseGeometry:
    """The area within `reach` metres of a link, on both of its storeys."""
    shapes = [layout.shape_of(replace(link, storey=storey)) for storey in (link.storey, link.to_storey)]
    return shapely.union_all(shapes).buffer(reach)
