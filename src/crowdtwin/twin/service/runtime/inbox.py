"""The queue into the engine's thread, with back-pressure on sensors."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from crowdtwin.ingest.observations import rows_in
from crowdtwin.twin.engine.engine import Engine, Input
from crowdtwin.twin.service.runtime.load import is_frame
from crowdtwin.twin.service.workers import BusyError

# Chosen values.
CAPACITY = 1_000_000  # rows of frames, and as many of counts, so that frames never crowd counts out
_ROWS_PER_ITEM = 100  # an item costs the engine about as much as this many rows, however small it is

Question = tuple[Callable[[Engine], Any], Future[Any]]


@dataclass
class InboxBatch:
    items: list[Input] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    weight: Counter[bool] = field(default_factory=Counter)  # rows, by whether they are of frames
    is_last: bool = False


class Inbox:
    """Bounded for sensors' data. Operators' actions and the service's own requests always get in."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._capacity = capacity
        self._changed = threading.Condition()
        self._batch = InboxBatch()

    def offer(self, items: Sequence[Input], *, timeout: float | None) -> None:
        """Add all of the items or none, waiting up to `timeout` seconds for room."""
        with self._changed:
            self.await_room(for_frames=any(map(is_frame, items)), timeout=timeout)
            self.put(*items)

    def await_room(self, *, for_frames: bool, timeout: float | None) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._has_room(for_frames), timeout):
                raise BusyError("the twin is behind its input")

    def put(self, *items: Input) -> None:
        """Add them whether or not there is room."""
        weight = sum(_ROWS_PER_ITEM + rows_in(item) for item in items)
        with self._changed:
            self._open_batch().items += items
            self._batch.weight[any(map(is_frame, items))] += weight

    def check_open(self) -> None:
        if self._batch.is_last:
            raise BusyError("the twin is stopping")

    def ask(self, question: Question) -> None:
        with self._changed:
            self._open_batch().questions.append(question)

    def take(self, timeout: float) -> InboxBatch:
        """All that has come, as soon as there is anything or the time is up."""
        with self._changed:
            self._changed.wait_for(self._has_items, timeout)
            batch = self._batch
            self._batch = InboxBatch(is_last=self._batch.is_last)
            self._changed.notify_all()
            return batch

    def close(self) -> None:
        with self._changed:
            self._batch.is_last = True
            self._changed.notify_all()

    def _open_batch(self) -> InboxBatch:
        self.check_open()
        self._changed.notify_all()
        return self._batch

    def _has_room(self, for_frames: bool) -> bool:
        return self._batch.weight[for_frames] < self._capacity or self._batch.is_last

    def _has_items(self) -> bool:
        return bool(self._batch.items or self._batch.questions or self._batch.is_last)
