"""The drawing of a site: typed features in local metres."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeVar

import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.sim.capacity import MAX_FLOW, MAX_WIDTH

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
    flow: float | None = None  # people a second at most
    width: float | None = None  # m that are clear, where the drawing does not show it

    def __post_init__(self) -> None:
        check_door(self.flow, self.width)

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
    usual_flow: ClassVar[float] = 1.0  # people a second for each metre of width

    to_storey: str
    width: float = 1.5
    speed: float = 0.6  # m/s along the line
    flow: float | None = None  # people a second at most
    one_way: bool = False

    def __post_init__(self) -> None:
        _require_positive(length=self.shape.length, width=self.width, speed=self.speed, flow=self.flow)

    @property
    def storeys(self) -> tuple[str, ...]:
        return self.storey, self.to_storey


@dataclass(frozen=True, kw_only=True)
class Stairs(Link):
    """Walked at each person's own pace. The speeds are those of an average walker, along the line."""

    kind = "stairs"
    usual_flow = 1.15  # going down; going up it is less by as much as the speed is

    speed: float = 0.65  # down (Fruin, ages 30 to 50)
    speed_up: float = 0.5
    climbs: bool | None = None  # whether the last point is the higher; by default the storeys' names tell

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_positive(speed_up=self.speed_up)


@dataclass(frozen=True, kw_only=True)
class Escalator(Link):
    """Carries people along its line, or back along it while it is `out_only`."""

    kind = "escalator"
    usual_flow = 1.67

    width: float = 1.0
    speed: float = 0.5
    one_way: bool = True


@dataclass(frozen=True, kw_only=True)
class Lift(Feature):
    """One car, which calls at the same place on `storey` and on each of `to_storeys`."""

    kind = "lift"

    to_storeys: tuple[str, ...]
    capacity: int = 13
    travel_time: float = 4.0  # s from one of its stops to the next
    door_time: float = 6.0  # s to close and to open again

    def __post_init__(self) -> None:
        _require_positive(capacity=self.capacity, travel_time=self.travel_time, door_time=self.door_time)
        if len(self.storeys) < 2:
            raise ValueError("to_storeys names no other storey: list those that the lift serves")

    @property
    def storeys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.storey, *self.to_storeys)))


def check_door(flow: float | None, width: float | None) -> None:
    """Raise ValueError for a design flow or a width that no door has."""
    _require_positive(flow=flow, width=width)
    for name, value, most, unit in (
        ("flow", flow, MAX_FLOW, "people a second"),
        ("width", width, MAX_WIDTH, "metres"),
    ):
        if value is not None and value > most:
            raise ValueError(f"{name} is {value:g}: give it in {unit}, up to {most:g}")


def _require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value > 0:
            raise ValueError(f"{name} is {value:g}: it must be more than 0")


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

    def level(self, storey: str) -> float:
        """Rises with a storey's height: its name where all names are numbers, else its drawing order."""
        try:
            return {name: float(name) for name in self.storeys}[storey]
        except ValueError:
            return self.storeys.index(storey)

    def walkable(self, storey: str) -> BaseGeometry:
        """A storey's floor with its obstacles cut out."""
        floor = shapely.union_all([floor.shape for floor in self.of(Floor, storey)])
        return floor.difference(shapely.union_all([cut.shape for cut in self.of(Obstacle, storey)]))
