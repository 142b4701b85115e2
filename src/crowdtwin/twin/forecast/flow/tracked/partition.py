"""Cut a plan's floor into regions, and find the openings between them. All is in plane coordinates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.outlines import Tiles
from crowdtwin.sim.plan import Zone
from crowdtwin.twin.site.areas import Areas

# All in m, and chosen.
_GRID = 0.001  # to which outlines are snapped
_THINNEST = 0.6  # a thinner piece, such as a threshold between two zones, joins its neighbour
_NARROWEST = 0.3  # opening that anyone passes
_PROBES = (0.05, 0.5, 1.0)  # to either side of a door: one this near the edge of a zone lies on it
_SPACING = 0.1  # of the probes along a door


class RegionOpening(NamedTuple):
    """A way between two regions. A door's direction `in` is from `before` to `beyond`."""

    door: str  # "" for an open boundary
    before: int
    beyond: int
    width: float
    shape: BaseGeometry


@lru_cache(1)  # the warm-up and the engine after it share one layout
def partition(layout: Layout) -> tuple[tuple[BaseGeometry, ...], tuple[RegionOpening, ...]]:
    """The connected pieces that zones and inner doors cut the floor into, and the openings between them."""
    lines = layout.closing_lines
    cuts = [zone.boundary for zone in map(layout.shape_of, layout.plan.of(Zone)) if zone.area]
    regions = _pieces(layout.floor, cuts)
    areas = Areas(regions)
    sides = {door: _sides(line, areas) for door, line in lines.items()}
    if within := [shapely.LineString(lines[door]) for door in lines if _lies_within_a_region(sides[door])]:
        regions = _pieces(layout.floor, cuts + within)
        areas = Areas(regions)
        sides = {door: _sides(line, areas) for door, line in lines.items()}
    borders = dict(_borders(regions))
    openings = []
    for door, line in lines.items():
        shape = shapely.LineString(line)
        for (before, beyond), width in sides[door].items():
            pair = min(before, beyond), max(before, beyond)
            if pair in borders and width >= _NARROWEST:
                openings.append(RegionOpening(door, before, beyond, width, shape))
                borders[pair] = borders[pair].difference(shape.buffer(_PROBES[-1], cap_style="flat"))
    openings += [
        RegionOpening("", *pair, border.length, border)
        for pair, border in borders.items()
        if shapely.length(shapely.get_parts(shapely.line_merge(border))).max(initial=0) >= _NARROWEST
    ]
    return tuple(regions), tuple(openings)


def _pieces(floor: BaseGeometry, cuts: Sequence[BaseGeometry]) -> list[BaseGeometry]:
    outlines = shapely.union_all([floor.boundary, *cuts], grid_size=_GRID)
    faces = shapely.get_parts(shapely.polygonize([outlines]))
    faces = faces[shapely.contains(floor, shapely.point_on_surface(faces))]
    is_thin = shapely.is_empty(shapely.buffer(faces, -_THINNEST / 2))
    longest: dict[int, tuple[float, int]] = {}
    for pair, border in _borders(list(faces)):
        for face, other in (pair, pair[::-1]):
            if is_thin[face]:
                longest[face] = max(longest.get(face, (0.0, face)), (border.length, other))
    joined = np.array([(face, other) for face, (_, other) in longest.items()], np.intp).reshape(-1, 2)
    graph = coo_array((np.ones(len(joined)), tuple(joined.T)), shape=(len(faces), len(faces)))
    count, labels = connected_components(graph, directed=False)
    return [shapely.union_all(faces[labels == label]) for label in range(count)]


def _borders(regions: Sequence[BaseGeometry]) -> Iterator[tuple[tuple[int, int], BaseGeometry]]:
    """The line that each two neighbours share, with the lower index first."""
    outlines = shapely.boundary(np.array(regions, object))
    tiles = [Tiles(outline) for outline in outlines]
    for first, second in shapely.STRtree(outlines).query(outlines, "intersects").T.tolist():
        if first >= second:
            continue
        border = tiles[first].near(outlines[second]).intersection(tiles[second].near(outlines[first]))
        if border.length:
            parts = shapely.get_parts(border)
            yield (first, second), shapely.union_all(parts[shapely.length(parts) > 0])


def _sides(line: Numbers, regions: Areas) -> dict[tuple[int, int], float]:
    """The metres of a line that have each pair of regions on their left and right."""
    widths: dict[tuple[int, int], float] = defaultdict(float)
    for start, end in pairwise(line @ (1, 1j)):
        length = abs(end - start)
        count = max(round(length / _SPACING), 1)
        points = start + (end - start) * (np.arange(count) + 0.5) / count
        to_left = 1j * (end - start) / length
        left, right = np.full((2, count), -1)
        is_open = regions.locate(points.real, points.imag) >= 0
        for offset in _PROBES:
            one, other = (
                regions.locate(p.real, p.imag) for p in (points + offset * to_left, points - offset * to_left)
            )
            is_open = is_open | ((offset == _PROBES[0]) & (one >= 0) & (other >= 0))
            is_better = is_open & (left == right) & (one >= 0) & (other >= 0)
            left[is_better] = one[is_better]
            right[is_better] = other[is_better]
        for pair in zip(left[left >= 0].tolist(), right[left >= 0].tolist(), strict=True):
            widths[pair] += length / count
    return widths


def _lies_within_a_region(sides: dict[tuple[int, int], float]) -> bool:
    return sum(width for (left, right), width in sides.items() if left == right) >= _NARROWEST
