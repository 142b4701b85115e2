"""Read well-known text, as JuPedSim, PedPy and spatial databases write it."""

import re
from pathlib import Path

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.draft import Draft, Hints
from crowdtwin.twin.authoring.importers.drafting import scale
from crowdtwin.twin.authoring.importers.drafting.building import draw_building
from crowdtwin.twin.authoring.importers.drafting.roles import guess_roles
from crowdtwin.twin.authoring.importers.drafting.shapes import Shape, parts_of
from crowdtwin.twin.authoring.importers.readers.files import check_geometries, check_size, read_text

START = re.compile(
    r"\b(GEOMETRYCOLLECTION|(MULTI)?(POLYGON|LINESTRING|POINT))\s*(ZM?|M)?\s*\(", re.IGNORECASE
)

_MAX_NESTING = 16  # chosen
_BRACKET = re.compile("[()]")
_CURVE = re.compile(r"\b(CIRCULARSTRING|\w*CURVE\w*|MULTISURFACE)\s*(ZM?|M)?\s*\(", re.IGNORECASE)


def read_wkt(path: Path, hints: Hints) -> Draft:
    draft = Draft()
    text = read_text(path)
    geometries = _geometries(text)
    check_geometries(geometries)
    if "SRID=3857" in text:
        geometries = [shapely.transform(geometry, scale.degrees_of_mercator) for geometry in geometries]
    loose = [Shape(Role.FLOOR, part) for size in (2, 1) for part in parts_of(geometries, size)]
    if not (shapes := guess_roles(loose, [], draft)):
        raise InputError("it holds only points: give the floor as a POLYGON")
    shapes = scale.without_strays(shapes, draft)
    draw_building(scale.converted(shapes, scale.of_map(shapes, hints.units, draft)), [], draft)
    return draft


def _geometries(text: str) -> list[BaseGeometry]:
    """Each geometry in a text, be they one to a line or in a column of a table."""
    if _CURVE.search(text):
        raise InputError("it has curves: export it with them as straight segments")
    geometries = []
    at = 0
    while start := START.search(text, at):
        at = _end(text, start.start())
        try:
            with np.errstate(invalid="ignore"):
                geometry = shapely.from_wkt(text[start.start() : at], on_invalid="raise")
        except ShapelyError as error:
            raise InputError(
                f"the geometry on line {_line(text, start.start())} is faulty: {error}"
            ) from None
        geometries.append(shapely.force_2d(geometry))
        check_size(len(geometries), 0)
    if not geometries:
        raise InputError("it holds no geometry: give the floor as POLYGON ((x y, x y, ...))")
    return geometries


def _end(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "(" else -1
        if depth == 0:
            return bracket.end()
        if depth > _MAX_NESTING:
            raise InputError(f"the geometry on line {_line(text, start)} is nested over {_MAX_NESTING} deep")
    raise InputError(f"the geometry on line {_line(text, start)} lacks a closing bracket")


def _line(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1
