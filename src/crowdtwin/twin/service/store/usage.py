"""The history of usage: counts, time over capacity, bookings and crossings, by the quarter hour.

A row holds some slots of one day in UTC, and the rows of a slot add up. So a late count is one more row, and
nothing is read in order to write. What was counted is stored in the transaction of the checkpoint that covers
it: after a crash it is either here or in the journal. A day's rows are later merged into one, which a report
reads with one decompression.
"""

import sqlite3
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crowdtwin.base.arrays import Floats, Indices, Numbers
from crowdtwin.base.records import from_json, to_json
from crowdtwin.ingest.times import DAY, NEVER, SECOND
from crowdtwin.twin.estimation.usage.columns import ColumnIds, UsageColumns
from crowdtwin.twin.estimation.usage.log import CountLog
from crowdtwin.twin.estimation.usage.table import (
    ENTERED,
    QUARTER,
    QUARTER_SECONDS,
    UNTIMED,
    WATCHED,
    UsageTable,
    merged,
    tables_of,
)
from crowdtwin.twin.service.store.database import Database, from_blob, to_blob
from crowdtwin.twin.service.store.writer import DatabaseWriter, Priority, Write
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import ScheduleEntry

# Chosen values.
KEPT_DAYS = 1830  # five years
_MAX_ROWS = 60  # of the latest day, before they are merged
_DAYS_MERGED_AT_ONCE = 50
_COMMIT_TIMEOUT = 10.0  # s

# A list of columns is looked up by its content, which a rename changes.
_ADD_COLUMNS = "INSERT INTO usage_columns (ids) SELECT ?1 WHERE ?1 NOT IN (SELECT ids FROM usage_columns)"
_ADD_ROW = "INSERT INTO usage VALUES (NULL, ?, ?, ?, (SELECT number FROM usage_columns WHERE ids = ?), ?, ?)"
_ADD_DATED = "INSERT OR IGNORE INTO calendar VALUES (?, ?, ?, ?)"


class UsageRow(NamedTuple):
    """A table as it is stored."""

    start: int
    end: int
    ids: bytes  # ColumnIds as JSON
    arrays: bytes
    is_exported: bool = False  # to InfluxDB

    @classmethod
    def of(cls, table: UsageTable, ids: bytes, *, is_exported: bool = False) -> "UsageRow":
        layers = {"counts": [*map(_narrowed, table.counts)], "places": [*map(_narrowed, table.places)]}
        return cls(table.start, table.end, ids, to_blob(layers), is_exported)

    def table(self) -> UsageTable:
        """In its own columns."""
        layers = from_blob(self.arrays, dict[str, list[Any]])
        return UsageTable(self.start, *(np.array(layers[key], np.float32) for key in ("counts", "places")))

    def writes(self, priority: Priority) -> tuple[Write, Write]:
        values = self.start // DAY, self.start, self.end, self.ids, self.is_exported, self.arrays
        return Write(_ADD_COLUMNS, (self.ids,), priority), Write(_ADD_ROW, values, priority)


