"""Turn a plan's shapes into the walls, corners and goals of a `World`."""

from collections.abc import Iterable
from functools import cached_property, lru_cache

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers, Records
from crowdtwin.sim.capacity import DoorCapacity, door_capacity, opening_capacity
from crowdtwin.sim.doorways import Porch, closing_line, porches_of, sides_of
from crowdtwin.sim.graph import sight_lines
from crowdtwin.sim.landings import lay_links
from crowdtwin.sim.motion import WALL_CLEARANCE
from crowdtwin.sim.openings import outer_width, wall_gaps
from crowdtwin.sim.outlines import Tiles, corner_nodes, edges_of, rings_of, to_the_right, unit, without_slits
from crowdtwin.sim.plan import Door, Feature, Floor, Lift, Link, Plan, Zone
from crowdtwin.sim.plane import Plane
from crowdtwin.sim.routes import DOORWAY, EDGE, EXIT, GOAL, LANDING, STOP
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.walls import NO_DOOR, THRESHOLD, segments, wall_tree
from crowdtwin.sim.world import OPENING, World

# The constants of this module are chosen.
_DOORSTEP = 0.3  # m: how far a door drawn as a line reaches onto the floor
_EDGE = 0.02  # m: how far inside the floor someone is put who was off it, and half a line's thickness
_BURST = 1.0  # s of its flow that an opening may pass early, besides one person
# Both fitted to the laboratory's corridor exits and wide bottlenecks.
_HEAD_START = 6.0  # people more, unless it has a design flow: the first pass sooner than those who queue
_HASTE = ((0.5, 2.4), (0.0, 1.2))  # by width in m: none in single file


class Layout:
    """A plan's shapes in plane coordinates."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        left, bottom, right, top = shapely.total_bounds([floor.shape for floor in plan.of(Floor)])
        self.plane = Plane.around(plan.storeys, (left, bottom, right, top))
        self.floors = [self._in_plane(without_slits(plan.walkable(s)), s) for s in plan.storeys]
        self.floor = shapely.union_all(self.floors)
        shapely.prepare(self.floor)
        self._floor_tiles = Tiles(self.floor)

    def shape_of(self, feature: Feature) -> BaseGeometry:
        """A feature in plane coordinates, cut off where it would overhang into another storey."""
        left = self.plane.storeys.index(feature.storey) * self.plane.storey_width
        own = shapely.box(left, 0, left + self.plane.storey_width, self.plane.height)
        return self._in_plane(feature.shape, feature.storey).intersection(own)

    def floor_near(self, shape: BaseGeometry) -> BaseGeometry:
        """The floor on and round a shape."""
        return self._floor_tiles.near(shape)

    @cached_property
    def closing_lines(self) -> dict[str, Numbers]:
        """The line that each inner door shuts, with the zone before it on its left."""
        return {door.id: self._closing_line(door) for door in self.plan.of(Door) if door.is_inner}

    def onto_floor(self, x: Numbers, y: Numbers) -> tuple[Numbers, Numbers]:
        """Plane points, with any that are off the floor moved to the nearest place on it."""
        x, y = x.copy(), y.copy()
        off = ~shapely.contains_xy(self._inner_floor, x, y)
        if off.any():
            ways = shapely.shortest_line(self._inner_floor, shapely.points(x[off], y[off]))
            x[off], y[off] = shapely.get_coordinates(ways)[::2].T
        return x, y

    def world(self, settings: ModelSettings, stops: Iterable[Feature] = ()) -> World:
        """The arrays that a `Simulator` needs, with routes to every outer door and to `stops`."""
        return _cached_world(self, settings.free_speed, tuple(stops))

    def capacities(self, free_speed: float) -> dict[str, DoorCapacity]:
        """Of each door, for people whose mean free speed is given in m/s."""
        return {
            door.id: door_capacity(door.flow, door.width, self.door_widths[door.id], free_speed)
            for door in self.plan.of(Door)
        }

    @cached_property
    def door_widths(self) -> dict[str, float]:
        """Metres across each door as it is drawn."""
        lines = {door: shapely.LineString(line) for door, line in self.closing_lines.items()}
        return {
            door.id: lines[door.id].intersection(self.floor_near(lines[door.id])).length
            if door.is_inner
            else outer_width(self.shape_of(door), self.floor)
            for door in self.plan.of(Door)
        }

    def _world_for(self, free_speed: float, stops: tuple[Feature, ...]) -> World:
        exits = [door for door in self.plan.of(Door) if not door.is_inner]
        inner = [door for door in self.plan.of(Door) if door.is_inner]
        targets = [*exits, *stops]
        porches = porches_of([self.shape_of(door) for door in exits], self.floor)
        closings = dict(enumerate(self.closing_lines.values(), len(targets)))
        areas = [
            *(
                (EXIT, porches[g].far_end if g in porches else self._exit_area(door))
                for g, door in enumerate(exits)
            ),
            *((STOP, self.area_of(stop)) for stop in targets[len(exits) :]),
            *((DOORWAY, self._on_line(shapely.LineString(line))) for line in closings.values()),
        ]
        ways: list[Link | Lift] = [*self.plan.of(Link), *self.plan.of(Lift)]
        links, landings = lay_links(ways, self.plan, self.plane, self._standing_room, free_speed)
        landings["goal"] = len(areas) + np.arange(len(landings))
        goals, edges = _goals(areas, len(landings))
        doors = [*exits, *inner]
        gaps = wall_gaps(self.floor, list(map(self.shape_of, doors)), [self.door_widths[d.id] for d in doors])
        lines = [*closings.items(), *((NO_DOOR, gap) for gap in gaps)]
        by_door = self.capacities(free_speed)
        capacities = [by_door[door.id] for door in doors]
        capacities += [opening_capacity(float(np.hypot(*(end - start))), free_speed) for start, end in gaps]
        walls, corners, bends = self._walls_and_corners(porches, lines, len(exits))
        nodes = np.concatenate([landings, corners])
        bends = np.concatenate([np.zeros((len(landings), 4)), bends])
        return World(
            plane=self.plane,
            walls=walls,
            nodes=nodes,
            sight_lines=sight_lines(walls, nodes, bends.astype(np.float32)),
            goals=goals,
            edges=edges,
            links=links,
            openings=_openings(capacities, [line for _, line in lines], free_speed),
            goal_ids=tuple(target.id for target in targets),
            door_goals={door.id: g for g, door in (*enumerate(exits), *enumerate(inner, len(targets)))},
            link_ids=tuple(way.id for way in ways),
        )

    def area_of(self, feature: Feature) -> BaseGeometry:
        """Where a person's centre can be on or at a feature. Empty if the floor does not reach it."""
        shape = self.shape_of(feature)
        area = shape.intersection(self._standing_room)
        if area.area > 0:
            return area
        return shape.buffer(_DOORSTEP, quad_segs=2).intersection(self._standing_room)

    @cached_property
    def _zones(self) -> dict[tuple[str, str | None], Zone]:
        return {(zone.storey, zone.id): zone for zone in self.plan.of(Zone)}

    @cached_property
    def _standing_room(self) -> BaseGeometry:
        return self.floor.buffer(-float(WALL_CLEARANCE), join_style="mitre")

    @cached_property
    def _standing_tiles(self) -> Tiles:
        return Tiles(self._standing_room)

    @cached_property
    def _inner_floor(self) -> BaseGeometry:
        inner = self.floor.buffer(-_EDGE, join_style="mitre")
        shapely.prepare(inner)
        return inner

    def _in_plane(self, shape: BaseGeometry, storey: str) -> BaseGeometry:
        shift_x, shift_y = self.plane.from_plan(0, 0, self.plane.storeys.index(storey))
        return translate(shape, float(shift_x), float(shift_y))

    def _exit_area(self, door: Door) -> BaseGeometry:
        shape = self.shape_of(door)
        on_line = shapely.Polygon() if shape.area else self._on_line(shape)
        return on_line if on_line.area else self.area_of(door)

    def _on_line(self, line: BaseGeometry) -> BaseGeometry:
        strip = line.buffer(_EDGE, cap_style="flat", join_style="mitre")
        return strip.intersection(self._standing_tiles.near(strip))

    def _closing_line(self, door: Door) -> Numbers:
        sides = (self._zones.get((door.storey, name)) for name in (door.from_zone, door.into))
        before, beyond = (self.shape_of(zone) if zone else None for zone in sides)
        shape = self.shape_of(door)
        return closing_line(shape, self.floor_near(shape), before, beyond)

    def _walls_and_corners(
        self, porches: dict[int, Porch], lines: list[tuple[int, Numbers]], exits: int
    ) -> tuple[Records, Records, Numbers]:
        """`lines` are the goal and the line of each opening after the `exits`."""
        floor = shapely.union_all([self.floor, *(porch.area for porch in porches.values())]).simplify(2e-3)
        walls = [
            *map(segments, rings_of(floor)),
            *(
                segments(porch.threshold, state=THRESHOLD, door=goal, opening=goal + 1)
                for goal, porch in porches.items()
            ),
            *(
                side
                for number, (goal, line) in enumerate(lines, exits + 1)
                for side in sides_of(line, goal, number)
            ),
        ]
        doors = [line for goal, line in lines if goal != NO_DOOR]
        return wall_tree(np.concatenate(walls)), *corner_nodes(floor, doors)


