"""Anomaly: walkers change course together, in a pattern that no other signature describes.

With n the walkers within 5 m whose intent has changed by about 1 m/s, a group counting as one:

    score = poisson_llr(n, baseline) / 9, averaged over 1 s

Its precedence is so low that any other signature at the same place names the incident.
"""

import math

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.detectors.signatures.frame import MIN_COUNT, NO_SCORES, CellScores, SampleFrame
from crowdtwin.detectors.signatures.signature import (
    PeakDescription,
    Signature,
    poisson_llr,
    ramp,
)

# All tuned.
_WALKING = (0.4, 0.7)  # m/s
_CHANGED = (0.7, 1.3)  # m/s
_RADIUS = 5.0  # m
_TIME_CONSTANT = 1.0  # s
_SCORE_UNIT = 9.0  # nats


class AnomalySignature(Signature):
    name = "swerving"
    budget_share = 0.1
    kinds = (Kind.ANOMALY,)
    precedence = 0.01

    def __init__(self, grid: FieldGrid) -> None:
        super().__init__(grid)
        self._average = np.zeros(grid.size)

    def scan(self, frame: SampleFrame) -> CellScores:
        # Stopping has its own signature, and a waiting crowd that sets off is no incident.
        walking = ramp(np.minimum(frame.speed, np.abs(frame.samples.intent)), *_WALKING)
        indicator = walking * ramp(np.abs(frame.change), *_CHANGED)
        frame.record(self.name, indicator)
        self._average *= math.exp(-frame.elapsed / _TIME_CONSTANT)
        decisions = frame.samples.decisions * frame.turn_weight
        if indicator @ decisions < MIN_COUNT:
            return NO_SCORES
        baseline = frame.baseline_share(self.name, prior=0.2)
        amounts = np.array([indicator * decisions, baseline * decisions, indicator * (frame.turn_weight > 0)])
        (cells, scores), self._sums = frame.scan(_RADIUS, amounts, _score)
        self._average[cells] -= math.expm1(-frame.duration / _TIME_CONSTANT) * scores
        return CellScores(cells, self._average[cells])

    def describe(self, row: int) -> PeakDescription:
        _, baseline, people = self._sums[:, row]
        return PeakDescription(
            Kind.ANOMALY,
            f"About {people:.0f} people have changed course at once {{place}}: look for the cause.",
            extent=_RADIUS,
            people=people,
            evidence=Comparison("changing course", "people", baseline, people),
        )


def _score(_: Indices, sums: Numbers) -> Numbers:
    return poisson_llr(sums[0], sums[1], 0.5) / _SCORE_UNIT
