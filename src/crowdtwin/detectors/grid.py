"""The grid that every field lies on, and the kernel that puts samples on it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numba
import numpy as np
import shapely
from llvmlite import ir

from crowdtwin.base.arrays import Indices, Mask, Numbers, Points
from crowdtwin.sim.jit import at, kernel, routine, scalar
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
            shapely.prepare(floor)
            kept &= shapely.dwithin(floor, shapely.points(run * _RUN * CELL, row * CELL), _FLOOR_MARGIN)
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

    def sums_at(self, cells: Indices, places: Points, radius: float, amounts: Numbers) -> Numbers:
        """[amount, cell]: what `spread` gives in some cells. It passes over the samples far from them all."""
        near = _is_near(self.runs, self.centres(cells), places, radius)
        return self.spread(places[near], radius, *amounts.compress(near, axis=1)).take(cells, axis=1)

    def gather(self, field: Numbers, cells: Indices, radius: float) -> Numbers:
        """What `spread` would give in these cells, for samples at the centres of a field's cells."""
        return _gather(field, self.runs, self.centres(cells), radius)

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


@routine
def _is_near(runs: Indices, centres: Points, places: Points, reach: float) -> Mask:
    """Which places are in or beside a square of side `reach` that holds a centre."""
    rows = int(runs.shape[0] * CELL / reach) + 1
    columns = int(runs.shape[1] * _RUN * CELL / reach) + 1
    marked = np.zeros((rows + 2, columns + 2), np.bool_)
    for centre in centres:
        for step in range(9):
            marked[int(centre.imag / reach) + step // 3, int(centre.real / reach) + step % 3] = True
    is_near = np.empty(len(places), np.bool_)
    for sample, place in enumerate(places):
        row = int(min(max(place.imag / reach, 0), rows - 1))
        column = int(min(max(place.real / reach, 0), columns - 1))
        is_near[sample] = marked[row + 1, column + 1]
    return is_near


@scalar
def disc_weight(squared_share: float) -> float:
    """The kernel: 1 over the inner half of a disc's area, and falling to 0 at its rim."""
    return max(min(2 - 2 * squared_share, 1.0), 0.0)


@scalar
def beam_weight(dx: float, dy: float, way: complex, reach: float, width: float) -> float:
    """The kernel of a fan from a sample along the unit vector `way`, at an offset from the sample."""
    ahead = dx * way.real + dy * way.imag
    aside = dy * way.real - dx * way.imag
    if ahead <= 0 or abs(aside) >= CELL + width * ahead:
        return 0.0
    miss = aside / (CELL + width * ahead)
    return min(disc_weight((dx * dx + dy * dy) / (reach * reach)), 1 - miss * miss)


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


def _vector_add(_: Any, field: Any, first: Any, dx: Any, level: Any, slope: Any, amount: Any) -> Any:
    """In one vector, which numba does not make of so short a loop, and which is three times as fast:

    for lane in range(_RUN):
        field[first + lane] += amount * min(max(level - slope * (dx + lane * CELL) ** 2, 0), 1)
    """
    vector = ir.VectorType(ir.DoubleType(), _RUN)
    zero = vector([0.0] * _RUN)
    one = vector([1.0] * _RUN)

    def emit(context: Any, build: Any, signature: Any, values: Any) -> Any:
        def repeated(value: Any) -> Any:
            lanes = ir.VectorType(ir.IntType(32), _RUN)([0] * _RUN)
            return build.shuffle_vector(build.insert_element(zero, value, ir.IntType(32)(0)), zero, lanes)

        field, first = values[:2]
        dx, level, slope, amount = map(repeated, values[2:])
        dx = build.fadd(dx, vector([lane * CELL for lane in range(_RUN)]))
        weight = build.fsub(level, build.fmul(slope, build.fmul(dx, dx)))
        weight = build.select(build.fcmp_ordered(">", weight, zero), weight, zero)
        weight = build.select(build.fcmp_ordered("<", weight, one), weight, one)
        start = build.gep(context.make_array(signature.args[0])(context, build, field).data, [first])
        run = build.bitcast(start, vector.as_pointer())
        build.store(build.fadd(build.load(run, align=8), build.fmul(weight, amount)), run, align=8)
        return context.get_dummy_value()

    return numba.types.none(field, first, dx, level, slope, amount), emit


_add_to_run = numba.extending.intrinsic(_vector_add)


@kernel
def _spread(fields: Numbers, runs: Indices, places: Points, amounts: Numbers, radius: float) -> None:
    """Add `disc_weight` times each amount. The rows of `fields` must be contiguous."""
    slope = 2 / radius**2
    for sample in range(len(places)):
        if _is_blank(amounts, sample):
            continue
        x, y = places[sample].real, places[sample].imag
        bottom, top = _span(y, radius, runs.shape[0])
        left, right = _span(x, radius, runs.shape[1] * _RUN)
        for channel in range(len(fields)):
            amount = amounts[at(channel), at(sample)]
            for run in range(left // _RUN, (right + _RUN - 1) // _RUN):
                dx = (run * _RUN + 0.5) * CELL - x
                for row in range(bottom, top):
                    level = 2 - slope * ((row + 0.5) * CELL - y) ** 2
                    if runs[at(row), at(run)] != NOWHERE:
                        _add_to_run(fields[at(channel)], runs[at(row), at(run)], dx, level, slope, amount)


@routine
def _gather(field: Numbers, runs: Indices, centres: Points, radius: float) -> Numbers:
    sums = np.zeros(len(centres))
    for index, centre in enumerate(centres):
        bottom, top = _span(centre.imag, radius, runs.shape[0])
        left, right = _span(centre.real, radius, runs.shape[1] * _RUN)
        for row in range(bottom, top):
            for column in range(left, right):
                first = runs[row, column // _RUN]
                if first != NOWHERE:
                    dx = (column + 0.5) * CELL - centre.real
                    dy = (row + 0.5) * CELL - centre.imag
                    sums[index] += disc_weight((dx * dx + dy * dy) / radius**2) * field[first + column % _RUN]
    return sums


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
    for sample in range(len(places)):
        if _is_blank(amounts, sample):
            continue
        x, y = places[sample].real, places[sample].imag
        way = towards[sample]
        bottom, top = _span(y, reach, runs.shape[0])
        left, right = _span(x, reach, runs.shape[1] * _RUN)
        for row in range(bottom, top):
            for column in range(left, right):
                first = runs[at(row), at(column // _RUN)]
                weight = beam_weight((column + 0.5) * CELL - x, (row + 0.5) * CELL - y, way, reach, width)
                if weight > 0 and first != NOWHERE:
                    for channel in range(len(fields)):
                        fields[channel, first + column % _RUN] += weight * amounts[channel, sample]
