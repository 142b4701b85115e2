"""The grid that every field lies on, and the kernel that puts samples on it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely

from crowdtwin.base.arrays import Indices, Numbers, Points
from crowdtwin.sim.jit import at, kernel, on_stack, pasted, routine, scalar
from crowdtwin.sim.plane import Plane

CELL = 1.0  # m. The plane's origin is a whole number of metres, so a redrawn plan keeps the same cells.

# The rest are chosen.
_RUN = 8  # cells along x that are kept or left out together, and fill one vector
NOWHERE = 0  # the cell of places that the grid leaves out. Nothing is spread on its run.
_SMALL_PLANE = 40_000  # cells, up to which all are kept
_FLOOR_MARGIN = 7.0  # m from the floor within which the middle of a run is kept: 3 m and half a run


_PEAK_SEPARATION = 8.0  # m
_MAX_PEAKS = 100


@dataclass(frozen=True, eq=False)
class FieldGrid:
    """A field is a flat array of the cells on and beside the floor, so it costs by the floor's area."""

    runs: Indices  # [row, run along x]: its first cell, or NOWHERE

    @classmethod
    def over(cls, plane: Plane, floor: shapely.Geometry | None = None) -> Self:
        kept = np.ones((math.ceil(plane.height / CELL), math.ceil(plane.width / CELL / _RUN)), bool)
        if floor is not None and kept.size * _RUN > _SMALL_PLANE:
            row, run = np.indices(kept.shape) + 0.5
            kept &= shapely.contains_xy(
                shapely.buffer(floor, _FLOOR_MARGIN, quad_segs=2), run * _RUN * CELL, row * CELL
            )
        return cls(kept * kept.cumsum().reshape(kept.shape) * _RUN)

    @cached_property
    def size(self) -> int:
        return int(self.runs.max()) + _RUN

    def cells(self, places: Points) -> Indices:
        """The cell of each place, or the nearest one in the plane."""
        return _cells(self.runs, places.ravel()).reshape(places.shape)

    def centres(self, cells: Indices) -> Points:
        run, offset = np.divmod(cells, _RUN)
        return np.asarray(self._run_starts[run] + offset * CELL, complex)

    def window(self, x: float, y: float, reach: float) -> tuple[complex, Indices]:
        """The cells within `reach` of a point along each axis: their outer corner, and [row, column]."""
        centre = np.array([x, y]) / CELL
        ends = (self.runs.shape[1] * _RUN, len(self.runs))
        left, bottom = np.floor(centre - reach / CELL).clip(0, ends).astype(int).tolist()
        right, top = np.ceil(centre + reach / CELL).clip(0, ends).astype(int).tolist()
        places = (np.arange(left, right) + 0.5 + 1j * (np.arange(bottom, top)[:, None] + 0.5)) * CELL
        return complex(left, bottom) * CELL, self.cells(places.astype(complex))

    def spread(self, places: Points, radius: float, *amounts: Numbers) -> Numbers:
        """One field for each array of amounts: in each cell, the sum over the samples within `radius`."""
        fields = np.zeros((len(amounts), self.size))
        self.add(fields, places, radius, *amounts)
        return fields

    def add(self, fields: Numbers, places: Points, radius: float, *amounts: Numbers) -> None:
        """Like `spread`, but onto `fields`."""
        _spread(fields, self.runs, places, np.array(amounts, float), radius)

    def beam(self, places: Points, towards: Points, reach: float, width: float, *amounts: Numbers) -> Numbers:
        """One field for each array of amounts: in each cell, the sum over the samples that point at it.

        `towards` holds unit vectors, and `width` is the tangent of the angle by which they may miss.
        """
        fields = np.zeros((len(amounts), self.size))
        _beam(fields, self.runs, places, towards, np.array(amounts), reach, width)
        return fields

    def disc(self, centre: complex, radius: float) -> Indices:
        _, cells = self.window(centre.real, centre.imag, radius)
        return np.extract((abs(self.centres(cells) - centre) < radius) & (cells != NOWHERE), cells)

    def peaks(self, field: Numbers, minimum: float) -> list[int]:
        """The cells that hold a field's local maxima of at least `minimum`."""
        cells = np.flatnonzero(field >= minimum)
        return (
            [int(cells[row]) for row in suppress_non_maxima(self.centres(cells), field[cells])]
            if len(cells)
            else []
        )

    @cached_property
    def _run_starts(self) -> Points:
        """The centre of each run's first cell."""
        row, run = np.nonzero(self.runs)
        return np.append(0, (run * _RUN + 0.5 + 1j * (row + 0.5)) * CELL)


