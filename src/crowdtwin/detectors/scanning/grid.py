"""The grid that every field lies on, and the kernel that puts samples on it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crowdtwin.detectors.evidence import Numbers
from crowdtwin.detectors.sampling.samples import Vectors
from crowdtwin.sim.jit import kernel, scalar
from crowdtwin.sim.plane import Plane

CELL = 1.0  # m. The plane's origin is a whole number of metres, so a redrawn plan keeps the same cells.

_PEAKS_APART = 8.0  # m
_MOST_PEAKS = 100

Cells = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Grid:
    """A field is a flat array of the cells, row after row."""

    rows: int
    columns: int

    @classmethod
    def over(cls, plane: Plane) -> Self:
        return cls(math.ceil(plane.height / CELL), math.ceil(plane.width / CELL))

    @property
    def size(self) -> int:
        return self.rows * self.columns

    def cells(self, places: Vectors) -> Cells:
        """The cell of each place, or the nearest one."""
        row = np.minimum(np.maximum(places.imag / CELL, 0), self.rows - 1).astype(np.intp)
        column = np.minimum(np.maximum(places.real / CELL, 0), self.columns - 1).astype(np.intp)
        return row * self.columns + column

    def centres(self, cells: Cells) -> Vectors:
        row, column = np.divmod(cells, self.columns)
        return np.asarray((column + 0.5 + 1j * (row + 0.5)) * CELL, complex)

    def spread(self, places: Vectors, radius: float, *amounts: Numbers) -> Numbers:
        """One field for each array of amounts: in each cell, the sum over the samples within `radius`."""
        fields = np.zeros((len(amounts), self.rows, self.columns))
        _spread(fields, places, np.array(amounts), radius)
        return fields.reshape(-1, self.size)

    def beam(
        self, places: Vectors, towards: Vectors, reach: float, width: float, *amounts: Numbers
    ) -> Numbers:
        """One field for each array of amounts: in each cell, the sum over the samples that point at it.

        `towards` holds unit vectors, and `width` is the tangent of the angle by which they may miss.
        """
        fields = np.zeros((len(amounts), self.rows, self.columns))
        _beam(fields, places, towards, np.array(amounts), reach, width)
        return fields.reshape(-1, self.size)

    def disc(self, centre: complex, radius: float) -> Mask:
        inside: Mask = self.spread(np.array([centre], complex), radius, np.ones(1))[0] > 0
        return inside

    def peaks(self, field: Numbers, least: float) -> list[int]:
        """The cells in which a field is highest for some way around, and at least `least`."""
        cells = np.flatnonzero(field >= least)
        return (
            [int(cells[row]) for row in highest_apart(self.centres(cells), field[cells])]
            if len(cells)
            else []
        )


def highest_apart(places: Vectors, values: Numbers) -> list[int]:
    """The rows of the highest values, leaving out any that lies close to a higher one."""
    rows, chosen = np.argsort(-values, kind="stable"), list[int]()
    while len(rows) and len(chosen) < _MOST_PEAKS:
        chosen.append(int(rows[0]))
        rows = rows[abs(places[rows] - places[rows[0]]) > _PEAKS_APART]
    return chosen


def footprint(radius: float) -> float:
    """The area in m² over which `Grid.spread` counts a sample: divide by it for a density."""
    return 0.75 * math.pi * radius**2


@scalar
def _weight(squared_share: float) -> float:
    """The kernel: 1 over the inner half of a disc's area, and falling to 0 at its rim."""
    return min(2 - 2 * squared_share, 1.0)


@scalar
def _span(middle: float, radius: float, cells: int) -> tuple[int, int]:
    """The cells along one axis whose centres lie within `radius`."""
    first, end = (middle - radius) / CELL + 0.5, (middle + radius) / CELL + 0.5
    return int(min(max(first, 0), cells)), int(min(max(end, 0), cells))


@scalar
def _is_blank(amounts: Numbers, sample: int) -> bool:
    total = 0.0
    for channel in range(len(amounts)):
        total += abs(amounts[channel, sample])
    return total == 0


@kernel
def _spread(fields: Numbers, places: Vectors, amounts: Numbers, radius: float) -> None:
    for sample in range(len(places)):
        if _is_blank(amounts, sample):
            continue
        x, y = places[sample].real, places[sample].imag
        bottom, top = _span(y, radius, fields.shape[1])
        left, right = _span(x, radius, fields.shape[2])
        for row in range(bottom, top):
            for column in range(left, right):
                dx, dy = (column + 0.5) * CELL - x, (row + 0.5) * CELL - y
                weight = _weight((dx * dx + dy * dy) / (radius * radius))
                if weight > 0:
                    for channel in range(len(fields)):
                        fields[channel, row, column] += weight * amounts[channel, sample]


@kernel
def _beam(
    fields: Numbers, places: Vectors, towards: Vectors, amounts: Numbers, reach: float, width: float
) -> None:
    for sample in range(len(places)):
        if _is_blank(amounts, sample):
            continue
        x, y, way = places[sample].real, places[sample].imag, towards[sample]
        bottom, top = _span(y, reach, fields.shape[1])
        left, right = _span(x, reach, fields.shape[2])
        for row in range(bottom, top):
            for column in range(left, right):
                dx, dy = (column + 0.5) * CELL - x, (row + 0.5) * CELL - y
                ahead, aside = dx * way.real + dy * way.imag, dy * way.real - dx * way.imag
                if ahead <= 0:
                    continue
                miss = aside / (CELL + width * ahead)
                weight = min(_weight((dx * dx + dy * dy) / (reach * reach)), 1 - miss * miss)
                if weight > 0:
                    for channel in range(len(fields)):
                        fields[channel, row, column] += weight * amounts[channel, sample]
