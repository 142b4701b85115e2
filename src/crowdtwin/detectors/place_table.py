"""What has been seen at each place: exponentially decaying sums over past weeks, without the incidents.

sum <- sum 0.5^(seconds / half-life) + amounts of the window before, in blocks without an incident
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Points
from crowdtwin.base.state import StateDict
from crowdtwin.sim.jit import routine
from crowdtwin.sim.plane import Plane

HALF_LIFE = 14 * 86_400.0  # s; chosen

_LEARNED, _PENDING, _CURRENT = range(3)


class PlaceTable:
    """An array of sums for each square block of the plane in which somebody has been.

    Amounts are held back for one window, since an incident begins before it is found.

    Args:
        plane: the site's.
        side: of a block, in metres.
        shape: of one block's sums.
        memory: empty, or what `state_dict` gave, perhaps for an earlier drawing of the site.
    """

    def __init__(self, plane: Plane, side: float, shape: tuple[int, ...], memory: StateDict) -> None:
        self._plane = plane
        self._side = side
        self._rows = np.full((math.ceil(plane.height / side), math.ceil(plane.width / side)), -1, np.int32)
        self._centres: Points = np.zeros(0, complex)  # of the rows in use
        self._sums = np.zeros((3, 0, *shape), np.float32)
        if memory:
            kept, places = places_in_plane(plane, memory)
            rows = self.rows(places[kept])
            np.add.at(self.learned, rows, memory["sums"][kept])

    @property
    def learned(self) -> NDArray[np.float32]:
        """[row, ...]. A call of `rows` may replace it."""
        return self._sums[_LEARNED, : len(self._centres)]

    @property
    def current(self) -> NDArray[np.float32]:
        """Likewise for the present window, to add to."""
        return self._sums[_CURRENT, : len(self._centres)]

    def rows(self, places: Points) -> Indices:
        """The row of each place's block, or of the nearest block in the plane."""
        rows, new = _rows(self._rows, places, self._side, len(self._centres))
        if len(new):
            self._centres = np.append(self._centres, new)
            if len(self._centres) > (room := self._sums.shape[1]):
                sums = np.zeros((3, len(self._centres) * 5 // 4, *self._sums.shape[2:]), np.float32)
                sums[:, :room] = self._sums
                self._sums = sums
        return rows

    def end_window(self, seconds: float, is_incident_free: Callable[[Points], Mask]) -> None:
        """Learn the window before this one, in the blocks that no incident has touched since it began."""
        sums = self._sums[:, : len(self._centres)]
        sums[_PENDING:, ~is_incident_free(self._centres)] = 0
        sums[_LEARNED] *= 0.5 ** (seconds / HALF_LIFE)
        sums[_LEARNED] += sums[_PENDING]
        sums[_PENDING] = sums[_CURRENT]
        sums[_CURRENT] = 0

    def forget(self, is_outdated: Callable[[Points], Mask]) -> None:
        self.learned[is_outdated(self._centres)] = 0

    def state_dict(self) -> StateDict:
        return {**places_in_plan(self._plane, self._centres), "sums": self.learned.copy()}


def places_in_plan(plane: Plane, places: Points) -> StateDict:
    """Points of the plane as they are stored, so that they survive a redrawn plan."""
    x, y, storey = plane.to_plan(places.real, places.imag)
    return {"x": x, "y": y, "storey": storey, "storeys": np.array(plane.storeys)}


def places_in_plane(plane: Plane, memory: StateDict) -> tuple[Mask, Points]:
    """Which of the stored places the plane still has, and where they are in it."""
    indices = [plane.storeys.index(name) if name in plane.storeys else -1 for name in memory["storeys"]]
    storey = np.array(indices)[memory["storey"]]
    x, y = plane.from_plan(memory["x"], memory["y"], storey)
    kept = (storey >= 0) & (x // plane.storey_width == storey) & (y >= 0) & (y < plane.height)
    return kept, x + 1j * y


@routine
def _rows(index: NDArray[np.int32], places: Points, side: float, used: int) -> tuple[Indices, Points]:
    """Also gives rows to new blocks, and returns their centres."""
    rows = np.empty(len(places), np.intp)
    new = np.empty(len(places), np.complex128)
    count = 0
    for sample, place in enumerate(places):
        up = int(min(max(place.imag / side, 0), index.shape[0] - 1))
        across = int(min(max(place.real / side, 0), index.shape[1] - 1))
        if index[up, across] < 0:
            index[up, across] = used + count
            new[count] = complex(across + 0.5, up + 0.5) * side
            count += 1
        rows[sample] = index[up, across]
    return rows, new[:count]
