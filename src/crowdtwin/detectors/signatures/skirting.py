"""Avoidance: a spot that people usually cross stays empty, while they bend round it on both sides."""

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.sampling.samples import leftward
from crowdtwin.detectors.scanning.grid import Grid
from crowdtwin.detectors.scanning.moment import Moment
from crowdtwin.detectors.signatures.signature import Reading, Signature, ramp

_CORES = (2.4, 3.5)  # m of radius
_SURROUNDINGS = 6.5
_WALKING = (0.3, 0.6)  # m/s
_BRISK = 1.6  # m/s, above which a walker counts no more
_ASIDE = (0.5, 2.0)  # m from the line that they were on
_BENDING = (0.15, 0.6)  # m/s of sideways change
_BERTH, _BERTH_SPREAD = 0.8, 2.0  # m at which people pass the core's rim, and its uncertainty
_MEMORY = 70.0  # s
_CLEARING = 2.4  # how fast the evidence fades, per radius walked inside the core
_MOST_OPEN = 1.1  # how much busier than its surroundings a core may count as
_PRIOR_TRAFFIC = 16.0  # m walked round a place, before its record counts
_UNIT = 8.5  # m


class Skirting(Signature):
    """Evidence is in metres walked, so that it counts passers-by whatever their pace."""

    name, budget_share, precedence = "skirting", 0.35, 0.3

    def __init__(self, grid: Grid) -> None:
        super().__init__(grid)
        self._cores = [_Core(grid, radius) for radius in _CORES]

    def scan(self, moment: Moment) -> Numbers:
        pace = ramp(moment.speed, *_WALKING) * np.minimum(moment.speed, _BRISK) * moment.duration
        (around,) = moment.spread(_SURROUNDINGS, pace * moment.samples.people)
        moment.usual.note("traffic", around)
        small, large = (core.scan(moment, pace, around) for core in self._cores)
        return np.maximum(small, large)

    def read(self, cell: int) -> Reading:
        core = max(self._cores, key=lambda core: core.score[cell])
        people = core.missing[cell] / (np.pi / 2 * core.radius)  # by the mean chord of a disc
        return Reading(
            Kind.AVOIDANCE,
            "People are walking round an empty spot {place}: "
            "check for someone who has fallen, a spill or an object.",
            extent=core.radius,
            people=people,
            evidence=Comparison("crossing the spot", "people", people, 0.0),
        )


class _Core:
    """The evidence for an empty disc of one size round each cell, since it was last walked through."""

    def __init__(self, grid: Grid, radius: float) -> None:
        self._grid, self.radius = grid, radius
        self._sums = np.zeros((5, grid.size))
        self.missing, self.score = self._sums[0], np.zeros(grid.size)

    def scan(self, moment: Moment, pace: Numbers, around: Numbers) -> Numbers:
        samples, heading, name = moment.samples, moment.heading, f"traffic within {self.radius} m"
        (inside,) = moment.spread(self.radius, pace * samples.people)
        moment.usual.note(name, inside)
        share = moment.usual[name] / (moment.usual["traffic"] + _PRIOR_TRAFFIC)
        walked = pace * moment.unannounced

        missing, diverted, bent, east, north = self._sums
        missing += share * around
        aside = walked * ramp(abs(leftward(samples.drift, heading)), *_ASIDE)
        diverted += self._grid.spread(samples.place - samples.drift, self.radius, aside)[0]
        turn = leftward(samples.velocity - samples.intent, heading)
        bending, inward = walked * ramp(abs(turn), *_BENDING), 1j * heading * np.sign(turn)
        pivots = samples.place + inward * (self.radius + _BERTH)
        self._sums[2:] += self._grid.spread(
            pivots, _BERTH_SPREAD, bending, bending * inward.real, bending * inward.imag
        )
        self._sums *= np.exp(inside * (-_CLEARING / self.radius) - moment.elapsed / _MEMORY)

        # Bends to one side alone are a corner, and a core that is seldom crossed is an obstacle.
        cells = np.flatnonzero(missing * diverted * bent > 1)
        both_sides = bent[cells] - np.hypot(east[cells], north[cells])
        open_floor = np.minimum(share[cells] * (_SURROUNDINGS / self.radius) ** 2, _MOST_OPEN)
        self.score = np.zeros(self._grid.size)
        self.score[cells] = open_floor * np.cbrt(missing[cells] * diverted[cells] * both_sides) / _UNIT
        return self.score
