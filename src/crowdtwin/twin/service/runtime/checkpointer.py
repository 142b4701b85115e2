"""Store a running twin's alerts, checkpoints and histories."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from crowdtwin.base.arrays import Numbers
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.outputs.outbox import Output
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.memory import Memory

# Chosen values.
SAVE_INTERVAL = 60.0  # s between checkpoints
MAX_UNSAVED = 5_000  # inputs in the journal, which a start has to work through
SAMPLE_INTERVAL = 1.0  # s

# Chosen values.
_MAX_SAVE_INTERVAL = 600.0  # s
_SAVING_RATE = 50_000  # bytes a second: a large memory is saved less often, to spare flash storage
_PRUNE_INTERVAL = 600.0  # s


class Checkpointer:
    """Saves the twin's memory at intervals, and each alert event as it occurs."""

    def __init__(
        self, pipeline: InputPipeline, store: Store, outputs: Sequence[Output], workers: Workers
    ) -> None:
        self._pipeline = pipeline
        self._driver = pipeline.driver
        self._store = store
        self._workers = workers
        self._pending_events: dict[Output, deque[AlertEvent]] = {output: deque() for output in outputs}
        self.state_dicts: list[Callable[[], Memory]] = [pipeline.receipts.state_dict]  # beside the engine
        self._saved_at = -math.inf
        self._saved_bytes = 0
        self._pruned_at = -math.inf

    def announce(self, engine: Engine, events: Sequence[AlertEvent]) -> None:
        """Store the events, the alert state that numbered them, and each output's copy in one transaction."""
        store = self._store
        with store.writer.transaction():
            store.journal.save_alerts(engine.alerts_state_dict())
            for event in events:
                store.incidents.add(event)
            self._spool(events)

    @contextmanager
    def driving(self, engine: Engine) -> Iterator[None]:
        """Run the engine, and store its state as it goes and when it stops."""
        workers = self._workers
        self._store.usage.source = lambda: self._driver.ask(Engine.take_usage)

        def drive() -> None:
            self._driver.run(engine, workers)
            # Not reached if the engine dies, as its memory may then be unsound.
            self._checkpoint(lambda: self._memory_of(engine))
            self._store.incidents.follow_reviews(engine.snapshot().reviews)
            self._store.occupancy.add(*_occupancy_of(engine))
            self._store.occupancy.flush()

        with (
            workers.running("engine", drive, self._pipeline.close),
            workers.repeating("checkpoints", self._save_if_due),
            workers.repeating("history", self._sample),
        ):
            yield

    def _spool(self, events: Sequence[AlertEvent]) -> None:
        """Give the outputs these events, after any that they failed to take before."""
        with self._store.writer.transaction():
            for output, waiting in self._pending_events.items():
                waiting.extend(events)
                with self._workers.bulkhead(f"alerts for {output.name}"):
                    while waiting:
                        output.announce(waiting[0])
                        waiting.popleft()

    def _save_if_due(self) -> float:
        delay = min(max(SAVE_INTERVAL, self._saved_bytes / _SAVING_RATE), _MAX_SAVE_INTERVAL)
        if time.monotonic() >= self._saved_at + delay or self._store.journal.unsaved > MAX_UNSAVED:
            self._checkpoint(lambda: self._driver.ask(self._memory_of))
        return SAMPLE_INTERVAL

    def _checkpoint(self, engine_memory: Callable[[], Memory]) -> None:
        journal = self._store.journal
        usage = self._store.usage
        with usage.lock:
            with self._pipeline.lock:
                # The engine last, so that it has had all the input that the other parts have stored.
                parts = [*(state_dict() for state_dict in self.state_dicts), engine_memory()]
                last = journal.last
                journal.unsaved = 0
            self._saved_at = time.monotonic()
            with usage.saving() as counted:
                self._saved_bytes = journal.checkpoint(Memory.of(parts), last, also=counted)

    def _memory_of(self, engine: Engine) -> Memory:
        """The alert state is stored from the engine's thread, where it cannot overwrite a later one."""
        self._store.journal.save_alerts(engine.alerts_state_dict())
        self._store.usage.add(engine.take_usage())
        return engine.memory()

    def _sample(self) -> float:
        self._spool(())
        store = self._store
        snapshot = self._driver.latest()
        store.occupancy.add(*self._driver.ask(_occupancy_of))
        store.incidents.follow_reviews(snapshot.reviews)
        if time.monotonic() >= self._pruned_at + _PRUNE_INTERVAL:
            self._pruned_at = time.monotonic()
            store.occupancy.prune()
            store.incidents.prune()
            store.actions.prune()
            store.usage.compact()
        return SAMPLE_INTERVAL


def _occupancy_of(engine: Engine) -> tuple[int, Figures, Numbers]:
    return engine.now, engine.occupancy(), engine.take_peaks()
