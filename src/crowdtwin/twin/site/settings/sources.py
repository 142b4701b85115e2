"""The `sources` of a site file: the sensors that speak a format of their own."""

import re
from dataclasses import dataclass, field

from crowdtwin.ingest.columns import check_name
from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.ingest.homography import Homography
from crowdtwin.ingest.registry import GENERIC, format_fault, format_named
from crowdtwin.ingest.sources.payload import JsonPaths
from crowdtwin.ingest.sources.readings import FIRST, PositionUnit

_FILTER = re.compile(r"((\+|[^/+#]*)/)*(\+|#|[^/+#]*)")
# The numbers below are chosen, not fitted.
_MAX_TOPIC = 1000  # characters
_MAX_SILENCE = 366 * 86_400  # s
_IN_VIEW = 1.5  # the largest fraction of an image that a ground point can have been meant as


def check_topic(topic: str) -> None:
    if not (0 < len(topic) <= _MAX_TOPIC and topic.isprintable() and _FILTER.fullmatch(topic)):
        raise ValueError(f"{quoted(topic)} is no topic: + stands for a whole level, and # for all the rest")


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a sensor's own metres lie on the plan. They are mirrored, then turned, then moved."""

    x: float = 0.0
    y: float = 0.0
    turn: float = 0.0  # degrees, anticlockwise
    mirror: bool = False  # y becomes -y


@dataclass(frozen=True, kw_only=True)
class SourceEntry:
    id: str
    format: str
    topic: str | None = None
    push: str | None = None  # the last part of the address to which it posts; by default the id
    device: str | None = None
    paths: JsonPaths | None = None
    door: str | None = None
    doors: dict[str, str] = field(default_factory=dict)  # the site's door for each of the device's lines
    invert: bool | tuple[str, ...] = False
    zone: str | None = None
    zones: dict[str, str] = field(default_factory=dict)
    place: Place | None = None
    ground_points: tuple[tuple[float, float, float, float], ...] = ()
    image: tuple[float, float] | None = None  # width and height of the picture that they were taken from
    storey: str | None = None
    silence: float | None = None  # s without a message that are normal
    status: str | None = None  # a topic that says online or offline

    def __post_init__(self) -> None:
        if not check_name(self.id):
            raise ValueError("give the source an `id`")
        positions = format_named(self.format).POSITIONS
        if (self.format == GENERIC) != (self.paths is not None):
            raise ValueError("`paths` and `format: generic` go together")
        self._check_transport()
        self._check_names()
        if not format_fault(self.format):  # or else its unit is unknown, and the site must still load
            self._check_placing(positions)

    @property
    def door_of_line(self) -> dict[str, str]:
        return ({FIRST: self.door} if self.door else {}) | self.doors

    @property
    def zone_of_area(self) -> dict[str, str]:
        return ({FIRST: self.zone} if self.zone else {}) | self.zones

    @property
    def is_placed(self) -> bool:
        return bool(self.place or self.ground_points)

    @property
    def is_idle(self) -> bool:
        return not (self.door_of_line or self.zone_of_area or self.is_placed)

    @property
    def address(self) -> str | None:
        """What it posts to; None if it publishes."""
        return None if self.topic else self.push or self.id

    def inverts(self, line: str) -> bool:
        return self.invert if isinstance(self.invert, bool) else line in self.invert

    def _check_transport(self) -> None:
        if self.topic and self.push:
            raise ValueError("give `topic` for MQTT or `push` for HTTP, not both")
        for topic in (self.topic, self.status):
            if topic is None:
                continue
            check_topic(topic)
            if topic.partition("/")[0] in ("crowdtwin", "+", "#"):
                raise ValueError(f"{quoted(topic)} takes in the twin's own topics: give another first level")
        if self.silence is not None and not 0 < self.silence <= _MAX_SILENCE:
            raise ValueError(f"`silence` is {self.silence:g} s: give more than 0, up to a year")

    def _check_names(self) -> None:
        lines = self.door_of_line
        for line in () if isinstance(self.invert, bool) else self.invert:
            if line not in lines:
                raise ValueError(f"`invert` names {quoted(line)}, not in `doors`: {suggest(line, lines)}")

    def _check_placing(self, positions: PositionUnit | None) -> None:
        if self.is_placed and positions is None:
            raise ValueError(f"{self.format} gives no positions: remove `place` and `ground_points`")
        if self.place and self.ground_points:
            raise ValueError("give `place` or `ground_points`, not both")
        if self.place and positions is not PositionUnit.METRES:
            raise ValueError(f"{self.format} gives boxes in an image: give `ground_points` and not `place`")
        if self.image and (positions is not PositionUnit.FRACTIONS or min(self.image) <= 0):
            raise ValueError("`image` is the width and height, for a format that gives fractions of them")
        if self.ground_points:
            Homography.fit(self.ground_points)
            in_pixels = max(max(point[:2]) for point in self.ground_points) > _IN_VIEW
            if positions is PositionUnit.FRACTIONS and in_pixels != bool(self.image):
                raise ValueError(
                    "give ground_points in pixels with `image: [WIDTH, HEIGHT]`, or 0 to 1 without"
                )
            if positions is PositionUnit.PIXELS and not in_pixels:
                raise ValueError(f"{self.format} gives pixels: give ground_points in pixels too")
