"""Dispersal seen in a camera's optical flow: people who break into a run together.

It follows the social force model on advected particles of Mehran, Oyama and Shah (2009). With m the moving
share of a cell, f its force in baseline speeds, and M the baseline of sum(m) over the picture:

    level = sum(m clip(f - 0.3, 0, 1.5)) / sqrt(M max(M, sum(m))) / 0.55

The level is discounted while the baselines are young, smoothed over 0.5 s, and divided by a
peaks-over-threshold limit of at least 1. A score of 1 opens an incident. Flow counts nobody, so each of
a camera's alerts that is marked false raises the score that opens the next by a quarter, up to 1.5.
"""

import math
from dataclasses import replace

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import AFTER_EVACUATION, MOTION_BUDGET_SHARE, Detector, DetectorContext
from crowdtwin.detectors.evidence import Evidence, Particles
from crowdtwin.detectors.findings import Assessment, Comparison, Finding, Kind, Severity
from crowdtwin.detectors.scanning.incidents import HOLD_SCORE, IncidentTracker, Peak
from crowdtwin.detectors.scanning.thresholds import TAIL_START, PeaksOverThreshold

# All chosen, with the videos of benchmarks/video.py in view.
_WALKING_FORCE = 0.3  # force, in baseline speeds, that walking explains
_MAX_FORCE = 1.5  # more force than this adds nothing, so that one bicycle is no crowd
_MIN_MASS = 50.0  # cells' worth of motion that make a crowd
_SCORE_UNIT = 0.55  # mean force beyond walking that scores 1
_SMOOTHING = 0.5  # s
_WARM_UP = 1.5  # s of experience at which twice the evidence is needed
_LEARNING = 10.0  # s of experience
_TIMEOUT = 3.0  # s without particles, after which the level starts from 0
_NOMINAL_PEOPLE = 100.0  # people for which the prior of the threshold is stated; flow counts nobody
_PER_FALSE_ALERT = 1.25
_MAX_TAUGHT = 1.5  # as for a dispersal from tracks
_WINDOW = 10.0  # s of which the highest score is one peak


class OpticalFlowDetector(Detector):
    name = "flow"

    def __init__(self, context: DetectorContext, memory: StateDict) -> None:
        super().__init__(context, memory)
        self._memory = memory
        self._evacuated_at = -math.inf
        self._cameras: dict[str, _CameraScore] = {}

    def assess(self, evidence: Evidence) -> Assessment:
        now = evidence.time / 1e6
        if evidence.evacuating:
            self._evacuated_at = now
        for particles in evidence.particles:
            if not particles.tracked and now - self._evacuated_at > AFTER_EVACUATION:
                marks = sum(alert.camera == particles.camera for alert in evidence.false_alerts)
                taught = min(_PER_FALSE_ALERT**marks, _MAX_TAUGHT)
                self._camera(particles.camera).update(now, particles, taught)
        assessments = [scorer.assessment(now) for scorer in self._cameras.values()]
        return Assessment(
            score=max((one.score for one in assessments), default=0.0),
            findings=tuple(finding for one in assessments for finding in one.findings),
            learning=any(one.learning for one in assessments),
        )

    def state_dict(self) -> StateDict:
        return {
            **self._memory,
            **{f"tail.{name}": one.tail.to_array() for name, one in self._cameras.items()},
        }

    def _camera(self, camera: str) -> "_CameraScore":
        if camera not in self._cameras:
            self._cameras[camera] = _CameraScore(
                camera, PeaksOverThreshold(1.0, *self._memory.get(f"tail.{camera}", ()))
            )
            for scorer in self._cameras.values():
                share = MOTION_BUDGET_SHARE / len(self._cameras)
                scorer.tail.budget = share * self.context.settings.false_alerts_per_day
        return self._cameras[camera]


class _CameraScore:
    """One camera's score, and its incident."""

    def __init__(self, camera: str, tail: PeaksOverThreshold) -> None:
        self.tail = tail
        self._camera = camera
        self._incidents = IncidentTracker(f"flow-{camera}")
        self._level = self._score = self._highest = self._window_seconds = self._experience = 0.0
        self._seen_at = -math.inf
        self._is_placed = False

    def update(self, now: float, particles: Particles, taught: float) -> None:
        """`taught` is the score that opens an incident."""
        excess = particles.mass * np.clip(
            particles.force / particles.baseline_speed - _WALKING_FORCE, 0, _MAX_FORCE
        )
        # Running moves more of the picture than walking does, so the rise in mass counts, by its root.
        baseline = max(particles.baseline_mass, _MIN_MASS)
        level = (
            float(excess.sum())
            / math.sqrt(baseline * max(baseline, float(particles.mass.sum())))
            / _SCORE_UNIT
        )
        level *= particles.experience / (particles.experience + _WARM_UP)
        before = self._level if now - self._seen_at < _TIMEOUT else 0.0
        self._level = before + (level - before) * min(particles.elapsed / _SMOOTHING, 1 / 3)
        untaught = self._level / max(self.tail.threshold(), 1.0)
        self._score = untaught if self._incidents.open else untaught / taught
        self._seen_at = now
        self._experience = particles.experience
        if self._score >= HOLD_SCORE and excess.any():
            self._update_incidents(now, [self._peak(particles, excess)])
        if not self._incidents.open and untaught < 1:  # so that undoing a mark undoes all of its effect
            self._learn(particles.elapsed)

    def assessment(self, now: float) -> Assessment:
        self._update_incidents(now, [])
        findings = tuple(map(self._without_extent, self._incidents.findings()))
        if now - self._seen_at >= _TIMEOUT:
            return Assessment(findings=findings)
        return Assessment(self._score, findings, learning=self._experience < _LEARNING)

    def _update_incidents(self, now: float, peaks: list[Peak]) -> None:
        for _ in self._incidents.update(now, peaks):
            self.tail.count_alert()

    def _learn(self, seconds: float) -> None:
        self._window_seconds = self._window_seconds + seconds
        self._highest = max(self._highest, self._level)
        if self._window_seconds >= _WINDOW:
            peaks = np.array([self._highest] if self._highest > TAIL_START else [])
            self.tail.learn(
                seconds=self._window_seconds, exposure=_NOMINAL_PEOPLE * self._window_seconds, peaks=peaks
            )
            self._window_seconds = self._highest = 0.0

    def _peak(self, particles: Particles, excess: Numbers) -> Peak:
        place = 0j
        if particles.places is not None and (weights := excess * np.isfinite(particles.places)).any():
            place = complex(np.average(np.nan_to_num(particles.places), None, weights))
            self._is_placed = True
        pace = 1 + float(np.average(particles.force / particles.baseline_speed, None, particles.mass))
        return Peak(
            signature="running",
            score=self._score,
            precedence=1.0,
            reach=math.inf,
            kind=Kind.DISPERSAL,
            severity=Severity.CRITICAL,
            message=f"People are suddenly running {{place}}: look at camera {particles.camera}.",
            place=place,
            extent=0.0,
            people=0,
            evidence=(Comparison("speed", "times the usual", 1.0, round(pace, 1)),),
        )

    def _without_extent(self, finding: Finding) -> Finding:
        """Flow tells neither how many people nor how far they reach."""
        place = finding.place if self._is_placed else None
        return replace(finding, camera=self._camera, place=place, extent=None, people=None)
