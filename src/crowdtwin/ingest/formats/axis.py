"""Axis: Object Analytics events, the 3D People Counter's push, and scene metadata."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct

from crowdtwin.ingest.sources.payload import Name, Payload, Records, Stamp, check_empty_frame
from crowdtwin.ingest.sources.readings import (
    FIRST,
    Crossings,
    Heartbeat,
    Ignored,
    Level,
    PositionUnit,
    Reading,
    Stream,
    from_boxes,
    is_person,
)

POSITIONS = PositionUnit.FRACTIONS

_SCENARIO = re.compile(r"ObjectAnalytics/Device\d{1,3}Scenario(\d{1,3})$")


class _Counts(Struct, rename="camel", frozen=True):
    """`total` also counts vehicles."""

    total_human: float | None = None
    human: float | None = None
    active: Name | None = None  # of a scenario that detects and does not count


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
    frame: Raw = Raw()


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    message = payload.json(_Message)
    if message.message:
        yield _read_event(payload, message, message.message.data)
    elif message.data:
        yield from _read_measurements(payload, message.data.measurements, message.sensor.serial)
    elif message.frame:
        frame = msgspec.json.decode(message.frame, type=_BetaFrame, strict=False)
        if not frame.observations:
            check_empty_frame(message.frame, "operations")
        yield _sightings(payload.time(frame.timestamp), frame.observations)
    elif message.channel_id is not None and message.timestamp is not None:
        if not message.detections:
            check_empty_frame(payload.text().encode(), "track_events")
        yield _sightings(payload.time(message.timestamp), message.detections)
    elif payload.topic.endswith("/connection"):
        yield Ignored()
    else:
        raise ValueError("it is no Axis event, people count or frame of scene metadata")


def _read_event(payload: Payload, message: _Message, counts: _Counts) -> Reading | Ignored:
    if not (topic := message.topic or payload.topic):
        raise ValueError("its event has no topic, which would name the scenario")
    if not (scenario := _SCENARIO.search(topic)):
        return Ignored()
    time = payload.time_if_any(message.timestamp)
    if counts.total_human is not None:
        return Crossings(
            time=time,
            device=message.serial,
            line=scenario[1],
            entered=counts.total_human,
            stream=Stream.TOTALS,
        )
    if counts.human is not None:
        return Level(time=time, device=message.serial, zone=scenario[1], count=counts.human)
    if counts.active is not None:
        return Ignored()
    raise ValueError("its event has neither `totalHuman` nor `human`: have the scenario count humans")


def _read_measurements(payload: Payload, measurements: Records, device: str) -> Iterator[Reading]:
    if not measurements:
        yield Heartbeat(device=device)
    for one in payload.each(measurements, _Measurement):
        people = {item.direction: item.count for item in one.items}
        with payload.record():
            if one.kind != "people-counts" or not people or people.keys() - {"in", "out"}:
                raise ValueError("a measurement is not of people who went in and out")
            yield Crossings(
                time=payload.time(one.utc_to),
                device=device,
                line=FIRST,
                entered=people.get("in", 0),
                left=people.get("out", 0),
                stream=Stream.INTERVALS,
                start=payload.time(one.utc_from),
            )


def _sightings(time: int, detections: list[_Detection]) -> Reading:
    kept = {
        str(d.track_id if d.object_track_id == "" else d.object_track_id): d
        for d in detections
        if not d.kind or is_person(d.kind.type)
    }
    if "" in kept:
        raise ValueError("a detection has no track id")
    boxes = {name: msgspec.structs.astuple(one.bounding_box) for name, one in kept.items()}
    return from_boxes(
        boxes, time=time, unclassed=frozenset(name for name, one in kept.items() if not one.kind)
    )
