"""The files of a replay, as one stream of observations."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import tzinfo
from pathlib import Path

import numpy as np

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Observation
from crowdtwin.ingest.tables import read_recording
from crowdtwin.ingest.times import HOUR, SECOND, TimeForm

PAUSE_AFTER = HOUR  # without input

_ROUND_INTERVALS = (1, 2, 5, 10, 30, 60, 300, 900, 1800, 3600)  # s
_MOST_REPORTS = 1500  # at the default interval, unless even the longest gives more


class Inputs:
    """Raises InputError for a file that cannot be read, and when no file has a row."""

    def __init__(self, files: Sequence[Path], timezone: tzinfo) -> None:
        distinct = list({path.resolve(): path for path in files}.values())
        stems = Counter(path.stem for path in distinct)
        recordings = [
            replace(read_recording(path, timezone), source=path.stem if stems[path.stem] == 1 else str(path))
            for path in distinct
        ]
        self._recordings = [recording for recording in recordings if len(recording)]
        if not self._recordings:
            raise InputError(f"{', '.join(map(str, distinct))}: there are no rows to replay")
        self._moments = np.unique(np.concatenate([np.unique(r.rows["time"]) for r in self._recordings]))
        self.first, self.last = int(self._moments[0]), int(self._moments[-1])
        self.rows = sum(map(len, recordings))
        self.rejections = [rejection for recording in recordings for rejection in recording.rejections]
        dated = any(recording.time_form.timezone for recording in recordings)
        self.time_form = TimeForm(timezone if dated else None)

    def __iter__(self) -> Iterator[Observation]:
        return heapq.merge(*self._recordings, key=lambda observation: observation.time)

    def share_before(self, time: int) -> float:
        return int(self._moments.searchsorted(time)) / len(self._moments)

    def round_interval(self, since: int) -> float:
        """Seconds between reports that suit the length of the input, be it a minute or years."""
        reported = np.diff(self._moments[self._moments >= since]).clip(max=PAUSE_AFTER).sum() / SECOND
        return next((s for s in _ROUND_INTERVALS if reported / s <= _MOST_REPORTS), _ROUND_INTERVALS[-1])
