"""Where tracks begin and end: the entrances, and the outer doors."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from crowdtwin.base.arrays import Indices, Integers, Mask
from crowdtwin.base.state import StateDict
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door
from crowdtwin.twin.forecast.flow.network import NONE, OUTSIDE
from crowdtwin.twin.forecast.flow.tracked.regions import Regions


class Origins:
    """An origin is an outer door's part in one region, or a region in which tracks begin away from any door.

    Origins are in the order of their links, and doors in that of the simulator's exits.
    """

    def __init__(self, layout: Layout, regions: Regions) -> None:
        self._layout = layout
        self._regions = regions
        self.doors = tuple(door.id for door in layout.plan.of(Door) if not door.is_inner)
        index = {door: number for number, door in enumerate(self.doors)}
        self._door_of_link = np.array([*(index.get(door, NONE) for door in regions.door), NONE], np.int32)
        self._links = np.flatnonzero(regions.source == OUTSIDE)
        self.door_of = self._door_of_link[self._links]  # [origin], or NONE
        self.capacity = regions.capacity[self._links]  # people a second
        at_door = np.where(self.door_of == NONE, 1.0, self.capacity)
        self.share_of_door = at_door / np.bincount(self.door_of + 1, at_door)[self.door_of + 1]

    def entries_at(self, x: ArrayLike, y: ArrayLike) -> Integers:
        """The origins of tracks that begin at these points."""
        regions = self._regions
        points = np.asarray(x, float) + 1j * np.asarray(y, float)
        links = regions.entrance_near(points)[0]
        inside = links == NONE
        links[inside] = regions.appearance[regions.locate(points[inside], links[inside])]
        return self._links.searchsorted(links).astype(np.int32)

    def exits_at(self, x: ArrayLike, y: ArrayLike) -> Integers:
        """The doors of tracks that end at these points, or NONE."""
        points = np.asarray(x, float) + 1j * np.asarray(y, float)
        return self._door_of_link[self._regions.entrance_near(points)[0]]

    def ways_in(self, doors: Mapping[str, Passage], is_timetabled: Mask) -> Indices:
        """[origin]: where those bound for it come in, or NONE. Only doors with no timetable stand in."""
        lets_in = [doors.get(door, Passage.OPEN).lets_in for door in self.doors]
        is_open = np.array([*lets_in, True])[self.door_of]
        is_street = (self.door_of != NONE) & ~is_timetabled
        ways = np.where(is_open, np.arange(len(is_open)), NONE)
        shut = np.flatnonzero(is_street & ~is_open)
        others = np.flatnonzero(is_street & is_open)
        if len(shut) and len(others):
            ways[shut] = others[
                shapely.distance(self._places[shut, None], self._places[others]).argmin(axis=1)
            ]
        return ways

    def state_dict(self) -> StateDict:
        points = shapely.get_coordinates(shapely.point_on_surface(self._places))
        return {"door": np.array([*self.doors, ""])[self.door_of], **in_plan(self._layout, *points.T)}

    def match(self, stored: StateDict) -> Integers:
        """The present index of each stored origin, or NONE. A door matches by its id, the rest by place."""
        x, y, is_here = in_plane(self._layout, stored)
        points = x + 1j * y
        inside = self._regions.appearance[self._regions.locate(points, np.full(len(x), NONE))]
        matched = np.where(is_here & (stored["door"] == ""), self._links.searchsorted(inside), NONE)
        for door, id in enumerate(self.doors):
            parts = np.flatnonzero(self.door_of == door)
            for row in np.flatnonzero(stored["door"] == id) if len(parts) else ():
                matched[row] = parts[
                    shapely.distance(self._places[parts], shapely.Point(x[row], y[row])).argmin()
                ]
        return matched.astype(np.int32)

    @cached_property
    def _places(self) -> NDArray[np.object_]:
        regions = self._regions
        floors = np.array(regions.shapes, object)[regions.target[self._links]]
        return np.where(self.door_of == NONE, floors, regions.openings[self._links])


def in_plan(layout: Layout, x: ArrayLike, y: ArrayLike) -> StateDict:
    """Plane points as memory holds them, which a changed plan does not move."""
    plan_x, plan_y, storey = layout.plane.to_plan(x, y)
    return {"x": plan_x, "y": plan_y, "storey": np.array(layout.plane.storeys)[storey]}


def in_plane(layout: Layout, points: StateDict) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The reverse of `in_plan`, and whether each point is still within the plan."""
    plane = layout.plane
    matches = points["storey"][:, None] == np.array(plane.storeys)
    storey = matches.argmax(axis=1)
    x, y = plane.from_plan(points["x"], points["y"], storey)
    return x, y, matches.any(axis=1) & (x // plane.storey_width == storey) & (y // plane.height == 0)
