"""Rewrite a state file of an earlier release in the present format."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import msgspec

from crowdtwin.twin.service.store.database import TABLES_OF_FORMAT_2, Database, StateError, from_blob, to_blob
from crowdtwin.twin.service.store.operations import LoggedAction, action_write
from crowdtwin.twin.state.migrations.upgrade import (
    FORMAT_VERSION,
    upgrade_alert_event,
    upgrade_journal_entry,
    upgrade_memory,
)

log = logging.getLogger(__name__)

_ACTION_OF_NOTE = {
    "acknowledged": "acknowledge",
    "marked_false": "mark-false",
    "muted": "mute",
    "raised_test": "test-alert",
}


@contextmanager
def upgraded(database: Database) -> Iterator[sqlite3.Connection]:
    """A view of the state in the present format.

    The upgrade is one transaction, which commits only once the caller has read the result. After a crash
    or an error the file is as it was, and the release that wrote it can still open it.
    """
    with database.reading() as connection:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version == FORMAT_VERSION:
            yield connection
            return
    try:
        with closing(sqlite3.connect(database.path, isolation_level=None)) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            _upgrade(connection, version)
            yield connection
    except sqlite3.OperationalError as error:  # such as a full disk, which is no damage
        raise StateError(f"{database.path} cannot be upgraded, and was left as it is: {error}") from error
    log.info("%s was upgraded from format %d to %d", database.path, version, FORMAT_VERSION)


def _upgrade(connection: sqlite3.Connection, version: int) -> None:
    def entry(blob: bytes) -> bytes:
        return to_blob(upgrade_journal_entry(from_blob(blob, dict[str, Any]), version))

    def event(blob: bytes) -> bytes:
        return msgspec.json.encode(upgrade_alert_event(msgspec.json.decode(blob), version))

    rows = connection.execute("DELETE FROM memory RETURNING section, arrays").fetchall()
    sections = upgrade_memory({name: from_blob(arrays, dict[str, Any]) for name, arrays in rows}, version)
    connection.executemany(
        "INSERT INTO memory VALUES (?, ?)", [(name, to_blob(arrays)) for name, arrays in sections.items()]
    )
    for table, column, upgrade in (
        ("journal", "entry", entry),
        ("incidents", "event", event),
        ("events", "event", event),
    ):
        for row, blob in connection.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
            connection.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (upgrade(blob), row))
    if version == 1:
        _begin_action_log(connection)
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _begin_action_log(connection: sqlite3.Connection) -> None:
    """Format 1 kept of operators' actions only the notes on alerts."""
    for table in TABLES_OF_FORMAT_2:
        connection.execute(table)
    notes = sorted(
        (note["time"], _ACTION_OF_NOTE[note["action"]], note["by"], alert)
        for alert, event in connection.execute("SELECT id, event FROM incidents").fetchall()
        for note in msgspec.json.decode(event)["notes"]
    )
    for time, action, by, alert in notes:
        write = action_write(
            LoggedAction(time=time, action=action, by=by, via=None, details={"alert": alert})
        )
        connection.execute(write.sql, write.values)
