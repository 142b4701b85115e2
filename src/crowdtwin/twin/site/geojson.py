"""Read a plan's GeoJSON into typed features."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from types import GenericAlias
from typing import Any

import numpy as np
import shapely
from pydantic import ConfigDict, TypeAdapter, ValidationError
from shapely.errors import ShapelyError
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.columns import check_name
from crowdtwin.ingest.errors import nearest, quoted, suggest
from crowdtwin.sim.plan import Door, Feature, Floor, Plan
from crowdtwin.twin.site.display_names import DISPLAY_NAME, STOREY, tidied
from crowdtwin.twin.site.errors import Diagnostic, SiteError, read_limited
from crowdtwin.twin.site.schema_errors import explain

# The numbers below are chosen, not fitted.
MAX_FILE_BYTES = 32 * 2**20  # bytes
MAX_FEATURES = 50_000
MAX_POINTS = 500_000
MAX_COORDINATE = 1e8  # m, which leaves room for any national grid

_FIELDS = {"from": "from_zone"}  # properties whose name Python reserves
_DOOR_PROPERTIES = "id, display_name, storey, into, from, flow and width"
_MIN_SIMILARITY = 0.8
_LOOKALIKES = ("store",)  # foreign properties that only resemble one of ours
# A door's property with one of these words in its name was meant to set the flow through it.
_FLOW_WORDS = re.compile(r"flow|width|capacity|throughput|(?<![a-z])rate", re.IGNORECASE)
_CONFIG = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, allow_inf_nan=False)


@dataclass
class Drawing:
    """A plan file, as far as it could be read."""

    path: Path
    features: list[Feature] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    unread: set[tuple[str, str]] = field(default_factory=set)  # kind and id of the features with errors
    unused: list[Diagnostic] = field(default_factory=list)  # properties of doors that are not read
    places: dict[int, Diagnostic] = field(default_factory=dict)  # without a cause, by the `id()` of a shape
    names: dict[tuple[str, str], str] = field(default_factory=dict)  # display names, by kind and id

    @property
    def plan(self) -> Plan:
        return Plan(tuple(self.features))

    def diagnostic(self, feature: Feature | None, cause: str) -> Diagnostic:
        return (
            replace(self.places[id(feature.shape)], cause=cause)
            if feature
            else Diagnostic(self.path, "", cause)
        )


def read_drawing(path: Path, content: bytes | None = None) -> Drawing:
    """Raises SiteError for a file that cannot be read at all."""
    drawing = Drawing(path)
    kinds = feature_kinds()
    points = 0
    for number, entry in enumerate(_entries(path, read_limited(path, MAX_FILE_BYTES, content)), 1):
        properties = _properties(entry)
        place = f"feature {number}"
        kind = str(properties.get("kind", ""))
        name = str(properties.get("id", ""))
        if kind in kinds:
            place += f" ({kind} {quoted(name)})" if name else f" ({kind})"
            feature, causes = _feature(kinds[kind], properties, entry.get("geometry"))
        else:
            problem = f"there is no kind {quoted(kind)}" if kind else "it has no property `kind`"
            feature = None
            causes = [f"{problem}: {suggest(kind, kinds)}"]
            kind = nearest(kind, kinds) or ""
        here = Diagnostic(path, place, "", ("features", number - 1))
        drawing.errors += [replace(here, cause=cause) for cause in causes]
        if feature is None:
            drawing.unread.add((kind, name))
            continue
        drawing.features.append(feature)
        if isinstance(written := properties.get(DISPLAY_NAME), str | int | float) and tidied(str(written)):
            named = (STOREY, feature.storey) if isinstance(feature, Floor) else (kind, feature.id)
            drawing.names.setdefault(named, tidied(str(written)))
        if isinstance(feature, Door) and (foreign := _foreign(Door, properties)):
            cause = f"{', '.join(map(quoted, sorted(foreign)))} is not read: a door takes {_DOOR_PROPERTIES}"
            drawing.unused.append(replace(here, cause=cause))
        drawing.places[id(feature.shape)] = here
        if (points := points + int(shapely.get_num_coordinates(feature.shape))) > MAX_POINTS:
            raise SiteError([Diagnostic(path, "", f"it has over {MAX_POINTS:,} points: simplify its shapes")])
    return drawing


def feature_kinds() -> dict[str, type[Feature]]:
    return {kind.kind: kind for kind in _descendants(Feature) if "kind" in vars(kind)}


def _descendants(kind: type[Feature]) -> Iterator[type[Feature]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def _entries(path: Path, content: bytes) -> list[Any]:
    place = ""
    try:
        collection = json.loads(content)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        cause = f"it is not JSON ({error.msg}): look there for a comma, quote or bracket too many or too few"
    except ValueError:
        cause = "it is not JSON text: save the plan as GeoJSON, in UTF-8"
    except RecursionError:
        cause = "it is nested far too deep to be GeoJSON"
    else:
        entries = collection.get("features") if isinstance(collection, dict) else None
        if not isinstance(entries, list):
            cause = 'it is no FeatureCollection: write {"type": "FeatureCollection", "features": [...]}'
        elif len(entries) > MAX_FEATURES:
            cause = (
                f"it has over {MAX_FEATURES:,} features: merge some, or leave out those that do not matter"
            )
        else:
            return entries
    raise SiteError([Diagnostic(path, place, cause)])


def _properties(entry: Any) -> dict[str, Any]:
    """GIS programs write every column for every feature, the unused ones as null, and 1 as 1.0."""
    given = entry.get("properties") if isinstance(entry, dict) else None
    if not isinstance(given, dict):
        return {}
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in [("id", entry.get("id")), *given.items()]
        if value not in (None, "")
    }


def _feature(
    kind: type[Feature], properties: dict[str, Any], geometry: object
) -> tuple[Feature | None, list[str]]:
    known = {field.name for field in fields(kind)} - {"shape"}
    given = {name: value for key, value in properties.items() if (name := _FIELDS.get(key, key)) in known}
    foreign = _foreign(kind, properties)
    causes = list(_near_misses(foreign, known - given.keys() - {"id"}))
    if kind is Door and not causes:
        causes += _misplaced_on_door(foreign, given)
    if kind.needs_id and "id" not in given:
        causes.append("it has no property `id`: give it one")
    try:
        shape = _shape(kind, geometry)
        (feature,) = _adapter(kind.kind).validate_python([given | {"shape": shape}])
        return feature, causes + list(_bad_names(feature))
    except ValidationError as error:
        return None, causes + [cause for _, cause in explain(error, kind, given)]
    except ValueError as error:
        return None, [*causes, str(error)]


@cache
def _adapter(kind: str) -> TypeAdapter[tuple[Feature]]:
    # pydantic takes a configuration for a plain dataclass only through a type round it.
    wrapped: Any = GenericAlias(tuple, feature_kinds()[kind])
    return TypeAdapter(wrapped, config=_CONFIG)


def _foreign(kind: type[Feature], properties: dict[str, Any]) -> set[str]:
    return properties.keys() - {"kind", DISPLAY_NAME, *_FIELDS, *(field.name for field in fields(kind))}


def _misplaced_on_door(foreign: set[str], given: dict[str, Any]) -> Iterator[str]:
    """Properties whose loss would make an evacuation look quicker than it is."""
    for key in sorted(foreign):
        if key == "escape":
            yield "`escape` is not read from the plan: give it under `doors` in the site file"
        elif _FLOW_WORDS.search(key) and not given.keys() & {"flow", "width"}:
            yield f"there is no property {quoted(key)}: give `flow` in people a second, or `width` in metres"


def _near_misses(foreign: set[str], unset: set[str]) -> Iterator[str]:
    """Foreign properties are welcome, unless one looks like a property of ours that the feature lacks."""
    ours = frozenset({name: key for key, name in _FIELDS.items()}.get(name, name) for name in unset)
    for key in sorted(foreign):
        if meant := _meant(key, ours):
            yield f"there is no property {quoted(key)}: did you mean {quoted(meant)}?"


@cache
def _meant(key: str, ours: frozenset[str]) -> str | None:
    jumbled = (name for name in ours if sorted(name) == sorted(key.lower()))
    return None if key in _LOOKALIKES else nearest(key, ours, likeness=_MIN_SIMILARITY) or next(jumbled, None)


def _bad_names(feature: Feature) -> Iterator[str]:
    for key, name in (("id", feature.id), ("storey", feature.storey)):
        try:
            check_name(name)
        except ValueError as error:
            yield f"{key} is {quoted(name)}: {error}"


def _shape(kind: type[Feature], geometry: object) -> BaseGeometry:
    wanted = " or ".join(kind.geometries)
    if not isinstance(geometry, dict):
        raise ValueError(f"it has no geometry: draw it as a {wanted}")
    try:
        with np.errstate(invalid="ignore"):
            shape = shapely.force_2d(shapely.geometry.shape(geometry))
    except (ShapelyError, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise ValueError(
            f"its geometry is malformed: give a {wanted}, with [x, y] points and 3 or more to a ring"
        ) from None
    if isinstance(shape, shapely.MultiLineString | shapely.MultiPoint) and len(shape.geoms) == 1:
        shape = shape.geoms[0]
    if shape.geom_type not in kind.geometries:
        raise ValueError(f"it is a {shape.geom_type}: draw it as a {wanted}")
    if shape.is_empty or not (abs(shapely.get_coordinates(shape)) <= MAX_COORDINATE).all():
        raise ValueError("its coordinates are missing, too large or not numbers: give metres")
    if not shape.is_valid:
        reason, _, point = shapely.is_valid_reason(shape).rstrip("]").partition("[")
        raise ValueError(
            f"its outline is faulty ({reason.lower()} at {point.replace(' ', ', ')}): "
            "redraw it with distinct points, and without crossing itself"
        )
    return shape
