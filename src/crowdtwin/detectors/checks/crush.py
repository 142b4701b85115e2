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
from crowdtwin.detectors.detector import Detector, DetectorContext
from crowdtwin.detectors.evidence import SCAN_INTERVAL, Evidence, Tracked
from crowdtwin.detectors.findings import Assessment, Comparison, Kind, Severity
from crowdtwin.detectors.grid import suppress_non_maxima
from crowdtwin.detectors.sampling.density import LocalDensity, local_density
from crowdtwin.detectors.sampling.edge_correction import edge_corrected
from crowdtwin.detectors.scanning.incidents import IncidentTracker, Peak
from crowdtwin.detectors.walls import Walls

PERSISTENCE = 1.5  # s for which the risk must last; chosen

# Chosen, unless a source is given.
_STATIC_DENSITY = 6.0  # people per m² that are a crush even when still and evenly packed
_STRAINED_DENSITY = 5.0  # people per m² that are one under pressure or in contact
_PRESSURE = 0.02  # /s², at which crowd turbulence begins (Helbing, Johansson and Al-Abideen, 2007)
_CONTACT = 0.15  # m of overlap with all neighbours together
_HOLD_RISK = 0.85  # the risk below which a crush is over
_MERGE_RADIUS = 8.0  # m within which peaks are one crush
_OUTAGE_RADIUS = 1.5  # m from a crush within which its people were last seen; chosen


class CrushDetector(Detector):
    name = "crush"

    def __init__(self, context: DetectorContext, memory: StateDict) -> None:
        super().__init__(context, memory)
        self._incidents = IncidentTracker(self.name)
        self._walls = Walls(context.floor)
        self._scanned_at = -math.inf
        self._score = 0.0
        self._risky: list[tuple[complex, float]] = []  # where the risk is 1 or more, and since when

    def assess(self, evidence: Evidence) -> Assessment:
        now = evidence.time / 1e6
        peaks: list[Peak] = []
        if evidence.earlier:
            before = self._risky
            for frame in evidence.earlier:
                peaks += self._scan(now - frame.age, frame.tracked)
            self._risky += before  # a batch says nothing of what other sources see
        if evidence.tracked is not None and now - self._scanned_at >= SCAN_INTERVAL:
            self._scanned_at = now
            peaks += self._scan(now, evidence.tracked)
        for incident in self._incidents.open:  # a camera that fails does not end a crush
            if (abs(evidence.last_seen - incident.leading.place) < _OUTAGE_RADIUS).any():
                incident.seen = now
        self._incidents.update(now, peaks)
        findings = self._incidents.findings()
        return Assessment(max(self._score, 1.0) if findings else min(self._score, 0.99), findings)

    def _scan(self, now: float, tracked: Tracked) -> list[Peak]:
        local = local_density(tracked.x + 1j * tracked.y, tracked.vx + 1j * tracked.vy)
        if self.context.floor is not None:
            local = edge_corrected(local, self.context.floor, self._walls)
        risk = _risk(local)
        # To the fourth power, so that a busy but safe crowd scores as low as with the other detectors.
        self._score = float(risk.max(initial=0)) ** 4
        earlier = self._risky
        self._risky = []
        if self._score < _HOLD_RISK**4:
            return []
        rows = np.flatnonzero(risk >= _HOLD_RISK)
        peaks = []
        for row in rows[suppress_non_maxima(local.place[rows], risk[rows])]:
            place = complex(local.place[row])
            since = min((time for where, time in earlier if abs(where - place) < _MERGE_RADIUS), default=now)
            if risk[row] >= 1:
                self._risky.append((place, since))
            score = risk[row] if now - since >= PERSISTENCE else _HOLD_RISK
            pressed = local.place[rows[abs(local.place[rows] - place) < _MERGE_RADIUS]]
            peaks.append(_peak(local, row, float(score), np.abs(pressed - place)))
        return peaks


def _risk(local: LocalDensity) -> Numbers:
    strain = np.minimum(np.maximum(local.pressure / _PRESSURE, local.contact / _CONTACT), 1)
    return local.density / (_STATIC_DENSITY + strain * (_STRAINED_DENSITY - _STATIC_DENSITY))


def _peak(local: LocalDensity, row: int, score: float, distances: Numbers) -> Peak:
    density = float(local.density[row])
    return Peak(
        signature=CrushDetector.name,
        score=score,
        precedence=1.0,
        reach=_MERGE_RADIUS,
        kind=Kind.CRUSH,
        severity=Severity.CRITICAL,
        message=f"People are packed at {density:.1f} per m² {{place}}, with a risk of a crush: "
        "stop the inflow and open more space now.",
        place=complex(local.place[row]),
        extent=round(float(distances.max()) + 1, 1),
        people=len(distances),
        evidence=(
            Comparison("density", "people/m²", _STRAINED_DENSITY, round(density, 2)),
            Comparison("crowd pressure", "1/s²", _PRESSURE, round(float(local.pressure[row]), 3)),
            Comparison("body overlap", "m", _CONTACT, round(float(local.contact[row]), 3)),
        ),
    )
