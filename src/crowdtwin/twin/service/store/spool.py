"""What waits for one output: a bounded queue, with a copy in the database."""

import logging
import sqlite3
import threading
import time
from collections import deque
from itertools import islice
from typing import NamedTuple

from crowdtwin.twin.service.store.writer import DatabaseWriter, Priority, Write

log = logging.getLogger(__name__)

CAPACITY = 32 * 2**20  # bytes; chosen

_MAX_BATCH_BYTES = 100_000  # bytes; chosen


class Spooled(NamedTuple):
    number: int
    item: bytes


class Spool:
    """Past its capacity the oldest items are dropped. Delivery goes on from memory when the disk fails.

    An item that has been sent is held for `linger` seconds more, in which `rewind` makes it wait again.
    """

    def __init__(self, name: str, writer: DatabaseWriter, *, priority: Priority, linger: float = 0.0) -> None:
        self.name = name
        self.writer = writer
        self._priority = priority
        self._linger = linger
        self._lock = threading.Lock()
        self._waiting: deque[Spooled] = deque()
        self._sent: deque[tuple[float, Spooled]] = deque()
        self._next_number = 0
        self._size = 0
        self.dropped = 0
        self.ticket = 0  # of the latest item's write
        self.is_full = False

    def __len__(self) -> int:
        return len(self._waiting)

    def items(self) -> set[bytes]:
        """Those that wait, and those that linger."""
        with self._lock:
            return {one.item for one in self._waiting} | {one.item for _, one in self._sent}

    def load(self, connection: sqlite3.Connection) -> None:
        """Take up what an earlier run left."""
        rows = "SELECT number, item FROM spool WHERE output = ? ORDER BY number"
        for number, item in connection.execute(rows, (self.name,)):
            self._waiting.append(Spooled(number, item))
            self._next_number = number + 1
            self._size = self._size + len(item)

    def put(self, item: bytes) -> None:
        with self.writer.transaction(), self._lock:
            number = self._next_number
            self._next_number = self._next_number + 1
            row = self.name, number, self._priority is Priority.LOW, item
            self.ticket = self.writer.write(
                Write("INSERT INTO spool VALUES (?, ?, ?, ?)", row, self._priority)
            )
            self._waiting.append(Spooled(number, item))
            self._size += len(item)
            while self._size > CAPACITY:
                self._drop_oldest()

    def first(self, limit: int) -> list[Spooled]:
        """Up to `limit` of the oldest waiting items. They stay until they are passed to `sent`."""
        with self._lock:
            batch = []
            size = 0
            for one in islice(self._waiting, limit):
                if size < _MAX_BATCH_BYTES:
                    batch.append(one)
                    size += len(one.item)
            return batch

    def sent(self, batch: list[Spooled]) -> None:
        with self._lock:
            while self._waiting and self._waiting[0].number <= batch[-1].number:
                self._sent.append((time.monotonic(), self._waiting.popleft()))
            self.is_full = False

    def rewind(self) -> None:
        with self._lock:
            while self._sent:
                self._waiting.appendleft(self._sent.pop()[1])

    def forget_sent(self, *, lingering_too: bool = False) -> float | None:
        """Returns the seconds until more can be forgotten, or None if nothing lingers."""
        with self.writer.transaction(), self._lock:
            before = time.monotonic() - (0 if lingering_too else self._linger)
            while self._sent and self._sent[0][0] <= before:
                self._forget(self._sent.popleft()[1])
            return self._sent[0][0] - before if self._sent else None

    def _drop_oldest(self) -> None:
        if self._sent:
            self._forget(self._sent.popleft()[1])
            return
        if not self.is_full:
            log.error("%s: the spool is full, so its oldest items are being dropped", self.name)
        self.is_full = True
        self.dropped = self.dropped + 1
        self._forget(self._waiting.popleft())

    def _forget(self, oldest: Spooled) -> None:
        self._size -= len(oldest.item)
        delete = Write("DELETE FROM spool WHERE output = ? AND number <= ?", (self.name, oldest.number))
        self.writer.write(delete, key=("spool", self.name))
