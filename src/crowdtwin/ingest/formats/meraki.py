"""Cisco Meraki MV Sense: zone counts and raw detections, on `/merakimv/SERIAL/...`."""

from collections.abc import Iterator

from msgspec import Struct

from crowdtwin.ingest.sources.payload import Name, Payload
from crowdtwin.ingest.sources.readings import (
    Heartbeat,
    Ignored,
    Level,
    PositionUnit,
    Reading,
    from_boxes,
    is_person,
)

POSITIONS = PositionUnit.FRACTIONS

_WHOLE_FRAME = "0"
# These go on while people detection is off, so they are no sign of life.
_OTHER_TOPICS = {"light", "audio_analytics", "audio_detections", "custom_analytics", "net.meraki.detector"}


class _Counts(Struct, frozen=True):
    person: float | None = None
    vehicle: float | None = None


class _Object(Struct):
    oid: Name
    x0: float
    y0: float
    x1: float
    y1: float
    type: str = "person"


class _Message(Struct):
    ts: float
    counts: _Counts = _Counts()
    objects: list[_Object] | None = None


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    *_, device, name = f"/{payload.topic or _WHOLE_FRAME}".split("/")
    if name in _OTHER_TOPICS:
        yield Ignored()
        return
    if not (name.isdecimal() or name == "raw_detections"):
        raise ValueError("its topic ends in neither a zone's id nor raw_detections")
    message = payload.json(_Message)
    time = payload.time(message.ts)
    if message.counts.person is not None:
        yield Level(time=time, device=device, zone=name, count=message.counts.person)
    elif message.counts.vehicle is not None:
        yield Heartbeat(device=device)
    if message.objects is not None:
        boxes = {str(o.oid): (o.x0, o.y0, o.x1, o.y1) for o in message.objects if is_person(o.type)}
        yield from_boxes(boxes, time=time, device=device)
