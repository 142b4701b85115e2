"""What the twin has been told is going on, and the actions that tell it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from crowdtwin.sim.doors import Passage


class Mode(StrEnum):
    NORMAL = "normal"
    EVENT = "event"
    EVACUATION = "evacuation"
    CLOSED = "closed"


@dataclass(frozen=True, kw_only=True)
class ScheduleEntry:
    """A lecture, train, show or holiday."""

    id: str
    start: int
    end: int
    kind: str = "event"  # entries of one kind are expected to fill a place alike
    title: str = ""
    zone: str | None = None  # with no door either, it concerns the whole site
    door: str | None = None
    people: float | None = None


@dataclass(frozen=True, kw_only=True)
class Situation:
    mode: Mode = Mode.NORMAL
    doors: Mapping[str, Passage] = field(default_factory=dict)  # doors and links whose state was told
    doors_changed_at: int | None = None
    schedule: tuple[ScheduleEntry, ...] = ()  # in order of start


@dataclass(frozen=True, kw_only=True)
class Action:
    """Something that an operator or another system tells the twin. It queues with the observations."""

    received: int
    by: str = ""


@dataclass(frozen=True, kw_only=True)
class SetMode(Action):
    mode: Mode


@dataclass(frozen=True, kw_only=True)
class SetDoor(Action):
    """The real state of a door or an escalator."""

    door: str
    state: Passage


@dataclass(frozen=True, kw_only=True)
class HeadCount(Action):
    """A true count, which overrules the counters and teaches their bias."""

    zone: str
    count: float


@dataclass(frozen=True, kw_only=True)
class Schedule(Action):
    """Add entries, move those whose id is known, and cancel others."""

    entries: tuple[ScheduleEntry, ...] = ()
    cancel: tuple[str, ...] = ()
