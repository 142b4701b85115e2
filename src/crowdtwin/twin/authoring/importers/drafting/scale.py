"""Drop a drawing's outliers, infer its unit, and convert it to metres."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.importers.choices import Role, Unit
from crowdtwin.twin.authoring.importers.draft import Draft
from crowdtwin.twin.authoring.importers.drafting.shapes import Shape, is_area, span_of
from crowdtwin.twin.authoring.importers.drafting.swings import LEAF_WIDTHS
from crowdtwin.twin.site.rules import MAX_SIDE

Conversion = Callable[[Numbers], Numbers]  # of [point, x and y], to metres

# Chosen, but for those of WGS 84.
_STRAY = 3.0  # times as far from the middle as all that is nearer reaches
_MIN_SIDE = 2.0  # m
_MIN_GUESSED_SIDE = 6.0  # m
_LARGE = 500.0  # m across: a real site of this size has details
_MAX_DETAIL = 40.0  # m
_DOOR_WIDTHS = (0.5, 15.0)  # m
_STATED_LEAF_WIDTHS = (0.4, 2.0)  # m that do not belie a declared unit
_MAX_SPAN_IN_DEGREES = 0.1
_EQUATOR = 6_378_137.0  # m of radius, in WGS 84
_ECCENTRICITY_SQUARED = 0.00669437999014


def without_strays(shapes: Sequence[Shape], draft: Draft) -> list[Shape]:
    """Going outwards from the largest floor, or else from the middle, stop at the first great gap."""
    bounds = shapely.bounds([shape.geometry for shape in shapes])
    low, high = bounds[:, :2], bounds[:, 2:]
    floors = np.array(
        [s.role is Role.FLOOR and (is_area(s.geometry) or s.geometry.is_closed) for s in shapes]
    )
    centres = (low + high) / 2
    if floors.any():
        middle = centres[np.argmax((high - low).prod(axis=1) * floors)]
    else:
        middle = np.quantile(centres, 0.5, axis=0, method="lower")
    nearest = np.hypot(*np.maximum(np.maximum(low - middle, middle - high), 0).T)
    order = np.argsort(nearest, kind="stable")
    reach = np.maximum.accumulate(np.hypot(*np.maximum(high - middle, middle - low).T)[order])
    gaps = np.flatnonzero(nearest[order][1:] > _STRAY * reach[:-1]) + 1
    gaps = gaps[floors.any() | (gaps > len(shapes) / 2)]
    if not len(gaps):
        return list(shapes)
    x, y = centres[order[-1]]
    draft.note(
        f"Left out {len(shapes) - gaps[0]:,} of its shapes as strays, the farthest at {x:.0f}, {y:.0f}."
    )
    return [shapes[index] for index in np.sort(order[: gaps[0]])]


def unit_of(
    shapes: Sequence[Shape],
    draft: Draft,
    *,
    told: Unit | None,
    stated: Unit | None,
    leaf: float | None = None,
) -> Unit:
    """The user's unit; else the file's, unless the sizes of the site and its doors belie it.

    `leaf` is the usual width of its doors' leaves, if they are drawn.
    """
    unit = told or _likely_unit(shapes, stated, leaf)
    if not told and unit is not (stated or Unit.METRES):
        span = span_of([shape.geometry for shape in shapes]) * (stated or Unit.METRES).metres
        claim = f"It declares {stated.name.lower()}, in which" if stated else "In metres"
        leaves = f", with doors of {leaf * (stated or Unit.METRES).metres:.3g} m" if leaf else ""
        draft.note(
            f"{claim} it would be {span:,.2f} m across{leaves}, so {unit.name.lower()} were assumed. "
            "If the size above is wrong, give --units."
        )
    elif unit is not Unit.METRES:
        draft.note(f"Converted from {unit.name.lower()}.")
    return unit


def of_map(shapes: Sequence[Shape], told: Unit | None, draft: Draft) -> Conversion:
    """For the formats that state no unit, and may be in longitude and latitude."""
    geometries = [shape.geometry for shape in shapes]
    if told is None and _in_degrees(geometries):
        return _from_degrees(geometries, draft)
    unit = unit_of(shapes, draft, told=told, stated=None)
    return lambda points: points * unit.metres


def _in_degrees(geometries: Sequence[BaseGeometry]) -> bool:
    """Whether most of a drawing would be a speck in metres, and lies on the globe."""
    points = shapely.get_coordinates(geometries)
    low, high = np.quantile(points, [0.1, 0.9], axis=0, method="nearest")
    return bool((abs(points) <= (180, 90)).all() and (high - low).max() < _MAX_SPAN_IN_DEGREES)


def _from_degrees(geometries: Sequence[BaseGeometry], draft: Draft) -> Conversion:
    """Metres east and north of the drawing's corner, on the plane that touches the ellipsoid there."""
    origin = np.floor(shapely.total_bounds(geometries)[:2] * 1e5) / 1e5
    latitude = math.radians(origin[1])
    flattening = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    radii = np.array([math.cos(latitude), (1 - _ECCENTRICITY_SQUARED) / flattening]) / math.sqrt(flattening)
    draft.note(f"Metres run east and north from longitude {origin[0]:.5f}, latitude {origin[1]:.5f}.")
    return lambda points: np.radians(points - origin) * radii * _EQUATOR


def degrees_of_mercator(points: Numbers) -> Numbers:
    """A web map's metres are true only on the equator."""
    longitude, height = (points / _EQUATOR).T
    return np.column_stack([np.degrees(longitude), np.degrees(np.arctan(np.sinh(height)))])


def converted(shapes: Sequence[Shape], conversion: Conversion) -> list[Shape]:
    geometries = shapely.transform(np.array([shape.geometry for shape in shapes], object), conversion)
    return [replace(shape, geometry=geometry) for shape, geometry in zip(shapes, geometries, strict=True)]


def _likely_unit(shapes: Sequence[Shape], stated: Unit | None, leaf: float | None) -> Unit:
    span = span_of([shape.geometry for shape in shapes])
    points, owner = shapely.get_coordinates([shape.geometry for shape in shapes], return_index=True)
    edges = np.hypot(*np.diff(points, axis=0).T)[np.diff(owner) == 0]
    detail = np.quantile(edges[edges > 0], 0.1) if edges.any() else 0
    doors = [span_of([shape.geometry]) for shape in shapes if shape.role is Role.DOOR]

    def fits(unit: Unit) -> bool:
        side = span * unit.metres
        shortest = _MIN_SIDE if unit is (stated or Unit.METRES) or leaf else _MIN_GUESSED_SIDE
        return shortest <= side <= MAX_SIDE and (side < _LARGE or detail * unit.metres < _MAX_DETAIL)

    for unit in filter(fits, (stated, *Unit) if stated else Unit):
        low, high = _STATED_LEAF_WIDTHS if unit is stated else LEAF_WIDTHS
        if leaf and low <= leaf * unit.metres <= high:
            return unit
    fitting = list(filter(fits, (stated or Unit.METRES, Unit.METRES, Unit.MILLIMETRES, Unit.CENTIMETRES)))
    if not fitting:
        raise InputError(f"it is {span:.3g} across, which is no site's size in any unit: give --units")
    door = np.quantile(doors, 0.75) if doors else 0
    return next((u for u in fitting if _DOOR_WIDTHS[0] <= door * u.metres <= _DOOR_WIDTHS[1]), fitting[0])
