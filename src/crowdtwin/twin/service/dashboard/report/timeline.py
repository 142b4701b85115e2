"""The alerts' turns, their advice and the operators' actions, in one order of time."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from crowdtwin.twin.alerts.conditions import Condition
from crowdtwin.twin.alerts.events import AlertEvent, AlertState, Note
from crowdtwin.twin.alerts.messages import alert_title, format_seconds, note_in_words
from crowdtwin.twin.service.dashboard.report.record import IncidentRecord, Record
from crowdtwin.twin.service.store.operations import LoggedAction
from crowdtwin.twin.site.display_names import DisplayNames

# These are shown by the notes that they leave, which also say what came of them.
_NOTED = ("acknowledge", "mark-false", "unmark-false", "note")


class TimelineRow(NamedTuple):
    time: int
    look: Literal["critical", "warning", "ended", "advice", "operator"]
    label: str
    about: str  # the alert, where a report has several
    lines: list[str]


def timeline(record: Record, names: DisplayNames) -> list[TimelineRow]:
    """Repeats, and updates that only restate a figure, are left out."""
    titles = {one.latest.id: "" if record.subject else alert_title(one.latest) for one in record.incidents}
    rows = [row for incident in record.incidents for row in _alert_rows(incident, titles[incident.latest.id])]
    advice = (event.advice for one in record.incidents for event in one.events if event.advice)
    options = {option.id: option.text for one in advice for option in one.options}
    rows += [
        TimelineRow(
            one.time, "operator", one.by, titles.get(one.alert or "", ""), [_in_words(one, names, options)]
        )
        for one in record.actions
        if one.action not in _NOTED or one.alert not in titles
    ]
    shown = (row for row in rows if record.subject or record.start <= row.time <= record.end)
    return sorted(shown, key=lambda row: row.time)


def _alert_rows(incident: IncidentRecord, about: str) -> Iterator[TimelineRow]:
    shown: AlertEvent | None = None
    notes: set[Note[int]] = set()
    gist = None
    for event in incident.events:
        for note in event.notes:
            if note not in notes and note.action not in ("muted", "raised_test"):
                yield TimelineRow(note.time, "operator", note.by, about, [note_in_words(note)])
        notes.update(event.notes)
        if label := _turn(shown, event):
            shown = event
            has_ended = event.state is AlertState.CLOSE
            look: Literal["critical", "warning"] = "critical" if event.severity == "critical" else "warning"
            yield TimelineRow(event.time, "ended" if has_ended else look, label, about, [event.message])
        if event.advice and event.advice.gist != gist:
            gist = event.advice.gist
            yield TimelineRow(event.time, "advice", "Advice", about, event.advice.lines)


def _turn(before: AlertEvent | None, event: AlertEvent) -> str | None:
    """What an event has changed since the last that was shown, if it is worth a row."""
    severity = event.severity.capitalize()
    if event.state is AlertState.CLOSE:
        return None if before and before.state is AlertState.CLOSE else "Ended"
    if before is None or before.state is AlertState.CLOSE or before.severity is not event.severity:
        return severity
    if bool(before.evidence) != bool(event.evidence):
        return severity if event.evidence else "Unknown"
    return None if Condition.of(before).covers(Condition.of(event)) else "Worse"


def _in_words(entry: LoggedAction, names: DisplayNames, options: Mapping[str, str]) -> str:
    """`options` has the text of each option that was advised, by its id."""

    def shown(key: str, value: object) -> str:
        if key in ("seconds", "after") and isinstance(value, int | float):
            return f"{'for' if key == 'seconds' else key} {format_seconds(value)}"
        if key in ("zone", "door", "at", "to") and isinstance(value, str):
            value = names.zone(value) if key == "zone" else names.door(value)
        if key == "option" and isinstance(value, str) and value in options:
            return options[value]
        if isinstance(value, bool):
            return key.replace("_", " ") if value else f"not {key.replace('_', ' ')}"
        if isinstance(value, list):
            value = ", ".join(str(one.get("id") if isinstance(one, dict) else one) for one in value)
        if isinstance(value, dict):
            value = value.get("text", value)
        name = "" if key == entry.action else f"{key.replace('_', ' ')} "
        return f"{name}{value:g}" if isinstance(value, float) else f"{name}{value}"

    details = {
        key: value for key, value in entry.details.items() if key not in ("alert", "seq") and value != []
    }
    name = entry.action.replace("-", " ").capitalize()
    return f"{name}{': ' * bool(details)}{', '.join(shown(*pair) for pair in details.items())}"
