"""Find the floor and the ways in of a drawing that has only walls and doors."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.drafting.doors import DEPTH, MIN_DOOR_WIDTH
from crowdtwin.twin.authoring.importers.drafting.shapes import (
    SNAP,
    Shape,
    buffered,
    filled,
    joined,
    merged,
    parts_of,
    without_narrows,
)

# The numbers below are chosen, not fitted.
_DOORWAYS = (0.1, 1.3, 2.2, 3.2, 5.0, 8.0)  # m: openings in an outer wall, tried from the narrowest
_OPEN_SIDES = (16.0, 40.0)  # m
_ENCLOSED = 0.95  # of the walls' length
_ENCLOSED_WITH_DOORS = 0.6  # likewise, once all the doors are: the rest are garden walls and the like
_NEAR = 0.5  # m
_MAX_OPEN = 0.1  # of a corridor's outline: a porch or a forecourt is more open


def enclosed_by(walls: BaseGeometry, doors: Sequence[Shape]) -> tuple[BaseGeometry, list[BaseGeometry]]:
    """The floor, and the gaps in its outer wall at which no door is drawn."""
    thresholds = [door.geometry for door in doors if door.role is Role.DOOR]
    shell = filled(merged([walls, *(buffered(threshold, SNAP) for threshold in thresholds)]))
    shut = buffered(
        merged([shell, *(buffered(d.geometry, SNAP) for d in doors if d.role is Role.EXIT)]), SNAP
    )
    drawn = shapely.STRtree([door.geometry for door in doors])

    def gaps_in(floor: BaseGeometry) -> list[BaseGeometry]:
        bare = parts_of(shapely.line_merge(floor.boundary.difference(shut)), 1)
        gaps = [gap.simplify(0.1) for gap in bare if gap.length >= MIN_DOOR_WIDTH]
        return [
            gap for gap in gaps if not (len(drawn.query(gap, "dwithin", DEPTH)) or _is_recess(gap, walls))
        ]

    floor, bridged = _envelope(walls, shell, thresholds)
    gaps = gaps_in(floor)
    # Rooms have nearly all the walls of a large building, so the envelope may stop short of its corridors.
    for width in (width for width in _DOORWAYS if width > bridged):
        if corridors := _corridors(
            floor, _bridged(merged([shell, floor]), width), shut, [*thresholds, *gaps]
        ):
            floor = joined([floor, *corridors])
            gaps = gaps_in(floor)
    return floor, gaps


def _is_recess(gap: BaseGeometry, walls: BaseGeometry) -> bool:
    """Whether a wall or a window stands right behind a gap, and so is nearer to its middle than its ends."""
    clear = min(DEPTH, 0.4 * gap.length)
    return bool(walls.dwithin(gap.interpolate(0.5, normalized=True), clear))


def _envelope(
    walls: BaseGeometry, shell: BaseGeometry, doors: Sequence[BaseGeometry]
) -> tuple[BaseGeometry, float]:
    """What the shortest bridges enclose that take in nearly all the walls, and their length."""
    outlines = walls.boundary
    for width in _DOORWAYS + _OPEN_SIDES:
        envelope = _bridged(shell, width)
        reach = buffered(envelope, _NEAR)
        shapely.prepare(reach)
        has_doors = width >= _DOORWAYS[-2] and len(doors) > 1 and shapely.intersects(reach, doors).all()
        share = _ENCLOSED_WITH_DOORS if has_doors else _ENCLOSED
        if outlines.intersection(reach).length >= share * outlines.length:
            return envelope, width
    return walls.convex_hull, np.inf


def _bridged(shell: BaseGeometry, width: float) -> BaseGeometry:
    """What walls enclose once the openings up to a width are shut."""
    return without_narrows(buffered(filled(buffered(shell, width / 2)), -width / 2), 2 * _NEAR)


def _corridors(
    floor: BaseGeometry, wider: BaseGeometry, shut: BaseGeometry, ways: Sequence[BaseGeometry]
) -> list[BaseGeometry]:
    """The spaces that a wider envelope adds, if they are walled nearly all round and doors open on them."""
    mouths = wider.boundary.difference(shut)
    tree = shapely.STRtree(ways)
    return [
        space
        for space in parts_of(wider.difference(floor), 2)
        if len(tree.query(inside := without_narrows(space), "dwithin", DEPTH))
        and mouths.intersection(buffered(inside, SNAP)).length < _MAX_OPEN * inside.length
    ]
