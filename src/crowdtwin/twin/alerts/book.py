"""One incident is one alert, which opens, updates and closes."""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from crowdtwin.base.records import packed, stored, unpacked
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.findings import Finding, Kind, Severity
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND, microseconds
from crowdtwin.twin.alerts.actions import Acknowledge, AlertAction, MarkFalse, Mute, RaiseTestAlert
from crowdtwin.twin.alerts.events import AlertEvent, AlertState, Note
from crowdtwin.twin.alerts.wording import first_event, zones_of
from crowdtwin.twin.site.site import Site

_REPEAT = MINUTE  # for a critical alert that nobody has acknowledged
_QUIET = 10 * SECOND  # between two updates that change neither kind nor severity
_MOVED = 5.0  # m
_GROWN = 1.5  # times as many people, or as few
_HOLD = 30 * SECOND  # that a test alert lasts, and that one from memory waits to be found again
_CLOSED_KEPT = 200  # which can still be acknowledged or marked false
_NOTES_KEPT = 20


@stored(event="event", zones="zones", held_until="held_until")
@dataclass
class _Entry:
    event: AlertEvent
    zones: list[str]
    held_until: int | None = -NEVER  # open without a finding until then; None: from the next review on


@stored(open="open", closed="closed", dismissed="dismissed", mutes="mutes")
@dataclass
class _Pages:
    """All that outlives a restart. Alerts are keyed by their finding."""

    open: dict[str, _Entry] = field(default_factory=dict)
    closed: dict[str, AlertEvent] = field(default_factory=dict)  # by id
    dismissed: set[str] = field(default_factory=set)
    mutes: list[Mute] = field(default_factory=list)


