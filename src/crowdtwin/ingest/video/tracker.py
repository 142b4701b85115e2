"""Track people's boxes from one picture to the next.

Each track is a constant-velocity Kalman filter on the box's centre, as in SORT (Bewley et al., 2016):

    predict:  x = F x,  P = F P F' + q² [[t³/3, t²/2], [t²/2, t]],  with F = [[1, t], [0, 1]]
    update:   S = P[0, 0] + r²,  K = P[0] / S,  x = x + K (z - x[0]),  P = P - K P[0]

t is in seconds, and P, q and r are in box sides, so that they hold at any distance from the camera. Boxes
are assigned to tracks by least total cost, confirmed tracks first. The cost is the squared Mahalanobis
distance in position and log size, within a gate, plus 2 log(S / r²).
"""

from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.video.pictures import Boxes, areas, shared_areas

# The numbers below are chosen, not fitted.
CONFIRMED_AFTER = 4  # sightings

# Lengths are in sides of a square as large as the person's box, which is about a metre.
_MEASUREMENT_SD = 0.12  # of a box's centre
_PROCESS_NOISE = 0.5  # of the velocity, over one second
_INITIAL_SPEED_SD = 1.2  # a second
_GATE = 13.0  # squared standard deviations
_MAX_DISTANCE = 2.0
_MIN_CONFIDENCE = 0.6  # confidence that can start a track
_REPORT_TIMEOUT = 1.0  # s for which someone who is missed in the open is still reported
_TRACK_TIMEOUT = 2.5  # s for which they keep their id, and are reported if they are behind someone
_OCCLUDED_SHARE = 0.3  # share of a box that is behind others


@dataclass
class _Track:
    """A Kalman filter of constant velocity. Both axes share one covariance."""

    centre: Numbers
    size: Numbers
    velocity: Numbers
    covariance: Numbers  # of place and velocity
    id: int = 0  # until confirmed
    sightings: int = 1
    unseen: float = 0.0  # s

    @property
    def side(self) -> float:
        return float(np.sqrt(self.size.prod()))

    @property
    def innovation_variance(self) -> float:
        """The variance of where its next box will be."""
        return float(self.covariance[0, 0] + _MEASUREMENT_SD**2)

    def predict(self, seconds: float) -> None:
        step = np.array([[1, seconds], [0, 1]])
        process_noise = _PROCESS_NOISE**2 * np.array(
            [[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]]
        )
        self.centre = self.centre + seconds * self.velocity
        self.covariance = step @ self.covariance @ step.T + process_noise
        self.unseen += seconds

    def correct(self, centre: Numbers, size: Numbers) -> None:
        gain = self.covariance[0] / self.innovation_variance
        innovation = centre - self.centre
        self.centre = self.centre + gain[0] * innovation
        self.velocity = self.velocity + gain[1] * innovation
        self.covariance = self.covariance - np.outer(gain, self.covariance[0])
        self.size = (self.size + size) / 2
        self.sightings = self.sightings + 1
        self.unseen = 0.0


class BoxTracker:
    def __init__(self) -> None:
        self._tracks: list[_Track] = []
        self._ids = count(1)

    def forget(self) -> None:
        """Start again, without using an id twice."""
        self._tracks = []

    def follow(self, seconds: float, found: Boxes) -> tuple[list[int], Boxes]:
        """The people in view, given the boxes found so many seconds after the last."""
        centres = (found[:, :2] + found[:, 2:4]) / 2
        sizes = found[:, 2:4] - found[:, :2]
        for track in self._tracks:
            track.predict(seconds)
        free = np.ones(len(found), bool)
        for confirmed in (True, False):
            tracks = [track for track in self._tracks if bool(track.id) is confirmed]
            rows = np.flatnonzero(free)
            for track, row in _associate(tracks, centres[rows], sizes[rows]):
                track.correct(centres[rows[row]], sizes[rows[row]])
                free[rows[row]] = False
        self._tracks = [one for one in self._tracks if one.unseen <= (_TRACK_TIMEOUT if one.id else 0)]
        for row in np.flatnonzero(free & (found[:, 4] >= _MIN_CONFIDENCE)).tolist():
            covariance = np.diag([_MEASUREMENT_SD**2, _INITIAL_SPEED_SD**2])
            self._tracks.append(_Track(centres[row], sizes[row], np.zeros(2), covariance))
        for track in self._tracks:
            if not track.id and track.sightings >= CONFIRMED_AFTER:
                track.id = next(self._ids)
        return self._shown(found)

    def _shown(self, found: Boxes) -> tuple[list[int], Boxes]:
        known = [track for track in self._tracks if track.id]
        boxes = np.reshape([[*(t.centre - t.size / 2), *(t.centre + t.size / 2), 1] for t in known], (-1, 5))
        hidden = shared_areas(boxes, found).sum(axis=1) > _OCCLUDED_SHARE * areas(boxes)
        shown = hidden | np.array([track.unseen <= _REPORT_TIMEOUT for track in known], bool)
        return [known[row].id for row in np.flatnonzero(shown)], boxes[shown]


def _associate(tracks: list[_Track], centres: Numbers, sizes: Numbers) -> list[tuple[_Track, int]]:
    """The assignment of boxes to tracks with the least total cost."""
    if not tracks:
        return []
    sides, variances = np.array([(track.side, track.innovation_variance) for track in tracks]).T[..., None]
    gaps = np.linalg.norm(np.array([track.centre for track in tracks])[:, None] - centres, axis=2) / sides
    growth = np.log(np.sqrt(sizes.prod(axis=1)) / sides)
    mahalanobis = gaps**2 / variances + (growth / 0.25) ** 2
    allowed = (mahalanobis < _GATE) & (gaps < _MAX_DISTANCE)
    cost = np.where(allowed, mahalanobis + 2 * np.log(variances / _MEASUREMENT_SD**2), 2 * _GATE)
    return [
        (tracks[row], int(column))
        for row, column in zip(*linear_sum_assignment(cost), strict=True)
        if allowed[row, column]
    ]
