"""Anomaly: walkers change course together, in no shape that has a name."""

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.scanning.grid import Grid
from crowdtwin.detectors.scanning.moment import Moment
from crowdtwin.detectors.signatures.signature import Reading, Signature, blend, ramp, surprise

_WALKING = (0.4, 0.7)  # m/s
_CHANGED = (0.7, 1.3)  # m/s
_RADIUS = 5.0  # m
_MEMORY = 1.0  # s
_UNIT = 9.0  # nats


class Swerving(Signature):
    name, budget_share, precedence = "swerving", 0.1, 0.01

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        self._counts = np.zeros((2, grid.size))

    def scan(self, moment: Moment) -> Numbers:
        # Stopping has its own signature, and a waiting crowd that sets off is no incident.
        walking = ramp(np.minimum(moment.speed, np.abs(moment.samples.intent)), *_WALKING)
        sign, people = walking * ramp(np.abs(moment.change), *_CHANGED), moment.unannounced
        usual = moment.usual_share(self.name, sign, prior=0.2)
        blend(self._counts, moment.spread(_RADIUS, people * sign, people * usual), moment, _MEMORY)
        return surprise(self._counts[0], self._counts[1], floor=0.5) / _UNIT

    def read(self, cell: int) -> Reading:
        people, usual = self._counts[:, cell]
        return Reading(
            Kind.ANOMALY,
            f"About {people:.0f} people have changed course at once {{place}}: look for the cause.",
            extent=_RADIUS,
            people=people,
            evidence=Comparison("changing course", "people", usual, people),
        )
