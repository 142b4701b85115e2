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
from crowdtwin.twin.authoring.importers.drafting.closure import closed, pillars_among
from crowdtwin.twin.authoring.importers.drafting.enclosure import enclosed_by
from crowdtwin.twin.authoring.importers.drafting.shapes import (
    GRID,
    LINKS,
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
_NEAR_WALL = 0.4  # m from a room's outline
_MOSTLY = 0.6  # of the rooms' outlines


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
        self._zones: dict[str, BaseGeometry] = {}
        self._floor = self._drawn_floor()
        self._walls = walls_of(self.shapes[Role.WALL] + self.shapes[Role.OPENING])
        self._doors = self._find_doors()
        self._partitions = parts_of([shape.geometry for shape in self.shapes[Role.ROOM]], 1)
        self._close_outlines()
        self._rooms = self._find_rooms()
        self._obstacles = obstacles_of(self.shapes[Role.OBSTACLE])
        self._complete_floor()
        self._wall_rooms()
        self._doors += [
            Shape(Role.DOOR, line)
            for line in doors.flat_symbols(self.shapes[Role.OPENING])
            if self._is_inner(line)
        ]
        openings = merged(doors.opening_of(d.geometry) for d in self._doors if not is_area(d.geometry))
        self._solid = merged([self._walls.difference(openings), self._obstacles])
        self.walkable = self._floor.difference(self._solid)
        self._seal_pockets()
        shapely.prepare(self.walkable)

    @property
    def thresholds(self) -> list[BaseGeometry]:
        return [door.geometry for door in self._doors]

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
        shapes = self.shapes[Role.FLOOR]
        floor = floor_of(shapes)
        lines = np.array(parts_of([shape.geometry for shape in shapes], 1), object)
        astray = shapely.length(lines[~shapely.dwithin(floor, lines, SNAP)]).sum()
        is_open = len(lines) == len(shapes) and astray > floor.length / 4  # its outline stops at doors
        if is_open or without_narrows(floor).area <= floor.area / 4:  # a layer that is named after its storey
            self.shapes[Role.WALL] += self.shapes.pop(Role.FLOOR)
            return shapely.Polygon()
        return floor

    def _find_doors(self) -> list[Shape]:
        outlines = [self._floor, self._walls, *(shape.geometry for shape in self.shapes[Role.ROOM])]
        lines = [*shapely.get_rings(parts_of(outlines, 2)), *parts_of(outlines, 1)]
        edges = shapely.STRtree([edge for line in lines for edge in edges_of(line)])
        found = doors.doorways(self.shapes[Role.EXIT] + self.shapes[Role.DOOR], edges)
        return [door for door in found if door.geometry.length >= doors.MIN_DOOR_WIDTH]

    def _close_outlines(self) -> None:
        """Of rooms and zones. A gap in a room's outline with no wall or door in it is a door too."""
        ways = [door.geometry for door in self._doors if not is_area(door.geometry)]
        walls = parts_of([s.geometry for role in (Role.WALL, Role.OPENING) for s in self.shapes[role]], 1)
        self.shapes[Role.ZONE], _ = closed(self.shapes[Role.ZONE], ways, walls)
        self.shapes[Role.ROOM], gaps = closed(self.shapes[Role.ROOM], ways, walls)
        gaps = [gap for gap in gaps if gap.length >= doors.MIN_DOOR_WIDTH]
        known = [self._walls, *(door.geometry for door in self._doors)]
        gap, other = shapely.STRtree(known + gaps).query(shapely.centroid(gaps), "dwithin", doors.DEPTH)
        is_wall = (other == 0) & ~shapely.dwithin(self._walls, shapely.centroid(gaps), _NEAR_WALL / 2)[gap]
        filled_in = set(gap[(other < len(known) + gap) & ~is_wall].tolist())
        self._doors += [Shape(Role.DOOR, gap) for index, gap in enumerate(gaps) if index not in filled_in]

    def _find_rooms(self) -> list[tuple[BaseGeometry, Shape]]:
        """In a drawing with doors, an outline within a room that has no door or label is a pillar."""
        rooms = areas_of(self.shapes[Role.ROOM])
        uses = [*(door.geometry for door in self._doors), *(label.point for label in self._labels)]
        islands = pillars_among([area for area, _ in rooms], uses) if self._doors else set()
        pillars = {index for index in islands if not is_area(rooms[index][1].geometry)}
        self.shapes[Role.OBSTACLE] += [Shape(Role.OBSTACLE, rooms[index][0]) for index in sorted(pillars)]
        return [room for index, room in enumerate(rooms) if index not in pillars]

    def _complete_floor(self) -> None:
        if self._floor.is_empty and not (self._walls.is_empty and self._rooms):
            self._enclose()
        areas = [*parts_of(self._floor, 2), *(room for room, _ in self._rooms)]
        near = shapely.STRtree(areas)
        ways = [area for role in LINKS for area, _ in areas_of(self.shapes[role])]
        self._floor = joined(areas + [way for way in ways if len(near.query(way, "dwithin", SNAP))])
        if self._floor.is_empty:
            self._floor = merged(area for area, _ in areas_of(self.shapes[Role.ZONE]))
        # Rooms may be drawn a wall's thickness apart, with only a door between them.
        between = [door.geometry for door in self._doors if self._rooms and self._is_inner(door.geometry)]
        self._floor = merged([self._floor, *map(doors.opening_of, between)]) if between else self._floor

    def _is_inner(self, door: BaseGeometry) -> bool:
        return not is_area(door) and all(map(self._floor.contains, doors.sides_of(door)))

    def _enclose(self) -> None:
        """Take what the walls enclose for the floor, and the gaps in them for doors."""
        outlines = [room.boundary for room, _ in self._rooms] or self._partitions
        shell = self._walls if self._has_walls_on(outlines) else merged([self._walls, _thin_walls(outlines)])
        if shell.is_empty:
            return
        if not self._rooms:
            self._walls = shell
        self._floor, gaps = enclosed_by(shell, self._doors)
        # A niche or a hollow wall may open on the outside too.
        spaces = parts_of(without_narrows(self._floor.difference(shell)), 2)
        rooms = shapely.STRtree([space for space in spaces if space.area >= _MIN_ROOM])
        gaps = [gap for gap in gaps if len(rooms.query(gap, "dwithin", doors.DEPTH))]
        self._doors += [Shape(Role.EXIT, gap) for gap in gaps]
        also = ", and each gap in the outer wall is a door" if gaps else ""
        self._draft.note(f"No floor is drawn, so it is what the walls enclose{also}.")

    def _has_walls_on(self, outlines: Sequence[BaseGeometry]) -> bool:
        """Whether the drawing has the walls of its rooms, and not just windows or an outer wall."""
        points = shapely.points(shapely.get_coordinates(shapely.segmentize(outlines, _NEAR_WALL)))
        shapely.prepare(self._walls)
        return not outlines or bool(shapely.dwithin(self._walls, points, _NEAR_WALL).mean() >= _MOSTLY)

    def _wall_rooms(self) -> None:
        """Where their walls are not drawn, a room with a door has its outline for one."""
        outlines = [room.boundary for room, _ in self._rooms]
        if self._has_walls_on(outlines):
            return
        middles = shapely.MultiPoint([door.geometry.centroid for door in self._doors])
        walled = [outline for outline in outlines if outline.dwithin(middles, doors.DEPTH)]
        stubs = [line for line in self._partitions if self._doors and not line.is_closed]
        # The floor's own edge is a wall already, as is a pillar's.
        inside = buffered(self._floor.difference(self._obstacles), -2 * GRID)
        lines = parts_of(shapely.union_all(walled + stubs).intersection(inside), 1)
        self._walls = merged([self._walls, _thin_walls([line for line in lines if line.length > SNAP])])
        if len(walled) < len(self._rooms):
            self._draft.note("Rooms without a door are zones with no walls round them.")

    def _seal_pockets(self) -> None:
        """Fill in the pieces of floor that obstacles cut off, unless something is drawn there."""
        if self.walkable.is_empty or self._solid.is_empty:
            return
        pieces = np.array(parts_of(without_slits(self.walkable), 2), object)
        marked = (Role.START, Role.ZONE, Role.ROOM, *LINKS)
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
                self._add_zone(area, self._name_of(area, shape), unnamed, shape.capacity)

    def _labelled_rooms(self) -> list[tuple[BaseGeometry, Shape, str]]:
        """The spaces between walls and doors that have a name written in them; if none has, all of them."""
        if self._walls.is_empty or not (self._labels or self._doors):
            return []
        shut = merged(
            buffered(door.geometry, doors.DEPTH / 5) for door in self._doors if not is_area(door.geometry)
        )
        spaces = parts_of(without_narrows(self._floor.difference(merged([self._walls, shut]))), 2)
        large = sorted((space for space in spaces if space.area >= _MIN_ROOM), key=lambda space: -space.area)
        ways = shapely.STRtree([door.geometry for door in self._doors if door.role is Role.DOOR])
        rooms = list(filter(self._label_in, large)) or [
            space for space in large if len(large) > 1 and len(ways.query(space, "dwithin", doors.DEPTH))
        ]
        return [
            (room, Shape(Role.ROOM, room), "room")
            for room in sorted(rooms, key=self._label_in)
            if len(spaces) > 1
        ]

    def _name_of(self, area: BaseGeometry, shape: Shape) -> str:
        """An outline is named after its layer at most, so a text in it says more."""
        label = self._label_in(area)
        return (shape.name or label) if is_area(shape.geometry) else (label or shape.name)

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
            sides = [] if is_area(shape) else doors.sides_of(shape)
            right, left = [
                names[min(at)] if len(at := zones.query(side, "within")) else whole for side in sides
            ] or (whole, whole)
            name = self._draft.new_id(door.name, str(door.role))
            if door.role is Role.EXIT or not self._is_inner(shape):
                entered = min(right, left, key=lambda zone: self._zones[zone].area)
                # A simulator's exit is an area, and leads into whatever covers the floor.
                into = entered if sides else None
                self._draft.add("door", shape, self.name, id=name, into=into)
                continue
            if right == left:
                self._draft.add("line", shape, self.name, id=name)
                self._draft.note("A door with the same zone on both sides is a counting line.")
                continue
            outer, inner = sorted((right, left), key=lambda zone: (-self._zones[zone].area, zone))
            self._draft.add("door", shape, self.name, id=name, into=inner, **{"from": outer})
        if off:
            self._draft.note(f"Left out {off:,} of its doors, which do not touch the floor.")


def _thin_walls(lines: Sequence[BaseGeometry]) -> BaseGeometry:
    return merged(buffered(line, HALF_A_WALL) for line in lines)
