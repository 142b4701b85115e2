"""Read an archive in the Indoor Mapping Data Format (IMDF 1.0, OGC 20-094), zipped or unpacked."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import InputError, listed, quoted, suggest
from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.draft import Draft, Hints
from crowdtwin.twin.authoring.importers.drafting import scale
from crowdtwin.twin.authoring.importers.drafting.building import draw_building
from crowdtwin.twin.authoring.importers.drafting.links import Flight
from crowdtwin.twin.authoring.importers.drafting.shapes import LINKS, Shape, is_area, joined, made_valid
from crowdtwin.twin.authoring.importers.readers.files import (
    check_geometries,
    check_size,
    geometry_of,
    parse_json,
)
from crowdtwin.twin.site.display_names import DISPLAY_NAME, tidied
from crowdtwin.twin.site.errors import read_limited
from crowdtwin.twin.site.geojson import MAX_FILE_BYTES

_MANIFEST = "manifest"
_DRAWN = ("unit", "opening", "fixture", "kiosk", "section")
_READ = (_MANIFEST, "venue", "level", *_DRAWN, "anchor", "occupant", "relationship")
_SUFFIXES = (".geojson", ".json")
_AT_UNIT = 0.3  # m by which an opening may miss its unit; chosen

# By the standard's categories. Any other unit is a room, and any other opening a door.
_OPEN = "walkway movingwalkway footbridge ramp platform unenclosedarea terrace parking road fieldofplay"
_SOLID = "brick column concrete drywall glass wood structure shaft opentobelow vegetation"
_ROLES = {
    **{("unit", category): Role.ZONE for category in _OPEN.split()},
    **{("unit", category): Role.OBSTACLE for category in _SOLID.split()},
    ("unit", "stairs"): Role.STAIRS,
    ("unit", "steps"): Role.STAIRS,
    ("unit", "escalator"): Role.ESCALATOR,
    ("unit", "elevator"): Role.LIFT,
    ("opening", "pedestrian.principal"): Role.EXIT,
}
_USUAL_ROLES = {"unit": Role.ROOM, "opening": Role.DOOR, "section": Role.ZONE}


@dataclass(frozen=True)
class _Feature:
    id: str
    properties: Mapping[str, Any]
    geometry: BaseGeometry | None
    name: str

    def text(self, key: str) -> str:
        return str(self.properties.get(key) or "")


def is_imdf(path: Path) -> bool:
    """Whether it is a zip, a folder or a manifest with the levels and units of an archive."""
    try:
        return {"level", "unit"} <= _members(path).keys()
    except (OSError, zipfile.BadZipFile):
        return False


def read_imdf(path: Path, hints: Hints) -> Draft:
    draft = Draft()
    archive = _archive(path, draft)
    storeys = _storeys(archive["level"])
    shapes = _shapes(archive, storeys, hints, draft)
    check_geometries([shape.geometry for shape in shapes.values()])
    to_metres = scale.of_map(list(shapes.values()), hints.units, draft)
    shapes = dict(zip(shapes, scale.converted(list(shapes.values()), to_metres), strict=True))
    units = {unit.id for unit in archive["unit"]}
    floors = _floors([shape for key, shape in shapes.items() if key in units])
    parts = [shape for shape in shapes.values() if shape.name or shape.role is not Role.ZONE]
    draw_building(floors + parts, [], draft, list(_flights(archive["relationship"], shapes)))
    _name_storeys(archive["level"], storeys, draft)
    if name := next((venue.name for venue in archive["venue"]), ""):
        draft.settings = {DISPLAY_NAME: name, **draft.settings}
    return draft


def _members(path: Path) -> dict[str, str]:
    """The name of the file for each type of feature. A zip may hold them in a folder."""
    if path.is_dir() or path.name == f"{_MANIFEST}.json":
        names = [str(file) for file in (path if path.is_dir() else path.parent).iterdir()]
    else:
        with zipfile.ZipFile(path) as zipped:
            names = zipped.namelist()
    files = {name: PurePosixPath(name.replace("\\", "/").lower()) for name in sorted(names)}
    return {
        file.stem: name for name, file in files.items() if file.stem in _READ and file.suffix in _SUFFIXES
    }


def _content(path: Path, member: str) -> bytes:
    if path.is_dir() or not zipfile.is_zipfile(path):
        return read_limited(Path(member), MAX_FILE_BYTES)
    try:
        with zipfile.ZipFile(path) as zipped, zipped.open(member) as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"it cannot be unpacked ({error}): zip the archive again") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"it is over {MAX_FILE_BYTES // 2**20} MiB: export one building at a time")
    return content


def _archive(path: Path, draft: Draft) -> defaultdict[str, list[_Feature]]:
    """The features by their type, named in the archive's own language."""
    members = _members(path)
    archive = defaultdict(list)
    language = ""
    for kind in filter(members.__contains__, _READ):
        file = Path(members[kind]).name
        try:
            content = parse_json(_content(path, members[kind]))
        except InputError as error:
            raise InputError(f"its {file}: {error}") from None
        if kind == _MANIFEST:
            language = str(content.get("language")) if isinstance(content, dict) else ""
            continue
        entries = content.get("features") if isinstance(content, dict) else None
        if not isinstance(entries, list):
            raise InputError(f"its {file} is no FeatureCollection")
        check_size(len(entries), 0)
        features = [_feature(entry, f"{kind} {number}", language) for number, entry in enumerate(entries)]
        is_lost = [one is None or (kind in _DRAWN and one.geometry is None) for one in features]
        if any(is_lost):
            numbers = (number for number, lost in enumerate(is_lost, 1) if lost)
            draft.note(f"Left out the malformed features of {file}: {listed(numbers)}.")
        archive[kind] = [one for one in features if one]
    return archive


