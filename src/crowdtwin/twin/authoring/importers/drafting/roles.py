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
    Role.IGNORE: "anno.*|dim|dimension|bemassung|te?xt|label|iden|note|tag|grid|axis|axes|title.*|ttlb"
    "|defpoint|viewport|background|journey|parameter|waypoint|ceiling|clng|roof|light.*|elec.*|hvac|sign",
    Role.EXIT: "exit|entrance|entry|entries|(not)?ausg(a|ä|ae)ng|eing(a|ä|ae)ng|sortie|entr[ée]e|salida",
    Role.DOOR: "door|doorway|opening|t(ü|ue?)r|porte|puerta",
    Role.STAIRS: "stair.*|strs|step|escalator|treppe.*|escalier|escalera",
    Role.LIFT: "lift|elevator|evtr|aufz(u|ü|ue)g|ascenseur|ascensor",
    Role.OBSTACLE: "obstacle|obstruction|column|col|pillar|furn|furniture|fixture|kiosk|shaft|structure|void"
    "|opentobelow|hole|hindernis.*|st(ü|ue)tze|s(ä|ae)ule|m(ö|oe)bel|poteaux?|mobilier|pilar",
    Role.WALL: "wall|partition|glaz|glazing|window|fence|barrier|railing|handrail|hral|turnstile"
    "|.*w(a|ä|ae)nd|mauer.*|fenster|mur|cloison|muro|pared",
    Role.START: "distribution|source|spawn",
    Role.FLOOR: "walk(able|way).*|corridor|footprint|otln|outline|boundary|flur",
    Role.LINE: "(count|counting|measurement)line|counting|tripwire",
    Role.ROOM: "room|unit|r(a|ä|ae)um|salle|sala",
    Role.ZONE: "zone|zona|area|space|measurement.*|bereich",
}
_WEAK_FLOOR = re.compile("(floor|level|building|slab|boden|sol|suelo)s?")  # also names whole storeys
_PATTERNS = {role: re.compile(f"({words})(e?[sn]|e)?") for role, words in _WORDS.items()}
_BREAK = re.compile(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])")
_GATES = re.compile("(gate|barrier|turnstile)s?")


@lru_cache(4096)
def role_of(name: str) -> Role | None:
    words = [word.casefold() for word in _BREAK.split(name[:200])]
    role = next((role for role, known in _PATTERNS.items() if any(map(known.fullmatch, words))), None)
    if role is Role.EXIT and any(map(_GATES.fullmatch, words)):
        return Role.OBSTACLE  # what stands in an entrance, not the way out itself
    return role or (Role.FLOOR if any(map(_WEAK_FLOOR.fullmatch, words)) else None)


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
