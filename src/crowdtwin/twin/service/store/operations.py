"""The log of operators' actions, and what the routes have been told of the alerts."""

import sqlite3
from dataclasses import dataclass
from typing import Any

import msgspec

from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.service.store.database import Database
from crowdtwin.twin.service.store.writer import DatabaseWriter, Priority, Write

KEPT_ACTIONS = 200_000  # rows; chosen

_MAX_DETAILS = 10_000  # bytes, past which a list is logged as its length; chosen


@dataclass(frozen=True, kw_only=True)
class LoggedAction:
    time: int
    action: str
    by: str
    via: str | None  # None for one from a release that did not keep it
    details: dict[str, Any]  # the keys of its request

    @property
    def alert(self) -> str | None:
        return self.details.get("alert")


@dataclass(frozen=True, kw_only=True)
class ActionQuery:
    words: str = ""  # all of them, anywhere in its name, sender or details, in any letter case
    action: str | None = None
    by: str | None = None
    alert: str | None = None
    start: int = -NEVER
    end: int = NEVER
    before: int | None = None  # the number of an action, for those that came earlier
    limit: int


class ActionLog:
    def __init__(self, database: Database, writer: DatabaseWriter) -> None:
        self._database = database
        self._writer = writer

    def add(self, entry: LoggedAction) -> int:
        """Returns its ticket."""
        return self._writer.write(action_write(entry))

    def prune(self) -> None:
        delete = "DELETE FROM actions WHERE number <= (SELECT max(number) FROM actions) - ?"
        self._writer.write(Write(delete, (KEPT_ACTIONS,), Priority.CHECKPOINT))

    def find(self, search: ActionQuery) -> dict[int, LoggedAction]:
        """By number, newest first."""
        tests: list[tuple[str, object]] = [
            ("time >= ?", search.start),
            ("time <= ?", search.end),
            ("action = ?", search.action),
            ("sender = ?", search.by),
            ("alert = ?", search.alert),
            ("number < ?", search.before),
            *(("instr(words, ?)", word) for word in search.words.casefold().split()),
        ]
        conditions, values = zip(*(test for test in tests if test[1] is not None), strict=True)
        query = (
            f"SELECT number, time, action, sender, via, details FROM actions WHERE {' AND '.join(conditions)}"
        )
        with self._database.reading() as connection:
            rows = connection.execute(f"{query} ORDER BY number DESC LIMIT ?", (*values, search.limit))
            return {
                number: LoggedAction(
                    time=time, action=action, by=by, via=via, details=msgspec.json.decode(details)
                )
                for number, time, action, by, via, details in rows
            }


def action_write(entry: LoggedAction) -> Write:
    details = msgspec.json.encode(entry.details)
    if len(details) > _MAX_DETAILS:  # such as a whole timetable
        lengths = {
            key: f"{len(value):,} items" for key, value in entry.details.items() if isinstance(value, list)
        }
        details = msgspec.json.encode(entry.details | lengths)
    words = f"{entry.action} {entry.by} {details.decode()}".casefold()
    row = entry.time, entry.action, entry.by, entry.via, entry.alert, words, details
    return Write("INSERT INTO actions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)


class RoutedAlerts:
    """A row for each alert, so that an event costs the same however many are open."""

    def __init__(self, writer: DatabaseWriter) -> None:
        self._writer = writer
        self.loaded: dict[str, bytes] = {}  # as the last run left them

    def load(self, connection: sqlite3.Connection) -> None:
        self.loaded = dict(connection.execute("SELECT alert, state FROM routed"))

    def save(self, alert: str, state: bytes) -> None:
        self._writer.write(Write("REPLACE INTO routed VALUES (?, ?)", (alert, state)), key=("routed", alert))

    def delete(self, alert: str) -> None:
        self._writer.write(Write("DELETE FROM routed WHERE alert = ?", (alert,)), key=("routed", alert))