class AlertBook:
    def __init__(self, site: Site, memory: StateDict) -> None:
        self._site = site
        self._pages = unpacked(memory["book"], _Pages) if "book" in memory else _Pages()
        self._places: dict[str, tuple[float, float]] = {}
        self._followed: dict[str, Finding] = {}
        self._dismissals_held_until: int | None = None
        for entry in self._pages.open.values():
            entry.held_until = None

    @property
    def open(self) -> tuple[AlertEvent, ...]:
        return tuple(entry.event for entry in self._pages.open.values())

    @property
    def recently_closed(self) -> tuple[AlertEvent, ...]:
        return tuple(self._pages.closed.values())

    @property
    def mutes(self) -> tuple[Mute, ...]:
        return tuple(self._pages.mutes)

    @property
    def places(self) -> Mapping[str, tuple[float, float]]:
        """Where in the plane each open alert now is, by its id."""
        return self._places

    @property
    def next_due(self) -> int:
        entries = self._pages.open.values()
        repeats = (entry.event.time + _REPEAT for entry in entries if self._repeats(entry))
        holds = (entry.held_until for entry in entries if entry.held_until not in (None, -NEVER))
        return min([NEVER, *repeats, *filter(None, holds), *map(_end_of, self._pages.mutes)])

    def review(self, now: int, findings: Iterable[Finding]) -> list[AlertEvent]:
        """Make the alerts match all that the detectors now find, and repeat those that are due."""
        found, pages = {finding.key: finding for finding in findings}, self._pages
        pages.mutes = [mute for mute in pages.mutes if _end_of(mute) > now]
        if self._dismissals_held_until is None:  # the detectors have yet to find again what was marked false
            self._dismissals_held_until = now + _HOLD if pages.dismissed else now
        if now >= self._dismissals_held_until:
            pages.dismissed &= found.keys()
        # An open alert changes only when its detector has looked again, whatever else woke the engine.
        fresh = [
            new for key, new in found.items() if key not in pages.open or new is not self._followed.get(key)
        ]
        events, self._followed = [event for new in fresh for event in self._follow(now, new)], found
        for key, entry in list(pages.open.items()):
            if entry.held_until is None:
                entry.held_until = now + _HOLD
            if key not in found and entry.held_until <= now:
                events.append(self._close(now, key))
            elif self._repeats(entry) and entry.event.time + _REPEAT <= now:
                events.append(self._update(now, entry, entry.event))
        self._places = {
            pages.open[key].event.id: f.place for key, f in found.items() if f.place and key in pages.open
        }
        return events

    def act(self, now: int, action: AlertAction) -> list[AlertEvent]:
        match action:
            case Acknowledge():
                return self._annotate(now, action.alert, Note("acknowledged", action.by, now))
            case MarkFalse():
                return self._annotate(now, action.alert, Note("marked_false", action.by, now))
            case Mute():
                return self._mute(now, action)
            case RaiseTestAlert():
                return [self._test(now, action)]
        raise TypeError(action)

    def state_dict(self) -> StateDict:
        return {"book": packed(self._pages)}

    def _follow(self, now: int, finding: Finding) -> Iterator[AlertEvent]:
        latest = _Entry(first_event(self._site, finding, now, ""), zones_of(self._site, finding))
        entry, hidden = self._pages.open.get(finding.key), self._is_muted(latest)
        if entry is None:
            if not hidden and (finding.key not in self._pages.dismissed or latest.event.is_critical_crush):
                yield self._open(now, finding.key, latest)
            return
        known, new, entry.zones, entry.held_until = entry.event, latest.event, latest.zones, -NEVER
        renamed = (known.kind, known.severity) != (new.kind, new.severity)
        if not hidden and (renamed or (now >= known.time + _QUIET and _differs(known, new))):
            worse = new.severity is Severity.CRITICAL and renamed
            kept = replace(
                new, opened=known.opened, notes=known.notes, acknowledged=known.acknowledged and not worse
            )
            yield self._update(now, entry, kept)

    def _open(self, now: int, key: str, entry: _Entry) -> AlertEvent:
        entry.event = replace(entry.event, id=f"{now}-{zlib.crc32(key.encode()):08x}")
        self._pages.open[key] = entry
        return entry.event

    def _update(self, now: int, entry: _Entry, event: AlertEvent) -> AlertEvent:
        entry.event = replace(
            event, id=entry.event.id, seq=entry.event.seq + 1, state=AlertState.UPDATE, time=now
        )
        return entry.event

    def _close(self, now: int, key: str) -> AlertEvent:
        return self._file(now, self._pages.open.pop(key).event)

    def _file(self, now: int, event: AlertEvent) -> AlertEvent:
        closed = self._pages.closed
        closed[event.id] = last = replace(event, seq=event.seq + 1, state=AlertState.CLOSE, time=now)
        if len(closed) > _CLOSED_KEPT:
            del closed[next(iter(closed))]
        return last

    def _annotate(self, now: int, alert: str, note: Note[int]) -> list[AlertEvent]:
        for key, entry in self._pages.open.items():
            if entry.event.id == alert:
                entry.event = replace(_noted(entry.event, note), acknowledged=True)
                if note.action == "acknowledged" or entry.event.is_critical_crush:
                    return [self._update(now, entry, entry.event)]
                self._pages.dismissed.add(key)
                return [self._close(now, key)]
        closed = self._pages.closed.get(alert)
        return [self._file(now, replace(_noted(closed, note), acknowledged=True))] if closed else []

    def _mute(self, now: int, mute: Mute) -> list[AlertEvent]:
        others = [known for known in self._pages.mutes if (known.zone, known.kind) != (mute.zone, mute.kind)]
        self._pages.mutes = [*others, mute]
        muted = [entry for entry in self._pages.open.values() if mute.seconds and _hides(mute, entry)]
        return [self._update(now, entry, _noted(entry.event, Note("muted", mute.by, now))) for entry in muted]

    def _test(self, now: int, action: RaiseTestAlert) -> AlertEvent:
        message = "TEST: this alert {place} only checks that alerts arrive, and needs no action."
        finding = Finding(
            key="", kind=Kind.ANOMALY, severity=Severity.WARNING, message=message, zone=action.zone
        )
        event = _noted(
            replace(first_event(self._site, finding, now, ""), test=True), Note("raised_test", action.by, now)
        )
        return self._open(now, f"test-{now}-{len(self._pages.open)}", _Entry(event, [], now + _HOLD))

    def _is_muted(self, entry: _Entry) -> bool:
        return any(_hides(mute, entry) for mute in self._pages.mutes)

    def _repeats(self, entry: _Entry) -> bool:
        unanswered = entry.event.severity is Severity.CRITICAL and not entry.event.acknowledged
        return unanswered and entry.held_until is not None and not self._is_muted(entry)


def _end_of(mute: Mute) -> int:
    return mute.received + microseconds(mute.seconds)


def _hides(mute: Mute, entry: _Entry) -> bool:
    matches = mute.kind in (None, entry.event.kind) and mute.zone in (None, *entry.zones)
    return matches and not (entry.event.is_critical_crush or entry.event.test)


def _noted(event: AlertEvent, note: Note[int]) -> AlertEvent:
    return replace(event, notes=(*event.notes, note)[-_NOTES_KEPT:])


def _differs(known: AlertEvent, new: AlertEvent) -> bool:
    """Whether an operator would want to hear of the change."""
    if known.people is None or new.people is None:
        return known.message != new.message
    moved = math.hypot((known.x or 0) - (new.x or 0), (known.y or 0) - (new.y or 0))
    return moved > _MOVED or max(known.people, new.people) > _GROWN * min(known.people, new.people) + 2
