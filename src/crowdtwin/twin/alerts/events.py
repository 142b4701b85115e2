"""The alert event, which is the same JSON in a file, on MQTT and in the API."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Generic, Literal, TypeVar, cast

from crowdtwin.base.records import stored
from crowdtwin.detectors.findings import Comparison, Kind, Severity
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.state.advice import Advice, written_advice

Time = TypeVar("Time")

_MAX_NOTES = 20  # chosen


class AlertState(StrEnum):
    OPEN = "open"
    UPDATE = "update"
    CLOSE = "close"


@stored(action="action", by="by", time="time", text="text")
@dataclass(frozen=True)
class Note(Generic[Time]):
    """What an operator did about an alert, or wrote on it."""

    action: Literal[
        "acknowledged",
        "marked_false",
        "unmarked_false",
        "answered_earlier_state",
        "muted",
        "raised_test",
        "noted",
    ]
    by: str
    time: Time
    text: str = ""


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
    zone_name="zone_name",
    door="door",
    camera="camera",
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
    rule="rule",
    advice="advice",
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
    zone_name: str | None = None  # its display name at the time, if it had one
    door: str | None = None  # of a surge that was counted at one
    camera: str | None = None  # whose optical flow raised it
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
    rule: str | None = None  # the id of the site's own rule that raised it
    advice: Advice[Time] | None = None

    @property
    def shown_zone(self) -> str | None:
        """Its zone as people read it."""
        return self.zone_name or self.zone

    @property
    def is_marked_false(self) -> bool:
        mark = _last_mark(self.notes)
        return mark is not None and mark.action == "marked_false"

    @property
    def is_critical_crush(self) -> bool:
        """The one thing that no mute or dismissal may hide."""
        return self.kind is Kind.CRUSH and self.severity is Severity.CRITICAL


AlertEvent = Alert[int]
WrittenAlert = Alert[float | str]


def noted(event: AlertEvent, note: Note[int]) -> AlertEvent:
    """The event with one more note. Past the limit the oldest goes, but never the last false mark."""
    notes = [*event.notes, note]
    if len(notes) > _MAX_NOTES:
        del notes[1 if notes[0] is _last_mark(notes) else 0]
    return replace(event, notes=tuple(notes))


def _last_mark(notes: Sequence[Note[Time]]) -> Note[Time] | None:
    return next((note for note in reversed(notes) if note.action in ("marked_false", "unmarked_false")), None)


def written(event: AlertEvent, form: TimeForm) -> WrittenAlert:
    """The event as it leaves the twin: encode this dataclass as JSON."""
    notes = tuple(Note(note.action, note.by, form(note.time), note.text) for note in event.notes)
    advice = written_advice(event.advice, form) if event.advice else None
    return replace(
        cast("WrittenAlert", event),
        time=form(event.time),
        opened=form(event.opened),
        notes=notes,
        advice=advice,
    )


def advice_lines(event: Alert[Time]) -> list[str]:
    """The alert's advice as plain sentences, with the least disruptive option first."""
    return event.advice.lines if event.advice else []
