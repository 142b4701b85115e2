"""Counterflow: a group runs against the stream. With the stream, it takes a larger one."""

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.sampling.samples import along
from crowdtwin.detectors.scanning.grid import Grid
from crowdtwin.detectors.scanning.moment import Moment
from crowdtwin.detectors.signatures.signature import Reading, Signature, blend, ramp, surprise

_RUNNING = (1.8, 2.3)  # m/s
_WALKING = (0.3, 0.6)
_GROUP = 4.5  # m of radius
_STREAM_MEMORY = 30.0  # s
_AGAINST = (0.15, -0.25)  # the mean cosine between the runner's way and those of the walkers
_WITH_THE_STREAM = 0.65  # what a runner counts for who is only in a hurry
_UNIT = 5.0  # nats


class Running(Signature):
    name, budget_share, precedence, reach, needs_habits = "running", 0.25, 1.5, 25.0, False

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        self._stream = np.zeros((3, grid.size))  # walkers, and the sum of their headings

    def scan(self, moment: Moment) -> Numbers:
        heading, people = moment.heading, moment.unannounced
        sign = ramp(moment.speed, *_RUNNING)
        walking = moment.samples.people * ramp(moment.speed, *_WALKING) * (1 - sign)
        usual = people * moment.usual_share(self.name, sign, prior=0.05)
        around = moment.spread(_GROUP, usual, walking, walking * heading.real, walking * heading.imag)
        self._usual = around[0]
        blend(self._stream, around[1:], moment, _STREAM_MEMORY)

        walkers, east, north = self._stream[:, moment.cells]
        against = ramp(along(east + 1j * north, heading) / (walkers + 0.1), *_AGAINST)
        runners = sign * people
        counted = heading * runners * (_WITH_THE_STREAM + (1 - _WITH_THE_STREAM) * against)
        self._count, self._against, east, north = moment.spread(
            _GROUP, runners, runners * against, counted.real, counted.imag
        )
        return surprise(np.sqrt(east**2 + north**2), self._usual, floor=0.2) / _UNIT

    def read(self, cell: int) -> Reading:
        people = self._count[cell]
        against = self._against[cell] > people / 2
        return Reading(
            Kind.COUNTERFLOW if against else Kind.ANOMALY,
            f"About {people:.0f} people are running {'against the stream' if against else 'together'} "
            "{place}: find out what they are running from or to.",
            extent=_GROUP,
            people=people,
            evidence=Comparison("running", "people", self._usual[cell], people),
        )
