"""The outlines of areas, and the points beside their corners at which routes bend."""

import math
from itertools import pairwise

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers, Records
from crowdtwin.sim.crowd import NO_GOAL
from crowdtwin.sim.routes import EDGE, NO_LINK, NODE

# The constants of this module are chosen.
_MIN_GAP = 0.3  # m: anything narrower is walled up
_PRECISION = 1e-3  # m
_MAX_CLOSE_CORNERS = 20_000  # pairs within a gap of each other
_JAG_STEPS = (0.004, 0.036, 0.1)  # m, together less than half a gap
_CORNER_OFFSETS = (0.45, 0.3, 0.2, 0.1, 0.03)  # m from a corner to its node: the first with room is taken
_WIDE_TURNS = np.arange(0.5, 4.1, 0.5)  # m from a corner at which a crowd may pass it
_NODE_SPACING = 0.6  # of that offset: on a finely drawn curve, closer nodes are merged
_MANY_CORNERS = 2000
_TILE = 32.0  # m
_TILE_MARGIN = 2.0  # m
_ASIDE = 0.01  # m: a node exactly in a door would be on neither side of it


class Tiles:
    """Parts of a large shape, cut out when first needed: an overlay costs by all the corners given to it."""

    def __init__(self, area: BaseGeometry) -> None:
        self._area = area
        self._is_large = shapely.get_num_coordinates(area) > _MANY_CORNERS
        self._parts: dict[tuple[int, ...], BaseGeometry] = {}

    def near(self, shape: BaseGeometry) -> BaseGeometry:
        """All of the area that is on a shape or within _TILE_MARGIN of it, and some more."""
        if shape.is_empty or not self._is_large:
            return self._area
        left, bottom, right, top = (edge / _TILE for edge in shape.bounds)
        key = math.floor(left), math.floor(bottom), math.ceil(right), math.ceil(top)
        if key not in self._parts:
            bounds = np.array(key) * _TILE + np.array([-1, -1, 1, 1]) * _TILE_MARGIN
            self._parts[key] = _without_lower_dimensions(self._area.intersection(shapely.box(*bounds)))
        return self._parts[key]


def _without_lower_dimensions(shape: BaseGeometry) -> BaseGeometry:
    """A box that only touches a shape leaves lines or points, and a mixture of kinds has no boundary."""
    if shape.geom_type != "GeometryCollection":
        return shape
    parts = shapely.get_parts(shape)
    return shapely.union_all(parts[shapely.get_dimensions(parts) == shapely.get_dimensions(shape)])


def without_slits(floor: BaseGeometry) -> BaseGeometry:
    """The floor less every gap that a body cannot pass, so that no route leads through one."""
    half = _MIN_GAP / 2
    floor = without_jags(floor)
    floor = _rooms(shapely.difference(floor, _pinches(floor), grid_size=_PRECISION))
    opened = floor.buffer(-half, join_style="mitre").buffer(half, join_style="mitre")
    return _rooms(shapely.intersection(opened, floor, grid_size=_PRECISION)).simplify(2 * _PRECISION)


def without_jags(floor: BaseGeometry) -> BaseGeometry:
    """The floor less its narrowest notches, if it has thousands of them.

    The cost of an offset grows with the square of the corners within its reach, so it is made in steps.
    """
    if shapely.get_num_coordinates(floor) < _MAX_CLOSE_CORNERS**0.5:
        return floor
    corners, back, ahead = (
        np.concatenate(parts) for parts in zip(*map(_jutting, rings_of(floor)), strict=True)
    )
    sharp = KDTree(corners[(back * ahead).sum(axis=1) > -0.5])  # turns of over 60 degrees
    if sharp.count_neighbors(sharp, _MIN_GAP) < _MAX_CLOSE_CORNERS:
        return floor
    for step in _JAG_STEPS:
        floor = floor.buffer(-step, join_style="mitre", mitre_limit=1.5)
        floor = floor.simplify(2 * _PRECISION, preserve_topology=False)
    return floor.buffer(sum(_JAG_STEPS), join_style="mitre", mitre_limit=1.5)


def _rooms(area: BaseGeometry) -> BaseGeometry:
    """An area without the lines and crumbs that rounding leaves."""
    return shapely.union_all([part for part in shapely.get_parts(area) if part.area > _MIN_GAP**2 / 4])


def _pinches(floor: BaseGeometry) -> BaseGeometry:
    """Bars across the places where a corner comes too near to another wall."""
    if not (rings := rings_of(floor)):
        return shapely.Polygon()
    corners = np.asarray(shapely.points(np.concatenate([_jutting(ring)[0] for ring in rings])))
    ends = np.concatenate([np.stack([ring[:-1], ring[1:]], 1) for ring in rings])
    tree = shapely.STRtree(np.asarray(shapely.linestrings(ends)))
    corner, wall = tree.query(corners, "dwithin", _MIN_GAP - _PRECISION)
    bars = np.asarray(shapely.shortest_line(corners[corner], tree.geometries[wall]))
    bars = bars[shapely.length(bars) > _PRECISION]
    middles = shapely.centroid(bars)
    room = tree.query_nearest(middles, return_distance=True, all_matches=False)[1]
    shapely.prepare(floor)
    spans_a_gap = shapely.contains(floor, middles) & (room > 0.45 * shapely.length(bars))
    return shapely.union_all(shapely.buffer(bars[spans_a_gap], 0.01, cap_style="square"))


