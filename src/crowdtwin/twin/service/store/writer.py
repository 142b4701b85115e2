"""The single writer of a site's database. A write is queued, and never waits for the disk."""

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

from crowdtwin.twin.service.links.health import LinkHealth, LinkMonitor
from crowdtwin.twin.service.store.database import Database
from crowdtwin.twin.service.workers import BusyError, Workers

# Chosen values.
MIN_FREE_BYTES = 64 * 2**20  # bytes of the disk; with less free, metrics and history make way
RETRY_AFTER = 1.0  # s
LOW_SPACE_PERIOD = 60.0  # s for which low-priority writes are dropped, after the disk was found full

# Chosen values.
_MAX_WAITING = 20_000  # statements, while the disk refuses them
_GATHERING = 0.002  # s from one commit to the next, once writes come several at a time
_WRITE_TIMEOUT = 120.0  # s, after which the disk counts as stuck


class Priority(IntEnum):
    """On a full disk, the lowest priority is dropped first."""

    LOW = 0  # metrics, occupancy history and reviews
    CHECKPOINT = 1  # the journal stands in for it
    HIGH = 2  # waits until it can be written


class Write(NamedTuple):
    sql: str
    values: tuple[object, ...] = ()
    priority: Priority = Priority.HIGH


class NotDurableError(BusyError):
    """The twin has taken something that it cannot store, and therefore does not acknowledge."""


