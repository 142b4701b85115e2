"""A plan as regions and links, and the links that someone passed between two positions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Indices, Mask, Numbers, Points
from crowdtwin.sim.capacity import opening_capacity
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plan import Door, Lift, Link
from crowdtwin.twin.forecast.flow.network import NONE, OUTSIDE
from crowdtwin.twin.forecast.flow.tracked.partition import partition
from crowdtwin.twin.site.areas import Areas
from crowdtwin.twin.site.space import Space

# All chosen.
WALKING_SPEED = 1.2  # m/s
_JAM_DENSITY = 4.0  # people a m²
_LEAST_STORAGE = 20.0  # people, so that a small region does not limit the flow in a time step
_DOOR_REACH = 4.0  # m from an outer door within which a track that begins or ends has passed it
_STAIRS_REACH = 1.5  # m from stairs within which someone who goes out of sight has taken them
_DOORSTEP = 0.3  # m from an outer door within which a region borders it
_NEARLY_ALL = 0.9  # of a zone's floor that its regions must make up


class LinkKind(IntEnum):
    BOUNDARY = 0
    INNER_DOOR = 1
    OUTER_DOOR = 2
    STAIRS = 3  # the way onto stairs, an escalator or a lift
    ANYWHERE = 4  # tracks that begin or end away from any door


class _Link(NamedTuple):
    kind: LinkKind
    door: str
    inward: bool
    source: int
    target: int
    capacity: float
    shape: BaseGeometry


class Regions:
    """The floor's regions come first, then one for each flight of stairs, escalator and lift."""

    def __init__(self, space: Space) -> None:
        self._space = space
        shapes, openings = partition(space.layout)
        self.shapes = list(shapes)
        self._floors = shapely.STRtree(self.shapes)
        links = []
        widths: dict[str, float] = defaultdict(float)
        for opening in openings:
            widths[opening.door] += opening.width
        for door, before, beyond, width, shape in openings:
            if door:
                kind = LinkKind.INNER_DOOR
                capacity = space.door_capacities[door].flow * width / widths[door]
            else:
                kind = LinkKind.BOUNDARY
                capacity = opening_capacity(width, space.settings.model.free_speed).flow
            links += _both_ways(_Link(kind, door, True, before, beyond, capacity, shape))
        links += [*self._outer_doors(), *self._stairs(), *self._lifts()]
        for region, shape in enumerate(self.shapes):
            links += _both_ways(_Link(LinkKind.ANYWHERE, "", True, OUTSIDE, region, np.inf, shape.centroid))
        self.count = len(self.shapes)
        self.door = tuple(link.door for link in links)
        self.links_of: dict[str, list[int]] = {}  # by door
        for index, link in enumerate(links):
            self.links_of.setdefault(link.door, []).append(index)
        self.kind = np.array([link.kind for link in links])
        self.inward = np.array([link.inward for link in links])
        self.source = np.array([link.source for link in links])
        self.target = np.array([link.target for link in links])
        self.capacity = np.array([link.capacity for link in links])  # people a second, from the plan
        given = {door for door, capacity in space.door_capacities.items() if capacity.basis == "flow"}
        self.has_design_flow = np.array([door in given for door in self.door])
        self.openings = np.array([link.shape for link in links], object)
        self.keys = tuple(map(self._key, links))
        self.area = shapely.area(self.shapes)
        self.length = np.sqrt(self.area)  # m across
        self.storage = np.maximum(_JAM_DENSITY * self.area, _LEAST_STORAGE)
        self.appearance = np.flatnonzero((self.kind == LinkKind.ANYWHERE) & self.inward)  # [region]: link
        self.vanishing = self.appearance + 1
        self.zones = self._membership()
        covered = self.zones @ self.area >= _NEARLY_ALL * space.zone_floor_areas
        self.covers = covered & (space.zone_floor_areas > 0)  # [zone]
        self._areas = Areas(self.shapes)
        self._flights = shapely.STRtree(self.shapes[len(self._floors) :])
        self._all = shapely.STRtree(self.shapes)
        self._entrances = np.flatnonzero((self.kind == LinkKind.OUTER_DOOR) & self.inward)
        self._doorways = shapely.STRtree(self.openings[self._entrances])
        self._between: dict[tuple[int, int], list[int]] = defaultdict(list)
        inner = np.flatnonzero((self.source != OUTSIDE) & (self.target != OUTSIDE))
        for index in inner.tolist():
            self._between[links[index].source, links[index].target].append(index)
        ends = self.source[inner], self.target[inner]
        self._neighbours = csr_array((np.ones(len(inner)), ends), shape=(self.count, self.count))
        self._near: dict[int, Mask] = {}
        self.is_dead_end = np.diff(self._neighbours.indptr) <= 1  # [region]
        self.is_stairs = np.arange(self.count) >= len(self._floors)  # [region], or an escalator or a lift

    @property
    def has_outer_doors(self) -> bool:
        return len(self._entrances) > 0

    def locate(self, points: Points, otherwise: Indices) -> Indices:
        """The region of each point. For one off the floor it is `otherwise`, or if NONE the nearest."""
        found = self._areas.locate(points.real, points.imag)
        found = np.where(found == NONE, otherwise, found)
        if len(off := np.flatnonzero(found == NONE)):
            found[off] = self._all.nearest(_geometries(points[off]))
        return found

    def beside(self, points: Points, near: Indices) -> Indices:
        """The region nearest each point if that borders the one in `near`, and otherwise that one."""
        found = self.locate(points, np.full(len(points), NONE))
        if len(self._flights):
            point, flight = self._flights.query_nearest(_geometries(points), _STAIRS_REACH, all_matches=False)
            found[point] = len(self._floors) + flight
        borders = [pair in self._between for pair in zip(near.tolist(), found.tolist(), strict=True)]
        return np.where(np.array(borders, bool), found, near)

    def is_near(self, region: int) -> Mask:
        """[region]: whether it is this one, or at most two links from it."""
        if region not in self._near:
            near = self._near[region] = np.arange(self.count) == region
            for _ in range(2):
                near |= self._neighbours @ near > 0
        return self._near[region]

    def distance(self, region: int, points: Points) -> Numbers:
        """Metres from each point to a region."""
        return np.asarray(shapely.distance(self.shapes[region], _geometries(points)))

    def on_plan(self, points: Points) -> Points:
        """The points with their storeys laid over each other."""
        return points.real % self._space.plane.storey_width + 1j * points.imag

    def entrance_near(self, points: Points) -> tuple[Indices, Numbers]:
        """The link in by the outer door at each point, or NONE, and the metres to it, or infinity.

        The next link is the way out by that door.
        """
        links = np.full(len(points), NONE)
        metres = np.full(len(points), np.inf)
        if len(points) and self.has_outer_doors:
            (near, door), distance = self._doorways.query_nearest(
                _geometries(points), _DOOR_REACH, return_distance=True, all_matches=False
            )
            links[near] = self._entrances[door]
            metres[near] = distance
        return links, metres

    def is_on_floor(self, points: Points) -> Mask:
        return np.asarray(self._areas.locate(points.real, points.imag) != NONE)

    def route(self, start: int, end: int, points: Points) -> list[Indices]:
        """The links that people at `points` took from one region to another: [person] for each in turn.

        It is the way through the fewest regions, by the nearest openings. It is empty if there is none.
        """
        regions = [start, end]
        if (start, end) not in self._between:
            _, onward = breadth_first_order(self._neighbours, end)
            regions = [start]
            while onward[regions[-1]] >= 0:
                regions.append(int(onward[regions[-1]]))
        route = []
        for pair in pairwise(regions):
            links = np.array(self._between[pair])
            nearest = np.zeros(len(points), np.intp)
            if len(links) > 1:
                nearest = shapely.distance(self.openings[links, None], _geometries(points)).argmin(axis=0)
            route.append(links[nearest])
        return route

    def fitted(self, people: Numbers, counts: Numbers) -> Numbers:
        """[region]: `people`, scaled to the zones' `counts` where known, the smallest zones last."""
        zones, people = self.zones, people.astype(float)
        known = np.flatnonzero(self.covers & np.isfinite(counts))
        if np.array_equal((zones @ people)[known], counts[known]):
            return people
        for zone in known[np.diff(zones.indptr)[known].argsort(kind="stable")[::-1]]:
            own = zones.indices[zones.indptr[zone] : zones.indptr[zone + 1]]
            weights = people[own] if people[own].any() else self.area[own]
            people[own] = counts[zone] * weights / weights.sum()
        return people

    def door_states(self, told: Mapping[str, Passage]) -> dict[str, Passage]:
        """The states that were told, with one-way stairs and escalators held to one direction."""
        one_way = [link.id for link in self._space.plan.of(Link) if link.one_way]
        running = {id: Passage.IN_ONLY for id in one_way if told.get(id, Passage.OPEN) is Passage.OPEN}
        return {**told, **running}

    def _outer_doors(self) -> Iterator[_Link]:
        for door in self._space.plan.of(Door):
            if door.is_inner:
                continue
            shape = self._space.layout.shape_of(door)
            step = shape if shape.area else shape.buffer(_DOORSTEP, cap_style="flat")
            regions = self._floors.query(step, "intersects")
            if not len(regions):
                regions = self._floors.query_nearest(shape, all_matches=False)
            parts = shapely.intersection(self._floors.geometries[regions], step)
            sizes = shapely.area(parts) + 1e-6
            for region, part, size in zip(regions.tolist(), parts, sizes / sizes.sum(), strict=True):
                if size >= 0.1 / len(regions):
                    opening = part if part.area else shape
                    capacity = self._space.door_capacities[door.id].flow * size
                    yield from _both_ways(
                        _Link(LinkKind.OUTER_DOOR, door.id, True, OUTSIDE, region, capacity, opening)
                    )

    def _stairs(self) -> Iterator[_Link]:
        for stairs in self._space.plan.of(Link):
            lines = [self._on_storey(stairs.shape, storey) for storey in stairs.storeys]
            region = len(self.shapes)
            self.shapes.append(shapely.union_all(shapely.buffer(lines, stairs.width / 2, cap_style="flat")))
            capacity = stairs.flow or stairs.usual_flow * stairs.width
            for inward, end in (
                (True, shapely.Point(lines[0].coords[0])),
                (False, shapely.Point(lines[1].coords[-1])),
            ):
                landing = int(self._floors.nearest(end))
                yield _Link(LinkKind.STAIRS, stairs.id, inward, landing, region, capacity, end)
                yield _Link(LinkKind.BOUNDARY, "", False, region, landing, np.inf, end)

    def _lifts(self) -> Iterator[_Link]:
        for lift in self._space.plan.of(Lift):
            cars = [self._on_storey(lift.shape, storey) for storey in lift.storeys]
            region = len(self.shapes)
            self.shapes.append(shapely.union_all(cars))
            round_trip = 2 * (len(cars) - 1) * (lift.travel_time + lift.door_time)
            for car in cars:
                landing = int(self._floors.nearest(car.centroid))
                yield _Link(
                    LinkKind.STAIRS, lift.id, car is cars[0], landing, region, lift.capacity / round_trip, car
                )
                yield _Link(LinkKind.BOUNDARY, "", False, region, landing, np.inf, car)

    def _on_storey(self, shape: BaseGeometry, storey: str) -> BaseGeometry:
        plane = self._space.plane
        shift = np.array(plane.from_plan(0, 0, plane.storeys.index(storey)), float)
        return shapely.transform(shape, lambda points: points + shift)

    def _membership(self) -> csr_array:
        """[zone, region]: a region is in the zones that hold most of it."""
        zones = self._space.zones.shapes
        shapes = np.array(self.shapes, object)
        zone, region = shapely.STRtree(shapes).query(zones, "intersects")
        inside = shapely.area(shapely.intersection(zones[zone], shapes[region])) > self.area[region] * 0.51
        return csr_array(
            (np.ones(inside.sum()), (zone[inside], region[inside])), shape=(len(zones), self.count)
        )

    def _key(self, link: _Link) -> str:
        """Names a link in memory by where it is on the plan, which outlasts a change elsewhere."""

        def place(shape: BaseGeometry) -> str:
            x, y, storey = self._space.plane.to_plan(*shapely.get_coordinates(shape.point_on_surface()).T)
            return f"{x[0]:.1f} {y[0]:.1f} {self._space.plane.storeys[storey[0]]}"

        beyond = "outside" if link.target == OUTSIDE else place(self.shapes[link.target])
        return f"{int(link.kind)} at {place(link.shape)} to {beyond}"


def _both_ways(link: _Link) -> list[_Link]:
    return [link, link._replace(inward=False, source=link.target, target=link.source)]


def _geometries(points: Points) -> NDArray[np.object_]:
    return np.asarray(shapely.points(np.ascontiguousarray(points)[..., None].view(float)))
