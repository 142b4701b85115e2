"""Keep one alert for each incident, and apply operators' answers and mutes to it."""

import zlib
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace

from crowdtwin.base.records import packed, stored, unpacked
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.findings import Finding, Kind, Severity
from crowdtwin.ingest.times import HOUR, NEVER, SECOND, microseconds
from crowdtwin.twin.alerts.actions import (
    Acknowledge,
    AddNote,
    AlertAction,
    MarkFalse,
    Mute,
    RaiseTestAlert,
    UnmarkFalse,
)
from crowdtwin.twin.alerts.conditions import Condition
from crowdtwin.twin.alerts.events import AlertEvent, AlertState, Note, noted
from crowdtwin.twin.alerts.lifecycle import AlertLifecycle
from crowdtwin.twin.alerts.messages import first_event, zones_of
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.advice import Advice

# All chosen.
_HOLD = 30 * SECOND  # that a test alert lasts, and that an incident from memory waits to be found again
_MAX_DOWNTIME = HOUR  # after which what is found again may be another incident, so that answers lapse
_MAX_CLOSED = 200  # which can still be answered


@stored(mute="mute", seen="seen")
@dataclass(frozen=True)
class _ActiveMute:
    """Of the alerts that were open when it was set, it holds back only what is no worse than was seen."""

    mute: Mute
    seen: dict[str, Condition | None]  # by finding; None covers nothing

    @property
    def end(self) -> int:
        return self.mute.received + microseconds(self.mute.seconds)

    def hides(self, key: str, event: AlertEvent, zones: list[str]) -> bool:
        if not _in_scope(self.mute, event, zones):
            return False
        if key in self.seen:
            seen = self.seen[key]
            return seen is not None and seen.covers(Condition.of(event))
        if self.mute.alert is not None and event.kind in (Kind.SENSOR, Kind.RULE):
            return False  # it answered another sensor's fault, or another rule
        return self.mute.zone is None or not event.whole_zones  # a room's mute is not its building's


@stored(entries="entries", closed="closed", mutes="mutes", time="time")
@dataclass
class _State:
    """All that outlives a restart."""

    entries: dict[str, AlertLifecycle] = field(default_factory=dict)  # by finding
    closed: dict[str, AlertEvent] = field(default_factory=dict)  # by id
    mutes: list[_ActiveMute] = field(default_factory=list)
    time: int | None = None  # when it was saved


