"""Format 1 kept the health of counters with each door and zone, in the section `zones`."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict
from crowdtwin.twin.state.migrations.tables import table_of

_NEVER = 2**62


def move_health(old: Mapping[str, StateDict], new: dict[str, dict[str, NDArray[Any]]]) -> None:
    """Each becomes a sensor without a name, which the first source of its door or zone takes over."""
    if not (zones := old.get("zones")):
        return
    names = []
    sensors = []
    for kind, part in (("door", "counters"), ("zone", "gauges")):
        for name, text in zip(zones[f"{part}.ids"].tolist(), zones[f"{part}.json"].tolist(), strict=True):
            was = json.loads(text)
            if was["pulse"]["first"] != _NEVER:
                names.append({"source": "", "line": "", "door": None, "zone": None, kind: name})
                sensors.append(_sensor(was) | (_door(zones, name) if kind == "door" else {}))
    state = {"time": int(zones["time"]), "sensors": names, "streams": {}, "devices": {}}
    new["health"] = {
        "state": np.frombuffer(json.dumps(state).encode(), np.uint8),
        "sensors": table_of(sensors),
    }
    for key in ("ids", "missed", "habit", "idle"):
        del new["zones"][f"faults.{key}"]


def _sensor(was: dict[str, Any]) -> dict[str, Any]:
    return {
        "declared": False,
        "replaced": False,
        "cadence": _cadence(was["pulse"]),
        "reading": was["reading"] or [-1.0, -1.0],
        "same_since": was["same_since"],
        "same_readings": was["same_readings"],
        "active_at": was["pulse"]["last"]
        if any(was["reading"] or ())
        else min(was["same_since"], was["pulse"]["last"]),
        "garbled_at": was.get("garbled_at", -_NEVER),
        "void_at": _NEVER,
        "void_excused": 0,
        "watched_since": was["pulse"]["first"],
        "counted": [0.0, 0.0],
        "traffic": [0.0, 0.0],
        "abrupt": False,
        "missed": [0.0, 0.0, 0.0],
        "habit": [0.0, 0.0, 0.0],
        "stuck": -1,
    }


def _cadence(pulse: dict[str, Any]) -> dict[str, Any]:
    silences = sorted(pulse["silences"].values())[-35:]
    return pulse | {
        "gap_count": len(pulse["gaps"]),
        "idle_gap_count": len(pulse["idle_gaps"]),
        "silence_count": len(silences),
        "silence_starts": [start for start, _ in silences],
        "silences": [length for _, length in silences],
    }


def _door(zones: StateDict, door: str) -> dict[str, Any]:
    """Its sums were kept for each way; those by the neighbours are now one."""

    def rows(part: str, key: str) -> NDArray[Any]:
        ids = zones[f"{part}.ids"].tolist()
        return zones[f"{part}.{key}"][[ids.index(f"in {door}"), ids.index(f"out {door}")]]

    def sums(key: str) -> list[float]:
        ways = rows("faults", key).astype(float)
        return [float(ways[:, 0].sum()), *ways[:, 1].tolist()]

    return {
        "traffic": rows("ways", "traffic").tolist(),
        "missed": sums("missed"),
        "habit": sums("habit"),
        "stuck": next((test for test, idle in enumerate(sums("idle")) if idle), -1),
    }
