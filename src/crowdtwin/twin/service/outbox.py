"""Deliver items in order to a server that may be away."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Generic, TypeVar

from crowdtwin.twin.service.health import Link, LinkHealth
from crowdtwin.twin.service.workers import Workers

log = logging.getLogger(__name__)

Item = TypeVar("Item")

ALERTS_KEPT = 50_000  # events for each output whose server is away
_FIRST_RETRY, _LONGEST_RETRY = 0.25, 2.0  # s
_BAD_CONTENT = (400, 413, 422)  # the same request would be refused again


class DeliveryError(Exception):
    """The text is logged and served, so it must hold no secret."""

    def __init__(self, problem: str, status: int | None = None) -> None:
        super().__init__(problem)
        self.is_final = status in _BAD_CONTENT


class Outbox(Generic[Item]):
    """Keeps items until `send` has returned for them. Past its capacity, the oldest are dropped."""

    def __init__(self, name: str, send: Callable[[list[Item]], None], *, capacity: int, batch: int) -> None:
        self.name, self._send, self._capacity, self._batch = name, send, capacity, batch
        self._link, self._changed = Link(name), threading.Condition()
        self._waiting: deque[Item] = deque()
        self._sending: list[Item] = []
        self._dropped, self._is_closed, self._is_overflowing = 0, False, False

    def put(self, items: Iterable[Item]) -> None:
        with self._changed:
            self._waiting.extend(items)
            if len(self._waiting) > self._capacity and not self._is_overflowing:
                log.error("%s: the buffer is full, so its oldest items are being dropped", self.name)
                self._is_overflowing = True
            while len(self._waiting) > self._capacity:
                self._waiting.popleft()
                self._dropped += 1
            self._changed.notify()

    def health(self) -> LinkHealth:
        waiting = len(self._waiting) + len(self._sending)
        return replace(self._link.health, waiting=waiting, dropped=self._dropped)

    def running(self, workers: Workers) -> AbstractContextManager[None]:
        return workers.running(self.name, self._run, self._close)

    def _run(self) -> None:
        """Deliver until closed, and then for as long as the server answers."""
        pause = _FIRST_RETRY
        while self._load():
            is_last_chance = self._is_closed
            if self._deliver():
                pause = _FIRST_RETRY
            elif is_last_chance:
                log.warning("%s: stopped with %d items undelivered", self.name, self.health().waiting)
                return
            else:
                with self._changed:
                    self._changed.wait_for(lambda: self._is_closed, pause)
                pause = min(2 * pause, _LONGEST_RETRY)

    def _close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def _load(self) -> bool:
        """Wait until there is a batch to send. False once closed and empty."""
        with self._changed:
            self._changed.wait_for(lambda: self._sending or self._waiting or self._is_closed)
            if not self._sending:
                self._sending = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._batch))]
                self._is_overflowing &= bool(self._waiting)
            return bool(self._sending)

    def _deliver(self) -> bool:
        """False if the batch should be tried again."""
        try:
            self._send(self._sending)
            self._link.works()
        except DeliveryError as error:
            self._link.fails(str(error))
            if not error.is_final:
                return False
            with self._changed:
                self._dropped += len(self._sending)
        self._sending = []
        return True
