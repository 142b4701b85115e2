"""Cross-checks between a site's `sources` and its doors, zones, plan and broker."""

from collections.abc import Iterator

from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.twin.site.document import Document, Keys
from crowdtwin.twin.site.errors import Diagnostic
from crowdtwin.twin.site.ground_points import check_points
from crowdtwin.twin.site.settings.sources import SourceEntry
from crowdtwin.twin.site.site import Site


def source_rules(site: Site, document: Document) -> Iterator[Diagnostic]:
    doors = dict.fromkeys(door.id for door in site.doors)
    counted = {door for entry in site.settings.sources for door in entry.door_of_line.values()}
    beside_counters = {
        side for door in site.doors if door.id in counted for side in (door.into, door.from_zone)
    }
    cameras = {camera.id for camera in site.settings.cameras}
    taken: dict[tuple[object, ...], str] = {}
    for index, entry in enumerate(site.settings.sources):
        faults = [*_unknown(entry, doors, dict.fromkeys(site.zone_ids)), *_lacking(site, entry)]
        if entry.is_idle and document.content["sources"][index].get("doors") != {}:  # which detaches it
            faults.append(([], "feeds nothing: give `doors`, `zones`, `place` or `ground_points`"))
        if entry.id in cameras:
            faults.append((["id"], "has the id of a camera: rename one"))
        if entry.paths and entry.paths.presence and beside_counters & {*entry.zone_of_area.values()}:
            faults.append((["paths"], "would overrule the zone's door counters with a count of 1: remove it"))
        for kind, names in (("line", entry.door_of_line), ("zone", entry.zone_of_area)):
            for name, target in names.items():
                key = kind, name, target, entry.topic, entry.address, entry.device, entry.paths
                if (first := taken.setdefault(key, entry.id)) != entry.id:
                    cause = (
                        f"counts the same {kind} as {quoted(first)}: give each its own `topic` or `device`"
                    )
                    faults.append(([], cause))
        for keys, cause in faults:
            yield document.diagnostic(("sources", index, *keys), f"source {quoted(entry.id)} {cause}")


def source_warnings(site: Site, document: Document) -> Iterator[Diagnostic]:
    for key in ("sources", "cameras"):
        for index, entry in enumerate(getattr(site.settings, key)):
            if entry.ground_points and (fault := check_points(entry.ground_points).fault):
                yield document.diagnostic((key, index, "ground_points"), fault)
    for index, entry in enumerate(site.settings.sources):
        if entry.is_idle:
            cause = "is detached, so its messages count for nothing: give it a door, or remove it"
            yield document.diagnostic(("sources", index), f"source {quoted(entry.id)} {cause}")


def _unknown(
    entry: SourceEntry, doors: dict[str, None], zones: dict[str, None]
) -> Iterator[tuple[Keys, str]]:
    for kind, names, known in (("door", entry.door_of_line, doors), ("zone", entry.zone_of_area, zones)):
        for name, target in names.items():
            if target not in known:
                keys = [kind] if target == getattr(entry, kind) else [f"{kind}s", name]
                yield keys, f"feeds {quoted(target)}, which is no {kind}: {suggest(target, known)}"


def _lacking(site: Site, entry: SourceEntry) -> Iterator[tuple[Keys, str]]:
    if (entry.topic or entry.status) and site.settings.mqtt is None:
        yield ["topic"], "listens to a topic, but there is no broker: add `mqtt: {host: ...}`"
    if entry.is_placed and site.plan is None:
        yield [], "gives positions, which need a plan: add `plan`, or remove its placement"
    elif site.plan and entry.storey is not None and entry.storey not in site.plan.storeys:
        yield ["storey"], f"is on no storey of the plan: {suggest(entry.storey, site.plan.storeys)}"
