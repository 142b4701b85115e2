"""One incident's alert: its present state, the events sent of it, its worst, and operators' answers."""

import math
from dataclasses import dataclass, replace
from typing import Self

from crowdtwin.base.records import stored
from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND
from crowdtwin.twin.alerts.conditions import (
    JUDGED_BY_LOAD,
    LOAD_MARGIN,
    PEOPLE_MARGIN,
    PEOPLE_SLACK,
    Condition,
)
from crowdtwin.twin.alerts.events import AlertEvent, AlertState, Note, noted
from crowdtwin.twin.alerts.messages import closing_message, without_count

# All chosen.
_REPEAT = MINUTE  # for a critical alert that nobody has acknowledged
_REPEAT_WHILE_UNKNOWN = 15 * MINUTE  # so that a long gap in a recording is not filled with repeats
_MIN_UPDATE_GAP = 10 * SECOND  # before an update that is no turn for the worse
_MOVED = 5.0  # m
_MAX_CONDITIONS = 20  # an answer to an event older than these covers nothing


@stored(
    event="event",
    present="present",
    worst="worst",
    zones="zones",
    sent="sent",
    acknowledged="acknowledged",
    dismissed="dismissed",
    over_for="over_for",
    over_since="over_since",
    unknown_since="unknown_since",
)
@dataclass(kw_only=True)
class AlertLifecycle:
    """It lasts as long as the incident, so also after the alert has been closed as a false one."""

    event: AlertEvent  # the latest that was sent
    present: AlertEvent  # that event with the present figures
    worst: AlertEvent
    zones: list[str]  # all that it lies in
    sent: list[tuple[int, Condition]]  # what the events said, each from its `seq` on
    acknowledged: Condition | None = None  # the state that was last acknowledged
    dismissed: Condition | None = None  # and marked false
    over_for: int = 0  # µs over capacity, in periods that have ended
    over_since: int | None = None
    unknown_since: int | None = None

    @classmethod
    def opening(cls, event: AlertEvent, zones: list[str]) -> Self:
        """The entry of an alert whose first event this is."""
        condition = Condition.of(event)
        event = replace(event, peak=event.people, seconds_over=0 if event.kind is Kind.CAPACITY else None)
        return cls(
            event=event,
            present=event,
            worst=event,
            zones=zones,
            sent=[(event.seq, condition)],
            over_since=event.time if condition.is_over_capacity else None,
        )

    @property
    def is_open(self) -> bool:
        return self.event.state is not AlertState.CLOSE

    @property
    def is_worse_than_dismissed(self) -> bool:
        return not self._is_covered(self.dismissed)

    @property
    def next_update(self) -> int:
        """When an update is due if nothing more changes; -NEVER for one that is due at once."""
        event = self.event
        present = self.present
        if present.muted or not self.is_open:
            return NEVER
        needs_attention = event.muted or (event.acknowledged and not present.acknowledged)
        if (
            needs_attention
            or present.severity is not event.severity
            or not self._is_covered(self.sent[-1][1])
        ):
            return -NEVER
        if present.advice and present.advice.options and not (event.advice and event.advice.options):
            return -NEVER
        if _differs(event, present) or _gist(event) != _gist(present):
            return event.time + _MIN_UPDATE_GAP
        is_stale = self.unknown_since is not None and event.time >= self.unknown_since + _REPEAT_WHILE_UNKNOWN
        if present.severity is Severity.CRITICAL and not present.acknowledged and not is_stale:
            return event.time + _REPEAT
        return NEVER

    def follow(self, now: int, latest: AlertEvent, zones: list[str]) -> None:
        """Take the incident's present state, which `latest` gives as a first event would."""
        known = self.present
        self.zones = zones
        self.unknown_since = None
        self.present = replace(
            latest,
            id=known.id,
            seq=known.seq,
            state=known.state,
            time=known.time,
            opened=known.opened,
            peak=max((n for n in (known.peak, latest.people) if n is not None), default=None),
            seconds_over=known.seconds_over,
            acknowledged=known.acknowledged,
            muted=known.muted,
            notes=known.notes,
            advice=known.advice,
        )
        condition = Condition.of(latest)
        if condition.outranks(Condition.of(self.worst)):
            self.worst = latest
        if not condition.is_over_capacity:
            self.end_overload(now)
        elif self.over_since is None:
            self.over_since = now
        self._settle_answers()

    def lose_count(self, now: int) -> None:
        """Keep the alert as it is, but say that the count behind it is unknown."""
        if self.unknown_since is None:
            self.unknown_since = now
            self.present = without_count(self.present)
            self.end_overload(now)

    def end_overload(self, now: int) -> None:
        """Stop counting time over capacity."""
        if self.over_since is not None:
            self.over_for += max(now - self.over_since, 0)
            self.over_since = None

    def seconds_over(self, now: int) -> int | None:
        """How long the zone has been known to be over capacity; None for an alert of another kind."""
        ongoing = 0 if self.over_since is None else max(now - self.over_since, 0)
        return round((self.over_for + ongoing) / SECOND) if self.present.kind is Kind.CAPACITY else None

    def forget_answers(self) -> None:
        self.acknowledged = None
        self.dismissed = None
        self._settle_answers()

    def seen_at(self, seq: int | None) -> Condition | None:
        """The state that an operator saw in the event `seq`, by default the latest; None if it is too old."""
        if seq is not None and seq < self.event.seq:
            return next((condition for first, condition in reversed(self.sent) if first <= seq), None)
        latest = self.sent[-1][1]
        # The page shows a fall before an event tells of it, or while a mute holds that event back.
        has_fallen = _differs(self.event, self.present) and self._is_covered(latest)
        return Condition.of(self.present) if has_fallen else latest

    def answer(self, note: Note[int], seq: int | None) -> AlertEvent | None:
        """Acknowledge or dismiss what the event `seq` showed. Returns None if nothing changes."""
        dismisses = note.action == "marked_false"
        is_repeat = self.present.acknowledged and (not dismisses or self.present.is_marked_false)
        if is_repeat or not self.is_open:
            return None
        seen = self.seen_at(seq)
        if seen is None or not self._is_covered(seen):
            self.present = noted(self.present, replace(note, action="answered_earlier_state"))
            return self.send(note.time)
        if dismisses:
            self.dismissed = seen
        else:
            self.acknowledged = seen
        self.present = replace(noted(self.present, note), acknowledged=True)
        self._settle_answers()
        closes = dismisses and not self.present.is_critical_crush
        return self.send(note.time, AlertState.CLOSE if closes else AlertState.UPDATE)

    def annotate(self, note: Note[int]) -> AlertEvent:
        """The event that carries a note. An alert that was marked false stays closed."""
        self.present = noted(self.present, note)
        return self.send(note.time, AlertState.UPDATE if self.is_open else AlertState.CLOSE)

    def undo_dismissal(self, note: Note[int]) -> AlertEvent | None:
        """Open the alert again as it was before. Returns the event, or None if it was not marked false."""
        if not self.present.is_marked_false:
            return None
        self.dismissed = None
        self.present = replace(noted(self.present, note), acknowledged=self._is_covered(self.acknowledged))
        return self.send(note.time, AlertState.UPDATE if self.is_open else AlertState.OPEN)

    def send(self, now: int, state: AlertState = AlertState.UPDATE) -> AlertEvent:
        """The next event. One that closes the alert states its worst, and any other the present."""
        self.present = replace(
            self.present, seq=self.event.seq + 1, state=state, time=now, seconds_over=self.seconds_over(now)
        )
        if (condition := Condition.of(self.present)) != self.sent[-1][1]:
            self.sent = [*self.sent, (self.present.seq, condition)][-_MAX_CONDITIONS:]
        self.event = self._summary() if state is AlertState.CLOSE else self.present
        return self.event

    def _summary(self) -> AlertEvent:
        last = self.present
        summary = replace(
            self.worst,
            id=last.id,
            seq=last.seq,
            state=last.state,
            time=last.time,
            opened=last.opened,
            peak=last.peak,
            seconds_over=last.seconds_over,
            acknowledged=last.acknowledged,
            notes=last.notes,
            advice=replace(last.advice, message="", options=())
            if last.advice and last.advice.taken
            else None,
        )
        return replace(summary, message=closing_message(summary))

    def _is_covered(self, answer: Condition | None) -> bool:
        return answer is not None and answer.covers(Condition.of(self.present))

    def _settle_answers(self) -> None:
        present = Condition.of(self.present)
        self.acknowledged = _lowered(self.acknowledged, present)
        self.dismissed = _lowered(self.dismissed, present)
        if self.present.acknowledged and not any(map(self._is_covered, (self.acknowledged, self.dismissed))):
            self.present = replace(self.present, acknowledged=False)


def _lowered(answer: Condition | None, present: Condition) -> Condition | None:
    """An answer follows its incident down, so that it does not cover a second rise."""
    if answer is None or not answer.covers(present):
        return answer
    has_emptied = present.kind in JUDGED_BY_LOAD and answer.load > LOAD_MARGIN * present.load
    return present if has_emptied or answer.severity is not present.severity else answer


def _gist(event: AlertEvent) -> object:
    return event.advice and event.advice.gist


def _differs(known: AlertEvent, new: AlertEvent) -> bool:
    """Whether a subscriber would want to hear of the change."""
    if new.kind is Kind.RULE and known.evidence and new.evidence:
        lower, higher = sorted(max(Condition.of(event).load, 1.0) for event in (known, new))
        return higher > LOAD_MARGIN * lower or (known.lead is None) != (new.lead is None)
    if known.people is None or new.people is None:
        return known.message != new.message
    moved = math.hypot((known.x or 0) - (new.x or 0), (known.y or 0) - (new.y or 0))
    fewer, more = sorted((known.people, new.people))
    margin = LOAD_MARGIN if new.kind is Kind.CAPACITY else PEOPLE_MARGIN
    return moved > _MOVED or more > margin * fewer + PEOPLE_SLACK
