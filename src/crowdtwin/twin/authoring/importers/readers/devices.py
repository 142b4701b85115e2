"""Turn the devices in a sheet of rooms into a site's `sources`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from crowdtwin.ingest.errors import listed, quoted
from crowdtwin.ingest.registry import GENERIC, format_names
from crowdtwin.ingest.sources.readings import FIRST
from crowdtwin.twin.authoring.importers.draft import Draft

_DEV_EUI = re.compile("[0-9a-f]{16}", re.IGNORECASE)
_MILESIGHT = "24e124"  # how its DevEUIs start
_LORAWAN = "milesight-lorawan"
_NAME_THEIR_LINES = ("xovis", "onvif", "frigate", "meraki")
_PATHS = {"door": {"in": "in", "out": "out"}, "zone": {"count": "count"}}


@dataclass(frozen=True)
class Device:
    """One thing that a device counts."""

    row: int
    id: str  # empty if it is known by its topic alone
    kind: str  # door or zone
    feeds: str
    inverted: bool
    cells: Mapping[str, str]


def list_sources(devices: Sequence[Device], draft: Draft) -> dict[str, Any]:
    """The keys of the site file."""
    uses = defaultdict(list)
    for device in devices:
        uses[device.id or device.cells["topic"]].append(device)
    sources = [_source(counted, draft) for counted in uses.values()]
    if unknown := [source["id"] for source in sources if source["format"] == GENERIC]:
        draft.note(
            f'No known format is named for {listed(unknown)}, so each is to send {{"in": 1, "out": 0}} or '
            f'{{"count": 5}}. Else add a column `format`, with one of {", ".join(format_names())}.'
        )
    if any(device.kind == "zone" for device in devices):
        draft.note("A device on a row without a door is taken to count the people in its room.")
    if any("topic" not in source for source in sources):
        draft.note("A device without a `topic` posts to /api/push/ and its source's id.")
    if any("topic" in source for source in sources):
        draft.note("The broker is taken to be on this machine: else set `host` under `mqtt`.")
        return {"mqtt": {}, "sources": sources}
    return {"sources": sources}


def _source(counted: Sequence[Device], draft: Draft) -> dict[str, Any]:
    first = counted[0]
    cells = {column: text for device in reversed(counted) for column, text in device.cells.items()}
    form = _format(cells.get("format", ""), first.id)
    name = draft.new_id(re.sub(r"[^\w.-]+", "-", first.id or f"{first.feeds}-counter"))
    source: dict[str, Any] = {"id": name, "format": form, "topic": cells.get("topic")}
    if form == _LORAWAN and _DEV_EUI.fullmatch(first.id) and not source["topic"]:
        source["topic"] = f"application/+/device/{first.id.lower()}/event/up"
        draft.note("A LoRaWAN counter is taken to report through ChirpStack: else change its `topic`.")
    elif source["topic"] and first.id and first.id.casefold() not in source["topic"].casefold():
        source["device"] = first.id
    lines = {kind: _lines([device for device in counted if device.kind == kind], draft) for kind in _PATHS}
    if form in _NAME_THEIR_LINES and "line" not in cells:
        draft.note(f"{form} calls its lines and zones by name, and 1 was assumed: add a column `line`.")
    if form == GENERIC:
        source["paths"] = {key: path for kind in _PATHS if lines[kind] for key, path in _PATHS[kind].items()}
        source["paths"] |= {"name": "name"} if any(named.keys() - {FIRST} for named in lines.values()) else {}
        source["paths"] |= {"device": "device"} if "device" in source else {}
    for kind, named in lines.items():
        feeds = {line: device.feeds for line, device in named.items()}
        source |= {kind: feeds[FIRST]} if list(feeds) == [FIRST] else {f"{kind}s": feeds}
    source["invert"] = [line for line, device in lines["door"].items() if device.inverted]
    return {key: value for key, value in source.items() if value}


def _format(said: str, device: str) -> str:
    """From a format's name, or a maker's with the model after it."""
    words = "-".join(re.findall("[a-z]+", said.lower()))
    form = next((name for name in sorted(format_names(), key=len, reverse=True) if name in words), None)
    if _DEV_EUI.fullmatch(device) and (
        form == "milesight" or (not form and device.lower().startswith(_MILESIGHT))
    ):
        return _LORAWAN
    return form or GENERIC


def _lines(counted: Sequence[Device], draft: Draft) -> dict[str, Device]:
    """By the device's own name for each line or zone."""
    lines: dict[str, Device] = {}
    for device in {device.feeds: device for device in counted}.values():
        line = device.cells.get("line") or str(len(lines) + 1)
        earlier = lines.get(line) or next((d for d in lines.values() if _is_one_door(d, device)), None)
        if earlier:
            draft.note(
                f"Left out the device of row {device.row}: with row {earlier.row}, {quoted(device.id)} "
                "counts one thing twice. List a door between two rooms once, with a column `from`, and name "
                "each `line` of a device."
            )
            continue
        if lines and "line" not in device.cells:
            draft.note("A device's lines are numbered in the order of its doors: else add a column `line`.")
        lines[line] = device
    return lines


def _is_one_door(first: Device, second: Device) -> bool:
    same = all(first.cells.get(column) == second.cells.get(column) for column in ("door", "line"))
    return same and first.row != second.row
