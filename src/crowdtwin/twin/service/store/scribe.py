"""The one writer of a site's database. Asking it to write never waits for the disk."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from crowdtwin.twin.service.links.health import Link, LinkHealth
from crowdtwin.twin.service.runtime.inbox import BusyError
from crowdtwin.twin.service.store.database import Database
from crowdtwin.twin.service.workers import Workers

SPARED = 64 * 2**20  # bytes of the disk; with less free, metrics and history make way
RETRY_AFTER = 1.0  # s
THRIFT = 60.0  # s for which nothing spare is written, after the disk was found full

_MOST_WAITING = 20_000  # statements, while the disk refuses them
_LONGEST_WRITE = 120.0  # s, after which the disk counts as stuck


class Rank(IntEnum):
    """What a full disk gives up first."""

    SPARE = 0  # metrics, occupancy history and reviews
    CHECKPOINT = 1  # the journal stands in for it
    VITAL = 2  # waits until it can be written


class Write(NamedTuple):
    sql: str
    values: tuple[object, ...] = ()
    rank: Rank = Rank.VITAL


class NotKeptError(BusyError):
    """The twin has taken something that it cannot store, and therefore does not acknowledge."""


class Scribe:
    """Commits in the order of asking, so the file always holds all that was asked up to some moment.

    Each request gets a ticket. One thread commits, which is enough to outlive the process; another then
    syncs, to outlive a power cut. An alert thus never queues behind the sync of a count.
    """

    def __init__(self, database: Database) -> None:
        self._database, self._link = database, Link("state folder")
        self._link.health = replace(self._link.health, up=True)
        self.on_kept: list[Callable[[], None]] = []  # called when more has been synced
        self._lock = threading.RLock()
        self._asked, self._progressed = threading.Condition(self._lock), threading.Condition(self._lock)
        self._pending: dict[Hashable, Write] = {}
        self.ticket = self._committed = self._synced = self._dropped = 0
        self._commit_failure: str | None = None
        self._sync_failure: str | None = None
        self._shortage: str | None = None
        self._thrifty_until = self._next_look = 0.0
        self._is_committing = self._is_syncing = True

    def write(self, write: Write, key: Hashable = None) -> int:
        """Returns its ticket. It takes the place of a write with the same `key` that still waits."""
        with self._lock:
            self.ticket += 1
            key = self.ticket if key is None else key
            self._pending.pop(key, None)
            self._pending[key] = write
            self._asked.notify()
            return self.ticket

    def together(self) -> AbstractContextManager[object]:
        """What is written inside is one transaction."""
        return self._lock

    @property
    def failure(self) -> str | None:
        """Why nothing can be kept at present."""
        return self._commit_failure or self._sync_failure

    def is_kept(self, ticket: int) -> bool:
        return self._synced >= ticket

    def await_commit(self, ticket: int, patience: float) -> None:
        """Gives up at once while the disk fails."""
        with self._lock:
            self._progressed.wait_for(lambda: self._committed >= ticket or self._commit_failure, patience)

    def await_kept(self, ticket: int, patience: float) -> None:
        """Raises NotKeptError."""
        with self._lock:
            self._progressed.wait_for(lambda: self.is_kept(ticket) or self.failure, patience)
            if not self.is_kept(ticket):
                cause = self.failure or "the disk is too slow"
                raise NotKeptError(f"it has taken effect, but is not stored and may be lost: {cause}")

    def check_room(self) -> None:
        """Raises BusyError once too much waits for the disk."""
        if len(self._pending) > _MOST_WAITING:
            raise BusyError(f"too much waits to be stored: {self.failure or 'the disk is too slow'}")

    def health(self) -> LinkHealth:
        return replace(self._link.health, waiting=len(self._pending), dropped=self._dropped)

    @contextmanager
    def running(self, workers: Workers) -> Iterator[None]:
        """On leaving, what waits is tried once more."""
        with (
            closing(self._database.for_writing()) as connection,
            self._database.log_path.open("r+b", buffering=0) as log,
            workers.running("syncing", lambda: self._keep_syncing(log.fileno(), workers), self._stop_syncing),
            workers.running("storing", lambda: self._keep_committing(connection, workers), self._stop),
        ):
            yield

    def _stop(self) -> None:
        with self._lock:
            self._is_committing = False
            self._asked.notify()

    def _stop_syncing(self) -> None:
        with self._lock:
            self._is_syncing = False
            self._progressed.notify_all()

    def _keep_committing(self, connection: sqlite3.Connection, workers: Workers) -> None:
        is_last = False
        while not is_last:
            with self._lock:
                if self._commit_failure:
                    self._asked.wait_for(lambda: not self._is_committing, RETRY_AFTER)
                self._asked.wait_for(lambda: self._committed < self.ticket or not self._is_committing)
                batch, ticket, is_last = self._pending, self.ticket, not self._is_committing
                self._pending = {}
            with workers.busy(_LONGEST_WRITE):
                failure = self._commit(connection, batch)
            with self._lock:
                if failure:
                    older = {key: write for key, write in batch.items() if key not in self._pending}
                    self._pending = older | self._pending
                else:
                    self._committed = ticket
                self._commit_failure = failure
                self._report()
            with workers.busy(_LONGEST_WRITE):
                self._database.empty_log(connection, if_long=True)

    def _commit(self, connection: sqlite3.Connection, batch: dict[Hashable, Write]) -> str | None:
        """Write as much of the batch as fits, and take the rest out of it. Returns why nothing did."""
        self._look_at_disk(connection)
        for rank in list(Rank)[time.monotonic() < self._thrifty_until :]:
            for key in [key for key, write in batch.items() if write.rank < rank]:
                self._dropped += 1
                del batch[key]
            try:
                _transact(connection, batch.values())
            except sqlite3.DatabaseError as error:
                failure = f"{self._database.path} cannot be written to ({error})"
                self._make_room(connection, f"{self._database.path} could not take all ({error})")
            else:
                return None
        return failure

    def _look_at_disk(self, connection: sqlite3.Connection) -> None:
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + RETRY_AFTER
        if now >= self._thrifty_until:
            self._shortage = None
            with suppress(OSError):
                if shutil.disk_usage(self._database.path.parent).free < SPARED:
                    self._make_room(connection, f"under {SPARED // 2**20} MiB of the disk is free")

    def _make_room(self, connection: sqlite3.Connection, cause: str) -> None:
        """The pages of deleted rows are used again, whoever else fills the disk."""
        self._shortage = f"{cause}, so metrics and history are not being stored"
        self._thrifty_until = time.monotonic() + THRIFT
        self._database.empty_log(connection)
        with suppress(sqlite3.DatabaseError):
            connection.execute("DELETE FROM spool WHERE is_spare")

    def _keep_syncing(self, log: int, workers: Workers) -> None:
        is_last = False
        while not is_last:
            with self._lock:
                if self._sync_failure:
                    self._progressed.wait_for(lambda: not self._is_syncing, RETRY_AFTER)
                self._progressed.wait_for(lambda: self._synced < self._committed or not self._is_syncing)
                ticket, is_last = self._committed, not self._is_syncing
            try:
                with workers.busy(_LONGEST_WRITE):
                    os.fsync(log)
                self._synced, self._sync_failure = ticket, None
            except OSError as error:
                self._sync_failure = f"{self._database.path} cannot be synced ({error.strerror})"
            with self._lock:
                self._report()
            for listener in self.on_kept:
                listener()

    def _report(self) -> None:
        if problem := self.failure or self._shortage:
            self._link.fails(problem)
        elif not self._link.health.up:
            self._link.works()
        self._progressed.notify_all()


def _transact(connection: sqlite3.Connection, writes: Iterable[Write]) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for write in writes:
            connection.execute(write.sql, write.values)
