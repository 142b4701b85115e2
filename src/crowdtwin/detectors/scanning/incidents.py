"""Group peaks into incidents, with hysteresis, so that one incident is one finding.

A peak joins the nearest open incident within reach that no wall separates it from, or opens one if it
scores 1. An incident ends when it has had no peak for 12 s.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from crowdtwin.detectors.findings import Comparison, Finding, Kind, Severity
from crowdtwin.detectors.walls import Walls

# Both tuned.
HOLD_SCORE = 0.6  # the score that keeps an incident open
_CLOSE_DELAY = 12.0  # s below that score after which it is over


@dataclass(frozen=True, kw_only=True)
class Peak:
    """A place where one signature stands out now."""

    signature: str
    score: float  # 1 opens an incident
    precedence: float  # weighs the score when signatures compete to name an incident
    reach: float  # m within which other peaks belong to the same incident
    stays_put: bool = False  # its people do not run on into the next room
    kind: Kind
    severity: Severity
    message: str
    place: complex
    extent: float
    people: int
    evidence: tuple[Comparison, ...]


@dataclass
class OpenIncident:
    key: str
    opened: float  # s
    seen: float
    strongest: dict[str, Peak] = field(default_factory=dict)  # by signature, of those that reached 1
    latest: dict[tuple[str, Kind], tuple[float, Peak]] = field(default_factory=dict)  # with their times

    @property
    def leading(self) -> Peak:
        return max(self.strongest.values(), key=lambda peak: peak.score * peak.precedence)

    def relative_distance(self, place: complex, walls: Walls) -> float:
        """The distance to a place, as a share of the incident's reach; infinite behind a wall."""
        return min(
            math.inf
            if peak.stays_put and walls.separate(peak.place, place)
            else abs(peak.place - place) / peak.reach
            for peak in self.strongest.values()
        )

    def finding(self) -> Finding:
        """The strongest peak names the incident, and the latest like it gives the figures."""
        leading = self.leading
        _, peak = self.latest[leading.signature, leading.kind]
        return Finding(
            key=self.key,
            kind=peak.kind,
            severity=peak.severity,
            message=peak.message,
            place=(peak.place.real, peak.place.imag),
            extent=peak.extent,
            people=peak.people,
            evidence=peak.evidence,
        )

    def add(self, now: float, peak: Peak) -> None:
        self.seen = now
        known = self.strongest.get(peak.signature)
        if peak.score >= (known.score if known else 1):
            self.strongest[peak.signature] = peak
        time, previous = self.latest.get((peak.signature, peak.kind), (now, peak))
        if peak.score >= (1 if time < now else max(previous.score, 1)):
            self.latest[peak.signature, peak.kind] = now, peak


class IncidentTracker:
    def __init__(self, name: str, walls: Walls | None = None) -> None:
        self._walls = walls or Walls(None)
        self._name = name
        self._count = 0
        self.open: list[OpenIncident] = []

    def update(self, now: float, peaks: Iterable[Peak]) -> list[OpenIncident]:
        """Take the peaks of at least HOLD_SCORE, and return the incidents that have ended."""
        ended = [incident for incident in self.open if now - incident.seen > _CLOSE_DELAY]
        self.open = [incident for incident in self.open if now - incident.seen <= _CLOSE_DELAY]
        for peak in sorted(peaks, key=lambda peak: -peak.score * peak.precedence):
            nearest = min(
                self.open,
                key=lambda incident: incident.relative_distance(peak.place, self._walls),
                default=None,
            )
            if nearest and nearest.relative_distance(peak.place, self._walls) <= 1:
                nearest.add(now, peak)
            elif peak.score >= 1:
                self._count += 1
                key = f"{self._name}-{now:.0f}-{self._count}"
                self.open.append(OpenIncident(key, now, now))
                self.open[-1].add(now, peak)
        return ended

    def findings(self) -> tuple[Finding, ...]:
        return tuple(incident.finding() for incident in self.open)
