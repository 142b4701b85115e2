"""Make one storey's floor, obstacles, zones and doors of its shapes."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.sim.outlines import without_slits
from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.draft import Draft
from crowdtwin.twin.authoring.importers.drafting import doors
from crowdtwin.twin.authoring.importers.drafting.enclosure import enclosed_by
from crowdtwin.twin.authoring.importers.drafting.shapes import (
    SNAP,
    Label,
    Shape,
    areas_of,
    buffered,
    edges_of,
    filled,
    is_area,
    joined,
    merged,
    parts_of,
    without_narrows,
)
from crowdtwin.twin.authoring.importers.drafting.solids import HALF_A_WALL, floor_of, obstacles_of, walls_of
from crowdtwin.twin.site.rules import REACH

# The numbers below are chosen, not fitted.
_MIN_ZONE = 0.25  # m² of floor
_MIN_ROOM = 4.0  # m²
_NEARLY_ALL = 0.95  # of an area


class Storey:
    """`walkable` is empty if the shapes enclose nothing."""

    def __init__(self, name: str, shapes: Sequence[Shape], labels: Sequence[Label], draft: Draft) -> None:
        self.name = name
        self._draft = draft
        self._labels = labels
        self._label_tree = shapely.STRtree([label.point for label in labels])
        self.shapes: dict[Role, list[Shape]] = defaultdict(list)
        for shape in shapes:
            self.shapes[shape.role].append(shape)
        self._rooms = areas_of(self.shapes[Role.ROOM])
        self._zones: dict[str, BaseGeometry] = {}
        self._floor = self._drawn_floor()
        self._walls = walls_of(self.shapes[Role.WALL])
        self._doors = self._find_doors()
        self._complete_floor()
        self._wall_rooms()
        openings = merged(doors.opening_of(d.geometry) for d in self._doors if not is_area(d.geometry))
        self._solid = merged([self._walls.difference(openings), obstacles_of(self.shapes[Role.OBSTACLE])])
        self.walkable = self._floor.difference(self._solid)
        self._seal_pockets()
        shapely.prepare(self.walkable)

    def draw(self, whole: str) -> str:
        """Add its features to the draft. Returns the id of the zone that covers it, by default `whole`."""
        for floor in parts_of(self._floor, 2):
            self._draft.add("floor", floor, self.name)
        shapely.prepare(self._floor)
        for obstacle in parts_of(self._solid, 2):
            if self._floor.intersects(obstacle) and not self._floor.touches(obstacle):
                self._draft.add("obstacle", obstacle, self.name)
        self._draw_zones()
        size = _NEARLY_ALL * self.walkable.area
        covers = (
            zone for zone, area in self._zones.items() if area.area >= size and self._room_in(area) >= size
        )
        whole = next(covers, None) or self._add_zone(filled(self._floor), whole, "")
        self._draw_doors(whole)
        for shape in self.shapes[Role.LINE]:
            for line in filter(self.walkable.intersects, parts_of(shape.geometry, 1)):
                self._draft.add("line", line, self.name, id=self._draft.new_id(shape.name, "line"))
        return whole

    def _drawn_floor(self) -> BaseGeometry:
        floor = floor_of(self.shapes[Role.FLOOR])
        if without_narrows(floor).area <= floor.area / 4:  # a layer that is named after its storey
            self.shapes[Role.WALL] += self.shapes.pop(Role.FLOOR)
            return shapely.Polygon()
        return floor

    def _find_doors(self) -> list[Shape]:
        rings = shapely.get_rings(parts_of([self._floor, self._walls, *(room for room, _ in self._rooms)], 2))
        edges = shapely.STRtree([edge for ring in rings for edge in edges_of(ring)])
        found = doors.doorways(self.shapes[Role.EXIT] + self.shapes[Role.DOOR], edges)
        return [door for door in found if door.geometry.length >= doors.MIN_DOOR_WIDTH]

    def _complete_floor(self) -> None:
        if self._floor.is_empty and not self._walls.is_empty:
            self._enclose()
        areas = [*parts_of(self._floor, 2), *(room for room, _ in self._rooms)]
        near = shapely.STRtree(areas)
        ways = [area for role in (Role.STAIRS, Role.LIFT) for area, _ in areas_of(self.shapes[role])]
        self._floor = joined(areas + [way for way in ways if len(near.query(way, "dwithin", SNAP))])
        if self._floor.is_empty:
            self._floor = merged(area for area, _ in areas_of(self.shapes[Role.ZONE]))
        # Rooms may be drawn a wall's thickness apart, with only a door between them.
        for door in self._doors if self._rooms else ():
            if not is_area(door.geometry) and all(map(self._floor.contains, doors.sides_of(door.geometry))):
                self._floor = self._floor.union(doors.opening_of(door.geometry))

    def _enclose(self) -> None:
        """Take what the walls enclose for the floor, and the gaps in them for doors."""
        self._floor, gaps = enclosed_by(self._walls, self._doors)
        self._doors += [Shape(Role.EXIT, gap) for gap in gaps]
        also = ", and each gap in the outer wall is a door" if gaps else ""
        self._draft.note(f"No floor is drawn, so it is what the walls enclose{also}.")

    def _wall_rooms(self) -> None:
        """Where no wall is drawn, a room with a door has its outline for one."""
        if not self._rooms or not self._walls.is_empty:
            return
        middles = shapely.MultiPoint([door.geometry.centroid for door in self._doors])
        walled = [room.boundary for room, _ in self._rooms if room.boundary.dwithin(middles, doors.DEPTH)]
        self._walls = merged(buffered(outline, HALF_A_WALL) for outline in walled)
        if len(walled) < len(self._rooms):
            self._draft.note("Rooms without a door are zones with no walls round them.")

    def _seal_pockets(self) -> None:
        """Fill in the pieces of floor that obstacles cut off, unless something is drawn there."""
        if self.walkable.is_empty or self._solid.is_empty:
            return
        pieces = np.array(parts_of(without_slits(self.walkable), 2), object)
        marked = (Role.START, Role.ZONE, Role.ROOM, Role.STAIRS, Role.LIFT)
        uses = [
            *(s.geometry for role in marked for s in self.shapes[role]),
            *(d.geometry for d in self._doors),
        ]
        used = np.zeros(len(pieces), bool)
        used[shapely.STRtree(uses).query(pieces, "dwithin", REACH)[0]] = True
        for floor in parts_of(self._floor, 2) if len(pieces) and not self._doors else ():
            used[np.argmax(shapely.area(pieces) * shapely.intersects(floor, pieces), keepdims=True)] |= True
        sealed = shapely.area(pieces[~used]).sum()
        if sealed and used.any() and (self._doors or sealed < self.walkable.area / 2):
            self._solid = merged([self._solid, *(buffered(piece, SNAP / 4) for piece in pieces[~used])])
            self.walkable = self._floor.difference(self._solid)
            if sealed >= _MIN_ROOM:
                self._draft.note(f"Filled in {sealed:,.0f} m² that nobody could walk to.")

    def _draw_zones(self) -> None:
        found = [(area, shape, "room") for area, shape in self._rooms]
        for role in (Role.ZONE, Role.START):
            found += [(area, shape, str(role)) for area, shape in areas_of(self.shapes[role])]
        for area, shape, unnamed in found or self._labelled_rooms():
            if self._has_room(area):
                self._add_zone(area, shape.name or self._label_in(area), unnamed, shape.capacity)

    def _labelled_rooms(self) -> list[tuple[BaseGeometry, Shape, str]]:
        """The spaces between walls and doors that have a name written in them."""
        if not self._labels:
            return []
        shut = merged(
            buffered(door.geometry, doors.DEPTH / 5) for door in self._doors if not is_area(door.geometry)
        )
        spaces = parts_of(without_narrows(self._floor.difference(merged([self._walls, shut]))), 2)
        rooms = [space for space in spaces if space.area >= _MIN_ROOM and self._label_in(space)]
        return [
            (room, Shape(Role.ROOM, room), "room")
            for room in sorted(rooms, key=self._label_in)
            if len(spaces) > 1
        ]

    def _label_in(self, area: BaseGeometry) -> str:
        within = self._label_tree.query(area, "contains")
        return self._labels[within.min()].text if len(within) else ""

    def _has_room(self, area: BaseGeometry) -> bool:
        """A free spot within it mostly tells, and spares cutting the whole floor for each zone."""
        spot = buffered(area.point_on_surface(), _MIN_ZONE**0.5 / 2)
        return (area.contains(spot) and self.walkable.contains(spot)) or self._room_in(area) >= _MIN_ZONE

    def _room_in(self, area: BaseGeometry) -> float:
        return self.walkable.intersection(area).area

    def _add_zone(self, area: BaseGeometry, name: str, unnamed: str, capacity: float | None = None) -> str:
        zone = self._draft.new_id(name, unnamed)
        self._zones[zone] = area
        self._draft.add("zone", area, self.name, id=zone, capacity=capacity)
        return zone

    def _draw_doors(self, whole: str) -> None:
        names = sorted(self._zones.keys() - {whole}, key=lambda zone: (self._zones[zone].area, zone))
        zones = shapely.STRtree([self._zones[name] for name in names])
        off = 0
        for door in self._doors:
            shape = door.geometry
            if not self.walkable.dwithin(shape, REACH):
                off += 1
                continue
            sides = [] if door.role is Role.EXIT else doors.sides_of(shape)
            name = self._draft.new_id(door.name, str(door.role))
            if not sides or not all(map(self._floor.contains, sides)):
                self._draft.add("door", shape, self.name, id=name)
                continue
            right, left = (
                names[min(at)] if len(at := zones.query(side, "within")) else whole for side in sides
            )
            if right == left:
                self._draft.add("line", shape, self.name, id=name)
                self._draft.note("A door with the same zone on both sides is a counting line.")
                continue
            outer, inner = sorted((right, left), key=lambda zone: (-self._zones[zone].area, zone))
            self._draft.add("door", shape, self.name, id=name, into=inner, **{"from": outer})
        if off:
            self._draft.note(f"Left out {off:,} of its doors, which do not touch the floor.")
