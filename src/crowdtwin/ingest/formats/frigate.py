"""Frigate: the count of each zone and camera, its events, and whether it runs. The topic tells which."""

from collections.abc import Iterator

from msgspec import Struct

from crowdtwin.ingest.errors import quoted
from crowdtwin.ingest.sources.payload import Payload
from crowdtwin.ingest.sources.readings import (
    Changes,
    Heartbeat,
    Ignored,
    Level,
    PositionUnit,
    Reading,
    Status,
    feet,
)

POSITIONS = PositionUnit.PIXELS  # of the detect stream

_STATUS = {"online": True, "offline": False, "stopped": False, "disabled": False}
_STATE = {"ON": True, "OFF": False}
_SWITCHES = {"detect": "has detection switched off", "enabled": "is switched off"}


class _Object(Struct):
    id: str
    camera: str
    label: str
    frame_time: float
    box: tuple[float, float, float, float]
    end_time: float | None = None
    false_positive: bool = False
    entered_zones: tuple[str, ...] = ()


class _Event(Struct):
    type: str
    after: _Object


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    match payload.topic.split("/"):
        case [_, *_, name, "person"]:
            yield Level(zone=name, count=payload.json(float))
        case [*_, "available"]:
            yield Status(online=_word(payload, _STATUS))
        case [*_, camera, "status", "detect"]:
            yield Status(device=camera, online=_word(payload, _STATUS))
        case [_, *_, camera, switch, "state"] if switch in _SWITCHES:
            yield Status(device=camera, online=_word(payload, _STATE), aspect=_SWITCHES[switch])
        case [*_, "events"] | [""]:
            yield from _read_event(payload, payload.json(_Event))
        case _:
            yield Ignored()


def _word(payload: Payload, meanings: dict[str, bool]) -> bool:
    word = payload.text()
    if word not in meanings:
        raise ValueError(f"{quoted(word)} is no state of Frigate's: it sends {', '.join(meanings)}")
    return meanings[word]


def _read_event(payload: Payload, event: _Event) -> Iterator[Reading]:
    one = event.after
    if one.entered_zones:  # no other message says which camera a zone belongs to
        yield Status(device=one.camera, online=True, areas=one.entered_zones)
    if one.label != "person":
        yield Heartbeat(device=one.camera)
        return
    if event.type == "end" or one.false_positive:
        time = payload.time(one.end_time or one.frame_time)
        yield Changes(time=time, device=one.camera, ids=(), points=(), gone=(one.id,))
    else:
        time = payload.time(one.frame_time)
        yield Changes(time=time, device=one.camera, ids=(one.id,), points=(feet(*one.box),))
