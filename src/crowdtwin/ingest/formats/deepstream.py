"""NVIDIA DeepStream: the minimal schema, a frame to a message, and the full one, an object to a message."""

from collections.abc import Iterator

from msgspec import Raw, Struct, field

from crowdtwin.ingest.sources.payload import Name, Payload, Stamp
from crowdtwin.ingest.sources.readings import Heartbeat, Point, Reading, Sightings, Unit, feet

POSITIONS = Unit.PIXELS

_UNTRACKED = {str(2**64 - 1), "-1"}  # the id of every object that the tracker has not taken up


class _Box(Struct):
    topleftx: float
    toplefty: float
    bottomrightx: float
    bottomrighty: float


class _Object(Struct):
    id: Name
    bbox: _Box
    person: Raw = Raw()  # its presence is the class; age, gender and the rest stay unread


class _Sensor(Struct):
    id: Name


class _Message(Struct, rename="camel"):
    time: Stamp = field(name="@timestamp")
    sensor_id: Name = ""
    objects: list[str] | None = None
    sensor: _Sensor | None = None
    object: _Object | None = None


def read(payload: Payload) -> Iterator[Reading]:
    message = payload.json(_Message)
    if message.objects is not None:
        seen = dict(filter(None, map(_person, message.objects)))
    elif (one := message.object) and one.person:
        box = one.bbox
        seen = {str(one.id): feet(box.topleftx, box.toplefty, box.bottomrightx, box.bottomrighty)}
    else:
        if message.object:
            yield Heartbeat()
        return
    people = {name: point for name, point in seen.items() if name not in _UNTRACKED}
    if people or not seen:  # untracked people alone do not make an empty view
        device = str(message.sensor.id if message.sensor else message.sensor_id)
        time = payload.time(message.time)
        yield Sightings(time=time, device=device, ids=tuple(people), points=tuple(people.values()))
    else:
        yield Heartbeat()


def _person(text: str) -> tuple[str, Point] | None:
    try:
        name, left, top, right, bottom, label = text.split("|", 6)[:6]
        point = feet(float(left), float(top), float(right), float(bottom))
    except ValueError:
        raise ValueError("an object does not begin id|left|top|right|bottom|label") from None
    return (name, point) if label.lower() == "person" else None
