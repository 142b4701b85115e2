"""Read the tables, text tracks and videos of a replay as one stream of observations."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.observations import Observation
from crowdtwin.ingest.recordings.frames import FileHead
from crowdtwin.ingest.recordings.juelich import is_juelich, read_juelich
from crowdtwin.ingest.recordings.mot import is_mot, read_mot
from crowdtwin.ingest.tables import Recording, read_recording
from crowdtwin.ingest.times import HOUR, SECOND, TimeForm
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.sensors.video_input import VideoInput, is_video
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.replay.exports import join_exports

# The numbers below are chosen, not fitted.
PAUSE_AFTER = HOUR  # without input
_ROUND_INTERVALS = (1, 2, 5, 10, 30, 60, 300, 900, 1800, 3600)  # s
_MAX_REPORTS = 1500  # at the default interval, unless even the longest gives more


def read_text(path: Path, site: Site) -> Recording:
    """Read Jülich text, MOTChallenge text or CSV. Raises InputError."""
    head = FileHead.of(path)
    if head and is_juelich(head):
        return read_juelich(head)
    if head and is_mot(head):
        return _read_boxes(head, site)
    return read_recording(path, site.timezone)


def _read_boxes(head: FileHead, site: Site) -> Recording:
    cameras = site.settings.cameras
    lead = f"{head.path} reads as MOTChallenge boxes, which need"
    if len(cameras) != 1:
        raise InputError(f"{lead} a site with one camera, and this one has {len(cameras)}")
    camera = cameras[0]
    if not camera.fps or camera.ground is None:
        raise InputError(f"{lead} `fps` and `ground_points` for camera {quoted(camera.id)} in the site file")
    boxes = read_mot(head, camera.ground, camera.fps)
    if camera.storey is None:
        return boxes
    return replace(boxes, rows=boxes.rows | {"storey": np.full(len(boxes), camera.storey, object)})


class InputFiles:
    """Raises InputError for a file that cannot be read, and when no file has a row."""

    def __init__(self, files: Sequence[Path], site: Site) -> None:
        timezone = site.timezone
        distinct = list({path.resolve(): path for path in files}.values())
        stems = Counter(path.stem for path in distinct)
        recordings = [
            replace(read_text(path, site), source=path.stem if stems[path.stem] == 1 else str(path))
            for path in distinct
            if not is_video(path)
        ]
        rows = sum(map(len, recordings))
        recordings, repeats = join_exports(recordings)
        self._videos = [VideoInput(site, path) for path in distinct if is_video(path)]
        for first, second in combinations(self._videos, 2):
            if first.camera is second.camera:
                cause = f"are both videos of camera {quoted(first.camera.id)}: replay one at a time"
                raise InputError(f"{first.path} and {second.path} {cause}")
        self._recordings = [recording for recording in recordings if len(recording)]
        if not (self._recordings or self._videos):
            raise InputError(f"{', '.join(map(str, distinct))}: there are no rows to replay")
        moments = [np.unique(r.rows["time"]) for r in self._recordings]
        self._moments = np.unique(np.concatenate(moments + [video.moments for video in self._videos]))
        self.first = int(self._moments[0])
        self.last = int(self._moments[-1])
        self.rows = rows + sum(video.frames for video in self._videos)
        self.rejections = [rejection for recording in recordings for rejection in recording.rejections]
        self.left_out = repeats + [  # rows that never reach the engine, for its ledger
            MessageOutcome(recording.source, self.first, rejection.rows, rejections=[rejection])
            for recording in recordings
            for rejection in recording.rejections
        ]
        dated = any(recording.time_form.timezone for recording in recordings)
        if dated and self._videos:
            raise InputError(
                f"{self._videos[0].path}: a video starts at time 0: give the tables in seconds from then"
            )
        self.time_form = TimeForm(timezone if dated else None)

    def __iter__(self) -> Iterator[Observation]:
        return heapq.merge(*self._recordings, *self._videos, key=lambda observation: observation.time)

    def share_before(self, time: int) -> float:
        return int(self._moments.searchsorted(time)) / len(self._moments)

    def round_interval(self, since: int) -> float:
        gaps = np.diff(self._moments[self._moments >= since])
        return round_interval(gaps.clip(max=PAUSE_AFTER).sum() / SECOND)


def round_interval(reported: float) -> float:
    """Seconds between reports that suit the seconds to be reported, be they a minute or years."""
    return next((s for s in _ROUND_INTERVALS if reported / s <= _MAX_REPORTS), _ROUND_INTERVALS[-1])
