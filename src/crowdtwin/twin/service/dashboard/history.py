"""The recent occupancy of each zone, for the charts."""

from collections import deque

import numpy as np

from crowdtwin.ingest.observations import Numbers
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.site.site import Site

_SAMPLES = 150
_LOOKS_BACK = 2  # times as far as the site's forecast looks ahead
_SHORTEST_SPAN = 300.0  # s, as far back as the plan goes


class History:
    def __init__(self, site: Site) -> None:
        # A site that forecasts both seconds and hours ahead has its hours charted from the store.
        near = [horizon for horizon in site.horizons if horizon <= _SHORTEST_SPAN]
        self._reach = max(near or site.horizons)
        self._span = max(_LOOKS_BACK * self._reach, _SHORTEST_SPAN)
        self._step = microseconds(self._span / _SAMPLES)
        self._times: deque[int] = deque(maxlen=_SAMPLES)
        self._counts: deque[Numbers] = deque(maxlen=_SAMPLES)

    def record(self, snapshot: Snapshot) -> bool:
        """Keep the first snapshot of each step. Returns whether this was one."""
        if self._times and snapshot.time // self._step <= self._times[-1] // self._step:
            return False
        self._times.append(snapshot.time)
        self._counts.append(snapshot.occupancy.value.round(1))
        return True

    def describe(self) -> dict[str, object]:
        """Seconds that a chart looks back and ahead, times in seconds, and counts by zone and time."""
        return {
            "span": self._span,
            "reach": self._reach,
            "times": np.array(self._times) / SECOND,
            "counts": np.transpose(self._counts),
        }
