"""What can be done to a site in the flow model. Times are seconds from now.

Where two controls of one door overlap in time, the later in the list holds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf
from typing import Literal, Self

from crowdtwin.sim.doors import Passage

Direction = Literal["in", "out", "both"]

BARRIER = 1e-9  # people a second: they queue at a door with this rate, where they would avoid a closed one


@dataclass(frozen=True, kw_only=True)
class DoorControl:
    """Close, meter or open a door, stairs or service point.

    People avoid a closed door if they can reach their destination another way. At a metered one they queue.
    """

    door: str
    direction: Direction = "both"
    rate: float = 0.0  # people a second at most, each way: 0 closes the door and `inf` opens it
    start: float = 0.0
    duration: float = inf
    sets_capacity: bool = False  # the rate replaces the door's own capacity, and so may exceed it

    @classmethod
    def desks(
        cls, service: str, desks: int, service_time: float, start: float = 0.0, duration: float = inf
    ) -> Self:
        """Staff a service point with so many desks, each of which takes `service_time` s a person."""
        rate = max(desks / service_time, BARRIER)
        return cls(door=service, rate=rate, start=start, duration=duration, sets_capacity=True)


@dataclass(frozen=True, kw_only=True)
class Diversion:
    """Send a share of those who would come in by an outer door to another, or with no `to`, away."""

    door: str
    share: float
    to: str | None = None
    start: float = 0.0
    duration: float = inf


@dataclass(frozen=True, kw_only=True)
class ExtraArrivals:
    """More people at an outer door, bound for the same places as others who come in there."""

    door: str
    people: float
    start: float = 0.0
    duration: float = 60.0


@dataclass(frozen=True, kw_only=True)
class EntryControl:
    """Delay or cancel a schedule entry."""

    entry: str
    delay: float = 0.0
    cancelled: bool = False


Control = DoorControl | Diversion | ExtraArrivals | EntryControl


def door_controls(states: Mapping[str, Passage]) -> Iterator[DoorControl]:
    """The controls that hold doors in the given states for good."""
    for door, state in states.items():
        if not state.lets_in:
            yield DoorControl(door=door, direction="in")
        if not state.lets_out:
            yield DoorControl(door=door, direction="out")
