"""Find the floor, and what stands on it, from outlines and loose lines."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.twin.authoring.importers.drafting.shapes import (
    GRID,
    MIN_ROOM_WIDTH,
    SNAP,
    Shape,
    areas_of,
    buffered,
    faces_of,
    filled,
    is_area,
    joined,
    made_valid,
    merged,
    parts_of,
)

HALF_A_WALL = 0.02  # m to each side of a wall that is drawn as one line; chosen

_MAX_CAVITY = 0.45  # m, less than the lane of a turnstile; chosen


def floor_of(shapes: Sequence[Shape]) -> BaseGeometry:
    """Outlines within an outline are holes, unless they fill most of it as its rooms would."""
    found = areas_of([shape for shape in shapes if shape.group is None]) or areas_of(shapes)
    areas = np.array([area for area, _ in found], object)
    holes: set[int] = set()
    tree = shapely.STRtree(areas)
    outlines = np.array(
        [not is_area(shape.geometry) or shape.geometry is area for area, shape in found], bool
    )
    for outer in np.argsort(-shapely.area(areas)):
        if outer not in holes:
            within = tree.query(filled(areas[outer]), "contains")
            within = within[(within != outer) & outlines[within]]
            if shapely.area(areas[within]).sum() < filled(areas[outer]).area / 2:
                holes.update(within.tolist())
    floor = joined([area for index, area in enumerate(areas) if index not in holes])
    return floor.difference(merged(areas[list(holes)]))


def walls_of(shapes: Sequence[Shape]) -> BaseGeometry:
    """Filled areas, what lines enclose if it is too narrow for a room, and the other lines made thick."""
    lines = parts_of([shape.geometry for shape in shapes], 1)
    narrow = [face for face in faces_of(lines) if buffered(face, -MIN_ROOM_WIDTH / 2).area < face.area / 50]
    areas = [*narrow, *(made_valid(shape.geometry) for shape in shapes if is_area(shape.geometry))]
    walls = _with_lines(areas, lines)
    if all(line.is_closed for line in lines):
        return walls
    # A wall's two faces often have no line across their ends, and miss the next wall's by a little.
    cavities = buffered(buffered(walls, _MAX_CAVITY / 2), -_MAX_CAVITY / 2 - HALF_A_WALL - GRID)
    return _with_lines([*areas, buffered(cavities, GRID)], lines)


def obstacles_of(shapes: Sequence[Shape]) -> BaseGeometry:
    lines = parts_of([shape.geometry for shape in shapes], 1)
    return _with_lines([area for area, _ in areas_of(shapes)], lines)


def _with_lines(areas: Sequence[BaseGeometry], lines: Sequence[BaseGeometry]) -> BaseGeometry:
    solid = merged(areas)
    covered = buffered(solid, SNAP)
    shapely.prepare(covered)
    bare = np.array(lines, object)[~shapely.covers(covered, lines)]
    return merged([solid, *(buffered(line, HALF_A_WALL) for line in bare)])
