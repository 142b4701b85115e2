"""Axis: Object Analytics events, the 3D People Counter's push, and scene metadata."""

import re
from collections.abc import Iterator

from msgspec import Struct

from crowdtwin.ingest.sources.payload import Name, Payload, Records, Stamp
from crowdtwin.ingest.sources.readings import (
    FIRST,
    Crossings,
    Heartbeat,
    Ignored,
    Level,
    Reading,
    Sightings,
    Stream,
    Unit,
    feet,
)

POSITIONS = Unit.FRACTIONS

_SCENARIO = re.compile(r"ObjectAnalytics/Device\d{1,3}Scenario(\d{1,3})$")


class _Counts(Struct, rename="camel", frozen=True):
    """`total` also counts vehicles."""

    total_human: float | None = None
    human: float | None = None


class _Event(Struct):
    data: _Counts = _Counts()


class _Item(Struct):
    direction: str
    count: float


class _Measurement(Struct, rename="camel"):
    kind: str
    utc_from: Stamp
    utc_to: Stamp
    items: list[_Item] = []


class _Measurements(Struct):
    measurements: Records


class _Sensor(Struct, frozen=True):
    serial: str = ""


class _Box(Struct):
    left: float
    top: float
    right: float
    bottom: float


class _Class(Struct):
    type: str


class _Detection(Struct, rename={"kind": "class"}):
    bounding_box: _Box
    object_track_id: Name = ""
    track_id: Name = ""  # in the beta
    kind: _Class | None = None


class _BetaFrame(Struct):
    timestamp: Stamp
    observations: list[_Detection] = []


class _Message(Struct):
    timestamp: Stamp | None = None
    topic: str = ""
    serial: str = ""
    message: _Event | None = None
    data: _Measurements | None = None
    sensor: _Sensor = _Sensor()
    channel_id: Name | None = None
    detections: list[_Detection] = []
    frame: _BetaFrame | None = None


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    message = payload.json(_Message)
    if message.message:
        yield from _read_event(payload, message, message.message.data)
    elif message.data:
        yield from _read_measurements(payload, message.data.measurements, message.sensor.serial)
    elif message.frame:
        yield _sightings(payload.time(message.frame.timestamp), message.frame.observations)
    elif message.channel_id is not None and message.timestamp is not None:
        yield _sightings(payload.time(message.timestamp), message.detections)
    elif payload.topic.endswith("/connection"):
        yield Ignored()
    else:
        raise ValueError("it is no Axis event, people count or frame of scene metadata")


def _read_event(payload: Payload, message: _Message, counts: _Counts) -> Iterator[Reading]:
    if scenario := _SCENARIO.search(message.topic or payload.topic):
        time, device, name = payload.time_if_any(message.timestamp), message.serial, scenario[1]
        if counts.total_human is not None:
            yield Crossings(
                time=time, device=device, line=name, entered=counts.total_human, stream=Stream.TOTALS
            )
        elif counts.human is not None:
            yield Level(time=time, device=device, zone=name, count=counts.human)
    elif message.topic:
        yield Heartbeat(device=message.serial)


def _read_measurements(payload: Payload, measurements: Records, device: str) -> Iterator[Reading]:
    for one in payload.each(measurements, _Measurement):
        if one.kind == "people-counts":
            people = {item.direction: item.count for item in one.items}
            yield Crossings(
                time=payload.time(one.utc_to),
                device=device,
                line=FIRST,
                entered=people.get("in", 0),
                left=people.get("out", 0),
                stream=Stream.INTERVALS,
                start=payload.time(one.utc_from),
            )


def _sightings(time: int, detections: list[_Detection]) -> Sightings:
    # A Head or a Face is a second track of someone who is there as a Human.
    kept = {
        str(d.object_track_id or d.track_id): d for d in detections if not d.kind or d.kind.type == "Human"
    }
    boxes = (one.bounding_box for one in kept.values())
    return Sightings(
        time=time,
        ids=tuple(kept),
        points=tuple(feet(box.left, box.top, box.right, box.bottom) for box in boxes),
        unclassed=frozenset(name for name, one in kept.items() if not one.kind),
    )