# Models of one free speed share a world. The cache is outside the layout, which is sent to other processes.
_cached_world = lru_cache(2)(Layout._world_for)


def _openings(capacities: list[DoorCapacity], lines: list[Numbers], free_speed: float) -> Records:
    """`lines` belong to the last of the capacities. Those before are of exits."""
    openings = np.zeros(len(capacities), OPENING)
    openings["flow"] = [capacity.flow for capacity in capacities]
    openings["error"] = [capacity.error for capacity in capacities]
    openings["free_speed"] = [0 if capacity.basis == "flow" else free_speed for capacity in capacities]
    openings["burst"] = 1 + _BURST * openings["flow"] + _HEAD_START * (openings["free_speed"] > 0)
    openings["haste"] = np.interp([capacity.width or 0 for capacity in capacities], *_HASTE)
    exits = len(capacities) - len(lines)
    openings["is_exit"][:exits] = 1
    ends = np.array([line[[0, -1]] for line in lines]).reshape(-1, 2, 2)
    inner = openings[exits:]
    inner["x"], inner["y"] = ends.mean(axis=1).T
    inner["across_x"], inner["across_y"] = to_the_right(unit(ends[:, 1] - ends[:, 0])).T
    return openings


def _goals(areas: list[tuple[int, BaseGeometry]], landings: int) -> tuple[Records, Records]:
    """The goals that have an area, then the landings, which are the first nodes; and the areas' edges."""
    outlines = [edges_of(area) for _, area in areas]
    ends = np.cumsum([0, *map(len, outlines)])
    rows = [(ends[goal], ends[goal + 1], role, True, 0) for goal, (role, _) in enumerate(areas)]
    rows += [(0, 0, LANDING, True, node) for node in range(landings)]
    return np.array(rows, GOAL), np.concatenate([np.zeros(0, EDGE), *outlines])
