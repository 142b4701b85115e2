"""Incidents in the residual between the forces that the model predicted and those seen in the tracks."""

import math

from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import Detector, Scene
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.detectors.findings import Assessment
from crowdtwin.detectors.sampling.samples import Samples
from crowdtwin.detectors.sampling.tracks import TrackSampler
from crowdtwin.detectors.scanning.grid import Grid
from crowdtwin.detectors.scanning.scanner import Scanner

_BUDGET_SHARE = 0.75  # of the site's false alerts; the rest is left to surges
_AFTER_EVACUATION = 60.0  # s in which people turn and come back
_AFTER_CHANGE = 180.0  # s for which habits mislead once a door has changed or the picture has shifted


class Residual(Detector):
    name = "residual"

    def __init__(self, scene: Scene, memory: StateDict) -> None:
        super().__init__(scene, memory)
        self._memory, self._evacuated_at = memory, -math.inf
        self._parts: tuple[TrackSampler, Scanner] | None = None
        if simulator := scene.simulator:
            budget = _BUDGET_SHARE * scene.settings.false_alerts_per_day
            relaxation, plane = simulator.settings.relaxation, simulator.world.plane
            scanner = Scanner(
                self.name, plane, Grid.over(plane, scene.floor), memory, relaxation=relaxation, budget=budget
            )
            self._parts = TrackSampler(simulator), scanner

    def assess(self, evidence: Evidence) -> Assessment:
        if self._parts is None or evidence.tracked is None:
            return Assessment()
        (sampler, scanner), now = self._parts, evidence.time / 1e6
        if evidence.evacuating:
            self._evacuated_at = now
        doors_changed_at = -math.inf if evidence.doors_changed_at is None else evidence.doors_changed_at / 1e6

        def scan(time: float, samples: Samples | None, duration: float | None = None) -> None:
            if samples is not None and time - self._evacuated_at > _AFTER_EVACUATION:
                habits_hold = now - max(sampler.shifted_at, doors_changed_at) > _AFTER_CHANGE
                scanner.scan(time, samples, habits_hold=habits_hold, duration=duration)

        for age, duration, tracked in evidence.earlier:
            scan(now - age, sampler.sample_earlier(now - age, tracked), duration)
        scan(now, sampler.sample(now, evidence.tracked))
        return scanner.assessment(now)

    def state_dict(self) -> StateDict:
        return self._parts[1].state_dict() if self._parts else self._memory
