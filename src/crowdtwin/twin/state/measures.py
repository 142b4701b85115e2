"""Crowd control measures: what staff do at a door or a service point, and when."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Generic, TypeVar

from crowdtwin.base.records import stored
from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.times import HOUR, microseconds
from crowdtwin.twin.site.lever_rules import place_fault
from crowdtwin.twin.site.settings.levers import MAX_DESKS, MAX_PER_MINUTE, Direction, MeasureKind
from crowdtwin.twin.site.site import Site

Time = TypeVar("Time")

# All chosen.
LONGEST_MEASURE = 86_400.0  # s
MAX_MEASURES = 100  # in one what-if, and in force
_KEPT = HOUR  # after its end

_AMOUNTS = {
    MeasureKind.METER: ("per_minute", 0, MAX_PER_MINUTE),
    MeasureKind.DESKS: ("desks", 0, MAX_DESKS),
    MeasureKind.DIVERT: ("share", 0, 1),
}


@stored(
    kind="kind",
    at="door",
    direction="direction",
    per_minute="per_minute",
    desks="desks",
    share="share",
    to="to_door",
)
@dataclass(frozen=True, kw_only=True)
class Intervention:
    """What is done, whenever that is."""

    kind: MeasureKind
    at: str  # a door, stairs, an escalator or a lift; for `desks`, a service point
    direction: Direction = "in"  # that is held or metered; for `one_way`, that stays open
    per_minute: float | None = None  # `meter`: people let through
    desks: int | None = None  # `desks`: staffed in all
    share: float | None = None  # `divert`: of the arrivals
    to: str | None = None  # `divert`: another outer door; None turns them away

    def during(self, start: int, end: int) -> "ControlMeasure[int]":
        what: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(Intervention)}
        return ControlMeasure(**what, start=start, end=end)

    @property
    def restricted(self) -> tuple[Direction, ...]:
        """The directions, in or out, in which it lets fewer people through."""
        if self.kind == MeasureKind.ONE_WAY:
            return ("out",) if self.direction == "in" else ("in",)
        if self.kind not in (MeasureKind.HOLD, MeasureKind.METER):
            return ()
        return ("in", "out") if self.direction == "both" else (self.direction,)


@stored(start="start", end="end")
@dataclass(frozen=True, kw_only=True)
class ControlMeasure(Intervention, Generic[Time]):
    """A measure at a time of day. Of two that overlap at one place, the later in a list holds."""

    start: Time
    end: Time


@stored(after="after", seconds="seconds")
@dataclass(frozen=True, kw_only=True)
class PlannedMeasure(Intervention):
    """A measure that starts `after` so many seconds from now, and lasts `seconds`."""

    after: float = 0.0
    seconds: float = LONGEST_MEASURE

    def check(self, site: Site) -> None:
        """Raise InputError if it does not fit the site, or lacks what its kind needs."""
        if cause := place_fault(site, self.kind, self.at, self.to) or self._fault():
            raise InputError(f"{self.kind} at {quoted(self.at)}: {cause}")

    def from_now(self, now: int) -> ControlMeasure[int]:
        return self.during(now + microseconds(self.after), now + microseconds(self.after + self.seconds))

    def _fault(self) -> str | None:
        for kind, (key, least, most) in _AMOUNTS.items():
            amount = getattr(self, key)
            if self.kind != kind and amount is not None:
                return f"`{key}` belongs to the kind {kind}"
            if self.kind == kind and not (amount is not None and least <= amount <= most):
                return f"give `{key}`, from {least} to {most:,.0f}"
        if self.to is not None and self.kind != MeasureKind.DIVERT:
            return "`to` belongs to the kind divert"
        if self.kind == MeasureKind.ONE_WAY and self.direction == "both":
            return "give the direction that stays open, in or out"
        if not (0 <= self.after <= LONGEST_MEASURE and 0 < self.seconds <= LONGEST_MEASURE):
            return "its start must be within a day, and its length above 0 and at most a day"
        return None


def lifted(
    measures: Iterable[ControlMeasure[int]], at: str | None, time: int
) -> tuple[ControlMeasure[int], ...]:
    """The measures, with those at one place, or with None at all, ended at `time` at the latest."""
    ended = (replace(one, end=min(one.end, time)) if at in (None, one.at) else one for one in measures)
    return tuple(one for one in ended if one.end > one.start)


def with_measures(
    measures: Iterable[ControlMeasure[int]], new: Iterable[ControlMeasure[int]], now: int
) -> tuple[ControlMeasure[int], ...]:
    """Each new measure ends, at its start, those of the same place that it stands in for."""
    kept = [one for one in measures if one.end > now - _KEPT]
    for measure in new:
        kept = [
            replace(one, end=min(one.end, measure.start)) if _stands_in(measure, one) else one for one in kept
        ]
        kept.append(measure)
    return tuple(one for one in kept if one.end > one.start)[-MAX_MEASURES:]


def _stands_in(new: Intervention, old: Intervention) -> bool:
    if new.at != old.at:
        return False
    if new.restricted and old.restricted and MeasureKind.ONE_WAY not in (new.kind, old.kind):
        return set(old.restricted) <= set(new.restricted)
    return new.kind == old.kind
