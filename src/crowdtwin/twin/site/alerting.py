"""The places that a site's own rules watch, and cross-checks of its rules and routes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.sim.behaviours.features import ServicePoint
from crowdtwin.sim.plan import Door, Feature, Zone
from crowdtwin.twin.site.document import Document, Keys
from crowdtwin.twin.site.errors import Diagnostic
from crowdtwin.twin.site.settings.routes import RouteEntry, escalation_targets
from crowdtwin.twin.site.settings.rules import Quantity, RuleEntry
from crowdtwin.twin.site.site import Site

_LACKING = {
    Quantity.SHARE: "zone with a capacity",
    Quantity.DENSITY: "drawn zone",
    Quantity.WAIT: "service point",
    Quantity.FLOW: "door",
    Quantity.PRESENT_WHILE_CLOSED: "zone",
}


@dataclass(frozen=True)
class WatchedPlace:
    """A place that has an alert of its own under a rule."""

    kind: Literal["zone", "door", "service"]
    id: str
    name: str  # as people read it
    zone: str | None  # that its alert is in
    ways: tuple[
        tuple[str, int], ...
    ] = ()  # whose flows add up to its own: a door, with 0 for in or 1 for out


def watched_places(site: Site, rule: RuleEntry) -> list[WatchedPlace]:
    """Empty if the site has no place with the rule's quantity."""
    if rule.watch is Quantity.FLOW:
        return _flow_places(site, rule)
    if rule.watch is Quantity.WAIT:
        points = (
            [(one.id, zones_around(site, one)) for one in site.plan.of(ServicePoint)] if site.plan else []
        )
        return [
            WatchedPlace("service", point, site.display_names.door(point), next(iter(zones), None))
            for point, zones in points
            if rule.service in (None, point) and rule.zone in (None, *zones)
        ]
    if rule.watch is Quantity.SHARE:
        zones = [zone.id for zone in site.zones if zone.capacity]
    elif rule.watch is Quantity.DENSITY:
        drawn = [zone.id for zone in site.plan.of(Zone)] if site.plan else []
        zones = _with_wholes(site, drawn) if rule.zone else drawn
    else:  # one person must not raise an alert for the room, its storey and its building
        wholes = set() if rule.zone else {zone.within for zone in site.zones}
        wholes -= {side for door in site.doors for side in (door.into, door.from_zone)}
        zones = [zone for zone in site.zone_ids if zone not in wholes]
    return [
        WatchedPlace("zone", zone, site.display_names.zone(zone), zone)
        for zone in zones
        if rule.zone in (None, zone)
    ]


def zones_around(site: Site, feature: Feature) -> list[str]:
    """The drawn zones that a feature touches, from the smallest, and then those that they are within."""
    drawn = sorted(site.plan.of(Zone, feature.storey) if site.plan else (), key=lambda zone: zone.shape.area)
    return _with_wholes(site, [zone.id for zone in drawn if zone.shape.intersects(feature.shape)])


def _with_wholes(site: Site, zones: list[str]) -> list[str]:
    return list(dict.fromkeys([*zones, *(whole for zone in zones for whole in site.wholes.get(zone, ()))]))


def _flow_places(site: Site, rule: RuleEntry) -> list[WatchedPlace]:
    """Each door by itself or, for a zone, all those that lead into it from elsewhere."""
    directions = {None: (0, 1), "in": (0,), "out": (1,)}[rule.direction]
    drawn = {door.id: door for door in site.plan.of(Door)} if site.plan else {}
    places = []
    ways: list[tuple[str, int]] = []
    for door in site.doors:
        if rule.door not in (None, door.id):
            continue
        inner = _with_wholes(site, [door.into] if door.into else [])
        outer = _with_wholes(site, [door.from_zone] if door.from_zone else [])
        if not (inner or outer) and door.id in drawn:
            inner = zones_around(site, drawn[door.id])
        if rule.zone is None:
            own = tuple((door.id, direction) for direction in directions)
            name = site.display_names.door(door.id)
            places.append(WatchedPlace("door", door.id, name, next(iter(inner or outer), None), own))
        elif (rule.zone in inner) != (rule.zone in outer):
            ways += [(door.id, direction ^ (rule.zone in outer)) for direction in directions]
    if rule.zone and ways:
        return [WatchedPlace("zone", rule.zone, site.display_names.zone(rule.zone), rule.zone, tuple(ways))]
    return places


def alerting_errors(site: Site, document: Document) -> Iterator[Diagnostic]:
    for keys, cause in (*_rule_errors(site), *_route_errors(site)):
        yield document.diagnostic(keys, cause)


def alerting_warnings(site: Site, document: Document) -> Iterator[Diagnostic]:
    for index, route in enumerate(site.settings.routes):
        if not route.serves(site.name):
            cause = f"route {quoted(route.id)} is off here, as its `sites` leave out {quoted(site.name)}"
            yield document.diagnostic(("routes", index, "sites"), cause)


def _rule_errors(site: Site) -> Iterator[tuple[Keys, str]]:
    known = {
        "zone": list(site.zone_ids),
        "door": [door.id for door in site.doors],
        "service": [point.id for point in site.plan.of(ServicePoint)] if site.plan else [],
    }
    for index, rule in enumerate(site.settings.rules):
        subject = f"rule {quoted(rule.id)}"
        key = next((key for key in known if getattr(rule, key) is not None), None)
        if key and (name := getattr(rule, key)) not in known[key]:
            hint = suggest(name, known[key]) if known[key] else "add one"
            yield ("rules", index, key), f"{subject}: the site has no {key} {quoted(name)}: {hint}"
        elif not watched_places(site, rule):
            where = f"at {quoted(rule.zone)}" if rule.zone else "on the site"
            yield (
                ("rules", index),
                f"{subject} watches nothing, as there is no {_LACKING[rule.watch]} {where}",
            )


def _route_errors(site: Site) -> Iterator[tuple[Keys, str]]:
    routes = site.settings.routes
    targets = escalation_targets(routes, site.name)
    variables: dict[str, RouteEntry] = {}
    for index, route in enumerate(routes):
        subject = f"route {quoted(route.id)}"
        if (first := variables.setdefault(route.variable, route)) is not route:
            yield ("routes", index), f"{subject} would share its secret with {quoted(first.id)}: rename one"
        if route.serves(site.name):
            for key, cause in _route_faults(site, route, targets):
                yield ("routes", index, key), f"{subject} {cause}"


def _route_faults(site: Site, route: RouteEntry, targets: dict[str, str | None]) -> Iterator[tuple[str, str]]:
    unknown = [zone for zone in route.zones if zone not in site.zone_ids]
    if unknown and (len(route.sites) < 2 or len(unknown) == len(route.zones)):  # others may be another site's
        yield "zones", f"names {quoted(unknown[0])}, which is no zone: {suggest(unknown[0], site.zone_ids)}"
    if route.standby and not route.weekly_report and route.id not in targets.values():
        yield "standby", "is on standby, but none escalates to it: give the one before it `escalate_after`"
    if route.id not in targets:
        return
    ids = [other.id for other in site.settings.routes if other.serves(site.name)]
    chain = [route.id]
    while (target := targets.get(chain[-1])) and target not in chain:
        chain.append(target)
    if (first := targets[route.id]) is None:
        yield "escalate_after", "is the last, so it has none to escalate to: add one, or give `escalate_to`"
    elif first not in ids:
        yield "escalate_to", f"escalates to {quoted(first)}, which is no route here: {suggest(first, ids)}"
    elif target == route.id:
        yield "escalate_to", "escalates in a circle: remove the `escalate_after` of the last"
