"""Join a walk that went out of sight to one that came into sight, so that trails cross blind spots.

The agent layer keeps a key only when it is sure who someone is. A trail need not be one person's: any
likely partner will do, and without one a train's passengers would end at the foot of the escalator.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crowdtwin.base.arrays import Indices, Numbers, Records
from crowdtwin.detectors.records import end_to_end
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.forecast.agents.samples import LOOK_BACK, STRIDE, blank_samples

LOST = np.dtype([("key", "i8"), ("trail", "i4"), ("time", "f8"), ("place", "c16"), ("velocity", "c16")])

_LONGEST = 45.0  # s out of sight
_MOST = 50_000  # who are waited for
_ALL_PAIRS, _NEAREST = 20_000, 16  # beyond so many pairs of person and gap, only the nearest gaps are tried
_NO_GAP = -1
_SLACK, _SLACK_GROWTH, _SLACK_SHARE = 1.5, 0.1, 0.6  # m, m/s, and share of the way walked


class Gaps:
    def __init__(self, plane: Plane) -> None:
        self._plane, self._lost = plane, np.zeros(0, LOST)

    def open(self, now: float, lost: Records) -> None:
        """Wait for some more people, as last seen."""
        waiting = self._lost.compress(self._lost["time"] > now - _LONGEST)
        self._lost = end_to_end(waiting, lost)[-_MOST:] if len(lost) else waiting

    def close(
        self,
        keys: NDArray[np.int64],
        times: Numbers,
        places: NDArray[np.complex128],
        is_new: NDArray[np.bool_],
    ) -> tuple[Indices, Records]:
        """Which of the people who have just come into sight take up a gap, and whose."""
        lost = self._lost
        if not (len(lost) and len(keys)):
            return np.zeros(0, np.intp), lost[:0]
        tried = self._candidates(times, places)
        elapsed = times[:, None] - lost["time"][tried]
        walked = lost["velocity"][tried] * elapsed
        miss = abs(self._on_plan(places)[:, None] - self._on_plan(lost["place"][tried]) - walked)
        misfit = miss / (_SLACK + _SLACK_GROWTH * abs(elapsed) + _SLACK_SHARE * abs(walked))
        misfit[~is_new[:, None] | (elapsed <= 0)] = np.inf
        gaps, is_open = np.full(len(keys), _NO_GAP), np.ones(len(lost), bool)
        _, own_row, own_gap = np.intersect1d(keys, lost["key"], return_indices=True)
        gaps[own_row], is_open[own_gap], misfit[own_row] = own_gap, False, np.inf
        for row in np.flatnonzero(misfit.min(axis=1) < 1).tolist():
            left = np.where(is_open[tried[row]], misfit[row], np.inf)
            if left.min() < 1:
                gaps[row] = tried[row, left.argmin()]
                is_open[gaps[row]] = False
        self._lost, rows = lost.compress(is_open), np.flatnonzero(gaps != _NO_GAP)
        return rows, lost.take(gaps[rows])

    def bridge(self, lost: np.void, time: float, place: complex) -> tuple[Records, float]:
        """The samples that cross a gap on foot, or else the seconds spent between two storeys."""
        elapsed = time - lost["time"]
        if place.real // self._plane.storey_width != lost["place"].real // self._plane.storey_width:
            return blank_samples(0), max(elapsed - STRIDE, 0)
        velocity = (place - lost["place"]) / max(elapsed, STRIDE)
        points = place - velocity * STRIDE * np.arange(round(elapsed / STRIDE) - 1, 0, -1)
        samples = blank_samples(len(points))
        samples["x"], samples["y"], samples["trail"] = points.real, points.imag, lost["trail"]
        samples["vx"], samples["vy"], samples["known"] = velocity.real, velocity.imag, LOOK_BACK
        samples["course_x"], samples["course_y"] = velocity.real, velocity.imag
        return samples, 0.0

    def _candidates(self, times: Numbers, places: NDArray[np.complex128]) -> Indices:
        """[person, choice]: every gap or, in a large crowd, those whose walkers should be nearest."""
        lost = self._lost
        if len(lost) <= _NEAREST or len(lost) * len(places) <= _ALL_PAIRS:
            return np.tile(np.arange(len(lost)), (len(places), 1))
        expected = self._on_plan(lost["place"]) + lost["velocity"] * (times.max() - lost["time"])
        points, wanted = (np.c_[each.real, each.imag] for each in (expected, self._on_plan(places)))
        return np.asarray(KDTree(points, balanced_tree=False).query(wanted, _NEAREST)[1])

    def _on_plan(self, places: NDArray[np.complex128]) -> NDArray[np.complex128]:
        """With the storeys on top of each other, as stairs join them."""
        return places.real % self._plane.storey_width + 1j * places.imag
