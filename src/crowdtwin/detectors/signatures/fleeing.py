"""Dispersal: an unexplained force drives people outward, to a run."""

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind, Severity
from crowdtwin.detectors.sampling.samples import along
from crowdtwin.detectors.scanning.moment import Moment
from crowdtwin.detectors.signatures.signature import Reading, Signature, ramp, surprise

_RUNNING = (1.5, 2.2)  # m/s
_DRIVEN = (0.5, 1.2)  # m/s of unexplained gain along the way that they run
_REACH, _WIDTH = 15.0, 0.5  # m and tangent of the fan behind a runner in which the cause may lie
_SURROUNDINGS = 5.0  # m
_UNIT = 3.5  # nats


class Fleeing(Signature):
    name, budget_share, precedence, reach, needs_habits = "fleeing", 0.1, 1.5, 25.0, False

    def scan(self, moment: Moment) -> Numbers:
        samples, heading = moment.samples, moment.heading
        sign = ramp(moment.speed, *_RUNNING) * ramp(along(moment.change, heading), *_DRIVEN)
        # People hurry for a scheduled train, but a schedule must not hide a panic: they count half.
        people = (samples.people + moment.unannounced) / 2
        fleeing = sign * people
        self._count, east, north = self.grid.beam(
            samples.place, -heading, _REACH, _WIDTH, fleeing, fleeing * heading.real, fleeing * heading.imag
        )
        (self._usual,) = moment.spread(
            _SURROUNDINGS, people * moment.usual_share(self.name, sign, prior=0.03)
        )
        # A group that runs one way counts half as much as people who scatter.
        scattering = self._count - np.sqrt(east**2 + north**2) / 2
        return surprise(scattering, self._usual, floor=0.3) / _UNIT

    def read(self, cell: int) -> Reading:
        people = self._count[cell]
        return Reading(
            Kind.DISPERSAL,
            f"About {people:.0f} people are fleeing from one spot {{place}}: "
            "look for the cause now, and keep the ways out clear.",
            extent=_REACH / 2,
            people=people,
            evidence=Comparison("running away", "people", self._usual[cell], people),
            severity=Severity.CRITICAL,
        )
