"""How many people are expected to have just stopped near a scheduled door, given who has walked there.

Each block of 4 m keeps, for each phase of the schedule and eight directions of walking, the metres walked and
the person-seconds spent just stopped. With T = 40 s, the mean time for which someone counts as just stopped:

    rate = (person-seconds / T + 1) / (metres + 10)              stops a metre
    expected <- expected exp(-seconds / T) + rate metres walked

So on a platform those who come to wait are expected to stop, one by one as they spread out, and those who
leave a train are not. Elsewhere people often stop in bursts, as at a lift or a crossing, and no rate is kept.
"""

import math

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.evidence import Phase
from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.detectors.place_table import PlaceTable
from crowdtwin.detectors.sampling.samples import Samples
from crowdtwin.sim.jit import routine
from crowdtwin.sim.plane import Plane

# All chosen.
_BLOCK = 4.0  # m
_DIRECTIONS = 8
_TIME_CONSTANT = 40.0  # s
_PRIOR_METRES = 10.0  # in which one person stops: about the rate on a platform

_METRES, _STOPS = range(2)


class StopRates:
    def __init__(self, plane: Plane, grid: FieldGrid, memory: StateDict) -> None:
        self.table = PlaceTable(plane, _BLOCK, (len(Phase) - 1, _DIRECTIONS, 2), memory)
        self.expected = np.zeros(grid.size)  # people, in each cell

    def age(self, seconds: float) -> None:
        self.expected *= math.exp(-seconds / _TIME_CONSTANT)

    def update(self, samples: Samples, cells: Indices, *, walked: Numbers, stopped: Numbers) -> None:
        """Take a frame in which each sample `walked` so many metres, or was just `stopped` for so many s."""
        scheduled = (samples.phase != Phase.ORDINARY.value).nonzero()[0]
        rows = self.table.rows(samples.place[scheduled])
        _update(
            self.table.learned,
            self.table.current,
            (scheduled, rows, samples.phase, cells),
            samples.last_heading,
            walked,
            stopped,
            self.expected,
        )


@routine
def _update(
    learned: NDArray[np.float32],
    current: NDArray[np.float32],
    indices: tuple[Indices, Indices, Indices, Indices],
    heading: Numbers,
    walked: Numbers,
    stopped: Numbers,
    expected: Numbers,
) -> None:
    scheduled, rows, phases, cells = indices
    for index, sample in enumerate(scheduled):
        row = rows[index]
        phase = phases[sample] - 1
        way = round(heading[sample] / (2 * math.pi) * _DIRECTIONS) % _DIRECTIONS
        current[row, phase, way, _METRES] += walked[sample]
        current[row, phase, way, _STOPS] += stopped[sample] / _TIME_CONSTANT
        seen = learned[row, phase, way]
        expected[cells[sample]] += walked[sample] * (seen[_STOPS] + 1) / (seen[_METRES] + _PRIOR_METRES)
