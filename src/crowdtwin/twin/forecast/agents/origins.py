"""The origins of arrivals: the outer doors, and squares of the plan that are far from any."""

import math

import numpy as np
import shapely
from numpy.typing import ArrayLike

from crowdtwin.base.arrays import Integers
from crowdtwin.base.state import StateDict
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door
from crowdtwin.twin.forecast.agents.samples import NONE

# All chosen.
_ENTRY_REACH = 10.0  # m from a door within which a tracker picks up those who came through it
_EXIT_REACH = 3.0  # m from a door within which it loses those who leave by it
_SQUARE = 10.0  # m, or more on a site that would have too many
_MAX_SQUARES = 200


class Origins:
    """The doors come first, in the order of the simulator's exits."""

    def __init__(self, layout: Layout) -> None:
        doors = [door for door in layout.plan.of(Door) if not door.is_inner]
        self._layout = layout
        plane = layout.plane
        self.doors = tuple(door.id for door in doors)
        self.doorways = np.array([layout.shape_of(door) for door in doors], object)
        self.widths = shapely.length(self.doorways) / shapely.get_dimensions(self.doorways).clip(min=1)  # m
        self._tree = shapely.STRtree(self.doorways)
        self._side = max(_SQUARE, math.sqrt(plane.width * plane.height / _MAX_SQUARES))
        self._rows = math.ceil(plane.height / self._side)
        self._columns = math.ceil(plane.width / self._side)
        self.count = len(doors) + self._rows * self._columns

    def entries_at(self, x: ArrayLike, y: ArrayLike) -> Integers:
        row = (np.asarray(y) // self._side).clip(0, self._rows - 1)
        column = (np.asarray(x) // self._side).clip(0, self._columns - 1)
        doors = self._doors_near(x, y, _ENTRY_REACH)
        return np.where(doors != NONE, doors, len(self.doors) + row * self._columns + column).astype(np.int32)

    def exits_at(self, x: ArrayLike, y: ArrayLike) -> Integers:
        return self._doors_near(x, y, _EXIT_REACH)

    def nearest_door(self, door: int, among: list[int]) -> int:
        return among[int(shapely.distance(self.doorways[door], self.doorways[among]).argmin())]

    def state_dict(self) -> StateDict:
        row, column = np.divmod(np.arange(self._rows * self._columns), self._columns)
        squares = (np.c_[column, row] + 0.5) * self._side
        centres = np.concatenate([shapely.get_coordinates(shapely.centroid(self.doorways)), squares])
        return {"door": np.array([*self.doors, *[""] * len(squares)]), **in_plan(self._layout, *centres.T)}

    def match(self, stored: StateDict) -> Integers:
        """The present index of each stored origin, or NONE. Doors match by id, squares by position."""
        x, y, is_here = in_plane(self._layout, stored)
        by_id = np.array([self.doors.index(id) if id in self.doors else NONE for id in stored["door"]])
        by_position = np.where(is_here & (stored["door"] == ""), self.entries_at(x, y), NONE)
        return np.where(by_id != NONE, by_id, by_position).astype(np.int32)

    def _doors_near(self, x: ArrayLike, y: ArrayLike, reach: float) -> Integers:
        points = np.asarray(shapely.points(np.asarray(x, float), np.asarray(y, float)))
        doors = np.full(len(points), NONE, np.int32)
        near, door = self._tree.query_nearest(points, max_distance=reach, all_matches=False)
        doors[near] = door
        return doors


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
