"""The demo's repeating script of incidents, and the JSON that the station's systems send.

`origin` is the wall time of the station's time 0.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count

import msgspec

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.observations import DoorCounts, TrackFrame
from crowdtwin.ingest.times import MINUTE, SECOND
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.scenarios.incidents import ScriptedIncident, ScriptedOutage
from crowdtwin.twin.scenarios.station import Station
from crowdtwin.twin.scenarios.traffic import RUSH_HOUR
from crowdtwin.twin.state.situation import ScheduleEntry

_FRAME_RATE = 5  # Hz; chosen
_SLOTS = 1400  # people, with those who are held outside; chosen

# Seconds from the start of a round. The slower kinds come last, as a twin must first learn what is usual.
_ROUND = 640  # chosen
_EVENTS = (
    ScriptedIncident(kind=Kind.DISPERSAL, start=32, end=37, x=16, y=14, storey="Concourse", radius=9),
    ScriptedIncident(kind=Kind.DISPERSAL, start=44, end=50, x=16, y=14, storey="Concourse", radius=9),
    ScriptedOutage(source="escalator-camera", start=115, end=150),
    ScriptedIncident(kind=Kind.DISPERSAL, start=220, end=227, x=80, y=13, storey="Platform", radius=10),
    ScriptedIncident(kind=Kind.STALL, start=335, end=355, x=45, y=13, storey="Concourse", radius=4.5),
    ScriptedIncident(kind=Kind.GATHERING, start=440, end=460, x=13, y=11, storey="Concourse", radius=9),
    ScriptedIncident(kind=Kind.AVOIDANCE, start=530, end=590, x=45, y=15.5, storey="Concourse", radius=2),
)


# Once in each half hour a train in each direction is cancelled, which overfills the platform. Chosen.
_TRAFFIC = replace(RUSH_HOUR, is_cancelled=lambda due: 6 * MINUTE <= due % (30 * MINUTE) < 9 * MINUTE)


def script(start: int) -> Iterator[ScriptedIncident | ScriptedOutage]:
    for offset in count(0, _ROUND):
        for event in _EVENTS:
            yield replace(
                event,
                start=start + (offset + event.start) * SECOND,
                end=start + (offset + event.end) * SECOND,
            )


def demo_station(seed: int) -> Station:
    """The station in an endless rush hour, from time 0."""
    return Station(
        start=0, seed=seed, frame_rate=_FRAME_RATE, traffic=_TRAFFIC, script=script(0), slots=_SLOTS
    )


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
