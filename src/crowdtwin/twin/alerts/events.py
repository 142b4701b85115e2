"""The alert event, which is the same JSON in a file, on MQTT and in the API."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Generic, TypeVar, cast

from crowdtwin.detectors.findings import Comparison, Kind, Severity
from crowdtwin.ingest.times import TimeForm

Time = TypeVar("Time")


class AlertState(StrEnum):
    OPEN = "open"
    UPDATE = "update"
    CLOSE = "close"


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
    extent: float | None = None
    people: int | None = None
    evidence: tuple[Comparison, ...] = ()


AlertEvent = Alert[int]
WrittenAlert = Alert[float | str]


def written(event: AlertEvent, form: TimeForm) -> WrittenAlert:
    """The event as it leaves the twin: encode this dataclass as JSON."""
    return replace(cast("WrittenAlert", event), time=form(event.time), opened=form(event.opened))
