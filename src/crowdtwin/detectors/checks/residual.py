"""People whose velocity departs together from what they intended some seconds ago."""

import numpy as np

from crowdtwin.detectors.detector import Arrays, Detector, Scene
from crowdtwin.detectors.evidence import Evidence, Tracked
from crowdtwin.detectors.findings import Assessment, Finding, Kind, Severity

_LAG = 2_000_000  # µs
_DEPARTURE = 1.5  # m/s
_PEOPLE = 8


class Residual(Detector):
    name = "residual"

    def __init__(self, scene: Scene, memory: Arrays) -> None:
        super().__init__(scene, memory)
        self._history: list[tuple[int, Tracked]] = []

    def assess(self, evidence: Evidence) -> Assessment:
        now = evidence.tracked
        if now is None:
            return Assessment()
        self._history = [
            *(past for past in self._history if past[0] >= evidence.time - _LAG),
            (evidence.time, now),
        ]
        then = self._history[0][1]
        _, rows, earlier = np.intersect1d(now.key, then.key, return_indices=True)
        rows = rows[np.hypot(now.vx[rows] - then.vx[earlier], now.vy[rows] - then.vy[earlier]) > _DEPARTURE]
        if len(rows) < _PEOPLE:
            return Assessment(len(rows) / _PEOPLE)
        finding = Finding(
            key=self.name,
            kind=Kind.ANOMALY,
            severity=Severity.WARNING,
            message="People have changed course together {place}: look for the cause.",
            place=(float(np.median(now.x[rows])), float(np.median(now.y[rows]))),
            people=len(rows),
        )
        return Assessment(len(rows) / _PEOPLE, (finding,))
