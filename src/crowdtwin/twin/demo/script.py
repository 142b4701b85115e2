"""What happens in the demo, over and over."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.scenarios.incidents import Incident, Outage
from crowdtwin.twin.scenarios.station import Station
from crowdtwin.twin.scenarios.traffic import RUSH_HOUR

_FRAME_RATE = 5  # Hz

# Seconds from the start of a round. The slower kinds come last, as a twin must first learn what is usual.
_ROUND = 640
_EVENTS = (
    Incident(kind=Kind.DISPERSAL, start=32, end=37, x=16, y=14, storey="Concourse", radius=9),
    Incident(kind=Kind.DISPERSAL, start=44, end=50, x=16, y=14, storey="Concourse", radius=9),
    Outage(source="escalator-camera", start=115, end=150),
    Incident(kind=Kind.DISPERSAL, start=220, end=227, x=80, y=13, storey="Platform", radius=10),
    Incident(kind=Kind.STALL, start=335, end=365, x=45, y=13, storey="Concourse", radius=4.5),
    Incident(kind=Kind.GATHERING, start=440, end=460, x=13, y=11, storey="Concourse", radius=9),
    Incident(kind=Kind.AVOIDANCE, start=530, end=590, x=45, y=15.5, storey="Concourse", radius=2),
)


def script(start: int) -> Iterator[Incident | Outage]:
    for offset in count(0, _ROUND):
        for event in _EVENTS:
            yield replace(
                event,
                start=start + (offset + event.start) * SECOND,
                end=start + (offset + event.end) * SECOND,
            )


def demo_station(seed: int) -> Station:
    """The station in an endless rush hour, from time 0."""
    return Station(start=0, seed=seed, frame_rate=_FRAME_RATE, traffic=RUSH_HOUR, script=script(0))
