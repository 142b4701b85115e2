"""Join storeys by their stairs, escalators and lifts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.sim.plan import Stairs
from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.draft import Draft
from crowdtwin.twin.authoring.importers.drafting.doors import DEPTH
from crowdtwin.twin.authoring.importers.drafting.shapes import (
    LINKS,
    MIN_ROOM_WIDTH,
    SNAP,
    Shape,
    areas_of,
    buffered,
    is_area,
    long_axis,
    merged,
    parts_of,
    without_narrows,
)
from crowdtwin.twin.authoring.importers.drafting.storey import Storey

# Chosen, unless a source is given.
_FREE_SPEED = 1.34  # m/s, on the level (Weidmann)
_LANDING = 0.5  # m from the end of a stairwell to where its flight starts
_MAX_TREAD_WIDTH = 0.4  # m
_SAME_SHAFT = 0.5  # of the smaller of two wells that they share, if one lies above the other
_WIDEST_ESCALATOR = 1.0  # m: the widest steps that EN 115 lists


@dataclass(frozen=True)
class Flight:
    """Stairs or an escalator, from its area on one storey to its area on another."""

    start: Shape
    end: Shape
    one_way: bool = False


def join_storeys(storeys: Sequence[Storey], stated: Sequence[Flight], draft: Draft) -> None:
    """Add the `stated` flights, and join what else is at the same place on storeys above each other.

    Stairs that reach no other storey are slow floor.
    """
    named = {storey.name: storey for storey in storeys}
    wells = {s.name: _wells(s, Role.STAIRS) + _wells(s, Role.ESCALATOR) for s in storeys}
    stated = [flight for flight in stated if {flight.start.storey, flight.end.storey} <= named.keys()]
    flights = [
        *stated,
        *(one for one in _stacked(storeys, wells) if not any(_is_same(one, s) for s in stated)),
    ]
    ends = [
        end for flight in flights if _add_flight(flight, named, draft) for end in (flight.start, flight.end)
    ]
    for storey in storeys:
        joined = shapely.STRtree(
            [end.geometry.point_on_surface() for end in ends if end.storey == storey.name]
        )
        for well in wells[storey.name]:
            if not len(joined.query(well.geometry, "contains")):
                draft.add(
                    "terrain", well.geometry, storey.name, friction=round(Stairs.speed / _FREE_SPEED, 2)
                )
                draft.note("Stairs that reach no other storey are floor on which people walk at half speed.")
    _add_lifts(storeys, draft)
    if len(storeys) > 1 and not any(feature.kind in LINKS for feature in draft.features):
        draft.note("Nothing joins the storeys: draw their stairs and lifts.")


def _wells(storey: Storey, role: Role) -> list[Shape]:
    """Their areas, also where only treads are drawn. Lifts and escalators side by side stay apart."""
    shapes = storey.shapes[role]
    if role is not Role.STAIRS and all(is_area(shape.geometry) for shape in shapes):
        wells = [
            replace(shape, geometry=part) for area, shape in areas_of(shapes) for part in parts_of(area, 2)
        ]
    else:
        lines = [shape.geometry for shape in shapes if not is_area(shape.geometry)]
        treads = buffered(
            merged(buffered(line, _MAX_TREAD_WIDTH / 2) for line in lines), SNAP - _MAX_TREAD_WIDTH / 2
        )
        areas = merged([without_narrows(treads), *(area for area, _ in areas_of(shapes))])
        wells = [Shape(role, area, storey.name, _name_in(area, shapes)) for area in parts_of(areas, 2)]
    return [well for well in wells if well.geometry.intersection(storey.walkable).area > 0]


def _name_in(area: BaseGeometry, shapes: Sequence[Shape]) -> str:
    return next((shape.name for shape in shapes if shape.name and area.intersects(shape.geometry)), "")


def _stacked(storeys: Sequence[Storey], wells: dict[str, list[Shape]]) -> Iterator[Flight]:
    for lower, upper in pairwise(storeys):
        above = wells[upper.name]
        tree = shapely.STRtree([well.geometry for well in above])
        for well in wells[lower.name]:
            for other in (above[index] for index in sorted(tree.query(well.geometry, "intersects"))):
                shared = max(parts_of(well.geometry & other.geometry, 2), key=shapely.area, default=None)
                if shared and not without_narrows(shared, MIN_ROOM_WIDTH).is_empty:
                    yield Flight(replace(well, geometry=shared), replace(other, geometry=shared))


def _is_same(first: Flight, second: Flight) -> bool:
    ends = {end.storey: end.geometry for end in (second.start, second.end)}
    return all(
        end.storey in ends and _lie_together(end.geometry, ends[end.storey])
        for end in (first.start, first.end)
    )


def _lie_together(first: BaseGeometry, second: BaseGeometry) -> bool:
    return bool(first.intersection(second).area >= _SAME_SHAFT * min(first.area, second.area))


def _add_flight(flight: Flight, storeys: dict[str, Storey], draft: Draft) -> bool:
    """It starts and ends at the doors of its wells or, without any, runs down their middle."""
    start, end = flight.start, flight.end
    foot, far, has_door = _landings(start, storeys[start.storey])
    head, other, has_other_door = _landings(end, storeys[end.storey])
    if (
        not has_door
        and far.distance(head) > foot.distance(head)
        and (has_other_door or start.geometry != end.geometry)
    ):
        foot, far = far, foot
    if not has_other_door:
        head = max(head, other, key=foot.distance)
    if not (storeys[start.storey].walkable.contains(foot) and storeys[end.storey].walkable.contains(head)):
        return False
    turns_back = foot.distance(head) < foot.distance(far) / 2
    line = shapely.LineString([foot, far, head] if turns_back else [foot, head])
    width = long_axis(start.geometry)[1] / (1 + turns_back)
    keys: dict[str, object] = {"id": draft.new_id(start.name, start.role), "to_storey": end.storey}
    if start.role is Role.ESCALATOR:
        keys |= {"width": round(min(width, _WIDEST_ESCALATOR), 2), "one_way": flight.one_way}
        if not flight.one_way:
            draft.note("An escalator whose direction is not given runs both ways: set its `one_way`.")
    else:
        keys |= {"width": round(width, 2), "one_way": flight.one_way or None}
    if not (has_door or has_other_door):
        draft.note("Each flight of stairs runs down the middle of its well: check its direction and width.")
    draft.add(str(start.role), line, start.storey, **keys)
    return True


def _landings(well: Shape, storey: Storey) -> tuple[shapely.Point, shapely.Point, bool]:
    """A point at each end of a well, and whether it has a door, which is then nearer to the first."""
    axis, _ = long_axis(well.geometry)
    inset = min(_LANDING, axis.length / 4)
    ends = axis.interpolate(inset), axis.interpolate(-inset)
    doors = [door for door in storey.thresholds if well.geometry.dwithin(door.centroid, DEPTH / 2)]
    if len(doors) != 1:
        return *ends, False
    near, far = sorted(ends, key=doors[0].distance)
    return near, far, True


def _add_lifts(storeys: Sequence[Storey], draft: Draft) -> None:
    shafts: list[list[Shape]] = []
    for car in (car for storey in storeys for car in _wells(storey, Role.LIFT)):
        shaft = next((cars for cars in shafts if _lie_together(cars[-1].geometry, car.geometry)), None)
        if shaft is None:
            shafts.append([car])
        else:
            shaft.append(car)
    for cars in shafts:
        first, *others = dict.fromkeys(car.storey for car in cars)
        if others:
            draft.add(
                "lift", cars[0].geometry, first, id=draft.new_id(cars[0].name, "lift"), to_storeys=others
            )
