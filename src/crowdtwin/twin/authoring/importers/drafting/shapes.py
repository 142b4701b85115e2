"""A drawing's shapes, and the plain geometry that every stage needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.sim.plan import GROUND
from crowdtwin.twin.authoring.importers.choices import Role

# The numbers below are chosen, not fitted.
GRID = 0.001  # m to which a plan's points are rounded
SNAP = 0.02  # m by which lines may miss each other and still close an outline
MIN_ROOM_WIDTH = 0.7  # m

LINKS = (Role.STAIRS, Role.ESCALATOR, Role.LIFT)

_CRACK = 0.016  # m: more than the seventh decimal of a degree
_MIN_AREA = 0.002  # m²
_SAME = 0.9  # of their union that two areas share, if one repeats the other


@dataclass(frozen=True)
class Shape:
    """An area, a line or a point. A closed line is an outline, whose role says if it is filled."""

    role: Role
    geometry: BaseGeometry
    storey: str = GROUND
    name: str = ""
    capacity: float | None = None
    group: int | None = None  # shared by the strokes of one symbol


@dataclass(frozen=True)
class Label:
    text: str
    point: BaseGeometry
    storey: str = GROUND


@overload
def parts_of(
    geometry: BaseGeometry | Sequence[BaseGeometry], dimensions: Literal[0]
) -> list[shapely.Point]: ...
@overload
def parts_of(
    geometry: BaseGeometry | Sequence[BaseGeometry], dimensions: Literal[1]
) -> list[shapely.LineString]: ...
@overload
def parts_of(
    geometry: BaseGeometry | Sequence[BaseGeometry], dimensions: Literal[2]
) -> list[shapely.Polygon]: ...
@overload
def parts_of(geometry: BaseGeometry | Sequence[BaseGeometry], dimensions: int) -> list[BaseGeometry]: ...
def parts_of(geometry: BaseGeometry | Sequence[BaseGeometry], dimensions: int) -> list[Any]:
    """The single points (0), lines (1) or polygons (2) in any collections."""
    parts = shapely.get_parts(np.array(geometry, object))
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts = shapely.get_parts(parts)
    return list(parts[(shapely.get_dimensions(parts) == dimensions) & ~shapely.is_empty(parts)])


def merged(areas: Iterable[BaseGeometry]) -> BaseGeometry:
    """As one, without the lines to which rounding makes slivers collapse."""
    exact = shapely.disjoint_subset_union_all(parts_of(list(areas), 2))
    whole = shapely.union(exact, shapely.Polygon(), grid_size=GRID)  # rounding at every step is slow
    return whole if is_area(whole) else shapely.MultiPolygon(shapely.get_parts(parts_of(whole, 2)).tolist())


def joined(areas: Sequence[BaseGeometry]) -> BaseGeometry:
    """Neighbours as one, without the hairline cracks that rounding leaves between them."""
    whole = merged(areas)
    return merged([buffered(buffered(whole, _CRACK / 2), -_CRACK / 2)]) if len(areas) > 1 else whole


def made_valid(area: BaseGeometry) -> BaseGeometry:
    """An area whose outline may cross itself, made valid."""
    return area if area.is_valid else shapely.make_valid(area, method="structure", keep_collapsed=False)


def buffered(geometry: BaseGeometry, metres: float) -> BaseGeometry:
    """With its corners kept. A negative length shrinks it."""
    with np.errstate(divide="ignore", invalid="ignore"):  # GEOS tries a mitre between parallel edges too
        return geometry.buffer(metres, join_style="mitre", cap_style="square", mitre_limit=2)


def without_narrows(area: BaseGeometry, width: float = MIN_ROOM_WIDTH) -> BaseGeometry:
    return buffered(buffered(area, -width / 2), width / 2)


def filled(area: BaseGeometry) -> BaseGeometry:
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(parts_of(area, 2))))


def faces_of(lines: Sequence[BaseGeometry]) -> list[shapely.Polygon]:
    """What loose lines enclose, also where their ends miss each other a little."""
    if not lines:
        return []
    loose = np.array([line for line in lines if not line.is_closed], object)
    ends = np.concatenate([shapely.get_point(loose, 0), shapely.get_point(loose, -1)])
    tree = shapely.STRtree(lines)
    end, line = tree.query(ends, "dwithin", SNAP)
    bridges = shapely.shortest_line(ends[end], tree.geometries[line])
    network = shapely.union_all([*lines, *bridges[shapely.length(bridges) > 0]], grid_size=GRID)
    return parts_of(shapely.polygonize([network]), 2)


def areas_of(shapes: Sequence[Shape]) -> list[tuple[BaseGeometry, Shape]]:
    """Each area, closed outline and face of the loose lines, with its shape. Repeats are left out."""
    found = [(made_valid(shape.geometry), shape) for shape in shapes if is_area(shape.geometry)]
    lines = [(line, shape) for shape in shapes for line in parts_of(shape.geometry, 1)]
    found += [(made_valid(shapely.Polygon(line.coords)), shape) for line, shape in lines if is_outline(line)]
    if loose := [line for line, _ in lines if not is_outline(line)]:
        found += [(face, Shape(shapes[0].role, face, shapes[0].storey)) for face in faces_of(loose)]
    found = [(area, shape) for area, shape in found if area.area > _MIN_AREA]
    areas = np.array([area for area, _ in found], object)
    later, earlier = shapely.STRtree(areas).query(areas)
    sizes = shapely.area(areas)
    alike = (later > earlier) & (abs(np.log(sizes[later] / sizes[earlier])) < 1 - _SAME)
    later, earlier = later[alike], earlier[alike]
    shared = shapely.area(shapely.intersection(areas[later], areas[earlier]))
    repeats = set(later[shared >= _SAME * (sizes[later] + sizes[earlier] - shared)].tolist())
    return [entry for index, entry in enumerate(found) if index not in repeats]


def is_area(geometry: BaseGeometry) -> bool:
    return isinstance(geometry, shapely.Polygon | shapely.MultiPolygon)


def is_outline(line: BaseGeometry) -> bool:
    return bool(line.is_closed and shapely.get_num_points(line) > 3)


def edges_of(line: BaseGeometry) -> list[BaseGeometry]:
    points = shapely.get_coordinates(line)
    return list(np.asarray(shapely.linestrings(np.stack([points[:-1], points[1:]], 1))))


def long_axis(area: BaseGeometry) -> tuple[BaseGeometry, float]:
    """The line down the middle of the smallest rectangle round an area, and that rectangle's width."""
    sides = edges_of(shapely.oriented_envelope(area))
    ends = min(sides[::2], sides[1::2], key=lambda pair: pair[0].length)
    return shapely.LineString([end.centroid for end in ends]), ends[0].length


def span_of(geometries: Sequence[BaseGeometry]) -> float:
    left, bottom, right, top = shapely.total_bounds(geometries)
    return float(max(right - left, top - bottom))
