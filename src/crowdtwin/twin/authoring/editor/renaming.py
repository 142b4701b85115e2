"""Follow renamed or deleted places into the site file's other keys and the schedule."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.times import DAY, microseconds
from crowdtwin.sim.behaviours.features import ServicePoint
from crowdtwin.sim.plan import Door, Escalator, Lift, Link, Stairs, Zone
from crowdtwin.twin.authoring.editor.edits import SiteEdit
from crowdtwin.twin.engine.schedule_file import load_schedule_file
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.renaming import Renaming

_BOOKED_AHEAD = 365 * DAY  # chosen
_PASSAGES = {feature.kind for feature in (Door, Link, Stairs, Escalator, Lift)}
_POINT = {"zone": Zone.kind, "door": Door.kind}
_RULE = {**_POINT, "service": ServicePoint.kind}
_ZONES = {"zones": Zone.kind}
_JOURNEY = {"entrances": Door.kind, "exits": Door.kind}
_STEP = {"serve": ServicePoint.kind, "walk": Zone.kind, "wait": Zone.kind, "browse": Zone.kind}

Entry = Any  # a mapping of the site file


def renamed_references(
    content: Entry, old: SiteEdit, new: SiteEdit
) -> list[tuple[Entry, str, str | list[str]]]:
    """Each other entry and key of the site file that names a renamed shape, with its new value."""
    ids = _new_ids(old, new)
    changes: list[tuple[Entry, str, str | list[str]]] = []
    for entry, kinds in _naming_entries(content):
        for key, kind in kinds.items():
            value: Any = entry.get(key) or []
            is_list = isinstance(value, list)
            names: list[str] = list(value) if is_list else [value]
            if (renamed := [ids.get((kind, name), name) for name in names]) != names:
                changes.append((entry, key, renamed if is_list else renamed[0]))
    return changes


def drop_polled_points(content: Entry, old: SiteEdit, new: SiteEdit) -> list[str]:
    """Remove the points of deleted zones and doors, and a device that has no other. Says what went."""
    kept = {(shape.kind, shape.id) for shape in new.shapes}
    origins = {shape.origin for shape in new.shapes}
    deleted = {(shape.kind, shape.id) for shape in old.shapes if shape.origin not in origins} - kept
    dropped = []
    devices = content.get("polled") or []
    for index, device in reversed(list(enumerate(devices))):
        for row, point in reversed(list(enumerate(device["points"]))):
            if gone := [kind for key, kind in _POINT.items() if (kind, point.get(key)) in deleted]:
                del device["points"][row]
                what = "its point for that" if device["points"] else "the device, with its address"
                dropped.append(
                    f"{quoted(device['id'])} is polled for the deleted {gone[0]} {quoted(point[gone[0]])}: "
                    f"saving removes {what}"
                )
        if not device["points"]:
            del devices[index]
    if dropped and not devices:
        del content["polled"]
    return dropped


def renaming_of(old: SiteEdit, new: SiteEdit) -> Renaming:
    ids = _new_ids(old, new).items()
    return Renaming.of(
        zones={before: after for (kind, before), after in ids if kind == Zone.kind},
        doors={before: after for (kind, before), after in ids if kind in _PASSAGES},
    )


def _new_ids(old: SiteEdit, new: SiteEdit) -> dict[tuple[str, str], str]:
    """By kind and old id. A deleted shape keeps its id."""
    now = {shape.origin: shape.id for shape in new.shapes}
    return {(shape.kind, shape.id): now.get(shape.origin, shape.id) for shape in old.shapes}


def _naming_entries(content: Entry) -> Iterator[tuple[Entry, Mapping[str, str]]]:
    for lever in (*(content.get("levers") or ()), *(content.get("never") or ())):
        kinds = (*_PASSAGES, ServicePoint.kind)
        yield from ((lever, {"at": kind, "to": Door.kind}) for kind in kinds)
    for device in content.get("polled") or ():
        yield from ((point, _POINT) for point in device["points"])
    for feed in content.get("gtfs") or ():
        yield from ((stop, _POINT) for stop in feed["stops"])
    yield from ((rule, _RULE) for rule in content.get("rules") or ())
    yield from ((route, _ZONES) for route in content.get("routes") or ())
    yield from ((content[key], _ZONES) for key in ("public", "building_control") if content.get(key))
    for journey in (content.get("behaviours") or {}).get("journeys") or ():
        yield journey, _JOURNEY
        yield from ((step, _STEP) for step in journey.get("steps") or ())


def lost_bookings(before: Site, after: Site) -> list[Rejection]:
    """The first of the schedule's entries for each zone or door that is gone. Others keep that file."""
    if _places(before) <= _places(after):
        return []
    now = microseconds(time.time())
    try:
        old, new = (load_schedule_file(site, now, now + _BOOKED_AHEAD).rejections for site in (before, after))
    except InputError:
        return []  # it gives the twin no entries as it is
    faulty = {one.place for one in old}
    return list({one.cause: one for one in reversed(new) if one.place not in faulty}.values())[::-1]


def _places(site: Site) -> set[tuple[str, str]]:
    return {(Zone.kind, zone) for zone in site.zone_ids} | {(Door.kind, door.id) for door in site.doors}
