"""Cross-checks between a site's zones, doors, cameras and plan. Each finding is an error."""

from collections.abc import Iterator

import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.sim.plan import Door, Feature, Floor, Link, Obstacle, Plan, Zone
from crowdtwin.sim.plane import MARGIN
from crowdtwin.twin.site.document import Document
from crowdtwin.twin.site.errors import Diagnostic
from crowdtwin.twin.site.geojson import Drawing
from crowdtwin.twin.site.schema import OUTSIDE, DoorEntry
from crowdtwin.twin.site.site import MAX_ZONE_DEPTH, Site

# The numbers below are chosen, not fitted.
MAX_SIDE = 5000.0  # m
MAX_STOREYS = 200
MAX_AREA = 5e6  # m² that the grids cover, over all storeys: about 2 GB of them
REACH = 0.25  # m by which a door or the end of a link may miss the floor
HALF_A_BODY = 0.15  # m

_MIN_SIDE = 0.5  # m


def repeated_entries(site: Site, document: Document) -> Iterator[Diagnostic]:
    for key in ("zones", "doors", "sources", "cameras", "rules"):
        seen = set()
        for index, entry in enumerate(getattr(site.settings, key)):
            if entry.id in seen:
                yield document.diagnostic(
                    (key, index), f"{key} lists {quoted(entry.id)} twice: merge or rename"
                )
            seen.add(entry.id)


def camera_floors(site: Site, document: Document) -> Iterator[Diagnostic]:
    storeys = site.drawing.storeys if site.drawing else ()
    for index, camera in enumerate(site.settings.cameras):
        if camera.ground_points and not site.drawing:
            cause = "ground_points need a plan to place people on: add `plan`, or leave them out"
            yield document.diagnostic(("cameras", index, "ground_points"), cause)
        elif camera.storey is not None and camera.storey not in storeys:
            cause = f"the site has no storey {quoted(camera.storey)}: {suggest(camera.storey, storeys)}"
            yield document.diagnostic(("cameras", index, "storey"), cause)


def zone_wholes(site: Site, document: Document) -> Iterator[Diagnostic]:
    drawn = {zone.id for zone in site.drawing.of(Zone)} if site.drawing else set()
    for index, entry in enumerate(site.settings.zones):
        if entry.within is None:
            continue
        wholes = site.wholes[entry.id]
        if entry.within not in site.wholes:
            cause = f"which is no zone: {suggest(entry.within, site.zone_ids)}"
        elif entry.within in drawn:
            cause = "which is drawn, and so holds what lies in its shape: name a zone without a shape"
        elif entry.id in wholes or len(wholes) > MAX_ZONE_DEPTH:
            cause = f"and so within itself, or over {MAX_ZONE_DEPTH} deep: remove a `within`"
        else:
            continue
        subject = f"zone {quoted(entry.id)} is within {quoted(entry.within)}"
        yield document.diagnostic(("zones", index, "within"), f"{subject}, {cause}")


def door_sides(site: Site, document: Document, drawing: Drawing | None) -> Iterator[Diagnostic]:
    unread = [name for kind, name in drawing.unread if kind in (Zone.kind, "")] if drawing else []
    zones = dict.fromkeys([*site.zone_ids, *unread])
    for index, entry in enumerate(site.settings.doors):
        for key, cause in _side_faults(entry, zones):
            yield document.diagnostic(("doors", index, key), f"door {quoted(entry.id)} {cause}")
    if drawing:
        for door in drawing.plan.of(Door):
            yield from (drawing.diagnostic(door, f"it {cause}") for _, cause in _side_faults(door, zones))


def _side_faults(door: Door | DoorEntry, zones: dict[str, None]) -> Iterator[tuple[str, str]]:
    if door.into == OUTSIDE and OUTSIDE not in zones:
        yield "into", "leads into `outside`: name the inner side as `into`, and leave `from` out"
    elif door.into is not None and door.into == door.from_zone:
        yield "from", "has the same zone on both sides: change `into` or `from`"
    else:
        for key, zone in (("into", door.into), ("from", door.from_zone)):
            if zone is not None and zone not in zones and zone != OUTSIDE:
                hint = suggest(zone, zones) if zones else "add it under `zones`"
                yield key, f"leads {key} {quoted(zone)}, which is no zone: {hint}"


