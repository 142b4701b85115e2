"""From samples to findings: score each frame with every signature, track incidents, and learn baselines."""

from datetime import datetime

import numpy as np

from crowdtwin.base.arrays import Mask, Points
from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.detectors.detector import MOTION_BUDGET_SHARE, DetectorContext
from crowdtwin.detectors.evidence import Evidence, MovedViews
from crowdtwin.detectors.findings import Assessment, SiteFields
from crowdtwin.detectors.grid import NOWHERE, FieldGrid
from crowdtwin.detectors.place_table import places_in_plan, places_in_plane
from crowdtwin.detectors.sampling.routes import RouteModel
from crowdtwin.detectors.sampling.samples import Samples
from crowdtwin.detectors.sampling.schedule import ScheduleMap
from crowdtwin.detectors.scanning.incidents import IncidentTracker, OpenIncident, Peak
from crowdtwin.detectors.scanning.peak_detector import LearningWindow, PeakDetector
from crowdtwin.detectors.scanning.thresholds import DAY
from crowdtwin.detectors.signatures.anomaly import AnomalySignature
from crowdtwin.detectors.signatures.avoidance import AvoidanceSignature
from crowdtwin.detectors.signatures.baseline import SCHEDULED, FieldBaseline
from crowdtwin.detectors.signatures.counterflow import CounterflowSignature
from crowdtwin.detectors.signatures.dispersal import DispersalSignature
from crowdtwin.detectors.signatures.frame import SampleFrame
from crowdtwin.detectors.signatures.stall import StallSignature
from crowdtwin.detectors.walls import Walls

SIGNATURES = (DispersalSignature, CounterflowSignature, StallSignature, AvoidanceSignature, AnomalySignature)

_MEMORY_FORMAT = 1
# All tuned.
_WINDOW = 20.0  # s between two updates of the baselines and thresholds
_MAX_STEP = 1.5  # s that one set of samples can stand for
_TIMEOUT = 5.0  # s without samples, after which the last score no longer stands
_WARM_UP = (60.0, 300.0)  # s with people in view, over which the signatures that need baselines fade in
_MAX_EXCLUSION = 900.0  # s after which an incident that goes on is learned from
_MOVED_REACH = 3.0  # m round the places of a moved camera; chosen


