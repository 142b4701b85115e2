"""ONVIF Profile M: metadata frames as JSON or XML, and counter events."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Raw, Struct, field

from crowdtwin.ingest.sources.payload import Name, Payload, Stamp, check_empty_frame, one_or_many
from crowdtwin.ingest.sources.readings import (
    FIRST,
    Box,
    Crossings,
    Heartbeat,
    Ignored,
    Level,
    PositionUnit,
    Reading,
    Sightings,
    Stream,
    from_boxes,
    is_person,
)

POSITIONS = PositionUnit.FRACTIONS

_REPEATED = {"VideoAnalytics", "Frame", "Object", "Class", "ClassCandidate", "OtherTypes", "Type"}
_REPEATED |= {"Delete", "Idle"}  # the second is empty, and would be dropped otherwise
# What a camera sends while it has nothing to say.
_EMPTY_STREAM = re.compile(r"<(\w+:)?(MetadataStream|VideoAnalytics)\b[^<>]*(/>|>\s*</)")

Item = TypeVar("Item")


def _attribute(name: str) -> str:
    return f"@{name}"


class _Vector(Struct, rename=_attribute, frozen=True):
    x: float
    y: float


class _Transformation(Struct, rename="pascal", frozen=True):
    translate: _Vector = _Vector(0, 0)
    scale: _Vector = _Vector(1, 1)

    def apply(self, x: float, y: float) -> tuple[float, float]:
        """To the coordinates of the enclosing node: value * scale + translate."""
        return x * self.scale.x + self.translate.x, y * self.scale.y + self.translate.y


# The normalised frame runs from -1 to 1, with y upwards.
_TO_FRACTIONS = _Transformation(translate=_Vector(0.5, 0.5), scale=_Vector(0.5, -0.5))


class _Box(Struct, rename=_attribute):
    left: float
    top: float
    right: float
    bottom: float


class _Shape(Struct, rename="pascal", frozen=True):
    bounding_box: _Box | None = None


class _Type(Struct):
    name: str = field(name="#text")
    likelihood: float = field(name="@Likelihood", default=1.0)


class _Candidate(Struct, rename="pascal"):
    """The older way to give a class."""

    type: list[str] | str
    likelihood: float = 1.0


class _Extension(Struct, rename="pascal", frozen=True):
    other_types: list[_Candidate] | _Candidate = []


class _Class(Struct, rename="pascal"):
    type: list[_Type | str] | _Type | str = []
    class_candidate: list[_Candidate] | _Candidate = []
    extension: _Extension = _Extension()

    def likelihoods(self) -> Iterator[tuple[float, str]]:
        for one in self.type if isinstance(self.type, list) else [self.type]:
            yield (1.0, one) if isinstance(one, str) else (one.likelihood, one.name)
        for candidate in _listed(self.class_candidate) + _listed(self.extension.other_types):
            yield from ((candidate.likelihood, name) for name in _listed(candidate.type))


class _Appearance(Struct, rename="pascal", frozen=True):
    transformation: _Transformation = _Transformation()
    shape: _Shape = _Shape()
    classes: list[_Class] | _Class = field(name="Class", default=[])

    def likeliest(self) -> str | None:
        likelihoods = [pair for one in _listed(self.classes) for pair in one.likelihoods()]
        return max(likelihoods, key=lambda pair: (pair[0], is_person(pair[1])))[1] if likelihoods else None


class _Object(Struct, rename="pascal"):
    id: Name = field(name="@ObjectId")
    appearance: _Appearance = _Appearance()
    behaviour: dict[str, Any] = {}


class _ObjectTree(Struct, rename="pascal", frozen=True):
    delete: list[_Object] | _Object = []


class _Frame(Struct, rename="pascal"):
    time: Stamp = field(name="@UtcTime")
    transformation: _Transformation = _Transformation()
    object: list[_Object] | _Object = []
    object_tree: _ObjectTree = _ObjectTree()


class _Analytics(Struct, rename="pascal"):
    frame: list[Any] = []


class _Stream(Struct, rename="pascal"):
    video_analytics: list[_Analytics] = []
    event: Any = None
    ptz: Any = field(name="PTZ", default=None)


class _Items(Struct, rename="pascal", frozen=True):
    rule: Name = FIRST
    count: float | None = None


class _Message(Struct, rename="pascal"):
    frame: Raw = Raw()
    utc_time: Stamp | None = None
    source: _Items = _Items()
    data: _Items = _Items()


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    if payload.text().startswith("<"):
        yield from _read_stream(payload)
        return
    message = payload.json(_Message)
    if message.frame:
        yield from _read_frames(payload, one_or_many(message.frame))
    elif message.utc_time is None:
        raise ValueError("it is no ONVIF event or metadata frame")
    else:
        yield _read_event(payload, message, payload.time(message.utc_time, UTC))


def _read_stream(payload: Payload) -> Iterator[Reading | Ignored]:
    stream = payload.xml(_Stream, lists=_REPEATED)
    frames = [Raw(msgspec.json.encode(frame)) for part in stream.video_analytics for frame in part.frame]
    yield from _read_frames(payload, frames)
    if stream.event and "CountAggregation" in payload.text():
        raise ValueError("its counter events are XML: have the camera publish them over MQTT, as JSON")
    if stream.event or stream.ptz:
        yield Ignored()
    elif not frames and _EMPTY_STREAM.search(payload.text()):
        yield Heartbeat()


def _read_event(payload: Payload, message: _Message, time: int) -> Reading | Ignored:
    name = str(message.source.rule)
    if (count := message.data.count) is None:
        if payload.topic and "Count" not in payload.topic:
            return Ignored()  # such as motion
        raise ValueError("its event has no `Count`")
    if "/OccupancyCounter" in payload.topic:
        return Level(time=time, zone=name, count=count)
    if "/Counter" in payload.topic or not payload.topic:
        return Crossings(time=time, line=name, entered=count, stream=Stream.TOTALS)
    raise ValueError("its topic names neither a Counter nor an OccupancyCounter")


def _read_frames(payload: Payload, frames: list[Raw]) -> Iterator[Reading | Ignored]:
    for raw in frames:
        for frame in payload.each([raw], _Frame):
            with payload.record():
                if not frame.object:
                    check_empty_frame(raw)
                yield _sightings(frame, payload.time(frame.time, UTC))


def _sightings(frame: _Frame, time: int) -> Reading | Ignored:
    boxes: dict[str, Box | None] = {}
    unclassed = set()
    for one in _listed(frame.object):
        kind = one.appearance.likeliest()
        if kind is None:
            unclassed.add(str(one.id))
        if kind is None or is_person(kind):
            boxes[str(one.id)] = _in_fractions(one.appearance, frame.transformation)
    idle = tuple(str(one.id) for one in _listed(frame.object) if "Idle" in one.behaviour)
    gone = tuple(str(one.id) for one in _listed(frame.object_tree.delete))
    if idle or gone:
        placed: dict[str, Box | None] = {
            name: box for name, box in boxes.items() if box and box[:2] != box[2:]
        }
        sightings = from_boxes(placed, time=time, unclassed=frozenset(unclassed))
        return replace(cast("Sightings", sightings), idle=idle, gone=gone)
    if boxes and not any(boxes.values()):
        return Ignored()  # news of objects' classes or behaviour alone
    return from_boxes(boxes, time=time, unclassed=frozenset(unclassed))


def _in_fractions(appearance: _Appearance, of_frame: _Transformation) -> Box | None:
    if (box := appearance.shape.bounding_box) is None:
        return None
    first = box.left, box.top
    second = box.right, box.bottom
    for transformation in (appearance.transformation, of_frame, _TO_FRACTIONS):
        first = transformation.apply(*first)
        second = transformation.apply(*second)
    return *first, *second


def _listed(items: list[Item] | Item) -> list[Item]:
    """Some cameras give a lone item without its list."""
    return items if isinstance(items, list) else [items]
