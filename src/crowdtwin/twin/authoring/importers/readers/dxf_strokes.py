"""Flatten a DXF's entities, with their curves and nested blocks, into lines, areas and texts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import shapely
from ezdxf import path as paths
from ezdxf.document import Drawing
from ezdxf.entities.dxfgfx import DXFGraphic
from ezdxf.entities.insert import Insert
from ezdxf.entities.lwpolyline import LWPolyline
from ezdxf.entities.mline import MLine
from ezdxf.entities.mtext import MText
from ezdxf.entities.polygon import DXFPolygon
from ezdxf.entities.text import Text
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.authoring.importers.drafting.shapes import made_valid
from crowdtwin.twin.authoring.importers.readers.files import MAX_COORDINATE, check_size

# The numbers below are chosen, not fitted.
MAX_BLOCK_DEPTH = 32

_INHERITED = "0"  # the layer of what takes its block's
_OUTLINES = {"LINE", "LWPOLYLINE", "POLYLINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE", "3DFACE"}
_FILLS = {"SOLID", "TRACE"}
_DASHED = re.compile(r"dash|hidden|cent(er|re)|phantom|dot|strich|verdeckt|acad_iso", re.IGNORECASE)
_SAG = 1 / 4000  # of an entity's size, by which a chord may miss its curve
_FINEST = 1e-9  # of its distance from the origin: a smaller curve is lost in rounding, and never flattens
_FAULTS = (ValueError, TypeError, ArithmeticError, IndexError)


@dataclass(frozen=True)
class Stroke:
    layer: str
    geometry: BaseGeometry
    text: str = ""  # written at that point
    text_height: float = 0.0
    is_dashed: bool = False
    block: str = ""  # the innermost that it is part of
    group: int | None = None  # one for each time that block is placed


class Strokes:
    """Raises InputError for blocks that hold themselves, or that multiply past the limits."""

    def __init__(self, document: Drawing, reads_layer: Callable[[str], bool]) -> None:
        self._document = document
        self._reads_layer = reads_layer
        self._blocks: dict[str, list[Stroke]] = {}
        self._groups = self._shapes = self._points = 0
        self.unread: Counter[str] = Counter()  # by the kind of entity
        self.found = list(self._of(document.modelspace(), ()))

    def _of(self, entities: Iterable[DXFGraphic], within: tuple[str, ...]) -> Iterator[Stroke]:
        for entity in entities:
            if not entity.dxf.is_supported("layer") or entity.dxf.get("invisible"):
                continue
            layer = entity.dxf.layer
            if isinstance(entity, Insert):
                yield from self._inserted(entity, within)
            elif isinstance(entity, Text | MText):
                yield from _written(entity) if entity.dxftype() != "ATTDEF" else ()
            elif self._is_wanted(layer, within):
                try:
                    geometries = _geometries(entity)
                except _FAULTS:
                    geometries = []
                self.unread[entity.dxftype()] += not geometries
                self._count(geometries)
                yield from (Stroke(layer, one, is_dashed=self._is_dashed(entity)) for one in geometries)

    def _inserted(self, insert: Insert, within: tuple[str, ...]) -> Iterator[Stroke]:
        name = insert.dxf.name
        layer = insert.dxf.layer
        for attribute in insert.attribs:
            if not attribute.is_invisible:
                yield from _written(attribute)
        if not (self._is_wanted(layer, within) and (strokes := self._block(name, within))):
            return
        geometries = np.array([stroke.geometry for stroke in strokes], object)
        self._count(geometries, insert.mcount)
        for placed in insert.multi_insert() if insert.mcount > 1 else [insert]:
            moved = _placed(geometries, placed)
            groups: dict[int | None, int] = {}
            for stroke, geometry in zip(strokes, moved, strict=True):
                yield replace(
                    stroke,
                    layer=layer if stroke.layer == _INHERITED else stroke.layer,
                    geometry=geometry,
                    block=stroke.block or name,
                    group=groups.setdefault(stroke.group, self._groups + len(groups)),
                )
            self._groups += len(groups)

    def _block(self, name: str, within: tuple[str, ...]) -> list[Stroke]:
        if name not in self._blocks:
            if name in within:
                raise InputError(f"block {quoted(name)} holds itself: mend it with AUDIT in the CAD program")
            if len(within) >= MAX_BLOCK_DEPTH:
                raise InputError(f"its blocks are nested over {MAX_BLOCK_DEPTH} deep: explode some")
            block = self._document.blocks.get(name) if name else None
            if block is None or (block.block is not None and block.block.is_xref and not len(block)):
                self.unread[f"reference to {quoted(name)}"] += 1
            self._blocks[name] = list(self._of(block or (), (*within, name)))
        return self._blocks[name]

    def _is_wanted(self, layer: str, within: tuple[str, ...]) -> bool:
        return self._reads_layer(layer) or (bool(within) and layer == _INHERITED)

    def _is_dashed(self, entity: DXFGraphic) -> bool:
        linetype = entity.dxf.get("linetype", "ByLayer")
        if linetype.casefold() == "bylayer" and self._document.layers.has_entry(entity.dxf.layer):
            linetype = self._document.layers.get(entity.dxf.layer).dxf.linetype
        return bool(_DASHED.search(linetype))

    def _count(self, geometries: Iterable[BaseGeometry], times: int = 1) -> None:
        points = shapely.get_num_coordinates(list(geometries))
        self._shapes += len(points) * times
        self._points += int(points.sum()) * times
        check_size(self._shapes, self._points)


def _placed(geometries: NDArray[np.object_], insert: Insert) -> NDArray[np.object_]:
    matrix = np.array(list(insert.matrix44().rows()))
    return shapely.transform(geometries, lambda points: points @ matrix[:2, :2] + matrix[3, :2])


def _written(entity: Text | MText) -> Iterator[Stroke]:
    """Each line of a text, at its anchor."""
    words = str(entity.plain_text()).strip()
    if isinstance(entity, MText):
        at = entity.dxf.insert
        height = entity.dxf.char_height
    else:
        at = entity.ocs().to_wcs(entity.get_placement()[1])
        height = entity.dxf.height
    for line in filter(None, map(str.strip, words.splitlines())):
        yield Stroke(entity.dxf.layer, shapely.Point(at.x, at.y), line, height)


def _geometries(entity: DXFGraphic) -> list[BaseGeometry]:
    if isinstance(entity, DXFPolygon):  # a hatch, whose inner outlines are islands
        areas = [_area(line) for path in paths.from_hatch(entity) for line in _lines(path)]
        return [area for area in [reduce(shapely.symmetric_difference, areas)] if area.area]
    if isinstance(entity, MLine):
        return [geometry for part in entity.virtual_entities() for geometry in _geometries(part)]
    if entity.dxftype() not in _OUTLINES | _FILLS:
        return []
    lines = list(_lines(paths.make_path(entity)))
    if entity.dxftype() in _FILLS:
        return [_area(line) for line in lines]
    if isinstance(entity, LWPolyline) and (width := entity.dxf.const_width) > 0 and not entity.closed:
        return [line.buffer(width / 2, cap_style="flat", join_style="mitre") for line in lines]
    return lines


def _lines(path: paths.Path) -> Iterator[BaseGeometry]:
    for part in path.sub_paths():
        controls = np.array([vertex.xyz for vertex in part.control_vertices()]).reshape(-1, 3)
        corners = controls[:, :2]
        reach = abs(controls).max(initial=0)
        if 0 < reach < MAX_COORDINATE and (size := np.ptp(corners, axis=0).max()) > reach * _FINEST:
            if part.has_curves:
                corners = np.array([vertex.vec2 for vertex in part.flattening(size * _SAG)])
            if np.hypot(*(corners[-1] - corners[0])) < size * _SAG:
                corners[-1] = corners[0]
            yield shapely.LineString(corners)


def _area(line: BaseGeometry) -> BaseGeometry:
    return made_valid(shapely.Polygon(line.coords))
