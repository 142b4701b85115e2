"""Anomaly: walkers change course together, in a pattern that no other signature describes.

With n the walkers within 5 m whose intent has changed by about 1 m/s, averaged over 1 s:

    score = poisson_llr(n, baseline) / 9

Its precedence is so low that any other signature at the same place names the incident.
"""

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.detectors.signatures.frame import SampleFrame
from crowdtwin.detectors.signatures.signature import (
    PeakDescription,
    Signature,
    poisson_llr,
    ramp,
    update_average,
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
    precedence = 0.01

    def __init__(self, grid: FieldGrid) -> None:
        super().__init__(grid)
        self._counts = np.zeros((2, grid.size))

    def scan(self, frame: SampleFrame) -> Numbers:
        # Stopping has its own signature, and a waiting crowd that sets off is no incident.
        walking = ramp(np.minimum(frame.speed, np.abs(frame.samples.intent)), *_WALKING)
        indicator = walking * ramp(np.abs(frame.change), *_CHANGED)
        people = frame.unannounced
        baseline = frame.baseline_share(self.name, indicator, prior=0.2)
        update_average(
            self._counts, frame.spread(_RADIUS, people * indicator, people * baseline), frame, _TIME_CONSTANT
        )
        return poisson_llr(self._counts[0], self._counts[1], floor=0.5) / _SCORE_UNIT

    def describe(self, cell: int) -> PeakDescription:
        people, baseline = self._counts[:, cell]
        return PeakDescription(
            Kind.ANOMALY,
            f"About {people:.0f} people have changed course at once {{place}}: look for the cause.",
            extent=_RADIUS,
            people=people,
            evidence=Comparison("changing course", "people", baseline, people),
        )
