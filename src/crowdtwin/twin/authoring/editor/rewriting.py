"""Carry a draft's changes into the site file's tree and the plan's JSON, and touch nothing else."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.sources.readings import FIRST
from crowdtwin.sim.plan import GROUND, Door, Floor, Zone
from crowdtwin.twin.authoring.editor.edits import VIDEO, EditedSensor, EditedShape, SiteEdit, non_defaults
from crowdtwin.twin.authoring.editor.yaml_text import node, put

LISTS = {Zone.kind: "zones", Door.kind: "doors"}
SENSOR_KEYS = frozenset(
    {"door", "doors", "invert", "zone", "zones", "place", "ground_points", "image", "storey"}
)

Json = dict[str, Any]


def rewrite_shapes(tree: CommentedMap, features: list[Json], old: SiteEdit, new: SiteEdit) -> list[Json]:
    """Change `zones` and `doors`, and return the plan's new features."""
    entries = {(kind, entry["id"]): entry for kind, key in LISTS.items() for entry in tree.get(key) or ()}
    rewritten = []
    for shape, before in _paired(old, new):
        entry = entries.pop((before.kind, before.id), None) if before else None
        feature = None
        if shape.is_drawn:
            was = features[before.origin or 0] if before and before.is_drawn else None
            rewritten.append(feature := _feature(shape, before, was))
        elif shape.kind not in LISTS:
            raise InputError(f"a shape of kind {quoted(shape.kind)} needs a geometry")
        if entry is None and (feature is None or shape.settings.get("within")):  # no key of the plan
            entry = _add(tree, LISTS[shape.kind], {"id": shape.id})
        if entry is not None and entry["id"] != shape.id:
            put(entry, "id", shape.id)
        is_in_place = before is not None and before.is_drawn == shape.is_drawn
        changed = _changes(before.settings if before and is_in_place else {}, shape.settings)
        _settle(changed, entry, feature["properties"] if feature else None)
    for (kind, _), entry in entries.items():
        _remove(tree, LISTS[kind], entry)
    return rewritten


def _paired(old: SiteEdit, new: SiteEdit) -> Iterator[tuple[EditedShape, EditedShape | None]]:
    unclaimed = dict(enumerate(old.shapes))
    for number, shape in enumerate(new.shapes, 1):
        before = None if shape.origin is None else unclaimed.pop(shape.origin, None)
        if shape.origin is not None and (before is None or before.kind != shape.kind):
            raise InputError(f"shape {number}: its `origin` is no {quoted(shape.kind)}, or is given twice")
        if shape.same_geometry and not (before and before.is_drawn):
            raise InputError(f"shape {number}: it had no geometry that could stay the same")
        yield shape, before


def _feature(shape: EditedShape, before: EditedShape | None, was: Json | None) -> Json:
    feature: Json = dict(was or {"type": "Feature"})
    properties = feature["properties"] = dict(feature.get("properties") or {"kind": shape.kind})
    changed = _changes(_naming(before) if before and was else {}, _naming(shape))
    for key, value in changed.items():
        _put_json(properties, key, value)
    if was and "id" in changed and not shape.id:
        feature.pop("id", None)  # which would stand in for the property
    if shape.geometry and not (before and shape.geometry == before.geometry):
        feature["geometry"] = shape.geometry.model_dump()
        feature.pop("bbox", None)
    return feature


def _naming(shape: EditedShape) -> Json:
    return {
        "id": shape.id or None,
        "storey": None if shape.storey == GROUND else shape.storey,
        "to_storey": shape.to_storey,
        "to_storeys": shape.to_storeys,
    }


def _settle(changed: Json, entry: CommentedMap | None, properties: Json | None) -> None:
    """Write each setting where it stands; a new one in the site file, if that lists the zone or door."""
    for key, value in changed.items():
        is_on_plan = properties is not None and (entry is None or properties.get(key) is not None)
        if properties is not None and is_on_plan:
            _put_json(properties, key, value)
        if entry is not None and (key in entry or not is_on_plan):
            put(entry, key, value)


def _put_json(properties: Json, key: str, value: object) -> None:
    if value is None:
        properties.pop(key, None)
    else:
        properties[key] = int(value) if isinstance(value, float) and value.is_integer() else value


def plan_content(collection: Json, features: list[Json]) -> bytes:
    """A feature a line, so that a change shows in a diff."""
    head = {key: value for key, value in collection.items() if key not in ("features", "bbox")}
    rows = ",\n".join(f"  {json.dumps(feature, ensure_ascii=False)}" for feature in features)
    opening = json.dumps(head | {"features": []}, ensure_ascii=False).removesuffix("]}")
    return f"{opening}\n{rows}\n]}}\n".encode(errors="backslashreplace")


def rewrite_backdrops(tree: CommentedMap, old: SiteEdit, new: SiteEdit) -> None:
    entries = list(tree.get("backdrops") or ())
    for index, backdrop in enumerate(new.backdrops):
        is_old = index < len(entries)
        entry = entries[index] if is_old else _add(tree, "backdrops", {})
        before = non_defaults(old.backdrops[index]) if is_old else {}
        for key, value in _changes(before, non_defaults(backdrop)).items():
            put(entry, key, value)
    for entry in entries[len(new.backdrops) :]:
        _remove(tree, "backdrops", entry)