def drawing_rules(drawing: Drawing) -> Iterator[Diagnostic]:
    plan = drawing.plan
    seen = set()
    for feature in plan.features:
        if feature.needs_id and feature.id and (feature.kind, feature.id) in seen:
            yield drawing.diagnostic(feature, f"another {feature.kind} has this id: rename one")
        seen.add((feature.kind, feature.id))
        if isinstance(feature, Zone) and feature.capacity is not None and feature.capacity <= 0:
            yield drawing.diagnostic(feature, f"capacity is {feature.capacity:g}: give more than 0")
    if {kind for kind, _ in drawing.unread} & {Floor.kind, Obstacle.kind}:
        return  # whatever depends on the floor would be blamed for its error
    if cause := _size_fault(plan):
        yield drawing.diagnostic(None, cause)
        return
    floors = {storey: plan.walkable(storey) for storey in plan.storeys}
    shapely.prepare(list(floors.values()))
    for storey, floor in floors.items():
        if not _has_room(floor):
            cause = f"storey {quoted(storey)} has no room to stand: widen its floor, or remove obstacles"
            yield drawing.diagnostic(None, cause)
    for feature in plan.features:
        yield from (drawing.diagnostic(feature, cause) for cause in _placing_faults(feature, floors))


def _has_room(floor: BaseGeometry) -> bool:
    """A rough search for the widest place mostly tells, and spares offsetting a jagged outline."""
    if (
        floor.area
        and shapely.length(shapely.maximum_inscribed_circle(floor, floor.area**0.5 / 20)) > HALF_A_BODY
    ):
        return True
    return not floor.buffer(-HALF_A_BODY, join_style="mitre").is_empty


def _size_fault(plan: Plan) -> str | None:
    if not plan.storeys:
        return "it has no floor: draw where people can walk as a polygon of kind `floor`"
    if len(plan.storeys) > MAX_STOREYS:
        return f"it has {len(plan.storeys):,} storeys: the limit is {MAX_STOREYS}"
    left, bottom, right, top = shapely.total_bounds([floor.shape for floor in plan.of(Floor)])
    side = max(right - left, top - bottom)
    if side < _MIN_SIDE:
        return f"its floor is {side:.2g} across, as if in longitude and latitude: project it to metres"
    if side > MAX_SIDE:
        return (
            f"its floor is {side:,.0f} m across, and the limit is {MAX_SIDE:,.0f} m: "
            "scale it to metres if it is in millimetres, or remove a stray shape"
        )
    area = (right - left + 2 * MARGIN) * (top - bottom + 2 * MARGIN) * len(plan.storeys)
    if area > MAX_AREA:
        return (
            f"the rectangle round its floors, times its storeys, is {area / 1e6:,.1f} km², and the limit is "
            f"{MAX_AREA / 1e6:g}: draw storeys above each other, or split the site"
        )
    return None


def footholds(feature: Feature) -> list[tuple[str, BaseGeometry]]:
    """Each storey that a feature is on, with its shape there."""
    if isinstance(feature, Link):
        first, last = map(shapely.Point, shapely.get_coordinates(feature.shape)[[0, -1]])
        return [(feature.storey, first), (feature.to_storey, last)]
    return [(storey, feature.shape) for storey in getattr(feature, "storeys", [feature.storey])]


def _placing_faults(feature: Feature, floors: dict[str, BaseGeometry]) -> Iterator[str]:
    places = footholds(feature)
    is_way = isinstance(feature, Door) or len(places) > 1
    for storey, shape in places:
        if storey not in floors:
            yield f"storey {quoted(storey)} has no floor: {suggest(storey, floors)}"
        elif is_way and not floors[storey].is_empty and not floors[storey].dwithin(shape, REACH):
            what = f"its end at {shape.x:g}, {shape.y:g}" if isinstance(shape, shapely.Point) else "it"
            where = f" of storey {quoted(storey)}" if len(floors) > 1 else ""
            gap = floors[storey].distance(shape)
            yield f"{what} is {gap:.1f} m off the floor{where}: move it onto the floor, clear of obstacles"
