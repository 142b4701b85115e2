"""Give times to frames that come in batches and were stamped on arrival.

Such frames lie microseconds apart, then seconds, so that people seem to jump and then to stand. A batch is
told by three signs together: it shows the same people several times over, the pause after it is longer
than it lasted, and those people are still there after the pause. The frames of the next batch are then
spaced evenly over the period that this one took.
"""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import NEVER, SECOND

_PAUSE = SECOND // 2  # chosen: a longer gap ends a batch
_LONGEST_PERIOD = 120 * SECOND  # chosen: a longer pause is an outage


class BatchClock:
    """The measured times of one source's frames."""

    def __init__(self) -> None:
        self.step: int | None = None  # µs between its frames; None unless it sends batches
        self._began = -NEVER  # when the present batch began to arrive
        self._received = -NEVER
        self._frames = 0  # of the present batch
        self._frame_began = -NEVER  # the time given to the first message of the present frame
        self._time = -NEVER  # and to the latest

    def time_of(self, message: TrackFrame, measured_at: NDArray[np.int64]) -> int:
        """When a message was measured: its own time, if it has one.

        `measured_at` is when each of its people was last measured, for those who are followed.
        """
        if message.time != message.received:
            self.step = None
            return message.time
        if message.received - self._received > _PAUSE:
            self._begin(message.received, is_followed=len(measured_at) > 0)
        self._received = message.received
        # Messages with different people are parts of one frame.
        is_part = self._frames > 0 and len(message.ids) > 0 and not (measured_at >= self._frame_began).any()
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
        is_brief = 2 * (self._received - self._began) < period <= _LONGEST_PERIOD
        if self._frames > 1 and is_brief and (is_followed or self.step is not None):
            self.step = period // self._frames
            self._time = max(self._time, self._began)
        else:
            self.step = None
        self._began = now
        self._frames = 0
