"""Say which checks cannot run on a source, because its frames are too far apart."""

from collections import deque
from collections.abc import Mapping
from statistics import median_low

from crowdtwin.detectors.sampling.legs import MAX_GAP
from crowdtwin.ingest.observations import (
    MAX_FLOW_GAP,
    MAX_VIDEO_TRACK_GAP,
    TrackFrame,
    VelocityField,
)
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.twin.state.counts import Measurement

_RECENT = 5  # gaps whose median is a source's interval, so that an outage is no slow rate; chosen
_MIN_GAPS = 2


class FrameRates:
    """By the times at which frames were measured, so a batch counts for each of its frames."""

    def __init__(self) -> None:
        self._tracks = _Intervals(MAX_GAP)
        self._pictures = _Intervals(MAX_FLOW_GAP)

    def observe(self, observation: Measurement) -> None:
        if isinstance(observation, VelocityField):
            self._pictures.note(observation.source, observation.time)
        elif isinstance(observation, TrackFrame):
            if len(observation.ids):
                self._tracks.note(observation.source, observation.time)
            else:  # many sources report less often while nobody is in view
                self._tracks.latest.pop(observation.source, None)

    def checks_off(self, by_person: Mapping[str, float]) -> dict[str, str]:
        """A sentence for each source that is too slow for a check.

        `by_person` has the seconds between two positions of one person, for sources that send people apart.
        """
        slow = {source: seconds for source, seconds in by_person.items() if seconds > MAX_GAP}
        notices = {
            source: f"{source} gives positions every {seconds:.3g} s, so dispersal, counterflow, stall, "
            f"gathering, avoidance and anomaly cannot be found there: they need one every {MAX_GAP:g} s or "
            "sooner. Counts and crush still work."
            for source, seconds in (self._tracks.slow | slow).items()
        }
        for camera, seconds in self._pictures.slow.items():
            notices[camera] = (
                f"{camera} gives a picture every {seconds:.3g} s, so running cannot be found in its optical "
                f"flow: that needs one every {MAX_FLOW_GAP:g} s or sooner. Counts and crush need one every "
                f"{MAX_VIDEO_TRACK_GAP:g} s, and the other checks on tracks one every {MAX_GAP:g} s."
            )
        return notices


class _Intervals:
    def __init__(self, limit: float) -> None:
        self.latest: dict[str, int] = {}
        self.slow: dict[str, float] = {}  # the intervals over the limit, in s
        self._limit = limit
        self._gaps: dict[str, deque[float]] = {}

    def note(self, source: str, time: int) -> None:
        gap = (time - self.latest.get(source, NEVER)) / SECOND
        self.latest[source] = time
        if gap < 0:
            return
        gaps = self._gaps.setdefault(source, deque(maxlen=_RECENT))
        gaps.append(gap)
        if len(gaps) >= _MIN_GAPS and (interval := median_low(gaps)) > self._limit:
            self.slow[source] = interval
        else:
            self.slow.pop(source, None)
