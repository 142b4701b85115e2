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

# Seconds from the start of a round.
_ROUND = 450
_EVENTS = (
    Incident(kind=Kind.DISPERSAL, start=32, end=40, x=15, y=13, storey="Concourse", radius=9),
    Incident(kind=Kind.STALL, start=110, end=140, x=30, y=13, storey="Concourse", radius=4),
    Incident(kind=Kind.GATHERING, start=200, end=230, x=75, y=13, storey="Platform", radius=10),
    Outage(source="escalator-camera", start=290, end=325),
    Incident(kind=Kind.AVOIDANCE, start=370, end=430, x=20, y=12, storey="Concourse", radius=2),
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
