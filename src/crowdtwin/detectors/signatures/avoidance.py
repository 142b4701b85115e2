"""Avoidance: a spot that people usually cross stays empty, while they bend round it on both sides.

For a disc (the core) round each cell, three distances walked are summed, in metres: `missing`, expected in
the core from its baseline share of the traffic nearby; `diverted`, by people whose earlier intent led into
it; and `bent`, round it, less the part that is all to one side.

    score = open_floor cbrt(missing diverted bent) / 8.5

`open_floor` is the core's baseline traffic per m² over that of its surroundings. The sums decay over 70 s,
and at once when the core is crossed.
"""

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.detectors.sampling.samples import leftward
from crowdtwin.detectors.signatures.frame import SampleFrame
from crowdtwin.detectors.signatures.signature import PeakDescription, Signature, ramp

# All tuned.
_CORE_RADII = (2.4, 3.5)  # m of radius
_SURROUNDINGS = 6.5  # m of radius
_WALKING = (0.3, 0.6)  # m/s
_MAX_SPEED = 1.6  # m/s, above which a walker counts no more
_ASIDE = (0.5, 2.0)  # m from the line that they were on
_BENDING = (0.15, 0.6)  # m/s of sideways change
_CLEARANCE = 0.8  # m at which people pass the core's rim
_CLEARANCE_SPREAD = 2.0  # m: its uncertainty
_TIME_CONSTANT = 70.0  # s
_CROSSING_DECAY = 2.4  # how fast the evidence fades, per radius walked inside the core
_MAX_OPEN_FLOOR = 1.1  # how much busier than its surroundings a core may count as
_PRIOR_TRAFFIC = 16.0  # m walked round a place, before its baseline counts
_SCORE_UNIT = 8.5  # m


class AvoidanceSignature(Signature):
    """Evidence is in metres walked, so that it counts passers-by whatever their pace."""

    name = "skirting"
    budget_share = 0.35
    precedence = 0.3

    def __init__(self, grid: FieldGrid) -> None:
        super().__init__(grid)
        self._cores = [_Core(grid, radius) for radius in _CORE_RADII]

    def scan(self, frame: SampleFrame) -> Numbers:
        pace = ramp(frame.speed, *_WALKING) * np.minimum(frame.speed, _MAX_SPEED) * frame.duration
        (around,) = frame.spread(_SURROUNDINGS, pace * frame.samples.people)
        frame.baseline.add("traffic", around)
        small, large = (core.scan(frame, pace, around) for core in self._cores)
        return np.maximum(small, large)

    def describe(self, cell: int) -> PeakDescription:
        core = max(self._cores, key=lambda core: core.score[cell])
        people = core.missing[cell] / (np.pi / 2 * core.radius)  # by the mean chord of a disc
        return PeakDescription(
            Kind.AVOIDANCE,
            "People are walking round an empty spot {place}: "
            "check for someone who has fallen, a spill or an object.",
            extent=core.radius,
            people=people,
            evidence=Comparison("crossing the spot", "people", people, 0.0),
        )


class _Core:
    """The evidence for an empty disc of one size round each cell, since it was last walked through."""

    def __init__(self, grid: FieldGrid, radius: float) -> None:
        self._grid = grid
        self.radius = radius
        self._sums = np.zeros((5, grid.size))
        self.missing = self._sums[0]
        self.score = np.zeros(grid.size)

    def scan(self, frame: SampleFrame, pace: Numbers, around: Numbers) -> Numbers:
        samples = frame.samples
        heading = frame.heading
        name = f"traffic within {self.radius} m"
        (inside,) = frame.spread(self.radius, pace * samples.people)
        frame.baseline.add(name, inside)
        share = frame.baseline[name] / (frame.baseline["traffic"] + _PRIOR_TRAFFIC)
        walked = pace * frame.unannounced

        missing, diverted, bent, east, north = self._sums
        missing += share * around
        aside = walked * ramp(abs(leftward(samples.drift, heading)), *_ASIDE)
        diverted += self._grid.spread(samples.place - samples.drift, self.radius, aside)[0]
        turn = leftward(samples.velocity - samples.intent, heading)
        bending = walked * ramp(abs(turn), *_BENDING)
        inward = 1j * heading * np.sign(turn)
        pivots = samples.place + inward * (self.radius + _CLEARANCE)
        self._sums[2:] += self._grid.spread(
            pivots, _CLEARANCE_SPREAD, bending, bending * inward.real, bending * inward.imag
        )
        self._sums *= np.exp(inside * (-_CROSSING_DECAY / self.radius) - frame.elapsed / _TIME_CONSTANT)

        # Bends to one side alone are a corner, and a core that is seldom crossed is an obstacle.
        cells = np.flatnonzero(missing * diverted * bent > 1)
        both_sides = bent[cells] - np.hypot(east[cells], north[cells])
        open_floor = np.minimum(share[cells] * (_SURROUNDINGS / self.radius) ** 2, _MAX_OPEN_FLOOR)
        self.score = np.zeros(self._grid.size)
        self.score[cells] = open_floor * np.cbrt(missing[cells] * diverted[cells] * both_sides) / _SCORE_UNIT
        return self.score
