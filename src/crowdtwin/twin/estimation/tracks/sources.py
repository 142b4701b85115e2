"""What the twin learns of each tracking source: its frame interval, noise and clock.

The measurement variance r (m²) is -1/4 of the mean product of successive second differences of position,
which smooth motion hardly affects. The weight g of the simulator's force is the least-squares slope of the
constant-velocity residual on the displacement that the force predicts, kept between 0 and 1.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND
from crowdtwin.twin.estimation.tracks.kalman import (
    FORCE_BY_RESIDUAL,
    FORCE_SQUARED,
    INTERVAL,
    NOISE_SAMPLES,
    NOISE_SUM,
    ROWS,
)

# All chosen.
_MAX_INTERVAL = 30.0  # s: a longer one is a clock that has been set
_MAX_FORCE_INTERVAL = 1.5  # s between frames, beyond which the force is not used
_MIN_NOISE = 0.02**2  # m²
_RECENT_ROWS = 2000  # that the noise is averaged over
_RECENT_FRAMES = 10  # that the interval and the completeness are averaged over
_PAUSE = SECOND // 2  # a longer gap ends a batch
_MAX_BATCH_PERIOD = 120 * SECOND  # a longer pause is an outage


class BatchClock:
    """Gives times to frames that come in batches and were stamped on arrival.

    Such frames lie microseconds apart, then seconds, so that people seem to jump and then to stand. A batch
    shows three signs together: it has the same people several times over, the pause after it is longer than
    it lasted, and those people are still there after the pause. The frames of the next batch are then spaced
    evenly over the period that this one took.
    """

    def __init__(self) -> None:
        self.step: int | None = None  # µs between its frames; None unless it sends batches
        self._began = -NEVER  # when the present batch began to arrive
        self._received = -NEVER
        self._frames = 0  # of the present batch
        self._frame_began = -NEVER  # the time given to the first message of the present frame
        self._time = -NEVER  # and to the latest

    def time_of(self, message: TrackFrame, last_measured: Callable[[], NDArray[np.int64]]) -> int:
        """When a message was measured: its own time, if it has one.

        `last_measured` gives when each of its people was last measured, for those who are followed.
        """
        if message.time != message.received:
            self.step = None
            return message.time
        measured_at = last_measured()
        if message.received - self._received > _PAUSE:
            self._begin(message.received, is_followed=len(measured_at) > 0)
        self._received = message.received
        # Messages with different people are parts of one frame.
        is_part = (
            self._frames > 0
            and len(message.ids) > 0
            and not np.count_nonzero(measured_at >= self._frame_began)
        )
        if self.step is None:
            self._time = max(message.received, self._time + (not is_part))
        elif not is_part:
            self._time += self.step
        if not is_part:
            self._frames += 1
            self._frame_began = self._time
        return self._time

    def _begin(self, now: int, *, is_followed: bool) -> None:
        period = now - self._began
        is_brief = 2 * (self._received - self._began) < period <= _MAX_BATCH_PERIOD
        if self._frames > 1 and is_brief and (is_followed or self.step is not None):
            self.step = period // self._frames
            self._time = max(self._time, self._began)
        else:
            self.step = None
        self._began = now
        self._frames = 0


@dataclass(eq=False)
class TrackSource:
    """One source of tracks."""

    name: str
    number: int
    latest: int = -NEVER  # the measured time of its newest frame
    received_at: int = -NEVER  # when that came
    interval: float | None = None  # s between two positions of one person
    completeness: float = 1.0  # the usual share of its people in one frame
    clock: BatchClock = field(default_factory=BatchClock)
    is_batching: bool = False  # its latest frame came far sooner after the one before than it was measured
    _noise: float = 0.05**2
    _noise_samples: float = 10.0
    _force_squared: float = 0.01
    _force_by_residual: float = 0.005

    @property
    def noise(self) -> float:
        """The variance of a measured coordinate, in m²."""
        return max(self._noise, _MIN_NOISE)

    @property
    def force_weight(self) -> float:
        """The share of the simulator's force that these tracks have been seen to follow."""
        # A force is stale in a batch, or at a slow rate.
        if self.is_batching or self.interval is None or self.interval > _MAX_FORCE_INTERVAL:
            return 0.0
        return min(max(self._force_by_residual / self._force_squared, 0.0), 1.0)

    @property
    def is_complete(self) -> bool:
        """Whether each of its frames shows all who are in view."""
        return self.completeness > 0.7

    @property
    def timeout(self) -> int:
        """How far the source's clock may run on without someone before they count as out of sight."""
        # A whole frame says who is absent. Sources that send one person at a time need a longer wait.
        return round((self.interval or 1.0) * (0.5 if self.is_complete else 2.5) * SECOND)

    def update_timing(self, frame: TrackFrame, followed: int) -> None:
        """Take a frame's time and size, when `followed` of this source's people were in view."""
        if frame.time > self.latest:
            share = min(len(frame.ids) / followed, 1.0) if followed and len(frame.ids) else 1.0
            self.completeness += (share - self.completeness) / _RECENT_FRAMES
            self.is_batching = 4 * (frame.received - self.received_at) < frame.time - self.latest < MINUTE
            self.latest = frame.time
            self.received_at = frame.received

    def learn(self, sums: list[float]) -> None:
        """Take in what the filter summed over a frame."""
        if self.clock.step:
            self.interval = self.clock.step / SECOND
        elif sums[ROWS]:
            interval = min(sums[INTERVAL] / sums[ROWS], _MAX_INTERVAL)
            usual = self.interval
            self.interval = (
                interval if usual is None else usual + (min(interval, 3 * usual) - usual) / _RECENT_FRAMES
            )
        if sums[NOISE_SAMPLES]:
            self._noise_samples = min(self._noise_samples, _RECENT_ROWS) + sums[NOISE_SAMPLES]
            self._noise += (sums[NOISE_SUM] - sums[NOISE_SAMPLES] * self._noise) / self._noise_samples
            kept = 1 - sums[NOISE_SAMPLES] / (sums[NOISE_SAMPLES] + 10 * _RECENT_ROWS)
            self._force_squared = max(kept * self._force_squared + sums[FORCE_SQUARED], 1e-9)
            self._force_by_residual = kept * self._force_by_residual + sums[FORCE_BY_RESIDUAL]
