"""People who break into a run together, from the forces on particles carried by a camera's optical flow."""

import math
from dataclasses import replace

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import Detector, Scene
from crowdtwin.detectors.evidence import Evidence
from crowdtwin.detectors.findings import Assessment, Comparison, Finding, Kind, Severity
from crowdtwin.detectors.particles import Particles
from crowdtwin.detectors.scanning.incidents import HOLD, Incidents, Peak
from crowdtwin.detectors.scanning.thresholds import TAIL_START, Tail

_BUDGET_SHARE = 0.75  # of the site's false alerts: that of the tracks, for which flow stands in
_BRISK = 0.3  # force, in usual speeds, that walking explains
_SPRINT = 1.5  # more force than this adds nothing, so that one bicycle is no crowd
_FEWEST = 50.0  # cells' worth of motion that make a crowd
_ALARM = 0.55  # mean force beyond brisk that scores 1
_SMOOTHING = 0.5  # s
_YOUTH = 1.5  # s of experience at which twice the evidence is needed
_LEARNING = 10.0  # s of experience
_FORGOTTEN = 3.0  # s without particles
_AFTER_EVACUATION = 60.0  # s in which people turn and come back
_CROWD = 100.0  # people for which the prior of `Tail` is stated; flow counts nobody
_ROUND = 10.0  # s of which the highest score is one peak


class Flow(Detector):
    name = "flow"

    def __init__(self, scene: Scene, memory: StateDict) -> None:
        super().__init__(scene, memory)
        self._memory, self._evacuated_at = memory, -math.inf
        self._watches: dict[str, _Watch] = {}

    def assess(self, evidence: Evidence) -> Assessment:
        now = evidence.time / 1e6
        if evidence.evacuating:
            self._evacuated_at = now
        for particles in evidence.particles:
            if not particles.tracked and now - self._evacuated_at > _AFTER_EVACUATION:
                self._watch(particles.camera).see(now, particles)
        views = [watch.assessment(now) for watch in self._watches.values()]
        return Assessment(
            score=max((view.score for view in views), default=0.0),
            findings=tuple(finding for view in views for finding in view.findings),
            learning=any(view.learning for view in views),
        )

    def state_dict(self) -> StateDict:
        return {**self._memory, **{f"tail.{name}": one.tail.record() for name, one in self._watches.items()}}

    def _watch(self, camera: str) -> "_Watch":
        if camera not in self._watches:
            self._watches[camera] = _Watch(camera, Tail(1.0, *self._memory.get(f"tail.{camera}", ())))
            for watch in self._watches.values():
                share = _BUDGET_SHARE / len(self._watches)
                watch.tail.budget = share * self.scene.settings.false_alerts_per_day
        return self._watches[camera]


class _Watch:
    """One camera's score, and its incident."""

    def __init__(self, camera: str, tail: Tail) -> None:
        self.tail, self._incidents = tail, Incidents(f"flow-{camera}")
        self._level = self._score = self._highest = self._round = self._experience = 0.0
        self._seen_at, self._is_placed = -math.inf, False

    def see(self, now: float, particles: Particles) -> None:
        excess = particles.mass * np.clip(particles.force / particles.usual_speed - _BRISK, 0, _SPRINT)
        # Running stirs more of the picture than walking does, so the rise in mass counts too, by its root.
        usual = max(particles.usual_mass, _FEWEST)
        level = float(excess.sum()) / math.sqrt(usual * max(usual, float(particles.mass.sum()))) / _ALARM
        level *= particles.experience / (particles.experience + _YOUTH)
        before = self._level if now - self._seen_at < _FORGOTTEN else 0.0
        self._level = before + (level - before) * min(particles.elapsed / _SMOOTHING, 1 / 3)
        self._score = self._level / max(self.tail.threshold(), 1.0)
        self._seen_at, self._experience = now, particles.experience
        if self._score >= HOLD and excess.any():
            self._follow(now, [self._peak(particles, excess)])
        if not self._incidents.open:
            self._learn(particles.elapsed)

    def assessment(self, now: float) -> Assessment:
        self._follow(now, [])
        findings = tuple(map(self._worded, self._incidents.findings()))
        if now - self._seen_at >= _FORGOTTEN:
            return Assessment(findings=findings)
        return Assessment(self._score, findings, learning=self._experience < _LEARNING)

    def _follow(self, now: float, peaks: list[Peak]) -> None:
        for _ in self._incidents.follow(now, peaks):
            self.tail.alerted()

    def _learn(self, seconds: float) -> None:
        self._round, self._highest = self._round + seconds, max(self._highest, self._level)
        if self._round >= _ROUND:
            peaks = np.array([self._highest] if self._highest > TAIL_START else [])
            self.tail.learn(seconds=self._round, exposure=_CROWD * self._round, peaks=peaks)
            self._round = self._highest = 0.0

    def _peak(self, particles: Particles, excess: Numbers) -> Peak:
        place = 0j
        if particles.places is not None and (weights := excess * np.isfinite(particles.places)).any():
            place, self._is_placed = complex(np.average(np.nan_to_num(particles.places), None, weights)), True
        pace = 1 + float(np.average(particles.force / particles.usual_speed, None, particles.mass))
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

    def _worded(self, finding: Finding) -> Finding:
        """Flow tells neither how many people nor how far they reach."""
        return replace(finding, place=finding.place if self._is_placed else None, extent=None, people=None)
