"""Avoidance: a spot that people usually cross stays empty, while they bend round it on both sides.

For a disc (the core) round each cell, three distances walked are summed, in metres: `missing`, expected in
the core from its baseline share of the traffic nearby; `diverted`, by people whose earlier intent led into
it; and `bent`, round it, less the part that is all to one side, and less what is usual there, as at a pillar.

    enough = min(missed / 3, 1) min(bent / max(1.5, 0.12 missing), 1)
    score = open_floor enough cbrt(missing diverted bent) / 8.5

`open_floor` is the core's baseline traffic per m² over that of its surroundings, and `missed` is
`missing` in people. A stream jostles in proportion to its size, so a larger one must bend more. A group
counts as one walker, and someone who wanders about bends round nothing. The sums decay over 70 s, and at once
when the core is crossed. A core that holds a queue or waiting people, where that is usual, does not score.
"""

import math

import numpy as np

from crowdtwin.base.arrays import Indices, Numbers, Points
from crowdtwin.detectors.evidence import Phase
from crowdtwin.detectors.findings import Comparison, Kind
from crowdtwin.detectors.grid import FieldGrid, footprint
from crowdtwin.detectors.signatures.baseline import KERNEL_RADIUS
from crowdtwin.detectors.signatures.frame import NO_SCORES, CellScores, SampleFrame
from crowdtwin.detectors.signatures.signature import PeakDescription, Signature, ramp
from crowdtwin.sim.jit import routine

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

# All chosen.
_WANDERING = (18.0, 9.0)  # m lately walked in curves; a detour round one spot takes up to 9
_MISSED = 3.0  # people: a spot stays empty by chance once in 20 times that so many are expected
_BOTH_SIDES = 1.5  # m: a step on each side
_JOSTLING = 0.12  # m bent for each m missing; a train's crowd at the simulated station gives about 0.05
_WHILE_UNDER_WAY = 0.65  # the weight of a scheduled crowd, whose course differs from one entry to the next
_OCCUPIED = (2.0, 0.7)  # people in the core, times the share who usually stand there
_MIN_PRODUCT = 8.0  # m³, under which the score is too small to matter
_MEAN_CHORD = math.pi / 2  # of a disc, in radii
_MAX_AGE = 10.0  # time constants, after which the sums are scaled back
_TRAFFIC = ("traffic", *(f"traffic within {radius} m" for radius in _CORE_RADII))  # stored names
_BENDS = "bends"  # likewise
_MISSING, _DIVERTED, _BENT, _EAST, _NORTH = range(5)


class AvoidanceSignature(Signature):
    """Evidence is in metres walked, so that it counts passers-by whatever their pace."""

    name = "skirting"
    budget_share = 0.35
    kinds = (Kind.AVOIDANCE,)
    precedence = 0.3

    def __init__(self, grid: FieldGrid) -> None:
        super().__init__(grid)
        # Each core's sums since it was last walked through, times `_gain`. Raising that stands for their
        # decay, so a frame costs nothing in the cells that nobody is near.
        self._sums = np.zeros((len(_CORE_RADII), 5, grid.size))
        self._gain = 1.0
        self._walked = np.zeros((1 + len(_CORE_RADII), grid.size))  # in this frame: round, and in each core
        self._scores = np.zeros(grid.size)
        self._best_core = np.zeros(grid.size, np.intp)

    def scan(self, frame: SampleFrame) -> CellScores:
        samples = frame.samples
        grid = self.grid
        self._age(frame.elapsed)
        pace = ramp(frame.speed, *_WALKING) * np.minimum(frame.speed, _MAX_SPEED) * frame.exposure
        passing = pace * self._gain * frame.turn_weight * ramp(samples.wandering, *_WANDERING)
        passing[samples.phase == Phase.UNDER_WAY.value] *= _WHILE_UNDER_WAY
        aside, inward, bends = _bends(
            samples.velocity - samples.intent, samples.drift, frame.heading, passing
        )
        bound_for = samples.place - samples.drift
        # Nobody walks round a spot that lies behind a wall. Those who do not bend need no line of sight.
        spots = samples.place + inward * (bends[0] > 0) * (_CORE_RADII[0] + _CLEARANCE)
        bends[:, frame.walls.between(samples.place, spots)] = 0
        grid.add(self._walked[:1], samples.place, _SURROUNDINGS, pace)
        for core, radius in enumerate(_CORE_RADII):
            pivots = samples.place + inward * (radius + _CLEARANCE)
            grid.add(self._walked[core + 1 : core + 2], samples.place, radius, pace)
            grid.add(self._sums[core, _DIVERTED:_BENT], bound_for, radius, aside)
            grid.add(self._sums[core, _BENT:], pivots, _CLEARANCE_SPREAD, *bends)
        grid.add(frame.baseline.current(_BENDS)[None], spots, _CLEARANCE_SPREAD, bends[0] / self._gain)
        usual = tuple(frame.baseline[name] for name in (*_TRAFFIC, _BENDS))
        current = tuple(frame.baseline.current(name) for name in _TRAFFIC)
        self._cells = _update(
            self._sums, self._gain, self._walked, usual, current, self._scores, self._best_core
        )
        if not len(self._cells):
            return NO_SCORES
        waiting = frame.fields.density[self._cells] * frame.baseline.standing_share(self._cells)
        free = ramp(waiting * footprint(KERNEL_RADIUS), *_OCCUPIED)
        return CellScores(self._cells, self._scores[self._cells] * free)

    def describe(self, row: int) -> PeakDescription:
        cell = self._cells[row]
        core = self._best_core[cell]
        people = self._sums[core, _MISSING, cell] / self._gain / (_MEAN_CHORD * _CORE_RADII[core])
        return PeakDescription(
            Kind.AVOIDANCE,
            "People are walking round an empty spot {place}: "
            "check for someone who has fallen, a spill or an object.",
            extent=_CORE_RADII[core],
            people=people,
            evidence=Comparison("crossing the spot", "people", people, 0.0),
        )

    def _age(self, seconds: float) -> None:
        self._gain *= math.exp(min(seconds / _TIME_CONSTANT, 2 * _MAX_AGE))
        if self._gain > math.exp(_MAX_AGE):
            self._sums /= self._gain
            self._sums[abs(self._sums) < 1e-9] = 0  # denormal numbers are slow
            self._gain = 1.0


