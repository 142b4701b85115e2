"""Recognise what is on a broker, and draft its `sources`."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

from crowdtwin.ingest.registry import GENERIC, format_named, format_names, read_payload
from crowdtwin.ingest.sources.payload import JsonPaths, Payload
from crowdtwin.ingest.sources.readings import (
    Crossings,
    Heartbeat,
    Level,
    PositionUnit,
    Reading,
    Sightings,
    Status,
)

# All chosen.
MAX_TOPICS = 10_000
_MAX_SOURCES = 1000
_MAX_NAMES = 64  # lines or zones of one source
_MAX_TRIES = 20  # messages of a topic without a reading, before it is ignored

_PRESENCE = "occupancy|presence"
_COUNT = "people|person|occupan|visitor"
# What the topic must match, the paths to try, and what gives the topic of the device's status.
_GUESSES: tuple[tuple[str, dict[str, str], str], ...] = (
    (r"zigbee2mqtt/(?!bridge/).+", {"presence": "not_null(presence, occupancy)"}, r"\g<0>/availability"),
    (rf"(.+)/binary_sensor/[^/]*(?:{_PRESENCE})[^/]*/state", {"presence": "@"}, r"\1/status"),
    (rf"(.+)/sensor/[^/]*(?:{_COUNT})[^/]*/state", {"count": "@"}, r"\1/status"),
)
# Topics that one entry should subscribe to together.
_FAMILIES = {
    "frigate": (r"^(.+?)/(events|[^/]+/person)$", r"\1/#"),
    "meraki": (r"/[^/]+$", "/+"),
    "axis": (r"(ObjectAnalytics)/[^/]+$", r"\1/#"),
    "onvif": (r"(CountAggregation)/.+$", r"\1/#"),
}


@dataclass
class _Draft:
    format: str
    topic: str
    device: str
    extra: dict[str, Any]
    doors: dict[str, None] = field(default_factory=dict)
    zones: dict[str, None] = field(default_factory=dict)
    has_positions: bool = False

    def add(self, reading: Reading) -> None:
        self.has_positions |= isinstance(reading, Sightings)
        if isinstance(reading, Crossings) and len(self.doors) < _MAX_NAMES:
            self.doors[reading.line] = None
        if isinstance(reading, Level) and len(self.zones) < _MAX_NAMES:
            self.zones[reading.zone] = None


class Discovery:
    """Give it each message of a broker with `update`, and then read `site_lines`."""

    def __init__(self) -> None:
        self._drafts: dict[tuple[str, str, str], _Draft] = {}
        self._tries: dict[str, int] = {}  # of topics that have said nothing yet
        self._formats: dict[str, str] = {}
        self._topics: set[str] = set()

    @property
    def unrecognised_topics(self) -> list[str]:
        return sorted(self._tries)

    @property
    def found(self) -> int:
        return len(self._drafts)

    def update(self, topic: str, body: bytes) -> None:
        is_room = topic in self._topics or len(self._topics) < MAX_TOPICS
        if topic.startswith("crowdtwin/") or not (is_room and topic.isprintable()):
            return
        self._topics.add(topic)
        if self._tries.get(topic, 0) < _MAX_TRIES and not (
            self._recognise(topic, body) or topic in self._formats
        ):
            self._tries[topic] = self._tries.get(topic, 0) + 1

    def site_lines(self) -> str:
        """YAML in which the names of the site's doors and zones, and each placement, are left to fill in."""
        lines = ["sources:"]
        ids = set[str]()
        for draft in self._drafts.values():
            name = _slug(draft.device or draft.topic)
            name = next(
                one for n in range(len(ids) + 1) if (one := f"{name}-{n + 1}" if n else name) not in ids
            )
            ids.add(name)
            entry = {"id": name, "format": draft.format, "topic": draft.topic, "device": draft.device}
            entry |= {
                key: value for key, value in draft.extra.items() if key != "status" or value in self._topics
            }
            feeds = {"doors": dict.fromkeys(draft.doors, "DOOR"), "zones": dict.fromkeys(draft.zones, "ZONE")}
            kept = {key: value for key, value in (entry | feeds).items() if value}
            text = yaml.safe_dump([kept], sort_keys=False, allow_unicode=True, width=1000)
            lines += [f"  {line}" for line in text.splitlines()]
            if draft.has_positions:
                lines.append(f"    {_placing(format_named(draft.format).POSITIONS)}")
        return "\n".join(lines)

    def _recognise(self, topic: str, body: bytes) -> bool:
        known = self._formats.get(topic)
        for name, extra in [(known, {})] if known and known != GENERIC else self._candidates(topic):
            paths = JsonPaths(**extra["paths"]) if extra else None
            report = read_payload(name, Payload(body, topic, paths=paths))
            if readings := [one for one in report.readings if not isinstance(one, Status | Heartbeat)]:
                self._formats[topic] = name
                self._tries.pop(topic, None)
                wide = re.sub(*_FAMILIES[name], topic) if name in _FAMILIES else topic
                for reading in readings:
                    self._note(_Draft(name, wide, reading.device, extra), reading)
                return True
        return False

    def _note(self, draft: _Draft, reading: Reading) -> None:
        key = draft.format, draft.topic, draft.device
        if key in self._drafts or len(self._drafts) < _MAX_SOURCES:
            self._drafts.setdefault(key, draft).add(reading)

    def _candidates(self, topic: str) -> list[tuple[str, dict[str, Any]]]:
        guesses = [
            (GENERIC, {"paths": paths, "status": match.expand(status)})
            for pattern, paths, status in _GUESSES
            if (match := re.fullmatch(pattern, topic[:200], re.IGNORECASE))
        ]
        return [*((name, {}) for name in format_names() if name != GENERIC), *guesses]


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[-40:].strip("-") or "sensor"


def _placing(unit: PositionUnit | None) -> str:
    if unit is PositionUnit.METRES:
        return "place: {x: X, y: Y, turn: 0}  # where its origin lies on the plan, in metres"
    image = "image: [WIDTH, HEIGHT]\n    " if unit is PositionUnit.FRACTIONS else ""
    return f"{image}ground_points: [[U, V, X, Y]]  # four or more pixels of the floor, with their metres"
