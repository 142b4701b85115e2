"""Whether a tracker or a camera is alive, from when its frames arrive.

A source is silent after `_MISSED_PAUSES` times its pause: the longest recent gap between arrivals, held as
a peak that decays as exp(-t / `_PAUSE_MEMORY`) while frames come. A batch of timed frames shows its pause
at once, by the time that it spans. The constants are chosen.
"""

import math
import zlib
from collections import deque
from dataclasses import dataclass

import numpy as np

from crowdtwin.base.records import stored
from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND

_MISSED_PAUSES = 4
_MIN_SILENCE = 3 * SECOND
_FIRST_SILENCE = 10 * SECOND  # until arrivals have shown the pace
_MAX_PAUSE = 75 * SECOND  # a longer gap is an outage, or a clock that has been set
_PAUSE_MEMORY = 2 * SECOND
_BURST = SECOND  # within which the frames of one batch arrive
_NOTICED_IN = SECOND // 4
_RESTART_GRACE = MINUTE // 2  # for a source to reconnect after the twin has started
_BUSY = 4  # people in view, who cannot all have left between two frames
_FROZEN_PEOPLE = 3  # so many walkers never all stop dead in one frame
_WALKING = 0.3  # m/s


@stored(
    declared="declared",
    pictures="pictures",
    last_heard="last_heard",
    last_time="last_time",
    run_began="run_began",
    pause="pause",
    span="span",
    paced="paced",
    in_view="in_view",
    active_at="active_at",
    empty_frames="empty_frames",
    reports_empty="reports_empty",
    frozen_at="frozen_at",
    frozen_checksum="frozen_checksum",
    grace_until="spared_until",
)
@dataclass
class FrameStream:
    """The frames or pictures of one source. Times and lengths are in microseconds."""

    declared: bool = False  # in the site file
    pictures: bool = False  # a camera, which sends also when it has no tracks
    last_heard: int = -NEVER
    last_time: int = -NEVER  # of its newest frame, by its own clock
    run_began: int = NEVER  # the first arrival since it was last silent
    pause: int = 0
    span: int = 0  # of the frames that have come faster than they were taken
    paced: bool = False  # its pause is known
    in_view: int = 0  # people at its latest arrival
    active_at: int = -NEVER  # when it last showed anybody
    empty_frames: int = 0  # in a row
    reports_empty: bool = False
    frozen_at: int = NEVER
    frozen_checksum: int = 0  # of the frame that it repeats
    grace_until: int = -NEVER  # after a start of the twin

    @property
    def silent_from(self) -> int:
        return min(self.last_heard, self.frozen_at) + self._timeout

    @property
    def _timeout(self) -> int:
        return max(_MISSED_PAUSES * self.pause, _MIN_SILENCE if self.paced else _FIRST_SILENCE)

    @property
    def is_frozen(self) -> bool:
        return self.frozen_at < NEVER

    @property
    def must_report(self) -> bool:
        """False if its silence may only mean that it has nobody to report."""
        return self.pictures or self.is_frozen or self.reports_empty or self.in_view >= _BUSY

    @property
    def no_fault_before(self) -> int:
        """After one arrival alone, the next may be a whole pause away."""
        return max(self.grace_until, -NEVER if self.pause else self.last_heard + _MAX_PAUSE)

    def resume(self, now: int) -> None:
        self.grace_until = now + _RESTART_GRACE

    def update(self, time: int, received: int) -> bool:
        """Record an arrival. Returns False for an old frame, which is no sign of life."""
        gap = received - self.last_heard
        step = time - self.last_time
        was_silent = gap >= self._timeout
        # An earlier time is taken for a clock that was set back, once the estimator has seen the silence.
        if (step < 0 and gap < self._timeout + _NOTICED_IN) or (step == 0 and gap > _BURST):
            return False
        self.span = self.span + step if 2 * gap < step <= _MAX_PAUSE else 0
        was_burst = self.last_heard - self.run_began < _BURST
        if not was_silent:
            self.pause = max(gap, round(self.pause * math.exp(-max(gap, 0) / _PAUSE_MEMORY)))
        elif was_burst and gap <= _MAX_PAUSE:
            self.pause = gap
        self.pause = max(self.pause, min(self.span, _MAX_PAUSE))
        self.run_began = received if was_silent else self.run_began
        self.paced |= self.pause >= _BURST or received - self.run_began >= _BURST
        self.last_heard = received
        self.last_time = time
        self.grace_until = -NEVER
        return True

    def count(self, people: int) -> None:
        self.in_view = people
        self.active_at = self.last_heard if people else self.active_at
        self.empty_frames = 0 if people else self.empty_frames + 1
        # A maker's sensor that leaves out empty frames still yields one, when the last person has gone.
        self.reports_empty |= self.empty_frames > self.declared


class FreezeCheck:
    """Finds a source that repeats one frame of walkers under new times."""

    def __init__(self) -> None:
        self._frames: deque[TrackFrame] = deque(maxlen=2)  # the latest that differed

    def check(self, stream: FrameStream, frame: TrackFrame) -> None:
        if stream.is_frozen:
            if _checksum(frame) == stream.frozen_checksum:
                return
            stream.frozen_at = NEVER
        last = self._frames[-1] if self._frames else None
        if last is None or len(frame.x) < _FROZEN_PEOPLE or not _same_places(last, frame):
            self._frames.append(frame)
        elif frame.time > last.time and _walkers(self._frames[0], last) >= _FROZEN_PEOPLE:
            stream.frozen_at = last.received
            stream.frozen_checksum = _checksum(frame)


def _same_places(one: TrackFrame, other: TrackFrame) -> bool:
    return (
        len(one.x) == len(other.x)
        and one.x[0] == other.x[0]  # settles nearly every frame without a pass over it
        and np.array_equal(one.x, other.x)
        and np.array_equal(one.y, other.y)
    )


def _walkers(before: TrackFrame, after: TrackFrame) -> int:
    if after.time <= before.time:
        return 0
    _, here, there = np.intersect1d(after.ids, before.ids, return_indices=True)
    moved = np.hypot(after.x[here] - before.x[there], after.y[here] - before.y[there])
    return int((moved > _WALKING * (after.time - before.time) / SECOND).sum())


def _checksum(frame: TrackFrame) -> int:
    return zlib.crc32(frame.x.tobytes() + frame.y.tobytes())
