"""What the twin learns of each tracking source: its pace and its noise."""

from dataclasses import dataclass, field

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND
from crowdtwin.twin.estimation.tracks.batch_clock import BatchClock
from crowdtwin.twin.estimation.tracks.kalman import (
    BENDS,
    FORCE_BY_SURPRISE,
    FORCE_SQUARED,
    INTERVAL,
    JITTER,
    ROWS,
)

_LONGEST_INTERVAL = 30.0  # s: a longer one is a clock that has been set
_MAX_FORCE_INTERVAL = 1.5  # s between frames; chosen
_LEAST_NOISE = 0.02**2  # m²
_RECENT_ROWS = 2000  # that the noise is averaged over
_RECENT_FRAMES = 10  # likewise, the pace


@dataclass(eq=False)
class TrackSource:
    """One source of tracks."""

    name: str
    number: int
    latest: int = -NEVER  # the measured time of its newest frame
    heard_at: int = -NEVER  # when that came
    interval: float | None = None  # s between two positions of one person
    wholeness: float = 1.0  # the usual share of its people in one frame
    clock: BatchClock = field(default_factory=BatchClock)
    is_batching: bool = False  # its latest frame came far sooner after the one before than it was measured
    _jitter: float = 0.05**2
    _bends: float = 10.0
    _force_squared: float = 0.01
    _force_by_surprise: float = 0.005

    @property
    def noise(self) -> float:
        """The variance of a measured coordinate, in m²."""
        return max(self._jitter, _LEAST_NOISE)

    @property
    def trust(self) -> float:
        """The share of the simulator's force that these tracks have been seen to follow."""
        # A force is stale in a batch, or at a slow rate.
        if self.is_batching or self.interval is None or self.interval > _MAX_FORCE_INTERVAL:
            return 0.0
        return min(max(self._force_by_surprise / self._force_squared, 0.0), 1.0)

    @property
    def is_whole(self) -> bool:
        """Whether each of its frames shows all who are in view."""
        return self.wholeness > 0.7

    @property
    def patience(self) -> int:
        """How far the source's clock may run on without someone before they count as out of sight."""
        # A whole frame says who is absent. Sources that send one person at a time need a longer wait.
        return round((self.interval or 1.0) * (0.5 if self.is_whole else 2.5) * SECOND)

    def hear(self, frame: TrackFrame, followed: int) -> None:
        """Note a frame that is news, when `followed` of this source's people were in view."""
        if frame.time > self.latest:
            share = min(len(frame.ids) / followed, 1.0) if followed and len(frame.ids) else 1.0
            self.wholeness += (share - self.wholeness) / _RECENT_FRAMES
            self.is_batching = 4 * (frame.received - self.heard_at) < frame.time - self.latest < MINUTE
            self.latest, self.heard_at = frame.time, frame.received

    def learn(self, sums: Numbers) -> None:
        """Take in what the filter summed over a frame."""
        if self.clock.step:
            self.interval = self.clock.step / SECOND
        elif sums[ROWS]:
            interval, usual = min(sums[INTERVAL] / sums[ROWS], _LONGEST_INTERVAL), self.interval
            self.interval = (
                interval if usual is None else usual + (min(interval, 3 * usual) - usual) / _RECENT_FRAMES
            )
        if sums[BENDS]:
            self._bends = min(self._bends, _RECENT_ROWS) + sums[BENDS]
            self._jitter += (sums[JITTER] - sums[BENDS] * self._jitter) / self._bends
            kept = 1 - sums[BENDS] / (sums[BENDS] + 10 * _RECENT_ROWS)
            self._force_squared = max(kept * self._force_squared + sums[FORCE_SQUARED], 1e-9)
            self._force_by_surprise = kept * self._force_by_surprise + sums[FORCE_BY_SURPRISE]