class AlertManager:
    """Turns findings and operators' actions into alert events."""

    def __init__(self, site: Site, state: StateDict) -> None:
        self._site = site
        self._state = unpacked(state["book"], _State) if state else _State()
        self._found: dict[str, Finding] = {}
        self._held_until: dict[str, int] = {}  # entries that stand without a finding until then
        self._advice: Mapping[str, Advice[int]] = {}
        self._has_resumed = False
        self.next_due = NEVER  # of the next review that would change something with the same findings

    @property
    def open(self) -> tuple[AlertEvent, ...]:
        """The latest event of each open alert, with the present figures."""
        return tuple(entry.present for entry in self._state.entries.values() if entry.is_open)

    @property
    def sent(self) -> tuple[AlertEvent, ...]:
        """The latest event of each open alert, as it was sent."""
        return tuple(entry.event for entry in self._state.entries.values() if entry.is_open)

    @property
    def standing(self) -> tuple[str, ...]:
        """The keys of the incidents that go on, also of those whose alert was marked false."""
        return tuple(self._state.entries)

    @property
    def recently_closed(self) -> tuple[AlertEvent, ...]:
        return tuple(self._state.closed.values())

    @property
    def mutes(self) -> tuple[Mute, ...]:
        return tuple(active.mute for active in self._state.mutes)

    @property
    def places(self) -> Mapping[str, tuple[float, float]]:
        """Where in the plane each open alert now is, by its id."""
        return {
            entry.event.id: place
            for key, entry in self._state.entries.items()
            if entry.is_open and key in self._found and (place := self._found[key].place)
        }

    def seconds_over(self, now: int) -> Mapping[str, int | None]:
        """Each alert's time over capacity until `now`, by its id."""
        return {entry.event.id: entry.seconds_over(now) for entry in self._state.entries.values()}

    def review(
        self,
        now: int,
        findings: Iterable[Finding],
        undecided: Container[str] = (),
        advice: Mapping[str, Advice[int]] | None = None,
    ) -> list[AlertEvent]:
        """Make the alerts match all that the detectors now find.

        Args:
            now: the time, in microseconds.
            findings: every incident that is going on.
            undecided: the keys of findings that cannot be ruled out, for want of a count.
            advice: for the capacity alerts, by zone; by default it stays as it is.

        Returns:
            The events to send.
        """
        state = self._state
        self._resume(now)
        if advice is not None:
            self._advice = advice
        state.mutes = [active for active in state.mutes if active.end > now]
        before = self._found
        self._found = {
            finding.key: finding for finding in findings if finding.expires is None or finding.expires > now
        }
        self._held_until = {
            key: until for key, until in self._held_until.items() if until > now and key not in self._found
        }
        events: list[AlertEvent | None] = []
        for key, finding in self._found.items():
            entry = state.entries.get(key)
            # One without an open alert is looked at again in any case, as a mute may have ended.
            if entry is None or not entry.is_open or finding != before.get(key):
                events.append(self._follow(now, finding))
        for key, entry in list(state.entries.items()):
            if advice is not None:
                entry.present = self._advised(entry.present)
            is_lost = key in undecided and key not in self._found and entry.is_open
            if is_lost:
                entry.lose_count(now)
            if is_lost or key in self._found or key in self._held_until:
                events.append(self._update_if_due(now, key, entry))
            else:
                del state.entries[key]
                events.append(
                    self._update_closed(entry.send(now, AlertState.CLOSE)) if entry.is_open else None
                )
        self._schedule()
        return [event for event in events if event]

    def act(self, now: int, action: AlertAction) -> list[AlertEvent]:
        """Carry out an operator's action, and return the events to send."""
        self._resume(now)
        match action:
            case Acknowledge():
                events = self._answer(action.alert, action.seq, Note("acknowledged", action.by, now))
            case MarkFalse():
                events = self._answer(action.alert, action.seq, Note("marked_false", action.by, now))
            case UnmarkFalse():
                events = self._answer(action.alert, None, Note("unmarked_false", action.by, now))
            case AddNote():
                events = self._answer(action.alert, None, Note("noted", action.by, now, action.text))
            case Mute():
                events = self._mute(now, action)
            case RaiseTestAlert():
                events = [self._test(now, action)]
            case _:
                raise TypeError(action)
        self._schedule()
        return events

    def state_dict(self, now: int) -> StateDict:
        return {"book": packed(replace(self._state, time=now) if self._has_resumed else self._state)}

    def _resume(self, now: int) -> None:
        """Give the detectors time to find again what was going on before a restart."""
        if self._has_resumed:
            return
        self._has_resumed = True
        state = self._state
        self._held_until = dict.fromkeys(state.entries, now + _HOLD)
        if state.time is not None and now - state.time > _MAX_DOWNTIME:
            for entry in state.entries.values():
                entry.end_overload(state.time)
                entry.forget_answers()

    def _schedule(self) -> None:
        state = self._state
        times = [NEVER, *self._held_until.values()]
        times += (active.end for active in state.mutes)
        times += (finding.expires for finding in self._found.values() if finding.expires is not None)
        times += (entry.next_update for key, entry in state.entries.items() if key not in self._held_until)
        self.next_due = min(times)

    def _follow(self, now: int, finding: Finding) -> AlertEvent | None:
        """Take a finding's present state. Returns the first event if that opens an alert."""
        key = finding.key
        latest = first_event(self._site, finding, now)
        zones = zones_of(self._site, finding)
        known = self._state.entries.get(key)
        if known:
            known.follow(now, latest, zones)
            if known.is_open or not known.is_worse_than_dismissed:
                return None
        if self._is_muted(key, latest, zones):
            return None
        return self._open(key, self._advised(latest), zones).event

    def _advised(self, event: AlertEvent) -> AlertEvent:
        advice = self._advice.get(event.zone or "") if event.kind is Kind.CAPACITY else None
        return event if advice is event.advice else replace(event, advice=advice)

    def _open(self, key: str, event: AlertEvent, zones: list[str]) -> AlertLifecycle:
        digest = zlib.crc32(key.encode())
        # An alert may be dismissed and turn worse at one moment.
        while (alert := f"{event.time}-{digest:08x}") in self._state.closed:
            digest = zlib.crc32(key.encode(), digest)
        entry = self._state.entries[key] = AlertLifecycle.opening(replace(event, id=alert), zones)
        return entry

    def _update_if_due(self, now: int, key: str, entry: AlertLifecycle) -> AlertEvent | None:
        self._mark_muted(key, entry)
        return entry.send(now) if key not in self._held_until and entry.next_update <= now else None

    def _update_closed(self, event: AlertEvent) -> AlertEvent:
        """Keep the list of closed alerts in step with an event."""
        closed = self._state.closed
        if event.state is AlertState.CLOSE:
            closed[event.id] = event
        else:
            closed.pop(event.id, None)
        if len(closed) > _MAX_CLOSED:
            # Those marked false teach the detectors, so they outlast the others, in up to half of the list.
            others = [alert for alert, last in closed.items() if not last.is_marked_false]
            del closed[others[0] if len(others) > _MAX_CLOSED // 2 else next(iter(closed))]
        return event

    def _answer(self, alert: str, seq: int | None, note: Note[int]) -> list[AlertEvent]:
        entry = next((entry for entry in self._state.entries.values() if entry.event.id == alert), None)
        if entry is None:
            event = _annotated(self._state.closed[alert], note) if alert in self._state.closed else None
        elif note.action == "noted":
            event = entry.annotate(note)
        elif note.action == "unmarked_false":
            event = entry.undo_dismissal(note)
        else:
            event = entry.answer(note, seq)
        return [self._update_closed(event)] if event else []

    def _mute(self, now: int, mute: Mute) -> list[AlertEvent]:
        state = self._state
        seen: dict[str, Condition | None] = {}
        for active in list(state.mutes):
            if (active.mute.zone, active.mute.kind) == (mute.zone, mute.kind):
                seen |= active.seen
                state.mutes.remove(active)
        if not mute.seconds:
            return []
        state.mutes.append(_ActiveMute(mute, seen))
        events = []
        for key, entry in state.entries.items():
            is_named = entry.event.id == mute.alert
            is_in_scope = entry.is_open and _in_scope(mute, entry.present, entry.zones)
            if is_named or is_in_scope:
                seen[key] = entry.seen_at(mute.seq if is_named else None)
            if is_in_scope:
                entry.present = noted(entry.present, Note("muted", mute.by, now))
                self._mark_muted(key, entry)
                events.append(entry.send(now))
        return events

    def _test(self, now: int, action: RaiseTestAlert) -> AlertEvent:
        finding = Finding(
            key=f"test-{now}-{len(self._state.entries)}",
            kind=Kind.ANOMALY,
            severity=Severity.WARNING,
            message="TEST: this alert {place} only checks that alerts arrive, and needs no action.",
            zone=action.zone,
        )
        event = replace(first_event(self._site, finding, now), test=True)
        self._held_until[finding.key] = now + _HOLD
        return self._open(finding.key, noted(event, Note("raised_test", action.by, now)), []).event

    def _is_muted(self, key: str, event: AlertEvent, zones: list[str]) -> bool:
        return any(active.hides(key, event, zones) for active in self._state.mutes)

    def _mark_muted(self, key: str, entry: AlertLifecycle) -> None:
        if (muted := self._is_muted(key, entry.present, entry.zones)) != entry.present.muted:
            entry.present = replace(entry.present, muted=muted)


def _in_scope(mute: Mute, event: AlertEvent, zones: list[str]) -> bool:
    matches = mute.kind in (None, event.kind) and mute.zone in (None, *zones)
    return matches and not (event.is_critical_crush or event.test)


def _annotated(closed: AlertEvent, note: Note[int]) -> AlertEvent | None:
    """Another `close` for an incident that is over, or None if the note says nothing new."""
    is_new = {
        "acknowledged": not closed.acknowledged,
        "marked_false": not closed.is_marked_false,
        "unmarked_false": closed.is_marked_false,
        "noted": True,
    }[note.action]
    if not is_new:
        return None
    is_answered = closed.acknowledged or note.action != "noted"
    return replace(noted(closed, note), seq=closed.seq + 1, time=note.time, acknowledged=is_answered)