class Scanner:
    """Times are seconds."""

    def __init__(self, name: str, context: DetectorContext, memory: StateDict) -> None:
        assert context.simulator, "tracks are scanned on a plan"
        plane = context.simulator.world.plane
        budget = MOTION_BUDGET_SHARE * context.settings.false_alerts_per_day
        memory = memory if memory.get("format") == _MEMORY_FORMAT else {}
        self._plane = plane
        self.routes = RouteModel(plane, section(memory, "routes"))
        self._grid = FieldGrid.over(plane, context.floor)
        self.schedule = ScheduleMap(self._grid)
        self._walls = Walls(context.floor)
        self._baseline = FieldBaseline(plane, self._grid, memory)
        self._relaxation = context.simulator.settings.relaxation
        self._timezone = context.timezone
        self._peak_detectors = {
            kind.name: PeakDetector(kind(self._grid), self._baseline, memory, budget) for kind in SIGNATURES
        }
        self._incidents = IncidentTracker(name, self._walls)
        self._age = float(memory.get("age", 0))
        self._time: float | None = None
        self._score = 0.0
        self._fields: SiteFields | None = None
        self._window = LearningWindow(np.ones(self._grid.size, bool))
        self._relearned_at = np.zeros(self._grid.size)  # the age at which each cell's baseline holds again
        if relearning := section(memory, "relearning"):
            kept, places = places_in_plane(plane, relearning)
            cells = self._grid.cells(places)
            kept &= cells != NOWHERE
            self._relearned_at[cells[kept]] = relearning["until_age"][kept]
        self._in_doubt: Mask = self._relearned_at > self._age  # cells without a valid baseline
        self._has_doubts = bool(self._in_doubt.any())

    def end_window_if_due(self) -> None:
        """Update the baselines and thresholds. Call it before each scan's samples are taken.

        It is no part of `scan`, whose alerts would wait for it: on a large site it takes as long.
        """
        window = self._window
        if window.seconds < _WINDOW:
            return
        self._baseline.end_window(window.seconds, window.incident_free)
        self.routes.table.end_window(
            window.seconds, lambda places: window.incident_free[self._grid.cells(places)]
        )
        for detector in self._peak_detectors.values():
            detector.end_window(window)
        self._window = LearningWindow(np.ones(self._grid.size, bool))

    def follow_moves(self, moved: MovedViews) -> None:
        """Neither use nor learn baselines where a camera is out of place. Forget them if it is accepted."""
        if len(moved.accepted):
            cells = self._near(moved.accepted)
            self._baseline.forget(cells)
            self.routes.table.forget(lambda places: cells[self._grid.cells(places)])
            self._relearned_at[cells] = self._age + _WARM_UP[1]
        elif not (len(moved.doubted) or self._has_doubts):
            return
        self._in_doubt = self._near(moved.doubted)
        self._window.incident_free &= ~self._in_doubt
        self._in_doubt |= self._relearned_at > self._age
        self._has_doubts = bool(self._in_doubt.any())

    def scan(
        self,
        now: float,
        samples: Samples,
        evidence: Evidence,
        *,
        baselines_hold: bool,
        duration: float | None,
    ) -> None:
        """Score one frame of samples, and learn from it.

        `evidence` gives what the twin was told. `baselines_hold` is false while there is a known reason for
        people to move unlike before.
        `duration` is the time that the samples stand for, if not that since the last scan.
        """
        now = now if self._time is None else max(now, self._time)
        elapsed = 0.0 if self._time is None else min(now - self._time, DAY)
        frame = SampleFrame(
            samples,
            elapsed=elapsed,
            duration=min(elapsed if duration is None else duration, _MAX_STEP),
            relaxation=self._relaxation,
            time=round(now * 1e6),
            hour=datetime.fromtimestamp(now, self._timezone).hour,
            grid=self._grid,
            walls=self._walls,
            baseline=self._baseline,
            in_incident=self._around(_strongest(self._incidents.open)),
        )
        self._time = now
        self._fields = frame.fields
        self._age += min(elapsed, _MAX_STEP) * bool(len(samples.place))
        confidence = min(max((self._age - _WARM_UP[0]) / (_WARM_UP[1] - _WARM_UP[0]), 0), 1) * baselines_hold
        peaks = [
            peak
            for detector in self._peak_detectors.values()
            for peak in detector.peaks(frame, confidence, self._in_doubt, evidence.false_alerts)
        ]
        self._score = max(detector.score for detector in self._peak_detectors.values())
        self._update_incidents(now, peaks)
        self._learn(now, frame)

    def assessment(self, now: float) -> Assessment:
        """Also lets incidents end while no samples come."""
        self._update_incidents(now, [])
        findings = self._incidents.findings()
        current = self._time is not None and now - self._time < _TIMEOUT
        score = max(self._score * current, float(bool(findings)))
        return Assessment(score, findings, fields=self._fields, learning=self._age < _WARM_UP[1])

    def state_dict(self) -> StateDict:
        self.end_window_if_due()
        tails = {f"tail.{name}": detector.tail.to_array() for name, detector in self._peak_detectors.items()}
        return {
            "format": np.array(_MEMORY_FORMAT),
            "age": np.array(self._age),
            **tails,
            **self._baseline.state_dict(),
            **sections(routes=self.routes.table.state_dict(), relearning=self._relearning()),
        }

    def _relearning(self) -> StateDict:
        """The places of accepted views whose baselines do not hold yet."""
        cells = np.flatnonzero(self._relearned_at > self._age)
        if not len(cells):
            return {}
        places = places_in_plan(self._plane, self._grid.centres(cells))
        return {**places, "until_age": self._relearned_at[cells]}

    def _update_incidents(self, now: float, peaks: list[Peak]) -> None:
        for incident in self._incidents.update(now, peaks):
            self._peak_detectors[incident.leading.signature].tail.count_alert()
            for name, peak in incident.strongest.items():
                self._peak_detectors[name].raise_local_threshold(peak)

    def _learn(self, now: float, frame: SampleFrame) -> None:
        window = self._window
        window.seconds += frame.elapsed
        window.exposure += frame.duration * len(frame.cells)
        self._baseline.current(SCHEDULED)[self.schedule.scheduled_cells] += frame.duration
        self.routes.learn(frame.samples.route_choice, frame.exposure)
        recent = [incident for incident in self._incidents.open if now - incident.opened < _MAX_EXCLUSION]
        # What a mark holds back is not learned either, so that undoing the mark undoes all of its effect.
        withheld = [peak for detector in self._peak_detectors.values() for peak in detector.withheld]
        if recent or withheld:
            window.incident_free &= ~self._around([*_strongest(recent), *withheld])

    def _near(self, places: Points) -> Mask:
        return np.asarray(self._grid.spread(places, _MOVED_REACH, np.ones(len(places)))[0] > 0)

    def _around(self, peaks: list[Peak]) -> Mask:
        cells = np.zeros(self._grid.size, bool)
        for peak in peaks:
            cells[self._grid.disc(peak.place, peak.reach)] = True
        return cells


def _strongest(incidents: list[OpenIncident]) -> list[Peak]:
    return [peak for incident in incidents for peak in incident.strongest.values()]
