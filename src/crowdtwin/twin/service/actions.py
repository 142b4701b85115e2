"""Operators' actions, in the same JSON by HTTP and by MQTT.

An action is declared once, as a dataclass of the engine. Its request body is derived from that class.
"""

import logging
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from crowdtwin.ingest.columns import MAX_NAME_LENGTH
from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.schedules import default_end
from crowdtwin.ingest.times import TimeForm, parse_time
from crowdtwin.twin.alerts.actions import (
    MAX_NOTE_LENGTH,
    Acknowledge,
    AddNote,
    MarkFalse,
    Mute,
    RaiseTestAlert,
    UnmarkFalse,
)
from crowdtwin.twin.engine.actions import check_action
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.estimation.camera_moves.monitor import moved_key
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.schema import Name, RequestBody, body_model
from crowdtwin.twin.service.store.operations import LoggedAction
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.advice import AdviceOption
from crowdtwin.twin.state.situation import (
    AcceptView,
    Action,
    HeadCount,
    LiftMeasures,
    Schedule,
    ScheduleEntry,
    SetDoor,
    SetMode,
    TakeAdvice,
    TakeMeasure,
)

log = logging.getLogger(__name__)

# By the name of their path and topic. A new entry here gets both.
ACTIONS: dict[str, type[Action]] = {
    "mode": SetMode,
    "door": SetDoor,
    "head-count": HeadCount,
    "accept-view": AcceptView,
    "schedule": Schedule,
    "take-advice": TakeAdvice,
    "take-measure": TakeMeasure,
    "lift-measures": LiftMeasures,
    "acknowledge": Acknowledge,
    "mark-false": MarkFalse,
    "unmark-false": UnmarkFalse,
    "note": AddNote,
    "mute": Mute,
    "test-alert": RaiseTestAlert,
}
_MAX_TESTS = 100  # test alerts open at once; chosen

Sender = Annotated[str, Field(max_length=MAX_NAME_LENGTH, description="Who says so.")]
Time = Annotated[float | str, Field(description="Seconds since the epoch, or ISO 8601.")]


@dataclass(frozen=True)
class Confirmation:
    """An action that the twin has taken: which, who asked for it, and when."""

    action: str
    by: str
    time: float | str


class EntryChange(RequestBody):
    """A new entry, or the keys that change in a known one. An entry that is moved keeps its length."""

    id: Annotated[str, Field(min_length=1, max_length=500)]
    start: Time | None = None
    end: Time | None = None
    kind: Name = "event"
    title: Annotated[str, Field(max_length=500)] = ""
    zone: Name | None = None
    door: Name | None = None
    people: float | None = None

    def applied(self, site: Site, entry: ScheduleEntry | None) -> ScheduleEntry:
        if self.start is None and entry is None:
            raise ValueError("it is not in the schedule, so it needs a `start`")
        entry = entry or ScheduleEntry(id=self.id, start=0, end=0)
        start = entry.start if self.start is None else parse_time(str(self.start), site.timezone)
        end = (
            start + entry.end - entry.start if self.end is None else parse_time(str(self.end), site.timezone)
        )
        if end == start:
            end = default_end(
                self.kind if "kind" in self.model_fields_set else entry.kind, start, site.timezone
            )
        given: dict[str, Any] = self.model_dump(exclude_unset=True) | {"start": start, "end": end}
        return replace(entry, **given)


# A field's type in a request, where it differs from the dataclass's.
_REQUEST_TYPES: dict[object, object] = {
    "by": Sender,
    "seq": Annotated[
        int | None,
        Field(
            ge=0, description="Of the event that was seen; by default the latest. Nothing worse is covered."
        ),
    ],
    "text": Annotated[str, Field(min_length=1, max_length=MAX_NOTE_LENGTH)],
    (TakeAdvice, "option"): Annotated[Name, Field(description="The `id` of one of the alert's options.")],
    (Mute, "seconds"): Annotated[float, Field(description="0 lifts the mute of the same zone and kind.")],
    "entries": tuple[EntryChange, ...],
}


BODIES = {name: body_model(kind, _REQUEST_TYPES) for name, kind in ACTIONS.items()}