def suppress_non_maxima(places: Points, values: Numbers) -> list[int]:
    """Non-maximum suppression: the rows of the highest values, less any that is close to a higher one."""
    rows = np.argsort(-values, kind="stable")
    chosen = list[int]()
    while len(rows) and len(chosen) < _MAX_PEAKS:
        chosen.append(int(rows[0]))
        rows = rows[abs(places[rows] - places[rows[0]]) > _PEAK_SEPARATION]
    return chosen


def footprint(radius: float) -> float:
    """The area in m² over which `FieldGrid.spread` counts a sample: divide by it for a density."""
    return 0.75 * math.pi * radius**2


@routine
def _cells(runs: Indices, places: Points) -> Indices:
    cells = np.empty(len(places), np.intp)
    for index, place in enumerate(places):
        row = int(min(max(place.imag / CELL, 0), runs.shape[0] - 1))
        column = int(min(max(place.real / CELL, 0), runs.shape[1] * _RUN - 1))
        first = runs[row, column // _RUN]
        cells[index] = NOWHERE if first == NOWHERE else first + column % _RUN
    return cells


@scalar
def disc_weight(squared_share: float) -> float:
    """The kernel: 1 over the inner half of a disc's area, and falling to 0 at its rim."""
    return max(min(2 - 2 * squared_share, 1.0), 0.0)


@scalar
def _span(middle: float, radius: float, cells: int) -> tuple[int, int]:
    """The cells along one axis whose centres lie within `radius`."""
    first = (middle - radius) / CELL + 0.5
    end = (middle + radius) / CELL + 0.5
    return int(min(max(first, 0), cells)), int(min(max(end, 0), cells))


@scalar
def _is_blank(amounts: Numbers, sample: int) -> bool:
    total = 0.0
    for channel in range(len(amounts)):
        total += abs(amounts[channel, sample])
    return total == 0


@pasted
def _add(fields: Numbers, first: int, weights: Numbers, amounts: Numbers, sample: int) -> None:
    """Add a sample's amounts to one run. They are read before any is written, so that it vectorises."""
    sums = on_stack(_RUN, np.float64)
    for channel in range(len(fields) if first != NOWHERE else 0):
        amount = amounts[at(channel), at(sample)]
        for lane in range(_RUN):
            sums[lane] = fields[at(channel), at(first) + at(lane)] + weights[lane] * amount
        for lane in range(_RUN):
            fields[at(channel), at(first) + at(lane)] = sums[lane]


@kernel
def _spread(fields: Numbers, runs: Indices, places: Points, amounts: Numbers, radius: float) -> None:
    weights = on_stack(_RUN, np.float64)
    for sample in range(len(places)):
        if _is_blank(amounts, sample):
            continue
        x, y = places[sample].real, places[sample].imag
        bottom, top = _span(y, radius, runs.shape[0])
        left, right = _span(x, radius, runs.shape[1] * _RUN)
        for run in range(left // _RUN, (right + _RUN - 1) // _RUN):
            for row in range(bottom, top):
                for lane in range(_RUN):
                    dx, dy = (run * _RUN + lane + 0.5) * CELL - x, (row + 0.5) * CELL - y
                    weights[lane] = disc_weight((dx * dx + dy * dy) / (radius * radius))
                _add(fields, runs[at(row), at(run)], weights, amounts, sample)


@kernel
def _beam(
    fields: Numbers,
    runs: Indices,
    places: Points,
    towards: Points,
    amounts: Numbers,
    reach: float,
    width: float,
) -> None:
    weights = on_stack(_RUN, np.float64)
    for sample in range(len(places)):
        if _is_blank(amounts, sample):
            continue
        x, y = places[sample].real, places[sample].imag
        way = towards[sample]
        bottom, top = _span(y, reach, runs.shape[0])
        left, right = _span(x, reach, runs.shape[1] * _RUN)
        for run in range(left // _RUN, (right + _RUN - 1) // _RUN):
            for row in range(bottom, top):
                for lane in range(_RUN):
                    dx, dy = (run * _RUN + lane + 0.5) * CELL - x, (row + 0.5) * CELL - y
                    ahead = dx * way.real + dy * way.imag
                    aside = dy * way.real - dx * way.imag
                    miss = aside / (CELL + width * abs(ahead))
                    weight = min(
                        disc_weight((dx * dx + dy * dy) / (reach * reach)), max(1 - miss * miss, 0.0)
                    )
                    weights[lane] = weight if ahead > 0 else 0.0
                _add(fields, runs[at(row), at(run)], weights, amounts, sample)
