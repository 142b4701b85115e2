"""Count points in polygons, quickly enough for every member of an ensemble."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.sim.jit import Records, routine
from crowdtwin.sim.outlines import edges_of
from crowdtwin.sim.routes import EDGE, encloses


class Areas:
    """Polygons that may overlap, or be empty."""

    def __init__(self, shapes: Sequence[BaseGeometry]) -> None:
        self.shapes = np.array(shapes, object)
        outlines = [edges_of(shape) for shape in shapes]
        self._edges = np.concatenate([np.zeros(0, EDGE), *outlines])
        self._ends = np.cumsum([0, *map(len, outlines)])
        self._bounds = shapely.bounds(self.shapes).reshape(-1, 4)

    def count(self, x: ArrayLike, y: ArrayLike, weight: ArrayLike = 1.0) -> NDArray[np.float64]:
        """The weight of the points in each area. The last axis of the points becomes that of the areas."""
        columns = np.broadcast_arrays(x, y, weight)
        *leading, points = columns[0].shape
        rows = int(np.prod(leading))
        xs, ys, weights = (
            np.array(column, np.float32, order="C").reshape(rows, points) for column in columns
        )
        return _count(self._edges, self._ends, self._bounds, xs, ys, weights).reshape(
            *leading, len(self.shapes)
        )

    def contain(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.bool_]:
        """[point, area]"""
        return self.count(np.asarray(x)[..., None], np.asarray(y)[..., None]) > 0


@routine
def _count(
    edges: Records,
    ends: NDArray[np.int64],
    bounds: NDArray[np.float64],
    xs: NDArray[np.float32],
    ys: NDArray[np.float32],
    weights: NDArray[np.float32],
) -> NDArray[np.float64]:
    totals = np.zeros((len(xs), len(bounds)))
    for row in range(len(xs)):
        for area in range(len(bounds)):
            left, bottom, right, top = bounds[area, 0], bounds[area, 1], bounds[area, 2], bounds[area, 3]
            for point in range(xs.shape[1]):
                x, y = xs[row, point], ys[row, point]
                near = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
                if near and encloses(edges, ends[area], ends[area + 1], x, y):
                    totals[row, area] += weights[row, point]
    return totals
