"""Find where doors are from their symbols."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from shapely.geometry.base import BaseGeometry

from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.drafting.shapes import (
    SNAP,
    Shape,
    edges_of,
    filled,
    is_area,
    is_outline,
    long_axis,
    made_valid,
    parts_of,
)

# The numbers below are chosen, not fitted.
MIN_DOOR_WIDTH = 0.55  # m
DEPTH = 0.5  # m to each side of a threshold that may be its wall

_USUAL_WIDTH = 1.0  # m, of a door that is only a point
_TOUCHING = 0.05  # m
_PANES = 0.15  # m between the lines of one window or sliding door
_MAX_SLIDING = 3.0  # m


def doorways(shapes: Sequence[Shape], edges: shapely.STRtree) -> Iterator[Shape]:
    """Each door as a line across its opening, or an exit as its area. `edges` are of walls and rooms."""
    for strokes in _symbols(shapes, _TOUCHING):
        first = strokes[0]
        drawing = shapely.GeometryCollection([stroke.geometry for stroke in strokes])
        hull = drawing.convex_hull.simplify(SNAP)
        if isinstance(hull, shapely.Point):
            yield replace(first, geometry=_along(edges, hull))
        elif not hull.area:
            yield replace(first, geometry=hull)
        elif first.role is Role.EXIT and (area := _exit_area(strokes, hull)):
            yield replace(first, geometry=area)
        else:
            yield replace(first, geometry=_threshold(hull, drawing, edges))


def flat_symbols(shapes: Sequence[Shape]) -> Iterator[BaseGeometry]:
    """The line along each symbol that could be a sliding door."""
    for strokes in _symbols(shapes, _PANES):
        hull = shapely.GeometryCollection([stroke.geometry for stroke in strokes]).convex_hull.simplify(SNAP)
        axis, depth = long_axis(hull) if hull.area else (hull, 0)
        if depth < DEPTH and MIN_DOOR_WIDTH <= axis.length <= _MAX_SLIDING:
            yield axis


def opening_of(threshold: BaseGeometry) -> BaseGeometry:
    """What a door cuts out of a wall that was drawn through it."""
    return threshold.buffer(DEPTH, cap_style="flat")


def sides_of(threshold: BaseGeometry) -> list[BaseGeometry]:
    """A point to its right, and one to its left."""
    (x0, y0), (x1, y1) = shapely.get_coordinates(threshold)[[0, -1]]
    right = np.array([y1 - y0, x0 - x1]) / threshold.length * (DEPTH + 0.1)
    return [shapely.Point(np.array([x0 + x1, y0 + y1]) / 2 + side * right) for side in (1, -1)]


def _symbols(shapes: Sequence[Shape], reach: float) -> list[list[Shape]]:
    """The strokes of one block make a symbol, as do loose strokes within reach of each other."""
    geometries = np.array([shape.geometry for shape in shapes], object)
    loose = np.array([s.group is None and not s.name and not is_area(s.geometry) for s in shapes], bool)
    pairs = shapely.STRtree(geometries).query(geometries, "dwithin", reach)
    pairs = pairs[:, loose[pairs].all(axis=0)]
    touching = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(shapes),) * 2)
    symbols = defaultdict(list)
    for shape, cluster in zip(shapes, connected_components(touching, directed=False)[1], strict=True):
        symbols[(None, cluster) if shape.group is None else (shape.group, None)].append(shape)
    return list(symbols.values())


def _exit_area(strokes: Sequence[Shape], hull: BaseGeometry) -> BaseGeometry | None:
    only = strokes[0].geometry
    if len(strokes) == 1 and is_area(only):
        return made_valid(only)
    if len(strokes) == 1 and is_outline(only):
        return made_valid(shapely.Polygon(only.coords))
    lines = parts_of([stroke.geometry for stroke in strokes], 1)
    return hull if filled(shapely.polygonize([shapely.union_all(lines)])).area > hull.area / 2 else None


def _threshold(hull: BaseGeometry, drawing: BaseGeometry, edges: shapely.STRtree) -> BaseGeometry:
    """Of a swing's straight sides, the one from jamb to jamb. The leaf is drawn, and that side is not."""
    axis, depth = long_axis(hull)
    sides = [side for side in edges_of(hull.boundary) if side.length >= MIN_DOOR_WIDTH]
    if depth < MIN_DOOR_WIDTH or not sides:
        return axis
    inked = drawing.buffer(_TOUCHING)

    def unlikeness(side: BaseGeometry) -> float:
        _, from_walls = edges.query_nearest(
            shapely.get_parts(side.boundary), return_distance=True, all_matches=False
        )
        return float(from_walls.sum() + DEPTH * inked.contains(side.centroid))

    return min(sides, key=unlikeness)


def _along(edges: shapely.STRtree, point: BaseGeometry) -> BaseGeometry:
    """A door of the usual width, in the wall nearest to a point."""
    near = edges.geometries[np.sort(edges.query(point, "dwithin", 2 * DEPTH))]
    sides = [side for side in near if side.length]
    ends = shapely.get_coordinates(min(sides, key=point.distance)) if sides else np.array([[0, 0], [1, 0]])
    half = (ends[1] - ends[0]) / np.hypot(*(ends[1] - ends[0])) * _USUAL_WIDTH / 2
    return shapely.LineString(shapely.get_coordinates(point) + np.array([-half, half]))
