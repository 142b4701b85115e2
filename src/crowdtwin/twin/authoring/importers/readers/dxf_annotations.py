"""Tell a drawing's room names from its other texts, and its sheet's frame from its walls."""

import re
from collections.abc import Sequence

import numpy as np
import shapely

from crowdtwin.twin.authoring.importers.drafting.roles import own_name
from crowdtwin.twin.authoring.importers.readers.dxf_strokes import Stroke

# The numbers below are chosen, not fitted.
_MAX_WORDS = 5  # of a name: more are a note
_MAX_FRAMES = 3  # within each other
_ON_EDGE = 0.002  # of the sheet's size
_TITLE_BLOCK = 0.35  # of the sheet's width or height, from an edge

_MEASURE = re.compile(
    r"""=|:|\d\s*(m[²2]?|qm|sq.*|sf|ft.*|[cm]m)\.?$|\d['"]|^[-+±\d.,\s]*[.,]\d\d$""", re.IGNORECASE
)
_OF_ROOMS = re.compile("room|r(a|ä|ae)um|area|space|name|salle|sala|local", re.IGNORECASE)
_OF_OTHERS = re.compile("door|t(ü|ue)r|glaz|wind|fenster|dim|grid|elec", re.IGNORECASE)
_TITLE = re.compile(
    r"\b(scale|ma(ß|ss)stab|[ée]chelle|escala|drawn|gezeichnet|sheet|blatt|1\s?:\s?\d{2,4})\b", re.IGNORECASE
)


def room_names(strokes: Sequence[Stroke]) -> list[Stroke]:
    """The texts that may name a room, the likeliest first: words before numbers, and large before small."""

    def unlikeness(stroke: Stroke) -> tuple[bool, bool, float]:
        is_word = any(len(word) > 2 and word.isalpha() for word in re.split(r"\W", stroke.text))
        return not is_word, not _OF_ROOMS.search(own_name(stroke.layer)), -stroke.text_height

    return sorted(filter(_is_name, strokes), key=unlikeness)


def _is_name(stroke: Stroke) -> bool:
    """Not a simulator's parameter, a measure, a note or the tag of a door."""
    layer = own_name(stroke.layer)
    is_tag = _OF_OTHERS.search(layer) and not _OF_ROOMS.search(layer)
    return 0 < len(stroke.text.split()) <= _MAX_WORDS and not (is_tag or _MEASURE.search(stroke.text))


def without_frame(strokes: Sequence[Stroke]) -> list[Stroke]:
    """Without the frame round the whole drawing and the lines that hang on it, if it has a title block."""
    texts = [stroke.geometry for stroke in strokes if _TITLE.search(stroke.text)]
    titles = shapely.MultiPoint(shapely.get_coordinates(texts))
    rest = list(strokes)
    for _ in range(_MAX_FRAMES if texts else 0):
        lines = [stroke for stroke in rest if not stroke.text]
        frame = _frame(shapely.STRtree([stroke.geometry for stroke in lines]), titles)
        gone = {id(lines[index]) for index in frame}
        rest = [stroke for stroke in rest if id(stroke) not in gone]
    return rest


def _frame(lines: shapely.STRtree, titles: shapely.MultiPoint) -> set[int]:
    """The lines along all four sides of the drawing's bounds and those that they touch, if a plan is left."""
    if not len(lines.geometries):
        return set()
    sheet = shapely.box(*shapely.total_bounds(lines.geometries))
    reach = _ON_EDGE * sheet.area**0.5
    edge = sheet.exterior.buffer(reach)
    found = set(lines.query(edge, "contains").tolist())
    drawn = shapely.GeometryCollection(lines.geometries[list(found)].tolist())
    if not sheet.intersects(titles) or not drawn.buffer(2 * reach).covers(sheet.exterior):
        return set()
    new = found
    while new:
        new = set(lines.query(lines.geometries[list(new)], "dwithin", reach)[1].tolist()) - found
        found |= new
    middle = shapely.affinity.scale(sheet, 1 - 2 * _TITLE_BLOCK, 1 - 2 * _TITLE_BLOCK)
    crosses_plan = found & set(lines.query(middle, "intersects").tolist())
    plan = shapely.GeometryCollection(np.delete(lines.geometries, list(found)).tolist())
    return set() if crosses_plan or plan.envelope.area < middle.area / 2 else found
