"""Cisco Meraki MV Sense: zone counts and raw detections, on `/merakimv/SERIAL/...`."""

from collections.abc import Iterator

from msgspec import Struct

from crowdtwin.ingest.sources.payload import Name, Payload
from crowdtwin.ingest.sources.readings import Heartbeat, Ignored, Level, Reading, Sightings, Unit, feet

POSITIONS = Unit.FRACTIONS

_WHOLE_FRAME = "0"


class _Counts(Struct):
    person: float | None = None


class _Object(Struct):
    oid: Name
    x0: float
    y0: float
    x1: float
    y1: float
    type: str = "person"


class _Message(Struct):
    ts: float
    counts: _Counts | None = None
    objects: list[_Object] | None = None


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    *_, device, name = f"/{payload.topic or _WHOLE_FRAME}".split("/")
    if not (name.isdecimal() or name == "raw_detections"):
        yield Ignored()  # light, sound or a custom model, which go on while people detection is off
        return
    message = payload.json(_Message)
    time = payload.time(message.ts)
    if message.counts and message.counts.person is not None:
        yield Level(time=time, device=device, zone=name, count=message.counts.person)
    elif message.counts:
        yield Heartbeat(device=device)
    if message.objects is not None:
        people = {str(o.oid): feet(o.x0, o.y0, o.x1, o.y1) for o in message.objects if o.type == "person"}
        yield Sightings(time=time, device=device, ids=tuple(people), points=tuple(people.values()))
