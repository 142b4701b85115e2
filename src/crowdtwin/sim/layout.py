"""Turn a plan's shapes into the walls, corners and goals of a `World`."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from crowdtwin.sim.jit import Records
from crowdtwin.sim.motion import WALL_CLEARANCE
from crowdtwin.sim.plan import Door, Feature, Floor, Link, Plan
from crowdtwin.sim.plane import Coordinates, Plane
from crowdtwin.sim.routes import EDGE, GOAL, NO_LINK, NODE, find_routes
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.walls import wall_tree
from crowdtwin.sim.world import World

_NARROWEST_GAP = 0.3  # m: anything narrower is walled up
_CORNER_OFFSETS = (0.45, 0.3, 0.2, 0.1, 0.03)  # m from a corner to its node: the first with room is taken
_DOORSTEP = 0.3  # m: how far a door drawn as a line reaches onto the floor
_EDGE = 0.02  # m: how far inside the floor someone is put who was off it
_LINK_FLOW = 1.0  # people a second for each metre of a link's width


class Layout:
    """A plan's shapes in plane coordinates."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        left, bottom, right, top = shapely.total_bounds([floor.shape for floor in plan.of(Floor)])
        self.plane = Plane.around(plan.storeys, (left, bottom, right, top))
        self.floors = [self._in_plane(_without_slits(plan.walkable(s)), s) for s in plan.storeys]
        self.floor = shapely.union_all(self.floors)
        shapely.prepare(self.floor)

    def shape_of(self, feature: Feature) -> BaseGeometry:
        """A feature in plane coordinates, cut off where it would overhang into another storey."""
        left = self.plane.storeys.index(feature.storey) * self.plane.storey_width
        own = shapely.box(left, 0, left + self.plane.storey_width, self.plane.height)
        return self._in_plane(feature.shape, feature.storey).intersection(own)

    def onto_floor(self, x: Coordinates, y: Coordinates) -> tuple[Coordinates, Coordinates]:
        """Plane points, with any that are off the floor moved to the nearest place on it."""
        x, y = x.copy(), y.copy()
        off = ~shapely.contains_xy(self._inner_floor, x, y)
        if off.any():
            ways = shapely.shortest_line(self._inner_floor, shapely.points(x[off], y[off]))
            x[off], y[off] = shapely.get_coordinates(ways)[::2].T
        return x, y

    def world(self, settings: ModelSettings, stops: Iterable[Feature] = ()) -> World:
        """Route to every outer door, and to `stops`: goals at which people stay."""
        exits = [door for door in self.plan.of(Door) if not door.is_inner]
        targets = [*exits, *stops]
        outlines = [edges_of(self.area_of(target)) for target in targets]
        ends = np.cumsum([0, *map(len, outlines)])
        goals = np.array([(ends[i], ends[i + 1], i < len(exits)) for i in range(len(targets))], GOAL)
        edges = np.concatenate([np.zeros(0, EDGE), *outlines])
        rings = _rings(self.floor)
        routes = find_routes(wall_tree(rings), self._nodes(rings), goals, edges, settings.free_speed)
        return World(self.plane, routes, tuple(target.id for target in targets))

    def area_of(self, feature: Feature) -> BaseGeometry:
        """Where a person's centre can be on or at a feature. Empty if the floor does not reach it."""
        shape = self.shape_of(feature)
        area = shape.intersection(self._standing_room)
        if area.area > 0:
            return area
        return shape.buffer(_DOORSTEP, quad_segs=2).intersection(self._standing_room)

    @cached_property
    def _standing_room(self) -> BaseGeometry:
        return self.floor.buffer(-float(WALL_CLEARANCE), join_style="mitre")

    @cached_property
    def _inner_floor(self) -> BaseGeometry:
        inner = self.floor.buffer(-_EDGE, join_style="mitre")
        shapely.prepare(inner)
        return inner

    def _in_plane(self, shape: BaseGeometry, storey: str) -> BaseGeometry:
        shift_x, shift_y = self.plane.from_plan(0, 0, self.plane.storeys.index(storey))
        return translate(shape, float(shift_x), float(shift_y))

    def _nodes(self, rings: list[Coordinates]) -> Records:
        rows = [(x, y, NO_LINK, 0.0, 0.0, 0.0) for x, y in self._beside_corners(rings)]
        for link in self.plan.of(Link):
            ends = shapely.get_coordinates(link.shape)[[0, -1]]
            storeys = [self.plane.storeys.index(name) for name in (link.storey, link.to_storey)]
            x, y = self.onto_floor(*self.plane.from_plan(ends[:, 0], ends[:, 1], storeys))
            ride = (link.shape.length / link.speed, link.width * _LINK_FLOW, link.width)
            start = len(rows)
            rows += [(x[0], y[0], start + 1, *ride), (x[1], y[1], NO_LINK if link.one_way else start, *ride)]
        return np.array(rows, NODE)

    def _beside_corners(self, rings: list[Coordinates]) -> Coordinates:
        """A point on the bisector of each corner that juts into the floor."""
        corners, outwards = (
            np.concatenate(parts) for parts in zip(*map(_jutting_corners, rings), strict=True)
        )
        points, settled = corners.copy(), np.zeros(len(corners), bool)
        outline = self.floor.boundary
        shapely.prepare(outline)
        for offset in _CORNER_OFFSETS:
            points[~settled] = (corners + offset * outwards)[~settled]
            cramped = shapely.dwithin(outline, shapely.points(points), 0.7 * offset)
            settled |= ~cramped & shapely.contains_xy(self.floor, *points.T)
        return points[settled]


def _without_slits(floor: BaseGeometry) -> BaseGeometry:
    half = _NARROWEST_GAP / 2
    opened = floor.buffer(-half, join_style="mitre").buffer(half, join_style="mitre")
    return shapely.set_precision(opened.intersection(floor), 1e-3).simplify(2e-3)


def _rings(area: BaseGeometry) -> list[Coordinates]:
    """The closed outlines of an area, each running with the inside on its left."""
    polygons = [part for part in shapely.get_parts(area) if part.area > 0]
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.orient_polygons(polygons))]


def edges_of(area: BaseGeometry) -> Records:
    pairs = [pair for ring in _rings(area) for pair in pairwise(ring.tolist())]
    return np.array([(x, y, end_x - x, end_y) for (x, y), (end_x, end_y) in pairs], EDGE)


def _jutting_corners(ring: Coordinates) -> tuple[Coordinates, Coordinates]:
    """The corners at which a ring turns right, and the unit vectors that point from them onto the floor."""
    leaving = _unit(np.diff(ring, axis=0))
    arriving = np.roll(leaving, 1, axis=0)
    juts = arriving[:, 0] * leaving[:, 1] - arriving[:, 1] * leaving[:, 0] < -1e-6
    return ring[:-1][juts], _unit((arriving - leaving)[juts])


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    unit: NDArray[np.float64] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit
