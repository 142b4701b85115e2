"""Read the topography of a Vadere scenario."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.draft import Draft, Hints
from crowdtwin.twin.authoring.importers.drafting.building import draw_building
from crowdtwin.twin.authoring.importers.drafting.shapes import Shape, buffered, made_valid
from crowdtwin.twin.authoring.importers.readers.files import check_geometries, read_json


class _Point(msgspec.Struct):
    x: float
    y: float


class _Box(_Point):
    width: float
    height: float

    def geometry(self) -> BaseGeometry:
        return shapely.box(self.x, self.y, self.x + self.width, self.y + self.height)


class _Rectangle(_Box, tag="RECTANGLE"):
    pass


class _Polygon(msgspec.Struct, tag="POLYGON"):
    points: list[_Point]

    def geometry(self) -> BaseGeometry:
        return shapely.Polygon(
            [(point.x, point.y) for point in self.points] if len(self.points) > 2 else None
        )


class _Circle(msgspec.Struct, tag="CIRCLE"):
    radius: float
    center: _Point

    def geometry(self) -> BaseGeometry:
        return shapely.Point(self.center.x, self.center.y).buffer(self.radius)


class _Absorber(msgspec.Struct):
    enabled: bool = True


class _Spawner(msgspec.Struct, rename="camel"):
    constraints_time_start: float = 0
    constraints_time_end: float = 0


class _Element(msgspec.Struct, rename="camel"):
    shape: _Rectangle | _Polygon | _Circle
    id: int = -1
    absorber: _Absorber | None = None
    spawner: _Spawner | None = None
    # The same, as releases before 2.4 have it.
    absorbing: bool = True
    start_time: float = 0
    end_time: float = 0

    @property
    def absorbs(self) -> bool:
        return self.absorber.enabled if self.absorber else self.absorbing

    @property
    def streams(self) -> bool:
        spawner = self.spawner or _Spawner(self.start_time, self.end_time)
        return spawner.constraints_time_end > spawner.constraints_time_start


class _Attributes(msgspec.Struct, rename="camel"):
    bounds: _Box
    bounding_box_width: float = 0.5
    bounded: bool = True


class _Topography(msgspec.Struct, rename="camel"):
    attributes: _Attributes
    obstacles: list[_Element] = []
    measurement_areas: list[_Element] = []
    stairs: list[_Element] = []
    targets: list[_Element] = []
    absorbing_areas: list[_Element] = []
    sources: list[_Element] = []
    teleporter: Any = None


def read_vadere(path: Path, hints: Hints) -> Draft:
    draft = Draft()
    scene = _topography(read_json(path))
    outer = scene.attributes.bounds.geometry()
    border = scene.attributes.bounding_box_width * scene.attributes.bounded
    parts = [
        (Role.OBSTACLE, "", scene.obstacles),
        (Role.STAIRS, "", scene.stairs),
        (Role.EXIT, "target", [target for target in scene.targets if target.absorbs]),
        (Role.EXIT, "absorber", scene.absorbing_areas),
        (Role.EXIT, "source", [source for source in scene.sources if source.streams]),
        (Role.ZONE, "area", scene.measurement_areas),
        (Role.ZONE, "target", [target for target in scene.targets if not target.absorbs]),
        (Role.START, "source", [source for source in scene.sources if not source.streams]),
    ]
    shapes = [
        Shape(role, element.shape.geometry(), name=f"{name}-{element.id}" if element.id >= 0 else name)
        for role, name, elements in parts
        for element in elements
    ]
    check_geometries([outer, *(shape.geometry for shape in shapes)])
    if not 0 <= border < outer.length:
        raise InputError(f"its boundingBoxWidth is {border:g}: give 0 or more, and less than its size")
    if (floor := buffered(outer, -border)).is_empty:
        raise InputError("its bounds, less their border, leave no floor: enlarge them")
    # Stairs add to the floor, which here must keep within its border.
    shapes = [
        replace(s, geometry=made_valid(s.geometry) & floor) if s.role is Role.STAIRS else s for s in shapes
    ]
    draw_building([Shape(Role.FLOOR, floor), *(shape for shape in shapes if shape.geometry.area)], [], draft)
    draft.note(
        "Targets that absorb, and sources that go on spawning, are doors. "
        "Other targets and sources, and measurement areas, are zones."
    )
    if scene.teleporter:
        draft.note("Left out its teleporter.")
    return draft


def _topography(content: Any) -> _Topography:
    try:
        within = content.get("scenario") or content.get("vadere") or content
        return msgspec.convert(within.get("topography", within), _Topography, strict=False)
    except (AttributeError, msgspec.ValidationError) as error:
        cause = error if isinstance(error, msgspec.ValidationError) else "it has no topography"
        raise InputError(
            f"it is no Vadere scenario ({cause}): open it in Vadere, and save it again"
        ) from None
