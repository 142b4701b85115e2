"""A knock seen as it happens: all of a source's tracks jump by one rigid motion, and walk on as before.

With p0 to p4 a track's last five samples, u its velocity from p0 to p1, and v that from p3 to p4:

    jump = p3 - p1 - (u + v) / 2 (t3 - t1)    (m)

People who flee or stop have u unlike v, and a late frame moves each of them along their own velocity.
Neither is a knock. The motion is fitted by least squares (the Procrustes problem in the plane).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from crowdtwin.base.arrays import Indices, Points, Records
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.jit import brief
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID, CodeIndex

# All chosen.
MIN_MOVE = 0.5  # m by which people are misplaced, below which a camera counts as in place
_MIN_PEOPLE = 5
_MIN_SPREAD = 2.0  # m from their centre, so that one party's sidestep is no knock
_MAX_MISFIT = 0.35  # of the jumps' size
_FITTING = 0.8  # share of the tracks that must fit that well
_MAX_SPAN = 5 * SECOND  # of a track's samples

_HISTORY = np.dtype([("place", np.complex128, 5), ("time", np.int64, 5), ("samples", np.int64)])


class RigidMotion(NamedTuple):
    """A turn about `centre`, and then a shift. Places are x + iy in m."""

    centre: complex
    shift: complex
    turn: float  # radians, anticlockwise

    def apply(self, places: Points) -> Points:
        return np.asarray(self.centre + self.shift + np.exp(1j * self.turn) * (places - self.centre))

    def undo(self, places: Points) -> Points:
        return np.asarray(self.centre + np.exp(-1j * self.turn) * (places - self.centre - self.shift))

    def then(self, later: "RigidMotion") -> "RigidMotion":
        moved = complex(later.apply(np.array(self.centre + self.shift)))
        return RigidMotion(self.centre, moved - self.centre, self.turn + later.turn)

    def size(self, places: Points) -> float:
        """The root mean square of the distances by which it moves these places."""
        return _rms(self.apply(places) - places)

    def distance(self, other: "RigidMotion", places: Points) -> float:
        """The same for the difference between two motions."""
        return _rms(self.apply(places) - other.apply(places))


class JumpDetector:
    def __init__(self) -> None:
        self._index = CodeIndex(np.zeros(0, np.uint64))
        self._history: Records = np.zeros(0, _HISTORY)

    def update(self, tracks: Records) -> Iterator[tuple[int, RigidMotion, Points]]:
        """Sample the table of tracks. Yields each knocked source's number, its motion, and its people."""
        codes = tracks["code"].copy()
        history = np.zeros(len(tracks), _HISTORY)
        jumps, velocities, suspects = _extend(self._history, self._index.find(codes), tracks, history)
        self._index = CodeIndex(codes)
        self._history = history
        for source in suspects.tolist():
            own = tracks["source"] == source
            rows = own & ~np.isnan(jumps)
            after = history["place"][rows, 3]
            if motion := _fit(after - jumps[rows], jumps[rows], velocities[rows]):
                history["samples"][own] = 1  # so that it is found once
                yield source, motion, after


def _fit(before: Points, jumps: Points, velocities: Points) -> RigidMotion | None:
    """The motion that explains the jumps, if one does, and better than an error of time."""
    kept = np.ones(len(jumps), bool)
    for _ in range(2):  # the second time without the outliers
        centre = complex(before[kept].mean())
        shift = complex(jumps[kept].mean())
        arms = (before - centre)[kept]
        motion = RigidMotion(centre, shift, float(np.angle(np.vdot(arms, arms + jumps[kept] - shift))))
        misfits = abs(motion.apply(before) - before - jumps)
        kept = misfits <= np.sort(misfits)[math.ceil(_FITTING * (len(misfits) - 1))]
    misfit = float(misfits[kept].max())
    size = motion.size(before[kept])
    if size < MIN_MOVE or misfit > _MAX_MISFIT * size:
        return None
    lag = float(np.linalg.lstsq(velocities[kept].view(float)[:, None], jumps[kept].view(float))[0][0])  # s
    is_late_frame = _rms((jumps - lag * velocities)[kept]) < 2 * _rms(misfits[kept])
    return motion if not is_late_frame and np.median(abs(arms)) >= _MIN_SPREAD else None


def _rms(vectors: ArrayLike) -> float:
    return float(np.sqrt(np.mean(np.abs(vectors) ** 2)))


@brief
def _extend(old: Records, old_rows: Indices, tracks: Records, new: Records) -> tuple[Points, Points, Indices]:
    """Fill `new`. Returns each track's jump or NaN, its velocity, and the sources in which most jumped."""
    jumps = np.full(len(tracks), complex(np.nan, 0))
    velocities = np.zeros(len(tracks), np.complex128)
    sources = 0
    for track in tracks:
        sources = max(sources, track.source + 1)
    sampled = np.zeros(sources, np.int64)
    jumped = np.zeros(sources, np.int64)
    for row, track in enumerate(tracks):
        if old_rows[row] != UNKNOWN_ID:
            new[row] = old[old_rows[row]]
        places = new[row].place
        times = new[row].time
        if new[row].samples and track.measured_at <= times[4]:
            continue
        for at in range(4):
            places[at] = places[at + 1]
            times[at] = times[at + 1]
        places[4] = complex(track.measured_x, track.measured_y)
        times[4] = track.measured_at
        new[row].samples += 1
        if new[row].samples < 5 or times[4] - times[0] > _MAX_SPAN:
            continue
        before = (places[1] - places[0]) * SECOND / (times[1] - times[0])
        after = (places[4] - places[3]) * SECOND / (times[4] - times[3])
        seconds = (times[3] - times[1]) / SECOND
        velocities[row] = (before + after) / 2
        jumps[row] = places[3] - places[1] - velocities[row] * seconds
        sampled[track.source] += 1
        # A change of velocity at any moment explains a jump of up to half of this product.
        jumped[track.source] += abs(jumps[row]) > max(MIN_MOVE / 2, abs(after - before) * seconds)
    return jumps, velocities, np.flatnonzero((sampled >= _MIN_PEOPLE) & (2 * jumped > sampled))
