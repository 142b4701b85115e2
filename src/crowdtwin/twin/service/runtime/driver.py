"""The thread that owns the engine, and what other threads may ask of it."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TypeVar

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.advice.job import AdviceResult
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.engine import Engine, Input
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.service.runtime.clock import WallClock
from crowdtwin.twin.service.runtime.inbox import Inbox, InboxBatch
from crowdtwin.twin.service.runtime.load import LoadShedder, is_frame
from crowdtwin.twin.service.workers import BusyError, Workers
from crowdtwin.twin.site.site import Site

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

# Chosen values.
_BUSY_SNAPSHOTS = SECOND // 10  # between snapshots while the twin changes
_IDLE_SNAPSHOTS = SECOND
_SNAPSHOTS_PER_PERSON = 5  # µs between them, where that is longer: a crowd of 100,000 gets two a second
_BATCH_INTERVAL = SECOND // 50  # from one batch of frames to the next: many cameras then share a wake-up
_COUNT_INTERVAL = SECOND // 200  # likewise for counts, once they come several at a time
_BATCH_TIMEOUT = 60.0  # s, after which the engine counts as stuck


class Driver:
    """Runs an engine on the wall clock."""

    def __init__(self, site: Site, clock: WallClock | None = None) -> None:
        self.site = site
        self.clock = clock or WallClock()
        self.inbox = Inbox()
        # These are called on the engine's thread, so they must never block.
        self.listeners: list[Callable[[Engine, Sequence[AlertEvent]], None]] = []
        self.taps: list[Callable[[Engine, Sequence[Input]], None]] = []  # before each batch
        self.shedder = LoadShedder(site.name)
        self.inputs_taken = 0
        self._has_changed = False
        self._is_prepared = False
        self._logged_as_slow: set[str] = set()

    def latest(self) -> Snapshot:
        """A recent snapshot, at no cost to the engine."""
        return self._snapshot

    def latest_if_any(self) -> Snapshot | None:
        return self._snapshot if self._is_prepared else None

    def current(self) -> Snapshot:
        """A snapshot that shows all that was put in the inbox before this call."""
        return self.ask(lambda engine: self._refresh(engine) if self._has_changed else self._snapshot)

    def ask(self, question: Callable[[Engine], Answer]) -> Answer:
        """Call `question` on the engine's thread, after all earlier input. It must be a quick read."""
        answer: Future[Answer] = Future()
        self.inbox.ask((question, answer))
        return answer.result()

    def prepare(self, engine: Engine) -> None:
        """Take the first snapshot, so that `latest` has an answer before `run` is called."""
        self._advance(engine, self.clock())
        self._refresh(engine)
        self._is_prepared = True

    def run(self, engine: Engine, workers: Workers) -> None:
        """Drive the engine until the inbox is closed and empty."""
        batch = InboxBatch()
        try:
            while not batch.is_last:
                wake = min(engine.next_due, self._snapshot_due)
                batch = self.inbox.take(max(wake - self.clock(), 0) / SECOND)
                began = self.clock()
                with workers.busy(_BATCH_TIMEOUT):
                    self._work(engine, batch)
                if any(map(is_frame, batch.items)):
                    time.sleep(max(began + _BATCH_INTERVAL - self.clock(), 0) / SECOND)
                elif len(batch.items) > 1:
                    time.sleep(max(began + _COUNT_INTERVAL - self.clock(), 0) / SECOND)
        finally:
            self.inbox.close()
            for _, answer in batch.questions + self.inbox.take(0).questions:
                if not answer.done():
                    answer.set_exception(BusyError("the twin has stopped"))

    def _work(self, engine: Engine, batch: InboxBatch) -> None:
        items = self.shedder.admit(batch.items, self.clock())
        for tap in self.taps:
            tap(engine, items)
        for item in items:
            engine.submit(item)
            self.inputs_taken += not isinstance(item, Forecast | AdviceResult)
            self._has_changed = True
        now = self.clock()
        # One moment at a time, so that an alert does not wait for the rest of a backlog.
        while (due := engine.next_due) <= now:
            self._advance(engine, max(due, engine.now))
            self._has_changed = True
        self._advance(engine, now)
        if now >= self._snapshot_due:
            self._refresh(engine)
        self.shedder.done(items, self.clock())
        for question, answer in batch.questions:
            try:
                answer.set_result(question(engine))
            except Exception as error:
                answer.set_exception(error)

    def _advance(self, engine: Engine, now: int) -> None:
        if events := engine.advance(now):
            for listener in self.listeners:
                listener(engine, events)

    def _refresh(self, engine: Engine) -> Snapshot:
        self._snapshot = engine.snapshot()
        self._has_changed = False
        for source in self._snapshot.checks_off.keys() - self._logged_as_slow:
            self._logged_as_slow.add(source)
            log.warning("%s: %s", self.site.name, self._snapshot.checks_off[source])
        return self._snapshot

    @property
    def _snapshot_due(self) -> int:
        people = self._snapshot.people
        busy = max(_BUSY_SNAPSHOTS, _SNAPSHOTS_PER_PERSON * len(people.key) if people else 0)
        return self._snapshot.time + (min(busy, _IDLE_SNAPSHOTS) if self._has_changed else _IDLE_SNAPSHOTS)
