"""Stack a drawing's storeys, and join them by their stairs and lifts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import InputError, listed
from crowdtwin.sim.plan import GROUND, Stairs
from crowdtwin.twin.authoring.importers.choices import Role
from crowdtwin.twin.authoring.importers.draft import Draft
from crowdtwin.twin.authoring.importers.drafting.shapes import (
    MIN_ROOM_WIDTH,
    SNAP,
    Label,
    Shape,
    areas_of,
    buffered,
    is_area,
    long_axis,
    merged,
    parts_of,
    span_of,
    without_narrows,
)
from crowdtwin.twin.authoring.importers.drafting.storey import Storey
from crowdtwin.twin.site.rules import HALF_A_BODY, MAX_SIDE, MAX_STOREYS

# Chosen, unless a source is given.
_DETAIL = 0.01  # m by which a curve may be straightened
_FREE_SPEED = 1.34  # m/s, on the level (Weidmann)
_LANDING = 0.5  # m from the end of a stairwell to where its flight starts
_MAX_TREAD_WIDTH = 0.4  # m


def draw_building(shapes: Sequence[Shape], labels: Sequence[Label], draft: Draft) -> None:
    """Add the plan that shapes in metres stand for. Raises InputError if they enclose no floor."""
    if (span := span_of([shape.geometry for shape in shapes])) > 2 * MAX_SIDE:
        raise InputError(f"it is {span:,.0f} m across, and the limit is {MAX_SIDE:,.0f} m: check --units")
    on_storey = defaultdict(list)
    for shape in shapes:
        on_storey[shape.storey].append(replace(shape, geometry=shape.geometry.simplify(_DETAIL)))
    if len(on_storey) > MAX_STOREYS:
        raise InputError(f"it has {len(on_storey):,} levels, and the limit is {MAX_STOREYS}")
    drawn = [
        Storey(name, on_storey[name], [label for label in labels if label.storey == name], draft)
        for name in sorted(on_storey, key=_height)
    ]
    storeys = [storey for storey in drawn if not buffered(storey.walkable, -HALF_A_BODY).is_empty]
    if not storeys:
        raise InputError("nothing in it encloses a floor: draw where people walk as a closed outline")
    if bare := [storey.name for storey in drawn if storey not in storeys]:
        draft.note(f"Left out the levels with no floor: {listed(bare)}.")
    # Input that names no storey is on the first one drawn.
    wholes = [
        storey.draw("all" if len(storeys) == 1 else f"storey-{storey.name}")
        for storey in sorted(storeys, key=lambda storey: storey.name != GROUND)
    ]
    if len(wholes) > 1:
        building = draft.new_id("building")
        draft.settings["zones"] = [{"id": building}, *({"id": zone, "within": building} for zone in wholes)]
    _join(storeys, draft)


def _height(storey: str) -> float:
    try:
        return float(storey)
    except ValueError:
        return float("inf")


def _join(storeys: Sequence[Storey], draft: Draft) -> None:
    """Stairs and lifts at the same place on neighbouring storeys are one. Other stairs are slow floor."""
    wells = {storey.name: _wells(storey, Role.STAIRS) for storey in storeys}
    joined: set[BaseGeometry] = set()
    for lower, upper in pairwise(storeys):
        above = shapely.STRtree(wells[upper.name])
        for well in wells[lower.name]:
            for other in above.geometries[above.query(well, "intersects")]:
                if _add_flight(well.intersection(other), lower, upper, draft):
                    joined |= {well, other}
    for storey in storeys:
        for well in (well for well in wells[storey.name] if well not in joined):
            draft.add("terrain", well, storey.name, friction=round(Stairs.speed / _FREE_SPEED, 2))
            draft.note("Stairs that reach no other storey are floor on which people walk at half speed.")
    cars = {storey.name: merged(_wells(storey, Role.LIFT)) for storey in storeys}
    for shaft in parts_of(merged(cars.values()), 2):
        if len(stops := [name for name, car in cars.items() if car.intersects(shaft)]) > 1:
            draft.add("lift", shaft, stops[0], id=draft.new_id("", "lift"), to_storeys=stops[1:])
    if len(storeys) > 1 and not any(feature.kind in ("stairs", "lift") for feature in draft.features):
        draft.note("Nothing joins the storeys: draw their stairs and lifts.")


def _wells(storey: Storey, role: Role) -> list[BaseGeometry]:
    """Their areas, also where only treads are drawn."""
    shapes = storey.shapes[role]
    lines = [shape.geometry for shape in shapes if not is_area(shape.geometry)]
    treads = buffered(
        merged(buffered(line, _MAX_TREAD_WIDTH / 2) for line in lines), SNAP - _MAX_TREAD_WIDTH / 2
    )
    areas = merged([without_narrows(treads), *(area for area, _ in areas_of(shapes))])
    return [well for well in parts_of(areas, 2) if well.intersection(storey.walkable).area > 0]


def _add_flight(well: BaseGeometry, lower: Storey, upper: Storey, draft: Draft) -> bool:
    if without_narrows(well, MIN_ROOM_WIDTH).is_empty:
        return False
    axis, width = long_axis(well)
    inset = min(_LANDING, axis.length / 4)
    foot, head = axis.interpolate(inset), axis.interpolate(-inset)
    if not (lower.walkable.contains(foot) and upper.walkable.contains(head)):
        return False
    name = draft.new_id("", "stairs")
    line = shapely.LineString([foot, head])
    draft.add("stairs", line, lower.name, id=name, to_storey=upper.name, width=round(width, 2))
    draft.note("Each flight of stairs runs down the middle of its well: check its direction and width.")
    return True
