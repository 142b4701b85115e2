"""How bad an alert's state is, and when one state is worse than another.

An operator's answer covers the state of the event that they acted on. A later state is worse, and so
not covered, if any of these holds:

- it is of another kind, or another fault of its sensor, or critical where that one was a warning;
- its load (a count, a density or a rule's figure over its limit) has passed 1, or has grown by a fifth;
- it involves half as many people again, and two more;
- it takes another enclosing zone over capacity.
"""

from dataclasses import dataclass
from typing import Self

from crowdtwin.base.records import stored
from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.twin.alerts.events import AlertEvent

# All chosen, to lie clear of the noise in a count and in a detector's estimate of a crowd's size.
LOAD_MARGIN = 1.2
PEOPLE_MARGIN = 1.5
PEOPLE_SLACK = 2

JUDGED_BY_LOAD = (Kind.CAPACITY, Kind.RULE)  # against their limit alone, and not by their people

_LIMITED = (*JUDGED_BY_LOAD, Kind.CRUSH)  # whose first evidence is a figure beside its limit


@stored(
    kind="kind", severity="severity", load="load", people="people", whole_zones="whole_zones", cause="cause"
)
@dataclass(frozen=True, kw_only=True)
class Condition:
    """The part of an event that says how bad things are. A figure that the event lacks is 0."""

    kind: Kind
    severity: Severity
    load: float
    people: int
    whole_zones: tuple[str, ...]
    cause: str  # of a sensor's fault; empty for other kinds

    @classmethod
    def of(cls, event: AlertEvent) -> Self:
        load = 0.0
        if event.kind in _LIMITED and event.evidence:
            load = event.evidence[0].observed / (event.evidence[0].predicted or 1)  # a rule may allow nobody
        return cls(
            kind=event.kind,
            severity=event.severity,
            load=load,
            people=event.people or 0,
            whole_zones=event.whole_zones,
            cause=event.message if event.kind is Kind.SENSOR else "",
        )

    @property
    def is_critical(self) -> bool:
        return self.severity is Severity.CRITICAL

    @property
    def is_over_capacity(self) -> bool:
        return self.kind is Kind.CAPACITY and self.load > 1

    def covers(self, later: Self) -> bool:
        """Whether `later` is no worse than this."""
        if later.kind is not self.kind or later.cause != self.cause:
            return False
        if later.severity is not self.severity:
            return self.is_critical
        load_limit = LOAD_MARGIN * self.load if self.load > 1 else 1.0
        has_grown = (
            self.kind not in JUDGED_BY_LOAD and later.people > PEOPLE_MARGIN * self.people + PEOPLE_SLACK
        )
        return later.load <= load_limit and not has_grown and {*later.whole_zones} <= {*self.whole_zones}

    def outranks(self, earlier: Self) -> bool:
        """Whether this replaces `earlier` as the worst. At one severity, a new kind is a refinement."""
        if self.severity is not earlier.severity:
            return self.is_critical
        return self.kind is not earlier.kind or (self.load, self.people) >= (earlier.load, earlier.people)
