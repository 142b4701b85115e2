"""Read the tables, text tracks and videos of a replay as one stream of observations."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.memory_tables import TableSource, paths_among
from crowdtwin.ingest.observations import Observation
from crowdtwin.ingest.table_files import stem_of
from crowdtwin.ingest.times import HOUR, NEVER, SECOND, TimeForm
from crowdtwin.twin.sensors.ledger import MessageOutcome
from crowdtwin.twin.sensors.video_input import VideoInput, is_video
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.reading import footfall_doors, read_input, remarks, without_unfinished
from crowdtwin.twin.studies.replay.exports import join_exports

# The numbers below are chosen, not fitted.
PAUSE_AFTER = HOUR  # without input
_ROUND_INTERVALS = (1, 2, 5, 10, 30, 60, 300, 900, 1800, 3600)  # s
_MAX_REPORTS = 1500  # at the default interval, unless even the longest gives more


class InputFiles:
    """Raises InputError for a file that cannot be read, and when no file has a row."""

    def __init__(self, files: Sequence[TableSource], site: Site, now: int = NEVER) -> None:
        """An export's intervals that have not ended by `now` are left out."""
        timezone = site.timezone
        distinct = list({one.resolve() if isinstance(one, Path) else one: one for one in files}.values())
        videos = list(filter(is_video, paths_among(distinct)))
        stems = {one: stem_of(Path(one.name)) for one in distinct}
        uses = Counter(stems.values())
        recordings = [
            replace(read_input(one, site), source=stem if uses[stem] == 1 else str(one))
            for one, stem in stems.items()
            if one not in videos
        ]
        rows = sum(map(len, recordings))
        recordings, repeats = join_exports([without_unfinished(one, now) for one in recordings])
        self.footfall = footfall_doors(site, recordings)  # doors of zones whose occupancy they cannot give
        self._videos = [VideoInput(site, path) for path in videos]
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
        self.rejections += [remark for recording in recordings for remark in remarks(recording)]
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
        interval = round_interval(gaps.clip(max=PAUSE_AFTER).sum() / SECOND)
        step = min(gaps.min(initial=NEVER), PAUSE_AFTER) / SECOND
        # Between an export's rows there is nothing new to report.
        is_exports = all(one.doors and one.notes for one in self._recordings) and not self._videos
        return max(interval, step) if is_exports and step in _ROUND_INTERVALS else interval


def round_interval(reported: float) -> float:
    """Seconds between reports that suit the seconds to be reported, be they a minute or years."""
    return next((s for s in _ROUND_INTERVALS if reported / s <= _MAX_REPORTS), _ROUND_INTERVALS[-1])
