"""The drawing of a site: typed features in local metres."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeVar

import shapely
from shapely.geometry.base import BaseGeometry

GROUND = "0"  # the storey of a feature that names none

AREA = ("Polygon", "MultiPolygon")
LINE = ("LineString",)


@dataclass(frozen=True, kw_only=True)
class Feature:
    """Something drawn on the plan. A subclass's fields are its GeoJSON properties."""

    kind: ClassVar[str]
    geometries: ClassVar[tuple[str, ...]] = AREA
    needs_id: ClassVar[bool] = True

    shape: BaseGeometry
    id: str = ""
    storey: str = GROUND


@dataclass(frozen=True, kw_only=True)
class Floor(Feature):
    """Where people can walk."""

    kind = "floor"
    needs_id = False


@dataclass(frozen=True, kw_only=True)
class Obstacle(Feature):
    """Cut out of the floor."""

    kind = "obstacle"
    needs_id = False


@dataclass(frozen=True, kw_only=True)
class Door(Feature):
    """Where people appear and leave or, with `from_zone`, an inner door that they pass through."""

    kind = "door"
    geometries = AREA + LINE

    into: str | None = None
    from_zone: str | None = None

    @property
    def is_inner(self) -> bool:
        return self.from_zone is not None


@dataclass(frozen=True, kw_only=True)
class Line(Feature):
    """Counts those who cross it."""

    kind = "line"
    geometries = LINE


@dataclass(frozen=True, kw_only=True)
class Zone(Feature):
    """Where occupancy is reported. It may overlap other zones and overhang the floor."""

    kind = "zone"

    capacity: float | None = None


@dataclass(frozen=True, kw_only=True)
class Coverage(Feature):
    """What a tracking source sees."""

    kind = "coverage"
    needs_id = False


@dataclass(frozen=True, kw_only=True)
class Link(Feature):
    """A way between storeys, from the line's first point on `storey` to its last on `to_storey`."""

    kind = "link"
    geometries = LINE

    to_storey: str
    width: float = 1.5
    speed: float = 0.6  # m/s along the line
    one_way: bool = False


FeatureKind = TypeVar("FeatureKind", bound=Feature)


@dataclass(frozen=True)
class Plan:
    """All that is drawn of a site."""

    features: tuple[Feature, ...]

    def of(self, kind: type[FeatureKind], storey: str | None = None) -> Iterator[FeatureKind]:
        """The features of one kind, on every storey or on one."""
        return (f for f in self.features if isinstance(f, kind) and storey in (None, f.storey))

    @cached_property
    def storeys(self) -> tuple[str, ...]:
        """Every storey with a floor, in drawing order. Input that names no storey is on the first."""
        return tuple(dict.fromkeys(floor.storey for floor in self.of(Floor)))

    def walkable(self, storey: str) -> BaseGeometry:
        """A storey's floor with its obstacles cut out."""
        floor = shapely.union_all([floor.shape for floor in self.of(Floor, storey)])
        return floor.difference(shapely.union_all([cut.shape for cut in self.of(Obstacle, storey)]))
