"""What detectors find."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    DISPERSAL = "dispersal"
    GATHERING = "gathering"
    COUNTERFLOW = "counterflow"
    STALL = "stall"
    AVOIDANCE = "avoidance"
    CRUSH = "crush"
    SURGE = "surge"
    ANOMALY = "anomaly"
    CAPACITY = "capacity"
    SENSOR = "sensor"


class Severity(StrEnum):
    WARNING = "warning"
    CRITICAL = "critical"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """An incident that is going on. Its alert stays open for as long as the detector reports it."""

    key: str  # the same for one incident, and unique among all detectors
    kind: Kind
    severity: Severity
    message: str  # one sentence that an operator can act on; "{place}" in it is filled in by the twin
    zone: str | None = None
    place: tuple[float, float] | None = None  # in the plane
    extent: float | None = None  # m of radius
    people: int | None = None
    evidence: tuple["Comparison", ...] = ()


@dataclass(frozen=True)
class Comparison:
    """A quantity as the twin expected it and as it was."""

    quantity: str
    unit: str
    predicted: float
    observed: float


@dataclass(frozen=True)
class Assessment:
    """A detector's present view. A score of 1 is the level at which an alert opens."""

    score: float = 0.0
    findings: tuple[Finding, ...] = ()
