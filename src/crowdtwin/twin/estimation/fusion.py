"""Which of a zone's two estimates stands: that from tracks, or that from counters and level sensors.

1. The stronger basis wins: measured, then inferred, then unknown.
2. Between equals, tracks win in a zone that is watched, and counters in any other.
3. When a watched zone's camera has failed, counters carry on from its last tracked count, with the error
   that they showed beside the tracks. They win if that is the smaller, and are unknown once it is large.

Tracks count people afresh in every frame, so their error does not add up as that of door counts does. But
in a zone that is hardly in view they only simulate who went in, and forget those who stay. The two are not
averaged, and in rule 2 the bands do not decide: the tracks' estimate already takes in the counts at unseen
doors, so the errors are not independent, and neither band knows of a way out that has no counter.

For rule 3, the offset d = tracked - counted is sampled while the zone's cameras work, and taken for a
random walk with drift. With m and v the mean and the variance of its steps, k steps after the last sample

    count = counted + d,    variance = v k + (m k)²
"""

from typing import ClassVar

import numpy as np

from crowdtwin.base.arrays import Mask
from crowdtwin.base.state import StateDict, Stored
from crowdtwin.ingest.times import DAY, NEVER, SECOND
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Basis, Figures

# All chosen.
_STEP = 10 * SECOND  # between samples of the offset
_RECENT_STEPS = 360  # that its mean and variance are taken over
_MIN_STEPS = 4  # before counters are believed, with the made-up one
_PRIOR_SQUARE = 1.0  # people², of one made-up step
_MAX_ERROR = 5.0  # people, either side, beyond which a carried count is unknown
_MAX_ERROR_SHARE = 0.3  # of the last tracked count, added to that
_ABANDONED_AFTER = DAY  # without tracks, a zone has only counters


class OccupancyFusion(Stored):
    """Arrays are by zone."""

    ROWS: ClassVar = {
        "offset": "_offset",
        "count": "_count",
        "sampled_at": "_sampled_at",
        "steps": "_steps",
        "mean_step": "_mean_step",
        "mean_square": "_mean_square",
    }

    def __init__(self, zones: tuple[str, ...], state: StateDict) -> None:
        self.ids = zones
        self._offset = np.zeros(len(zones))
        self._count = np.zeros(len(zones))  # as last measured
        self._sampled_at = np.full(len(zones), -NEVER)
        self._steps = np.ones(len(zones))
        self._mean_step = np.zeros(len(zones))
        self._mean_square = np.full(len(zones), _PRIOR_SQUARE)
        self.load_state(state)

    def learn(self, now: int, tracked: Figures, counted: Figures, *, in_view: Mask) -> None:
        """Compare the estimates of the zones `in_view`, and start afresh from a measured level."""
        if not np.count_nonzero(counted.basis):
            return
        is_level = counted.basis == Basis.MEASURED
        is_due = in_view & (tracked.basis != Basis.UNKNOWN) & (counted.basis == Basis.INFERRED)
        is_due &= now >= self._sampled_at + _STEP
        if not (is_due | is_level).any():
            return
        offset = np.where(is_level, 0, tracked.value - counted.value)
        follows = is_due & (now < self._sampled_at + 2 * _STEP)
        step = (offset - self._offset)[follows]
        self._steps[follows] = np.minimum(self._steps[follows] + 1, _RECENT_STEPS)
        self._mean_step[follows] += (step - self._mean_step[follows]) / self._steps[follows]
        self._mean_square[follows] += (step**2 - self._mean_square[follows]) / self._steps[follows]
        sampled = is_due | (is_level & (self._sampled_at > -NEVER))
        self._offset[sampled] = offset[sampled]
        self._count[sampled] = (counted.value + offset)[sampled]
        self._sampled_at[sampled] = now

    def fuse(
        self, now: int, tracked: Figures, counted: Figures, *, watched: Mask, failed: Mask
    ) -> tuple[Figures, Mask, Mask]:
        """Each zone's count, whether it is the `tracked` one, and whether it is other than the `counted` one.

        `watched` marks the zones of which tracks see enough, or did before a source `failed` there.
        """
        if not np.count_nonzero(counted.basis):  # as on every site without counters
            is_known = tracked.basis.astype(bool)
            return tracked, is_known, is_known
        is_tie = (tracked.basis == counted.basis) & (tracked.basis != Basis.UNKNOWN)
        from_tracks = (tracked.basis > counted.basis) | (is_tie & watched)
        is_carried = failed & watched & (counted.basis == Basis.INFERRED)
        is_carried &= tracked.basis != Basis.MEASURED
        is_carried &= now < self._sampled_at + _ABANDONED_AFTER
        if is_carried.any():
            counted = self._carried(now, counted).where(is_carried, counted)
            from_tracks &= ~(is_carried & (counted.high - counted.low < tracked.high - tracked.low))
        return tracked.where(from_tracks, counted), from_tracks, from_tracks | is_carried

    def _carried(self, now: int, counted: Figures) -> Figures:
        steps = np.abs(now - self._sampled_at) / _STEP
        variance = (self._mean_square - self._mean_step**2).clip(min=0)
        error = BAND_DEVIATIONS * np.sqrt(variance * steps + (self._mean_step * steps) ** 2)
        low, count, high = (
            np.round(counted.value + self._offset + side * error).clip(0) for side in (-1, 0, 1)
        )
        is_known = (error <= _MAX_ERROR + _MAX_ERROR_SHARE * self._count) & (self._steps >= _MIN_STEPS)
        return Figures(count, low, high, counted.basis).where(is_known, Figures.unknown(1))


def sum_wholes(
    sums: tuple[tuple[int, tuple[int, ...]], ...], fused: Figures, counted: Figures, overrides: Mask
) -> tuple[Figures, Mask]:
    """`fused` and `overrides`, with the wholes of `ZoneFacts.sums` that have tracked parts added up anew.

    A whole that tracks see for themselves keeps its count, and so does one with a level of its own.
    """
    for whole, own in sums:
        parts = list(own)
        differs = not abs(counted.value[whole] - counted.value[parts].sum()) <= 0.5
        has_level = differs and counted.basis[whole] != Basis.UNKNOWN
        if overrides[whole] or has_level or not overrides[parts].any():
            continue
        total = fused.value[parts].sum()
        below = np.linalg.norm((fused.value - fused.low)[parts])
        above = np.linalg.norm((fused.high - fused.value)[parts])
        value, low, high = np.array([[total], [total - below], [total + above]])
        is_whole = np.arange(len(overrides)) == whole
        fused = Figures(value, low, high, fused.basis[parts].min(keepdims=True)).where(is_whole, fused)
        overrides = overrides | is_whole
    return fused, overrides
