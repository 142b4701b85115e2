"""Xovis: the live and logics pushes of firmware 5, and the line counts of earlier firmware."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Raw, Struct, field

from crowdtwin.ingest.sources.payload import Name, Payload, Records, Stamp
from crowdtwin.ingest.sources.readings import (
    Crossings,
    Heartbeat,
    Level,
    Reading,
    Sightings,
    Stream,
    Unit,
)

POSITIONS = Unit.METRES

_FORWARD, _BACKWARD = "LINE_CROSS_FORWARD", "LINE_CROSS_BACKWARD"


class _Object(Struct):
    track_id: Name
    type: str
    position: tuple[float, float, float]


class _Attributes(Struct, frozen=True):
    track_id: Name = ""
    geometry_name: str = ""


class _Event(Struct):
    type: str
    attributes: _Attributes = _Attributes()


class _Frame(Struct):
    time: Stamp
    tracked_objects: list[_Object] = []
    events: list[_Event] = []


class _Count(Struct):
    name: str = ""
    label: str = ""  # before firmware 5
    value: float | None = None


class _Record(Struct):
    start: Stamp = field(name="from")
    to: Stamp
    counts: list[_Count] = []
    value: list[_Count] = []  # before firmware 5


class _Logic(Struct):
    name: str
    records: Records = []


class _Element(Struct, rename="kebab"):
    element_name: str
    measurement: Records = []


class _Sensor(Struct, frozen=True):
    serial_number: str = ""


class _Data(Struct):
    sensor_info: _Sensor = _Sensor()
    frames: Records = []
    logics: Records = []
    element: Records = []


class _Push(Struct):
    live_data: _Data | None = None
    logics_data: _Data | None = None
    content: _Data | None = None
    status_data: Raw = Raw()
    connection_test: Raw = Raw()


def read(payload: Payload) -> Iterator[Reading]:
    is_list = payload.text().startswith("[")
    for push in payload.each(payload.json(Records), _Push) if is_list else [payload.json(_Push)]:
        if data := push.live_data or push.logics_data or push.content:
            yield from _read_data(payload, data, data.sensor_info.serial_number)
        elif push.status_data or push.connection_test:
            yield Heartbeat()
        else:
            raise ValueError("it has neither `live_data` nor `logics_data`: choose JSON in the push agent")


def _read_data(payload: Payload, data: _Data, device: str) -> Iterator[Reading]:
    for frame in payload.each(data.frames, _Frame):
        yield from _read_frame(payload, frame, device)
    for logic in payload.each(data.logics, _Logic):
        yield from _read_records(payload, logic.name, logic.records, device)
    for element in payload.each(data.element, _Element):
        yield from _read_records(payload, element.element_name, element.measurement, device)


def _read_frame(payload: Payload, frame: _Frame, device: str) -> Iterator[Reading]:
    # Each walker is also tracked as a GROUP, which crosses the same lines a little later.
    people = {str(one.track_id): one.position[:2] for one in frame.tracked_objects if one.type == "PERSON"}
    time = payload.time(frame.time)
    ended = {str(event.attributes.track_id) for event in frame.events if event.type == "TRACK_DELETE"}
    seen = {name: point for name, point in people.items() if name not in ended}
    may_pause = bool(frame.tracked_objects or frame.events)  # a push agent can leave out empty frames
    yield Sightings(
        time=time, device=device, ids=tuple(seen), points=tuple(seen.values()), may_pause=may_pause
    )
    crossed = Counter(
        (event.attributes.geometry_name, event.type)
        for event in frame.events
        if event.type in (_FORWARD, _BACKWARD) and str(event.attributes.track_id) in people
    )
    for line in dict.fromkeys(line for line, _ in crossed):
        entered, left = crossed[line, _FORWARD], crossed[line, _BACKWARD]
        yield Crossings(time=time, device=device, line=line, entered=entered, left=left, stream=Stream.EVENTS)


def _read_records(payload: Payload, name: str, records: Records, device: str) -> Iterator[Reading]:
    for record in payload.each(records, _Record):
        counts = {c.name or c.label: c.value for c in record.counts + record.value if c.value is not None}
        time = payload.time(record.to)
        if "fw" in counts or "bw" in counts:
            yield Crossings(
                time=time,
                device=device,
                line=name,
                entered=counts.get("fw", 0),
                left=counts.get("bw", 0),
                stream=Stream.INTERVALS,
                start=payload.time(record.start),
            )
        if "balance" in counts:
            yield Level(time=time, device=device, zone=name, count=counts["balance"])
