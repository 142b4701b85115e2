"""Crush risk, from absolute limits: it learns nothing, and no mode, schedule or frame rate switches it off.

Round each person, with density in people/m², pressure in /s² and contact in m:

    strain = min(max(pressure / 0.02, contact / 0.15), 1)
    risk = density / (6 - strain)

A risk of 1 that lasts 1.5 s is a crush. A frame stands until its source sends the next, so at a slow rate
one frame is enough.
"""

import math

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import Detector, Scene
from crowdtwin.detectors.evidence import LOOK_INTERVAL, Evidence, Tracked
from crowdtwin.detectors.findings import Assessment, Comparison, Kind, Severity
from crowdtwin.detectors.sampling.packing import Packing, packing
from crowdtwin.detectors.sampling.walls import edge_corrected
from crowdtwin.detectors.scanning.grid import highest_apart
from crowdtwin.detectors.scanning.incidents import Incidents, Peak

PERSISTENCE = 1.5  # s for which the risk must last; chosen

_DENSITY_ALONE = 6.0  # people per m² that are a crush even when still and evenly packed
_DENSITY_PRESSED = 5.0  # people per m² that are one under pressure or in contact
_PRESSURE = 0.02  # /s², at which crowd turbulence begins (Helbing, Johansson and Al-Abideen, 2007)
_CONTACT = 0.15  # m of overlap with all neighbours together
_EASED = 0.85  # the risk below which a crush is over
_REACH = 8.0  # m
_UNWATCHED = 1.5  # m from a crush within which its people were last seen; chosen


class Crush(Detector):
    name = "crush"

    def __init__(self, scene: Scene, memory: StateDict) -> None:
        super().__init__(scene, memory)
        self._incidents = Incidents(self.name)
        self._looked_at, self._score = -math.inf, 0.0
        self._risky: list[tuple[complex, float]] = []  # where the risk is 1 or more, and since when

    def assess(self, evidence: Evidence) -> Assessment:
        now = evidence.time / 1e6
        peaks: list[Peak] = []
        if evidence.earlier:
            before = self._risky
            for frame in evidence.earlier:
                peaks += self._look(now - frame.age, frame.tracked)
            self._risky += before  # a batch says nothing of what other sources see
        if evidence.tracked is not None and now - self._looked_at >= LOOK_INTERVAL:
            self._looked_at = now
            peaks += self._look(now, evidence.tracked)
        for incident in self._incidents.open:  # a camera that fails does not end a crush
            if (abs(evidence.last_seen - incident.leading.place) < _UNWATCHED).any():
                incident.seen = now
        self._incidents.follow(now, peaks)
        findings = self._incidents.findings()
        return Assessment(max(self._score, 1.0) if findings else min(self._score, 0.99), findings)

    def _look(self, now: float, tracked: Tracked) -> list[Peak]:
        packed = packing(tracked.x + 1j * tracked.y, tracked.vx + 1j * tracked.vy)
        if self.scene.floor is not None:
            packed = edge_corrected(packed, self.scene.floor)
        risk = _risk(packed)
        # To the fourth power, so that a busy but safe crowd scores as low as with the other detectors.
        self._score = float(risk.max(initial=0)) ** 4
        rows = np.flatnonzero(risk >= _EASED)
        earlier, self._risky, peaks = self._risky, [], []
        for row in rows[highest_apart(packed.place[rows], risk[rows])]:
            place = complex(packed.place[row])
            since = min((time for where, time in earlier if abs(where - place) < _REACH), default=now)
            if risk[row] >= 1:
                self._risky.append((place, since))
            score = risk[row] if now - since >= PERSISTENCE else _EASED
            pressed = packed.place[rows[abs(packed.place[rows] - place) < _REACH]]
            peaks.append(_peak(packed, row, float(score), np.abs(pressed - place)))
        return peaks


def _risk(packed: Packing) -> Numbers:
    strain = np.minimum(np.maximum(packed.pressure / _PRESSURE, packed.contact / _CONTACT), 1)
    return packed.density / (_DENSITY_ALONE + strain * (_DENSITY_PRESSED - _DENSITY_ALONE))


def _peak(packed: Packing, row: int, score: float, distances: Numbers) -> Peak:
    density = float(packed.density[row])
    return Peak(
        signature=Crush.name,
        score=score,
        precedence=1.0,
        reach=_REACH,
        kind=Kind.CRUSH,
        severity=Severity.CRITICAL,
        message=f"People are packed at {density:.1f} per m² {{place}}, with a risk of a crush: "
        "stop the inflow and open more space now.",
        place=complex(packed.place[row]),
        extent=round(float(distances.max()) + 1, 1),
        people=len(distances),
        evidence=(
            Comparison("density", "people/m²", _DENSITY_PRESSED, round(density, 2)),
            Comparison("crowd pressure", "1/s²", _PRESSURE, round(float(packed.pressure[row]), 3)),
            Comparison("body overlap", "m", _CONTACT, round(float(packed.contact[row]), 3)),
        ),
    )
