"""Incidents in the residual between the forces that the model predicted and those seen in the tracks.

    residual = observed acceleration - social force on someone who kept to the usual route   (m/s²)

The force is the simulator's (Helbing and Molnár, 1995). `TrackSampler` measures the residual, and `Scanner`
scores it with each signature. Nothing is scanned during an evacuation.
"""

import math

from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import AFTER_EVACUATION, Detector, DetectorContext
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.detectors.findings import Assessment
from crowdtwin.detectors.sampling.samples import Samples
from crowdtwin.detectors.sampling.tracks import TrackSampler
from crowdtwin.detectors.scanning.scanner import Scanner

_AFTER_CHANGE = 180.0  # s for which baselines mislead after a door changes; chosen


class ResidualDetector(Detector):
    name = "residual"

    def __init__(self, context: DetectorContext, memory: StateDict) -> None:
        super().__init__(context, memory)
        self._memory = memory
        self._evacuated_at = -math.inf
        self._parts: tuple[TrackSampler, Scanner] | None = None
        if simulator := context.simulator:
            scanner = Scanner(self.name, context, memory)
            self._parts = TrackSampler(simulator, scanner.routes, scanner.schedule), scanner

    def assess(self, evidence: Evidence) -> Assessment:
        if self._parts is None or evidence.tracked is None:
            return Assessment()
        (sampler, scanner) = self._parts
        now = evidence.time / 1e6
        scanner.end_window_if_due()
        scanner.schedule.follow(evidence.scheduled)
        scanner.follow_moves(evidence.moved)
        if evidence.evacuating:
            self._evacuated_at = now
        doors_changed_at = -math.inf if evidence.doors_changed_at is None else evidence.doors_changed_at / 1e6

        def scan(time: float, samples: Samples | None, duration: float | None = None) -> None:
            if samples is not None and time - self._evacuated_at > AFTER_EVACUATION:
                baselines_hold = now - doors_changed_at > _AFTER_CHANGE
                scanner.scan(time, samples, evidence, baselines_hold=baselines_hold, duration=duration)

        for age, duration, tracked in evidence.earlier:
            scan(now - age, sampler.sample_earlier(now - age, tracked), duration)
            scanner.end_window_if_due()
        scan(now, sampler.sample(now, evidence.tracked))
        return scanner.assessment(now)

    def state_dict(self) -> StateDict:
        return self._parts[1].state_dict() if self._parts else self._memory
