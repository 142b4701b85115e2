"""Put a running twin's alerts, memory and history into its store."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.outputs.output import Output
from crowdtwin.twin.service.runtime.intake import Intake
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.state.memory import Memory

SAVE_EVERY = 60.0  # s between checkpoints
MOST_UNSAVED = 5_000  # inputs in the journal, which a start has to work through
SAMPLE_EVERY = 1.0  # s

_RAREST_SAVE = 600.0  # s
_SAVING_RATE = 50_000  # bytes a second: a large memory is saved less often, to spare flash storage
_PRUNE_EVERY = 600.0  # s


class Keeper:
    def __init__(self, intake: Intake, store: Store, outputs: Sequence[Output], workers: Workers) -> None:
        self._intake, self._driver, self._store = intake, intake.driver, store
        self._workers = workers
        self._unspooled: dict[Output, deque[AlertEvent]] = {output: deque() for output in outputs}
        self.state_dicts: list[Callable[[], Memory]] = [intake.receipts.state_dict]  # beside the engine
        self._saved_at, self._saved_bytes, self._pruned_at = -math.inf, 0, -math.inf

    def announce(self, engine: Engine, events: Sequence[AlertEvent]) -> None:
        """One transaction holds the events, the book that numbered them, and each output's copy."""
        store = self._store
        with store.scribe.together():
            store.journal.save_alerts(engine.alerts_state_dict())
            for event in events:
                store.incidents.add(event)
            self._spool(events)

    @contextmanager
    def driving(self, engine: Engine) -> Iterator[None]:
        """Run the engine, and store its state as it goes and when it stops."""
        workers = self._workers

        def drive() -> None:
            self._driver.run(engine, workers)
            # Not reached if the engine dies, as its memory may then be unsound.
            self._checkpoint(lambda: self._memory_of(engine))
            self._store.incidents.follow_reviews(engine.snapshot().reviews)
            self._store.occupancy.flush()

        with (
            workers.running("engine", drive, self._intake.close),
            workers.repeating("checkpoints", self._save_if_due),
            workers.repeating("history", self._sample),
        ):
            yield

    def _spool(self, events: Sequence[AlertEvent]) -> None:
        """Give the outputs these events, after any that they failed to take before."""
        with self._store.scribe.together():
            for output, waiting in self._unspooled.items():
                waiting.extend(events)
                with self._workers.bulkhead(f"alerts for {output.name}"):
                    while waiting:
                        output.announce(waiting[0])
                        waiting.popleft()

    def _save_if_due(self) -> float:
        rest = min(max(SAVE_EVERY, self._saved_bytes / _SAVING_RATE), _RAREST_SAVE)
        if time.monotonic() >= self._saved_at + rest or self._store.journal.unsaved > MOST_UNSAVED:
            self._checkpoint(lambda: self._driver.ask(self._memory_of))
        return SAMPLE_EVERY

    def _checkpoint(self, learned: Callable[[], Memory]) -> None:
        journal = self._store.journal
        with self._intake.turn:
            # The engine last, so that it has been told of all that the others remember.
            parts = [*(state_dict() for state_dict in self.state_dicts), learned()]
            last, journal.unsaved = journal.last, 0
        self._saved_at, self._saved_bytes = time.monotonic(), journal.checkpoint(Memory.of(parts), last)

    def _memory_of(self, engine: Engine) -> Memory:
        """The book is stored from the engine's thread, where it cannot overwrite a later one."""
        self._store.journal.save_alerts(engine.alerts_state_dict())
        return engine.memory()

    def _sample(self) -> float:
        self._spool(())
        store, snapshot = self._store, self._driver.latest()
        store.occupancy.add(snapshot.time, snapshot.occupancy)
        store.incidents.follow_reviews(snapshot.reviews)
        if time.monotonic() >= self._pruned_at + _PRUNE_EVERY:
            self._pruned_at = time.monotonic()
            store.occupancy.prune()
            store.incidents.prune()
        return SAMPLE_EVERY
