"""The alert event, which is the same JSON in a file, on MQTT and in the API."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Generic, Literal, TypeVar, cast

from crowdtwin.base.records import stored
from crowdtwin.detectors.findings import Comparison, Kind, Severity
from crowdtwin.ingest.times import TimeForm

Time = TypeVar("Time")

_MAX_NOTES = 20  # chosen


class AlertState(StrEnum):
    OPEN = "open"
    UPDATE = "update"
    CLOSE = "close"


@stored(action="action", by="by", time="time")
@dataclass(frozen=True)
class Note(Generic[Time]):
    """What an operator did about an alert."""

    action: Literal[
        "acknowledged", "marked_false", "unmarked_false", "answered_earlier_state", "muted", "raised_test"
    ]
    by: str
    time: Time


@stored(
    id="id",
    seq="seq",
    state="state",
    time="time",
    opened="opened",
    site="site",
    kind="kind",
    severity="severity",
    message="message",
    zone="zone",
    x="x",
    y="y",
    storey="storey",
    extent="extent",
    people="people",
    lead="lead",
    chance="chance",
    evidence="evidence",
    acknowledged="acknowledged",
    test="test",
    notes="notes",
    muted="muted",
    whole_zones="whole_zones",
    peak="peak",
    seconds_over="seconds_over",
)
@dataclass(frozen=True, kw_only=True)
class Alert(Generic[Time]):
    """One event of one incident. Places are in plan coordinates."""

    id: str
    seq: int
    state: AlertState
    time: Time
    opened: Time
    site: str
    kind: Kind
    severity: Severity
    message: str
    zone: str | None = None
    x: float | None = None
    y: float | None = None
    storey: str | None = None
    extent: float | None = None  # m of radius
    people: int | None = None
    lead: float | None = None  # s until a forecast comes true
    chance: float | None = None  # that it does
    evidence: tuple[Comparison, ...] = ()
    acknowledged: bool = False
    test: bool = False
    notes: tuple[Note[Time], ...] = ()
    muted: bool = False
    whole_zones: tuple[str, ...] = ()  # enclosing zones that it takes over their capacity
    peak: int | None = None  # the most `people` so far
    seconds_over: int | None = None  # known to have been spent over capacity, up to `time`

    @property
    def is_marked_false(self) -> bool:
        marks = [note.action for note in self.notes if note.action in ("marked_false", "unmarked_false")]
        return marks[-1:] == ["marked_false"]

    @property
    def is_critical_crush(self) -> bool:
        """The one thing that no mute or dismissal may hide."""
        return self.kind is Kind.CRUSH and self.severity is Severity.CRITICAL


AlertEvent = Alert[int]
WrittenAlert = Alert[float | str]


def noted(event: AlertEvent, note: Note[int]) -> AlertEvent:
    """The event with one more note."""
    return replace(event, notes=(*event.notes, note)[-_MAX_NOTES:])


def written(event: AlertEvent, form: TimeForm) -> WrittenAlert:
    """The event as it leaves the twin: encode this dataclass as JSON."""
    notes = tuple(Note(note.action, note.by, form(note.time)) for note in event.notes)
    return replace(cast("WrittenAlert", event), time=form(event.time), opened=form(event.opened), notes=notes)
