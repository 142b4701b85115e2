"""Infer a shape's role from the name of its layer or category, or else from its geometry."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import shapely

from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.draft import Draft
from crowdtwin.twin.authoring.importers.drafting.shapes import Shape, is_area, made_valid

# JuPedSim's layers, the AIA's abbreviations, IMDF's categories, OpenStreetMap's tags, and plain English,
# German, French and Spanish. The first role with a word wins, so "Floor 1 walls" holds walls.
_WORDS = {
    Role.IGNORE: "anno.*|dim|dimension|.*bemassung|masskette|masslinie|te?xt|label|iden|note|tag"
    "|grid|axis|axes|title.*|titel.*|ttlb|plankopf|planrahmen|.*beschriftung|.*stempel|.*achse|raster"
    "|cota|cotation|defpoint|viewport|background|journey|parameter|waypoint|light.*|elec.*|hvac|sign"
    # What lies above or below people, or is gone.
    "|ceiling|clng|roof|beam|head(er)?|ovhd|overhead|above|below|decke|dach|unterz(u|ü|ue)g|sturz"
    "|fndn|foundation|footing|footer|stem|fundament|demo|demolition|demolished|abbruch",
    Role.EXIT: "exit|entrance|entry|entries|(not)?ausg(a|ä|ae)ng|eing(a|ä|ae)ng|sortie|entr[ée]e|salida",
    Role.OPENING: "opening|opng|door.*window|.*(ö|oe)ffnung|ouverture|menuiserie|abertura|carpinter[ií]a",
    Role.DOOR: "door|doorway|transition|.*t(ü|ue)r|tur|porte|puerta",
    Role.ESCALATOR: "escalator|rolltreppe|fahrtreppe",
    Role.STAIRS: "stair.*|strs|step|.*treppe.*|escalier|escalera",
    Role.LIFT: "lift|elevator|evtr|aufz(u|ü|ue)g|ascenseur|ascensor",
    Role.OBSTACLE: "obstacle|obstruction|column|col|pillar|furn|furniture|fixture|kiosk|shaft|structure|void"
    "|opentobelow|hole|casework|cabinet|desk|hindernis.*|.*st(ü|ue)tze|s(ä|ae)ule|pfeiler|m(ö|oe)bel"
    "|m(ö|oe)blierung|einrichtung|poteaux?|mobilier|pilar|columna|mobiliario|mueble",
    Role.WALL: "wall|partition|prtn|glaz|glazing|wind(ow)?|fa[cç]ade|fence|barrier|railing|handrail"
    "|hral|turnstile|.*w(a|ä|ae)nd|mauer.*|.*fenster|fassade|trockenbau|gel(ä|ae)nder|br(ü|ue)stung"
    "|mur|cloison|fen[eê]tre|muro|pared|tabique|ventana",
    Role.START: "distribution|source|spawn",
    Role.FLOOR: "walk(able|way).*|corridor|flur",
    Role.LINE: "(count|counting|measurement)line|counting|tripwire",
    Role.ROOM: "(sub)?room|unit|r(a|ä|ae)um(polygon|umriss|umgrenzung|kontur|fl(ä|ae)che)?|salle|sala",
    Role.ZONE: "zone|zona|area|space|measurement.*|bereich",
}
# These also name whole storeys, and the edges of other things.
_WEAK_FLOOR = re.compile("(floor|level|building|slab|boden|sol|suelo|footprint|otln|outline|boundary)s?")
_PATTERNS = {role: re.compile(f"({words})(e?[sn]|e)?") for role, words in _WORDS.items()}
_BREAK = re.compile(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])")
_REFERENCE = re.compile(r".*(\||\$\d+\$)")  # the file's name before a layer of an external reference
_GATES = re.compile("(gate|barrier|turnstile)s?")
_WINDOWS = re.compile("(wind(ow)?|glaz(ing)?|.*fenster|fen[eê]tre|ventana)s?")


@lru_cache(4096)
def role_of(name: str) -> Role | None:
    words = _words(name)
    role = next((role for role, known in _PATTERNS.items() if any(map(known.fullmatch, words))), None)
    if role is Role.EXIT and any(map(_GATES.fullmatch, words)):
        return Role.OBSTACLE  # what stands in an entrance, not the way out itself
    if role in (Role.DOOR, Role.OPENING) and any(map(_WINDOWS.fullmatch, words)):
        return Role.OPENING if any(map(_PATTERNS[Role.DOOR].fullmatch, words)) else Role.WALL
    return role or (Role.FLOOR if any(map(_WEAK_FLOOR.fullmatch, words)) else None)


def is_walkable(name: str) -> bool:
    """Whether a name says outright that people walk there."""
    return any(map(_PATTERNS[Role.FLOOR].fullmatch, _words(name)))


def is_slab(name: str) -> bool:
    """What a building stands on, porches and terraces included."""
    return not {"slab", "slabs", "footprint", "footprints"}.isdisjoint(_words(name))


@lru_cache(4096)
def is_window(name: str) -> bool:
    return role_of(name) is Role.WALL and any(map(_WINDOWS.fullmatch, _words(name)))


def own_name(layer: str) -> str:
    """A layer's name, without that of the external reference that it came from."""
    return _REFERENCE.sub("", layer[:400], count=1)


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _BREAK.split(own_name(name))]


def guess_roles(shapes: Sequence[Shape], known: Sequence[Shape], draft: Draft) -> list[Shape]:
    """A polygon is floor, or a zone if it has a name or lies on another floor. A line is a wall."""
    areas = [replace(s, geometry=made_valid(s.geometry)) for s in shapes if is_area(s.geometry)]
    areas = [shape for shape in areas if shape.geometry.area]
    floors = [*areas, *(s for s in known if s.role is Role.FLOOR and is_area(s.geometry))]
    tree = shapely.STRtree([made_valid(floor.geometry) for floor in floors])
    inner, outer = tree.query(np.array([shape.geometry for shape in areas], object), "covered_by")
    sizes = shapely.area(tree.geometries)
    pairs = zip(inner.tolist(), outer.tolist(), strict=True)
    nested = {i for i, o in pairs if sizes[i] < sizes[o] and floors[i].storey == floors[o].storey}
    if nested:
        draft.note("A polygon that lies on another is a zone. If it is an obstacle, change its `kind`.")
    guessed = [
        replace(shape, role=Role.ZONE if index in nested else Role.ROOM if shape.name else Role.FLOOR)
        for index, shape in enumerate(areas)
    ]
    return guessed + [replace(s, role=Role.WALL) for s in shapes if shapely.get_dimensions(s.geometry) == 1]
