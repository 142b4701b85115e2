"""Alerts from format 1, which knew neither what an operator's answer covered nor an incident's worst."""

import zlib
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from crowdtwin.base.state import StateDict


def upgrade_event(event: dict[str, Any]) -> None:
    """The peak is taken to be the event's own people. The time over capacity is not known."""
    event.update(peak=event["people"], seconds_over=None, whole_zones=[], muted=False, advice=None, rule=None)
    event.update(zone_name=None, door=None, camera=None)
    for note in event["notes"]:
        note["text"] = ""


def upgrade_action(tag: str, fields: dict[str, Any]) -> None:
    if tag in ("Acknowledge", "MarkFalse", "Mute"):
        fields["seq"] = None
    if tag == "Mute":
        fields["alert"] = None


def upgrade_book(old: Mapping[str, StateDict], new: dict[str, dict[str, Any]]) -> None:
    """Each answer covers its alert's latest event, and each mute the open alerts' latest events."""
    if not old.get("alerts"):
        return
    book = msgspec.json.decode(old["alerts"]["book"].tobytes())
    for event in (*book["closed"].values(), *(entry["event"] for entry in book["open"].values())):
        upgrade_event(event)
    entries = {key: _entry(entry["event"], entry["zones"]) for key, entry in book["open"].items()}
    seen = {key: _condition(entry["event"]) for key, entry in entries.items()}
    for key in book["dismissed"]:
        # An id ends in a digest of its finding's key. Without its event, a dismissal covers nothing.
        digest = f"-{zlib.crc32(key.encode()):08x}"
        events = [event for alert, event in book["closed"].items() if alert.endswith(digest)]
        if events and key not in entries:
            entries[key] = _entry(events[-1], [])
    for mute in book["mutes"]:
        upgrade_action("Mute", mute)
    mutes = [{"mute": mute, "seen": seen} for mute in book["mutes"]]
    upgraded = {"entries": entries, "closed": book["closed"], "mutes": mutes, "time": None}
    new["alerts"] = {"book": np.frombuffer(msgspec.json.encode(upgraded), np.uint8)}


def _entry(event: dict[str, Any], zones: list[str]) -> dict[str, Any]:
    condition = _condition(event)
    is_open = event["state"] != "close"
    is_over = event["kind"] == "capacity" and condition["load"] > 1
    return {
        "event": event,
        "present": event,
        "worst": event,
        "zones": zones,
        "sent": [[event["seq"], condition]],
        "acknowledged": condition if is_open and event["acknowledged"] else None,
        "dismissed": None if is_open else condition,
        "over_for": 0,
        "over_since": event["time"] if is_over else None,
        "unknown_since": None,
    }


def _condition(event: dict[str, Any]) -> dict[str, Any]:
    limited = event["evidence"] if event["kind"] in ("capacity", "crush") else []
    return {
        "kind": event["kind"],
        "severity": event["severity"],
        "load": limited[0]["observed"] / limited[0]["predicted"] if limited else 0.0,
        "people": event["people"] or 0,
        "whole_zones": [],
        "cause": event["message"] if event["kind"] == "sensor" else "",
    }
