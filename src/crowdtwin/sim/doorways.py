"""The geometry of doors: the porch behind an outer one, and the line on which an inner one closes."""

from dataclasses import dataclass

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers, Records
from crowdtwin.sim.outlines import to_the_right, unit
from crowdtwin.sim.walls import OPEN, segments

# The constants of this module are chosen.
_ON_THE_WALL = 0.12  # m within which a line is taken to be drawn on the wall
_PORCH_DEPTHS = (1.2, 0.6, 0.3)  # m: the first with room is taken
_MIN_DOOR_WIDTH = 0.35  # m
_MIN_WALL_THICKNESS = 0.01  # m left between a porch and whatever lies next to it
_TO_THE_JAMB = 0.5  # m by which an inner door is lengthened, if that takes it to the wall
_PROBE_DISTANCES = np.array([0.3, 1.0, 3.0])  # m to either side of a door at which its zones are looked for


@dataclass(frozen=True)
class Porch:
    """A short passage behind a door drawn on the wall, which gives it jambs and people to follow."""

    threshold: Numbers  # with the floor on its left
    area: BaseGeometry
    far_end: BaseGeometry


def porches_of(doors: list[BaseGeometry], floor: BaseGeometry) -> dict[int, Porch]:
    """A porch for each door that is a line on a straight piece of wall, with room behind it."""
    porches: dict[int, Porch] = {}
    for index, door in enumerate(doors):
        if door.geom_type != "LineString" or (threshold := _on_the_wall(door, floor)) is None:
            continue
        for depth in _PORCH_DEPTHS:
            behind = _behind(threshold, 2 * _MIN_WALL_THICKNESS, depth + _MIN_WALL_THICKNESS, 0)
            if not any(behind.intersects(taken) for taken in (floor, *(p.area for p in porches.values()))):
                area = _behind(threshold, -_MIN_WALL_THICKNESS, depth, _MIN_WALL_THICKNESS)
                porches[index] = Porch(threshold, area, _behind(threshold, depth * 0.6, depth, 0.15))
                break
    return porches


def _on_the_wall(door: BaseGeometry, floor: BaseGeometry) -> Numbers | None:
    outline = floor.boundary
    near = shapely.intersection(
        door, shapely.clip_by_rect(outline, *door.buffer(1).bounds).buffer(_ON_THE_WALL)
    )
    if near.geom_type != "LineString" or near.length < door.length / 2 or near.is_empty:
        return None
    ways = shapely.shortest_line(outline, shapely.points(shapely.get_coordinates(near)[[0, -1]]))
    ends: Numbers = shapely.get_coordinates(ways)[::2]
    probes = np.linspace(ends[0], ends[1], 9)
    is_straight = shapely.dwithin(outline, shapely.points(probes), _MIN_WALL_THICKNESS / 2).all()
    if not is_straight or np.hypot(*(ends[1] - ends[0])) < _MIN_DOOR_WIDTH:
        return None
    right = probes[4] + _MIN_WALL_THICKNESS * to_the_right(unit(ends[1] - ends[0]))
    return ends[::-1] if shapely.contains_xy(floor, *right) else ends


def _behind(threshold: Numbers, start: float, end: float, inset: float) -> BaseGeometry:
    along = unit(threshold[1] - threshold[0])
    first = threshold[0] + inset * along
    second = threshold[1] - inset * along
    out = to_the_right(along)
    return shapely.Polygon([first + start * out, second + start * out, second + end * out, first + end * out])


def closing_line(
    door: BaseGeometry, floor: BaseGeometry, before: BaseGeometry | None, beyond: BaseGeometry | None
) -> Numbers:
    """The line that an inner door shuts, with the zone `before` it on its left.

    With neither zone drawn, `in` is from the right of the line as drawn to its left.
    """
    line = _across(door, floor) if door.area else shapely.get_coordinates(door.simplify(0))
    for end, inner in ((0, 1), (-1, -2)):
        reach = shapely.LineString([line[end], line[end] + _TO_THE_JAMB * unit(line[end] - line[inner])])
        off_floor = reach.difference(floor)
        if not off_floor.is_empty:
            gap = off_floor.distance(shapely.Point(line[end])) + _MIN_WALL_THICKNESS / 2
            line[end] += gap * unit(line[end] - line[inner])
    middle = (line[0] + line[1]) / 2
    right = to_the_right(unit(line[1] - line[0]))
    sides = shapely.points(middle + np.multiply.outer(np.array([_PROBE_DISTANCES, -_PROBE_DISTANCES]), right))
    leans_right = 0.0
    for zone, sign in ((before, -1), (beyond, 1)):
        if zone is not None and not zone.is_empty:
            from_right, from_left = np.sum(shapely.distance(zone, sides) / _PROBE_DISTANCES, axis=1)
            leans_right += sign * (from_left - from_right)
    return line if leans_right > 0 else line[::-1]


def _across(door: BaseGeometry, floor: BaseGeometry) -> Numbers:
    """Of the two middle lines of a door's rectangle, the one that runs from wall to wall, or the longer."""
    corners = shapely.get_coordinates(door.minimum_rotated_rectangle)
    middles = (corners[:-1] + corners[1:]) / 2

    def misfit(line: Numbers) -> tuple[float, float]:
        on_floor = shapely.contains_xy(floor, *line.T)
        gaps = shapely.distance(floor.boundary, shapely.points(line[on_floor]))
        return round(float(gaps.clip(max=_TO_THE_JAMB).sum()), 2), -float(np.hypot(*(line[1] - line[0])))

    return min(middles[[0, 2]], middles[[1, 3]], key=misfit)


def sides_of(line: Numbers, door: int, opening: int) -> tuple[Records, Records]:
    """The two faces of an inner door, or with NO_DOOR of a gap in a wall."""
    fields = {"state": OPEN, "door": door, "opening": opening}
    return segments(line, stops_entry=1, **fields), segments(line[::-1], **fields)
