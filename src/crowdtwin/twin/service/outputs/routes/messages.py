"""Alerts in words for a phone: what and where in the title, then what to do, and the rest last."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

from crowdtwin.base.records import stored
from crowdtwin.ingest.times import SECOND, to_datetime
from crowdtwin.twin.alerts.events import AlertEvent, AlertState
from crowdtwin.twin.alerts.messages import alert_title, format_seconds, note_in_words
from crowdtwin.twin.service.outputs.routes.policy import Dispatch
from crowdtwin.twin.site.site import Site

Tone = Literal["critical", "warning", "info", "ended"]

# All chosen.
_NOTES_SHOWN = 3
_DIGEST_SHOWN = 10  # alerts

_BY_URGENCY: tuple[Tone, ...] = ("critical", "warning", "info", "ended")


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    content: bytes


@stored(title="title", text="text", tone="tone", alert="alert")
@dataclass(frozen=True, kw_only=True)
class RouteMessage:
    """Plain text."""

    title: str
    text: str
    tone: Tone = "info"
    alert: str | None = None  # the id of the alert that it tells of


def alert_message(site: Site, dispatch: Dispatch) -> RouteMessage:
    """It states its time, as it may arrive late."""
    event = dispatch.event
    has_ended = event.state is AlertState.CLOSE

    def clock(time: int) -> str:
        return f"{to_datetime(time, site.timezone):%H:%M}"

    lines = [f"At its worst: {event.message}" if has_ended and event.seconds_over is None else event.message]
    if event.advice and not has_ended:
        lines += event.advice.lines
    if dispatch.unanswered_for is not None:
        lines.append(f"Nobody has acknowledged it for {format_seconds(dispatch.unanswered_for / SECOND)}.")
    lines += [f"{clock(note.time)} {note.by}: {note_in_words(note)}" for note in event.notes[-_NOTES_SHOWN:]]
    at = to_datetime(event.time, site.timezone)
    since = "" if event.seq == 0 else f", open {'from' if has_ended else 'since'} {clock(event.opened)}"
    lines.append(f"{at:%a} {at.day} {at:%b %H:%M}{since}")
    label, tone = _label(dispatch)
    what = "this route works" if event.test else alert_title(event)
    return RouteMessage(
        title=_one_line(f"{label}: {what} ({site.display_names.site})"),
        text="\n".join(map(_one_line, lines)),
        tone=tone,
        alert=event.id,
    )


def digest(site: Site, messages: Sequence[RouteMessage]) -> RouteMessage:
    """One message for all that has queued up: the latest of each alert, the most urgent first."""
    latest = sorted(
        {one.alert: one for one in messages}.values(), key=lambda one: _BY_URGENCY.index(one.tone)
    )
    if len(latest) == 1:
        return latest[0]
    ending = f" ({_one_line(site.display_names.site)})"
    parts = [f"{one.title.removesuffix(ending)}\n{one.text}" for one in latest[:_DIGEST_SHOWN]]
    if len(latest) > _DIGEST_SHOWN:
        parts.append(f"And {len(latest) - _DIGEST_SHOWN:,} more: see the dashboard.")
    title = f"{latest[0].title} and {len(latest) - 1:,} more"
    return RouteMessage(title=title, text="\n\n".join(parts), tone=latest[0].tone)


def alert_link(dashboard: str, site: Site, alert: str | None) -> str:
    """The address of the site's own page, which opens on the alert if there is one."""
    parts = urlsplit(dashboard)
    query = dict(parse_qsl(parts.query)) | {"site": site.name} | ({"alert": alert} if alert else {})
    return parts._replace(query=urlencode(query)).geturl()


def _label(dispatch: Dispatch) -> tuple[str, Tone]:
    event: AlertEvent = dispatch.event
    tone: Tone = "critical" if event.severity == "critical" else "warning"
    severity = "CRITICAL" if tone == "critical" else "Warning"
    if event.test:
        return "Test", "info"
    if event.state is AlertState.CLOSE:
        return "Marked false" if event.is_marked_false else "Ended", "ended"
    if dispatch.unanswered_for is not None:
        return f"{severity}, unanswered", tone
    if dispatch.is_worse:
        return f"{severity}, worse", tone
    if dispatch.has_new_advice:
        return f"{severity}, advice", tone
    if event.acknowledged or event.muted:
        return f"{severity}, {'acknowledged' if event.acknowledged else 'muted'}", "info"
    return severity if dispatch.is_first else f"{severity}, still open", tone


def _one_line(text: str) -> str:
    """A name or a note can start no line of its own, which might pass for the twin's or for a header."""
    return " ".join("".join(one if one.isprintable() else " " for one in text).split())
