"""What operators can do about alerts."""

from dataclasses import dataclass

from crowdtwin.base.records import stored
from crowdtwin.detectors.findings import Kind
from crowdtwin.twin.state.situation import Action

LONGEST_MUTE = 7 * 86_400.0  # s
MAX_NOTE_LENGTH = 1000  # characters; chosen


@dataclass(frozen=True, kw_only=True)
class AlertAction(Action):
    """It is recorded with `by` and the time it was received."""


@stored("Acknowledge", alert="alert", seq="seq")
@dataclass(frozen=True, kw_only=True)
class Acknowledge(AlertAction):
    """Someone has seen the alert, which stops its repeats until it turns worse."""

    alert: str
    seq: int | None = None  # of the event that they saw; by default the latest


@stored("MarkFalse", alert="alert", seq="seq")
@dataclass(frozen=True, kw_only=True)
class MarkFalse(AlertAction):
    """Close an alert as a false one, until it turns worse. A critical crush is marked, but stays open."""

    alert: str
    seq: int | None = None  # of the event that they saw; by default the latest


@stored("UnmarkFalse", alert="alert")
@dataclass(frozen=True, kw_only=True)
class UnmarkFalse(AlertAction):
    """Undo the marking of an alert as false. The alert opens again if its incident still goes on."""

    alert: str


@stored("AddNote", alert="alert", text="text")
@dataclass(frozen=True, kw_only=True)
class AddNote(AlertAction):
    """Write a note on an alert, which neither acknowledges nor closes it."""

    alert: str
    text: str


@stored("Mute", seconds="seconds", zone="zone", kind="kind", alert="alert", seq="seq")
@dataclass(frozen=True, kw_only=True)
class Mute(AlertAction):
    """Hold back the alerts of a zone, a kind, both or all. It replaces a like mute, so 0 s lifts one.

    An alert that is open already is held back only until it turns worse.
    No mute hides a critical crush.
    """

    seconds: float
    zone: str | None = None
    kind: Kind | None = None
    alert: str | None = None  # with `seq`: the event that it answers, if any
    seq: int | None = None


@stored("RaiseTestAlert", zone="zone")
@dataclass(frozen=True, kw_only=True)
class RaiseTestAlert(AlertAction):
    """Send an alert that is labelled as a test through every output. It closes by itself."""

    zone: str | None = None
