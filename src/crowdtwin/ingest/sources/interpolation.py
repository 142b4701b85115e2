"""Whole frames from a source that reports only the people who have moved.

Each position is interpolated linearly between a person's reports, at a fixed delay, and held after the last.
"""

from collections import deque

import numpy as np

from crowdtwin.ingest.sources.readings import Changes, Point, Sightings
from crowdtwin.ingest.times import NEVER, SECOND

# A frame is drawn this far in the past, between two reports, so that a walk does not read as stop and go.
_DELAY = 3 * SECOND // 2
_TRACK_TIMEOUT = 90 * SECOND  # Frigate repeats someone who stands still once a minute
_REPORTS_KEPT = 16
_MAX_PEOPLE = 1000


class TrackInterpolator:
    def __init__(self) -> None:
        self._trails: dict[str, deque[tuple[int, float, float]]] = {}
        self._ends: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._trails)

    def change(self, changes: Changes, time: int) -> None:
        for name, point in zip(changes.ids, changes.points, strict=True):
            if name in self._trails or len(self._trails) < _MAX_PEOPLE:
                trail = self._trails.setdefault(name, deque(maxlen=_REPORTS_KEPT))
                if not trail or time > trail[-1][0]:
                    trail.append((time, *point))
        self._ends |= {name: time for name in changes.gone if name in self._trails}

    def frame(self, now: int) -> Sightings:
        time = now - _DELAY
        people: dict[str, Point] = {}
        for name, trail in list(self._trails.items()):
            if time > min(self._ends.get(name, NEVER), trail[-1][0] + _TRACK_TIMEOUT):
                del self._trails[name]
                self._ends.pop(name, None)
            elif time >= trail[0][0] or len(trail) == _REPORTS_KEPT:
                times, x, y = zip(*trail, strict=True)
                people[name] = float(np.interp(time, times, x)), float(np.interp(time, times, y))
        return Sightings(time=time, ids=tuple(people), points=tuple(people.values()))
