"""Count points in polygons, quickly enough for every member of an ensemble."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Floats, Indices, Mask, Numbers, Records
from crowdtwin.sim.jit import f32, inlined, routine
from crowdtwin.sim.outlines import edges_of
from crowdtwin.sim.routes import EDGE, encloses

_SQUARES = 64  # along each side of the index
_SLACK = 0.01  # m round an edge, for rounding


class AreaIndex(NamedTuple):
    """For each square of a grid, the areas that reach into it. Kernels ask `entries_near` and `holds`."""

    edges: Records  # for each area and row of squares, those that reach into the row
    ends: Indices  # by area and row, in `edges`
    left: float
    bottom: float
    side: float
    starts: Indices  # by square
    areas: Indices  # by entry
    is_whole: Mask  # the square lies inside that area


class Areas:
    """Polygons that may overlap, or be empty. A point costs the same however many there are."""

    def __init__(self, shapes: Sequence[BaseGeometry]) -> None:
        self.shapes = np.array(shapes, object)
        outlines = [edges_of(shape) for shape in shapes]
        self._edges = np.concatenate([np.zeros(0, EDGE), *outlines])
        self._ends = np.cumsum([0, *map(len, outlines)])
        self._own_columns = np.arange(len(shapes))

    def count(self, x: ArrayLike, y: ArrayLike, weight: ArrayLike = 1.0) -> Numbers:
        """The weight of the points in each area. The last axis of the points becomes that of the areas."""
        return self._totals(_stacked(x, y, weight), self._own_columns, len(self.shapes))

    def contain(self, x: ArrayLike, y: ArrayLike) -> Mask:
        """[point, area]"""
        return self._totals(_stacked(x, y, 1.0)[..., None], self._own_columns, len(self.shapes)) > 0

    def cover(self, x: ArrayLike, y: ArrayLike, among: ArrayLike = True) -> Mask:
        """Whether each point is in any area, or in any of those that the mask `among` picks."""
        columns = np.full(len(self.shapes), among, np.intp) - 1
        return self._totals(_stacked(x, y, 1.0)[..., None], columns, 1)[..., 0] > 0

    def locate(self, x: ArrayLike, y: ArrayLike) -> Indices:
        """[point]: the first area that contains each point, or -1."""
        return _locate(self.index, np.array(x, np.float32), np.array(y, np.float32))

    def _totals(self, points: Floats, columns: Indices, width: int) -> Numbers:
        """Each area adds to its column, if that is not negative."""
        _, *leading, each = points.shape
        totals = np.zeros((math.prod(leading), width))
        if len(self.shapes):
            _count(self.index, columns, points.reshape(3, len(totals), each), totals)
        return totals.reshape(*leading, width)

    @cached_property
    def index(self) -> AreaIndex:
        left, bottom, right, top = np.nan_to_num(shapely.total_bounds([*self.shapes, shapely.Polygon()]))
        corner, side = (
            (float(left - 1), float(bottom - 1)),
            float(max(right - left, top - bottom) + 2) / _SQUARES,
        )
        square, area, is_whole = _squares_reached(self._edges, self._ends, *corner, side)
        order = square.argsort(kind="stable")
        starts = square[order].searchsorted(np.arange(_SQUARES**2 + 1))
        by_row = self._edges_by_row(corner[1], side)
        return AreaIndex(*by_row, *corner, side, starts, area[order], is_whole[order] > 0)

    def _edges_by_row(self, bottom: float, side: float) -> tuple[Records, Indices]:
        """A corridor past hundreds of doors has thousands of edges, of which few are level with a point."""
        heights = np.sort([self._edges["y"], self._edges["end_y"]], axis=0) - bottom
        low, high = ((heights + np.array([[-_SLACK], [_SLACK]])) / side).astype(np.intp)
        rows = high - low + 1
        edge = np.arange(len(self._edges)).repeat(rows)
        area = np.arange(len(self.shapes)).repeat(np.diff(self._ends))
        keys = (area * _SQUARES + low - rows.cumsum() + rows)[edge] + np.arange(len(edge))
        order = keys.argsort(kind="stable")
        return self._edges[edge[order]], keys[order].searchsorted(np.arange(len(self.shapes) * _SQUARES + 1))


@inlined
def entries_near(index: AreaIndex, x: float, y: float) -> tuple[int, int]:
    """The range of the entries whose areas may hold a point, which must be finite."""
    across = (x - index.left) / index.side
    up = (y - index.bottom) / index.side
    if not (0 <= across < _SQUARES and 0 <= up < _SQUARES):
        return 0, 0
    square = int(up) * _SQUARES + int(across)
    return index.starts[square], index.starts[square + 1]


@inlined
def holds(index: AreaIndex, entry: int, x: float, y: float) -> bool:
    """Whether the area `index.areas[entry]` holds a point that `entries_near` gave this entry for."""
    if index.is_whole[entry]:
        return True
    row = index.areas[entry] * _SQUARES + int((y - index.bottom) / index.side)
    return encloses(index.edges, index.ends[row], index.ends[row + 1], f32(x), f32(y))


def _stacked(x: ArrayLike, y: ArrayLike, weight: ArrayLike) -> Floats:
    """[x, y or weight, ...], broadcast together."""
    points = np.empty((3, *np.broadcast(x, y, weight).shape), np.float32)
    points[0] = x
    points[1] = y
    points[2] = weight
    return points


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


@inlined
def _squares_between(one: float, other: float, side: float) -> tuple[int, int]:
    return int((min(one, other) - _SLACK) / side), int((max(one, other) + _SLACK) / side) + 1


@routine
def _count(index: AreaIndex, columns: Indices, points: Floats, totals: Numbers) -> None:
    for row in range(points.shape[1]):
        for point in range(points.shape[2]):
            x, y = points[0, row, point], points[1, row, point]
            first, end = entries_near(index, x, y) if math.isfinite(x + y) else (0, 0)
            for entry in range(first, end):
                column = columns[index.areas[entry]]
                if column >= 0 and holds(index, entry, x, y):
                    totals[row, column] += points[2, row, point]


@routine
def _locate(index: AreaIndex, xs: Floats, ys: Floats) -> Indices:
    found = np.full(len(xs), -1)
    for point in range(len(xs)):
        x, y = xs[point], ys[point]
        first, end = entries_near(index, x, y) if math.isfinite(x + y) else (0, 0)
        for entry in range(first, end):
            if holds(index, entry, x, y):
                found[point] = index.areas[entry]
                break
    return found
