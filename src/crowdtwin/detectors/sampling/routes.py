"""The learned routes: what people who came this way did next at this place.

Each block of 2 m keeps, for eight directions of arrival, the person-seconds in which walkers had turned by
each of four angles to the left or right, or had slowed to under half their speed. For someone who has just
done one of these,

    share = those who did at least as much / (all who came this way + 10 s)
    familiar = ramp(share, 0.25, 0.45)

and that part of their turn or their braking is counted as intended. Bending round a gate, taking either
branch of a fork or joining a standing queue then leaves no residual.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Numbers, Points
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.place_table import PlaceTable
from crowdtwin.detectors.sampling.samples import length
from crowdtwin.sim.jit import inlined, routine
from crowdtwin.sim.plane import Plane

# All chosen.
_BLOCK = 2.0  # m
_DIRECTIONS = 8
_TURNS = (0.17, 0.44, 0.87, 1.57)  # rad: 10, 25, 50 and 90 degrees
_WALKING = 0.5  # m/s of intent, under which someone came from no direction
_RUNNING = 1.8  # m/s, from which no turn is put down to the route
_SLOWED = 0.5  # of the intended speed
_PRIOR_WEIGHT = 10.0  # person-seconds of going straight on, so that a seldom used way explains nothing
_FAMILIAR = (0.25, 0.45)  # under a half, so that both branches of a fork are

# The outcomes: straight on, then the turns to the left, those to the right, and braking.
_STRAIGHT = 0
_BRAKING = 1 + 2 * len(_TURNS)
_NO_ROUTE = -1


class Expectation(NamedTuple):
    intent: Points  # m/s, with the familiar part of each turn or stop
    familiar: Numbers  # 0 to 1
    choice: Indices  # what each person did, for `RouteModel.learn`


class RouteModel:
    def __init__(self, plane: Plane, memory: StateDict) -> None:
        self.table = PlaceTable(plane, _BLOCK, (_DIRECTIONS, _BRAKING + 1), memory)

    def expect(self, place: Points, earlier: Points, velocity: Points) -> Expectation:
        """The intents of people who have gone from the velocities `earlier` to `velocity`."""
        rows = self.table.rows(place)
        return Expectation(*_expect(self.table.learned, rows, earlier, velocity))

    def learn(self, choice: Indices, seconds: Numbers) -> None:
        """Count each person's choice for so many seconds."""
        _count(self.table.current.reshape(-1), choice, seconds)


@routine
def _expect(
    counts: NDArray[np.float32], rows: Indices, earlier: Points, velocity: Points
) -> tuple[Points, Numbers, Indices]:
    intent = earlier.copy()
    familiar = np.zeros(len(rows))
    choice = np.full(len(rows), _NO_ROUTE, np.intp)
    for person, row in enumerate(rows):
        before = length(earlier[person])
        speed = length(velocity[person])
        if before < _WALKING or speed >= _RUNNING:
            continue
        arrival = round(cmath.phase(earlier[person]) / (2 * math.pi) * _DIRECTIONS) % _DIRECTIONS
        turn = cmath.phase(velocity[person] * earlier[person].conjugate())
        first, end = _outcomes(turn, speed < _SLOWED * before)
        choice[person] = (row * _DIRECTIONS + arrival) * (_BRAKING + 1) + first
        if first == _STRAIGHT:
            continue
        as_much = everyone = 0.0
        for outcome in range(_BRAKING + 1):
            everyone += counts[row, arrival, outcome]
            as_much += counts[row, arrival, outcome] if first <= outcome < end else 0.0
        share = as_much / (everyone + _PRIOR_WEIGHT)
        familiar[person] = min(max((share - _FAMILIAR[0]) / (_FAMILIAR[1] - _FAMILIAR[0]), 0), 1)
        if first == _BRAKING:
            intent[person] += familiar[person] * (velocity[person] - earlier[person])
        else:
            intent[person] *= cmath.rect(1.0, familiar[person] * turn)
    return intent, familiar, choice


@inlined
def _outcomes(turn: float, has_slowed: bool) -> tuple[int, int]:
    """Someone's outcome, and the end of the range of those that go further the same way."""
    if has_slowed:
        return _BRAKING, _BRAKING + 1
    size = 0
    for angle in _TURNS:
        size += abs(turn) >= angle
    if size == 0:
        return _STRAIGHT, _STRAIGHT
    side = 0 if turn > 0 else len(_TURNS)
    return side + size, side + len(_TURNS) + 1


@routine
def _count(counts: NDArray[np.float32], choice: Indices, seconds: Numbers) -> None:
    for person in range(len(choice)):
        if choice[person] != _NO_ROUTE:
            counts[choice[person]] += seconds[person]