def _feature(entry: Any, unnamed: str, language: str) -> _Feature | None:
    if not isinstance(entry, dict) or not isinstance(properties := entry.get("properties"), dict):
        return None
    labels = properties.get("name") or properties.get("alt_name") or properties.get("short_name") or ""
    if isinstance(labels, dict):
        labels = (
            labels.get(language) or labels.get(language.partition("-")[0]) or next(iter(labels.values()), "")
        )
    geometry = geometry_of(entry.get("geometry"))
    key = entry.get("id") or properties.get("id") or unnamed
    return _Feature(str(key), properties, geometry or None, tidied(str(labels or "")))


def _storeys(levels: Sequence[_Feature]) -> dict[str, str]:
    """Each level's storey. Levels of one `ordinal`, as in neighbouring buildings, share it."""
    try:
        return {level.id: str(int(level.properties["ordinal"])) for level in levels}
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(
            "one of its levels has no whole number as its `ordinal`: give 0 to the ground floor"
        ) from None


def _shapes(
    archive: Mapping[str, Sequence[_Feature]], storeys: Mapping[str, str], hints: Hints, draft: Draft
) -> dict[str, Shape]:
    """By the id of the feature."""
    categories = dict.fromkeys(one.text("category") for kind in _DRAWN for one in archive[kind])
    for name in hints.layers.keys() - categories.keys():
        raise InputError(f"no feature is of the category {quoted(name)}: {suggest(name, categories)}")
    anchored = {anchor.id: anchor.text("unit_id") for anchor in archive["anchor"]}
    tenants = {anchored.get(one.text("anchor_id")): one.name for one in reversed(archive["occupant"])}
    shapes: dict[str, Shape] = {}
    homeless = 0
    for kind in _DRAWN:
        for one in archive[kind]:
            category = one.text("category")
            role = (
                hints.layers.get(category)
                or _ROLES.get((kind, category))
                or _USUAL_ROLES.get(kind, Role.OBSTACLE)
            )
            homeless += one.geometry is not None and one.text("level_id") not in storeys
            if one.geometry is None or role is Role.IGNORE or one.text("level_id") not in storeys:
                continue
            usual = (
                category.replace(".", " ").capitalize() if role is Role.ROOM or category == "platform" else ""
            )
            shapes[one.id] = Shape(
                role,
                made_valid(one.geometry) if is_area(one.geometry) else one.geometry,
                storeys[one.text("level_id")],
                one.name or tenants.get(one.id) or usual,
                group=len(shapes) if kind == "opening" else None,  # openings that touch are not one door
            )
    if homeless:
        draft.note(f"Left out {homeless:,} of its features, whose `level_id` is that of no level.")
    return shapes


def _floors(units: Sequence[Shape]) -> list[Shape]:
    """All that each storey's units cover."""
    areas = defaultdict(list)
    for unit in units:
        if is_area(unit.geometry) and unit.role is not Role.OBSTACLE:
            areas[unit.storey].append(unit.geometry)
    return [Shape(Role.FLOOR, joined(parts), storey) for storey, parts in areas.items()]


def _flights(relationships: Sequence[_Feature], shapes: Mapping[str, Shape]) -> Iterator[Flight]:
    """A relationship runs from its origin through its intermediaries: units, or the openings of units."""
    wells = [shape for shape in shapes.values() if shape.role in LINKS and shape.geometry.area]
    for relationship in relationships:
        if (role := _ROLES.get(("unit", relationship.text("category")))) not in (Role.STAIRS, Role.ESCALATOR):
            continue
        between = relationship.properties.get("intermediary")
        references = [
            relationship.properties.get("origin"),
            *(between if isinstance(between, list) else [between]),
            relationship.properties.get("destination"),
        ]
        passed = [shapes.get(str(one.get("id"))) for one in references if isinstance(one, dict)]
        stops = {shape.storey: well for shape in passed if shape and (well := _well_at(shape, role, wells))}
        for start, end in pairwise(stops.values()):
            yield Flight(start, end, one_way=relationship.text("direction") == "directed")


def _well_at(shape: Shape, role: Role, wells: Sequence[Shape]) -> Shape | None:
    """The unit itself, or the one that an opening belongs to. One on a single level may serve both ends."""
    if shape.geometry.area:
        return shape if shape.role is role else None
    near = [
        well
        for well in wells
        if well.role is role and well.geometry.dwithin(shape.geometry.centroid, _AT_UNIT)
    ]
    own = [well for well in near if well.storey == shape.storey] or near
    return (
        replace(
            min(own, key=lambda well: well.geometry.distance(shape.geometry.centroid)), storey=shape.storey
        )
        if own
        else None
    )


def _name_storeys(levels: Sequence[_Feature], storeys: Mapping[str, str], draft: Draft) -> None:
    """After an indoor level, if they have one."""
    outdoor_first = sorted(levels, key=lambda level: not level.properties.get("outdoor"))
    names = {storeys[level.id]: level.name for level in outdoor_first if level.name}
    for index, drawn in enumerate(draft.features):
        is_whole = drawn.kind == "zone" and drawn.properties["id"] == f"storey-{drawn.storey}"
        if drawn.storey in names and (drawn.kind == "floor" or is_whole):
            draft.features[index] = replace(
                drawn, properties={**drawn.properties, DISPLAY_NAME: names[drawn.storey]}
            )
