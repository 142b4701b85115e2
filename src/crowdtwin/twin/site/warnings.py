"""Warnings: what is valid in a site, but is seldom intended."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from crowdtwin.ingest.errors import nearest, quoted
from crowdtwin.ingest.registry import format_fault
from crowdtwin.sim.capacity import opening_capacity
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Feature, Floor, Obstacle, Zone
from crowdtwin.twin.site.alerting import alerting_warnings
from crowdtwin.twin.site.document import Document
from crowdtwin.twin.site.errors import Diagnostic, is_file
from crowdtwin.twin.site.geojson import Drawing
from crowdtwin.twin.site.rules import REACH, footholds
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.source_rules import source_warnings

# The numbers below are chosen, not fitted.
_MIN_SIMILARITY = 0.8
_MAX_EXCESS = 1.3  # times the capacity of a door as it is drawn
_MIN_ROOM = 10.0  # m²: a smaller piece of floor with no way out is a gap between obstacles


def site_warnings(site: Site, document: Document, drawing: Drawing | None) -> Iterator[Diagnostic]:
    """The warnings for a site that has no errors."""
    yield from _loose_entries(site, document)
    yield from source_warnings(site, document)
    yield from alerting_warnings(site, document)
    yield from _unusable_backdrops(site, document)
    yield from _unusable_plugins(site, document)
    if drawing and site.space:
        yield from _shared_ids(drawing)
        yield from _beyond_the_drawing(site, site.space.layout, drawing)
        yield from _cut_off(drawing, _Pieces(site.space.layout))
        yield from drawing.unused


def _unusable_plugins(site: Site, document: Document) -> Iterator[Diagnostic]:
    settings = site.settings.plugins
    for name, cause in site.plugins.missing(settings):
        yield document.diagnostic(["plugins", name], cause)
    for plugin in (*site.plugins.detectors_for(settings), *site.plugins.behaviours_for(settings)):
        if plugin.fault:
            yield document.diagnostic(["plugins", plugin.name], f"the plug-in {plugin.name}: {plugin.fault}")
    for index, source in enumerate(site.settings.sources):
        if fault := format_fault(source.format):
            yield document.diagnostic(["sources", index, "format"], f"its messages will be rejected: {fault}")


def _loose_entries(site: Site, document: Document) -> Iterator[Diagnostic]:
    """Entries that were probably meant for something drawn, and doors that count for no zone."""
    sides = {door.id: {door.into, door.from_zone} - {None} for door in site.doors}
    fed = set().union(*sides.values(), {zone.within for zone in site.zones})
    for key, kind in (("zones", Zone), ("doors", Door)):
        drawn = {feature.id for feature in site.plan.of(kind)} if site.plan else set()
        for index, entry in enumerate(getattr(site.settings, key)):
            if entry.id in drawn or (kind is Zone and entry.id in fed):
                continue
            subject = f"{kind.kind} {quoted(entry.id)}"
            if meant := nearest(entry.id, drawn, likeness=_MIN_SIMILARITY):
                yield document.diagnostic(
                    (key, index), f"{subject} is not drawn: did you mean {quoted(meant)}?"
                )
            elif kind is Door and not sides[entry.id] and not entry.footfall:
                yield document.diagnostic((key, index), f"{subject} counts for no zone: give it `into`")


def _unusable_backdrops(site: Site, document: Document) -> Iterator[Diagnostic]:
    """A picture is only looked at, so the twin runs without it."""
    for index, backdrop in enumerate(site.settings.backdrops):
        if not is_file(site.folder / backdrop.image):
            yield document.diagnostic(
                ("backdrops", index, "image"), f"there is no file {quoted(backdrop.image)}"
            )
        if backdrop.width is None:
            cause = "the picture has no scale yet: set it on the service's page /setup"
            yield document.diagnostic(("backdrops", index), cause)


def _beyond_the_drawing(site: Site, layout: Layout, drawing: Drawing) -> Iterator[Diagnostic]:
    """A flow or a width that the door as drawn has no room for, as when it is given in other units."""
    for door in drawing.plan.of(Door):
        drawn = layout.door_widths[door.id]
        given = site.door_capacities[door.id]
        if drawn and given.flow > _MAX_EXCESS * opening_capacity(drawn, site.settings.model.free_speed).flow:
            yield drawing.diagnostic(
                door,
                f"its {given.basis} lets {given.flow:.3g} people a second through, but it is drawn "
                f"{drawn:.2g} m wide: give people a second and metres, or draw it wider",
            )


def _shared_ids(drawing: Drawing) -> Iterator[Diagnostic]:
    kinds: dict[str, str] = {}
    for feature in drawing.features:
        is_named = feature.needs_id and not isinstance(feature, Zone)
        if is_named and (other := kinds.setdefault(feature.id, feature.kind)) != feature.kind:
            yield drawing.diagnostic(
                feature, f"a {other} has this id too, and may be taken for it: rename one"
            )


class _Pieces:
    """The separate pieces of floor as the simulator has them, and the networks that links make of them."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.shapes = shapely.get_parts(layout.floor)
        self._tree = shapely.STRtree(self.shapes)
        ways = [self.under(feature) for feature in layout.plan.features if _joins(feature)]
        pairs = np.array([(way[0], piece) for way in ways for piece in way], int).reshape(-1, 2)
        joined = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(self.shapes),) * 2)
        self.network = connected_components(joined, directed=False)[1]

    def under(self, feature: Feature) -> list[int]:
        plane = self.layout.plane
        found = []
        for storey, shape in footholds(feature):
            shift = plane.from_plan(0, 0, plane.storeys.index(storey))
            moved = shapely.affinity.translate(shape, *map(float, shift))
            found += self._tree.query(moved, "dwithin", REACH).tolist()
        return found


def _joins(feature: Feature) -> bool:
    return len(footholds(feature)) > 1


def _cut_off(drawing: Drawing, pieces: _Pieces) -> Iterator[Diagnostic]:
    plan = pieces.layout.plan
    for feature in plan.features:
        if not isinstance(feature, Floor | Obstacle) and not pieces.under(feature):
            yield drawing.diagnostic(
                feature, "nobody can get there, since no floor that is wide enough touches it"
            )
    exits = [(door, set(pieces.network[pieces.under(door)])) for door in plan.of(Door) if not door.is_inner]
    doors_in = Counter(network for _, networks in exits for network in networks)
    areas = shapely.area(pieces.shapes)
    main = pieces.network[areas.argmax()]
    hint = "join the floors by a gap of 0.3 m or more, or by a link"
    for door, networks in exits:
        if networks and main not in networks and all(doors_in[network] == 1 for network in networks):
            yield drawing.diagnostic(door, f"no route reaches it from another door or the main floor: {hint}")
    for shape, area, network in zip(pieces.shapes, areas, pieces.network, strict=True):
        if exits and not doors_in[network] and area >= _MIN_ROOM:
            x, y, storey = pieces.layout.plane.to_plan(*shapely.get_coordinates(shape.point_on_surface())[0])
            where = f"round {x:.1f}, {y:.1f} on storey {quoted(plan.storeys[storey])}"
            yield drawing.diagnostic(None, f"no door can be reached from the {area:,.0f} m² {where}: {hint}")