def with_storeys_kept(old: SiteEdit, new: SiteEdit) -> SiteEdit:
    """A sensor that names no storey is on the first that is drawn. If that changes, it names the old one."""
    before, after = (
        next((shape.storey for shape in draft.shapes if shape.kind == Floor.kind), None)
        for draft in (old, new)
    )
    on_it = {shape.origin for shape in old.shapes if shape.is_drawn and shape.storey == before}
    before = next((shape.storey for shape in new.shapes if shape.origin in on_it), before)  # if renamed
    if before == after or not any(
        shape.kind == Floor.kind and shape.storey == before for shape in new.shapes
    ):
        return new
    stayed = {one.id for one in old.sensors if one.storey is None and (one.place or one.ground_points)}
    sensors = tuple(
        one.model_copy(update={"storey": before}) if one.id in stayed and one.storey is None else one
        for one in new.sensors
    )
    return new.model_copy(update={"sensors": sensors})


def rewrite_sensors(tree: CommentedMap, old: SiteEdit, new: SiteEdit) -> None:
    entries = [entry for key in ("sources", "cameras") for entry in tree.get(key) or ()]
    known = {(one.id, one.format): (one, entry) for one, entry in zip(old.sensors, entries, strict=True)}
    for sensor in new.sensors:
        if found := known.pop((sensor.id, sensor.format), None):
            _rewrite_sensor(found[1], found[0], sensor)
        else:
            named = {"id": sensor.id, "format": None if sensor.format == VIDEO else sensor.format}
            entry = _add(tree, _list_of(sensor), named, on_one_line=False)
            _rewrite_sensor(entry, EditedSensor(id=sensor.id, format=sensor.format), sensor)
    for sensor, entry in known.values():
        if not is_removable(entry):
            raise InputError(
                f"{quoted(sensor.id)} has an address or other settings: remove it in the site file"
            )
        _remove(tree, _list_of(sensor), entry)


def is_removable(entry: Mapping[str, object]) -> bool:
    """Whether a sensor's entry holds nothing but what the page could write again."""
    return set(entry) <= SENSOR_KEYS | {"id", "format"}


def _list_of(sensor: EditedSensor) -> str:
    return "cameras" if sensor.format == VIDEO else "sources"


def _rewrite_sensor(entry: CommentedMap, before: EditedSensor, sensor: EditedSensor) -> None:
    for key, value in _changes(_sensor_keys(before), _sensor_keys(sensor)).items():
        if key in ("doors", "zones"):
            is_short = key not in entry and list(value or ()) == [FIRST]
            put(entry, key.removesuffix("s"), value[FIRST] if is_short else None)
            put(entry, key, None if is_short else value)
        else:
            put(entry, key, value)
    if before.doors.keys() != sensor.doors.keys():  # `true` would take in a new line
        put(entry, "invert", _sensor_keys(sensor)["invert"])
    is_idle = not (sensor.doors or sensor.zones or sensor.place or sensor.ground_points)
    if is_idle and (before.doors or before.zones):  # its other keys stay, for another door
        put(entry, "doors", {})


def _sensor_keys(sensor: EditedSensor) -> Json:
    is_all = bool(sensor.inverted) and set(sensor.inverted) == set(sensor.doors)
    return {
        "doors": sensor.doors or None,
        "invert": is_all or sensor.inverted or None,
        "zones": sensor.zones or None,
        "place": sensor.place and non_defaults(sensor.place),
        "image": sensor.image,
        "ground_points": sensor.ground_points or None,
        "storey": sensor.storey,
    }


def rewrite_rules(tree: CommentedMap, old: SiteEdit, new: SiteEdit) -> None:
    """A rule is known by its id, and one with a new id by its place in the list."""
    if new.rules is None:
        return
    known = list(zip(old.rules or (), tree.get("rules") or (), strict=True))
    unclaimed = {rule.id: (rule, entry) for rule, entry in known}
    kept = {rule.id for rule in new.rules}
    for index, rule in enumerate(new.rules):
        is_renamed = rule.id not in unclaimed and index < len(known) and known[index][0].id not in kept
        found = unclaimed.pop(known[index][0].id if is_renamed else rule.id, None)
        entry = found[1] if found else _add(tree, "rules", {})
        for key, value in _changes(found[0].model_dump() if found else {}, rule.model_dump()).items():
            put(entry, "for" if key == "lasting" else key, value)
    for _, entry in unclaimed.values():
        _remove(tree, "rules", entry)


def _changes(before: Json, after: Json) -> Json:
    """The keys that differ, with their new values; None for one that is gone."""
    return {key: after.get(key) for key in after | before if after.get(key) != before.get(key)}


def _add(tree: CommentedMap, key: str, entry: Json, *, on_one_line: bool = True) -> CommentedMap:
    if not tree.get(key):
        tree[key] = CommentedSeq()
    added: CommentedMap = node(entry, on_one_line=on_one_line)
    tree[key].append(added)
    return added


def _remove(tree: CommentedMap, key: str, entry: CommentedMap) -> None:
    del tree[key][next(index for index, other in enumerate(tree[key]) if other is entry)]
    if not tree[key]:
        del tree[key]
