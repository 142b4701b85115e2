"""Xovis: the live and logics pushes of firmware 5, and the line counts of earlier firmware."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Raw, Struct, field

from crowdtwin.ingest.sources.payload import Name, Payload, Records, Stamp, check_empty_frame
from crowdtwin.ingest.sources.readings import (
    Crossings,
    Heartbeat,
    Level,
    PositionUnit,
    Reading,
    Sightings,
    Stream,
    is_person,
)

POSITIONS = PositionUnit.METRES

_FORWARD = "LINE_CROSS_FORWARD"
_BACKWARD = "LINE_CROSS_BACKWARD"
_COUNTED = ("COUNT_INCREMENT", "COUNT_DECREMENT")
_GROUP_IDS = range(2**31, 2**32)  # where receivers of recent firmware find the ids of GROUP tracks


class _Object(Struct):
    track_id: Name
    type: str
    position: Annotated[list[float], Meta(min_length=2, max_length=3)]


class _Attributes(Struct, frozen=True):
    track_id: Name = ""
    geometry_id: Name = ""
    geometry_name: str = ""


class _Event(Struct):
    type: str
    attributes: _Attributes = _Attributes()


class _Frame(Struct):
    time: Stamp
    tracked_objects: list[_Object] = []
    events: list[_Event] = []


class _Count(Struct):
    id: Name = ""
    name: str = ""
    label: str = ""  # before firmware 5
    value: float | None = None


class _Record(Struct):
    start: Stamp = field(name="from")
    to: Stamp
    samples: int | None = None
    counts: list[_Count] = []
    value: list[_Count] = []  # before firmware 5


class _Logic(Struct):
    records: Records
    id: Name = ""
    name: str = ""


class _Element(Struct, rename="kebab"):
    element_name: str
    measurement: Records


class _Named(Struct):
    id: Name
    name: str = ""


class _Config(Struct, frozen=True):
    """A push agent can give each name once, here, and ids alone elsewhere."""

    geometries: list[_Named] = []
    logics: list[_Named] = []
    counts: list[_Named] = []


class _Sensor(Struct, frozen=True):
    serial_number: str = ""


class _Data(Struct):
    sensor_info: _Sensor = _Sensor()
    config: _Config = _Config()
    frames: Records | None = None
    logics: Records | None = None
    element: Records | None = None


class _Push(Struct):
    live_data: _Data | None = None
    logics_data: _Data | None = None
    content: _Data | None = None
    status_data: _Data | None = None
    connection_test: _Data | None = None


def read(payload: Payload) -> Iterator[Reading]:
    is_list = payload.text().startswith("[")
    for push in payload.each(payload.json(Records), _Push) if is_list else [payload.json(_Push)]:
        if parts := [data for data in (push.live_data, push.logics_data, push.content) if data]:
            for data in parts:
                yield from _read_data(payload, data, data.sensor_info.serial_number)
        elif status := push.status_data or push.connection_test:
            yield Heartbeat(device=status.sensor_info.serial_number)
        else:
            raise ValueError("it has neither `live_data` nor `logics_data`: choose JSON in the push agent")


def _read_data(payload: Payload, data: _Data, device: str) -> Iterator[Reading]:
    yield from _read_frames(payload, data.frames or [], _names(data.config.geometries), device)
    logic_names = _names(data.config.logics)
    count_names = _names(data.config.counts)
    logics = [
        (logic.name or logic_names.get(logic.id) or str(logic.id), logic.records)
        for logic in payload.each(data.logics or [], _Logic)
    ]
    logics += [(one.element_name, one.measurement) for one in payload.each(data.element or [], _Element)]
    for name, records in logics:
        for record in payload.each(records, _Record):
            with payload.record():
                yield from _read_record(payload, record, name, count_names, device)
    is_empty = data.frames == [] or data.logics == [] or (logics and not any(one for _, one in logics))
    if is_empty and not payload.faults:
        yield Heartbeat(device=device)


def _names(named: list[_Named]) -> dict[Name, str]:
    return {one.id: one.name for one in named}


def _read_frames(
    payload: Payload, records: Records, lines: dict[Name, str], device: str
) -> Iterator[Reading]:
    frames: list[tuple[Raw, _Frame]] = [(raw, one) for raw in records for one in payload.each([raw], _Frame)]
    # Each walker is also tracked as a GROUP, which crosses the same lines a little later.
    classes = {one.track_id: is_person(one.type) for _, frame in frames for one in frame.tracked_objects}
    for raw, frame in frames:
        with payload.record():
            time = payload.time(frame.time)
            if not frame.tracked_objects:
                check_empty_frame(raw, "events")
            readings = [*_sightings(frame, time, device), *_crossings(frame, classes, lines, time, device)]
            yield from readings or [Heartbeat(device=device)]


def _sightings(frame: _Frame, time: int, device: str) -> Iterator[Reading]:
    ended = {event.attributes.track_id for event in frame.events if event.type == "TRACK_DELETE"}
    if not frame.tracked_objects and frame.events:
        if all(event.type in _COUNTED for event in frame.events):
            raise ValueError("a frame has count events alone: have the push agent send scene events too")
        if {event.attributes.track_id for event in frame.events} - ended - {""}:
            return  # someone is in view, so the agent leaves out the objects
    seen = {
        str(one.track_id): (one.position[0], one.position[1])
        for one in frame.tracked_objects
        if is_person(one.type) and one.track_id not in ended
    }
    may_pause = bool(frame.tracked_objects or frame.events)  # a push agent can leave out empty frames
    yield Sightings(
        time=time, device=device, ids=tuple(seen), points=tuple(seen.values()), may_pause=may_pause
    )


def _crossings(
    frame: _Frame, classes: dict[Name, bool], lines: dict[Name, str], time: int, device: str
) -> Iterator[Reading]:
    crossed = Counter[tuple[str, str]]()
    for event in frame.events:
        track = event.attributes.track_id
        if event.type in (_FORWARD, _BACKWARD) and classes.get(track, not _is_group(track)):
            geometry = event.attributes.geometry_id
            crossed[event.attributes.geometry_name or lines.get(geometry) or str(geometry), event.type] += 1
    for line in dict.fromkeys(line for line, _ in crossed):
        entered = crossed[line, _FORWARD]
        left = crossed[line, _BACKWARD]
        yield Crossings(time=time, device=device, line=line, entered=entered, left=left, stream=Stream.EVENTS)


def _is_group(track: Name) -> bool:
    return isinstance(track, int) and track in _GROUP_IDS


def _read_record(
    payload: Payload, record: _Record, name: str, count_names: dict[Name, str], device: str
) -> Iterator[Reading]:
    if record.samples == 0:
        raise ValueError("a record has no samples: the sensor was not counting then")
    counts = {
        one.name or one.label or count_names.get(one.id): one.value for one in record.counts + record.value
    }
    if any(counts.get(key, 0) is None for key in ("fw", "bw", "balance")):
        raise ValueError("a count has no value")
    time = payload.time(record.to)
    if "fw" in counts or "bw" in counts:
        yield Crossings(
            time=time,
            device=device,
            line=name,
            entered=counts.get("fw") or 0,
            left=counts.get("bw") or 0,
            stream=Stream.INTERVALS,
            start=payload.time(record.start),
        )
    if (balance := counts.get("balance")) is not None:
        yield Level(time=time, device=device, zone=name, count=balance)
