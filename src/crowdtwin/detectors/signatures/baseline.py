"""The baseline at each place: exponentially decaying sums over past weeks, without the incidents.

sum <- sum 0.5^(seconds / half-life) + amounts of the window before, in cells without an incident
"""

from collections import defaultdict
from functools import partial

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.grid import NOWHERE, FieldGrid
from crowdtwin.sim.plane import Plane

_HALF_LIFE = 14 * 86_400.0  # s; chosen
_PREFIX = "place."


class FieldBaseline:
    """Named fields. Amounts are held back for one window, since an incident begins before it is found."""

    def __init__(self, plane: Plane, grid: FieldGrid, memory: StateDict) -> None:
        self._plane = plane
        self._grid = grid
        self._blank = partial(np.zeros, self._grid.size)
        self._sums: defaultdict[str, Numbers] = defaultdict(self._blank)
        self._current: defaultdict[str, Numbers] = defaultdict(self._blank)
        self._pending: dict[str, Numbers] = {}
        if "x" in memory:
            self._load_state(memory)

    def __getitem__(self, name: str) -> Numbers:
        return self._sums[name]

    def add(self, name: str, amounts: Numbers) -> None:
        self._current[name] += amounts

    def end_window(self, seconds: float, incident_free: Mask) -> None:
        """Learn the window before this one, in the cells that no incident has touched since it began."""
        for field in self._sums.values():
            field *= 0.5 ** (seconds / _HALF_LIFE)
        for name, amounts in self._pending.items():
            self._sums[name] += amounts * incident_free
        self._pending = {name: amounts * incident_free for name, amounts in self._current.items()}
        self._current.clear()

    def state_dict(self) -> StateDict:
        cells = np.flatnonzero(sum(self._sums.values(), self._blank()))
        centres = self._grid.centres(cells)
        x, y, storey = self._plane.to_plan(centres.real, centres.imag)
        sums = {_PREFIX + name: field[cells] for name, field in self._sums.items()}
        return {"x": x, "y": y, "storey": storey, "storeys": np.array(self._plane.storeys), **sums}

    def _load_state(self, memory: StateDict) -> None:
        """Places that the plan no longer has are dropped."""
        plane = self._plane
        indices = [plane.storeys.index(name) if name in plane.storeys else -1 for name in memory["storeys"]]
        storey = np.array(indices)[memory["storey"]]
        x, y = plane.from_plan(memory["x"], memory["y"], storey)
        kept = (storey >= 0) & (x // plane.storey_width == storey) & (y >= 0) & (y < plane.height)
        cells = self._grid.cells(x + 1j * y)
        kept &= cells != NOWHERE
        for name, values in memory.items():
            if name.startswith(_PREFIX):
                self._sums[name.removeprefix(_PREFIX)][cells[kept]] = values[kept]
