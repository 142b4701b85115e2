"""ONVIF Profile M: metadata frames as JSON or XML, and counter events."""

from collections.abc import Iterator
from datetime import UTC

from msgspec import Struct, field

from crowdtwin.ingest.sources.payload import Name, Payload, Stamp
from crowdtwin.ingest.sources.readings import FIRST, Crossings, Level, Reading, Sightings, Stream, Unit, feet

POSITIONS = Unit.FRACTIONS

_PEOPLE = {"human", "person"}


def _attribute(name: str) -> str:
    return f"@{name}"


class _Vector(Struct, rename=_attribute, frozen=True):
    x: float
    y: float


class _Transformation(Struct, rename="pascal", frozen=True):
    translate: _Vector = _Vector(0, 0)
    scale: _Vector = _Vector(1, 1)

    def to_fractions(self, x: float, y: float) -> tuple[float, float]:
        """The normalised frame runs from -1 to 1, with y upwards."""
        return (1 + x * self.scale.x + self.translate.x) / 2, (1 - y * self.scale.y - self.translate.y) / 2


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


class _Class(Struct, rename="pascal"):
    type: list[_Type | str] = []


class _Appearance(Struct, rename="pascal", frozen=True):
    shape: _Shape = _Shape()
    kind: _Class | None = field(name="Class", default=None)


class _Object(Struct, rename="pascal"):
    id: Name = field(name="@ObjectId")
    appearance: _Appearance = _Appearance()


class _Frame(Struct, rename="pascal"):
    time: Stamp = field(name="@UtcTime")
    transformation: _Transformation = _Transformation()
    object: list[_Object] = []


class _Analytics(Struct, rename="pascal"):
    frame: list[_Frame] = []


class _Stream(Struct, rename="pascal"):
    video_analytics: list[_Analytics] = []


class _Items(Struct, rename="pascal", frozen=True):
    rule: Name = FIRST
    count: float | None = None


class _Message(Struct, rename="pascal"):
    frame: list[_Frame] | None = None
    utc_time: Stamp | None = None
    source: _Items = _Items()
    data: _Items = _Items()


def read(payload: Payload) -> Iterator[Reading]:
    if payload.text().startswith("<"):
        stream = payload.xml(_Stream, lists={"VideoAnalytics", "Frame", "Object", "Type"})
        yield from (_sightings(payload, frame) for part in stream.video_analytics for frame in part.frame)
        return
    message = payload.json(_Message)
    if message.frame is not None:
        yield from (_sightings(payload, frame) for frame in message.frame)
    elif message.utc_time is None:
        raise ValueError("it is no ONVIF event or metadata frame")
    elif (count := message.data.count) is not None:
        time, name = payload.time(message.utc_time, UTC), str(message.source.rule)
        if "/OccupancyCounter" in payload.topic:
            yield Level(time=time, zone=name, count=count)
        elif "/Counter" in payload.topic or not payload.topic:
            yield Crossings(time=time, line=name, entered=count, stream=Stream.TOTALS)


def _sightings(payload: Payload, frame: _Frame) -> Sightings:
    people, unclassed, place = {}, set(), frame.transformation.to_fractions
    for one in frame.object:
        box, kind = one.appearance.shape.bounding_box, _likeliest(one.appearance.kind)
        if box and (kind is None or kind in _PEOPLE):
            people[str(one.id)] = feet(*place(box.left, box.top), *place(box.right, box.bottom))
            if kind is None:
                unclassed.add(str(one.id))
    time = payload.time(frame.time, UTC)
    return Sightings(
        time=time, ids=tuple(people), points=tuple(people.values()), unclassed=frozenset(unclassed)
    )


def _likeliest(kind: _Class | None) -> str | None:
    types = [_Type(one) if isinstance(one, str) else one for one in kind.type] if kind else []
    return max(types, key=lambda one: one.likelihood).name.lower() if types else None
