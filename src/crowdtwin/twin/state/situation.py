"""The site's mode, door states, schedule and measures, and the actions that change them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from crowdtwin.base.records import stored
from crowdtwin.ingest.times import DAY
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.state.advice import AdviceOption
from crowdtwin.twin.state.measures import ControlMeasure, PlannedMeasure

VEHICLES = frozenset({"train", "metro", "tram", "bus", "coach", "ferry", "flight"})  # kinds of entry
_SETTLING = 7 * DAY  # after which a door that stays shut or one-way is part of the site; chosen


class Mode(StrEnum):
    NORMAL = "normal"
    EVENT = "event"
    EVACUATION = "evacuation"
    CLOSED = "closed"


@stored(
    id="id", start="start", end="end", kind="kind", title="title", zone="zone", door="door", people="people"
)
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


@stored(
    mode="mode", doors="doors", doors_changed_at="doors_changed_at", schedule="schedule", measures="measures"
)
@dataclass(frozen=True, kw_only=True)
class Situation:
    mode: Mode = Mode.NORMAL
    doors: Mapping[str, Passage] = field(default_factory=dict)  # doors and links whose state was told
    doors_changed_at: int | None = None
    schedule: tuple[ScheduleEntry, ...] = ()  # in order of start
    measures: tuple[ControlMeasure[int], ...] = ()  # planned, in force, or lately ended

    def is_usual(self, now: int) -> bool:
        """Whether the mode is normal, no measure is to come or in force, and no door was lately shut."""
        is_restricted = any(state is not Passage.OPEN for state in self.doors.values())
        is_recent = self.doors_changed_at is not None and now - self.doors_changed_at < _SETTLING
        has_measures = any(measure.end > now for measure in self.measures)
        return self.mode is Mode.NORMAL and not has_measures and not (is_restricted and is_recent)


@stored(received="received", by="by")
@dataclass(frozen=True, kw_only=True)
class Action:
    """Something that an operator or another system tells the twin. It queues with the observations."""

    received: int
    by: str = ""


@stored("SetMode", mode="mode")
@dataclass(frozen=True, kw_only=True)
class SetMode(Action):
    """Set the site's mode."""

    mode: Mode


@stored("SetDoor", door="door", state="state")
@dataclass(frozen=True, kw_only=True)
class SetDoor(Action):
    """Give the real state of a door, a staircase, an escalator or a lift."""

    door: str
    state: Passage


@stored("ExpectSensors")
@dataclass(frozen=True, kw_only=True)
class ExpectSensors(Action):
    """A live twin has begun to listen, so each sensor that the site file lists should connect."""


@stored("AcceptView", source="source")
@dataclass(frozen=True, kw_only=True)
class AcceptView(Action):
    """Keep a camera that has been moved where it is, and learn what is usual in its view anew."""

    source: str


@stored("HeadCount", zone="zone", count="count")
@dataclass(frozen=True, kw_only=True)
class HeadCount(Action):
    """Give a zone's true count, which overrules its counters and teaches the twin their bias."""

    zone: str
    count: float


@stored("Schedule", entries="entries", cancel="cancel")
@dataclass(frozen=True, kw_only=True)
class Schedule(Action):
    """Add entries, move those whose id is known, and cancel others. If one is faulty, nothing changes."""

    entries: tuple[ScheduleEntry, ...] = ()
    cancel: tuple[str, ...] = ()


@stored("TakeMeasure")
@dataclass(frozen=True, kw_only=True)
class TakeMeasure(Action, PlannedMeasure):
    """Say that staff are taking a measure, so that forecasts include it."""


@stored("TakeAdvice", alert="alert", option="option")
@dataclass(frozen=True, kw_only=True)
class TakeAdvice(Action):
    """Mark one of an alert's options as taken, so that forecasts include its measures."""

    alert: str
    option: AdviceOption[int]


@stored("LiftMeasures", at="door")
@dataclass(frozen=True, kw_only=True)
class LiftMeasures(Action):
    """Say that the measures at one place, or by default at all, have ended."""

    at: str | None = None
