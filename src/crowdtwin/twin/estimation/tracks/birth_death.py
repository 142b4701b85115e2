"""Where tracks begin and end, which tells an arrival from a return and a departure from an occlusion.

Births, losses and recoveries are counted in cells of 1 m², and summed over the 9 m² round a point:

    birth rate = 0.002 + births / (9 m² (seconds observed + 30 s))    per m² and s
    P(a lost person is still there) = (recovered + 5 p) / (lost + 5)

where p is the same ratio over the whole site, with 0.45 as its prior mean.
"""

import numpy as np

from crowdtwin.base.arrays import Floats, Indices, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.sim.jit import brief
from crowdtwin.twin.estimation.tracks.grid import MetreGrid

_BORN, _LOST, _FOUND = range(3)

# All chosen.
_PRIOR_SHARE = 0.45  # under a half: a twin that knows nothing does not count someone who has vanished
_PRIOR_LOSSES = 5.0  # the weight of a prior, in lost tracks
_MIN_BIRTH_RATE = 0.002  # for each m² and s
_PRIOR_SECONDS = 30.0
_RECENT_SECONDS = 7200.0  # of tracking, after which all that was learned counts half


class BirthDeathModel:
    def __init__(self, cells: MetreGrid, memory: StateDict) -> None:
        self._cells = cells
        self._counts = np.zeros((3, cells.count), np.float32)
        self._seconds = float(memory.get("turnover_seconds", 0))
        if "turnover" in memory:
            restored, kept = cells.restored("turnover", memory)
            self._counts[:, restored] = memory["turnover"][:, kept]
        self._totals = self._counts.sum(axis=1, dtype=float)

    @property
    def births(self) -> float:
        return float(self._totals[_BORN])

    def survival_probability(self, x: Numbers, y: Numbers) -> Numbers:
        """The probability that people lost at these points are still on the site."""
        anywhere = (self._totals[_FOUND] + _PRIOR_SHARE * _PRIOR_LOSSES) / (
            self._totals[_LOST] + _PRIOR_LOSSES
        )
        _, lost, found = self._near(x, y)
        chance = (found + anywhere * _PRIOR_LOSSES) / (lost + _PRIOR_LOSSES)
        return np.asarray(np.minimum(np.maximum(chance, 0.05), 0.95))

    def birth_rate(self, x: Numbers, y: Numbers) -> Numbers:
        """New tracks for each m² and s at these points, whoever they proved to be.

        An occluded person has to explain a new track better than this rate does. Were it that of arrivals
        alone, it would be near zero at the edge of a view however busy, and each track that began there
        would take away someone who is still far inside.
        """
        rate: Numbers = _MIN_BIRTH_RATE + self._near(x, y)[_BORN] / 9 / (self._seconds + _PRIOR_SECONDS)
        return rate

    def note_time(self, seconds: float) -> None:
        self._seconds += seconds
        if self._seconds > 2 * _RECENT_SECONDS:
            self._counts /= 2
            self._totals /= 2
            self._seconds /= 2

    def note_born(self, x: Numbers, y: Numbers) -> None:
        self._note(_BORN, x, y)

    def note_lost(self, x: Numbers, y: Numbers) -> None:
        self._note(_LOST, x, y)

    def note_found(self, x: Numbers, y: Numbers) -> None:
        """Count recoveries, at the points where these people had been lost."""
        self._note(_FOUND, x, y)

    def state_dict(self) -> StateDict:
        cells = np.flatnonzero(self._counts.any(axis=0))
        counts = {"turnover": self._counts[:, cells], "turnover_seconds": np.array(self._seconds)}
        return counts | self._cells.stored("turnover", cells)

    def _note(self, kind: int, x: Numbers, y: Numbers) -> None:
        np.add.at(self._counts[kind], self._cells.at(x, y), 1)
        self._totals[kind] += len(x)

    def _near(self, x: Numbers, y: Numbers) -> Numbers:
        """[kind, point]: counts over the 9 m² round each point."""
        return _sums_around(self._counts, self._cells.at(x, y), self._cells.shape[1])


@brief
def _sums_around(counts: Floats, cells: Indices, columns: int) -> Numbers:
    sums = np.zeros((len(counts), len(cells)))
    for point, cell in enumerate(cells):
        for step in range(9):
            near = min(max(cell + (step // 3 - 1) * columns + step % 3 - 1, 0), counts.shape[1] - 1)
            for kind in range(len(counts)):
                sums[kind, point] += counts[kind, near]
    return sums