class DatabaseWriter:
    """Commits in the order of asking, so the file always holds all that was asked up to some moment.

    Each request gets a ticket. One thread commits, which is enough to outlive the process; another then
    syncs, to outlive a power cut. An alert thus never queues behind the sync of a count.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._link = LinkMonitor("state folder")
        self._link.health = replace(self._link.health, up=True)
        self.on_durable: list[Callable[[], None]] = []  # called when more has been synced
        self._lock = threading.RLock()
        self._requested = threading.Condition(self._lock)
        self._progressed = threading.Condition(self._lock)
        self._pending: dict[Hashable, Write] = {}
        self.ticket = 0
        self._committed = 0
        self._synced = 0
        self._dropped = 0
        self._commit_failure: str | None = None
        self._sync_failure: str | None = None
        self._shortage: str | None = None
        self._low_space_until = 0.0
        self._next_space_check = 0.0
        self._is_committing = True
        self._is_syncing = True

    def write(self, write: Write, key: Hashable = None) -> int:
        """Returns its ticket. It takes the place of a write with the same `key` that still waits."""
        with self._lock:
            self.ticket += 1
            key = self.ticket if key is None else key
            self._pending.pop(key, None)
            self._pending[key] = write
            self._requested.notify()
            return self.ticket

    def transaction(self) -> AbstractContextManager[object]:
        """Writes that are queued inside it are committed together."""
        return self._lock

    @property
    def failure(self) -> str | None:
        """Why nothing can be kept at present."""
        return self._commit_failure or self._sync_failure

    def is_durable(self, ticket: int) -> bool:
        """Whether the write with this ticket has been synced, and so survives a power cut."""
        return self._synced >= ticket

    def await_commit(self, ticket: int, timeout: float) -> None:
        """Wait up to `timeout` seconds until the write is committed. Gives up while the disk fails."""
        with self._lock:
            self._progressed.wait_for(lambda: self._committed >= ticket or self._commit_failure, timeout)

    def await_durable(self, ticket: int, timeout: float) -> None:
        """Wait up to `timeout` seconds until the write is synced. Raises NotDurableError."""
        with self._lock:
            self._progressed.wait_for(lambda: self.is_durable(ticket) or self.failure, timeout)
            if not self.is_durable(ticket):
                cause = self.failure or "the disk is too slow"
                raise NotDurableError(f"it has taken effect, but is not stored and may be lost: {cause}")

    def check_room(self) -> None:
        """Raises BusyError once too much waits for the disk."""
        if len(self._pending) > _MAX_WAITING:
            raise BusyError(f"too much waits to be stored: {self.failure or 'the disk is too slow'}")

    def health(self) -> LinkHealth:
        return replace(self._link.health, waiting=len(self._pending), dropped=self._dropped)

    @contextmanager
    def running(self, workers: Workers) -> Iterator[None]:
        """On leaving, what waits is tried once more."""
        with (
            closing(self._database.for_writing()) as connection,
            self._database.log_path.open("r+b", buffering=0) as log,
            workers.running("syncing", lambda: self._sync_loop(log.fileno(), workers), self._stop_syncing),
            workers.running("storing", lambda: self._commit_loop(connection, workers), self._stop),
        ):
            yield

    def _stop(self) -> None:
        with self._lock:
            self._is_committing = False
            self._requested.notify()

    def _stop_syncing(self) -> None:
        with self._lock:
            self._is_syncing = False
            self._progressed.notify_all()

    def _commit_loop(self, connection: sqlite3.Connection, workers: Workers) -> None:
        is_last = False
        while not is_last:
            with self._lock:
                if self._commit_failure:
                    self._requested.wait_for(lambda: not self._is_committing, RETRY_AFTER)
                self._requested.wait_for(lambda: self._committed < self.ticket or not self._is_committing)
                batch = self._pending
                ticket = self.ticket
                is_last = not self._is_committing
                self._pending = {}
            began = time.monotonic()
            with workers.busy(_WRITE_TIMEOUT):
                failure = self._commit(connection, batch)
            with self._lock:
                if failure:
                    older = {key: write for key, write in batch.items() if key not in self._pending}
                    self._pending = older | self._pending
                else:
                    self._committed = ticket
                self._commit_failure = failure
                self._report()
            with workers.busy(_WRITE_TIMEOUT):
                self._database.empty_log(connection, if_long=True)
            if len(batch) > 1:
                time.sleep(max(began + _GATHERING - time.monotonic(), 0))

    def _commit(self, connection: sqlite3.Connection, batch: dict[Hashable, Write]) -> str | None:
        """Write as much of the batch as fits, and take the rest out of it. Returns why nothing did."""
        self._check_free_space(connection)
        for priority in list(Priority)[time.monotonic() < self._low_space_until :]:
            for key in [key for key, write in batch.items() if write.priority < priority]:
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

    def _check_free_space(self, connection: sqlite3.Connection) -> None:
        if (now := time.monotonic()) < self._next_space_check:
            return
        self._next_space_check = now + RETRY_AFTER
        if now >= self._low_space_until:
            self._shortage = None
            with suppress(OSError):
                if shutil.disk_usage(self._database.path.parent).free < MIN_FREE_BYTES:
                    self._make_room(connection, f"under {MIN_FREE_BYTES // 2**20} MiB of the disk is free")

    def _make_room(self, connection: sqlite3.Connection, cause: str) -> None:
        """The pages of deleted rows are used again, whoever else fills the disk."""
        self._shortage = f"{cause}, so metrics and history are not being stored"
        self._low_space_until = time.monotonic() + LOW_SPACE_PERIOD
        self._database.empty_log(connection)
        with suppress(sqlite3.DatabaseError):
            connection.execute("DELETE FROM spool WHERE is_spare")

    def _sync_loop(self, log: int, workers: Workers) -> None:
        is_last = False
        while not is_last:
            with self._lock:
                if self._sync_failure:
                    self._progressed.wait_for(lambda: not self._is_syncing, RETRY_AFTER)
                self._progressed.wait_for(lambda: self._synced < self._committed or not self._is_syncing)
                ticket = self._committed
                is_last = not self._is_syncing
            try:
                with workers.busy(_WRITE_TIMEOUT):
                    os.fsync(log)
                self._synced = ticket
                self._sync_failure = None
            except OSError as error:
                self._sync_failure = f"{self._database.path} cannot be synced ({error.strerror})"
            with self._lock:
                self._report()
            for listener in self.on_durable:
                listener()

    def _report(self) -> None:
        if problem := self.failure or self._shortage:
            self._link.mark_down(problem)
        elif not self._link.health.up:
            self._link.mark_up()
        self._progressed.notify_all()


def _transact(connection: sqlite3.Connection, writes: Iterable[Write]) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for write in writes:
            connection.execute(write.sql, write.values)