@routine
def _bends(
    change: Points, drift: Points, heading: Points, walked: Numbers
) -> tuple[Numbers, Points, Numbers]:
    """Metres walked aside; unit vectors into each bend; and metres walked in it, plain and along those."""
    aside = walked * ramp(np.abs((drift * np.conj(heading)).imag), *_ASIDE)
    turn = (change * np.conj(heading)).imag
    inward = 1j * heading * np.sign(turn)
    bends = np.empty((3, len(walked)))
    bends[0] = walked * ramp(np.abs(turn), *_BENDING)
    bends[1] = bends[0] * inward.real
    bends[2] = bends[0] * inward.imag
    return aside, inward, bends


@routine
def _update(
    sums: Numbers,
    gain: float,
    walked: Numbers,
    usual: tuple[Numbers, ...],
    current: tuple[Numbers, ...],
    scores: Numbers,
    best_core: Indices,
) -> Indices:
    """Move `walked` into the sums and the baselines, update the scores, and return the cells with one."""
    usual_around = usual[0]
    usual_bends = usual[-1]
    current_around = current[0]
    active = np.empty(len(scores), np.intp)
    count = 0
    cell: int | np.intp
    for cell in range(len(scores)):
        if walked[0, cell] or scores[cell]:
            current_around[cell] += walked[0, cell]
            scores[cell] = 0
            active[count] = cell
            count += 1
    active = active[:count]
    for core, radius in enumerate(_CORE_RADII):
        own = sums[core]
        usual_inside = usual[core + 1]
        current_inside = current[core + 1]
        for cell in active:
            share = usual_inside[cell] / (usual_around[cell] + _PRIOR_TRAFFIC)
            own[_MISSING, cell] += gain * share * walked[0, cell]
            inside = walked[core + 1, cell]
            if inside > 0:
                current_inside[cell] += inside
                walked[core + 1, cell] = 0
                kept = math.exp(-_CROSSING_DECAY * inside / radius)
                for channel in range(len(own)):
                    own[channel, cell] *= kept
            product = own[_MISSING, cell] * own[_DIVERTED, cell] * gain**-3
            if product * own[_BENT, cell] < _MIN_PRODUCT:
                continue
            missing = own[_MISSING, cell]
            # Bends to one side alone may be a corner, and a core that is seldom crossed is an obstacle.
            both_sides = own[_BENT, cell] - math.hypot(own[_EAST, cell], own[_NORTH, cell])
            usual_bent = missing * usual_bends[cell] / usual_inside[cell]
            bent = max(both_sides, 0) * max(1 - usual_bent / own[_BENT, cell], 0)
            open_floor = min(share * (_SURROUNDINGS / radius) ** 2, _MAX_OPEN_FLOOR)
            score = open_floor * (product * bent) ** (1 / 3) / _SCORE_UNIT
            score *= min(missing / gain / (_MEAN_CHORD * radius) / _MISSED, 1)
            score *= min(bent / max(_BOTH_SIDES * gain, _JOSTLING * missing), 1)
            if score > scores[cell]:
                scores[cell] = score
                best_core[cell] = core
    count = 0
    for cell in active:
        walked[0, cell] = 0
        active[count] = cell
        count += scores[cell] > 0
    return active[:count].copy()
