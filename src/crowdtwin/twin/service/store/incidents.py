"""The history of alerts: each incident, its events and its review."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from crowdtwin.base.records import from_json, to_json
from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.alerts.events import AlertEvent, AlertState
from crowdtwin.twin.alerts.reviews import ReviewFrame
from crowdtwin.twin.service.store.database import Database, from_blob, to_blob
from crowdtwin.twin.service.store.writer import DatabaseWriter, Priority, Write

# Chosen values.
# Bounds are counts and not ages, so that a clock that jumps ahead erases nothing.
KEPT = {"incidents": 50_000, "events": 200_000, "reviews": 10_000}  # rows; a review has one a frame

_UPSERT = """
    INSERT INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
        closed = iif(excluded.closed IS NULL, NULL, coalesce(closed, excluded.closed)), kind = excluded.kind,
        worst = min(worst, excluded.worst), zone = excluded.zone, words = excluded.words,
        event = excluded.event
"""  # "critical" sorts before "warning"; an alert that was marked false may open again


class StoredIncident(NamedTuple):
    latest: AlertEvent
    worst: Severity
    closed: int | None


@dataclass(frozen=True, kw_only=True)
class IncidentQuery:
    """Incidents that were open at some time from `start` to `end`."""

    words: str = ""  # all of them, anywhere in the text and in any letter case
    kind: Kind | None = None
    worst: Severity | None = None
    zone: str | None = None
    start: int = -NEVER
    end: int = NEVER
    before: str | None = None  # the id of an incident, for those that opened earlier
    limit: int


class IncidentLog:
    def __init__(self, database: Database, writer: DatabaseWriter) -> None:
        self._database = database
        self._writer = writer
        self._stored_reviews: Mapping[str, tuple[ReviewFrame, ...]] = {}

    def add(self, event: AlertEvent) -> None:
        content = to_json(event)
        closed = event.time if event.state is AlertState.CLOSE else None
        notes = (f"{note.action} {note.by} {note.text}" for note in event.notes)
        zone = event.zone or "", event.zone_name or ""
        words = " ".join([event.id, event.kind, *zone, event.message, *notes]).casefold()
        row = event.id, event.opened, closed, event.kind.value, event.severity.value, event.zone, words
        self._writer.write(Write(_UPSERT, (*row, content)))
        self._writer.write(Write("REPLACE INTO events VALUES (?, ?, ?)", (event.id, event.seq, content)))

    def follow_reviews(self, reviews: Mapping[str, tuple[ReviewFrame, ...]]) -> None:
        """Store the frames that are new, and delete those that the engine has thinned out."""
        before = self._stored_reviews
        self._stored_reviews = reviews
        for alert, frames in reviews.items():
            if frames is before.get(alert):
                continue
            stored = {frame.time for frame in before.get(alert, ())}
            for frame in frames:
                if frame.time not in stored:
                    row = alert, frame.time, to_blob(frame)
                    self._writer.write(Write("REPLACE INTO reviews VALUES (?, ?, ?)", row, Priority.LOW))
            for time in stored.difference(frame.time for frame in frames):
                delete = "DELETE FROM reviews WHERE incident = ? AND time = ?"
                self._writer.write(Write(delete, (alert, time), Priority.LOW))

    def prune(self) -> None:
        for table, rows in KEPT.items():
            delete = f"DELETE FROM {table} WHERE rowid <= "
            delete += f"(SELECT rowid FROM {table} ORDER BY rowid DESC LIMIT 1 OFFSET {rows})"
            delete += " AND closed IS NOT NULL" if table == "incidents" else ""
            self._writer.write(Write(delete, (), Priority.CHECKPOINT))

    def find(self, search: IncidentQuery) -> list[StoredIncident]:
        """Newest first."""
        tests: list[tuple[str, object]] = [
            ("opened <= ?", search.end),
            (f"coalesce(closed, {NEVER}) >= ?", search.start),
            ("kind = ?", search.kind),
            ("worst = ?", search.worst),
            ("zone = ?", search.zone),
            ("(opened, id) < (SELECT opened, id FROM incidents WHERE id = ?)", search.before),
            *(("instr(words, ?)", word) for word in search.words.casefold().split()),
        ]
        conditions, values = zip(*(test for test in tests if test[1] is not None), strict=True)
        query = f"SELECT event, worst, closed FROM incidents WHERE {' AND '.join(conditions)} "
        with self._database.reading() as connection:
            rows = connection.execute(
                f"{query} ORDER BY opened DESC, id DESC LIMIT ?", (*values, search.limit)
            )
            return [
                StoredIncident(decode_event(event), Severity(worst), closed) for event, worst, closed in rows
            ]

    def knows(self, alert: str) -> bool:
        with self._database.reading() as connection:
            return bool(connection.execute("SELECT 1 FROM incidents WHERE id = ?", (alert,)).fetchone())

    def events(self, alert: str, limit: int) -> list[AlertEvent]:
        """The latest so many, oldest first."""
        query = "SELECT event FROM events WHERE incident = ? ORDER BY seq DESC LIMIT ?"
        with self._database.reading() as connection:
            return [decode_event(event) for (event,) in connection.execute(query, (alert, limit))][::-1]

    def review(self, alert: str, live: tuple[ReviewFrame, ...] = ()) -> list[ReviewFrame]:
        """The stored frames, with the `live` ones, of which the last may not be stored yet."""
        frames = {frame.time: frame for frame in live}
        query = "SELECT time, frame FROM reviews WHERE incident = ?"
        with self._database.reading() as connection:
            for time, blob in connection.execute(query, (alert,)):
                if time not in frames:
                    frames[time] = from_blob(blob, ReviewFrame)
        return [frames[time] for time in sorted(frames)]


def decode_event(event: bytes) -> AlertEvent:
    return from_json(event, AlertEvent)