class UsageReader:
    """The stored usage at one moment, in the columns that the site has now.

    Args:
        connection: within a transaction.
        columns: of the site.
        unsaved: tables that the file does not have yet.
        dated: likewise, closures and kinds of day.
    """

    def __init__(
        self,
        connection: sqlite3.Connection,
        columns: UsageColumns,
        unsaved: Sequence[UsageTable] = (),
        dated: Iterable[ScheduleEntry] = (),
    ) -> None:
        self.columns = columns
        self._connection = connection
        self.unsaved = unsaved
        self._dated = tuple(dated)
        self._ids = to_json(columns.ids)
        self._lists: dict[int, bytes] = dict(connection.execute("SELECT number, ids FROM usage_columns"))
        self._matches: dict[bytes, tuple[Indices, Indices]] = {}

    def span(self) -> tuple[int, int] | None:
        """From the first slot with anything in it to the end of the last."""
        first, last = self._connection.execute(
            "SELECT (SELECT start FROM usage ORDER BY day, start LIMIT 1), "
            "(SELECT end FROM usage ORDER BY day DESC, end DESC LIMIT 1)"
        ).fetchone()
        spans = [(table.start, table.end) for table in self.unsaved] + [(first, last)] * (first is not None)
        return (min(start for start, _ in spans), max(end for _, end in spans)) if spans else None

    def dated(self) -> list[ScheduleEntry]:
        """The closures and kinds of day that the schedule had at their time."""
        rows = self._connection.execute("SELECT start, end, kind, zone FROM calendar")
        stored = (
            ScheduleEntry(id="", start=start, end=end, kind=kind, zone=zone or None)
            for start, end, kind, zone in rows
        )
        return [*stored, *self._dated]

    def tables(self, start: int, end: int) -> Iterator[UsageTable]:
        """In order, one for each day in UTC that has anything from `start` up to `end`. Change none."""
        days = "SELECT DISTINCT day FROM usage WHERE day BETWEEN ? AND ?"
        stored = {day for (day,) in self._connection.execute(days, (start // DAY, (end - 1) // DAY))}
        for day in sorted(stored | {table.day for table in self.unsaved}):
            rows = self.rows(day, start, end).values() if day in stored else ()
            unsaved = (one for one in self.unsaved if one.day == day and one.start < end and one.end > start)
            if tables := [*map(self.fitted, rows), *unsaved]:
                yield merged(tables).between(start, end)

    def flows(self, places: Sequence[int], edges: Sequence[int]) -> tuple[Numbers, Numbers, Numbers]:
        """The share that was watched, and the people in and out, as [step, place].

        The people are NaN where there is nothing. `edges` are multiples of a quarter hour.
        """
        sums = np.zeros((UNTIMED, len(edges) - 1, len(places)))
        for table in self.tables(edges[0], edges[-1]):
            cells = table.places[:UNTIMED, :, places]
            cells[WATCHED] = cells[WATCHED].clip(max=QUARTER_SECONDS)
            steps = np.searchsorted(edges, range(table.start, table.end, QUARTER), "right") - 1
            firsts = np.flatnonzero(np.diff(steps, prepend=-1))
            sums[:, steps[firsts]] += np.add.reduceat(cells, firsts, axis=1, dtype=float)
        entered, left = np.where(sums.any(axis=0), sums[ENTERED:], np.nan)
        return sums[WATCHED] / (np.diff(edges)[:, None] / SECOND), entered, left

    def rows(self, day: int, start: int = -NEVER, end: int = NEVER) -> dict[int, UsageRow]:
        """By number, those of a day that have anything from `start` up to `end`."""
        found = self._connection.execute(
            "SELECT number, start, end, columns, arrays, is_exported FROM usage "
            "WHERE day = ? AND end > ? AND start < ?",
            (day, start, end),
        )
        return {
            number: UsageRow(first, last, self._lists[columns], arrays, bool(is_exported))
            for number, first, last, columns, arrays, is_exported in found
        }

    def unexported(self) -> dict[int, tuple[int, int]]:
        """By number, the spans of the rows that InfluxDB lacks of the latest day that has any."""
        found = self._connection.execute(
            "SELECT number, start, end FROM usage WHERE NOT is_exported "
            "AND day = (SELECT max(day) FROM usage WHERE NOT is_exported)"
        )
        return {number: (start, end) for number, start, end in found}

    def fitted(self, row: UsageRow) -> UsageTable:
        """A row's table in the present columns."""
        stored = row.table()
        if row.ids == self._ids:
            return stored
        table = UsageTable.empty(row.start, row.end, self.columns)
        counts, places = self.present_columns(row.ids)
        table.counts[..., counts[counts >= 0]] = stored.counts[..., counts >= 0]
        table.places[..., places[places >= 0]] = stored.places[..., places >= 0]
        return table

    def present_columns(self, ids: bytes) -> tuple[Indices, Indices]:
        """For each stored column of counts, and of places, the present one; -1 where there is none."""
        if ids not in self._matches:
            stored = from_json(ids, ColumnIds)
            now = self.columns.ids
            self._matches[ids] = _indices(stored.counts, now.counts), _indices(stored.places, now.places)
        return self._matches[ids]


class UsageLog:
    """Any thread may use it."""

    def __init__(self, database: Database, writer: DatabaseWriter, site: Site) -> None:
        self.source: Callable[[], CountLog] | None = None  # takes from a running engine what it has noted
        self.lock = threading.RLock()  # hold it from taking a log for a checkpoint until it is saved
        self._database = database
        self._writer = writer
        self._site = site
        self._logs: deque[CountLog] = deque()
        self._unsaved: list[UsageTable] = []
        self._dated: set[ScheduleEntry] = set()
        self._ticket = 0

    @cached_property
    def columns(self) -> UsageColumns:
        return UsageColumns(self._site)

    def add(self, log: CountLog) -> None:
        """It never waits. The log is stored with the next checkpoint."""
        self._logs.append(log)

    def withdraw(self, day: int) -> list[UsageTable]:
        """Take out what has not been saved of a day, to store it some other way."""
        with self.lock:
            taken = [table for table in self._unsaved if table.day == day]
            self._unsaved = [table for table in self._unsaved if table.day != day]
        return taken

    @contextmanager
    def saving(self, priority: Priority = Priority.CHECKPOINT) -> Iterator[list[Write]]:
        """Yields what stores all that has been added. Queue it inside, with the checkpoint that covers it."""
        with self.lock:
            self._reduce()
            ids = to_json(self.columns.ids)
            rows = (UsageRow.of(table, ids) for table in self._unsaved)
            yield [
                *(write for row in rows for write in row.writes(priority)),
                *dated_writes(self._dated, priority),
            ]
            self._unsaved = []
            self._dated = set()
            self._ticket = self._writer.ticket

    @contextmanager
    def reading(self) -> Iterator[UsageReader]:
        """All that has been counted so far, each person once."""
        with ExitStack() as stack:
            with self.lock:
                if self.source:
                    self.add(self.source())
                self._reduce()
                self._writer.await_commit(self._ticket, _COMMIT_TIMEOUT)
                connection = stack.enter_context(self._database.reading())
                reader = UsageReader(connection, self.columns, tuple(self._unsaved), self._dated)
            yield reader

    def mark_exported(self, rows: Iterable[int]) -> None:
        for number in rows:
            self._ticket = self._writer.write(
                Write("UPDATE usage SET is_exported = 1 WHERE number = ?", (number,))
            )

    def compact(self) -> None:
        """Merge the rows of each day, and delete the oldest days."""
        query = """
            SELECT day FROM usage GROUP BY day
            HAVING count(*) > count(DISTINCT columns) AND (count(*) > ? OR day < (SELECT max(day) FROM usage))
            ORDER BY day DESC LIMIT ?
        """
        # By rows and not by age, so that a clock that jumps ahead erases nothing.
        prune = """
            DELETE FROM usage WHERE day NOT IN (SELECT day FROM usage GROUP BY day ORDER BY day DESC LIMIT ?)
        """
        self._writer.await_commit(self._writer.ticket, _COMMIT_TIMEOUT)
        if self._writer.failure:  # an earlier merge may still wait, and its rows would be added twice
            return
        with self._database.reading() as connection:
            reader = UsageReader(connection, self.columns)
            for (day,) in connection.execute(query, (_MAX_ROWS, _DAYS_MERGED_AT_ONCE)).fetchall():
                writes = list(_merging(reader.rows(day)))
                with self._writer.transaction():
                    for write in writes:
                        self._writer.write(write)
        self._writer.write(Write(prune, (KEPT_DAYS,), Priority.CHECKPOINT))

    def _reduce(self) -> None:
        by_day: dict[int, list[UsageTable]] = defaultdict(list)
        for table in self._unsaved:
            by_day[table.day].append(table)
        while self._logs:
            log = self._logs.popleft()
            self._dated.update(log.dated)
            for table in tables_of(log, self.columns):
                by_day[table.day].append(table)
        self._unsaved = [*map(merged, by_day.values())]


def dated_writes(entries: Iterable[ScheduleEntry], priority: Priority) -> list[Write]:
    return [Write(_ADD_DATED, (one.start, one.end, one.kind, one.zone or ""), priority) for one in entries]


def deletion(number: int, priority: Priority) -> Write:
    return Write("DELETE FROM usage WHERE number = ?", (number,), priority)


def _merging(rows: dict[int, UsageRow]) -> Iterator[Write]:
    """Only rows of the same columns are merged, so a zone that is taken out for a while loses nothing."""
    for ids in {row.ids for row in rows.values()}:
        alike = {number: row for number, row in rows.items() if row.ids == ids}
        is_exported = all(row.is_exported for row in alike.values())
        table = merged([row.table() for row in alike.values()])
        yield from UsageRow.of(table, ids, is_exported=is_exported).writes(Priority.LOW)
        yield from (deletion(number, Priority.LOW) for number in alike)


def _narrowed(layer: Floats) -> Any:
    """Most layers hold small whole numbers, and unpack several times faster as such."""
    if layer.min(initial=0) < 0 or (layer != layer.round()).any():
        return layer
    return layer.astype(np.min_scalar_type(int(layer.max(initial=0))))


def _indices(stored: Sequence[object], present: Sequence[object]) -> Indices:
    index = {name: at for at, name in enumerate(present)}
    return np.array([index.get(name, -1) for name in stored], np.intp)
