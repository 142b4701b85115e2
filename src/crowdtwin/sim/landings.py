"""Turn a plan's stairs, escalators and lifts into `Links`, and the nodes at which they are boarded."""

from itertools import permutations

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers, Records
from crowdtwin.sim.links import CAR, STAIRWAY, Links
from crowdtwin.sim.outlines import edges_along, to_the_right, unit
from crowdtwin.sim.plan import Lift, Link, Plan, Stairs
from crowdtwin.sim.plane import Plane
from crowdtwin.sim.routes import HOP, NODE

# The constants of this module are chosen.
_LANE_WIDTH = 0.55  # m
_SHOULDER = 0.2  # m from the side of a stairway to the outermost centre
_WIDTH_SHARES = np.linspace(1, 0, 11)  # shares of a stairway's width, at which its landing is tried for fit


def lay_links(
    ways: list[Link | Lift], plan: Plan, plane: Plane, standing_room: BaseGeometry, free_speed: float
) -> tuple[Links, Records]:
    """`ways` lists the lifts last."""
    builder = _Builder(plan, plane, standing_room, free_speed)
    for number, way in enumerate(ways):
        if isinstance(way, Link):
            builder.add_stairway(number, way)
        else:
            builder.add_car(number, way)
    links = Links(
        np.array(builder.stairways, STAIRWAY),
        np.array(builder.cars, CAR),
        edges_along(*builder.lines),
        np.array(builder.hops, HOP),
        np.array([isinstance(way, Link) and way.one_way for way in ways], np.int32),
    )
    return links, np.array(builder.nodes, NODE)


class _Builder:
    def __init__(self, plan: Plan, plane: Plane, standing_room: BaseGeometry, walking_speed: float) -> None:
        self.plan = plan
        self.plane = plane
        self.standing_room = standing_room
        self.walking_speed = walking_speed
        self.nodes: list[tuple[float, ...]] = []
        self.hops: list[tuple[float, ...]] = []
        self.stairways: list[tuple[float, ...]] = []
        self.cars: list[tuple[float, ...]] = []
        self.lines: list[Numbers] = []
        self.edges = self.lanes = 0

    def add_stairway(self, number: int, link: Link) -> None:
        drawn = shapely.get_coordinates(shapely.remove_repeated_points(link.shape))
        node = len(self.nodes)
        line, far_line = (self._in_plane(drawn, storey) for storey in link.storeys)
        half_width = max(link.width / 2 - _SHOULDER, 0)
        self._add_landing(number, line[0], half_width * to_the_right(unit(line[1] - line[0])))
        self._add_landing(number, far_line[-1], half_width * to_the_right(unit(line[-1] - line[-2])))

        speeds = self._speeds(link)
        length = link.shape.length
        lanes = max(round(link.width / _LANE_WIDTH), 1 if link.one_way else 2)
        spacing = link.speed * lanes / (link.flow or link.usual_flow * link.width)
        edges = (self.edges, self.edges + len(line) - 1)
        shape = (node, *edges, far_line[0, 0] - line[0, 0], length, self.lanes, lanes)
        self.stairways.append((*shape, *speeds, spacing, isinstance(link, Stairs)))
        self.lines.append(line)
        self.edges = edges[1]
        self.lanes = self.lanes + lanes
        for ends, speed in zip(permutations((node, node + 1)), speeds, strict=True):
            self.hops.append((*ends, length / speed * self.walking_speed, speed * lanes / spacing))

    def add_car(self, number: int, lift: Lift) -> None:
        storeys = sorted(lift.storeys, key=self.plan.level)
        node = len(self.nodes)
        for storey in storeys:
            self._add_landing(
                number, self._in_plane(shapely.get_coordinates(lift.shape.centroid), storey)[0], np.zeros(2)
            )
        self.cars.append((node, len(storeys), lift.capacity, lift.travel_time, lift.door_time))
        # The wait for the car is taken as half its round trip.
        waiting = (len(storeys) - 1) * (lift.travel_time + lift.door_time)
        for start, end in permutations(range(node, len(self.nodes)), 2):
            seconds = waiting + lift.door_time + abs(end - start) * lift.travel_time
            self.hops.append((start, end, seconds * self.walking_speed, lift.capacity / (2 * waiting)))

    def _speeds(self, link: Link) -> tuple[float, float]:
        """Along the line, and back."""
        if not isinstance(link, Stairs):
            return link.speed, link.speed
        rises = self.plan.level(link.to_storey) >= self.plan.level(link.storey)
        climbs = rises if link.climbs is None else link.climbs
        return (link.speed_up, link.speed) if climbs else (link.speed, link.speed_up)

    def _in_plane(self, points: Numbers, storey: str) -> Numbers:
        return np.column_stack(
            self.plane.from_plan(points[:, 0], points[:, 1], self.plane.storeys.index(storey))
        )

    def _add_landing(self, link: int, middle: Numbers, half: Numbers) -> None:
        """Moved onto the floor, and narrowed until it fits there."""
        middle = shapely.get_coordinates(shapely.shortest_line(self.standing_room, shapely.Point(middle)))[0]
        room = shapely.clip_by_rect(
            self.standing_room, *shapely.Point(middle).buffer(np.hypot(*half) + 1).bounds
        )
        tries = shapely.linestrings(middle + np.multiply.outer(np.outer(_WIDTH_SHARES, (-1, 1)), half))
        fits = shapely.covers(room.buffer(0.05), tries) | (_WIDTH_SHARES == 0)
        self.nodes.append((*middle, *(half * _WIDTH_SHARES[fits.argmax()]), 0, 0, link, 0))
