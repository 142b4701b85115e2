"""Count points in polygons, quickly enough for every member of an ensemble."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Floats, Indices, Records
from crowdtwin.sim.jit import f32, routine
from crowdtwin.sim.outlines import edges_of
from crowdtwin.sim.routes import EDGE, encloses

_SQUARES = 64  # along each side of the index
_SLACK = 0.01  # m round an edge, for rounding


class _Index(NamedTuple):
    """For each square of a grid, the areas that reach into it."""

    left: float
    bottom: float
    side: float
    starts: Indices  # by square
    areas: Indices
    is_whole: NDArray[np.bool_]  # the square lies inside that area


class Areas:
    """Polygons that may overlap, or be empty. A point costs the same however many there are."""

    def __init__(self, shapes: Sequence[BaseGeometry]) -> None:
        self.shapes = np.array(shapes, object)
        outlines = [edges_of(shape) for shape in shapes]
        self._edges = np.concatenate([np.zeros(0, EDGE), *outlines])
        self._ends = np.cumsum([0, *map(len, outlines)])

    def count(self, x: ArrayLike, y: ArrayLike, weight: ArrayLike = 1.0) -> NDArray[np.float64]:
        """The weight of the points in each area. The last axis of the points becomes that of the areas."""
        return self._totals(np.broadcast_arrays(x, y, weight), np.arange(len(self.shapes)), len(self.shapes))

    def contain(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.bool_]:
        """[point, area]"""
        return self.count(np.asarray(x)[..., None], np.asarray(y)[..., None]) > 0

    def cover(self, x: ArrayLike, y: ArrayLike, among: ArrayLike = True) -> NDArray[np.bool_]:
        """Whether each point is in any area, or in any of those that the mask `among` picks."""
        points = [part[..., None] for part in np.broadcast_arrays(x, y, 1.0)]
        return self._totals(points, np.broadcast_to(among, self.shapes.shape) - 1, 1)[..., 0] > 0

    def locate(self, x: ArrayLike, y: ArrayLike) -> Indices:
        """[point]: the first area that contains each point, or -1."""
        return _locate(self._edges, self._ends, self._index, np.array(x, np.float32), np.array(y, np.float32))

    def _totals(self, points: Sequence[np.ndarray], columns: Indices, width: int) -> NDArray[np.float64]:
        """Each area adds to its column, if that is not negative."""
        *leading, each = points[0].shape
        rows = int(np.prod(leading))
        xs, ys, weights = (np.array(part, np.float32, order="C").reshape(rows, each) for part in points)
        totals = np.zeros((rows, width))
        _count(self._edges, self._ends, self._index, columns, xs, ys, weights, totals)
        return totals.reshape(*leading, width)

    @cached_property
    def _index(self) -> _Index:
        left, bottom, right, top = np.nan_to_num(shapely.total_bounds([*self.shapes, shapely.Polygon()]))
        corner, side = (
            (float(left - 1), float(bottom - 1)),
            float(max(right - left, top - bottom) + 2) / _SQUARES,
        )
        square, area, is_whole = _squares_reached(self._edges, self._ends, *corner, side)
        order = square.argsort(kind="stable")
        starts = square[order].searchsorted(np.arange(_SQUARES**2 + 1))
        return _Index(*corner, side, starts, area[order], is_whole[order] > 0)


@routine
def _squares_reached(edges: Records, ends: Indices, left: float, bottom: float, side: float) -> Indices:
    """[square, area or is_whole, pair]. A square that no edge comes near is all inside or all outside."""
    pairs = [(0, 0, 0)]  # numba makes no array of an empty list
    for area in range(len(ends) - 1):
        near_edge = np.zeros((_SQUARES, _SQUARES), np.bool_)
        first_row, end_row, first_column, end_column = _SQUARES, 0, _SQUARES, 0
        for edge in edges[ends[area] : ends[area + 1]]:
            low, high = _squares_between(edge.y - bottom, edge.end_y - bottom, side)
            start, end = _squares_between(edge.x - left, edge.x + edge.dx - left, side)
            near_edge[low:high, start:end] = True
            first_row, end_row = min(first_row, low), max(end_row, high)
            first_column, end_column = min(first_column, start), max(end_column, end)
        for row in range(first_row, end_row):
            for column in range(first_column, end_column):
                x, y = f32(left + (column + 0.5) * side), f32(bottom + (row + 0.5) * side)
                if near_edge[row, column] or encloses(edges, ends[area], ends[area + 1], x, y):
                    pairs.append((row * _SQUARES + column, area, 0 if near_edge[row, column] else 1))
    return np.array(pairs)[1:].T


@routine
def _squares_between(one: float, other: float, side: float) -> tuple[int, int]:
    return int((min(one, other) - _SLACK) / side), int((max(one, other) + _SLACK) / side) + 1


@routine
def _count(
    edges: Records,
    ends: Indices,
    index: _Index,
    columns: Indices,
    xs: Floats,
    ys: Floats,
    weights: Floats,
    totals: NDArray[np.float64],
) -> None:
    for row in range(len(xs)):
        for point in range(xs.shape[1]):
            x, y = xs[row, point], ys[row, point]
            across, up = (x - index.left) / index.side, (y - index.bottom) / index.side
            if not (0 <= across < _SQUARES and 0 <= up < _SQUARES):
                continue
            square = int(up) * _SQUARES + int(across)
            for entry in range(index.starts[square], index.starts[square + 1]):
                area = index.areas[entry]
                inside = index.is_whole[entry] or encloses(edges, ends[area], ends[area + 1], x, y)
                if inside and columns[area] >= 0:
                    totals[row, columns[area]] += weights[row, point]


@routine
def _locate(edges: Records, ends: Indices, index: _Index, xs: Floats, ys: Floats) -> Indices:
    found = np.full(len(xs), -1)
    for point in range(len(xs)):
        x, y = xs[point], ys[point]
        across, up = (x - index.left) / index.side, (y - index.bottom) / index.side
        if not (0 <= across < _SQUARES and 0 <= up < _SQUARES):
            continue
        square = int(up) * _SQUARES + int(across)
        for entry in range(index.starts[square], index.starts[square + 1]):
            area = index.areas[entry]
            if index.is_whole[entry] or encloses(edges, ends[area], ends[area + 1], x, y):
                found[point] = area
                break
    return found
