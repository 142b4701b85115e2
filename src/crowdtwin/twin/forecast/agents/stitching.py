"""Tracklet stitching: join a walk that went out of sight to one that came into sight.

The tracker keeps a key only when it is sure who someone is. A trail need not be one person's: any likely
partner will do, and without one a train's passengers would end at the foot of the escalator. Pairs are
made greedily, by the miss of a constant-velocity prediction over the gap:

    misfit = miss / (1.5 m + 0.1 m/s × gap + 0.6 × predicted distance),   which must be under 1
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Mask, Numbers, Points, Records
from crowdtwin.detectors.records import end_to_end
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.forecast.agents.samples import LOOK_BACK, STRIDE, blank_samples
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex

LOST = np.dtype([("key", "i8"), ("trail", "i4"), ("time", "f8"), ("place", "c16"), ("velocity", "c16")])

# All chosen.
_MAX_GAP = 45.0  # s out of sight
_MAX_LOST = 50_000  # who are waited for
_MAX_PAIRS = 20_000  # of person and gap, beyond which only the nearest gaps are tried
_NEAREST = 16
_NO_GAP = -1
_SLACK = 1.5  # m
_SLACK_GROWTH = 0.1  # m/s
_SLACK_SHARE = 0.6  # of the predicted distance


class TrackletStitcher:
    """Holds the open gaps: the people who went out of sight, as last seen. Times are seconds."""

    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._lost = np.zeros(0, LOST)

    def open(self, lost: Records) -> None:
        """Wait for some more people, as last seen."""
        self._lost = end_to_end(self._lost, lost)[-_MAX_LOST:]

    def give_up(self, now: float) -> None:
        """Wait no more for those who have been out of sight for too long."""
        self._lost = self._lost.compress(self._lost["time"] > now - _MAX_GAP)

    def close(
        self,
        keys: NDArray[np.int64],
        times: Numbers,
        places: Points,
        is_new: Mask,
    ) -> tuple[Indices, Records]:
        """Of the people who have just come into sight: the rows that are stitched, and each one's gap."""
        lost = self._lost
        if not (len(lost) and len(keys)):
            return np.zeros(0, np.intp), lost[:0]
        tried = self._candidates(times, places)
        elapsed = times[:, None] - lost["time"][tried]
        walked = lost["velocity"][tried] * elapsed
        miss = abs(self._on_plan(places)[:, None] - self._on_plan(lost["place"][tried]) - walked)
        misfit = miss / (_SLACK + _SLACK_GROWTH * abs(elapsed) + _SLACK_SHARE * abs(walked))
        misfit[~is_new[:, None] | (elapsed <= 0)] = np.inf
        gaps = np.full(len(keys), _NO_GAP)
        is_open = np.ones(len(lost), bool)
        own = CodeIndex(lost["key"].view(np.uint64)).find(keys.view(np.uint64))
        own_row = (own != UNKNOWN_ID).nonzero()[0]
        own_gap = own[own_row]
        gaps[own_row] = own_gap
        is_open[own_gap] = False
        misfit[own_row] = np.inf
        for row in np.flatnonzero(misfit.min(axis=1) < 1).tolist():
            left = np.where(is_open[tried[row]], misfit[row], np.inf)
            if left.min() < 1:
                gaps[row] = tried[row, left.argmin()]
                is_open[gaps[row]] = False
        self._lost = lost.compress(is_open)
        rows = np.flatnonzero(gaps != _NO_GAP)
        return rows, lost.take(gaps[rows])

    def bridge(self, lost: np.void, time: float, place: complex) -> tuple[Records, float]:
        """The samples that cross a gap on foot, or else the seconds spent between two storeys."""
        elapsed = time - lost["time"]
        if place.real // self._plane.storey_width != lost["place"].real // self._plane.storey_width:
            return blank_samples(0), max(elapsed - STRIDE, 0)
        velocity = (place - lost["place"]) / max(elapsed, STRIDE)
        points = place - velocity * STRIDE * np.arange(round(elapsed / STRIDE) - 1, 0, -1)
        samples = blank_samples(len(points))
        samples["x"], samples["y"] = points.real, points.imag
        samples["trail"] = lost["trail"]
        samples["vx"], samples["vy"] = velocity.real, velocity.imag
        samples["known"] = LOOK_BACK
        samples["course_x"], samples["course_y"] = velocity.real, velocity.imag
        return samples, 0.0

    def _candidates(self, times: Numbers, places: Points) -> Indices:
        """[person, choice]: every gap or, in a large crowd, those whose walkers should be nearest."""
        lost = self._lost
        if len(lost) <= _NEAREST or len(lost) * len(places) <= _MAX_PAIRS:
            return np.tile(np.arange(len(lost)), (len(places), 1))
        expected = self._on_plan(lost["place"]) + lost["velocity"] * (times.max() - lost["time"])
        points, wanted = (np.c_[each.real, each.imag] for each in (expected, self._on_plan(places)))
        return np.asarray(KDTree(points, balanced_tree=False).query(wanted, _NEAREST)[1])

    def _on_plan(self, places: Points) -> Points:
        """With the storeys on top of each other, as stairs join them."""
        return places.real % self._plane.storey_width + 1j * places.imag
