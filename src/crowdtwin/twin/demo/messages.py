"""The JSON that a real station's systems would send. `origin` is the wall time of the station's time 0."""

from collections.abc import Iterable, Mapping

import msgspec

from crowdtwin.ingest.observations import DoorCounts, TrackFrame
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.state.situation import ScheduleEntry


def door_states(doors: Mapping[str, Passage]) -> list[bytes]:
    return [msgspec.json.encode({"door": door, "state": state}) for door, state in doors.items()]


def timetable(entries: Iterable[ScheduleEntry], *, origin: int) -> bytes:
    rows = [
        {"id": e.id, "kind": e.kind, "door": e.door, "people": e.people}
        | {"start": (origin + e.start) / SECOND, "end": (origin + e.end) / SECOND}
        for e in entries
    ]
    return msgspec.json.encode({"entries": rows})


def reading(observation: TrackFrame | DoorCounts, *, origin: int) -> bytes:
    stamp = {"time": (origin + observation.time) / SECOND}
    if isinstance(observation, DoorCounts):
        rows = zip(observation.doors.tolist(), observation.entered, observation.left, strict=True)
        return msgspec.json.encode([stamp | {"door": d, "in": int(i), "out": int(o)} for d, i, o in rows])
    columns = {"ids": observation.ids, "x": observation.x, "y": observation.y, "storey": observation.storeys}
    return msgspec.json.encode(stamp | {name: v.tolist() for name, v in columns.items() if v is not None})
