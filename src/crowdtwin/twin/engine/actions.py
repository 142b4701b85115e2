"""Validate actions against the site, and apply them to the situation."""

import math
from dataclasses import replace

from crowdtwin.ingest.errors import InputError, check_known, quoted
from crowdtwin.ingest.times import DAY
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.alerts.actions import LONGEST_MUTE, MAX_NOTE_LENGTH, AddNote, Mute, RaiseTestAlert
from crowdtwin.twin.sensors.validation import Validator
from crowdtwin.twin.site.lever_rules import place_fault
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.measures import lifted, with_measures
from crowdtwin.twin.state.situation import (
    Action,
    HeadCount,
    LiftMeasures,
    Mode,
    Schedule,
    ScheduleEntry,
    SetDoor,
    SetMode,
    Situation,
    TakeAdvice,
    TakeMeasure,
)

MAX_SCHEDULED_PEOPLE = 10_000_000  # chosen
MAX_SCHEDULE_ENTRIES = 100_000  # chosen; past that, the furthest ahead are dropped

_ENTRIES_KEPT = 2 * DAY  # after their end; chosen


def check_action(site: Site, action: Action) -> None:
    """Raise InputError for an action that does not fit the site. It is pure, so any thread may call it."""
    if isinstance(action, HeadCount | Mute | RaiseTestAlert):
        check_known("zone", action.zone, site.zone_ids)
    match action:
        case SetDoor():
            check_known("door", action.door, site.passage_ids)
            check_known("door state", action.state, [*Passage])
        case SetMode():
            check_known("mode", action.mode, [*Mode])
        case HeadCount() if fault := Validator(site).level_fault(action.zone, action.count):
            raise InputError(f"a head count of {action.count:g} is out of range: {fault}")
        case Mute() if not 0 <= action.seconds <= LONGEST_MUTE:
            raise InputError(
                f"a mute of {action.seconds:g} s is out of range: give 0 to {LONGEST_MUTE:.0f} s"
            )
        case AddNote() if not action.text.strip() or len(action.text) > MAX_NOTE_LENGTH:
            raise InputError(f"a note needs a `text` of 1 to {MAX_NOTE_LENGTH:,} characters")
        case TakeMeasure():
            action.check(site)
        case TakeAdvice():
            check_known("zone", action.option.zone, site.zone_ids)
        case LiftMeasures() if action.at is not None and (fault := place_fault(site, None, action.at)):
            raise InputError(fault)
        case Schedule():
            for entry in action.entries:
                _check_entry(site, entry)


def apply_action(situation: Situation, action: Action, now: int) -> Situation:
    """The situation after an action; the same object if nothing has changed."""
    match action:
        case SetMode() if action.mode != situation.mode:
            return replace(situation, mode=Mode(action.mode))
        case SetDoor() if action.state != situation.doors.get(action.door, "open"):
            doors = {**situation.doors, action.door: Passage(action.state)}
            return replace(situation, doors=doors, doors_changed_at=now)
        case TakeMeasure():
            return replace(situation, measures=with_measures(situation.measures, [action.from_now(now)], now))
        case TakeAdvice():
            new = [replace(one, start=max(one.start, now)) for one in action.option.measures if one.end > now]
            kept = situation.measures
            for place in action.option.lifts:
                kept = lifted(kept, place, now)
            return replace(situation, measures=with_measures(kept, new, now))
        case LiftMeasures():
            return replace(situation, measures=lifted(situation.measures, action.at, now))
        case Schedule():
            entries = {entry.id: entry for entry in (*situation.schedule, *action.entries)}
            gone = set(action.cancel)
            current = [
                entry
                for entry in entries.values()
                if entry.id not in gone and entry.end > now - _ENTRIES_KEPT
            ]
            return replace(
                situation,
                schedule=tuple(sorted(current, key=lambda entry: entry.start)[:MAX_SCHEDULE_ENTRIES]),
            )
    return situation


def restrict_to_site(site: Site, situation: Situation) -> Situation:
    """A stored situation, without what concerns doors and zones that the site no longer has."""
    doors = {None, *site.passage_ids}
    zones = {None, *site.zone_ids}
    return replace(
        situation,
        doors={door: state for door, state in situation.doors.items() if door in doors},
        schedule=tuple(entry for entry in situation.schedule if entry.door in doors and entry.zone in zones),
        measures=tuple(one for one in situation.measures if not place_fault(site, one.kind, one.at, one.to)),
    )


def _check_entry(site: Site, entry: ScheduleEntry) -> None:
    try:
        check_known("zone", entry.zone, site.zone_ids)
        check_known("door", entry.door, [door.id for door in site.doors])
        if entry.end < entry.start:
            raise InputError("it ends before it starts")
        if entry.people is not None and not (
            math.isfinite(entry.people) and 0 <= entry.people <= MAX_SCHEDULED_PEOPLE
        ):
            raise InputError(f"people is out of range: give 0 to {MAX_SCHEDULED_PEOPLE:,}")
    except InputError as error:
        raise InputError(f"schedule entry {quoted(entry.id)}: {error}") from None
