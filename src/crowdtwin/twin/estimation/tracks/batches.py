"""Keep the frames of a batch for the detectors, which would otherwise see only its last."""

from collections import defaultdict

import numpy as np

from crowdtwin.base.arrays import Records
from crowdtwin.detectors.evidence import ALONE, SCAN_INTERVAL, EarlierFrame, Tracked
from crowdtwin.detectors.records import end_to_end
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.twin.estimation.tracks.sources import TrackSource
from crowdtwin.twin.estimation.tracks.table import TrackTable

_STEP = microseconds(SCAN_INTERVAL)


class EarlierFrames:
    """One frame of a source in each LOOK_INTERVAL, as the detectors take from a source that sends each."""

    def __init__(self, tracks: TrackTable) -> None:
        self._tracks = tracks
        self._shown: dict[str, int] = {}  # by source: the time of the last frame that was shown or kept
        self._heard: dict[str, TrackSource] = {}  # since the last tick
        self._kept: list[tuple[TrackSource, int, int, Records]] = []  # with their times and durations

    def keep(self, source: TrackSource, time: int) -> None:
        """Keep a source's tracks as they stand, if a frame of this `time` is about to replace them unseen."""
        if source.name in self._heard and time > source.latest:
            duration = source.latest - self._shown.setdefault(source.name, source.latest - _STEP)
            if duration >= _STEP:
                self._shown[source.name] = source.latest
                self._kept.append((source, source.latest, duration, self._tracks.primary_of(source)))
        self._heard[source.name] = source

    def take(self) -> tuple[EarlierFrame, ...]:
        """Those kept since the last tick, oldest first. Sources' frames of one age are joined."""
        by_age: defaultdict[int, list[tuple[int, Records]]] = defaultdict(list)
        for source, time, duration, rows in self._kept:
            if source.latest > time:  # unless its clock was set back meanwhile
                by_age[(source.latest - time) // _STEP].append((duration, rows))
        self._shown |= {name: source.latest for name, source in self._heard.items()}
        self._heard.clear()
        self._kept.clear()
        return tuple(_joined(steps, by_age[steps]) for steps in sorted(by_age, reverse=True))


def _joined(steps: int, frames: list[tuple[int, Records]]) -> EarlierFrame:
    durations, parts = zip(*frames, strict=True)
    rows = end_to_end(*parts)
    rows = rows.take(np.unique(rows["key"], return_index=True)[1])
    tracked = Tracked(
        key=rows["key"].copy(),
        measured_at=rows["measured_at"].copy(),
        x=rows["measured_x"].copy(),
        y=rows["measured_y"].copy(),
        vx=rows["vx"].copy(),
        vy=rows["vy"].copy(),
        group=np.full(len(rows), ALONE),
    )
    return EarlierFrame((steps + 0.5) * SCAN_INTERVAL, min(durations) / SECOND, tracked)
