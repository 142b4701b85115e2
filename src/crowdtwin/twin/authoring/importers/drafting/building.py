"""Stack a drawing's storeys, and join them by their stairs and lifts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from crowdtwin.ingest.errors import InputError, listed
from crowdtwin.sim.plan import GROUND
from crowdtwin.twin.authoring.importers.draft import Draft
from crowdtwin.twin.authoring.importers.drafting.links import Flight, join_storeys
from crowdtwin.twin.authoring.importers.drafting.shapes import (
    Label,
    Shape,
    buffered,
    span_of,
)
from crowdtwin.twin.authoring.importers.drafting.storey import Storey
from crowdtwin.twin.site.rules import HALF_A_BODY, MAX_SIDE, MAX_STOREYS

_DETAIL = 0.01  # m by which a curve may be straightened; chosen


def draw_building(
    shapes: Sequence[Shape], labels: Sequence[Label], draft: Draft, flights: Sequence[Flight] = ()
) -> None:
    """Add the plan that shapes in metres stand for. Raises InputError if they enclose no floor.

    `flights` are the stairs and escalators whose two ends the file names.
    """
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
    join_storeys(storeys, flights, draft)


def _height(storey: str) -> float:
    try:
        return float(storey)
    except ValueError:
        return float("inf")
