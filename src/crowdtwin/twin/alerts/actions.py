"""What operators can do about alerts."""

from dataclasses import dataclass

from crowdtwin.base.records import stored
from crowdtwin.detectors.findings import Kind
from crowdtwin.twin.state.situation import Action

LONGEST_MUTE = 7 * 86_400.0  # s


@dataclass(frozen=True, kw_only=True)
class AlertAction(Action):
    """It is recorded with `by` and the time it was received."""


@stored("Acknowledge", alert="alert")
@dataclass(frozen=True, kw_only=True)
class Acknowledge(AlertAction):
    """Someone has seen the alert, which stops its repeats."""

    alert: str


@stored("MarkFalse", alert="alert")
@dataclass(frozen=True, kw_only=True)
class MarkFalse(AlertAction):
    """Close an alert as a false one. A critical crush is marked and acknowledged, but stays open."""

    alert: str


@stored("Mute", seconds="seconds", zone="zone", kind="kind")
@dataclass(frozen=True, kw_only=True)
class Mute(AlertAction):
    """Hold back the alerts of a zone, a kind, both or all. It replaces a like mute, so 0 s lifts one."""

    seconds: float
    zone: str | None = None
    kind: Kind | None = None


@stored("RaiseTestAlert", zone="zone")
@dataclass(frozen=True, kw_only=True)
class RaiseTestAlert(AlertAction):
    """Open an alert that is labelled as a test and closes by itself."""

    zone: str | None = None
