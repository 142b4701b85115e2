"""NVIDIA DeepStream: the minimal schema, a frame to a message, and the full one, an object to a message."""

from collections.abc import Iterator

import msgspec
from msgspec import Raw, Struct, field

from crowdtwin.ingest.sources.payload import Name, Payload, Stamp
from crowdtwin.ingest.sources.readings import Box, Ignored, PositionUnit, Reading, from_boxes, is_person

POSITIONS = PositionUnit.PIXELS

_UNTRACKED = {str(2**64 - 1), "-1"}  # the id of every object that the tracker has not taken up
_NOT_CLASSES = {"bbox", "bbox3d", "location", "coordinate", "pose", "embedding", "analyticsModule"}


class _Box(Struct):
    topleftx: float
    toplefty: float
    bottomrightx: float
    bottomrighty: float


class _Object(Struct):
    id: Name
    bbox: _Box


class _Sensor(Struct):
    id: Name


class _Message(Struct, rename="camel"):
    time: Stamp = field(name="@timestamp")
    sensor_id: Name = ""
    objects: list[str] | None = None
    sensor: _Sensor | None = None
    object: Raw = Raw()


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    message = payload.json(_Message)
    time = payload.time(message.time)
    device = str(message.sensor.id if message.sensor else message.sensor_id)
    if message.objects is not None:
        people = filter(None, map(_listed_person, message.objects))
    elif not message.object:
        raise ValueError("it has neither `objects` nor `object`")
    elif person := _single_person(message.object):
        people = filter(None, [person])
    else:
        yield Ignored()  # one vehicle says nothing of who else is in view
        return
    boxes = {name: None if name in _UNTRACKED else box for name, box in people}
    yield from_boxes(boxes, time=time, device=device)


def _listed_person(text: str) -> tuple[str, Box] | None:
    try:
        name, left, top, right, bottom, label = text.split("|", 6)[:6]
        box = float(left), float(top), float(right), float(bottom)
    except ValueError:
        raise ValueError("an object does not begin id|left|top|right|bottom|label") from None
    if not label.strip() or label.isdecimal():
        raise ValueError("an object has no class name: give the model its labels file")
    return (name, box) if is_person(label) else None


def _single_person(raw: Raw) -> tuple[str, Box] | None:
    """The class is the name of a nested object, whose age, gender and the rest stay unread."""
    one = msgspec.json.decode(raw, type=_Object, strict=False)
    parts = msgspec.json.decode(raw, type=dict[str, Raw])
    classes = [key for key, part in parts.items() if key not in _NOT_CLASSES and bytes(part).startswith(b"{")]
    if not classes:
        raise ValueError("its object has no class, such as `person`")
    box = one.bbox.topleftx, one.bbox.toplefty, one.bbox.bottomrightx, one.bbox.bottomrighty
    return (str(one.id), box) if any(map(is_person, classes)) else None