def rings_of(area: BaseGeometry) -> list[Numbers]:
    """The closed outlines of an area, each running with the inside on its left."""
    polygons = [part for part in shapely.get_parts(area) if part.area > 0]
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.orient_polygons(polygons))]


def edges_of(area: BaseGeometry) -> Records:
    return edges_along(*rings_of(area))


def edges_along(*lines: Numbers) -> Records:
    pairs = [pair for line in lines for pair in pairwise(line.tolist())]
    return np.array([(x, y, end_x - x, end_y) for (x, y), (end_x, end_y) in pairs], EDGE)


def unit(vectors: Numbers) -> Numbers:
    scaled: Numbers = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)
    return scaled


def to_the_right(vectors: Numbers) -> Numbers:
    return vectors[..., ::-1] * (1.0, -1.0)


def corner_nodes(floor: BaseGeometry, doors: list[Numbers]) -> tuple[Records, Numbers]:
    """A point on the bisector of each corner that juts into the floor, with the directions of its walls.

    An inner door that stands free has corners too, to walk round while it is shut.
    """
    shapely.prepare(floor)
    free = [line for line in doors if shapely.contains_xy(floor, *line.T).any()]
    rings = [*rings_of(floor), *(ring for line in free for ring in rings_of(_around(line)))]
    corners, back, ahead = (np.concatenate(parts) for parts in zip(*map(_jutting, rings), strict=True))
    points = corners.copy()
    offsets = np.zeros(len(corners))
    outline = floor.boundary
    outwards = -unit(back + ahead)
    shapely.prepare(outline)
    for offset in _CORNER_OFFSETS:
        points[offsets == 0] = (corners + offset * outwards)[offsets == 0]
        cramped = shapely.dwithin(outline, shapely.points(points), 0.7 * offset)
        offsets[(offsets == 0) & ~cramped & shapely.contains_xy(floor, *points.T)] = offset
    if doors:
        in_a_door = shapely.dwithin(shapely.MultiLineString(doors), shapely.points(points), _ASIDE / 10)
        points[in_a_door] += (_ASIDE, _ASIDE / 2)
    kept = _thinned(corners, points, offsets, ahead)
    nodes = np.zeros(len(kept), NODE)
    nodes["x"], nodes["y"], nodes["link"], nodes["goal"] = *points[kept].T, NO_LINK, NO_GOAL
    spare = (_room(outline, corners[kept], outwards[kept]) - offsets[kept]).clip(min=0)
    nodes["spare_x"], nodes["spare_y"] = outwards[kept].T * spare
    return nodes, np.c_[back, ahead][kept]


def _room(outline: BaseGeometry, corners: Numbers, outwards: Numbers) -> Numbers:
    """How far out from each corner it is still the nearest wall."""
    cramped = np.array(
        [
            shapely.dwithin(outline, shapely.points(corners + turn * outwards), 0.95 * turn)
            for turn in _WIDE_TURNS.tolist()
        ]
    )
    room: Numbers = (_WIDE_TURNS[:, None] * np.logical_and.accumulate(~cramped)).max(axis=0)
    return room


def _around(door: Numbers) -> BaseGeometry:
    """Ground with a hole in the shape of a door."""
    leaf = shapely.LineString(door).buffer(_ASIDE, cap_style="flat", join_style="mitre")
    return leaf.envelope.buffer(1, join_style="mitre").difference(leaf)


def _jutting(ring: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """The corners at which a ring turns right, and the unit vectors along their two walls."""
    ahead = unit(np.diff(ring, axis=0))
    back = -np.roll(ahead, 1, axis=0)
    juts = back[:, 0] * ahead[:, 1] - back[:, 1] * ahead[:, 0] > 1e-6
    return ring[:-1][juts], back[juts], ahead[juts]


def _thinned(corners: Numbers, points: Numbers, offsets: Numbers, ahead: Numbers) -> list[int]:
    """The nodes to keep. One that stands for its neighbours takes over their wall in `ahead`."""
    kept: list[int] = []
    for node in np.flatnonzero(offsets).tolist():
        last = kept[-1] if kept else node
        apart = max(np.hypot(*(points[node] - points[last])), np.hypot(*(corners[node] - corners[last])))
        if last != node and apart < _NODE_SPACING * min(offsets[node], offsets[last]):
            ahead[last] = ahead[node]
        else:
            kept.append(node)
    return kept