def submit_action(pipeline: InputPipeline, name: str, body: RequestBody, *, via: str) -> Confirmation:
    """Check an action against the twin's state, and return once it is applied and stored.

    Args:
        pipeline: of the site's twin.
        name: a key of `ACTIONS`.
        body: an instance of `BODIES[name]`.
        via: how it came, which stands in for `by` when the sender gave no name.

    Raises:
        InputError: it does not fit the site or its present state.
        BusyError: the twin has stopped, or cannot store it.
    """
    driver = pipeline.driver
    values = dict(body)
    values |= {"by": values["by"] or via, "received": driver.clock()}
    snapshot = driver.current()
    if ACTIONS[name] is Schedule:
        values["entries"] = _changed_entries(driver.site, snapshot, values["entries"], values["cancel"])
    if ACTIONS[name] is TakeAdvice:
        values["option"] = _offered_option(snapshot, values["alert"], values["option"])
    action = ACTIONS[name](**values)
    _check_against_alerts(action, snapshot)
    check_action(driver.site, action)
    log.info("%r by %s: %s %.300r", action.by, via, name, body.model_dump(mode="json", exclude={"by"}))
    details = body.model_dump(mode="json", exclude={"by"}, exclude_unset=True, exclude_none=True)
    pipeline.act(
        action, LoggedAction(time=action.received, action=name, by=action.by, via=via, details=details)
    )
    return Confirmation(name, action.by, TimeForm(driver.site.timezone)(action.received))


def log_action(pipeline: InputPipeline, name: str, details: dict[str, Any], *, by: str, via: str) -> None:
    """Log what an operator did that is no input of the engine."""
    entry = LoggedAction(time=pipeline.driver.clock(), action=name, by=by or via, via=via, details=details)
    pipeline.actions.add(entry)


def _changed_entries(
    site: Site, snapshot: Snapshot, changes: tuple[EntryChange, ...], cancel: tuple[str, ...]
) -> tuple[ScheduleEntry, ...]:
    """The whole entries that result from the changes. Raises InputError, also for an unknown id."""
    schedule = {entry.id: entry for entry in snapshot.situation.schedule}
    for change in changes:
        try:
            schedule[change.id] = change.applied(site, schedule.get(change.id))
        except ValueError as error:
            raise InputError(f"entry {quoted(change.id)}: {error}") from None
    if unknown := [name for name in cancel if name not in schedule]:
        raise InputError(f"entry {quoted(unknown[0])} is not in the schedule")
    return tuple(schedule[change.id] for change in changes)


def _offered_option(snapshot: Snapshot, alert: str, option: str) -> AdviceOption[int]:
    """An option of the alert as it is now, or as its latest event had it. Raises InputError."""
    _check_event(alert, None, snapshot)
    for event in (*snapshot.alerts, *snapshot.sent_alerts):
        for offered in event.advice.options if event.id == alert and event.advice else ():
            if offered.id == option:
                return offered
    raise InputError(f"alert {quoted(alert)} does not offer the option {quoted(option)} now: see its advice")


def _check_against_alerts(action: Action, snapshot: Snapshot) -> None:
    match action:
        case Acknowledge() | MarkFalse() | Mute() if action.alert is not None:
            _check_event(action.alert, action.seq, snapshot)
        case UnmarkFalse() | AddNote():
            _check_event(action.alert, None, snapshot)
        case Mute() if action.seq is not None:
            raise InputError("`seq` needs the `alert` that it belongs to")
        case AcceptView() if all(fault.key != moved_key(action.source) for fault in snapshot.faults):
            raise InputError(f"no camera {quoted(action.source)} is known to have been moved")
        case RaiseTestAlert() if sum(alert.test for alert in snapshot.alerts) >= _MAX_TESTS:
            raise InputError(f"{_MAX_TESTS} test alerts are open: wait until one closes")


def _check_event(alert: str, seq: int | None, snapshot: Snapshot) -> None:
    latest = next((event for event in (*snapshot.alerts, *snapshot.closed_alerts) if event.id == alert), None)
    if latest is None:
        raise InputError(f"no open or recently closed alert has the id {quoted(alert)}")
    if seq is not None and seq > latest.seq:
        raise InputError(f"alert {quoted(alert)} has no event {seq}: its latest is {latest.seq}")
