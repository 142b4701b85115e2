"""Read GeoJSON: a plan of our own, an indoor map (IMDF, OpenStreetMap), or bare shapes from a GIS."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import InputError, listed, quoted, suggest
from crowdtwin.sim.plan import GROUND
from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.draft import Draft, Drawn, Hints
from crowdtwin.twin.authoring.importers.drafting import scale
from crowdtwin.twin.authoring.importers.drafting.building import draw_building
from crowdtwin.twin.authoring.importers.drafting.roles import guess_roles, role_of
from crowdtwin.twin.authoring.importers.drafting.shapes import Label, Shape, parts_of
from crowdtwin.twin.authoring.importers.readers.files import (
    check_geometries,
    check_size,
    geometry_of,
    read_json,
)
from crowdtwin.twin.site.geojson import feature_kinds
from crowdtwin.twin.site.rules import MAX_STOREYS

# Properties that say what a feature is, from the most telling. An OpenStreetMap tag says it by its key.
_TAGS = ("entrance", "door", "stairs", "barrier")
_CATEGORIES = (
    "kind",
    "highway",
    "category",
    "room",
    "indoor",
    "feature_type",
    "layer",
    "class",
    "type",
    "use",
)
_LEVELS = ("storey", "level", "level_id", "floor", "story", "ordinal")
_NAMES = ("name", "ref", "label", "title")
_MAX_CATEGORIES = 20  # in a note; chosen
_BLANKS = ("", "null", "none", "no", "false")
_RANGE = re.compile(r"(-?\d{1,3})-(-?\d{1,3})")
_MERCATOR = re.compile(r"\D(3857|900913)\b")


@dataclass(frozen=True)
class _Entry:
    geometry: BaseGeometry
    given: Mapping[str, Any]
    words: Mapping[str, str]  # the properties that say something, as text, by their keys in lower case

    def first(self, keys: Sequence[str]) -> str:
        return next((self.words[key] for key in keys if key in self.words), "")

    @property
    def categories(self) -> list[str]:
        tags = [tag for tag in _TAGS if tag in self.words]
        said = [self.words[key] for key in _CATEGORIES if key in self.words]
        # In OpenStreetMap an area is open floor, and a building's outline bounds it.
        said = ["walkable" if word == "area" == self.words.get("indoor") else word for word in said]
        return [*tags, *said, *["building"] * ("building" in self.words)]


def read_geojson(path: Path, hints: Hints) -> Draft:
    draft = Draft()
    content = read_json(path)
    entries = list(_entries(content, draft))
    check_geometries([entry.geometry for entry in entries])
    if _MERCATOR.search(str(content.get("crs"))):
        entries = [
            replace(e, geometry=shapely.transform(e.geometry, scale.degrees_of_mercator)) for e in entries
        ]
    kinds = {str(entry.given.get("kind")) for entry in entries}
    if "floor" in kinds and kinds <= feature_kinds().keys():
        _keep(entries, hints, draft)
        return draft
    shapes, labels = _shapes(entries, hints, draft)
    shapes = scale.without_strays(shapes, draft)
    to_metres = scale.of_map(shapes, hints.units, draft)
    labels = [replace(label, point=shapely.transform(label.point, to_metres)) for label in labels]
    draw_building(scale.converted(shapes, to_metres), labels, draft)
    return draft


def _entries(content: Any, draft: Draft) -> Iterator[_Entry]:
    if not isinstance(content, dict) or not ({"features", "type"} & content.keys()):
        raise InputError("it is JSON, but neither GeoJSON nor a Vadere scenario")
    features = content.get("features", [content if "geometry" in content else {"geometry": content}])
    if not isinstance(features, list):
        raise InputError("its `features` are no list")
    check_size(len(features), 0)
    faulty = []
    for number, feature in enumerate(features, 1):
        try:
            given = {key: feature[key] for key in ("id", "feature_type") if key in feature}
            given |= feature.get("properties") or {}
            if feature["geometry"] is None:
                continue
            geometry = geometry_of(feature["geometry"])
        except (ValueError, TypeError, LookupError, AttributeError):
            geometry = None
        if geometry is None:
            faulty.append(number)
            continue
        tags = given["tags"] if isinstance(given.get("tags"), dict) else {}
        words = {str(key).lower(): _text(value) for key, value in (given | tags).items()}
        if not geometry.is_empty:
            yield _Entry(
                geometry, given, {key: word for key, word in words.items() if word.lower() not in _BLANKS}
            )
    if faulty:
        draft.note(f"Left out the features whose geometry is malformed: {listed(faulty)}.")


def _text(value: object) -> str:
    if isinstance(value, dict):  # IMDF names a thing in each language
        value = next(iter(value.values()), None)
    if isinstance(value, list):
        return ";".join(map(str, value))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _keep(entries: Sequence[_Entry], hints: Hints, draft: Draft) -> None:
    """A plan of our own needs only its coordinates brought to metres."""
    floors = [Shape(Role.FLOOR, entry.geometry) for entry in entries if entry.given["kind"] == "floor"]
    to_metres = scale.of_map(floors, hints.units, draft)
    for entry in entries:
        given = {key: value for key, value in entry.given.items() if value is not None and key != "kind"}
        storey = _text(given.pop("storey", "")) or entry.first(_LEVELS) or GROUND
        draft.features.append(
            Drawn(entry.given["kind"], shapely.transform(entry.geometry, to_metres), storey, given)
        )


def _shapes(entries: Sequence[_Entry], hints: Hints, draft: Draft) -> tuple[list[Shape], list[Label]]:
    categories = dict.fromkeys(category for entry in entries for category in entry.categories)
    for name in hints.layers.keys() - categories.keys():
        raise InputError(f"no feature is of the category {quoted(name)}: {suggest(name, categories)}")
    ordinals = {e.words["id"]: e.words["ordinal"] for e in entries if {"id", "ordinal"} <= e.words.keys()}
    known: list[Shape] = []
    unknown: list[Shape] = []
    labels = []
    taken = {}
    for entry in entries:
        told = [(hints.layers[word], word) for word in entry.categories if word in hints.layers]
        guessed = [(role, word) for word in entry.categories if (role := role_of(word))]
        role, category = next(iter(told + guessed), (None, ""))
        if role is Role.IGNORE:
            continue
        role = Role.DOOR if role is Role.OPENING else role  # a map has no windows
        name = entry.first(_NAMES)
        if shapely.get_dimensions(entry.geometry) == 0 and role not in (Role.DOOR, Role.EXIT):
            labels += [Label(name, entry.geometry, storey) for storey in _storeys(entry, ordinals) if name]
            continue
        if role:
            taken[category] = role
        whole = entry.geometry.geom_type != "GeometryCollection"
        for part in [entry.geometry] if whole else parts_of(entry.geometry, 2) + parts_of(entry.geometry, 1):
            shape = Shape(role or Role.FLOOR, part, name=name, capacity=_capacity(entry))
            (known if role else unknown).extend(replace(shape, storey=s) for s in _storeys(entry, ordinals))
        check_size(len(known) + len(unknown), 0)
    if taken:
        meanings = [f"{quoted(word)} as {role}" for word, role in taken.items()]
        draft.note(f"Categories: {', '.join(meanings[:_MAX_CATEGORIES])}.")
    if any(shape.role in (Role.FLOOR, Role.ROOM) for shape in known):  # so a stray line is no wall
        unknown = [shape for shape in unknown if shape.geometry.area]
    if not (shapes := known + guess_roles(unknown, known, draft)):
        raise InputError("it holds no polygon or line: draw the floor as a polygon")
    return shapes, labels


def _storeys(entry: _Entry, ordinals: Mapping[str, str]) -> list[str]:
    """OpenStreetMap lists several as 0;1 or 0-3."""
    level = entry.first(_LEVELS) or GROUND
    if span := _RANGE.fullmatch(level):
        low, high = sorted(map(int, span.groups()))
        return [str(number) for number in range(low, high + 1)][: MAX_STOREYS + 1]
    names = [name.strip() for name in level.split(";")][: MAX_STOREYS + 1]
    return [ordinals.get(name, name) for name in names if name] or [GROUND]


def _capacity(entry: _Entry) -> int | None:
    given = entry.first(("capacity", "capacity:persons", "seats"))
    return int(given) or None if given.isdecimal() and len(given) < 9 else None
