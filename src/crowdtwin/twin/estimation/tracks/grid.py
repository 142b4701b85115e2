"""A coarse grid over the plane, for what the twin learns of places."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.sim.jit import brief, inlined
from crowdtwin.sim.plane import Plane


class MetreGrid:
    """Cells of 1 m². The plane's origin is a whole number, so they stay put when a plan is redrawn."""

    def __init__(self, plane: Plane) -> None:
        self._plane = plane
        self._columns = math.ceil(plane.width)
        self._rows = math.ceil(plane.height)
        self.shape = self._rows, self._columns
        self.count = self._columns * self._rows

    def at(self, x: Numbers, y: Numbers) -> Indices:
        """[point]: its cell, or the nearest."""
        return _cells(self.shape, np.array((x, y), float))

    def centres(self, cells: Indices) -> tuple[Numbers, Numbers]:
        row, column = np.divmod(cells.astype(float), self._columns)
        return column + 0.5, row + 0.5

    def stored(self, name: str, cells: Indices) -> dict[str, NDArray[Any]]:
        """Cells as plan coordinates, for the twin's memory."""
        x, y, storey = self._plane.to_plan(*self.centres(cells))
        return {f"{name}_x": x, f"{name}_y": y, f"{name}_storey": np.array(self._plane.storeys)[storey]}

    def restored(self, name: str, memory: StateDict) -> tuple[Indices, Mask]:
        """The cells that `stored` wrote and that are still on the plan, and which of them those are."""
        matches = memory[f"{name}_storey"][:, None] == np.array(self._plane.storeys)
        x, y = self._plane.from_plan(memory[f"{name}_x"], memory[f"{name}_y"], 0)
        kept = (
            matches.any(axis=1)
            & (x > 0)
            & (x < self._plane.storey_width)
            & (y > 0)
            & (y < self._plane.height)
        )
        return self.at(x + matches.argmax(axis=1) * self._plane.storey_width, y)[kept], kept


@inlined
def cell_at(shape: tuple[int, int], x: float, y: float) -> int:
    """`MetreGrid.at` for one point, in a kernel."""
    rows, columns = shape
    return int(min(max(y, 0), rows - 1)) * columns + int(min(max(x, 0), columns - 1))


@brief
def _cells(shape: tuple[int, int], points: Numbers) -> Indices:
    cells = np.empty(points.shape[1], np.intp)
    for point in range(len(cells)):
        cells[point] = cell_at(shape, points[0, point], points[1, point])
    return cells
