"""Close the outlines of floors, rooms and zones that are drawn as loose lines.

Such an outline often stops at each door and window, whose lines are on other layers. Its free ends are
joined to those lines, and across the doorways and drafting gaps that are then left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.authoring.importers.drafting.shapes import (
    GRID,
    SNAP,
    Shape,
    areas_of,
    buffered,
    faces_of,
    is_outline,
    parts_of,
    without_narrows,
)

# The numbers below are chosen, not fitted.
_DRAFTING_GAP = 0.3  # m by which a line may stop short of another, or run past it
_MAX_DOORWAY = 4.0  # m between two ends that face each other, where no door is drawn
_MAX_CORNER_DOORWAY = 1.5  # m from an end to a line across its way
_FACING = np.cos(np.radians(20))
_OWN_SHARE = 0.3  # of a face's outline that its own layers draw
_DOOR_REACH = 0.5  # m from a door's end to the line that it interrupts


def closed(
    shapes: Sequence[Shape], doors: Sequence[BaseGeometry], walls: Sequence[BaseGeometry]
) -> tuple[list[Shape], list[BaseGeometry]]:
    """Replace the loose lines among shapes of one role by the outlines that they stand for.

    Args:
        shapes: of one role and storey, in metres.
        doors: thresholds.
        walls: lines on the layers of walls and windows.

    Returns:
        The shapes, and the lines that were laid across their gaps. Lines that enclose nothing are dropped.
    """
    loose = [shape for shape in shapes if _is_loose(shape)]
    if not loose:
        return list(shapes), []
    lines = parts_of([shape.geometry for shape in loose], 1)
    ends, ways = _free_ends(lines)
    bridges = list(_bridges(ends, ways, lines, doors)) if len(ends) else []
    kept = [shape for shape in shapes if not _is_loose(shape)]
    own = shapely.STRtree([shape.geometry for shape in loose])
    faces = faces_of([*lines, *bridges])
    if len(ends) and (others := [*parts_of(doors, 1), *walls]):
        taken = shapely.STRtree([*faces, *(area for area, _ in areas_of(kept))])
        faces += [
            face
            for face in faces_of([*lines, *bridges, *others])
            if not len(taken.query(face.point_on_surface(), "within"))
        ]
    for face in faces:
        drawn = _drawn_round(face, loose, own)
        if sum(drawn.values()) >= _OWN_SHARE * face.exterior.length and not _is_cavity(face):
            name = max(drawn, key=drawn.__getitem__)
            kept.append(replace(loose[0], geometry=face.exterior, name=name, group=None))
    return kept, bridges


def _is_loose(shape: Shape) -> bool:
    return isinstance(shape.geometry, shapely.LineString) and not is_outline(shape.geometry)


def _is_cavity(face: BaseGeometry) -> bool:
    """The inside of a wall between two rooms, unlike a small pillar."""
    return bool(face.length > 4 * _MAX_CORNER_DOORWAY and without_narrows(face).area < face.area / 2)


def _drawn_round(face: shapely.Polygon, shapes: Sequence[Shape], tree: shapely.STRtree) -> dict[str, float]:
    """Metres of a face's outline that the shapes of each name draw."""
    band = buffered(face.exterior, SNAP)
    near = tree.query(band, "intersects")
    lengths: dict[str, float] = {}
    for index, length in zip(
        near, shapely.length(shapely.intersection(tree.geometries[near], band)), strict=True
    ):
        lengths[shapes[index].name] = lengths.get(shapes[index].name, 0) + length
    return lengths


def _free_ends(lines: Sequence[BaseGeometry]) -> tuple[Numbers, Numbers]:
    """[end, x and y] where a line stops and meets no other, and the unit vector along which it arrives."""
    network = shapely.line_merge(
        shapely.MultiLineString(parts_of(shapely.union_all(lines, grid_size=GRID), 1))
    )
    chains = np.array([chain for chain in parts_of(network, 1) if not chain.is_closed], object)
    ends = shapely.get_coordinates(shapely.get_point(chains[:, None], [0, -1]).ravel())
    before = shapely.get_coordinates(shapely.get_point(chains[:, None], [1, -2]).ravel())
    _, node, meeting = np.unique(ends, axis=0, return_inverse=True, return_counts=True)
    is_free = (meeting[node.ravel()] == 1).reshape(-1, 2)
    is_overshoot = (shapely.length(chains) < _DRAFTING_GAP) & ~is_free.all(axis=1)
    free = (is_free & ~is_overshoot[:, None]).ravel()
    ways = (ends - before)[free]
    return ends[free], ways / np.hypot(*ways.T)[:, None]


def _bridges(
    ends: Numbers, ways: Numbers, lines: Sequence[BaseGeometry], doors: Sequence[BaseGeometry]
) -> Iterator[BaseGeometry]:
    """From each free end to the nearest that it faces or shares a door with, or else to the line ahead."""
    points = shapely.STRtree(np.asarray(shapely.points(ends)))
    drawn = shapely.STRtree(lines)
    first, second = points.query(points.geometries, "dwithin", _MAX_DOORWAY)
    gaps = ends[second] - ends[first]
    lengths = np.hypot(*gaps.T)
    facing = np.minimum((gaps * ways[first]).sum(axis=1), -(gaps * ways[second]).sum(axis=1))
    fits = (first < second) & ((lengths <= _DRAFTING_GAP) | (facing >= _FACING * lengths))
    pairs = list(zip(first[fits].tolist(), second[fits].tolist(), strict=True))
    for door in doors:
        starts, stops = (
            points.query(end, "dwithin", _DOOR_REACH) for end in shapely.get_point(door, [0, -1])
        )
        pairs += [(start, stop) for start in starts.tolist() for stop in stops.tolist() if start != stop]
    joined: set[int] = set()
    for pair in sorted(pairs, key=lambda pair: np.hypot(*(ends[pair[0]] - ends[pair[1]]))):
        bridge = shapely.LineString(ends[list(pair)])
        is_clear = bridge.length <= _DRAFTING_GAP or not len(drawn.query(_inside(bridge), "intersects"))
        if is_clear and joined.isdisjoint(pair):
            joined.update(pair)
            yield bridge
    for end in sorted(set(range(len(ends))) - joined):
        ray = shapely.LineString([ends[end], ends[end] + _MAX_CORNER_DOORWAY * ways[end]])
        ahead = drawn.geometries[drawn.query(_inside(ray), "intersects")]
        if len(ahead):
            hits = shapely.GeometryCollection(list(shapely.intersection(ahead, _inside(ray))))
            yield shapely.shortest_line(points.geometries[end], hits)


def _inside(line: BaseGeometry) -> BaseGeometry:
    """A straight line without its very ends."""
    return shapely.LineString(
        shapely.get_coordinates([line.interpolate(SNAP / 2), line.interpolate(-SNAP / 2)])
    )


def pillars_among(outlines: Sequence[BaseGeometry], uses: Sequence[BaseGeometry]) -> set[int]:
    """The indices of the areas that stand free within another, with none of `uses` in or on them."""
    areas = shapely.STRtree(outlines)
    within = areas.query(areas.geometries, "contains_properly")[1]
    used = shapely.STRtree(uses).query(areas.geometries, "dwithin", _DRAFTING_GAP)[0]
    return set(within.tolist()) - set(used.tolist())
