"""How much headway walkers make, learned from those in view and applied to those out of it.

People slow down, stop and go round each other, more so in a busy hall. With v a walker's velocity and d
their displacement in the next t = 8 s, summed over recent walkers:

    progress = sum(d . v / |v|) / sum(|v| t)

Someone is followed only as long as their course stays in view, so for t, t / 2 or not at all. Otherwise the
quick and straight would be lost, and the rest taken for everyone.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers, Points, Records
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.estimation.tracks.coverage import IN_VIEW
from crowdtwin.twin.estimation.tracks.table import TrackTable
from crowdtwin.twin.sensors.id_codes import UNKNOWN_ID

# All chosen.
STANDING = 0.3  # m/s
_SPAN = 8 * SECOND  # about the time that it takes to cross a blind spot
_SAMPLE = 200  # walkers at a time
_PRIOR_METRES = 100.0  # walked with no loss, before any is seen
_RECENT_METRES = 20_000.0  # that the sums are taken over
_MAX_SHARE = 2.0  # of the expected distance; more is a tracker's jump
_MIN_PROGRESS = 0.5


def course_of(tracks: Records) -> Points:
    """The mean of each track's velocity and its recent average, as x + iy."""
    return np.asarray((tracks["vx"] + tracks["mean_vx"] + 1j * (tracks["vy"] + tracks["mean_vy"])) / 2)


class WalkingProgress:
    """It is relearned within a minute, so it is not stored."""

    def __init__(self, tracks: TrackTable) -> None:
        self._tracks = tracks
        self._sample = tracks.rows[:0].copy()
        self._brief = self._sample  # followed for half the time
        self._sampled_at = -NEVER
        self._made = _PRIOR_METRES
        self._expected = _PRIOR_METRES

    @property
    def share(self) -> float:
        """Of their speed at one moment, at which people go on along their course."""
        return min(max(self._made / self._expected, _MIN_PROGRESS), 1.0)

    def learn(self, now: int, visibility: Callable[[Numbers, Numbers], NDArray[np.int8]]) -> None:
        if len(self._brief) and now - self._sampled_at >= _SPAN // 2:
            self._measure(self._brief)
            self._brief = self._brief[:0]
        if now - self._sampled_at < _SPAN:
            return
        self._measure(self._sample)
        tracks = self._tracks.rows
        sample = tracks[:: len(tracks) // _SAMPLE + 1]
        sample = sample[abs(course_of(sample)) > STANDING]
        places = sample["x"] + 1j * sample["y"]
        half, whole = (
            visibility(ahead.real, ahead.imag) == IN_VIEW
            for ahead in (places + course_of(sample) * (share * _SPAN / SECOND) for share in (0.5, 1))
        )
        self._sample = sample[half & whole]
        self._brief = sample[half & ~whole]
        self._sampled_at = now

    def _measure(self, sample: Records) -> None:
        rows = self._tracks.find(sample["code"])
        before = sample[rows != UNKNOWN_ID]
        after = self._tracks.rows.take(rows[rows != UNKNOWN_ID])
        course = course_of(before)
        seconds = (after["measured_at"] - before["measured_at"]) / SECOND
        expected = abs(course) * seconds
        moved = after["measured_x"] - before["measured_x"] + 1j * (after["measured_y"] - before["measured_y"])
        is_sound = (abs(moved) < _MAX_SHARE * expected) & (seconds < 2 * _SPAN / SECOND)
        kept = min(_RECENT_METRES / self._expected, 1.0)
        self._made = kept * self._made + float((moved * abs(course) / course).real[is_sound].sum())
        self._expected = kept * self._expected + float(expected[is_sound].sum())
