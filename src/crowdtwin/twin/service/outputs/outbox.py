"""The interface of an output, and ordered at-least-once delivery to a server that may be down."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Protocol

from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.service.links.health import LinkHealth, LinkMonitor
from crowdtwin.twin.service.store.spool import Spool, Spooled
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.state.failures import Bulkhead

log = logging.getLogger(__name__)

# Chosen values.
_FIRST_RETRY_DELAY = 0.25  # s
_MAX_RETRY_DELAY = 2.0  # s
_COMMIT_TIMEOUT = 1.0  # s, after which an item goes out although it is not stored
_DRAIN_TIMEOUT = 3.0  # s for which delivery goes on when stopping
_BAD_CONTENT = (400, 413, 422)  # the same request would be refused again


class DeliveryError(Exception):
    """The text is logged and served, so it must hold no secret."""

    def __init__(self, problem: str, status: int | None = None) -> None:
        super().__init__(problem)
        self.is_final = status in _BAD_CONTENT


class Outbox:
    """An item stays in the spool until `send` has returned for it."""

    def __init__(
        self,
        spool: Spool,
        send: Callable[[list[bytes]], None],
        *,
        batch: int,
        max_retry_delay: float = _MAX_RETRY_DELAY,
    ) -> None:
        self.spool = spool
        self._send = send
        self._batch = batch
        self._max_retry_delay = max_retry_delay
        self._link = LinkMonitor(spool.name)
        self._refused = 0
        self._wakeup = threading.Event()
        self._retry = threading.Event()
        self._rewinding = threading.Event()
        self._closed_at = math.inf

    @property
    def is_past_deadline(self) -> bool:
        return time.monotonic() > self._closed_at + _DRAIN_TIMEOUT

    def put(self, item: bytes) -> None:
        self.spool.put(item)
        self._wakeup.set()

    def try_now(self, send: Callable[[], None]) -> str | None:
        """Send something past the spool, and return the problem, if any. What waits is then tried too."""
        try:
            send()
        except DeliveryError as error:
            self._link.mark_down(str(error))
            return f"{self.spool.name}: {error}"
        self._link.mark_up()
        self._wakeup.set()
        return None

    def send_again(self) -> None:
        """The server may have lost what it took lately."""
        for event in (self._rewinding, self._retry, self._wakeup):
            event.set()

    def await_commit(self) -> None:
        """Were an alert sent first, the run after a crash could give its `seq` to another event."""
        self.spool.writer.await_commit(self.spool.ticket, _COMMIT_TIMEOUT)

    def health(self) -> LinkHealth:
        spool = self.spool
        health = self._link.health
        if spool.is_full:
            cause = f", as {health.problem}" if health.problem else ""
            health = replace(health, up=False, problem=f"the spool is full and drops its oldest items{cause}")
        return replace(health, waiting=len(spool), dropped=spool.dropped + self._refused)

    def running(self, workers: Workers) -> AbstractContextManager[None]:
        name = self.spool.name
        return workers.running(name, lambda: self._run(workers.bulkhead(name)), self._close)

    def _run(self, bulkhead: Bulkhead) -> None:
        """Deliver until closed, and then briefly while the server answers. The rest stays spooled."""
        pause = _FIRST_RETRY_DELAY
        while not self.is_past_deadline:
            self._wakeup.clear()
            self._retry.clear()
            is_closed = self._closed_at < math.inf
            if self._rewinding.is_set():
                self._rewinding.clear()
                self.spool.rewind()
            lingering = self.spool.forget_sent()
            batch = self.spool.first(self._batch)
            if batch and self._deliver(batch, bulkhead):
                pause = _FIRST_RETRY_DELAY
            elif is_closed:
                break
            elif not batch:
                self._wakeup.wait(lingering)
            else:
                self._retry.wait(min(pause, _MAX_RETRY_DELAY))
                if pause > _MAX_RETRY_DELAY:  # a new item does not wait for a long pause to end
                    self._wakeup.wait(pause - _MAX_RETRY_DELAY)
                pause = min(2 * pause, self._max_retry_delay)
        self.spool.forget_sent()
        if waiting := len(self.spool):
            log.warning("%s: stopped with %d items undelivered", self.spool.name, waiting)

    def _close(self) -> None:
        self._closed_at = time.monotonic()
        self._retry.set()
        self._wakeup.set()

    def _deliver(self, batch: list[Spooled], bulkhead: Bulkhead) -> bool:
        """False if the batch should be tried again."""
        self.await_commit()
        try:
            self._send([one.item for one in batch])
            self._link.mark_up()
            bulkhead.succeeded()
        except DeliveryError as error:
            self._link.mark_down(str(error))
            if not error.is_final:
                return False
            self._refused += len(batch)
        except Exception as error:
            bulkhead.failed(error)
            return False
        self.spool.sent(batch)
        return True


class Output(Protocol):
    """A destination for alerts and figures."""

    name: str

    def announce(self, event: AlertEvent) -> None:
        """Take an alert event, also before `running`. The engine's thread calls this: never block."""

    def running(self) -> AbstractContextManager[None]:
        """Deliver while entered. The server need not be there."""

    def health(self) -> list[LinkHealth]: ...
