"""Rewrite a state file of an earlier release in the present format."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from typing import Any

import msgspec
import numpy as np

from crowdtwin.base.records import to_json
from crowdtwin.ingest.times import DAY
from crowdtwin.twin.estimation.usage.columns import ColumnIds
from crowdtwin.twin.estimation.usage.log import is_over
from crowdtwin.twin.estimation.usage.table import BOOKING, QUARTER, QUARTER_SECONDS, UNTIMED, UsageTable
from crowdtwin.twin.service.store.database import TABLES_OF_FORMAT_2, Database, StateError, from_blob, to_blob
from crowdtwin.twin.service.store.operations import LoggedAction, action_write
from crowdtwin.twin.service.store.usage import UsageRow
from crowdtwin.twin.service.store.writer import Priority
from crowdtwin.twin.site.site import Site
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
def upgraded(database: Database, site: Site) -> Iterator[sqlite3.Connection]:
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
            _upgrade(connection, version, site)
            yield connection
    except sqlite3.OperationalError as error:  # such as a full disk, which is no damage
        raise StateError(f"{database.path} cannot be upgraded, and was left as it is: {error}") from error
    log.info("%s was upgraded from format %d to %d", database.path, version, FORMAT_VERSION)


def _upgrade(connection: sqlite3.Connection, version: int, site: Site) -> None:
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
        for table in TABLES_OF_FORMAT_2:
            connection.execute(table)
        _begin_action_log(connection)
        _begin_usage(connection, site)
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _begin_action_log(connection: sqlite3.Connection) -> None:
    """Format 1 kept of operators' actions only the notes on alerts."""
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


def _begin_usage(connection: sqlite3.Connection, site: Site) -> None:
    """Format 1 sampled each zone once a second, or less often for past counts (run -1), and no crossings.

    A quarter hour whose mean was over the present capacity counts as over throughout.
    """
    capacities = {zone.id: zone.capacity for zone in site.zones}
    for number, names in connection.execute("SELECT number, zones FROM zone_lists").fetchall():
        zones = tuple(msgspec.json.decode(names))
        capacity = np.array([capacities.get(zone) for zone in zones], float)
        ids = to_json(ColumnIds(zones=zones, wholes=(), storeys=(), places=()))
        query = (
            "SELECT time, run, sums FROM occupancy WHERE step = ? AND zone_list = ? ORDER BY time, run DESC"
        )
        steps = connection.execute(query, (QUARTER, number))
        for day, rows in groupby(steps, lambda row: row[0] // DAY):
            counts = np.zeros((BOOKING + 1, DAY // QUARTER, len(zones) + 1), np.float32)  # and the site's
            known, person_seconds, over, peak, _ = counts[..., :-1]
            for time, run, blob in rows:
                samples, _, people, _, _, most = from_blob(blob, np.ndarray)
                slot = time % DAY // QUARTER
                seconds = np.minimum(
                    samples * (QUARTER_SECONDS if run == -1 else 1), QUARTER_SECONDS - known[slot]
                )
                mean = people / np.maximum(samples, 1)
                known[slot] += seconds
                person_seconds[slot] += seconds * mean
                over[slot] += seconds * is_over(mean, capacity)
                peak[slot] = np.maximum(peak[slot], most)
            table = UsageTable(day * DAY, counts, np.zeros((UNTIMED + 1, DAY // QUARTER, 0), np.float32))
            for write in UsageRow.of(table, ids, is_exported=True).writes(Priority.HIGH):
                connection.execute(write.sql, write.values)
