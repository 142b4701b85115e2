"""Format 1 kept the totals and repeats of plain rows by door, and those of makers' sources apart."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict
from crowdtwin.twin.state.migrations.tables import table_of

_NEVER = 2**62
_MAX_SPANS = 64
_NAMING = ("source", "line", "door", "device", "stream", "passed_over_since", "passed_over", "provisional")
_Plain = dict[str, Any]


def move_sensor_state(old: Mapping[str, StateDict], new: dict[str, dict[str, NDArray[Any]]]) -> None:
    """A door's counter becomes a line without a source, which the first source of that door takes over."""
    lines: list[_Plain] = []
    levels: list[_Plain] = []
    if zones := old.get("zones"):
        counters = _by_id(zones, "counters")
        lines += [
            _line(counter, counter["skew"]) | {"door": door, "historic": True}
            for door, counter in counters.items()
            if counter["pulse"]["first"] != _NEVER
        ]
        _keep_in_zones(counters, _by_id(zones, "gauges"), new["zones"])
    if sources := old.get("sources"):
        doors, rooms, heard = (json.loads(sources[key].tobytes()) for key in ("doors", "rooms", "heard"))
        offsets = {source: clock["offset"] for source, (_, clock) in heard.items()}
        lines += _makers_lines(doors, offsets)
        levels += [
            {"source": source, "area": area, "zone": zone, "clock": _clock(offsets.get(source, 0))}
            | {"count": count, "stamp": -_NEVER, "time": time, "received": -_NEVER, "retained": False}
            for zone, areas in rooms.items()
            for source, area, count, time in areas
        ]
    new.pop("sources", None)
    if lines or levels:
        numbered = [row for line in lines for row in line.pop("numbered")]
        state = json.dumps(
            {"lines": [{key: line.pop(key) for key in _NAMING} for line in lines], "levels": levels}
        )
        new["sensors"] = {
            "state": np.frombuffer(state.encode(), np.uint8),
            "lines": table_of(lines),
            "seen": table_of([]),
            "numbered": table_of(numbered),
        }


def replace_trail(entry: _Plain) -> None:
    """A maker's message was journaled as its readings, the trail, beside the counts made of them."""
    if not (trail := entry.pop("trail")):
        return
    crossings = [(source, reading | {"modulus": None}) for source, _, reading in trail["crossings"]]
    levels = [(source, reading) for source, _, reading in trail["levels"]]
    entry["items"] = [
        [
            "DeviceReport",
            {"source": source, "time": trail["now"], "received": trail["now"]}
            | {"crossings": [reading for name, reading in crossings if name == source]}
            | {"levels": [reading for name, reading in levels if name == source]}
            | {"sightings": [], "changes": [], "statuses": [], "retained": False, "link_is_up": None},
        ]
        for source in trail["clocks"]
    ]


def _by_id(zones: StateDict, part: str) -> dict[str, _Plain]:
    texts = zones[f"{part}.json"].tolist()
    return dict(zip(zones[f"{part}.ids"].tolist(), map(json.loads, texts), strict=True))


def _keep_in_zones(
    counters: dict[str, _Plain], gauges: dict[str, _Plain], zones: dict[str, NDArray[Any]]
) -> None:
    for key in ("counters.ids", "counters.json", "gauges.ids", "gauges.json"):
        del zones[key]
    zones["cumulative.doors"] = np.array([door for door, one in counters.items() if one["totals"]], str)
    zones["levels.ids"] = np.array(list(gauges), str)
    zones["levels.count"] = np.array([one["count"] for one in gauges.values()], float)
    zones["levels.time"] = np.array([one["time"] for one in gauges.values()], np.int64)
    zones["levels.by_hand"] = np.array([one["time"] != one["pulse"]["last"] for one in gauges.values()], bool)


def _makers_lines(doors: _Plain, offsets: dict[str, int]) -> Iterator[_Plain]:
    for door, books in doors.items():
        for key, line in books["lines"].items():
            source, _, name = key.partition("\n")
            kept = {field: line[field] for field in ("device", "stream", "passed_over_since")}
            yield (
                _line(line["counter"], offsets.get(source, 0))
                | kept
                | {"source": source, "line": name, "door": door}
            )


def _line(counter: _Plain, offset: int) -> _Plain:
    """Its times were corrected ones from when the clock's `offset` was found, and the device's before."""
    pulse = counter["pulse"]
    is_heard = pulse["first"] != _NEVER
    times = {time - shift for time in counter["seen"].values() for shift in (0, offset)}
    forgotten = counter["forgotten_until"] - offset if counter["forgotten_until"] > -_NEVER else -_NEVER
    starts, ends = _spans(forgotten, sorted(time for time in times if time > forgotten))
    numbered = [
        {"sequence": number % 2**63, "entered": entered, "left": left}
        for number, (entered, left) in counter["sequences"][-1024:]
    ]
    repeats = {
        "seen": 0,
        "seen_until": -_NEVER,
        "numbered": len(numbered),
        "spans": len(starts),
        "span_starts": starts,
        "span_ends": ends,
        "last": {"time": -_NEVER, "entered": 0.0, "left": 0.0, "start": _NEVER, "sequence": -1},
        "last_received": pulse["last"],
        "last_was_new": False,
        "tick": 60_000_000,
        "gap": 0,
        "even_gaps": 0,
        "like_sizes": 0,
        "interval_signs": 0,
        "shares_times": False,
    }
    totals = zip(counter["totals"] or (0.0, 0.0), counter["totals_before_zero"] or (None, None), strict=True)
    entered, left = (
        {
            "value": total,
            "before_jump": -1.0 if before is None else before,
            "since_jump": 0.0,
            "unconfirmed": 0.0,
        }
        for total, before in totals
    )
    return {
        "source": "",
        "line": "",
        "historic": False,
        "device": "",
        "stream": None,
        "passed_over_since": _NEVER,
        "passed_over": {},
        "provisional": [],
        "clock": _clock(offset) | ({"time": pulse["last"] - offset} if is_heard else {}),
        "repeats": repeats,
        "numbered": numbered,
        "has_totals": bool(counter["totals"]),
        "entered": entered,
        "left": left,
        "newest": pulse["last"] - offset if is_heard else -_NEVER,
        "reports": len(pulse["gaps"]) + is_heard,
        "usual_gap": pulse["period"],
        "largest": counter["largest"],
        "held": [0.0, 0.0],
        "oversize": [],
        "outage_from": _NEVER if counter["outage_from"] is None else counter["outage_from"],
    }


def _spans(forgotten: int, times: list[int]) -> tuple[list[int], list[int]]:
    """Starts and ends that cover all up to `forgotten` and these times, but not the longest gaps."""
    times = [forgotten, *times]
    longest = sorted(range(1, len(times)), key=lambda at: times[at] - times[at - 1])[1 - _MAX_SPANS :]
    cuts = sorted(longest)
    return [-_NEVER, *(times[at] for at in cuts)], [*(times[at - 1] for at in cuts), times[-1]]


def _clock(offset: int) -> _Plain:
    return {
        "offset": offset,
        "time": -_NEVER,
        "first_arrival": _NEVER,
        "content": 0.0,
        "has_varied": False,
        "is_stopped": False,
        "run_lag": _NEVER,
        "run_start": 0,
        "run_length": 0,
    }
